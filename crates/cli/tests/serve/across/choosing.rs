//! `logs`, `ls` and `rm` with globs and labels, on a store and on a server.

use serde_json::{Value, json};
use testkit::{Output, Process, Sandbox, TestServer, on_terminal, output_of, pick};

/// `ci-old` was last written in 2020. `ci-new` and `web` are new, and none has a writer.
fn three_streams() -> TestServer {
    let mut server = TestServer::new();
    let old = [
        testkit::http::TEXT,
        ("tailspool-producer", "p"),
        ("tailspool-batch", "1"),
        ("tailspool-written", "2020-01-01T00:00:00Z"),
    ];
    server.post("ci-old", &old, "first\n").ok();
    for (name, text) in [("web", "second"), ("ci-new", "third")] {
        server.append(name, [json!({"text": text})]);
    }
    for (name, team) in [("ci-old", "red"), ("ci-new", "blue"), ("web", "red")] {
        assert_eq!(server.patch(name, json!({"labels": {"team": team}})).status, 204);
    }
    server.restart(rustix::process::Signal::TERM);
    server.get("/v1/runs").ok();
    server
}

fn both_ways(test: impl Fn(&TestServer, &dyn Fn(&str) -> Output)) {
    for is_remote in [false, true] {
        let server = three_streams();
        test(&server, &|line| {
            let mut command = server.sandbox.command(&Vec::from_iter(line.split(' ')));
            if is_remote {
                command.args(["--server", &server.url]).env("TAILSPOOL_TOKEN", &server.token);
            }
            output_of(&mut command, b"")
        });
    }
}

fn column(ran: Output, key: &str) -> String {
    let objects = ran.exits(0).json();
    Vec::from_iter(objects.iter().map(|it| it[key].as_str().unwrap())).join(" ")
}

#[test]
fn globs_and_labels_choose_what_is_listed_and_read() {
    both_ways(|_, call| {
        assert_eq!(column(call("ls --json ci-*"), "name"), "ci-new ci-old");
        assert_eq!(column(call("ls --json ci-??? web --label team=red"), "name"), "ci-old web");
        assert_eq!(column(call("logs --json *"), "text"), "first second third");
        assert_eq!(column(call("logs --json --label team=red"), "stream"), "ci-old web");
        assert_eq!(column(call("logs --json w*"), "stream"), "web");
        assert_eq!(column(call("logs --json ci-new web --label team=blue"), "text"), "third");
        assert!(
            call("logs x* --label a=b")
                .exits(1)
                .stderr
                .contains("no stream matches x* and has a=b")
        );
        assert_eq!(call("ls --json web absent").exits(1).json().len(), 1);
        assert!(call("ls x*").exits(0).stderr.contains("no stream matches x*"));
        assert!(call("logs ci-* absent").exits(1).stderr.contains("absent"));
    });
}

#[test]
fn rm_takes_only_what_was_chosen_and_a_dry_run_nothing() {
    both_ways(|server, call| {
        let left = || column(call("ls --json"), "name");
        assert_eq!(call("rm * --dry-run").exits(0).text(), "ci-new\nci-old\nweb\n");
        assert_eq!(call("rm --older-than 30d --dry-run").exits(0).text(), "ci-old\n");
        assert_eq!(call("rm web absent --dry-run").exits(1).text(), "web\n");
        call("rm").exits(2);
        call("rm --dry-run --force").exits(2);
        call("rm x*").exits(1);
        call("rm web --label team=blue").exits(1);
        call("rm web x* --older-than 30d").exits(0);
        assert_eq!(left(), "ci-new ci-old tailspool.audit web");

        let removed = call("rm --label team=red --older-than 30d").exits(0);
        assert_eq!((removed.text(), &*removed.stderr), ("", "tailspool: removed 1 stream\n"));
        assert_eq!(left(), "ci-new tailspool.audit web");

        let mut writer = server.sandbox.spawn(&["record", "live"]);
        writer.write("line\n");
        testkit::wait_until("the line", || server.sandbox.status("live")["last_seq"] == 1);
        assert_eq!(call("rm * --dry-run").exits(1).text(), "ci-new\nweb\n");
        assert!(call("rm *").exits(1).stderr.contains("live is being"));
        assert_eq!(left(), "live tailspool.audit");
    });
}

