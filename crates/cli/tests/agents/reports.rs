//! Real agents' runs in a CI log and in each kind of report.

use serde_json::{Value, json};
use testkit::agent_lab::{Agent, AgentLab, Scenario};
use testkit::counterparts::valid_trajectory;
use testkit::pick;

const RUN: &str = "tailspool run --name job --show conversation --";
const ANSWER: &str = "All 2 tests pass. The total is now rounded half up.";

for_each_agent!(the_fix_reads_right_everywhere);

fn list<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[key].as_array().into_iter().flatten()
}

/// Its totals are the summary's, and its steps and its subagents' have the model's own answers.
#[track_caller]
fn trajectory(lab: &AgentLab) -> Option<Value> {
    lab.sandbox.call(&["export", "job", "-o", "job.atif.json"]).exits(0);
    let run = valid_trajectory(&lab.sandbox, "job.atif.json")?;
    let summary = lab.sandbox.call(&["summary", "job", "--json"]).exits(0).json().remove(0);
    let count = |key: &str| summary[key].as_u64().unwrap_or(0);
    let prompt = count("input_tokens") + count("cache_read_tokens") + count("cache_write_tokens");
    let totals = ["prompt_tokens", "cached_tokens", "completion_tokens", "cost_usd"]
        .map(|it| format!("total_{it}"));
    assert_eq!(
        pick(&run["final_metrics"], &totals.each_ref().map(String::as_str)),
        json!([prompt, count("cache_read_tokens"), count("output_tokens"), summary["cost_usd"]])
    );

    let trajectories = [&run].into_iter().chain(list(&run, "subagent_trajectories"));
    let steps = Vec::from_iter(trajectories.flat_map(|it| list(it, "steps")));
    let calls = steps.iter().flat_map(|step| list(step, "tool_calls")).count();
    let results = steps.iter().flat_map(|step| list(&step["observation"], "results"));
    let answered = results.filter(|result| result["source_call_id"].is_string()).count();
    assert_eq!([calls as u64, answered as u64], [count("tool_calls"); 2], "{run:#}");

    let sorted = |tokens: &mut dyn Iterator<Item = Value>| {
        let mut tokens = Vec::from_iter(tokens.map(|it| it.to_string()));
        tokens.sort();
        tokens
    };
    let answers = steps.iter().filter(|step| step["source"] == "agent");
    let mut told =
        answers.map(|step| pick(&step["metrics"], &["cached_tokens", "completion_tokens"]));
    let ledger = lab.ledger().into_iter().filter(|answer| answer["main"] == true);
    let mut truth = ledger.map(|answer| pick(&answer, &["cached", "output"]));
    assert_eq!(sorted(&mut told), sorted(&mut truth), "{run:#}");
    Some(run)
}

fn the_fix_reads_right_everywhere(agent: Agent) {
    let Some(lab) = AgentLab::new() else { return };
    let ran =
        lab.run(&Scenario::Named("fix"), &format!("{RUN} {}", agent.print_command())).exits(0);
    let log = ran.text();
    assert!(log.contains("> Make the tests pass.") && log.contains("[git_finished]"), "{log}");
    assert_eq!((log.matches(ANSWER).count(), log.matches("  ✗ ").count()), (1, 2), "{log}");

    let report = |format| lab.sandbox.call(&["export", "job", "--format", format]).exits(0);
    for (format, in_diff) in
        [("html", "<span>+Rounded half up.<"), ("markdown", "\n+Rounded half up.\n")]
    {
        let report = report(format);
        let (top, conversation) = report.text().rsplit_once(">Conversation").unwrap();
        assert!(
            top.contains(in_diff) && top.contains("src/tax.rs") && top.contains(ANSWER),
            "{top}"
        );
        assert_eq!(conversation.matches(ANSWER).count(), 1, "{conversation}");
    }

    let Some(run) = trajectory(&lab) else { return };
    let steps = Vec::from_iter(list(&run, "steps").filter(|step| step["source"] != "system"));
    assert_eq!(pick(steps[0], &["source", "message"]), json!(["user", "Make the tests pass."]));
    assert_eq!((steps.len(), &steps[10]["message"]), (11, &json!(ANSWER)), "{run:#}");
    assert!(steps[5]["tool_calls"][0]["arguments"].to_string().contains("108 + 50"), "{run:#}");
}

#[test]
fn a_prompt_that_the_session_tells_late_still_comes_first() {
    let Some(lab) = AgentLab::new() else { return };
    lab.run(&Scenario::Named("fix"), &format!("{RUN} {}", Agent::Codex.json_command())).exits(0);
    lab.sandbox.call(&["export", "job", "-o", "job.atif.json"]).exits(0);
    let Some(run) = valid_trajectory(&lab.sandbox, "job.atif.json") else { return };
    let first = list(&run, "steps").find(|step| step["source"] != "system").unwrap();
    assert_eq!(first["message"], "Make the tests pass.", "{run:#}");
}

#[track_caller]
fn assert_delegates(agent: Agent, command: &str) {
    let Some(lab) = AgentLab::new() else { return };
    let scenario = agent.delegating(&[json!(["bash", "echo by the subagent"])]);
    let ran = lab.run(&scenario, &format!("{RUN} {command}")).exits(0);
    assert!(
        ran.text().lines().any(|it| it.starts_with("  ┆ →") && it.contains("echo by the")),
        "{}",
        ran.text()
    );
    let page = lab.sandbox.call(&["export", "job", "--format", "html"]).exits(0);
    assert_eq!(page.text().matches("class=\"subagent\"").count(), 1);

    let Some(run) = trajectory(&lab) else { return };
    let [subagent] = Vec::from_iter(list(&run, "subagent_trajectories"))[..] else {
        panic!("{run:#}")
    };
    assert!(
        subagent.to_string().contains("echo by the")
            && !run["steps"].to_string().contains("echo by the")
    );
    let call = list(&run, "steps").find(|step| step["source"] == "agent").unwrap();
    let reference = &call["observation"]["results"][0]["subagent_trajectory_ref"][0];
    assert_eq!(reference["trajectory_id"], subagent["trajectory_id"], "{run:#}");
}

#[test]
fn claudes_subagent_belongs_to_its_call_though_both_are_printed_too() {
    assert_delegates(Agent::Claude, &Agent::Claude.json_command());
}

#[test]
fn the_other_agents_subagents_belong_to_their_calls() {
    for agent in [Agent::Codex, Agent::Gemini, Agent::OpenCode] {
        assert_delegates(agent, &agent.print_command());
    }
}
