//! The [`Store`] on JetStream, and what its readers and writers share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use tailspool_journal::parts::{Grounds, Keys};
use tailspool_journal::{
    Appender, BlockReader, Labels, Loss, RemovalReason, Result, Store, StreamInfo, StreamName,
    Tenants, Watch, WriterOptions,
};

use crate::layout::{self, Layout, key_subject, name_in, shard_subject, token, wake_subject};
use crate::liveness::Liveness;
use crate::log::{End, Log};
use crate::nats::{Nats, Subject};
use crate::reader::Reader;
use crate::tail::LogTail;
use crate::writer::{MAX_LOSSES, Writer};
use crate::{OpenError, Settings, keys, removal, sweep};

/// Requests in flight when many streams are looked at.
const THREADS: usize = 16;

pub struct JetStreamStore(Arc<Shared>);

pub(crate) struct Shared {
    pub nats: Nats,
    pub layout: Layout,
    pub liveness: Liveness,
    pub max_store_size: u64,
    /// For each shard, the latest that this process wrote and has not purged, or 0.
    barriers: Vec<AtomicU64>,
}

impl JetStreamStore {
    /// Connects, and makes the store if it is not there.
    pub fn open(settings: &Settings) -> std::result::Result<Self, OpenError> {
        layout::check(settings)?;
        let nats = Nats::connect(settings)?;
        let layout = Layout::establish(&nats, settings)?;
        Ok(Self(Arc::new(Shared {
            nats,
            layout,
            liveness: Liveness::new(settings.lease),
            max_store_size: settings.max_store_size,
            barriers: (0..layout.shards).map(|_| AtomicU64::new(0)).collect(),
        })))
    }

    fn log(&self, name: &StreamName) -> Log {
        Log::new(&self.0, name)
    }
}

impl Shared {
    pub fn confirm(&self, name: &StreamName) -> Result<()> {
        self.pass_barrier(self.layout.shard_of(name))
    }

    pub fn forget_barriers(&self) -> Result<()> {
        (0..).zip(&self.barriers).try_for_each(|(shard, latest)| {
            self.nats.purge(&shard_subject(shard, "barrier"), latest.swap(0, Ordering::Relaxed))
        })
    }

    pub fn tenants(&self) -> Result<Tenants> {
        Tenants::stored(self.read_key(&Tenants::key())?)
    }

    /// Each name that has a log, with its count of messages. Some end in a tombstone.
    pub fn logs(&self) -> Result<Vec<(StreamName, u64)>> {
        let count = |&shard: &u16| self.nats.count_by_subject(&shard_subject(shard, "log.*"));
        let mut logs = Vec::new();
        for counts in concurrently(&Vec::from_iter(0..self.layout.shards), count) {
            logs.extend(
                counts?.iter().filter_map(|(subject, &count)| Some((name_in(subject)?, count))),
            );
        }
        logs.sort();
        Ok(logs)
    }

    /// Whoever acknowledges a write leads a quorum, and has applied all that came before it.
    fn pass_barrier(&self, shard: u16) -> Result<()> {
        let seq = self.nats.publish(&shard_subject(shard, "barrier"), Bytes::new())?;
        self.barriers[usize::from(shard)].fetch_max(seq, Ordering::Relaxed);
        Ok(())
    }
}

impl Keys for Shared {
    fn read_key(&self, key: &StreamName) -> Result<Option<Vec<u8>>> {
        keys::read(&self.nats, &value_subject(key))
    }

    fn swap_key(&self, key: &StreamName, from: Option<&[u8]>, to: Option<&[u8]>) -> Result<bool> {
        keys::compare_and_set(&self.nats, &value_subject(key), from, to)
    }
}

impl Store for JetStreamStore {
    fn open_writer_within(
        &self,
        name: &StreamName,
        options: &WriterOptions,
        selector: &Labels,
    ) -> Result<Arc<dyn Appender>> {
        Ok(Arc::new(Writer::open(self.log(name), options, selector)?))
    }

    fn open_reader(&self, name: &StreamName) -> Box<dyn BlockReader> {
        Box::new(Reader::new(self.log(name)))
    }

