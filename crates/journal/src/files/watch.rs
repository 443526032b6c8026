//! Wakes followers when a stream's directory changes. Two threads serve any number of them.
//!
//! A directory that the system cannot watch, or that does not exist yet, is polled. The others get
//! a wake-up each second all the same, for what raises no event, as on a network file system.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use notify::event::{AccessKind, AccessMode};
use notify::{EventKind, RecursiveMode, Watcher};
use parking_lot::{Condvar, Mutex};

use crate::{Wake, Watch};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const SAFETY_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Watches(Arc<Hub>);

#[derive(Default)]
struct Hub {
    state: Mutex<HubState>,
    changed: Condvar,
}

#[derive(Default)]
struct HubState {
    wakes: HashMap<PathBuf, BTreeMap<u64, Wake>>,
    next_id: u64,
    /// The set of directories has changed since the thread last looked.
    stale: bool,
    running: bool,
}

struct Subscription {
    hub: Arc<Hub>,
    dir: PathBuf,
    id: u64,
}

impl Watches {
    pub fn add(&self, dir: PathBuf, wake: Wake) -> Watch {
        // Events name absolute paths.
        let dir = std::path::absolute(&dir).unwrap_or(dir);
        let mut state = self.0.state.lock();
        let id = state.next_id;
        state.next_id += 1;
        state.stale |= !state.wakes.contains_key(&dir);
        state.wakes.entry(dir.clone()).or_default().insert(id, wake);
        if !state.running {
            let hub = self.0.clone();
            let thread = std::thread::Builder::new().name("watch".into());
            state.running = thread.spawn(move || hub.run()).is_ok();
        }
        self.0.changed.notify_one();
        Box::new(Subscription { hub: self.0.clone(), dir, id })
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut state = self.hub.state.lock();
        if let Some(wakes) = state.wakes.get_mut(&self.dir) {
            wakes.remove(&self.id);
            if wakes.is_empty() {
                state.wakes.remove(&self.dir);
                state.stale = true;
                self.hub.changed.notify_one();
            }
        }
    }
}

impl Hub {
    fn wake(&self, dir: &Path) {
        let state = self.state.lock();
        let wakes: Vec<_> =
            state.wakes.get(dir).into_iter().flatten().map(|(_, w)| w.clone()).collect();
        drop(state);
        wakes.iter().for_each(|wake| wake());
    }

    fn on_event(&self, event: &notify::Event) {
        // Readers open files too, and must not wake themselves. A writer that dies closes its marker.
        let closed = AccessKind::Close(AccessMode::Write);
        if !matches!(event.kind, EventKind::Access(access) if access != closed) {
            event.paths.iter().filter_map(|path| path.parent()).for_each(|dir| self.wake(dir));
        }
    }

    /// Keeps the system's watches in step with the subscriptions, until there are none.
    fn run(self: Arc<Self>) {
        let hub = self.clone();
        let mut watcher =
            notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                event.iter().for_each(|event| hub.on_event(event));
            })
            .ok();
        let mut watched: HashMap<PathBuf, u64> = HashMap::new();
        let mut woken = Instant::now();
        loop {
            let dirs: Vec<PathBuf> = {
                let mut state = self.state.lock();
                (state.stale, state.running) = (false, !state.wakes.is_empty());
                if !state.running {
                    return;
                }
                state.wakes.keys().cloned().collect()
            };
            let inodes: HashMap<_, _> =
                dirs.iter().filter_map(|dir| Some((dir, dir.metadata().ok()?.ino()))).collect();
            let wake_all = woken.elapsed() >= SAFETY_INTERVAL;
            if wake_all {
                woken = Instant::now();
            }
            if let Some(watcher) = &mut watcher {
                for (dir, _) in watched.extract_if(|dir, inode| inodes.get(dir) != Some(inode)) {
                    // The system drops the watch of a deleted directory by itself.
                    let _ = watcher.unwatch(&dir);
                }
            }
            for dir in &dirs {
                let polled = !watched.contains_key(dir);
                // A new directory can have the old one's inode number, so renew each watch in time.
                if (polled || wake_all)
                    && let (Some(watcher), Some(&inode)) = (&mut watcher, inodes.get(dir))
                    && watcher.watch(dir, RecursiveMode::NonRecursive).is_ok()
                {
                    watched.insert(dir.clone(), inode);
                }
                if polled || wake_all {
                    self.wake(dir);
                }
            }
            let pause = if watched.len() < dirs.len() { POLL_INTERVAL } else { SAFETY_INTERVAL };
            self.changed.wait_while_for(&mut self.state.lock(), |state| !state.stale, pause);
        }
    }
}
