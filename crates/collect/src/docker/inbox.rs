//! Carries events from the watcher to one follower. The follower closes it only when it is empty,
//! so an event is either taken or refused, and then goes to a new follower.

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::lifecycle::Event;

pub(super) struct Inbox {
    /// None once closed.
    events: Mutex<Option<Vec<Event>>>,
    filled: Notify,
}

impl Inbox {
    pub fn new(events: Vec<Event>) -> Self {
        Self { events: Mutex::new(Some(events)), filled: Notify::new() }
    }

    /// Gives the events back if it is closed.
    pub fn deliver(&self, events: Vec<Event>) -> Result<(), Vec<Event>> {
        match &mut *self.events.lock() {
            Some(waiting) => waiting.extend(events),
            None => return Err(events),
        }
        self.filled.notify_one();
        Ok(())
    }

    pub fn take(&self) -> Vec<Event> {
        self.events.lock().as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub async fn filled(&self) {
        self.filled.notified().await;
    }

    pub fn close_if_empty(&self) -> bool {
        let mut events = self.events.lock();
        events.take_if(|events| events.is_empty());
        events.is_none()
    }

    pub fn close(&self) {
        *self.events.lock() = None;
    }
}
