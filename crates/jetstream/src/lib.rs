//! The journal on NATS JetStream. Internal to Tailspool: no stable API.
//!
//! Each of our streams is a chain of *entries* on one subject. An entry holds all of the stream's state
//! and at most one block, and is stored only if the entry that it follows is still the last. So every
//! change is one atomic step, and no process holds anything that another needs.
//!
//! - Only leaders are asked, and a loss is believed only after a write has gone through the quorum.
//! - NATS expires nothing. An entry is purged only once a later one says that retention has passed it.
//! - A write whose answer was lost is repeated or read back, never guessed at.
//!
//! `docs/internals/format.md` specifies what is stored.

mod chain;
mod checkpoints;
mod entry;
mod keys;
mod layout;
mod liveness;
mod log;
mod nats;
mod reader;
mod removal;
mod reservation;
mod retention;
mod store;
mod sweep;
mod tail;
mod writer;

use std::path::PathBuf;
use std::time::Duration;

pub use store::JetStreamStore;

pub struct Settings {
    /// With commas between servers. One may hold a user and a password, or a token.
    pub url: String,
    /// These two are for a new store. Another must agree with them.
    pub replicas: Option<u8>,
    pub shards: Option<u16>,
    /// A `.creds` file.
    pub credentials: Option<PathBuf>,
    pub tls_ca: Option<PathBuf>,
    /// A client's certificate and its key.
    pub tls_identity: Option<(PathBuf, PathBuf)>,
    /// For a store that has no limit of its own.
    pub max_store_size: u64,
    /// Whether shards that have too little set aside for `max_store_size` get more, which is for good.
    pub enlarges_shards: bool,
    /// How long after its last sign of life a process counts as dead.
    pub lease: Duration,
}

impl Settings {
    pub fn new(url: &str) -> Self {
        Self {
            url: url.into(),
            replicas: None,
            shards: None,
            credentials: None,
            tls_ca: None,
            tls_identity: None,
            max_store_size: u64::MAX,
            enlarges_shards: false,
            lease: Duration::from_secs(10),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The settings are wrong in themselves, or for this store.
    #[error("{0}")]
    Usage(String),

    #[error(transparent)]
    Store(#[from] tailspool_journal::Error),
}
