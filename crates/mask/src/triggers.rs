//! Finds the places where a probe should look, by their first four bytes in any case.
//!
//! One hash look-up for each byte of input serves any number of triggers, and the table is built
//! in microseconds. The SIMD searchers of `aho-corasick` stop at 64 literals and need a
//! lowercased copy; there are hundreds here, and known values add more while we run.

use crate::find::Probe;

pub const GRAM_LEN: usize = 4;
const FILTER_LEN: usize = 1 << 16;
const BUCKETS: usize = 1 << 10;
/// Positions tested between two branches.
const BATCH: usize = 8;

struct Trigger {
    gram: u32,
    probe: Probe,
}

pub struct Triggers {
    filter: Box<[u8; FILTER_LEN]>,
    /// Ordered by bucket.
    triggers: Vec<Trigger>,
    bucket_starts: Vec<u32>,
    /// The starts of secrets that are masked from their trigger on, sorted.
    openings: Vec<([u8; GRAM_LEN], Probe)>,
}

/// Collects triggers.
#[derive(Default)]
pub struct TriggerList(Vec<([u8; GRAM_LEN], Probe)>);

impl TriggerList {
    /// Starts `probe` wherever the first four bytes of `literal` stand. A literal of three
    /// bytes must be followed by a letter, a digit, `-` or `_`.
    pub fn add(&mut self, literal: &[u8], probe: Probe) {
        match *literal {
            [a, b, c, d, ..] => self.0.push(([a, b, c, d], probe)),
            [_, _, _] => self.add_before(literal, b"abcdefghijklmnopqrstuvwxyz0123456789-_", probe),
            _ => debug_assert!(false, "a trigger needs three bytes"),
        }
    }

    /// Starts `probe` wherever three bytes stand before one of `followers`.
    pub fn add_before(&mut self, literal: &[u8], followers: &[u8], probe: Probe) {
        if let [a, b, c] = *literal {
            self.0.extend(followers.iter().map(|&d| ([a, b, c, d], probe)));
        }
    }

    pub fn build(self) -> Triggers {
        let mut filter = Box::new([0; FILTER_LEN]);
        let mut triggers: Vec<_> =
            self.0.iter().map(|&(bytes, probe)| Trigger { gram: gram(&bytes, 0), probe }).collect();
        triggers.sort_unstable_by_key(|trigger| bucket(trigger.gram));
        let mut bucket_starts = vec![0; BUCKETS + 1];
        for trigger in &triggers {
            filter[slot(trigger.gram)] = 1;
            bucket_starts[bucket(trigger.gram) + 1] += 1;
        }
        for index in 0..BUCKETS {
            bucket_starts[index + 1] += bucket_starts[index];
        }
        let mut openings = self.0;
        openings.retain(|(_, probe)| probe.masks_its_trigger());
        openings.sort_unstable_by_key(|&(bytes, _)| bytes);
        Triggers { filter, triggers, bucket_starts, openings }
    }
}

impl Triggers {
    /// Calls `found` for each trigger from `start` on, in order, and returns the first position
    /// that is too near the end to tell.
    #[inline]
    pub fn scan(&self, text: &[u8], start: usize, mut found: impl FnMut(usize, Probe)) -> usize {
        let mut report = |at: usize| {
            let gram = gram(text, at);
            let range = &self.bucket_starts[bucket(gram)..];
            for trigger in &self.triggers[range[0] as usize..range[1] as usize] {
                if trigger.gram == gram {
                    found(at, trigger.probe);
                }
            }
        };
        let mut at = start;
        while let Some(block) = text[at..].first_chunk::<{ BATCH * BATCH + GRAM_LEN - 1 }>() {
            let mut hits = 0u64;
            for batch in 0..BATCH {
                let mut bits = 0u64;
                for offset in (0..BATCH).rev() {
                    bits = bits * 2
                        + u64::from(self.filter[slot(gram(block, batch * BATCH + offset))]);
                }
                hits |= bits << (batch * BATCH);
            }
            while hits != 0 {
                report(at + hits.trailing_zeros() as usize);
                hits &= hits - 1;
            }
            at += BATCH * BATCH;
        }
        while at + GRAM_LEN <= text.len() {
            if self.filter[slot(gram(text, at))] != 0 {
                report(at);
            }
            at += 1;
        }
        at
    }

    /// The probes that would mask `ending`, which is too short to scan, if the right bytes came.
    pub fn opened_by(&self, ending: &[u8]) -> impl Iterator<Item = Probe> {
        let first = self.openings.partition_point(|(bytes, _)| &bytes[..] < ending);
        let openings = self.openings[first..].iter();
        openings.take_while(move |(bytes, _)| bytes.starts_with(ending)).map(|&(_, probe)| probe)
    }
}

/// Four bytes, with letters lowercased. Some punctuation falls together too; probes check.
#[inline(always)]
fn gram(text: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([text[at], text[at + 1], text[at + 2], text[at + 3]]) | 0x2020_2020
}

#[inline(always)]
fn slot(gram: u32) -> usize {
    (gram.wrapping_mul(0x9e37_79b1) >> 16) as usize
}

#[inline(always)]
fn bucket(gram: u32) -> usize {
    slot(gram) % BUCKETS
}
