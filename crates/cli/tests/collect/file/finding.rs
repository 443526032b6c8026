//! Which files are read, into which streams, and what is said when none can be.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, SystemTime};

use testkit::{Process, Sandbox, binary, skip};

use super::*;

#[test]
fn each_file_gets_a_stream_and_a_second_run_adds_only_what_is_new() {
    let sandbox = Sandbox::new();
    append(&sandbox, "a.log", "a1\n");
    append(&sandbox, "b.log", "b1\n");
    append(&sandbox, "other.txt", "no\n");
    once(&sandbox, &["*.log", "--label", "team=x"]);
    append(&sandbox, "a.log", "a2\n");
    // However it is spelt, it is the same file.
    symlink(".", sandbox.path("here")).unwrap();
    once(&sandbox, &["here/a.log", "./b.log"]);
    assert_eq!(streams(&sandbox), ["a.log", "b.log"]);
    assert_eq!([texts(&sandbox, "a.log"), texts(&sandbox, "b.log")], [&["a1", "a2"][..], &["b1"]]);
    let status = sandbox.status("a.log");
    assert_eq!(status["labels"]["team"], "x");
    assert!(status["labels"]["collected_from"].as_str().unwrap().ends_with("/a.log"));
}

#[test]
fn files_of_one_name_keep_a_stream_each() {
    let sandbox = Sandbox::new();
    append(&sandbox, "x/a.log", "x\n");
    append(&sandbox, "y/a.log", "y\n");
    once(&sandbox, &["y/a.log"]);
    once(&sandbox, &["x/a.log", "y/a.log"]);
    once(&sandbox, &["y/a.log", "x/a.log"]);
    let mut all: Vec<_> = streams(&sandbox).iter().map(|name| texts(&sandbox, name)).collect();
    all.sort();
    assert_eq!(all, [["x"], ["y"]]);
    assert_eq!(texts(&sandbox, "a.log"), ["y"]);
}

