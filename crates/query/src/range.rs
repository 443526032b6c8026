//! Where reading starts and ends, and the walk back through a stream.

use std::time::Instant;

use tailspool_journal::{Micros, Position, Record, Seek};

use crate::Result;
use crate::blocks::Blocks;

/// Each bound that is given narrows the range. With none, it is the whole stream.
#[derive(Clone, Debug, Default)]
pub struct Range {
    /// Beats every other start.
    pub cursor: Option<Position>,
    pub from: Option<u64>,
    /// Starts at the first record stamped at or after it, and hides nothing later.
    pub since: Option<Micros>,
    /// Starts at the Nth matching line from the end.
    pub tail: Option<u64>,
    /// Exclusive. A server's reader may go on past it.
    pub end: Option<u64>,
    /// The attempt, or the container's instance, before the latest.
    pub previous: bool,
    /// Ends before the first record stamped at or after it, so that a cursor does not pass what a
    /// later call will want.
    pub stop_at: Option<Micros>,
    /// From the [`Bookmark`] that the cursor came with.
    pub carried: Carried,
    /// Goes back from the cursor to this record and offset, for a reader that left some of what it
    /// was given.
    pub rewind: Option<(u64, u32)>,
    /// The reader's first [deadline](crate::Scan::set_deadline), which also pauses the way back to
    /// the start of a tail.
    pub deadline: Option<Instant>,
}

/// All that a new reader needs to go on exactly as an earlier one would have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bookmark {
    pub position: Position,
    pub carried: Carried,
}

/// What is left of a range and of a search, beside a position. Zero and none are the usual.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Carried {
    pub end: Option<u64>,
    /// A start that the stream has not reached yet.
    pub from: u64,
    pub since: Option<Micros>,
    /// The range starts this many matching lines before the position.
    pub lines_back: u32,
    pub context: u32,
}

impl From<Position> for Bookmark {
    fn from(position: Position) -> Self {
        Self { position, carried: Carried::default() }
    }
}

impl From<Bookmark> for Range {
    fn from(Bookmark { position, carried }: Bookmark) -> Self {
        Self { cursor: Some(position), carried, ..Self::default() }
    }
}

/// What a record must reach before anything is shown, when that record was not there to start at.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gate {
    pub seq: u64,
    pub time: Option<Micros>,
}

impl Gate {
    /// Once a record has passed, all do.
    #[inline]
    pub fn passes(&mut self, seq: u64, time: Micros) -> bool {
        self.time = self.time.filter(|&since| time < since);
        seq >= self.seq && self.time.is_none()
    }
}

/// Looks at the clock only now and then, since that takes as long as searching a short line.
#[inline]
pub fn is_due(deadline: Option<Instant>, seq: u64, record: &Record<'_>) -> bool {
    deadline.is_some_and(|deadline| {
        (seq.is_multiple_of(32) || record.text.len() > 2048) && Instant::now() >= deadline
    })
}

/// Walks back until `found`, decoding only the blocks that are `wanted`.
pub fn find_back(
    blocks: &mut Blocks,
    within: std::ops::Range<u64>,
    wanted: impl Fn(&tailspool_journal::Summary) -> bool,
    mut found: impl FnMut(u64, &Record<'_>) -> Result<bool>,
) -> Result<Option<u64>> {
    let mut end = within.end;
    while end > within.start
        && let Some(header) = blocks.reader.header(Seek::Before(end))?
    {
        if wanted(header.summary()) && blocks.fetch(header.first_seq)?.is_some() {
            for seq in (header.first_seq.max(within.start)..header.end_seq().min(end)).rev() {
                if let Some(record) = blocks.get(seq)
                    && found(seq, &record)?
                {
                    return Ok(Some(seq));
                }
            }
        }
        end = header.first_seq;
    }
    Ok(None)
}
