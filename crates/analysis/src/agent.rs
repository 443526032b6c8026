//! What an agent's JSON gives a run: hands each part of a line's reading to whatever counts it.

use std::time::Duration;

use tailspool_common::{key_of, shorten};
use tailspool_journal::{Micros, Record};
use tailspool_parse::agents::{Agent, Channel, Part, Reading};
use tailspool_parse::events::SessionAttached;
use tailspool_parse::json::Text;
use tailspool_parse::repetition::sleep_in;
use tailspool_parse::terminal::one_line;

use crate::attempts::Attempts;
use crate::loops::{Call, CallResult, LoopList, Loops};
use crate::narration::Narration;
use crate::quote::brief;
use crate::summary::{Count, MAX_ITEMS, MAX_LINE_BYTES, MAX_MESSAGE_BYTES, Quote, Summary};
use crate::tools::{Moment, Tools};
use crate::totals::{Totals, widen};
use crate::turn::Turn;
use crate::usage::{Origin, Usage};

const MAX_ID_BYTES: usize = 128;
const MAX_PATH_BYTES: usize = 512;

#[derive(Clone, Default)]
pub(crate) struct AgentActivity {
    /// A line of an agent's has been read.
    pub is_present: bool,
    pub tools: Tools,
    pub usage: Usage,
    /// Lines that start as JSON and are cut or malformed. They count only among an agent's.
    pub unreadable: Option<Count>,
    pub narration: Narration,
    /// Both of the latest attempt.
    pub turn: Turn,
    pub loops: Loops,
    /// Of its first line and of its last, by its own clock.
    pub times: Option<(Micros, Micros)>,
    /// Of the line that was just read, by its own clock.
    pub written: Option<Micros>,
    name: Option<String>,
    /// Formats resemble each other, so the name is sure only once there has been work.
    pub has_worked: bool,
    /// The last one before the work began: those before it were commands to the agent's own program.
    prompt: Option<Quote>,
    cwd: Option<String>,
    session_ids: Vec<String>,
    session: u64,
    last_message: Option<Quote>,
    /// The last line was a piece of the last message.
    in_message: bool,
    /// The last error's text, and whether it was an end's. A failed turn's end often repeats it, before or after.
    last_error: Option<(u64, bool)>,
}

impl AgentActivity {
    pub fn take_event(&mut self, session: &SessionAttached) {
        let id = session.session_id.as_deref().unwrap_or_default();
        if session.resumed == Some(true) {
            self.usage.note_resumed(key_of(id.as_bytes()));
        }
        self.name_from(session.agent.as_deref());
        self.narration.note_agent(session.agent.as_deref().and_then(Agent::named));
        if session.subagent != Some(true) {
            self.add_session_id(id);
            self.cwd =
                self.cwd.take().or(session.cwd.as_deref().map(|cwd| brief(cwd, MAX_PATH_BYTES)));
        }
    }

    pub fn name_from(&mut self, event: Option<&str>) {
        self.name = self.name.take().or(event.map(|name| brief(name, MAX_ID_BYTES)));
    }

    pub fn take(
        &mut self,
        seq: u64,
        record: &Record<'_>,
        reading: &Reading<'_>,
        attempts: &Attempts,
        totals: &mut Totals,
    ) {
        self.is_present = true;
        self.take_context(reading);
        let has_signal =
            reading.result.is_some() || reading.wait.is_some() || reading.quota.is_some();
        if reading.parts.is_empty() && !has_signal && !reading.is_at_work {
            return;
        }
        let begun = reading.call_time.filter(|_| !reading.parts.is_empty());
        for time in begun.into_iter().chain(reading.time) {
            widen(&mut self.times, time);
        }
        self.written = reading.time;
        let at = Moment { seq, recorded: record.time, written: reading.time };
        let origin = Origin {
            session: self.session,
            attempt: attempts.attempt_at(reading.time),
            source: key_of(record.source),
            channel: reading.channel,
            is_subagents: reading.subagent,
            seq,
            time: reading.time.unwrap_or(record.time),
            line: reading.time.map(|_| key_of(reading.id.as_ref().map(Text::as_written))),
        };
        if let Some(ledger) = &mut self.usage.ledger {
            ledger.take_line(origin, reading, attempts.started());
        }
        let goes_on = self.in_message;
        if origin.attempt == attempts.attempt_at(None) {
            self.watch(origin, record.time, reading, &mut totals.loops);
        }
        for part in &reading.parts {
            if part.is_work() && reading.channel == Channel::Stdout && !reading.agent.prints_usage {
                self.usage.take_unmetered(origin);
            }
            self.narration.hear(part);
            if !reading.subagent {
                self.take_own(seq, part, goes_on);
            }
            match part {
                Part::ToolCall { id, name, input, .. } => {
                    let begun = Moment { written: reading.call_time.or(at.written), ..at };
                    self.tools.take_call(id, begun, name, input);
                }
                Part::FileEdit { id, path, .. } => self.tools.take_edit(id, seq, path),
                Part::ToolResult { id, failed, text, .. } => {
                    self.tools.take_result(id, at, *failed, text)
                }
                Part::Usage { key, is_final, usage } => {
                    self.usage.take_answer(origin, *key, *is_final, usage)
                }
                Part::Totals(reported) => self.usage.take_totals(origin, reported),
                Part::Warning { text } => totals.warnings.add_by_fingerprint(seq, line_of(text)),
                Part::Error { text } | Part::End { failed: true, text } if !text.is_empty() => {
                    let error = key_of((origin.attempt, text));
                    let is_end = matches!(part, Part::End { .. });
                    if self.last_error.take() != Some((error, !is_end)) {
                        self.last_error = Some((error, is_end));
                        totals.errors.add_by_fingerprint(seq, line_of(text));
                    }
                }
                _ => {}
            }
        }
    }

