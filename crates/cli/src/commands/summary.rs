//! `tailspool summary`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use tailspool_analysis::DEFAULT_SUMMARY_BYTES;
use tailspool_journal::StreamName;

use crate::context::Context;
use crate::guarding::parse_budget;
use crate::output::Stdout;
use crate::remote::ServerArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The stream to summarize [default: the last run]
    #[arg(value_name = "STREAM")]
    name: Option<StreamName>,

    /// Summarize the run that contains this record number [default: the stream's last run]
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(u64).range(1..))]
    at: Option<u64>,

    /// The maximum size of the summary [default: 8KiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_budget)]
    budget: Option<usize>,

    /// Print one JSON object, which also fits in --budget
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    server: ServerArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let streams = self.server.streams(context)?;
        let name = self.name.map_or_else(|| self.server.default_stream(context), Ok)?;
        let summary = streams.summary(&name, self.at, None)?;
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
