//! Copies a segment's blocks into a new file, joining neighbours. No block is ever split, so a
//! checkpoint stays with the records that it covers.

use std::io;

use crate::batch::{MAX_PACKED_WEIGHT, MAX_RECORDS};
use crate::block::Seal;
use crate::disk::File;
use crate::epoch_note::{EpochStart, MAX_EPOCHS, is_note, note_of};
use crate::files::segment::{self, PREAMBLE_LEN, Segment, SegmentId, WINDOW};
use crate::{Batch, Block, Decoder, Encoder, Header};

/// A live stream's blocks with less text than this gain from being joined.
const SMALL_TEXT_LEN: u32 = 96 * 1024;
/// A stream's end is read far more often than the rest. The blocks within this many stored bytes of
/// it are joined apart, in a stream that is long enough for that to cost little space.
const TAIL_LEN: u64 = 32 * 1024;
const LONG_SEGMENT_LEN: u64 = 32 * TAIL_LEN;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    /// Done by a writer, in little memory.
    Live,
    /// Done by a process that nobody waits for, into large blocks.
    AtRest { is_last_segment: bool },
}

impl Packing {
    /// Whether the block is decoded and joined, rather than copied as it is.
    pub fn joins(self, header: &Header) -> bool {
        let count = usize::from(header.summary().count);
        let is_half_full = header.decoded_len() > MAX_PACKED_WEIGHT / 2 || count > MAX_RECORDS / 2;
        match self {
            _ if header.opens_segment => false,
            Self::Live => {
                !header.is_packed && header.layout.text.raw < SMALL_TEXT_LEN && count < 2048
            }
            Self::AtRest { .. } => !(header.is_packed && is_half_full),
        }
    }

    /// The offset of a byte whose block is not joined to those before it.
    fn tail_start(self, segment: &Segment) -> Option<u64> {
        let is_long = segment.len >= LONG_SEGMENT_LEN || segment.id.number > 1;
        let has_tail = self == Self::AtRest { is_last_segment: true } && is_long;
        segment.len.checked_sub(TAIL_LEN).filter(|_| has_tail)
    }
}

pub(super) struct Output<'a> {
    pub file: &'a dyn File,
    pub salt: u64,
    pub id: SegmentId,
    pub len: u64,
    pub room: u64,
}

impl Output<'_> {
    /// False if it would outgrow its room.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<bool> {
        let at = self.len;
        self.len += bytes.len() as u64;
        Ok(self.len <= self.room && self.file.write_at(bytes, at).map(|()| true)?)
    }

    fn write_block(&mut self, header: &Header, body: &[u8]) -> io::Result<bool> {
        let seal = Seal { salt: self.salt, segment: self.id.number, offset: self.len };
        let mut bytes = Vec::new();
        segment::frame(header, body, seal, &mut bytes);
        self.write(&bytes)
    }
}

/// Blocks on their way to becoming one.
struct Joined {
    batch: Batch,
    /// The last one's header, with the first one's epoch and sequence number.
    header: Option<Header>,
    epochs: Vec<EpochStart>,
    encoder: Encoder,
    packing: Packing,
}

impl Joined {
    fn new(packing: Packing) -> Self {
        let (batch, encoder) = match packing {
            Packing::Live => (Batch::default(), Encoder::thorough()),
            Packing::AtRest { .. } => (Batch::for_packing(), Encoder::at_rest()),
        };
        Self { batch, header: None, epochs: Vec::new(), encoder, packing }
    }

    fn add(&mut self, block: &Block, records: &Batch) -> bool {
        let (first, epochs) = (self.header.unwrap_or(block.header), block.epochs());
        let adjoins = first.first_seq + self.batch.len() as u64 == block.header.first_seq
            && self.epochs.last().is_none_or(|&(epoch, seq)| {
                epoch <= block.header.epoch && seq <= block.header.first_seq
            })
            && self.epochs.len() + epochs.len() <= MAX_EPOCHS;
        let added = adjoins && self.batch.absorb(records);
        if added {
            self.header =
                Some(Header { epoch: first.epoch, first_seq: first.first_seq, ..block.header });
            self.epochs.extend(epochs);
            self.epochs.dedup_by_key(|(epoch, _)| *epoch);
        }
        added
    }

    fn flush(&mut self, output: &mut Output<'_>) -> io::Result<bool> {
        let Some(header) = self.header.take() else { return Ok(true) };
        let note = note_of(&std::mem::take(&mut self.epochs));
        let checkpoints = self.batch.checkpoints.iter().filter(|it| !is_note(it)).chain(&note);
        let body = self.encoder.encode_with(&self.batch, checkpoints);
        self.batch.clear();
        let is_packed = self.packing != Packing::Live;
        output.write_block(&Header { layout: body.layout, is_packed, ..header }, &body.bytes)
    }
}

/// False if the segment is damaged or would not shrink.
pub(super) fn copy_joined(
    old: &mut Segment,
    output: &mut Output<'_>,
    packing: Packing,
) -> io::Result<bool> {
    let mut joined = Joined::new(packing);
    let (mut decoder, mut records) = (Decoder::default(), Batch::default());
    let (mut at, mut last) = (PREAMBLE_LEN, None);
    let tail_start = packing.tail_start(old);
    while at < old.len {
        let Some(found) = old.header_at(at)? else { return Ok(false) };
        let Some(block) = old.block(&found)? else { return Ok(false) };
        let starts_tail = tail_start.is_some_and(|start| (at..found.end()).contains(&start));
        at = found.end();
        let is_joinable = packing.joins(&found.header) && decoder.decode(&block, &mut records);
        let block = last.insert(block);
        if is_joinable && !starts_tail && joined.add(block, &records) {
            continue;
        }
        if !joined.flush(output)? {
            return Ok(false);
        }
        if !(is_joinable && joined.add(block, &records)
            || output.write_block(&found.header, &block.bytes)?)
        {
            return Ok(false);
        }
    }
    if !joined.flush(output)? {
        return Ok(false);
    }
    match last.filter(|_| packing != Packing::Live && output.len > WINDOW as u64) {
        Some(last) => write_end(&last, output),
        None => Ok(true),
    }
}

/// Adds an empty block. Every look at a stream checks its last block, and `ls` or a sweep would
/// otherwise read most of a store of short runs.
fn write_end(last: &Block, output: &mut Output<'_>) -> io::Result<bool> {
    let epoch = last.epochs().last().map_or(last.header.epoch, |&(epoch, _)| epoch);
    let body = Encoder::plain().encode(&Batch::default());
    let header = body.header(epoch, last.header.end_seq(), last.header.written, false);
    output.write_block(&Header { high_water: last.header.high_water, ..header }, &body.bytes)
}
