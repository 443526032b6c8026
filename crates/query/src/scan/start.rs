//! Finds where a scan's range starts and ends. It reads no more of a stream than lies inside the range.

use tailspool_journal::{Micros, Position, Record, Seek, StreamName};
use tailspool_parse::events::{Subject, starts_again};

use super::Scan;
use crate::agent_levels::{Admission, AgentLevels};
use crate::range::{Gate, find_back, is_due};
use crate::search::{Search, Verdict};
use crate::{Blocks, Carried, Error, Range, Result};

impl Scan {
    /// Places a new scan. Returns the cursor, if that is where it is to go on from.
    pub(super) fn place(&mut self, name: &StreamName, range: &Range) -> Result<Option<Position>> {
        if range.previous {
            let (start, end) = self.previous_attempt(name)?;
            self.start_by(start);
            self.range_end = Some(self.range_end.map_or(end, |own| own.min(end)));
        }
        if let Some(cursor) = range.cursor {
            let is_known = cursor.identity == self.stream.identity;
            let carried = if is_known { range.carried } else { Carried::default() };
            self.start_by(carried.from);
            self.gate = Gate { seq: self.position.seq, time: carried.since };
            self.range_end = self.range_end.or(carried.end);
            if carried.lines_back == 0 {
                return Ok(Some(cursor));
            }
            self.go_back(carried.lines_back.into(), cursor.seq.min(self.stream.next_seq))?;
            return Ok(None);
        }
        if let Some(from) = range.from {
            self.gate.seq = from;
            self.start_by(from.min(self.stream.next_seq));
        }
        if let Some(since) = range.since {
            let (start, found) = self.first_since(since)?;
            self.gate.time = (!found).then_some(since);
            self.start_by(start);
        }
        if let Some(lines) = range.tail {
            self.go_back(lines, self.range_end.unwrap_or(self.stream.next_seq))?;
        }
        Ok(None)
    }

    /// Each bound narrows the range.
    fn start_by(&mut self, seq: u64) {
        self.position.seq = self.position.seq.max(seq);
    }

    /// The first record at or after `since`, or else the first place where it may have been.
    fn first_since(&mut self, since: Micros) -> Result<(u64, bool)> {
        let mut seq = self.blocks.reader.seek_time(since)?;
        while let Some(header) = self.blocks.reader.header(Seek::From(seq))?
            && header.first_seq <= seq
        {
            let end = header.end_seq().min(self.stream.next_seq);
            if header.summary().latest >= since {
                for seq in seq..end {
                    match self.blocks.fetch(seq)? {
                        Some(record) if record.time < since => {}
                        record => return Ok((seq, record.is_some())),
                    }
                }
            }
            if end <= seq {
                break;
            }
            seq = end;
        }
        Ok((seq, false))
    }

    /// Moves the start to the Nth matching line before `end`, if there are that many.
    fn go_back(&mut self, mut lines: u64, end: u64) -> Result<()> {
        if lines == 0 {
            self.start_by(end);
            return Ok(());
        }
        let Self { blocks, filter, stream, search, levels, position, deadline, .. } = self;
        let wanted = |summary: &_| filter.may_want(summary);
        let found = find_back(blocks, position.seq..end, wanted, |seq, record| {
            let mut admit =
                || AgentLevels::admit(levels.as_deref_mut(), filter, (seq, record), stream);
            let counts = record.is_line()
                && record.link.is_none()
                && matches!(admit()?, Admission::Passes(_));
            let verdict = |search: &mut Search| search.judge(seq, record, stream);
            if counts && search.as_mut().map_or(Ok(Verdict::Match), verdict)? == Verdict::Match {
                lines -= 1;
            }
            Ok(lines == 0 || is_due(*deadline, seq, record))
        })?;
        if let Some(seq) = found {
            self.gate.seq = self.gate.seq.max(if lines > 0 { self.position.seq } else { 0 });
            self.position.seq = seq;
            self.lines_back = lines.try_into().unwrap_or(u32::MAX);
        }
        Ok(())
    }

    /// From one `started` to the next of the same source. Where a pod has several containers, the
    /// filter's sources choose, and among those the one that restarted last.
    fn previous_attempt(&mut self, name: &StreamName) -> Result<(u64, u64)> {
        let (mut end, mut never_restarted) = (self.stream.next_seq, Vec::new());
        let (sources, mut latest_of_all) = (&self.filter.sources, None);
        while let Some((latest, source)) = start_before(&mut self.blocks, end, |start| {
            let source = start.source;
            let is_chosen = sources.is_empty() || sources.iter().any(|it| it == source);
            // Only a pod's containers, whose events have its `uid`, are sources of their own lines.
            (is_chosen || Subject::of(start).uid.is_none())
                && !never_restarted.iter().any(|it| it == source)
        })? {
            if let Some((start, _)) =
                start_before(&mut self.blocks, latest, |it| it.source == source)?
            {
                return Ok((start, latest));
            }
            latest_of_all = latest_of_all.or(Some(latest));
            never_restarted.push(source);
            end = latest;
        }
        // If retention has taken its start, the gap says so.
        let trimmed = latest_of_all.filter(|_| self.stream.first_seq > 1).map(|latest| (1, latest));
        trimmed.ok_or_else(|| Error::NoPreviousAttempt(name.clone()))
    }
}

/// The last start of an attempt or a container's instance that is `wanted`.
fn start_before(
    blocks: &mut Blocks,
    end: u64,
    wanted: impl Fn(&Record<'_>) -> bool,
) -> Result<Option<(u64, String)>> {
    let mut source = String::new();
    let is_wanted = |_, record: &Record<'_>| {
        let is_wanted = starts_again(record).is_some() && wanted(record);
        if is_wanted {
            source = record.source.into();
        }
        Ok(is_wanted)
    };
    let seq = find_back(blocks, 1..end, |summary| summary.events > 0, is_wanted)?;
    Ok(seq.map(|seq| (seq, source)))
}
