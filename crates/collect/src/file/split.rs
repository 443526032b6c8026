//! A file's bytes to lines. A container's split lines are rejoined, stdout and stderr each by itself.
//!
//! The cursor says all that is needed to go on: what is held in memory can be read again from it.
//! Each line comes with the cursor before it, so that a block can end anywhere.

use std::ops::Range;

use tailspool_journal::Micros;

use super::format::{Clock, Fragment, Shape};
use super::mark::{Cursor, Open};

/// The lane of lines that are neither stdout's nor stderr's.
pub(super) const TEXT_LANE: u8 = 2;
/// A line whose fragments began further back goes on in parts.
const MAX_HELD_SPAN: u32 = 1 << 20;

/// What to do with a last line that no newline ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tail {
    Keep,
    /// Pass it on as a part, unless it is the start of an entry that cannot be parsed yet.
    Show,
    /// Pass it on as a part, whatever it is.
    Cut,
    /// No more of it will come in this file.
    End,
}

pub(super) struct FileLine {
    pub text: Range<usize>,
    /// Its own, or else the latest that the file gave.
    pub time: Option<Micros>,
    pub lane: u8,
    pub partial: bool,
    pub settle: bool,
    pub before: Cursor,
}

#[derive(Default)]
pub(super) struct Lines {
    pub text: Vec<u8>,
    pub lines: Vec<FileLine>,
    /// After the last of them.
    pub at: Cursor,
}

#[derive(Default)]
pub(super) struct Splitter {
    held: [Held; 2],
    clock: Clock,
    pub time: Option<Micros>,
    /// While what was stored is read again: for each lane, where what was not stored begins.
    pub stored_before: [u64; 2],
}

#[derive(Default)]
struct Held {
    text: Vec<u8>,
    time: Option<Micros>,
}

impl Lines {
    pub fn starting(at: Cursor) -> Self {
        Self { at, ..Self::default() }
    }

    /// Keeps its memory.
    pub fn restart(&mut self, at: Cursor) {
        self.text.clear();
        self.lines.clear();
        self.at = at;
    }

    #[inline]
    fn push(&mut self, pieces: [&[u8]; 2], time: Option<Micros>, lane: u8, ends: bool) {
        let start = self.text.len();
        self.text.extend_from_slice(pieces[0]);
        self.text.extend_from_slice(pieces[1]);
        let (text, at) = (start..self.text.len(), &mut self.at);
        self.lines.push(FileLine { text, time, lane, partial: !ends, settle: false, before: *at });
        let mark = |bits: u8| bits & !(1 << lane) | u8::from(!ends) << lane;
        (at.unended, at.waiting) = (mark(at.unended), mark(at.waiting));
    }

    /// Lets nothing of the last line wait, so that it is one record.
    pub fn settle_last(&mut self) {
        if let Some(last) = self.lines.last_mut().filter(|last| last.partial) {
            last.settle = true;
            self.at.waiting &= !(1 << last.lane);
        }
    }

    /// Has the masker give up the endings that it holds back.
    pub fn settle(&mut self, time: Option<Micros>) {
        for lane in 0..=TEXT_LANE {
            if self.at.waiting & 1 << lane != 0 {
                let (text, before) = (0..0, self.at);
                self.lines.push(FileLine { text, time, lane, partial: true, settle: true, before });
                self.at.waiting &= !(1 << lane);
            }
        }
    }
}

impl Cursor {
    #[inline]
    pub fn advance(&mut self, len: usize) {
        self.offset += len as u64;
        for back in self.held.iter_mut().filter(|back| **back > 0) {
            *back += len as u32;
        }
    }
}

