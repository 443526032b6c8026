//! A limit on output, measured on the bytes that really land.
//!
//! An item is cut only when nothing else has been admitted, so every budget makes progress and few
//! records come in pieces. A cut never splits a character.

use crate::Item;

pub enum Admitted<'a> {
    Whole,
    /// The start of the item, and the length of its text. Nothing more fits.
    Piece(Item<'a>, usize),
    Nothing,
}

pub struct Budget {
    bytes: u64,
    pub admitted_any: bool,
}

impl Budget {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, admitted_any: false }
    }

    /// `total_with` gives the size of the whole output if it were to end with an item.
    pub fn admit<'a>(
        &mut self,
        item: &Item<'a>,
        mut total_with: impl FnMut(&Item<'_>) -> u64,
    ) -> Admitted<'a> {
        let total = total_with(item);
        if total <= self.bytes {
            // A format may print nothing for an item.
            self.admitted_any |= total > 0;
            return Admitted::Whole;
        }
        let (Item::Record(entry), false, None) = (item, self.admitted_any, item.loss()) else {
            return Admitted::Nothing;
        };
        let mut cuts = character_starts(entry.record.text);
        cuts.retain(|&len| len > 0);
        // Size need not rise evenly with length, so the choice is the last one that was seen to fit.
        let (mut low, mut high, mut best) = (0, cuts.len(), None);
        while low < high {
            let middle = low + (high - low) / 2;
            let piece = Item::Record(entry.head(cuts[middle]));
            if total_with(&piece) <= self.bytes {
                low = middle + 1;
                best = Some(Admitted::Piece(piece, cuts[middle]));
            } else {
                high = middle;
            }
        }
        self.admitted_any = best.is_some();
        best.unwrap_or(Admitted::Nothing)
    }
}

/// Bytes that are not UTF-8 count as one character for each U+FFFD that stands for them.
pub(crate) fn character_starts(text: &[u8]) -> Vec<usize> {
    let (mut starts, mut at) = (Vec::new(), 0);
    for chunk in text.utf8_chunks() {
        starts.extend(chunk.valid().char_indices().map(|(index, _)| at + index));
        at += chunk.valid().len();
        starts.extend((!chunk.invalid().is_empty()).then_some(at));
        at += chunk.invalid().len();
    }
    starts
}
