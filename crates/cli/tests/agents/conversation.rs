//! What a real agent's run reads like.

use testkit::agent_lab::{Agent, AgentLab, Scenario};

#[test]
fn an_agents_own_account_on_stderr_does_not_double_its_session() {
    let Some(lab) = AgentLab::new() else { return };
    let script = format!("tailspool run --name job -- {}", Agent::Codex.print_command());
    lab.run(&Scenario::Named("fix"), &script).exits(0);
    let shown = lab.sandbox.logs(&["job", "--conversation"]);
    let (_, from_session) = shown.split_once("> Make the tests pass.").expect(&shown);
    assert!(from_session.contains("→ apply_patch src/cart.rs"), "{shown}");
    assert!(!from_session.contains("patch: completed"), "{shown}");
    assert!(lab.sandbox.logs(&["job", "--raw"]).contains("patch: completed"));
}