#[test]
fn into_one_stream_go_the_oldest_first_each_under_its_own_name() {
    let sandbox = Sandbox::new();
    for (name, age) in [("day-2026-03-05.log", 10), ("day-2026-03-04.log", 20), ("a.log", 5)] {
        append(&sandbox, name, format!("{age}\n"));
        let file = fs::File::open(sandbox.path(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
    }
    once(&sandbox, &["*.log", "--name", "s"]);
    assert_eq!(texts(&sandbox, "s"), ["20", "10", "5"]);
    assert_eq!(sandbox.logs(&["s", "--raw", "--source", "a.log"]), "5\n");
}

#[test]
fn files_and_directories_that_come_later_are_found() {
    let sandbox = Sandbox::new();
    let mut collector = follow(&sandbox, &["runs/**/*.log", "--name", "s"]);
    let notice = collector.stderr_lines().next().unwrap();
    assert!(notice.contains("no file matches runs/**/*.log; waiting"), "{notice}");
    append(&sandbox, "runs/a.log", "1\n");
    await_texts(&sandbox, "s", &["1"]);
    append(&sandbox, "runs/deep/er/b.log", "2\n");
    await_texts(&sandbox, "s", &["1", "2"]);
    fs::remove_dir_all(sandbox.path("runs")).unwrap();
    append(&sandbox, "runs/a.log", "3\n");
    await_texts(&sandbox, "s", &["1", "2", "3"]);
    append(&sandbox, "runs/a.log", "a prompt? ");
    await_texts(&sandbox, "s", &["1", "2", "3", "a prompt? "]);
    collector.terminate();
}

#[test]
fn old_rotated_files_are_read_only_if_they_match_and_new_ones_always() {
    let sandbox = Sandbox::new();
    append(&sandbox, "app.log.2", "1\n");
    append(&sandbox, "app.log.1", "2\n");
    append(&sandbox, "app.log", "3\n");
    assert!(sandbox.program("gzip").arg("app.log.2").status().unwrap().success());
    let collect = || {
        once(&sandbox, &["app.log", "--name", "live"]);
        once(&sandbox, &["app.log*", "--name", "all"]);
    };
    collect();
    append(&sandbox, "app.log", "4\n");
    let rotate = "mv app.log.2.gz app.log.4.gz; gzip <app.log.1 >app.log.3.gz; mv app.log app.log.2
                  gzip app.log.2; rm app.log.1; echo 5 >app.log.1; echo 6 >app.log";
    assert!(sandbox.program("sh").args(["-ec", rotate]).status().unwrap().success());
    collect();
    assert_eq!(texts(&sandbox, "live"), ["3", "4", "5", "6"]);
    assert_eq!(texts(&sandbox, "all"), ["1", "2", "3", "4", "5", "6"]);
}

#[test]
fn a_copy_that_is_asked_for_alone_is_read() {
    let sandbox = Sandbox::new();
    append(&sandbox, "app.log", "1\n");
    assert!(sandbox.program("gzip").args(["-k", "app.log"]).status().unwrap().success());
    append(&sandbox, "app.log", "2\n");
    once(&sandbox, &["app.log.gz", "--name", "copy"]);
    once(&sandbox, &["app.log*", "--name", "both"]);
    assert_eq!([texts(&sandbox, "copy"), texts(&sandbox, "both")], [&["1"][..], &["1", "2"]]);
}

#[test]
fn a_file_renamed_to_another_name_that_matches_is_not_read_again() {
    for new_name in ["app-2026-03-04T10-15-02.120.log", "old.log"] {
        let sandbox = Sandbox::new();
        append(&sandbox, "app.log", "1\n");
        once(&sandbox, &["*.log"]);
        append(&sandbox, "app.log", "2\n");
        rename(&sandbox, "app.log", new_name);
        append(&sandbox, "app.log", "3\n");
        let collector = follow(&sandbox, &["*.log"]);
        await_texts(&sandbox, "app.log", &["1", "2", "3"]);
        rename(&sandbox, "app.log", "later.log");
        append(&sandbox, "app.log", "4\n");
        append(&sandbox, "last.log", "5\n");
        await_texts(&sandbox, "app.log", &["1", "2", "3", "4"]);
        await_texts(&sandbox, "last.log", &["5"]);
        collector.terminate();
        once(&sandbox, &["*.log"]);
        assert_eq!(streams(&sandbox), ["app.log", "last.log"]);
        assert_eq!(texts(&sandbox, "app.log"), ["1", "2", "3", "4"]);
    }
}

#[test]
fn a_file_with_several_names_is_read_once_and_the_store_never() {
    let sandbox = Sandbox::new();
    append(&sandbox, "real.log", "1\n");
    symlink("real.log", sandbox.path("current")).unwrap();
    fs::hard_link(sandbox.path("real.log"), sandbox.path("twin.log")).unwrap();
    for _ in 0..2 {
        once(&sandbox, &["**", "--name", "s"]);
        assert_eq!(texts(&sandbox, "s"), ["1"]);
    }
}

#[test]
fn a_file_that_went_while_we_were_down_is_one_gap_and_then_forgotten() {
    let sandbox = Sandbox::new();
    append(&sandbox, "a.log", "a\n");
    append(&sandbox, "b.log", "");
    append(&sandbox, "theirs.txt", "");
    once(&sandbox, &["*.log", "theirs.txt", "--name", "s"]);
    fs::remove_file(sandbox.path("a.log")).unwrap();
    fs::remove_file(sandbox.path("theirs.txt")).unwrap();
    for _ in 0..2 {
        once(&sandbox, &["*.log", "--name", "s"]);
        assert_eq!(texts(&sandbox, "s"), ["a", "gap"]);
    }
}

#[test]
fn more_dated_files_than_a_checkpoint_holds_are_each_read_once() {
    let sandbox = Sandbox::new();
    let days = jiff::civil::date(2023, 1, 1).series(jiff::Span::new().days(1)).take(750);
    let mut days: Vec<_> = days.map(|day| day.to_string()).collect();
    days.iter().for_each(|day| append(&sandbox, &format!("app-{day}.log"), format!("{day}\n")));
    for line in ["today", "later"] {
        append(&sandbox, "app.log", format!("{line}\n"));
        days.push(line.into());
        once(&sandbox, &["*.log"]);
        once(&sandbox, &["app.log", "--name", "live"]);
        assert_eq!(streams(&sandbox), ["app.log", "live"]);
        assert_eq!(texts(&sandbox, "app.log"), days);
        assert_eq!(texts(&sandbox, "live"), days[750..]);
    }
}

#[test]
fn wrong_calls_say_what_to_do() {
    let sandbox = Sandbox::new();
    append(&sandbox, "logs/a[1].log", "1\n");
    for (args, code, advice) in [
        (&["logs"][..], 2, "give 'logs/*'"),
        (&["logs/[a"], 2, "is not a glob"),
        (&["/dev/null"], 2, "`tailspool record`"),
        (&["x.log", "--format", "xml"], 2, "use auto, text, cri or docker"),
        (&["x.log", "--name", "tailspool.audit"], 2, "tailspool."),
        (&["*.log"], 1, "no file matches *.log"),
        (&["logs/a[1].log", "typo.log", "--name", "s"], 1, "no file matches typo.log"),
    ] {
        let ran = try_once(&sandbox, args).exits(code);
        assert!(ran.stderr.contains(advice), "{args:?}: {}", ran.stderr);
    }
    assert_eq!(streams(&sandbox), ["s"]);
    assert_eq!(texts(&sandbox, "s"), ["1"]);
}

#[test]
fn a_file_that_may_not_be_read_is_named_and_holds_up_no_other() {
    let sandbox = Sandbox::new();
    append(&sandbox, "a.log", "a\n");
    append(&sandbox, "b.log", "b\n");
    let allow = |mode| fs::set_permissions(sandbox.path("a.log"), PermissionsExt::from_mode(mode));
    allow(0o000).unwrap();
    let mut command = sandbox.command(&[]);
    if rustix::process::geteuid().is_root() {
        // Root reads anything, unless it gives up that right.
        command = sandbox.program("setpriv");
        command.args(["--bounding-set=-dac_override,-dac_read_search", binary()]);
        if !sandbox
            .program("setpriv")
            .args(["--bounding-set=-dac_override", "true"])
            .status()
            .is_ok_and(|it| it.success())
        {
            return skip("setpriv, or a user other than root");
        }
    }
    let mut collector = Process::start(command.args(["collect", "file", "*.log", "--name", "s"]));
    let notice = collector.stderr_lines().next().unwrap();
    assert!(notice.contains("a.log: Permission denied"), "{notice}");
    await_texts(&sandbox, "s", &["b"]);
    allow(0o600).unwrap();
    await_texts(&sandbox, "s", &["b", "a"]);
    collector.terminate();
}
