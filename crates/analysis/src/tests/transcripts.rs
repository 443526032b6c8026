//! What real transcripts hold, in lines of the same shapes.

use serde_json::{Value, json};
use testkit::pick;
use testkit::scripted::{answer, call, init, result, say};

use super::summary_of;

const CALLS: [&str; 3] = ["name", "calls", "failed"];

fn stored(id: &str, model: &str, text: &str, usage: Value) -> Value {
    let content = json!([{"type": "text", "text": text}]);
    json!({"type": "assistant", "message": {"id": id, "model": model, "content": content, "usage": usage}})
}

fn done() -> Value {
    stored("m1", "claude-sonnet-4-5", "Done.", json!({"input_tokens": 5, "output_tokens": 9}))
}

#[test]
fn a_session_that_starts_after_a_result_has_no_outcome_yet() {
    let mut next = init();
    next["session_id"] = json!("s2");
    let ended = [init(), result(false, "First part done.", 10, 10, 1.0)];
    assert_eq!(summary_of(&ended)["outcome"], "succeeded");
    assert_eq!(summary_of(&[&ended[..], &[next]].concat())["outcome"], Value::Null);
}

#[test]
fn bookkeeping_of_any_kind_is_no_last_line_and_no_reason_to_doubt() {
    let summary = summary_of(&[
        json!({"type": "file-history-snapshot", "messageId": "u1", "snapshot": {}}),
        json!({"type": "system", "subtype": "hook_started", "session_id": "s1"}),
        json!({"type": "invented-next-year", "sessionId": "s1"}),
        json!({"type": "another", "with": "no session"}),
        done(),
    ]);
    assert_eq!(pick(&summary, &["last_lines", "partial", "agent"]), json!([null, false, "claude"]));
}

#[test]
fn answers_in_an_unknown_format_make_the_summary_partial() {
    let renamed =
        json!({"type": "reply", "sessionId": "s", "message": {"usage": {"input_tokens": 1}}});
    let foreign = json!({"event": "chat", "data": {"role": "assistant", "text": "Hello"}});
    let summary = summary_of(&[json!({"status": "ok"}), renamed, foreign]);
    assert_eq!(summary["partial_reasons"], json!(["not_understood"]));
    assert_eq!(summary["not_understood"], json!({"count": 2, "seq": 2}));
}

#[test]
fn an_apis_errors_are_one_group_in_words() {
    let error =
        json!({"status": 529, "error": {"type": "error", "error": {"message": "Overloaded"}}});
    let line = |parent| json!({"parentUuid": parent, "type": "system", "subtype": "api_error", "level": "error", "error": error});
    let mut as_text = line("cccc");
    as_text["error"] = json!({"status": 529, "message": format!("529 {}", error["error"])});
    let summary = summary_of(&[done(), line("aaaa"), line("bbbb"), as_text]);
    assert_eq!(pick(&summary["errors"], &["text", "count"]), json!([["529 Overloaded", 3]]));
}

#[test]
fn a_subagents_calls_count_once_from_lines_of_progress_and_from_its_own_file() {
    let inner =
        [call("m2", "Bash", json!({"command": "make test"})), answer("m2", true, "Exit code 2")];
    let progress = inner
        .clone()
        .map(|it| json!({"type": "progress", "data": {"type": "agent_progress", "message": it}}));
    let outer = [call("m1", "Bash", json!({"command": "make test"}))];
    for lines in [[&outer[..], &progress].concat(), [&outer[..], &progress, &inner].concat()] {
        assert_eq!(pick(&summary_of(&lines)["tools"], &CALLS), json!([["Bash", 2, 1]]));
    }
}

#[test]
fn a_transcript_takes_as_long_as_its_own_clock_says() {
    let lines = ["10:00", "10:07"].map(|time| {
        let mut line = stored(time, "claude-sonnet-4-5", "Done.", json!({"input_tokens": 5}));
        line["timestamp"] = json!(format!("2026-03-04T{time}:00Z"));
        line
    });
    let figures = pick(&summary_of(&lines), &["duration_ms", "attempts", "partial"]);
    assert_eq!(figures, json!([420_000, null, false]));
}

