//! The summary of one run of a stream, from one pass over its records.

use std::time::Instant;

use tailspool_journal::StreamName;
use tailspool_parse::content::ContentRule;
use tailspool_query::{
    Filter, Item, OpenReader, Preview, Range, Reader, Result, Scan, SequencedRecord, is_due,
};

use crate::masked::MARKER;
use crate::{Course, Prices, RunBounds, RunState, StreamEnd, Summary, run_around};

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
    /// Decodes on more threads, whose memory a server could not afford for each request.
    pub reads_ahead: bool,
}

impl Summarizing<'_> {
    pub fn read(&self) -> Result<Summary> {
        Ok(self.read_into(None)?.0)
    }

    /// Also says whether it is the stream's last run. The course has nothing of what is withheld.
    pub fn read_into(&self, course: Option<&mut Course>) -> Result<(Summary, bool)> {
        if self.withhold.is_none() {
            return self.read_once(course);
        }
        let (shown, is_last) = Self { deadline: self.half_time(), ..*self }.read_once(course)?;
        if shown.withheld.is_none() {
            return Ok((shown, is_last));
        }
        // Another run may have begun meanwhile.
        let at = Some(shown.last_seq).filter(|&seq| seq > 0);
        let (whole, _) = Self { withhold: None, at, ..*self }.read_once(None)?;
        Ok((shown.with_figures_of(whole), is_last))
    }

    fn half_time(&self) -> Option<Instant> {
        let now = Instant::now();
        self.deadline.map(|end| now + end.saturating_duration_since(now) / 2)
    }

    fn read_once(&self, mut course: Option<&mut Course>) -> Result<(Summary, bool)> {
        let RunBounds { start, end } = run_around(self.open, self.at, self.half_time())?;

        let mut state = RunState::new(self.prices.clone());
        let mut scan = self.scan(start, end, self.deadline)?;
        let first_seq = scan.remaining().start;
        if !fold(&mut state, course.as_deref_mut(), &mut scan, self.deadline)? {
            let left = scan.remaining();
            let from = left.start.max(left.end.saturating_sub(LAST_RECORDS));
            if from > left.start {
                state.note_skipped();
            }
            scan = self.scan(Some(from), end, None)?;
            fold(&mut state, course, &mut scan, None)?;
        }
        let stream = scan.stream();
        let stream_end = match end {
            Some(_) => StreamEnd::OF_EARLIER_RUN,
            None => StreamEnd { state: stream.state, run: stream.run },
        };
        let summary = Summary {
            stream: self.name.to_string(),
            first_seq,
            last_seq: end.unwrap_or(stream.next_seq) - 1,
            earlier_runs: start.is_some(),
            ..state.summary(stream_end)
        };
        Ok((summary, end.is_none()))
    }

    fn scan(&self, from: Option<u64>, end: Option<u64>, deadline: Option<Instant>) -> Result<Scan> {
        let filter = Filter { withhold: self.withhold, ..Filter::default() };
        let range = Range { from, end, deadline, ..Range::default() };
        let scan = Scan::open_with(self.open, self.name, &range, filter)?;
        Ok(if self.reads_ahead { scan.previewing(&MARKER) } else { scan })
    }
}

/// False if time ran out first. A scan minds the time only while it has nothing to yield.
fn fold(
    state: &mut RunState,
    mut course: Option<&mut Course>,
    scan: &mut Scan,
    deadline: Option<Instant>,
) -> Result<bool> {
    let mut push =
        |state: &mut RunState, entry: &SequencedRecord<'_>, preview: Option<Preview<'_>>| {
            state.push_previewed(entry, preview);
            course.iter_mut().for_each(|course| course.push(&entry.record, state));
        };
    while let Some(item) = scan.peek()? {
        match item {
            Item::Record(it) if is_due(deadline, it.seq, &it.record) => return Ok(false),
            Item::Record(entry) => push(state, &entry, None),
            Item::Gap(loss) => state.push_gap(scan.remaining().start, loss),
            Item::Withheld(count) => state.push_withheld(count),
        }
        scan.advance();
        scan.take_loaded().for_each(|(entry, preview)| push(state, &entry, preview));
    }
    Ok(!scan.is_paused())
}
