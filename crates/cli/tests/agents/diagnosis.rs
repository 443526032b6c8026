//! What `run` makes of the errors that real agents print.

use serde_json::{Value, json};
use testkit::agent_lab::{Agent, AgentLab, Scenario};

/// Runs an agent and then a check that fails, with one restart allowed. Gives the run's records.
fn run_with_a_failing_check(agent: Agent, scenario: &Scenario) -> Option<Vec<Value>> {
    let lab = AgentLab::new()?;
    let attempt = format!("{}; exit 3", agent.json_command());
    let script =
        format!("tailspool run --name job --restarts 1 --backoff 0s -- sh -c \"{attempt}\"");
    lab.run(scenario, &script).exits(3);
    Some(lab.sandbox.records(&["job"]))
}

fn attempts(records: &[Value]) -> usize {
    records.iter().filter(|record| record["reason"] == "started").count()
}

#[test]
fn codex_is_not_restarted_after_a_refused_key() {
    let scenario = Scenario::Named("bad-key");
    let Some(records) = run_with_a_failing_check(Agent::Codex, &scenario) else { return };
    assert_eq!(attempts(&records), 1);
    let verdict = records.iter().rfind(|record| record["source"] == "supervisor").unwrap();
    assert_eq!(verdict["fields"]["signature"], "invalid_api_key");
}

#[test]
fn codex_is_restarted_after_an_error_that_it_got_past() {
    let scenario = Scenario::Custom(json!({"": [["fail", 401], ["say", "Done."]]}));
    let Some(records) = run_with_a_failing_check(Agent::Codex, &scenario) else { return };
    let position = |words| {
        let has_words = |record: &Value| record["text"].as_str().unwrap().contains(words);
        records.iter().position(has_words).expect(words)
    };
    assert!(position("invalid x-api-key") < position("turn.completed"));
    assert_eq!(attempts(&records), 2);
}
