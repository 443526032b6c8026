//! The flags that choose runs.

use std::path::PathBuf;

use clap::ValueHint;
use tailspool_catalog::{RunFilter, parse_outcome};
use tailspool_common::units::{parse_pair, parse_time};
use tailspool_journal::{Glob, Micros};

#[derive(clap::Args)]
#[command(next_help_heading = "Run filters")]
pub struct FilterArgs {
    /// Only runs in these streams: names, or globs such as 'ci-*' [default: all streams]
    #[arg(value_name = "STREAM")]
    streams: Vec<Glob>,

    /// Only runs from this time on, such as 7d (seven days ago), yesterday or 2026-03-04
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Micros>,

    /// Only runs before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Micros>,

    /// Only streams with this label; can be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = parse_pair)]
    labels: Vec<(String, String)>,

    /// Only runs of this agent, as `tailspool runs` names it; can be repeated
    #[arg(long = "agent", value_name = "NAME")]
    agents: Vec<String>,

    /// Only runs that failed, timed out, gave up or were interrupted
    #[arg(long)]
    failed: bool,

    /// Only runs with this outcome: succeeded, failed, timed_out, stopped, gave_up, running or
    /// interrupted; can be repeated
    #[arg(long = "outcome", value_name = "OUTCOME", value_parser = parse_outcome)]
    outcomes: Vec<String>,

    /// Only runs that changed this file. A path that does not exist here can be relative to a
    /// repository's root
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath)]
    pub file: Option<PathBuf>,

    /// Only runs that used this model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,

    /// Only runs in this repository, as `tailspool usage --by repo` names it
    #[arg(long)]
    repo: Option<String>,

    /// Only runs with this failure; `tailspool failures` prints the IDs
    #[arg(long, value_name = "ID")]
    failure: Option<String>,
}

impl FilterArgs {
    /// Without the file, whose spellings take a look at the store.
    pub fn filter(&self) -> RunFilter {
        RunFilter {
            streams: self.streams.clone(),
            labels: self.labels.clone(),
            since: self.since,
            until: self.until,
            agents: self.agents.clone(),
            outcomes: self.outcomes.clone(),
            failed: self.failed,
            model: self.model.clone(),
            repo: self.repo.clone(),
            failure: self.failure.clone(),
            ..RunFilter::default()
        }
    }
}
