use super::*;
use crate::{Epochs, Identity, Labels, MemoryStore, RUN_LABEL, RunStatus, Store, StreamState};

fn removal(name: &str, nonce: u64, labels: &[(&str, &str)]) -> Removal {
    let stream = RemovedStream {
        identity: Identity { created: 5, nonce },
        epochs: Epochs { base: 99, starts: vec![40], skips: vec![98] },
        first_seq: 11,
        next_seq: 101,
        updated: 7,
        state: StreamState::Exited,
        run: Some(RunStatus { exit_code: Some(-1), restarts: 2, outcome: None }),
    };
    Removal {
        name: name.parse().unwrap(),
        time: nonce as i64,
        reason: RemovalReason::Quota,
        with_run: nonce % 2 == 1,
        labels: Labels::from_iter(labels.iter().map(|&(key, value)| (key.into(), value.into()))),
        stream: Some(stream),
        checkpoints: Vec::new(),
        reported_to: Vec::new(),
    }
}

fn write(store: &MemoryStore, removal: Removal) {
    RemovalRecorder::new(removal, Vec::new()).write(store).unwrap();
}

fn source(key: &str, value: &str) -> Checkpoint {
    Checkpoint { key: CheckpointKey::Source(key.into()), value: value.into(), block_seq: Some(3) }
}

#[test]
fn a_removal_is_read_back_once_and_no_bytes_make_its_decoder_panic() {
    let store = MemoryStore::new(0);
    let first = Removal { stream: None, ..removal("s", 1, &[]) };
    let mut second = removal("s", 2, &[("team", "a")]);
    write(&store, first.clone());
    write(&store, second.clone());
    let recorder = RemovalRecorder::new(second.clone(), vec![source("ship:x", "at 5")]);
    recorder.write(&store).unwrap();
    mark_reported(&store, &second, b"ship:x").unwrap();
    second.checkpoints = vec![source("ship:x", "at 5")];
    second.reported_to = vec![b"ship:x".into()];
    assert_eq!(store.removals(&second.name).unwrap(), [first.clone(), second.clone()]);
    recorder.retract(&store).unwrap();
    assert_eq!(store.all_removals().unwrap(), [first]);

    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let mut row = second.encode();
        let at = rng.usize(..row.len());
        row[at] = rng.u8(..);
        row.truncate(rng.usize(at..=2 * row.len()));
        assert!(Removal::decode(&row).and_then(|it| it.stream).is_none_or(|it| it.next_seq > 0));
    }
}

#[test]
fn a_removal_may_be_forgotten_only_once_later_ones_fill_the_room() {
    let (store, name) = (MemoryStore::new(0), "s".parse().unwrap());
    store_limit::publish(&store, 1 << 20).unwrap();
    let write_runs = |times: std::ops::Range<u64>| {
        times.for_each(|time| write(&store, removal(&format!("run-{time}"), time, &[])))
    };
    write_runs(10..200);
    assert!(!may_be_forgotten(&store, &name, 5).unwrap());
    write_runs(200..4000);
    assert!(may_be_forgotten(&store, &name, 5).unwrap());
    assert!(!may_be_forgotten(&store, &name, 3900).unwrap());
}

#[test]
fn the_oldest_are_forgotten_and_tool_results_do_not_push_out_runs() {
    let store = MemoryStore::new(0);
    store_limit::publish(&store, 1 << 20).unwrap();
    for number in 0..4000 {
        write(&store, removal(&format!("run-{number}"), number, &[]));
    }
    let is_known = |name: String| !store.removals(&name.parse().unwrap()).unwrap().is_empty();
    assert!(!is_known("run-0".into()));
    for number in 0..4000 {
        write(&store, removal(&format!("job.exec-{number}"), number, &[(RUN_LABEL, "job")]));
    }
    assert!((3500..4000).all(|number| is_known(format!("run-{number}"))));
    assert!((3950..4000).all(|number| is_known(format!("job.exec-{number}"))));
    let bytes: usize = store.all_removals().unwrap().iter().map(|it| it.encode().len()).sum();
    assert!((100_000..128_000).contains(&bytes), "{bytes}");
}

#[test]
fn a_sources_checkpoint_lasts_through_later_removals_until_it_is_replaced_or_forgotten() {
    let (store, gone) = (MemoryStore::new(0), removal("s", 1, &[]));
    let remove =
        |checkpoints| RemovalRecorder::new(gone.clone(), checkpoints).write(&store).unwrap();
    remove(vec![source("file:a", "1"), source("file:ab", "2"), source("attached:c", "3")]);
    remove(vec![source("file:a", "4")]);
    let found = |key: &str| sources::checkpoint(&store, &gone.name, key.as_bytes()).unwrap();
    assert_eq!(found("file:a"), Some(source("file:a", "4")));
    assert_eq!(found("attached:c"), None);
    sources::forget(&store, &gone.name, b"file:a").unwrap();
    let left = sources::checkpoints(&store, b"file:").unwrap();
    assert_eq!(left, [(gone.name.clone(), source("file:ab", "2"))]);

    let value = "x".repeat(4000);
    remove(Vec::from_iter((0..3000).map(|number| source(&format!("file:{number}"), &value))));
    assert!(found("file:0").is_none() && found("file:2999").is_some());
}
