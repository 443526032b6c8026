//! What is kept of one stream. Every question reads each entry's outline, so that is small; the rest
//! lies in blobs, which are read when they are wanted and have checksums of their own.

use std::sync::{Arc, LazyLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tailspool_common::key_of;
use tailspool_journal::bytes::{Input, with_checksum};
use tailspool_journal::catalog_files::{EntryBody, StoredEntry};
use tailspool_journal::{Identity, Labels, Micros, Position, Snapshot, Stamp};
use tailspool_parse::failure::fingerprint;

use crate::FailureKind;

/// Entries hold hashes, which another compiler or processor may compute otherwise.
static VERSION: LazyLock<u64> =
    LazyLock::new(|| key_of((env!("SOURCES_HASH"), fingerprint("probe"))));

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Entry {
    pub source: Source,
    /// While the stream has this one, it is as `source` says.
    pub stamp: Option<Stamp>,
    pub labels: Labels,
    /// Whether words were indexed. It is not worth the time where nothing can be stored.
    pub has_words: bool,
    /// The models that were priced, and a key of the user's prices for them.
    pub models: Vec<String>,
    pub prices: u64,
    /// Oldest first.
    pub runs: Vec<RunEntry>,
}

/// The state of the stream that an entry was made from.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct Source {
    identity: (Micros, u64),
    pub first_seq: u64,
    pub next_seq: u64,
    last_epoch: u32,
    /// Of all else that an answer depends on.
    ending: u64,
}

/// A run, or all of a stream that holds none.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct RunEntry {
    pub first_seq: u64,
    pub last_seq: u64,
    /// Its start and its end, as in its summary.
    pub times: (Micros, Micros),
    /// Holds the times of its records, of its expenses and of its failures too.
    pub span: (Micros, Micros),
    pub is_run: bool,
    pub is_supervised: bool,
    pub outcome: Option<String>,
    pub agent: Option<String>,
    pub has_gaps: bool,
    pub content_records: u64,
    /// [`Details`].
    pub details: Blob,
    /// [`tailspool_analysis::Expenses`].
    pub expenses: Blob,
    /// Oldest first.
    pub chunks: Vec<Chunk>,
}

/// Records from one to the next chunk's first. No line goes on from one chunk into another.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Chunk {
    pub first_seq: u64,
    pub times: (Micros, Micros),
    /// A filter of its words, unless they were not indexed.
    pub words: Option<Blob>,
    /// Nothing in it is withheld from anyone.
    pub is_public: bool,
    /// Otherwise, a filter of those that are not withheld, if they are few.
    pub public_words: Option<Blob>,
}

#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Details {
    /// A [`crate::Run`] in JSON, without its stream and labels.
    pub run: String,
    pub repo: Option<String>,
    pub models: Vec<String>,
    /// Those that it changed, normalized.
    pub files: Vec<String>,
    pub failures: Vec<Failures>,
    /// The rest is for those who may not see content.
    pub public_failures: Vec<Failures>,
    pub public_cause: Option<String>,
    pub program: Option<String>,
}

/// A run's failures that are alike, by the latest.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Failures {
    pub id: u64,
    pub kind: FailureKind,
    pub tool: Option<String>,
    pub text: String,
    /// In the order of their records.
    pub sightings: Vec<Sighting>,
}

/// One failure, or several old ones together.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(crate) struct Sighting {
    pub times: (Micros, Micros),
    pub count: u64,
    /// The last one's.
    pub seq: u64,
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Blob {
    pub len: usize,
    #[serde(skip)]
    place: Option<Place>,
}

#[derive(Clone)]
enum Place {
    Memory(Arc<[u8]>),
    File(EntryBody, u64),
}

impl Source {
    pub fn of(stream: &Snapshot) -> Self {
        let Snapshot { identity, first_seq, next_seq, ref unstored, state, run, .. } = *stream;
        Self {
            identity: (identity.created, identity.nonce),
            first_seq,
            next_seq,
            last_epoch: stream.epochs.at(next_seq - 1),
            ending: key_of(format!("{:?}", (stream.epochs.current(), unstored, state, run))),
        }
    }

    pub fn identity(&self) -> Identity {
        Identity { created: self.identity.0, nonce: self.identity.1 }
    }

    /// Whether no record has been removed since, by `rm` or by retention.
    pub fn starts_like(&self, stream: &Snapshot) -> bool {
        self.identity() == stream.identity && self.first_seq == stream.first_seq
    }

    pub fn end(&self) -> Position {
        let (identity, epoch) = (self.identity(), self.last_epoch);
        Position { identity, epoch, seq: self.next_seq, gaps_told: 0, offset: 0 }
    }
}

impl Entry {
    /// None if it is of another version, or claims more than its body holds.
    pub fn decode(stored: &StoredEntry) -> Option<Self> {
        let outline = stored.outline.strip_prefix(&VERSION.to_le_bytes())?;
        let mut entry: Self = postcard::from_bytes(outline).ok()?;
        let mut offset = 0;
        for blob in entry.blobs() {
            blob.place = Some(Place::File(stored.body.clone(), offset));
            offset = u64::checked_add(offset, blob.len as u64)?;
        }
        stored.body.read_at(&mut [], offset).then_some(entry)
    }

    /// Its outline and its body. None if a blob cannot be read.
    pub fn encode(&mut self) -> Option<(Vec<u8>, Vec<u8>)> {
        let outline = postcard::to_extend(self, VERSION.to_le_bytes().to_vec()).ok()?;
        let mut body = vec![0; self.size()];
        let mut rest = &mut body[..];
        for blob in self.blobs() {
            blob.read_at(rest.split_off_mut(..blob.len)?, 0).then_some(())?;
        }
        Some((outline, body))
    }

    /// Of its body.
    pub fn size(&mut self) -> usize {
        self.blobs().map(|blob| blob.len).sum()
    }

    fn blobs(&mut self) -> impl Iterator<Item = &mut Blob> {
        self.runs.iter_mut().flat_map(|run| {
            let filters =
                run.chunks.iter_mut().flat_map(|it| [&mut it.words, &mut it.public_words]);
            [&mut run.details, &mut run.expenses].into_iter().chain(filters.flatten())
        })
    }
}

impl RunEntry {
    pub fn has_failed(&self) -> bool {
        is_failure(self.outcome.as_deref())
    }
}

pub(crate) fn is_failure(outcome: Option<&str>) -> bool {
    matches!(outcome, Some("failed" | "timed_out" | "gave_up" | "interrupted"))
}

impl Blob {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { len: bytes.len(), place: Some(Place::Memory(bytes.into())) }
    }

    pub fn of(value: &impl Serialize) -> Self {
        Self::new(with_checksum(postcard::to_allocvec(value).unwrap_or_default()))
    }

    /// None if it is damaged.
    pub fn value<T: DeserializeOwned>(&self) -> Option<T> {
        let mut bytes = vec![0; self.len];
        self.read_at(&mut bytes, 0).then_some(())?;
        postcard::from_bytes(Input::checked(&bytes)?.0).ok()
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: usize) -> bool {
        match &self.place {
            Some(Place::File(body, start)) => body.read_at(buffer, start + offset as u64),
            Some(Place::Memory(bytes)) => bytes
                .get(offset..offset + buffer.len())
                .map(|it| buffer.copy_from_slice(it))
                .is_some(),
            None => false,
        }
    }
}

/// Makes a span of time hold another.
pub(crate) fn spanning(one: (Micros, Micros), other: (Micros, Micros)) -> (Micros, Micros) {
    (one.0.min(other.0), one.1.max(other.1))
}
