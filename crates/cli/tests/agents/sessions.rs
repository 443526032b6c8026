//! With no flags, the summary of a real agent's run agrees with the model's ledger.

use std::fs;

use serde_json::{Value, json};
use testkit::agent_lab::{Agent, AgentLab, Scenario};
use testkit::{pick, support_file};

const RUN: &str = "tailspool run --quiet --name job";
const FIX: Scenario = Scenario::Named("fix");
/// The scenario runs the tests twice before it has mended them.
const FAILURES_OF_THE_FIX: u64 = 2;

fn summary(lab: &AgentLab, stream: &str) -> Value {
    lab.sandbox.call(&["summary", stream, "--json", "--budget", "64KiB"]).exits(0).json().remove(0)
}

/// An agent need not record the requests that it makes for titles and the like.
#[track_caller]
fn assert_agrees(summary: &Value, agent: Agent, ledger: &[Value], failures: u64) {
    let is_call = |answer: &&Value| answer["step"][0] != "say";
    let count = |key: &str| summary[key].as_u64().unwrap_or(0);
    assert_eq!(
        (&summary["agent"], count("tool_calls"), count("failed_tool_calls"), &summary["partial"]),
        (
            &json!(agent.name()),
            ledger.iter().filter(is_call).count() as u64,
            failures,
            &json!(false)
        ),
        "{summary:#}"
    );
    let tokens = |with_errands: bool| {
        let counted = || ledger.iter().filter(|answer| with_errands || answer["main"] == true);
        ["input", "cached", "output"].map(|key| counted().map(|it| it[key].as_u64().unwrap()).sum())
    };
    let told = ["input_tokens", "cache_read_tokens", "output_tokens"].map(count);
    assert!([tokens(false), tokens(true)].contains(&told), "not {:?}: {summary:#}", tokens(false));
    assert!(summary["cost_usd"].as_f64() > Some(0.0), "{summary:#}");
}

#[track_caller]
fn assert_tells_of_the_fix(lab: &AgentLab, agent: Agent) {
    let summary = summary(lab, "job");
    assert_agrees(&summary, agent, &lab.ledger(), FAILURES_OF_THE_FIX);
    assert_changes_of_the_fix(&summary);
    assert_eq!(summary["session_ids"].as_array().unwrap().len(), 1, "{summary:#}");
}

#[track_caller]
fn assert_changes_of_the_fix(summary: &Value) {
    let mut changes = pick(&summary["git"]["changes"], &["path"]).as_array().unwrap().clone();
    changes.sort_by_key(Value::to_string);
    assert_eq!(Value::from(changes), json!([["NOTES.md"], ["src/cart.rs"], ["src/tax.rs"]]));
    assert_eq!(summary["git"]["commits"].as_array().unwrap().len(), 1, "{summary:#}");
}

/// The collector takes nothing that the run has, or had. In a new store, it gives the same figures.
#[track_caller]
fn assert_is_collected(lab: &AgentLab, agent: Agent, failures: u64) {
    let collect = || {
        lab.run(&FIX, "tailspool collect agents --once").exits(0);
        lab.sandbox.call(&["ls", "--json"]).exits(0).json()
    };
    assert_eq!(pick(&collect().into(), &["name"]), json!([["job"]]));
    lab.sandbox.call(&["rm", "job"]).exits(0);
    assert_eq!(collect(), [] as [Value; 0]);
    std::fs::remove_dir_all(lab.sandbox.path("store")).unwrap();
    let streams = collect();
    let [stream] = &streams[..] else { panic!("not one stream: {streams:?}") };
    assert_eq!(pick(&stream["labels"], &["agent", "project"]), json!([agent.name(), "shop"]));
    assert_agrees(&summary(lab, stream["name"].as_str().unwrap()), agent, &lab.ledger(), failures);
}

