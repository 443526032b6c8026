//! `tailspool rm`.

use std::process::ExitCode;

use anyhow::Result;
use tailspool_journal::{Store, StreamName};

use super::success_if;
use crate::context::Context;
use crate::output::notice;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "STREAM", required = true)]
    names: Vec<StreamName>,

    /// Also delete a stream that is being recorded; its writer starts a new one
    #[arg(short, long)]
    force: bool,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let store = context.store()?;
        let failures = self.names.iter().filter_map(|name| store.remove(name, self.force).err());
        Ok(success_if(failures.map(notice).count() == 0))
    }
}