    pub fn report(&self, summary: &mut Summary) {
        summary.agent = self.name.clone();
        summary.prompt = self.prompt.clone();
        summary.cwd = self.cwd.clone();
        summary.session_ids = self.session_ids.clone();
        summary.last_message = self.last_message.clone();
    }

    pub fn start_attempt(&mut self) {
        self.turn = Turn::default();
        self.loops = Loops::default();
    }

    /// Follows what a supervisor acts on.
    fn watch(
        &mut self,
        origin: Origin,
        recorded: Micros,
        reading: &Reading<'_>,
        list: &mut LoopList,
    ) {
        let Origin { seq, time, session, source, .. } = origin;
        let own_file = (reading.subagent && reading.subagent_id.is_none()).then_some(source);
        let worker =
            key_of((session, reading.subagent_id.as_ref().map(Text::as_written), own_file));
        let mut longest_sleep = Duration::ZERO;
        for part in &reading.parts {
            match *part {
                Part::Prompt { .. } => self.loops.take_prompt(worker),
                Part::ToolCall { ref id, ref name, ref input, arguments, .. } => {
                    let may_sleep = memchr::memmem::find(input.as_written(), b"sleep ").is_some();
                    let sleep = may_sleep.then(|| sleep_in(&input.decode(MAX_MESSAGE_BYTES)));
                    let call = Call {
                        worker,
                        is_subagents: reading.subagent,
                        seq,
                        name,
                        input,
                        arguments,
                        sleep: sleep.unwrap_or_default(),
                        is_waiting_tool: reading.agent.waiting_tools.contains(&&**name),
                    };
                    longest_sleep = longest_sleep.max(call.sleep);
                    self.loops.take_call(id, &call);
                }
                Part::ToolResult { ref id, failed, ref text, attachments } => {
                    let result = CallResult { seq, time, failed, text, attachments };
                    self.loops.take_result(id, &result, list);
                    longest_sleep = Duration::ZERO;
                }
                _ => {}
            }
        }
        self.turn.take(origin, recorded, reading, longest_sleep);
    }

    fn take_context(&mut self, reading: &Reading<'_>) {
        if let Some(id) = &reading.session {
            let key = key_of(id.as_written());
            let is_other = std::mem::replace(&mut self.session, key) != key;
            if (is_other || self.session_ids.is_empty()) && !reading.subagent {
                self.add_session_id(&id.decode(MAX_ID_BYTES));
            }
        }
        if self.cwd.is_none() {
            self.cwd = reading.cwd.as_ref().map(|cwd| one_line(&cwd.decode(MAX_PATH_BYTES)));
        }
        if !self.has_worked && !reading.parts.is_empty() {
            self.name = Some(reading.agent.name.into());
        }
    }

    /// Follows the turns of the agent itself, and not its subagents'.
    fn take_own(&mut self, seq: u64, part: &Part<'_>, goes_on: bool) {
        if part.is_work() || matches!(part, Part::End { .. }) {
            self.in_message = matches!(part, Part::Message { delta: true, .. });
        }
        match part {
            Part::Prompt { text }
                if !text.is_empty() && (!self.has_worked || self.prompt.is_none()) =>
            {
                self.prompt = Some(Quote { text: text.decode(MAX_MESSAGE_BYTES).into(), seq });
            }
            Part::Message { text, delta } => self.take_message(seq, text, *delta && goes_on),
            Part::End { failed: false, text } if !text.is_empty() => {
                self.take_message(seq, text, false);
            }
            _ => {}
        }
        self.has_worked |= part.is_work();
    }

    fn add_session_id(&mut self, id: &str) {
        let id = brief(id, MAX_ID_BYTES);
        if !id.is_empty() && self.session_ids.len() < MAX_ITEMS && !self.session_ids.contains(&id) {
            self.session_ids.push(id);
        }
    }

    fn take_message(&mut self, seq: u64, text: &Text<'_>, goes_on: bool) {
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

fn line_of(text: &Text<'_>) -> String {
    one_line(&text.decode(MAX_LINE_BYTES))
}
