//! Lines in the agents' formats, written by us. The real SDK reads each of Claude's, and those of
//! Codex and Gemini CLI follow their packages' type declarations.

use serde_json::{Value, json};

pub const SESSION: &str = "5e55107a-0000-4000-8000-000000000001";

pub fn init() -> Value {
    json!({"type": "system", "subtype": "init", "session_id": SESSION, "model": "claude-test"})
}

/// One block of the message `id`, which has used 10 tokens of input and 2 of output.
fn assistant(id: &str, block: Value) -> Value {
    let usage = json!({"input_tokens": 10, "output_tokens": 2, "cache_read_input_tokens": 100});
    json!({
        "type": "assistant",
        "uuid": format!("{id}-{}", block["type"].as_str().unwrap()),
        "session_id": SESSION,
        "parent_tool_use_id": null,
        "message": {"id": id, "role": "assistant", "model": "claude-test", "content": [block], "usage": usage},
    })
}

fn user(uuid: &str, content: Value) -> Value {
    let message = json!({"role": "user", "content": content});
    json!({"type": "user", "uuid": uuid, "session_id": SESSION, "message": message})
}

pub fn prompt(text: &str) -> Value {
    user("prompt", json!(text))
}

pub fn say(id: &str, text: &str) -> Value {
    assistant(id, json!({"type": "text", "text": text}))
}

pub fn call(id: &str, name: &str, input: Value) -> Value {
    assistant(
        id,
        json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": input}),
    )
}

pub fn answer(id: &str, failed: bool, text: &str) -> Value {
    let block = json!({"type": "tool_result", "tool_use_id": format!("toolu_{id}"), "is_error": failed, "content": text});
    user(&format!("{id}-result"), json!([block]))
}

/// `turn` and `running` are tokens of input; the output is a tenth of each.
pub fn result(failed: bool, text: &str, turn: u64, running: u64, cost: f64) -> Value {
    json!({
        "type": "result", "subtype": "success", "is_error": failed, "result": text,
        "uuid": format!("result-{text}"), "session_id": SESSION,
        "duration_ms": 5, "duration_api_ms": 4, "num_turns": 1, "total_cost_usd": cost,
        "usage": {"input_tokens": turn, "output_tokens": turn / 10},
        "modelUsage": {"claude-test": {"inputTokens": running, "outputTokens": running / 10}},
    })
}

/// The same messages, as a transcript holds them.
pub fn transcript(stream: &[Value]) -> Vec<Value> {
    let mut parent = Value::Null;
    let entry = |line: &Value| {
        json!({
            "parentUuid": std::mem::replace(&mut parent, line["uuid"].clone()),
            "isSidechain": false, "sessionId": SESSION,
            "type": line["type"], "uuid": line["uuid"], "message": line["message"],
        })
    };
    stream.iter().filter(|line| line["message"].is_object()).map(entry).collect()
}

/// Three messages, two calls, one failure and one edit.
pub fn short_session() -> Vec<Value> {
    vec![
        init(),
        prompt("Mend the parser"),
        say("m1", "I will run the tests."),
        call("m1", "Bash", json!({"command": "cargo test"})),
        answer("m1", true, "Exit code 101\ntest parses ... FAILED"),
        call(
            "m2",
            "Edit",
            json!({"file_path": "src/parse.rs", "old_string": "a", "new_string": "b"}),
        ),
        answer("m2", false, "The file has been updated."),
        say("m3", "Mended.\nAll tests pass."),
        result(false, "Mended.\nAll tests pass.", 400, 500, 0.25),
    ]
}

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
