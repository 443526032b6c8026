//! What a stream's telemetry has told so far, in bounded memory.

use std::hash::Hash;

use tailspool_common::{Recent, key_of};
use tailspool_journal::Micros;

use super::Telemetry;
use crate::agents::TurnResult;
use crate::json::Text;

const REMEMBERED: usize = 50_000;
const MAX_OPEN_CALLS: usize = 256;
const MAX_FAILURE_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Memory {
    told: Recent<(), REMEMBERED>,
    /// How often events have told each thing, and how often spans have.
    tellings: Recent<[u32; 2], REMEMBERED>,
    /// Of calls whose own span is yet to come.
    pub failures: Recent<Text<'static>, MAX_FAILURE_BYTES>,
    pub turn: TurnClock,
}

/// One occurrence of something that an event and a span may both tell.
pub struct Occurrence {
    /// The same for both.
    pub key: u64,
    pub is_new: bool,
}

/// How the latest turn stands by the agent's clock, in whatever order its records come.
#[derive(Clone, Default)]
pub struct TurnClock {
    worked: Micros,
    ended: Option<(Micros, TurnResult)>,
    open_calls: Vec<u64>,
}

impl Memory {
    /// Remembers a thing, and says whether it is new.
    pub fn is_new(&mut self, thing: impl Hash) -> bool {
        self.told.is_new(key_of(thing))
    }

    pub fn note(&mut self, thing: impl Hash) {
        self.is_new(thing);
    }

    pub fn has(&mut self, thing: impl Hash) -> bool {
        self.told.get_mut(key_of(thing)).is_some()
    }

    /// For what has no id: the nth event that tells of it is taken for the nth span that does.
    pub fn occurrence(&mut self, teller: &Telemetry<'_>, thing: impl Hash) -> Occurrence {
        let thing = key_of(thing);
        let counts = self.tellings.get_or_default(thing);
        let own = usize::from(teller.is_span());
        counts[own] = counts[own].saturating_add(1);
        Occurrence { key: key_of((thing, counts[own])), is_new: counts[own] > counts[1 - own] }
    }
}

impl TurnClock {
    /// Calls that were left open belong to an earlier turn.
    pub fn start(&mut self, time: Micros) {
        self.open_calls.clear();
        self.work(time);
    }

    pub fn work(&mut self, time: Micros) {
        self.worked = self.worked.max(time);
    }

    pub fn open_call(&mut self, id: Option<&str>) {
        if self.open_calls.len() < MAX_OPEN_CALLS {
            self.open_calls.push(key_of(id));
        }
    }

    pub fn close_call(&mut self, id: Option<&str>, time: Micros) {
        self.open_calls.retain(|&open| open != key_of(id));
        self.work(time);
    }

    /// The model has answered, or failed to. That ends the turn, unless more work follows.
    pub fn answer(&mut self, time: Micros, failure: Option<&Text<'_>>) {
        if self.ended.as_ref().is_none_or(|(earlier, _)| *earlier <= time) {
            let failure = failure.map(|text| text.decode(1024).into_owned());
            self.ended = Some((time, failure.map_or(TurnResult::Success, TurnResult::Failure)));
        }
    }

    pub(super) fn result(&self) -> Option<TurnResult> {
        let (time, result) = self.ended.as_ref()?;
        let is_waiting = *result == TurnResult::Success && !self.open_calls.is_empty();
        (*time >= self.worked && !is_waiting).then(|| result.clone())
    }
}
