//! Rewrites a segment with larger blocks, which compress many times better.
//!
//! The new file holds the same records under the same numbers, and replaces the old one whole:
//! write, sync, rename, sync the directory. A damaged segment is left as it is.

mod join;
mod queue;

use std::io;

use self::join::{Output, Packing, copy_joined};
pub(super) use self::queue::{QUEUE, RepackQueue, dismiss_worker, work_off};
use super::head::StreamMetadata;
use super::retention::Policy;
use super::root::StreamDir;
use super::scan::StreamScan;
use super::segment::{self, PREAMBLE_LEN, Segment, SegmentId};
use super::session::{CachePolicy, Session};
use super::sync::SyncScope;
use crate::Result;
use crate::disk::{Access, File};
use crate::error::if_present;

pub(super) const REPACK_FILE: &str = "repack.tmp";
/// A file of one disk block cannot shrink.
const MIN_SEGMENT_LEN: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    /// The segment is repacked, or repacking would gain nothing.
    Finished,
    /// Another process is repacking, a writer has come, or the files belong to another user.
    Postponed,
}

/// Whether the stream has no writer, and records that [`Session::repack_at_rest`] has not seen.
/// One whose end is in doubt is left alone: it may be a backup that is still being copied in.
pub(super) fn is_due(stream: &StreamDir, scan: &StreamScan) -> io::Result<bool> {
    let is_at_rest = scan.markers.live.is_empty() && scan.appendable && !scan.rebuilt;
    if !is_at_rest || scan.head.rested_end(scan.next_seq) == scan.next_seq {
        return Ok(false);
    }
    match scan.segments[..] {
        [only] => Ok(stream.allocated(&only.file_name())? > MIN_SEGMENT_LEN),
        _ => Ok(true),
    }
}

impl Session {
    /// Joins the small blocks of the sealed segments that nobody has looked at yet.
    pub fn repack_sealed(&self) -> Result<()> {
        let (metadata, segments, packed_through) = self.locked(CachePolicy::Trust, |tail, _| {
            Ok((tail.head.metadata, tail.segments.clone(), tail.head.packed_through))
        })?;
        let sealed = &segments[..segments.len().saturating_sub(1)];
        for &id in sealed.iter().filter(|id| id.number > packed_through) {
            if self.repack_segment(id, &metadata, Packing::Live)? == Attempt::Postponed {
                return Ok(());
            }
            self.locked(CachePolicy::Trust, |tail, locked| {
                tail.head.packed_through = tail.head.packed_through.max(id.number);
                Ok(tail.head.write(locked.head_file)?)
            })?;
        }
        Ok(())
    }

    /// Packs what has been added since the last time as tightly as it goes. While the stream has a
    /// writer, that leaves out the last segment.
    pub fn repack_at_rest(&self) -> Result<()> {
        let (head, segments, next_seq, has_writer) =
            self.locked(CachePolicy::Reload, |tail, _| {
                let has_writer = !tail.markers.live.is_empty();
                Ok((tail.head.clone(), tail.segments.clone(), tail.next_seq, has_writer))
            })?;
        let rested_end = head.rested_end(next_seq);
        let sealed_ends = segments.iter().skip(1).map(|next| next.first_seq);
        let ends = sealed_ends.chain((!has_writer).then_some(next_seq));
        for (&id, end) in segments.iter().zip(ends).filter(|(_, end)| *end > rested_end) {
            let packing = Packing::AtRest { is_last_segment: segments.last() == Some(&id) };
            if self.repack_segment(id, &head.metadata, packing)? == Attempt::Postponed {
                return Ok(());
            }
            self.locked(CachePolicy::Trust, |tail, locked| {
                tail.head.set_rested_end(end);
                Ok(tail.head.write(locked.head_file)?)
            })?;
        }
        Ok(())
    }

    fn repack_segment(
        &self,
        id: SegmentId,
        metadata: &StreamMetadata,
        packing: Packing,
    ) -> Result<Attempt> {
        let Some(mut old) = self.stream.segment(id, metadata.salt, Access::Read)? else {
            return Ok(Attempt::Finished);
        };
        if !is_worthwhile(&mut old, packing)? {
            return Ok(Attempt::Finished);
        }
        let Some(file) = self.claim_repack_file()? else { return Ok(Attempt::Postponed) };
        let attempt = self.replace(&mut old, &*file, metadata, packing);
        if self.is_repack_file(&*file)? {
            if_present(self.stream.dir.remove(REPACK_FILE))?;
        }
        attempt
    }

    /// Its lock lets one process repack at a time, so one file's worth of room is enough.
    fn claim_repack_file(&self) -> io::Result<Option<Box<dyn File>>> {
        let dir = &self.stream.dir;
        loop {
            let file = dir.open(REPACK_FILE, Access::Create)?;
            if !file.try_lock()? || !self.is_repack_file(&*file)? {
                return Ok(None);
            }
            if file.stat()?.len == 0 {
                return Ok(Some(file));
            }
            dir.remove(REPACK_FILE)?;
        }
    }

    fn is_repack_file(&self, file: &dyn File) -> io::Result<bool> {
        let inode = file.stat()?.inode;
        Ok(if_present(self.stream.dir.stat(REPACK_FILE))?.is_some_and(|named| named.inode == inode))
    }

    fn replace(
        &self,
        old: &mut Segment,
        file: &dyn File,
        metadata: &StreamMetadata,
        packing: Packing,
    ) -> Result<Attempt> {
        // The owner could not append to a file that root had made in its place.
        if file.stat()?.owner != old.file.stat()?.owner {
            return Ok(Attempt::Postponed);
        }
        // Recovery after a power loss must never meet a block that is only in part synced.
        self.sync(SyncScope::Records)?;
        let room = Policy::new(metadata.limits).segment_bytes.min(old.len - 1);
        let mut output = Output { file, salt: metadata.salt, id: old.id, len: 0, room };
        if !output.write(&segment::preamble(metadata))? || !copy_joined(old, &mut output, packing)?
        {
            return Ok(Attempt::Finished);
        }
        file.sync()?;
        let attempt = self.locked(CachePolicy::Reload, |tail, locked| {
            let sealed = tail.segments.last() != Some(&old.id) || tail.markers.live.is_empty();
            let stat = old.file.stat()?;
            if !sealed || !tail.segments.contains(&old.id) || !stat.linked || stat.len != old.len {
                return Ok(Attempt::Postponed);
            }
            tail.head.write(locked.head_file)?;
            self.stream.dir.rename(REPACK_FILE, &old.id.file_name())?;
            Ok(Attempt::Finished)
        })?;
        self.stream.dir.sync()?;
        Ok(attempt)
    }
}

/// Whether the blocks that would gain make up much of the segment. So a stream that gains a line
/// now and then is not compressed again each time.
fn is_worthwhile(segment: &mut Segment, packing: Packing) -> io::Result<bool> {
    let (mut at, mut gaining, mut after_joinable) = (PREAMBLE_LEN, 0, false);
    while let Some(found) = segment.header_at(at)? {
        let is_joinable = packing.joins(&found.header);
        let gains = match packing {
            Packing::Live => is_joinable && after_joinable,
            Packing::AtRest { .. } => is_joinable && !found.header.is_packed,
        };
        gaining += if gains { found.end() - at } else { 0 };
        (at, after_joinable) = (found.end(), is_joinable);
    }
    Ok(at == segment.len && segment.len > MIN_SEGMENT_LEN && gaining > segment.len / 8)
}
