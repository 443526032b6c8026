//! Getting a stream onto the disk, and saying so in its head. The append lock is held only for the
//! saying.
//!
//! After a failed sync the kernel may keep data readable that it will never write. So the failure
//! is noted for all writers, and the next sync first writes everything unsynced again.

use std::io;
use std::sync::atomic::Ordering::SeqCst;

use super::scan::StreamScan;
use super::segment::{Segment, SegmentId};
use super::session::{CachePolicy, Session};
use crate::Result;
use crate::disk::Access;
use crate::error::if_present;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SyncScope {
    /// The head may lag behind: recovery finds synced blocks past it.
    Records,
    RecordsAndHead,
}

#[derive(Default)]
pub(super) struct SyncProgress {
    /// The last segment whose name this session has synced. None before its first sync.
    named_through: Option<u64>,
    failed: bool,
    /// Taken over from [`Session::head_is_due`], until a sync has succeeded.
    head_is_due: bool,
}

impl Session {
    pub fn sync(&self, scope: SyncScope) -> Result<()> {
        let mut progress = self.syncing.lock();
        if progress.failed {
            self.note_failed_sync()?;
            progress.failed = false;
        }
        progress.head_is_due |= self.head_is_due.swap(false, SeqCst);
        let scan = StreamScan::steady(&self.stream)?;
        let last_segment = scan.segments.last().map_or(0, |id| id.number);
        // A new stream's head holds what makes its blocks readable.
        let is_first = progress.named_through.is_none();
        let head_too = scope == SyncScope::RecordsAndHead || progress.head_is_due || is_first;

        let flushed = self.flush(&scan, progress.named_through, last_segment);
        self.noting_failure(&mut progress, flushed)?;
        self.locked(CachePolicy::Trust, |tail, locked| {
            let (before, head) = (tail.head.clone(), &mut tail.head);
            if head.failed_syncs != scan.head.failed_syncs {
                return Err(
                    io::Error::other("a sync by another writer of the stream failed").into()
                );
            }
            if head.epochs == scan.head.epochs {
                head.synced = head.synced.max(scan.next_seq - 1);
                (head.epoch_unsynced, head.failed_syncs) = (false, 0);
            }
            if *head != before {
                head.write(locked.head_file)?;
            }
            Ok(())
        })?;
        if head_too {
            self.noting_failure(&mut progress, self.head_file.sync())?;
        }
        progress.named_through = Some(last_segment);
        progress.head_is_due = false;
        Ok(())
    }

    /// All that can be done without understanding the stream, or writing to it.
    pub fn sync_segments(&self) -> io::Result<()> {
        for name in self.stream.dir.list()?.iter().filter(|name| SegmentId::parse(name).is_some()) {
            if let Some(file) = if_present(self.stream.dir.open(name, Access::Read))? {
                file.sync()?;
            }
        }
        Ok(())
    }

    /// For a head that the caller has just written.
    pub fn sync_head(&self) -> Result<()> {
        self.noting_failure(&mut self.syncing.lock(), self.head_file.sync())
    }

    fn flush(&self, scan: &StreamScan, named_through: Option<u64>, last: u64) -> io::Result<()> {
        let head = &scan.head;
        let access = if head.failed_syncs > 0 { Access::Write } else { Access::Read };
        for &id in scan.unsynced() {
            if let Some(mut segment) = self.stream.segment(id, head.metadata.salt, access)? {
                if head.failed_syncs > 0 {
                    write_again(&mut segment)?;
                }
                segment.file.sync()?;
            }
        }
        if named_through != Some(last) || head.epoch_unsynced {
            self.stream.dir.sync()?;
        }
        if named_through.is_none() {
            self.stream.parent.sync()?;
        }
        if head.epoch_unsynced {
            self.head_file.sync()?;
        }
        Ok(())
    }

    fn noting_failure(&self, progress: &mut SyncProgress, result: io::Result<()>) -> Result<()> {
        if result.is_err() {
            progress.failed = self.note_failed_sync().is_err();
        }
        Ok(result?)
    }

    fn note_failed_sync(&self) -> Result<()> {
        self.locked(CachePolicy::Trust, |tail, locked| {
            tail.head.failed_syncs = tail.head.failed_syncs.checked_add(1).unwrap_or(1);
            Ok(tail.head.write(locked.head_file)?)
        })
    }
}

/// Stops at the last whole block: another writer may be adding or taking back what lies past it.
fn write_again(segment: &mut Segment) -> io::Result<()> {
    let end = segment.intact_before(u64::MAX)?.map_or(0, |last| last.end());
    let mut buffer = vec![0; 256 * 1024];
    for at in (0..end).step_by(buffer.len()) {
        let wanted = buffer.len().min((end - at) as usize);
        let len = segment.file.read_at(&mut buffer[..wanted], at)?;
        segment.file.write_at(&buffer[..len], at)?;
    }
    Ok(())
}
