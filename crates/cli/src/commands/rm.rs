//! `tailspool rm`.

use std::process::ExitCode;

use anyhow::Result;
use tailspool_journal::{Store, StreamName};

use crate::context::Context;
use crate::exit::success_if;
use crate::output::notice;
use crate::remote::ServerArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The streams to delete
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
        let client = self.server.client(context)?;
        let remove = |name| -> Result<()> {
            match &client {
                Some(client) => Ok(client.persist(|| client.delete(name, self.force))?),
                None => Ok(context.store()?.remove(name, self.force)?),
            }
        };
        let failures = self.names.iter().filter_map(|name| remove(name).err());
        Ok(success_if(failures.map(notice).count() == 0))
    }
}
