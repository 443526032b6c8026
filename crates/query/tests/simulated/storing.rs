//! Rotation, retention, checkpoints, syncs and damage, one situation each.

use fastrand::Rng;
use tailspool_journal::disk::Access;
use tailspool_journal::{
    Batch, Checkpoint, CheckpointKey, Encoder, Error, GapReason, Record, Role, Store, StreamName,
    StreamState, WriterOptions,
};
use tailspool_query::{Filter, Range, Reader};

use crate::rig::{HOUR, Rig, SECOND, Seen, body, drain, limited, line, noise, resuming, seqs};

const MIB: u64 = 1 << 20;

fn contents(rig: &Rig, file: &str) -> Vec<u8> {
    let file = rig.dir().open(file, Access::Read).unwrap();
    let mut bytes = vec![0; file.stat().unwrap().len as usize];
    file.read_at(&mut bytes, 0).unwrap();
    bytes
}

#[test]
fn a_death_that_is_no_gap_hides_no_damage_to_a_live_writers_last_block() {
    let of = |role| WriterOptions { role, ..WriterOptions::default() };
    for (live, dead) in [(Role::Append, Role::Guest), (Role::Resumable, Role::Resumable)] {
        // A byte of its header or of its body, or else the block is the dead writer's, and torn.
        for damaged in [Some(10), Some(110), None] {
            let rig = Rig::new(0);
            let (writer, dying) = (rig.writer(&of(live)), rig.writer(&of(dead)));
            writer.append(&body([line("before")])).unwrap();
            let segment = rig.dir().open(&rig.segments()[0], Access::Write).unwrap();
            let start = segment.stat().unwrap().len;
            if damaged.is_some() { &writer } else { &dying }.append(&body([line("lost")])).unwrap();
            drop(dying);
            match damaged {
                Some(offset) => segment.write_at(&[0xff], start + offset).unwrap(),
                None => segment.set_len(start + 110).unwrap(),
            }
            writer.maintain().unwrap();
            writer.append(&body([line("after")])).unwrap();
            let gap = damaged.map(|_| Seen::StoredGap(2, GapReason::Interrupted));
            let after = Seen::Line(2 + u64::from(gap.is_some()), "after".into());
            let expected = [Seen::Line(1, "before".into())].into_iter().chain(gap).chain([after]);
            assert_eq!(
                rig.read(Range::default()),
                Vec::from_iter(expected),
                "{live:?} {damaged:?}"
            );
        }
    }
}

#[test]
fn damage_to_the_last_block_does_not_have_a_follower_get_it_twice() {
    for offset in [10, 110] {
        let rig = Rig::new(0);
        let writer = rig.writer(&WriterOptions::default());
        writer.append(&body([line("first")])).unwrap();
        let segment = rig.dir().open(&rig.segments()[0], Access::Write).unwrap();
        let start = segment.stat().unwrap().len;
        writer.append(&body([line("second")])).unwrap();
        let mut follower = rig.scan(Range::default(), Filter::default());
        let mut seen = drain(&mut follower);
        segment.write_at(&[0xff], start + offset).unwrap();
        follower.refresh().unwrap();
        seen.extend(drain(&mut follower));
        writer.append(&body([line("third")])).unwrap();
        follower.refresh().unwrap();
        seen.extend(drain(&mut follower));
        assert_eq!(seqs(&seen), [1, 2, 3], "{seen:?}");
    }
}

#[test]
fn a_writer_that_finds_no_room_for_earlier_gaps_still_leaves_one_when_it_dies() {
    let rig = Rig::new(0);
    rig.writer(&WriterOptions::default()).close().unwrap();
    rig.store.note_overflow(&rig.name, 3).unwrap();
    rig.machine.set_full(true);
    drop(rig.store.open_writer(&rig.name, &WriterOptions::default()));
    let gaps = [Seen::Gap(GapReason::Overflow, Some(3)), Seen::Gap(GapReason::Interrupted, None)];
    assert_eq!(rig.read(Range::default()), gaps);
}

#[test]
fn a_segment_ends_at_midnight_utc() {
    let rig = Rig::new(0);
    let writer = rig.writer(&WriterOptions::default());
    for (step, segments) in [(0, 1), (12 * HOUR - 1, 1), (1, 2), (24 * HOUR - 1, 2)] {
        rig.machine.advance(step);
        writer.append(&body([line("x")])).unwrap();
        assert_eq!(rig.segments().len(), segments);
    }
}

