//! Lines in Claude Code's formats. Every test builds on these, and the real SDK reads each of them.

use serde_json::{Value, json};
use testkit::tools::python;
use testkit::{Sandbox, output_of};

use crate::lines;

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

#[test]
fn the_real_sdk_reads_both_forms_of_the_fixtures() {
    const READ: &str = "
import json, sys
from claude_agent_sdk import get_session_messages
from claude_agent_sdk._internal.message_parser import parse_message
stream = [parse_message(json.loads(line)) for line in sys.stdin]
print(json.dumps([type(message).__name__ for message in stream]))
print(json.dumps([stream[3].message_id, stream[3].content[0].name, stream[4].content[0].is_error]))
print(json.dumps([stream[-1].total_cost_usd, stream[-1].model_usage['claude-test']['inputTokens']]))
print(json.dumps([message.uuid for message in get_session_messages(sys.argv[1])]))
";
    let (sandbox, stream) = (Sandbox::new(), short_session());
    let Some(python) = python() else { return };
    let (project, entries) = (sandbox.path(".claude/projects/work"), transcript(&stream));
    std::fs::create_dir_all(&project).unwrap();
    std::fs::write(project.join(format!("{SESSION}.jsonl")), lines(&entries)).unwrap();
    let mut reader = sandbox.program(python);
    let read =
        output_of(reader.args(["-c", READ, SESSION]), lines(&stream).as_bytes()).exits(0).json();

    let kinds = "System User Assistant Assistant User Assistant User Assistant Result".split(' ');
    assert_eq!(read[0], kinds.map(|kind| format!("{kind}Message")).collect::<Value>());
    assert_eq!(read[1..3], [json!(["m1", "Bash", true]), json!([0.25, 500])]);
    assert_eq!(read[3], entries.iter().map(|entry| entry["uuid"].clone()).collect::<Value>());
}
