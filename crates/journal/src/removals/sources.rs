//! How far collectors had read their sources into streams that have been removed, so that they do
//! not store the same again. A checkpoint in the stream that now has the name is later than these.

use std::collections::{BTreeMap, HashSet};

use super::shards::{ShardedTable, drop_oldest};
use crate::bytes::{Input, Put};
use crate::keys::Keys;
use crate::{Checkpoint, CheckpointKey, Result, StreamName};

pub(super) const TABLE: ShardedTable = ShardedTable { prefix: "sources-", shards: 16 };
const SHARD_BYTES: usize = 480 * 1024;

/// A source's last checkpoint in a removed stream.
pub fn checkpoint(
    keys: &(impl Keys + ?Sized),
    name: &StreamName,
    source: &[u8],
) -> Result<Option<Checkpoint>> {
    let row_key = row_key(name, source);
    let pick = |row: &[u8]| row.starts_with(&row_key).then(|| decode(row))?;
    Ok(TABLE.select(keys, TABLE.shard_of(&row_key), pick)?.pop().map(|(_, found)| found))
}

/// Those of all removed streams, for the sources whose keys start with `prefix`.
pub fn checkpoints(
    keys: &(impl Keys + ?Sized),
    prefix: &[u8],
) -> Result<Vec<(StreamName, Checkpoint)>> {
    TABLE.select_all(keys, |row| decode(row).filter(|(_, it)| it.key.is_source_under(prefix)))
}

/// For a source that has gone.
pub fn forget(keys: &(impl Keys + ?Sized), name: &StreamName, source: &[u8]) -> Result<()> {
    let row_key = row_key(name, source);
    TABLE.update(keys, TABLE.shard_of(&row_key), |rows| {
        rows.retain(|row| !row.starts_with(&row_key));
    })
}

pub(super) fn remember(
    keys: &(impl Keys + ?Sized),
    name: &StreamName,
    checkpoints: &[Checkpoint],
) -> Result<()> {
    let mut by_shard: BTreeMap<u32, Vec<Vec<u8>>> = BTreeMap::new();
    for checkpoint in checkpoints {
        let CheckpointKey::Source(source) = &checkpoint.key else { continue };
        let mut row = row_key(name, source);
        let shard = TABLE.shard_of(&row);
        row.put_varint(checkpoint.block_seq.unwrap_or(1));
        row.put(&checkpoint.value);
        by_shard.entry(shard).or_default().push(row);
    }
    by_shard.iter().try_for_each(|(&shard, added)| {
        let replaced: HashSet<_> = added.iter().map(|row| names_in(row)).collect();
        TABLE.update(keys, shard, |rows| {
            rows.retain(|row| !replaced.contains(&names_in(row)));
            rows.extend_from_slice(added);
            drop_oldest(rows, SHARD_BYTES);
        })
    })
}

fn row_key(name: &StreamName, source: &[u8]) -> Vec<u8> {
    let mut row_key = Vec::new();
    row_key.put_counted(name.as_str());
    row_key.put_counted(source);
    row_key
}

/// Of the stream and the source.
fn names_in(row: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut input = Input(row);
    input.counted().zip(input.counted())
}

fn decode(row: &[u8]) -> Option<(StreamName, Checkpoint)> {
    let mut input = Input(row);
    let name = input.string()?.parse().ok()?;
    let key = CheckpointKey::Source(input.counted()?.to_vec());
    let block_seq = Some(input.varint()?);
    Some((name, Checkpoint { key, value: input.0.to_vec(), block_seq }))
}