#[test]
fn age_goes_by_when_a_record_was_written_and_applies_on_opening() {
    let rig = Rig::new(0);
    for hour in 0..10 {
        let writer = rig.writer(&limited(256 * MIB, 4));
        writer.append(&body([Record { time: hour, ..line("stamped in 1970") }])).unwrap();
        writer.close().unwrap();
        rig.machine.advance(HOUR);
    }
    assert_eq!(seqs(&rig.read(Range::default())), [7, 8, 9, 10]);

    // With every record gone, the limits and the sequence are still the stream's.
    rig.machine.advance(4 * HOUR);
    let writer = rig.writer(&WriterOptions::default());
    assert_eq!(rig.read(Range::default()), [Seen::Gap(GapReason::Retention, Some(10))]);
    assert_eq!(writer.append(&body([line("x")])).unwrap(), 11);
    assert_eq!(writer.maintain().unwrap().unwrap().as_secs(), 4 * 3600);
}

#[test]
fn the_size_holds_at_every_moment_while_repacking_too() {
    let (rig, mut rng) = (Rig::new(0), Rng::with_seed(0));
    let writer = rig.writer(&limited(MIB, 24));
    for round in 0..6000 {
        let text = noise(&mut rng, if round % 500 == 0 { 65_000 } else { 300 });
        writer.append(&body(vec![line(&text); if round % 1000 == 0 { 3 } else { 1 }])).unwrap();
        if round % 700 == 0 {
            writer.maintain().unwrap();
        }
    }
    assert!(rig.snapshot().first_seq > 1);
    assert!((MIB / 2..=MIB).contains(&rig.machine.peak_bytes()), "{}", rig.machine.peak_bytes());
}

#[test]
fn repacking_shrinks_a_trickle_and_disturbs_no_reader() {
    let rig = Rig::new(0);
    let writer = rig.writer(&WriterOptions::default());
    for number in 0..3000 {
        writer
            .append(&body([line(&format!("the quick brown fox jumped {number} times"))]))
            .unwrap();
    }
    let (all, before) = (rig.read(Range::default()), rig.store.info(&rig.name).unwrap().disk_bytes);
    let mut open = rig.scan(Range { from: Some(1000), ..Range::default() }, Filter::default());
    let cursor = open.position();

    rig.machine.advance(24 * HOUR);
    writer.append(&body([line("seals the segment")])).unwrap();
    writer.maintain().unwrap();
    assert!(rig.store.info(&rig.name).unwrap().disk_bytes < before / 15);
    assert_eq!(drain(&mut open), all[999..]);
    assert_eq!(rig.read(resuming(cursor))[..2001], all[999..]);
}

#[test]
fn a_stream_at_rest_is_compressed_again_only_once_it_has_gained_much() {
    let (rig, mut rng) = (Rig::new(0), Rng::with_seed(0));
    let texts = [(); 300].map(|()| noise(&mut rng, 200));
    let mut rest_after = |lines: usize| {
        let writer = rig.writer(&WriterOptions::default());
        for _ in 0..lines {
            writer.append(&body([line(&texts[rng.usize(..texts.len())])])).unwrap();
        }
        writer.close().unwrap();
        let (all, blocks) =
            (rig.read(Range::default()), || rig.store.verify(&rig.name, &mut |_| {}));
        rig.store.prune(u64::MAX).unwrap();
        assert_eq!(rig.read(Range::default()), all);
        blocks().unwrap().blocks
    };
    // The opening block, the records, and the empty block at the end.
    assert_eq!(rest_after(2000), 3);
    assert_eq!(rest_after(5), 8);
    assert_eq!(rest_after(5), 13);
    assert_eq!(rest_after(50), 3);
}

#[test]
fn checkpoints_outlive_retention_and_only_the_last_1024_producers_are_kept() {
    let (rig, mut rng) = (Rig::new(0), Rng::with_seed(0));
    let producer = |number: u32| CheckpointKey::Producer(number.to_string().into());
    let source = CheckpointKey::Source(b"app.log".into());
    let writers = [rig.writer(&limited(MIB, 24)), rig.writer(&limited(MIB, 24))];
    let commit = |index: usize, key, value: &[u8]| {
        let mut batch = Batch::default();
        assert!(batch.set_checkpoint(Checkpoint::new(key, value.into())));
        writers[index % 2].append(&Encoder::fast().encode(&batch))
    };
    commit(0, source.clone(), b"offset 7").unwrap();
    for number in (0..1024).chain([0, 1024]) {
        commit(number as usize, producer(number), b"batch").unwrap();
    }
    for _ in 0..60 {
        writers[0].append(&body([line(&noise(&mut rng, 60_000))])).unwrap();
    }
    let refused = commit(0, CheckpointKey::Source(b"huge".into()), &[1; 200_000]);
    assert!(matches!(refused, Err(Error::TooLarge { .. })));
    assert!(rig.snapshot().first_seq > 30);

    let later = rig.writer(&WriterOptions::default());
    let kept = later.checkpoint(&source).unwrap().unwrap();
    assert_eq!((&*kept.value, kept.block_seq), (&b"offset 7"[..], Some(1)));
    let forgotten =
        (0..1025).filter(|&number| later.checkpoint(&producer(number)).unwrap().is_none());
    assert_eq!(forgotten.collect::<Vec<_>>(), [1]);
    commit(1, source.clone(), b"").unwrap();
    assert_eq!(later.checkpoint(&source).unwrap(), None);
}

