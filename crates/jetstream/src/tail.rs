//! The end of a stream as a writer knows it, and adding one entry there.
//!
//! What it remembers may be out of date. That costs a lost race and nothing else, since an entry is
//! stored only after the one that it was made from.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tailspool_common::Backoff;
use tailspool_journal::{Body, Error, Result, now};

use crate::checkpoints::Checkpoints;
use crate::entry::{ChainEntry, ChainState, Storage};
use crate::log::Log;

const MAX_INLINE_BYTES: usize = 8 * 1024;
/// Somebody wins each race, so only a great crowd keeps one writer losing for so long.
const RACING_TIMEOUT: Duration = Duration::from_secs(20);
const RACING_BACKOFF: Backoff =
    Backoff::new(Duration::from_micros(250), Duration::from_millis(8)).with_jitter(0.0, 1.0);

pub(crate) struct LogTail {
    pub log: Log,
    pub checkpoints: Checkpoints,
    /// With the count of connections when it was learnt. NATS may have lost it since a new one.
    head: Option<(Arc<ChainEntry>, u64)>,
}

/// A body on its way into a stream. A large one is sent once, however many races it loses.
pub(crate) struct Staged<'a> {
    body: &'a Body,
    is_table: bool,
    sent_at: u64,
}

impl<'a> Staged<'a> {
    pub fn block(body: &'a Body) -> Self {
        Self { body, is_table: false, sent_at: 0 }
    }

    pub fn table(body: &'a Body) -> Self {
        Self { is_table: true, ..Self::block(body) }
    }
}

impl LogTail {
    pub fn new(log: Log) -> Self {
        Self { log, checkpoints: Checkpoints::default(), head: None }
    }

    /// As it is remembered, or else as it is.
    pub fn head(&mut self) -> Result<Arc<ChainEntry>> {
        let connections = self.log.nats().connections_made();
        match self.head.take().filter(|&(_, then)| then == connections) {
            Some(known) => Ok(self.head.insert(known).0.clone()),
            None => Ok(self.head.insert((self.log.head()?, connections)).0.clone()),
        }
    }

    pub fn remember(&mut self, head: Arc<ChainEntry>) -> Arc<ChainEntry> {
        self.head.insert((head, self.log.nats().connections_made())).0.clone()
    }

    pub fn fresh_head(&mut self) -> Result<Arc<ChainEntry>> {
        self.head = None;
        self.head()
    }

    /// Repeats `step` until it gives a value. It gives None when it has lost a race, or has made
    /// some other change first.
    pub fn retry<T>(&mut self, mut step: impl FnMut(&mut Self) -> Result<Option<T>>) -> Result<T> {
        let began = Instant::now();
        let mut backoff = RACING_BACKOFF;
        let mut delay = Duration::ZERO;
        while began.elapsed() < RACING_TIMEOUT {
            if let Some(done) = step(self).inspect_err(|_| self.head = None)? {
                return Ok(done);
            }
            if self.head.is_none() {
                // The first retry is at once.
                std::thread::sleep(delay);
                delay = backoff.next_delay();
            }
        }
        let name = &self.log.name;
        Err(Error::Unavailable(format!("too many writers are appending to {name} at once")))
    }

    /// For a step that found its head too old to go by.
    pub fn start_over<T>(&mut self) -> Result<Option<T>> {
        self.head = None;
        Ok(None)
    }

    /// The first entry of a stream, after the message at `previous`.
    pub fn create(
        &mut self,
        previous: u64,
        mut state: ChainState,
    ) -> Result<Option<Arc<ChainEntry>>> {
        state.bytes = state.weight(0);
        self.publish(previous, ChainEntry { seq: 0, state, block: None })
    }

    /// Adds an entry after `head`, whose successor `state` was. None if another came first.
    pub fn add(
        &mut self,
        head: &ChainEntry,
        mut state: ChainState,
        staged: Option<&mut Staged<'_>>,
    ) -> Result<Option<Arc<ChainEntry>>> {
        let boot = self.log.shared.boot()?;
        if boot > state.boot {
            state.boot = boot;
            state.epochs.begin(state.next_seq, now().saturating_sub(state.identity.created));
            state.epochs.forget_skips();
        }
        let mut changes = Vec::new();
        let mut block = None;
        if let Some(staged) = staged {
            let storage = self.send(staged, &mut state)?;
            state.updated =
                staged.body.written(state.updated, state.next_seq, now().max(state.updated));
            let (epoch, first_seq) = (state.epochs.current(), state.next_seq);
            let header = staged.body.header(epoch, first_seq, state.updated, staged.is_table);
            if header.summary().count > 0 {
                (state.next_seq, state.latest) = (header.end_seq(), header.summary().latest);
                state.oldest.get_or_insert(state.updated);
            }
            if staged.is_table {
                state.since_table = 0;
            } else if header.has_checkpoints() {
                state.since_table += 1;
                changes = staged.body.checkpoints_at(first_seq);
            }
            block = Some((header, storage));
        }
        let mut entry = ChainEntry { seq: 0, state, block };
        entry.state.bytes += entry.weight();
        let added = self.publish(head.seq, entry)?;
        Ok(added.inspect(|entry| self.checkpoints.follow(head, entry, changes)))
    }

    /// Bodies are named in the order in which they were sent, so that retention can purge by sequence.
    fn send(&self, staged: &mut Staged<'_>, state: &mut ChainState) -> Result<Storage> {
        let bytes = staged.body.as_bytes();
        if bytes.len() <= MAX_INLINE_BYTES {
            return Ok(Storage::Inline(bytes.into()));
        }
        if staged.sent_at <= state.last_body {
            staged.sent_at =
                self.log.nats().publish(&self.log.bodies, Bytes::copy_from_slice(bytes))?;
        }
        state.last_body = staged.sent_at;
        Ok(Storage::Apart)
    }

    fn publish(&mut self, previous: u64, entry: ChainEntry) -> Result<Option<Arc<ChainEntry>>> {
        let (nats, _) = (self.log.nats(), self.head.take());
        let connections = nats.connections_made();
        let seq = nats.publish_after(&self.log.entries, previous, entry.encode().into())?;
        let added = seq.map(|seq| Arc::new(ChainEntry { seq, ..entry }));
        self.head = added.clone().map(|entry| (entry, connections));
        Ok(added)
    }
}
