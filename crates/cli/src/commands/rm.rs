//! `tailspool rm`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::ArgGroup;
use tailspool_common::counted;
use tailspool_common::units::{parse_pair, parse_time};
use tailspool_journal::{Error as StoreError, Micros, StreamName, StreamState, run_of};
use tailspool_query::{Error, Status};
use tailspool_streams::Streams;

use crate::choosing::{Choice, NameOrGlob};
use crate::context::Context;
use crate::exit::success_if;
use crate::output::{Stdout, notice};
use crate::remote::ServerArgs;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("which").args(["patterns", "labels", "older_than"]).multiple(true).required(true))]
pub struct Args {
    /// The streams to delete, along with their stored tool results: names, or globs such as 'ci-*'
    #[arg(value_name = "STREAM")]
    patterns: Vec<NameOrGlob>,

    /// Only streams with this label; can be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = parse_pair)]
    labels: Vec<(String, String)>,

    /// Only streams last written before this time, such as 30d (30 days ago) or 2026-03-04
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    older_than: Option<Micros>,

    /// List the streams that would be deleted, without deleting them
    #[arg(short = 'n', long)]
    dry_run: bool,

    /// Also delete streams that are being recorded; their writers continue in new streams
    #[arg(short, long)]
    force: bool,

    #[command(flatten)]
    server: ServerArgs,
}

/// What is to go.
#[derive(Default)]
struct Plan {
    names: Vec<StreamName>,
    has_failed: bool,
}

impl Plan {
    fn fail(&mut self, why: impl std::fmt::Display) {
        notice(why);
        self.has_failed = true;
    }
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let streams = &*self.server.streams(context)?;
        let choice = Choice { patterns: &self.patterns, labels: &self.labels };
        // A stream that is named goes unseen, since it may be damaged past reading.
        let is_by_name = choice.is_by_name() && self.older_than.is_none();
        let mut plan = if is_by_name {
            Plan { names: choice.names().cloned().collect(), has_failed: false }
        } else {
            self.plan(&choice, streams)?
        };
        if self.dry_run {
            self.rehearse(&mut plan, streams)?;
            return Ok(success_if(!plan.has_failed));
        }
        // It may have been written to while the others went.
        let is_new_again = |name: &StreamName| {
            self.older_than.is_some() && streams.status(name).is_ok_and(|it| !self.is_old(&it))
        };
        let names = std::mem::take(&mut plan.names);
        let mut names = names.into_iter().filter(|name| !is_new_again(name));
        let mut count = 0;
        streams.remove_many(&mut names, self.force, &mut |removed| match removed {
            // Whoever removes a run and then its tool results has asked for nothing wrong.
            Ok(()) | Err(Error::Removed { with_run: true, .. }) => count += 1,
            Err(error) if error.is_not_found() && !is_by_name => {}
            Err(error) => plan.fail(error),
        })?;
        if !is_by_name {
            notice(format_args!("removed {}", counted(count, "stream")));
        }
        Ok(success_if(!plan.has_failed))
    }

    fn plan(&self, choice: &Choice<'_>, streams: &dyn Streams) -> Result<Plan> {
        let (mut plan, mut chosen) = (Plan::default(), Vec::new());
        for status in choice.user_statuses(streams)? {
            match status {
                Ok(status) => chosen.push(status),
                Err(error) => plan.fail(error),
            }
        }
        // A job that clears out old streams does not fail when there are none.
        if chosen.is_empty() && self.older_than.is_none() {
            bail!("{}; `tailspool ls` lists them", choice.no_match());
        }
        choice.absent(streams, &chosen).into_iter().for_each(|error| plan.fail(error));
        chosen.retain(|status| self.is_old(status));
        let (mut is_run_live, mut spared) = (BTreeMap::new(), 0);
        for status in &chosen {
            let name = status.name.parse()?;
            // An agent may yet read its results.
            let run = run_of(&name, &status.labels);
            let run = run.filter(|_| !self.force && !choice.is_named(status));
            let look = |run: &StreamName| streams.status(run).is_ok_and(|run| is_live(&run));
            if run.is_some_and(|run| *is_run_live.entry(run).or_insert_with_key(look)) {
                spared += 1;
            } else {
                plan.names.push(name);
            }
        }
        if spared > 0 {
            let results = counted(spared, "stored tool result");
            notice(format_args!(
                "skipping {results} of streams that are being recorded; use --force to delete \
                 them too"
            ));
        }
        Ok(plan)
    }

    fn is_old(&self, status: &Status) -> bool {
        let is_before = |limit| parse_time(&status.updated).is_ok_and(|updated| updated < limit);
        self.older_than.is_none_or(is_before)
    }

    /// Prints all that would go, and fails as the real thing would.
    fn rehearse(&self, plan: &mut Plan, streams: &dyn Streams) -> Result<()> {
        let mut going = BTreeSet::new();
        for name in std::mem::take(&mut plan.names) {
            match streams.status(&name) {
                Ok(status) if is_live(&status) && !self.force => plan.fail(StoreError::InUse(name)),
                Err(Error::Removed { with_run: true, .. }) => {}
                Err(error) if error.is_not_found() => plan.fail(error),
                _ => drop(going.insert(name)),
            }
        }
        for status in streams.statuses(&[], &[])?.into_iter().flatten() {
            let name = status.name.parse()?;
            if !is_live(&status)
                && run_of(&name, &status.labels).is_some_and(|run| going.contains(&run))
            {
                going.insert(name);
            }
        }
        Stdout.write_all(
            going.iter().map(|name| format!("{name}\n")).collect::<String>().as_bytes(),
        )?;
        notice(format_args!("would remove {}", counted(going.len() as u64, "stream")));
        Ok(())
    }
}

fn is_live(status: &Status) -> bool {
    status.state == StreamState::Running.as_str()
}
