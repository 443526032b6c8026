//! Counts the occurrences of one read's latest lines, in bounded memory.
//!
//! Every line of the read that is stamped after `forgotten` is remembered.

use std::collections::{HashMap, VecDeque};

use super::{Fingerprint, Nanos};

/// Lines are remembered for this long, within the two counts below.
const SPAN: Nanos = 2_000_000_000;
const FEWEST: usize = 128;
const MOST: usize = 50_000;

#[derive(Debug, Default)]
pub(super) struct Recent {
    counts: HashMap<Fingerprint, u64>,
    oldest_first: VecDeque<(Nanos, Fingerprint)>,
    forgotten: Option<Nanos>,
}

impl Recent {
    /// Which occurrence of the line this is, from 1.
    pub fn count(&mut self, time: Nanos, mark: Fingerprint) -> u64 {
        let count = *self.counts.entry(mark).and_modify(|count| *count += 1).or_insert(1);
        if count == 1 {
            self.oldest_first.push_back((time, mark));
            self.forget_before(time.saturating_sub(SPAN));
        }
        count
    }

    pub fn is_certainly_new(&self, time: Nanos, mark: Fingerprint) -> bool {
        Some(time) > self.forgotten && !self.counts.contains_key(&mark)
    }

    fn forget_before(&mut self, limit: Nanos) {
        while let Some(&(time, mark)) = self.oldest_first.front() {
            let len = self.oldest_first.len();
            if len <= FEWEST || (len <= MOST && time >= limit) {
                break;
            }
            self.oldest_first.pop_front();
            self.counts.remove(&mark);
            self.forgotten = self.forgotten.max(Some(time));
        }
        // A burst must not cost its memory for good.
        if self.oldest_first.capacity() > 8 * self.oldest_first.len().max(FEWEST) {
            self.oldest_first.shrink_to_fit();
            self.counts.shrink_to_fit();
        }
    }
}
