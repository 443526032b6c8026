//! `run` with stand-ins for agents, which can be held at any step.

use std::fs;

use serde_json::{Value, json};
use testkit::{Process, Sandbox, fake_token, make_executable, output_of, pick, wait_until};

use super::{collect, events, lines, records, streams};

/// `NAME SESSION PROMPT [GATE]` writes a prompt, waits for the file GATE and writes an answer. As
/// `claude` it has a marker, and as `pi` only its directory.
const STAND_IN: &str = r#"#!/bin/sh
now() { date -u +%FT%T.%3NZ; }
say() {
    printf '{"type":"%s","message":{"role":"%s","content":"%s"},"timestamp":"%s","cwd":"%s"}\n' \
        "$1" "$1" "$2" "$(now)" "$PWD" >>"$file"
}
await() { while [ -n "$1" ] && [ ! -e "$1" ]; do sleep 0.02; done; }
touch "$HOME/began-$1"
await "$START"
if [ "${0##*/}" = claude ]; then
    root=${CLAUDE_CONFIG_DIR:-$HOME/.claude}
    file=$root/projects/$(printf %s "$PWD" | tr -c a-zA-Z0-9 -)/$1.jsonl
    mkdir -p "${file%/*}" "$root/sessions"
    echo "{\"sessionId\":\"$1\",\"startedAt\":$(date +%s%3N)}" >"$root/sessions/$$.json"
else
    file=$HOME/.pi/agent/sessions/-$(printf %s "$PWD" | tr / -)--/$1.jsonl
    mkdir -p "${file%/*}"
    [ -e "$file" ] ||
        echo "{\"type\":\"session\",\"id\":\"$1\",\"timestamp\":\"$(now)\",\"cwd\":\"$PWD\"}" >"$file"
fi
say user "$2"
touch "$HOME/asked-$1"
await "$3"
say assistant "done: $2"
"#;

fn with_stand_ins() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["claude", "pi"] {
        fs::write(sandbox.path(name), STAND_IN).unwrap();
        make_executable(&sandbox.path(name));
    }
    sandbox
}

fn start(sandbox: &Sandbox, script: &str) -> Process {
    Process::start(sandbox.program("sh").args(["-c", &format!("exec {script}")]))
}

#[track_caller]
fn sh(sandbox: &Sandbox, script: &str) {
    let ran = output_of(sandbox.program("sh").args(["-ec", script]), b"").exits(0);
    assert_eq!(ran.stderr, "");
}

fn texts(sandbox: &Sandbox, stream: &str) -> Vec<String> {
    let text = |line: &Value| Some(line["message"]["content"].as_str()?.to_owned());
    lines(sandbox, stream).iter().filter_map(text).collect()
}

fn await_texts(sandbox: &Sandbox, stream: &str, expected: &[&str]) {
    wait_until(&format!("{expected:?} in {stream}"), || texts(sandbox, stream) == expected);
}

fn open(sandbox: &Sandbox, gate: &str) {
    fs::write(sandbox.path(gate), "").unwrap();
}

fn await_file(sandbox: &Sandbox, name: &str) {
    wait_until(name, || sandbox.path(name).exists());
}

#[test]
fn a_brief_agents_session_stands_masked_between_the_attempts_events() {
    for agent in ["claude", "pi"] {
        let (sandbox, secret) = (with_stand_ins(), fake_token(1));
        sh(&sandbox, &format!("tailspool run --name job -- ./{agent} s1 {secret}"));
        let records = records(&sandbox, "job");
        let mut order =
            Vec::from_iter(records.iter().map(|it| it["reason"].as_str().unwrap_or("line")));
        order.dedup();
        assert_eq!(order, ["started", "session_attached", "line", "exited"]);
        assert!(texts(&sandbox, "job")[1].starts_with("done: [redacted:"));
        let keys = ["agent", "session_id", "source", "subagent", "resumed"];
        assert_eq!(
            pick(&records[1]["fields"], &keys),
            json!([agent, "s1", "s1.jsonl", "false", "false"])
        );
    }
}

