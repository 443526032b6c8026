//! Under a burst or a failing disk, each event is stored or counted, in its place.

use std::fs::{self};
use std::sync::mpsc;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::Value;
use tailspool::{Layer, TextFiles, WhenFull};
use testkit::{Process, Sandbox, wait_until};
use tracing::{error, info};

use crate::rig::{builder, install, is_inside, isolated, lines_in, text, this_test};

/// Far more than the queues hold.
const FLOOD: u64 = 40_000;

fn send(numbers: std::ops::Range<u64>) {
    numbers.for_each(|number| info!(padding = "-".repeat(100), "{number}"));
}

/// Checks that gaps stand for exactly the numbers that are missing. Returns how many those are.
#[track_caller]
fn account(records: &[Value], sent: u64) -> u64 {
    let (mut next, mut lost) = (0, 0);
    for record in records {
        if record["kind"] == "gap" {
            assert_eq!(record["reason"], "overflow");
            next += record["lost"].as_u64().unwrap();
            lost += record["lost"].as_u64().unwrap();
        } else {
            assert_eq!(text(record), next.to_string());
            next += 1;
        }
    }
    assert_eq!(next, sent);
    lost
}

/// Returns how many of four threads' events were lost, and whether the disk had stuck.
fn burst_from_threads(sandbox: &Sandbox, when_full: WhenFull) -> (u64, bool) {
    let (hear, heard) = mpsc::channel();
    let builder = builder(sandbox).queue_size(16 << 10).when_full(when_full);
    let guard = install(builder.on_error(move |error| drop(hear.send(error.to_string()))));
    std::thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || (0..FLOOD / 4).for_each(|number| info!("{thread} {number}")));
        }
    });
    drop(guard);
    let (mut last, mut stored, mut lost) = ([-1; 4], 0, 0);
    for record in sandbox.records(&["s"]) {
        if record["kind"] == "gap" {
            assert_eq!(record["reason"], "overflow");
            lost += record["lost"].as_u64().unwrap();
        } else {
            let (thread, number) = text(&record).split_once(' ').unwrap();
            let (thread, number): (usize, i64) = (thread.parse().unwrap(), number.parse().unwrap());
            assert!(std::mem::replace(&mut last[thread], number) < number);
            stored += 1;
        }
    }
    assert_eq!(stored + lost, FLOOD);
    (lost, heard.try_recv().is_ok())
}

#[test]
fn a_burst_that_waits_loses_nothing() {
    isolated(|sandbox| {
        let (lost, disk_stuck) = burst_from_threads(sandbox, WhenFull::Wait);
        assert!(lost == 0 || disk_stuck, "{lost} lost");
    });
}

#[test]
fn a_burst_that_drops_counts_every_event() {
    isolated(|sandbox| {
        burst_from_threads(sandbox, WhenFull::Drop);
    });
}

#[test]
fn drops_are_gaps_exactly_where_the_events_were() {
    isolated(|sandbox| {
        let builder = builder(sandbox).queue_size(4096).when_full(WhenFull::Drop);
        let guard = install(builder.text_files(TextFiles::new(sandbox.path("logs"))));
        let lock = sandbox.hold_append_lock("s");
        send(0..FLOOD);
        drop(lock);
        wait_until("the store to work", || guard.flush());
        send(FLOOD..FLOOD + 5);
        drop(guard);
        let records = sandbox.records(&["s"]);
        assert!(account(&records, FLOOD + 5) > 0);
        assert_eq!(text(records.last().unwrap()), (FLOOD + 4).to_string());
        let lines = lines_in(&sandbox.path("logs"));
        assert_eq!(lines.len(), records.len());
        for (line, record) in lines.iter().zip(&records) {
            assert_eq!(
                *line == format!("GAP   overflow: {}", text(record)),
                record["kind"] == "gap"
            );
        }
    });
}

#[test]
fn a_stuck_store_holds_up_neither_a_waiting_thread_nor_the_guard() {
    isolated(|sandbox| {
        let (hear, heard) = mpsc::channel();
        let builder = builder(sandbox).queue_size(64 << 10);
        let guard = install(builder.on_error(move |error| drop(hear.send(error.to_string()))));
        send(0..10);
        wait_until("the first events", || guard.flush());
        let lock = sandbox.hold_append_lock("s");
        send(10..FLOOD);
        assert!(!guard.flush());
        drop(guard);
        let heard = Vec::from_iter(heard.try_iter());
        assert!(heard.len() == 1 && heard[0].starts_with("cannot record to s: "), "{heard:?}");
        wait_until("the writer to give up", || sandbox.status("s")["state"] != "running");
        drop(lock);
        assert_eq!(account(&sandbox.records(&["s"]), FLOOD), FLOOD - 10);
    });
}

#[test]
fn failed_writes_are_counted_when_the_disk_works_again() {
    isolated(|sandbox| {
        let limit =
            |current| setrlimit(Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default()).unwrap();
        let guard = install(builder(sandbox).on_error(|_| {}));
        send(0..10);
        wait_until("the first events", || guard.flush());
        limit(Some(4096));
        send(10..FLOOD);
        assert!(!guard.flush());
        limit(None);
        wait_until("the store to work", || guard.flush());
        send(FLOOD..FLOOD + 10);
        drop(guard);
        let records = sandbox.records(&["s"]);
        assert!(account(&records, FLOOD + 10) > 0);
        assert_eq!(text(records.last().unwrap()), (FLOOD + 9).to_string());
        sandbox.call(&["verify"]).exits(0);
    });
}

#[test]
fn a_store_that_cannot_be_made_is_reported_even_to_the_layer_itself() {
    isolated(|sandbox| {
        fs::write(sandbox.path("file"), "").unwrap();
        let (hear, heard) = mpsc::channel();
        let builder = Layer::builder("s").dir(sandbox.path("file/store")).queue_size(4096);
        let guard = install(builder.on_error(move |error| {
            error!("{error}");
            hear.send(error.to_string()).unwrap();
            panic!("as the test expects");
        }));
        send(0..FLOOD);
        assert!(heard.recv().unwrap().contains("Not a directory"));
        fs::remove_file(sandbox.path("file")).unwrap();
        wait_until("the store to work", || guard.flush());
        drop(guard);
        assert!(account(&sandbox.records(&["s", "--dir", "file/store"]), FLOOD) > 0);
    });
}

#[test]
fn a_killed_program_leaves_what_it_flushed_and_a_gap() {
    if is_inside() {
        let guard = install(Layer::builder("s"));
        info!("last words");
        guard.flush();
        let _ = std::io::stdin().read_line(&mut String::new());
        return;
    }
    let sandbox = Sandbox::new();
    let program = Process::start(&mut this_test(&sandbox));
    wait_until("its event", || sandbox.call(&["logs", "s"]).text() == "last words\n");
    drop(program);
    assert_eq!(sandbox.records(&["s"])[1]["reason"], "interrupted");
}
