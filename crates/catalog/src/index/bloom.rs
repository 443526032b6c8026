//! A Bloom filter in pages. All of a word's bits lie in one page, so a look-up is one small read, and
//! the page's checksum keeps damage from hiding a word.

use tailspool_journal::bytes::{Input, with_checksum};

use crate::entry::Blob;

const PAGE_BYTES: usize = 512;
const PAGE_BITS: usize = (PAGE_BYTES - size_of::<u32>()) * 8;
/// With these, about one absent word in 700 passes.
const BITS_PER_WORD: usize = 14;
const PROBES: usize = 9;

pub(crate) fn filter_of(words: impl ExactSizeIterator<Item = u64>) -> Blob {
    let count = (words.len() * BITS_PER_WORD).div_ceil(PAGE_BITS).max(1);
    let mut pages = vec![[0; PAGE_BITS / 8]; count];
    for word in words {
        let (page, bits) = place(word, count);
        bits.for_each(|bit| pages[page][bit / 8] |= 1 << (bit % 8));
    }
    Blob::new(Vec::from_iter(pages.iter().map(|page| with_checksum(page.to_vec()))).concat())
}

/// None if the filter is damaged.
pub(crate) fn may_hold(filter: &Blob, word: u64) -> Option<bool> {
    let (page, mut bits) = place(word, filter.len / PAGE_BYTES);
    let mut bytes = [0; PAGE_BYTES];
    filter.read_at(&mut bytes, page * PAGE_BYTES).then_some(())?;
    let page = Input::checked(&bytes)?.0;
    Some(bits.all(|bit| page[bit / 8] & (1 << (bit % 8)) != 0))
}

#[inline]
fn place(word: u64, pages: usize) -> (usize, impl Iterator<Item = usize>) {
    let mut state = word;
    let mut below = move |limit: usize| {
        state = (state ^ state >> 29).wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(1);
        ((u128::from(state >> 32) * limit as u128) >> 32) as usize
    };
    (below(pages), (0..PROBES).map(move |_| below(PAGE_BITS)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words::Phrase;

    #[test]
    fn it_holds_every_word_and_few_others() {
        let hash = |number: usize| Phrase::new(&format!("w{number}")).words[0].1;
        let filter = filter_of((0..20_000).map(hash));
        assert!((0..20_000).all(|word| may_hold(&filter, hash(word)) == Some(true)));
        let passed = (20_000..70_000).filter(|&word| may_hold(&filter, hash(word)) == Some(true));
        assert!(passed.count() < 100);
        assert_eq!(may_hold(&Blob::new(vec![0; PAGE_BYTES]), hash(1)), None);
    }
}
