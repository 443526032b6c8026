//! `tailspool mcp`.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::{ArgGroup, ValueHint};
use tailspool_common::units::{parse_pair, parse_size};
use tailspool_guard::mcp;
use tailspool_guard::mcp::{Budgets, Endpoint, Proxy, Server};

use crate::context::Context;
use crate::guarding::{guard, parse_budget};
use crate::input::text_variable;
use crate::masking::MaskArgs;
use crate::output::{Stdout, Usage};
use crate::remote::ServerArgs;
use crate::signals::StopSignals;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("guarded").args(["url", "server"]))]
pub struct Args {
    /// The maximum size of one tool result, measured as JSON
    #[arg(long, value_name = "SIZE", default_value = "32KiB", value_parser = parse_budget)]
    budget: usize,

    /// Act as a proxy for the MCP server at this URL (streamable HTTP)
    #[arg(long, value_hint = ValueHint::Url, help_heading = "Proxy")]
    url: Option<String>,

    /// Send this environment variable's value to --url as a bearer token
    #[arg(long, value_name = "VARIABLE", help_heading = "Proxy")]
    bearer_env: Option<String>,

    /// Send this environment variable's value to --url as a header; can be repeated
    #[arg(long, value_name = "HEADER=VARIABLE", value_parser = parse_pair, help_heading = "Proxy")]
    header_env: Vec<(String, String)>,

    /// The maximum size of the images, audio and binary resources in one result, measured as JSON
    #[arg(long, value_name = "SIZE", default_value = "900KiB", value_parser = parse_size)]
    #[arg(requires = "guarded", help_heading = "Proxy")]
    media_budget: u64,

    /// A name for this proxy. Proxies with the same name can read each other's stored results
    /// [default: the URL, or the command and its directory]
    #[arg(long, requires = "guarded", help_heading = "Proxy")]
    name: Option<String>,

    /// Start this MCP server (stdio) and act as a proxy for it
    #[arg(last = true, value_hint = ValueHint::CommandWithArguments)]
    server: Vec<OsString>,

    #[command(flatten)]
    remote: ServerArgs,

    #[command(flatten)]
    mask: MaskArgs,
}

impl Args {
    pub fn execute(mut self, context: &Context) -> Result<ExitCode> {
        if self.remote.is_given() && (self.url.is_some() || !self.server.is_empty()) {
            bail!(Usage("a proxy stores results in the local store; omit --server".into()));
        }
        let server = match &self.url {
            Some(url) => {
                Server::Url(Box::new(Endpoint::new(url, &self.headers()?).map_err(Usage)?))
            }
            None if self.credentials().next().is_some() => {
                bail!(Usage("--bearer-env and --header-env need --url".into()));
            }
            None if self.server.is_empty() => {
                let streams = self.remote.streams(context)?;
                let guard = guard("mcp", &self.mask, context)?;
                let guard = Arc::new(guard);
                let reporter = guard.clone();
                let report = move |call| reporter.report(call);
                tailspool_mcp::serve(streams, report, self.budget, io::stdin(), Box::new(Stdout))?;
                guard.finish();
                return Ok(ExitCode::SUCCESS);
            }
            None => Server::Command(std::mem::take(&mut self.server)),
        };
        // A server may quote what it was sent.
        let credentials: Vec<_> = self.credentials().cloned().collect();
        self.mask.add_secret_env(credentials);

        let signals = StopSignals::catch()?;
        let media = usize::try_from(self.media_budget).unwrap_or(usize::MAX);
        let outcome = mcp::proxy(Proxy {
            server,
            name: self.name,
            guard: guard("mcp", &self.mask, context)?,
            budgets: Budgets { text: self.budget, media },
            input: Box::new(io::stdin()),
            output: Box::new(Stdout),
            stop: signals.as_fd().try_clone_to_owned()?,
        });
        signals.die_if_caught();
        Ok(outcome.map(|()| ExitCode::SUCCESS)?)
    }

    /// The variables that hold them.
    fn credentials(&self) -> impl Iterator<Item = &String> {
        self.bearer_env.iter().chain(self.header_env.iter().map(|(_, variable)| variable))
    }

    fn headers(&self) -> Result<Vec<(String, String)>, Usage> {
        // The variable is not named, since what was given for it may be the secret itself.
        let value = |variable: &str, flag: &str| {
            text_variable(variable).ok_or_else(|| {
                Usage(format!(
                    "the variable named by {flag} is not set; give its name without `$`, and \
                     make sure that the MCP client passes it to tailspool"
                ))
            })
        };
        let mut headers = Vec::new();
        if let Some(variable) = &self.bearer_env {
            let token = value(variable, "--bearer-env")?;
            headers.push(("Authorization".to_owned(), format!("Bearer {}", token.trim())));
        }
        for (header, variable) in &self.header_env {
            headers.push((header.clone(), value(variable, &format!("--header-env {header}"))?));
        }
        Ok(headers)
    }
}
