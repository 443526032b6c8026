//! An agent's JSON as a conversation: the one fold behind the terminal, the console and MCP's reads.
//!
//! It joins a line's parts, reads it, and gives what it adds. A line that no agent's reader knows stays
//! as it was recorded. It sees only what its reader yields, so it tells nothing of withheld content.

mod detail;
mod diff;
mod lookback;
#[cfg(test)]
mod tests;
mod utterance;
mod verbatim;

use serde::Serialize;
use tailspool_journal::{Level, Micros, Record};
use tailspool_parse::agents::{self, Agent, AgentReader, may_read, telemetry};
use tailspool_parse::events::{Event, SUPERVISOR, SessionAttached};
use tailspool_parse::json::{Index, Json};

use self::detail::Detail;
pub use self::lookback::Lookback;
use self::utterance::Narrator;
pub use self::utterance::Utterance;
pub use self::verbatim::{AnswerUsage, SubagentId, Verbatim};
use crate::{Item, OpenLines, SequencedRecord};

/// For one stream.
pub struct Conversation {
    reader: AgentReader,
    narrator: Narrator,
    held: OpenLines<HeldLine>,
    /// Until an agent has spoken, other JSON passes part by part.
    is_cautious: bool,
    /// It knows what it needs of the records up to this one.
    heard_through: u64,
    has_looked_back: bool,
    gives_verbatim: bool,
    /// The attempt's command, if that is an agent, and whether its session is attached.
    command: Option<(&'static Agent, bool)>,
}

/// What an item adds.
#[derive(Default)]
pub struct Step {
    /// The lines that have ended, or never will.
    pub lines: Vec<ConversationLine>,
    /// Otherwise the item is shown as it is, after them.
    pub is_taken: bool,
}

#[derive(Default)]
pub struct ConversationLine {
    pub seq: u64,
    pub last_seq: u64,
    pub source: String,
    pub time: Micros,
    /// None if it is no agent's after all.
    pub speech: Option<Speech>,
    /// Then, as it was recorded.
    text: Vec<u8>,
    partial: bool,
    /// Of a line of telemetry.
    telemetry: Option<(Option<Level>, tailspool_journal::Detail)>,
}

#[derive(Serialize)]
pub struct Speech {
    pub agent: &'static str,
    /// Empty for bookkeeping and repeats.
    pub parts: Vec<Remark>,
    /// One for each message in the line, if they were asked for.
    #[serde(skip)]
    pub verbatim: Vec<Verbatim>,
}

#[derive(Serialize)]
pub struct Remark {
    #[serde(flatten)]
    pub utterance: Utterance,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub subagent: bool,
    /// The line has more of it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
    /// The end of a failed call's output.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// An edit's path, as it was written.
    #[serde(skip)]
    pub file: String,
    /// The call that makes an edit.
    #[serde(skip)]
    pub call_id: String,
}

impl From<Utterance> for Remark {
    fn from(utterance: Utterance) -> Self {
        let [output, file, call_id] = Default::default();
        Self { utterance, subagent: false, cut: false, output, file, call_id }
    }
}

struct HeldLine {
    line: ConversationLine,
    /// Not all of its parts came from looking back.
    is_wanted: bool,
}

impl ConversationLine {
    /// As one record, from which a later part goes on.
    pub fn recorded(&self) -> SequencedRecord<'_> {
        let Self { source, time, partial, text, .. } = self;
        let mut record =
            Record { time: *time, source, partial: *partial, text, ..Record::default() };
        if let Some((level, detail)) = &self.telemetry {
            record.level = *level;
            record.detail = Some(detail);
        }
        SequencedRecord::whole(self.last_seq, record)
    }

    pub fn is_silent(&self) -> bool {
        self.speech.as_ref().is_some_and(|speech| speech.parts.is_empty())
    }

    fn starting_at(SequencedRecord { seq, record, .. }: &SequencedRecord<'_>) -> Self {
        let source = record.source.into();
        Self { seq: *seq, last_seq: *seq, source, time: record.time, ..Self::default() }
    }
}

