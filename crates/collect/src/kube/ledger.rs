//! A stream's checkpoint for all but its containers: which pod it is on, and which of Kubernetes'
//! events it holds. Its size is bounded however many pods and events there are.

use serde::{Deserialize, Serialize};

use crate::overlap::Nanos;

pub(super) const KEY: &str = "kube";
const MAX_EARLIER: usize = 16;
const MAX_EVENTS: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// A digest of the API server's address.
    pub cluster: u64,
    /// Empty before the first pod.
    pub uid: String,
    pub stage: Stage,
    /// The pods that had this name before. Their files can outlast them.
    earlier: Vec<String>,
    /// Each Event's latest time, count and id.
    events: Vec<(Nanos, i32, u64)>,
    /// Events up to this time that are not listed count as stored.
    forgotten: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    Open,
    /// All its lines are stored.
    Finished,
    #[default]
    Deleted,
}

impl Ledger {
    pub fn begin(&mut self, cluster: u64, uid: &str) {
        let last = std::mem::replace(&mut self.uid, uid.into());
        self.earlier.extend(Some(last).filter(|last| !last.is_empty()));
        self.earlier.drain(..self.earlier.len().saturating_sub(MAX_EARLIER));
        (self.cluster, self.stage) = (cluster, Stage::Open);
    }

    pub fn had(&self, uid: &str) -> bool {
        self.earlier.iter().any(|earlier| earlier == uid)
    }

    /// Notes an Event, and says whether this state of it is new.
    pub fn admit(&mut self, id: u64, time: Nanos, count: i32) -> bool {
        match self.events.iter_mut().find(|(.., known)| *known == id) {
            Some(known) if (known.0, known.1) >= (time, count) => return false,
            Some(known) => *known = (time, count, id),
            None if Some(time) <= self.forgotten => return false,
            None => self.events.push((time, count, id)),
        }
        if self.events.len() > MAX_EVENTS {
            self.events.sort_unstable();
            self.forgotten = Some(self.events.remove(0).0);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_of_an_event_is_admitted_once_however_many_there_are() {
        let mut ledger = Ledger::default();
        assert!((0..500).all(|id| ledger.admit(id, id as Nanos, 1)));
        assert!((0..500).all(|id| !ledger.admit(id, id as Nanos, 1)));
        assert_eq!(ledger.events.len(), MAX_EVENTS);
        assert!(ledger.admit(499, 499, 2), "a higher count");
        assert!(ledger.admit(499, 600, 2), "a count that has stalled");
        assert!(ledger.admit(0, 601, 2), "a repeat of a forgotten one");
        assert!(!ledger.admit(499, 499, 2));
    }
}