#[test]
fn a_gateways_ids_are_used_again_in_each_turn() {
    let turn = |(nth, path): (u64, &str)| {
        let block = json!({"type": "tool_use", "id": "Edit:0", "name": "Edit", "input": {"file_path": path}});
        let usage = json!({"input_tokens": nth * 1000, "output_tokens": 50});
        let result = json!({"type": "tool_result", "tool_use_id": "Edit:0", "is_error": nth == 2});
        [
            json!({"type": "assistant", "message": {"id": "relay", "content": [block], "usage": usage}}),
            json!({"type": "user", "message": {"content": [result]}}),
        ]
    };
    let summary = summary_of(&Vec::from_iter((1..).zip(["a", "b", "c", "c"]).flat_map(turn)));
    assert_eq!(pick(&summary["tools"], &CALLS), json!([["Edit", 4, 1]]));
    assert_eq!(pick(&summary["files"], &["path", "edits"]), json!([["c", 2], ["a", 1]]));
    assert_eq!(pick(&summary, &["input_tokens", "output_tokens"]), json!([10_000, 200]));
}

#[test]
fn an_advisor_is_priced_by_its_own_model() {
    let advice =
        json!({"type": "advisor_message", "model": "claude-opus-4-5", "input_tokens": 9000});
    let usage = json!({"input_tokens": 100, "iterations": [{"type": "message", "input_tokens": 100}, advice]});
    let mut line = stored("m1", "claude-haiku-4-5", "Done.", usage);
    line["timestamp"] = json!("2026-03-04T10:00:00Z");
    let summary = summary_of(&[line]);
    assert_eq!(
        pick(&summary, &["input_tokens", "cost_usd", "cost_estimated"]),
        json!([9100, 0.0451, true])
    );
    let models = pick(&summary["models"], &["name", "cost_usd"]);
    assert_eq!(models, json!([["claude-opus-4-5", 0.045], ["claude-haiku-4-5", 0.0001]]));
}

#[test]
fn a_model_without_a_price_is_named_and_is_not_free() {
    let summary = summary_of(&[stored("m1", "home-made", "Done.", json!({"input_tokens": 5}))]);
    let keys = ["cost_usd", "unpriced_models", "partial_reasons"];
    assert_eq!(pick(&summary, &keys), json!([null, ["home-made"], ["no_price"]]));
}

#[test]
fn the_clis_own_words_are_neither_the_prompt_nor_the_last_message() {
    let user = |text: &str| json!({"type": "user", "message": {"content": text}});
    let summary = summary_of(&[
        user("<command-name>/clear</command-name>"),
        user("<local-command-stdout>Cleared</local-command-stdout>"),
        user("Mend the parser"),
        done(),
        user("Thanks"),
        stored("m2", "<synthetic>", "No response requested.", json!({})),
    ]);
    assert_eq!(summary["prompt"], json!({"text": "Mend the parser", "seq": 3}));
    assert_eq!(summary["last_message"]["text"], "Done.");
}

#[test]
fn a_list_of_messages_on_one_line_is_read_at_any_length() {
    for turns in [1, 3000] {
        let turn = |nth: u32| {
            [
                call(&nth.to_string(), "Bash", json!({"command": "ls"})),
                answer(&nth.to_string(), false, &"x".repeat(900)),
            ]
        };
        let end = [say("m", "Done."), result(false, "Done.", 90_000, 90_000, 2.0)];
        let summary = summary_of(&[Value::from_iter((0..turns).flat_map(turn).chain(end))]);
        let figures =
            pick(&summary, &["tool_calls", "outcome", "input_tokens", "last_lines", "unreadable"]);
        assert_eq!(figures, json!([turns, "succeeded", 90_000, null, null]));
    }
}

#[test]
fn a_failure_is_told_by_its_command_and_the_line_that_says_what_failed() {
    let output =
        format!("Exit code 1\n{}--- FAIL: TestTax (0.00s)\n", "ok  shop/cart 0.01s\n".repeat(12));
    let summary = summary_of(&[
        call("m", "Bash", json!({"command": "go test ./..."})),
        answer("m", true, &output),
    ]);
    let failure = json!({"input": "go test ./...", "text": "--- FAIL: TestTax (0.00s)", "seq": 2});
    assert_eq!(summary["tools"][0]["last_failure"], failure);
}

