//! Random writers, readers and faults, against a map from sequence number to line.
//!
//! What must hold: a cursor gets each line once and in order, or a gap with the right count; what was
//! synced survives; a checkpoint matches the records; the stream never exceeds its size.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use tailspool_journal::{
    Appender, Checkpoint, CheckpointKey, Encoder, Error, GapReason, Identity, Position, Store,
};
use tailspool_query::{Filter, Range, Reader, Scan};

use crate::rig::{HOUR, Rig, Seen, batch, drain, limited, line, noise, take};

const MAX_SIZE: u64 = 1 << 20;
const MAX_AGE_HOURS: u64 = 72;

#[derive(Default)]
struct Cursor {
    position: Option<Position>,
    /// Kept open between reads, like a follower's.
    scan: Option<Scan>,
    next: u64,
    /// What it has seen is no longer there, so it must be told.
    owed: Option<GapReason>,
    /// Lines that went with removed streams before it had read them.
    removed_unread: u64,
    /// Gaps that it was told of before they had a sequence number.
    told: u64,
    seen: BTreeSet<String>,
}

#[derive(Default, Debug)]
struct Reached {
    retention: u64,
    erased_under_a_cursor: u64,
    replaced: u64,
    interrupted: u64,
    repacked: u64,
    failed_appends: u64,
    failed_syncs: u64,
}

struct World<'a> {
    rig: Rig,
    rng: Rng,
    writers: Vec<Arc<dyn Appender>>,
    cursors: Vec<Cursor>,
    identity: Option<Identity>,
    /// A power loss left segments but no salt. The stream that takes their place counts them as lost.
    unreadable: bool,
    lines: BTreeMap<u64, String>,
    /// Unsynced records that a power loss took from below the stream's end.
    holes: BTreeSet<u64>,
    synced: u64,
    written: u64,
    reached: &'a mut Reached,
}

fn key() -> CheckpointKey {
    CheckpointKey::Source(b"file".to_vec())
}

fn id(text: &str) -> &str {
    text.split(' ').next().unwrap()
}

