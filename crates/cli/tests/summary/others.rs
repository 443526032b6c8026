//! Codex and Gemini CLI, in the shapes that their packages' type declarations give.

use serde_json::{Value, json};

use crate::{pick, summary_of};

/// Its totals are those of the thread so far.
pub fn codex(input_tokens: u64) -> Vec<Value> {
    let item = |stage: &str, item: Value| json!({"type": format!("item.{stage}"), "item": item});
    let command = |status: &str, output: &str, code: Option<i32>| {
        json!({"id": "item_0", "type": "command_execution", "command": "make", "status": status,
               "aggregated_output": output, "exit_code": code})
    };
    let changes = json!([{"path": "a.c", "kind": "update"}, {"path": "b.c", "kind": "add"}]);
    vec![
        json!({"type": "thread.started", "thread_id": "thread-1"}),
        json!({"type": "turn.started"}),
        item("started", command("in_progress", "", None)),
        item("completed", command("failed", "no rule", Some(2))),
        item(
            "completed",
            json!({"id": "item_1", "type": "file_change", "changes": changes, "status": "completed"}),
        ),
        item(
            "completed",
            json!({"id": "item_2", "type": "mcp_tool_call", "server": "docs", "tool": "search",
            "arguments": {"query": "make"}, "result": {"content": [{"type": "text", "text": "found"}]}, "status": "completed"}),
        ),
        item("completed", json!({"id": "item_3", "type": "agent_message", "text": "Built."})),
        json!({"type": "turn.completed", "usage": {"input_tokens": input_tokens, "cached_input_tokens": 5, "output_tokens": 9}}),
    ]
}

pub fn gemini() -> Vec<Value> {
    let mut lines = vec![
        json!({"type": "init", "session_id": "g1", "model": "gemini-test"}),
        json!({"type": "message", "role": "user", "content": "Write it"}),
        json!({"type": "tool_use", "tool_name": "write_file", "tool_id": "w1", "parameters": {"file_path": "a.md"}}),
        json!({"type": "tool_result", "tool_id": "w1", "status": "success"}),
        json!({"type": "tool_use", "tool_name": "run_shell_command", "tool_id": "r1", "parameters": {"command": "ls"}}),
        json!({"type": "tool_result", "tool_id": "r1", "status": "error", "error": {"type": "denied", "message": "not allowed"}}),
        json!({"type": "error", "severity": "warning", "message": "Loop detected"}),
        json!({"type": "message", "role": "assistant", "content": "It is ", "delta": true}),
        json!({"type": "message", "role": "assistant", "content": "written.\nBye", "delta": true}),
        json!({"type": "result", "status": "success", "stats": {"input_tokens": 80, "output_tokens": 7, "cached": 30}}),
    ];
    for (second, line) in lines.iter_mut().enumerate() {
        line["timestamp"] = json!(format!("2026-03-04T10:00:{second:02}.000Z"));
    }
    lines
}

const FIGURES: [&str; 5] =
    ["outcome", "input_tokens", "output_tokens", "cache_read_tokens", "cost_usd"];

#[test]
fn a_resumed_codex_thread_reuses_its_ids_and_carries_its_totals_over() {
    let failure = [
        json!({"type": "error", "message": "Quota exceeded"}),
        json!({"type": "turn.failed", "error": {"message": "Quota exceeded"}}),
    ];
    let summary = summary_of(&[codex(100), codex(250), failure.into()].concat());
    assert_eq!(pick(&summary, &FIGURES), json!(["failed", 250, 9, 5, null]));
    assert_eq!(
        pick(&summary["tools"], &["name", "calls", "failed"]),
        json!([["command_execution", 2, 2], ["file_change", 2, 0], ["mcp__docs__search", 2, 0]])
    );
    assert_eq!(pick(&summary["files"], &["path", "edits"]), json!([["a.c", 2], ["b.c", 2]]));
    assert_eq!(pick(&summary["errors"], &["text", "count"]), json!([["Quota exceeded", 1]]));
    assert_eq!(summary["last_message"]["text"], "Built.");
}

#[test]
fn geminis_pieces_make_one_message() {
    let summary = summary_of(&gemini());
    assert_eq!(pick(&summary, &FIGURES), json!(["succeeded", 80, 7, 30, null]));
    assert_eq!(
        pick(&summary["tools"], &["name", "calls", "failed"]),
        json!([["write_file", 1, 0], ["run_shell_command", 1, 1]])
    );
    assert_eq!(summary["files"], json!([{"path": "a.md", "edits": 1, "seq": 3}]));
    assert_eq!(summary["warnings"][0]["text"], "Loop detected");
    assert_eq!(summary["last_message"], json!({"text": "It is written.\nBye", "seq": 8}));
}

#[test]
fn work_that_no_totals_cover_makes_the_figures_partial() {
    let mut died = gemini()[..6].to_vec();
    died[0]["session_id"] = json!("g0");
    for (lines, tokens, reasons) in [
        (gemini(), 80, json!(null)),
        (codex(100), 100, json!(null)),
        ([died, gemini()].concat(), 80, json!(["no_totals"])),
        ([&codex(100)[..], &codex(0)[..5]].concat(), 100, json!(["no_totals"])),
    ] {
        let figures = pick(&summary_of(&lines), &["input_tokens", "partial_reasons"]);
        assert_eq!(figures, json!([tokens, reasons]));
    }
}
