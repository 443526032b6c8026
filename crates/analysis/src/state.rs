//! The fold: hands each record to whatever counts it.
//!
//! Asking changes nothing. What is still open, such as a call without a result, is settled in a copy.

use std::ops::AddAssign;

use tailspool_common::key_of;
use tailspool_journal::{Kind, Level, Loss, Micros, Record, RunStatus, StreamState};
use tailspool_parse::agents::telemetry::{self, JoinedLine};
use tailspool_parse::agents::{Agent, AgentReader, Unread, may_read};
use tailspool_parse::events::{Event, starts_again};
use tailspool_parse::json::{Abridged, Json};
use tailspool_parse::ocsf::denied_host;
use tailspool_parse::terminal::one_line;
use tailspool_query::{OpenLines, Preview, SequencedRecord};

use crate::agent::AgentActivity;
use crate::attempts::Attempts;
use crate::ledger::{Expenses, Ledger};
use crate::masked::MaskedSecrets;
use crate::plain::PlainLines;
use crate::prices::Prices;
use crate::quote::{brief, readable};
use crate::summary::{Count, Loop, MAX_ITEMS, Summary};
use crate::tally::Tally;
use crate::totals::{Totals, widen};
use crate::turn::Turn;
use crate::usage::{Spending, Usage, UsageTotals};

/// What a stream says of its own end, for a run whose records do not say it.
#[derive(Clone, Copy)]
pub struct StreamEnd {
    pub state: StreamState,
    pub run: Option<RunStatus>,
}

impl StreamEnd {
    /// For a run that another has followed: the stream's end is not its own.
    pub const OF_EARLIER_RUN: Self = Self { state: StreamState::Idle, run: None };
}

#[derive(Clone, Default)]
pub struct RunState {
    /// What is settled, of this run and of those that were added to it.
    totals: Totals,
    attempts: Attempts,
    plain: PlainLines,
    agent: AgentActivity,
    masked: MaskedSecrets,
    reader: AgentReader,
    /// Of this run's records, which are kept apart until it is known whose clock counts.
    times: Option<(Micros, Micros)>,
    open: OpenLines<OpenLine>,
    /// Each with its first `seq`.
    open_telemetry: OpenLines<(u64, JoinedLine)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blindness {
    Gaps,
    NotUnderstood,
    SessionNotFound,
    NoAgent,
    /// Its work shows, but not all of its tokens.
    NoUsage,
}

/// One error, or one call of a tool that failed.
#[derive(Clone, Debug)]
pub struct Failed {
    pub tool: Option<String>,
    pub text: String,
    /// Equal for texts that are alike.
    pub kind: u64,
    pub seq: u64,
    /// When it was recorded, if it is told of only at a later record.
    pub time: Option<Micros>,
}

/// A line of which more is to come.
#[derive(Clone)]
struct OpenLine {
    first_seq: u64,
    /// While it may still be an agent's.
    json: Option<Abridged>,
}

impl RunState {
    pub fn new(prices: Prices) -> Self {
        let mut state = Self::default();
        state.agent.usage = Usage::new(prices);
        state
    }

    /// One that also tells of [each failure](Self::drain_failures) and [each expense](Self::expenses).
    pub fn itemizing(prices: Prices) -> Self {
        let mut state = Self::new(prices);
        state.agent.usage.ledger = Some(Ledger::default());
        state.totals.errors.log = Some(Vec::new());
        state.agent.tools.logs().into_iter().for_each(|log| *log = Some(Vec::new()));
        state
    }

    /// Call it after each record. A failure comes with the agent's own time, if its line has one.
    #[inline]
    pub fn drain_failures(&mut self, mut take: impl FnMut(Failed, Option<Micros>)) {
        let written = self.agent.written.take();
        let logs = self.agent.tools.logs().into_iter().chain([&mut self.totals.errors.log]);
        for log in logs.flatten().filter(|log| !log.is_empty()) {
            log.drain(..).for_each(|failed| take(failed, written));
        }
    }

