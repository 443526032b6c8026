//! Sessions that are resumed or forked, or that are both printed and attached.

use serde_json::{Value, json};
use tailspool_journal::{Level, Record};
use tailspool_parse::events::SUPERVISOR;
use testkit::scripted::{SESSION, codex, result, say, transcript};
use testkit::{ndjson, pick};

use super::{Run, summary_of};
use crate::{Prices, RunState};

const FIGURES: [&str; 4] = ["input_tokens", "output_tokens", "cache_read_tokens", "cost_usd"];

fn attach(run: &mut Run, agent: &str, session: &str, resumed: bool) {
    let fields =
        [format!("agent={agent}"), format!("session_id={session}"), format!("resumed={resumed}")];
    let fields = Vec::from_iter(fields.iter().map(String::as_str).chain(["source=file"]));
    run.event("file", "session_attached", Level::Info, "", &fields);
}

/// After so many answers of those that `say` makes, at a dollar each.
fn cost_state(answers: u64) -> Value {
    let usage = json!({"inputTokens": 10 * answers, "outputTokens": 2 * answers, "cacheReadInputTokens": 100 * answers});
    json!({"type": "cost-state", "sessionId": SESSION, "totalCostUSD": answers, "modelUsage": {"claude-test[1m]": usage}})
}

fn rollout(kind: &str, second: u32, payload: Value) -> Value {
    json!({"timestamp": format!("2026-03-04T10:00:{second:02}Z"), "type": kind, "payload": payload})
}

