//! Sleeps until a directory changes. It only hastens things: whatever raises no event, or is past
//! the system's limit on watches, is found by the next sweep.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use notify::event::ModifyKind;
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::{Condvar, Mutex};

use crate::Stop;

const MAX_PATHS: usize = 4096;

#[derive(Default)]
pub(crate) struct Changes {
    pub paths: HashSet<PathBuf>,
    /// Files came or went, or events were lost.
    pub needs_sweep: bool,
    /// Someone waits, up to that time, for the sender to be dropped.
    pub catch_up: Option<(mpsc::Sender<()>, Instant)>,
    removed: Vec<PathBuf>,
}

/// Lets another thread wait for a follower.
pub struct CatchUp(Arc<(Mutex<Changes>, Condvar)>);

impl CatchUp {
    /// Returns when the whole lines that the files hold now are stored, or at the deadline.
    pub fn wait_until(&self, deadline: Instant) {
        let (sender, caught_up) = mpsc::channel();
        let (changes, arrived) = &*self.0;
        {
            let mut changes = changes.lock();
            (changes.catch_up, changes.needs_sweep) = (Some((sender, deadline)), true);
        }
        arrived.notify_one();
        let _ = caught_up.recv_timeout(deadline.saturating_duration_since(Instant::now()));
    }
}

pub(crate) struct Wake {
    pending: Arc<(Mutex<Changes>, Condvar)>,
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
}

impl Changes {
    /// Says whether it is worth waking for.
    fn add(&mut self, event: notify::Result<notify::Event>) -> bool {
        match event {
            Ok(event) if matches!(event.kind, EventKind::Access(_)) => return false,
            Ok(event) if !event.need_rescan() && self.paths.len() < MAX_PATHS => {
                self.needs_sweep |= !matches!(event.kind, EventKind::Modify(ModifyKind::Data(_)));
                let went = event.kind.is_remove()
                    || matches!(event.kind, EventKind::Modify(ModifyKind::Name(_)));
                if went && self.removed.len() < MAX_PATHS {
                    self.removed.extend(event.paths.iter().cloned());
                }
                self.paths.extend(event.paths);
            }
            _ => self.needs_sweep = true,
        }
        true
    }
}

impl Wake {
    pub fn new(stop: &Stop) -> Self {
        let pending = Arc::<(Mutex<Changes>, Condvar)>::default();
        let (for_events, for_stop) = (pending.clone(), pending.clone());
        let watcher = notify::recommended_watcher(move |event| {
            if for_events.0.lock().add(event) {
                for_events.1.notify_one();
            }
        });
        stop.on_request(move || {
            for_stop.0.lock().needs_sweep = true;
            for_stop.1.notify_one();
        });
        Self { pending, watcher: watcher.ok(), watched: BTreeSet::new() }
    }

    pub fn catch_up(&self) -> CatchUp {
        CatchUp(self.pending.clone())
    }

    /// Watches just these. One that is new calls for a sweep, for what came before its watch.
    pub fn watch(&mut self, dirs: &BTreeSet<PathBuf>) {
        let Some(watcher) = &mut self.watcher else { return };
        for dir in self.watched.extract_if(.., |dir| !dirs.contains(dir)) {
            // The system drops the watch of a deleted directory by itself.
            let _ = watcher.unwatch(&dir);
        }
        for dir in dirs {
            if self.watched.contains(dir) {
                continue;
            }
            match watcher.watch(dir, RecursiveMode::NonRecursive) {
                Ok(()) => {
                    self.watched.insert(dir.clone());
                    self.pending.0.lock().needs_sweep = true;
                }
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => break,
                Err(_) => {}
            }
        }
    }

    pub fn sleep_until(&mut self, deadline: Instant) -> Changes {
        let (changes, arrived) = &*self.pending;
        let mut changes = changes.lock();
        let is_empty = |changes: &mut Changes| changes.paths.is_empty() && !changes.needs_sweep;
        arrived.wait_while_until(&mut changes, is_empty, deadline);
        // A directory made again under its name needs a new watch.
        for path in &changes.removed {
            self.watched.remove(path);
        }
        std::mem::take(&mut changes)
    }
}
