//! One text that comes in pieces: masks it whole, and shares the result out among the pieces again.

use std::ops::Range;
use std::sync::Arc;

use tailspool_mask::{CutMasker, Rules, Settle, masked_ranges};

pub(super) struct StreamedText {
    pub id: u64,
    masker: CutMasker,
    /// The pieces that wait, joined; how much of that the masker has read; and what it gave.
    written: Vec<u8>,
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

    pub fn add(&mut self, piece: &[u8], place: Option<Range<usize>>) {
        self.written.extend_from_slice(piece);
        self.pieces.push((self.written.len(), place));
    }

    /// Masks the pieces that were added, all at once since that is much faster.
    pub fn mask(&mut self) {
        self.masker.push(&self.written[self.read..], &mut self.masked);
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

    pub fn finish(&mut self) {
        self.mask();
        self.masker.finish(&mut self.masked);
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

    fn share_out(&mut self) {
        if self.masked != self.written {
            self.edit_pieces();
        }
        self.pieces.clear();
        self.written.clear();
        self.masked.clear();
        self.read = 0;
    }

    /// Each piece keeps what is left of its text, and the markers of the secrets that start in it.
    fn edit_pieces(&mut self) {
        let (written, masked) = (&self.written, String::from_utf8_lossy(&self.masked));
        let changes = masked_ranges(written, masked.as_bytes());
        let (mut start, mut new_start) = (0, 0);
        for (end, place) in self.pieces.drain(..).filter(|_| !changes.is_empty()) {
            let last = changes[..changes.partition_point(|(old, _)| old.start < end)].last();
            let new_end = match last {
                _ if end == written.len() => masked.len(),
                Some((old, new_end)) => new_end + end.saturating_sub(old.end),
                None => end,
            };
            let new_end = masked.floor_char_boundary(new_end).max(new_start);
            if masked.as_bytes()[new_start..new_end] != written[start..end] {
                self.edits.extend(place.map(|place| (place, masked[new_start..new_end].into())));
            }
            (start, new_start) = (end, new_end);
        }
    }
}
