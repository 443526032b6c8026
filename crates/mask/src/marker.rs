//! Markers, and why masking twice equals masking once.
//!
//! A marker is a barrier: no probe sees what lies beyond one.
//!
//! - Ahead of a probe, it is input that never arrives. So a probe that finds something has read
//!   only what the first masking read too.
//! - Behind a probe, it is where the text begins. That is a view which the original text does not
//!   give, so the first masking takes it as well: the triggers after each marker that it writes
//!   are tried again, on the text as it will then stand.

use std::ops::Range;

use crate::text::LOOKBEHIND;

/// How every marker begins.
pub const MARKER_OPENING: &str = "[redacted:";
pub const OPENING: &[u8] = MARKER_OPENING.as_bytes();
pub const MAX_LEN: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Marker {
    pub kind: &'static str,
    /// It replaces a number in JSON, so it needs quotes, escaped this deep.
    pub quote_depth: Option<u8>,
}

impl Marker {
    pub fn write(self, out: &mut Vec<u8>) {
        let write_quote = |out: &mut Vec<u8>| {
            if let Some(depth) = self.quote_depth {
                out.extend(std::iter::repeat_n(b'\\', (1 << depth) - 1));
                out.push(b'"');
            }
        };
        write_quote(out);
        out.extend_from_slice(OPENING);
        out.extend_from_slice(self.kind.as_bytes());
        out.push(b']');
        write_quote(out);
    }

    /// Writes it with zeros between its bytes, and before them if they stood before the secret.
    pub fn write_utf16(self, starts_with_zero: bool, out: &mut Vec<u8>) {
        let mut ascii = Vec::with_capacity(MAX_LEN);
        self.write(&mut ascii);
        out.extend(ascii.iter().flat_map(|&byte| [0, byte]).skip(usize::from(!starts_with_zero)));
    }
}

/// A marker that this stream wrote, near enough to some place to be seen from there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Written {
    pub marker: Marker,
    /// From the end of what it replaced to that place.
    pub distance: usize,
}

impl Written {
    /// The same marker, as seen from `len` bytes further on.
    pub fn further(self, len: usize) -> Option<Written> {
        let distance = self.distance + len;
        (distance < LOOKBEHIND).then_some(Written { distance, ..self })
    }
}

/// The markers that a text came with.
#[derive(Default)]
pub struct ExistingMarkers {
    whole: Vec<Range<usize>>,
    /// Where the ending starts that may yet become one.
    unfinished: Option<usize>,
}

impl ExistingMarkers {
    pub fn find(text: &[u8], ended: bool) -> ExistingMarkers {
        let whole = memchr::memmem::find_iter(text, OPENING)
            .filter_map(|start| Some(start..start + read(&text[start..]).ok()?))
            .collect();
        let tail = text.len().saturating_sub(MAX_LEN);
        let unfinished = memchr::memrchr(b'[', &text[tail..])
            .map(|offset| tail + offset)
            .filter(|&start| !ended && read(&text[start..]) == Err(NoMarker::Yet));
        ExistingMarkers { whole, unfinished }
    }

    /// The last marker that ends by `at`, and the next one, which may hold `at`.
    #[inline]
    pub fn around(&self, at: usize) -> (Option<&Range<usize>>, Option<&Range<usize>>) {
        let (behind, ahead) =
            self.whole.split_at(self.whole.partition_point(|wall| wall.end <= at));
        (behind.last(), ahead.first())
    }

    pub fn unfinished(&self) -> Option<usize> {
        self.unfinished
    }

    /// The end and the kind of each marker in `text` that ends after `seen`.
    pub fn kinds<'a>(
        &self,
        text: &'a [u8],
        seen: usize,
    ) -> impl Iterator<Item = (usize, &'a [u8])> {
        let new = self.whole.iter().filter(move |wall| wall.end > seen);
        new.map(|wall| (wall.end, &text[wall.start + OPENING.len()..wall.end - 1]))
    }
}

#[derive(PartialEq)]
enum NoMarker {
    Yet,
    Ever,
}

/// The length of the marker that `text` starts with.
fn read(text: &[u8]) -> Result<usize, NoMarker> {
    for (at, &byte) in text.iter().enumerate().take(MAX_LEN) {
        match OPENING.get(at) {
            Some(&expected) if byte == expected => {}
            None if is_kind_byte(byte) => {}
            None if byte == b']' => return Ok(at + 1),
            _ => return Err(NoMarker::Ever),
        }
    }
    Err(if text.len() < MAX_LEN { NoMarker::Yet } else { NoMarker::Ever })
}

pub fn ends(text: &[u8]) -> bool {
    let tail = &text[text.len().saturating_sub(MAX_LEN)..];
    tail.ends_with(b"]")
        && memchr::memrchr(b'[', tail).is_some_and(|at| read(&tail[at..]) == Ok(tail.len() - at))
}

fn is_kind_byte(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-'
}