    /// The failures that later records may yet change, such as a crash whose message has not come.
    pub fn open_failures(&self) -> Vec<Failed> {
        let mut errors = Tally::default();
        errors.log = Some(Vec::new());
        self.count_open_errors(&mut errors);
        errors.log.unwrap_or_default()
    }

    fn count_open_errors(&self, errors: &mut Tally) {
        self.agent.narration.count_waiting(errors);
        self.plain.clone().close(&mut errors.into());
    }

    /// They add up to the summary's tokens and cost.
    pub fn expenses(&self) -> Expenses {
        let usage = &self.agent.usage;
        usage
            .ledger
            .as_ref()
            .map(|ledger| ledger.settle(&usage.totals().models))
            .unwrap_or_default()
    }

    /// When the run began, and when its last record came.
    pub fn times(&self) -> Option<(Micros, Micros)> {
        // A session may be recorded long after it was written.
        self.agent.times.filter(|_| !self.attempts.has_started()).or(self.times)
    }

    /// Takes the next record of the stream.
    #[inline]
    pub fn push(&mut self, entry: &SequencedRecord<'_>) {
        self.push_previewed(entry, None);
    }

    /// The preview's count is of [markers](crate::masked::MARKER).
    #[inline]
    pub(crate) fn push_previewed(
        &mut self,
        entry: &SequencedRecord<'_>,
        preview: Option<Preview<'_>>,
    ) {
        let SequencedRecord { seq, ref record, .. } = *entry;
        if let Kind::Gap { reason, lost } = *record.kind() {
            return self.push_gap(seq, Loss { reason, lost });
        }
        widen(&mut self.times, record.time);
        Count::add(&mut self.totals.masked, self.masked.count_in(entry, preview), seq);
        if let Some(host) = denied_host(record) {
            return self.totals.denied_hosts.add(key_of(host), seq, || brief(host, 255));
        }
        match (record.kind(), record.link) {
            (Kind::Event { reason }, None) => self.push_event(seq, reason, record),
            (Kind::Line, None) => self.push_line(seq, record, preview.and_then(|it| it.json)),
            (Kind::Line, Some(_)) => self.push_later_part(entry),
            _ => {}
        }
    }

    /// Takes a gap that stands at `seq`.
    pub fn push_gap(&mut self, seq: u64, loss: Loss) {
        self.totals.add_gap(seq, loss);
    }

    pub fn push_withheld(&mut self, count: u64) {
        self.totals.withheld += count;
    }

    /// Records were passed over for lack of time.
    pub fn note_skipped(&mut self) {
        self.totals.has_skipped = true;
    }

    /// Cheap enough to ask after each record.
    pub fn usage(&self) -> UsageTotals {
        let mut usage = self.totals.usage.clone();
        usage += self.agent.usage.totals();
        usage
    }

    /// The last record of this run that added to the usage, and when that was spent.
    pub(crate) fn last_spent(&self) -> Option<(u64, Micros)> {
        self.agent.usage.last_spent()
    }

    /// The usage as a limit counts it. `fills_prices` counts a model without a price as the dearest.
    pub fn spending(&self, fills_prices: bool) -> Spending {
        self.agent.usage.spending(&self.usage(), fills_prices)
    }

    /// The number of the latest attempt that has started.
    pub fn attempt(&self) -> u64 {
        self.attempts.latest()
    }

    pub fn turn(&self) -> &Turn {
        &self.agent.turn
    }

    /// Of the latest attempt, if anything was repeated in it.
    pub fn longest_loop(&self) -> Option<&Loop> {
        self.agent.loops.longest()
    }

    /// Why the state may not show all that an agent does and uses.
    pub fn blindness(&self) -> Option<Blindness> {
        let usage = self.usage();
        let lacks_usage = usage.lacks_totals || self.agent.has_worked && usage.tokens().is_zero();
        let reasons = [
            (Blindness::Gaps, !self.totals.gaps.is_empty()),
            (Blindness::NotUnderstood, self.totals.not_understood.is_some()),
            (
                Blindness::SessionNotFound,
                self.totals.lacks_session && (lacks_usage || !self.agent.is_present),
            ),
            (Blindness::NoAgent, !self.agent.is_present),
            (Blindness::NoUsage, lacks_usage),
        ];
        reasons.into_iter().find_map(|(reason, holds)| holds.then_some(reason))
    }