#[test]
fn a_follower_of_a_glob_takes_up_new_streams() {
    let server = three_streams();
    for (name, flags) in [("job-1", &[][..]), ("task-1", &["--server", &server.url])] {
        let glob = name.replace('1', "*");
        let mut command = server.sandbox.command(&["logs", "-f", "-n", "0", "--json", &glob]);
        let mut follower =
            Process::start(command.args(flags).env("TAILSPOOL_TOKEN", &server.token));
        assert!(follower.stderr_lines().next().unwrap().ends_with("waiting for one"));
        let mut lines = follower.stdout_lines();
        for name in [name, &name.replace('1', "2")] {
            server.append(name, [json!({"text": "hello"})]);
            let record: Value = serde_json::from_str(&lines.next().unwrap()).unwrap();
            assert_eq!(pick(&record, &["stream", "text"]), json!([name, "hello"]));
        }
    }
}

#[test]
fn a_kept_result_is_listed_on_a_terminal_only_when_asked_for_and_goes_with_its_run() {
    let sandbox = Sandbox::new();
    sandbox
        .call(&["run", "-q", "--name", "job", "--", "tailspool", "exec", "--", "seq", "9000"])
        .exits(0);
    let names = column(sandbox.call(&["ls", "--json"]), "name");
    let kept = names.strip_prefix("job ").unwrap();
    assert!(sandbox.call(&["ls"]).text().contains(kept));
    let is_listed = |args: &[&str]| on_terminal(&sandbox, args, &[]).contains(kept);
    assert_eq!([&["ls"][..], &["ls", "--all"], &["ls", kept]].map(is_listed), [false, true, true]);
    assert_eq!([&["ls", "j*"][..], &["ls", "job.*"]].map(is_listed), [false, true]);
    assert_eq!(sandbox.call(&["rm", "job", "--dry-run"]).exits(0).text(), format!("job\n{kept}\n"));
    assert_eq!(column(sandbox.call(&["runs", "--json"]), "stream"), "job");
}

#[test]
fn grep_without_a_name_says_which_stream_it_searched() {
    let sandbox = Sandbox::new();
    sandbox.call(&["run", "-q", "--name", "job", "--", "echo", "hello"]).exits(0);
    assert!(
        sandbox
            .call(&["logs", "--grep", "x{9}"])
            .exits(0)
            .stderr
            .contains("only the last run, job;")
    );
    assert_eq!(sandbox.call(&["logs", "job", "--grep", "x{9}"]).exits(0).stderr, "");
}

#[test]
fn rm_leaves_a_live_run_its_results_unless_they_are_named_or_forced() {
    let sandbox = Sandbox::new();
    let mut writer = sandbox.spawn(&["record", "job"]);
    writer.write("line\n");
    testkit::wait_until("the line", || sandbox.call(&["logs", "job"]).text() == "line\n");
    let script = "tailspool exec -- seq 9000; tailspool exec -- seq 9001";
    output_of(sandbox.program("sh").env("TAILSPOOL_STREAM", "job").args(["-ec", script]), b"")
        .exits(0);
    let left = || column(sandbox.call(&["ls", "--json"]), "name");
    let all = left();
    let ["job", first, second] = Vec::from_iter(all.split(' '))[..] else { panic!("{all}") };
    assert_eq!(sandbox.call(&["rm", "*", "--dry-run"]).exits(1).text(), "");
    assert!(sandbox.call(&["rm", "*"]).exits(1).stderr.contains("skipping 2 stored tool results"));
    sandbox.call(&["rm", "job.*", "--older-than", "0"]).exits(0);
    assert_eq!(left(), all);
    sandbox.call(&["rm", first, "x*"]).exits(0);
    assert_eq!(left(), format!("job {second}"));
    sandbox.call(&["rm", "job.*", "--force"]).exits(0);
    assert_eq!(left(), "job");
}
