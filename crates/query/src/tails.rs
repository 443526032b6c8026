//! Where to start for a reader that asks for the last lines and the last events, so many of each.
//!
//! There is one start, so what follows it is unbroken: the deeper tail brings along all of the other
//! kind that lies within it. That is bounded, and what the bound leaves out is counted.

use std::time::{Duration, Instant};

use tailspool_journal::{Kind, Position, Record, Summary};

use crate::blocks::Blocks;
use crate::range::{find_back, is_due};
use crate::{Filter, OpenReader, Result};

const LINES: usize = 0;
const EVENTS: usize = 1;

pub struct TailQuery {
    /// How many lines, and how many events. Each part of a long line counts.
    pub asked: [u64; 2],
    /// The most records that may come unasked.
    pub max_unasked: u64,
    /// For each of the three searches.
    pub timeout: Duration,
}

pub struct TailStart {
    pub position: Position,
    /// The lines and the events between where the tails start and `position`.
    pub held_back: [u64; 2],
    /// A search ran out of time, so older records may have been asked for too.
    pub is_cut_short: bool,
    /// If a tail is short, the records that retention has removed.
    pub trimmed: u64,
}

impl TailQuery {
    pub fn find(&self, open: OpenReader<'_>, filter: &Filter) -> Result<TailStart> {
        let mut blocks = Blocks::new(open());
        let stream = blocks.reader.snapshot()?;
        let end = stream.next_seq;
        let (mut starts, mut is_cut_short, mut trimmed) = ([end; 2], false, 0);
        for kind in [LINES, EVENTS].into_iter().filter(|&kind| self.asked[kind] > 0) {
            let (mut left, deadline) = (self.asked[kind], Some(Instant::now() + self.timeout));
            let wanted =
                |block: &Summary| filter.may_want(block) && (kind == LINES || block.events > 0);
            let stopped = find_back(&mut blocks, 1..end, wanted, |seq, record| {
                // What is withheld is told of, but fills no tail.
                if kind_of(record, filter) == Some(kind) {
                    starts[kind] = seq;
                    left -= u64::from(filter.allows(record));
                }
                Ok(left == 0 || is_due(deadline, seq, record))
            })?;
            match stopped {
                Some(_) => is_cut_short |= left > 0,
                None => trimmed = stream.first_seq - 1,
            }
        }

        let (mut start, mut held_back) = (starts[LINES].min(starts[EVENTS]), [0; 2]);
        if filter.topics.is_none_or(|topics| topics.lines && topics.events) {
            let (within, deadline) = (start..end, Some(Instant::now() + self.timeout));
            let (wanted, mut unasked) = (|block: &Summary| filter.may_want(block), 0);
            start = end;
            let stopped = find_back(&mut blocks, within.clone(), wanted, |seq, record| {
                match kind_of(record, filter) {
                    Some(kind) if seq >= starts[kind] && unasked <= self.max_unasked => {
                        start = seq;
                        held_back = [0; 2];
                    }
                    Some(kind) if filter.allows(record) => {
                        unasked += 1;
                        held_back[kind] += 1;
                    }
                    _ => {}
                }
                Ok(seq > within.start && is_due(deadline, seq, record))
            })?;
            is_cut_short |= stopped.is_some();
        }
        Ok(TailStart { position: Position::at(&stream, start), held_back, is_cut_short, trimmed })
    }
}

/// None for a gap, and for a record of which the reader would hear nothing.
fn kind_of(record: &Record<'_>, filter: &Filter) -> Option<usize> {
    let kind = match record.kind() {
        Kind::Line => LINES,
        Kind::Event { .. } => EVENTS,
        Kind::Gap { .. } => return None,
    };
    (filter.allows(record) || filter.withholds(record)).then_some(kind)
}
