//! `run --ship` where the kernel refuses every write.

use std::process::Command;

use rustix::process::Signal;
use testkit::http::texts;
use testkit::{Process, Sandbox, TestServer, output_of, skip};

/// Runs `script` under `run --ship`, in a namespace where the home, with the store and the
/// temporary directory in it, is a read-only mount.
fn shipping(sandbox: &Sandbox, server: &TestServer, script: &str) -> Option<Command> {
    let read_only = |program: &[&str]| {
        let mount = r#"mount --bind -o ro "$HOME" "$HOME" && cd "$HOME" && TMPDIR=$HOME exec "$@""#;
        let mut command = sandbox.program("unshare");
        command.args(["-rm", "sh", "-c", mount, "sh"]).args(program);
        command
    };
    if !output_of(&mut read_only(&["touch", "file"]), b"").stderr.contains("Read-only file system")
    {
        skip("user and mount namespaces");
        return None;
    }
    let mut run = read_only(&["tailspool", "run", "--name", "s", "--no-mask", "--label", "a=b"]);
    run.args(["--ship", &server.url, "--ship-wait", "90s", "--", "sh", "-c", script]);
    run.env("TAILSPOOL_TOKEN", &server.token);
    Some(run)
}

#[test]
fn a_run_arrives_whole_whether_or_not_the_read_only_store_has_its_name() {
    for existing in [None, Some("other"), Some("s")] {
        let (server, sandbox) = (TestServer::new(), Sandbox::new());
        existing.inspect(|name| sandbox.record(&[name], "from when it could be written\n"));
        let Some(mut run) = shipping(&sandbox, &server, "seq 3; exit 7") else { return };
        let ran = output_of(&mut run, b"").exits(7);
        assert_eq!(ran.text(), "1\n2\n3\n");
        assert!(
            ran.stderr.contains("in memory") && ran.stderr.lines().count() == 1,
            "{}",
            ran.stderr
        );
        assert_eq!(texts(&server.records("s", ""))[1..], ["1", "2", "3", "exit status 7"]);
        let status = server.sandbox.status("s");
        assert!(status["exit_code"] == 7 && status["labels"]["a"] == "b", "{status}");
    }
}

#[test]
fn through_an_outage_its_memory_is_bounded_and_what_did_not_fit_is_counted() {
    const LINES: u64 = 200_000;
    let (mut server, sandbox) = (TestServer::new(), Sandbox::new());
    // 150 MB that do not compress.
    let flood = format!("head -c {} /dev/urandom | base64 -w 1000", LINES * 750);
    let script = format!("{flood}; echo done >&2; read _");
    let Some(mut command) = shipping(&sandbox, &server, &script) else { return };
    server.stop(Signal::TERM);
    let mut run = Process::start(&mut command);
    let mut passed_on = run.child.stdout.take().unwrap();
    let passed_on = std::thread::spawn(move || std::io::copy(&mut passed_on, &mut std::io::sink()));
    let mut said = run.stderr_lines();
    assert!(said.any(|line| line == "done"));
    assert!(run.peak_mib() < 96, "{} MiB", run.peak_mib());

    server.start();
    run.write("\n");
    assert!(run.finish().success());
    assert_eq!(passed_on.join().unwrap().unwrap(), LINES * 1001);
    let records = server.sandbox.records(&["s"]);
    let lost: u64 = records.iter().filter_map(|gap| gap["lost"].as_u64()).sum();
    let kept = records.iter().filter(|record| record["kind"] != "gap").count() as u64;
    // With `done` and two events, and more where a pause in the flood has split a line.
    assert!(lost > LINES / 2 && lost + kept >= LINES + 3, "{lost} lost, {kept} kept");
    assert_eq!(records.last().unwrap()["text"], "exit status 0");
}
