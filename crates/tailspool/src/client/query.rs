//! Where reading starts, which records are wanted, and how large a page is.

use std::ops::RangeInclusive;
use std::time::SystemTime;

use tailspool_journal::Micros;
use tailspool_query::{Filter, Pattern, Range};

use super::Level;
use super::time::micros;
use crate::{Error, ErrorKind, Result};

const LIMITS: RangeInclusive<usize> = 1..=10_000;
const PAGE_BYTES: RangeInclusive<usize> = 16 * 1024..=512 * 1024;

/// What to read. The default is everything, from the oldest record.
///
/// Of [`cursor`](Self::cursor), [`from_seq`](Self::from_seq), [`since`](Self::since) and
/// [`tail`](Self::tail), the last one called says where to start.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    pub(super) start: Start,
    until: Option<Micros>,
    level: Option<Level>,
    sources: Vec<String>,
    grep: Option<String>,
    pub(super) limit: usize,
    pub(super) max_bytes: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Start {
    Oldest,
    Cursor(String),
    From(u64),
    Since(Micros),
    Tail(u64),
}

impl Start {
    pub fn cursor(&self) -> Option<&str> {
        if let Self::Cursor(cursor) = self { Some(cursor) } else { None }
    }

    pub fn range(&self) -> Range {
        let all = Range::default();
        match *self {
            Self::Oldest | Self::Cursor(_) => all,
            Self::From(seq) => Range { from: Some(seq), ..all },
            Self::Since(time) => Range { since: Some(time), ..all },
            Self::Tail(lines) => Range { tail: Some(lines), ..all },
        }
    }
}

impl Default for Query {
    fn default() -> Self {
        Self {
            start: Start::Oldest,
            until: None,
            level: None,
            sources: Vec::new(),
            grep: None,
            limit: 1000,
            max_bytes: *PAGE_BYTES.end(),
        }
    }
}

impl Query {
    /// Everything, from the oldest record.
    pub fn new() -> Self {
        Self::default()
    }

    /// Goes on where a page or a watch stopped. A cursor is good for the same store, stream and
    /// filters.
    pub fn cursor(self, cursor: &str) -> Self {
        Self { start: Start::Cursor(cursor.into()), ..self }
    }

    /// Starts at the record with this `seq`.
    pub fn from_seq(self, seq: u64) -> Self {
        Self { start: Start::From(seq), ..self }
    }

    /// Starts at the first record stamped at or after `time`, and hides nothing later.
    pub fn since(self, time: SystemTime) -> Self {
        Self { start: Start::Since(micros(time)), ..self }
    }

    /// Starts at the Nth matching line from the end. With 0, only what is added is read.
    pub fn tail(self, lines: u64) -> Self {
        Self { start: Start::Tail(lines), ..self }
    }

    /// Only records stamped before `time`.
    pub fn until(self, time: SystemTime) -> Self {
        Self { until: Some(micros(time)), ..self }
    }

    /// Only records of this level or a graver one. One without a level counts as `Info`.
    pub fn level(self, minimum: Level) -> Self {
        Self { level: Some(minimum), ..self }
    }

    /// Only records of this source, or of another that is named so.
    pub fn source(mut self, source: &str) -> Self {
        self.sources.push(source.into());
        self
    }

    /// Only records whose text matches a regular expression, in the syntax of the `regex` crate.
    pub fn grep(self, regex: &str) -> Self {
        Self { grep: Some(regex.into()), ..self }
    }

    /// The most items in a page: 1,000 by default, and up to 10,000.
    pub fn limit(self, items: usize) -> Self {
        Self { limit: items, ..self }
    }

    /// The most bytes in a page, measured as JSON: from 16 KiB to 512 KiB, which is the default.
    pub fn max_bytes(self, bytes: usize) -> Self {
        Self { max_bytes: bytes, ..self }
    }

    pub(super) fn filter(&self) -> Result<Filter> {
        let pattern = self.grep.as_ref().map(|regex| Pattern::new(regex, false)).transpose();
        Ok(Filter {
            until: self.until,
            level: self.level.map(Level::stored),
            sources: self.sources.clone(),
            pattern: pattern.map_err(Error::query)?,
            ..Filter::default()
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        for (name, value, allowed) in
            [("limit", self.limit, LIMITS), ("max_bytes", self.max_bytes, PAGE_BYTES)]
        {
            if !allowed.contains(&value) {
                let (least, most) = allowed.into_inner();
                let message = format!("{name} is {value}; give {least} to {most}");
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
        }
        Ok(())
    }
}
