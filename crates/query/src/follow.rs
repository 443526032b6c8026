//! Following: read to the end, sleep until a stream changes, and do the same again.
//!
//! No change is missed, since a wake-up that comes during a pass is kept for the next sleep.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tailspool_journal::{Store, StreamName, Watch};

/// A writer's death may change no file, so nothing is sure to wake a follower for it.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// Where every thread that follows a store sleeps.
#[derive(Default)]
pub struct Follower {
    wakeup: Arc<(Mutex<bool>, Condvar)>,
    /// Each with whether its stream has changed.
    watches: Mutex<BTreeMap<StreamName, (Watch, Arc<AtomicBool>)>>,
}

impl Follower {
    /// From now on a change of the stream, which need not exist yet, starts a pass. Call it before
    /// reading; a second call does nothing.
    pub fn watch(&self, store: &dyn Store, name: &StreamName) {
        self.watches.lock().entry(name.clone()).or_insert_with(|| {
            let (changed, wake) = (Arc::<AtomicBool>::default(), self.waker());
            let flag = changed.clone();
            let on_change = move || {
                flag.store(true, Relaxed);
                wake();
            };
            (store.watch(name, Arc::new(on_change)), changed)
        });
    }

    pub fn unwatch(&self, name: &StreamName) {
        self.watches.lock().remove(name);
    }

    /// Whether a watched stream has changed since this was last asked.
    pub fn take_change(&self, name: &StreamName) -> bool {
        self.watches.lock().get(name).is_some_and(|(_, changed)| changed.swap(false, Relaxed))
    }

    /// Starts a pass, from any thread.
    pub fn waker(&self) -> Arc<dyn Fn() + Send + Sync> {
        let shared = self.wakeup.clone();
        Arc::new(move || {
            *shared.0.lock() = true;
            shared.1.notify_one();
        })
    }

    /// Sleeps until the next pass is due: after a change, or after this long.
    pub fn wait(&self, at_most: Duration) {
        self.wait_for_change(at_most.min(LONGEST_SLEEP));
    }

    /// The same, for a caller that looks after its live streams by itself.
    pub fn wait_for_change(&self, at_most: Duration) {
        let mut woken = self.wakeup.0.lock();
        self.wakeup.1.wait_while_for(&mut woken, |woken| !*woken, at_most);
        *woken = false;
    }
}
