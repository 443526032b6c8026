//! Finds the places where a probe should look, by their first four bytes in any case.
//!
//! Every second position is looked up in a hash table, by three bytes: the first three of a trigger
//! that starts there, or the last three of one that starts just before. This serves any number of
//! triggers and is built in microseconds. The SIMD searchers of `aho-corasick` stop at 64 literals
//! and need a lowercased copy; there are hundreds here, and known values add more while we run.

use crate::find::Probe;

pub const GRAM_LEN: usize = 4;
const FILTER_LEN: usize = 1 << 16;
const BUCKETS: usize = 1 << 12;
const BLOCK_LEN: usize = 2 * u64::BITS as usize;

struct Trigger {
    gram: u32,
    probe: Probe,
}

pub struct Triggers {
    /// 1 for the first and the last three bytes of each trigger.
    coarse: Box<[u8; FILTER_LEN]>,
    /// A bit for all four, which weeds out most of what `coarse` lets by.
    fine: Box<[u64; FILTER_LEN / 64]>,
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
        let (mut coarse, mut fine) = (Box::new([0; FILTER_LEN]), Box::new([0; FILTER_LEN / 64]));
        let mut triggers: Vec<_> =
            self.0.iter().map(|&(bytes, probe)| Trigger { gram: gram(&bytes, 0), probe }).collect();
        triggers.sort_unstable_by_key(|trigger| bucket(trigger.gram));
        let mut bucket_starts = vec![0; BUCKETS + 1];
        for trigger in &triggers {
            coarse[coarse_slot(trigger.gram)] = 1;
            coarse[coarse_slot(trigger.gram >> 8)] = 1;
            fine[slot(trigger.gram) / 64] |= 1 << (slot(trigger.gram) % 64);
            bucket_starts[bucket(trigger.gram) + 1] += 1;
        }
        for index in 0..BUCKETS {
            bucket_starts[index + 1] += bucket_starts[index];
        }
        let mut openings = self.0;
        openings.retain(|(_, probe)| probe.masks_its_trigger());
        openings.sort_unstable_by_key(|&(bytes, _)| bytes);
        Triggers { coarse, fine, triggers, bucket_starts, openings }
    }
}

impl Triggers {
    /// Calls `found` for each trigger from `start` on, in order, and returns the first position
    /// that is too near the end to tell.
    #[inline]
    pub fn scan(&self, text: &[u8], start: usize, mut found: impl FnMut(usize, Probe)) -> usize {
        let mut check = |at: usize| {
            let gram = gram(text, at);
            if self.fine[slot(gram) / 64] >> (slot(gram) % 64) & 1 != 0 {
                self.report(gram, at, &mut found);
            }
        };
        let mut at = start;
        while let Some(block) = text[at..].first_chunk::<{ BLOCK_LEN + GRAM_LEN }>() {
            let mut hits = self.sample(block);
            while hits != 0 {
                let pair = at + 2 * hits.trailing_zeros() as usize;
                check(pair);
                check(pair + 1);
                hits &= hits - 1;
            }
            at += BLOCK_LEN;
        }
        while at + GRAM_LEN <= text.len() {
            check(at);
            at += 1;
        }
        at
    }

    /// A bit for each pair of positions in the block at which a trigger may start. It has no
    /// branch, so that the processor overlaps the look-ups.
    #[inline(always)]
    fn sample(&self, block: &[u8; BLOCK_LEN + GRAM_LEN]) -> u64 {
        let mut hits = 0;
        for group in 0..4 {
            let mut bits = 0;
            for pair in (group * 16..group * 16 + 16).rev() {
                bits = bits * 2 + u64::from(self.coarse[coarse_slot(gram(block, 2 * pair + 1))]);
            }
            hits |= bits << (group * 16);
        }
        hits
    }

    #[inline(never)]
    fn report(&self, gram: u32, at: usize, found: &mut impl FnMut(usize, Probe)) {
        let range = &self.bucket_starts[bucket(gram)..];
        for trigger in &self.triggers[range[0] as usize..range[1] as usize] {
            if trigger.gram == gram {
                found(at, trigger.probe);
            }
        }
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
    text[at..].first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes)) | 0x2020_2020
}

#[inline(always)]
fn slot(gram: u32) -> usize {
    (gram.wrapping_mul(0x9e37_79b1) >> 16) as usize
}

/// A hash of the gram's first three bytes: the factor's zero byte shifts out the fourth.
#[inline(always)]
fn coarse_slot(gram: u32) -> usize {
    (gram.wrapping_mul(0x2c9d_2700) >> 16) as usize
}

#[inline(always)]
fn bucket(gram: u32) -> usize {
    slot(gram) % BUCKETS
}
