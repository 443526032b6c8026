//! Bytes into numbered lines of plain text.
//!
//! A long line takes one sequence number for each of the parts that intake stores it in.

use std::borrow::Cow;

use tailspool_journal::{MAX_TEXT_BYTES, whole_characters};
use tailspool_parse::failure::{Sign, assess};
use tailspool_parse::terminal::plain;

use super::excerpt::Excerpt;

/// One line, or a run of equal ones.
#[derive(Default)]
pub(super) struct DigestLine {
    pub source: usize,
    /// How many lines, and how many bytes, came before it.
    pub index: u64,
    pub offset: u64,
    pub seq: u64,
    /// Of the last part of its last repeat.
    pub last_seq: u64,
    pub count: u64,
    /// As stored, with its newline and its repeats.
    pub bytes: u64,
    pub text: Excerpt,
    pub sign: Option<Sign>,
    /// How many earlier lines it draws over.
    pub rows_up: u64,
}

impl DigestLine {
    /// Counts `next` as a repeat of this line, if it is one.
    pub fn fold(&mut self, next: &Self) -> bool {
        let repeats = self.source == next.source && self.text.is_same(&next.text);
        if repeats {
            self.count += 1;
            self.bytes += next.bytes;
            self.last_seq = next.last_seq;
        }
        repeats
    }
}

#[derive(Default)]
pub(super) struct Unfinished {
    /// Less than makes a record.
    bytes: Vec<u8>,
    /// The parts so far.
    line: Option<DigestLine>,
}

pub(super) struct Splitter {
    pub sources: Vec<Unfinished>,
    /// How much of each end of a line to keep.
    keep: usize,
    /// So far.
    pub records: u64,
    pub lines: u64,
    pub bytes: u64,
}

impl Splitter {
    pub fn new(keep: usize) -> Self {
        Self { sources: Vec::new(), keep, records: 0, lines: 0, bytes: 0 }
    }

    /// Takes from `input` up to the end of a line, or else all of it.
    pub fn next_line(&mut self, source: usize, input: &mut &[u8]) -> Option<DigestLine> {
        if self.sources.len() <= source {
            self.sources.resize_with(source + 1, Unfinished::default);
        }
        while !input.is_empty() {
            let mut held = std::mem::take(&mut self.sources[source].bytes);
            let window = &input[..input.len().min(MAX_TEXT_BYTES + 1 - held.len())];
            if let Some(len) = memchr::memchr(b'\n', window) {
                *input = &input[len + 1..];
                if held.is_empty() {
                    self.add_part(source, &window[..len]);
                } else {
                    held.extend_from_slice(&window[..len]);
                    self.add_part(source, &held);
                }
                return self.end_line(source, 1);
            }
            *input = &input[window.len()..];
            held.extend_from_slice(window);
            if held.len() > MAX_TEXT_BYTES {
                let len = whole_characters(&held[..MAX_TEXT_BYTES]);
                self.add_part(source, &held[..len]);
                held.drain(..len);
            }
            self.sources[source].bytes = held;
        }
        None
    }

    pub fn last_line(&mut self, source: usize) -> Option<DigestLine> {
        let held = std::mem::take(&mut self.sources.get_mut(source)?.bytes);
        if !held.is_empty() {
            self.add_part(source, &held);
        }
        self.end_line(source, 0)
    }

    fn add_part(&mut self, source: usize, part: &[u8]) {
        self.records += 1;
        let seq = self.records;
        let new = || DigestLine { source, seq, count: 1, ..DigestLine::default() };
        let line = self.sources[source].line.get_or_insert_with(new);
        line.last_seq = seq;
        line.bytes += part.len() as u64;

        let part = part.strip_suffix(b"\r").unwrap_or(part);
        let text = plain(part);
        if let Cow::Owned(text) = &text {
            line.rows_up += rows_up(part);
            if part.contains(&b'\r') && !text.is_empty() {
                (line.text, line.sign) = (Excerpt::default(), None);
            }
        }
        // A sign may begin in the part before.
        let joined = line.text.lead_into(&text);
        if let Some((sign, at)) = assess(&joined)
            && line.sign.is_none_or(|known| sign.severity > known.severity)
        {
            line.sign = Some(sign);
            line.text.focus_on(&joined, at, joined.len() - text.len(), seq);
        }
        line.text.push(&text, self.keep);
    }

    fn end_line(&mut self, source: usize, newline: u64) -> Option<DigestLine> {
        let mut line = self.sources[source].line.take()?;
        line.bytes += newline;
        (line.index, line.offset) = (self.lines, self.bytes);
        self.lines += 1;
        self.bytes += line.bytes;
        Some(line)
    }
}

/// The sum of the text's "cursor up" and "previous line" sequences.
fn rows_up(text: &[u8]) -> u64 {
    let rows = |at: usize| {
        let rest = text[at + 1..].strip_prefix(b"[")?;
        let digits = rest.iter().take(3).take_while(|byte| byte.is_ascii_digit()).count();
        let rows = str::from_utf8(&rest[..digits]).ok()?.parse().unwrap_or(1);
        matches!(rest.get(digits)?, b'A' | b'F').then_some(rows)
    };
    memchr::memchr_iter(0x1b, text).filter_map(rows).sum::<u64>()
}
