//! A stream's volume over time, by level, with its restarts and gaps.
//!
//! It is made from block headers. A body is decoded only if it lies across an edge of a bucket, or
//! holds an event or a gap, or may hold an agent's line whose level is wanted.

use std::time::Instant;

use serde::Serialize;
use tailspool_journal::{BlockReader, Header, Kind, Level, Micros, Record, Seek, Snapshot};
use tailspool_parse::content::ContentRule;
use tailspool_parse::events::starts_again;

use crate::agent_levels::{Admission, AgentLevels};
use crate::blocks::Blocks;
use crate::withhold::is_withheld;
use crate::{Filter, OpenReader, Result};

/// What to count.
pub struct HistogramQuery {
    /// At least one.
    pub buckets: usize,
    /// By default, the earliest record's time.
    pub since: Option<Micros>,
    /// Exclusive. By default, just after the latest record.
    pub until: Option<Micros>,
    pub from: Option<u64>,
    /// Content is counted apart, whatever its level.
    pub withhold: Option<ContentRule>,
    /// An agent's errors, failed calls and warnings count with those levels, as a [`Filter`] finds them.
    pub reads_agents: bool,
    pub deadline: Instant,
}

pub struct Histogram {
    pub since: Micros,
    pub until: Micros,
    /// Of equal width.
    pub buckets: Vec<Bucket>,
    /// Every record before it has been counted.
    pub next_seq: u64,
    /// The deadline came first.
    pub more: bool,
    withhold: Option<ContentRule>,
}

/// Counts of records in one interval. Zero and absent values are omitted.
#[serde_with::apply(u64 => #[serde(skip_serializing_if = "is_zero")])]
#[derive(Clone, Copy, Default, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Bucket {
    /// The first record in the interval.
    seq: u64,
    trace: u64,
    debug: u64,
    /// Includes records with no level.
    info: u64,
    warn: u64,
    error: u64,
    /// Records of any level that were withheld because the token lacks the `content` scope.
    withheld: u64,
    restarts: u64,
    /// The first restart's `started` event.
    restart_seq: u64,
    gaps: u64,
    /// The record to read from to reach the first gap.
    gap_seq: u64,
}

/// Finds the levels of agents' lines.
struct Agents<'a> {
    levels: Box<AgentLevels>,
    filter: Filter,
    stream: &'a Snapshot,
}

impl Agents<'_> {
    /// Of a line in parts, only the first has it.
    fn level(&mut self, seq: u64, record: &Record<'_>) -> Result<Option<Level>> {
        if record.link.is_some() {
            return Ok(None);
        }
        let levels = Some(&mut *self.levels);
        Ok(match AgentLevels::admit(levels, &self.filter, (seq, record), self.stream)? {
            Admission::Passes(level) => level,
            Admission::Hidden | Admission::Undecided => None,
        })
    }
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

impl HistogramQuery {
    pub fn read(&self, open: OpenReader<'_>) -> Result<Histogram> {
        let mut blocks = Blocks::new(open());
        let stream = blocks.reader.snapshot()?;
        let level = self.reads_agents.then_some(Level::Warn);
        let filter = Filter { level, withhold: self.withhold, ..Filter::default() };
        let levels = AgentLevels::of(&filter, open);
        let mut agents = levels.map(|levels| Agents { levels, filter, stream: &stream });
        let (earliest, latest) = self.extent(&mut *blocks.reader, &stream)?;
        let mut histogram = self.blank(earliest, latest);

        let mut seq = self.from.unwrap_or(1).max(1);
        if let Some(since) = self.since {
            seq = seq.max(blocks.reader.seek_time(since)?);
        }
        let start = seq;
        while seq < stream.next_seq && (seq == start || Instant::now() < self.deadline) {
            let found = blocks.reader.header(Seek::From(seq))?;
            let Some(header) = found.filter(|header| header.first_seq < stream.next_seq) else {
                histogram.add_gap(seq, latest);
                seq = stream.next_seq;
                break;
            };
            if header.first_seq > seq {
                histogram.add_gap(seq, header.summary().earliest);
            }
            histogram.add_block(&header, seq, &mut blocks, agents.as_mut())?;
            seq = header.end_seq();
        }
        histogram.next_seq = seq;
        histogram.more = seq < stream.next_seq;
        // A caller that asks again from the end has been told.
        if !histogram.more && (self.from.is_none() || seq > start) {
            stream.unstored.iter().for_each(|_| histogram.add_gap(stream.next_seq, latest));
        }
        Ok(histogram)
    }

