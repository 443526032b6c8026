//! The work on a block's lines that needs no earlier line, which a decoding thread does for its reader.
//!
//! Previews only save time: a line may have none, and the reader then does that work itself.

use std::ops::Range;

use memchr::memmem::Finder;
use tailspool_journal::Batch;
use tailspool_parse::agents::may_read;
use tailspool_parse::json::{Index, Json};

/// What is known of a whole record's text.
#[derive(Clone, Copy)]
pub struct Preview<'a> {
    /// How often it holds the word that is being counted.
    pub count: usize,
    /// If it is valid JSON, and may be an agent's.
    pub json: Option<Json<'a>>,
}

#[derive(Default)]
pub(crate) struct Previews {
    index: Index,
    /// For the first records of a batch: each one's count, and its place in the index.
    lines: Vec<(u32, Option<Range<u32>>)>,
}

impl Previews {
    pub fn make(&mut self, batch: &Batch, counted: &Finder<'_>) {
        self.clear();
        for record in batch.records() {
            // The index of many small values is several times their size.
            if self.index.size() > batch.text_len() {
                break;
            }
            let is_json = !record.partial && record.link.is_none() && may_read(record.text);
            let place = is_json.then(|| self.index.add(record.text)).flatten();
            self.lines.push((counted.find_iter(record.text).count() as u32, place));
        }
    }

    pub fn clear(&mut self) {
        self.index.clear();
        self.lines.clear();
    }

    /// `text` is all the text of the batch's `nth` record.
    #[inline]
    pub fn get<'a>(&'a self, nth: usize, text: &'a [u8]) -> Option<Preview<'a>> {
        let (count, place) = self.lines.get(nth)?;
        let json = place.clone().map(|place| self.index.get(text, place));
        Some(Preview { count: *count as usize, json })
    }
}
