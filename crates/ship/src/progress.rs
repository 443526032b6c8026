//! How far a stream has been sent to one place. It is a checkpoint of that stream, so it goes when
//! the stream does, and a power loss never leaves it ahead of the records.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use tailspool_intake::{Destination, Importer};
use tailspool_journal::{CheckpointKey, Position, Role, Store, StreamName, WriterOptions};
use tailspool_mask::Rules;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Progress {
    /// After all that has been acknowledged.
    pub position: Position,
    /// The number of the next batch.
    pub batch: u64,
    /// A checksum of the labels and the end that were last sent, or 0.
    pub reported: u32,
}

/// A stream's checkpoint, open for saving.
pub(super) struct ProgressStore(Importer);

impl ProgressStore {
    /// None if the store cannot be written. The stream must exist, or this makes it.
    pub fn open(store: &dyn Store, name: &StreamName, target: &str) -> Option<Self> {
        let options = WriterOptions { role: Role::Guest, ..WriterOptions::default() };
        let destination = Destination::open(store, name, options, Arc::new(Rules::none())).ok()?;
        let key = CheckpointKey::Source([b"ship:", &Sha256::digest(target)[..16]].concat());
        Importer::new(destination, Some(key)).ok().map(Self)
    }

    pub fn saved(&self) -> Option<Progress> {
        match str::from_utf8(self.0.position()?).ok()?.split(' ').collect::<Vec<_>>()[..] {
            ["1", position, batch, reported] => Some(Progress {
                position: position.parse().ok()?,
                batch: batch.parse().ok()?,
                reported: reported.parse().ok()?,
            }),
            _ => None,
        }
    }

    /// After a failure it is of no more use.
    pub fn save(&mut self, Progress { position, batch, reported }: Progress) -> bool {
        self.0.commit(format!("1 {position} {batch} {reported}").into()).is_ok()
    }
}
