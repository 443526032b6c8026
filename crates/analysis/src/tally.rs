//! Counts texts by a key, in bounded memory.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::AddAssign;

use tailspool_common::{clip, shorten};
use tailspool_journal::Micros;
use tailspool_parse::failure::fingerprint;

use crate::Failed;
use crate::summary::{Group, MAX_LINE_BYTES};

const MAX_GROUPS: usize = 4096;

#[derive(Clone, Default)]
pub(crate) struct Tally {
    groups: HashMap<u64, Group>,
    /// Groups that were let go. If one comes back, its count starts again.
    pub dropped: u64,
    /// Each error since the log was last emptied, if that is wanted.
    pub log: Option<Vec<Failed>>,
}

impl Tally {
    pub fn add(&mut self, key: u64, seq: u64, text: impl FnOnce() -> String) {
        let first = || Group { text: text(), count: 0, seq, last_seq: seq };
        let group = self.groups.entry(key).or_insert_with(first);
        group.count += 1;
        group.seq = group.seq.min(seq);
        group.last_seq = group.last_seq.max(seq);
        self.thin();
    }

    /// Errors of one kind count together.
    pub fn add_by_fingerprint(&mut self, seq: u64, text: String) {
        self.add_earlier(seq, None, text);
    }

    /// The same for an error that has waited, with the time at which it was recorded.
    pub fn add_earlier(&mut self, seq: u64, time: Option<Micros>, mut text: String) {
        let kind = fingerprint(&text);
        if let Some(log) = &mut self.log {
            log.push(Failed {
                tool: None,
                text: clip(&text, MAX_LINE_BYTES).into(),
                kind,
                seq,
                time,
            });
        }
        self.add(kind, seq, || {
            shorten(&mut text, MAX_LINE_BYTES);
            text.as_str().into()
        });
    }

    /// The latest and the commonest stay, and of equals the earliest.
    #[inline]
    fn thin(&mut self) {
        if self.groups.len() <= MAX_GROUPS {
            return;
        }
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

impl AddAssign for Tally {
    fn add_assign(&mut self, later: Self) {
        self.dropped += later.dropped;
        for (key, more) in later.groups {
            let group = self.groups.entry(key).or_insert(Group { count: 0, ..more });
            group.count += more.count;
            group.last_seq = more.last_seq;
        }
        self.thin();
    }
}
