//! `tailspool collect openshell`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Deserializer};
use tailspool_collect::Collector;
use tailspool_collect::openshell::{Access, DEFAULT_WORKSPACE, OpenShell, Options, Token};
use tailspool_common::units::parse_duration;

use super::source::Source;
use crate::config::key_pair::key_pair;
use crate::config::values::parsed;
use crate::input::text_variable;
use crate::output::Usage;

#[derive(clap::Args, Deserialize)]
#[group(skip)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// The sandboxes to follow. Each is recorded to a stream with its name, or WORKSPACE.NAME
    /// outside the default workspace
    #[arg(value_name = "SANDBOX", required = true)]
    sandboxes: Vec<String>,

    /// The gateway's URL: https://HOST:PORT, or http://HOST:PORT for plaintext
    #[arg(long, value_name = "URL")]
    gateway: String,

    /// The sandboxes' workspace [default: default]
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,

    /// A file with the gateway's bearer token, or OpenShell's oidc_token.json. It is read again for
    /// each request [default: the token in OPENSHELL_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// The CA certificate to trust, as PEM [default: the system's certificates]
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,

    /// A client certificate for mTLS, as PEM
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,

    /// The private key for --tls-cert, as PEM
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,

    /// How often to poll a gateway that does not support watching with a cursor [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    #[serde(default, deserialize_with = "duration")]
    poll: Option<Duration>,
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    parsed(deserializer, parse_duration)
}

impl Source for Args {
    fn collector(&self) -> Result<Box<dyn Collector>> {
        let half = "mTLS needs both --tls-cert and --tls-key";
        let variable = text_variable("OPENSHELL_TOKEN");
        let options = Options {
            access: Access {
                url: self.gateway.clone(),
                token: self.token_file.clone().map(Token::File).or(variable.map(Token::Fixed)),
                authority: self.tls_ca.clone(),
                identity: key_pair(self.tls_cert.clone(), self.tls_key.clone(), half)?,
            },
            workspace: self.workspace.clone().unwrap_or_else(|| DEFAULT_WORKSPACE.into()),
            sandboxes: self.sandboxes.clone(),
            poll: self.poll.unwrap_or(Duration::from_secs(1)),
        };
        Ok(Box::new(OpenShell::new(options).map_err(|error| Usage(error.to_string()))?))
    }

    fn resolve_paths(&mut self, resolve: &dyn Fn(&Path) -> PathBuf) {
        let paths = [&mut self.token_file, &mut self.tls_ca, &mut self.tls_cert, &mut self.tls_key];
        paths.into_iter().flatten().for_each(|path| *path = resolve(path));
    }
}
