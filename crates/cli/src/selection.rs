//! The flags that choose records, for `logs` and `export`.

use anyhow::Result;
use clap::Args;
use tailspool_common::units::parse_time;
use tailspool_journal::{Level, Micros};
use tailspool_parse::parse_level;
use tailspool_query::{Filter, Pattern, Range};

use crate::output::Usage;

#[derive(Args)]
#[command(next_help_heading = "Record filters")]
pub struct SelectionArgs {
    /// Show the last N matching lines
    #[arg(short = 'n', long, visible_alias = "tail", value_name = "N")]
    lines: Option<u64>,

    /// Start at this record number
    #[arg(long, value_name = "SEQ")]
    from: Option<u64>,

    /// Start at the first record at or after this time, such as 10m (ten minutes ago) or
    /// 2026-03-04T10:15:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Micros>,

    /// Omit records at or after this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Micros>,

    /// Show only the previous attempt, or the previous instance of a container
    #[arg(long)]
    previous: bool,

    /// The minimum level to show: trace, debug, info, warn or error. A line with no level counts as
    /// info
    #[arg(long, value_parser = parse_level)]
    level: Option<Level>,

    /// Only records from this source, such as stdout, stderr or supervisor; can be repeated
    #[arg(long = "source", value_name = "SOURCE")]
    sources: Vec<String>,

    /// Only lines and events that match this regular expression
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    grep: Option<String>,

    /// Ignore case in --grep
    #[arg(short, long, requires = "grep")]
    ignore_case: bool,

    /// Also show N lines before and after each match
    #[arg(short = 'C', long, value_name = "N", requires = "grep")]
    context: Option<u16>,
}

impl SelectionArgs {
    pub fn is_given(&self) -> bool {
        let Self { lines, from, since, until, previous, level, sources, grep, .. } = self;
        let has_start = lines.is_some() || from.is_some() || since.is_some() || *previous;
        has_start || until.is_some() || level.is_some() || !sources.is_empty() || grep.is_some()
    }

    pub fn range(&self) -> Range {
        let Self { lines, from, since, previous, .. } = *self;
        Range { from, since, tail: lines, previous, ..Range::default() }
    }

    pub fn filter(&self) -> Result<Filter> {
        let pattern = self.grep.as_ref().map(|pattern| Pattern::new(pattern, self.ignore_case));
        Ok(Filter {
            until: self.until,
            level: self.level,
            sources: self.sources.clone(),
            pattern: pattern.transpose().map_err(|error| Usage(format!("--grep: {error}")))?,
            context: self.context.unwrap_or(0).into(),
            ..Filter::default()
        })
    }
}
