//! Tells new lines from those already stored, for sources that can only be read again by time or
//! by tail. Pure: no I/O and no clock.
//!
//! Such a source appends at the end, loses from the front, and keeps its order between reads. Its
//! times may repeat and step back, and its lines may be identical. So a position in it is never a
//! time: it is an *occurrence* of a line, and all that follows that occurrence is new. Where the
//! occurrence is gone, continuity can't be shown, and the answer is one gap.
//!
//! A [`Window`] is the position in a tail that is polled whole, [`Windows`] that in several, and
//! [`Latest`] that in a very short one; [`Reread`] follows reads that start at a time and are too long
//! to hold. The stored form of each is small, versioned and holds no text.

mod latest;
mod recent;
mod reread;
mod stamped;
#[cfg(test)]
mod tests;
mod window;
mod windows;

pub use latest::{Latest, Unseen};
pub use reread::{Nanos, Occurrence, Replays, Reread, Verdict};
use sha2::{Digest, Sha256};
pub use stamped::{Splitter, StampedLine, leading_stamp};
pub use window::{Fresh, Window};
pub use windows::{Joined, Windows};

/// Stands for a line, with its time. It is stored, so how it is made can never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// `parts` are all that tells two lines of one time apart, such as a source and a text.
    pub fn new(time: Nanos, parts: &[&[u8]]) -> Self {
        let mut hash = Sha256::new_with_prefix(time.to_le_bytes());
        for part in parts {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Self(hash.finalize().first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes)))
    }
}

/// A stored position is a byte that names its layout, then little-endian words.
fn encode(layout: u8, words: impl IntoIterator<Item = u64>) -> Vec<u8> {
    [layout].into_iter().chain(words.into_iter().flat_map(u64::to_le_bytes)).collect()
}

fn decode(layout: u8, bytes: &[u8]) -> Option<Vec<u64>> {
    let (words, rest) = bytes.strip_prefix(&[layout])?.as_chunks();
    rest.is_empty().then(|| words.iter().copied().map(u64::from_le_bytes).collect())
}
