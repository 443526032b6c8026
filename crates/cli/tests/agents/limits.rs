//! With no flag but the limit, a real agent that runs away is stopped, and one that works is not.

use std::fs;

use serde_json::{Value, json};
use testkit::agent_lab::{Agent, AgentLab, Scenario};
use testkit::pick;

const RUN: &str = "tailspool run -q --name job --result-file ~/result --notify 'cat >> ~/told'";
/// Each answer of `burn` has 50,000 tokens, so the fifth is the first past this.
const MAX_TOKENS: &str = "--max-tokens 220k";
const FIRST_PAST_THE_TOKENS: usize = 5;
const ANSWERS_ALLOWED_PAST: usize = 3;

fn verdict(lab: &AgentLab) -> Value {
    serde_json::from_slice(&fs::read(lab.home("result")).unwrap()).unwrap()
}

fn told(lab: &AgentLab) -> Value {
    let told = fs::read_to_string(lab.home("told")).unwrap_or_default();
    told.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

#[track_caller]
fn assert_stopped_soon_after(lab: &AgentLab, cause: &str, first_past: usize) {
    assert_eq!(pick(&verdict(lab), &["outcome", "cause"]), json!(["gave_up", cause]));
    let is_dear = |answer: &&Value| answer["main"] == true && answer["output"] == 30_000;
    let answers = lab.ledger().iter().filter(is_dear).count();
    assert!(
        answers <= first_past + ANSWERS_ALLOWED_PAST,
        "{answers} answers, past at {first_past}"
    );
    assert!(answers + 2 >= first_past, "{answers} answers, past at {first_past}");
    assert!(!told(lab).to_string().contains("limit_unenforced"), "{}", told(lab));
}

fn burning() -> Vec<Value> {
    let steps =
        json!([["usage", 20_000, 0, 30_000], ["bash", "sleep 0.3; echo step {n}"], ["again"]]);
    serde_json::from_value(steps).unwrap()
}

fn burn_is_stopped(agent: Agent) {
    let Some(lab) = AgentLab::new() else { return };
    let script = format!("{RUN} --max-cost 3 -- {}", agent.print_command());
    lab.run(&Scenario::Named("burn"), &script).exits(124);
    let [cost, tokens] = ["cost_usd", "tokens"].map(|key| verdict(&lab)[key].as_f64().unwrap());
    assert_stopped_soon_after(&lab, "cost", (3.0 / (cost / tokens * 50_000.0)) as usize + 1);
}

fn burn_is_stopped_over_restarts(agent: Agent) {
    let Some(lab) = AgentLab::new() else { return };
    let mut steps = burning();
    steps.insert(2, json!(["say", "So far."]));
    let flags = format!("{MAX_TOKENS} --restarts 9 --restart always --backoff 0s");
    let script = format!("{RUN} {flags} -- {}", agent.print_command());
    lab.run(&Scenario::Custom(json!({"": steps})), &script).exits(124);
    assert_stopped_soon_after(&lab, "tokens", FIRST_PAST_THE_TOKENS);
    assert!(verdict(&lab)["attempts"].as_u64() > Some(1));
}

fn a_loop_is_stopped_and_notified_once(agent: Agent) {
    let Some(lab) = AgentLab::new() else { return };
    // Gemini CLI leaves this loop by itself after four rounds.
    let script = format!("{RUN} --max-loops 3 -- {}", agent.print_command());
    lab.run(&Scenario::Named("loop"), &script).exits(124);
    assert_eq!(pick(&told(&lab), &["event", "cause"]), json!([["gave_up", "loop"]]));
    let summary = lab.sandbox.call(&["summary", "job"]).exits(0);
    assert!(summary.text().contains("times in a row: "), "{}", summary.text());
}

fn an_outage_uses_all_restarts_and_a_bad_key_none(agent: Agent) {
    let Some(lab) = AgentLab::new() else { return };
    let script = format!("{RUN} --restarts 3 --backoff 0s -- {}", agent.print_command());
    for (scenario, expected) in [
        ("bad-key", json!(["fatal", "invalid_api_key", 1])),
        ("overloaded", json!(["budget", "overloaded", 4])),
    ] {
        lab.run(&Scenario::Named(scenario), &script);
        assert_eq!(pick(&verdict(&lab), &["cause", "signature", "attempts"]), expected);
    }
}

for_each_agent!(
    burn_is_stopped,
    burn_is_stopped_over_restarts,
    a_loop_is_stopped_and_notified_once,
    an_outage_uses_all_restarts_and_a_bad_key_none
);

#[test]
fn a_subagents_burn_is_stopped() {
    for agent in [Agent::Claude, Agent::Codex, Agent::Gemini, Agent::OpenCode] {
        let Some(lab) = AgentLab::new() else { return };
        let script = format!("{RUN} {MAX_TOKENS} -- {}", agent.print_command());
        lab.run(&agent.delegating(&burning()), &script).exits(124);
        assert_stopped_soon_after(&lab, "tokens", FIRST_PAST_THE_TOKENS);
        assert!(lab.sandbox.records(&["job"]).iter().any(|it| it["fields"]["subagent"] == "true"));
    }
}

/// Its printed answers leave out their output, so the limit is seen far too late.
#[test]
fn a_limit_that_claude_passes_without_a_session_is_said_to_be_unenforced() {
    let Some(lab) = AgentLab::new() else { return };
    let command = format!("{} --no-session-persistence", Agent::Claude.json_command());
    lab.run(&Scenario::Named("burn"), &format!("{RUN} --max-tokens 50k -- {command}")).exits(124);
    assert!(told(&lab).to_string().contains("session_not_found"), "{}", told(&lab));
}

/// It prints nothing for longer than its timeout.
#[test]
fn claude_succeeds_in_one_attempt_when_it_is_quiet_and_when_it_hangs() {
    for scenario in ["quiet", "hang"] {
        let Some(lab) = AgentLab::new() else { return };
        let script =
            format!("{RUN} --idle-timeout 7s --restarts 2 -- {}", Agent::Claude.print_command());
        lab.run(&Scenario::Named(scenario), &script).exits(0);
        assert_eq!(pick(&verdict(&lab), &["outcome", "attempts"]), json!(["succeeded", 1]));
    }
}
