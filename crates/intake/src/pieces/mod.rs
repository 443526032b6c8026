//! Masks the texts that an agent streams in pieces, a line of JSON for each.
//!
//! Lines keep their number and their order, and change only inside the strings that hold a secret.
//! A line waits while its piece may be the start of one, and later lines wait behind it, within bounds
//! of time and size. A secret's marker stands in the piece where it starts.

mod text;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tailspool_mask::{Found, Rules, Settle};
use tailspool_parse::agents::pieces::{self, PieceReader, Streamed};
use tailspool_parse::json::{Json, quote};

use self::text::StreamedText;

const MAX_WAIT: Duration = Duration::from_secs(1);
/// Of the lines that wait, and of one line. A longer line is masked only by itself.
const MAX_WAITING_BYTES: usize = 4 << 20;
/// Texts that are written at once. The one that has been quiet longest is forgotten.
const MAX_TEXTS: usize = 8;
/// A line says within this many bytes what kind it is.
const HEAD_BYTES: usize = 512;

type Out<'a> = &'a mut dyn FnMut(&[u8]);

pub(crate) struct Pieces {
    rules: Arc<Rules>,
    reader: PieceReader,
    /// The latest last.
    texts: Vec<StreamedText>,
    waiting: Vec<u8>,
    /// What takes the place of strings in `waiting`, and in the lines that are being taken.
    edits: Vec<(Range<usize>, String)>,
    deadline: Option<Instant>,
    unfinished: UnfinishedLine,
    masked_in_ended: u64,
}

#[derive(Default)]
struct UnfinishedLine {
    bytes: Vec<u8>,
    /// How many of them have been passed on.
    passed: usize,
    /// It has no piece that could still be masked, and is no longer kept.
    is_ordinary: bool,
}

impl UnfinishedLine {
    fn note_passed(&mut self) {
        self.passed = self.bytes.len();
        if self.passed > HEAD_BYTES {
            *self = Self { is_ordinary: true, ..Self::default() };
        }
    }
}

impl Pieces {
    pub fn new(rules: Arc<Rules>) -> Self {
        let (reader, texts, waiting, edits, unfinished) = Default::default();
        Self {
            rules,
            reader,
            texts,
            waiting,
            edits,
            deadline: None,
            unfinished,
            masked_in_ended: 0,
        }
    }

    pub fn push(&mut self, mut input: &[u8], out: Out<'_>) {
        if !self.rules.is_enabled() {
            return out(input);
        }
        if self.unfinished.is_ordinary || !self.unfinished.bytes.is_empty() {
            let end = memchr::memchr(b'\n', input).map_or(input.len(), |newline| newline + 1);
            self.continue_line(&input[..end], out);
            input = &input[end..];
        }
        let end = memchr::memrchr(b'\n', input).map_or(0, |newline| newline + 1);
        self.take_lines(&input[..end], 0, out);
        self.continue_line(&input[end..], out);
    }

    /// Releases the whole lines that wait. The rest of a secret that they begin is still masked.
    pub fn settle(&mut self, how: Settle, out: Out<'_>) {
        self.texts.iter_mut().for_each(|text| text.settle(how));
        self.release(&[], out);
    }

    /// The same, and what there is of a line too.
    pub fn flush(&mut self, how: Settle, out: Out<'_>) {
        self.settle(how, out);
        out(&self.unfinished.bytes[self.unfinished.passed..]);
        self.unfinished.note_passed();
    }

    /// Ends the input, perhaps in the middle of a text.
    pub fn finish(&mut self, out: Out<'_>) {
        let UnfinishedLine { bytes, passed, .. } = std::mem::take(&mut self.unfinished);
        self.take_lines(&bytes, passed, out);
        self.settle(Settle::Warily, out);
    }

    /// Forgets the line that has no end yet.
    pub fn abandon_line(&mut self, out: Out<'_>) {
        self.settle(Settle::Warily, out);
        self.unfinished = UnfinishedLine::default();
    }

    /// Says that the input so far was itself masked.
    pub fn resume_masked(&mut self) {
        self.texts.iter_mut().for_each(StreamedText::resume_masked);
    }

