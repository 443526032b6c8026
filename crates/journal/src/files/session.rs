//! One process's hold on one stream: takes the append lock, and does outside it whatever an append
//! turns out to need.
//!
//! A session belongs to one incarnation of its stream. Once that is deleted, every call fails with
//! [`Error::NotFound`].

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::Mutex;

use super::checkpoint_log::CheckpointLog;
use super::head::{HEAD, Head};
use super::marker::{Marker, Markers};
use super::root::{LOCK_TIMEOUT, StreamDir, lock_within};
use super::sync::{SyncProgress, SyncScope};
use super::tail::{Locked, Prerequisite, Tail};
use crate::disk::{Access, File};
use crate::error::if_present;
use crate::{Body, Error, Fence, Limits, Result, Role, RunStatus, StandIn, WriterOptions};

/// Once the lock has been stuck, each further step would otherwise wait the full time again.
const STUCK_LOCK_TIMEOUT: Duration = Duration::from_millis(50);

/// How much of what the session remembers of the stream to trust.
#[derive(Clone, Copy)]
pub(super) enum CachePolicy {
    /// All of it, unless another writer has been there.
    Trust,
    /// None: also finds dead writers and freed space.
    Reload,
    /// None, and creates the stream with these limits if need be.
    Create(Limits),
}

pub(super) struct Session {
    pub stream: StreamDir,
    pub head_file: Box<dyn File>,
    pub syncing: Mutex<SyncProgress>,
    /// The head has a run's status, which recovery could not find in the blocks.
    pub head_is_due: AtomicBool,
    marker: Mutex<Option<Marker>>,
    /// The file lock keeps other processes out, and this one other threads.
    cache: Mutex<SessionCache>,
}

#[derive(Default)]
struct SessionCache {
    tail: Option<Tail>,
    checkpoints: CheckpointLog,
    lock_was_stuck: bool,
}

impl Session {
    /// Enough to trim and repack. Appending needs [`Self::begin`].
    pub fn open(stream: StreamDir) -> Result<Self> {
        let head_file = if_present(stream.dir.open(HEAD, Access::Create))?;
        Ok(Self {
            head_file: head_file.ok_or_else(|| stream.gone())?,
            stream,
            syncing: Mutex::default(),
            head_is_due: AtomicBool::new(false),
            marker: Mutex::default(),
            cache: Mutex::default(),
        })
    }

    /// Becomes one of the stream's writers.
    pub fn begin(&self, options: &WriterOptions) -> Result<()> {
        self.locked(CachePolicy::Create(options.default_limits), |tail, locked| {
            if options.role == Role::Run {
                if tail.markers.live.contains(&Role::Run) {
                    return Err(Error::AlreadyRunning(self.stream.name.clone()));
                }
                tail.head.run = Some(RunStatus::default());
            }
            let limits = &mut tail.head.metadata.limits;
            limits.max_size = options.max_size.unwrap_or(limits.max_size).max(Limits::MIN_SIZE);
            limits.max_age = options.max_age.unwrap_or(limits.max_age);
            let mut marker = self.marker.lock();
            marker.insert(Marker::create(&self.stream, options.role)?).displace(&self.stream)?;
            tail.markers.live.push(options.role);
            // After the marker: a reader that missed it then sees the head change, and looks again.
            Ok(tail.head.write(locked.head_file)?)
        })
    }

    /// Stops being a writer, with nothing lost.
    pub fn retire(&self) -> Result<()> {
        Ok(self.marker.lock().take().map_or(Ok(()), |marker| marker.retire(&self.stream))?)
    }

    pub fn stand_in(&self) -> Result<Option<StandIn>> {
        if let Some(marker) = &*self.marker.lock()
            && marker.stands_in(&self.stream)?
        {
            return Ok(Some(StandIn::This));
        }
        let markers = Markers::probe(&self.stream, &self.stream.dir.list()?)?;
        Ok(markers.live.contains(&Role::StandIn).then_some(StandIn::Another))
    }

