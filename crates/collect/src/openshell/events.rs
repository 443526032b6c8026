//! Events that have no cursors. Each watch replays the last 50, and their times say nothing: they
//! are whole seconds, may step back, and may be missing. So a replay is held until it is over, and
//! then compared with the latest events stored.

use std::time::{Duration, Instant};

use tailspool_openshell::micros;
use tailspool_openshell::v1::PlatformEvent;

use super::checkpoint::EventPosition;
use super::gateway::TAIL;
use crate::overlap::{Fingerprint, Latest};

/// A watch does not say when its replay is over. It sends it at once, and is given this long.
pub(super) const REPLAY: Duration = Duration::from_secs(2);
/// After that time, what has arrived is still read.
pub(super) const LAST_LOOK: Duration = Duration::from_millis(100);

pub(super) struct Replay {
    position: EventPosition,
    held: Vec<PlatformEvent>,
    /// From the watch's first message.
    deadline: Option<Instant>,
}

pub(super) struct Resolved {
    /// Events may be lost before the new ones.
    pub gap: bool,
    pub stored: Latest,
    pub new: Vec<PlatformEvent>,
}

impl Replay {
    /// None at the start, where all is new.
    pub fn after(position: &EventPosition) -> Option<Self> {
        let replay = || Self { position: position.clone(), held: Vec::new(), deadline: None };
        (*position != EventPosition::Start).then(replay)
    }

    pub fn begin(&mut self) {
        self.deadline.get_or_insert_with(|| Instant::now() + REPLAY);
    }

    pub fn has_begun(&self) -> bool {
        self.deadline.is_some()
    }

    pub fn hold(&mut self, event: PlatformEvent) {
        self.held.push(event);
    }

    /// The replay is over if nothing comes for this long.
    pub fn timeout(&self) -> Option<Duration> {
        Some(self.deadline?.saturating_duration_since(Instant::now()).max(LAST_LOOK))
    }

    /// Whether no event that is stored can be still to come.
    pub fn is_complete(&self) -> bool {
        self.held.len() >= TAIL as usize
            || match &self.position {
                EventPosition::Start => true,
                EventPosition::Latest(latest) => latest.is_reached_by(&self.marks(mark)),
                EventPosition::After(last) => last.is_reached_by(&self.marks(short_mark)),
            }
    }

    pub fn resolve(self) -> Resolved {
        let marks = self.marks(mark);
        let (mut stored, gap) = match &self.position {
            EventPosition::Start => (Latest::default(), false),
            EventPosition::Latest(latest) => (latest.clone(), false),
            EventPosition::After(last) => {
                let end = last.end_in(&self.marks(short_mark));
                (Latest::from_iter(marks[..end.unwrap_or(0)].iter().copied()), end.is_none())
            }
        };
        let unseen = stored.resolve(&marks);
        let events = self.held.into_iter().zip(unseen.is_new);
        let new = events.filter_map(|(event, is_new)| is_new.then_some(event)).collect();
        Resolved { gap: gap || unseen.gap, stored, new }
    }

    fn marks(&self, mark: fn(&PlatformEvent) -> Fingerprint) -> Vec<Fingerprint> {
        self.held.iter().map(mark).collect()
    }
}

pub(super) fn mark(event: &PlatformEvent) -> Fingerprint {
    fingerprint(event, event.metadata.iter().flat_map(|(key, value)| [key, value]))
}

/// As version 0.1.0 made it, without the metadata.
fn short_mark(event: &PlatformEvent) -> Fingerprint {
    fingerprint(event, [])
}

fn fingerprint<'a>(
    event: &'a PlatformEvent,
    more: impl IntoIterator<Item = &'a String>,
) -> Fingerprint {
    let parts = [&event.source, &event.reason, &event.message].into_iter().chain(more);
    let time = micros(event.event_time, event.timestamp_ms).unwrap_or_default();
    Fingerprint::new(time.saturating_mul(1000), &Vec::from_iter(parts.map(String::as_bytes)))
}