impl Default for Conversation {
    fn default() -> Self {
        Self {
            reader: AgentReader::keeping_patches(),
            narrator: Narrator::default(),
            held: OpenLines::default(),
            is_cautious: false,
            heard_through: 0,
            has_looked_back: false,
            gives_verbatim: false,
            command: None,
        }
    }
}

impl Conversation {
    /// For a reader that must be able to stop anywhere in a long line which is no agent's.
    pub fn cautious() -> Self {
        Self { is_cautious: true, ..Self::default() }
    }

    /// It keeps half a megabyte of each input, result, thought and diff, and not just their starts.
    pub fn whole() -> Self {
        let mut conversation = Self::default();
        conversation.narrator.detail = Detail::WHOLE;
        conversation
    }

    /// Each speech also has its [`Verbatim`]s.
    #[must_use]
    pub fn with_verbatim(self) -> Self {
        Self { gives_verbatim: true, ..self }
    }

    pub fn take(&mut self, item: &Item<'_>) -> Step {
        match item {
            Item::Record(entry) if item.loss().is_none() => self.take_record(entry, true),
            _ => Step { lines: self.release(), is_taken: false },
        }
    }

    /// The unfinished lines, as they are so far.
    pub fn release(&mut self) -> Vec<ConversationLine> {
        let held = self.held.abandon(|_| true);
        self.finish(held)
    }

    /// Where the unfinished lines start.
    pub fn held_seqs(&self) -> impl Iterator<Item = u64> {
        self.held.iter().filter(|held| held.is_wanted).map(|held| held.line.seq)
    }

    fn take_record(&mut self, entry: &SequencedRecord<'_>, is_wanted: bool) -> Step {
        let record = &entry.record;
        if entry.seq - 1 == self.heard_through || may_be_agents(entry) {
            self.heard_through = entry.seq;
        }
        if let Some(held) = self.held.resume(entry) {
            return Step { lines: self.extend(held.line, entry, is_wanted), is_taken: true };
        }
        match Event::of(record) {
            Some(Event::SessionAttached(session)) => {
                self.attach(&session);
                return Step { lines: Vec::new(), is_taken: true };
            }
            Some(Event::Started(start)) => {
                self.command = Agent::started_by(&start).map(|agent| (agent, false));
            }
            Some(Event::Exited(_)) => self.command = None,
            Some(Event::GitPatch) => {
                let patch = String::from_utf8_lossy(record.text);
                let parts = vec![diff::of_git_patch(&patch, self.narrator.detail)];
                let speech = Some(Speech { agent: "git", parts, verbatim: Vec::new() });
                let line = ConversationLine { speech, ..ConversationLine::starting_at(entry) };
                return Step { lines: vec![line], is_taken: true };
            }
            _ => {}
        }
        let is_over =
            |held: &HeldLine| held.line.source == record.source || record.source == SUPERVISOR;
        let over = self.held.abandon(is_over);
        let mut step = Step { lines: self.finish(over), is_taken: false };
        if starts_telemetry(entry) {
            self.take_telemetry(entry, is_wanted, &mut step);
            return step;
        }
        if !starts_json(entry) {
            step.is_taken = self.is_echo(record);
            return step;
        }
        if !record.partial {
            let speech = self.read(record.source, record.text);
            step.is_taken = speech.is_some();
            let line = || ConversationLine { speech, ..ConversationLine::starting_at(entry) };
            step.lines.extend(step.is_taken.then(line));
        } else if !self.is_cautious || agents::read(Json::unchecked(record.text)).is_some() {
            step.is_taken = true;
            step.lines.extend(self.extend(ConversationLine::starting_at(entry), entry, is_wanted));
        }
        step
    }

    fn take_telemetry(&mut self, entry: &SequencedRecord<'_>, is_wanted: bool, step: &mut Step) {
        let record = &entry.record;
        let mut line = ConversationLine::starting_at(entry);
        if !record.partial {
            line.speech = self.read_telemetry(record);
            step.is_taken = line.speech.is_some();
            step.lines.extend(step.is_taken.then_some(line));
        } else if telemetry::read(record).is_some() {
            line.telemetry = record.detail.map(|detail| (record.level, detail.clone()));
            step.is_taken = true;
            step.lines.extend(self.extend(line, entry, is_wanted));
        }
    }

