//! Why requests go unanswered, where NATS has said so on this connection or in refusing a new one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::Event;
use parking_lot::Mutex;

/// A subscription is refused only once, and a start keeps trying for half of this.
const HOLDS_FOR: Duration = Duration::from_secs(60);

const NOT_PERMITTED: &str = "the NATS user lacks a permission; let it publish to tailspool.> and \
                             $JS.API.>, and subscribe to tailspool.wake.> and _INBOX.>";
const NOT_ADMITTED: &str = "NATS no longer accepts the user's password or credentials; start \
                            tailspool again with new ones";
const NOT_TRUSTED: &str =
    "TLS with NATS fails; check nats.tls_ca, tls_cert and tls_key in the config file";

#[derive(Clone, Default)]
pub(super) struct ConnectionErrors(Arc<Mutex<Option<(Instant, &'static str)>>>);

impl ConnectionErrors {
    pub fn record(&self, event: &Event) {
        let said = event.to_string().to_lowercase();
        match event {
            Event::Connected | Event::Disconnected => *self.0.lock() = None,
            _ if said.contains("permissions violation") => self.note(NOT_PERMITTED),
            _ if said.contains("authorization violation") => self.note(NOT_ADMITTED),
            _ if said.contains("certificate") => self.note(NOT_TRUSTED),
            _ => {}
        }
    }

    pub fn note(&self, complaint: &'static str) {
        *self.0.lock() = Some((Instant::now(), complaint));
    }

    pub fn latest(&self) -> Option<&'static str> {
        self.0.lock().filter(|(at, _)| at.elapsed() < HOLDS_FOR).map(|(_, complaint)| complaint)
    }
}
