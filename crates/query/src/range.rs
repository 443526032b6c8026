//! Where reading starts and ends. Nothing here reads more of a stream than lies inside the range.

use std::time::Instant;

use tailspool_journal::{Micros, Position, Record, Seek, Snapshot, StreamName};
use tailspool_parse::events::{Subject, starts_again};

use crate::agent_levels::{Admission, AgentLevels};
use crate::blocks::Blocks;
use crate::search::{Search, Verdict};
use crate::{Error, Filter, Result};

/// Each bound that is given narrows the range. With none, it is the whole stream.
#[derive(Clone, Debug, Default)]
pub struct Range {
    /// Beats every other start.
    pub cursor: Option<Position>,
    pub from: Option<u64>,
    /// Starts at the first record stamped at or after it, and hides nothing later.
    pub since: Option<Micros>,
    /// Starts at the Nth matching line from the end.
    pub tail: Option<u64>,
    /// Exclusive. A server's reader may go on past it.
    pub end: Option<u64>,
    /// The attempt, or the container's instance, before the latest.
    pub previous: bool,
    /// Ends before the first record stamped at or after it, so that a cursor does not pass what a
    /// later call will want.
    pub stop_at: Option<Micros>,
    /// From the [`Bookmark`] that the cursor came with.
    pub carried: Carried,
    /// Goes back from the cursor to this record and offset, for a reader that left some of what it
    /// was given.
    pub rewind: Option<(u64, u32)>,
    /// The reader's first [deadline](crate::Scan::set_deadline), which also pauses the way back to
    /// the start of a tail.
    pub deadline: Option<Instant>,
}

/// All that a new reader needs to go on exactly as an earlier one would have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bookmark {
    pub position: Position,
    pub carried: Carried,
}

/// What is left of a range and of a search, beside a position. Zero and none are the usual.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Carried {
    pub end: Option<u64>,
    /// A start that the stream has not reached yet.
    pub from: u64,
    pub since: Option<Micros>,
    /// The range starts this many matching lines before the position.
    pub lines_back: u32,
    pub context: u32,
}

impl From<Position> for Bookmark {
    fn from(position: Position) -> Self {
        Self { position, carried: Carried::default() }
    }
}

impl From<Bookmark> for Range {
    fn from(Bookmark { position, carried }: Bookmark) -> Self {
        Self { cursor: Some(position), carried, ..Self::default() }
    }
}

pub(crate) struct Bounds {
    pub start: u64,
    pub end: Option<u64>,
    pub gate: Gate,
    /// The deadline came before the start of a tail was found, this many lines further back.
    pub lines_back: u32,
    /// To go on from, in place of `start`.
    pub cursor: Option<Position>,
}

/// What a record must reach before anything is shown, when that record was not there to start at.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gate {
    pub seq: u64,
    pub time: Option<Micros>,
}

impl Gate {
    /// Whether nothing stamped up to `latest` can pass.
    pub fn bars(&self, latest: Micros) -> bool {
        self.time.is_some_and(|since| latest < since)
    }

    /// Once a record has passed, all do.
    #[inline]
    pub fn passes(&mut self, seq: u64, time: Micros) -> bool {
        self.time = self.time.filter(|&since| time < since);
        seq >= self.seq && self.time.is_none()
    }
}

pub(crate) struct Resolver<'a> {
    pub name: &'a StreamName,
    pub stream: &'a Snapshot,
    pub blocks: &'a mut Blocks,
    pub filter: &'a Filter,
    pub search: Option<&'a mut Search>,
    pub levels: Option<&'a mut AgentLevels>,
}

