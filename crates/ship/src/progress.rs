//! How far a stream has been sent to one target. It is a checkpoint of that stream, so it goes when
//! the stream does, and a power loss never leaves it ahead of the records.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use tailspool_intake::{Destination, Importer};
use tailspool_journal::removals::SHIPPER_PREFIX;
use tailspool_journal::{
    CheckpointKey, Position, Removal, Role, Store, StreamName, WriterOptions, open_pinned,
};
use tailspool_mask::Rules;

const NO_RECEIPT: &str = "-";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Progress {
    /// After all that has been acknowledged.
    pub position: Position,
    /// The number of the next batch.
    pub batch: u64,
    /// A checksum of the labels and the end that were last sent, or 0.
    pub reported: u32,
    /// The server's, for all before the position.
    pub receipt: Option<String>,
    /// The server had the records before this one and removed them, so they are never sent again.
    pub removed_before: u64,
}

impl Progress {
    pub fn at(position: Position) -> Self {
        Self { position, batch: 1, reported: 0, receipt: None, removed_before: 1 }
    }

    /// Where a reader of the name goes on: past the stream, once the target has had its gap.
    pub fn after_removal(removal: &Removal, key: &[u8]) -> Option<Position> {
        match &removal.stream {
            Some(stream) if removal.reported_to.iter().any(|told| told == key) => {
                Some(Position::at(&stream.remains(), stream.next_seq))
            }
            _ => Some(Self::at_removal(removal, key)?.position),
        }
    }

    /// As it was last saved.
    pub fn at_removal(removal: &Removal, key: &[u8]) -> Option<Self> {
        let checkpoint = removal.checkpoints.iter().find(|it| it.key.as_source() == Some(key))?;
        let saved = Self::decode(&Importer::position_in(checkpoint)?)?;
        // A save that raced with a removal lands in the next stream of the name.
        removal.identity().is_none_or(|own| own == saved.position.identity).then_some(saved)
    }

    fn encode(&self) -> Vec<u8> {
        let Self { position, batch, reported, receipt, removed_before } = self;
        let mut text = format!("1 {position} {batch} {reported}");
        if receipt.is_some() || *removed_before > 1 {
            text += &format!(" {} {removed_before}", receipt.as_deref().unwrap_or(NO_RECEIPT));
        }
        text.into()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut words = str::from_utf8(bytes).ok()?.strip_prefix("1 ")?.split(' ');
        Some(Self {
            position: words.next()?.parse().ok()?,
            batch: words.next()?.parse().ok()?,
            reported: words.next()?.parse().ok()?,
            receipt: words.next().filter(|&word| word != NO_RECEIPT).map(Into::into),
            removed_before: words.next().map_or(Ok(1), str::parse).ok()?,
        })
    }
}

/// Loads and saves one stream's progress toward one target.
pub(super) struct ProgressStore {
    store: Arc<dyn Store>,
    name: StreamName,
    key: CheckpointKey,
    /// None while it is closed, or the store cannot be written.
    importer: Option<Importer>,
    /// What was loaded or saved last, and when.
    pub saved: Option<(Progress, Instant)>,
}

impl ProgressStore {
    pub fn new(store: Arc<dyn Store>, name: StreamName, target: &str) -> Self {
        let key = CheckpointKey::Source(key_for(target));
        Self { store, name, key, importer: None, saved: None }
    }

    /// The stream must exist, or this makes it. It stores the gaps of writers that died.
    pub fn load(&mut self) -> Option<Progress> {
        self.importer = self.open();
        let progress = Progress::decode(self.importer.as_ref()?.position()?);
        self.saved = progress.clone().map(|progress| (progress, Instant::now()));
        progress
    }

    /// Another checkpoint of the stream, after [`Self::load`].
    pub fn load_other(&self, key: CheckpointKey) -> Option<Vec<u8>> {
        let destination = self.importer.as_ref()?.destination().clone();
        Importer::new(destination, Some(key)).ok()?.position().map(Vec::from)
    }

    pub fn is_due(&self, interval: Duration) -> bool {
        self.saved.as_ref().is_none_or(|(_, at)| at.elapsed() >= interval)
    }

    /// False if it had to be saved and could not be.
    pub fn save(&mut self, progress: Progress) -> bool {
        // Saving to a stream that has been deleted would make it again.
        if self.saved.as_ref().is_some_and(|(saved, _)| *saved == progress)
            || open_pinned(&*self.store, &self.name, progress.position.identity).snapshot().is_err()
        {
            return true;
        }
        let Some(mut importer) = self.importer.take().or_else(|| self.open()) else { return false };
        if importer.commit(progress.encode()).is_err() {
            return false;
        }
        self.importer = Some(importer);
        self.saved = Some((progress, Instant::now()));
        true
    }

    /// Gives up the stream's descriptors until the next save.
    pub fn close(&mut self) {
        self.importer = None;
    }

    fn open(&self) -> Option<Importer> {
        let options = WriterOptions { role: Role::Guest, ..WriterOptions::default() };
        let destination =
            Destination::open(&*self.store, &self.name, options, Arc::new(Rules::none()));
        Importer::new(destination.ok()?, Some(self.key.clone())).ok()
    }

    /// In the latest of the removed streams of the name that had been shipped to the target.
    pub fn after_removals(&self) -> Option<Position> {
        let (removals, key) = (self.store.removals(&self.name).ok()?, self.key.as_source()?);
        removals.iter().rev().find_map(|removal| Progress::after_removal(removal, key))
    }
}

/// Of the checkpoint.
pub(super) fn key_for(target: &str) -> Vec<u8> {
    [SHIPPER_PREFIX, &Sha256::digest(target)[..16]].concat()
}

#[cfg(test)]
mod tests {
    use tailspool_journal::FileStore;
    use tailspool_journal::disk::simulated::SimulatedMachine;

    use super::*;

    #[test]
    fn an_earlier_streams_progress_is_not_taken_for_a_later_ones() {
        let store = Arc::new(FileStore::on(Arc::new(SimulatedMachine::new(1, 1 << 30))));
        let name = StreamName::derive("s");
        let mut first = None;
        for _ in 0..2 {
            let mut importer =
                ProgressStore::new(store.clone(), name.clone(), "url").open().unwrap();
            let stream = store.open_reader(&name).snapshot().unwrap();
            let progress = first.get_or_insert(Progress::at(Position::at(&stream, 1)));
            importer.commit(progress.encode()).unwrap();
            drop(importer);
            store.remove(&name, true).unwrap();
        }
        let removals = store.removals(&name).unwrap();
        let saved = removals.iter().map(|removal| Progress::at_removal(removal, &key_for("url")));
        assert_eq!(Vec::from_iter(saved), [first, None]);
    }
}
