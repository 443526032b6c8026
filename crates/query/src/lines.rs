//! Whole lines. A line that is long, or that pauses, is stored in parts, and other writers' records
//! may lie between them. Each later part names the one before it, and only this module follows
//! those links: as the parts come ([`OpenLines`]), or by looking them up ([`LineReader`]).

use std::collections::VecDeque;

use tailspool_journal::{BlockReader, Record, Result};

use crate::SequencedRecord;
use crate::blocks::Blocks;
use crate::range::find_back;

const MAX_OPEN_LINES: usize = 256;
const MAX_OPEN_BYTES: usize = 16 << 20;
/// A line in more parts gets its level from these.
pub(crate) const MAX_PARTS: usize = 1024;
/// A line still being written holds a search back only while it is cheap to judge again.
pub(crate) const MAX_HELD_PARTS: u64 = 256;
/// With more records than this between two parts, looking ahead does not find the later one.
pub const MAX_DISTANCE: u64 = 4096;
/// How far back a recent line is looked for.
const MAX_RECENT_BYTES: usize = 256 * 1024;
const MAX_RECENT_RECORDS: u64 = 128 * 1024;

impl SequencedRecord<'_> {
    /// Whether it is the next part, or the next piece, after one with this number.
    pub fn goes_on_from(&self, seq: u64) -> bool {
        self.follows() == Some(seq)
    }

    /// The record that this one goes on from: the part before, or itself for a later piece.
    pub(crate) fn follows(&self) -> Option<u64> {
        match self.offset {
            Some(1..) => Some(self.seq),
            _ => self.record.continues(self.seq),
        }
    }
}

/// What a reader keeps of each unfinished line until its next part comes, within bounds.
#[derive(Clone)]
pub struct OpenLines<T> {
    /// Oldest first.
    lines: VecDeque<Suspended<T>>,
    bytes: usize,
}

#[derive(Clone)]
struct Suspended<T> {
    last_seq: u64,
    bytes: usize,
    line: T,
}

impl<T> Default for OpenLines<T> {
    fn default() -> Self {
        Self { lines: VecDeque::new(), bytes: 0 }
    }
}

impl<T> OpenLines<T> {
    /// Takes out the line that `part` goes on with.
    #[inline]
    pub fn resume(&mut self, part: &SequencedRecord<'_>) -> Option<T> {
        self.resume_if(part, |_| true)
    }

    /// The same for a reader of several streams, in which sequence numbers repeat.
    #[inline]
    pub fn resume_if(
        &mut self,
        part: &SequencedRecord<'_>,
        is_ours: impl Fn(&T) -> bool,
    ) -> Option<T> {
        let last_seq = part.follows()?;
        let index =
            self.lines.iter().rposition(|it| it.last_seq == last_seq && is_ours(&it.line))?;
        self.remove(index)
    }

    /// Keeps a line that takes `bytes` and whose last part so far is `last_seq`. Returns the lines for
    /// which there is no more room.
    pub fn suspend(&mut self, last_seq: u64, line: T, bytes: usize) -> Vec<T> {
        self.lines.push_back(Suspended { last_seq, bytes, line });
        self.bytes += bytes;
        let mut evicted = Vec::new();
        while self.bytes > MAX_OPEN_BYTES {
            let largest = (0..self.lines.len()).max_by_key(|&index| self.lines[index].bytes);
            evicted.extend(largest.and_then(|index| self.remove(index)));
        }
        if self.lines.len() > MAX_OPEN_LINES {
            evicted.extend(self.remove(0));
        }
        evicted
    }

    /// Takes out the lines that will not go on, oldest first.
    pub fn abandon(&mut self, is_over: impl Fn(&T) -> bool) -> Vec<T> {
        let next = || self.remove(self.lines.iter().position(|it| is_over(&it.line))?);
        std::iter::from_fn(next).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.lines.iter().map(|it| &it.line)
    }

    fn remove(&mut self, index: usize) -> Option<T> {
        let removed = self.lines.remove(index)?;
        self.bytes -= removed.bytes;
        Some(removed.line)
    }
}

/// Looks up the other parts of the lines that a scan meets, and keeps a `T` for each open line.
pub(crate) struct LineReader<T> {
    pub open: OpenLines<T>,
    blocks: Blocks,
    /// The scan has seen more of the stream than `blocks` has.
    is_stale: bool,
}

