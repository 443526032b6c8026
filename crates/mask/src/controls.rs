//! Finds controls, which may stand close together, as colour codes do.
//!
//! `memchr` begins anew for each find. This marks all of a batch's at once, and then hands them out.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

pub const ESCAPE: u8 = 0x1b;
/// The bytes whose marks fill one word.
const BLOCK_LEN: usize = u64::BITS as usize;
const BATCH_BLOCKS: usize = u64::BITS as usize;
/// A byte is judged by up to so many after it.
const LOOKAHEAD: usize = 4;
/// Stands in for what follows the text.
const PADDING: u8 = b' ';

/// What is looked for: the escape character, and these.
#[derive(Clone, Copy)]
pub struct Controls {
    pub always: u8,
    /// Counts unless one of the two follows it.
    pub unless_followed: (u8, [u8; 2]),
    /// An escape does not count if it starts one of the two commonest forms of a colour code.
    pub skips_short_colours: bool,
}

/// Yields their positions.
pub struct ControlFinder<'a> {
    controls: Controls,
    text: &'a [u8],
    batch_start: usize,
    batch_end: usize,
    /// A bit for each of the batch's bytes, and one for each word that has yet to be handed out.
    marks: [u64; BATCH_BLOCKS],
    marked_blocks: u64,
    block_start: usize,
    block_marks: u64,
}

impl Controls {
    #[inline]
    pub fn find_in(self, text: &[u8], from: usize) -> ControlFinder<'_> {
        ControlFinder {
            controls: self,
            text,
            batch_start: from,
            batch_end: from,
            marks: [0; BATCH_BLOCKS],
            marked_blocks: 0,
            block_start: from,
            block_marks: 0,
        }
    }

    /// Marks the first blocks of `text`, and says which of them have a mark.
    #[inline(never)]
    fn mark(self, text: &[u8], marks: &mut [u64; BATCH_BLOCKS]) -> u64 {
        dispatch!(Level::new(), simd => self.mark_with(simd, text, marks))
    }

    #[inline(always)]
    fn mark_with<S: Simd>(self, simd: S, mut text: &[u8], marks: &mut [u64; BATCH_BLOCKS]) -> u64 {
        let mut marked_blocks = 0;
        for (index, marks) in marks.iter_mut().enumerate() {
            // The two cases stay apart, since joined they compile to much slower code.
            let Some(block) = text.first_chunk() else {
                let mut block = [PADDING; BLOCK_LEN + LOOKAHEAD];
                block[..text.len()].copy_from_slice(text);
                *marks = self.mark_block(simd, &block);
                marked_blocks |= u64::from(*marks != 0) << index;
                let Some(rest) = text.get(BLOCK_LEN..) else { break };
                text = rest;
                continue;
            };
            *marks = self.mark_block(simd, block);
            marked_blocks |= u64::from(*marks != 0) << index;
            text = &text[BLOCK_LEN..];
        }
        marked_blocks
    }

    #[inline(always)]
    fn mark_block<S: Simd>(self, simd: S, block: &[u8; BLOCK_LEN + LOOKAHEAD]) -> u64 {
        let bytes = u8x64::from_slice(simd, &block[..BLOCK_LEN]);
        let next = u8x64::from_slice(simd, &block[1..][..BLOCK_LEN]);
        let mut escapes = bytes.simd_eq(ESCAPE);
        if self.skips_short_colours && escapes.any_true() {
            let third = u8x64::from_slice(simd, &block[2..][..BLOCK_LEN]);
            let fourth = u8x64::from_slice(simd, &block[3..][..BLOCK_LEN]);
            let fifth = u8x64::from_slice(simd, &block[4..]);
            let ends = fourth.simd_eq(b'm') | (fourth & 0xf0).simd_eq(b'0') & fifth.simd_eq(b'm');
            escapes &= !(next.simd_eq(b'[') & (third & 0xf0).simd_eq(b'0') & ends);
        }
        let (control, [one, other]) = self.unless_followed;
        let unfollowed = bytes.simd_eq(control) & !(next.simd_eq(one) | next.simd_eq(other));
        (escapes | bytes.simd_eq(self.always) | unfollowed).to_bitmask()
    }
}

impl Iterator for ControlFinder<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.block_marks == 0 {
            while self.marked_blocks == 0 {
                let rest = self.text.get(self.batch_end..).filter(|rest| !rest.is_empty())?;
                self.marked_blocks = self.controls.mark(rest, &mut self.marks);
                self.batch_start = self.batch_end;
                self.batch_end += BATCH_BLOCKS * BLOCK_LEN;
            }
            let index = take_lowest(&mut self.marked_blocks);
            self.block_start = self.batch_start + index * BLOCK_LEN;
            self.block_marks = self.marks[index % BATCH_BLOCKS];
        }
        Some(self.block_start + take_lowest(&mut self.block_marks))
    }
}

#[inline(always)]
pub(crate) fn take_lowest(bits: &mut u64) -> usize {
    let lowest = bits.trailing_zeros() as usize;
    *bits &= *bits - 1;
    lowest
}

/// The length of the colour code that `bytes` start with, if it has one of the two commonest forms:
/// one or two parameter bytes, and an `m`.
#[inline(always)]
pub(crate) fn short_colour_len(bytes: &[u8]) -> Option<usize> {
    let word = u64::from_le_bytes(*bytes.first_chunk()?);
    let is_short = word & 0xff_f0_ff_ff == u64::from_le_bytes(*b"\x1b[0m\0\0\0\0");
    let is_long = word & 0xff_f0_f0_ff_ff == u64::from_le_bytes(*b"\x1b[00m\0\0\0");
    (is_short | is_long).then_some(4 + usize::from(is_long))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_finds() {
        let controls =
            Controls { always: 0, unless_followed: (1, [2, 3]), skips_short_colours: false };
        let mut random = fastrand::Rng::with_seed(1);
        for len in (0..200).chain(4090..4200).chain([20_000]) {
            let rarity = random.u8(2..);
            let text = Vec::from_iter((0..len).map(|_| random.u8(..rarity)));
            let from = random.usize(..=len.min(3));
            let expected = (from..len).filter(|&at| match text[at..] {
                [1, 2 | 3, ..] => false,
                _ => matches!(text[at], 0 | 1 | ESCAPE),
            });
            assert!(controls.find_in(&text, from).eq(expected), "from {from} in {text:?}");
        }
    }

    #[test]
    fn it_skips_the_short_colours_and_no_other_escape() {
        let controls =
            Controls { always: 0, unless_followed: (1, [2, 3]), skips_short_colours: true };
        let mut random = fastrand::Rng::with_seed(2);
        for parts in (0..100).chain(2500..2800) {
            let part = || random.choice(["\x1b[", "\x1b[3", "\x1b", ";", "1m", "m", "H"]).unwrap();
            let text = String::from_iter(std::iter::repeat_with(part).take(parts));
            let padded = format!("{text}        ").into_bytes();
            let escapes = memchr::memchr_iter(ESCAPE, &padded);
            let expected = escapes.filter(|&at| short_colour_len(&padded[at..]).is_none());
            assert!(controls.find_in(text.as_bytes(), 0).eq(expected), "{text:?}");
        }
    }

    #[test]
    fn only_whole_colours_are_short_ones() {
        let len = |start: &str| short_colour_len(format!("\x1b{start} and more").as_bytes());
        assert_eq!(["[0m", "[32m", "[1;m", "[>4m"].map(len), [Some(4), Some(5), Some(5), Some(5)]);
        assert_eq!(["[Am", "[2Am", "[32H", "(0m", "[1;31m"].map(len), [None; 5]);
    }
}
