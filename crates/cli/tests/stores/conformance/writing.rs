use std::sync::Barrier;

use tailspool_journal::{
    Appender, Checkpoint, CheckpointKey, Error, Fence, GapReason, Labels, Loss, Outcome, Role,
    RunStatus, StandIn, Store, StreamState, WriterOptions,
};
use testkit::{noise, wait_until};

use super::{as_role, body, guest, lines, name, snapshot, texts};

/// Twice on each handle, all at once.
pub fn race<T: Send>(
    a: &dyn Store,
    b: &dyn Store,
    work: impl Fn(usize, &dyn Store) -> T + Sync,
) -> [T; 4] {
    let (start, work) = (&Barrier::new(4), &work);
    std::thread::scope(|scope| {
        let run =
            |index: usize| scope.spawn(move || (start.wait(), work(index, [a, b][index % 2])).1);
        [0, 1, 2, 3].map(run).map(|racer| racer.join().unwrap())
    })
}

pub fn racing_writers_share_one_dense_sequence(a: &dyn Store, b: &dyn Store) {
    let bulk = noise(20_000).replace('\n', " ");
    let answers = race(a, b, |racer, store| {
        let writer = guest(store, "raced");
        let text = |round| format!("{racer} {round} {}", if round % 5 == 0 { &bulk } else { "" });
        Vec::from_iter((0..60).map(text).map(|text| (writer.append(&lines(&text)).unwrap(), text)))
    });
    let stored = texts(b, "raced");
    assert_eq!(stored.len(), 240);
    assert!(answers.iter().flatten().all(|(seq, text)| stored[*seq as usize - 1] == *text));
}

pub fn of_writers_that_pass_one_fence_exactly_one_wins(a: &dyn Store, b: &dyn Store) {
    let key = CheckpointKey::Producer(b"p".into());
    let step = |writer: &dyn Appender, from: u8| {
        let next = body(&from.to_string(), 0, Some(Checkpoint::new(key.clone(), vec![from + 1])));
        match writer.append_within(&next, Some(Fence { key: &key, value: &[from] })) {
            Ok(_) => true,
            Err(Error::Overtaken(_)) => false,
            Err(error) => panic!("{error}"),
        }
    };
    let round = Barrier::new(4);
    let wins = race(a, b, |_, store| {
        let writer = guest(store, "fenced");
        (0..100).filter(|&from| (round.wait(), step(&*writer, from)).1).count()
    });
    assert_eq!(wins.iter().sum::<usize>(), 100);
    assert_eq!(texts(a, "fenced"), Vec::from_iter((0..100).map(|from| from.to_string())));
}

pub fn checkpoints_are_shared_replaced_and_cleared(a: &dyn Store, b: &dyn Store) {
    let key = |number: u8| CheckpointKey::Source(vec![number]);
    let (writers, mut rng) = ([guest(a, "s"), guest(b, "s")], fastrand::Rng::with_seed(1));
    let mut model = std::collections::BTreeMap::new();
    for round in 0..300 {
        let (number, len) = (rng.u8(..12), [0, 1, 1, 9000][rng.usize(..4)]);
        let value = Vec::from_iter(std::iter::repeat_with(|| rng.u8(..)).take(len));
        let checkpoint = Checkpoint::new(key(number), value);
        let block = body(["", "x"][round % 2], 0, Some(checkpoint.clone()));
        let block_seq = Some(writers[rng.usize(..2)].append(&block).unwrap());
        model.insert(number, Some(Checkpoint { block_seq, ..checkpoint }).filter(|_| len > 0));

        let reader = if round % 20 == 0 { &guest(b, "s") } else { &writers[rng.usize(..2)] };
        let asked = rng.u8(..12);
        assert_eq!(reader.checkpoint(&key(asked)).unwrap(), model.get(&asked).cloned().flatten());
    }
    let mut keys = guest(a, "s").source_keys().unwrap().concat();
    keys.sort();
    assert_eq!(
        keys,
        Vec::from_iter(model.iter().filter(|(_, it)| it.is_some()).map(|(&key, _)| key))
    );
}

pub fn keys_change_only_from_what_is_expected(a: &dyn Store, b: &dyn Store) {
    let key = name("a.counter");
    race(a, b, |_, store| {
        let mut added = 0;
        while added < 40 {
            let before = store.key(&key).unwrap();
            let after = [before.as_ref().map_or(0, |value| value[0]) + 1];
            added +=
                u8::from(store.compare_and_set(&key, before.as_deref(), Some(&after)).unwrap());
        }
    });
    assert!(!a.compare_and_set(&key, None, Some(b"x")).unwrap());
    let large = vec![7; 512 << 10];
    let values = [Some(&[160][..]), Some(&[]), None, Some(&large), None];
    for pair in values.windows(2) {
        assert!(a.compare_and_set(&key, pair[0], pair[1]).unwrap());
        assert_eq!(b.key(&key).unwrap().as_deref(), pair[1]);
    }
}