    /// Times may step back, so the ends alone are relied on only once half of the time is spent.
    fn extent(&self, reader: &mut dyn BlockReader, stream: &Snapshot) -> Result<(Micros, Micros)> {
        let Some(last) = reader.header(Seek::Before(stream.next_seq))? else {
            return Ok((stream.updated, stream.updated));
        };
        let (mut earliest, mut latest) = (last.summary().earliest, last.summary().latest);
        let (mut seq, now) = (stream.first_seq, Instant::now());
        let halfway = now + self.deadline.saturating_duration_since(now) / 2;
        while (self.since.is_none() || self.until.is_none())
            && (seq == stream.first_seq || Instant::now() < halfway)
            && let Some(header) = reader.header(Seek::From(seq))?
        {
            earliest = earliest.min(header.summary().earliest);
            latest = latest.max(header.summary().latest);
            seq = header.end_seq();
        }
        Ok((earliest, latest))
    }

    fn blank(&self, earliest: Micros, latest: Micros) -> Histogram {
        let before_until = self.until.map_or(Micros::MAX, |until| until.saturating_sub(1));
        let since = self.since.unwrap_or(earliest.min(before_until));
        Histogram {
            since,
            until: self.until.unwrap_or(latest.max(since).saturating_add(1)),
            buckets: vec![Bucket::default(); self.buckets],
            next_seq: 0,
            more: false,
            withhold: self.withhold,
        }
    }
}

impl Histogram {
    fn index(&self, time: Micros) -> Option<usize> {
        (self.since..self.until).contains(&time).then(|| {
            let passed = u128::from(time.abs_diff(self.since)) * self.buckets.len() as u128;
            (passed / u128::from(self.until.abs_diff(self.since))) as usize
        })
    }

    /// Its records from `from` on.
    fn add_block(
        &mut self,
        header: &Header,
        from: u64,
        blocks: &mut Blocks,
        mut agents: Option<&mut Agents<'_>>,
    ) -> Result<()> {
        let block = header.summary();
        if block.latest < self.since || block.earliest >= self.until {
            return Ok(());
        }
        let may_hold_agents = agents.is_some() && block.levels[1][0] > 0;
        let is_plain =
            block.events == 0 && block.gaps == 0 && from <= header.first_seq && !may_hold_agents;
        match self.index(block.earliest) {
            Some(index) if is_plain && self.index(block.latest) == Some(index) => {
                for (counts, content) in block.levels.iter().zip([false, true]) {
                    for (code, &count) in (0..).zip(counts) {
                        let level = Level::from_code(code);
                        let line = Record { level, content, ..Record::default() };
                        *self.count(index, header.first_seq, &line) += u64::from(count);
                    }
                }
            }
            _ => {
                for seq in from.max(header.first_seq)..header.end_seq() {
                    let Some(mut record) = blocks.fetch(seq)? else {
                        self.add_gap(seq, block.earliest.max(self.since));
                        break;
                    };
                    if let Some(agents) = &mut agents {
                        record.level = agents.level(seq, &record)?.or(record.level);
                    }
                    self.add_record(seq, &record);
                }
            }
        }
        Ok(())
    }

    fn add_record(&mut self, seq: u64, record: &Record<'_>) {
        if matches!(record.kind(), Kind::Gap { .. }) {
            return self.add_gap(seq, record.time);
        }
        let Some(index) = self.index(record.time) else { return };
        *self.count(index, seq, record) += 1;
        if starts_again(record) == Some(true) && !is_withheld(self.withhold, record) {
            let bucket = &mut self.buckets[index];
            bucket.restarts += 1;
            keep_first(&mut bucket.restart_seq, seq);
        }
    }

    fn add_gap(&mut self, seq: u64, time: Micros) {
        let Some(index) = self.index(time) else { return };
        let bucket = &mut self.buckets[index];
        bucket.gaps += 1;
        keep_first(&mut bucket.gap_seq, seq);
    }

    fn count(&mut self, index: usize, seq: u64, record: &Record<'_>) -> &mut u64 {
        let bucket = &mut self.buckets[index];
        keep_first(&mut bucket.seq, seq);
        match record.level.unwrap_or(Level::Info) {
            _ if is_withheld(self.withhold, record) => &mut bucket.withheld,
            Level::Trace => &mut bucket.trace,
            Level::Debug => &mut bucket.debug,
            Level::Info => &mut bucket.info,
            Level::Warn => &mut bucket.warn,
            Level::Error => &mut bucket.error,
        }
    }
}

fn keep_first(first: &mut u64, seq: u64) {
    if *first == 0 {
        *first = seq;
    }
}
