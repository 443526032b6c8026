//! Whatever is said more than once counts once.

use std::fs;

use serde_json::{Value, json};
use testkit::Sandbox;
use testkit::scripted::{answer, call, init, short_session};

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

/// The blocks of a long run are prepared on other threads, which give up on a block of tiny values.
#[test]
fn each_line_of_a_long_run_counts_once() {
    const ROUNDS: usize = 4000;
    let dense = format!("{}\n", json!({"type": "progress", "data": vec![0; 20_000]}));
    let long = format!("{} [redacted:secret]\n", "word ".repeat(20_000));
    let mut input = lines(&[init()]);
    for round in 0..ROUNDS {
        let id = &format!("m{round}");
        let output = format!("{} [redacted:secret] [redacted:known]", "text ".repeat(round % 300));
        input += &lines(&[
            call(id, "Bash", json!({"command": id})),
            answer(id, round % 4 == 0, &output),
        ]);
        input += "{\"type\":\"assistant\",\"message\":\nplain [redacted:secret]\n";
        if round % 200 == 0 {
            input.extend([&*dense, &*long]);
        }
    }
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], input);
    let figures = || {
        let summary = summary(&sandbox, "s");
        let calls = pick(&summary, &["tool_calls", "failed_tool_calls"]);
        json!([calls, summary["masked"]["count"], summary["unreadable"]["count"]])
    };
    let expected = json!([[ROUNDS, ROUNDS / 4], 3 * ROUNDS + ROUNDS / 200, ROUNDS]);
    assert_eq!(figures(), expected);
    sandbox.call(&["prune"]).exits(0);
    assert_eq!(figures(), expected);
}