#[test]
fn an_agent_that_a_script_starts_later_is_followed_in_its_own_store_and_directory() {
    let sandbox = with_stand_ins();
    let script = "read -r _; mkdir in; cd in; CLAUDE_CONFIG_DIR=~/elsewhere ../claude s1 one ~/go";
    let mut run = sandbox.spawn(&["run", "--name", "job", "--", "sh", "-c", script]);
    wait_until("the start", || !records(&sandbox, "job").is_empty());
    run.write("\n");
    await_texts(&sandbox, "job", &["one"]);
    open(&sandbox, "go");
    assert!(run.finish().success());
    assert_eq!(texts(&sandbox, "job"), ["one", "done: one"]);
}

#[test]
fn a_resumed_session_gives_what_the_run_added_and_the_collector_takes_the_rest() {
    for agent in ["claude", "pi"] {
        let sandbox = with_stand_ins();
        let restarted = "--restarts 1 --restart always --backoff 0s";
        sh(
            &sandbox,
            &format!(
                "./{agent} s1 before; sleep 0.02
            tailspool run -q --name job {restarted} -- ./{agent} s1 during
            tailspool run --name whole -- ./{agent} s2 all"
            ),
        );
        assert_eq!(texts(&sandbox, "job"), ["during", "done: during", "during", "done: during"]);
        assert_eq!(
            pick(&events(&sandbox, "job", "session_attached").into(), &["resumed"]),
            json!([["true"]])
        );

        sh(&sandbox, &format!("./{agent} s1 after"));
        let said = collect(&sandbox, &[agent]).exits(0).stderr;
        assert!(
            said.contains("2 sessions, 1 with new lines") && said.contains("2 recorded by `run`"),
            "{said}"
        );
        let kept = Vec::from_iter(streams(&sandbox).into_iter().filter(|it| it.starts_with(agent)));
        assert_eq!(kept.len(), 1);
        assert_eq!(texts(&sandbox, &kept[0]), ["before", "done: before", "after", "done: after"]);
    }
}

/// Two runs whose agents both live before either writes, and until both have.
fn two_at_once(agent: &str, prompts: [&str; 2]) -> Sandbox {
    let sandbox = with_stand_ins();
    let runs = [("a", prompts[0]), ("b", prompts[1])].map(|(name, prompt)| {
        let run = start(
            &sandbox,
            &format!("env START=start tailspool run --name {name} -- ./{agent} {name} {prompt} go"),
        );
        await_file(&sandbox, &format!("began-{name}"));
        run
    });
    open(&sandbox, "start");
    await_file(&sandbox, "asked-a");
    await_file(&sandbox, "asked-b");
    open(&sandbox, "go");
    runs.into_iter().for_each(|mut run| assert!(run.finish().success()));
    sandbox
}

#[test]
fn two_runs_in_one_directory_each_get_their_own_session() {
    for (agent, prompts) in [("claude", ["same", "same"]), ("pi", ["one", "two"])] {
        let sandbox = two_at_once(agent, prompts);
        for (name, prompt) in ["a", "b"].into_iter().zip(prompts) {
            assert_eq!(texts(&sandbox, name), [prompt, &format!("done: {prompt}")]);
            assert_eq!(events(&sandbox, name, "session_attached")[0]["session_id"], name);
            assert_eq!(events(&sandbox, name, "session_not_found"), [Value::Null; 0]);
        }
    }
}

#[test]
fn two_that_cannot_be_told_apart_say_so_and_attach_neither() {
    let sandbox = two_at_once("pi", ["same", "same"]);
    for name in ["a", "b"] {
        let told = pick(&records(&sandbox, name).into(), &["reason", "level"]);
        assert_eq!(told[1], json!(["session_not_found", "warn"]), "{told}");
        assert_eq!(
            events(&sandbox, name, "session_not_found"),
            [json!({"agent": "pi", "cause": "ambiguous"})]
        );
        assert_eq!(texts(&sandbox, name), [""; 0]);
    }
}