    /// When [`Self::settle`] is due.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn masked(&self) -> u64 {
        self.masked_in_ended + self.texts.iter().map(StreamedText::masked).sum::<u64>()
    }

    /// `more` has a newline at most at its end.
    fn continue_line(&mut self, more: &[u8], out: Out<'_>) {
        let ends = more.ends_with(b"\n");
        let mut line = std::mem::take(&mut self.unfinished);
        if line.is_ordinary {
            self.unfinished.is_ordinary = !ends;
            return self.pass(more, out);
        }
        line.bytes.extend_from_slice(more);
        if ends {
            return self.take_lines(&line.bytes, line.passed, out);
        }
        let len = line.bytes.len();
        if len > MAX_WAITING_BYTES || !pieces::may_stream(&line.bytes[..len.min(HEAD_BYTES)]) {
            // Its start need not wait, since a piece comes after what tells of it.
            self.pass(&line.bytes[line.passed..], out);
            line.note_passed();
        }
        self.unfinished = line;
    }

    /// Takes whole lines, whose first `passed` bytes are beyond change.
    fn take_lines(&mut self, lines: &[u8], passed: usize, out: Out<'_>) {
        let base = self.waiting.len();
        let place = |string: Json<'_>| {
            let range = string.range_in(lines);
            Some(base + range.start.checked_sub(passed)?..base + range.end - passed)
        };
        let mut reader = std::mem::take(&mut self.reader);
        reader.read_lines(lines, |streamed| self.take_streamed(&streamed, place));
        self.reader = reader;
        self.texts.iter_mut().for_each(StreamedText::mask);
        self.pass(&lines[passed..], out);
    }

    fn take_streamed(
        &mut self,
        streamed: &Streamed<'_>,
        place: impl Fn(Json<'_>) -> Option<Range<usize>>,
    ) {
        for &draft in &streamed.drafts {
            self.edits.extend(place(draft).zip(mask_draft(&self.rules, draft)));
        }
        let known = self.texts.iter().rposition(|text| text.id == streamed.text_id);
        if let Some(piece) = streamed.piece {
            match known {
                Some(index) => self.texts[index..].rotate_left(1),
                None => self.texts.push(StreamedText::new(streamed.text_id, self.rules.clone())),
            }
            let latest = self.texts.len() - 1;
            self.texts[latest].add(&pieces::decoded(piece), place(piece));
            if self.texts.len() > MAX_TEXTS {
                self.texts[0].settle(Settle::Warily);
                self.end_text(0);
            }
        } else if let Some(index) = known.filter(|_| streamed.ends) {
            self.end_text(index);
        }
    }

    fn end_text(&mut self, index: usize) {
        let mut text = self.texts.remove(index);
        text.finish();
        text.take_edits(&mut self.edits);
        self.masked_in_ended += text.masked();
    }

    /// Passes `more` on after the lines that wait, or has it wait with them.
    fn pass(&mut self, more: &[u8], out: Out<'_>) {
        if self.waiting.len() + more.len() > MAX_WAITING_BYTES {
            self.texts.iter_mut().for_each(|text| text.settle(Settle::Warily));
        }
        if self.texts.iter().all(StreamedText::is_decided) {
            return self.release(more, out);
        }
        self.waiting.extend_from_slice(more);
        self.deadline.get_or_insert_with(|| Instant::now() + MAX_WAIT);
    }

    fn release(&mut self, more: &[u8], out: Out<'_>) {
        self.texts.iter_mut().for_each(|text| text.take_edits(&mut self.edits));
        let mut waiting = std::mem::take(&mut self.waiting);
        self.deadline = None;
        if self.edits.is_empty() {
            return [&waiting[..], more].into_iter().for_each(out);
        }
        waiting.extend_from_slice(more);
        self.edits.sort_unstable_by_key(|(place, _)| place.start);
        let (mut edited, mut at) = (Vec::with_capacity(waiting.len()), 0);
        for (place, text) in self.edits.drain(..) {
            edited.extend_from_slice(&waiting[at..place.start]);
            edited.extend_from_slice(quote(&text).as_bytes());
            at = place.end;
        }
        edited.extend_from_slice(&waiting[at..]);
        out(&edited);
    }
}

/// None if it needs no more than the masking of its line.
fn mask_draft(rules: &Rules, draft: Json<'_>) -> Option<String> {
    let text = draft.string();
    let text = text.as_bytes();
    rules.begun_secret(text)?;
    let mut masked = Vec::new();
    Found::mask_all(&rules.locate_in_cut(text), text, 0..text.len(), &mut masked);
    Some(String::from_utf8_lossy(&masked).into_owned())
}

#[cfg(test)]
mod tests;
