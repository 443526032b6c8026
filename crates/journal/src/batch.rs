//! The records of one block, in memory: what a writer fills and a reader gets back.
//!
//! Text lies in one buffer, each record's followed by its newline unless it is partial, so a block
//! of lines is byte for byte what the source printed. `weight` is never less than the encoded size.

use std::ops::Range;

use crate::{Checkpoint, Detail, Kind, Level, Link, Micros, Record};

/// The most that a writer's block holds before compression.
pub(crate) const MAX_WEIGHT: usize = 256 * 1024;
/// The same for a block at rest. Larger ones gain little, and a damaged byte costs a whole block.
pub(crate) const MAX_PACKED_WEIGHT: usize = 2 * 1024 * 1024;
pub(crate) const MAX_RECORDS: usize = 16 * 1024;
/// The most that a record adds to the columns, strings aside.
const MAX_RECORD_OVERHEAD: usize = 64;
/// What any record adds: its newline, flags and length.
const LINE_WEIGHT: usize = 5;

pub(crate) mod flag {
    pub const LEVEL: u8 = 0b111;
    pub const CONTENT: u8 = 1 << 3;
    pub const PARTIAL: u8 = 1 << 4;
    /// The text's length is stored, because no newline marks its end.
    pub const SIZED: u8 = 1 << 5;
    pub const LINKED: u8 = 1 << 6;
    pub const DETAILED: u8 = 1 << 7;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RecordSlot {
    pub time: Micros,
    /// Where the record ends in the text, its newline included.
    pub end: u32,
    /// An index into `extras`, if the flags say linked or detailed.
    pub extra: u16,
    pub origin: u16,
    pub flags: u8,
}

#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub source: String,
    pub via: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Extra {
    pub link: Option<Link>,
    pub detail: Option<Detail>,
}

/// One of a run of lines that lie together, each followed by its only newline.
#[derive(Clone, Copy)]
pub struct WholeLine {
    /// Without the newline.
    pub len: usize,
    pub level: Option<Level>,
    pub content: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(crate) text: Vec<u8>,
    pub(crate) entries: Vec<RecordSlot>,
    pub(crate) origins: Vec<Origin>,
    pub(crate) extras: Vec<Extra>,
    pub(crate) checkpoints: Vec<Checkpoint>,
    weight: usize,
    is_for_packing: bool,
    /// The extras before the last clearing. Using their strings again spares a stream whose every
    /// line has fields a dozen allocations a line.
    retired: Vec<Extra>,
}

impl Batch {
    pub(crate) fn for_packing() -> Self {
        Self { is_for_packing: true, ..Self::default() }
    }

    fn max_weight(&self) -> usize {
        if self.is_for_packing { MAX_PACKED_WEIGHT } else { MAX_WEIGHT }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn text_len(&self) -> usize {
        self.text.len()
    }

    /// How many more bytes it surely takes, in records' parts and checkpoints together.
    pub fn room(&self) -> usize {
        let used = self.weight + 2 * MAX_RECORD_OVERHEAD;
        if self.len() == MAX_RECORDS { 0 } else { self.max_weight().saturating_sub(used) }
    }

    /// Whether it holds neither records nor checkpoints.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.checkpoints.is_empty()
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.entries.clear();
        self.origins.clear();
        self.retired.clear();
        std::mem::swap(&mut self.extras, &mut self.retired);
        self.checkpoints.clear();
        self.weight = 0;
    }