#[test]
fn a_sync_after_a_failed_one_writes_the_data_again_whoever_makes_it() {
    for seed in 0..20 {
        let rig = Rig::new(seed);
        let [first, second] = [(); 2].map(|()| rig.writer(&WriterOptions::default()));
        first.append(&body([line(&noise(&mut Rng::with_seed(seed), 5000))])).unwrap();
        rig.machine.fail_syncs(1);
        assert!(first.sync().is_err());
        second.sync().unwrap();
        drop((first, second));
        rig.machine.lose_power();
        assert_eq!(seqs(&rig.read(Range::default())), [1]);
    }
}

#[test]
fn a_copy_of_real_blocks_in_a_line_forges_nothing() {
    let rig = Rig::new(0);
    let writer = rig.writer(&WriterOptions::default());
    writer.append(&body([line("first")])).unwrap();
    // Short enough to be stored as it is.
    let copy = contents(&rig, &rig.segments()[0]);
    writer.append(&body([Record { text: &copy, ..line("") }])).unwrap();
    let segment = contents(&rig, &rig.segments()[0]);
    assert!(segment[copy.len()..].windows(copy.len()).any(|window| window == copy));
    assert_eq!(rig.snapshot().next_seq, 3);
    writer.close().unwrap();

    // Nor when damage makes a reader search that very line for the next block.
    rig.dir()
        .open(&rig.segments()[0], Access::Write)
        .unwrap()
        .write_at(b"x", copy.len() as u64)
        .unwrap();
    let expected = [Seen::Line(1, "first".into()), Seen::Gap(GapReason::Damaged, Some(1))];
    assert_eq!(rig.read(Range::default()), expected);
}

#[test]
fn any_one_damaged_byte_costs_one_block_at_most_and_verify_finds_it() {
    let rig = Rig::new(0);
    let labels = [("team".to_owned(), "a".to_owned())].into();
    let writer = rig.writer(&WriterOptions { labels, ..WriterOptions::default() });
    for _ in 0..4 {
        writer.append(&body([line("one"), line("two")])).unwrap();
        rig.machine.advance(7 * HOUR);
    }
    writer.close().unwrap();
    let findings = || rig.store.verify(&rig.name, &mut |_| {}).unwrap().findings;
    assert_eq!((rig.segments().len(), findings()), (2, vec![]));

    for name in rig.dir().list().unwrap() {
        let file = rig.dir().open(&name, Access::Write).unwrap();
        for (at, byte) in (0..).zip(contents(&rig, &name)) {
            file.write_at(&[byte ^ 0x10], at).unwrap();
            let seen = rig.read(Range::default());
            let gaps =
                seen.iter().filter(|&seen| *seen == Seen::Gap(GapReason::Damaged, Some(2))).count();
            assert!(
                gaps <= 1 && seqs(&seen).len() + 2 * gaps == 8 && seen.len() == 8 - gaps,
                "{name} {at}"
            );
            assert_ne!(findings(), [], "{name} {at}");
            file.write_at(&[byte], at).unwrap();
        }
    }
}

#[test]
fn a_lost_head_is_made_again_with_the_same_identity_and_limits() {
    let rig = Rig::new(0);
    let writer = rig.writer(&limited(7 * MIB, 5));
    writer.append(&body([line("one")])).unwrap();
    let (before, cursor) =
        (rig.snapshot(), rig.scan(Range::default(), Filter::default()).position());
    rig.dir().remove("head").unwrap();
    assert_eq!(seqs(&rig.read(Range::default())), [1]);

    writer.sync().unwrap();
    writer.append(&body([line("two")])).unwrap();
    writer.close().unwrap();
    assert_eq!(
        rig.read(resuming(cursor)),
        [Seen::Line(1, "one".into()), Seen::Line(2, "two".into())]
    );
    assert_eq!(rig.snapshot().limits, before.limits);
}

