use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use tailspool_journal::{
    Checkpoint, CheckpointKey, Error, Labels, Role, Seek, Store, WriterOptions,
};
use testkit::{noise, numbered, wait_until};

use super::{as_role, body, guest, lines, name};

pub fn blocks_are_found_from_anywhere_in_both_directions(a: &dyn Store, b: &dyn Store) {
    let (writer, other, mut rng) = (guest(a, "s"), guest(a, "other"), fastrand::Rng::with_seed(1));
    let mut starts = Vec::new();
    for round in 0..300 {
        let text = if round % 50 == 7 { noise(30_000) } else { numbered(0..rng.u64(1..5)) };
        starts.push(writer.append(&lines(&text)).unwrap());
        let mark = Checkpoint::new(CheckpointKey::Source(b"k".into()), vec![1]);
        match rng.u8(..4) {
            0 => drop(writer.append(&body("", 0, Some(mark))).unwrap()),
            1 => drop(other.append(&lines("x")).unwrap()),
            _ => {}
        }
    }
    let mut reader = b.open_reader(&name("s"));
    let end = reader.snapshot().unwrap().next_seq;
    let holder = |seq: u64| starts.iter().copied().rfind(|&start| start <= seq);
    let jumps = Vec::from_iter((0..300).map(|_| rng.u64(1..end)));
    for seq in (1..end).chain((1..end).rev()).chain(jumps) {
        let block = reader.block(Seek::From(seq)).unwrap().unwrap();
        assert!(Some(block.header.first_seq) == holder(seq) && seq < block.header.end_seq());
        let before = reader.header(Seek::Before(seq)).unwrap();
        assert_eq!(before.map(|header| header.first_seq), holder(seq - 1));
    }
    assert!(reader.block(Seek::From(end)).unwrap().is_none());
    assert_eq!(reader.block(Seek::Before(u64::MAX)).unwrap().unwrap().header.end_seq(), end);
}

pub fn a_time_is_found_although_times_step_back(a: &dyn Store, b: &dyn Store) {
    let (writer, mut rng) = (guest(a, "s"), fastrand::Rng::with_seed(1));
    let times = Vec::from_iter((0..200).map(|round| round * 10 - rng.i64(0..40)));
    for &time in &times {
        writer.append(&body("x", time, None)).unwrap();
    }
    let mut reader = b.open_reader(&name("s"));
    reader.snapshot().unwrap();
    for time in (-50..2050).step_by(7) {
        let first = times.iter().position(|&other| other >= time).unwrap_or(times.len()) as u64 + 1;
        assert_eq!(reader.seek_time(time).unwrap(), first, "{time}");
    }
}

pub fn a_snapshot_holds_until_the_next(a: &dyn Store, b: &dyn Store) {
    let mut reader = b.open_reader(&name("s"));
    assert!(matches!(reader.snapshot(), Err(Error::NotFound(_))));
    assert!(matches!(b.info(&name("s")), Err(Error::NotFound(_))));
    let writer = guest(a, "s");
    let empty = reader.snapshot().unwrap();
    assert_eq!((empty.first_seq, empty.next_seq), (1, 1));
    for seq in 1..40 {
        assert_eq!(writer.append(&lines("x")).unwrap(), seq);
        b.confirm(&name("s")).unwrap();
        let stream = reader.snapshot().unwrap();
        assert_eq!((stream.identity, stream.next_seq), (empty.identity, seq + 1));
        assert_eq!(reader.header(Seek::From(seq)).unwrap().unwrap().first_seq, seq);
        assert_eq!(reader.header(Seek::From(seq / 2)).unwrap().unwrap().first_seq, 1.max(seq / 2));
    }
    b.check_ready().unwrap();
}

pub fn a_watch_is_woken_by_the_other_handle(a: &dyn Store, b: &dyn Store) {
    const ROUNDS: u32 = 40;
    let (writer, wakes) = (guest(a, "with.dots"), Arc::new(AtomicU64::new(0)));
    let counted = wakes.clone();
    let _watch = b.watch(&name("with.dots"), Arc::new(move || _ = counted.fetch_add(1, SeqCst)));
    let began = Instant::now();
    for _ in 0..ROUNDS {
        let before = wakes.load(SeqCst);
        writer.append(&lines("x")).unwrap();
        wait_until("a wake", || wakes.load(SeqCst) > before);
    }
    // A store's own timer would take at least twice as long.
    assert!(began.elapsed() < Duration::from_millis(500) * ROUNDS);
}

pub fn streams_are_listed_by_name_with_their_labels(a: &dyn Store, b: &dyn Store) {
    let longest = "z".repeat(200);
    let names = ["0", "A", "a", "a-b", "a.b", "a.b.", "a_b", &longest].map(name);
    for (index, stream) in names.iter().enumerate().rev() {
        for key in ["first", "second"] {
            let labels = Labels::from([(key.into(), index.to_string())]);
            a.open_writer(stream, &WriterOptions { labels, ..as_role(Role::Guest) }).unwrap();
        }
    }
    guest(a, "gone").append(&lines("x")).unwrap();
    a.remove(&name("gone"), false).unwrap();
    guest(a, &longest[..41]);
    let mut listed = b.list().unwrap();
    assert_eq!(listed.remove(names.len() - 1).as_str().len(), 41);
    assert_eq!(listed, names);
    for (index, info) in b.infos(&names).into_iter().enumerate() {
        assert_eq!(
            Vec::from_iter(info.unwrap().labels.into_values()),
            [(); 2].map(|()| index.to_string())
        );
    }
}
