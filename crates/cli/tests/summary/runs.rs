//! Whole runs, of agents and of plain commands.

use std::fs;

use serde_json::json;
use testkit::scripted::{answer, call, init, result, say};
use testkit::{Sandbox, output_of, wait_until};

use crate::{lines, pick, summary, summary_text, text_at};

#[test]
fn three_attempts_with_a_gap_and_a_fatal_end() {
    let (sandbox, mut rng) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    // It does not compress, so retention takes the start. The calls come after it.
    let noise =
        |_| std::iter::repeat_with(|| rng.digit(10)).take(199).chain(['\n']).collect::<String>();
    let mut attempts = [(0..40_000).map(noise).collect(), lines(&[init()]), lines(&[init()])];
    for nth in 0..500 {
        let (id, tool) = (format!("m{nth}"), ["Bash", "Bash", "Read", "Read", "Edit"][nth % 5]);
        let input = json!({"file_path": format!("src/{}.rs", nth % 2)});
        let turn = [say(&id, "On."), call(&id, tool, input), answer(&id, nth % 25 == 0, "output")];
        attempts[nth / 200] += &lines(&turn);
    }
    attempts[0] += "API Error: 500 at 10:01\n";
    attempts[1] += &lines(&[result(true, "API Error: 500 at 10:02", 5000, 5000, 1.5)]);
    attempts[2] += "Error: Credit balance is too low\n";
    for (nth, attempt) in (1..).zip(attempts) {
        fs::write(sandbox.path(&format!("attempt{nth}")), attempt).unwrap();
    }
    let flags =
        ["run", "-q", "--name", "s", "--restarts", "5", "--backoff", "1ms", "--max-size", "2MiB"];
    let command = ["--", "sh", "-c", "cat attempt$TAILSPOOL_ATTEMPT; exit 1"];
    sandbox.call(&[&flags[..], &command].concat()).exits(1);

    let summary = summary(&sandbox, "s");
    let keys =
        ["outcome", "attempts", "tool_calls", "failed_tool_calls", "partial", "partial_reasons"];
    assert_eq!(
        pick(&summary, &keys),
        json!(["gave_up", 3, 500, 20, true, ["gaps", "no_totals", "no_price"]])
    );
    let tools = pick(&summary["tools"], &["name", "calls", "failed"]);
    assert_eq!(tools, json!([["Bash", 200, 20], ["Read", 200, 0], ["Edit", 100, 0]]));
    assert_eq!(
        pick(&summary["files"], &["path", "edits"]),
        json!([["src/0.rs", 50], ["src/1.rs", 50]])
    );
    // The second attempt's totals, and the other two's 300 messages.
    assert_eq!(
        pick(&summary, &["input_tokens", "output_tokens", "cost_usd"]),
        json!([8000, 1100, 1.5])
    );
    let first_seq = sandbox.status("s")["first_seq"].as_u64().unwrap();
    let gap = json!({"reason": "retention", "count": 1, "lost": first_seq - 1, "seq": first_seq});
    assert_eq!(summary["gaps"], json!([gap]));
    assert_eq!(pick(&summary["endings"], &["attempt"]), json!([[3], [2], [1]]));
    assert_eq!(summary["diagnosis"]["cause"], "fatal");
    assert_eq!(
        text_at(&sandbox, "s", &summary["diagnosis"]["seq"]),
        "Error: Credit balance is too low"
    );
    assert!(text_at(&sandbox, "s", &summary["tools"][2]["seq"]).contains("toolu_m4"));

    let text = summary_text(&sandbox, "s");
    assert!(text.starts_with("s: gave up, exit status 1, ") && text.lines().count() < 45, "{text}");
    for part in
        ["3 attempts", "the totals may be too low", "500 calls, 20 failed", "8,000 tokens in"]
    {
        assert!(text.contains(part), "{part} in {text}");
    }
}

#[test]
fn a_model_without_a_price_is_named_until_the_config_file_gives_it_one() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("printed"), lines(&[init(), say("m1", "On.")])).unwrap();
    sandbox.call(&["run", "-q", "--name", "s", "--", "cat", "printed"]).exits(0);
    let keys = ["cost_usd", "cost_estimated", "unpriced_models"];
    assert_eq!(pick(&summary(&sandbox, "s"), &keys), json!([null, null, ["claude-test"]]));

    sandbox.write_config("[prices.claude-test]\ninput = 100000\noutput = 0\ncache_read = 0");
    assert_eq!(pick(&summary(&sandbox, "s"), &keys), json!([1.0, true, null]));
}

