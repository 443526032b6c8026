//! A disk that is full, unwritable or stuck never gets in the child's way, and the loss is counted.

use std::fs::{self};

use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use serde_json::Value;
use testkit::{LineReader, Process, Sandbox, output_of, skip, wait_until};

use super::{account_for, gaps, numbered_noise};

/// Far more than the recorder's queue holds.
const FLOOD: u64 = 60_000;

/// A recorded `cat`, which exits 7.
struct Cat<'a> {
    sandbox: &'a Sandbox,
    run: Process,
    echoed: LineReader,
    sent: u64,
}

impl<'a> Cat<'a> {
    fn start(sandbox: &'a Sandbox) -> Self {
        let mut run = sandbox.spawn(&["run", "--name", "s", "--", "sh", "-c", "cat; exit 7"]);
        Self { sandbox, echoed: run.stdout_lines(), run, sent: 0 }
    }

    /// Returns once the lines have passed through, intact.
    fn send(&mut self, count: u64) {
        let text = numbered_noise(self.sent + 1..=self.sent + count);
        self.run.write(&text);
        assert!(text.lines().eq(self.echoed.by_ref().take(count as usize)));
        self.sent += count;
    }

    fn await_recorded(&self, pattern: &str) {
        let found =
            || self.sandbox.call(&["logs", "s", "--json", "-n", "1"]).text().contains(pattern);
        wait_until(pattern, found);
    }

    fn limit_file_size(&self, bytes: Option<u64>) {
        let limit = Rlimit { current: bytes, maximum: None };
        prlimit(Some(Pid::from_child(&self.run.child)), Resource::Fsize, limit).unwrap();
    }

    /// Returns how many records the stream says were lost.
    fn finish(mut self, cause: &str) -> u64 {
        assert_eq!(self.run.finish().code(), Some(7));
        let notices: Vec<_> = self.run.stderr_lines().collect();
        assert!(notices.len() == 1 && notices[0].contains(cause), "{notices:?}");
        let records = self.sandbox.records(&["s"]);
        let [("overflow", Some(lost))] = gaps(&records)[..] else { panic!("{:?}", gaps(&records)) };
        check_totals(&records, self.sent, lost);
        lost
    }
}

/// Each line and the two events are either there or counted.
fn check_totals(records: &[Value], lines: u64, lost: u64) {
    // A busy machine can pause a line for long enough to split it, on either side of the gap.
    let kept =
        records.iter().filter(|record| record["kind"] != "gap" && record["partial"].is_null());
    let total = kept.count() as u64 + lost;
    assert!(
        lost > 0 && (lines + 2..lines + 12).contains(&total),
        "{lost} lost, {total} of {lines}"
    );
    account_for(records);
}

/// Trouble begins after ten lines and ends before the last ten.
fn trouble_midway<T>(cause: &str, begin: impl Fn(&Cat<'_>) -> T, end: impl Fn(&Cat<'_>, T)) {
    let sandbox = Sandbox::new();
    let mut cat = Cat::start(&sandbox);
    cat.send(10);
    cat.await_recorded("\"10 ");
    let trouble = begin(&cat);
    cat.send(FLOOD);
    end(&cat, trouble);
    cat.await_recorded("overflow");
    cat.send(10);
    cat.finish(cause);
    assert!(sandbox.logs(&["s", "--raw"]).ends_with(&numbered_noise(FLOOD + 11..=FLOOD + 20)));
    assert_eq!(sandbox.status("s")["exit_code"], 7);
    sandbox.call(&["verify"]).exits(0);
}

#[test]
fn writes_that_fail_midway_are_counted_when_they_work_again() {
    trouble_midway(
        "File too large",
        |cat| cat.limit_file_size(Some(4096)),
        |cat, ()| cat.limit_file_size(None),
    );
}

#[test]
fn a_stopped_process_that_holds_the_append_lock_is_the_same() {
    let begin = |cat: &Cat<'_>| {
        // The lock is the open file's, so the stopped process keeps it once ours is closed.
        let mut holder = cat.sandbox.program("sleep");
        let holder = Process {
            child: holder.arg("600").stdin(cat.sandbox.hold_append_lock("s")).spawn().unwrap(),
        };
        holder.signal(Signal::STOP);
        holder
    };
    trouble_midway("cannot record to s", begin, |_, holder| drop(holder));
}

