//! `tailspool runs`, `search`, `usage` and `failures`.

mod filter;
mod inquiry;

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use jiff::tz::TimeZone;
use tailspool_catalog::{SearchText, UsageGrouping, UsageKey, UsageRow};
use tailspool_query::Pattern;
use tailspool_report::across::{SearchPrinter, Topic, failures_text, runs_text, usage_text};

use self::inquiry::{CommonArgs, Inquiry, json_line, print};
use crate::context::Context;
use crate::output::{Usage, notice};

/// About a screenful of each.
const TERMINAL_RUNS: usize = 20;
const TERMINAL_MATCHES: usize = 30;
const TERMINAL_FAILURES: usize = 10;

#[derive(clap::Args)]
pub struct RunsArgs {
    #[command(flatten)]
    common: CommonArgs,
}

impl RunsArgs {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        Inquiry::new(Topic::Runs, &self.common, context)?.list(
            self.common.limit(TERMINAL_RUNS),
            |streams, asking| streams.runs(asking),
            |page| page.runs,
            |runs| self.common.print(runs, runs_text),
        )
    }
}

#[derive(clap::Args)]
pub struct SearchArgs {
    /// The text to find. It matches whole words, in this order, ignoring case. Quote a phrase
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    text: String,

    /// Treat TEXT as a regular expression. This is slower, because it scans every record
    #[arg(long)]
    regex: bool,

    #[command(flatten)]
    common: CommonArgs,
}

impl SearchArgs {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let text = if self.regex {
            Pattern::new(&self.text, false).map_err(|error| Usage(format!("--regex: {error}")))?;
            SearchText::Regex(self.text)
        } else {
            SearchText::Words(self.text)
        };
        let style = self.common.style();
        let mut printer = SearchPrinter::new(&style);
        let mut inquiry = Inquiry::new(Topic::Search, &self.common, context)?;
        inquiry.walk(
            self.common.limit(TERMINAL_MATCHES),
            |streams, asking| streams.search(asking, &text),
            |page| {
                if !self.common.json {
                    return print(printer.page(&page));
                }
                let lines = page.matches.iter().flat_map(|found| json_line(found.record_json()));
                print(Vec::from_iter(lines))
            },
        )?;
        print(printer.finish())?;
        inquiry.finish()
    }
}

#[derive(clap::Args)]
pub struct UsageArgs {
    /// Group by hour, day, week, model, agent, repo or label:NAME; can be repeated or separated by
    /// commas [default: day]
    #[arg(long = "by", value_name = "KEY")]
    keys: Vec<String>,

    #[command(flatten)]
    common: CommonArgs,
}

impl UsageArgs {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let grouping = UsageGrouping::parse(&self.keys, TimeZone::system());
        let grouping = grouping.map_err(|why| Usage(format!("--by: {why}")))?;
        let mut inquiry = Inquiry::new(Topic::Usage, &self.common, context)?;
        let (mut rows, mut total) = (Vec::new(), UsageRow::default());
        inquiry.walk(
            usize::MAX,
            |streams, asking| streams.usage(asking, &grouping),
            |page| {
                rows.extend(page.rows);
                total = page.total;
                Ok(())
            },
        )?;
        // Rows go forward in time, or else from the dearest down.
        let is_time =
            |key: &UsageKey| matches!(key, UsageKey::Hour | UsageKey::Day | UsageKey::Week);
        let count = self.common.limit(usize::MAX).min(rows.len());
        let first = if grouping.keys.iter().any(is_time) { rows.len() - count } else { 0 };
        let shown = &rows[first..first + count];
        self.common.print(shown, |rows, style| usage_text(&grouping.keys, rows, &total, style))?;
        if count < rows.len() && !self.common.json {
            let all = rows.len();
            notice(format_args!("showing {count} of {all} rows; the total covers all rows"));
        }
        inquiry.finish()
    }
}

#[derive(clap::Args)]
pub struct FailuresArgs {
    #[command(flatten)]
    common: CommonArgs,
}

impl FailuresArgs {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        Inquiry::new(Topic::Failures, &self.common, context)?.list(
            self.common.limit(TERMINAL_FAILURES),
            |streams, asking| streams.failures(asking),
            |page| page.failures,
            |groups| self.common.print(groups, failures_text),
        )
    }
}
