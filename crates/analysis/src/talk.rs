//! What an agent's JSON gives a summary. Joins lines that were stored in parts, and hands each part of
//! their readings to whoever counts it.

use jiff::Timestamp;
use tailspool_common::{Recent, key_of, shorten};
use tailspool_journal::Record;
use tailspool_parse::agents::{Adapters, Agent, Part, Reading, Unread};
use tailspool_parse::json::{Abridged, Text};
use tailspool_parse::terminal::one_line;
use tailspool_query::SequencedRecord;

use super::Gathered;
use super::output::add_by_likeness;
use super::report::{Count, MAX_LINE_BYTES, MAX_MESSAGE_BYTES, Quote};
use super::spend::Origin;
use super::tools::{Moment, call_key};

/// Lines of different writers that are unfinished at once.
const MAX_OPEN_LINES: usize = 16;
const REMEMBERED_LINES: usize = 50_000;

struct OpenLine {
    first_seq: u64,
    last_seq: u64,
    text: Abridged,
}

pub(super) struct Talk {
    adapters: Adapters,
    open: Vec<OpenLine>,
    seen: Recent<()>,
    session: u64,
    sessions_started: u64,
    has_read_any: bool,
    unreadable: Option<Count>,
    pub last_message: Option<Quote>,
    /// The last line was a piece of the last message.
    in_message: bool,
    /// A turn's end often repeats it.
    last_error: u64,
    /// A turn's failure and its source. A transcript's line for it may be recorded later.
    last_failure: Option<(u64, u64)>,
}

impl Talk {
    pub fn new() -> Self {
        Self {
            adapters: Adapters::default(),
            open: Vec::new(),
            seen: Recent::new(REMEMBERED_LINES),
            session: 0,
            sessions_started: 0,
            has_read_any: false,
            unreadable: None,
            last_message: None,
            in_message: false,
            last_error: 0,
            last_failure: None,
        }
    }

    /// Takes a line or a part of one. False if it starts an ordinary line.
    #[inline]
    pub fn take(&mut self, entry: &SequencedRecord<'_>, into: &mut Gathered) -> bool {
        let SequencedRecord { seq, record, .. } = entry;
        if record.link.is_some() {
            let follows = |line: &OpenLine| Some(line.last_seq) == entry.follows();
            if let Some(place) = self.open.iter().position(follows) {
                let line = self.open.remove(place);
                self.extend(line, entry, into);
            }
            true
        } else if !Adapters::may_read(record.text) {
            false
        } else if record.partial {
            let line = OpenLine { first_seq: *seq, last_seq: *seq, text: Abridged::default() };
            self.extend(line, entry, into);
            self.has_read_any && record.level.is_none()
        } else {
            self.read(*seq, record, record.text, into)
        }
    }

    fn extend(&mut self, mut line: OpenLine, entry: &SequencedRecord<'_>, into: &mut Gathered) {
        let is_kept = line.text.push(entry.record.text);
        if let Some(whole) = line.text.whole().filter(|_| is_kept) {
            if self.read(line.first_seq, &entry.record, whole, into) {
                into.output.forget(line.first_seq);
            }
        } else if is_kept && entry.record.partial {
            if self.open.len() == MAX_OPEN_LINES {
                Count::add(&mut self.unreadable, 1, self.open.remove(0).first_seq);
            }
            self.open.push(OpenLine { last_seq: entry.seq, ..line });
        } else {
            Count::add(&mut self.unreadable, 1, line.first_seq);
        }
    }

    fn read(&mut self, seq: u64, record: &Record<'_>, line: &[u8], into: &mut Gathered) -> bool {
        let reading = self.adapters.read(line);
        match &reading {
            Ok(reading) => self.take_reading(seq, record, reading, into),
            Err(Unread::Broken) => Count::add(&mut self.unreadable, 1, seq),
            Err(Unread::Unknown) => {}
        }
        // An agent's other JSON is bookkeeping, and no last line worth showing.
        reading.is_ok() || self.has_read_any && record.content && record.level.is_none()
    }

