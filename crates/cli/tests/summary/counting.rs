//! Whatever is said more than once counts once.

use std::fs;

use serde_json::{Value, json};
use testkit::Sandbox;
use testkit::scripted::{answer, call, short_session};

use crate::{lines, pick, summary};

const CALLS: [&str; 3] = ["name", "calls", "failed"];

#[test]
fn a_call_that_a_guard_reports_too_counts_once() {
    let sandbox = Sandbox::new();
    let command = "tailspool exec -- /bin/false";
    let begun = [call("m0", "Bash", json!({"command": command}))];
    let rest = [&[answer("m0", true, "")], &short_session()[..]].concat();
    fs::write(sandbox.path("begun"), lines(&begun)).unwrap();
    fs::write(sandbox.path("rest"), lines(&rest)).unwrap();
    let agent = format!("cat begun; {command}; cat rest");
    // The shim's events with the lines, and alone. The last `exec` is none of the agent's calls.
    for (name, output) in [("both", ""), ("events", "> /dev/null")] {
        let script = format!("tailspool shim -- sh -c '{agent}' {output}; tailspool exec -- true");
        sandbox.call(&["run", "-q", "--name", name, "--", "sh", "-c", &script]).exits(0);
        let events = sandbox.records(&[name]).into_iter().filter(|it| it["reason"] == "tool_call");
        assert_eq!(events.count(), 5);
        let tools = pick(&summary(&sandbox, name)["tools"], &CALLS);
        let has = |tool: Value| tools.as_array().unwrap().contains(&tool);
        assert!(
            has(json!(["Bash", 2, 2])) && has(json!(["Edit", 1, 0])) && has(json!(["true", 1, 0])),
            "{tools}"
        );
    }
    assert_eq!(
        pick(&summary(&sandbox, "both"), &["tool_calls", "failed_tool_calls"]),
        json!([4, 2])
    );
    assert_eq!(summary(&sandbox, "both")["files"][0]["edits"], 1);
}
