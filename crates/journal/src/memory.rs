//! A store that lasts as long as its process: the outbox of a run that has no disk to write to.
//!
//! Each stream is bounded by size alone, and drops its oldest blocks.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::checkpoint::Table;
use crate::{
    Appender, Block, BlockReader, Body, Checkpoint, CheckpointKey, Epochs, Error, Fence, Header,
    Identity, Labels, Limits, Loss, Micros, Result, Role, RunStatus, Seek, Snapshot, StandIn,
    Store, StreamInfo, StreamName, StreamState, Wake, Watch, WriterOptions, now,
};

/// A block's header and the allocator's share, which is most of a block of one line.
const BLOCK_OVERHEAD: u64 = 2 * size_of::<Block>() as u64;

type Shared = Arc<Mutex<Stream>>;

#[derive(Clone)]
pub struct MemoryStore(Arc<Inner>);

struct Inner {
    max_size: u64,
    streams: Mutex<BTreeMap<StreamName, Shared>>,
    keys: Mutex<BTreeMap<StreamName, Vec<u8>>>,
    wakes: Mutex<Vec<Weak<Wake>>>,
}

struct Stream {
    snapshot: Snapshot,
    labels: Labels,
    blocks: VecDeque<Block>,
    bytes: u64,
    checkpoints: Table,
    /// By the numbers of their writers.
    hosts: BTreeMap<u64, Role>,
    writers: u64,
}

impl MemoryStore {
    pub fn new(max_size_of_a_stream: u64) -> Self {
        let (streams, keys, wakes) = Default::default();
        Self(Arc::new(Inner { max_size: max_size_of_a_stream, streams, keys, wakes }))
    }

    fn stream(&self, name: &StreamName) -> Result<Shared> {
        self.0.streams.lock().get(name).cloned().ok_or_else(|| Error::NotFound(name.clone()))
    }

    fn changed(&self) {
        self.0.wakes.lock().retain(|wake| wake.upgrade().map(|wake| wake()).is_some());
    }
}

impl Stream {
    fn new(limits: Limits) -> Self {
        let snapshot = Snapshot {
            identity: Identity { created: now(), nonce: getrandom::u64().unwrap_or_default() },
            epochs: Epochs::default(),
            first_seq: 1,
            next_seq: 1,
            unstored: Vec::new(),
            state: StreamState::Idle,
            run: None,
            limits,
            updated: now(),
        };
        let (labels, blocks, checkpoints, hosts) = Default::default();
        Self { snapshot, labels, blocks, bytes: 0, checkpoints, hosts, writers: 0 }
    }

    fn snapshot(&self) -> Snapshot {
        let state = StreamState::of(!self.hosts.is_empty(), &[], self.snapshot.run);
        Snapshot { state, ..self.snapshot.clone() }
    }
}

impl Store for MemoryStore {
    fn open_writer_within(
        &self,
        name: &StreamName,
        options: &WriterOptions,
        selector: &Labels,
    ) -> Result<Arc<dyn Appender>> {
        let max_size = options.max_size.unwrap_or(u64::MAX).min(self.0.max_size);
        let new = || Arc::new(Mutex::new(Stream::new(Limits { max_size, max_age: Duration::MAX })));
        let shared = self.0.streams.lock().entry(name.clone()).or_insert_with(new).clone();
        let mut stream = shared.lock();
        if !crate::parts::is_within(selector, &stream.labels, stream.snapshot.next_seq) {
            return Err(Error::NotFound(name.clone()));
        }
        stream.writers += 1;
        let number = stream.writers;
        stream.hosts.retain(|_, role| (*role, options.role) != (Role::StandIn, Role::StandIn));
        stream.hosts.extend((options.role != Role::Guest).then_some((number, options.role)));
        stream.labels.extend(options.labels.clone());
        if options.role == Role::Run {
            stream.snapshot.run = Some(RunStatus::default());
        }
        drop(stream);
        self.changed();
        Ok(Arc::new(Writer { store: self.clone(), name: name.clone(), stream: shared, number }))
    }

    fn open_reader(&self, name: &StreamName) -> Box<dyn BlockReader> {
        Box::new(Reader { store: self.clone(), name: name.clone(), stream: None })
    }

    fn note_overflow(&self, name: &StreamName, lost: u64) -> Result<()> {
        self.stream(name).map(|stream| stream.lock().snapshot.unstored.push(Loss::overflow(lost)))
    }

    fn list(&self) -> Result<Vec<StreamName>> {
        Ok(self.0.streams.lock().keys().cloned().collect())
    }

    fn info(&self, name: &StreamName) -> Result<StreamInfo> {
        let shared = self.stream(name)?;
        let stream = shared.lock();
        Ok(StreamInfo { snapshot: stream.snapshot(), labels: stream.labels.clone(), disk_bytes: 0 })
    }

    fn remove_alone(&self, name: &StreamName, _: bool, force: bool) -> Result<()> {
        if !self.stream(name)?.lock().hosts.is_empty() && !force {
            return Err(Error::InUse(name.clone()));
        }
        self.0.streams.lock().remove(name);
        self.changed();
        Ok(())
    }

