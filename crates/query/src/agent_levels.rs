//! The level that an agent's line has by what it says: its errors, failed calls and warnings.
//!
//! It is not stored, so old streams have it too. A line is judged by itself, and all of its parts alike,
//! so the answer is the same wherever reading starts.

use tailspool_journal::{Level, Record, Result, Snapshot, StreamState};
use tailspool_parse::agents::{self, may_read, telemetry};
use tailspool_parse::json::{Abridged, Index};

use crate::lines::{LineReader, MAX_PARTS};
use crate::{Filter, OpenReader, SequencedRecord};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    /// With the level that it is to show, if that is not its own.
    Passes(Option<Level>),
    Hidden,
    /// Its line is still being written, and nothing stands after it.
    Undecided,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct JudgedLine {
    level: Option<Level>,
    /// Its end had not been stored when it was judged.
    is_unfinished: bool,
    is_last: bool,
}

impl JudgedLine {
    /// Its fields tell whether it failed, and its first part has them all.
    fn of_telemetry(first: &Record<'_>) -> Self {
        Self { level: telemetry::read(first).and_then(|it| it.level()), ..Self::default() }
    }
}

pub(crate) struct AgentLevels {
    index: Index,
    pub lines: LineReader<JudgedLine>,
}

impl AgentLevels {
    /// None for a filter that has no use for them.
    pub fn of(filter: &Filter, open: OpenReader<'_>) -> Option<Box<Self>> {
        let new = || Box::new(Self { index: Index::default(), lines: LineReader::new(open()) });
        filter.reads_agents().then(new)
    }

    /// All of the filter but its pattern.
    #[inline]
    pub fn admit(
        levels: Option<&mut Self>,
        filter: &Filter,
        entry: (u64, &Record<'_>),
        stream: &Snapshot,
    ) -> Result<Admission> {
        let (seq, record) = entry;
        if filter.allows(record) {
            return Ok(Admission::Passes(None));
        }
        if filter.allows_as_failed_call(record) {
            return Ok(Admission::Passes(Some(Level::Error)));
        }
        let Some(levels) = levels.filter(|_| filter.may_allow_as_agents(record)) else {
            return Ok(Admission::Hidden);
        };
        let line = levels.judge(seq, record, stream)?;
        Ok(match line.level {
            level if level >= filter.level => Admission::Passes(level),
            _ if line.is_last && stream.state == StreamState::Running => Admission::Undecided,
            _ => Admission::Hidden,
        })
    }

    fn judge(&mut self, seq: u64, record: &Record<'_>, stream: &Snapshot) -> Result<JudgedLine> {
        let starts_line = record.link.is_none();
        if telemetry::may_read(record) {
            let line = JudgedLine::of_telemetry(record);
            if record.partial {
                self.lines.open.suspend(seq, line, 0);
            }
            return Ok(line);
        } else if starts_line && !may_read(record.text) {
            return Ok(JudgedLine::default());
        } else if starts_line && !record.partial {
            return Ok(JudgedLine { level: self.level_of(record.text), ..JudgedLine::default() });
        }
        let known = self.lines.open.resume(&SequencedRecord::whole(seq, *record));
        let line = match known.filter(|line| !line.is_unfinished || record.partial) {
            Some(line) => JudgedLine { is_last: false, ..line },
            None => self.judge_parts(seq, stream.next_seq)?,
        };
        if record.partial {
            self.lines.open.suspend(seq, line, 0);
        }
        Ok(JudgedLine { is_last: line.is_last && starts_line, ..line })
    }

    /// The line that has a part at `seq`.
    fn judge_parts(&mut self, mut seq: u64, end: u64) -> Result<JudgedLine> {
        let mut parts = 0;
        self.lines.walk_back(Some(seq), |earlier, _| {
            seq = earlier;
            parts += 1;
            parts <= MAX_PARTS
        })?;
        if let Some(first) = self.lines.part(seq)?.filter(telemetry::may_read) {
            return Ok(JudgedLine::of_telemetry(&first));
        }
        let mut judged = JudgedLine::default();
        let mut line = Abridged::default();
        let starts = |part: &Record<'_>| part.link.is_none() && may_read(part.text);
        if !self.lines.part(seq)?.is_some_and(|part| starts(&part)) {
            return Ok(judged);
        }
        for _ in 0..MAX_PARTS {
            let Some(part) = self.lines.part(seq)?.filter(|part| line.push(part.text)) else {
                break;
            };
            let goes_on = part.partial && line.whole().is_none();
            let listed = line.take_elements();
            let level = line.whole().or(listed.as_deref()).and_then(|text| self.level_of(text));
            judged.level = judged.level.max(level);
            if !goes_on {
                break;
            }
            let Some((next, _)) = self.lines.next_part(seq, end)? else {
                judged.is_unfinished = true;
                judged.is_last = seq + 1 == end;
                break;
            };
            seq = next;
        }
        Ok(judged)
    }

    fn level_of(&mut self, line: &[u8]) -> Option<Level> {
        agents::read(self.index.parse(line)?)?.level()
    }
}
