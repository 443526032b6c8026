//! Removing whole streams: by name, when they have expired, and while the store is over its limit.
//!
//! A stream goes in one step, by a tombstone after its last entry; its messages are purged after that.
//! A sweep never takes a stream that has a host, or that has changed since it was measured. It also
//! finishes the purges that others began.

use std::sync::Arc;

use tailspool_journal::parts::Pools;
use tailspool_journal::{Error, Micros, Result, StreamState, now};

use crate::entry::{self, ChainEntry};
use crate::layout::DUPLICATE_WINDOW;
use crate::log::{End, Log};
use crate::store::{Shared, concurrently};
use crate::tail::LogTail;

/// Until JetStream has surely forgotten the id of the stream's first entry, which the next first
/// entry on an empty subject has too.
const TOMBSTONE_LASTS: Micros = 2 * DUPLICATE_WINDOW.as_micros() as Micros;

struct Measured {
    head: u64,
    pool: usize,
    bytes: u64,
    is_idle: bool,
    updated: Micros,
    has_expired: bool,
}

pub(crate) fn remove(log: Log, force: bool) -> Result<()> {
    LogTail::new(log).retry(|LogTail { log, .. }| {
        let (seq, created) = match log.end()? {
            End::Vacant { .. } => return Err(Error::NotFound(log.name.clone())),
            End::Damaged { seq } => (seq, 0),
            End::ChainEntry(head) if force || is_idle(log, &head)? => {
                (head.seq, head.state.identity.created)
            }
            End::ChainEntry(_) => return Err(Error::InUse(log.name.clone())),
        };
        Ok(delete_after(log, seq, created)?.then_some(()))
    })
}

/// Returns what each tenant then takes.
pub(crate) fn sweep(shared: &Arc<Shared>) -> Result<Vec<u64>> {
    let mut pools = Pools::new(shared.tenants()?, shared.max_store_size, 0);
    let logs = shared.logs()?;
    let measures =
        concurrently(&logs, |(name, entries)| measure(&Log::new(shared, name), *entries, &pools));
    let mut candidates = Vec::new();
    for ((name, _), measured) in logs.iter().zip(measures) {
        let Some(measured) = measured? else { continue };
        pools.get(measured.pool).bytes += measured.bytes;
        candidates.extend(measured.is_idle.then_some((name, measured)));
    }
    // The expired go first, since they may make room enough.
    candidates.sort_by_key(|(_, measured)| (!measured.has_expired, measured.updated));
    for (name, Measured { head, pool, bytes, updated, has_expired, .. }) in candidates {
        let (pool, log) = (pools.get(pool), Log::new(shared, name));
        // Another gateway's sweep may have come first, and that made the same room.
        if (has_expired || pool.is_over())
            && (delete_after(&log, head, updated)? || matches!(log.end()?, End::Vacant { .. }))
        {
            pool.bytes -= bytes;
        }
    }
    shared.remove_dead_hosts()?;
    shared.forget_barriers()?;
    Ok(pools.bytes_of_tenants())
}

/// `entries` is how many messages its subject had a moment ago.
fn measure(log: &Log, entries: u64, pools: &Pools) -> Result<Option<Measured>> {
    let head = match log.end() {
        Ok(End::ChainEntry(head)) => head,
        Ok(End::Vacant { seq, deleted }) => {
            let has_lasted = deleted.saturating_add(TOMBSTONE_LASTS) < now();
            if entries > 1 || has_lasted {
                log.purge_deleted(seq)?;
            }
            return log.nats().purge(&log.entries, if has_lasted { seq } else { 0 }).map(|()| None);
        }
        Err(error @ Error::Unavailable(_)) => return Err(error),
        // What we cannot read is not ours to remove.
        Ok(End::Damaged { .. }) | Err(_) => return Ok(None),
    };
    let state = &head.state;
    if entries > state.number.saturating_sub(state.floor.number) {
        log.purge(state.floor)?;
    }
    Ok(Some(Measured {
        head: head.seq,
        pool: pools.index_of(&log.name, &state.labels),
        bytes: state.kept_bytes(),
        is_idle: is_idle(log, &head)?,
        updated: state.updated,
        has_expired: state.updated.saturating_add(state.limits.max_age_micros()) <= now(),
    }))
}

fn is_idle(log: &Log, head: &ChainEntry) -> Result<bool> {
    Ok(log.shared.snapshot(&head.state)?.state != StreamState::Running)
}

/// False if the stream has changed since that entry. `lived` is a time at which it existed.
fn delete_after(log: &Log, seq: u64, lived: Micros) -> Result<bool> {
    let tombstone = entry::tombstone(now().max(lived)).into();
    let Some(seq) = log.nats().publish_after(&log.entries, seq, tombstone)? else {
        return Ok(false);
    };
    // What is left, the next sweep takes.
    let _ = log.purge_deleted(seq);
    Ok(true)
}
