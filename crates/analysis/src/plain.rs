//! What ordinary lines give a summary: errors, and the last few of them.

use std::ops::Range;

use tailspool_journal::{Level, Record};
use tailspool_parse::failure::{Crash, crash, is_failed_check};
use tailspool_parse::json::Json;
use tailspool_parse::log_record;
use tailspool_parse::terminal::one_line;

use crate::narration::ErrorSink;
use crate::quote::{HEAD_BYTES, readable};
use crate::summary::Quote;

const LAST_LINES: usize = 5;

/// One of the latest lines, as far as it has come.
#[derive(Clone, Default)]
struct RecentLine {
    first_seq: u64,
    text: Vec<u8>,
    /// It is not counted as an error, and a later part could make it one.
    may_fail: bool,
}

/// The first line of a traceback or a panic, whose message is yet to come.
#[derive(Clone)]
struct OpenCrash {
    kind: Crash,
    first_line: Quote,
    source: String,
}

#[derive(Clone, Default)]
pub(crate) struct PlainLines {
    crash: Option<OpenCrash>,
    /// A ring.
    last: [RecentLine; LAST_LINES],
    count: usize,
}

impl PlainLines {
    /// Takes a line, or its first part.
    #[inline]
    pub fn take(&mut self, seq: u64, record: &Record<'_>, errors: &mut ErrorSink<'_>) {
        let head = &record.text[shown(record.text)];
        let trimmed = head.trim_ascii_start();
        if trimmed.is_empty() {
            return;
        }
        let line = &mut self.last[self.count % LAST_LINES];
        self.count += 1;
        line.first_seq = seq;
        line.may_fail = false;
        head.clone_into(&mut line.text);

        let is_indented = trimmed.len() < head.len();
        if let Some(open) = self.crash.take_if(|it| !is_indented && it.source == record.source) {
            let Quote { text, seq } = open.first_line;
            let before = if open.kind == Crash::Panic { text + " " } else { String::new() };
            return errors.add(seq, before + &readable(head));
        }
        match record.level {
            Some(Level::Error) => self.take_error(seq, record, head, errors),
            None if !trimmed.starts_with(b"{") && !trimmed.starts_with(b"\"") => line.check(errors),
            _ => {}
        }
    }

    /// Takes a later part: a test runner prints a test's name, and its verdict when that is known.
    pub fn take_more(&mut self, first_seq: u64, part: &Record<'_>, errors: &mut ErrorSink<'_>) {
        let Some(line) = self.recent(first_seq) else { return };
        line.text.extend_from_slice(part.text);
        let Range { start, end } = shown(&line.text);
        line.text.truncate(end);
        line.text.drain(..start);
        if line.may_fail && !part.partial {
            line.check(errors);
        }
    }

    /// The line that starts here has turned out to be an agent's.
    pub fn forget(&mut self, first_seq: u64) {
        if let Some(line) = self.recent(first_seq) {
            *line = RecentLine::default();
        }
    }

    /// No message of a crash is to come.
    pub fn close(&mut self, errors: &mut ErrorSink<'_>) {
        if let Some(OpenCrash { first_line, .. }) = self.crash.take() {
            errors.add(first_line.seq, first_line.text);
        }
    }

    /// The latest first.
    pub fn last_lines(&self) -> Vec<Quote> {
        let numbers = (self.count.saturating_sub(LAST_LINES)..self.count).rev();
        let lines = numbers.map(|number| &self.last[number % LAST_LINES]);
        let quotes = lines.map(|line| Quote { text: readable(&line.text), seq: line.first_seq });
        quotes.filter(|quote| !quote.text.is_empty()).collect()
    }

    fn recent(&mut self, first_seq: u64) -> Option<&mut RecentLine> {
        self.last.iter_mut().find(|line| line.first_seq == first_seq)
    }

    fn take_error(
        &mut self,
        seq: u64,
        record: &Record<'_>,
        head: &[u8],
        errors: &mut ErrorSink<'_>,
    ) {
        let json = Json::unchecked(record.text.trim_ascii_start());
        let message = log_record::messages(json).find_map(Json::text);
        let text =
            message.map_or_else(|| readable(head), |text| one_line(&text.decode(HEAD_BYTES)));
        let goes_on = |kind: &Crash| match kind {
            Crash::Panic => text.ends_with(':'),
            Crash::Traceback => true,
            Crash::Exception => false,
        };
        match crash(text.as_bytes()).filter(goes_on) {
            Some(kind) => {
                self.close(errors);
                let first_line = Quote { text, seq };
                self.crash = Some(OpenCrash { kind, first_line, source: record.source.into() });
            }
            None => errors.add(seq, text),
        }
    }
}

impl RecentLine {
    /// For a line that states no level.
    #[inline]
    fn check(&mut self, errors: &mut ErrorSink<'_>) {
        self.may_fail = !is_failed_check(&self.text);
        if !self.may_fail {
            errors.add(self.first_seq, readable(&self.text));
        }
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
