//! `run --attach`.

use std::fs;

use serde_json::{Value, json};
use testkit::scripted::{result, say, short_session, transcript};
use testkit::{Process, Sandbox, output_of, wait_until};

use crate::conversation::SHORT_SESSION;
use crate::{lines, pick, summary};

fn from(sandbox: &Sandbox, source: &str) -> String {
    sandbox.logs(&["s", "--raw", "--strict", "--source", source])
}

#[test]
fn only_what_is_written_during_the_run_is_taken_and_all_of_it() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("t")).unwrap();
    for name in ["t/old.jsonl", "t/idle.jsonl"] {
        fs::write(sandbox.path(name), "before\n").unwrap();
    }
    let script = "echo during >> t/old.jsonl; echo unnamed > t/other.txt; mkdir -p t/a/b; \
                  seq 100000 > t/a/b/new.jsonl; printf 'no newline' >> t/old.jsonl; exit 7";
    let ran = sandbox.call(&[
        "run",
        "--name",
        "s",
        "--attach",
        "~/t/**/*.jsonl",
        "--",
        "sh",
        "-c",
        script,
    ]);
    let ran = ran.exits(7);
    assert_eq!((ran.text(), &*ran.stderr), ("", ""));
    assert_eq!(from(&sandbox, "old.jsonl"), "during\nno newline");
    assert!(
        from(&sandbox, "new.jsonl")
            == (1..=100_000).map(|nth| format!("{nth}\n")).collect::<String>()
    );
    let all = sandbox.logs(&["s"]);
    assert!(
        all.starts_with("[started]") && !all.contains("\nbefore") && !all.contains("\nunnamed")
    );
    assert_eq!(pick(&sandbox.status("s"), &["state", "exit_code"]), json!(["exited", 7]));

    // A later run does not go on from there.
    fs::write(sandbox.path("t/idle.jsonl"), "before\nbetween\n").unwrap();
    sandbox
        .call(&[
            "run",
            "--name",
            "s",
            "--attach",
            "t/*.jsonl",
            "--",
            "sh",
            "-c",
            "echo again >> t/idle.jsonl",
        ])
        .exits(0);
    assert_eq!(from(&sandbox, "idle.jsonl"), "again\n");
}

#[test]
fn a_file_is_recorded_live_and_masked_in_one_timeline() {
    let (sandbox, secret) = (Sandbox::new(), ["fake", "secret", "0123456789"].join("-"));
    let script = "echo \"one $FAKE\" > log; read -r _; echo two";
    let args =
        ["run", "--name", "s", "--secret-env", "FAKE", "--attach", "log", "--", "sh", "-c", script];
    let mut run = Process::start(sandbox.command(&args).env("FAKE", &secret));
    wait_until("the file's line", || sandbox.status("s")["last_seq"] == 2);
    assert!(run.finish().success());
    let records = Value::from(sandbox.records(&["s"]));
    assert_eq!(
        pick(&records, &["source"]),
        json!([["supervisor"], ["log"], ["stdout"], ["supervisor"]])
    );
    assert!(from(&sandbox, "log").starts_with("one [redacted:"));
}

#[test]
fn a_transcript_gives_the_work_once_whatever_the_agent_prints() {
    let session = short_session();
    for (printed, tokens) in
        [("Mended.\n".into(), 30), (lines(&session[8..]), 500), (lines(&session), 500)]
    {
        let sandbox = Sandbox::new();
        fs::write(sandbox.path("entries"), lines(&transcript(&session))).unwrap();
        let args = [
            "run",
            "--name",
            "s",
            "--attach",
            "*.jsonl",
            "--",
            "sh",
            "-c",
            "cat; cp entries t.jsonl",
        ];
        output_of(&mut sandbox.command(&args), printed.as_bytes()).exits(0);
        let keys =
            ["outcome", "tool_calls", "failed_tool_calls", "input_tokens", "partial_reasons"];
        // Only the printed result has a cost, and the model is in no list of prices.
        let reasons = (tokens == 30).then_some(["no_price"]);
        assert_eq!(
            pick(&summary(&sandbox, "s"), &keys),
            json!(["succeeded", 2, 1, tokens, reasons])
        );
        let shown = sandbox.logs(&["s", "--color", "never"]);
        for row in SHORT_SESSION.lines().take(6) {
            assert_eq!(shown.matches(row).count(), 1, "{row} in {shown}");
        }
    }
}

#[test]
fn a_bad_glob_is_a_wrong_call_and_a_barren_one_is_harmless() {
    let sandbox = Sandbox::new();
    let ran = sandbox.call(&["run", "--attach", "a[", "--", "touch", "ran"]).exits(2);
    assert!(ran.stderr.contains("--attach") && !sandbox.path("ran").exists(), "{}", ran.stderr);
    // Neither a pipe nor the store itself is read.
    let script = "mkfifo pipe; echo only";
    sandbox
        .call(&[
            "run", "--name", "s", "--attach", "**/*", "--attach", "no/*", "--", "sh", "-c", script,
        ])
        .exits(0);
    assert_eq!(sandbox.logs(&["s", "--raw"]), "only\n");
}

#[test]
fn an_attempts_lines_stand_before_its_exit() {
    let sandbox = Sandbox::new();
    let script =
        "n=$TAILSPOOL_ATTEMPT; mkdir $n; echo $n > $n/new.log; echo $n >> all.log; exit $((3 - n))";
    let flags = ["run", "-q", "--name", "s", "--restarts", "2", "--backoff", "1ms"];
    sandbox
        .call(&[&flags[..], &["--attach", "**/*.log", "--", "sh", "-c", script]].concat())
        .exits(0);
    let records = sandbox.records(&["s"]);
    let told = records.iter().filter(|it| it["kind"] == "line" || it["reason"] == "exited");
    let told = told.map(|it| it["reason"].as_str().or(it["text"].as_str()).unwrap());
    assert_eq!(told.collect::<Vec<_>>().join(" "), "1 1 exited 2 2 exited 3 3 exited");
}

#[test]
fn a_failure_in_both_the_result_and_the_transcript_counts_once() {
    let (sandbox, text) = (Sandbox::new(), "API Error: 500");
    let mut entries = transcript(&[say("m", text)]);
    entries[0]["isApiErrorMessage"] = json!(true);
    fs::write(sandbox.path("entries"), lines(&entries)).unwrap();
    let script = "cat; cp entries t.jsonl";
    let args = ["run", "-q", "--name", "s", "--attach", "t.jsonl", "--", "sh", "-c", script];
    let printed = lines(&[result(true, text, 10, 10, 0.5)]);
    let mut run = Process::start(&mut sandbox.command(&args));
    run.write(printed);
    wait_until("the result", || sandbox.status("s")["last_seq"] == 2);
    assert_eq!(run.finish().code(), Some(1));
    assert!(from(&sandbox, "t.jsonl").contains(text));
    assert_eq!(pick(&summary(&sandbox, "s")["errors"], &["text", "count"]), json!([[text, 1]]));
}
