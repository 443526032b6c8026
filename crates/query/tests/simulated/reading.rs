//! Ranges and searches, against the plain definition of each.

use fastrand::Rng;
use tailspool_journal::{Detail, GapReason, Kind, Level, Link, Record, WriterOptions};
use tailspool_query::{Filter, Pattern, Range};

use crate::rig::{HOUR, Rig, START, Seen, body, drain, limited, line, noise, resuming, seqs, take};

fn grep(pattern: &str) -> Filter {
    Filter { pattern: Some(Pattern::new(pattern, false).unwrap()), ..Filter::default() }
}

#[test]
fn seeks_by_sequence_and_time_and_from_the_end_read_little() {
    let (rig, mut rng) = (Rig::new(0), Rng::with_seed(0));
    let writer = rig.writer(&limited(64 << 20, 24));
    for seq in 1..=3000 {
        writer
            .append(&body([Record { time: START + seq, ..line(&noise(&mut rng, 4000)) }]))
            .unwrap();
    }
    let (size, all) = (3000 * 3400, Range::default);
    for (range, seq) in [
        (Range { from: Some(1700), ..all() }, 1700),
        (Range { since: Some(START + 2222), ..all() }, 2222),
        (Range { tail: Some(3), ..all() }, 2998),
    ] {
        let before = rig.machine.bytes_read();
        assert_eq!(seqs(&[take(&mut rig.scan(range, Filter::default())).unwrap()]), [seq]);
        assert!(rig.machine.bytes_read() - before < size / 25);
    }
}

#[test]
fn any_range_and_filter_select_what_their_definitions_say() {
    let event = Detail { kind: Kind::Event { reason: "note".into() }, fields: Vec::new() };
    for seed in 0..40 {
        let (rig, mut rng) = (Rig::new(seed), Rng::with_seed(seed));
        let writer = rig.writer(&WriterOptions::default());
        let mut all = Vec::new();
        for _ in 0..30 {
            let start = all.len();
            for _ in 0..rng.usize(1..6) {
                all.push(Record {
                    // Mostly rising, with repeats and steps back.
                    time: all.len() as i64 / 3 + rng.i64(-4..4),
                    source: rng.choice(["a", "b"]).unwrap(),
                    level: rng
                        .choice([None, None, Some(Level::Debug), Some(Level::Error)])
                        .unwrap(),
                    detail: (rng.u8(..5) == 0).then_some(&event),
                    ..line(rng.choice(["hay", "hay", "needle"]).unwrap())
                });
            }
            writer.append(&body(all[start..].iter().copied())).unwrap();
            rig.machine.advance(rng.i64(0..3 * HOUR));
        }

        for _ in 0..200 {
            let mut sometimes = |most: u64| (rng.u8(..3) == 0).then(|| rng.u64(..most));
            let (from, tail) = (sometimes(110), sometimes(12));
            let [since, until] = [(); 2].map(|()| sometimes(40).map(|time| time as i64));
            let level = sometimes(5).map(|index| Level::ALL[index as usize]);
            let (source, searching) = (sometimes(1).map(|_| "a"), sometimes(1).is_some());
            let passes = |record: &Record<'_>| {
                until.is_none_or(|until| record.time < until)
                    && level.is_none_or(|level| record.level.unwrap_or(Level::Info) >= level)
                    && source.is_none_or(|source| record.source == source)
                    && (!searching || record.text == b"needle")
            };
            let numbered =
                (1..).zip(&all).skip_while(|(_, r)| since.is_some_and(|since| r.time < since));
            let mut expected: Vec<_> =
                numbered.filter(|(seq, r)| Some(*seq) >= from && passes(r)).collect();
            let lines: Vec<_> =
                expected.iter().filter(|(_, r)| r.is_line()).map(|(seq, _)| *seq).collect();
            if let Some(skipped) = tail.and_then(|tail| lines.len().checked_sub(tail as usize)) {
                expected.retain(|(seq, _)| lines.get(skipped).is_some_and(|start| seq >= start));
            }

            let range = Range { from, since, tail, ..Range::default() };
            let sources = source.into_iter().map(String::from).collect();
            let pattern = grep("^ne+dle$").pattern.filter(|_| searching);
            let filter = Filter { until, level, sources, pattern, ..Filter::default() };
            let found = seqs(&drain(&mut rig.scan(range.clone(), filter)));
            let expected: Vec<_> = expected.iter().map(|(seq, _)| *seq).collect();
            assert_eq!(found, expected, "seed {seed}: {range:?} {until:?} {level:?}");
        }
    }
}

