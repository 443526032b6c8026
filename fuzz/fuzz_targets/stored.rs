//! Any bytes in what a store keeps outside its records: removals, collectors' positions, the size
//! limit, a repacked block's note of its epochs, and the catalog's files. The first byte chooses which.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tailspool_analysis::Prices;
use tailspool_catalog::{Asker, Catalog, PageLimit, RunFilter, SearchText, UsageGrouping};
use tailspool_fuzz::{STREAM, Sample, drain, import, in_memory};
use tailspool_intake::Imported;
use tailspool_journal::catalog_files::{CatalogDir, shard_of};
use tailspool_journal::{
    Batch, Checkpoint, CheckpointKey, Encoder, MemoryStore, Position, Record, Store, StreamName,
    WriterOptions, removals, store_limit,
};
use tailspool_query::{Filter, Range, Scan, describe_removal};

/// Four bytes each: what to do, where (two bytes), and with which byte.
fn change(bytes: &mut Vec<u8>, changes: &[u8]) {
    for &[how, low, high, byte] in changes.as_chunks().0 {
        let at = usize::from(u16::from_le_bytes([low, high])) % (bytes.len() + 1);
        match how {
            255 => bytes.truncate(at),
            254 => bytes.extend_from_within(at..bytes.len().min(at + usize::from(byte))),
            128.. => drop(bytes.splice(at..at, vec![byte; 1 + usize::from(how % 10)])),
            _ => {
                bytes.iter_mut().skip(at).take(1 + usize::from(how % 10)).for_each(|it| *it = byte)
            }
        }
    }
}

fn read(store: &dyn Store, cursor: Option<Position>) {
    let range = Range { cursor, ..Range::default() };
    if let Ok(mut scan) = Scan::open(store, &STREAM, &range, Filter::default()) {
        drain(&mut scan, |_| {});
        scan.bookmark();
    }
}

fn append_with_checkpoint(store: &dyn Store, source: Vec<u8>, value: Vec<u8>) {
    let mut batch = Batch::default();
    assert!(batch.push(&Record { text: b"a line", ..Record::default() }));
    let _ = batch.set_checkpoint(Checkpoint::new(CheckpointKey::Source(source), value));
    let writer = store.open_writer(&STREAM, &WriterOptions::default()).expect("it opens");
    writer.append(&Encoder::fast().encode(&batch)).expect("it appends");
    writer.close().expect("it closes");
}

/// Removes a stream twice, changes what the store remembers of that, and reads on from a cursor.
fn keys(changes: &[u8]) {
    let Sample { store, name, .. } = &Sample::new();
    let scan = Scan::open(store, name, &Range::default(), Filter::default()).expect("it is there");
    let cursor = Some(scan.bookmark().position);
    drop(scan);
    store_limit::publish(store, 1 << 40).expect("it is set");
    for source in ["file:a", "ship:b"] {
        append_with_checkpoint(store, source.into(), vec![1]);
        store.remove(name, true).expect("it is removed");
    }
    let shards = (0..32).flat_map(|at| [format!("removed-{at:02x}"), format!("sources-{at:02x}")]);
    for key in shards.chain(["store-limit".into()]).map(|key| StreamName::derive(&key)) {
        let Some(stored) = store.key(&key).expect("it reads") else { continue };
        let mut changed = stored.clone();
        change(&mut changed, changes);
        assert!(store.compare_and_set(&key, Some(&stored[..]), Some(&changed[..])).is_ok());
    }

    for removal in store.all_removals().unwrap_or_default() {
        describe_removal(&removal);
        let _ = removals::mark_reported(store, &removal, b"ship:b");
    }
    let _ = removals::may_be_forgotten(store, name, 0);
    let _ = removals::sources::checkpoints(store, b"");
    let _ = store_limit::read(store);
    read(store, cursor);
    if import(store, &[Imported::line(0, "stdout", b"again")]).is_ok() {
        read(store, cursor);
        let _ = store.remove(name, true);
    }
}

fn epoch_note(note: &[u8]) {
    let Sample { store, .. } = &Sample::new();
    append_with_checkpoint(store, [b"epochs:", note].concat(), Vec::new());
    read(store, None);
    let _ = store.prune(u64::MAX);
    read(store, None);
}

/// A run, with the shard that the catalog writes for it and the answers of a plain scan.
struct Catalogued {
    store: Arc<MemoryStore>,
    shard: Vec<u8>,
    answers: Value,
}

static CATALOGUED: LazyLock<Catalogued> = LazyLock::new(|| {
    let lines = [
        r#"{"type":"system","subtype":"init","session_id":"a","model":"m"}"#,
        r#"{"level":"error","msg":"the disk is full"}"#,
        r#"{"type":"result","subtype":"error","session_id":"a","usage":{"output_tokens":2}}"#,
    ];
    let store = Arc::new(in_memory(&lines.map(|it| Imported::line(1, "stdout", it.as_bytes()))));
    let dir = tempfile::tempdir().expect("there is a temporary directory");
    answers(&store, Some(dir.path()));
    let shard = fs::read(shard_path(dir.path())).expect("the catalog stores its entry");
    Catalogued { answers: answers(&store, None), store, shard }
});

fn shard_path(dir: &Path) -> PathBuf {
    dir.join(format!("{:02x}.shard", shard_of(&STREAM)))
}

fn answers(store: &Arc<MemoryStore>, dir: Option<&Path>) -> Value {
    let catalog = Catalog::new(store.clone(), dir.map(Into::into), Prices::default());
    let (asker, filter) = (&Asker::owner(), &RunFilter::default());
    let page = &PageLimit { cursor: None, items: 10, bytes: 1 << 20 };
    let by_day = UsageGrouping::parse(&["day,model"], TimeZone::UTC).expect("those are keys");
    let found = catalog.search(asker, filter, &SearchText::Words("disk".into()), page);
    json!([
        found.ok().map(|it| Vec::from_iter(it.matches.into_iter().map(|it| it.excerpt))),
        catalog.runs(asker, filter, page).ok(),
        catalog.usage(asker, filter, &by_day, page).ok(),
        catalog.failures(asker, filter, page).ok(),
    ])
}

/// Damage changes no answer. An outline that is changed under a good checksum may, but it cannot crash.
fn catalog(changes: &[u8], passes_checksum: bool) {
    let Catalogued { store, shard, answers: expected } = &*CATALOGUED;
    let dir = tempfile::tempdir().expect("there is a temporary directory");
    let mut bytes = shard.clone();
    if !passes_checksum {
        change(&mut bytes, changes);
    }
    fs::write(shard_path(dir.path()), bytes).expect("it is written");
    if passes_checksum {
        let mut shard = CatalogDir::new(dir.path().into()).shard(shard_of(&STREAM));
        let entry = shard.get(&STREAM).expect("the entry is intact");
        let (mut outline, mut body, mut byte) = (entry.outline.clone(), Vec::new(), [0]);
        while entry.body.read_at(&mut byte, body.len() as u64) {
            body.extend(byte);
        }
        change(&mut outline, changes);
        shard.append(&STREAM, &outline, &body, || true).expect("it is written");
    }
    let found = answers(store, Some(dir.path()));
    assert!(passes_checksum || found == *expected, "{found} is not {expected}");
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&first, bytes)) = data.split_first() else { return };
    match first % 4 {
        0 => keys(bytes),
        1 => epoch_note(bytes),
        which => catalog(bytes, which == 3),
    }
});
