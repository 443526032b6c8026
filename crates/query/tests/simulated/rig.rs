//! One stream in one simulated store.

use std::sync::Arc;
use std::time::Duration;

use tailspool_journal::disk::simulated::SimulatedMachine;
use tailspool_journal::disk::{Dir, Machine};
use tailspool_journal::{
    Appender, Batch, Body, Encoder, FileStore, GapReason, Micros, Position, Record, Snapshot,
    Store, StreamName, WriterOptions,
};
use tailspool_query::{Filter, Item, Range, Reader, Scan};

pub const SECOND: Micros = 1_000_000;
pub const HOUR: Micros = 3600 * SECOND;
/// Noon, UTC.
pub const START: Micros = (20_000 * 24 + 12) * HOUR;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seen {
    Line(u64, String),
    StoredGap(u64, GapReason),
    Gap(GapReason, Option<u64>),
}

pub struct Rig {
    pub machine: SimulatedMachine,
    pub store: FileStore,
    pub name: StreamName,
}

impl Rig {
    pub fn new(seed: u64) -> Self {
        let machine = SimulatedMachine::new(seed, START);
        Self {
            store: FileStore::on(Arc::new(machine.clone())),
            machine,
            name: "s".parse().unwrap(),
        }
    }

    pub fn writer(&self, options: &WriterOptions) -> Arc<dyn Appender> {
        self.store.open_writer(&self.name, options).unwrap()
    }

    pub fn snapshot(&self) -> Snapshot {
        self.store.open_reader(&self.name).snapshot().unwrap()
    }

    pub fn scan(&self, range: Range, filter: Filter) -> Scan {
        Scan::open(&self.store, &self.name, &range, filter).unwrap()
    }

    pub fn read(&self, range: Range) -> Vec<Seen> {
        drain(&mut self.scan(range, Filter::default()))
    }

    pub fn dir(&self) -> Box<dyn Dir> {
        self.machine.open_root(false).unwrap().open_dir("streams").unwrap().open_dir("s").unwrap()
    }

    pub fn segments(&self) -> Vec<String> {
        self.dir().list().unwrap().into_iter().filter(|name| name.ends_with(".seg")).collect()
    }
}

pub fn limited(max_size: u64, max_age_hours: u64) -> WriterOptions {
    let max_age = Some(Duration::from_secs(max_age_hours * 3600));
    WriterOptions { max_size: Some(max_size), max_age, ..WriterOptions::default() }
}

pub fn resuming(cursor: Position) -> Range {
    Range { cursor: Some(cursor), ..Range::default() }
}

pub fn line(text: &str) -> Record<'_> {
    Record { time: START, source: "stdout", text: text.as_bytes(), ..Record::default() }
}

pub fn batch<'a>(records: impl IntoIterator<Item = Record<'a>>) -> Batch {
    let mut batch = Batch::default();
    assert!(records.into_iter().all(|record| batch.push(&record)));
    batch
}

pub fn body<'a>(records: impl IntoIterator<Item = Record<'a>>) -> Body {
    Encoder::fast().encode(&batch(records))
}

/// Text that hardly compresses.
pub fn noise(rng: &mut fastrand::Rng, len: usize) -> String {
    std::iter::repeat_with(|| char::from(rng.u8(33..127))).take(len).collect()
}

pub fn take(scan: &mut Scan) -> Option<Seen> {
    let item = scan.peek().unwrap()?;
    let seen = match (item, item.loss()) {
        (Item::Withheld(_), _) => unreachable!("nothing is withheld"),
        (Item::Gap(loss), _) => Seen::Gap(loss.reason, loss.lost),
        (Item::Record(entry), Some(loss)) => Seen::StoredGap(entry.seq, loss.reason),
        (Item::Record(entry), None) => {
            Seen::Line(entry.seq, String::from_utf8_lossy(entry.record.text).into())
        }
    };
    scan.advance();
    Some(seen)
}

pub fn drain(scan: &mut Scan) -> Vec<Seen> {
    std::iter::from_fn(|| take(scan)).collect()
}

pub fn seqs(seen: &[Seen]) -> Vec<u64> {
    seen.iter()
        .filter_map(|seen| if let Seen::Line(seq, _) = seen { Some(*seq) } else { None })
        .collect()
}
