use std::fs;

use serde_json::{Value, json};
use testkit::{Process, Sandbox, output_of, wait_until};

use super::stream_in;

fn calls(sandbox: &Sandbox) -> Vec<Value> {
    let records = sandbox.records(&["job"]).into_iter();
    records.filter(|record| record["reason"] == "tool_call").collect()
}

fn tool_call(id: &str, result: &str, is_error: bool) -> String {
    let call = json!({ "type": "tool_use", "id": id, "name": "Read", "input": {} });
    let result = json!({ "type": "tool_result", "tool_use_id": id, "content": result, "is_error": is_error });
    let message = |kind, block| json!({ "type": kind, "message": { "content": [block] } });
    format!("{}\n{}\n", message("assistant", call), message("user", result))
}

#[test]
fn each_call_is_an_event_that_points_at_what_was_kept_under_the_runs_labels() {
    let sandbox = Sandbox::new();
    let turn =
        tool_call("a", "private", true) + &tool_call("b", &"private ".repeat(200_000), false);
    fs::write(sandbox.path("turn"), &turn).unwrap();
    let script =
        "tailspool exec -- sh -c 'echo private; exit 1'; tailspool exec -- seq 9000 >digest
                  tailspool shim -- cat turn >/dev/null";
    sandbox
        .call(&["run", "--name", "job", "--label", "team=red", "--", "sh", "-c", script])
        .exits(0);

    let calls = calls(&sandbox);
    assert!(!json!(calls).to_string().contains("private"));
    let seen = calls.iter().map(|call| {
        let fields = &call["fields"];
        fields["duration_ms"].as_str().unwrap().parse::<u64>().unwrap();
        json!([call["source"], fields["tool"], fields["bytes"], fields["error"], fields["id"]])
    });
    let size = |line| turn.lines().nth(line).unwrap().len().to_string();
    let expected = json!([
        ["exec", "sh", "8", "true", null],
        ["exec", "seq", "43893", "false", null],
        ["shim", "Read", size(1), "true", "a"],
        ["shim", "Read", size(3), "false", "b"],
    ]);
    assert_eq!(seen.collect::<Value>(), expected);

    let kept: Vec<_> = calls.iter().map(|call| call["fields"]["stream"].as_str()).collect();
    let digest = fs::read_to_string(sandbox.path("digest")).unwrap();
    assert_eq!(kept[..3], [None, Some(stream_in(&digest)), None]);
    for (stream, kind, tool) in [(kept[1], "exec", "seq"), (kept[3], "shim", "Read")] {
        let labels = json!({
            "team": "red", "tailspool.run": "job", "tailspool.kind": kind, "tailspool.tool": tool,
        });
        assert_eq!(sandbox.status(stream.unwrap())["labels"], labels);
    }
    assert_eq!(sandbox.logs(&[]), sandbox.logs(&["job"]));
}

#[test]
fn a_guard_that_outlives_its_run_or_is_killed_leaves_the_runs_state_alone() {
    let sandbox = Sandbox::new();
    sandbox.call(&["run", "--name", "job", "--", "true"]).exits(0);
    let busy = ["shim", "--", "sh", "-c", "while printf %s \"$0\"; do sleep 0.02; done"];
    let mut shim = sandbox.command(&busy);
    let mut shim =
        Process::start(shim.arg(tool_call("a", "", false)).env("TAILSPOOL_STREAM", "job"));
    let _drained = shim.stdout_lines();
    wait_until("some calls", || calls(&sandbox).len() > 2);
    assert_eq!(sandbox.status("job")["state"], "exited");
    sandbox.logs(&["job", "--until-exit"]);

    drop(shim);
    assert_eq!(sandbox.status("job")["state"], "exited");
    assert!(sandbox.records(&["job"]).iter().all(|record| record["kind"] != "gap"));
}

#[test]
fn a_burst_of_calls_is_recorded_or_counted() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("turn"), tool_call("a", "", false).repeat(20_000)).unwrap();
    let script = "tailspool shim -- cat turn >/dev/null";
    sandbox.call(&["run", "--name", "job", "--", "sh", "-c", script]).exits(0);
    let lost: u64 = sandbox.records(&["job"]).iter().filter_map(|gap| gap["lost"].as_u64()).sum();
    assert_eq!(calls(&sandbox).len() as u64 + lost, 20_000);
}

#[test]
fn a_run_in_another_store_is_not_made_in_this_one() {
    let sandbox = Sandbox::new();
    let mut exec = sandbox.command(&["exec", "--", "echo", "hello"]);
    let ran = output_of(exec.env("TAILSPOOL_STREAM", "job"), b"").exits(0);
    assert!(ran.text() == "hello\n" && ran.stderr.contains("cannot record tool calls to job"));
    assert_eq!(sandbox.status("job"), Value::Null);

    let mut exec = sandbox.command(&["exec", "--", "seq", "9000"]);
    let ran = output_of(exec.env("TAILSPOOL_STREAM", "job"), b"").exits(0);
    assert!(ran.stdout.len() + ran.stderr.len() <= 8192, "{}", ran.stderr);
}
