//! A bounded table in the store's keys. It is spread over a fixed number of them, so that a look-up
//! reads one and a change rewrites one. Each holds its rows oldest first.

use std::io;

use crate::bytes::{Input, Put};
use crate::keys::Keys;
use crate::{Result, StreamName};

const VERSION: u8 = 1;

pub(super) struct ShardedTable {
    pub prefix: &'static str,
    pub shards: u32,
}

impl ShardedTable {
    pub fn shard_of(&self, row_key: &[u8]) -> u32 {
        crc32fast::hash(row_key) % self.shards
    }

    /// The rows of one shard that `pick` makes something of.
    pub fn select<T>(
        &self,
        keys: &(impl Keys + ?Sized),
        shard: u32,
        pick: impl FnMut(&[u8]) -> Option<T>,
    ) -> Result<Vec<T>> {
        let value = keys.read_key(&self.key(shard))?;
        Ok(rows(value.as_deref())?.into_iter().filter_map(pick).collect())
    }

    pub fn select_all<T>(
        &self,
        keys: &(impl Keys + ?Sized),
        mut pick: impl FnMut(&[u8]) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut picked = Vec::new();
        for shard in 0..self.shards {
            picked.append(&mut self.select(keys, shard, &mut pick)?);
        }
        Ok(picked)
    }

    /// `change` may be called more than once.
    pub fn update(
        &self,
        keys: &(impl Keys + ?Sized),
        shard: u32,
        change: impl Fn(&mut Vec<Vec<u8>>),
    ) -> Result<()> {
        keys.update_key(&self.key(shard), |stored| {
            let mut rows = Vec::from_iter(rows(stored)?.into_iter().map(Vec::from));
            change(&mut rows);
            let mut value = vec![VERSION];
            rows.iter().for_each(|row| value.put_counted(row));
            Ok((!rows.is_empty()).then_some(value))
        })
    }

    fn key(&self, shard: u32) -> StreamName {
        StreamName::derive(&format!("{}{shard:02x}", self.prefix))
    }
}

/// At least what a row takes of its shard.
pub(super) fn weight(row: &[u8]) -> usize {
    row.len() + 3
}

fn rows(value: Option<&[u8]>) -> io::Result<Vec<&[u8]>> {
    let Some(mut input) = value.map(Input) else { return Ok(Vec::new()) };
    if input.u8() != Some(VERSION) {
        let newer = "the store's removals are from a newer tailspool; upgrade this one";
        return Err(io::Error::other(newer));
    }
    Ok(std::iter::from_fn(|| input.counted()).collect())
}

/// Until the rest weigh at most `budget`.
pub(super) fn drop_oldest(rows: &mut Vec<Vec<u8>>, budget: usize) {
    let mut total = 0;
    let last_dropped = rows.iter().rposition(|row| {
        total += weight(row);
        total > budget
    });
    rows.drain(..last_dropped.map_or(0, |index| index + 1));
}
