//! Where a follower sleeps. A wake-up that comes while it is reading is kept for its next wait.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Clone, Default)]
pub struct Wakeup(Arc<(Mutex<bool>, Condvar)>);

impl Wakeup {
    /// For [`tailspool_journal::Store::watch`].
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
