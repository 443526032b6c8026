//! What is kept of one line, however long: its start, its end, and the place that matters.

use std::borrow::Cow;
use std::fmt::Write;

use tailspool_common::grouped;

/// A place this near the start is shown with the start.
const LEAD_BYTES: usize = 60;
const FOCUS_BYTES: usize = 400;

#[derive(Default)]
pub(super) struct Excerpt {
    start: String,
    /// The last of what follows `start`.
    end: String,
    focus: Option<Box<Focus>>,
    pub len: usize,
}

struct Focus {
    offset: usize,
    text: String,
    seq: u64,
}

impl Excerpt {
    pub fn is_blank(&self) -> bool {
        self.end.is_empty() && self.start.trim_start().is_empty()
    }

    /// False for lines too long to compare.
    pub fn is_same(&self, other: &Self) -> bool {
        self.len == other.len
            && self.len == self.start.len() + self.end.len()
            && (&self.start, &self.end) == (&other.start, &other.end)
    }

    /// The part that tells this line from others.
    pub fn gist(&self) -> &str {
        match &self.focus {
            Some(focus) if self.len > 2 * FOCUS_BYTES => &focus.text,
            _ => first(&self.start, 2 * FOCUS_BYTES),
        }
    }

    /// Keeps at least `keep` bytes of each end.
    pub fn push(&mut self, text: &str, keep: usize) {
        if let Some(focus) = &mut self.focus
            && focus.offset + focus.text.len() == self.len
        {
            focus.text += first(text, FOCUS_BYTES - focus.text.len());
        }
        let room = if self.len == self.start.len() { keep - self.len } else { 0 };
        let (start, rest) = text.split_at(text.floor_char_boundary(room));
        self.start.push_str(start);
        self.end.push_str(rest);
        if self.end.len() / 2 > keep {
            self.end = last(&self.end, keep).to_owned();
        }
        self.len += text.len();
    }

    /// The text that is about to be pushed, after a little of what it follows.
    pub fn lead_into<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match last(if self.end.is_empty() { &self.start } else { &self.end }, LEAD_BYTES) {
            "" => text.into(),
            lead => [lead, text].concat().into(),
        }
    }

    /// Marks a place in record `seq`, which is about to be pushed and follows `lead` bytes in `text`.
    pub fn focus_on(&mut self, text: &str, at: usize, lead: usize, seq: u64) {
        let from = text.floor_char_boundary(at.saturating_sub(LEAD_BYTES));
        let (offset, text) = (self.len - lead + from, first(&text[from..], FOCUS_BYTES));
        self.focus = (offset > 0).then(|| Box::new(Focus { offset, text: text.into(), seq }));
    }

    /// Writes about `width` bytes of the line that is record `seq`. Returns how many it left out.
    pub fn write(&self, width: usize, seq: u64, out: &mut String) -> u64 {
        let held_whole = self.len == self.start.len() + self.end.len();
        let whole = held_whole.then(|| [self.start.as_str(), &self.end].concat());
        if let Some(whole) = whole.as_ref().filter(|whole| whole.len() <= width) {
            out.push_str(whole);
            return 0;
        }
        let focus = self.focus.as_deref().map(|focus| (focus, first(&focus.text, width / 2)));
        let share = (width - focus.map_or(0, |(_, text)| text.len())) / 2;
        let start = first(whole.as_ref().unwrap_or(&self.start), share);
        let end = last(whole.as_ref().unwrap_or(&self.end), share);
        let mut pieces = vec![(0, start, seq), (self.len - end.len(), end, seq)];
        pieces.extend(focus.map(|(focus, text)| (focus.offset, text, focus.seq)));
        pieces.sort_by_key(|&(offset, ..)| offset);

        let (mut written, mut left_out) = (0, 0);
        for (offset, text, record) in pieces {
            if offset > written {
                let skipped = (offset - written) as u64;
                let _ = write!(out, "[... {} bytes left out", grouped(skipped));
                if record != seq {
                    let _ = write!(out, ", up to {record}");
                }
                out.push_str(" ...]");
                left_out += skipped;
            }
            out.push_str(text.get(written.saturating_sub(offset)..).unwrap_or_default());
            written = written.max(offset + text.len());
        }
        left_out
    }
}

fn first(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn last(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