    /// Adds a record, unless the block is too full for it. An empty block takes any record whose
    /// text is within [`crate::MAX_TEXT_BYTES`] and whose other parts are within the same again.
    #[must_use]
    pub fn push(&mut self, record: &Record<'_>) -> bool {
        let via = record.via.unwrap_or_default();
        let described = record.detail.map_or(0, detail_weight);
        let at_most = record.text.len() + record.source.len() + via.len() + described;
        if self.len() == MAX_RECORDS
            || self.weight + at_most + MAX_RECORD_OVERHEAD > self.max_weight()
        {
            return false;
        }

        let mut flags = class_flags(record.level, record.content);
        let sized = record.partial || memchr::memchr(b'\n', record.text).is_some();
        flags |= if record.partial { flag::PARTIAL } else { 0 };
        flags |= if sized { flag::SIZED } else { 0 };
        flags |= if record.link.is_some() { flag::LINKED } else { 0 };
        flags |= if record.detail.is_some() { flag::DETAILED } else { 0 };
        let extra = self.extras.len() as u16;
        if flags & (flag::LINKED | flag::DETAILED) != 0 {
            let spare = self.retired.pop().and_then(|extra| extra.detail);
            let detail = record.detail.map(|detail| copy_detail(detail, spare));
            self.extras.push(Extra { link: record.link, detail });
            self.weight += 10 + described;
        }
        let origin = self.begin_run(record.time, record.source, via);
        self.text.extend_from_slice(record.text);
        if !record.partial {
            self.text.push(b'\n');
        }
        self.weight += record.text.len() + LINE_WEIGHT;
        let end = self.text.len() as u32;
        self.entries.push(RecordSlot { time: record.time, end, extra, origin, flags });
        true
    }

    /// Adds as many of the lines with which `text` starts as fit, in one copy. Returns how many.
    pub fn push_lines(
        &mut self,
        time: Micros,
        source: &str,
        text: &[u8],
        lines: impl Iterator<Item = WholeLine>,
    ) -> usize {
        let (count, start) = (self.len(), self.text.len());
        let (mut end, mut origin) = (start, None);
        for line in lines.take(MAX_RECORDS - count) {
            if self.weight + line.len + source.len() + MAX_RECORD_OVERHEAD > self.max_weight() {
                break;
            }
            let origin = *origin.get_or_insert_with(|| self.begin_run(time, source, ""));
            self.weight += line.len + LINE_WEIGHT;
            end += line.len + 1;
            let flags = class_flags(line.level, line.content);
            self.entries.push(RecordSlot { time, end: end as u32, extra: 0, origin, flags });
        }
        self.text.extend_from_slice(&text[..end - start]);
        self.len() - count
    }

    /// Commits a checkpoint with the block's records, unless the block is too full for it. It
    /// replaces an earlier one of the same key.
    #[must_use]
    pub fn set_checkpoint(&mut self, checkpoint: Checkpoint) -> bool {
        let earlier = self.checkpoints.iter().position(|other| other.key == checkpoint.key);
        let freed = earlier.map_or(0, |index| self.checkpoints[index].weight());
        let weight = self.weight.saturating_sub(freed) + checkpoint.weight();
        if weight > self.max_weight() {
            return false;
        }
        if let Some(index) = earlier {
            self.checkpoints.remove(index);
        }
        self.checkpoints.push(checkpoint);
        self.weight = weight;
        true
    }

    /// For a decoded block that is copied to another stream.
    pub fn clear_checkpoints(&mut self) {
        self.checkpoints.clear();
    }

    /// Replaces the link of a record that was pushed with one.
    pub fn relink(&mut self, index: usize, link: Link) {
        if let Some(entry) = self.entries.get(index)
            && entry.flags & flag::LINKED != 0
        {
            self.extras[usize::from(entry.extra)].link = Some(link);
        }
    }

    /// # Panics
    /// If `index` is not below [`Self::len`].
    #[inline(always)]
    pub fn record(&self, index: usize) -> Record<'_> {
        let entry = &self.entries[index];
        let partial = entry.flags & flag::PARTIAL != 0;
        let origin = &self.origins[usize::from(entry.origin)];
        let extra = (entry.flags & (flag::LINKED | flag::DETAILED) != 0)
            .then(|| &self.extras[usize::from(entry.extra)]);
        Record {
            time: entry.time,
            source: &origin.source,
            via: (!origin.via.is_empty()).then_some(&origin.via),
            level: Level::from_code(entry.flags & flag::LEVEL),
            content: entry.flags & flag::CONTENT != 0,
            partial,
            link: extra.and_then(|extra| extra.link),
            text: &self.text[self.start_of(index)..entry.end as usize - usize::from(!partial)],
            detail: extra.and_then(|extra| extra.detail.as_ref()),
        }
    }