#[test]
fn an_agent_that_the_run_did_not_start_is_not_attached() {
    for agent in ["claude", "pi"] {
        let sandbox = with_stand_ins();
        let mut idle = sandbox.spawn(&["run", "--name", "idle", "--", "cat"]);
        let mut silent = start(
            &sandbox,
            &format!("env START=never tailspool run --name job -- ./{agent} s1 ours"),
        );
        await_file(&sandbox, "began-s1");
        let mut stranger = start(&sandbox, &format!("./{agent} s2 theirs go"));
        await_file(&sandbox, "asked-s2");
        silent.signal(rustix::process::Signal::TERM);
        silent.finish();
        open(&sandbox, "go");
        assert!(stranger.finish().success() && idle.finish().success());
        assert_eq!(
            events(&sandbox, "job", "session_not_found"),
            [json!({"agent": agent, "cause": "missing"})]
        );
        assert_eq!(texts(&sandbox, "job"), [""; 0]);
        assert_eq!(records(&sandbox, "idle").len(), 2);
    }
}

#[test]
fn a_session_is_stored_once_with_attach_and_not_at_all_with_no_attach() {
    let sandbox = with_stand_ins();
    sh(
        &sandbox,
        "tailspool run --name both --attach '~/.claude/projects/**/*.jsonl' -- ./claude s1 one
        tailspool run --name off --no-attach -- ./claude s2 two
        tailspool run --name outer -- tailspool run --name inner -- ./claude s3 three",
    );
    assert_eq!(texts(&sandbox, "both"), ["one", "done: one"]);
    assert_eq!(events(&sandbox, "both", "session_attached").len(), 1);
    assert_eq!(texts(&sandbox, "inner"), ["three", "done: three"]);
    assert_eq!((records(&sandbox, "off").len(), records(&sandbox, "outer").len()), (2, 2));
    let said = collect(&sandbox, &["claude"]).exits(0).stderr;
    assert!(said.contains("3 sessions, 1 with new lines"), "{said}");
}

#[test]
fn the_collector_leaves_a_session_to_the_run_that_is_recording_it() {
    let sandbox = with_stand_ins();
    let mut run = start(&sandbox, "tailspool run --name job -- ./pi s1 one go");
    await_texts(&sandbox, "job", &["one"]);
    let said = collect(&sandbox, &["pi"]).exits(0).stderr;
    assert!(said.contains("1 being recorded by a live `run`"), "{said}");
    open(&sandbox, "go");
    assert!(run.finish().success());
    collect(&sandbox, &["pi"]).exits(0);
    assert_eq!(streams(&sandbox), ["job"]);
    // Nor does it bring back what was removed with the run.
    sandbox.call(&["rm", "job"]).exits(0);
    collect(&sandbox, &["pi"]).exits(0);
    assert_eq!(streams(&sandbox), [""; 0]);
}

#[test]
fn a_session_that_cannot_be_understood_is_said_to_be_unreadable() {
    let sandbox = Sandbox::new();
    let script =
        "#!/bin/sh\nd=.codex/sessions/$(date +%Y/%m/%d); mkdir -p $d; echo new >$d/rollout-1.jsonl";
    fs::write(sandbox.path("codex"), script).unwrap();
    make_executable(&sandbox.path("codex"));
    sh(
        &sandbox,
        "tailspool run --name job -- ./codex; tailspool run --name asks -- ./codex --version",
    );
    assert_eq!(
        events(&sandbox, "job", "session_not_found"),
        [json!({"agent": "codex", "cause": "unreadable"})]
    );
    assert_eq!(records(&sandbox, "asks").len(), 2);
}

#[test]
fn a_session_is_shipped_with_its_run() {
    let (sandbox, server) = (with_stand_ins(), testkit::TestServer::new());
    let args = ["run", "--name", "job", "--ship", &server.admin.url, "--", "./claude", "s1", "one"];
    output_of(sandbox.command(&args).env("TAILSPOOL_TOKEN", &server.admin.token), b"").exits(0);
    assert_eq!(texts(&server.sandbox, "job"), ["one", "done: one"]);
}