impl Splitter {
    /// Takes the bytes at the cursor, and moves it past those that it has dealt with.
    pub fn split(&mut self, bytes: &[u8], shape: Shape, tail: Tail, out: &mut Lines) {
        let (mut rest, mut decoded, encoding) = (bytes, Vec::new(), shape.encoding);
        let is_first = out.at.offset == 0;
        if let Some(text) = rest.get(shape.mark_len..).filter(|_| is_first) {
            rest = text;
            out.at.advance(shape.mark_len);
        }
        if let (true, Open::Cri { lane, is_last }) = (is_first, out.at.open)
            && shape.parse(rest, &mut self.clock).is_some()
        {
            // The entry that the file before left open does not go on here.
            if is_last {
                out.push([b"", b""], self.time, lane, true);
            }
            out.at.open = Open::Nothing;
        }
        while let Some(len) = encoding.find_newline(rest) {
            let line = encoding.decode(&rest[..len], &mut decoded);
            let len = len + encoding.unit_len();
            self.take(line.strip_suffix(b"\r").unwrap_or(line), len, true, shape, out);
            rest = &rest[len..];
        }
        let len = match tail {
            Tail::Keep => return,
            Tail::Show | Tail::Cut => encoding.whole_len(rest),
            Tail::End => rest.len(),
        };
        let line = encoding.decode(&rest[..len], &mut decoded);
        let parses = out.at.open == Open::Nothing && shape.parse(line, &mut self.clock).is_some();
        let is_early = out.at.open == Open::Nothing && !parses && shape.could_parse_later(line);
        let is_text = !parses && !matches!(out.at.open, Open::Cri { .. });
        if tail == Tail::End && is_text && (len > 0 || out.at.unended & 1 << TEXT_LANE != 0) {
            self.take(line.strip_suffix(b"\r").unwrap_or(line), len, true, shape, out);
        } else if len > 0 && !(tail == Tail::Show && is_early) {
            self.take(line, len, false, shape, out);
        }
    }

    /// Passes on, as parts, the lines whose last fragment has not come.
    pub fn release(&mut self, out: &mut Lines) {
        let lanes = if out.at.held[1] > out.at.held[0] { [1, 0] } else { [0, 1] };
        lanes.into_iter().for_each(|lane| self.release_lane(lane, out));
    }

    fn release_lane(&mut self, lane: u8, out: &mut Lines) {
        let held = std::mem::take(&mut self.held[usize::from(lane)]);
        if !held.text.is_empty() {
            out.push([&held.text, b""], held.time, lane, false);
        }
        out.at.held[usize::from(lane)] = 0;
    }

    /// Takes one of the file's own lines, which is `len` bytes there.
    #[inline]
    fn take(&mut self, line: &[u8], len: usize, ends: bool, shape: Shape, out: &mut Lines) {
        let fragment = match out.at.open {
            Open::Newline if line.is_empty() => {
                out.at.open = Open::Nothing;
                return out.at.advance(len);
            }
            Open::Nothing | Open::Newline => shape.parse(line, &mut self.clock),
            Open::Text => None,
            Open::Cri { lane, is_last } => {
                let time = self.time.unwrap_or_else(tailspool_journal::now);
                Some(Fragment { time, lane, is_last, is_closed: false, text: line.into() })
            }
        };
        match fragment {
            Some(fragment) => self.join(&fragment, len, ends, out),
            None => {
                out.push([line, b""], self.time, TEXT_LANE, ends);
                out.at.open = if ends { Open::Nothing } else { Open::Text };
                out.at.advance(len);
            }
        }
        for lane in [0, 1] {
            if out.at.held[usize::from(lane)] > MAX_HELD_SPAN {
                self.release_lane(lane, out);
            }
        }
    }

    #[inline]
    fn join(&mut self, fragment: &Fragment<'_>, len: usize, ends: bool, out: &mut Lines) {
        let &Fragment { time, lane, is_last, is_closed, ref text } = fragment;
        let (index, ends_line) = (usize::from(lane), is_last && (ends || is_closed));
        let held = &mut self.held[index];
        self.time = Some(time);
        // Only a whole entry is held, since only that can be parsed again.
        let is_whole = ends && !matches!(out.at.open, Open::Cri { .. });
        if ends_line || !is_whole || out.at.offset < self.stored_before[index] {
            out.push([&held.text, text], held.time.take().or(self.time), lane, ends_line);
            held.text.clear();
            out.at.held[index] = 0;
            out.at.advance(len);
        } else {
            held.text.extend_from_slice(text);
            held.time.get_or_insert(time);
            out.at.advance(len);
            out.at.held[index] = out.at.held[index].max(len as u32);
        }
        out.at.open = match (ends, is_closed) {
            (true, _) => Open::Nothing,
            (false, true) => Open::Newline,
            (false, false) => Open::Cri { lane, is_last },
        };
    }
}
