//! One source's bytes on their way to being records: masked, split into lines and classified.
//!
//! Joined again, the records are exactly the masked bytes. Memory is bounded, because a line goes on
//! in parts once it is long or has waited; no part ends inside a UTF-8 character.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tailspool_journal::{MAX_TEXT_BYTES, Micros, Record, WholeLine, now, whole_characters};
use tailspool_mask::Rules;
use tailspool_parse::classify::{Class, Classifier};
use tailspool_parse::content::ContentRule;

use crate::event::word;
use crate::queue::{Queue, Slot};
use crate::{OnTrouble, OutputMasker};

/// How long a line waits for its end before what there is of it is shown.
const LINE_TIMEOUT: Duration = Duration::from_millis(100);
/// Lines are classified outside the queue's lock, this many at a time.
const PARTS_AT_ONCE: usize = 1024;

/// How much of an unfinished line to pass on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unfinished {
    Keep,
    WholeCharacters,
    All,
}

struct Part {
    text: Range<usize>,
    partial: bool,
    class: Class,
}

pub struct Source {
    queue: Arc<Queue>,
    slot: Slot,
    name: String,
    masker: OutputMasker,
    classifier: Classifier,
    /// Masked bytes, of which `passed` have become records.
    buffer: Vec<u8>,
    passed: usize,
    parts: Vec<Part>,
    /// The class of a line whose first part has been passed on, and its last has not.
    line: Option<Class>,
    linked: bool,
    all_content: bool,
    deadline: Option<Instant>,
}

impl Source {
    pub(crate) fn new(
        queue: Arc<Queue>,
        slot: Slot,
        name: &str,
        rules: Arc<Rules>,
        rule: ContentRule,
    ) -> Self {
        Self {
            queue,
            slot,
            name: word(&rules, name),
            masker: OutputMasker::new(rules),
            classifier: Classifier::new(rule),
            buffer: Vec::new(),
            passed: 0,
            parts: Vec::new(),
            line: None,
            linked: false,
            all_content: false,
            deadline: None,
        }
    }

    /// Marks every line as content, whatever it looks like: for a tool's output.
    #[must_use]
    pub fn of_content(self) -> Self {
        Self { all_content: true, ..self }
    }

    /// Records the lines that `bytes` complete. Returns the masked bytes that the call released.
    pub fn write(&mut self, bytes: &[u8]) -> &[u8] {
        self.write_some(bytes, false)
    }

    /// Ends the input, and returns the masked bytes that had been held back.
    pub fn finish(&mut self) -> &[u8] {
        let released = self.compact();
        self.masker.finish(&mut self.buffer);
        self.pass_on(Unfinished::All);
        (self.line, self.linked) = (None, false);
        self.queue.ran_dry();
        &self.buffer[released..]
    }

    /// When [`Self::show_unfinished`] is due.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline.into_iter().chain(self.masker.deadline()).min()
    }

    /// Records what has waited long enough: a line that has no end yet, such as a prompt, or what
    /// a screen shows. Returns the masked bytes that the call released.
    pub fn show_unfinished(&mut self) -> &[u8] {
        let (released, now) = (self.compact(), Instant::now());
        self.masker.release_due(now, &mut self.buffer);
        let is_due = self.deadline.is_some_and(|due| due <= now);
        self.pass_on(if is_due { Unfinished::WholeCharacters } else { Unfinished::Keep });
        self.queue.ran_dry();
        &self.buffer[released..]
    }

    /// Says that the bytes which follow come from a terminal of this size.
    pub(crate) fn set_terminal_size(&mut self, columns: u16, rows: u16) {
        self.masker.set_terminal_size(columns, rows);
    }

    /// How many secrets have been masked.
    pub fn masked(&self) -> u64 {
        self.masker.masked()
    }

    /// With `more`, the block is left to fill.
    pub(crate) fn write_some(&mut self, bytes: &[u8], more: bool) -> &[u8] {
        let released = self.compact();
        self.masker.push(bytes, &mut self.buffer);
        self.pass_on(Unfinished::Keep);
        if !more {
            self.queue.ran_dry();
        }
        &self.buffer[released..]
    }

    pub(crate) fn ran_dry(&self) {
        self.queue.ran_dry();
    }

    /// Whether the recorder has given up, so that reading on is pointless.
    pub(crate) fn is_refused(&self) -> bool {
        self.queue.on_trouble == OnTrouble::Refuse && self.queue.state.lock().failing
    }

    fn compact(&mut self) -> usize {
        self.buffer.drain(..std::mem::take(&mut self.passed));
        self.buffer.len()
    }

    fn pass_on(&mut self, unfinished: Unfinished) {
        let (time, before) = (now(), self.passed);
        loop {
            while self.parts.len() < PARTS_AT_ONCE
                && let Some(part) = self.next_part(unfinished)
            {
                self.parts.push(part);
            }
            if self.parts.is_empty() {
                break;
            }
            self.offer_parts(time);
        }
        let waiting = unfinished == Unfinished::Keep && self.passed < self.buffer.len();
        let same_line = self.deadline.filter(|_| self.passed == before);
        self.deadline = waiting.then(|| same_line.unwrap_or_else(|| Instant::now() + LINE_TIMEOUT));
    }

    fn offer_parts(&mut self, time: Micros) {
        let mut parts = &self.parts[..];
        while let Some(first) = parts.first() {
            if !self.linked {
                let whole = parts.iter().take_while(|part| !part.partial);
                let lines = whole.map(|Part { text, class, .. }| WholeLine {
                    len: text.len(),
                    level: class.level,
                    content: class.content,
                });
                let text = &self.buffer[first.text.start..];
                parts = &parts[self.queue.offer_lines(time, &self.name, text, lines)..];
            }
            let record = parts.split_off_first().map(|part| Record {
                time,
                source: &self.name,
                level: part.class.level,
                content: part.class.content,
                partial: part.partial,
                text: &self.buffer[part.text.clone()],
                ..Record::default()
            });
            if record.is_some() {
                self.queue.offer(self.slot, &mut self.linked, record.into_iter());
                self.queue.work.notify_one();
            }
        }
        self.parts.clear();
    }

    fn next_part(&mut self, unfinished: Unfinished) -> Option<Part> {
        let rest = &self.buffer[self.passed..];
        let window = &rest[..rest.len().min(MAX_TEXT_BYTES + 1)];
        let (len, partial) = match (memchr::memchr(b'\n', window), unfinished) {
            (Some(len), _) => (len, false),
            (None, _) if rest.len() > MAX_TEXT_BYTES => {
                (whole_characters(&rest[..MAX_TEXT_BYTES]), true)
            }
            (None, Unfinished::Keep) => return None,
            (None, Unfinished::WholeCharacters) => (whole_characters(rest), true),
            (None, Unfinished::All) => (rest.len(), true),
        };
        if partial && len == 0 {
            return None;
        }
        // The input's last line is all there, although no newline follows it.
        let whole = !partial || unfinished == Unfinished::All && len == rest.len();
        let mut class = match self.line {
            Some(earlier) => self.classifier.classify_more(earlier, &rest[..len]),
            None => self.classifier.classify(&rest[..len], whole),
        };
        class.content |= self.all_content;
        self.line = partial.then_some(class);
        let text = self.passed..self.passed + len;
        self.passed = text.end + usize::from(!partial);
        Some(Part { text, partial, class })
    }
}
