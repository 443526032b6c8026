//! Finds the places where a probe should look, by their first four bytes in any case.
//!
//! Every second position is looked up in a hash table, by three bytes: the first three of a trigger
//! that starts there, or the last three of one that starts just before. This serves any number of
//! triggers and is built in microseconds. The SIMD searchers of `aho-corasick` stop at 64 literals
//! and need a lowercased copy; there are hundreds here, and known values add more while we run.

use fearless_simd::{Level, dispatch};

use crate::controls::take_lowest;
use crate::find::Probe;

pub const GRAM_LEN: usize = 4;
const FILTER_LEN: usize = 1 << 16;
const BUCKETS: usize = 1 << 12;
/// The positions whose verdicts fill one word.
const BLOCK_LEN: usize = u64::BITS as usize;
/// The blocks that are hashed and looked up in one go.
const BATCH_BLOCKS: usize = 16;
const BATCH_LEN: usize = BATCH_BLOCKS * BLOCK_LEN;
/// Few blocks have more hits in the coarse filter.
const USUAL_HITS: usize = 6;

#[derive(Clone)]
struct Trigger {
    gram: u32,
    probe: Probe,
}

pub struct Triggers {
    /// For three bytes: bit 0 if a trigger ends with them, bit 1 if one starts with them.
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
        let mut bucket_starts = vec![0; BUCKETS + 1];
        for trigger in &triggers {
            let [a, b, c, d] = trigger.gram.to_le_bytes();
            coarse[usize::from(coarse_slot([b, c], [c, d]))] |= 1;
            coarse[usize::from(coarse_slot([a, b], [b, c]))] |= 2;
            fine[slot(trigger.gram) / 64] |= 1 << (slot(trigger.gram) % 64);
            bucket_starts[bucket(trigger.gram)] += 1;
        }
        // A counting sort, since every command waits for this. Each bucket fills from its end.
        for index in 0..BUCKETS {
            bucket_starts[index + 1] += bucket_starts[index];
        }
        for trigger in triggers.clone() {
            let start = &mut bucket_starts[bucket(trigger.gram)];
            *start -= 1;
            triggers[*start as usize] = trigger;
        }
        let mut openings = self.0;
        openings.retain(|(_, probe)| probe.masks_its_trigger());
        openings.sort_unstable_by_key(|&(bytes, _)| u32::from_be_bytes(bytes));
        Triggers { coarse, fine, triggers, bucket_starts, openings }
    }
}

impl Triggers {
    /// Calls `found` for each trigger from `start` on, in order, and returns the first position
    /// that is too near the end to tell.
    #[inline]
    pub fn scan(&self, text: &[u8], start: usize, mut found: impl FnMut(usize, Probe)) -> usize {
        let mut at = start;
        let level = Level::new();
        let mut sieve = None;
        while at + BLOCK_LEN + GRAM_LEN <= text.len() {
            let len = ((text.len() - at - GRAM_LEN) / BLOCK_LEN * BLOCK_LEN).min(BATCH_LEN);
            let batch = &text[at..at + len + GRAM_LEN];
            let sieve = sieve.get_or_insert_with(Sieve::new);
            let hits = dispatch!(level, _ => sieve.sift(&self.coarse, batch));
            for hits in hits.chunks(u64::BITS as usize) {
                let mut passed = self.passing(batch, hits);
                while passed != 0 {
                    self.report(text, at + usize::from(hits[take_lowest(&mut passed)]), &mut found);
                }
            }
            at += len;
        }
        while at + GRAM_LEN <= text.len() {
            if self.may_be(gram(text, at)) {
                self.report(text, at, &mut found);
            }
            at += 1;
        }
        at
    }

    /// A bit for each of the offsets that passes the fine filter. No look-up decides a branch.
    #[inline(always)]
    fn passing(&self, batch: &[u8], offsets: &[u16]) -> u64 {
        let may_be = |&offset| u64::from(self.may_be(gram(batch, usize::from(offset))));
        offsets.iter().rev().map(may_be).fold(0, |bits, bit| bits * 2 + bit)
    }

    #[inline(always)]
    fn may_be(&self, gram: u32) -> bool {
        self.fine[slot(gram) / 64] >> (slot(gram) % 64) & 1 != 0
    }

    #[inline(always)]
    fn report(&self, text: &[u8], at: usize, found: &mut impl FnMut(usize, Probe)) {
        let gram = gram(text, at);
        let range = &self.bucket_starts[bucket(gram)..];
        for trigger in &self.triggers[range[0] as usize..range[1] as usize] {
            if trigger.gram == gram {
                found(at, trigger.probe);
            }
        }
    }

