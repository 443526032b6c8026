//! Text files, from `ship --files` and `run --log-dir`.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::process::Signal;
use tailspool::{Client, Level, NewRecord};
use testkit::{Process, Sandbox, fake_token, output_of, wait_until};

use crate::rig::{files_in, isolated, lines_in};

/// 2020-01-01, 00:00 UTC.
const NEW_YEAR: Duration = Duration::from_secs(1_577_836_800);
const DAY: Duration = Duration::from_secs(86_400);

#[track_caller]
fn ship(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    output_of(sandbox.command(&["ship", "s", "--files", "logs"]).args(flags), b"").exits(0);
    lines_in(&sandbox.path("logs"))
}

fn append(sandbox: &Sandbox, records: &[NewRecord]) {
    Client::local(sandbox.path("store")).append("s", records).unwrap();
}

fn padded_lines(count: usize) -> String {
    (1..=count).map(|number| format!("{number} {}\n", "x".repeat(90))).collect()
}

#[track_caller]
fn assert_numbered(lines: &[String], count: usize) {
    let texts = lines.iter().filter_map(|line| line.strip_prefix("-     stdin: "));
    assert!(texts.eq(padded_lines(count).lines()), "{} lines", lines.len());
}

#[test]
fn the_example_in_the_docs() {
    let docs = include_str!("../../../../docs/reference/text-files.md");
    let example = docs.split("```console\n").nth(1).unwrap().split("```").next().unwrap();
    let script = Vec::from_iter(example.lines().filter_map(|line| line.strip_prefix("$ ")));
    let sandbox = Sandbox::new();
    let ran = output_of(sandbox.program("sh").args(["-ec", &script.join("\n")]), b"").exits(0);
    let shown = example.lines().last().unwrap();
    assert_eq!(ran.text().trim_end().split_at(27).1, shown.split_at(27).1);
    assert_eq!(ran.stderr, "");
}

#[test]
fn run_writes_masked_lines_while_it_runs_and_the_rest_at_its_end() {
    let sandbox = Sandbox::new();
    let logs = sandbox.path("deep/logs");
    let mut command = sandbox.command(&["run", "--name", "s", "--", "sh", "-c", "cat; exit 3"]);
    let mut run = Process::start(command.env("TAILSPOOL_LOG_DIR", &logs));
    run.write(format!("\x1b[31mred\x1b[0m {}\nprompt> ", fake_token(1)));
    wait_until("the prompt", || lines_in(&logs).iter().any(|line| line.contains("prompt>")));
    run.write("answer\n");
    assert_eq!(run.finish().code(), Some(3));

    let lines = lines_in(&logs);
    assert!(lines[0].starts_with("INFO  supervisor: [started] "), "{lines:?}");
    assert_eq!(lines[1], "-     stdout: red [redacted:github]");
    // Midnight may have come between its parts.
    assert!(lines[2] == "-     stdout: prompt> answer" || files_in(&logs).len() == 2, "{lines:?}");
    assert!(lines.last().unwrap().starts_with("ERROR supervisor: [exited] exit status 3 "));
    let file = logs.join(&files_in(&logs)[0]);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_failing_or_stuck_directory_is_not_in_the_way_and_is_caught_up_later() {
    let sandbox = Sandbox::new();
    let run = || {
        let args = ["run", "--name", "s", "--log-dir", "logs", "--", "sh", "-c", "echo hi; exit 7"];
        let ran = sandbox.call(&args).exits(7);
        assert_eq!(ran.text(), "hi\n");
        ran.stderr
    };
    fs::write(sandbox.path("logs"), "").unwrap();
    let notice = run();
    assert!(notice.lines().count() == 1 && notice.contains("cannot create"), "{notice}");

    fs::remove_file(sandbox.path("logs")).unwrap();
    fs::create_dir(sandbox.path("logs")).unwrap();
    let bookmark = File::create(sandbox.path("logs/.s.tailspool")).unwrap();
    bookmark.lock().unwrap();
    let notice = run();
    assert!(notice.lines().count() == 1 && notice.contains("writing them timed out"), "{notice}");

    bookmark.unlock().unwrap();
    assert_eq!(ship(&sandbox, &[]).iter().filter(|line| line.ends_with("stdout: hi")).count(), 2);
}

#[test]
fn files_turn_at_midnight_utc_and_never_back() {
    isolated(|sandbox| {
        let at = |text, time| NewRecord::line(text).time(UNIX_EPOCH + time);
        let just_before = NEW_YEAR - Duration::from_micros(1);
        append(sandbox, &[at("old", just_before), at("new", NEW_YEAR), at("late", just_before)]);
        let mut command = sandbox.command(&["ship", "s", "--files", "logs"]);
        output_of(command.env("TZ", "NZST-12"), b"").exits(0);
        let read = |name| fs::read_to_string(sandbox.path("logs").join(name)).unwrap();
        assert_eq!(read("s.2019-12-31.log"), "2019-12-31T23:59:59.999999Z -     -: old\n");

        append(sandbox, &[at("later", just_before), at("next", NEW_YEAR + DAY)]);
        append(sandbox, &[NewRecord::line("future").time(SystemTime::now() + 400 * DAY)]);
        assert_eq!(ship(sandbox, &[]).len(), 5);
        let [first, second, today] = &files_in(&sandbox.path("logs"))[..] else { panic!() };
        assert_eq!([first, second], ["s.2020-01-01.log", "s.2020-01-02.log"]);
        assert_eq!(read("s.2020-01-01.log").lines().count(), 3);
        assert!(today[2..12] <= jiff::Timestamp::now().to_string()[..10], "{today}");
    });
}

#[test]
fn files_turn_by_size_and_sort_in_order() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], padded_lines(30_000));
    assert_numbered(&ship(&sandbox, &["--max-file-size", "1MiB", "--max-files", "9"]), 30_000);
    let logs = sandbox.path("logs");
    let sizes = |names: Vec<String>| names.into_iter().map(|name| logs.join(name).metadata());
    assert!(files_in(&logs).len() >= 4);
    assert!(sizes(files_in(&logs)).all(|file| file.unwrap().len() <= 1 << 20));

    sandbox.record(&["s"], "more\n");
    assert_eq!(ship(&sandbox, &["--max-files", "2"]).last().unwrap(), "-     stdin: more");
    assert_eq!(files_in(&logs).len(), 2);
}

