//! One answer of a tool: a block of recorded text, then a block of ours that says how to go on.
//!
//! Keeping the two apart lets pages join to the exact text, and keeps recorded text from passing
//! for our note.

use serde_json::{Value, json};
use tailspool_parse::json::escaped_len;

use crate::message::Era;

const CURSOR_KEY: &str = "tailspool/cursor";

pub(super) struct Ending {
    pub note: String,
    /// None when nothing more is to be expected.
    pub cursor: Option<String>,
}

pub(super) struct Page {
    era: Era,
    pub text: String,
    /// For the text, as serialized.
    pub room: usize,
    used: usize,
}

impl Page {
    /// Leaves room for the longest ending that it may get.
    pub fn new(era: Era, budget: usize, longest: &Ending) -> Self {
        let frame = result(era, &["", &longest.note], longest.cursor.as_deref());
        let room = budget.saturating_sub(frame.to_string().len());
        Self { era, text: String::new(), room, used: 0 }
    }

    pub fn size_with(&self, text: &str) -> usize {
        self.used + escaped_len(text)
    }

    /// False if it does not fit.
    pub fn add(&mut self, text: &str) -> bool {
        let fits = self.size_with(text) <= self.room;
        if fits {
            self.used = self.size_with(text);
            self.text.push_str(text);
        }
        fits
    }

    /// The same, but an empty page takes what it can of the lines, so that paging makes progress.
    pub fn add_or_start_with(&mut self, lines: &str) -> bool {
        let is_first = self.text.is_empty();
        if self.add(lines) {
            return true;
        }
        if is_first {
            self.add(&shortened(lines, self.room));
        }
        is_first
    }

    /// As much of the text as fits with `mark` after it.
    pub fn add_cut(&mut self, text: &str, mark: &str) {
        let room = self.room.saturating_sub(self.size_with(mark));
        self.add(&shortened(text, room));
        self.add(mark);
    }

    pub fn finish(self, ending: &Ending) -> Value {
        // Model APIs refuse a block of nothing but white space, so that goes with the note.
        let cursor = ending.cursor.as_deref();
        if self.text.trim().is_empty() {
            return result(self.era, &[&(self.text + &ending.note)], cursor);
        }
        result(self.era, &[&self.text, &ending.note], cursor)
    }
}

pub(super) fn refusal(era: Era, budget: usize, reason: &str) -> Value {
    let refusing = |reason: &str| {
        let mut result = result(era, &[reason], None);
        result["isError"] = json!(true);
        result
    };
    refusing(&shortened(reason, budget.saturating_sub(refusing("").to_string().len())))
}

fn result(era: Era, texts: &[&str], cursor: Option<&str>) -> Value {
    let content: Vec<_> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
    let mut result = json!({"content": content});
    if let Some(cursor) = cursor {
        result["_meta"] = json!({CURSOR_KEY: cursor});
    }
    era.complete(result)
}

/// As much of `text` as takes `room` bytes when serialized.
fn shortened(text: &str, room: usize) -> String {
    const MARK: &str = "…\n";
    if escaped_len(text) <= room {
        return text.to_owned();
    }
    let mut used = escaped_len(MARK);
    let fitting = text.chars().take_while(|c| {
        used += escaped_len(c.encode_utf8(&mut [0; 4]));
        used <= room
    });
    fitting.chain(MARK.chars()).collect()
}
