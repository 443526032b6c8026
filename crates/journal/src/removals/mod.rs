//! What a store remembers of the streams that it has removed, in its keys and within a bound.
//!
//! - A removal is written down before the stream goes, so whoever misses the stream finds it. If the
//!   process dies in between, a stream with that identity still exists, and it is the truth.
//! - Of one name, an older removal is forgotten before a newer one. So whoever finds one has all
//!   that followed it, and can count.

mod record;
mod shards;
pub mod sources;

use self::record::is_of_tool_result;
pub use self::record::{Removal, RemovalReason, RemovedStream};
use self::shards::{ShardedTable, weight};
use crate::keys::Keys;
use crate::{Checkpoint, CheckpointKey, Micros, Result, StreamName, store_limit};

/// Starts the key of a shipper's checkpoint.
pub const SHIPPER_PREFIX: &[u8] = b"ship:";
/// Starts the key of a checkpoint that holds for one run alone.
pub const ATTACHED_PREFIX: &[u8] = b"attached:";

const TABLE: ShardedTable = ShardedTable { prefix: "removed-", shards: 32 };
/// The least fits one disk block.
const SHARD_BYTES: (u64, u64) = (4000, 64 * 1024);
/// Between those, removals take this share of the store's limit.
const STORE_SHARE: u64 = 16;
/// Tool results come by the thousand, and push out others only up to this share of a shard.
const TOOL_RESULTS_SHARE: usize = 4;
/// For each of shippers and producers.
const MAX_CHECKPOINTS: usize = 8;

/// Of the streams that had the name, oldest first.
pub fn of(keys: &(impl Keys + ?Sized), name: &StreamName) -> Result<Vec<Removal>> {
    TABLE.select(keys, shard_of(name), |row| Removal::decode_if_of(row, name))
}

/// Whether a removal of that name, at some time after `since`, may have had to make room for others.
pub fn may_be_forgotten(
    keys: &(impl Keys + ?Sized),
    name: &StreamName,
    since: Micros,
) -> Result<bool> {
    let outline =
        |row: &[u8]| Some((is_of_tool_result(row), weight(row), Removal::decode(row)?.time));
    let rows = TABLE.select(keys, shard_of(name), outline)?;
    let is_crowded_by_later = |only_results: bool, budget: usize| {
        let mut rows = rows.iter().filter(|(is_result, ..)| *is_result || !only_results);
        rows.clone().map(|(_, weight, _)| weight).sum::<usize>() > budget / 2
            && rows.all(|&(_, _, time)| time >= since)
    };
    let budget = shard_budget(keys);
    Ok(is_crowded_by_later(false, budget) || is_crowded_by_later(true, budget / TOOL_RESULTS_SHARE))
}

pub(crate) fn all(keys: &(impl Keys + ?Sized)) -> Result<Vec<Removal>> {
    TABLE.select_all(keys, Removal::decode)
}

/// Notes that a shipper's target knows of the removal, so that it is told once.
pub fn mark_reported(keys: &(impl Keys + ?Sized), removal: &Removal, shipper: &[u8]) -> Result<()> {
    TABLE.update(keys, shard_of(&removal.name), |rows| {
        for row in rows {
            if let Some(mut stored) = decode_if_same(row, removal) {
                stored.reported_to.retain(|key| key != shipper);
                stored
                    .reported_to
                    .drain(..stored.reported_to.len().saturating_sub(MAX_CHECKPOINTS));
                stored.reported_to.push(shipper.into());
                *row = stored.encode();
            }
        }
    })
}

/// A removal on its way into the store's memory.
pub struct RemovalRecorder {
    removal: Removal,
    of_collectors: Vec<Checkpoint>,
}

impl RemovalRecorder {
    /// `checkpoints` are all of the stream's, oldest first. Those in `removal` are replaced.
    pub fn new(mut removal: Removal, checkpoints: Vec<Checkpoint>) -> Self {
        let [mut of_shippers, mut of_producers, mut of_collectors] = <[Vec<_>; 3]>::default();
        for checkpoint in checkpoints {
            match &checkpoint.key {
                CheckpointKey::Producer(_) => of_producers.push(checkpoint),
                key if key.is_source_under(SHIPPER_PREFIX) => of_shippers.push(checkpoint),
                key if key.is_source_under(ATTACHED_PREFIX) => {}
                CheckpointKey::Source(_) => of_collectors.push(checkpoint),
            }
        }
        let latest =
            |mut all: Vec<Checkpoint>| all.split_off(all.len().saturating_sub(MAX_CHECKPOINTS));
        removal.checkpoints = [latest(of_shippers), latest(of_producers)].concat();
        Self { removal, of_collectors }
    }

    /// Replaces what was written of the same stream before.
    pub fn write(&self, keys: &impl Keys) -> Result<()> {
        let Self { removal, of_collectors } = self;
        let budget = shard_budget(keys);
        TABLE.update(keys, shard_of(&removal.name), |rows| {
            rows.retain(|row| decode_if_same(row, removal).is_none());
            let added = removal.encode();
            make_room(rows, budget, weight(&added));
            rows.push(added);
        })?;
        sources::remember(keys, &removal.name, of_collectors)
    }

    /// For a stream that has stayed after all.
    pub fn retract(&self, keys: &impl Keys) -> Result<()> {
        TABLE.update(keys, shard_of(&self.removal.name), |rows| {
            rows.retain(|row| decode_if_same(row, &self.removal).is_none());
        })
    }
}

/// Whether a key is one of ours. Damage to it must not keep later removals from being remembered.
pub(crate) fn owns_key(key: &StreamName) -> bool {
    [TABLE.prefix, sources::TABLE.prefix].iter().any(|prefix| key.as_str().starts_with(prefix))
}

fn shard_budget(keys: &(impl Keys + ?Sized)) -> usize {
    let limit = store_limit::read(keys).ok().flatten().unwrap_or(u64::MAX);
    (limit / STORE_SHARE / u64::from(TABLE.shards)).clamp(SHARD_BYTES.0, SHARD_BYTES.1) as usize
}

fn shard_of(name: &StreamName) -> u32 {
    TABLE.shard_of(name.as_str().as_bytes())
}

fn decode_if_same(row: &[u8], removal: &Removal) -> Option<Removal> {
    Removal::decode_if_of(row, &removal.name).filter(|stored| stored.is_same(removal))
}

fn make_room(rows: &mut Vec<Vec<u8>>, budget: usize, needed: usize) {
    let mut total = needed + rows.iter().map(|row| weight(row)).sum::<usize>();
    let mut of_results: usize =
        rows.iter().filter(|row| is_of_tool_result(row)).map(|row| weight(row)).sum();
    rows.retain(|row| {
        let goes =
            total > budget && of_results > budget / TOOL_RESULTS_SHARE && is_of_tool_result(row);
        if goes {
            total -= weight(row);
            of_results -= weight(row);
        }
        !goes
    });
    shards::drop_oldest(rows, budget.saturating_sub(needed));
}

#[cfg(test)]
mod tests;