    /// Without the stream's name and range, which are for the caller to fill in.
    pub fn summary(&self, end: StreamEnd) -> Summary {
        let mut summary = self.unabridged_summary(end);
        summary.keep(MAX_ITEMS);
        summary
    }

    /// With all that is known of each list.
    pub fn unabridged_summary(&self, end: StreamEnd) -> Summary {
        let mut summary = Summary::default();
        self.attempts.report(end, self.agent.turn.has_failed(), &mut summary);
        let has_succeeded = summary.outcome.as_deref() == Some("succeeded");
        self.agent.report(&mut summary);
        if summary.last_message.is_none() || !has_succeeded {
            summary.last_lines = self.plain.last_lines();
        }
        self.settled(end.state == StreamState::Running).report(&mut summary);
        summary
    }

    /// An unfinished line is broken, unless its writer may yet end it.
    fn settled(&self, is_live: bool) -> Totals {
        let mut totals = self.totals.clone();
        self.count_open_errors(&mut totals.errors);
        self.agent.tools.add_to(&mut totals);
        totals.usage = self.usage();
        if !is_live {
            totals.git.close();
        }
        let times = self.times().into_iter().flat_map(<[_; 2]>::from);
        times.for_each(|time| widen(&mut totals.times, time));
        if self.agent.is_present {
            let open = self.open.iter().filter(|line| line.json.is_some() && !is_live);
            let unfinished = open.map(|line| Count { count: 1, seq: line.first_seq });
            for Count { count, seq } in self.agent.unreadable.into_iter().chain(unfinished) {
                Count::add(&mut totals.unreadable, count, seq);
            }
        }
        totals
    }

    fn push_event(&mut self, seq: u64, reason: &str, record: &Record<'_>) {
        let event = Event::of(record);
        match &event {
            Some(Event::Exited(_)) => {
                let errors = &mut self.totals.errors;
                self.agent.narration.end_attempt(errors);
                self.plain.close(&mut errors.into());
            }
            Some(Event::Started(start)) if starts_again(record).is_some() => {
                self.agent.start_attempt();
                // Its session is attached only after it has begun to print.
                self.agent.narration.note_agent(Agent::started_by(start));
            }
            // A limit may have ended a loop that is too short to be listed by itself.
            Some(Event::Looping(_)) if let Some(found) = self.agent.loops.longest() => {
                return self.totals.loops.put(found.clone());
            }
            Some(Event::SessionAttached(session)) => {
                self.reader.attach(session);
                self.agent.take_event(session);
            }
            Some(Event::SessionNotFound(session)) => {
                self.totals.lacks_session = true;
                self.agent.name_from(session.agent.as_deref());
            }
            _ => {}
        }
        let is_taken = match event {
            _ if self.totals.git.take(seq, event.as_ref(), record) => true,
            Some(Event::ToolCall(call)) => self.agent.tools.take_report(seq, record, call),
            event => self.attempts.take(seq, event, record),
        };
        let tally = match record.level {
            Some(Level::Error) if !is_taken => &mut self.totals.errors,
            Some(Level::Warn) if !is_taken => &mut self.totals.warnings,
            _ => return,
        };
        let text = format!("{reason}: {}", readable(record.text));
        tally.add_by_fingerprint(seq, one_line(text.trim_end_matches(": ")));
    }

    /// A whole line, or the first part of one.
    #[inline]
    fn push_line(&mut self, seq: u64, record: &Record<'_>, indexed: Option<Json<'_>>) {
        if telemetry::may_read(record) {
            return match record.partial {
                true => {
                    self.extend_telemetry((seq, JoinedLine::starting_with(record)), seq, record)
                }
                false => self.read_telemetry(seq, record),
            };
        }
        let is_json = may_read(record.text);
        let is_agents = if record.partial {
            self.extend(
                OpenLine { first_seq: seq, json: is_json.then(Abridged::default) },
                seq,
                record,
            );
            is_json && self.agent.is_present && record.level.is_none()
        } else {
            is_json && self.read_json(seq, record, record.text, indexed)
        };
        if !is_agents {
            self.take_plain(seq, record);
        }
    }

