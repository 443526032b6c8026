use std::cell::RefCell;
use std::sync::Arc;

use fastrand::Rng;
use tailspool_journal::{Batch, Encoder, GapReason, MemoryStore, Record, Store};

use super::*;
use crate::{Filter, Pattern, Range, Scan};

fn name(index: usize) -> StreamName {
    format!("s{index}").parse().unwrap()
}

/// One block, of lines that say their times.
fn append(store: &MemoryStore, index: usize, times: &[Micros]) {
    let mut batch = Batch::default();
    for &time in times {
        let text = time.to_string();
        let record = Record {
            time,
            source: "",
            via: None,
            level: None,
            content: false,
            partial: false,
            link: None,
            text: text.as_bytes(),
            detail: None,
        };
        assert!(batch.push(&record));
    }
    let writer = store.open_writer(&name(index), &Default::default()).unwrap();
    writer.append(&Encoder::fast().encode(&batch)).unwrap();
    writer.close().unwrap();
}

fn scan(store: &MemoryStore, name: &StreamName, filter: &Filter) -> Result<Box<dyn Reader>> {
    let scan = Scan::open(store, name, &Range::default(), filter.clone())?;
    Ok(Box::new(scan.suspendable(Arc::new(store.clone()), name)))
}

fn next_item(reader: &mut dyn Reader) -> Result<Option<std::result::Result<Micros, GapReason>>> {
    let item = reader.peek()?.map(|item| match item {
        Item::Record(entry) => Ok(entry.record.time),
        item => Err(item.loss().unwrap().reason),
    });
    reader.advance();
    Ok(item)
}

fn drained(merge: &mut Merge) -> Vec<(Micros, StreamName)> {
    let mut items = Vec::new();
    let drain = merge.drain(|name, reader| {
        let Some(item) = next_item(reader)? else { return Ok::<_, Error>(false) };
        items.push((item.unwrap(), name.clone()));
        Ok(true)
    });
    drain.unwrap();
    items
}

#[test]
fn any_number_of_streams_come_out_as_a_stable_sort_would_put_them() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let count = rng.choice([1, 2, 7, MAX_ACTIVE + 1, 4 * MAX_ACTIVE]).unwrap();
        let pattern = rng.bool().then(|| Pattern::new("[0-4]$", false).unwrap());
        let is_shown = |time: Micros| pattern.is_none() || time % 10 < 5;
        let filter = Filter { pattern: pattern.clone(), ..Filter::default() };
        let store = MemoryStore::new(1 << 30);
        let mut merge = Merge::new((0..count).chain([0]).map(name));
        for round in 0..2 {
            let mut expected = Vec::new();
            for index in 0..count {
                // Times repeat and step back, and a record is held up by a later one before it.
                let (mut time, mut latest) = (100, 0);
                let mut step = |rng: &mut Rng| {
                    time = (time + rng.i64(-2..6)).max(0);
                    time
                };
                for _ in 0..rng.usize(1..4) {
                    let len = rng.choice([1, 5, 200]).unwrap();
                    let times = Vec::from_iter((0..len).map(|_| step(&mut rng)));
                    append(&store, index, &times);
                    for time in times.into_iter().filter(|&time| is_shown(time)) {
                        latest = time.max(latest);
                        expected.push((latest, (time, name(index))));
                    }
                }
            }
            expected.sort_by_key(|(latest, _)| *latest);
            merge.refresh(|name, _| scan(&store, name, &filter), None).unwrap();
            let expected = Vec::from_iter(expected.into_iter().map(|(_, item)| item));
            assert!(drained(&mut merge) == expected, "seed {seed}, round {round}");
        }
    }
}

#[test]
fn a_scan_that_is_suspended_at_every_step_yields_the_same() {
    let store = MemoryStore::new(1 << 30);
    for block in Vec::from_iter(0..300).chunks(70) {
        append(&store, 0, block);
    }
    let pattern = Some(Pattern::new("7$", false).unwrap());
    for filter in [Filter::default(), Filter { pattern, context: 2, ..Filter::default() }] {
        let read = |keep_bytes: Option<usize>| {
            let mut reader = scan(&store, &name(0), &filter).unwrap();
            Vec::from_iter(std::iter::from_fn(|| {
                reader.peek().unwrap();
                keep_bytes.inspect(|&bytes| reader.suspend(bytes));
                next_item(&mut *reader).unwrap()
            }))
        };
        let whole = read(None);
        assert!(whole.len() >= 150);
        for keep_bytes in [0, 500, usize::MAX] {
            assert_eq!(read(Some(keep_bytes)), whole, "keeping {keep_bytes} bytes");
        }
    }
}

#[test]
fn a_stream_that_is_replaced_while_suspended_is_not_taken_for_the_old_one() {
    let store = MemoryStore::new(1 << 30);
    append(&store, 0, &[1, 2, 3]);
    let mut reader = scan(&store, &name(0), &Filter::default()).unwrap();
    reader.suspend(0);
    store.remove(&name(0), false).unwrap();
    append(&store, 0, &[11, 12]);
    let items = Vec::from_iter(std::iter::from_fn(|| next_item(&mut *reader).unwrap()));
    assert_eq!(items, [Ok(1), Err(GapReason::Replaced), Ok(11), Ok(12)]);
}

#[test]
fn a_missing_stream_is_an_error_or_is_reported_once_and_waited_for() {
    let store = MemoryStore::new(1 << 30);
    append(&store, 0, &[1]);
    let (waited_for, reported) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
    let open = |name: &StreamName, was_missing| {
        let reader = scan(&store, name, &Filter::default())?;
        waited_for.borrow_mut().push(was_missing);
        Ok(reader)
    };
    let report = |name: &StreamName| reported.borrow_mut().push(name.clone());
    let mut merge = Merge::new([0, 1].map(name));
    assert!(merge.refresh(open, None).unwrap_err().is_not_found());
    merge.refresh(open, Some(&report)).unwrap();
    merge.refresh(open, Some(&report)).unwrap();
    assert_eq!(drained(&mut merge), [(1, name(0))]);
    assert!(!merge.have_all_exited());

    append(&store, 1, &[2]);
    merge.refresh(open, Some(&report)).unwrap();
    assert_eq!(drained(&mut merge), [(2, name(1))]);
    assert!(merge.have_all_exited());
    assert_eq!(reported.into_inner(), [name(1)]);
    assert_eq!(waited_for.into_inner(), [false, true]);
}
