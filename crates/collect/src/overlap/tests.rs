//! The resolver against a model source, whose lines are known by their index.

use fastrand::Rng;

use super::*;

const MILLI: Nanos = 1_000_000;
const SECOND: Nanos = 1000 * MILLI;

type Line = (Nanos, Fingerprint);

fn line(time: Nanos, text: u32) -> Line {
    (time, Fingerprint::new(time, &[&text.to_le_bytes()]))
}

fn marks(text: &str) -> Vec<Fingerprint> {
    text.bytes().map(|byte| line(0, byte.into()).1).collect()
}

/// Bursts of up to `burst` lines of a few texts in one millisecond, some stamped up to 41 ms back.
/// With `late_copies`, lines of earlier bursts come again.
fn source(rng: &mut Rng, len: usize, burst: usize, late_copies: bool) -> Vec<Line> {
    let (mut lines, mut now) = (Vec::new(), 0);
    while lines.len() < len {
        now += rng.i64(1..300) * MILLI;
        let late = if rng.bool() { rng.i64(0..=41) * MILLI } else { 0 };
        let time = now - late + lines.len() as Nanos;
        let texts = rng.u32(1..4);
        let most = if rng.u8(..8) == 0 { burst } else { 3 };
        for _ in 0..rng.usize(1..=most) {
            lines.push(line(time, rng.u32(..texts)));
        }
        if late_copies && rng.bool() {
            let copied = lines[lines.len().saturating_sub(rng.usize(1..4))];
            lines.push(line(now + 1, 9));
            lines.push(copied);
        }
    }
    lines
}

#[test]
fn polled_windows_give_each_line_once_and_one_gap_for_each_loss() {
    const SIZE: usize = 400;
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let lines: Vec<_> = source(&mut rng, 4000, 200, true).iter().map(|line| line.1).collect();
        let (mut stored, mut next, mut end) = (Window::default().to_bytes(), 0, rng.usize(1..SIZE));
        while end <= lines.len() {
            let start = end.saturating_sub(SIZE);
            let window = &lines[start..end];
            let fresh = Window::from_bytes(&stored).unwrap().resolve(window);
            let expected = Fresh { gap: start > next, from: next.saturating_sub(start) };
            assert_eq!(fresh, expected, "seed {seed}, window {start}..{end}");
            // A kill can leave the last lines of a window unstored.
            next = (end - rng.usize(..5)).max(start + fresh.from).max(1);
            stored = Window::after(&lines[start..next]).to_bytes();
            assert!(stored.len() < 100);
            end += if rng.u8(..20) == 0 { SIZE + 250 } else { rng.usize(..150) };
        }
    }
}

#[test]
fn windows_of_identical_lines_are_counted() {
    let new = |old: &str, new: &str| Window::after(&marks(old)).resolve(&marks(new));
    let from = |from| Fresh { gap: false, from };
    assert_eq!(new("xaaaaaa", "xaaaaaaaa"), from(7));
    assert_eq!(new("xyababab", "yabababa"), from(7));
    assert_eq!(new("abcd", "bcda"), from(3), "a late copy of a line that has just left");
    assert_eq!(new("aaaa", "aaaa"), from(4), "an unchanged window is quiet");
    assert_eq!(new("aaaaaaa", "aaaaabb"), from(5));
    assert_eq!(new("abcd", "defg"), from(1));
    assert_eq!(new("abcd", ""), from(0));
    assert_eq!(new("", "abcd"), from(0));
    assert_eq!(new("abcd", "efgh"), Fresh { gap: true, from: 0 });
    assert_eq!(new("abcd", "efdh"), Fresh { gap: true, from: 0 }, "a copy is not the place");
}

/// Offers the lines of `range` from `since` on. Notes accepted ones by index, and gaps as `None`.
fn read(
    reread: &mut Reread,
    lines: &[Line],
    range: std::ops::Range<usize>,
    since: Option<Nanos>,
    out: &mut Vec<Option<usize>>,
) {
    for index in range.filter(|&index| Some(lines[index].0) >= since) {
        match reread.offer(lines[index].0, lines[index].1) {
            Verdict::Old => {}
            Verdict::New => out.push(Some(index)),
            Verdict::NewAfterGap => out.extend([None, Some(index)]),
        }
    }
}

