use std::time::Duration;

use tailspool_journal::{
    Checkpoint, CheckpointKey, Labels, Reach, Role, Seek, Store, Tenant, Tenants, WriterOptions,
};
use testkit::{noise, wait_until};

use super::writing::race;
use super::{as_role, body, guest, lines, name, snapshot, texts};

const MIB: u64 = 1 << 20;

fn early_mark() -> Checkpoint {
    Checkpoint::new(CheckpointKey::Source(b"early".into()), b"place".into())
}

fn check_early_mark(store: &dyn Store, stream: &str) {
    let found = guest(store, stream).checkpoint(&early_mark().key).unwrap();
    assert_eq!(found, Some(Checkpoint { block_seq: Some(1), ..early_mark() }));
}

pub fn size_drops_the_oldest_and_keeps_the_checkpoints(a: &dyn Store, b: &dyn Store) {
    let options = WriterOptions { max_size: Some(MIB), ..as_role(Role::Guest) };
    let writers = [a, b].map(|store| store.open_writer(&name("full"), &options).unwrap());
    writers[0].append(&body("first", 0, Some(early_mark()))).unwrap();
    let (mut overtaken, mut written) = (b.open_reader(&name("full")), vec!["first".to_owned()]);
    overtaken.snapshot().unwrap();
    for round in 0..120 {
        let text = noise([70_000, 3000][round % 2] + round);
        writers[round % 3 % 2].append(&body(&text, round as i64, None)).unwrap();
        written.extend(text.lines().map(String::from));
        assert!(a.info(&name("full")).unwrap().disk_bytes <= MIB);
    }
    let stream = overtaken.snapshot().unwrap();
    let kept = texts(a, "full");
    assert!(stream.first_seq > 1 && kept == written[stream.first_seq as usize - 1..]);
    assert!(kept.concat().len() as u64 > MIB / 2);
    assert_eq!(overtaken.header(Seek::From(1)).unwrap().unwrap().first_seq, stream.first_seq);
    assert!(overtaken.header(Seek::Before(stream.first_seq)).unwrap().is_none());
    assert_eq!(overtaken.seek_time(3).unwrap(), 1);
    assert!(overtaken.seek_time(118).unwrap() > stream.first_seq);
    check_early_mark(b, "full");
}

pub fn trims_race_with_appends_and_leave_no_hole(a: &dyn Store, b: &dyn Store) {
    const ROUNDS: u8 = 30;
    let (stream, bulk) = (name("trimmed"), noise(50_000).replace('\n', " "));
    let options = WriterOptions { max_size: Some(MIB), ..as_role(Role::Guest) };
    a.open_writer(&stream, &options).unwrap().append(&body("", 0, Some(early_mark()))).unwrap();
    let key = |racer: usize| CheckpointKey::Source(vec![racer as u8]);
    let answers = race(a, b, |racer, store| {
        let (writer, mut reader) = (guest(store, "trimmed"), store.open_reader(&stream));
        let append = |round: u8| {
            let text =
                format!("{racer} {round} {}", if round.is_multiple_of(4) { "" } else { &bulk });
            let mark = Checkpoint::new(key(racer), vec![round]);
            let seq = writer.append(&body(&text, 0, Some(mark))).unwrap();
            // The oldest record is there, or else retention has taken it since.
            let oldest = reader.snapshot().unwrap().first_seq;
            let found = reader.block(Seek::From(oldest)).unwrap();
            let is_there = found.is_some_and(|block| block.header.first_seq == oldest);
            assert!(is_there || reader.snapshot().unwrap().first_seq > oldest);
            (seq, text)
        };
        Vec::from_iter((1..=ROUNDS).map(append))
    });
    let mut answers = answers.concat();
    answers.sort();
    assert!(answers.iter().map(|(seq, _)| *seq).eq(1..=4 * u64::from(ROUNDS)));
    let (kept, latest) = (texts(b, "trimmed"), guest(b, "trimmed"));
    assert!((10..60).contains(&kept.len()), "{}", kept.len());
    assert!(answers[answers.len() - kept.len()..].iter().map(|(_, text)| text).eq(&kept));
    for racer in 0..4 {
        assert_eq!(latest.checkpoint(&key(racer)).unwrap().unwrap().value, [ROUNDS]);
    }
    check_early_mark(b, "trimmed");
}

pub fn age_drops_every_record_and_the_sequence_goes_on(a: &dyn Store, b: &dyn Store) {
    let options =
        WriterOptions { max_age: Some(Duration::from_millis(300)), ..as_role(Role::Resumable) };
    let writer = a.open_writer(&name("s"), &options).unwrap();
    writer.append(&body("one\ntwo", 0, Some(early_mark()))).unwrap();
    wait_until("them to expire", || writer.maintain().unwrap().is_none());
    let stream = snapshot(b, "s");
    assert_eq!((stream.first_seq, stream.next_seq), (3, 3));
    check_early_mark(b, "s");
    assert_eq!(guest(b, "s").append(&lines("three")).unwrap(), 3);
}

/// The store's own limit is 3 MiB.
pub fn a_sweep_takes_the_expired_and_the_oldest_idle_of_each_pool(a: &dyn Store, b: &dyn Store) {
    let reach = Reach { globs: vec!["own-*".parse().unwrap()], selector: Labels::new() };
    Tenants(vec![Tenant { reach, quota: Some(2 * MIB), ..Tenant::default() }]).publish(a).unwrap();
    let fill = |stream: &str, options: WriterOptions| {
        let writer = a.open_writer(&name(stream), &options).unwrap();
        // About 0.85 MiB.
        (0..6).for_each(|round| _ = writer.append(&lines(&noise(200_000 + round))).unwrap());
        writer
    };
    let _running = fill("running", as_role(Role::Resumable));
    for stream in ["tailspool.audit", "own-1", "idle-1", "idle-2", "own-2", "idle-3", "own-3"] {
        fill(stream, as_role(Role::Guest));
    }
    fill(
        "brief",
        WriterOptions { max_age: Some(Duration::from_micros(1)), ..as_role(Role::Guest) },
    );
    let sizes = b.enforce_limits().unwrap();
    let kept = ["idle-2", "idle-3", "own-2", "own-3", "running", "tailspool.audit"];
    assert_eq!(a.list().unwrap(), kept.map(name));
    assert!(sizes.len() == 1 && (MIB..2 * MIB).contains(&sizes[0]), "{sizes:?}");
    assert_eq!(snapshot(b, "own-3").limits.max_size, 2 * MIB);
}
