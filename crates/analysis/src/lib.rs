//! What happened in a stream's last run, from one pass over its records, in bounded memory.
//!
//! It sees only what a [`Scan`] yields, so a reader from whom content is withheld gets a summary that
//! holds nothing drawn from content. Whatever keeps a figure from being exact marks it `partial`.

mod guarded;
mod life;
mod marks;
mod output;
mod report;
mod spend;
mod talk;
mod tally;
mod tools;

use std::time::Instant;

use tailspool_common::{key_of, rfc3339, shorten};
use tailspool_journal::{Kind, Level, Loss, Micros, Record, Snapshot, StreamName, StreamState};
use tailspool_parse::terminal::one_line;
use tailspool_query::{
    Blocks, Filter, Item, OpenReader, Range, Reader, Result, Scan, SequencedRecord, find_back,
    is_due,
};

use self::life::Life;
use self::marks::{Masked, denied_host};
use self::output::{Output, add_by_likeness, readable};
pub use self::report::{DEFAULT_SUMMARY_BYTES, Group, MAX_ITEMS, MIN_SUMMARY_BYTES, Summary};
use self::report::{DeniedHost, Gaps};
use self::spend::Spend;
use self::talk::Talk;
use self::tally::Tally;
use self::tools::Tools;

const SUPERVISOR: &str = "supervisor";
/// When time is up, this many of the last records are still read, since they tell the outcome.
const LAST_RECORDS: u64 = 256;

pub struct Summarizing<'a> {
    pub open: OpenReader<'a>,
    pub name: &'a StreamName,
    /// As in a [`Filter`].
    pub withhold: bool,
    /// When to leave out the rest but for its very end.
    pub deadline: Option<Instant>,
}

impl Summarizing<'_> {
    pub fn read(&self) -> Result<Summary> {
        let (mut gathered, mut talk) = (Gathered::new(), Talk::new());
        let mut scan = self.scan(self.last_run()?, self.deadline)?;
        let first_seq = scan.remaining().start;
        let mut is_cut_short = false;
        if !gathered.take_all(&mut scan, &mut talk, self.deadline)? {
            let left = scan.remaining();
            let from = left.start.max(left.end.saturating_sub(LAST_RECORDS));
            is_cut_short = from > left.start;
            scan = self.scan(Some(from), None)?;
            gathered.take_all(&mut scan, &mut talk, None)?;
        }
        let (stream, last_seq) = (self.name.to_string(), scan.stream().next_seq - 1);
        let summary = Summary { stream, first_seq, last_seq, ..Summary::default() };
        Ok(gathered.report(talk, scan.stream(), is_cut_short, summary))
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
        let (mut start, mut has_earlier) = (None, false);
        let has_events = |block: &tailspool_journal::Summary| block.events > 0;
        find_back(&mut blocks, 1..end, has_events, |seq, record| {
            if let (Kind::Event { reason }, SUPERVISOR) = (record.kind(), record.source) {
                has_earlier = start.is_some();
                if !has_earlier && reason == "started" && field(record, "attempt") == Some("1") {
                    start = Some(seq);
                }
            }
            Ok(has_earlier || is_due(deadline, seq, record))
        })?;
        Ok(start.filter(|_| has_earlier))
    }
}

struct Gathered {
    life: Life,
    output: Output,
    tools: Tools,
    spend: Spend,
    masked: Masked,
    warnings: Tally,
    hosts: Tally,
    gaps: Vec<Gaps>,
    withheld: u64,
    times: (Micros, Micros),
}

impl Gathered {
    fn new() -> Self {
        Self {
            life: Life::default(),
            output: Output::new(),
            tools: Tools::new(),
            spend: Spend::new(),
            masked: Masked::new(),
            warnings: Tally::default(),
            hosts: Tally::default(),
            gaps: Vec::new(),
            withheld: 0,
            times: (Micros::MAX, Micros::MIN),
        }
    }

    /// False if time ran out first. A scan minds the time only while it has nothing to yield.
    fn take_all(
        &mut self,
        scan: &mut Scan,
        talk: &mut Talk,
        deadline: Option<Instant>,
    ) -> Result<bool> {
        while let Some(item) = scan.peek()? {
            match (item.loss(), item) {
                (Some(loss), _) => self.take_gap(scan.remaining().start, loss),
                (None, Item::Record(entry)) if is_due(deadline, entry.seq, &entry.record) => {
                    return Ok(false);
                }
                (None, Item::Record(entry)) => self.take(&entry, talk),
                (None, Item::Withheld(count)) => self.withheld += count,
                (None, Item::Gap(_)) => {}
            }
            scan.advance();
        }
        Ok(!scan.is_paused())
    }

