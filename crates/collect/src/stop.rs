//! A request to stop, which threads and async tasks can both wait for. It is never taken back.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Clone, Default)]
pub struct Stop(Arc<(Mutex<StopState>, Condvar)>);

#[derive(Default)]
struct StopState {
    requested: bool,
    callbacks: Vec<Box<dyn FnOnce() + Send>>,
}

impl Stop {
    pub fn request(&self) {
        let requested = StopState { requested: true, callbacks: Vec::new() };
        let StopState { callbacks, .. } = std::mem::replace(&mut *self.0.0.lock(), requested);
        self.0.1.notify_all();
        callbacks.into_iter().for_each(|callback| callback());
    }

    pub fn is_requested(&self) -> bool {
        self.0.0.lock().requested
    }

    /// Sleeps, and says whether a request cut the sleep short.
    pub fn sleep(&self, duration: Duration) -> bool {
        let mut state = self.0.0.lock();
        self.0.1.wait_while_for(&mut state, |state| !state.requested, duration);
        state.requested
    }

    /// Calls back at the request, or now if it has been made. The callback is kept until then.
    pub fn on_request(&self, callback: impl FnOnce() + Send + 'static) {
        let mut state = self.0.0.lock();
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
        let token = tokio_util::sync::CancellationToken::new();
        let guard = token.clone().drop_guard();
        self.on_request(|| drop(guard));
        token
    }
}
