//! A block: a fixed header that places and sums up its records, and a body that holds them.
//!
//! The body knows nothing of its place, so it is built outside any lock. The header's checksum
//! covers a [`Seal`], so neither a lookalike that an agent prints nor a copy of a real block passes
//! for a block.

use crate::batch::{MAX_RECORDS, flag};
use crate::bytes::{Input, Put};
use crate::{Batch, Checkpoint, Kind, Level, Micros, checkpoint};

/// Starts with a byte that UTF-8 never holds.
pub(crate) const MAGIC: [u8; 4] = *b"\xf7TSB";
pub(crate) const HEADER_LEN: usize = 108;
/// Readers allocate no more than this for a section, whatever a header claims.
pub(crate) const MAX_SECTION_LEN: usize = 4 * 1024 * 1024;
/// Leaves room to add a count to a sequence number, and to tag one in a link.
pub(crate) const MAX_SEQ: u64 = 1 << 62;
const VERSION: u8 = 1;
/// A higher byte in its place is more likely damage.
const MAX_PLAUSIBLE_VERSION: u8 = 15;
const OPENS_SEGMENT: u8 = 1;
const IS_PACKED: u8 = 2;

/// What a block holds, so that seeks, filters and charts can skip its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub count: u16,
    pub earliest: Micros,
    pub latest: Micros,
    pub events: u16,
    pub gaps: u16,
    /// Records by class (other, content) and level (none, trace to error). The classes are apart
    /// so that a count for a reader who may not see content reveals nothing of it.
    pub levels: [[u16; 6]; 2],
}

impl Summary {
    pub(crate) fn of(batch: &Batch) -> Self {
        let mut summary = Self {
            count: batch.len() as u16,
            earliest: Micros::MAX,
            latest: Micros::MIN,
            events: 0,
            gaps: 0,
            levels: [[0; 6]; 2],
        };
        for entry in &batch.entries {
            summary.earliest = summary.earliest.min(entry.time);
            summary.latest = summary.latest.max(entry.time);
            let level = Level::code(Level::from_code(entry.flags & flag::LEVEL));
            summary.levels[usize::from(entry.flags & flag::CONTENT != 0)][usize::from(level)] += 1;
        }
        for detail in batch.extras.iter().filter_map(|extra| extra.detail.as_ref()) {
            summary.events += u16::from(matches!(detail.kind, Kind::Event { .. }));
            summary.gaps += u16::from(matches!(detail.kind, Kind::Gap { .. }));
        }
        summary
    }

    pub fn with_level(&self, level: Option<Level>) -> u32 {
        self.levels.iter().map(|class| u32::from(class[usize::from(Level::code(level))])).sum()
    }
}

/// A section is compressed exactly when `stored` is less than `raw`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Section {
    pub stored: u32,
    pub raw: u32,
}

/// The part of a header that depends on the body alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BodyLayout {
    pub summary: Summary,
    pub checkpoints_len: u32,
    pub columns: Section,
    pub text: Section,
    pub checksum: u32,
}

/// An encoded batch, ready to be appended anywhere.
#[derive(Clone, Debug)]
pub struct Body {
    pub(crate) layout: BodyLayout,
    pub(crate) bytes: Vec<u8>,
    /// See [`Self::copied_from`].
    pub(crate) first_written: Option<Micros>,
}

impl BodyLayout {
    /// Those in `body`, as the block at `first_seq` commits them.
    pub fn checkpoints(&self, body: &[u8], first_seq: u64) -> Vec<Checkpoint> {
        let bytes = body.get(..self.checkpoints_len as usize).unwrap_or_default();
        checkpoint::decode(bytes, first_seq).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub epoch: u32,
    pub first_seq: u64,
    /// When it counts as appended: see [`Body::written`]. Retention goes by this, not by its records' times.
    pub written: Micros,
    /// The latest time of any record of its segment up to here. It never falls, so a search by time
    /// can halve, although records' own times may step back. An opening block has that of the
    /// segment before; starting anew lets a stream outlive one wrong time.
    pub high_water: Micros,
    /// The first block of a segment: no records, and every checkpoint of the stream.
    pub(crate) opens_segment: bool,
    /// Repacking made it for a stream at rest, so compressing it again gains nothing.
    pub(crate) is_packed: bool,
    pub(crate) layout: BodyLayout,
}

/// A block whose checksums held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub header: Header,
    pub(crate) bytes: Vec<u8>,
}

/// Ties a header to one stream and one place in it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seal {
    pub salt: u64,
    pub segment: u64,
    pub offset: u64,
}

