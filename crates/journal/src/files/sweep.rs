//! Finds the streams that have expired, or that the store has no room for, and removes them. It also
//! queues those for repacking whose last writer did not: one that was killed, or an earlier version.
//!
//! A sweep never takes a stream that has a writer, or that has grown since it was measured.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::keys::{self, KEYS};
use super::labels;
use super::removal::{EvictionInfo, TRASH_PREFIX, delete_directory, eviction_info_of, remove_if};
use super::repack::{self, QUEUE, RepackQueue};
use super::retention::Policy;
use super::root::{Root, STREAMS, StreamDir};
use super::scan::StreamScan;
use super::session::Session;
use crate::catalog_files::{self, CATALOG};
use crate::disk::{Access, Dir};
use crate::error::if_present;
use crate::eviction::{Candidate, Kinship, evict};
use crate::pools::Pools;
use crate::{Error, Micros, Result, StreamName, StreamState, Tenants, store_limit};

const STAMP: &str = "swept";
const INTERVAL: Micros = 60_000_000;

#[derive(Debug, Default)]
pub struct Pruned {
    pub removed: Vec<StreamName>,
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub bytes_of_tenants: Vec<u64>,
    /// Streams that could not be dealt with. The others were.
    pub failures: Vec<(StreamName, Error)>,
}

/// Sweeps on a thread of its own, at most once a minute among all the store's processes.
pub(super) struct Sweeper {
    root: Root,
    /// For a store that has no limit of its own.
    default_limit: u64,
    /// Until it has been made the store's.
    pub new_limit: Mutex<Option<u64>>,
    known_limit: Mutex<Option<u64>>,
    /// Set if streams are repacked at rest.
    pub repacks: OnceLock<RepackQueue>,
    state: Mutex<SweeperState>,
    done: Condvar,
}

#[derive(Default)]
struct SweeperState {
    /// When any process last began a sweep, as far as this one knows.
    last: Option<Micros>,
    running: bool,
}

impl Sweeper {
    pub fn new(root: Root, default_limit: u64) -> Self {
        let (new_limit, known_limit, repacks, state, done) = Default::default();
        Self { root, default_limit, new_limit, known_limit, repacks, state, done }
    }

    /// If this fails, as on a full disk, the limit still holds for this process.
    pub fn publish_limit(&self) -> Result<()> {
        let Some(limit) = *self.new_limit.lock() else { return Ok(()) };
        store_limit::publish(&self.root, limit)?;
        *self.new_limit.lock() = None;
        Ok(())
    }

    pub fn limit(&self) -> Result<u64> {
        let new_limit = *self.new_limit.lock();
        let limit = match new_limit {
            Some(limit) => limit,
            None => store_limit::read(&self.root)?.unwrap_or(self.default_limit),
        };
        *self.known_limit.lock() = Some(limit);
        Ok(limit)
    }

    pub fn known_limit(&self) -> Option<u64> {
        self.new_limit.lock().or(*self.known_limit.lock())
    }

    pub fn start_if_due(self: &Arc<Self>) {
        let now = self.root.machine.now();
        let recent = |then: Micros| (0..INTERVAL).contains(&now.saturating_sub(then));
        let state = self.state.lock();
        if state.running || state.last.is_some_and(recent) {
            return;
        }
        // Whoever waits for the sweep must not wait for the disk.
        drop(state);
        let Ok(Some(store)) = self.root.open() else { return };
        let stamp = store.open(STAMP, Access::Create).ok();
        let mut last = [0; 8];
        if let Some(stamp) = &stamp {
            if !stamp.try_lock().unwrap_or(true) {
                return;
            }
            let _ = stamp.read_at(&mut last, 0);
        }
        let last = Micros::from_le_bytes(last);
        if recent(last) {
            self.state.lock().last = Some(last);
            return;
        }
        // On a full disk there may be no stamp, and then a sweep is wanted most.
        let _ = stamp.map(|stamp| stamp.write_at(&now.to_le_bytes(), 0));

        let sweeper = self.clone();
        let mut state = self.state.lock();
        let spawned = std::thread::Builder::new().name("sweep".into()).spawn(move || {
            // `prune` reports the same failures.
            let sweep_to = |limit| sweep(&sweeper.root, limit, sweeper.repacks.get());
            if let Err(cause) = sweeper.limit().and_then(sweep_to) {
                tracing::warn!(%cause, "cannot sweep the store");
            }
            sweeper.state.lock().running = false;
            sweeper.done.notify_all();
        });
        *state = SweeperState { last: Some(now), running: spawned.is_ok() };
    }

    pub fn wait(&self, at_most: Duration) -> bool {
        let mut state = self.state.lock();
        self.done.wait_while_for(&mut state, |state| state.running, at_most);
        !state.running
    }
}

