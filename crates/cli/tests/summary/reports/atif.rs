//! Trajectories, each of which the validator of the `harbor` package accepts.

use serde_json::{Value, json};
use testkit::counterparts::valid_trajectory;
use testkit::scripted::{answer, call, prompt, say, short_session};
use testkit::{Sandbox, pick};

use super::{as_subagents, report, run_printing};

fn trajectory(sandbox: &Sandbox) -> Option<Value> {
    sandbox.call(&["export", "s", "-o", "s.atif.json"]).exits(0);
    valid_trajectory(sandbox, "s.atif.json")
}

#[test]
fn a_step_is_an_answer_with_its_calls_results_and_tokens() {
    let sandbox = Sandbox::new();
    run_printing(&sandbox, &short_session());
    let Some(run) = trajectory(&sandbox) else { return };
    let steps = json!([
        ["user", "Mend the parser"],
        ["agent", "I will run the tests."],
        ["agent", ""],
        ["agent", "Mended.\nAll tests pass."]
    ]);
    assert_eq!(pick(&run["steps"], &["source", "message"]), steps);
    let (test, edit) = (&run["steps"][1], &run["steps"][2]);
    let result = &test["observation"]["results"][0];
    assert_eq!(result["content"], "Exit code 101\ntest parses ... FAILED");
    assert_eq!(result["extra"]["is_error"], true);
    let arguments = json!({"file_path": "src/parse.rs", "old_string": "a", "new_string": "b"});
    assert_eq!(edit["tool_calls"][0]["arguments"], arguments);
    // What is printed has no true count of an answer's output.
    assert_eq!(test["metrics"], json!({"prompt_tokens": 110, "cached_tokens": 100}));
    assert_eq!(run["final_metrics"]["total_cost_usd"], 0.25);
}

#[test]
fn a_result_has_all_its_blocks_of_text() {
    let sandbox = Sandbox::new();
    let mut result = answer("a", false, "");
    result["message"]["content"][0]["content"] = json!([
        {"type": "text", "text": "2 rows"},
        {"type": "image", "source": {}},
        {"type": "text", "text": "é\tb"},
        {"type": "text", "text": "the last row"},
    ]);
    run_printing(&sandbox, &[call("a", "mcp__db__query", json!({})), result]);
    assert!(report(&sandbox, "html", &[]).contains("2 rows\né\tb\nthe last row"));
    let Some(run) = trajectory(&sandbox) else { return };
    assert_eq!(
        run["steps"][0]["observation"]["results"][0]["content"],
        "2 rows\né\tb\nthe last row"
    );
}

#[test]
fn subagents_that_work_side_by_side_are_kept_apart_and_tied_to_their_calls() {
    let sandbox = Sandbox::new();
    let mut lines =
        vec![prompt("Look"), call("a", "Agent", json!({})), call("b", "Agent", json!({}))];
    for nth in 0..700 {
        let said =
            |who| as_subagents(say(&format!("msg_{who}{nth:020}"), &format!("{who}{nth}")), who);
        lines.extend(["b", "a", "uncalled"].map(said));
    }
    lines.extend([answer("b", false, "Of b"), answer("a", false, "Of a")]);
    run_printing(&sandbox, &lines);
    let Some(run) = trajectory(&sandbox) else { return };
    for (step, who) in run["steps"].as_array().unwrap()[1..].iter().zip(["a", "b", "uncalled"]) {
        let result = &step["observation"]["results"][0];
        assert_eq!(result["content"], json!((who != "uncalled").then(|| format!("Of {who}"))));
        let id = &result["subagent_trajectory_ref"][0]["trajectory_id"];
        let mut subagents = run["subagent_trajectories"].as_array().unwrap().iter();
        let subagent = subagents.find(|it| it["trajectory_id"] == *id).unwrap();
        let said = Value::from_iter((0..700).map(|nth| json!([format!("{who}{nth}")])));
        assert_eq!(pick(&subagent["steps"], &["message"]), said);
    }
    assert_eq!(run["final_metrics"]["total_steps"], 4);
}

#[test]
fn a_run_with_no_agent_no_output_or_broken_lines_is_valid_too() {
    let sandbox = Sandbox::new();
    let half_a_pair = call("a", "Bash", json!({"command": "HALF", "n": 1})).to_string();
    let broken =
        format!("{}\n{}\n", half_a_pair.replace("HALF", r"\ud83d"), answer("lost", false, "late"));
    std::fs::write(sandbox.path("broken"), broken).unwrap();
    for (script, pointer, value) in [
        ("true", "/steps/0/message", json!("No conversation was recorded.")),
        ("echo a; printf b", "/steps/0/message", json!("a\nb")),
        ("cat broken", "/steps/0/tool_calls/0/arguments", json!({"command": "\u{fffd}", "n": 1})),
        ("cat broken", "/steps/1/observation/results/0/content", json!("late")),
    ] {
        sandbox.call(&["run", "-q", "--name", "s", "--", "sh", "-c", script]).exits(0);
        let Some(run) = trajectory(&sandbox) else { return };
        assert_eq!(run.pointer(pointer), Some(&value), "{run}");
    }
}
