//! Log entries that are not yet masked, packed so that adding one allocates nothing.

use std::fmt::{self, Write};

use tailspool_journal::{Level, Micros};

/// Strings, end to end.
#[derive(Default)]
struct Words {
    text: String,
    ends: Vec<usize>,
}

impl Words {
    fn end_word(&mut self) {
        self.ends.push(self.text.len());
    }

    fn get(&self, index: usize) -> &str {
        &self.text[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    fn size(&self) -> usize {
        self.text.len() + size_of_val(&self.ends[..])
    }

    fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }
}

/// One entry in the making. Of two fields with one key, the later counts.
#[derive(Default)]
pub struct Draft {
    pub source: String,
    pub message: String,
    /// Keys and values in turn.
    fields: Words,
}

impl Draft {
    pub fn field(&mut self, key: &str, value: &str) {
        for word in [key, value] {
            self.fields.text.push_str(word);
            self.fields.end_word();
        }
    }

    /// A value that fails to format keeps what it wrote.
    pub fn format_field(&mut self, key: &str, value: fmt::Arguments<'_>) {
        self.fields.text.push_str(key);
        self.fields.end_word();
        let _ = self.fields.text.write_fmt(value);
        self.fields.end_word();
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let words = &self.fields;
        (0..words.ends.len() / 2).map(|pair| (words.get(2 * pair), words.get(2 * pair + 1)))
    }

    /// The bytes that it adds to [`Entries::size`].
    pub fn size(&self) -> usize {
        let source = self.source.len() + 2 * size_of::<usize>();
        size_of::<Head>() + self.message.len() + 1 + source + self.fields.size()
    }

    pub fn clear(&mut self) {
        self.source.clear();
        self.message.clear();
        self.fields.clear();
    }
}

pub(super) struct Head {
    pub time: Micros,
    pub level: Level,
    /// Without the newline.
    pub message_len: usize,
    /// Its first pair is its source, with an empty key. The others are its fields.
    pub pairs: std::ops::Range<usize>,
}

#[derive(Default)]
pub struct Entries {
    pub(super) heads: Vec<Head>,
    /// Each with a newline after it.
    pub(super) messages: String,
    words: Words,
}

impl Entries {
    pub fn push(&mut self, time: Micros, level: Level, draft: &Draft) {
        self.messages.push_str(&draft.message);
        self.messages.push('\n');
        let words = &mut self.words;
        let first = words.ends.len() / 2;
        words.end_word();
        words.text.push_str(&draft.source);
        words.end_word();
        let base = words.text.len();
        words.text.push_str(&draft.fields.text);
        words.ends.extend(draft.fields.ends.iter().map(|end| base + end));
        let pairs = first..words.ends.len() / 2;
        self.heads.push(Head { time, level, message_len: draft.message.len(), pairs });
    }

    pub fn count(&self) -> u64 {
        self.heads.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        size_of_val(&self.heads[..]) + self.messages.len() + self.words.size()
    }

    pub fn clear(&mut self) {
        self.heads.clear();
        self.messages.clear();
        self.words.clear();
    }

    pub(super) fn pair(&self, index: usize) -> (&str, &str) {
        (self.words.get(2 * index), self.words.get(2 * index + 1))
    }
}
