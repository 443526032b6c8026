use bollard::container::LogOutput;
use fastrand::Rng;

use super::super::frames::split;
use super::*;

fn offer(lines: &mut Lines, message: &LogOutput) {
    split(message, lines.has_tty).unwrap().iter().for_each(|frame| lines.offer(frame));
}

fn text(item: &Item) -> String {
    format!("{} {}", item.source, String::from_utf8_lossy(&item.text))
}

#[test]
fn interleaved_fragments_give_each_line_once_wherever_a_kill_falls() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (mut messages, mut expected) = (Vec::new(), Vec::new());
        let mut open = [String::new(), String::new()];
        for n in 0..60 {
            let (source, piece, ends) = (rng.usize(..2), ["a", "b"][rng.usize(..2)], rng.bool());
            let newline = if ends { "\n" } else { "" };
            let message = format!("2026-01-01T00:00:{:02}Z {piece}{newline}", n / 10).into();
            messages.push(match source {
                0 => LogOutput::StdOut { message },
                _ => LogOutput::StdErr { message },
            });
            open[source].push_str(piece);
            if ends {
                expected.push(format!("{} {}", SOURCES[source], std::mem::take(&mut open[source])));
            }
        }
        let (mut position, mut stored) = (LinePosition::default(), Vec::new());
        for end in (0..8).map(|_| rng.usize(..60)).chain([60]).collect::<Vec<_>>() {
            let mut lines = Lines::new(position);
            lines.begin();
            messages[..end].iter().for_each(|message| offer(&mut lines, message));
            let kept = if end == 60 { lines.ready.len() } else { rng.usize(..=lines.ready.len()) };
            position = lines.ready.get(kept).map_or(lines.position(), |(_, before)| *before);
            stored.extend(lines.ready[..kept].iter().map(|(item, _)| text(item)));
        }
        assert_eq!(stored, expected, "seed {seed}");
    }
}

#[test]
fn on_a_tty_the_daemons_stamps_go_and_the_containers_stay() {
    let (now, earlier) = ("2026-01-01T00:00:05Z ", "2026-01-01T00:00:04Z ");
    let full = "-".repeat(FULL);
    const FULL: usize = 4095;
    for (sent, kept) in [
        (format!("{full}{now}rest"), format!("{full}rest")),
        (format!("hal{now}ves"), "halves".into()),
        (format!("{now}began"), format!("{now}began")),
        (format!("[info] {now}ready"), format!("[info] {now}ready")),
        (format!("was{earlier}then"), format!("was{earlier}then")),
        ("T 2026-99-01T00:00:05Z 2026-01-01T".into(), "T 2026-99-01T00:00:05Z 2026-01-01T".into()),
    ] {
        let mut lines = Lines::new(LinePosition::default());
        lines.has_tty = true;
        offer(&mut lines, &LogOutput::Console { message: format!("{now}{sent}\r\n").into() });
        let texts: Vec<_> = lines.ready.iter().map(|(item, _)| text(item)).collect();
        assert_eq!(texts, [format!("stdout {kept}")]);
    }
}

#[test]
fn a_line_without_end_is_stored_as_it_comes() {
    let mut lines = Lines::new(LinePosition::default());
    let message = format!("2026-01-01T00:00:05Z {}", "x".repeat(FRAGMENT_BYTES)).into();
    let message = LogOutput::StdOut { message };
    (0..130).for_each(|_| offer(&mut lines, &message));
    lines.cut();
    let parts: Vec<_> =
        lines.ready.iter().map(|(item, _)| (item.text.len(), item.ending)).collect();
    let goes_on = (MOST_OPEN_BYTES, Ending::GoesOn);
    assert_eq!(parts, [goes_on, goes_on, (2 * FRAGMENT_BYTES, Ending::Cut)]);
}

#[test]
fn the_daemons_complaint_is_no_line() {
    let complaint = LogOutput::Console { message: "Error grabbing logs: EOF\n".into() };
    assert_eq!((split(&complaint, true), split(&complaint, false)), (None, None));
}