#[test]
fn a_build_gives_its_errors_by_likeness_and_its_last_lines() {
    let sandbox = Sandbox::new();
    let output = "\
        \x1b[31merror[E0425]\x1b[0m: cannot find value `left` in this scope\n\
        error[E0425]: cannot find value `right` in this scope\n\
        warning: unused\n\
        test reads_errors ... ok\n\
        test parses ... FAILED\n\
        thread 'parses' panicked at src/a.rs:3:5:\nno digits\n\
        Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyboardInterrupt\n\
        {\"level\":\"error\",\"msg\":\"lost job 17\"}\n{\"level\":\"error\",\"msg\":\"lost job 18\"}\n\
        make: *** [all] Error 2\n";
    fs::write(sandbox.path("output"), output).unwrap();
    sandbox.call(&["run", "-q", "--name", "s", "--", "sh", "-c", "cat output; exit 2"]).exits(2);
    let summary = sandbox.call(&["summary", "--json"]).exits(0).json().remove(0);
    let keys = ["outcome", "exit_code", "attempts", "command", "partial", "tools", "input_tokens"];
    assert_eq!(
        pick(&summary, &keys),
        json!(["failed", 2, 1, "sh -c 'cat output; exit 2'", false, null, null])
    );
    let errors = json!([
        ["error[E0425]: cannot find value `left` in this scope", 2, 2],
        ["lost job 17", 2, 12],
        ["test parses ... FAILED", 1, 6],
        ["thread 'parses' panicked at src/a.rs:3:5: no digits", 1, 7],
        ["KeyboardInterrupt", 1, 9],
        ["make: *** [all] Error 2", 1, 14],
    ]);
    assert_eq!(pick(&summary["errors"], &["text", "count", "seq"]), errors);
    assert_eq!(summary["last_lines"][0], json!({"text": "make: *** [all] Error 2", "seq": 14}));
}

#[test]
fn only_the_last_run_of_a_stream_counts() {
    let sandbox = Sandbox::new();
    sandbox.call(&["run", "--name", "s", "--", "sh", "-c", "echo 'error: old'; exit 1"]).exits(1);
    sandbox.call(&["run", "--name", "s", "--", "echo", "new"]).exits(0);
    let keys = ["outcome", "errors", "first_seq", "last_seq"];
    assert_eq!(pick(&summary(&sandbox, "s"), &keys), json!(["succeeded", null, 4, 6]));
}

#[test]
fn each_way_to_end_has_its_outcome() {
    let sandbox = Sandbox::new();
    let outcome = |name| pick(&summary(&sandbox, name), &["outcome", "exit_code"]);
    sandbox.call(&["run", "--name", "slow", "--timeout", "50ms", "--", "sleep", "99"]).exits(124);
    assert_eq!(outcome("slow"), json!(["timed_out", 124]));
    sandbox.call(&["run", "--name", "done", "--done-when", "true", "--", "false"]).exits(0);
    assert_eq!(outcome("done"), json!(["succeeded", 0]));
    for (name, signal, expected) in [
        ("stopped", rustix::process::Signal::TERM, json!(["stopped", 143])),
        ("killed", rustix::process::Signal::KILL, json!(["interrupted", null])),
    ] {
        let mut run =
            sandbox.spawn(&["run", "--name", name, "--", "sh", "-c", "echo up; exec cat"]);
        wait_until("the start", || sandbox.status(name)["last_seq"] == 2);
        assert_eq!(outcome(name), json!(["running", null]));
        run.signal(signal);
        wait_until("the end", || run.child.try_wait().unwrap().is_some());
        wait_until("its lock to go", || sandbox.status(name)["state"] != "running");
        assert_eq!(outcome(name), expected);
    }
    assert!(sandbox.call(&["summary", "absent"]).exits(1).stderr.contains("absent"));
    assert!(sandbox.call(&["summary", "--budget", "100"]).exits(2).stderr.contains("1KiB"));
}

#[test]
fn a_restarted_agent_is_told_what_came_before() {
    let sandbox = Sandbox::new();
    let resume = r#"printf '%s\n' "$(tailspool summary "$TAILSPOOL_STREAM" --budget 2KiB)" > told"#;
    let flags = ["run", "--restarts", "1", "--backoff", "1s", "--resume-with", resume];
    sandbox
        .call(&[&flags[..], &["--", "sh", "-c", "echo 'error: no disk'; exit 3"]].concat())
        .exits(0);
    let told = fs::read_to_string(sandbox.path("told")).unwrap();
    assert!(told.contains("#2  error: no disk") && told.contains("exit status 3"), "{told}");
}

#[test]
fn masked_secrets_are_counted_from_the_store() {
    let (sandbox, secret) = (Sandbox::new(), ["fake", "secret", "0123456789"].join("-"));
    // The last stands across two parts of a long line.
    let input = format!("none\n{secret} and {secret}\n{} {secret}\n", ".".repeat(65_531));
    let mut record = sandbox.command(&["record", "s", "--secret-env", "FAKE"]);
    output_of(record.env("FAKE", &secret), input.as_bytes()).exits(0);
    assert_eq!(summary(&sandbox, "s")["masked"], json!({"count": 3, "seq": 2}));
}