impl<T> LineReader<T> {
    pub fn new(reader: Box<dyn BlockReader>) -> Self {
        Self { open: OpenLines::default(), blocks: Blocks::new(reader), is_stale: true }
    }

    /// Call after each snapshot. `history_changed` says that sequence numbers may have been reused.
    pub fn refreshed(&mut self, history_changed: bool) {
        self.is_stale = true;
        if history_changed {
            self.blocks.forget();
            self.open = OpenLines::default();
        }
    }

    /// None if it is missing.
    pub fn part(&mut self, seq: u64) -> Result<Option<Record<'_>>> {
        if std::mem::take(&mut self.is_stale) {
            self.blocks.reader.snapshot()?;
        }
        self.blocks.fetch(seq)
    }

    /// The part after `part`, if it lies before `end`.
    pub fn next_part(&mut self, part: u64, end: u64) -> Result<Option<(u64, Record<'_>)>> {
        for seq in part + 1..end.min(part + MAX_DISTANCE) {
            let Some(record) = self.part(seq)? else { break };
            if record.continues(seq) == Some(part) {
                return Ok(self.blocks.get(seq).map(|it| (seq, it)));
            }
        }
        Ok(None)
    }

    /// Goes back from `part` for as long as `takes` each. Says whether that was to the line's start.
    pub fn walk_back(
        &mut self,
        mut part: Option<u64>,
        mut takes: impl FnMut(u64, &Record<'_>) -> bool,
    ) -> Result<bool> {
        while let Some(seq) = part {
            let Some(record) = self.part(seq)?.filter(|it| takes(seq, it)) else {
                return Ok(false);
            };
            part = record.continues(seq);
        }
        Ok(true)
    }
}

/// Where the latest of a source's recent lines that holds `needle` starts, so that an event can point
/// at it instead of quoting it.
pub fn find_recent_line(reader: Box<dyn BlockReader>, source: &str, needle: &[u8]) -> Option<u64> {
    let mut lines = LineReader::<()>::new(reader);
    let mut start = lines.blocks.reader.snapshot().ok()?.next_seq;
    let oldest = start.saturating_sub(MAX_RECENT_RECORDS).max(1);
    let is_its = |_, record: &Record<'_>| Ok(record.source == source && record.is_line());
    let mut searched = 0;
    while searched < MAX_RECENT_BYTES {
        let last = find_back(&mut lines.blocks, oldest..start, |_| true, is_its).ok()??;
        let mut line = Vec::new();
        // A line too long to read back to its start is named by the part that was reached.
        let take = |seq, part: &Record<'_>| {
            start = seq;
            searched += part.text.len();
            line.splice(..0, part.text.iter().copied());
            searched < MAX_RECENT_BYTES
        };
        lines.walk_back(Some(last), take).ok()?;
        if memchr::memmem::find(&line, needle).is_some() {
            return Some(start);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use tailspool_journal::Link;

    use super::*;

    fn part_after(last_seq: u64) -> SequencedRecord<'static> {
        let record = Record { link: Some(Link::Seq(last_seq)), ..Record::default() };
        SequencedRecord { seq: 9999, record, offset: None, detached: false }
    }

    #[test]
    fn each_part_finds_its_own_line_once() {
        let mut open = OpenLines::default();
        open.suspend(1, "a", 0);
        open.suspend(2, "b", 0);
        open.suspend(1, "of another stream", 0);
        assert_eq!(open.resume_if(&part_after(1), |line| line.len() == 1), Some("a"));
        assert_eq!(open.resume(&part_after(2)), Some("b"));
        assert_eq!(open.resume(&part_after(2)), None);
        assert_eq!(open.abandon(|_| true), ["of another stream"]);
    }

    #[test]
    fn of_too_many_lines_the_oldest_goes_and_of_too_many_bytes_the_largest() {
        let mut open = OpenLines::default();
        let evicted = Vec::from_iter((1..=257).flat_map(|seq| open.suspend(seq, seq, 1)));
        assert_eq!(evicted, [1]);
        assert_eq!(open.suspend(300, 300, MAX_OPEN_BYTES), [300]);
        assert_eq!(open.iter().count(), 256);
    }
}