#[test]
fn only_files_of_its_own_naming_are_deleted() {
    let sandbox = Sandbox::new();
    let logs = sandbox.path("logs");
    fs::create_dir_all(logs.join("s.2001-01-01.log")).unwrap();
    let mut foreign = vec![
        "s.log",
        "s.2001-01-03.log.gz",
        "s.2001-13-03.log",
        "s.20010103.log",
        "s.2001-01-03.1.log",
        "s.2001-01-03.old.log",
        "s.x.2001-01-03.log",
        "ss.2001-01-03.log",
        "s.2001-01-03.2001-01-04.log",
    ];
    let own =
        ["s.2002-01-01.log", "s.2002-01-02.999.log", "s.2002-01-02.1000.log", "s.2002-01-02.log"];
    foreign.iter().chain(&own).for_each(|name| fs::write(logs.join(name), "").unwrap());
    symlink("s.log", logs.join("s.2001-01-02.log")).unwrap();
    foreign.extend(["s.2001-01-01.log", "s.2001-01-02.log"]);

    sandbox.record(&["s"], "x\n");
    ship(&sandbox, &[]);
    let mut left = files_in(&logs);
    assert!(foreign.iter().all(|name| left.iter().any(|left| left == name)), "{left:?}");
    left.retain(|name| !foreign.contains(&name.as_str()));
    assert!(left.len() == 3 && left[..2] == own[2..], "{left:?}");
}

#[test]
fn a_link_or_a_damaged_bookmark_is_refused_and_left_alone() {
    isolated(|sandbox| {
        append(sandbox, &[NewRecord::line("x").time(UNIX_EPOCH + NEW_YEAR)]);
        fs::create_dir(sandbox.path("logs")).unwrap();
        fs::write(sandbox.path("other"), "kept").unwrap();
        symlink("../other", sandbox.path("logs/s.2020-01-01.log")).unwrap();
        let failure = || sandbox.call(&["ship", "s", "--files", "logs"]).exits(1).stderr;
        assert!(failure().contains("s.2020-01-01.log is not a regular file"));
        assert_eq!(fs::read_to_string(sandbox.path("other")).unwrap(), "kept");

        fs::write(sandbox.path("logs/.s.tailspool"), "tailspool-text-files 2 x\n").unwrap();
        assert!(failure().contains("from a newer tailspool"));
    });
}

#[test]
fn recorded_text_cannot_pass_for_another_line() {
    isolated(|sandbox| {
        let text = &b"one\n2020-01-01T00:00:00.000000Z GAP   x\n\x1b]0;title\x07a\xffb"[..];
        let odd = NewRecord::line(text).source("a\nb").level(Level::Warn).field("k", "v\nw");
        let wide = NewRecord::line("\x1b[256Cx".repeat(9000));
        append(sandbox, &[odd, NewRecord::line("y".repeat(200_000)).field("k", 1), wide]);
        let lines = ship(sandbox, &[]);
        let expected = [
            r#"WARN  "a\nb": one k="v\nw""#,
            r#"WARN  "a\nb": 2020-01-01T00:00:00.000000Z GAP   x"#,
            r#"WARN  "a\nb": a?b"#,
        ];
        assert_eq!(lines[..3], expected);
        assert!(lines[3] == format!("-     -: k=1 {}", "y".repeat(200_000)));
        assert!(lines.len() == 5 && lines[4].len() < 1 << 20);
    });
}

