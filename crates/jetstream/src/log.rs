//! One stream's two subjects: its entries, and the bodies that are too large to travel in one.
//!
//! Keeping those apart makes a look at the stream, a seek and a lost race cheap.

use std::sync::Arc;

use tailspool_journal::{Block, Error, Micros, Result, StreamName};

use crate::entry::{self, ChainEntry, Floor, Storage};
use crate::layout::{shard_subject, token};
use crate::nats::{Message, Nats, Subject};
use crate::store::Shared;

#[derive(Clone)]
pub(crate) struct Log {
    pub shared: Arc<Shared>,
    pub name: StreamName,
    pub entries: Subject,
    pub bodies: Subject,
}

/// What a log ends with.
pub(crate) enum End {
    ChainEntry(Arc<ChainEntry>),
    /// A tombstone, or with 0 for both nothing at all.
    Vacant {
        seq: u64,
        deleted: Micros,
    },
    Damaged {
        seq: u64,
    },
}

impl End {
    pub fn seq(&self) -> u64 {
        match self {
            Self::ChainEntry(head) => head.seq,
            Self::Vacant { seq, .. } | Self::Damaged { seq } => *seq,
        }
    }
}

/// What became of a message that an entry names.
pub(crate) enum Fetched<T> {
    Found(T),
    /// Retention or a deletion took it since.
    Removed,
    Damaged,
}

impl Log {
    pub fn new(shared: &Arc<Shared>, name: &StreamName) -> Self {
        let (shard, token) = (shared.layout.shard_of(name), token(name));
        let [entries, bodies] =
            ["log", "body"].map(|kind| shard_subject(shard, &format!("{kind}.{token}")));
        Self { shared: shared.clone(), name: name.clone(), entries, bodies }
    }

    pub fn nats(&self) -> &Nats {
        &self.shared.nats
    }

    pub fn end(&self) -> Result<End> {
        let Some(Message { seq, data, .. }) = self.nats().last(&self.entries)? else {
            return Ok(End::Vacant { seq: 0, deleted: 0 });
        };
        entry::decode(seq, &data).ok_or_else(|| Error::NewerStream(self.name.clone()))
    }

    pub fn head(&self) -> Result<Arc<ChainEntry>> {
        match self.end()? {
            End::ChainEntry(head) => Ok(head),
            End::Vacant { .. } => Err(Error::NotFound(self.name.clone())),
            End::Damaged { .. } => Err(Error::Unreadable(self.name.clone())),
        }
    }

    /// An earlier entry of the stream that `later` belongs to.
    pub fn entry(&self, later: &ChainEntry, seq: u64) -> Result<Fetched<Arc<ChainEntry>>> {
        self.fetch(later, seq, || {
            Ok(self.nats().at(&self.entries, seq)?.and_then(|it| of(later, &it)))
        })
    }

    pub fn block(&self, entry: &ChainEntry) -> Result<Fetched<Block>> {
        match &entry.block {
            None => Ok(Fetched::Damaged),
            Some((header, Storage::Inline(body))) => {
                Ok(Block::checked(*header, body.clone()).map_or(Fetched::Damaged, Fetched::Found))
            }
            Some((header, Storage::Apart)) => self.fetch(entry, entry.seq, || {
                let body = self.nats().at(&self.bodies, entry.state.last_body)?;
                Ok(body.and_then(|body| Block::checked(*header, body.data)))
            }),
        }
    }

    /// The last intact entry before a damaged one, whose links led to it.
    pub fn intact_before(
        &self,
        head: &ChainEntry,
        damaged: u64,
    ) -> Result<Option<Arc<ChainEntry>>> {
        let (floor, mut end) = (head.state.floor.seq, damaged);
        loop {
            let (mut found, mut low, mut high) = (None, floor, end);
            while low + 1 < high {
                let middle = low + (high - low) / 2;
                match self.nats().first_after(&self.entries, middle - 1)?.filter(|it| it.seq < high)
                {
                    Some(message) => low = found.insert(message).seq,
                    None => high = middle,
                }
            }
            match found.map(|message| (message.seq, of(head, &message))) {
                Some((seq, None)) => end = seq,
                found => return Ok(found.and_then(|(_, entry)| entry)),
            }
        }
    }

    /// Bodies first, so that entries which are still there show that it must be done again.
    pub fn purge(&self, Floor { seq, last_body, .. }: Floor) -> Result<()> {
        self.nats().purge(&self.bodies, last_body)?;
        self.nats().purge(&self.entries, seq)
    }

    /// All before a tombstone, which stays until no writer can still be in flight behind it.
    pub fn purge_deleted(&self, tombstone: u64) -> Result<()> {
        self.nats().purge(&self.bodies, tombstone)?;
        self.nats().purge(&self.entries, tombstone.saturating_sub(1))
    }

    /// `owner` is the sequence of the entry whose removal would explain a miss.
    fn fetch<T>(
        &self,
        known: &ChainEntry,
        owner: u64,
        get: impl Fn() -> Result<Option<T>>,
    ) -> Result<Fetched<T>> {
        for is_confirmed in [false, true] {
            if let Some(found) = get()? {
                return Ok(Fetched::Found(found));
            }
            match self.end()? {
                End::ChainEntry(head)
                    if head.state.identity == known.state.identity
                        && head.state.floor.seq < owner => {}
                // A leader that lags may not have come to this stream yet.
                end if end.seq() < known.seq && !is_confirmed => {}
                _ => return Ok(Fetched::Removed),
            }
            if !is_confirmed {
                self.shared.confirm(&self.name)?;
            }
        }
        Ok(Fetched::Damaged)
    }
}

fn of(other: &ChainEntry, message: &Message) -> Option<Arc<ChainEntry>> {
    let End::ChainEntry(entry) = entry::decode(message.seq, &message.data)? else { return None };
    (entry.state.identity == other.state.identity).then_some(entry)
}