#[test]
fn calls_that_were_denied_are_named() {
    let mut end = result(false, "Done.", 10, 10, 1.0);
    end["permission_denials"] =
        json!(vec![json!({"tool_name": "Bash", "tool_input": {"command": "make"}}); 8]);
    let warning = summary_of(&[end])["warnings"][0]["text"].take();
    assert!(
        warning.as_str().unwrap().starts_with("Permission was denied for 8 calls: Bash make; "),
        "{warning}"
    );
}

#[test]
fn cursors_calls_are_its_own() {
    let shell = |stage: &str, call: Value| json!({"type": "tool_call", "subtype": stage, "call_id": "c1", "tool_call": {"shellToolCall": call}, "session_id": "s1"});
    for (code, failed) in [(0, 0), (2, 1)] {
        let summary = summary_of(&[
            json!({"type": "system", "subtype": "init", "session_id": "s1", "model": "m"}),
            shell("started", json!({"args": {"command": "make test"}})),
            shell("completed", json!({"result": {"success": {"exitCode": code}}})),
            json!({"type": "result", "subtype": "success", "is_error": false, "result": "Done.", "session_id": "s1"}),
        ]);
        assert_eq!(pick(&summary["tools"], &CALLS), json!([["shell", 1, failed]]));
        assert_eq!(pick(&summary, &["agent", "outcome"]), json!(["cursor", "succeeded"]));
    }
}

#[test]
fn copilots_totals_run_on_and_include_the_cache() {
    let event = |kind: &str, data: Value| json!({"type": kind, "data": data, "timestamp": "2026-03-04T10:00:00Z"});
    let usage = json!({"inputTokens": 1000, "outputTokens": 30, "cacheReadTokens": 600});
    let shutdown =
        event("session.shutdown", json!({"modelMetrics": {"gpt-5-mini": {"usage": usage}}}));
    let summary = summary_of(&[
        event(
            "tool.execution_start",
            json!({"toolCallId": "c1", "toolName": "bash", "arguments": {"command": "make"}}),
        ),
        event("tool.execution_complete", json!({"toolCallId": "c1", "success": false})),
        event(
            "assistant.message",
            json!({"content": "It failed.", "model": "gpt-5-mini", "outputTokens": 30}),
        ),
        shutdown.clone(),
        shutdown,
    ]);
    assert_eq!(pick(&summary["tools"], &CALLS), json!([["bash", 1, 1]]));
    assert_eq!(summary["last_message"]["text"], "It failed.");
    let keys = ["input_tokens", "output_tokens", "cache_read_tokens", "partial"];
    assert_eq!(pick(&summary, &keys), json!([400, 30, 600, false]));
}

#[test]
fn geminis_output_includes_its_thinking_and_its_shell_fails_by_its_status() {
    let line = |mut line: Value| {
        line["timestamp"] = json!("2026-03-04T10:00:00Z");
        line
    };
    for output in ["Output: no\nExit Code: 2", "Command exited with code: 2"] {
        let summary = summary_of(&[
            json!({"type": "tool_use", "tool_name": "run_shell_command", "tool_id": "r1", "parameters": {}}),
            json!({"type": "tool_result", "tool_id": "r1", "status": "success", "output": output}),
            json!({"type": "result", "status": "success", "stats": {"total_tokens": 15_500, "input_tokens": 10_000, "output_tokens": 500}}),
        ].map(line));
        assert_eq!(pick(&summary, &["failed_tool_calls", "output_tokens"]), json!([1, 5500]));
    }
}

#[test]
fn codexs_reconnecting_is_a_warning_and_its_subagent_a_call() {
    let item = |item: Value| json!({"type": "item.completed", "item": item});
    let summary = summary_of(&[
        json!({"type": "error", "message": "Reconnecting... 1/5"}),
        item(
            json!({"id": "item_0", "type": "collab_tool_call", "tool": "spawn_agent", "status": "completed"}),
        ),
        item(json!({"id": "item_1", "type": "todo_list", "items": []})),
        json!({"type": "turn.completed"}),
    ]);
    assert_eq!(pick(&summary, &["errors", "tool_calls", "last_lines"]), json!([null, 1, null]));
    assert_eq!(summary["warnings"][0]["text"], "Reconnecting... 1/5");
}
