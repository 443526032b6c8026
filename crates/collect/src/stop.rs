//! A request to stop, which threads and async tasks can both wait for. It is never taken back.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Clone, Default)]
pub struct Stop {
    shared: Arc<Shared>,
    #[cfg(any(feature = "docker", feature = "kubernetes", feature = "openshell"))]
    token: tokio_util::sync::CancellationToken,
}

#[derive(Default)]
struct Shared {
    state: Mutex<StopState>,
    changed: Condvar,
}

#[derive(Default)]
struct StopState {
    requested: bool,
    callbacks: Vec<Box<dyn FnOnce() + Send>>,
}

impl Stop {
    pub fn request(&self) {
        let callbacks = {
            let mut state = self.shared.state.lock();
            state.requested = true;
            std::mem::take(&mut state.callbacks)
        };
        self.shared.changed.notify_all();
        #[cfg(any(feature = "docker", feature = "kubernetes", feature = "openshell"))]
        self.token.cancel();
        callbacks.into_iter().for_each(|callback| callback());
    }

    pub fn is_requested(&self) -> bool {
        self.shared.state.lock().requested
    }

    /// Sleeps, and says whether a request cut the sleep short.
    pub fn sleep(&self, duration: Duration) -> bool {
        let mut state = self.shared.state.lock();
        self.shared.changed.wait_while_for(&mut state, |state| !state.requested, duration);
        state.requested
    }

    /// Calls back at the request, or now if it has been made. The callback is kept until then.
    pub fn on_request(&self, callback: impl FnOnce() + Send + 'static) {
        let mut state = self.shared.state.lock();
        if state.requested {
            drop(state);
            callback();
        } else {
            state.callbacks.push(Box::new(callback));
        }
    }

    /// Is cancelled at the request. Cancelling it does not make one.
    #[cfg(any(feature = "docker", feature = "kubernetes", feature = "openshell"))]
    pub fn token(&self) -> tokio_util::sync::CancellationToken {
        self.token.child_token()
    }
}
