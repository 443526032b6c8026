//! A tail that is polled whole: finds where the last poll ended in this one.
//!
//! The *pivot* is the last line of a window that is the first of its kind there. The front only
//! ever loses lines, so while the pivot is in the window it is still the first of its kind, however
//! many copies follow. Digests of the last 1, 2, 4, … lines confirm the position that it points to.
//! Once only repeats are left of the last window, the longest overlap that fits is taken: lines that
//! were replaced by identical ones can't be seen.

use std::collections::HashSet;

use super::{Fingerprint, decode, encode};

const LAYOUT: u8 = 2;

/// The position at the end of a window, or by default the source's start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pivot: Fingerprint,
    after_pivot: usize,
    /// Empty at the start.
    digests: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fresh {
    /// Lines may be lost before this window. The position after that gap is `Window::after(&[])`.
    pub gap: bool,
    /// The index of the first new line; the window's length if it has none.
    pub from: usize,
}

impl Window {
    /// The position after `lines`, which are a window or the front of one.
    pub fn after(lines: &[Fingerprint]) -> Self {
        let mut seen = HashSet::with_capacity(lines.len());
        let mut position = Self { digests: digests(lines).collect(), ..Self::default() };
        for (&mark, after) in lines.iter().zip((0..lines.len()).rev()) {
            if seen.insert(mark) {
                (position.pivot, position.after_pivot) = (mark, after);
            }
        }
        position
    }

    pub fn is_start(&self) -> bool {
        self.digests.is_empty()
    }

    /// What is new in `window`. If nothing is, keep this position: an empty window shows nothing.
    pub fn resolve(&self, window: &[Fingerprint]) -> Fresh {
        if self.is_start() || window.is_empty() {
            return Fresh { gap: false, from: 0 };
        }
        let by_pivot = window.iter().position(|&mark| mark == self.pivot);
        let by_pivot = by_pivot.map(|index| (index + 1).saturating_add(self.after_pivot));
        let without_pivot = (1..=self.after_pivot.min(window.len())).rev();
        let end = by_pivot.into_iter().chain(without_pivot).find(|&end| {
            let same = |lines| digests(lines).zip(&self.digests).all(|(new, &old)| new == old);
            window.get(..end).is_some_and(same)
        });
        Fresh { gap: end.is_none(), from: end.unwrap_or(0) }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let head = [self.pivot.0, self.after_pivot as u64];
        encode(LAYOUT, head.into_iter().chain(self.digests.iter().copied()))
    }

    /// `None` if this version did not write the bytes.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let words = decode(LAYOUT, bytes)?;
        let (&[pivot, after_pivot], digests) = words.split_first_chunk()?;
        let after_pivot = after_pivot.try_into().ok()?;
        Some(Self { pivot: Fingerprint(pivot), after_pivot, digests: digests.to_vec() })
    }
}

/// Of the last line, the last two, the last four, and so on.
fn digests(lines: &[Fingerprint]) -> impl Iterator<Item = u64> {
    let running = lines.iter().rev().scan(0_u64, |digest, mark| {
        *digest = (digest.rotate_left(29) ^ mark.0).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Some(*digest)
    });
    running.zip(1_usize..).filter(|(_, len)| len.is_power_of_two()).map(|(digest, _)| digest)
}
