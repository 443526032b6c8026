//! The summary of one run of a stream, from one pass over its records.

use std::time::Instant;

use tailspool_journal::StreamName;
use tailspool_parse::content::ContentRule;
use tailspool_query::{Filter, Item, OpenReader, Range, Reader, Result, Scan, is_due};

use crate::{Prices, RunBounds, RunState, StreamEnd, Summary, run_around};

/// When time is up, this many of the last records are still read, since they tell the outcome.
const LAST_RECORDS: u64 = 256;

pub struct Summarizing<'a> {
    pub open: OpenReader<'a>,
    pub name: &'a StreamName,
    pub prices: &'a Prices,
    /// As in a [`Filter`], but that the figures are still those of every record.
    pub withhold: Option<ContentRule>,
    /// When to leave out the rest but for its very end.
    pub deadline: Option<Instant>,
    /// A record of the run. Without one it is the last run.
    pub at: Option<u64>,
}

impl Summarizing<'_> {
    pub fn read(&self) -> Result<Summary> {
        if self.withhold.is_none() {
            return self.read_once();
        }
        let shown = Self { deadline: self.half_time(), ..*self }.read_once()?;
        if shown.withheld.is_none() {
            return Ok(shown);
        }
        // Another run may have begun meanwhile.
        let at = Some(shown.last_seq).filter(|&seq| seq > 0);
        Ok(shown.with_figures_of(Self { withhold: None, at, ..*self }.read_once()?))
    }

    fn half_time(&self) -> Option<Instant> {
        let now = Instant::now();
        self.deadline.map(|end| now + end.saturating_duration_since(now) / 2)
    }

    fn read_once(&self) -> Result<Summary> {
        let RunBounds { start, end } = run_around(self.open, self.at, self.half_time())?;

        let mut state = RunState::new(self.prices.clone());
        let mut scan = self.scan(start, end, self.deadline)?;
        let first_seq = scan.remaining().start;
        if !fold(&mut state, &mut scan, self.deadline)? {
            let left = scan.remaining();
            let from = left.start.max(left.end.saturating_sub(LAST_RECORDS));
            if from > left.start {
                state.note_skipped();
            }
            scan = self.scan(Some(from), end, None)?;
            fold(&mut state, &mut scan, None)?;
        }
        let stream = scan.stream();
        let stream_end = match end {
            Some(_) => StreamEnd::OF_EARLIER_RUN,
            None => StreamEnd { state: stream.state, run: stream.run },
        };
        Ok(Summary {
            stream: self.name.to_string(),
            first_seq,
            last_seq: end.unwrap_or(stream.next_seq) - 1,
            earlier_runs: start.is_some(),
            ..state.summary(stream_end)
        })
    }

    fn scan(&self, from: Option<u64>, end: Option<u64>, deadline: Option<Instant>) -> Result<Scan> {
        let filter = Filter { withhold: self.withhold, ..Filter::default() };
        let range = Range { from, end, deadline, ..Range::default() };
        Scan::open_with(self.open, self.name, &range, filter)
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
