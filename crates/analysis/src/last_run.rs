//! The summary of a stream's last run, from one pass over its records.

use std::time::Instant;

use tailspool_journal::{Record, StreamName, Summary as BlockSummary};
use tailspool_parse::content::ContentRule;
use tailspool_parse::events::{SUPERVISOR, starts_again};
use tailspool_query::{
    Blocks, Filter, Item, OpenReader, Range, Reader, Result, Scan, find_back, is_due,
};

use crate::{Prices, RunState, StreamEnd, Summary};

/// When time is up, this many of the last records are still read, since they tell the outcome.
const LAST_RECORDS: u64 = 256;

pub struct Summarizing<'a> {
    pub open: OpenReader<'a>,
    pub name: &'a StreamName,
    pub prices: &'a Prices,
    /// As in a [`Filter`].
    pub withhold: Option<ContentRule>,
    /// When to leave out the rest but for its very end.
    pub deadline: Option<Instant>,
}

impl Summarizing<'_> {
    pub fn read(&self) -> Result<Summary> {
        let mut state = RunState::new(self.prices.clone());
        let mut scan = self.scan(self.last_run()?, self.deadline)?;
        let first_seq = scan.remaining().start;
        if !fold(&mut state, &mut scan, self.deadline)? {
            let left = scan.remaining();
            let from = left.start.max(left.end.saturating_sub(LAST_RECORDS));
            if from > left.start {
                state.note_skipped();
            }
            scan = self.scan(Some(from), None)?;
            fold(&mut state, &mut scan, None)?;
        }
        let stream = scan.stream();
        Ok(Summary {
            stream: self.name.to_string(),
            first_seq,
            last_seq: stream.next_seq - 1,
            ..state.summary(StreamEnd { state: stream.state, run: stream.run })
        })
    }

    fn scan(&self, from: Option<u64>, deadline: Option<Instant>) -> Result<Scan> {
        let filter = Filter { withhold: self.withhold, ..Filter::default() };
        Scan::open_with(self.open, self.name, &Range { from, deadline, ..Range::default() }, filter)
    }

    /// Where the last run starts, if there is one before it. The search has half of the time.
    fn last_run(&self) -> Result<Option<u64>> {
        let now = Instant::now();
        let deadline = self.deadline.map(|end| now + end.saturating_duration_since(now) / 2);
        let mut blocks = Blocks::new((self.open)());
        let end = blocks.reader.snapshot()?.next_seq;
        let mut start = None;
        let mut has_earlier = false;
        let has_events = |block: &BlockSummary| block.events > 0;
        find_back(&mut blocks, 1..end, has_events, |seq, record: &Record<'_>| {
            if !record.is_line() && record.source == SUPERVISOR {
                has_earlier = start.is_some();
                if !has_earlier && starts_again(record) == Some(false) {
                    start = Some(seq);
                }
            }
            Ok(has_earlier || is_due(deadline, seq, record))
        })?;
        Ok(start.filter(|_| has_earlier))
    }
}

/// False if time ran out first. A scan minds the time only while it has nothing to yield.
fn fold(state: &mut RunState, scan: &mut Scan, deadline: Option<Instant>) -> Result<bool> {
    while let Some(item) = scan.peek()? {
        match item {
            Item::Record(it) if is_due(deadline, it.seq, &it.record) => return Ok(false),
            Item::Record(record) => state.push(&record),
            Item::Gap(loss) => state.push_gap(scan.remaining().start, loss),
            Item::Withheld(count) => state.push_withheld(count),
        }
        scan.advance();
    }
    Ok(!scan.is_paused())
}
