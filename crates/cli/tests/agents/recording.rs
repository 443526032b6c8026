//! Under `run`, an agent does its work, and its output and exit status pass through and are stored.

use std::fs;

use testkit::Output;
use testkit::agent_lab::{Agent, AgentLab, Scenario};

/// Runs its arguments, and keeps in the home what they print and return, before `run` sees it.
const TEE: &str = r#"
{ { "$@"; echo $? >~/status; } 2>&1 >&3 3>&- | tee ~/stderr >&2; } 3>&1 | tee ~/stdout
exit "$(cat ~/status)""#;

/// Runs the command under `run`, whose store must hold the bytes that it passed on.
#[track_caller]
fn record(lab: &AgentLab, scenario: &'static str, command: &str) -> Output {
    let script = format!("tailspool run --name job -- {command}");
    let mut output = lab.run(&Scenario::Named(scenario), &script);
    // The one line that `run` adds, after all of the agent's.
    if let Some((agents, notice)) = output.stderr.split_once("tailspool: gave up (fatal error): ") {
        assert_eq!(notice.lines().count(), 1, "{notice}");
        output.stderr = agents.to_owned();
    }
    let stored = |source| lab.sandbox.logs(&["job", "--raw", "--source", source]);
    assert_eq!(stored("stdout"), output.text());
    assert_eq!(stored("stderr"), output.stderr);
    assert_eq!(lab.sandbox.status("job")["exit_code"], output.code());
    output
}

/// Runs the agent twice. Behind a tee, both outputs can be compared with what it printed. As the
/// direct child of `run`, whose lab is returned, it must print the same answer and end the same way.
#[track_caller]
fn assert_intact(agent: Agent, scenario: &'static str) -> Option<(AgentLab, Output)> {
    let teed = AgentLab::new()?;
    let command = agent.print_command();
    let passed_on = record(&teed, scenario, &format!("bash -c '{TEE}' tee {command}"));
    let own = |name| fs::read_to_string(teed.home(name)).unwrap();
    assert_eq!(passed_on.text(), own("stdout"));
    assert_eq!(passed_on.stderr, own("stderr"));
    assert_eq!(passed_on.code().to_string(), own("status").trim());

    let lab = AgentLab::new()?;
    let output = record(&lab, scenario, &command);
    assert_eq!(output.text(), own("stdout"));
    assert_eq!(output.code(), passed_on.code(), "{}", output.stderr);
    Some((lab, output))
}

fn fixes_the_repository(agent: Agent) {
    let Some((lab, output)) = assert_intact(agent, "fix") else { return };
    assert_eq!(output.exits(0).text(), "All 2 tests pass. The total is now rounded half up.\n");
    assert_eq!(lab.ledger().iter().filter(|answer| answer["main"] == true).count(), 10);
    let check = "git log -1 --format=%s && git diff --quiet HEAD && sh test.sh | tail -1";
    let checked = lab.run(&Scenario::Named("fix"), check).exits(0);
    assert_eq!(checked.text(), "Round half up\ntest result: ok. 2 passed; 0 failed\n");
}

fn fails_on_a_refused_key(agent: Agent) {
    let Some((lab, output)) = assert_intact(agent, "bad-key") else { return };
    assert_ne!(output.code(), 0);
    assert_eq!(lab.ledger().last().unwrap()["step"][1], 401);
    let printed = [output.text(), &output.stderr].concat();
    assert!(
        printed.contains("Invalid API key") || printed.contains("invalid x-api-key"),
        "{printed}"
    );
}

macro_rules! for_each_agent {
    ($($module:ident: $agent:ident),*) => {$(
        mod $module {
            #[test]
            fn fixes_the_repository() {
                super::fixes_the_repository(super::Agent::$agent);
            }

            #[test]
            fn fails_on_a_refused_key() {
                super::fails_on_a_refused_key(super::Agent::$agent);
            }
        }
    )*};
}

for_each_agent!(claude: Claude, codex: Codex, gemini: Gemini, opencode: OpenCode, pi: Pi);