impl Seal {
    fn checksum(&self, header: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for word in [self.salt, self.segment, self.offset] {
            hasher.update(&word.to_le_bytes());
        }
        hasher.update(header);
        hasher.finalize()
    }
}

impl Header {
    pub fn summary(&self) -> &Summary {
        &self.layout.summary
    }

    /// The sequence number after the block's last.
    pub fn end_seq(&self) -> u64 {
        self.first_seq + u64::from(self.layout.summary.count)
    }

    /// Its body's size once it is decompressed.
    pub fn decoded_len(&self) -> usize {
        let BodyLayout { checkpoints_len, columns, text, .. } = self.layout;
        checkpoints_len as usize + columns.raw as usize + text.raw as usize
    }

    pub fn body_len(&self) -> usize {
        let BodyLayout { checkpoints_len, columns, text, .. } = self.layout;
        checkpoints_len as usize + columns.stored as usize + text.stored as usize
    }

    pub(crate) fn encode(&self, seal: Seal, out: &mut Vec<u8>) {
        let start = out.len();
        let BodyLayout { summary, checkpoints_len, columns, text, checksum } = self.layout;
        out.put(MAGIC);
        let mut flags = if self.opens_segment { OPENS_SEGMENT } else { 0 };
        flags |= if self.is_packed { IS_PACKED } else { 0 };
        out.put([VERSION, flags]);
        out.put(summary.count.to_le_bytes());
        out.put(self.epoch.to_le_bytes());
        out.put(self.first_seq.to_le_bytes());
        for time in [self.written, self.high_water, summary.earliest, summary.latest] {
            out.put(time.to_le_bytes());
        }
        for count in [summary.events, summary.gaps].iter().chain(summary.levels.as_flattened()) {
            out.put(count.to_le_bytes());
        }
        for word in [checkpoints_len, columns.stored, columns.raw, text.stored, text.raw, checksum]
        {
            out.put(word.to_le_bytes());
        }
        let checksum = seal.checksum(&out[start..]);
        out.put(checksum.to_le_bytes());
    }

    /// Whether a later format wrote the header that `bytes` start with. One whose checksum fails may
    /// have another layout, so it counts if it lies where a block must start, unless damage to the
    /// version alone explains it.
    pub(crate) fn is_newer(bytes: &[u8], seal: Seal, must_start_here: bool) -> bool {
        let Some([version, ..]) = bytes.strip_prefix(&MAGIC) else { return false };
        let holds_with = |version: u8| {
            let Some(mut header) = bytes.first_chunk::<HEADER_LEN>().copied() else { return false };
            header[MAGIC.len()] = version;
            let (fields, checksum) = header.split_at(HEADER_LEN - 4);
            seal.checksum(fields).to_le_bytes() == checksum
        };
        let is_plausible = must_start_here && *version <= MAX_PLAUSIBLE_VERSION;
        *version > VERSION && (holds_with(*version) || is_plausible && !holds_with(VERSION))
    }

    pub(crate) fn decode(bytes: &[u8], seal: Seal) -> Option<Self> {
        let (fields, checksum) = bytes.get(..HEADER_LEN)?.split_last_chunk()?;
        let mut input = Input(fields);
        if input.array()? != MAGIC
            || input.u8()? != VERSION
            || seal.checksum(fields) != u32::from_le_bytes(*checksum)
        {
            return None;
        }
        let flags = input.u8()?;
        let (count, epoch, first_seq) = (input.u16()?, input.u32()?, input.u64()?);
        let (written, high_water) = (input.i64()?, input.i64()?);
        let (earliest, latest) = (input.i64()?, input.i64()?);
        let (events, gaps) = (input.u16()?, input.u16()?);
        let mut levels = [[0; 6]; 2];
        for count in levels.as_flattened_mut() {
            *count = input.u16()?;
        }
        let mut len = || input.u32().filter(|&len| len as usize <= MAX_SECTION_LEN);
        let checkpoints_len = len()?;
        let columns = Section { stored: len()?, raw: len()? };
        let text = Section { stored: len()?, raw: len()? };
        let summary = Summary { count, earliest, latest, events, gaps, levels };
        let layout = BodyLayout { summary, checkpoints_len, columns, text, checksum: input.u32()? };
        (usize::from(count) <= MAX_RECORDS && (1..MAX_SEQ).contains(&first_seq)).then_some(Self {
            epoch,
            first_seq,
            written,
            high_water,
            opens_segment: flags & OPENS_SEGMENT != 0,
            is_packed: flags & IS_PACKED != 0,
            layout,
        })
    }
}
