//! The streams that wait to be repacked: an empty file for each, in one directory of the store.
//!
//! One process at a time works through them, however many writers come and go. A file is only a
//! hint. If it is lost, the next sweep makes it again.

use std::io;
use std::time::Duration;

use super::is_due;
use crate::disk::{Access, Dir};
use crate::error::if_present;
use crate::files::root::{LOCK_TIMEOUT, PRIVATE, Root, StreamDir, lock_within};
use crate::files::scan::StreamScan;
use crate::files::session::Session;
use crate::{Error, Result, StreamName, Wake};

pub(in crate::files) const QUEUE: &str = "repack";
/// Held by the process that works through the queue. No stream's name starts with a dot.
const LOCK: &str = ".lock";

pub(in crate::files) struct RepackQueue {
    pub root: Root,
    /// Has some process call [`work_off`].
    pub start_worker: Wake,
}

impl RepackQueue {
    /// Adds the stream if it is due. A failure costs only disk space, until the next sweep.
    pub fn offer(&self, stream: &StreamDir, scan: &StreamScan) {
        let add = || -> io::Result<()> {
            if is_due(stream, scan)? {
                let store = self.root.machine.open_root(false)?;
                store.make_dir(QUEUE, PRIVATE)?;
                store.open_dir(QUEUE)?.open(stream.name.as_str(), Access::Create)?;
            }
            Ok(())
        };
        if let Err(cause) = add() {
            tracing::debug!(stream = %stream.name, %cause, "cannot queue a stream for repacking");
        }
    }

    /// Starts a worker if streams wait and none is at work.
    pub fn wake(&self) {
        let needs_worker = || -> io::Result<bool> {
            let queue = self.root.machine.open_root(false)?.open_dir(QUEUE)?;
            Ok(queue.open(LOCK, Access::Create)?.try_lock_shared()?
                && !waiting(&*queue)?.is_empty())
        };
        if needs_worker().unwrap_or(false) {
            (self.start_worker)();
        }
    }
}

fn waiting(queue: &dyn Dir) -> io::Result<Vec<StreamName>> {
    let names = if_present(queue.list())?.unwrap_or_default();
    Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
}

/// Repacks each stream that waits, once no writer has come or gone for `delay`. Returns when none
/// is left, or another process is at work.
pub(in crate::files) fn work_off(root: &Root, delay: Duration) -> Result<()> {
    let Some(store) = root.open()? else { return Ok(()) };
    let Some(queue) = if_present(store.open_dir(QUEUE))? else { return Ok(()) };
    let lock = queue.open(LOCK, Access::Create)?;
    // A writer that saw the lock held started no worker, so the queue is read again after each release.
    while !waiting(&*queue)?.is_empty() && lock_within(&*root.machine, &*lock, LOCK_TIMEOUT)? {
        while let Some(pause) = repack_rested(root, &*queue, delay)? {
            root.machine.sleep(pause);
        }
        lock.unlock();
    }
    Ok(())
}

/// Returns how long it is until the next of the other streams has rested for long enough.
fn repack_rested(root: &Root, queue: &dyn Dir, delay: Duration) -> Result<Option<Duration>> {
    let mut pauses = Vec::new();
    for name in waiting(queue)? {
        let stream = root.stream(&name);
        let rested = stream.as_ref().map_or(Duration::MAX, rested_for);
        if rested < delay {
            pauses.push(delay - rested);
            continue;
        }
        // First, so that a writer which closes meanwhile queues the stream again.
        if_present(queue.remove(name.as_str()))?;
        match stream.and_then(repack) {
            Ok(()) | Err(Error::NotFound(_)) => {}
            Err(cause) => tracing::warn!(stream = %name, %cause, "cannot repack a stream"),
        }
    }
    Ok(pauses.into_iter().min())
}

/// A writer adds a file when it comes and removes it when it goes. A clock that was set back counts
/// as a long rest.
fn rested_for(stream: &StreamDir) -> Duration {
    let changed = stream.dir.stat(".").map_or(0, |stat| stat.changed / 1000);
    let rested = stream.machine.now().saturating_sub(changed);
    rested.try_into().map_or(Duration::MAX, Duration::from_micros)
}

fn repack(stream: StreamDir) -> Result<()> {
    if is_due(&stream, &StreamScan::steady(&stream)?)? {
        Session::open(stream)?.repack_at_rest()?;
    }
    Ok(())
}
