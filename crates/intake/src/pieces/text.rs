//! One text that comes in pieces: masks it whole, and shares the result out among the pieces again.

use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;
use tailspool_mask::{CutMasker, MARKER_OPENING, Rules, Settle};

pub(super) struct StreamedText {
    pub id: u64,
    masker: CutMasker,
    /// The pieces that wait, joined; how much of that the masker has read; and what it gave.
    written: String,
    read: usize,
    masked: Vec<u8>,
    /// Where each ends in `written`, and where its string is, unless that is beyond change.
    pieces: Vec<(usize, Option<Range<usize>>)>,
    edits: Vec<(Range<usize>, String)>,
}

impl StreamedText {
    pub fn new(id: u64, rules: Arc<Rules>) -> Self {
        let (written, masked, pieces, edits) = Default::default();
        Self { id, masker: CutMasker::new(rules), written, read: 0, masked, pieces, edits }
    }

    pub fn add(&mut self, piece: &str, place: Option<Range<usize>>) {
        self.written.push_str(piece);
        self.pieces.push((self.written.len(), place));
    }

    /// Masks the pieces that were added, all at once since that is much faster.
    pub fn mask(&mut self) {
        self.masker.push(&self.written.as_bytes()[self.read..], &mut self.masked);
        self.read = self.written.len();
        if self.is_decided() {
            self.share_out();
        }
    }

    pub fn is_decided(&self) -> bool {
        self.masker.held() == 0
    }

    pub fn settle(&mut self, how: Settle) {
        self.mask();
        self.masker.settle(how, &mut self.masked);
        self.share_out();
    }

    pub fn resume_masked(&mut self) {
        self.masker.resume_masked();
    }

    pub fn masked(&self) -> u64 {
        self.masker.masked()
    }

    /// Adds the new text of each piece that has changed, with its place.
    pub fn take_edits(&mut self, edits: &mut Vec<(Range<usize>, String)>) {
        edits.append(&mut self.edits);
    }

    /// Each piece keeps what is left of its text, and the markers of the secrets that start in it.
    fn share_out(&mut self) {
        let (written, masked) = (self.written.as_str(), String::from_utf8_lossy(&self.masked));
        let changes = if written == masked { Vec::new() } else { changes(written, &masked) };
        let (mut start, mut new_start) = (0, 0);
        for (end, place) in self.pieces.drain(..).filter(|_| !changes.is_empty()) {
            let last = changes[..changes.partition_point(|(old, _)| old.start < end)].last();
            let new_end = match last {
                _ if end == written.len() => masked.len(),
                Some((old, new_end)) => new_end + end.saturating_sub(old.end),
                None => end,
            };
            let new_end = masked.floor_char_boundary(new_end).max(new_start);
            if masked[new_start..new_end] != written[start..end] {
                self.edits.extend(place.map(|place| (place, masked[new_start..new_end].into())));
            }
            (start, new_start) = (end, new_end);
        }
        self.written.clear();
        self.masked.clear();
        self.read = 0;
    }
}

/// Each range of `written` that is gone, with the end of what stands for it in `masked`. A wrong guess
/// only moves text from one piece to another.
fn changes(written: &str, masked: &str) -> Vec<(Range<usize>, usize)> {
    let (written, masked) = (written.as_bytes(), masked.as_bytes());
    let (mut changes, mut old, mut new) = (Vec::new(), 0, 0);
    loop {
        let same = written[old..].iter().zip(&masked[new..]).take_while(|(a, b)| a == b).count();
        (old, new) = (old + same, new + same);
        if old == written.len() {
            changes.push((old..old, masked.len()));
            return changes;
        }
        if masked[new..].starts_with(MARKER_OPENING) {
            new += memchr::memchr(b']', &masked[new..]).map_or(0, |end| end + 1);
        }
        let rest = &written[old + 1..];
        let gone = match memmem::find(&masked[new..], MARKER_OPENING) {
            Some(kept) => memmem::find(rest, &masked[new..new + kept]),
            None => rest.len().checked_sub(masked.len() - new),
        };
        let end = old + 1 + gone.unwrap_or(rest.len());
        changes.push((old..end, new));
        old = end;
    }
}
