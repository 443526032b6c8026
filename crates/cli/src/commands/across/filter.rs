//! The flags that choose runs.

use std::path::PathBuf;

use clap::ValueHint;
use tailspool_catalog::{RunFilter, parse_outcome};
use tailspool_common::units::{parse_pair, parse_time};
use tailspool_journal::{Glob, Micros};

#[derive(clap::Args)]
#[command(next_help_heading = "Choosing runs")]
pub struct FilterArgs {
    /// Only these streams: names, or globs such as 'ci-*'
    #[arg(value_name = "STREAM")]
    streams: Vec<Glob>,

    /// From this time on, such as 7d, yesterday or 2026-03-04
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Micros>,

    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Micros>,

    /// Only streams with this label; may repeat
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = parse_pair)]
    labels: Vec<(String, String)>,

    /// Only runs of this agent, as `runs` names it; may repeat
    #[arg(long = "agent", value_name = "NAME")]
    agents: Vec<String>,

    /// Only runs that failed, timed out, gave up or were interrupted
    #[arg(long)]
    failed: bool,

    /// Only this outcome: succeeded, failed, timed_out, stopped, gave_up, running or interrupted;
    /// may repeat
    #[arg(long = "outcome", value_name = "OUTCOME", value_parser = parse_outcome)]
    outcomes: Vec<String>,

    /// Only runs that changed this file. A path that is not here may be relative to a repository
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath)]
    pub file: Option<PathBuf>,

    /// Only runs that used this model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,

    /// Only runs in this repository, as `usage --by repo` names it
    #[arg(long)]
    repo: Option<String>,

    /// Only runs with a failure of this group, as `failures` names it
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
