//! Records events from a thread that may outlive the borrow of its [`Recorder`](crate::Recorder).

use std::sync::Arc;
use std::time::{Duration, Instant};

use tailspool_mask::Rules;

use crate::Event;
use crate::queue::{Queue, Slot};

#[derive(Clone)]
pub struct EventSource {
    pub(crate) queue: Arc<Queue>,
    pub(crate) slot: Slot,
    pub(crate) rules: Arc<Rules>,
}

impl EventSource {
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn record(&self, event: Event) {
        event.record(&self.rules, &self.queue, self.slot, false);
        self.queue.ran_dry();
    }

    /// Marks it as content, whatever its fields are called.
    pub fn record_content(&self, event: Event) {
        event.record(&self.rules, &self.queue, self.slot, true);
        self.queue.ran_dry();
    }

    /// Waits until the recorder has taken a record, or is closing.
    pub fn await_first_record(&self, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        let mut state = self.queue.state.lock();
        while state.queued == 0
            && !state.closing
            && !self.queue.progress.wait_until(&mut state, deadline).timed_out()
        {}
    }
}