impl World<'_> {
    fn step(&mut self) {
        match self.rng.u8(..100) {
            ..58 => self.write(),
            58..80 => self.read(),
            80..84 => self.rig.machine.advance(self.rng.i64(-2 * HOUR..9 * HOUR)),
            84..87 => self.under_fault(|rig, _| rig.machine.set_full(true)),
            87..90 => self.under_fault(|rig, rng| rig.machine.fail_syncs(rng.u32(1..3))),
            90..92 if !self.writers.is_empty() => drop(self.writers.swap_remove(0)),
            90..99 => self.crash(),
            _ if self.rng.u8(..3) == 0 => {
                self.writers.clear();
                let _ = self.rig.store.remove(&self.rig.name, false);
            }
            _ => {}
        }
        self.notice_replacement();
    }

    /// Anything that changes the store. Under a fault it may fail, and then stores nothing.
    fn write(&mut self) {
        let Some(writer) =
            self.rng.choice(&self.writers).cloned().filter(|_| self.rng.u8(..20) > 0)
        else {
            let options = limited(MAX_SIZE, MAX_AGE_HOURS);
            self.writers.truncate(2);
            self.writers.extend(self.rig.store.open_writer(&self.rig.name, &options));
            return self.notice_replacement();
        };
        let last = self.lines.last_key_value().map_or(0, |(&seq, _)| seq);
        match self.rng.u8(..20) {
            0 | 1 => match writer.sync() {
                Ok(()) => self.synced = last,
                Err(_) => self.reached.failed_syncs += 1,
            },
            2 => drop(writer.maintain()),
            3 => {
                self.writers.retain(|other| !Arc::ptr_eq(other, &writer));
                if writer.close().is_ok() {
                    self.synced = last;
                }
                drop(writer);
                let blocks = |rig: &Rig| rig.store.verify(&rig.name, &mut |_| {}).ok();
                let before = blocks(&self.rig);
                drop(self.rig.store.prune(u64::MAX));
                if let (Some(before), Some(after)) = (before, blocks(&self.rig)) {
                    let joined = after.records == before.records && after.blocks < before.blocks;
                    self.reached.repacked += u64::from(joined);
                }
            }
            4..8 => self.append(&*writer, 3, 50_000),
            8 => (0..30).for_each(|_| self.append(&*writer, 1, 60)),
            _ => self.append(&*writer, 4, 300),
        }
        self.notice_replacement();
    }

    fn append(&mut self, writer: &dyn Appender, most_lines: usize, longest: usize) {
        let texts: Vec<_> = (0..self.rng.usize(1..=most_lines))
            .map(|_| {
                self.written += 1;
                let len = self.rng.usize(..longest);
                format!("{:08} {}", self.written, noise(&mut self.rng, len))
            })
            .collect();
        let mut batch = batch(texts.iter().map(|text| line(text)));
        assert!(batch.set_checkpoint(Checkpoint {
            block_seq: None,
            key: key(),
            value: id(&texts[texts.len() - 1]).into()
        }));
        match writer.append(&Encoder::fast().encode(&batch)) {
            Ok(first) => {
                assert!(self.lines.last_key_value().is_none_or(|(&last, _)| last < first));
                self.lines.extend((first..).zip(texts));
            }
            Err(_) => self.reached.failed_appends += 1,
        }
    }

    fn under_fault(&mut self, begin: fn(&Rig, &mut Rng)) {
        begin(&self.rig, &mut self.rng);
        (0..self.rng.u8(1..8)).for_each(|_| self.write());
        self.rig.machine.set_full(false);
        self.rig.machine.fail_syncs(0);
    }

    /// All writers die in the middle of something, and perhaps the machine with them.
    fn crash(&mut self) {
        self.rig.machine.halt_after(Some(self.rng.u64(..25)));
        (0..3).for_each(|_| self.write());
        self.writers.clear();
        self.rig.machine.halt_after(None);
        self.read();
        if self.rng.bool() {
            self.cursors.iter_mut().for_each(|cursor| cursor.scan = None);
            self.rig.machine.lose_power();
            self.accept_power_loss();
            // It can take a whole stream, which no removal counts.
            self.notice_replacement();
            self.cursors.iter_mut().for_each(|cursor| cursor.removed_unread = 0);
        }
    }

    fn accept_power_loss(&mut self) {
        let Ok(stream) = self.rig.store.open_reader(&self.rig.name).snapshot() else {
            assert_eq!(self.synced, 0, "a synced stream has gone");
            return;
        };
        if Some(stream.identity) != self.identity {
            // Its removal had not reached the disk either. The model has forgotten it.
            assert_eq!(self.synced, 0, "a synced stream has gone");
            return self.rig.store.remove(&self.rig.name, false).unwrap();
        }
        assert!(stream.next_seq > self.synced, "synced records have gone");
        self.lines.split_off(&stream.next_seq);
        self.holes.split_off(&stream.next_seq);
        self.accept_holes();
        for cursor in self.cursors.iter_mut().filter(|cursor| cursor.next > stream.next_seq) {
            cursor.next = stream.next_seq;
            cursor.owed.get_or_insert(GapReason::Interrupted);
            self.reached.erased_under_a_cursor += 1;
        }
    }

    fn accept_holes(&mut self) {
        let mut seq = 1;
        for seen in self.rig.read(Range::default()) {
            match seen {
                Seen::Line(at, _) | Seen::StoredGap(at, _) => seq = at + 1,
                Seen::Gap(reason, Some(lost)) => {
                    if reason == GapReason::Damaged {
                        let new =
                            |seq: &u64| !self.holes.contains(seq) && self.lines.contains_key(seq);
                        assert!((seq..seq + lost).filter(new).all(|seq| seq > self.synced));
                        self.holes.extend(seq..seq + lost);
                    }
                    seq += lost;
                }
                Seen::Gap(..) => {}
            }
        }
    }

    fn notice_replacement(&mut self) {
        let stream = self.rig.store.open_reader(&self.rig.name).snapshot();
        let unreadable = matches!(stream, Err(Error::Unreadable(_)));
        let was_unreadable = std::mem::replace(&mut self.unreadable, unreadable);
        let identity = stream.ok().map(|stream| stream.identity);
        if std::mem::replace(&mut self.identity, identity) != identity {
            let lines = std::mem::take(&mut self.lines);
            (self.holes, self.synced) = (BTreeSet::new(), 0);
            for cursor in &mut self.cursors {
                let unread = lines.range(cursor.next..).count() as u64;
                cursor.removed_unread += cursor.position.map_or(0, |_| unread);
                (cursor.next, cursor.told) = (1, 0);
                cursor.owed = cursor.position.map(|_| GapReason::Replaced);
            }
            if was_unreadable && identity.is_some() {
                self.accept_holes();
            }
        }
    }

    fn read(&mut self) {
        let index = self.rng.usize(..self.cursors.len());
        // The first cursor keeps up, and the last one falls far behind.
        let most = [usize::MAX, self.rng.usize(..80), self.rng.usize(..4)][index];
        self.read_with(index, most);
    }

    fn read_with(&mut self, index: usize, most: usize) {
        if self.identity.is_none() {
            return;
        }
        let (stream, cursor) = (self.rig.snapshot(), &mut self.cursors[index]);
        let mut scan = match cursor.scan.take() {
            Some(mut scan) => scan.refresh().map(|()| scan).unwrap(),
            None => self
                .rig
                .scan(Range { cursor: cursor.position, ..Range::default() }, Filter::default()),
        };
        for _ in 0..most {
            let Some(seen) = take(&mut scan) else {
                assert_eq!(cursor.owed, None);
                assert_eq!(self.lines.range(cursor.next..).next(), None, "lines were left unread");
                break;
            };
            if let Some(reason) = cursor.owed.take() {
                // A removal is counted, with the gaps among its records, if the store can still tell.
                let unread = std::mem::take(&mut cursor.removed_unread);
                match seen {
                    Seen::Gap(GapReason::Replaced, Some(lost)) if reason == GapReason::Replaced => {
                        assert!(lost >= unread, "{lost} are counted of {unread}");
                    }
                    seen => assert_eq!(seen, Seen::Gap(reason, None)),
                }
                self.reached.replaced += u64::from(reason == GapReason::Replaced);
                continue;
            }
            // It passes over the stored form of the gaps that it was told of, and over nothing else.
            let reached = match seen {
                Seen::Line(seq, _) | Seen::StoredGap(seq, _) => seq,
                Seen::Gap(_, lost) => scan.position().seq - lost.unwrap_or(0),
            };
            cursor.told = cursor.told.checked_sub(reached - cursor.next).unwrap();
            assert_eq!(self.lines.range(cursor.next..reached).next(), None, "a line was skipped");
            match seen {
                Seen::Line(seq, text) => {
                    assert!(self.lines.get(&seq) == Some(&text), "record {seq} is another");
                    assert!(cursor.seen.insert(id(&text).into()), "record {seq} came twice");
                }
                Seen::StoredGap(seq, _) => assert!(!self.lines.contains_key(&seq)),
                Seen::Gap(GapReason::Retention, Some(lost)) => {
                    assert_eq!(reached + lost, stream.first_seq);
                    self.reached.retention += 1;
                }
                Seen::Gap(GapReason::Damaged, Some(lost)) => {
                    assert!((reached..reached + lost).all(|seq| self.holes.contains(&seq)));
                }
                Seen::Gap(GapReason::Interrupted, None) => {
                    assert!(self.writers.is_empty() && reached == stream.next_seq);
                    cursor.told += 1;
                    self.reached.interrupted += 1;
                }
                other => panic!("{other:?}"),
            }
            cursor.next = scan.position().seq;
        }
        // As text, the way that it is saved.
        cursor.position = Some(scan.cursor().parse().unwrap());
        let passed = scan.position().seq;
        if cursor.owed.is_none() && passed > cursor.next {
            assert_eq!(self.lines.range(cursor.next..passed).next(), None, "a line was skipped");
            cursor.told = cursor.told.checked_sub(passed - cursor.next).unwrap();
            cursor.next = passed;
        }
        cursor.scan = self.rng.bool().then_some(scan);
    }

    fn check(&mut self) {
        if let Some(writer) = self.writers.first()
            && self.holes.is_empty()
        {
            let last = self.lines.last_key_value().map(|(_, text)| id(text).as_bytes().to_vec());
            assert_eq!(writer.checkpoint(&key()).unwrap().map(|stored| stored.value), last);
        }
        match self.rig.store.info(&self.rig.name) {
            Ok(info) => assert!(info.disk_bytes <= MAX_SIZE, "{}", info.disk_bytes),
            Err(error) => assert!(matches!(error, Error::NotFound(_) | Error::Unreadable(_))),
        }
    }
}

