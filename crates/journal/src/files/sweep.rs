//! Removing whole streams: by name, when they have expired, and while the store is over its limit.
//!
//! A stream goes in one step, by a rename under its append lock; its files are deleted after that.
//! A sweep never takes a stream that has a writer, or that has grown since it was measured.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::head::{HEAD, Head};
use super::marker::Markers;
use super::repack::is_worthwhile;
use super::retention::Policy;
use super::root::{LOCK_TIMEOUT, Root, StreamDir, lock_within};
use super::scan::StreamScan;
use super::session::Session;
use super::{keys, labels};
use crate::disk::{Access, Dir};
use crate::error::if_present;
use crate::pools::Pools;
use crate::{Error, Limits, Micros, Result, StreamName, StreamState, Tenants};

const TRASH_PREFIX: &str = ".trash-";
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
    pub max_store_size: u64,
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
    pub fn new(root: Root, max_store_size: u64) -> Self {
        Self { root, max_store_size, state: Mutex::default(), done: Condvar::new() }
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
            // Nobody is there to tell; `prune` reports the same failures.
            let _ = sweep(&sweeper.root, sweeper.max_store_size);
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

/// What decides whether a stream may go.
#[derive(PartialEq, Eq)]
struct EvictionInfo {
    idle: bool,
    updated: Micros,
    expiry: Micros,
}

fn eviction_info(stream: &StreamDir) -> Result<EvictionInfo> {
    let (idle, updated, limits) = match StreamScan::steady(stream).map(|scan| scan.snapshot()) {
        Ok(snapshot) => (snapshot.state != StreamState::Running, snapshot.updated, snapshot.limits),
        // A stream that never got a head. Any other directory is not ours to remove.
        Err(Error::NotFound(_)) if stream.holds_only_our_files()? => {
            (Markers::probe(stream, &stream.dir.list()?)?.live.is_empty(), 0, Limits::default())
        }
        // Somebody may yet want to mend it, so only the lack of room removes it.
        Err(Error::Unreadable(_)) => {
            (true, 0, Limits { max_age: Duration::MAX, ..Limits::default() })
        }
        Err(error) => return Err(error),
    };
    Ok(EvictionInfo { idle, updated, expiry: Policy::new(limits).expiry(updated) })
}

pub(super) fn sweep(root: &Root, max_store_size: u64) -> Result<Pruned> {
    let mut pruned = Pruned::default();
    let (Some(store), Some(streams)) = (root.open()?, root.streams()?) else { return Ok(pruned) };
    for name in streams.list()?.iter().filter(|name| name.starts_with(TRASH_PREFIX)) {
        // What is left is tried again by the next sweep.
        let _ = delete_directory(&*streams, name);
    }

    let mut total = 0;
    for name in store.list()?.iter().map(String::as_str).filter(|name| is_ours(name)).chain(["."]) {
        total += if_present(store.stat(name))?.map_or(0, |stat| stat.allocated);
    }
    let tenants = Tenants::stored(keys::read(root, &Tenants::key())?)?;
    let mut pools = Pools::new(tenants, max_store_size, total);
    let mut candidates = Vec::new();
    for name in root.list()? {
        let measure = |stream: StreamDir| {
            let labels = if pools.need_labels() { labels::read(&stream)? } else { None };
            let pool = pools.index_of(&name, &labels.unwrap_or_default());
            Ok((pool, stream.disk_bytes()?, eviction_info(&stream)?))
        };
        match root.stream(&name).and_then(measure) {
            Ok((pool, bytes, eviction_info)) => {
                pools.get(pool).bytes += bytes;
                candidates.extend(eviction_info.idle.then_some((eviction_info, name, pool, bytes)));
            }
            Err(error) => pruned.fail(name, error),
        }
    }

    pruned.bytes_before = pools.bytes();
    let now = root.machine.now();
    // The expired go first, since they may make room enough.
    candidates
        .sort_by_key(|(eviction_info, ..)| (eviction_info.expiry > now, eviction_info.updated));
    for (measured, name, pool, bytes) in candidates {
        let pool = pools.get(pool);
        if measured.expiry > now && !pool.is_over() {
            continue;
        }
        match root.stream(&name).and_then(|stream| remove_if(&stream, |now| *now == measured)) {
            Ok(true) => {
                pool.bytes -= bytes;
                pruned.removed.push(name);
            }
            Ok(false) => {}
            Err(Error::NotFound(_)) => pool.bytes -= bytes,
            Err(error) => pruned.fail(name, error),
        }
    }
    pruned.bytes_after = pools.bytes();
    pruned.bytes_of_tenants = pools.bytes_of_tenants();
    Ok(pruned)
}

/// The store may have been put in a directory that holds other things.
fn is_ours(name: &str) -> bool {
    matches!(name, "FORMAT" | "last-run" | "streams" | "keys" | STAMP)
}

pub(super) fn prune(root: &Root, max_store_size: u64) -> Result<Pruned> {
    let (mut freed, mut failed) = (0, Pruned::default());
    for name in root.list()? {
        match root.stream(&name).and_then(prune_stream) {
            Ok(bytes) => freed += bytes,
            Err(error) => failed.fail(name, error),
        }
    }
    let mut pruned = sweep(root, max_store_size)?;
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
        [only] if idle && scan.trimmed.is_empty() => {
            !is_worthwhile(&mut scan.open(&stream, only)?)?
        }
        _ => false,
    };
    if untouched {
        return Ok(0);
    }
    let session = Session::open(stream)?;
    session.trim(0)?;
    session.repack(idle)?;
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

pub(super) fn remove(stream: &StreamDir, force: bool) -> Result<()> {
    match remove_if(stream, |eviction_info| force || eviction_info.idle) {
        Ok(true) => Ok(()),
        Ok(false) => Err(Error::InUse(stream.name.clone())),
        Err(Error::Busy(_)) if force => empty_trash(stream, &move_to_trash(stream)?),
        Err(error) => Err(error),
    }
}

fn remove_if(stream: &StreamDir, wanted: impl Fn(&EvictionInfo) -> bool) -> Result<bool> {
    // Before a head is made in what may be no stream.
    eviction_info(stream)?;
    let head = if_present(stream.dir.open(HEAD, Access::Create))?.ok_or_else(|| stream.gone())?;
    if !lock_within(&*stream.machine, &*head, LOCK_TIMEOUT)? {
        return Err(Error::Busy(stream.name.clone()));
    }
    if !wanted(&eviction_info(stream)?) {
        return Ok(false);
    }
    let trash = move_to_trash(stream)?;
    drop(head);
    empty_trash(stream, &trash).map(|()| true)
}

fn move_to_trash(stream: &StreamDir) -> Result<String> {
    if !stream.is_current()? {
        return Err(stream.gone());
    }
    let trash = format!("{TRASH_PREFIX}{}", stream.unique_id()?);
    stream.parent.rename(stream.name.as_str(), &trash)?;
    // Tells its writers, whose quick check looks no further than the head.
    if let Some(head) = if_present(stream.dir.open(HEAD, Access::Write))? {
        let _ = Head::read(&*head)?.map(|mut stored| stored.write(&*head));
    }
    Ok(trash)
}

fn empty_trash(stream: &StreamDir, trash: &str) -> Result<()> {
    // Or a power loss could bring the stream back with some of its files.
    stream.parent.sync()?;
    Ok(delete_directory(&*stream.parent, trash)?)
}

fn delete_directory(parent: &dyn Dir, name: &str) -> io::Result<()> {
    let Some(dir) = if_present(parent.open_dir(name))? else { return Ok(()) };
    for entry in if_present(dir.list())?.unwrap_or_default() {
        if_present(dir.remove(&entry))?;
    }
    match if_present(parent.remove_dir(name)) {
        // A writer made a file there just now. The next sweep takes it.
        Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
        result => result.map(drop),
    }
}