    #[inline]
    fn take(&mut self, entry: &SequencedRecord<'_>, talk: &mut Talk) {
        let SequencedRecord { seq, record, .. } = entry;
        self.times = (self.times.0.min(record.time), self.times.1.max(record.time));
        self.masked.take(entry);
        if let Some(host) = denied_host(record) {
            return self.hosts.add(key_of(host), *seq, || brief(host, 255));
        }
        match record.kind() {
            Kind::Event { reason } if record.link.is_none() => {
                self.take_event(*seq, reason, record)
            }
            Kind::Line if !talk.take(entry, self) => self.output.take(*seq, record),
            Kind::Line if record.link.is_some() => self.output.take_more(entry),
            _ => {}
        }
    }

    fn take_event(&mut self, seq: u64, reason: &str, record: &Record<'_>) {
        if reason == "exited" {
            self.output.close();
        }
        if self.life.take(seq, reason, record)
            || reason == "tool_call" && self.tools.take_event(seq, record)
        {
            return;
        }
        let text =
            || one_line(format!("{reason}: {}", readable(record.text)).trim_end_matches(": "));
        match record.level {
            Some(Level::Error) => self.output.add_error(seq, text()),
            Some(Level::Warn) => add_by_likeness(&mut self.warnings, seq, text()),
            _ => {}
        }
    }

    fn take_gap(&mut self, seq: u64, Loss { reason, lost }: Loss) {
        match self.gaps.iter_mut().find(|gaps| gaps.reason == reason.as_str()) {
            Some(gaps) => {
                gaps.count += 1;
                gaps.lost = gaps.lost.zip(lost).map(|(before, more)| before.saturating_add(more));
            }
            None => self.gaps.push(Gaps { reason: reason.as_str().into(), count: 1, lost, seq }),
        }
    }

    fn report(
        mut self,
        talk: Talk,
        stream: &Snapshot,
        is_cut_short: bool,
        mut summary: Summary,
    ) -> Summary {
        if let (first, last) = self.times
            && first <= last
        {
            summary.started = Some(rfc3339(first));
            summary.duration_ms = Some(last.abs_diff(first) / 1000);
        }
        self.life.report(stream, &mut summary);
        let lacks_totals = self.spend.report(&mut summary);
        let mut is_too_varied = self.tools.report(&mut summary);

        self.output.close();
        if talk.last_message.is_none() || summary.outcome.as_deref() != Some("succeeded") {
            summary.last_lines = self.output.last_lines();
        }
        let mut ranked = |name: &str, tally: Tally| {
            if tally.dropped > 0 {
                is_too_varied = true;
                summary.omitted.insert(name.into(), tally.dropped);
            }
            tally.ranked()
        };
        summary.errors = ranked("errors", self.output.errors);
        summary.warnings = ranked("warnings", self.warnings);
        let hosts = ranked("denied_hosts", self.hosts).into_iter();
        summary.denied_hosts =
            hosts.map(|it| DeniedHost { host: it.text, count: it.count, seq: it.seq }).collect();

        let reasons = [
            ("gaps", !self.gaps.is_empty()),
            ("withheld", self.withheld > 0),
            ("no_totals", lacks_totals),
            ("too_varied", is_too_varied),
            ("out_of_time", is_cut_short),
        ];
        let reasons = reasons.into_iter().filter(|(_, holds)| *holds);
        summary.partial_reasons = reasons.map(|(reason, _)| reason.into()).collect();
        summary.partial = !summary.partial_reasons.is_empty();
        summary.unreadable = talk.unreadable(stream.state == StreamState::Running);
        summary.withheld = Some(self.withheld).filter(|&count| count > 0);
        (summary.masked, summary.gaps) = (self.masked.count, self.gaps);
        summary.last_message = talk.last_message;
        summary.keep(MAX_ITEMS);
        summary
    }
}

#[inline]
fn field<'a>(record: &Record<'a>, key: &str) -> Option<&'a str> {
    record.fields().iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
}

fn number<T: std::str::FromStr>(record: &Record<'_>, key: &str) -> Option<T> {
    field(record, key)?.parse().ok()
}

fn brief(text: &str, max_bytes: usize) -> String {
    let mut line = one_line(text);
    shorten(&mut line, max_bytes);
    line
}
