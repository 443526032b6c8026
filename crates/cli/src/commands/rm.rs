//! `tailspool rm`.

use std::process::ExitCode;

use anyhow::Result;
use tailspool_journal::StreamName;
use tailspool_query::Error;

use crate::context::Context;
use crate::exit::success_if;
use crate::output::notice;
use crate::remote::ServerArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The streams to delete, with their kept tool results
    #[arg(value_name = "STREAM", required = true)]
    names: Vec<StreamName>,

    /// Also delete a stream that is being recorded; its writer starts a new one
    #[arg(short, long)]
    force: bool,

    #[command(flatten)]
    server: ServerArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let streams = self.server.streams(context)?;
        let failures = self.names.iter().filter_map(|name| streams.remove(name, self.force).err());
        // Whoever removes a run and then its tool results has asked for nothing wrong.
        let failures =
            failures.filter(|error| !matches!(error, Error::Removed { with_run: true, .. }));
        Ok(success_if(failures.map(notice).count() == 0))
    }
}