    fn note_overflow(&self, name: &StreamName, lost: u64) -> Result<()> {
        LogTail::new(self.log(name)).retry(|tail| {
            let head = tail.head()?;
            let mut state = head.successor();
            let is_full = state.losses.len() >= MAX_LOSSES;
            match state.losses.iter_mut().rev().find_map(|loss| loss.lost.as_mut()) {
                Some(latest) if is_full => *latest = latest.saturating_add(lost),
                _ => state.losses.push(Loss::overflow(lost)),
            }
            Ok(tail.add(&head, state, None)?.map(drop))
        })
    }

    fn list(&self) -> Result<Vec<StreamName>> {
        let (single, mut logs): (Vec<_>, Vec<_>) =
            self.0.logs()?.into_iter().partition(|(_, count)| *count == 1);
        // A deleted stream leaves one message.
        let ends = concurrently(&single, |(name, _)| {
            self.log(name).end().map(|end| matches!(end, End::Vacant { .. }))
        });
        for (log, is_vacant) in single.into_iter().zip(ends) {
            logs.extend((!is_vacant?).then_some(log));
        }
        logs.sort();
        Ok(logs.into_iter().map(|(name, _)| name).collect())
    }

    fn info(&self, name: &StreamName) -> Result<StreamInfo> {
        let state = &self.log(name).head()?.state;
        let (labels, disk_bytes) = (state.labels.clone(), state.kept_bytes());
        Ok(StreamInfo { snapshot: self.0.snapshot(state)?, labels, disk_bytes })
    }

    fn infos(&self, names: &[StreamName]) -> Vec<Result<StreamInfo>> {
        concurrently(names, |name| self.info(name))
    }

    fn confirm(&self, name: &StreamName) -> Result<()> {
        self.0.confirm(name)
    }

    /// A leader goes on answering reads for a while after it has lost its quorum, so only writes tell.
    fn check_ready(&self) -> Result<()> {
        let shards = Vec::from_iter((0..self.0.layout.shards).map(Some).chain([None]));
        let write = |shard: &Option<u16>| match *shard {
            Some(shard) => self.0.pass_barrier(shard),
            None => self.0.nats.publish(&key_subject("barrier"), Bytes::new()).map(drop),
        };
        concurrently(&shards, write).into_iter().collect()
    }

    fn remove_alone(&self, name: &StreamName, with_run: bool, force: bool) -> Result<()> {
        let grounds = Grounds { reason: RemovalReason::Deleted, with_run };
        removal::remove(&self.log(name), grounds, force)
    }

    fn enforce_limits(&self) -> Result<Vec<u64>> {
        sweep::sweep(&self.0)
    }

    fn key(&self, key: &StreamName) -> Result<Option<Vec<u8>>> {
        self.0.read_key(key)
    }

    fn compare_and_set(
        &self,
        key: &StreamName,
        expected: Option<&[u8]>,
        value: Option<&[u8]>,
    ) -> Result<bool> {
        self.0.swap_key(key, expected, value)
    }

    fn watch(&self, name: &StreamName, wake: Arc<dyn Fn() + Send + Sync>) -> Watch {
        self.0.nats.watch(wake_subject(&token(name)), wake)
    }
}

fn value_subject(key: &StreamName) -> Subject {
    key_subject(&format!("value.{}", token(key)))
}

/// Does `work` for each, several at once, and keeps their order.
pub(crate) fn concurrently<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let work = |chunk: &[T]| Vec::from_iter(chunk.iter().map(&work));
    std::thread::scope(|scope| {
        let start =
            |chunk| (chunk, std::thread::Builder::new().spawn_scoped(scope, move || work(chunk)));
        let started = Vec::from_iter(items.chunks(items.len().div_ceil(THREADS).max(1)).map(start));
        let finish =
            |(chunk, thread): (_, std::io::Result<std::thread::ScopedJoinHandle<'_, _>>)| {
                match thread {
                    Ok(thread) => {
                        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                    }
                    Err(_) => work(chunk),
                }
            };
        started.into_iter().flat_map(finish).collect()
    })
}