fn in_print_mode(agent: Agent) {
    let Some(lab) = AgentLab::new() else { return };
    lab.run(&FIX, &format!("{RUN} -- {}", agent.print_command())).exits(0);
    assert_tells_of_the_fix(&lab, agent);
    // What it has also printed stands once.
    let shown = lab.sandbox.logs(&["job", "--conversation"]);
    assert_eq!(shown.matches("The total is now rounded half up.").count(), 1, "{shown}");
    let failures = lab.sandbox.call(&["failures"]).exits(0);
    assert_eq!(failures.text().matches("FAILED").count(), 1, "{}", failures.text());
    assert_is_collected(&lab, agent, FAILURES_OF_THE_FIX);
}

fn printing_json_from_a_script(agent: Agent) {
    let Some(lab) = AgentLab::new() else { return };
    let script = format!("cd src && cd .. && {}; echo Done.", agent.json_command());
    lab.run(&FIX, &format!("{RUN} -- sh -c \"{script}\"")).exits(0);
    assert!(lab.sandbox.records(&["job"]).iter().any(|it| it["reason"] == "session_attached"));
    assert_tells_of_the_fix(&lab, agent);
}

fn across_a_restart(agent: Agent) {
    let Some(lab) = AgentLab::new() else { return };
    let scenarios = fs::read(support_file("agent-lab/scenarios.json")).unwrap();
    let mut steps = serde_json::from_slice::<Value>(&scenarios).unwrap()["fix"].take();
    steps[""].as_array_mut().unwrap().insert(3, json!(["say", "So far."]));
    let flags = "--restarts 1 --backoff 0s --done-when 'test -e NOTES.md'";
    let (first, again) = (agent.print_command(), agent.resume_command());
    let script = format!("{RUN} {flags} --resume-with \"{again}\" -- {first}");
    lab.run(&Scenario::Custom(steps), &script).exits(0);
    assert_eq!(summary(&lab, "job")["attempts"], 2);
    assert_tells_of_the_fix(&lab, agent);
    assert_is_collected(&lab, agent, FAILURES_OF_THE_FIX);
}

fn two_at_once(agent: Agent) {
    let Some(lab) = AgentLab::new() else { return };
    let meet = |own, other| {
        json!(["bash", format!("touch ~/{own}; until test -e ~/{other}; do sleep 0.1; done")])
    };
    let scenario = Scenario::Custom(json!({
        "Task-a": [meet("a", "b"), ["say", "Done."]],
        "Task-b": [meet("b", "a"), ["bash", "sh test.sh"], ["say", "Done."]],
        "": [["say", "Ready."]],
    }));
    let run =
        |name| format!("tailspool run -q --name {name} -- {} Task-{name}", agent.print_program());
    // Two that make their store at the same time can fail each other.
    let script =
        format!("{} && {{ {} & {} && wait $!; }}", agent.print_command(), run("a"), run("b"));
    lab.run(&scenario, &script).exits(0);
    for (name, failures) in [("a", 0), ("b", 1)] {
        let mut ledger = lab.ledger();
        ledger.retain(|answer| answer["prompt"] == format!("Task-{name}"));
        assert_agrees(&summary(&lab, name), agent, &ledger, failures);
    }
}

for_each_agent!(in_print_mode, printing_json_from_a_script, across_a_restart, two_at_once);

/// Runs `command` after the fix was done outside any run. Returns the lab, and the fix's answers.
#[track_caller]
fn after_the_fix(agent: Agent, command: &str) -> Option<(AgentLab, Vec<Value>)> {
    let lab = AgentLab::new()?;
    lab.run(&FIX, &agent.print_command()).exits(0);
    let earlier = lab.ledger();
    let more = Scenario::Custom(json!({"": [["bash", "true"], ["say", "Done."]]}));
    lab.run(&more, &format!("{RUN} -- {command}")).exits(0);
    assert_agrees(&summary(&lab, "job"), agent, &lab.ledger()[earlier.len()..], 0);
    Some((lab, earlier))
}

#[test]
fn a_resumed_session_counts_only_what_the_run_added() {
    for agent in [Agent::Claude, Agent::Codex, Agent::Gemini] {
        after_the_fix(agent, &agent.resume_command());
    }
}

