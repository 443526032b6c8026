//! Codex, Gemini CLI and OpenCode.

use serde_json::json;
use testkit::pick;
use testkit::scripted::{codex, gemini};

use super::summary_of;

const FIGURES: [&str; 5] =
    ["outcome", "input_tokens", "output_tokens", "cache_read_tokens", "cost_usd"];

#[test]
fn a_resumed_codex_thread_reuses_its_ids_and_carries_its_totals_over() {
    let failure = [
        json!({"type": "error", "message": "Quota exceeded"}),
        json!({"type": "turn.failed", "error": {"message": "Quota exceeded"}}),
    ];
    let summary = summary_of(&[codex(100), codex(250), failure.into()].concat());
    assert_eq!(pick(&summary, &FIGURES), json!(["failed", 245, 9, 5, null]));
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
    assert_eq!(pick(&summary, &FIGURES), json!(["succeeded", 50, 7, 30, null]));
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
        (gemini(), 50, json!(["no_price"])),
        (codex(100), 95, json!(["no_price"])),
        ([died, gemini()].concat(), 50, json!(["no_totals", "no_price"])),
        ([&codex(100)[..], &codex(0)[..5]].concat(), 95, json!(["no_totals", "no_price"])),
    ] {
        let figures = pick(&summary_of(&lines), &["input_tokens", "partial_reasons"]);
        assert_eq!(figures, json!([tokens, reasons]));
    }
}

#[test]
fn a_call_that_is_told_with_its_result_has_its_own_duration() {
    let state = json!({"status": "completed", "input": {"command": "make"}, "time": {"start": 1000, "end": 1250}});
    let part = json!({"id": "p", "type": "tool", "tool": "bash", "state": state});
    let line = json!({"type": "tool_use", "timestamp": 1300, "sessionID": "s", "part": part});
    let slowest = &summary_of(&[line])["slowest"];
    assert_eq!(pick(slowest, &["input", "duration_ms"]), json!([["make", 250]]));
}

#[test]
fn a_call_of_pi_counts_once_whether_or_not_a_message_has_told_of_it() {
    let told = json!({"type": "message_end", "message": {"role": "assistant", "timestamp": 1,
        "content": [{"type": "toolCall", "id": "t1", "name": "bash", "arguments": {"command": "ls"}}]}});
    let result = json!({"type": "message_end", "message": {"role": "toolResult", "timestamp": 2,
        "toolCallId": "t1", "isError": true, "content": []}});
    let start = json!({"type": "tool_execution_start", "toolCallId": "t1", "toolName": "bash", "args": {"command": "ls"}});
    let end = json!({"type": "tool_execution_end", "toolCallId": "t1", "isError": true, "result": {"content": []}});
    for lines in [vec![start.clone(), end.clone()], vec![told, start, end, result]] {
        let summary = super::summary_of(&lines);
        assert_eq!((&summary["tool_calls"], &summary["failed_tool_calls"]), (&1.into(), &1.into()));
    }
}
