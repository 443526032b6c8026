//! What an agent's JSON gives a run: hands each part of a line's reading to whatever counts it.

use jiff::Timestamp;
use tailspool_common::{Recent, key_of, shorten};
use tailspool_journal::Record;
use tailspool_parse::agents::{Part, Reading};
use tailspool_parse::json::Text;
use tailspool_parse::terminal::one_line;

use crate::attempts::Attempts;
use crate::summary::{Count, MAX_LINE_BYTES, MAX_MESSAGE_BYTES, Quote};
use crate::tools::{Moment, Tools, call_key};
use crate::totals::Totals;
use crate::usage::{Origin, Usage};

const REMEMBERED_LINES: usize = 50_000;

#[derive(Clone, Default)]
pub(crate) struct AgentActivity {
    /// A line of an agent's has been read.
    pub is_present: bool,
    pub tools: Tools,
    pub usage: Usage,
    /// Lines that start as JSON and are cut or malformed. They count only among an agent's.
    pub unreadable: Option<Count>,
    pub last_message: Option<Quote>,
    /// Of the last turn that ended.
    pub turn_failed: Option<bool>,
    seen: Recent<(), REMEMBERED_LINES>,
    session: u64,
    sessions_started: u64,
    /// The last line was a piece of the last message.
    in_message: bool,
    /// A turn's end often repeats it.
    last_error: u64,
    /// A turn's failure and its source. A transcript's line for it may be recorded later.
    last_failure: Option<(u64, u64)>,
}

impl AgentActivity {
    pub fn take(
        &mut self,
        seq: u64,
        record: &Record<'_>,
        reading: &Reading<'_>,
        attempts: &Attempts,
        totals: &mut Totals,
    ) {
        self.is_present = true;
        if reading.parts.is_empty() {
            return;
        }
        self.session = reading.session.map_or(self.session, key_of);
        let written = reading.time.and_then(|time| {
            let time = str::from_utf8(time.as_written()).ok()?.parse::<Timestamp>().ok()?;
            Some(time.as_microsecond())
        });
        let at = Moment { seq, recorded: record.time, written };
        let attempt = attempts.attempt_at(written);
        let source = key_of(record.source);
        let origin = Origin { session: self.session, attempt, source, seq };
        let scope = match reading.agent.has_unique_call_ids {
            true => 0,
            false => key_of((self.sessions_started, attempt, source)),
        };
        let key = |id: &Text<'_>| call_key(scope, id.as_written());
        let is_new = reading.id.is_none_or(|id| self.seen.is_new(key_of(id)));
        let goes_on = std::mem::take(&mut self.in_message);
        let is_work = |part: &Part<'_>| {
            matches!(part, Part::Message { .. } | Part::Thinking { .. } | Part::ToolCall { .. })
        };
        if !reading.agent.reports_usage_by_message && reading.parts.iter().any(is_work) {
            self.usage.take_unmetered(origin);
        }

        for part in &reading.parts {
            match part {
                Part::ToolCall { id, name, input } => {
                    self.tools.take_call(key(id), at, name, *input)
                }
                Part::FileEdit { id, path } => self.tools.take_edit(key(id), seq, *path),
                Part::ToolResult { id, failed, text } => {
                    self.tools.take_result(key(id), at, *failed, *text);
                }
                Part::Usage { id, tokens } => self.usage.take_message(origin, *id, *tokens),
                _ if !is_new => {}
                Part::Session { .. } => self.sessions_started += 1,
                Part::Totals(reported) => self.usage.take_totals(origin, *reported),
                Part::Message { text, delta } if !reading.subagent => {
                    self.take_message(seq, *text, *delta && goes_on);
                    self.in_message = *delta;
                }
                Part::Warning { text } => totals.warnings.add_by_fingerprint(seq, line_of(*text)),
                Part::Error { text } => {
                    let error = key_of((attempt, text));
                    let is_echo = |it: &mut (u64, u64)| it.0 == error && it.1 != source;
                    if self.last_failure.take_if(is_echo).is_none() {
                        self.last_error = error;
                        totals.errors.add_by_fingerprint(seq, line_of(*text));
                    }
                }
                Part::End { failed, text } => {
                    self.turn_failed = Some(*failed);
                    let error = key_of((attempt, text));
                    let is_repeat = std::mem::take(&mut self.last_error) == error;
                    match failed {
                        _ if text.as_written().is_empty() || is_repeat => {}
                        true => {
                            self.last_failure = Some((error, source));
                            totals.errors.add_by_fingerprint(seq, line_of(*text));
                        }
                        false => self.take_message(seq, *text, false),
                    }
                }
                Part::Message { .. } | Part::Prompt { .. } | Part::Thinking { .. } => {}
            }
        }
    }

    fn take_message(&mut self, seq: u64, text: Text<'_>, goes_on: bool) {
        let last = self.last_message.get_or_insert_default();
        if !goes_on {
            last.text.clear();
            last.seq = seq;
        }
        if last.text.len() <= MAX_MESSAGE_BYTES {
            last.text.push_str(&text.decode(MAX_MESSAGE_BYTES));
            shorten(&mut last.text, MAX_MESSAGE_BYTES);
        }
    }
}

fn line_of(text: Text<'_>) -> String {
    one_line(&text.decode(MAX_LINE_BYTES))
}
