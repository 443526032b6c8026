//! The streams that wait to be repacked: an empty file for each, in one directory of the store.
//!
//! One process at a time works through them, however many writers come and go. A file is only a
//! hint. If it is lost, the next sweep makes it again.

use std::io;
use std::time::Duration;

use super::is_due;
use crate::disk::{Access, Dir};
use crate::error::if_present;
use crate::files::root::{LOCK_TIMEOUT, PRIVATE, Root, STREAMS, StreamDir, lock_within};
use crate::files::scan::StreamScan;
use crate::files::session::Session;
use crate::{Error, Result, StreamName, Wake};

pub(in crate::files) const QUEUE: &str = "repack";
/// Held by the process that works through the queue. No stream's name starts with a dot.
const LOCK: &str = ".lock";
/// How often a worker that waits checks whether it is still needed.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// For a worker to finish the stream that it is at.
const DISMISSAL_TIMEOUT: Duration = Duration::from_secs(60);

pub(in crate::files) struct RepackQueue {
    pub root: Root,
    /// Has some process call [`work_off`].
    pub start_worker: Wake,
}

impl RepackQueue {
    /// Adds the stream if it is due. A failure costs only disk space, until the next sweep.
    pub fn offer(&self, stream: &StreamDir, scan: &StreamScan) {
        let add = || -> io::Result<()> {
            if is_due(stream, scan)?
                && let Some(store) = own_store(&self.root)?
            {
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
            let Some(queue) = open_queue(&self.root)? else { return Ok(false) };
            Ok(queue.open(LOCK, Access::Create)?.try_lock_shared()?
                && !waiting(&*queue)?.is_empty())
        };
        if needs_worker().unwrap_or(false) {
            (self.start_worker)();
        }
    }
}

/// None for another user's store, whose owner could not use a queue that root had made.
fn own_store(root: &Root) -> io::Result<Option<Box<dyn Dir>>> {
    let Some(store) = if_present(root.machine.open_root(false))? else { return Ok(None) };
    let owner = if_present(store.stat(STREAMS))?.map(|streams| streams.owner);
    Ok((owner == Some(root.machine.user())).then_some(store))
}

fn open_queue(root: &Root) -> io::Result<Option<Box<dyn Dir>>> {
    own_store(root)?.map_or(Ok(None), |store| if_present(store.open_dir(QUEUE)))
}

/// False once the store has been deleted, or moved aside for another.
fn is_current(root: &Root, queue: &dyn Dir) -> io::Result<bool> {
    let Some(named) = open_queue(root)? else { return Ok(false) };
    Ok(named.stat(".")?.inode == queue.stat(".")?.inode)
}

fn waiting(queue: &dyn Dir) -> io::Result<Vec<StreamName>> {
    let names = if_present(queue.list())?.unwrap_or_default();
    Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
}

/// Repacks each stream that waits, once no writer has come or gone for `delay`. Returns when none
/// is left, or another process is at work.
pub(in crate::files) fn work_off(root: &Root, delay: Duration) -> Result<()> {
    let Some(queue) = open_queue(root)? else { return Ok(()) };
    let lock = queue.open(LOCK, Access::Create)?;
    let has_work = || io::Result::Ok(is_current(root, &*queue)? && !waiting(&*queue)?.is_empty());
    // A writer that saw the lock held started no worker, so the queue is read again after each release.
    while has_work()? && lock_within(&*root.machine, &*lock, LOCK_TIMEOUT)? {
        let mut pause = Duration::ZERO;
        while has_work()? {
            if pause.is_zero() {
                pause = repack_rested(root, &*queue, delay)?.unwrap_or_default();
            }
            root.machine.sleep(pause.min(LONGEST_SLEEP));
            pause = pause.saturating_sub(LONGEST_SLEEP);
        }
        lock.unlock();
    }
    Ok(())
}

/// Empties the queue and waits for its worker to leave. It is for a caller that repacks every stream
/// itself, after which the store's files stay as they are.
pub(in crate::files) fn dismiss_worker(root: &Root) -> io::Result<()> {
    let Some(queue) = open_queue(root)? else { return Ok(()) };
    for name in waiting(&*queue)? {
        if_present(queue.remove(name.as_str()))?;
    }
    lock_within(&*root.machine, &*queue.open(LOCK, Access::Create)?, DISMISSAL_TIMEOUT).map(drop)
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
        if if_present(queue.remove(name.as_str()))?.is_none() {
            // It was dismissed.
            break;
        }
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
