//! Reads a stream's lines in order, and remembers what one line says of those after it.

use tailspool_common::{Recent, key_of};
use tailspool_journal::{Micros, Record};

use super::repeats::Repeats;
use super::shapes::is_agent_like;
use super::telemetry::{self, Memory};
use super::{AGENTS, Agent, Channel, Part, Reading, TurnResult};
use crate::events::SessionAttached;
use crate::json::{Index, Json, Text};
use crate::log_record;

const REMEMBERED_SOURCES: usize = 4096;
const MAX_NAME_BYTES: usize = 200;

/// Why a line has no reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    Unknown,
    /// It tells of answers, calls or tokens, in a format that we do not know.
    NotUnderstood,
    /// It starts as JSON, and is cut or malformed.
    Broken,
}

/// What the earlier lines of one source have said.
#[derive(Clone, Default)]
pub(super) struct SourceContext {
    pub agent: Option<&'static Agent>,
    pub session: Option<Text<'static>>,
    model: Option<Text<'static>>,
    pub subagent: bool,
    /// The session is a fork that was made at this time, and its own work has not begun.
    pub forked_at: Option<Micros>,
    /// Its lines are a copy of its parent's.
    pub is_copying: bool,
    /// A turn has started, and the model has not yet said anything in it.
    pub is_unanswered: bool,
    /// A message has come since the last end of a turn: whether in pieces.
    pub spoke_in_pieces: Option<bool>,
    /// The ids of the latest message that held calls. Lines that tell of their progress only repeat them.
    pub calls_in_message: Vec<u64>,
}

/// For one stream. What the agent says twice, as on stdout and in its session, is given once.
#[derive(Clone, Default)]
pub struct AgentReader {
    index: Index,
    earlier: EarlierLines,
    telemetry: Memory,
}

#[derive(Clone, Default)]
struct EarlierLines {
    sources: Recent<SourceContext, REMEMBERED_SOURCES>,
    repeats: Repeats,
}

impl AgentReader {
    /// For a view, not for a count: an edit may come twice, where only its session has its patch.
    pub fn keeping_patches() -> Self {
        let mut reader = Self::default();
        reader.earlier.repeats.keeps_patches = true;
        reader
    }

    /// Takes the event that announces a source's lines.
    pub fn attach(&mut self, event: &SessionAttached) {
        let key = key_of(event.source.as_deref().unwrap_or_default());
        let context = SourceContext {
            agent: event.agent.as_deref().and_then(Agent::named),
            session: event.session_id.clone().map(Text::from),
            subagent: event.subagent == Some(true),
            // A resumed session does not always name it again.
            model: self.earlier.sources.remove(key).and_then(|known| known.model),
            ..SourceContext::default()
        };
        self.earlier.sources.insert(key, context, 1);
    }

    /// For a whole line of which [`telemetry::may_read`] holds.
    pub fn read_telemetry<'a>(&mut self, line: &Record<'a>) -> Option<Reading<'a>> {
        telemetry::read_with(line, &mut self.telemetry)
    }

    pub fn read<'a>(&'a mut self, source: &str, line: &'a [u8]) -> Result<Reading<'a>, Unread> {
        if !may_read(line) {
            return Err(Unread::Unknown);
        }
        let line = self.index.parse(line).ok_or(Unread::Broken)?;
        self.earlier.read(source, line)
    }

    /// For a line of which [`may_read`] holds, and that has been indexed elsewhere.
    pub fn read_indexed<'a>(
        &mut self,
        source: &str,
        line: Json<'a>,
    ) -> Result<Reading<'a>, Unread> {
        self.earlier.read(source, line)
    }
}