#[test]
fn a_cursor_older_than_every_remembered_epoch_still_resumes_exactly() {
    let rig = Rig::new(0);
    let writer = rig.writer(&WriterOptions::default());
    writer.append(&body([line("kept")])).unwrap();
    writer.sync().unwrap();
    let end =
        || rig.scan(Range { tail: Some(0), ..Range::default() }, Filter::default()).position();
    let (safe, len) = (end(), contents(&rig, &rig.segments()[0]).len() as u64);
    writer.append(&body([line("erased"), line("erased"), line("erased")])).unwrap();
    let overtaken = end();
    drop(writer);
    rig.dir().open(&rig.segments()[0], Access::Write).unwrap().set_len(len).unwrap();
    for _ in 0..60 {
        rig.writer(&WriterOptions::default()).append(&body([line("and dies")])).unwrap();
    }

    let rest = rig.read(resuming(safe));
    assert_eq!(
        rest[..2],
        [Seen::StoredGap(2, GapReason::Interrupted), Seen::Line(3, "and dies".into())]
    );
    let told = rig.read(resuming(overtaken));
    assert_eq!((&told[0], &told[1..]), (&Seen::Gap(GapReason::Interrupted, None), &rest[..]));
}

#[test]
fn a_death_is_a_gap_even_beside_a_live_writer_unless_the_source_can_be_read_again() {
    let rig = Rig::new(0);
    let role = |role| WriterOptions { role, ..WriterOptions::default() };
    let run = rig.writer(&role(Role::Run));
    assert!(matches!(
        rig.store.open_writer(&rig.name, &role(Role::Run)),
        Err(Error::AlreadyRunning(_))
    ));
    drop(rig.writer(&role(Role::Resumable)));
    run.maintain().unwrap();
    assert_eq!(rig.read(Range::default()), []);
    drop(rig.writer(&role(Role::Append)));
    run.maintain().unwrap();
    assert_eq!(rig.read(Range::default()), [Seen::StoredGap(1, GapReason::Interrupted)]);

    // A run that died stays interrupted, whoever writes afterwards.
    drop(run);
    rig.writer(&role(Role::Append)).close().unwrap();
    assert_eq!(rig.snapshot().state, StreamState::Interrupted);
}

#[test]
fn a_sweep_takes_expired_streams_then_the_oldest_idle_ones_and_never_a_live_one() {
    let (rig, mut rng) = (Rig::new(0), Rng::with_seed(0));
    let mut writers = Vec::new();
    for (name, hours) in
        [("live", 1), ("oldest", 99), ("older", 99), ("expired", 1), ("newest", 99)]
    {
        let writer =
            rig.store.open_writer(&name.parse().unwrap(), &limited(8 * MIB, hours)).unwrap();
        writer.append(&body([line(&noise(&mut rng, 60_000))])).unwrap();
        if name != "live" {
            writer.close().unwrap();
        }
        writers.push(writer);
        rig.machine.advance(SECOND);
    }
    rig.machine.advance(HOUR);
    let sweep = |limit| {
        let pruned = rig.store.sweep(limit).unwrap();
        (pruned.removed.iter().map(StreamName::to_string).collect::<Vec<_>>(), pruned.bytes_after)
    };
    let (removed, size) = sweep(u64::MAX);
    assert_eq!((removed, sweep(size).0), (vec!["expired".to_owned()], vec![]));
    assert_eq!(sweep(size - 1).0, ["oldest"]);
    assert_eq!(sweep(0).0, ["older", "newest"]);
    assert_eq!(writers[0].append(&body([line("still here")])).unwrap(), 2);
}

#[test]
fn a_key_is_set_only_from_the_value_that_it_has_and_survives_a_power_loss() {
    let (rig, key) = (Rig::new(0), "cursor-key".parse().unwrap());
    let set = |from: Option<&str>, to: Option<&str>| {
        rig.store.compare_and_set(&key, from.map(str::as_bytes), to.map(str::as_bytes)).unwrap()
    };
    assert!(set(None, Some("a")) && !set(None, Some("b")) && !set(Some("b"), None));
    assert!(set(Some("a"), Some("c")));
    rig.machine.lose_power();
    assert_eq!(rig.store.key(&key).unwrap().unwrap(), b"c");
    assert!(set(Some("c"), None));
    assert_eq!(rig.store.key(&key).unwrap(), None);
}

#[test]
fn a_reader_that_retention_overtakes_stays_live_until_it_has_seen_the_end() {
    let (rig, mut rng) = (Rig::new(0), Rng::with_seed(0));
    let writer = rig.writer(&limited(MIB, 24));
    let mut append = |blocks| {
        for _ in 0..blocks {
            writer.append(&body([line(&noise(&mut rng, 60_000))])).unwrap();
        }
    };
    append(12);
    let mut scan = rig.scan(Range::default(), Filter::default());
    append(8);
    writer.close().unwrap();
    drain(&mut scan);
    assert!(scan.is_live() && scan.has_grown());
    scan.refresh().unwrap();
    drain(&mut scan);
    assert!(!scan.is_live() && scan.position().seq == 21);
}