#[test]
fn reads_that_are_cut_killed_and_replayed_give_each_line_once() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let replays = if seed % 2 == 0 { Replays::Never } else { Replays::Unannounced };
        let lines = source(&mut rng, 3000, 300, replays == Replays::Never);
        let (mut reread, mut out) = (Reread::new(Occurrence::default(), replays), Vec::new());
        while out.len() < lines.len() {
            if rng.bool() {
                let stored = Occurrence::from_bytes(&reread.position().to_bytes()).unwrap();
                reread = Reread::new(stored, replays);
            }
            let since = reread.begin();
            assert!(since.is_none_or(|since| since % SECOND == 0));
            let end = (out.len() + rng.usize(..400)).saturating_sub(50).min(lines.len());
            read(&mut reread, &lines, 0..end, since, &mut out);
            // A replay of lines that all have one time looks like more of them.
            let first = lines.iter().find(|line| Some(line.0) >= since).map(|line| line.0);
            if replays == Replays::Unannounced
                && !reread.is_seeking()
                && first != reread.position().time()
            {
                read(&mut reread, &lines, 0..end, since, &mut out);
                read(&mut reread, &lines, 0..(end + 20).min(lines.len()), since, &mut out);
            }
        }
        assert!(out.into_iter().eq((0..lines.len()).map(Some)), "seed {seed}");
    }
}

#[test]
fn a_rotation_past_the_position_is_one_gap_and_what_is_skipped_lies_in_it() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let lines = source(&mut rng, 300, 3, false);
        let (mut reread, mut out) =
            (Reread::new(Occurrence::default(), Replays::Never), Vec::new());
        let (stop, front) = (rng.usize(1..100), rng.usize(105..150));
        read(&mut reread, &lines, 0..stop, None, &mut out);
        if rng.bool() {
            reread = Reread::new(reread.position(), Replays::Never);
        }
        for end in [front, 200, 200, 300] {
            let since = reread.begin();
            read(&mut reread, &lines, front..end, since, &mut out);
        }
        let resumed = out[stop + 1].unwrap();
        let expected = (0..stop).map(Some).chain([None]).chain((resumed..300).map(Some));
        assert!(out.into_iter().eq(expected), "seed {seed}");
        assert!(lines[front..resumed].iter().all(|line| line.0 <= lines[stop - 1].0 + 41 * MILLI));
    }
}

#[test]
fn a_gap_that_is_stored_is_not_asked_for_again() {
    let lines = [line(SECOND, 0), line(9 * SECOND, 1), line(20 * SECOND, 2)];
    let (mut reread, mut out) = (Reread::new(Occurrence::default(), Replays::Never), Vec::new());
    read(&mut reread, &lines, 0..1, None, &mut out);
    let mut reread = Reread::new(reread.position().after_gap(), Replays::Never);
    assert!(!reread.lose());
    read(&mut reread, &lines, 1..2, None, &mut out);
    reread.begin();
    read(&mut reread, &lines, 2..3, None, &mut out);
    assert_eq!(out, [Some(0), Some(1), None, Some(2)]);
}

#[test]
fn a_replay_of_more_than_is_remembered_is_skipped() {
    let lines: Vec<_> = (0..60_000).map(|n| line(n * 10_000 - n % 7 * 5 * MILLI, 0)).collect();
    let (mut reread, mut out) =
        (Reread::new(Occurrence::default(), Replays::Unannounced), Vec::new());
    read(&mut reread, &lines, 0..59_000, None, &mut out);
    read(&mut reread, &lines, 1000..60_000, None, &mut out);
    assert!(out.into_iter().eq((0..60_000).map(Some)));
}

