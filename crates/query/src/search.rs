//! Decides whether a line matches a pattern, for all of its parts alike.
//!
//! A test runner prints a name, pauses, and prints `FAILED`; a search must show both. So a line's
//! first part is judged by reading ahead through the others, with a window that slides over them.
//!
//! A reader with a deadline cannot do that through a line of any length. Every part is still
//! searched, and the one in which a match ends is shown, but the others may not be.

use std::time::{Duration, Instant};

use regex_automata::Input;
use regex_automata::meta::{Cache, Regex};
use tailspool_journal::{Record, Result, Snapshot};
use tailspool_parse::content::ContentRule;

use crate::lines::{LineReader, MAX_HELD_PARTS};
use crate::visible::{EscapedSieve, find_visible, is_json};
use crate::withhold::{is_withheld, without_arguments};
use crate::{Filter, OpenReader, SequencedRecord};

/// The longest match across parts that is sure to be found.
const OVERLAP_BYTES: usize = 4096;
/// One character, so that anchors and word boundaries see what stands before the window.
const LOOK_BEHIND_BYTES: usize = 4;
/// How long a search in a hurry spends on a line's other parts, to judge one of them.
const LINE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Match,
    Miss,
    /// No match yet, but the line is still being written and nothing stands after it.
    Undecided,
}

#[derive(Default)]
pub(crate) struct OpenLine {
    matched: bool,
    /// The last part that has been searched.
    through: u64,
    window: Vec<u8>,
    /// The window no longer starts where the line does.
    slid: bool,
}

impl OpenLine {
    fn slide(&mut self, seq: u64, text: &[u8]) {
        let surplus = self.window.len().saturating_sub(OVERLAP_BYTES + LOOK_BEHIND_BYTES);
        self.window.drain(..surplus);
        self.slid |= surplus > 0;
        self.window.extend_from_slice(text);
        self.through = seq;
    }
}

pub(crate) struct Search {
    regex: Regex,
    cache: Cache,
    /// Only if the text is also searched as people see it.
    visible: Option<EscapedSieve>,
    /// A part that is content must not make its line match.
    withhold: Option<ContentRule>,
    /// No line may hold it for long.
    pub is_hurried: bool,
    pub lines: LineReader<OpenLine>,
}

impl Search {
    /// None for a filter without a pattern.
    pub fn of(filter: &Filter, open: OpenReader<'_>) -> Option<Self> {
        let pattern = filter.pattern.as_ref()?;
        let regex = pattern.regex.clone();
        let visible = pattern.is_visible.then(|| EscapedSieve::new(pattern));
        let (cache, lines) = (regex.create_cache(), LineReader::new(open()));
        Some(Self { regex, cache, visible, withhold: filter.withhold, is_hurried: false, lines })
    }

    #[inline]
    pub fn judge(&mut self, seq: u64, record: &Record<'_>, stream: &Snapshot) -> Result<Verdict> {
        if record.partial || record.link.is_some() {
            return self.judge_part(seq, record, stream);
        }
        let matched = self.is_match(Input::new(record.text)) || self.is_seen(record);
        Ok(if matched { Verdict::Match } else { Verdict::Miss })
    }

    #[inline]
    fn is_seen(&mut self, record: &Record<'_>) -> bool {
        let may_match =
            |sieve: &EscapedSieve| record.detail.is_some() || sieve.may_match(record.text);
        if !self.visible.as_ref().is_some_and(may_match) {
            return false;
        }
        // What the reader is not shown must not make a match.
        let shown = self.withhold.and_then(|_| without_arguments(record));
        let mut find = |text: &[u8]| self.is_match(Input::new(text)).then_some(());
        find_visible(record.text, is_json(record.text), shown.as_ref().or(record.detail), &mut find)
            .is_some()
    }

    fn judge_part(&mut self, seq: u64, record: &Record<'_>, stream: &Snapshot) -> Result<Verdict> {
        let deadline = self.is_hurried.then(|| Instant::now() + LINE_TIMEOUT);
        let is_late = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let earlier = record.continues(seq);
        let mut line = match self.lines.open.resume(&SequencedRecord::whole(seq, *record)) {
            Some(line) => line,
            None => self.line_before(earlier, is_late)?,
        };
        if !line.matched && line.through < seq {
            line.slide(seq, record.text);
            line.matched = self.matches_window(&line, record.partial)
                || record.detail.is_some() && self.is_seen(&Record { text: b"", ..*record });
            let (mut parts, mut unfinished) = (1, record.partial);
            while unfinished && !line.matched {
                let next = self.lines.next_part(line.through, stream.next_seq)?;
                let Some((next, part)) = next.filter(|(_, part)| !is_withheld(self.withhold, part))
                else {
                    line.matched = self.matches_window(&line, false);
                    break;
                };
                if is_late() {
                    break;
                }
                parts += 1;
                unfinished = part.partial;
                line.slide(next, part.text);
                line.matched = self.matches_window(&line, unfinished);
            }
            let live = stream.state == tailspool_journal::StreamState::Running;
            let alone =
                earlier.is_none() && seq + parts == stream.next_seq && parts <= MAX_HELD_PARTS;
            if !line.matched && unfinished && live && alone {
                return Ok(Verdict::Undecided);
            }
        }
        let verdict = if line.matched { Verdict::Match } else { Verdict::Miss };
        if record.partial {
            let bytes = line.window.len();
            self.lines.open.suspend(seq, line, bytes);
        }
        Ok(verdict)
    }

    /// Searches the parts up to `last` of a line that reading began in the middle of.
    fn line_before(&mut self, last: Option<u64>, is_late: impl Fn() -> bool) -> Result<OpenLine> {
        let mut line = OpenLine::default();
        let (mut parts, mut bytes) = (Vec::new(), 0);
        let reaches_start = self.lines.walk_back(last, |seq, part| {
            let is_wanted = bytes < OVERLAP_BYTES + LOOK_BEHIND_BYTES || !is_late();
            let is_taken = is_wanted && part.partial && !is_withheld(self.withhold, part);
            parts.extend(is_taken.then_some(seq));
            bytes += part.text.len();
            is_taken
        })?;
        if !reaches_start {
            // The line's start is gone or too far, and nothing left may pass for it.
            (line.window, line.slid) = (vec![b' '; LOOK_BEHIND_BYTES], true);
        }
        while let Some(seq) = parts.pop().filter(|_| !line.matched) {
            if let Some(text) = self.lines.part(seq)?.map(|part| part.text) {
                line.slide(seq, text);
                line.matched = !is_late() && self.matches_window(&line, true);
            }
        }
        Ok(line)
    }

    /// With `more`, the last byte waits for the next window, so that `$` cannot match after it.
    fn matches_window(&mut self, line: &OpenLine, more: bool) -> bool {
        let start = if line.slid { LOOK_BEHIND_BYTES } else { 0 };
        let may_be_seen = self.visible.as_ref().is_some_and(|sieve| sieve.may_match(&line.window));
        let mut find = |text: &[u8]| {
            let end = text.len().checked_sub(usize::from(more)).filter(|&end| end >= start)?;
            self.is_match(Input::new(text).range(start..end)).then_some(())
        };
        find(&line.window).is_some()
            || may_be_seen && find_visible(&line.window, false, None, &mut find).is_some()
    }

    fn is_match(&mut self, input: Input<'_>) -> bool {
        self.regex.search_half_with(&mut self.cache, &input.earliest(true)).is_some()
    }
}
