//! The catalog's files: what they spare, what they forget, and that nothing waits for them.

use std::os::unix::fs::{FileExt, PermissionsExt};
use std::time::Duration;

use parking_lot::Mutex;
use tailspool_journal::MemoryStore;
use tailspool_journal::catalog_files::shard_of;

use super::*;

const TEN: &str = "2026-03-04T10:00:00Z";

fn failing_run(world: &World, stream: &str, word: &str) -> Writer {
    let mut run = world.writer(stream, &[], TEN);
    run.start(word)
        .lines([format!("ERROR {word} broke")])
        .lines((0..60).map(|nth| format!("step {nth}")));
    run
}

/// Whoever reads the stream's first record again meets a gap.
fn spoil_start(world: &World, stream: &str) {
    let files =
        fs::read_dir(world.store.stream_dir(&name(stream))).unwrap().map(|it| it.unwrap().path());
    let segment =
        files.filter(|path| path.extension().is_some_and(|it| it == "seg")).min().unwrap();
    fs::File::options().write(true).open(segment).unwrap().write_all_at(&[0; 64], 200).unwrap();
}

fn has_gaps(catalog: &Catalog, word: &str) -> bool {
    let page = catalog.search(&Asker::owner(), &RunFilter::default(), &words(word), &ALL);
    page.unwrap().coverage.runs_with_gaps > 0
}

/// Two names that share a file.
fn neighbours() -> [String; 2] {
    let shares = |other: &String| shard_of(&name(other)) == shard_of(&name("alpha"));
    ["alpha".into(), (0..).map(|nth| format!("second{nth}")).find(shares).unwrap()]
}

#[test]
fn a_stream_that_has_not_changed_is_not_read_and_any_change_is_seen() {
    let world = World::new();
    failing_run(&world, "job", "kiwi").exit(1).close();
    let await_stamp =
        || testkit::wait_until("a stamp", || world.store.stamps(&[name("job")])[0].is_some());
    await_stamp();
    world.runs(&RunFilter::default());
    // A guest's appends change neither the stream's state nor its directory.
    let options =
        WriterOptions { role: tailspool_journal::Role::Guest, ..WriterOptions::default() };
    let mut guest =
        Writer { appender: world.store.open_writer(&name("job"), &options).unwrap(), time: 0 };
    await_stamp();
    assert_eq!(world.search("remark").matches.len(), 0);
    guest.lines(["remark"]).close();
    assert_eq!(world.search("remark").matches.len(), 1);
    await_stamp();
    world.runs(&RunFilter::default());

    spoil_start(&world, "job");
    assert!(!has_gaps(&world.another_catalog(), "absent"));
    // A search that comes upon the damage tells of it.
    assert!(has_gaps(&world.another_catalog(), "kiwi"));
}

#[test]
fn a_growing_stream_is_not_read_from_its_start_again() {
    let world = World::new();
    let mut run = failing_run(&world, "job", "kiwi");
    world.runs(&RunFilter::default());
    spoil_start(&world, "job");
    for nth in 1..=3 {
        run.line(printed("s", say(nth, 5, "More.")));
        let runs = world.runs(&RunFilter::default());
        assert_eq!(runs[0].spent.output_tokens, Some(5 * nth));
        assert!(!runs[0].partial_reasons.contains(&"gaps".into()));
    }
    assert!(has_gaps(&world.plain_scan(), "absent"));
}

#[test]
fn another_process_does_not_read_the_earlier_runs_again() {
    let world = World::new();
    let mut run = failing_run(&world, "job", "kiwi");
    run.exit(1).start("lime");
    world.runs(&RunFilter::default());
    spoil_start(&world, "job");
    run.exit(0);
    assert!(!has_gaps(&world.another_catalog(), "absent"));
}

#[test]
fn whatever_removes_records_wipes_their_entry_and_no_other() {
    let [first, second] = &neighbours();
    let ways: [fn(&World, &str); 3] = [
        |world, stream| world.store.remove(&name(stream), false).unwrap(),
        |world, _| assert_eq!(world.store.sweep(1).unwrap().removed.len(), 1),
        |world, stream| {
            let options = WriterOptions {
                max_age: Some(Duration::from_micros(1)),
                ..WriterOptions::default()
            };
            world.store.open_writer(&name(stream), &options).unwrap().maintain().unwrap();
        },
    ];
    for remove in ways {
        let world = World::new();
        failing_run(&world, first, "kiwi").exit(1).close();
        let _live = failing_run(&world, second, "lime");
        world.runs(&RunFilter::default());
        let [shard] = &world.catalog_files()[..] else { panic!() };
        let used = || fs::read(shard).unwrap().iter().filter(|&&byte| byte != 0).count();
        let before = used();
        assert!(world.catalog_holds("kiwi"));
        remove(&world, first);
        assert!(
            !world.catalog_holds("kiwi")
                && !world.catalog_holds(first)
                && world.catalog_holds("lime")
        );
        assert!(used() < before * 6 / 10);
    }
}

