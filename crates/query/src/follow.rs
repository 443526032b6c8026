//! Following: read to the end, sleep until a stream changes, and do the same again.
//!
//! No change is missed, since a wake-up that comes during a pass is kept for the next sleep.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tailspool_journal::{Store, StreamName, Watch};

/// A writer's death may change no file, so nothing is sure to wake a follower for it.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Follower {
    wakeup: Wakeup,
    watches: Mutex<BTreeMap<StreamName, Watch>>,
}

impl Follower {
    /// From now on a change of the stream, which need not exist yet, starts a pass. Call it before
    /// reading; a second call does nothing.
    pub fn watch(&self, store: &dyn Store, name: &StreamName) {
        let mut watches = self.watches.lock();
        if !watches.contains_key(name) {
            watches.insert(name.clone(), store.watch(name, self.waker()));
        }
    }

    /// Starts a pass, from any thread.
    pub fn waker(&self) -> Arc<dyn Fn() + Send + Sync> {
        self.wakeup.waker()
    }

    /// Sleeps until the next pass is due: after a change, or after this long.
    pub fn wait(&self, at_most: Duration) {
        self.wakeup.wait(at_most.min(LONGEST_SLEEP));
    }
}

/// Where a [`Follower`] sleeps, or a scheduler that decides by itself what to read next.
#[derive(Clone, Default)]
pub struct Wakeup(Arc<(Mutex<bool>, Condvar)>);

impl Wakeup {
    /// For [`Store::watch`].
    pub fn waker(&self) -> Arc<dyn Fn() + Send + Sync> {
        let shared = self.0.clone();
        Arc::new(move || {
            *shared.0.lock() = true;
            shared.1.notify_one();
        })
    }

    pub fn wait(&self, at_most: Duration) {
        let mut woken = self.0.0.lock();
        self.0.1.wait_while_for(&mut woken, |woken| !*woken, at_most);
        *woken = false;
    }
}