    /// The probes that would mask `ending`, which is too short to scan, if the right bytes came.
    pub fn opened_by(&self, ending: &[u8]) -> impl Iterator<Item = Probe> {
        let least = u32::from_be_bytes(std::array::from_fn(|at| *ending.get(at).unwrap_or(&0)));
        let first = self.openings.partition_point(|&(bytes, _)| u32::from_be_bytes(bytes) < least);
        let openings = self.openings[first..].iter();
        openings.take_while(move |(bytes, _)| bytes.starts_with(ending)).map(|&(_, probe)| probe)
    }
}

/// The working memory of the coarse filter.
struct Sieve {
    slots: [[u16; BLOCK_LEN / 2]; BATCH_BLOCKS],
    blocks: [u64; BATCH_BLOCKS],
    hits: [u16; BATCH_LEN + USUAL_HITS],
}

impl Sieve {
    fn new() -> Sieve {
        Sieve { slots: [[0; _]; _], blocks: [0; _], hits: [0; _] }
    }

    /// The offsets in the batch's whole blocks that pass. Each step is a loop of its own, so that the
    /// first becomes vector instructions and no look-up decides a branch.
    #[inline(always)]
    fn sift(&mut self, coarse: &[u8; FILTER_LEN], batch: &[u8]) -> &[u16] {
        let fronts = batch[1..].as_chunks::<BLOCK_LEN>().0;
        let backs = batch[2..].as_chunks::<BLOCK_LEN>().0;
        for ((slots, fronts), backs) in self.slots.iter_mut().zip(fronts).zip(backs) {
            let (fronts, backs) = (fronts.as_chunks().0, backs.as_chunks().0);
            for (index, slot) in slots.iter_mut().enumerate() {
                *slot = coarse_slot(fronts[index], backs[index]);
            }
        }
        let blocks = &mut self.blocks[..backs.len()];
        for (bits, slots) in blocks.iter_mut().zip(&self.slots) {
            // Each pair is shifted by itself, since a running sum would make each wait for the last.
            let pair = |(index, &slot)| u64::from(coarse[usize::from(slot)]) << (2 * index);
            *bits = slots.iter().enumerate().map(pair).fold(0, |bits, pair| bits | pair);
        }
        let count = list_bits(blocks, &mut self.hits);
        &self.hits[..count]
    }
}

/// Lists the offsets of the set bits, and says how many they are. It writes a fixed number at a time,
/// since the end of a loop over each word's bits would be guessed wrong.
#[inline(always)]
fn list_bits(blocks: &[u64], offsets: &mut [u16]) -> usize {
    let mut count = 0;
    for (block, mut bits) in blocks.iter().copied().enumerate() {
        let mut next = count;
        count += bits.count_ones() as usize;
        loop {
            for offset in &mut offsets[next..][..USUAL_HITS] {
                *offset = (block * BLOCK_LEN) as u16 + bits.trailing_zeros() as u16;
                bits &= bits.wrapping_sub(1);
            }
            if bits == 0 {
                break;
            }
            next += USUAL_HITS;
        }
    }
    count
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

/// A hash of three bytes in any case, given as two pairs that overlap. The third only picks
/// among neighbouring slots, so that text visits few cache lines.
#[inline(always)]
fn coarse_slot(front: [u8; 2], back: [u8; 2]) -> u16 {
    let folded = |pair| u16::from_le_bytes(pair) | 0x2020;
    folded(front).wrapping_mul(0x9e37) ^ (folded(back) >> 8)
}

#[inline(always)]
fn bucket(gram: u32) -> usize {
    slot(gram) % BUCKETS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_finds() {
        let literals = [*b"abab", *b"baba", *b"abcd", *b"aaaa"];
        let mut list = TriggerList::default();
        (0..).zip(literals).for_each(|(index, literal)| list.add(&literal, Probe::Mark(index)));
        let triggers = list.build();
        let mut random = fastrand::Rng::with_seed(1);
        for len in (0..200).chain(BATCH_LEN - 10..BATCH_LEN + 80).chain([5 * BATCH_LEN]) {
            let alphabet = &b"aAbBcd \n"[..random.usize(1..=8)];
            let text = Vec::from_iter((0..len).map(|_| *random.choice(alphabet).unwrap()));
            let start = random.usize(..=len.min(3));
            let windows = text.windows(GRAM_LEN).enumerate().skip(start);
            let expected = windows.filter_map(|(at, window)| {
                let index = literals.iter().position(|it| it.eq_ignore_ascii_case(window))?;
                Some((at, Probe::Mark(index as u8)))
            });
            let mut found = Vec::new();
            let end = triggers.scan(&text, start, |at, probe| found.push((at, probe)));
            assert!(expected.eq(found), "from {start} in {text:?}");
            assert_eq!(end, len.saturating_sub(GRAM_LEN - 1).max(start));
        }
    }
}