    /// Every record's text and newline, unless one is a part of a line.
    pub fn text_of_whole_records(&self) -> Option<&[u8]> {
        let flags = self.entries.iter().fold(0, |all, entry| all | entry.flags);
        (flags & (flag::PARTIAL | flag::LINKED) == 0).then_some(&self.text)
    }

    /// How many of the records in `range`, from its start, are whole lines without fields, and their
    /// text with its newlines.
    pub fn plain_lines(&self, range: Range<usize>) -> (usize, &[u8]) {
        let is_plain = |entry: &&RecordSlot| {
            entry.flags & (flag::PARTIAL | flag::LINKED | flag::DETAILED) == 0
        };
        let count = self.entries[range.clone()].iter().take_while(is_plain).count();
        (count, &self.text[self.start_of(range.start)..self.start_of(range.start + count)])
    }

    #[inline]
    fn start_of(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.entries[before].end as usize)
    }

    pub fn records(&self) -> impl DoubleEndedIterator<Item = Record<'_>> + ExactSizeIterator {
        (0..self.len()).map(|index| self.record(index))
    }

    /// Adds all of `other`, or none of it if it does not fit. A checkpoint must never be parted
    /// from the records that it covers.
    pub(crate) fn absorb(&mut self, other: &Self) -> bool {
        let records = other.records().map(|record| {
            let strings = record.source.len() + record.via.map_or(0, str::len);
            strings + record.detail.map_or(0, detail_weight) + MAX_RECORD_OVERHEAD
        });
        let checkpoints = other.checkpoints.iter().map(Checkpoint::weight);
        let at_most = other.text.len() + records.chain(checkpoints).sum::<usize>();
        self.len() + other.len() <= MAX_RECORDS
            && self.weight + at_most <= self.max_weight()
            && other.records().all(|record| self.push(&record))
            && other.checkpoints.iter().all(|checkpoint| self.set_checkpoint(checkpoint.clone()))
    }

    /// Returns the origin of the record that is about to be added, and weighs a change of it or of time.
    fn begin_run(&mut self, time: Micros, source: &str, via: &str) -> u16 {
        let origin = self.intern(source, via);
        if self.entries.last().is_none_or(|last| (last.time, last.origin) != (time, origin)) {
            self.weight += 28;
        }
        origin
    }

    fn intern(&mut self, source: &str, via: &str) -> u16 {
        // On some processors, comparing two empty strings is a masked load from no page, and slow.
        let same = |a: &str, b: &str| a.len() == b.len() && (a.is_empty() || a == b);
        let is_it = |origin: &Origin| same(&origin.source, source) && same(&origin.via, via);
        let known = self.origins.iter().rposition(is_it);
        known.unwrap_or_else(|| {
            self.origins.push(Origin { source: source.to_owned(), via: via.to_owned() });
            self.weight += source.len() + via.len() + 6;
            self.origins.len() - 1
        }) as u16
    }
}

fn class_flags(level: Option<Level>, content: bool) -> u8 {
    Level::code(level) | if content { flag::CONTENT } else { 0 }
}

fn copy_detail(detail: &Detail, spare: Option<Detail>) -> Detail {
    let Some(Detail { mut fields, .. }) = spare else { return detail.clone() };
    // What is much too large is let go, so that a block's memory still follows its weight.
    let copy = |from: &String, to: &mut String| match to.capacity() {
        capacity if capacity > 2 * from.len() + 32 => *to = from.clone(),
        _ => to.clone_from(from),
    };
    fields.resize_with(detail.fields.len(), Default::default);
    fields.shrink_to(2 * fields.len() + 4);
    for (from, to) in detail.fields.iter().zip(&mut fields) {
        copy(&from.0, &mut to.0);
        copy(&from.1, &mut to.1);
    }
    Detail { kind: detail.kind.clone(), fields }
}

fn detail_weight(detail: &Detail) -> usize {
    let reason = if let Kind::Event { reason } = &detail.kind { reason.len() } else { 0 };
    let fields = detail.fields.iter().map(|(key, value)| key.len() + value.len() + 6);
    16 + reason + fields.sum::<usize>()
}
