//! A real agent's work in its repository is recorded.

use serde_json::{Value, json};
use testkit::agent_lab::{Agent, AgentLab, Scenario};

#[track_caller]
fn git_after(script: &str) -> Option<Value> {
    let lab = AgentLab::new()?;
    lab.run(&Scenario::Named("fix"), script).exits(0);
    let mut summary = lab.sandbox.call(&["summary", "job", "--json"]).exits(0).json().remove(0);
    Some(summary["git"].take())
}

fn each(git: &Value, list: &str, key: &str) -> Value {
    git[list].as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[test]
fn an_agents_changes_and_its_commit_are_recorded() {
    let command = Agent::Claude.print_command();
    let script = format!("echo mine >TODO; tailspool run --name job --git -- {command}");
    let Some(git) = git_after(&script) else { return };
    assert_eq!(each(&git, "changes", "path"), json!(["NOTES.md", "src/cart.rs", "src/tax.rs"]));
    assert_eq!(each(&git, "commits", "subject"), json!(["Round half up"]));
    assert_eq!(git["branch"], "main");
    assert_eq!(git.get("incomplete"), None);
}