#[test]
fn what_was_missed_is_a_line() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s", "--max-size", "1MiB"], "first\n");
    ship(&sandbox, &[]);
    let mut rng = fastrand::Rng::with_seed(1);
    let line = |_| String::from_iter((0..999).map(|_| rng.digit(16))) + "\n";
    sandbox.record(&["s"], String::from_iter((0..4000).map(line)));
    let lines = ship(&sandbox, &[]);
    let lost = tailspool_common::grouped(4000 - (lines.len() as u64 - 2));
    assert_eq!(lines[1], format!("GAP   retention: {lost} records were removed by retention"));

    sandbox.call(&["rm", "s"]).exits(0);
    sandbox.record(&["s"], "anew\n");
    let later = ship(&sandbox, &[]).split_off(lines.len());
    assert!(later[0].starts_with("GAP   replaced: ") && later[1..] == ["-     stdin: anew"]);
}

#[test]
fn each_record_is_written_once_through_kills_and_rivals() {
    let (sandbox, count) = (Sandbox::new(), 100_000);
    let logs = sandbox.path("logs");
    sandbox.record(&["s"], padded_lines(count));
    let flags = ["--max-file-size", "1MiB", "--max-files", "99"];
    let follow = || sandbox.spawn(&[&["ship", "s", "--files", "logs", "-f"][..], &flags].concat());
    let written = || -> u64 {
        let files = files_in(&logs).into_iter().filter_map(|name| logs.join(name).metadata().ok());
        files.map(|file| file.len()).sum()
    };
    for step in 1..=8 {
        let _killed = [follow(), follow()];
        wait_until("more lines", || written() > step * 1_300_000);
    }
    assert_numbered(&ship(&sandbox, &flags), count);
    assert_numbered(&ship(&sandbox, &flags), count);
}

#[test]
fn a_write_that_failed_midway_is_cut_off_and_done_again() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], padded_lines(3000));
    let limited = "trap '' XFSZ; ulimit -f 201; exec tailspool ship s --files logs";
    let ran = output_of(sandbox.program("sh").args(["-c", limited]), b"").exits(1);
    assert!(ran.stderr.contains("File too large"), "{}", ran.stderr);
    assert!(!lines_in(&sandbox.path("logs")).is_empty());
    assert_numbered(&ship(&sandbox, &[]), 3000);
}

#[test]
fn following_takes_in_new_streams_and_survives_the_deletion_of_its_files() {
    let sandbox = Sandbox::new();
    let logs = sandbox.path("logs");
    sandbox.record(&["a"], "one\n");
    let mut ship = sandbox.spawn(&["ship", "--all", "-f", "--files", "logs"]);
    wait_until("the first line", || lines_in(&logs) == ["-     stdin: one"]);
    fs::remove_file(logs.join(&files_in(&logs)[0])).unwrap();
    sandbox.record(&["a"], "two\n");
    sandbox.record(&["b"], "three\n");
    wait_until("both lines", || lines_in(&logs) == ["-     stdin: two", "-     stdin: three"]);
    ship.signal(Signal::TERM);
    ship.finish();
}

#[test]
fn wrong_calls_are_refused() {
    let sandbox = Sandbox::new();
    for (args, code, words) in [
        (&["ship", "s", "--files", "logs"][..], 1, "no such stream"),
        (&["ship", "s", "--files", "logs", "--max-files", "0"], 2, "--max-files"),
        (&["ship", "s", "--files", "logs", "--max-file-size", "9"], 2, "1MiB"),
        (&["ship", "s", "--to", "unused", "--files", "logs"], 2, "cannot be used with"),
        (&["ship", "s"], 2, "--files"),
        (&["run", "--max-files", "2", "--", "true"], 0, "no effect without --log-dir"),
    ] {
        let ran = sandbox.call(args).exits(code);
        assert!(ran.stderr.contains(words), "{}", ran.stderr);
    }
    let unset = output_of(sandbox.command(&["run", "true"]).env("TAILSPOOL_LOG_DIR", ""), b"");
    unset.exits(0);
    assert_eq!(files_in(&sandbox.path("")), ["store"]);
}
