//! What ordinary lines give a summary: errors, and the last few of them.

use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use memchr::memmem::Finder;
use tailspool_common::shorten;
use tailspool_journal::{Level, Record};
use tailspool_parse::failure::tells_of_failure;
use tailspool_parse::json::Index;
use tailspool_parse::terminal::one_line;
use tailspool_query::SequencedRecord;

use super::report::{MAX_LINE_BYTES, Quote};
use super::tally::Tally;

const LAST_LINES: usize = 5;
/// How much of a line is looked at.
const HEAD_BYTES: usize = 1024;
/// How a failure starts in the tools that state no level.
const FAILURE_STARTS: [&str; 7] = ["not ok", "make", "E   ", "✕", "✗", "✘", "✖"];

/// One of the latest lines, as far as it has come.
#[derive(Default)]
struct Line {
    first_seq: u64,
    last_seq: u64,
    text: Vec<u8>,
    /// It is not counted as an error, and a later part could make it one.
    may_fail: bool,
}

pub(super) struct Output {
    pub errors: Tally,
    fail: Finder<'static>,
    index: Index,
    /// The first line of a traceback or a panic, whose message is yet to come, and its source.
    opening: Option<(Quote, String)>,
    last: [Line; LAST_LINES],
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
        let head = &record.text[shown(record.text)];
        let trimmed = head.trim_ascii_start();
        if trimmed.is_empty() {
            return;
        }
        let place = self.lines % LAST_LINES;
        self.lines += 1;
        let line = &mut self.last[place];
        (line.first_seq, line.last_seq, line.may_fail) = (seq, seq, false);
        head.clone_into(&mut line.text);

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
            None if !record.content => self.judge(place),
            _ => {}
        }
    }

    /// Takes a later part: a test runner prints a test's name, and its verdict when that is known.
    pub fn take_more(&mut self, entry: &SequencedRecord<'_>) {
        let follows = |line: &Line| Some(line.last_seq) == entry.follows();
        let Some(place) = self.last.iter().position(follows) else { return };
        let line = &mut self.last[place];
        line.last_seq = entry.seq;
        line.text.extend_from_slice(entry.record.text);
        let Range { start, end } = shown(&line.text);
        line.text.truncate(end);
        line.text.drain(..start);
        if line.may_fail && !entry.record.partial {
            self.judge(place);
        }
    }

    /// The line that starts here has turned out to be an agent's.
    pub fn forget(&mut self, first_seq: u64) {
        if let Some(line) = self.last.iter_mut().find(|line| line.first_seq == first_seq) {
            *line = Line::default();
        }
    }

    /// For a line that states no level.
    #[inline]
    fn judge(&mut self, place: usize) {
        let Line { first_seq, ref text, .. } = self.last[place];
        let failure = self.hints_at_failure(text.trim_ascii_start()).then(|| readable(text));
        let failure = failure.filter(|text| tells_of_failure(text));
        self.last[place].may_fail = failure.is_none();
        if let Some(text) = failure {
            self.add_error(first_seq, text);
        }
    }

    fn hints_at_failure(&self, line: &[u8]) -> bool {
        matches!(line, [b'n' | b'm' | b'E' | 0xe2, ..])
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
        let quotes = lines.map(|line| Quote { text: readable(&line.text), seq: line.first_seq });
        quotes.filter(|quote| !quote.text.is_empty()).collect()
    }
}

/// The head of a line. Of a long one that is drawn over, as by a progress bar, that of its last state.
#[inline]
fn shown(line: &[u8]) -> Range<usize> {
    if line.len() <= HEAD_BYTES {
        return 0..line.len();
    }
    let start = memchr::memrchr(b'\r', line.trim_ascii_end()).unwrap_or(0);
    start..line.len().min(start + HEAD_BYTES)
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