/// A turn that began at that second, with a failed command and an answer of 100 tokens.
fn codex_turn(number: u64, began: u32, written: u32) -> Vec<Value> {
    let id = format!("call_{number:024}");
    let usage =
        |input: u64| json!({"input_tokens": input, "cached_input_tokens": 0, "output_tokens": 0});
    let count = json!({"type": "token_count", "info": {"total_token_usage": usage(100 * number), "last_token_usage": usage(100)}});
    let lines = [
        ("event_msg", json!({"type": "task_started", "started_at": 1_772_618_400 + began})),
        ("turn_context", json!({"model": "gpt-5"})),
        ("event_msg", json!({"type": "user_message", "message": format!("Task {number}")})),
        (
            "response_item",
            json!({"type": "function_call", "name": "exec_command", "call_id": id, "arguments": r#"{"cmd":"make"}"#}),
        ),
        (
            "response_item",
            json!({"type": "function_call_output", "call_id": id, "output": "Process exited with code 2\nOutput:\nno rule"}),
        ),
        ("event_msg", count.clone()),
        ("event_msg", count),
    ];
    lines.map(|(kind, payload)| rollout(kind, written, payload)).into()
}

const TOOL_OUTPUT: &str = "running\n\x1b[31merror\x1b[0m: no  rule\nTraceback (most recent call last):\n  a\nKeyError: 1\n";

/// Codex's lines for a command that has printed that.
fn codex_call(exit_code: u8) -> String {
    let call = json!({"type": "function_call", "name": "exec_command", "call_id": "c", "arguments": r#"{"cmd":"make"}"#});
    let output = format!("Process exited with code {exit_code}\nOutput:\n{TOOL_OUTPUT}");
    let result = json!({"type": "function_call_output", "call_id": "c", "output": output});
    ndjson([call, result].map(|payload| rollout("response_item", 1, payload)))
}

fn start(run: &mut Run, program: &str) {
    run.event(
        SUPERVISOR,
        "started",
        Level::Info,
        "",
        &["attempt=1", &format!("program={program}")],
    );
}

/// The errors with their counts, and the failed calls. They are the same before the command's exit.
fn failures_of(program: &str, writes: &[(&str, &str)]) -> Value {
    let mut run = Run::default();
    start(&mut run, program);
    for &(source, text) in writes {
        if source == "file" {
            attach(&mut run, "codex", SESSION, false);
        }
        run.print_to(source, text);
    }
    let failures = |summary: Value| {
        let mut errors =
            pick(&summary["errors"], &["text", "count"]).as_array().cloned().unwrap_or_default();
        errors.sort_by_key(Value::to_string);
        json!([errors, summary["failed_tool_calls"]])
    };
    let live = failures(run.summary());
    run.event(SUPERVISOR, "exited", Level::Info, "", &["attempt=1", "code=0"]);
    assert_eq!(failures(run.summary()), live);
    live
}

#[test]
fn a_failure_that_is_also_printed_counts_once_in_either_order() {
    let refusal = json!({"type": "error", "message": "unexpected status 401"});
    let session = &(codex_call(2) + &ndjson([rollout("event_msg", 2, refusal)]));
    let printed = &format!("{TOOL_OUTPUT}ERROR: unexpected status 401\nERROR: MCP is down\n");
    let once = json!([[["ERROR: MCP is down", 1], ["unexpected status 401", 1]], 1]);
    for source in ["stderr", "stdout"] {
        assert_eq!(failures_of("/bin/codex", &[(source, printed), ("file", session)]), once);
        assert_eq!(failures_of("sh", &[("file", session), (source, printed)]), once);
    }
}

#[test]
fn a_printed_error_counts_if_no_failure_in_the_session_explains_it() {
    let errors = json!([["KeyError: 1", 1], ["error: no rule", 1]]);
    let of_a_success = failures_of("codex", &[("stderr", TOOL_OUTPUT), ("file", &codex_call(0))]);
    assert_eq!(of_a_success, json!([errors, 0]));
    let again = [("stderr", TOOL_OUTPUT), ("file", &codex_call(2)), ("stderr", TOOL_OUTPUT)];
    assert_eq!(failures_of("codex", &again), json!([errors, 1]));
    let elsewhere = [("file", &*codex_call(2)), ("build.log", TOOL_OUTPUT)];
    assert_eq!(failures_of("codex", &elsewhere), json!([errors, 1]));
    let flood = failures_of("codex", &[("stderr", &"ERROR: again\n".repeat(3000))]);
    assert_eq!(flood[0], json!([["ERROR: again", 3000]]));
}

#[test]
fn a_printed_error_that_has_waited_keeps_its_time() {
    let mut run = Run { state: RunState::itemizing(Prices::default()), ..Run::default() };
    start(&mut run, "codex");
    let line = Record { source: "stderr", level: Some(Level::Error), time: 7, ..Record::default() };
    run.push(Record { text: b"ERROR: refused", ..line });
    assert_eq!(run.state.open_failures()[0].time, Some(7));
    run.event(SUPERVISOR, "exited", Level::Info, "", &["attempt=1", "code=0"]);
    let mut told = Vec::new();
    run.state.drain_failures(|failed, _| told.push((failed.seq, failed.time)));
    assert_eq!(told, [(2, Some(7))]);
}

#[test]
fn a_resumed_session_counts_only_what_the_run_added() {
    let mut run = Run::default();
    attach(&mut run, "claude", SESSION, true);
    run.print_to(
        "file",
        ndjson(transcript(&[say("m9", "More.")]).into_iter().chain([cost_state(10)])),
    );
    let summary = run.summary();
    assert_eq!(pick(&summary, &FIGURES), json!([10, 2, 100, 1.0]));
    assert_eq!(
        pick(&summary["models"], &["name", "cost_estimated"]),
        json!([["claude-test", true]])
    );
    assert_eq!(summary["session_ids"], json!([SESSION]));
}

#[test]
fn totals_that_are_printed_and_stored_count_once_in_any_order() {
    let answers = [say("m1", "One."), say("m2", "Two.")];
    let mut end = result(false, "Two.", 20, 20, 2.0);
    end["modelUsage"] = cost_state(2)["modelUsage"].take();
    let printed = [&answers[..], &[end]].concat();
    let stored = [transcript(&answers), vec![cost_state(2)]].concat();
    let mut rng = fastrand::Rng::with_seed(17);
    for _ in 0..50 {
        let mut run = Run::default();
        let mut sources = [("stdout", printed.iter()), ("file", stored.iter())];
        while sources.iter().any(|(_, lines)| lines.len() > 0) {
            let (source, lines) = &mut sources[rng.usize(..2)];
            run.print_to(source, ndjson(lines.next()));
        }
        let summary = run.summary();
        assert_eq!(pick(&summary, &FIGURES), json!([20, 4, 200, 2.0]));
        assert_eq!(
            pick(&summary, &["partial", "cost_estimated", "outcome"]),
            json!([false, null, "succeeded"])
        );
    }
}

#[test]
fn a_fork_does_not_count_its_copy_of_its_parent() {
    let header =
        json!({"id": "child", "forked_from_id": "parent", "timestamp": "2026-03-04T10:00:30Z"});
    let headers = vec![
        rollout("session_meta", 30, header),
        rollout("session_meta", 30, json!({"id": "parent"})),
    ];
    let summary = summary_of(
        &[headers, codex_turn(1, 0, 30), codex_turn(2, 9, 30), codex_turn(3, 30, 30)].concat(),
    );
    let keys = ["tool_calls", "failed_tool_calls", "input_tokens", "session_ids"];
    assert_eq!(pick(&summary, &keys), json!([1, 1, 100, ["child"]]));
    assert_eq!(summary["prompt"]["text"], "Task 3");
}

#[test]
fn a_resumed_turn_does_not_count_the_earlier_answer_that_it_repeats() {
    let mut turn = codex_turn(2, 9, 9);
    turn.insert(3, codex_turn(1, 0, 9).pop().unwrap());
    assert_eq!(summary_of(&turn)["input_tokens"], 100);
}

#[test]
fn codex_counts_once_though_its_stdout_and_its_session_share_no_ids() {
    let printed = codex(5000);
    let printed = ndjson([&printed[..4], &printed[7..]].concat());
    let stored = ndjson(codex_turn(50, 0, 0));
    for sources in
        [[("stdout", &printed), ("file", &stored)], [("file", &stored), ("stdout", &printed)]]
    {
        let mut run = Run::default();
        attach(&mut run, "codex", "thread-1", true);
        sources.into_iter().for_each(|(source, lines)| _ = run.print_to(source, lines));
        let keys = ["tool_calls", "failed_tool_calls", "input_tokens", "cost_usd", "partial"];
        assert_eq!(pick(&run.summary(), &keys), json!([1, 1, 100, 0.000125, false]));
    }
}

#[test]
fn a_session_that_was_not_found_is_said() {
    let mut run = Run::default();
    run.event("sessions", "session_not_found", Level::Warn, "two could be its", &["agent=pi"]);
    assert_eq!(
        pick(&run.summary(), &["agent", "partial_reasons"]),
        json!(["pi", ["session_not_found"]])
    );
}

#[test]
fn only_its_event_tells_openclaw_from_pi() {
    let message = json!({"role": "assistant", "content": [{"type": "text", "text": "Hello."}]});
    let line = json!({"type": "message", "id": "0123abcd", "parentId": null, "message": message});
    assert_eq!(summary_of(std::slice::from_ref(&line))["agent"], "pi");
    let mut run = Run::default();
    attach(&mut run, "openclaw", "s1", false);
    assert_eq!(run.print_to("file", ndjson([line])).summary()["agent"], "openclaw");
}