impl EarlierLines {
    fn read<'a>(&mut self, source: &str, line: Json<'a>) -> Result<Reading<'a>, Unread> {
        let source = key_of(source);
        let context = self.sources.get_or_default(source);
        let mut read_one = |line| {
            let mut reading = read_in(line, context);
            reading.iter_mut().for_each(|reading| self.repeats.remove(source, reading));
            reading
        };
        let reading = if line.is_array() {
            line.elements().filter_map(read_one).reduce(joined)
        } else {
            read_one(line)
        };
        match (reading, context.agent) {
            (Some(reading), _) => Ok(reading),
            _ if is_agent_like(line) => Err(Unread::NotUnderstood),
            // Each release of an agent adds kinds of bookkeeping.
            (_, Some(agent)) if is_bookkeeping(line) => {
                Ok(Reading::new(agent, Channel::SessionFile, Vec::new()))
            }
            _ => Err(Unread::Unknown),
        }
    }
}

fn is_bookkeeping(line: Json<'_>) -> bool {
    line.get("type").is_string()
        && !line.get("error").is_given()
        && log_record::level(line).is_none()
}

/// Whether a line that starts so could have a reading.
#[inline]
pub fn may_read(start: &[u8]) -> bool {
    matches!(start, [b'{'] | [b'{', b'"' | b' ', ..] | [b'[', b'{', b'"' | b'}', ..])
}

/// One line by itself, with no memory of others.
pub fn read(line: Json<'_>) -> Option<Reading<'_>> {
    let context = &mut SourceContext::default();
    match line.is_array() {
        true => line.elements().filter_map(|line| read_in(line, context)).reduce(joined),
        false => read_in(line, context),
    }
}

fn read_in<'a>(line: Json<'a>, context: &mut SourceContext) -> Option<Reading<'a>> {
    let kind = line.get("type").word();
    // Formats resemble each other, so the agent that wrote the line before is asked first.
    for agent in context.agent.into_iter().chain(AGENTS.iter().copied()) {
        let mut reading = (agent.read)(kind, line, context);
        if let Some(found) = &mut reading {
            found.agent = agent;
            complete(found, line, context);
            return reading;
        }
    }
    None
}

/// Adds what the earlier lines have said, and notes what this one says for later ones.
fn complete(reading: &mut Reading<'_>, line: Json<'_>, context: &mut SourceContext) {
    context.agent = Some(reading.agent);
    if context.is_copying {
        *reading = Reading::new(reading.agent, reading.channel, Vec::new());
        return;
    }
    if let Some(failed) = reading.turn_failed() {
        let failure = failed.then(|| (reading.agent.describe_failure)(line));
        reading.result = Some(failure.map_or(TurnResult::Success, TurnResult::Failure));
    }
    remember(&mut context.session, &reading.session);
    remember(&mut context.model, &reading.model);
    reading.subagent |= context.subagent;
    if reading.session.is_none() && !reading.parts.is_empty() {
        reading.session = context.session.clone();
    }
    for part in &mut reading.parts {
        let unnamed = match part {
            Part::Usage { usage, .. } => std::slice::from_mut(usage).iter_mut().chain(&mut []),
            Part::Totals(totals) => totals.turn.iter_mut().chain(&mut totals.running[..]),
            _ => continue,
        };
        unnamed.filter(|it| it.model.is_none()).for_each(|it| it.model = context.model.clone());
    }
}

fn remember(known: &mut Option<Text<'static>>, said: &Option<Text<'_>>) {
    if let Some(said) = said.as_ref().filter(|it| it.as_written().len() <= MAX_NAME_BYTES)
        && known.as_ref() != Some(said)
    {
        *known = Some(said.clone().into_owned());
    }
}

/// A line that holds a list of messages says what they all say.
fn joined<'a>(mut all: Reading<'a>, next: Reading<'a>) -> Reading<'a> {
    all.parts.extend(next.parts);
    Reading {
        id: None,
        subagent: false,
        session: next.session.or(all.session),
        cwd: all.cwd.or(next.cwd),
        result: next.result.or(all.result),
        quota: next.quota.or(all.quota),
        ..all
    }
}