#[test]
fn a_clock_that_is_set_back_during_a_read_costs_nothing_or_one_gap() {
    let times = (1000..2000).chain(1500..2100);
    let lines: Vec<_> = times.zip(0..).map(|(time, text)| line(time * SECOND, text)).collect();
    let follow = |replays| {
        let (mut reread, mut out) = (Reread::new(Occurrence::default(), replays), Vec::new());
        read(&mut reread, &lines, 0..1400, None, &mut out);
        let since = reread.begin();
        read(&mut reread, &lines, 0..1600, since, &mut out);
        out
    };
    assert!(follow(Replays::Never).into_iter().eq((0..1600).map(Some)));
    let out = follow(Replays::Unannounced);
    let expected = (0..1000).map(Some).chain([None]).chain((out[1001].unwrap()..1600).map(Some));
    assert!(out.into_iter().eq(expected));
}

#[test]
fn stored_positions_keep_their_form() {
    assert_eq!(Fingerprint::new(1, &[b"a", b"bc"]), Fingerprint(0x55c6_7c70_3fc1_1dd8));
    assert_ne!(Fingerprint::new(1, &[b"a", b"bc"]), Fingerprint::new(1, &[b"ab", b"c"]));
    let (window, position) =
        (Window::after(&marks("abc")).to_bytes(), Occurrence::default().to_bytes());
    assert_eq!((window.len(), position.len()), (33, 41));
    assert_eq!(Occurrence::from_bytes(&window), None);
    assert_eq!(Window::from_bytes(&position), None);
    assert_eq!(Window::from_bytes(&window[..20]), None);
    assert_eq!(Occurrence::from_bytes(&[]), None);
}

#[test]
fn tails_that_take_turns_give_each_line_once() {
    const SIZE: usize = 300;
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let lines: Vec<_> = source(&mut rng, 9000, 20, true).iter().map(|line| line.1).collect();
        let mut replicas = [0, 3000, 6000].map(|start| (&lines[start..start + 3000], 0));
        let mut stored = Windows::default().to_bytes();
        for _ in 0..60 {
            let (lines, next) = &mut replicas[rng.usize(..3)];
            let end = *next + rng.usize(10..50);
            let start = end.saturating_sub(SIZE);
            let windows = Windows::from_bytes(&stored).unwrap();
            let joined = windows.resolve(&lines[start..end]);
            let expected = (*next > 0).then(|| *next - start);
            assert_eq!(joined.map(|it| it.from), expected, "seed {seed}");
            stored = windows.after(joined.map(|it| it.window), &lines[start..end]).to_bytes();
            // Version 0.1.0 reads the latest window alone.
            let fresh = Window::from_bytes(&stored).unwrap().resolve(&lines[start..end]);
            assert_eq!(fresh, Fresh { gap: false, from: end - start });
            *next = end;
        }
    }
    let one = Window::after(&marks("abc")).to_bytes();
    assert_eq!(Windows::from_bytes(&one), Some(Windows::default().after(None, &marks("abc"))));
    assert_eq!(Windows::default().to_bytes(), Window::default().to_bytes());
}

#[test]
fn a_short_tail_gives_what_is_not_among_the_latest() {
    let told = |tails: &[&str]| {
        let (mut latest, mut told) = (Latest::default(), String::new());
        for tail in tails {
            latest = Latest::from_bytes(&latest.to_bytes()).unwrap();
            let unseen = latest.resolve(&marks(tail));
            told.extend(unseen.gap.then_some('_'));
            for ((letter, mark), is_new) in tail.chars().zip(marks(tail)).zip(unseen.is_new) {
                if is_new {
                    told.push(letter);
                    latest.push(mark);
                }
            }
        }
        told
    };
    assert_eq!(told(&["abc", "abc", "bcd", "cda"]), "abcda");
    assert_eq!(told(&["aab", "aab", "abaa"]), "aabaa");
    assert_eq!(told(&["abc", "xyz", "yzw"]), "abc_xyzw");
    assert_eq!(told(&["ab", "x", "abc", "abc", "xy"]), "ab_x_c_y", "two replicas");
    assert_eq!(told(&["ab", ""]), "ab_");
}