#[test]
fn a_forks_copy_counts_neither_in_its_run_nor_when_it_is_collected() {
    for (agent, command) in [
        (Agent::Claude, "claude -p more --continue --fork-session"),
        (
            Agent::Codex,
            "codex exec fork $(ls ~/.codex/sessions/*/*/* | tail -c 43 | head -c 36) more",
        ),
        (Agent::OpenCode, "opencode run --continue --fork more"),
        (Agent::Pi, "pi --fork ~/.pi/agent/sessions/*/* -p more"),
    ] {
        let Some((lab, earlier)) = after_the_fix(agent, command) else { return };
        std::fs::remove_dir_all(lab.sandbox.path("store")).unwrap();
        lab.run(&FIX, "tailspool collect agents --once").exits(0);
        let streams = lab.sandbox.call(&["ls", "--json"]).exits(0).json();
        let mut summaries =
            Vec::from_iter(streams.iter().map(|it| summary(&lab, it["name"].as_str().unwrap())));
        summaries.sort_by_key(|summary| summary["started"].to_string());
        assert_eq!(summaries.len(), 2);
        assert_agrees(&summaries[0], agent, &earlier, FAILURES_OF_THE_FIX);
        assert_agrees(&summaries[1], agent, &lab.ledger()[earlier.len()..], 0);
    }
}

/// A shell command that starts the agent on a terminal, and quits it once it has answered.
fn typed(command: &str, answer: &str) -> String {
    format!("python3 {} '{answer}' /exit {command}", support_file("agent-lab/typist.py"))
}

#[test]
fn claude_under_tty() {
    let Some(lab) = AgentLab::new() else { return };
    lab.run(&FIX, &typed("tailspool run --name job --tty -- claude Fix.", "now rounded")).exits(0);
    assert_tells_of_the_fix(&lab, Agent::Claude);
}

/// The second is served by the daemon that the first has left running.
#[test]
fn codex_under_tty_twice() {
    let Some(lab) = AgentLab::new() else { return };
    let run = |name, answer| {
        typed(&format!("tailspool run --name {name} --tty -- codex {name}."), answer)
    };
    let script = format!(
        "{} && cp ../ledger.jsonl ~/first && {}",
        run("job", "now rounded"),
        run("next", "more to do")
    );
    lab.run(&FIX, &script).exits(0);
    let ledger = lab.ledger();
    let (first, next) =
        ledger.split_at(fs::read_to_string(lab.home("first")).unwrap().lines().count());
    assert_agrees(&summary(&lab, "job"), Agent::Codex, first, FAILURES_OF_THE_FIX);
    assert_changes_of_the_fix(&summary(&lab, "job"));
    assert_agrees(&summary(&lab, "next"), Agent::Codex, next, 0);
}

#[test]
fn a_subagents_work_counts() {
    for agent in [Agent::Claude, Agent::Codex, Agent::Gemini, Agent::OpenCode] {
        let scenario = agent.delegating(&[json!(["bash", "sh test.sh"])]);
        let Some(lab) = AgentLab::new() else { return };
        lab.run(&scenario, &format!("{RUN} -- {}", agent.print_command())).exits(0);
        let records = lab.sandbox.records(&["job"]);
        assert!(records.iter().any(|record| record["fields"]["subagent"] == "true"));
        assert_agrees(&summary(&lab, "job"), agent, &lab.ledger(), 1);
        assert_is_collected(&lab, agent, 1);
    }
}

#[test]
fn through_the_python_sdk() {
    const APPLICATION: &str = r#"
import asyncio
import claude_agent_sdk as sdk
async def main() -> None:
    options = sdk.ClaudeAgentOptions(allowed_tools=["Bash", "Read", "Edit", "Write"])
    async for _ in sdk.query(prompt="Make the tests pass.", options=options):
        pass
asyncio.run(main())"#;
    let Some(lab) = AgentLab::new() else { return };
    lab.run(&FIX, &format!("{RUN} -- sdk-python -c '{APPLICATION}'")).exits(0);
    assert_tells_of_the_fix(&lab, Agent::Claude);
}
