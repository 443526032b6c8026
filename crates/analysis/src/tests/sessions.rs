//! Sessions that are resumed or forked, or that are both printed and attached.

use serde_json::{Value, json};
use tailspool_journal::Level;
use tailspool_parse::events::SUPERVISOR;
use testkit::scripted::{SESSION, codex, result, say, transcript};
use testkit::{ndjson, pick};

use super::{Run, summary_of};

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

#[test]
fn an_error_that_is_narrated_on_stderr_counts_only_if_the_session_lacks_it() {
    let output = "running\n\x1b[31merror\x1b[0m: no  rule\nTraceback (most recent call last):\n  a\nKeyError: 1\n";
    let result = json!({"type": "function_call_output", "call_id": "c", "output": output});
    let refusal = json!({"type": "error", "message": "unexpected status 401"});
    let session = ndjson([rollout("response_item", 1, result), rollout("event_msg", 2, refusal)]);
    let stderr = format!("{output}ERROR: unexpected status 401\nERROR: the MCP server is down\n");
    let errors = |agent, writes: [(&str, &str); 2]| {
        let mut run = Run::default();
        attach(&mut run, agent, SESSION, false);
        writes.into_iter().for_each(|(source, text)| _ = run.print_to(source, text));
        let live = pick(&run.summary()["errors"], &["text", "count"]);
        run.event(SUPERVISOR, "exited", Level::Info, "", &["attempt=1", "code=0"]);
        assert_eq!(pick(&run.summary()["errors"], &["text", "count"]), live);
        let mut errors = live.as_array().unwrap().clone();
        errors.sort_by_key(Value::to_string);
        errors
    };
    let once = [json!(["ERROR: the MCP server is down", 1]), json!(["unexpected status 401", 1])];
    assert_eq!(errors("codex", [("stderr", &stderr), ("file", &session)]), once);
    assert_eq!(errors("codex", [("file", &session), ("stderr", &stderr)]), once);
    assert_eq!(errors("codex", [("file", &session), ("stdout", &stderr)]).len(), 5);
    assert_eq!(errors("claude", [("file", &session), ("stderr", &stderr)]).len(), 5);
}

#[test]
fn no_narrated_error_is_lost_in_a_flood() {
    let mut run = Run::default();
    attach(&mut run, "codex", SESSION, false);
    run.print_to("stderr", "ERROR: again\n".repeat(3000));
    assert_eq!(pick(&run.summary()["errors"], &["count", "seq"]), json!([[3000, 2]]));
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