#[test]
fn a_locked_catalog_holds_up_neither_recording_nor_a_removal_nor_an_answer() {
    let world = World::new();
    let [first, second] = &neighbours();
    failing_run(&world, first, "kiwi").close();
    let mut live = failing_run(&world, second, "lime");
    world.runs(&RunFilter::default());
    let shard = fs::File::open(&world.catalog_files()[0]).unwrap();
    shard.lock().unwrap();
    live.lines(["plum"]).close();
    assert_eq!(world.search("plum").matches.len(), 1);
    world.store.remove(&name(first), false).unwrap();
    assert!(!world.catalog_holds("kiwi"));
}

#[test]
fn what_another_kind_of_store_has_removed_is_forgotten_on_request() {
    let world = World::new();
    let store = Arc::new(MemoryStore::new(1 << 20));
    let catalog = Catalog::new(store.clone(), Some(world.store.catalog_dir()), Prices::default());
    let appender = store.open_writer(&name("job"), &WriterOptions::default()).unwrap();
    Writer { appender, time: 0 }.start("kiwi").close();
    catalog.runs(&Asker::owner(), &RunFilter::default(), &ALL).unwrap();
    assert!(world.catalog_holds("kiwi"));
    let emptied = Catalog::new(
        Arc::new(MemoryStore::new(1 << 20)),
        Some(world.store.catalog_dir()),
        Prices::default(),
    );
    emptied.forget_removed().unwrap();
    assert!(!world.catalog_holds("kiwi"));
}

#[test]
fn it_is_private_counts_toward_the_stores_limit_and_does_not_grow_with_rewriting() {
    let world = World::new();
    let mut run = failing_run(&world, "job", "kiwi");
    let size = || world.store.sweep(u64::MAX).unwrap().bytes_after;
    let before = size();
    world.runs(&RunFilter::default());
    assert!(size() > before);
    assert_eq!(
        fs::metadata(world.store.catalog_dir()).unwrap().permissions().mode() & 0o777,
        0o700
    );

    let len = || fs::metadata(&world.catalog_files()[0]).unwrap().len();
    run.close();
    let first = len();
    for _ in 0..5 {
        world.writer("job", &[], TEN).lines(["more"]).close();
        testkit::wait_until("a stamp", || world.store.stamps(&[name("job")])[0].is_some());
        world.runs(&RunFilter::default());
        assert!(len() < first * 3 / 2);
    }
}

#[test]
fn a_catalog_that_cannot_be_written_or_is_of_another_version_still_answers() {
    let world = World::new();
    failing_run(&world, "job", "kiwi").close();
    fs::write(world.store.catalog_dir(), "not a directory").unwrap();
    assert_eq!(world.search("kiwi").matches.len(), 2);

    fs::remove_file(world.store.catalog_dir()).unwrap();
    let dir = tailspool_journal::catalog_files::CatalogDir::new(world.store.catalog_dir());
    dir.shard(shard_of(&name("job")))
        .append(&name("job"), b"from another build", b"", || true)
        .unwrap();
    assert_eq!(world.search("kiwi").matches.len(), 2);
    assert!(world.catalog_holds("kiwi") && !world.catalog_holds("another build"));
}

#[test]
fn questions_at_once_are_all_answered_while_streams_come_and_go() {
    let world = World::new();
    failing_run(&world, "steady", "kiwi").close();
    let is_over = std::sync::atomic::AtomicBool::new(false);
    std::thread::scope(|scope| {
        for is_another_process in [false, false, true, true] {
            let (world, is_over) = (&world, &is_over);
            scope.spawn(move || {
                while !is_over.load(std::sync::atomic::Ordering::Relaxed) {
                    let another = world.another_catalog();
                    let catalog = if is_another_process { &another } else { &world.catalog };
                    let page = catalog.search(
                        &Asker::owner(),
                        &RunFilter::default(),
                        &words("kiwi"),
                        &ALL,
                    );
                    assert_eq!(page.unwrap().matches.len(), 2);
                }
            });
        }
        let leaks = (0..25).filter(|nth| {
            let word = format!("fleeting{nth}x");
            failing_run(&world, "passing", &word).close();
            world.store.remove(&name("passing"), false).unwrap();
            world.catalog_holds(&word)
        });
        let leaks = leaks.count();
        is_over.store(true, std::sync::atomic::Ordering::Relaxed);
        assert_eq!(leaks, 0);
    });
}

#[test]
fn indexing_tells_its_progress_and_a_warm_catalog_has_none() {
    let world = World::new();
    for stream in ["a", "b"] {
        failing_run(&world, stream, "kiwi").close();
    }
    let heard = Mutex::new(Vec::new());
    let asker =
        Asker { progress: Some(&|done, total| heard.lock().push((done, total))), ..Asker::owner() };
    world.catalog.runs(&asker, &RunFilter::default(), &ALL).unwrap();
    let steps = std::mem::take(&mut *heard.lock());
    let (done, total) = steps[steps.len() - 1];
    assert!(steps.len() > 2 && steps.is_sorted() && done == total && total > 0, "{steps:?}");
    world.catalog.runs(&asker, &RunFilter::default(), &ALL).unwrap();
    assert!(heard.lock().is_empty());
}
