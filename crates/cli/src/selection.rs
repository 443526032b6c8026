//! The flags that choose records, for `logs` and `export`.

use anyhow::Result;
use clap::Args;
use tailspool_common::units::parse_time;
use tailspool_journal::{Level, Micros};
use tailspool_parse::parse_level;
use tailspool_query::{Filter, Pattern, Range};

use crate::output::Usage;

#[derive(Args)]
#[command(next_help_heading = "Selecting")]
pub struct SelectionArgs {
    /// Start at the Nth matching line from the end
    #[arg(short = 'n', long, visible_alias = "tail", value_name = "N")]
    lines: Option<u64>,

    /// Start at this sequence number
    #[arg(long, value_name = "SEQ")]
    from: Option<u64>,

    /// Start at the first record stamped at or after this time, such as 10m or 2026-03-04T10:15:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Micros>,

    /// Leave out records stamped at or after this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Micros>,

    /// Only the attempt, or the container's instance, before the latest
    #[arg(long)]
    previous: bool,

    /// The least level: trace, debug, info, warn or error. A line without one counts as info
    #[arg(long, value_parser = parse_level)]
    level: Option<Level>,

    /// Only this source, such as stdout, stderr or supervisor; may repeat
    #[arg(long = "source", value_name = "SOURCE")]
    sources: Vec<String>,

    /// Only lines and events that match
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    grep: Option<String>,

    /// Match without regard to case
    #[arg(short, long, requires = "grep")]
    ignore_case: bool,

    /// Also show N lines on each side of a match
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
