//! The real SDK reads the scripted lines on which the other tests build.

use serde_json::{Value, json};
use testkit::scripted::{SESSION, short_session, transcript};
use testkit::tools::python;
use testkit::{Sandbox, output_of};

use crate::lines;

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
