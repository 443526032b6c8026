//! A writer's copy of its stream's checkpoints, kept up with what all writers append.
//!
//! Each entry names the latest one before it that has checkpoints. Now and then, and before retention
//! passes any, an entry has them all, and the walk back ends there.

use std::sync::Arc;

use tailspool_journal::parts::Table;
use tailspool_journal::{Checkpoint, Epochs, Identity, Result};

use crate::entry::ChainEntry;
use crate::log::{Fetched, Log};

/// They must fit one message.
pub(crate) const MAX_BYTES: usize = 512 * 1024;
const MIN_CHANGES_BETWEEN_TABLES: u64 = 32;
/// A large table is written less often, so that it adds no more than this to each change.
const TABLE_BYTES_A_CHANGE: u64 = 512;

#[derive(Default)]
pub(crate) struct Checkpoints {
    table: Table,
    /// The history that the table is of, and its last entry with checkpoints.
    place: Option<(Identity, Epochs, u64)>,
}

impl Checkpoints {
    /// None if `head` is too old to go by.
    pub fn as_of(&mut self, log: &Log, head: &Arc<ChainEntry>) -> Result<Option<&Table>> {
        let is_same = |(identity, epochs, _): &&(_, Epochs, _)| {
            (*identity, epochs) == (head.state.identity, &head.state.epochs)
        };
        let known = self.place.as_ref().filter(is_same).map(|&(.., seq)| seq);
        let (mut seq, mut changes) = (head.last_checkpointed(), Vec::new());
        while seq != 0 && Some(seq) != known {
            let entry = match if seq == head.seq {
                Fetched::Found(head.clone())
            } else {
                log.entry(head, seq)?
            } {
                Fetched::Found(entry) => entry,
                Fetched::Removed => return Ok(None),
                Fetched::Damaged => {
                    seq = log.intact_before(head, seq)?.map_or(0, |it| it.last_checkpointed());
                    continue;
                }
            };
            seq = entry.state.checkpointed;
            match log.block(&entry)? {
                Fetched::Found(block) => {
                    changes.push(block.checkpoints());
                    seq = if block.header.has_all_checkpoints() { 0 } else { seq };
                }
                Fetched::Removed => return Ok(None),
                Fetched::Damaged => {}
            }
            seq = if seq > head.state.floor.seq { seq } else { 0 };
        }
        if seq == 0 {
            self.table = Table::default();
        }
        changes.into_iter().rev().for_each(|change| self.table.apply(change));
        self.place = Some(place_of(head));
        Ok(Some(&self.table))
    }

    /// Takes in what this writer appended, unless the table lags behind.
    pub fn follow(&mut self, before: &ChainEntry, after: &ChainEntry, changes: Vec<Checkpoint>) {
        if self.place == Some(place_of(before)) {
            self.table.apply(changes);
            self.place = Some(place_of(after));
        }
    }
}

pub(crate) fn is_table_due(head: &ChainEntry, table: &Table) -> bool {
    let for_its_size = table.weight_with(&[]) as u64 / TABLE_BYTES_A_CHANGE;
    head.state.since_table >= MIN_CHANGES_BETWEEN_TABLES.max(for_its_size)
}

fn place_of(entry: &ChainEntry) -> (Identity, Epochs, u64) {
    (entry.state.identity, entry.state.epochs.clone(), entry.last_checkpointed())
}
