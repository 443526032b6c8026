//! Joins a segment's small blocks into large ones, which compress many times better.
//!
//! The new file holds the same records under the same numbers, and replaces the old one whole:
//! write, sync, rename, sync the directory. A damaged segment is left as it is.

use std::io;

use super::head::StreamMetadata;
use super::retention::Policy;
use super::segment::{self, PREAMBLE_LEN, Segment, SegmentId};
use super::session::{CachePolicy, Session};
use super::sync::SyncScope;
use crate::block::Seal;
use crate::disk::{Access, File};
use crate::epoch_note::{EpochStart, MAX_EPOCHS, is_note, note_of};
use crate::error::if_present;
use crate::{Batch, Block, Decoder, Encoder, Header, Result};

pub(super) const REPACK_FILE: &str = "repack.tmp";
/// Blocks with less text than this gain from being joined.
const SMALL_TEXT_LEN: u32 = 96 * 1024;

impl Session {
    /// Repacks the sealed segments that nobody has yet, and the last one too if `idle`.
    pub fn repack(&self, idle: bool) -> Result<()> {
        let (metadata, segments, packed_through) = self.locked(CachePolicy::Trust, |tail, _| {
            Ok((tail.head.metadata, tail.segments.clone(), tail.head.packed_through))
        })?;
        let Some((&last, sealed)) = segments.split_last() else { return Ok(()) };
        for &id in sealed.iter().filter(|id| id.number > packed_through) {
            if !self.repack_segment(id, &metadata)? {
                return Ok(());
            }
            self.locked(CachePolicy::Trust, |tail, locked| {
                tail.head.packed_through = tail.head.packed_through.max(id.number);
                Ok(tail.head.write(locked.head_file)?)
            })?;
        }
        if idle {
            self.repack_segment(last, &metadata)?;
        }
        Ok(())
    }

    /// False if another process is repacking the stream.
    fn repack_segment(&self, id: SegmentId, metadata: &StreamMetadata) -> Result<bool> {
        let dir = &*self.stream.dir;
        let Some(mut old) = self.stream.segment(id, metadata.salt, Access::Read)? else {
            return Ok(true);
        };
        if !is_worthwhile(&mut old)? {
            return Ok(true);
        }
        let Some(file) = self.claim_repack_file()? else { return Ok(false) };
        let replaced = self.replace(&mut old, &*file, metadata);
        if !matches!(replaced, Ok(true)) {
            if_present(dir.remove(REPACK_FILE))?;
        }
        replaced.map(|_| true)
    }

    /// Its lock lets one process repack at a time, so one file's worth of room is enough.
    fn claim_repack_file(&self) -> io::Result<Option<Box<dyn File>>> {
        let dir = &self.stream.dir;
        loop {
            let file = dir.open(REPACK_FILE, Access::Create)?;
            if !file.try_lock()? {
                return Ok(None);
            }
            let stat = file.stat()?;
            if if_present(dir.stat(REPACK_FILE))?.is_none_or(|named| named.inode != stat.inode) {
                return Ok(None);
            }
            if stat.len == 0 {
                return Ok(Some(file));
            }
            dir.remove(REPACK_FILE)?;
        }
    }

    fn replace(
        &self,
        old: &mut Segment,
        file: &dyn File,
        metadata: &StreamMetadata,
    ) -> Result<bool> {
        // Recovery after a power loss must never meet a block that is only in part synced.
        self.sync(SyncScope::Records)?;
        let room = Policy::new(metadata.limits).segment_bytes.min(old.len - 1);
        let mut output = Output { file, salt: metadata.salt, id: old.id, len: 0, room };
        if !output.write(&segment::preamble(metadata))? || !copy_joined(old, &mut output)? {
            return Ok(false);
        }
        file.sync()?;
        let replaced = self.locked(CachePolicy::Reload, |tail, locked| {
            let sealed = tail.segments.last() != Some(&old.id) || tail.markers.live.is_empty();
            let stat = old.file.stat()?;
            if !sealed || !tail.segments.contains(&old.id) || !stat.linked || stat.len != old.len {
                return Ok(false);
            }
            tail.head.write(locked.head_file)?;
            self.stream.dir.rename(REPACK_FILE, &old.id.file_name())?;
            Ok(true)
        })?;
        self.stream.dir.sync()?;
        Ok(replaced)
    }
}

fn is_small(header: &Header) -> bool {
    let layout = &header.layout;
    !header.opens_segment && layout.text.raw < SMALL_TEXT_LEN && layout.summary.count < 2048
}

/// Whether small blocks that have a small neighbour make up much of the segment.
pub(super) fn is_worthwhile(segment: &mut Segment) -> io::Result<bool> {
    let (mut at, mut joinable, mut after_small) = (PREAMBLE_LEN, 0, false);
    while let Some(found) = segment.header_at(at)? {
        let small = is_small(&found.header);
        joinable += if small && after_small { found.end() - at } else { 0 };
        (at, after_small) = (found.end(), small);
    }
    // A file of one disk block cannot shrink.
    Ok(at == segment.len && segment.len > 4096 && joinable > segment.len / 8)
}

struct Output<'a> {
    file: &'a dyn File,
    salt: u64,
    id: SegmentId,
    len: u64,
    room: u64,
}

impl Output<'_> {
    /// False if it would outgrow its room.
    fn write(&mut self, bytes: &[u8]) -> io::Result<bool> {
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

/// Small blocks on their way to becoming one.
struct Joined {
    batch: Batch,
    /// The last one's header, with the first one's epoch and sequence number.
    header: Option<Header>,
    epochs: Vec<EpochStart>,
    encoder: Encoder,
}

impl Joined {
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
        output.write_block(&Header { layout: body.layout, ..header }, &body.bytes)
    }
}

/// False if the segment is damaged or would not shrink.
fn copy_joined(old: &mut Segment, output: &mut Output<'_>) -> io::Result<bool> {
    let mut joined = Joined {
        batch: Batch::default(),
        header: None,
        epochs: Vec::new(),
        encoder: Encoder::thorough(),
    };
    let (mut decoder, mut records) = (Decoder::default(), Batch::default());
    let mut at = PREAMBLE_LEN;
    while at < old.len {
        let Some(found) = old.header_at(at)? else { return Ok(false) };
        let Some(block) = old.block(&found)? else { return Ok(false) };
        at = found.end();
        let small = is_small(&found.header) && decoder.decode(&block, &mut records);
        if small && joined.add(&block, &records) {
            continue;
        }
        if !joined.flush(output)? {
            return Ok(false);
        }
        if !(small && joined.add(&block, &records)
            || output.write_block(&found.header, &block.bytes)?)
        {
            return Ok(false);
        }
    }
    joined.flush(output)
}
