//! An importer with a typed checkpoint, and the wait for a store that fails.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tailspool_common::Backoff;
use tailspool_intake::Importer;
use tailspool_journal::{CheckpointKey, StreamName};
use tokio::task::block_in_place;

use super::Shared;
use crate::item::Item;
use crate::{Error, Result, Stream};

pub(super) const BACKOFF: Backoff =
    Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
const VERSION: u32 = 1;

/// After an error it is of no more use: open another.
pub(super) struct Output<P> {
    pub importer: Importer,
    /// As it was last committed.
    pub checkpoint: P,
}

#[derive(Serialize, Deserialize)]
struct Stored<P> {
    version: u32,
    #[serde(rename = "place")]
    checkpoint: P,
}

impl<P: Serialize + DeserializeOwned + Default> Output<P> {
    pub fn open(stream: &Stream, key: &str) -> Result<Self> {
        let own_key = CheckpointKey::Source(key.into());
        let importer = block_in_place(|| Importer::new(stream.destination(), Some(own_key)))?;
        let position = match importer.position() {
            Some(position) => Some(position.to_vec()),
            None => block_in_place(|| stream.position_before_removal(key.as_bytes()))?,
        };
        let checkpoint = position.as_deref().map_or(Some(P::default()), decode);
        let checkpoint = checkpoint.ok_or_else(|| newer(stream.name()))?;
        Ok(Self { importer, checkpoint })
    }

    /// Stores events and gaps together with the change of checkpoint that they stand for.
    pub fn record(&mut self, notes: &[Item], change: impl FnOnce(&mut P)) -> Result<()> {
        let before = encode(&self.checkpoint);
        change(&mut self.checkpoint);
        let records: Vec<_> = notes.iter().map(Item::imported).collect();
        block_in_place(|| {
            self.importer.push(&records, |_| before.clone())?;
            Ok(self.importer.commit(encode(&self.checkpoint))?)
        })
    }
}

pub(super) fn encode(checkpoint: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&Stored { version: VERSION, checkpoint }).expect("a place is plain data")
}

pub(super) fn decode<P: DeserializeOwned>(bytes: &[u8]) -> Option<P> {
    let Stored { version, checkpoint } = serde_json::from_slice(bytes).ok()?;
    (version == VERSION).then_some(checkpoint)
}

pub(super) fn newer(name: &StreamName) -> Error {
    Error::Source(format!("{name} was collected by a newer tailspool; upgrade this one"))
}

/// Stands for a text in a checkpoint, which holds none.
pub(super) fn digest(text: &str) -> u64 {
    Sha256::digest(text).first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

impl Shared {
    /// Waits if the error is the store's and may pass, as a full disk does. Returns any other.
    pub async fn wait_out(
        &self,
        error: Error,
        name: &StreamName,
        backoff: &mut Backoff,
    ) -> Result<()> {
        if self.environment.once() || !matches!(&error, Error::Store(it) if !it.is_refusal()) {
            return Err(error);
        }
        if backoff.failures() == 0 {
            self.environment.notice_waiting(name, &error);
        }
        tokio::time::sleep(backoff.next_delay()).await;
        Ok(())
    }
}