#[test]
fn a_store_that_is_unwritable_at_the_start_is_used_once_it_can_be() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("store"), "a file in its place").unwrap();
    let mut cat = Cat::start(&sandbox);
    cat.send(FLOOD);
    fs::remove_file(sandbox.path("store")).unwrap();
    cat.await_recorded("overflow");
    cat.finish("store");
}

#[test]
fn a_run_that_ends_before_the_trouble_does_still_leaves_its_count() {
    for stuck in [false, true] {
        let sandbox = Sandbox::new();
        let mut cat = Cat::start(&sandbox);
        cat.send(1);
        cat.await_recorded("\"1 ");
        let lock = stuck.then(|| sandbox.hold_append_lock("s"));
        if !stuck {
            cat.limit_file_size(Some(1024));
        }
        cat.send(FLOOD);
        let lost = cat.finish("cannot record to s");
        drop(lock);

        sandbox.record(&["s"], "next\n");
        let records = sandbox.records(&["s"]);
        assert_eq!(gaps(&records), [("overflow", Some(lost))]);
        assert!(records[records.len() - 2]["seq"].is_u64());
    }
}

#[test]
fn a_file_system_that_really_fills_is_survived() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("store")).unwrap();
    let in_namespace = |script| {
        let script = format!("mount -t tmpfs -o size=16m none store && {script}");
        output_of(sandbox.program("unshare").args(["-rm", "sh", "-c", &script]), b"")
    };
    if !in_namespace("true").status.success() {
        return skip("user and mount namespaces");
    }
    fs::write(sandbox.path("input"), numbered_noise(1..=FLOOD)).unwrap();
    // The child frees the room itself, after a flood that can only have passed by being counted.
    let ran = in_namespace(
        "{ cat /dev/zero > store/filler; } 2> /dev/null
         tailspool run --name s -- sh -c 'cat input; rm store/filler; exit 7' > output
         echo $? > status; tailspool logs s --json",
    );
    assert!(
        ran.stderr.lines().count() == 1 && ran.stderr.contains("No space left"),
        "{}",
        ran.stderr
    );
    assert_eq!(fs::read(sandbox.path("status")).unwrap(), b"7\n");
    assert!(fs::read(sandbox.path("output")).unwrap() == fs::read(sandbox.path("input")).unwrap());
    let records = ran.json();
    assert!(gaps(&records).iter().all(|&(reason, _)| reason == "overflow"));
    check_totals(&records, FLOOD, gaps(&records).iter().map(|(_, lost)| lost.unwrap()).sum());
}

#[test]
fn a_file_is_refused_rather_than_dropped() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("input"), numbered_noise(1..=FLOOD)).unwrap();
    let script = "ulimit -f 1000; tailspool record s < input";
    let ran = output_of(sandbox.program("sh").args(["-c", script]), b"").exits(1);
    assert!(ran.stderr.contains("the rest of the input is not recorded"), "{}", ran.stderr);
    let kept = sandbox.logs(&["s", "--raw"]);
    assert!(!kept.is_empty() && numbered_noise(1..=FLOOD).starts_with(&kept));
    assert_eq!(gaps(&sandbox.records(&["s"])), [("interrupted", None)]);
}

#[test]
fn recording_goes_on_when_our_own_stdout_closes() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.spawn(&["run", "--name", "s", "--", "sh", "-c", "cat; exit 7"]);
    drop(run.child.stdout.take());
    run.write(numbered_noise(1..=FLOOD));
    assert_eq!(run.finish().code(), Some(7));
    assert!(sandbox.logs(&["s", "--raw"]) == numbered_noise(1..=FLOOD));
}

#[test]
fn a_run_that_never_gets_the_lock_still_leaves_its_count() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "");
    let _lock = sandbox.hold_append_lock("s");
    let mut cat = Cat::start(&sandbox);
    cat.send(5);
    assert_eq!(cat.finish("append lock"), 7);
}

#[test]
fn a_run_for_which_nothing_could_be_written_is_a_stream_with_a_gap() {
    let sandbox = Sandbox::new();
    sandbox.record(&["other"], "");
    let script = "ulimit -f 0; tailspool run --name s -- seq 3";
    assert_eq!(
        output_of(sandbox.program("sh").args(["-c", script]), b"").exits(0).text(),
        "1\n2\n3\n"
    );
    sandbox.call(&["prune"]).exits(0);
    let news = || sandbox.records(&["s", "--cursor-file", "cursor"]);
    assert_eq!(gaps(&news()), [("overflow", Some(5))]);
    sandbox.record(&["s"], "next\n");
    assert!(matches!(&news()[..], [line] if line["seq"] == 2));
}
