//! The flags that point a command at a server, and a server's streams for the MCP tools.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Args, ValueHint};
use parking_lot::Mutex;
use tailspool_analysis::Summary;
use tailspool_client::{Client, Credential, Failure, RemoteReader, Selecting};
use tailspool_journal::StreamName;
use tailspool_mcp::{Query, Streams, StreamsError};
use tailspool_query::{Reader, Status};
use tailspool_ship::OtlpReceiver;

use crate::context::Context;
use crate::input::text_variable;
use crate::output::Usage;

pub const SERVER_VARIABLE: &str = "TAILSPOOL_SERVER";
pub const TOKEN_VARIABLE: &str = "TAILSPOOL_TOKEN";

#[derive(Args)]
pub struct TokenArgs {
    /// Read the server's token from this file [default: TAILSPOOL_TOKEN]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Server")]
    token_file: Option<PathBuf>,
}

impl TokenArgs {
    pub fn client(&self, url: &str) -> Result<Client> {
        let needed = format!("a server needs a token; set {TOKEN_VARIABLE}, or give --token-file");
        Ok(self
            .credential()
            .ok_or(needed)
            .and_then(|credential| Client::new(url, credential))
            .map_err(Usage)?)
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
    /// Use this server in place of the store [env: TAILSPOOL_SERVER]
    #[arg(long = "server", value_name = "URL", value_hint = ValueHint::Url, help_heading = "Server")]
    server_url: Option<String>,

    #[command(flatten)]
    token: TokenArgs,
}

impl ServerArgs {
    pub fn is_given(&self) -> bool {
        self.server_url.is_some()
    }

    /// None for the store. `--dir` is a flag, and so beats the environment.
    pub fn client(&self, context: &Context) -> Result<Option<Client>> {
        let url = self
            .server_url
            .clone()
            .or_else(|| text_variable(SERVER_VARIABLE).filter(|_| !context.has_dir_flag));
        url.map(|url| self.token.client(&url)).transpose()
    }
}

/// A server has no last run.
pub fn unnamed_stream() -> anyhow::Error {
    Usage("name a stream of the server; `tailspool ls` lists them".into()).into()
}

/// A wrong call is one whichever side finds it.
pub fn failed(failure: Failure) -> anyhow::Error {
    if failure.status == Some(400) { Usage(failure.message).into() } else { failure.into() }
}

/// A server's streams, for the MCP tools.
pub struct RemoteStreams {
    pub client: Client,
    /// From the last listing, which asks for each of them in turn.
    listed: Mutex<(Instant, Vec<Status>)>,
}

impl RemoteStreams {
    pub fn new(client: Client) -> Self {
        Self { client, listed: Mutex::new((Instant::now(), Vec::new())) }
    }
}

impl Streams for RemoteStreams {
    fn names(&self) -> Result<Vec<StreamName>, StreamsError> {
        let streams =
            self.client.streams(&[]).map_err(|failure| StreamsError::Failed(failure.message))?;
        let names = streams.iter().filter_map(|status| status.name.parse().ok()).collect();
        *self.listed.lock() = (Instant::now(), streams);
        Ok(names)
    }

    fn status(&self, name: &StreamName) -> Result<Status, StreamsError> {
        let mut listed = self.listed.lock();
        let index = listed.1.iter().position(|status| status.name == name.as_str());
        if let Some(index) = index.filter(|_| listed.0.elapsed().as_secs() < 1) {
            return Ok(listed.1.remove(index));
        }
        drop(listed);
        Ok(self
            .client
            .persist(|| self.client.status(name))
            .map_err(|failure| failure.reading(name))?)
    }

    /// The server has a deadline of its own.
    fn summary(&self, name: &StreamName, _: Instant) -> Result<Summary, StreamsError> {
        Ok(self
            .client
            .persist(|| self.client.summary(name))
            .map_err(|failure| failure.reading(name))?)
    }

    fn open(
        &self,
        name: &StreamName,
        query: Query<'_>,
        deadline: Instant,
    ) -> Result<Box<dyn Reader>, StreamsError> {
        let selecting =
            Selecting { name, cursor: query.cursor, range: &query.range, filter: &query.filter };
        Ok(Box::new(RemoteReader::open(&self.client, selecting, Some(deadline))?))
    }
}