    pub fn append(&self, body: &Body, fence: Option<Fence<'_>>) -> Result<u64> {
        self.until_done(CachePolicy::Trust, |tail, locked| {
            if let Some(fence) = fence
                && !tail.checkpoints(locked)?.passes(fence)
            {
                return Err(Error::Overtaken(self.stream.name.clone()));
            }
            match store_losses(tail, locked)? {
                Ok(()) => tail.append(locked, body, self.stream.machine.now()),
                Err(need) => Ok(Err(need)),
            }
        })
    }

    /// Stores a gap for each loss that other writers left word of.
    pub fn store_losses(&self) -> Result<()> {
        self.until_done(CachePolicy::Reload, store_losses)
    }

    pub fn locked<T>(
        &self,
        cache_policy: CachePolicy,
        work: impl FnOnce(&mut Tail, &mut Locked<'_>) -> Result<T>,
    ) -> Result<T> {
        let SessionCache { tail, checkpoints, lock_was_stuck } = &mut *self.cache.lock();
        let timeout = if *lock_was_stuck { STUCK_LOCK_TIMEOUT } else { LOCK_TIMEOUT };
        *lock_was_stuck = !lock_within(&*self.stream.machine, &*self.head_file, timeout)?;
        if *lock_was_stuck {
            let stuck = self.stream.is_current()?;
            return Err(if stuck {
                Error::Busy(self.stream.name.clone())
            } else {
                self.stream.gone()
            });
        }
        let _unlock = Unlock(&*self.head_file);

        let mut locked = Locked { stream: &self.stream, head_file: &*self.head_file, checkpoints };
        self.stream.check_format()?;
        let stored = Head::read(&*self.head_file, &self.stream.name)?;
        let mut found = match (tail.take(), cache_policy) {
            (Some(known), CachePolicy::Trust) if known.is_current(stored.as_ref())? => known,
            (_, CachePolicy::Create(limits)) => Tail::find(&locked, stored, Some(limits))?,
            _ => Tail::find(&locked, stored, None)?,
        };
        let result = work(&mut found, &mut locked)?;
        *tail = Some(found);
        Ok(result)
    }

    fn until_done<T>(
        &self,
        mut cache_policy: CachePolicy,
        step: impl Fn(&mut Tail, &mut Locked<'_>) -> Result<std::result::Result<T, Prerequisite>>,
    ) -> Result<T> {
        loop {
            match self.locked(cache_policy, &step)? {
                Ok(done) => return Ok(done),
                Err(Prerequisite::Sync) => self.sync(SyncScope::Records)?,
                Err(Prerequisite::Room(bytes)) => drop(self.trim(bytes)?),
            }
            cache_policy = CachePolicy::Reload;
        }
    }
}

struct Unlock<'a>(&'a dyn File);

impl Drop for Unlock<'_> {
    fn drop(&mut self) {
        self.0.unlock();
    }
}

fn store_losses(
    tail: &mut Tail,
    locked: &mut Locked<'_>,
) -> Result<std::result::Result<(), Prerequisite>> {
    if tail.markers.dead.is_empty() && tail.markers.notes.is_empty() {
        return Ok(Ok(()));
    }
    let losses = tail.markers.losses(false);
    if !losses.is_empty()
        && let Err(need) = tail.append(
            locked,
            &Body::of_losses(&losses, tail.written),
            locked.stream.machine.now(),
        )?
    {
        return Ok(Err(need));
    }

    let died = |role| tail.markers.dead.iter().any(|(_, dead)| *dead == role);
    if died(Role::Run)
        && !tail.markers.live.contains(&Role::Run)
        && let Some(run) = &mut tail.head.run
    {
        // The stream stays interrupted until the next run, whatever an earlier attempt returned.
        run.exit_code = None;
        tail.head.write(locked.head_file)?;
    }
    let dead = tail.markers.dead.drain(..).map(|(name, _)| name);
    for name in dead.chain(tail.markers.notes.drain(..).map(|(name, _)| name)) {
        if_present(locked.stream.dir.remove(&name))?;
    }
    Ok(Ok(()))
}
