//! `tailspool ls`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use tailspool_common::units::{parse_pair, show_size};
use tailspool_common::{counted, grouped, to_the_second};
use tailspool_journal::is_tool_result;
use tailspool_query::Status;

use crate::choosing::{Choice, NameOrGlob};
use crate::context::Context;
use crate::exit::success_if;
use crate::output::{Stdout, notice};
use crate::remote::ServerArgs;
use crate::table::print_table;

const HEADINGS: [&str; 9] =
    ["NAME", "STATE", "EXIT", "RESTARTS", "RECORDS", "SIZE", "UPDATED", "OUTCOME", "LABELS"];

#[derive(clap::Args)]
pub struct Args {
    /// Only these streams: names, or globs such as 'ci-*'
    #[arg(value_name = "STREAM")]
    patterns: Vec<NameOrGlob>,

    /// Also list the streams that hold stored tool results. They are hidden only on a terminal
    #[arg(short, long)]
    all: bool,

    /// Print one JSON object per line
    #[arg(long)]
    json: bool,

    /// Only streams with this label; can be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = parse_pair)]
    labels: Vec<(String, String)>,

    #[command(flatten)]
    server: ServerArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let choice = Choice { patterns: &self.patterns, labels: &self.labels };
        let source = self.server.streams(context)?;
        let statuses = choice.statuses(&*source)?;
        let mut all_read = statuses.iter().all(Result::is_ok);
        let readable = statuses.into_iter().filter_map(|status| status.map_err(notice).ok());
        let mut streams = Vec::from_iter(readable);
        for error in choice.absent(&*source, &streams) {
            notice(error);
            all_read = false;
        }
        if streams.is_empty() && all_read && !self.patterns.is_empty() {
            notice(choice.no_match());
        }
        if self.json {
            Stdout.write_all(&streams.iter().flat_map(Status::to_json).collect::<Vec<_>>())?;
        } else {
            let wants_results = self.all
                || !self.patterns.is_empty() && streams.iter().all(|it| is_tool_result(&it.labels));
            let hides_results = Stdout::is_terminal() && !wants_results;
            let is_hidden = |status: &mut Status| {
                hides_results && is_tool_result(&status.labels) && !choice.is_named(status)
            };
            let hidden = streams.extract_if(.., is_hidden).count() as u64;
            print_table(HEADINGS, streams.into_iter().map(row).collect())?;
            if hidden > 0 {
                notice(format_args!("--all also lists {}", counted(hidden, "stored tool result")));
            }
        }
        Ok(success_if(all_read))
    }
}

fn row(status: Status) -> [String; HEADINGS.len()] {
    let labels: Vec<_> =
        status.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    [
        status.name,
        status.state,
        status.exit_code.map_or("-".into(), |code| code.to_string()),
        status.restarts.to_string(),
        grouped(status.last_seq.saturating_add(1).saturating_sub(status.first_seq)),
        show_size(status.disk_bytes).replace(' ', ""),
        to_the_second(&status.updated),
        status.outcome.unwrap_or("-".into()),
        labels.join(","),
    ]
}
