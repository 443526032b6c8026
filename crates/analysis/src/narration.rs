//! Some agents also print their tools' output and their own errors. A printed error does not count if
//! their session has it as a failure, which is counted there.
//!
//! Either may be recorded first, so a printed error waits for the end of its attempt.

use std::collections::{HashMap, VecDeque};

use tailspool_common::key_of;
use tailspool_journal::{Micros, Record};
use tailspool_parse::agents::{Agent, Part};
use tailspool_parse::terminal::one_line;

use crate::tally::Tally;

/// Beyond these, the oldest error stops waiting.
const MAX_WAITING_ERRORS: usize = 1024;
const MAX_RECENT_FAILURES: usize = 8;
/// Of one failure's text, so much is compared.
const MAX_TEXT_BYTES: usize = 128 * 1024;

#[derive(Clone, Default)]
pub(crate) struct Narration {
    /// The run has such an agent.
    is_expected: bool,
    waiting: VecDeque<PrintedError>,
    /// The latest first.
    recent: VecDeque<SessionFailure>,
}

#[derive(Clone)]
struct PrintedError {
    seq: u64,
    time: Micros,
    text: String,
}

#[derive(Clone)]
enum SessionFailure {
    /// With how often each error in its output has been printed.
    Call {
        output: String,
        echoes: HashMap<u64, usize>,
    },
    OwnError(String),
}

/// Where the errors in one line go.
pub(crate) struct ErrorSink<'a> {
    counted: &'a mut Tally,
    /// With the line's time.
    narration: Option<(&'a mut Narration, Micros)>,
}

impl Narration {
    pub fn note_agent(&mut self, agent: Option<&Agent>) {
        self.is_expected |= agent.is_some_and(|agent| agent.narrates);
    }

    #[inline]
    pub fn sink<'a>(&'a mut self, line: &Record<'_>, counted: &'a mut Tally) -> ErrorSink<'a> {
        // A terminal and `--merge` record stderr as stdout.
        let is_narrated = self.is_expected && matches!(line.source, "stderr" | "stdout");
        ErrorSink { counted, narration: is_narrated.then_some((self, line.time)) }
    }

    #[inline]
    pub fn hear(&mut self, part: &Part<'_>) {
        let mut failure = match part {
            _ if !self.is_expected => return,
            Part::ToolResult { failed: true, text, .. } => SessionFailure::Call {
                output: one_line(&text.decode(MAX_TEXT_BYTES)),
                echoes: HashMap::new(),
            },
            Part::Error { text } | Part::End { failed: true, text } => {
                SessionFailure::OwnError(one_line(&text.decode(MAX_TEXT_BYTES)))
            }
            _ => return,
        };
        self.waiting.retain(|error| !failure.take_echo(&error.text));
        self.recent.truncate(MAX_RECENT_FAILURES - 1);
        self.recent.push_front(failure);
    }

    /// Counts the errors that the session has not told of.
    pub fn count_waiting(&self, errors: &mut Tally) {
        self.waiting.iter().for_each(|error| error.clone().count(errors));
    }

    pub fn end_attempt(&mut self, errors: &mut Tally) {
        self.waiting.drain(..).for_each(|error| error.count(errors));
        self.recent.clear();
    }
}

impl PrintedError {
    fn count(self, errors: &mut Tally) {
        errors.add_earlier(self.seq, Some(self.time), self.text);
    }
}

impl SessionFailure {
    /// Whether a printed error only repeats it. Each place in a call's output explains one.
    fn take_echo(&mut self, error: &str) -> bool {
        match self {
            // An agent prints a word such as `ERROR:` before its own.
            Self::OwnError(text) => !text.is_empty() && error.contains(&**text),
            Self::Call { output, echoes } => {
                let key = key_of(error);
                let taken = echoes.get(&key).copied().unwrap_or(0);
                let is_echo = output.matches(error).nth(taken).is_some();
                echoes.extend(is_echo.then_some((key, taken + 1)));
                is_echo
            }
        }
    }
}

impl ErrorSink<'_> {
    pub fn add(&mut self, seq: u64, text: String) {
        let Some((Narration { waiting, recent, .. }, time)) = &mut self.narration else {
            return self.counted.add_by_fingerprint(seq, text);
        };
        if recent.iter_mut().any(|failure| failure.take_echo(&text)) {
            return;
        }
        waiting.push_back(PrintedError { seq, time: *time, text });
        if waiting.len() > MAX_WAITING_ERRORS
            && let Some(oldest) = waiting.pop_front()
        {
            oldest.count(self.counted);
        }
    }
}

impl<'a> From<&'a mut Tally> for ErrorSink<'a> {
    fn from(counted: &'a mut Tally) -> Self {
        Self { counted, narration: None }
    }
}
