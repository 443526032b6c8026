//! What is appended, and the answer.

use std::ops::Range;
use std::time::SystemTime;

use tailspool_journal::{Kind, Micros};

use super::Level;
use super::time::micros;

/// From 1970 up to the year 9999, which every reader can show.
const TIMES: Range<Micros> = 0..253_370_764_800_000_000;

/// A line or an event to append.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewRecord {
    pub(super) kind: Kind,
    pub(super) text: Vec<u8>,
    pub(super) time: Option<Micros>,
    pub(super) source: String,
    pub(super) level: Option<Level>,
    pub(super) fields: Vec<(String, String)>,
    pub(super) content: bool,
}

impl NewRecord {
    /// A line of any length and any bytes, without its final newline.
    pub fn line(text: impl Into<Vec<u8>>) -> Self {
        Self {
            kind: Kind::Line,
            text: text.into(),
            time: None,
            source: String::new(),
            level: None,
            fields: Vec::new(),
            content: false,
        }
    }

    /// Something that happened. `reason` is a short word for programs, and `text` is for people.
    pub fn event(reason: &str, text: impl Into<Vec<u8>>) -> Self {
        Self { kind: Kind::Event { reason: reason.into() }, ..Self::line(text) }
    }

    /// The default is the time of appending.
    pub fn time(mut self, time: SystemTime) -> Self {
        self.time = Some(micros(time));
        self
    }

    /// Where it comes from, which readers can select by.
    pub fn source(mut self, source: &str) -> Self {
        self.source = source.into();
        self
    }

    /// By default a line's level is read from its text.
    pub fn level(mut self, level: Level) -> Self {
        self.level = Some(level);
        self
    }

    /// Adds a field. Fields beyond about 3 KiB move to the end of the text.
    pub fn field(mut self, key: &str, value: impl ToString) -> Self {
        self.fields.push((key.into(), value.to_string()));
        self
    }

    /// Marks it as conversation or tool output, which not every reader may see. A record that looks
    /// like that is marked anyway.
    pub fn content(mut self) -> Self {
        self.content = true;
        self
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        match &self.kind {
            Kind::Event { reason } if reason.is_empty() => Err("is an event without a reason"),
            _ if self.time.is_some_and(|time| !TIMES.contains(&time)) => {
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
