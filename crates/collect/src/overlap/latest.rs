//! A source that keeps so few lines that all of them can be remembered. Where a tail does not join
//! the last line stored, the lines that are stored already are still told from the new ones.

use super::{Fingerprint, Window, decode, encode};

const LAYOUT: u8 = 3;
const MOST_LINES: usize = 128;

/// The last lines stored, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Latest(Vec<Fingerprint>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unseen {
    /// Lines may be lost before the new ones.
    pub gap: bool,
    /// For each line of the tail.
    pub is_new: Vec<bool>,
}

impl Latest {
    pub fn push(&mut self, mark: Fingerprint) {
        self.0.push(mark);
        self.0.drain(..self.0.len().saturating_sub(MOST_LINES));
    }

    /// Whether the front of a tail surely holds the last line stored.
    pub fn is_reached_by(&self, front: &[Fingerprint]) -> bool {
        let copies = |lines: &[_]| lines.iter().filter(|&it| Some(it) == self.0.last()).count();
        copies(front) >= copies(&self.0)
    }

    /// What is new in `tail`; push those as they are stored. Its other lines become the latest, so
    /// that the same tail joins next time.
    pub fn resolve(&mut self, tail: &[Fingerprint]) -> Unseen {
        let from = Window::after(&self.0).resolve(tail).from;
        if from > 0 || self.0.is_empty() {
            return Unseen { gap: false, is_new: (0..tail.len()).map(|at| at >= from).collect() };
        }
        let mut old = Vec::new();
        let mut is_new = Vec::new();
        for mark in tail {
            let stored = self.0.iter().position(|it| it == mark);
            old.extend(stored.map(|at| self.0.remove(at)));
            is_new.push(stored.is_none());
        }
        self.0.extend(old);
        Unseen { gap: true, is_new }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        encode(LAYOUT, self.0.iter().map(|mark| mark.0))
    }

    /// `None` if this version did not write the bytes.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(decode(LAYOUT, bytes)?.into_iter().map(Fingerprint).collect())
    }
}

impl FromIterator<Fingerprint> for Latest {
    fn from_iter<I: IntoIterator<Item = Fingerprint>>(marks: I) -> Self {
        let mut latest = Self::default();
        marks.into_iter().for_each(|mark| latest.push(mark));
        latest
    }
}
