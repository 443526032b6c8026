//! A run whose store is stuck, unwritable or nowhere at its start loses nothing that it could keep.

use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;
use testkit::tools::command_works;
use testkit::{LineReader, Process, Sandbox, TestServer, numbered, output_of, wait_until};

use crate::sender::{Sender, last_seq};

/// Returns once it has turned to memory, with the rest of its notices.
fn run_in_memory(sender: &Sender, wait: &str, script: &str) -> (Process, LineReader) {
    let flags =
        ["run", "--name", "s", "-q", "--label", "a=b", "--ship", "URL", "--ship-wait", wait];
    let mut run = Process::start(sender.command(&flags).args(["--", "sh", "-c", script]));
    let mut notices = run.stderr_lines();
    assert!(notices.next().unwrap().contains("in memory"));
    (run, notices)
}

fn text(sandbox: &Sandbox) -> String {
    sandbox.call(&["logs", "s", "--raw", "--strict"]).text().into()
}

#[test]
fn after_a_stall_the_disk_has_the_whole_run_although_the_server_is_down() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    server.stop(Signal::TERM);
    sender.sandbox.record(&["s"], numbered([0]));
    let lock = sender.sandbox.hold_append_lock("s");
    let (mut run, notices) = run_in_memory(&sender, "1s", "seq -f 'line %.0f' 300000; cat; exit 3");
    drop(lock);
    wait_until("the disk", || text(&sender.sandbox) == numbered(0..=300_000));
    run.write(numbered([300_001]));
    assert_eq!(run.finish().code(), Some(3));
    assert!(notices.last().unwrap().ends_with("to send the rest"));
    assert_eq!(sender.sandbox.status("s")["exit_code"], 3);
    server.start();
    sender.ship();
    assert!(text(&server.sandbox) == numbered(0..=300_001));
    sender.check_same(&server, "s");
}

#[test]
fn what_was_shipped_from_memory_reaches_the_disk_and_is_not_shipped_again() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    std::fs::write(sender.sandbox.path("store"), "not a directory").unwrap();
    let (mut run, notices) = run_in_memory(&sender, "90s", "seq -f 'line %.0f' 5; cat");
    wait_until("the server", || text(&server.sandbox) == numbered(1..=5));
    std::fs::remove_file(sender.sandbox.path("store")).unwrap();
    wait_until("the disk", || text(&sender.sandbox) == numbered(1..=5));
    run.write(numbered(6..=9));
    assert!(run.finish().success());
    assert_eq!(Vec::from_iter(notices), [""; 0]);
    sender.check_same(&server, "s");
    sender.ship();
    sender.check_same(&server, "s");
    assert_eq!(text(&server.sandbox), numbered(1..=9));
}

#[test]
fn a_second_stall_at_the_end_keeps_nothing_from_the_server() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    sender.sandbox.record(&["s"], numbered([0]));
    let lock = sender.sandbox.hold_append_lock("s");
    let (mut run, _notices) = run_in_memory(&sender, "90s", "echo line 1; read _; echo line 2");
    drop(lock);
    // Only the shipper of the disk has that line.
    wait_until("the handover", || text(&server.sandbox).contains("line 0"));
    let lock = sender.sandbox.hold_append_lock("s");
    run.write("\n");
    std::thread::sleep(std::time::Duration::from_secs(1));
    drop(lock);
    assert!(run.finish().success());
    assert!(text(&server.sandbox).ends_with("line 2\n"));
    assert_eq!(server.sandbox.status("s")["state"], "exited");
}

#[test]
fn a_long_line_keeps_its_parts_together_behind_an_earlier_run() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    sender.sandbox.record(&["s"], "earlier\n");
    sender.ship();
    let lock = sender.sandbox.hold_append_lock("s");
    let script = "head -c 700000 /dev/zero | tr '\\0' y; echo; cat";
    let (mut run, _notices) = run_in_memory(&sender, "90s", script);
    wait_until("the server", || text(&server.sandbox).ends_with("y\n"));
    drop(lock);
    wait_until("the disk", || text(&sender.sandbox).ends_with("y\n"));
    assert!(run.finish().success());
    sender.check_same(&server, "s");
}

#[test]
fn a_run_that_reaches_neither_the_disk_nor_the_server_leaves_a_counted_gap() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    server.stop(Signal::TERM);
    sender.sandbox.record(&["s"], "earlier\n");
    let lock = sender.sandbox.hold_append_lock("s");
    let (mut run, notices) = run_in_memory(&sender, "1s", "seq 3");
    assert!(run.finish().success());
    assert!(notices.last().unwrap().ends_with("there is no other copy"));
    drop(lock);
    let gap = sender.sandbox.records(&["s"]).pop().unwrap();
    assert_eq!((&gap["reason"], &gap["lost"]), (&Value::from("overflow"), &Value::from(5)));
}

/// Under a user id that has no entry in `/etc/passwd`, and with nothing that names a store.
fn homeless(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.program("unshare");
    command.args(["--map-user=54321", "tailspool"]).args(args);
    command.env_remove("HOME").env_remove("TAILSPOOL_DIR");
    command
}

#[test]
fn with_no_home_every_command_that_wraps_another_runs_it() {
    if !command_works("user namespaces", &["unshare", "--map-user=54321", "true"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let call =
        |args: &[&str], input: &str| output_of(&mut homeless(&sandbox, args), input.as_bytes());
    let ran =
        call(&["run", "--log-dir", "text", "--", "sh", "-c", "echo out; exit 7"], "").exits(7);
    assert_eq!((ran.text(), ran.stderr.lines().count()), ("out\n", 1), "{}", ran.stderr);
    assert!(ran.stderr.contains("no home directory"), "{}", ran.stderr);
    assert_eq!(
        std::fs::read_dir(sandbox.path("text")).map(|mut it| it.next().is_some()).ok(),
        Some(true)
    );

    let long = "seq 100000; exit 7";
    assert!(call(&["exec", "--", "sh", "-c", long], "").exits(7).text().contains("100000"));
    assert!(
        call(&["run", "--", "tailspool", "exec", "--", "sh", "-c", long], "")
            .exits(7)
            .text()
            .contains("100000")
    );
    assert_eq!(call(&["shim", "--", "cat"], "{}\n").exits(0).text(), "{}\n");
    let notification = "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n";
    assert_eq!(call(&["mcp", "--", "cat"], notification).exits(0).text(), notification);

    let server = TestServer::new();
    let mut run =
        homeless(&sandbox, &["run", "--name", "s", "--ship", &server.url, "--ship-wait", "90s"]);
    output_of(run.args(["--", "seq", "3"]).env("TAILSPOOL_TOKEN", &server.token), b"").exits(0);
    assert_eq!((last_seq(&server), text(&server.sandbox)), (5, "1\n2\n3\n".into()));
}