#[test]
fn a_search_judges_whole_lines_however_they_are_cut_and_wherever_it_resumes() {
    for seed in 0..300 {
        let (rig, mut rng) = (Rig::new(seed), Rng::with_seed(seed));
        let pattern = rng.choice(["ab{2}a", "^ab", "ba$", r"\bé+\b"]).unwrap();
        let regex = regex_automata::meta::Regex::new(pattern).unwrap();
        let writer = rig.writer(&WriterOptions::default());
        // Two sources, each with its line so far and that line's records.
        let (mut open, mut expected) = ([(); 2].map(|()| (String::new(), Vec::new())), Vec::new());
        for step in (0..40).rev() {
            let (text, parts) = &mut open[if step < 2 { step } else { rng.usize(..2) }];
            let long = "-".repeat(5000);
            let pieces = ["a", "b", "b", "é", " ", &long];
            let part: String =
                (0..rng.u8(..4)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let (partial, link) =
                (step >= 2 && rng.u8(..3) > 0, parts.last().copied().map(Link::Seq));
            parts.push(writer.append(&body([Record { partial, link, ..line(&part) }])).unwrap());
            text.push_str(&part);
            if !partial {
                let matched = regex.is_match(&std::mem::take(text));
                expected.extend(parts.drain(..).filter(|_| matched));
            }
        }
        expected.sort_unstable();

        assert_eq!(
            seqs(&drain(&mut rig.scan(Range::default(), grep(pattern)))),
            expected,
            "seed {seed}"
        );
        let (mut range, mut resumed) = (Range::default(), Vec::new());
        loop {
            let mut scan = rig.scan(range, grep(pattern));
            let Some(seen) = take(&mut scan) else { break };
            resumed.push(seen);
            range = resuming(scan.position());
        }
        assert_eq!(seqs(&resumed), expected, "seed {seed}");
    }
}

#[test]
fn context_is_the_lines_near_a_match_each_once() {
    for seed in 0..100 {
        let (rig, mut rng) = (Rig::new(seed), Rng::with_seed(seed));
        let writer = rig.writer(&WriterOptions::default());
        let hits: Vec<u64> = (1..=60).filter(|_| rng.u8(..8) == 0).collect();
        for seq in 1..=60 {
            writer.append(&body([line(if hits.contains(&seq) { "hit" } else { "miss" })])).unwrap();
        }
        let context = rng.usize(..5);
        let near = |seq: &u64| hits.iter().any(|hit| hit.abs_diff(*seq) <= context as u64);
        let found =
            seqs(&drain(&mut rig.scan(Range::default(), Filter { context, ..grep("hit") })));
        assert_eq!(found, (1..=60).filter(near).collect::<Vec<_>>(), "seed {seed}");
    }
}

#[test]
fn one_time_far_ahead_spoils_no_seek_once_retention_has_taken_it() {
    let (rig, mut rng) = (Rig::new(0), Rng::with_seed(0));
    let writer = rig.writer(&limited(1 << 20, 24));
    for seq in 1..=600 {
        let time = START + if seq == 1 { 999 * HOUR } else { seq };
        writer.append(&body([Record { time, ..line(&noise(&mut rng, 4000)) }])).unwrap();
    }
    let since = |time| rig.read(Range { since: Some(START + time), ..Range::default() });
    assert_eq!((since(599).len(), seqs(&since(599))), (2, vec![599, 600]));
    let first = rig.snapshot().first_seq;
    assert_eq!(since(first as i64).len() as u64, 601 - first);
    assert_eq!(since(first as i64 - 1)[0], Seen::Gap(GapReason::Retention, Some(first - 1)));
}