    fn take_reading(
        &mut self,
        seq: u64,
        record: &Record<'_>,
        reading: &Reading<'_>,
        into: &mut Gathered,
    ) {
        self.has_read_any = true;
        if reading.parts.is_empty() {
            return;
        }
        self.session = reading.session.map_or(self.session, key_of);
        let written = reading.time.and_then(|time| {
            let time = str::from_utf8(time.as_written()).ok()?.parse::<Timestamp>().ok()?;
            Some(time.as_microsecond())
        });
        let at = Moment { seq, recorded: record.time, written };
        let (attempt, source) = (into.life.attempt_at(written), key_of(record.source));
        let origin = Origin { session: self.session, attempt, source, seq };
        let scope = match reading.agent {
            Agent::Claude => 0,
            _ => key_of((self.sessions_started, attempt, source)),
        };
        let key = |id: &Text<'_>| call_key(scope, id.as_written());
        let is_new = reading.id.is_none_or(|id| self.seen.is_new(key_of(id)));
        let goes_on = std::mem::take(&mut self.in_message);
        let is_work = |part: &Part<'_>| {
            matches!(part, Part::Message { .. } | Part::Thinking { .. } | Part::ToolCall { .. })
        };
        if reading.agent != Agent::Claude && reading.parts.iter().any(is_work) {
            into.spend.take_unmetered(origin);
        }

        for part in &reading.parts {
            match part {
                Part::ToolCall { id, name, input } => {
                    into.tools.take_call(key(id), at, name, *input)
                }
                Part::FileEdit { id, path } => into.tools.take_edit(key(id), seq, *path),
                Part::ToolResult { id, failed, text } => {
                    into.tools.take_result(key(id), at, *failed, *text);
                }
                Part::Usage { id, tokens } => into.spend.take_message(origin, *id, *tokens),
                _ if !is_new => {}
                Part::Session { .. } => self.sessions_started += 1,
                Part::Totals(totals) => into.spend.take_totals(origin, *totals),
                Part::Message { text, delta } if !reading.subagent => {
                    self.take_message(seq, *text, *delta && goes_on);
                    self.in_message = *delta;
                }
                Part::Warning { text } => add_by_likeness(&mut into.warnings, seq, line_of(*text)),
                Part::Error { text } => {
                    let error = key_of((attempt, text));
                    let is_echo = |it: &mut (u64, u64)| it.0 == error && it.1 != source;
                    if self.last_failure.take_if(is_echo).is_none() {
                        self.last_error = error;
                        into.output.add_error(seq, line_of(*text));
                    }
                }
                Part::End { failed, text } => {
                    into.life.turn_failed = Some(*failed);
                    let error = key_of((attempt, text));
                    let is_repeat = std::mem::take(&mut self.last_error) == error;
                    match failed {
                        _ if text.as_written().is_empty() || is_repeat => {}
                        true => {
                            self.last_failure = Some((error, source));
                            into.output.add_error(seq, line_of(*text));
                        }
                        false => self.take_message(seq, *text, false),
                    }
                }
                Part::Message { .. } | Part::Prompt { .. } | Part::Thinking { .. } => {}
            }
        }
    }

    fn take_message(&mut self, seq: u64, text: Text<'_>, goes_on: bool) {
        let (text, last) =
            (text.decode(MAX_MESSAGE_BYTES), self.last_message.get_or_insert_default());
        if !goes_on {
            last.text.clear();
            last.seq = seq;
        }
        if last.text.len() <= MAX_MESSAGE_BYTES {
            last.text.push_str(&text);
            shorten(&mut last.text, MAX_MESSAGE_BYTES);
        }
    }

    /// A line that is still open counts, unless its writer may yet end it.
    pub fn unreadable(&self, is_live: bool) -> Option<Count> {
        let mut unreadable = self.unreadable;
        for line in self.open.iter().filter(|_| !is_live) {
            Count::add(&mut unreadable, 1, line.first_seq);
        }
        unreadable.filter(|_| self.has_read_any)
    }
}

fn line_of(text: Text<'_>) -> String {
    one_line(&text.decode(MAX_LINE_BYTES))
}
