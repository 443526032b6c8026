//! `tailspool summary`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use tailspool_analysis::{DEFAULT_SUMMARY_BYTES, Summarizing};
use tailspool_journal::{Store, StreamName};

use crate::context::Context;
use crate::guarding::parse_budget;
use crate::output::Stdout;
use crate::remote::{ServerArgs, failed, unnamed_stream};

#[derive(clap::Args)]
pub struct Args {
    /// The stream to tell of [default: the last run]
    #[arg(value_name = "STREAM")]
    name: Option<StreamName>,

    /// Print no more than this [default: 8KiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_budget)]
    budget: Option<usize>,

    /// One JSON object, within the same budget
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    server: ServerArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let summary = match (self.server.client(context)?, self.name) {
            (Some(client), Some(name)) => {
                client.persist(|| client.summary(&name)).map_err(failed)?
            }
            (Some(_), None) => return Err(unnamed_stream()),
            (None, name) => {
                let (name, store) =
                    (&name.map_or_else(|| context.last_run(), Ok)?, context.store()?);
                let open = &|| store.open_reader(name);
                Summarizing { open, name, withhold: false, deadline: None }.read()?
            }
        };
        let budget = self.budget.unwrap_or(DEFAULT_SUMMARY_BYTES);
        let output = if self.json {
            summary.to_json(budget)
        } else {
            tailspool_report::summary::to_text(&summary, budget).into()
        };
        Stdout.write_all(&output)?;
        Ok(ExitCode::SUCCESS)
    }
}
