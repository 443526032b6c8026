//! What agents say of themselves through OpenTelemetry: lines whose fields are the attributes of an
//! event or a span. Each agent's folder has its own reader of them.
//!
//! A batch may come twice, an event and a span may tell the same, and either may come first. None
//! of that changes what is counted.

pub mod fields;
mod memory;
mod record;
#[cfg(test)]
mod tests;

use tailspool_journal::{Detail, Level, Micros, Record};

use self::fields::{EVENT_NAME, SPAN_KIND};
pub(super) use self::memory::{Memory, TurnClock};
pub(super) use self::record::Telemetry;
use super::{AGENTS, Reading};

/// Of a line in parts. Its attributes stand smallest first, so only the largest are cut.
const MAX_JOINED_BYTES: usize = 1 << 20;

/// Whether a record starts a line that could have a reading.
#[inline]
pub fn may_read(record: &Record<'_>) -> bool {
    record.fields().iter().any(|(key, _)| key == EVENT_NAME || key == SPAN_KIND)
        && record.is_line()
        && record.link.is_none()
}

/// One line by itself, with no memory of others.
pub fn read<'a>(record: &Record<'a>) -> Option<Reading<'a>> {
    may_read(record).then(|| read_with(record, &mut Memory::default())).flatten()
}

pub(super) fn read_with<'a>(record: &Record<'a>, memory: &mut Memory) -> Option<Reading<'a>> {
    let telemetry = Telemetry::of(record);
    let read = |memory: &mut Memory| {
        AGENTS.iter().find_map(|agent| (agent.read_telemetry)(&telemetry, memory))
    };
    let mut reading = match memory.is_new(telemetry.key) {
        true => read(memory)?,
        false => Reading { parts: Vec::new(), ..read(&mut Memory::default())? },
    };
    reading.result = memory.turn.result();
    reading.is_at_work = reading.result.is_none();
    // An agent's complaint that we cannot read is still an ordinary line's warning or error.
    let is_complaint = record.level >= Some(Level::Warn) && !telemetry.is_span();
    Some(reading).filter(|reading| !is_complaint || !reading.parts.is_empty())
}

/// A line of telemetry that is stored in parts, as far as it has come.
#[derive(Clone)]
pub struct JoinedLine {
    time: Micros,
    source: String,
    level: Option<Level>,
    detail: Option<Detail>,
    text: Vec<u8>,
}

impl JoinedLine {
    /// It has no text until that is pushed.
    pub fn starting_with(first: &Record<'_>) -> Self {
        let Record { time, source, level, detail, .. } = *first;
        Self { time, source: source.into(), level, detail: detail.cloned(), text: Vec::new() }
    }

    pub fn push(&mut self, part: &[u8]) {
        let room = MAX_JOINED_BYTES - self.text.len();
        self.text.extend_from_slice(&part[..part.len().min(room)]);
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }

    pub fn record(&self) -> Record<'_> {
        let Self { time, source, level, detail, text } = self;
        let detail = detail.as_ref();
        Record { time: *time, source, level: *level, detail, text, ..Record::default() }
    }
}
