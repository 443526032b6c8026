use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tailspool_journal::removals::sources;
use tailspool_journal::{
    Checkpoint, CheckpointKey, Labels, RUN_LABEL, RemovalReason, Role, Store, WriterOptions, now,
    store_limit,
};
use testkit::{noise, wait_until};

use super::{as_role, body, guest, lines, name, snapshot};

const DAY: i64 = 86_400_000_000;

fn mark(key: &str) -> Checkpoint {
    Checkpoint::new(CheckpointKey::Source(key.into()), b"place".into())
}

/// About 0.85 MiB. A name with a dot is a result of the run before it.
fn fill(store: &dyn Store, stream: &str) {
    let run = stream.split_once('.').map(|(run, _)| (RUN_LABEL.into(), run.into()));
    let options = WriterOptions { labels: Labels::from_iter(run), ..as_role(Role::Guest) };
    let writer = store.open_writer(&name(stream), &options).unwrap();
    (0..6).for_each(|round| _ = writer.append(&lines(&noise(200_000 + round))).unwrap());
    writer.close().unwrap();
}

fn grounds(store: &dyn Store, stream: &str) -> Vec<(RemovalReason, bool)> {
    store.removals(&name(stream)).unwrap().iter().map(|it| (it.reason, it.with_run)).collect()
}

pub fn a_removal_is_remembered_with_its_count_and_its_sources(a: &dyn Store, b: &dyn Store) {
    let (stream, began) = (name("s"), now());
    let labels = Labels::from([("team".into(), "a".into())]);
    let options = WriterOptions { labels: labels.clone(), ..as_role(Role::Guest) };
    let writer = a.open_writer(&stream, &options).unwrap();
    writer.append(&body("one\ntwo", 0, Some(mark("file:log")))).unwrap();
    writer.append(&body("three", 0, Some(mark("ship:there")))).unwrap();
    let identity = snapshot(a, "s").identity;
    a.remove(&stream, false).unwrap();

    let [removal] = &b.removals(&stream).unwrap()[..] else { panic!("not one removal") };
    assert!((began..=now()).contains(&removal.time));
    assert_eq!((removal.reason, &removal.labels), (RemovalReason::Deleted, &labels));
    let removed = removal.stream.as_ref().unwrap();
    assert_eq!((removed.identity, removed.record_count()), (identity, 3));
    assert_eq!(removal.checkpoints, [Checkpoint { block_seq: Some(3), ..mark("ship:there") }]);
    assert_eq!(sources::checkpoint(b, &stream, b"file:log").unwrap().unwrap().value, b"place");
    assert_eq!(b.open_reader(&stream).removals(), std::slice::from_ref(removal));
    assert!(b.all_removals().unwrap().contains(removal));
}

pub fn removals_under_a_busy_writer_count_every_record(a: &dyn Store, b: &dyn Store) {
    let (stream, is_done) = (name("busy"), AtomicBool::new(false));
    let writer = a.open_writer(&stream, &as_role(Role::Resumable)).unwrap();
    let appended = std::thread::scope(|scope| {
        let appending = scope.spawn(|| {
            let append = || (!is_done.load(Ordering::Relaxed)).then(|| writer.append(&lines("x")));
            std::iter::from_fn(append).map(Result::unwrap).count() as u64
        });
        for _ in 0..5 {
            wait_until("records", || b.info(&stream).is_ok_and(|it| it.snapshot.next_seq > 3));
            b.remove(&stream, true).unwrap();
        }
        is_done.store(true, Ordering::Relaxed);
        appending.join().unwrap()
    });
    let removals = b.removals(&stream).unwrap();
    let removed: u64 = removals.iter().map(|it| it.stream.as_ref().unwrap().record_count()).sum();
    let kept = b.info(&stream).map_or(0, |info| info.snapshot.next_seq - 1);
    assert_eq!((removals.len(), removed + kept), (5, appended));
}

/// The default of both handles is 3 MiB.
pub fn the_stores_own_limit_holds_and_tool_results_go_first(a: &dyn Store, b: &dyn Store) {
    store_limit::publish(a, 100 << 20).unwrap();
    let all = ["old", "job", "job.1", "job.2", "job.3", "jobs", "jobs.1"];
    all.iter().for_each(|stream| fill(a, stream));
    b.enforce_limits().unwrap();
    assert_eq!(b.list().unwrap().len(), all.len());

    store_limit::publish(a, 6 << 20).unwrap();
    fill(a, "new");
    b.enforce_limits().unwrap();
    assert_eq!(grounds(b, "job.1"), [(RemovalReason::StoreLimit, false)]);
    b.remove(&name("job"), false).unwrap();
    assert_eq!(grounds(a, "job.3"), [(RemovalReason::Deleted, true)]);
    assert_eq!(a.list().unwrap(), ["jobs", "jobs.1", "new", "old"].map(name));
}

pub fn neither_a_checkpoint_nor_a_late_copy_makes_a_stream_new(a: &dyn Store, b: &dyn Store) {
    let (writer, then) = (guest(a, "s"), now() - 3 * DAY);
    for first_written in [then, then - DAY] {
        writer.append(&lines("a copy").copied_from(Some(first_written))).unwrap();
        writer.append(&body("", 0, Some(mark("ship:there")))).unwrap();
        assert_eq!(snapshot(b, "s").updated, then);
    }
    writer.append(&lines("from a fast clock").copied_from(Some(then + 9 * DAY))).unwrap();
    assert!((then + 3 * DAY..=now()).contains(&snapshot(b, "s").updated));

    let max_age = Some(Duration::from_secs(86_400));
    let options = WriterOptions { max_age, ..as_role(Role::Guest) };
    let writer = a.open_writer(&name("brief"), &options).unwrap();
    writer.append(&lines("a copy").copied_from(Some(then))).unwrap();
    assert_eq!(writer.maintain().unwrap(), None);
    b.enforce_limits().unwrap();
    assert_eq!(grounds(a, "brief"), [(RemovalReason::Expired, false)]);
}
