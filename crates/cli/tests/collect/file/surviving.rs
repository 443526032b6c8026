//! Kills, a real rotator, a failing disk, few descriptors and a second collector.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use testkit::{Process, Sandbox, binary, skip, wait_until};

use super::*;

fn line(number: usize) -> String {
    format!(
        "line {number} {}",
        "x ".repeat(if number.is_multiple_of(97) { 20_000 } else { number % 50 })
    )
}

fn stored_lines(sandbox: &Sandbox) -> u64 {
    sandbox.status("s")["last_seq"].as_u64().unwrap_or(0)
}

#[test]
fn kills_during_a_flood_and_its_rotations_leave_each_line_once() {
    let sandbox = Sandbox::new();
    let (is_over, allowed) = (AtomicBool::new(false), AtomicUsize::new(0));
    let write = || {
        let (mut written, mut rotations) = (0, 0);
        while !is_over.load(Ordering::Relaxed) {
            if written >= allowed.load(Ordering::Relaxed) {
                std::thread::sleep(std::time::Duration::from_millis(1));
                continue;
            }
            for text in (written..written + 100).map(line) {
                let pieces = text.as_bytes().chunks(16_384);
                let last = pieces.len() - 1;
                for (index, piece) in pieces.enumerate() {
                    let head = format!(
                        "2026-03-04T10:15:04Z stdout {} ",
                        ["P", "F"][usize::from(index == last)]
                    );
                    append(&sandbox, "0.log", [head.as_bytes(), piece, b"\n"].concat());
                    // In the middle of a line, as the kubelet may.
                    if index == 1 && written % 700 == 0 {
                        rotations += 1;
                        rename(&sandbox, "0.log", &format!("0.log.20260304-{rotations:06}"));
                        let older = format!("0.log.20260304-{:06}", rotations - 1);
                        assert!(
                            rotations == 1
                                || sandbox.program("gzip").arg(older).status().unwrap().success()
                        );
                    }
                }
            }
            written += 100;
        }
        written
    };
    let args = ["0.log*", "--name", "s"];
    let written = std::thread::scope(|scope| {
        let writer = scope.spawn(write);
        let kills = std::panic::catch_unwind(|| {
            for _ in 0..12 {
                let before = stored_lines(&sandbox);
                allowed.fetch_add(1500, Ordering::Relaxed);
                let _killed_when_dropped = follow(&sandbox, &args);
                wait_until("more lines", || {
                    allowed.fetch_add(100, Ordering::Relaxed);
                    stored_lines(&sandbox) > before
                });
            }
        });
        is_over.store(true, Ordering::Relaxed);
        kills.unwrap();
        writer.join().unwrap()
    });
    once(&sandbox, &args);
    let stored = sandbox.logs(&["s", "--raw"]);
    let wrong = stored.lines().enumerate().find(|(number, text)| *text != line(*number));
    assert_eq!(wrong.map(|(number, text)| (number, &text[..text.len().min(30)])), None);
    assert_eq!(stored.lines().count(), written);
    assert!(!texts(&sandbox, "s").contains(&"gap".into()));
}

#[test]
fn logrotate_loses_nothing_by_renaming_and_its_truncation_is_a_gap() {
    for (options, between) in [("create", None), ("copytruncate", Some("gap"))] {
        let sandbox = Sandbox::new();
        let log = sandbox.path("app.log").display().to_string();
        append(&sandbox, "conf", format!("{log} {{\nrotate 2\ncompress\n{options}\n}}\n"));
        append(&sandbox, "app.log", "");
        let mut expected = Vec::new();
        let mut collector = None;
        for (round, [first, second]) in
            [["a", "b"], ["c", "d"], ["e", "f"], ["g", "h"]].iter().enumerate()
        {
            collector.get_or_insert_with(|| follow(&sandbox, &["app.log"]));
            append(&sandbox, "app.log", format!("{first}\n"));
            expected.push(*first);
            await_texts(&sandbox, "app.log", &expected);
            collector.take_if(|_| round % 2 == 1);
            append(&sandbox, "app.log", format!("{second}\n"));
            match sandbox.program("logrotate").args(["-f", "-s", "state", "conf"]).status() {
                Ok(status) => assert!(status.success()),
                Err(_) => return skip("logrotate"),
            }
            expected.extend([*second].into_iter().chain(between));
        }
        once(&sandbox, &["app.log"]);
        assert_eq!(texts(&sandbox, "app.log"), expected);
    }
}

#[test]
fn while_the_store_cannot_be_written_it_waits_and_drops_nothing() {
    let sandbox = Sandbox::new();
    append(&sandbox, "f", "first\n");
    let mut collector = follow(&sandbox, &["f"]);
    await_texts(&sandbox, "f", &["first"]);
    let pid = Some(Pid::from_child(&collector.child));
    let limit = |current| prlimit(pid, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    limit(Some(1));
    let lines: Vec<_> = (1..90).map(line).collect();
    append(&sandbox, "f", lines.join("\n") + "\n");
    let mut notices = collector.stderr_lines();
    let notice = notices.next().unwrap();
    assert!(notice.contains("cannot record to f") && notice.contains("is paused"), "{notice}");
    fs::remove_file(sandbox.path("f")).unwrap();
    limit(None);
    let expected: Vec<_> = ["first"].into_iter().chain(lines.iter().map(String::as_str)).collect();
    await_texts(&sandbox, "f", &expected);
    collector.terminate();
    assert_eq!(notices.next(), None);
}

#[test]
fn a_second_collector_of_a_file_is_refused_unless_it_has_another_stream() {
    let sandbox = Sandbox::new();
    append(&sandbox, "f", "1\n");
    let first = follow(&sandbox, &["f"]);
    await_texts(&sandbox, "f", &["1"]);
    let refused = try_once(&sandbox, &["f"]).exits(1).stderr;
    assert!(refused.contains("another collector is already reading"), "{refused}");
    once(&sandbox, &["f", "--name", "other"]);
    drop(first);
    once(&sandbox, &["f"]);
    assert_eq!([texts(&sandbox, "f"), texts(&sandbox, "other")], [["1"], ["1"]]);
}

#[test]
fn there_may_be_more_files_than_descriptors() {
    let sandbox = Sandbox::new();
    let names: Vec<_> = (0..150).map(|number| format!("logs/{number}.log")).collect();
    let write = |text: &str| names.iter().for_each(|name| append(&sandbox, name, text));
    write("1\n");
    let script = ["-c", "ulimit -n 100; exec \"$0\" collect file 'logs/*' --name s", binary()];
    let mut collector = Process::start(sandbox.program("sh").args(script));
    let notices = collector.stderr_lines();
    wait_until("the first lines", || stored_lines(&sandbox) == 150);
    write("2\n");
    names.iter().for_each(|name| rename(&sandbox, name, &format!("{name}.1")));
    write("3\n");
    wait_until("all lines", || stored_lines(&sandbox) >= 450);
    collector.terminate();
    assert_eq!(notices.collect::<Vec<_>>(), [""; 0]);
    let records = sandbox.records(&["s"]);
    for name in &names {
        let own = records.iter().filter(|record| record["source"] == name["logs/".len()..]);
        assert!(own.map(|record| &record["text"]).eq(["1", "2", "3"]), "{name}");
    }
}