    fn attach(&mut self, session: &SessionAttached) {
        self.reader.attach(session);
        self.narrator.attach(session);
        if let Some((agent, is_attached)) = &mut self.command {
            *is_attached |= session.agent.as_deref() == Some(agent.name);
        }
    }

    /// Whether it is the agent's screen or its account of its work, which its session tells better.
    /// That is known only once the session is attached.
    pub fn is_echo(&self, record: &Record<'_>) -> bool {
        let Some((agent, true)) = self.command else { return false };
        let is_plain = record.is_line() && record.level.is_none_or(|level| level < Level::Warn);
        match record.source {
            "stderr" => is_plain && agent.narrates,
            "stdout" => is_plain && record.text.contains(&0x1b),
            _ => false,
        }
    }

    /// Whether the attempt's command is an agent, and its session is attached.
    pub fn has_own_session(&self) -> bool {
        matches!(self.command, Some((_, true)))
    }

    fn extend(
        &mut self,
        mut line: ConversationLine,
        part: &SequencedRecord<'_>,
        is_wanted: bool,
    ) -> Vec<ConversationLine> {
        line.text.extend_from_slice(part.record.text);
        line.last_seq = part.seq;
        line.partial = part.record.partial;
        let bytes = line.text.len();
        let held = HeldLine { line, is_wanted };
        let due =
            if part.record.partial { self.held.suspend(part.seq, held, bytes) } else { vec![held] };
        self.finish(due)
    }

    fn finish(&mut self, due: Vec<HeldLine>) -> Vec<ConversationLine> {
        let read = |HeldLine { mut line, is_wanted }| {
            line.speech = match line.telemetry {
                Some(_) => self.read_telemetry(&line.recorded().record),
                None => self.read(&line.source, &line.text),
            };
            is_wanted.then_some(line)
        };
        due.into_iter().filter_map(read).collect()
    }

    /// The messages of a list are read one by one, since some may be a subagent's.
    fn read(&mut self, source: &str, line: &[u8]) -> Option<Speech> {
        if !line.starts_with(b"[") {
            return self.read_message(source, line);
        }
        let mut index = Index::default();
        let messages = index.parse(line)?.elements();
        let speeches = messages.filter_map(|message| self.read_message(source, message.raw()));
        speeches.reduce(|mut all, next| {
            all.parts.extend(next.parts);
            all.verbatim.extend(next.verbatim);
            all
        })
    }

    fn read_message(&mut self, source: &str, message: &[u8]) -> Option<Speech> {
        let reading = self.reader.read(source, message).ok()?;
        self.is_cautious = false;
        let parts = self.narrator.tell(&reading);
        let verbatim = self.gives_verbatim.then(|| Verbatim::of(&reading, source, parts.len()));
        Some(Speech { agent: reading.agent.name, parts, verbatim: Vec::from_iter(verbatim) })
    }

    fn read_telemetry(&mut self, line: &Record<'_>) -> Option<Speech> {
        let reading = self.reader.read_telemetry(line)?;
        let parts = self.narrator.tell(&reading);
        let verbatim =
            self.gives_verbatim.then(|| Verbatim::of(&reading, line.source, parts.len()));
        Some(Speech { agent: reading.agent.name, parts, verbatim: Vec::from_iter(verbatim) })
    }
}

fn starts_telemetry(entry: &SequencedRecord<'_>) -> bool {
    telemetry::may_read(&entry.record) && entry.offset.unwrap_or(0) == 0
}

fn starts_json(SequencedRecord { record, offset, .. }: &SequencedRecord<'_>) -> bool {
    record.link.is_none() && offset.unwrap_or(0) == 0 && record.is_line() && may_read(record.text)
}

fn may_be_agents(entry: &SequencedRecord<'_>) -> bool {
    starts_json(entry)
        || starts_telemetry(entry)
        || entry.record.content && entry.follows().is_some()
}
