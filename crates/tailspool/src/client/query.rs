//! Where reading starts, which records are wanted, and how large a page is.

use std::ops::RangeInclusive;
use std::time::SystemTime;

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
    /// It beats the range.
    pub(super) cursor: Option<String>,
    pub(super) range: Range,
    /// It has its pattern only once it is compiled.
    pub(super) filter: Filter,
    grep: Option<String>,
    pub(super) limit: usize,
    pub(super) max_bytes: usize,
}

impl Default for Query {
    fn default() -> Self {
        Self {
            cursor: None,
            range: Range::default(),
            filter: Filter::default(),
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
        Self { cursor: Some(cursor.into()), range: Range::default(), ..self }
    }

    /// Starts at the record with this `seq`.
    pub fn from_seq(self, seq: u64) -> Self {
        self.starting(Range { from: Some(seq), ..Range::default() })
    }

    /// Starts at the first record stamped at or after `time`, and hides nothing later.
    pub fn since(self, time: SystemTime) -> Self {
        self.starting(Range { since: Some(micros(time)), ..Range::default() })
    }

    /// Starts at the Nth matching line from the end. With 0, only what is added is read.
    pub fn tail(self, lines: u64) -> Self {
        self.starting(Range { tail: Some(lines), ..Range::default() })
    }

    /// Only records stamped before `time`.
    pub fn until(self, time: SystemTime) -> Self {
        Self { filter: Filter { until: Some(micros(time)), ..self.filter }, ..self }
    }

    /// Only records of this level or a graver one. One without a level counts as `Info`.
    pub fn level(self, minimum: Level) -> Self {
        Self { filter: Filter { level: Some(minimum.stored()), ..self.filter }, ..self }
    }

    /// Only records of this source, or of another that is named so.
    pub fn source(mut self, source: &str) -> Self {
        self.filter.sources.push(source.into());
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

    fn starting(self, range: Range) -> Self {
        Self { cursor: None, range, ..self }
    }

    /// A copy that is ready for reading.
    pub(super) fn compiled(&self) -> Result<Self> {
        let pattern = self.grep.as_ref().map(|regex| Pattern::new(regex, false)).transpose();
        let mut query = self.clone();
        query.filter.pattern = pattern.map_err(Error::query)?;
        Ok(query)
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
