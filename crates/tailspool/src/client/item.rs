//! What reading yields.

use std::collections::BTreeMap;
use std::time::SystemTime;

use tailspool_journal::{self as journal, Kind};
use tailspool_query as query;
use tailspool_query::describe_gap;

use super::time::system_time;

/// A reader gets each record once and in order, or an item that says what is missing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Item {
    /// A line or an event.
    Record(Record),
    /// Records are missing here. No filter hides a gap.
    Gap(Gap),
    /// This many records of content, which a server does not show to the client's token.
    Withheld(u64),
}

/// A line or an event.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Its place in the stream, from 1.
    pub seq: u64,
    /// To the microsecond. Times may repeat and step back.
    pub time: SystemTime,
    /// Such as `stdout`, `supervisor` or a `tracing` target. It may be empty.
    pub source: String,
    /// None if it could not be told.
    pub level: Option<Level>,
    /// What happened, if this is an event: `started`, `exited` or the writer's own word.
    pub reason: Option<String>,
    /// Without a final newline. What is not UTF-8 has become U+FFFD.
    pub text: String,
    /// The exact bytes, if they are not UTF-8.
    pub bytes: Option<Vec<u8>>,
    /// Masked like the text.
    pub fields: BTreeMap<String, String>,
    /// No newline followed the text: the line goes on, or ended without one.
    pub partial: bool,
    /// The `seq` of the part before, if this is a later part of a long line.
    pub continues: Option<u64>,
    /// If a page had room for only a piece of the record, where in its bytes the piece starts.
    pub offset: Option<u32>,
    /// It is conversation or tool output.
    pub content: bool,
    /// The token that appended it over the network.
    pub via: Option<String>,
}

/// Stands where records are missing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// Why they are.
    pub reason: GapReason,
    /// How many, if that is known.
    pub lost: Option<u64>,
    /// The same, in words.
    pub text: String,
    /// A gap that a writer stored has its own place in the stream.
    pub seq: Option<u64>,
    /// When a writer stored it.
    pub time: Option<SystemTime>,
}

/// Why records are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GapReason {
    /// The stream's size or age limit removed them.
    Retention,
    /// They are damaged on disk.
    Damaged,
    /// A writer died.
    Interrupted,
    /// They could not be written, or a full queue dropped them.
    Overflow,
    /// Their source dropped them, or may have.
    SourceLost,
    /// The stream is not the one that the cursor knew.
    Replaced,
}

/// How grave a record is. The least grave sorts first. It is displayed as in JSON: `warn`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
#[display(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

impl Level {
    const ALL: [Self; 5] = [Self::Trace, Self::Debug, Self::Info, Self::Warn, Self::Error];

    pub(super) fn stored(self) -> journal::Level {
        journal::Level::ALL[self as usize]
    }
}

impl GapReason {
    fn of(reason: journal::GapReason) -> Self {
        match reason {
            journal::GapReason::Retention => Self::Retention,
            journal::GapReason::Damaged => Self::Damaged,
            journal::GapReason::Interrupted => Self::Interrupted,
            journal::GapReason::Overflow => Self::Overflow,
            journal::GapReason::SourceLost => Self::SourceLost,
            journal::GapReason::Replaced => Self::Replaced,
        }
    }
}

impl Item {
    pub(super) fn of(item: &query::Item<'_>) -> Self {
        let gap = |reason, lost, entry: Option<&query::SequencedRecord<'_>>| {
            Self::Gap(Gap {
                reason: GapReason::of(reason),
                lost,
                text: describe_gap(item),
                seq: entry.map(|entry| entry.seq),
                time: entry.map(|entry| system_time(entry.record.time)),
            })
        };
        match item {
            query::Item::Withheld(count) => Self::Withheld(*count),
            query::Item::Gap(loss) => gap(loss.reason, loss.lost, None),
            query::Item::Record(entry) => match entry.record.kind() {
                Kind::Gap { reason, lost } => gap(*reason, *lost, Some(entry)),
                Kind::Event { reason } => Self::Record(Record::of(entry, Some(reason.clone()))),
                Kind::Line => Self::Record(Record::of(entry, None)),
            },
        }
    }
}

impl Record {
    fn of(entry: &query::SequencedRecord<'_>, reason: Option<String>) -> Self {
        let query::SequencedRecord { seq, record, offset, .. } = *entry;
        Self {
            seq,
            time: system_time(record.time),
            source: record.source.into(),
            level: Level::ALL.into_iter().find(|level| Some(level.stored()) == record.level),
            reason,
            text: String::from_utf8_lossy(record.text).into_owned(),
            bytes: str::from_utf8(record.text).is_err().then(|| record.text.to_vec()),
            fields: record.fields().iter().cloned().collect(),
            partial: record.partial,
            continues: record.continues(seq),
            offset,
            content: record.content,
            via: record.via.map(Into::into),
        }
    }
}
