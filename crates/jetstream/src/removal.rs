//! Removes one stream, and has the store remember it.
//!
//! A stream goes in one step, by a tombstone after its last entry; its messages are purged after that.

use std::sync::Arc;

use tailspool_journal::parts::{Grounds, RemovalRecorder};
use tailspool_journal::{Checkpoint, Error, Labels, Removal, Result, StreamState, now};

use crate::checkpoints::Checkpoints;
use crate::entry::{self, ChainEntry};
use crate::log::{End, Log};
use crate::tail::LogTail;

pub(crate) fn remove(log: &Log, grounds: Grounds, force: bool) -> Result<()> {
    let removal = Removal::new(&log.name, now(), grounds);
    let removable_end = || match log.end()? {
        End::Vacant { .. } => Err(Error::NotFound(log.name.clone())),
        End::ChainEntry(head) if !force && !is_idle(log, &head)? => {
            Err(Error::InUse(log.name.clone()))
        }
        end => Ok(end),
    };
    let end = removable_end()?;
    if remove_at(log, &end, &removal)? {
        return Ok(());
    }
    // A busy writer would win every race that began with a write, so the count follows the tombstone.
    let labels =
        if let End::ChainEntry(head) = &end { head.state.labels.clone() } else { Labels::new() };
    let uncounted = RemovalRecorder::new(removal.clone().of(labels, None), Vec::new());
    let _ = uncounted.write(&*log.shared);
    let buried = LogTail::new(log.clone()).retry(|_| {
        let end = removable_end()?;
        Ok(bury(log, &end)?.map(|tombstone| (end, tombstone)))
    });
    let (end, tombstone) = buried.inspect_err(|_| drop(uncounted.retract(&*log.shared)))?;
    let _ = describe(log, &end, &removal).map(|recorder| recorder.write(&*log.shared));
    let _ = log.purge_deleted(tombstone);
    Ok(())
}

/// False if the stream has changed since it ended so. A store that is too full to remember the
/// removal must still get the room, and what is not purged the next sweep takes.
pub(crate) fn remove_at(log: &Log, end: &End, removal: &Removal) -> Result<bool> {
    let recorder = describe(log, end, removal)?;
    let is_written = recorder.write(&*log.shared).is_ok();
    let Some(tombstone) = bury(log, end)? else {
        // If another process has removed it, the record is now that one's too.
        if let (End::ChainEntry(ours), End::ChainEntry(latest)) = (end, log.end()?)
            && ours.state.identity == latest.state.identity
        {
            recorder.retract(&*log.shared)?;
        }
        return Ok(false);
    };
    let _ = log.purge_deleted(tombstone);
    if !is_written {
        let _ = recorder.write(&*log.shared);
    }
    Ok(true)
}

pub(crate) fn is_idle(log: &Log, head: &ChainEntry) -> Result<bool> {
    Ok(log.shared.snapshot(&head.state)?.state != StreamState::Running)
}

fn describe(log: &Log, end: &End, removal: &Removal) -> Result<RemovalRecorder> {
    let End::ChainEntry(head) = end else {
        return Ok(RemovalRecorder::new(removal.clone(), Vec::new()));
    };
    let snapshot = log.shared.snapshot(&head.state)?;
    let removal = removal.clone().of(head.state.labels.clone(), Some(snapshot));
    Ok(RemovalRecorder::new(removal, checkpoints(log, head)))
}

/// None if they cannot be read.
fn checkpoints(log: &Log, head: &Arc<ChainEntry>) -> Vec<Checkpoint> {
    let mut checkpoints = Checkpoints::default();
    let table = checkpoints.as_of(log, head).ok().flatten();
    table.map(|table| table.iter().cloned().collect()).unwrap_or_default()
}

/// Returns the tombstone's sequence, unless another message came first.
fn bury(log: &Log, end: &End) -> Result<Option<u64>> {
    // The next stream's identity is later than the tombstone, and must be later than this one's.
    let created = if let End::ChainEntry(head) = end { head.state.identity.created } else { 0 };
    let tombstone = entry::tombstone(now().max(created)).into();
    log.nats().publish_after(&log.entries, end.seq(), tombstone)
}