pub(super) fn sweep(
    root: &Root,
    max_store_size: u64,
    repacks: Option<&RepackQueue>,
) -> Result<Pruned> {
    let mut pruned = Pruned::default();
    let (Some(store), Some(streams)) = (root.open()?, root.streams()?) else { return Ok(pruned) };
    for name in streams.list()?.iter().filter(|name| name.starts_with(TRASH_PREFIX)) {
        // What is left is tried again by the next sweep.
        let _ = delete_directory(&*streams, name);
    }

    let tenants = Tenants::stored(keys::read(root, &Tenants::key())?)?;
    let mut pools = Pools::new(tenants, max_store_size);
    pools.set_overhead(overhead(&*store)?);
    let mut candidates = Vec::new();
    for name in root.list()? {
        match root.stream(&name).and_then(|stream| measure(&stream, &pools, repacks)) {
            Ok(candidate) => {
                pools.add(&candidate);
                candidates.push(candidate);
            }
            Err(error) => pruned.fail(name, error),
        }
    }

    pruned.bytes_before = pools.bytes();
    evict(&mut pools, candidates, |Candidate { name, version, .. }, grounds, pools| {
        let remove = |stream| remove_if(root, &stream, grounds, |found| found == *version);
        match root.stream(name).and_then(remove) {
            Ok(true) => {
                tracing::info!(stream = %name, "a sweep removed a stream");
                pruned.removed.push(name.clone());
            }
            Ok(false) => return Ok(false),
            Err(Error::NotFound(_)) => {}
            Err(error) => {
                pruned.fail(name.clone(), error);
                return Ok(false);
            }
        }
        // Remembering a removal takes room too.
        pools.set_overhead(overhead(&*store)?);
        Ok(true)
    })?;
    repacks.inspect(|queue| queue.wake());
    pruned.bytes_after = pools.bytes();
    pruned.bytes_of_tenants = pools.bytes_of_tenants();
    let Pruned { bytes_before, bytes_after, failures, .. } = &pruned;
    let (limit, failures) = (max_store_size, failures.len());
    tracing::info!(bytes_before, bytes_after, limit, failures, "swept the store");
    Ok(pruned)
}

fn measure(
    stream: &StreamDir,
    pools: &Pools,
    repacks: Option<&RepackQueue>,
) -> Result<Candidate<EvictionInfo>> {
    let kinship = Kinship::new(pools, &stream.name, &labels::read(stream)?.unwrap_or_default());
    let bytes = stream.disk_bytes()?;
    let scan = StreamScan::steady(stream);
    if let (Some(queue), Ok(scan)) = (repacks, &scan) {
        queue.offer(stream, scan);
    }
    let version = eviction_info_of(stream, scan)?;
    Ok(Candidate {
        name: stream.name.clone(),
        bytes,
        updated: version.updated,
        is_idle: version.idle,
        has_expired: version.expiry <= stream.machine.now(),
        kinship,
        version,
    })
}

/// What the store takes beside its streams. It may lie in a directory that holds other things.
fn overhead(store: &dyn Dir) -> io::Result<u64> {
    let allocated = |dir: &dyn Dir, name: &str| -> io::Result<u64> {
        Ok(if_present(dir.stat(name))?.map_or(0, |stat| stat.allocated))
    };
    let mut total = 0;
    for name in [".", "FORMAT", "last-run", STREAMS, KEYS, STAMP, QUEUE] {
        total += allocated(store, name)?;
    }
    if let Ok(catalog) = store.open_dir(CATALOG) {
        total += catalog_files::allocated(&*catalog);
    }
    if let Some(keys) = if_present(store.open_dir(KEYS))? {
        for name in keys.list()? {
            total += allocated(&*keys, &name)?;
        }
    }
    Ok(total)
}

pub(super) fn prune(root: &Root, max_store_size: u64) -> Result<Pruned> {
    if let Err(cause) = repack::dismiss_worker(root) {
        tracing::warn!(%cause, "cannot empty the queue of streams to repack");
    }
    let (mut freed, mut failed) = (0, Pruned::default());
    for name in root.list()? {
        match root.stream(&name).and_then(prune_stream) {
            Ok(bytes) => freed += bytes,
            Err(error) => failed.fail(name, error),
        }
    }
    let mut pruned = sweep(root, max_store_size, None)?;
    pruned.bytes_before += freed;
    failed.failures.retain(|(name, _)| pruned.failures.iter().all(|(other, _)| other != name));
    pruned.failures.append(&mut failed.failures);
    Ok(pruned)
}

/// Returns the bytes freed.
fn prune_stream(stream: StreamDir) -> Result<u64> {
    let scan = StreamScan::steady(&stream)?;
    let (snapshot, before) = (scan.snapshot(), stream.disk_bytes()?);
    let (policy, now) = (Policy::new(snapshot.limits), stream.machine.now());
    let idle = snapshot.state != StreamState::Running;
    // Most streams are one short run, and opening each for writing would cost syncs after a reboot.
    let untouched = match scan.segments[..] {
        _ if idle && policy.expiry(snapshot.updated) <= now => true,
        [] => true,
        [_] if idle && scan.trimmed.is_empty() => !repack::is_due(&stream, &scan)?,
        _ => false,
    };
    if untouched {
        return Ok(0);
    }
    let session = Session::open(stream)?;
    session.trim(0)?;
    session.repack_at_rest()?;
    Ok(before.saturating_sub(session.stream.disk_bytes()?))
}

impl Pruned {
    /// A stream that another process removed meanwhile is no failure.
    fn fail(&mut self, name: StreamName, error: Error) {
        match &error {
            Error::NotFound(_) => {}
            Error::Io(error) if error.kind() == io::ErrorKind::NotFound => {}
            _ => self.failures.push((name, error)),
        }
    }
}
