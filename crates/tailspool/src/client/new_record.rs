//! What is appended, and the answer.

use std::ops::Range;
use std::time::SystemTime;

use tailspool_journal::{Detail, Kind, Micros};
use tailspool_query::JsonRecord;

use super::Level;
use super::time::micros;

/// From 1970 up to the year 9999, which every reader can show.
const TIMES: Range<Micros> = 0..253_370_764_800_000_000;

/// A line or an event to append.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewRecord(pub(super) JsonRecord<'static>);

impl NewRecord {
    /// A line of any length and any bytes, without its final newline.
    pub fn line(text: impl Into<Vec<u8>>) -> Self {
        Self(JsonRecord { text: text.into().into(), ..JsonRecord::default() })
    }

    /// Something that happened. `reason` is a short word for programs, and `text` is for people.
    pub fn event(reason: &str, text: impl Into<Vec<u8>>) -> Self {
        let detail = Detail { kind: Kind::Event { reason: reason.into() }, fields: Vec::new() };
        Self(JsonRecord { detail: Some(detail), ..Self::line(text).0 })
    }

    /// The default is the time of appending.
    pub fn time(mut self, time: SystemTime) -> Self {
        self.0.time = Some(micros(time));
        self
    }

    /// Where it comes from, which readers can select by.
    pub fn source(mut self, source: &str) -> Self {
        self.0.source = Some(source.to_owned().into());
        self
    }

    /// By default a line's level is read from its text.
    pub fn level(mut self, level: Level) -> Self {
        self.0.level = Some(level.stored());
        self
    }

    /// Adds a field. Fields beyond about 3 KiB move to the end of the text.
    pub fn field(mut self, key: &str, value: impl ToString) -> Self {
        let detail = self.0.detail.get_or_insert(Detail { kind: Kind::Line, fields: Vec::new() });
        detail.fields.push((key.into(), value.to_string()));
        self
    }

    /// Marks it as conversation or tool output, which not every reader may see. A record that looks
    /// like that is marked anyway.
    pub fn content(mut self) -> Self {
        self.0.content = true;
        self
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        match self.0.kind() {
            Kind::Event { reason } if reason.is_empty() => Err("is an event without a reason"),
            _ if self.0.time.is_some_and(|time| !TIMES.contains(&time)) => {
                Err("has a time outside the years 1970 to 9998")
            }
            _ => Ok(()),
        }
    }
}

/// Where a batch was stored. A long line takes several places, and another writer's records may lie
/// between those of a large batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Appended {
    /// Of its first record.
    pub first_seq: u64,
    /// Of its last.
    pub last_seq: u64,
}
