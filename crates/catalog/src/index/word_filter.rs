//! Tells whether a chunk may hold a word. It never denies one that is there.
//!
//! A word's hash picks a page and gives a fingerprint, so a look-up is one small read, and the page's
//! checksum keeps damage from hiding a word. A page holds its sorted fingerprints in the Elias-Fano code,
//! which needs a fifth less room than a Bloom filter that errs as rarely.

use tailspool_journal::bytes::{Input, with_checksum};

use crate::entry::Blob;

const PAGE_BYTES: usize = 512;
/// The count of words stands before them, and the checksum after.
const CODE_BYTES: usize = PAGE_BYTES - size_of::<u16>() - size_of::<u32>();
const CODE_BITS: usize = CODE_BYTES * 8;
/// That is 11.4 bits for each, with which about one absent word in 600 passes.
const WORDS_PER_PAGE: usize = 360;
const MAX_LOW_BITS: usize = 16;

pub(crate) fn filter_of(words: impl ExactSizeIterator<Item = u64>) -> Blob {
    let mut pages = vec![Vec::new(); words.len().div_ceil(WORDS_PER_PAGE).max(1)];
    for word in words {
        let (page, hash) = place(word, pages.len());
        pages[page].push(hash);
    }
    Blob::new(pages.into_iter().flat_map(encode_page).collect())
}

/// None if the filter is damaged.
pub(crate) fn may_hold(filter: &Blob, word: u64) -> Option<bool> {
    let (page, hash) = place(word, filter.len / PAGE_BYTES);
    let mut bytes = [0; PAGE_BYTES];
    filter.read_at(&mut bytes, page * PAGE_BYTES).then_some(())?;
    let (count, code) = Input::checked(&bytes)?.0.split_first_chunk()?;
    let Some(layout) = Layout::of(u16::from_le_bytes(*count).into()) else { return Some(true) };
    let (high, low) = layout.fingerprint(hash);
    let is_set = |bit: usize| code[bit / 8] >> (bit % 8) & 1 == 1;
    let marks = set_bits(code).take(layout.count).enumerate();
    let highs = marks.map(|(index, mark)| (index, mark - index));
    let mut alike = highs.take_while(|it| it.1 <= high).filter(|it| it.1 == high);
    Some(alike.any(|(index, _)| {
        (0..layout.low_bits).all(|bit| is_set(layout.low_at(index) + bit) == (low >> bit & 1 == 1))
    }))
}

fn encode_page(mut hashes: Vec<u32>) -> Vec<u8> {
    hashes.sort_unstable();
    // With room to write whole words at its end.
    let mut code = [0; CODE_BYTES + size_of::<u32>()];
    let mut put = |bit: usize, value: u32| {
        let bytes = code[bit / 8..].iter_mut().zip((value << (bit % 8)).to_le_bytes());
        bytes.for_each(|(byte, bits)| *byte |= bits);
    };
    if let Some(layout) = Layout::of(hashes.len()) {
        for (index, &hash) in hashes.iter().enumerate() {
            let (high, low) = layout.fingerprint(hash);
            put(high + index, 1);
            put(layout.low_at(index), low);
        }
    }
    let count = u16::try_from(hashes.len()).unwrap_or(u16::MAX);
    with_checksum([&count.to_le_bytes(), &code[..CODE_BYTES]].concat())
}

/// A page's fingerprints are as long as it has room for. First come their high parts: the one at
/// `index` sets the bit `high + index`. Then come their low parts, in the same order.
struct Layout {
    count: usize,
    low_bits: usize,
    /// The high parts are below this.
    highs: usize,
}

impl Layout {
    /// None if the words are too many, as only words chosen for it can be. Such a page passes any word.
    fn of(count: usize) -> Option<Self> {
        let low_bits = (CODE_BITS / count.max(1)).checked_sub(2)?.min(MAX_LOW_BITS);
        Some(Self { count, low_bits, highs: CODE_BITS - count * (low_bits + 1) })
    }

    /// Its high part and its low part. Fingerprints are in the order of their hashes.
    fn fingerprint(&self, hash: u32) -> (usize, u32) {
        let whole = scaled(hash, self.highs << self.low_bits);
        (whole >> self.low_bits, whole as u32 & ((1 << self.low_bits) - 1))
    }

    fn low_at(&self, index: usize) -> usize {
        self.highs + self.count + index * self.low_bits
    }
}

/// The word's page, and its hash there.
fn place(word: u64, pages: usize) -> (usize, u32) {
    let mix = |state: u64| (state ^ state >> 29).wrapping_mul(0xd134_2543_de82_ef95);
    let first = mix(word);
    (scaled((first >> 32) as u32, pages), (mix(first) >> 32) as u32)
}

fn scaled(hash: u32, limit: usize) -> usize {
    ((u64::from(hash) * limit as u64) >> 32) as usize
}

fn set_bits(bytes: &[u8]) -> impl Iterator<Item = usize> {
    bytes.chunks(8).enumerate().flat_map(|(index, bytes)| {
        let mut bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        std::iter::from_fn(move || {
            let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(index * 64 + lowest)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words::Phrase;

    fn hash(number: usize) -> u64 {
        Phrase::new(&format!("w{number}")).words[0].1
    }

    #[test]
    fn it_holds_every_word_and_few_others() {
        let filter = filter_of((0..20_000).map(hash));
        assert!(filter.len * 8 < 20_000 * 12);
        assert!((0..20_000).all(|word| may_hold(&filter, hash(word)) == Some(true)));
        let passed = (20_000..70_000).filter(|&word| may_hold(&filter, hash(word)) == Some(true));
        assert!(passed.count() < 100);
        assert_eq!(may_hold(&Blob::new(vec![0; PAGE_BYTES]), hash(1)), None);
    }

    #[test]
    fn a_page_holds_every_word_however_few_or_many_fall_on_it() {
        assert_eq!(may_hold(&filter_of([].into_iter()), hash(0)), Some(false));
        for count in (1..700).step_by(7).chain([1349, 1350, 2024, 2025, 70_000]) {
            let page = Blob::new(encode_page((0..count).map(|it| place(hash(it), 1).1).collect()));
            let mut words = (0..count).step_by(1 + count / 3000);
            assert!(words.all(|word| may_hold(&page, hash(word)) == Some(true)), "{count}");
        }
    }
}
