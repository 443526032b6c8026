//! Across real agents' runs, `usage` is the sum of the summaries, and the model's ledger.

use serde_json::{Value, json};
use testkit::agent_lab::{Agent, AgentLab, Scenario};
use testkit::pick;

const TOKENS: [&str; 3] = ["input_tokens", "cache_read_tokens", "output_tokens"];

fn sums<'a>(objects: impl IntoIterator<Item = &'a Value> + Clone, keys: [&str; 3]) -> [u64; 3] {
    keys.map(|key| objects.clone().into_iter().filter_map(|it| it[key].as_u64()).sum())
}

#[track_caller]
fn assert_counted_once(lab: &AgentLab) {
    let ask = |args: &[&str]| lab.sandbox.call(&[args, &["--json"]].concat()).exits(0).json();
    let runs = ask(&["runs"]);
    let summaries = Vec::from_iter(runs.iter().flat_map(|run| {
        let (stream, at) = (run["stream"].as_str().unwrap(), run["first_seq"].to_string());
        ask(&["summary", stream, "--at", &at, "--budget", "64KiB"])
    }));
    let cost =
        |objects: &[Value]| objects.iter().filter_map(|it| it["cost_usd"].as_f64()).sum::<f64>();
    for key in ["day", "model", "agent,repo"] {
        let rows = ask(&["usage", "--by", key]);
        assert_eq!(sums(&rows, TOKENS), sums(&summaries, TOKENS), "{rows:#?}");
        assert!(cost(&rows) > 0.0 && (cost(&rows) - cost(&summaries)).abs() < 1e-5, "{rows:#?}");
    }
    assert_eq!(sums(&runs, TOKENS), sums(&summaries, TOKENS));
    assert_is_the_ledgers(lab, &runs);
}

#[track_caller]
fn assert_is_the_ledgers(lab: &AgentLab, objects: &[Value]) {
    // An agent need not record the requests that it makes for titles and the like.
    let ledger = lab.ledger();
    let main = ledger.iter().filter(|answer| answer["main"] == true);
    let spent =
        [sums(main, ["input", "cached", "output"]), sums(&ledger, ["input", "cached", "output"])];
    assert!(spent.contains(&sums(objects, TOKENS)), "not {spent:?}: {objects:#?}");
}

for_each_agent!(its_output_and_its_collected_session_count_once);

fn its_output_and_its_collected_session_count_once(agent: Agent) {
    let Some(lab) = AgentLab::new() else { return };
    let run = format!("tailspool run --quiet --no-attach -- {}", agent.json_command());
    let script = format!("{run} && {} && tailspool collect agents --once", agent.resume_command());
    lab.run(&Scenario::Custom(json!({"": [["bash", "true"], ["say", "Done."]]})), &script).exits(0);
    let ask = |command| lab.sandbox.call(&[command, "--json"]).exits(0).json();
    assert!(sums(&ask("runs"), TOKENS) > sums(&ask("usage"), TOKENS));
    assert_is_the_ledgers(&lab, &ask("usage"));
}

fn recorded_collected_resumed_and_forked(agent: Agent, fork: &str) {
    let Some(lab) = AgentLab::new() else { return };
    let run = "tailspool run --quiet --name job --";
    let collect = "tailspool collect agents --once";
    let script = format!("{run} {} && {collect}", agent.json_command());
    lab.run(&Scenario::Named("fix"), &script).exits(0);
    assert_counted_once(&lab);

    // The resumed session is recorded under the same name, and the fork is only collected.
    let more = Scenario::Custom(json!({"": [["bash", "true"], ["say", "Done."]]}));
    lab.run(&more, &format!("{run} {} && {fork} && {collect}", agent.resume_command())).exits(0);
    assert_counted_once(&lab);

    let ask = |args: &[&str]| Value::from(lab.sandbox.call(args).exits(0).json());
    assert_eq!(pick(&ask(&["runs", "--json"]), &["agent"]), json!(vec![[agent.name()]; 3]));
    let cart = lab.repository("src/cart.rs");
    let changed = ask(&["runs", "job", "--json", "--file", cart.to_str().unwrap()]);
    assert_eq!(pick(&changed, &["stream", "first_seq"]), json!([["job", 1]]));
    assert_eq!(ask(&["search", "Now Rounded", "job", "--json"])[0]["stream"], "job");
    let failures = ask(&["failures", "job", "--json"]);
    assert!(failures.as_array().unwrap().iter().any(|group| group["kind"] == "tool"), "{failures}");
}

#[test]
fn claude_counts_once() {
    recorded_collected_resumed_and_forked(
        Agent::Claude,
        "claude -p more --continue --fork-session",
    );
}

#[test]
fn codex_counts_once() {
    let fork = "codex exec fork $(ls ~/.codex/sessions/*/*/* | tail -c 43 | head -c 36) more";
    recorded_collected_resumed_and_forked(Agent::Codex, fork);
}
