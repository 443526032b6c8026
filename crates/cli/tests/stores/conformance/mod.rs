//! The one suite for [`Store`]. Each check is given two handles on one store, as two processes have.

mod limits;
mod reading;
mod removals;
mod writing;

use std::sync::Arc;
use std::time::Duration;

use tailspool_jetstream::{JetStreamStore, Settings};
use tailspool_journal::{
    Appender, Batch, Body, Checkpoint, Decoder, Encoder, FileStore, MemoryStore, Record, Role,
    Seek, Snapshot, Store, StreamName, WriterOptions,
};
use testkit::Sandbox;
use testkit::nats::Nats;

const MAX_STORE_SIZE: u64 = 3 << 20;

type Check = fn(&dyn Store, &dyn Store);

macro_rules! suite {
    ($store:ident, $with:expr; $($module:ident::$check:ident),* $(,)?) => {
        mod $store {
            use super::*;
            $(#[test] fn $check() { $with($module::$check); })*
        }
    };
}

macro_rules! conformance {
    (all: $($module:ident::$check:ident),*; lasting: $($more:tt)*) => {
        suite!(memory, in_memory; $($module::$check),*);
        suite!(files, on_files; $($module::$check),*, $($more)*);
        suite!(jetstream, |check| on_jetstream(1, check); $($module::$check),*, $($more)*);
    };
}

conformance! {
    all:
    reading::blocks_are_found_from_anywhere_in_both_directions,
    reading::a_time_is_found_although_times_step_back,
    reading::a_snapshot_holds_until_the_next,
    reading::a_watch_is_woken_by_the_other_handle,
    reading::streams_are_listed_by_name_with_their_labels,
    writing::racing_writers_share_one_dense_sequence,
    writing::of_writers_that_pass_one_fence_exactly_one_wins,
    writing::checkpoints_are_shared_replaced_and_cleared,
    writing::keys_change_only_from_what_is_expected,
    writing::each_stand_in_displaces_the_last,
    writing::a_selector_keeps_a_writer_out_of_anothers_stream,
    limits::size_drops_the_oldest_and_keeps_the_checkpoints;
    // A store in memory has no deaths, ages or sweeps.
    lasting:
    writing::states_follow_writers_and_a_death_is_a_gap,
    writing::a_deleted_stream_comes_back_as_another,
    limits::trims_race_with_appends_and_leave_no_hole,
    limits::age_drops_every_record_and_the_sequence_goes_on,
    limits::a_sweep_takes_the_expired_and_the_oldest_idle_of_each_pool,
    removals::a_removal_is_remembered_with_its_count_and_its_sources,
    removals::removals_under_a_busy_writer_count_every_record,
    removals::the_stores_own_limit_holds_and_tool_results_go_first,
    removals::neither_a_checkpoint_nor_a_late_copy_makes_a_stream_new,
}

/// A cluster takes long to start, so one serves all the checks in which writers race.
#[test]
fn three_replicas_let_one_racer_win() {
    on_jetstream(3, |a, b| {
        writing::racing_writers_share_one_dense_sequence(a, b);
        writing::of_writers_that_pass_one_fence_exactly_one_wins(a, b);
        writing::keys_change_only_from_what_is_expected(a, b);
        writing::a_selector_keeps_a_writer_out_of_anothers_stream(a, b);
        writing::a_deleted_stream_comes_back_as_another(a, b);
        limits::size_drops_the_oldest_and_keeps_the_checkpoints(a, b);
        limits::trims_race_with_appends_and_leave_no_hole(a, b);
    });
}

fn in_memory(check: Check) {
    let store = MemoryStore::new(64 << 20);
    check(&store, &store);
}

fn on_files(check: Check) {
    let sandbox = Sandbox::new();
    let open = || FileStore::new(sandbox.path("store")).sweeping_to(MAX_STORE_SIZE);
    let stores = [open(), open()];
    // The sweep that comes with a store's first writer must not race with a check.
    let first = StreamName::derive("first");
    stores[0].open_writer(&first, &WriterOptions::default()).unwrap().close().unwrap();
    assert!(stores[0].await_sweep(Duration::from_secs(90)));
    stores[0].remove(&first, false).unwrap();
    check(&stores[0], &stores[1]);
}

fn on_jetstream(nodes: usize, check: Check) {
    let Some(nats) = Nats::start(nodes) else { return };
    // At once, as gateways that start together make the store.
    let [a, b] = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| jetstream(&nats))).map(|store| store.join().unwrap())
    });
    check(&a, &b);
}

pub fn jetstream(nats: &Nats) -> JetStreamStore {
    let settings =
        Settings { shards: Some(2), max_store_size: MAX_STORE_SIZE, ..Settings::new(&nats.url()) };
    JetStreamStore::open(&settings).unwrap()
}

pub fn name(text: &str) -> StreamName {
    text.parse().unwrap()
}

pub fn as_role(role: Role) -> WriterOptions {
    WriterOptions { role, ..WriterOptions::default() }
}

pub fn guest(store: &dyn Store, stream: &str) -> Arc<dyn Appender> {
    store.open_writer(&name(stream), &as_role(Role::Guest)).unwrap()
}

fn snapshot(store: &dyn Store, stream: &str) -> Snapshot {
    store.open_reader(&name(stream)).snapshot().unwrap()
}

/// A record for each line of `text`.
pub fn body(text: &str, time: i64, checkpoint: Option<Checkpoint>) -> Body {
    let mut batch = Batch::default();
    for line in text.lines() {
        assert!(batch.push(&Record { time, text: line.as_bytes(), ..Record::default() }));
    }
    assert!(checkpoint.is_none_or(|checkpoint| batch.set_checkpoint(checkpoint)));
    Encoder::fast().encode(&batch)
}

pub fn lines(text: &str) -> Body {
    body(text, 0, None)
}

/// The text of every record that is kept. Their numbers must have no hole.
pub fn texts(store: &dyn Store, stream: &str) -> Vec<String> {
    let (mut reader, mut batch, mut texts) =
        (store.open_reader(&name(stream)), Batch::default(), Vec::new());
    let stream = reader.snapshot().unwrap();
    let mut seq = stream.first_seq;
    while let Some(block) = reader.block(Seek::From(seq)).unwrap() {
        assert!(block.header.first_seq == seq && Decoder::default().decode(&block, &mut batch));
        texts.extend(batch.records().map(|record| String::from_utf8_lossy(record.text).into()));
        seq = block.header.end_seq();
    }
    assert_eq!(seq, stream.next_seq);
    texts
}
