//! What the targets share.

mod json;
mod reports;

use std::sync::{Arc, LazyLock};

use tailspool_intake::{Destination, Imported, Importer};
use tailspool_journal::disk::simulated::SimulatedMachine;
use tailspool_journal::{
    Batch, Checkpoint, CheckpointKey, Detail, Encoder, FileStore, GapReason, Kind, Link,
    MemoryStore, Record, Store, StreamName, WriterOptions,
};
use tailspool_mask::Rules;
use tailspool_query::{Item, JsonRecord, Reader, Scan};

pub use self::json::check_json_scanner;
pub use self::reports::{check_reports, with_canary};

pub static STREAM: LazyLock<StreamName> = LazyLock::new(|| StreamName::derive("s"));
static NO_MASKING: LazyLock<Arc<Rules>> = LazyLock::new(|| Arc::new(Rules::none()));

/// Appends the records to [`STREAM`], unmasked.
pub fn import(store: &dyn Store, records: &[Imported<'_>]) -> tailspool_journal::Result<()> {
    let options = WriterOptions::default();
    let destination = Destination::open(store, &STREAM, options, NO_MASKING.clone())?;
    let mut importer = Importer::new(destination, None)?;
    importer.push(records, |_| Vec::new())?;
    importer.commit(Vec::new())?;
    importer.destination().close()
}

/// A new store that holds the records as [`STREAM`].
pub fn in_memory(records: &[Imported<'_>]) -> MemoryStore {
    let store = MemoryStore::new(64 << 20);
    import(&store, records).expect("memory does not fail");
    store
}

/// As a server takes a record that is appended to it.
pub fn imported<'a>(record: &'a JsonRecord<'_>) -> Imported<'a> {
    let source = record.source.as_deref().unwrap_or("stdout");
    Imported {
        kind: record.kind(),
        level: record.level,
        partial: record.partial,
        fields: record.fields(),
        ..Imported::line(record.time.unwrap_or(0), source, &record.text)
    }
}

/// Text for a terminal is UTF-8, and has no control that could act on one.
pub fn assert_inert(text: &[u8]) -> &str {
    let text = str::from_utf8(text).expect("it is UTF-8");
    assert!(!text.contains(|it: char| it.is_control() && !matches!(it, '\n' | '\t')), "{text:?}");
    text
}

/// Budgets are hundreds of bytes at least, so two bytes that JSON never holds stand for bulk.
pub fn with_bulk(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    text.replace('\u{1}', &"bulk ".repeat(90)).replace('\u{2}', &r#"é\"\ud83d\ude00\n"#.repeat(25))
}

/// A stream in a simulated store, with every kind of record.
pub struct Sample {
    pub machine: SimulatedMachine,
    pub store: FileStore,
    pub name: StreamName,
    pub texts: Vec<Vec<u8>>,
}

impl Sample {
    pub fn new() -> Self {
        let machine = SimulatedMachine::new(1, 1 << 50);
        let store = FileStore::on(Arc::new(machine.clone()));
        let (name, mut texts) = (STREAM.clone(), Vec::new());
        let fields = vec![("attempt".into(), "2".into())];
        let event = Detail { kind: Kind::Event { reason: "started".into() }, fields };
        let gap = Detail::gap(GapReason::Overflow, Some(3));
        let line = Record { source: "supervisor", text: b"a line", ..Record::default() };
        let long = "compresses ".repeat(40);
        let writer = store.open_writer(&name, &WriterOptions::default()).expect("it opens");
        for records in [
            [line, Record { partial: true, text: b"a pa", ..line }],
            [Record { link: Some(Link::Seq(2)), ..line }, Record { detail: Some(&event), ..line }],
            [Record { detail: Some(&gap), ..line }, Record { text: long.as_bytes(), ..line }],
        ] {
            let mut batch = Batch::default();
            assert!(records.iter().all(|record| batch.push(record)));
            let key = CheckpointKey::Producer(b"p".into());
            assert!(batch.set_checkpoint(Checkpoint { key, value: vec![1], block_seq: None }));
            writer.append(&Encoder::fast().encode(&batch)).expect("it appends");
            texts.extend(records.map(|record| record.text.to_vec()));
        }
        writer.close().expect("it closes");
        Self { machine, store, name, texts }
    }
}

impl Default for Sample {
    fn default() -> Self {
        Self::new()
    }
}

/// Reads to the end, which must come, in rising order.
pub fn drain(scan: &mut Scan, mut look: impl FnMut(&Item<'_>)) {
    let mut last = 0;
    for _ in 0..100_000 {
        let Ok(Some(item)) = scan.peek() else { return };
        if let Item::Record(entry) = item {
            assert!(std::mem::replace(&mut last, entry.seq) < entry.seq);
        }
        look(&item);
        scan.advance();
    }
    panic!("the reader does not end");
}
