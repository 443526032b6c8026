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
fn each_agents_changes_and_its_commit_are_recorded_with_no_flag() {
    for agent in [Agent::Claude, Agent::Codex, Agent::Gemini, Agent::OpenCode, Agent::Pi] {
        let command = agent.print_command();
        let script = format!("echo mine >TODO; tailspool run --name job -- {command}");
        let Some(git) = git_after(&script) else { return };
        assert_eq!(each(&git, "changes", "path"), json!(["NOTES.md", "src/cart.rs", "src/tax.rs"]));
        assert_eq!(each(&git, "commits", "subject"), json!(["Round half up"]));
        assert_eq!(git["branch"], "main");
        assert_eq!(git.get("incomplete"), None, "{agent:?}");
    }
}

#[test]
fn what_a_script_does_before_its_agent_is_seen_is_the_runs_too() {
    let job = format!(
        "git switch -qc work; echo x >committed; git add committed; git commit -qm Prepare
         echo x >created; echo '# x' >>test.sh; {}",
        Agent::Claude.print_command()
    );
    let script = format!("echo mine >TODO; tailspool run --name job -- bash -c \"{job}\"");
    let Some(git) = git_after(&script) else { return };
    let paths = ["NOTES.md", "committed", "created", "src/cart.rs", "src/tax.rs", "test.sh"];
    assert_eq!(each(&git, "changes", "path"), json!(paths));
    assert_eq!(each(&git, "commits", "subject"), json!(["Prepare", "Round half up"]));
    assert_eq!([&git["branch_before"], &git["branch"]], ["main", "work"]);
    assert!(
        git["incomplete"][0].as_str().unwrap().contains("before the agent was detected"),
        "{git}"
    );
}

#[test]
fn the_repository_is_the_one_that_the_agent_works_in() {
    let command = Agent::Claude.print_command();
    let script = format!("cd ~; tailspool run --name job -- bash -c \"cd $OLDPWD; {command}\"");
    let Some(git) = git_after(&script) else { return };
    assert_eq!(each(&git, "changes", "path"), json!(["NOTES.md", "src/cart.rs", "src/tax.rs"]));
    assert_eq!(each(&git, "commits", "subject"), json!(["Round half up"]));
}

#[test]
fn a_worktree_that_the_agent_makes_and_goes_into_is_recorded() {
    let script =
        format!("tailspool run --name job -- {} --worktree side", Agent::Claude.print_command());
    let Some(lab) = AgentLab::new() else { return };
    let work = "sed -i s/8/9/ src/tax.rs; git commit -qam Aside; echo x >new";
    let steps = json!({"": [["bash", "git status"], ["bash", work], ["say", "Done."]]});
    lab.run(&Scenario::Custom(steps), &script).exits(0);
    let git = &lab.sandbox.call(&["summary", "job", "--json"]).exits(0).json()[0]["git"];
    assert!(git["repo"].as_str().unwrap().ends_with("/side"), "{git}");
    assert_eq!(each(git, "changes", "path"), json!(["new", "src/tax.rs"]));
    assert_eq!(each(git, "commits", "subject"), json!(["Aside"]));
}
