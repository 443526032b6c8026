//! Some agents tell of their work on stderr, with their tools' output. An error there counts only if
//! their session does not have it too.
//!
//! Either may be recorded first, so such an error waits for the end of its attempt.

use std::collections::VecDeque;
use std::sync::OnceLock;

use tailspool_parse::agents::Part;
use tailspool_parse::terminal::one_line;

use crate::tally::Tally;

/// Beyond these, the oldest error stops waiting.
const MAX_WAITING_ERRORS: usize = 1024;
const MAX_RECENT_TEXTS: usize = 8;
/// Of one text, so much is compared.
const MAX_TEXT_BYTES: usize = 128 * 1024;

#[derive(Clone, Default)]
pub(crate) struct Narration {
    /// The session of such an agent is attached to this attempt.
    pub is_expected: bool,
    /// Each with its record.
    waiting: VecDeque<(u64, String)>,
    recent: VecDeque<SessionText>,
}

/// A tool's result, or an error of the agent's own.
#[derive(Clone)]
struct SessionText {
    text: String,
    /// Made only if there is an error to compare.
    words: OnceLock<String>,
    is_error: bool,
}

/// Where the errors among one source's lines go.
pub(crate) struct ErrorSink<'a> {
    counted: &'a mut Tally,
    narration: Option<&'a mut Narration>,
}

impl Narration {
    #[inline]
    pub fn sink<'a>(&'a mut self, source: &str, counted: &'a mut Tally) -> ErrorSink<'a> {
        let is_narrated = self.is_expected && source == "stderr";
        ErrorSink { counted, narration: is_narrated.then_some(self) }
    }

    #[inline]
    pub fn hear(&mut self, part: &Part<'_>) {
        let (text, is_error) = match part {
            _ if !self.is_expected => return,
            Part::ToolResult { text, .. } => (text, false),
            Part::Error { text } | Part::End { failed: true, text } => (text, true),
            _ => return,
        };
        let text = text.decode(MAX_TEXT_BYTES).into_owned();
        let said = SessionText { text, words: OnceLock::new(), is_error };
        self.waiting.retain(|(_, error)| !said.is_echoed_by(error));
        self.recent.truncate(MAX_RECENT_TEXTS - 1);
        self.recent.push_front(said);
    }

    /// Counts the errors that the session has not told of.
    pub fn count_waiting(&self, errors: &mut Tally) {
        self.waiting.iter().for_each(|(seq, text)| errors.add_by_fingerprint(*seq, text.clone()));
    }
}

impl SessionText {
    fn is_echoed_by(&self, error: &str) -> bool {
        let words = self.words.get_or_init(|| one_line(&self.text));
        // On stderr, an agent puts a word such as `ERROR:` before its own errors.
        words.contains(error) || self.is_error && !words.is_empty() && error.contains(words)
    }
}

impl ErrorSink<'_> {
    pub fn add(&mut self, seq: u64, text: String) {
        let Some(Narration { waiting, recent, .. }) = &mut self.narration else {
            return self.counted.add_by_fingerprint(seq, text);
        };
        if recent.iter().any(|said| said.is_echoed_by(&text)) {
            return;
        }
        waiting.push_back((seq, text));
        if waiting.len() > MAX_WAITING_ERRORS
            && let Some((seq, text)) = waiting.pop_front()
        {
            self.counted.add_by_fingerprint(seq, text);
        }
    }
}

impl<'a> From<&'a mut Tally> for ErrorSink<'a> {
    fn from(counted: &'a mut Tally) -> Self {
        Self { counted, narration: None }
    }
}