    #[inline]
    fn take_plain(&mut self, seq: u64, line: &Record<'_>) {
        let errors = &mut self.agent.narration.sink(line, &mut self.totals.errors);
        self.plain.take(seq, line, errors);
    }

    fn push_later_part(&mut self, entry: &SequencedRecord<'_>) {
        if let Some(line) = self.open.resume(entry) {
            let first_seq = line.first_seq;
            self.extend(line, entry.seq, &entry.record);
            let errors = &mut self.agent.narration.sink(&entry.record, &mut self.totals.errors);
            self.plain.take_more(first_seq, &entry.record, errors);
        } else if let Some(line) = self.open_telemetry.resume(entry) {
            self.extend_telemetry(line, entry.seq, &entry.record);
        }
    }

    fn extend_telemetry(&mut self, mut open: (u64, JoinedLine), seq: u64, part: &Record<'_>) {
        open.1.push(part.text);
        let bytes = open.1.size();
        let due =
            if part.partial { self.open_telemetry.suspend(seq, open, bytes) } else { vec![open] };
        for (first_seq, line) in due {
            self.read_telemetry(first_seq, &line.record());
        }
    }

    fn read_telemetry(&mut self, seq: u64, line: &Record<'_>) {
        match self.reader.read_telemetry(line) {
            Some(reading) => self.agent.take(seq, line, &reading, &self.attempts, &mut self.totals),
            None => self.take_plain(seq, line),
        }
    }

    fn extend(&mut self, mut line: OpenLine, seq: u64, part: &Record<'_>) {
        if let Some(mut json) = line.json.take() {
            let is_kept = json.push(part.text);
            // A list of messages may be as long as the run.
            if let Some(elements) = json.take_elements() {
                self.read_json(line.first_seq, part, &elements, None);
            }
            match json.whole() {
                Some(whole) if is_kept => {
                    if self.read_json(line.first_seq, part, whole, None) {
                        self.plain.forget(line.first_seq);
                    }
                }
                None if is_kept && part.partial => line.json = Some(json),
                _ => Count::add(&mut self.agent.unreadable, 1, line.first_seq),
            }
        }
        if part.partial {
            let bytes = line.json.as_ref().map_or(0, Abridged::size);
            for lost in self.open.suspend(seq, line, bytes) {
                Count::add(&mut self.agent.unreadable, lost.json.is_some().into(), lost.first_seq);
            }
        }
    }

    /// Whether the line is an agent's.
    fn read_json(
        &mut self,
        seq: u64,
        record: &Record<'_>,
        line: &[u8],
        indexed: Option<Json<'_>>,
    ) -> bool {
        let reading = match indexed {
            Some(json) => self.reader.read_indexed(record.source, json),
            None => self.reader.read(record.source, line),
        };
        match reading {
            Ok(reading) => {
                self.agent.take(seq, record, &reading, &self.attempts, &mut self.totals);
                return true;
            }
            Err(Unread::Broken) => Count::add(&mut self.agent.unreadable, 1, seq),
            Err(Unread::NotUnderstood) if record.content => {
                Count::add(&mut self.totals.not_understood, 1, seq)
            }
            Err(Unread::NotUnderstood | Unread::Unknown) => {}
        }
        // An agent's other JSON is bookkeeping, and no last line worth showing.
        self.agent.is_present && record.content && record.level.is_none()
    }
}

/// Adds a later run. The counts are those of both; the outcome and the last words are the later one's,
/// and further records go on with it. Each `seq` stays that of its own run's stream.
impl AddAssign for RunState {
    fn add_assign(&mut self, mut later: Self) {
        let mut totals = self.settled(false);
        totals += later.totals;
        later.totals = totals;
        later.attempts.add_earlier(&self.attempts);
        *self = later;
    }
}
