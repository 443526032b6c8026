//! Counts texts by a key, in bounded memory.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::report::Group;

const MAX_GROUPS: usize = 4096;

#[derive(Default)]
pub(super) struct Tally {
    groups: HashMap<u64, Group>,
    /// Groups that were let go. If one comes back, its count starts again.
    pub dropped: u64,
}

impl Tally {
    pub fn add(&mut self, key: u64, seq: u64, text: impl FnOnce() -> String) {
        let first = || Group { text: text(), count: 0, seq, last_seq: seq };
        let group = self.groups.entry(key).or_insert_with(first);
        (group.count, group.seq, group.last_seq) =
            (group.count + 1, group.seq.min(seq), group.last_seq.max(seq));
        if self.groups.len() > MAX_GROUPS {
            self.thin();
        }
    }

    /// The latest and the commonest stay, and of equals the earliest.
    fn thin(&mut self) {
        let mut groups = Vec::from_iter(self.groups.drain());
        groups.sort_unstable_by_key(|(key, group)| (Reverse(group.last_seq), *key));
        groups[MAX_GROUPS / 4..].sort_by_key(|(_, group)| (Reverse(group.count), group.seq));
        self.dropped += groups.drain(MAX_GROUPS / 2..).count() as u64;
        self.groups.extend(groups);
    }

    /// The commonest first.
    pub fn ranked(self) -> Vec<Group> {
        let mut groups = Vec::from_iter(self.groups.into_values());
        groups.sort_by(|a, b| (b.count, a.seq, &a.text).cmp(&(a.count, b.seq, &b.text)));
        groups
    }
}
