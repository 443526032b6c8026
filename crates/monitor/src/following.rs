//! A live run's state and its activity, from the records that it has stored.
//!
//! Only events and what may be an agent's JSON are folded, so a flood of plain lines costs little.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tailspool_analysis::{Prices, RunState, Said};
use tailspool_journal::{Micros, Store, StreamName, now};
use tailspool_parse::agents::{TurnResult, may_read};
use tailspool_parse::events::SUPERVISOR;
use tailspool_parse::failure::announced_wait;
use tailspool_query::{Filter, Item, Range, Reader, Result, Scan, SequencedRecord};
use tailspool_supervise::Observation;

/// A backlog is read in steps of this many records, so that a limit is seen on the way.
const STEP_RECORDS: usize = 4096;
/// A command that prints for longer after its agent's result has gone on to other work.
const LONGEST_EPILOGUE: Micros = 10_000_000;
/// An error's details may follow the line that announces a wait for so long.
const SAME_MOMENT: Micros = 1_000_000;
const MAX_ANNOUNCEMENT_BYTES: usize = 1024;

pub(crate) struct Following {
    pub state: RunState,
    store: Arc<dyn Store>,
    name: StreamName,
    scan: Option<Scan>,
    activity: Activity,
}

/// What reading came to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    /// Plain lines and our own events at most.
    Nothing,
    /// An agent's, or another writer's, whose next records may come without a word to us.
    Work,
    MoreToRead,
}

struct Activity {
    /// The longest wait that is believed. None if nobody asks about waits.
    max_wait: Option<Duration>,
    /// When the latest record was made.
    latest: Option<Instant>,
    last_read: Instant,
    /// When the latest line that is no agent's JSON was recorded.
    printed: Micros,
    /// As such a line has announced it.
    wait: Option<Said<Duration>>,
}

impl Following {
    pub fn new(
        store: Arc<dyn Store>,
        name: StreamName,
        prices: Prices,
        max_wait: Option<Duration>,
    ) -> Self {
        let activity =
            Activity { max_wait, latest: None, last_read: Instant::now(), printed: 0, wait: None };
        Self { state: RunState::new(prices), store, name, scan: None, activity }
    }

    /// `first_seq` is the run's first record.
    pub fn read(&mut self, first_seq: u64) -> Result<Progress> {
        let scan = match &mut self.scan {
            Some(scan) => {
                scan.refresh()?;
                scan
            }
            // A command that has recorded nothing but its start should not pay for a decoder.
            None if self.store.open_reader(&self.name).snapshot()?.next_seq <= first_seq + 1 => {
                return Ok(Progress::Nothing);
            }
            none => {
                let range = Range { from: Some(first_seq), ..Range::default() };
                none.insert(Scan::open(&*self.store, &self.name, &range, Filter::default())?)
            }
        };
        let mut progress = Progress::Nothing;
        let mut latest = None;
        for nth in 1.. {
            match scan.peek()? {
                None => break,
                Some(Item::Record(entry)) => {
                    if entry.record.source != SUPERVISOR {
                        latest = latest.max(Some(entry.record.time));
                    }
                    if is_plain(&entry) {
                        self.activity.take_plain(&entry);
                    } else {
                        self.state.push(&entry);
                        if entry.record.source != SUPERVISOR {
                            progress = Progress::Work;
                        }
                    }
                }
                Some(Item::Gap(loss)) => self.state.push_gap(scan.remaining().start, loss),
                Some(Item::Withheld(_)) => {}
            }
            scan.advance();
            if nth == STEP_RECORDS {
                progress = Progress::MoreToRead;
                break;
            }
        }
        // A record's own time is believed only as far back as the read before.
        let before = std::mem::replace(&mut self.activity.last_read, Instant::now());
        let made = latest.map(|time| Instant::now() - age_of(time).min(before.elapsed()));
        self.activity.latest = made.or(self.activity.latest);
        Ok(progress)
    }

    /// Without a breach, which is for the limits to say.
    pub fn observation(&self) -> Observation {
        let Activity { max_wait, latest, printed, wait, .. } = &self.activity;
        let turn = self.state.turn();
        let end_of = |wait: &Said<Duration>| {
            let made = Instant::now().checked_sub(age_of(wait.recorded))?;
            made.checked_add(wait.what.min((*max_wait)?))
        };
        let waits = turn.wait.iter().chain(wait).filter_map(end_of);
        let is_final = |result: &&Said<_>| {
            let works_on = turn.has_busy_subagent && result.what == TurnResult::Success;
            !works_on && printed.saturating_sub(result.recorded) < LONGEST_EPILOGUE
        };
        let to_time = |micros| Timestamp::from_microsecond(micros).ok();
        Observation {
            breach: None,
            active_until: waits.chain(*latest).max(),
            result: turn.result.as_ref().filter(is_final).map(|said| (said.what.clone(), said.seq)),
            exhausted: turn.exhausted.as_ref().map(|said| (said.seq, said.what.and_then(to_time))),
        }
    }
}

fn age_of(time: Micros) -> Duration {
    Duration::from_micros(now().saturating_sub(time).max(0).unsigned_abs())
}

fn is_plain(entry: &SequencedRecord<'_>) -> bool {
    let record = &entry.record;
    record.is_line() && record.link.is_none() && !may_read(record.text)
}

impl Activity {
    fn take_plain(&mut self, &SequencedRecord { seq, ref record, .. }: &SequencedRecord<'_>) {
        self.printed = record.time;
        if self.max_wait.is_none() {
            return;
        }
        self.wait.take_if(|wait| record.time.saturating_sub(wait.recorded) > SAME_MOMENT);
        // Each verb that announces a wait has one of these, and most lines have neither.
        let has = |letters: &[u8]| memchr::memmem::find(record.text, letters).is_some();
        if record.text.len() <= MAX_ANNOUNCEMENT_BYTES && (has(b"ing") || has(b"etry")) {
            let announced = announced_wait(&String::from_utf8_lossy(record.text));
            let said = announced.map(|what| Said { what, seq, recorded: record.time });
            self.wait = said.or(self.wait.take());
        }
    }
}
