//! The real Claude CLI, driven by the real Python SDK, with and without `shim` between them.

use std::fs;

use serde_json::json;
use testkit::Output;
use testkit::agent_lab::{AgentLab, Scenario};

const AGENT: &str = r#"
import asyncio, sys
import claude_agent_sdk as sdk
async def main():
    options = sdk.ClaudeAgentOptions(cli_path=sys.argv[1], permission_mode="acceptEdits")
    async for message in sdk.query(prompt="Edit the large file.", options=options):
        if isinstance(message, sdk.ResultMessage):
            print(message.subtype, message.result)
asyncio.run(main())"#;

/// Has the agent change one line of a file of 2 MB. The CLI's report of an edit holds the whole file.
fn edit_a_large_file(lab: &AgentLab, cli: &str) -> Output {
    let scenario = Scenario::Custom(json!({"": [
        ["tool", "Read", {"file_path": "large.txt", "limit": 5}],
        ["edit", "large.txt", "old heading", "new heading"],
        ["say", "Edited."],
    ]}));
    let script = format!(
        "set -e
        {{ echo old heading; seq -f 'row %035.0f' 50000; }} >large.txt
        tailspool shim --install ~/claude-shim -- claude >&2
        sdk-python -c '{AGENT}' {cli}"
    );
    lab.run(&scenario, &script)
}

#[test]
fn a_2_mb_edit_crashes_the_sdk_without_the_shim() {
    let Some(lab) = AgentLab::new() else { return };
    let output = edit_a_large_file(&lab, "$(command -v claude)").exits(1);
    assert!(output.stderr.contains("exceeded maximum buffer size"), "{}", output.stderr);
    assert_eq!(output.text(), "");
}

#[test]
fn a_2_mb_edit_succeeds_under_the_shim_and_its_report_is_kept() {
    let Some(lab) = AgentLab::new() else { return };
    let output = edit_a_large_file(&lab, "~/claude-shim").exits(0);
    assert_eq!(output.text(), "success Edited.\n");
    let edited = fs::read_to_string(lab.repository("large.txt")).unwrap();
    assert!(edited.starts_with("new heading\n") && edited.len() > 2_000_000);

    let streams = lab.sandbox.call(&["ls", "--json"]).exits(0).json();
    let [stream] = &streams[..] else { panic!("not one stream: {streams:?}") };
    let kept = lab.sandbox.call(&["logs", stream["name"].as_str().unwrap(), "--raw"]).exits(0);
    let original = edited.replacen("new heading", "old heading", 1);
    assert!(kept.json()[0]["tool_use_result"]["originalFile"] == original);
}
