//! What ordinary lines give a summary: errors, and the last few of them.

use std::hash::{DefaultHasher, Hasher};

use memchr::memmem::Finder;
use tailspool_journal::{Level, Record};

use super::report::{MAX_LINE_BYTES, Quote};
use super::tally::Tally;
use crate::agents::{Index, shorten};
use crate::digest::tells_of_failure;
use crate::render::one_line;

const LAST_LINES: usize = 5;
/// How much of a line is looked at.
const HEAD_BYTES: usize = 1024;
/// How a failure starts in the tools that state no level.
const FAILURE_STARTS: [&str; 7] = ["not ok", "make", "E   ", "✕", "✗", "✘", "✖"];

pub(super) struct Output {
    pub errors: Tally,
    fail: Finder<'static>,
    index: Index,
    /// The first line of a traceback or a panic, whose message is yet to come, and its source.
    opening: Option<(Quote, String)>,
    last: [(u64, Vec<u8>); LAST_LINES],
    lines: usize,
}

impl Output {
    pub fn new() -> Self {
        Self {
            errors: Tally::default(),
            fail: Finder::new("FAIL"),
            index: Index::default(),
            opening: None,
            last: Default::default(),
            lines: 0,
        }
    }

    /// Takes a line, or its first part.
    #[inline]
    pub fn take(&mut self, seq: u64, record: &Record<'_>) {
        let head = &record.text[..record.text.len().min(HEAD_BYTES)];
        let trimmed = head.trim_ascii_start();
        if trimmed.is_empty() {
            return;
        }
        let (last_seq, last) = &mut self.last[self.lines % LAST_LINES];
        (*last_seq, self.lines) = (seq, self.lines + 1);
        head.clone_into(last);

        let is_indented = trimmed.len() < head.len();
        if let Some((opening, _)) =
            self.opening.take_if(|(_, source)| !is_indented && source == record.source)
        {
            let is_panic = opening.text.starts_with("thread");
            let before = if is_panic { opening.text + " " } else { String::new() };
            return self.add_error(opening.seq, before + &readable(head));
        }
        match record.level {
            Some(Level::Error) => self.take_error(seq, record, head),
            None if !record.content && self.hints_at_failure(trimmed) => {
                let text = readable(head);
                if tells_of_failure(&text) {
                    self.add_error(seq, text);
                }
            }
            _ => {}
        }
    }

    fn hints_at_failure(&self, line: &[u8]) -> bool {
        matches!(line[0], b'n' | b'm' | b'E' | 0xe2)
            && FAILURE_STARTS.iter().any(|start| line.starts_with(start.as_bytes()))
            || self.fail.find(line).is_some()
    }

    fn take_error(&mut self, seq: u64, record: &Record<'_>, head: &[u8]) {
        let message = self.index.parse(record.text).and_then(|json| {
            ["message", "msg", "@message", "event"].iter().find_map(|key| json.get(key).text())
        });
        let text =
            message.map_or_else(|| readable(head), |text| one_line(&text.decode(HEAD_BYTES)));
        let is_panic = text.starts_with("thread '") && text.ends_with(':');
        if is_panic || text.starts_with("Traceback (") {
            self.close();
            self.opening = Some((Quote { text, seq }, record.source.into()));
        } else {
            self.add_error(seq, text);
        }
    }

    pub fn add_error(&mut self, seq: u64, text: String) {
        add_by_likeness(&mut self.errors, seq, text);
    }

    /// No message is to come.
    pub fn close(&mut self) {
        if let Some((Quote { text, seq }, _)) = self.opening.take() {
            self.add_error(seq, text);
        }
    }

    /// The latest first.
    pub fn last_lines(&self) -> Vec<Quote> {
        let places = (self.lines.saturating_sub(LAST_LINES)..self.lines).rev();
        let lines = places.map(|place| &self.last[place % LAST_LINES]);
        lines.map(|(seq, line)| Quote { text: readable(line), seq: *seq }).collect()
    }
}

pub(super) fn readable(text: &[u8]) -> String {
    one_line(&String::from_utf8_lossy(&text[..text.len().min(HEAD_BYTES)]))
}

/// Texts are alike if they differ only in numbers, ids, paths and names in quotes.
pub(super) fn add_by_likeness(tally: &mut Tally, seq: u64, mut text: String) {
    let mut likeness = DefaultHasher::new();
    text.split(' ')
        .filter(|token| !token.contains('/') && !token.starts_with(['\'', '`']))
        .flat_map(|token| token.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_'))
        .filter(|word| !word.bytes().any(|byte| byte.is_ascii_digit()))
        .for_each(|word| likeness.write(word.as_bytes()));
    tally.add(likeness.finish(), seq, || {
        shorten(&mut text, MAX_LINE_BYTES);
        text.as_str().into()
    });
}