    fn enforce_limits(&self) -> Result<Vec<u64>> {
        Ok(Vec::new())
    }

    fn key(&self, key: &StreamName) -> Result<Option<Vec<u8>>> {
        Ok(self.0.keys.lock().get(key).cloned())
    }

    fn compare_and_set(
        &self,
        key: &StreamName,
        expected: Option<&[u8]>,
        value: Option<&[u8]>,
    ) -> Result<bool> {
        let mut keys = self.0.keys.lock();
        let holds = keys.get(key).map(Vec::as_slice) == expected;
        match value {
            Some(value) if holds => keys.insert(key.clone(), value.into()),
            None if holds => keys.remove(key),
            _ => None,
        };
        Ok(holds)
    }

    fn watch(&self, _: &StreamName, wake: Wake) -> Watch {
        let wake = Arc::new(wake);
        self.0.wakes.lock().push(Arc::downgrade(&wake));
        Box::new(wake)
    }
}

struct Writer {
    store: MemoryStore,
    name: StreamName,
    stream: Shared,
    number: u64,
}

impl Appender for Writer {
    fn append_within(&self, body: &Body, fence: Option<Fence<'_>>) -> Result<u64> {
        let size = |block: &Block| block.bytes.len() as u64 + BLOCK_OVERHEAD;
        let mut guard = self.stream.lock();
        let Stream { snapshot, blocks, bytes, checkpoints, .. } = &mut *guard;
        if fence.is_some_and(|fence| !checkpoints.passes(fence)) {
            return Err(Error::Overtaken(self.name.clone()));
        }
        let first_seq = snapshot.next_seq;
        checkpoints.apply(body.checkpoints_at(first_seq));
        if body.layout.summary.count > 0 {
            let written = body.written(snapshot.updated, first_seq, now());
            let mut header = body.header(0, first_seq, written, false);
            let before = blocks.back().map_or(Micros::MIN, |last| last.header.high_water);
            header.high_water = header.high_water.max(before);
            let block = Block { header, bytes: body.bytes.clone() };
            (snapshot.next_seq, snapshot.updated) = (header.end_seq(), header.written);
            *bytes += size(&block);
            while *bytes > snapshot.limits.max_size
                && let Some(oldest) = blocks.pop_front()
            {
                (*bytes, snapshot.first_seq) = (*bytes - size(&oldest), oldest.header.end_seq());
            }
            blocks.push_back(block);
        }
        drop(guard);
        self.store.changed();
        Ok(first_seq)
    }

    fn checkpoint(&self, key: &CheckpointKey) -> Result<Option<Checkpoint>> {
        Ok(self.stream.lock().checkpoints.get(key).cloned())
    }

    fn source_keys(&self) -> Result<Vec<Vec<u8>>> {
        Ok(self.stream.lock().checkpoints.source_keys())
    }

    fn set_run(&self, status: RunStatus) -> Result<()> {
        self.stream.lock().snapshot.run = Some(status);
        self.store.changed();
        Ok(())
    }

    fn stand_in(&self) -> Result<Option<StandIn>> {
        let stream = self.stream.lock();
        let host = stream.hosts.iter().find(|(_, role)| **role == Role::StandIn);
        Ok(host.map(
            |(&number, _)| if number == self.number { StandIn::This } else { StandIn::Another },
        ))
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }

    fn maintain(&self) -> Result<Option<Duration>> {
        Ok(None)
    }

    fn close(&self) -> Result<()> {
        self.stream.lock().hosts.remove(&self.number);
        self.store.changed();
        Ok(())
    }
}

struct Reader {
    store: MemoryStore,
    name: StreamName,
    stream: Option<Shared>,
}

impl Reader {
    fn find<T>(&self, seek: Seek, take: fn(&Block) -> T) -> Option<T> {
        let stream = self.stream.as_ref()?.lock();
        let index = match seek {
            Seek::From(seq) => stream.blocks.partition_point(|block| block.header.end_seq() <= seq),
            Seek::Before(seq) => stream
                .blocks
                .partition_point(|block| block.header.first_seq < seq)
                .checked_sub(1)?,
        };
        stream.blocks.get(index).map(take)
    }
}

impl BlockReader for Reader {
    fn snapshot(&mut self) -> Result<Snapshot> {
        Ok(self.stream.insert(self.store.stream(&self.name)?).lock().snapshot())
    }

    fn block(&mut self, seek: Seek) -> Result<Option<Block>> {
        Ok(self.find(seek, Block::clone))
    }

    fn header(&mut self, seek: Seek) -> Result<Option<Header>> {
        Ok(self.find(seek, |block| block.header))
    }

    fn seek_time(&mut self, time: Micros) -> Result<u64> {
        let Some(stream) = self.stream.as_ref().map(|stream| stream.lock()) else { return Ok(1) };
        let short = stream.blocks.partition_point(|block| block.header.high_water < time);
        Ok(short.checked_sub(1).map_or(1, |last| stream.blocks[last].header.end_seq()))
    }
}