#[test]
fn no_cursor_skips_or_repeats_without_a_gap() {
    // For a longer search: MODEL_SEEDS=100..5000.
    let seeds = std::env::var("MODEL_SEEDS").unwrap_or("0..80".into());
    let [first, end] = <[_; 2]>::from(seeds.split_once("..").unwrap()).map(|n| n.parse().unwrap());
    let mut reached = Reached::default();
    for seed in first..end {
        println!("seed {seed}");
        let mut world = World {
            rig: Rig::new(seed),
            rng: Rng::with_seed(seed),
            writers: Vec::new(),
            cursors: (0..3).map(|_| Cursor { next: 1, ..Cursor::default() }).collect(),
            identity: None,
            unreadable: false,
            lines: BTreeMap::new(),
            holes: BTreeSet::new(),
            synced: 0,
            written: 0,
            reached: &mut reached,
        };
        if seed % 4 == 3 {
            world.rig.machine.hide_boot_id();
        }
        for _ in 0..400 {
            world.step();
            world.check();
        }
        (0..3).for_each(|index| world.read_with(index, usize::MAX));
        if world.identity.is_some() {
            let (rig, stream) = (&world.rig, world.rig.snapshot());
            let lines = drain(&mut rig.scan(Range::default(), Filter::default()));
            let kept =
                world.lines.range(stream.first_seq..).filter(|(seq, _)| !world.holes.contains(seq));
            assert!(crate::rig::seqs(&lines).iter().eq(kept.map(|(seq, _)| seq)));
        }
    }
    let Reached {
        retention,
        erased_under_a_cursor,
        replaced,
        interrupted,
        repacked,
        failed_appends,
        failed_syncs,
    } = reached;
    let counts = [
        retention,
        erased_under_a_cursor,
        replaced,
        interrupted,
        repacked,
        failed_appends,
        failed_syncs,
    ];
    assert!(counts.iter().all(|&count| count >= 20), "some cases were hardly reached: {reached:?}");
}
