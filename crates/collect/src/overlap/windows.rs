//! A source that has several tails, of which each poll is given any one: a [`Window`] for each.
//!
//! A tail that was lost cannot be told from one that will be given again, so the windows that were
//! used last are kept.

use super::{Fingerprint, Window};

const MOST_WINDOWS: usize = 8;
/// Between the stored windows. It stands where a window may have further digests, so one window alone
/// is stored as itself.
const SEPARATOR: [u8; 8] = [0xff; 8];

/// The latest first. Empty at the source's start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Windows(Vec<Window>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Joined {
    /// Which window, from 0 for the latest.
    pub window: usize,
    /// The index of the first new line; the tail's length if it has none.
    pub from: usize,
}

impl Windows {
    pub fn is_start(&self) -> bool {
        self.0.is_empty()
    }

    /// None if `tail` joins no window, as an empty one never does.
    pub fn resolve(&self, tail: &[Fingerprint]) -> Option<Joined> {
        let joined = self.0.iter().map(|window| window.resolve(tail).from).enumerate();
        joined.map(|(window, from)| Joined { window, from }).find(|joined| joined.from > 0)
    }

    /// The position after `lines`, which are a tail that joins `window`, or the front of one.
    #[must_use]
    pub fn after(&self, window: Option<usize>, lines: &[Fingerprint]) -> Self {
        let others = self.0.iter().enumerate().filter(|(index, _)| Some(*index) != window);
        let others = others.map(|(_, other)| other.clone());
        Self([Window::after(lines)].into_iter().chain(others).take(MOST_WINDOWS).collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.0.first().cloned().unwrap_or_default().to_bytes();
        for window in self.0.iter().skip(1) {
            bytes.extend(SEPARATOR);
            bytes.extend(&window.to_bytes()[1..]);
        }
        bytes
    }

    /// `None` if this version did not write the bytes.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (layout, words) = bytes.split_at_checked(1)?;
        let (words, []) = words.as_chunks::<8>() else { return None };
        let window =
            |words: &[[u8; 8]]| Window::from_bytes(&[layout, words.as_flattened()].concat());
        let windows: Option<Vec<_>> = words.split(|word| *word == SEPARATOR).map(window).collect();
        Some(Self(windows?.into_iter().filter(|window| !window.is_start()).collect()))
    }
}
