//! The `max_bytes` of a store's JetStream streams, in an account that requires one of each.
//!
//! NATS sets that much aside, and does not say how much its servers have left. So a new store asks for
//! what its limit needs, and then for less until all of its streams fit. A stream that has a
//! `max_bytes` always refuses new messages, and never drops old ones.

use std::time::Duration;

use serde_json::{Value, json};
use tailspool_journal::{Error, Result};

use crate::layout::KEYS;
use crate::nats::Nats;

/// Names do not spread evenly, and a store passes its limit between sweeps.
const HEADROOM: u64 = 2;
const MIN_BYTES: u64 = 1 << 20;
const MAX_KEYS_BYTES: u64 = 256 << 20;
/// For a store with no limit.
const MAX_SHARD_BYTES: u64 = 1 << 40;
/// A cluster's leader hears from each node what it has set aside, at most once a second.
const NEWS_OF_ROOM: Duration = Duration::from_millis(1500);
const NO_ROOM: &str = "the NATS account requires max_bytes, and has no room to reserve 1 MiB for each of the \
     store's JetStream streams; raise its storage limit";

pub(crate) struct Reservation {
    /// For each shard.
    bytes: u64,
    is_required: bool,
    was_reduced: bool,
    /// The JetStream streams that are there so far.
    streams: Vec<String>,
}

impl Reservation {
    pub fn new(max_store_size: u64, shards: u16) -> Self {
        let bytes = (max_store_size / u64::from(shards)).saturating_mul(HEADROOM);
        let bytes = bytes.clamp(MAX_KEYS_BYTES, MAX_SHARD_BYTES);
        Self { bytes, is_required: false, was_reduced: false, streams: Vec::new() }
    }

    /// The same for a store that proves to have another count of shards.
    pub fn resize(&mut self, max_store_size: u64, shards: u16) {
        if !self.was_reduced {
            self.bytes = Self::new(max_store_size, shards).bytes;
        }
    }

    pub fn add(&mut self, stream: &str) {
        self.streams.push(stream.into());
    }

    /// Makes a stream, with a `max_bytes` if NATS asks for one.
    pub fn create(&mut self, nats: &Nats, stream: &str, config: &mut Value) -> Result<()> {
        loop {
            if self.is_required {
                config["max_bytes"] = json!(self.bytes_of(stream));
                config["discard"] = json!("new");
            }
            match nats.create_stream(stream, config)? {
                Ok(()) => return Ok(()),
                Err(refusal) if !self.is_required && refusal.needs_max_bytes() => {
                    self.is_required = true;
                }
                Err(refusal) if self.is_required && refusal.lacks_room() => self.reduce(nats)?,
                Err(refusal) => return Err(refusal.into()),
            }
        }
    }

    /// Lets a shard follow a store's limit that was raised, if NATS has the room.
    pub fn enlarge(&self, nats: &Nats, stream: &str, mut config: Value) -> Result<()> {
        if !self.was_reduced && max_bytes(&config).is_some_and(|bytes| bytes < self.bytes) {
            config["max_bytes"] = json!(self.bytes);
            let _ = nats.update_stream(stream, &config)?;
        }
        Ok(())
    }

    fn reduce(&mut self, nats: &Nats) -> Result<()> {
        if self.bytes <= MIN_BYTES {
            return Err(Error::Unavailable(NO_ROOM.into()));
        }
        self.bytes = (self.bytes / 4 * 3).max(MIN_BYTES);
        self.was_reduced = true;
        let mut has_freed = false;
        for stream in &self.streams {
            let Some(mut info) = nats.stream_info(stream)? else { continue };
            let bytes = self.bytes_of(stream);
            // NATS would drop what no longer fits.
            let is_in_use = info["state"]["bytes"].as_u64().is_none_or(|used| used > bytes / 2);
            if max_bytes(&info["config"]) > Some(bytes) && !is_in_use {
                info["config"]["max_bytes"] = json!(bytes);
                // It may still be too much.
                has_freed |= nats.update_stream(stream, &info["config"])?.is_ok();
            }
        }
        if has_freed && nats.is_clustered() {
            std::thread::sleep(NEWS_OF_ROOM);
        }
        Ok(())
    }

    fn bytes_of(&self, stream: &str) -> u64 {
        if stream == KEYS { self.bytes.min(MAX_KEYS_BYTES) } else { self.bytes }
    }
}

pub(crate) fn max_bytes(config: &Value) -> Option<u64> {
    config["max_bytes"].as_u64().filter(|&bytes| bytes > 0)
}
