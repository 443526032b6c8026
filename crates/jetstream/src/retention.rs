//! Keeps one stream within its size and age, by dropping whole entries, oldest first.
//!
//! One entry moves the floor and carries every checkpoint on; only then is anything purged. It is the
//! last entry, so the sequence outlives all of the records.

use std::sync::Arc;
use std::time::Duration;

use tailspool_journal::{Body, Micros, Result, now};

use crate::chain::Chain;
use crate::entry::{ChainEntry, ChainState};
use crate::tail::{LogTail, Staged};

/// A trim frees this share of the size limit, so that not every append needs one.
const SHARES: u64 = 8;
const MIN_GRACE: Micros = 100_000;
const MAX_GRACE: Micros = 86_400_000_000;

impl ChainState {
    /// Records outlive the age limit by at most a quarter of it, so that they go together.
    fn next_expiry(&self) -> Option<Micros> {
        let grace = (self.limits.max_age_micros() / 4).clamp(MIN_GRACE, MAX_GRACE);
        Some(self.oldest?.saturating_add(self.limits.max_age_micros()).saturating_add(grace))
    }

    pub fn until_next_expiry(&self) -> Option<Duration> {
        let micros = self.next_expiry()?.saturating_sub(now());
        Some(Duration::from_micros(micros.max(0).unsigned_abs()))
    }

    pub fn needs_trim(&self, incoming: u64) -> bool {
        self.kept_bytes() + incoming > self.limits.max_size
            || self.next_expiry().is_some_and(|expiry| expiry <= now())
    }
}

impl LogTail {
    /// Drops what has expired, and enough more for `incoming` bytes. False if it lost a race.
    pub fn trim(&mut self, head: &Arc<ChainEntry>, incoming: u64) -> Result<bool> {
        let Some(table) = self.checkpoints.as_of(&self.log, head)?.map(Body::of_table) else {
            return self.start_over::<()>().map(|_| false);
        };
        let (state, mut chain) = (&head.state, Chain::new(head.clone()));
        let needed = incoming + state.weight(table.as_bytes().len());
        let room = (state.limits.max_size / SHARES * (SHARES - 1)).saturating_sub(needed);
        let expired = now().saturating_sub(state.limits.max_age_micros());
        let is_kept = |entry: &ChainEntry| {
            let from_it_on = state.bytes.saturating_sub(entry.state.bytes) + entry.weight();
            // Entries before the first record may look newer than a copy that follows them.
            from_it_on <= room && entry.state.updated > expired && entry.state.next_seq > 1
        };
        let Some(last_dropped) = chain.last_early(&self.log, is_kept)? else {
            // Another writer may have trimmed already.
            return self.start_over::<()>().map(|_| true);
        };

        let mut next = head.successor();
        next.floor = last_dropped.as_floor();
        let first_kept = chain.holder(&self.log, next.floor.next_seq)?;
        next.oldest = first_kept.map(|entry| entry.state.updated);
        let Some(added) = self.add(head, next, Some(&mut Staged::table(&table)))? else {
            return Ok(false);
        };
        // What is left, the next trim or sweep takes.
        let _ = self.log.purge(added.state.floor);
        Ok(true)
    }
}
