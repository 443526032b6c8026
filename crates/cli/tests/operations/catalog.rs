//! Questions across runs where the catalog cannot be written, and from many processes at once.

use std::path::Path;

use testkit::{Sandbox, output_of, skip};

const RUN: &str = "tailspool run --quiet --no-attach --name";

#[test]
fn a_full_disk_and_a_read_only_store_still_answer() {
    let sandbox = Sandbox::new();
    let in_namespace = |script: &str| {
        let script = format!("mkdir -p store && mount -t tmpfs -o size=48m none store && {script}");
        output_of(sandbox.program("unshare").args(["-rm", "sh", "-ec", &script]), b"")
    };
    if !in_namespace("true").status.success() {
        return skip("user and mount namespaces");
    }
    let ran = in_namespace(&format!(
        "ask() {{ tailspool search needle --json | wc -l; tailspool runs --json | wc -l; }}
         {RUN} a -- echo needle; ask; test -d store/catalog
         {RUN} b -- echo needle; cat /dev/zero > store/filler 2> /dev/null || true; ask
         rm store/filler; {RUN} c -- echo needle; mount -o remount,ro,bind store; ask"
    ));
    // The word is in each run's arguments and in its output.
    assert_eq!(String::from_utf8_lossy(&ran.exits(0).stdout), "2\n1\n4\n2\n6\n3\n");
}

#[test]
fn processes_that_index_at_once_or_are_killed_leave_right_answers() {
    let sandbox = Sandbox::new();
    for stream in 0..12 {
        let lines = String::from_iter((0..2000).map(|nth| format!("line {nth} of s{stream}\n")));
        sandbox.record(&[&format!("s{stream}")], lines);
    }
    let ask = || sandbox.spawn(&["search", "line 1999", "--json"]);
    let mut askers = Vec::from_iter(std::iter::repeat_with(ask).take(6));
    // Dropping a process kills it.
    askers.truncate(4);
    for asker in &mut askers {
        let stdout = asker.child.stdout.take().unwrap();
        assert_eq!(std::io::read_to_string(stdout).unwrap().lines().count(), 12);
    }
    assert_eq!(sandbox.call(&["search", "of s7", "--json"]).exits(0).json().len(), 2000);
}

#[test]
fn a_long_first_indexing_shows_its_progress_and_the_next_question_none() {
    if !["/usr/bin/faketime", "/usr/bin/script"].iter().all(|path| Path::new(path).exists()) {
        return skip("faketime and script");
    }
    // Each look at the clock takes four seconds.
    let call = "faketime -f '@2026-01-01 00:00:00 i4' tailspool search needle >out";
    for (program, args, sign) in [
        ("script", &["-qec", call, "/dev/null"][..], "indexing ["),
        ("sh", &["-c", call], "tailspool: indexing, "),
    ] {
        let sandbox = Sandbox::new();
        sandbox.record(&["s"], "line\n".repeat(20_000) + "needle\n");
        let shown = || {
            let ran = output_of(sandbox.program(program).env("TERM", "xterm").args(args), b"");
            let ran = ran.exits(0);
            assert!(std::fs::read_to_string(sandbox.path("out")).unwrap().contains("needle"));
            format!("{}{}", ran.text(), ran.stderr)
        };
        let (first, second) = (shown(), shown());
        assert!(first.contains(sign) && !second.contains("indexing"), "{first:?} {second:?}");
    }
}
