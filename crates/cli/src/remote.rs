//! The flags that point a command at a server, and the streams that they lead to.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, ValueHint};
use tailspool_client::{Client, Credential};
use tailspool_journal::StreamName;
use tailspool_ship::OtlpReceiver;
use tailspool_streams::{LocalStreams, Streams};

use crate::context::Context;
use crate::input::text_variable;
use crate::output::Usage;

pub const SERVER_VARIABLE: &str = "TAILSPOOL_SERVER";
pub const TOKEN_VARIABLE: &str = "TAILSPOOL_TOKEN";

#[derive(Args)]
pub struct TokenArgs {
    /// Read the server's token from this file [default: the token in TAILSPOOL_TOKEN]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Server")]
    token_file: Option<PathBuf>,
}

impl TokenArgs {
    pub fn client(&self, url: &str) -> Result<Client> {
        let needed = format!("a server needs a token; set {TOKEN_VARIABLE}, or give --token-file");
        Ok(Client::new(url, self.credential().ok_or(Usage(needed))?).map_err(Usage)?)
    }

    /// Such a receiver may need no token, or the headers that OpenTelemetry's exporters are given.
    pub fn otlp_receiver(&self, url: &str) -> Result<OtlpReceiver> {
        let setting = |name: &str| {
            text_variable(&format!("OTEL_EXPORTER_OTLP_LOGS_{name}"))
                .or_else(|| text_variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
        };
        Ok(OtlpReceiver::new(url, self.credential(), setting).map_err(Usage)?)
    }

    fn credential(&self) -> Option<Credential> {
        let file = self.token_file.clone().map(Credential::File);
        file.or_else(|| text_variable(TOKEN_VARIABLE).map(Credential::Token))
    }
}

#[derive(Args)]
pub struct ServerArgs {
    /// Use this Tailspool server instead of the local store [env: TAILSPOOL_SERVER]
    #[arg(long = "server", value_name = "URL", value_hint = ValueHint::Url, help_heading = "Server")]
    server_url: Option<String>,

    #[command(flatten)]
    token: TokenArgs,
}

impl ServerArgs {
    pub fn is_given(&self) -> bool {
        self.server_url.is_some()
    }

    /// The server's, or else the store's.
    pub fn streams(&self, context: &Context) -> Result<Arc<dyn Streams>> {
        if let Some(client) = self.client(context)? {
            return Ok(Arc::new(client));
        }
        let prices = context.config.prices.clone();
        Ok(Arc::new(LocalStreams::of_directory(context.store()?.clone(), prices)))
    }

    /// For a command that was given no stream: the last run, which a server does not have.
    pub fn default_stream(&self, context: &Context) -> Result<StreamName> {
        if self.url(context).is_some() {
            let message = "name a stream of the server; `tailspool ls` lists them";
            return Err(Usage(message.into()).into());
        }
        context.last_run()
    }

    /// None for the store.
    pub fn client(&self, context: &Context) -> Result<Option<Client>> {
        self.url(context).map(|url| self.token.client(&url)).transpose()
    }

    /// `--dir` is a flag, and so beats the environment.
    fn url(&self, context: &Context) -> Option<String> {
        let ambient = || text_variable(SERVER_VARIABLE).filter(|_| !context.has_dir_flag);
        self.server_url.clone().or_else(ambient)
    }
}

/// A usage error is one whichever side finds it.
#[cfg(feature = "server")]
pub fn failed(failure: tailspool_client::Failure) -> anyhow::Error {
    tailspool_query::Error::from(failure).into()
}
