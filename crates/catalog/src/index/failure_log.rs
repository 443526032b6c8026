//! A run's failures by kind, with when each was seen, in bounded memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tailspool_common::key_of;
use tailspool_journal::Micros;

use crate::FailureKind;
use crate::entry::{Failures, Sighting, spanning};

const MAX_GROUPS: usize = 1024;
/// Of one group. Past it older ones are joined, and the latest stay exact.
const MAX_SIGHTINGS: usize = 64;

#[derive(Clone, Default)]
pub(super) struct FailureLog {
    pub groups: BTreeMap<u64, Failures>,
}

#[derive(Clone, Copy)]
pub(super) struct Failure<'a> {
    pub kind: FailureKind,
    pub tool: Option<&'a str>,
    /// Equal for texts that are alike.
    pub likeness: u64,
    pub text: &'a str,
    pub seq: u64,
    pub time: Micros,
}

impl Failure<'_> {
    /// Agents have different names for one tool, so a tool's name counts only if no text tells more.
    pub fn id(&self) -> u64 {
        key_of((self.kind, self.tool.filter(|_| self.text.is_empty()), self.likeness))
    }
}

impl FailureLog {
    pub fn add(&mut self, failure: Failure<'_>) {
        let (id, Failure { kind, tool, text, seq, time, .. }) = (failure.id(), failure);
        if self.groups.len() > MAX_GROUPS {
            self.thin();
        }
        let new = || {
            let tool = tool.map(Into::into);
            Failures { id, kind, tool, text: String::new(), sightings: Vec::new() }
        };
        let group = self.groups.entry(key_of((id, tool))).or_insert_with(new);
        text.clone_into(&mut group.text);
        group.sightings.push(Sighting { times: (time, time), count: 1, seq });
        if group.sightings.len() > MAX_SIGHTINGS {
            join_older(&mut group.sightings);
        }
    }

    /// The latest and the commonest stay.
    fn thin(&mut self) {
        let mut groups = Vec::from_iter(std::mem::take(&mut self.groups));
        groups.sort_by_key(|(_, group)| Reverse(group.sightings.last().map(|it| it.seq)));
        let count = |group: &Failures| group.sightings.iter().map(|it| it.count).sum::<u64>();
        groups[MAX_GROUPS / 4..].sort_by_cached_key(|(_, group)| Reverse(count(group)));
        self.groups.extend(groups.into_iter().take(MAX_GROUPS / 2));
    }
}

/// Joins the neighbours that span the least time for their age.
fn join_older(sightings: &mut Vec<Sighting>) {
    let now = sightings[sightings.len() - 1].times.1;
    for _ in 0..MAX_SIGHTINGS / 4 {
        let blur = |at: &usize| {
            let (first, last) = spanning(sightings[*at].times, sightings[at + 1].times);
            (u128::from(last.abs_diff(first)) << 16) / (u128::from(now.abs_diff(last)) + 1)
        };
        let at = (0..sightings.len() - MAX_SIGHTINGS / 4).min_by_key(blur).unwrap_or(0);
        let earlier = sightings.remove(at);
        sightings[at].times = spanning(earlier.times, sightings[at].times);
        sightings[at].count += earlier.count;
    }
}
