//! Where reading starts and ends. Nothing here reads more of a stream than lies inside the range.

use tailspool_journal::{Kind, Micros, Position, Record, Seek, Snapshot, StreamName};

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
    /// The attempt before the latest.
    pub previous: bool,
    /// Ends before the first record stamped at or after it, so that a cursor does not pass what a
    /// later call will want.
    pub stop_at: Option<Micros>,
}

pub(crate) struct Bounds {
    pub start: u64,
    pub end: Option<u64>,
    pub gate: Gate,
}

/// What a record must reach before anything is shown, when that record was not there to start at.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gate {
    seq: u64,
    time: Option<Micros>,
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
}

impl Resolver<'_> {
    pub fn resolve(&mut self, range: &Range) -> Result<Bounds> {
        let mut bounds = Bounds { start: 1, end: None, gate: Gate::default() };
        if range.previous {
            let (start, end) = self.previous_attempt()?;
            (bounds.start, bounds.end) = (start, Some(end));
        }
        if range.cursor.is_some() {
            bounds.gate.seq = bounds.start;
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
        if let Some(lines) = range.tail
            && let Some(start) = self.nth_line_back(lines, bounds.start..end)?
        {
            bounds.start = start;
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

    /// None if there are fewer lines than that.
    fn nth_line_back(
        &mut self,
        mut lines: u64,
        within: std::ops::Range<u64>,
    ) -> Result<Option<u64>> {
        if lines == 0 {
            return Ok(Some(within.end.max(within.start)));
        }
        let (filter, stream, search) = (self.filter, self.stream, &mut self.search);
        let wanted = |summary: &_| filter.may_want(summary);
        find_back(self.blocks, within, wanted, |seq, record| {
            let counts = record.is_line() && record.link.is_none() && filter.allows(record);
            if counts
                && match search {
                    Some(search) => search.judge(seq, record, stream)? == Verdict::Match,
                    None => true,
                }
            {
                lines -= 1;
            }
            Ok(lines == 0)
        })
    }

    fn previous_attempt(&mut self) -> Result<(u64, u64)> {
        let mut start_before = |end| {
            find_back(
                self.blocks,
                1..end,
                |summary| summary.events > 0,
                |_, record| {
                    let started =
                        matches!(record.kind(), Kind::Event { reason } if reason == "started");
                    Ok(started && record.source == "supervisor" && record.link.is_none())
                },
            )
        };
        let none = || Error::NoPreviousAttempt(self.name.clone());
        let latest = start_before(self.stream.next_seq)?.ok_or_else(none)?;
        // If retention has taken its start, the gap says so.
        let trimmed = (self.stream.first_seq > 1).then_some(1);
        Ok((start_before(latest)?.or(trimmed).ok_or_else(none)?, latest))
    }
}

/// Walks back until `found`, decoding only the blocks that are `wanted`.
fn find_back(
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
