//! A writer's place in its source, committed in the same block as the records that it covers.
//!
//! A stream's table is the sum of its blocks' checkpoints in order. Of producers it remembers the
//! most recent; a source's checkpoint stays until its owner clears it.

use std::collections::BTreeMap;

use crate::Fence;
use crate::bytes::{Input, Put};

const MAX_PRODUCERS: usize = 1024;
/// In the class byte: the checkpoint has been copied out of the block that committed it.
const MOVED: u8 = 0x80;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckpointKey {
    /// Something that a collector reads, such as a file.
    Source(Vec<u8>),
    /// A remote writer that numbers its batches.
    Producer(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub key: CheckpointKey,
    /// The owner's own bytes. None at all clears the key.
    pub value: Vec<u8>,
    /// The first sequence number of the block that committed it, which is not known until then.
    pub block_seq: Option<u64>,
}

impl Checkpoint {
    pub fn new(key: CheckpointKey, value: Vec<u8>) -> Self {
        Self { key, value, block_seq: None }
    }

    /// At least its encoded size.
    pub(crate) fn weight(&self) -> usize {
        self.key.parts().1.len() + self.value.len() + 17
    }
}

impl CheckpointKey {
    pub fn as_source(&self) -> Option<&[u8]> {
        match self {
            Self::Source(name) => Some(name),
            Self::Producer(_) => None,
        }
    }

    pub fn is_source_under(&self, prefix: &[u8]) -> bool {
        self.as_source().is_some_and(|name| name.starts_with(prefix))
    }

    fn parts(&self) -> (u8, &[u8]) {
        match self {
            Self::Source(name) => (0, name),
            Self::Producer(name) => (1, name),
        }
    }
}

pub(crate) fn encode<'a>(checkpoints: impl IntoIterator<Item = &'a Checkpoint>, out: &mut Vec<u8>) {
    for checkpoint in checkpoints {
        let (class, name) = checkpoint.key.parts();
        out.push(class | checkpoint.block_seq.map_or(0, |_| MOVED));
        out.put_counted(name);
        out.put_counted(&checkpoint.value);
        if let Some(seq) = checkpoint.block_seq {
            out.put_varint(seq);
        }
    }
}

/// `first_seq` is that of the block which holds the bytes.
pub(crate) fn decode(bytes: &[u8], first_seq: u64) -> Option<Vec<Checkpoint>> {
    let mut input = Input(bytes);
    let mut checkpoints = Vec::new();
    while !input.is_empty() {
        let class = input.u8()?;
        let key = match class & !MOVED {
            0 => CheckpointKey::Source(input.counted()?.to_vec()),
            1 => CheckpointKey::Producer(input.counted()?.to_vec()),
            _ => return None,
        };
        let value = input.counted()?.to_vec();
        let block_seq = Some(if class & MOVED == 0 { first_seq } else { input.varint()? });
        checkpoints.push(Checkpoint { key, value, block_seq });
    }
    Some(checkpoints)
}

#[derive(Debug, Default)]
pub struct Table {
    by_age: BTreeMap<u64, Checkpoint>,
    ages: BTreeMap<CheckpointKey, u64>,
    producers: usize,
    weight: usize,
}

impl Table {
    pub fn get(&self, key: &CheckpointKey) -> Option<&Checkpoint> {
        self.by_age.get(self.ages.get(key)?)
    }

    pub fn passes(&self, fence: Fence<'_>) -> bool {
        self.get(fence.key).is_none_or(|stored| stored.value == fence.value)
    }

    /// At least the encoded size once `changes` are applied.
    pub fn weight_with(&self, changes: &[Checkpoint]) -> usize {
        changes.iter().fold(self.weight, |weight, change| {
            let added = if change.value.is_empty() { 0 } else { change.weight() };
            (weight + added).saturating_sub(self.get(&change.key).map_or(0, Checkpoint::weight))
        })
    }

    pub fn apply(&mut self, changes: Vec<Checkpoint>) {
        for change in changes {
            self.remove(&change.key);
            if change.value.is_empty() {
                continue;
            }
            let age = self.by_age.last_key_value().map_or(0, |(age, _)| age + 1);
            self.producers += usize::from(matches!(change.key, CheckpointKey::Producer(_)));
            self.weight += change.weight();
            self.ages.insert(change.key.clone(), age);
            self.by_age.insert(age, change);
            if self.producers > MAX_PRODUCERS {
                let mut keys = self.by_age.values().map(|checkpoint| &checkpoint.key);
                if let Some(oldest) = keys.find(|key| matches!(key, CheckpointKey::Producer(_))) {
                    self.remove(&oldest.clone());
                }
            }
        }
    }

    /// Oldest first, so that applying them to an empty table gives this one.
    pub fn iter(&self) -> impl Iterator<Item = &Checkpoint> {
        self.by_age.values()
    }

    pub fn source_keys(&self) -> Vec<Vec<u8>> {
        self.iter().filter_map(|checkpoint| checkpoint.key.as_source()).map(Vec::from).collect()
    }

    fn remove(&mut self, key: &CheckpointKey) {
        if let Some(removed) = self.ages.remove(key).and_then(|age| self.by_age.remove(&age)) {
            self.producers -= usize::from(matches!(key, CheckpointKey::Producer(_)));
            self.weight -= removed.weight();
        }
    }
}