impl Resolver<'_> {
    pub fn resolve(&mut self, range: &Range) -> Result<Bounds> {
        let mut bounds =
            Bounds { start: 1, end: range.end, gate: Gate::default(), lines_back: 0, cursor: None };
        if range.previous {
            let (start, end) = self.previous_attempt()?;
            (bounds.start, bounds.end) = (start, Some(end));
        }
        if let Some(cursor) = range.cursor {
            let is_known = cursor.identity == self.stream.identity;
            let carried = if is_known { range.carried } else { Carried::default() };
            bounds.start = bounds.start.max(carried.from);
            bounds.gate = Gate { seq: bounds.start, time: carried.since };
            bounds.end = bounds.end.or(carried.end);
            if carried.lines_back > 0 {
                let end = cursor.seq.min(self.stream.next_seq);
                self.go_back(carried.lines_back.into(), end, range.deadline, &mut bounds)?;
            } else {
                bounds.cursor = Some(cursor);
            }
            return Ok(bounds);
        }
        if let Some(from) = range.from {
            bounds.gate.seq = from;
            bounds.start = bounds.start.max(from.min(self.stream.next_seq));
        }
        if let Some(since) = range.since {
            let (start, found) = self.first_since(since)?;
            bounds.gate.time = (!found).then_some(since);
            bounds.start = bounds.start.max(start);
        }
        let end = bounds.end.unwrap_or(self.stream.next_seq);
        if let Some(lines) = range.tail {
            self.go_back(lines, end, range.deadline, &mut bounds)?;
        }
        Ok(bounds)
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
    fn go_back(
        &mut self,
        mut lines: u64,
        end: u64,
        deadline: Option<Instant>,
        bounds: &mut Bounds,
    ) -> Result<()> {
        if lines == 0 {
            bounds.start = bounds.start.max(end);
            return Ok(());
        }
        let (filter, stream, search) = (self.filter, self.stream, &mut self.search);
        let levels = &mut self.levels;
        let wanted = |summary: &_| filter.may_want(summary);
        let found = find_back(self.blocks, bounds.start..end, wanted, |seq, record| {
            let counts = record.is_line()
                && record.link.is_none()
                && matches!(
                    AgentLevels::admit(levels.as_deref_mut(), filter, (seq, record), stream)?,
                    Admission::Passes(_)
                );
            if counts
                && match search {
                    Some(search) => search.judge(seq, record, stream)? == Verdict::Match,
                    None => true,
                }
            {
                lines -= 1;
            }
            Ok(lines == 0 || is_due(deadline, seq, record))
        })?;
        if let Some(seq) = found {
            bounds.gate.seq = bounds.gate.seq.max(if lines > 0 { bounds.start } else { 0 });
            (bounds.start, bounds.lines_back) = (seq, lines.try_into().unwrap_or(u32::MAX));
        }
        Ok(())
    }

    /// From one `started` to the next of the same source. Where a pod has several containers, the
    /// filter's sources choose, and among those the one that restarted last.
    fn previous_attempt(&mut self) -> Result<(u64, u64)> {
        let (mut end, mut never_restarted) = (self.stream.next_seq, Vec::new());
        let (sources, mut latest_of_all) = (&self.filter.sources, None);
        while let Some((latest, source)) = start_before(self.blocks, end, |start| {
            let source = start.source;
            let is_chosen = sources.is_empty() || sources.iter().any(|it| it == source);
            // Only a pod's containers, whose events have its `uid`, are sources of their own lines.
            (is_chosen || Subject::of(start).uid.is_none())
                && !never_restarted.iter().any(|it| it == source)
        })? {
            if let Some((start, _)) = start_before(self.blocks, latest, |it| it.source == source)? {
                return Ok((start, latest));
            }
            latest_of_all = latest_of_all.or(Some(latest));
            never_restarted.push(source);
            end = latest;
        }
        // If retention has taken its start, the gap says so.
        let trimmed = latest_of_all.filter(|_| self.stream.first_seq > 1).map(|latest| (1, latest));
        trimmed.ok_or_else(|| Error::NoPreviousAttempt(self.name.clone()))
    }
}

/// Looks at the clock only now and then, since that takes as long as searching a short line.
#[inline]
pub fn is_due(deadline: Option<Instant>, seq: u64, record: &Record<'_>) -> bool {
    deadline.is_some_and(|deadline| {
        (seq.is_multiple_of(32) || record.text.len() > 2048) && Instant::now() >= deadline
    })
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

/// Walks back until `found`, decoding only the blocks that are `wanted`.
pub fn find_back(
    blocks: &mut Blocks,
    within: std::ops::Range<u64>,
    wanted: impl Fn(&tailspool_journal::Summary) -> bool,
    mut found: impl FnMut(u64, &Record<'_>) -> Result<bool>,
) -> Result<Option<u64>> {
    let mut end = within.end;
    while end > within.start
        && let Some(header) = blocks.reader.header(Seek::Before(end))?
    {
        if wanted(header.summary()) && blocks.fetch(header.first_seq)?.is_some() {
            for seq in (header.first_seq.max(within.start)..header.end_seq().min(end)).rev() {
                if let Some(record) = blocks.get(seq)
                    && found(seq, &record)?
                {
                    return Ok(Some(seq));
                }
            }
        }
        end = header.first_seq;
    }
    Ok(None)
}
