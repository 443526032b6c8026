//! Finds the streams that have expired, or that the store has no room for, and removes them.
//!
//! A sweep never takes a stream that has a host, or that has changed since it was measured. It also
//! finishes the purges that others began.

use std::sync::Arc;

use tailspool_journal::parts::{Candidate, Kinship, Pools, evict};
use tailspool_journal::{Error, Micros, Removal, Result, now, store_limit};

use crate::layout::DUPLICATE_WINDOW;
use crate::log::{End, Log};
use crate::removal::{is_idle, remove_at};
use crate::store::{Shared, concurrently};

/// Until JetStream has surely forgotten the id of the stream's first entry, which the next first
/// entry on an empty subject has too.
const TOMBSTONE_LASTS: Micros = 2 * DUPLICATE_WINDOW.as_micros() as Micros;

/// Returns what each tenant then takes.
pub(crate) fn sweep(shared: &Arc<Shared>) -> Result<Vec<u64>> {
    let limit = store_limit::read(&**shared)?.unwrap_or(shared.max_store_size);
    let mut pools = Pools::new(shared.tenants()?, limit);
    let logs = shared.logs()?;
    let measures =
        concurrently(&logs, |(name, entries)| measure(&Log::new(shared, name), *entries, &pools));
    let mut candidates = Vec::new();
    for measured in measures {
        candidates.extend(measured?.inspect(|candidate| pools.add(candidate)));
    }
    evict(&mut pools, candidates, |Candidate { name, version, .. }, grounds, _| {
        let log = Log::new(shared, name);
        let end = log.end()?;
        let removal = Removal::new(name, now(), grounds);
        let is_removed = end.seq() == *version && remove_at(&log, &end, &removal)?;
        if is_removed {
            tracing::info!(stream = %name, "a sweep removed a stream");
        }
        // Another gateway's sweep may have come first, and that made the same room.
        Ok(is_removed || matches!(log.end()?, End::Vacant { .. }))
    })?;
    shared.remove_dead_hosts()?;
    shared.forget_barriers()?;
    tracing::info!(streams = logs.len(), limit, "swept the store");
    Ok(pools.bytes_of_tenants())
}

/// `entries` is how many messages its subject had a moment ago. Its version is its last entry.
fn measure(log: &Log, entries: u64, pools: &Pools) -> Result<Option<Candidate<u64>>> {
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
    Ok(Some(Candidate {
        name: log.name.clone(),
        version: head.seq,
        kinship: Kinship::new(pools, &log.name, &state.labels),
        bytes: state.kept_bytes(),
        is_idle: is_idle(log, &head)?,
        updated: state.updated,
        has_expired: state.updated.saturating_add(state.limits.max_age_micros()) <= now(),
    }))
}