pub fn each_stand_in_displaces_the_last(a: &dyn Store, b: &dyn Store) {
    let open = |store: &dyn Store| store.open_writer(&name("s"), &as_role(Role::StandIn)).unwrap();
    let onlooker = guest(b, "s");
    assert_eq!(onlooker.stand_in().unwrap(), None);
    let (first, second) = (open(a), open(b));
    let holders = [&first, &second, &onlooker].map(|writer| writer.stand_in().unwrap());
    assert_eq!(holders, [StandIn::Another, StandIn::This, StandIn::Another].map(Some));
    assert_eq!(snapshot(a, "s").state, StreamState::Running);
    second.close().unwrap();
    assert_eq!((first.stand_in().unwrap(), snapshot(a, "s").state), (None, StreamState::Idle));
}

pub fn a_selector_keeps_a_writer_out_of_anothers_stream(a: &dyn Store, b: &dyn Store) {
    let open = |store: &dyn Store, stream: &str, team: usize| {
        let labels = Labels::from([("team".into(), team.to_string())]);
        let options = WriterOptions { labels: labels.clone(), ..as_role(Role::Guest) };
        match store.open_writer_within(&name(stream), &options, &labels) {
            Err(Error::NotFound(_)) => None,
            opened => Some(opened.map(|_| labels).unwrap()),
        }
    };
    for stream in (0..20).map(|round| format!("claimed-{round}")) {
        let winners = race(a, b, |team, store| open(store, &stream, team));
        let labels = a.info(&name(&stream)).unwrap().labels;
        assert_eq!(Vec::from_iter(winners.into_iter().flatten()), [labels]);
    }
    guest(a, "unlabelled").append(&lines("x")).unwrap();
    assert_eq!(open(b, "unlabelled", 0), None);
}

pub fn states_follow_writers_and_a_death_is_a_gap(a: &dyn Store, b: &dyn Store) {
    let open = |store: &dyn Store, role| store.open_writer(&name("s"), &as_role(role));
    let state = || snapshot(b, "s").state;
    let run = open(a, Role::Run).unwrap();
    assert!(matches!(open(b, Role::Run), Err(Error::AlreadyRunning(_))));
    assert!(matches!(b.remove(&name("s"), false), Err(Error::InUse(_))));
    let status = RunStatus { exit_code: Some(-3), restarts: 2, outcome: Some(Outcome::GaveUp) };
    run.set_run(status).unwrap();
    assert_eq!(state(), StreamState::Running);
    run.close().unwrap();
    assert_eq!((state(), snapshot(b, "s").run), (StreamState::Exited, Some(status)));

    drop(open(a, Role::Resumable).unwrap());
    wait_until("the harmless death", || state() == StreamState::Exited);
    let recorder = open(a, Role::Append).unwrap();
    recorder.append(&lines("before")).unwrap();
    drop(recorder);
    wait_until("the death", || state() == StreamState::Interrupted);
    a.note_overflow(&name("s"), 7).unwrap();
    let losses = [(GapReason::Interrupted, None), (GapReason::Overflow, Some(7))];
    assert_eq!(snapshot(b, "s").unstored, losses.map(|(reason, lost)| Loss { reason, lost }));
    assert_eq!(guest(b, "s").append(&lines("after")).unwrap(), 4);
    assert!(snapshot(a, "s").unstored.is_empty());
    assert_eq!(texts(a, "s"), ["before", "", "", "after"]);
}

pub fn a_deleted_stream_comes_back_as_another(a: &dyn Store, b: &dyn Store) {
    let (stream, key) = (name("deleted"), CheckpointKey::Source(b"k".into()));
    let writer = a.open_writer(&stream, &as_role(Role::Resumable)).unwrap();
    let mut identities = Vec::new();
    for round in 0..5 {
        let (text, mark) = (noise(20_000 + round), Checkpoint::new(key.clone(), vec![1]));
        assert_eq!(writer.append(&body(&text, 0, Some(mark))).unwrap(), 1);
        assert_eq!(texts(b, "deleted"), Vec::from_iter(text.lines()));
        identities.push(snapshot(b, "deleted").identity);
        b.remove(&stream, true).unwrap();
        assert!(matches!(b.remove(&stream, true), Err(Error::NotFound(_))));
        assert!(!a.list().unwrap().contains(&stream) && writer.checkpoint(&key).unwrap().is_none());
    }
    assert!(identities.is_sorted_by(|a, b| a < b));
    writer.close().unwrap();
    assert!(matches!(a.info(&stream), Err(Error::NotFound(_))));
}
