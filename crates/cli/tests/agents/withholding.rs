//! What a token without `content` gets of real agents' runs, and what their tools store.

use std::fs;

use serde_json::json;
use testkit::agent_lab::{Agent, AgentLab, Scenario};
use testkit::{TestServer, binary, output_of, support_file};

const SDK_AGENT: &str = r#"
import asyncio, logging, shutil
import claude_agent_sdk as sdk
logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
async def main():
    logging.warning("asking the model")
    options = sdk.ClaudeAgentOptions(cli_path=shutil.which("claude"))
    async for message in sdk.query(prompt="Say something private.", options=options):
        print(message)
        logging.warning("got %s", message)
asyncio.run(main())"#;

/// The lines that such a token reads of `job`, in which the model has said `private` things.
fn visible_lines(script: &str) -> Option<Vec<String>> {
    let lab = AgentLab::new()?;
    let answer =
        "A private answer.\n\nerror: a private diagnosis\nWARNING: private advice. Finished";
    let steps = json!({"": [["bash", "echo 'ERROR private output'"], ["say", answer]]});
    lab.run(&Scenario::Custom(steps), script).exits(0);
    let server = TestServer::new();
    let mut ship = lab.sandbox.command(&["ship", "job", "--to", &server.url]);
    output_of(ship.env("TAILSPOOL_TOKEN", &server.token), b"").exits(0);
    assert!(json!(server.records("job", "source=stdout")).to_string().contains("private"));

    let reader = server.token(&["reader", "--scope", "read"]);
    for route in ["export", "summary"] {
        let answer = reader.get(&format!("/v1/streams/job/{route}")).text();
        assert!(answer.contains("withheld") && !answer.contains("private"), "{answer}");
    }
    let lines = reader.records("job", "").into_iter().filter(|record| record["kind"] == "line");
    Some(lines.map(|line| line["text"].as_str().unwrap().to_owned()).collect())
}

#[test]
fn a_plain_answer_and_all_of_codex_exec_are_withheld() {
    for agent in [Agent::Claude, Agent::Codex] {
        let script = format!("tailspool run --name job -- {} 'Be private.'", agent.print_program());
        let Some(lines) = visible_lines(&script) else { return };
        assert_eq!(lines, [""; 0]);
    }
}

#[test]
fn a_session_on_a_terminal_is_withheld() {
    let typist = support_file("agent-lab/typist.py");
    let script =
        format!("python3 {typist} Finished /exit tailspool run --name job --tty -- claude private");
    let Some(lines) = visible_lines(&script) else { return };
    assert_eq!(lines, [""; 0]);
}

#[test]
fn the_sdks_printed_messages_are_withheld_and_its_own_log_is_not() {
    let script = format!("tailspool run --name job -- sdk-python -c '{SDK_AGENT}'");
    let Some(lines) = visible_lines(&script) else { return };
    assert!(lines.len() == 1 && lines[0].ends_with("WARNING asking the model"), "{lines:?}");
}

#[test]
fn an_agents_tool_masks_the_runs_secret() {
    for agent in [Agent::Claude, Agent::Codex] {
        let Some(lab) = AgentLab::new() else { return };
        // Codex starts a login shell, which sets a path of its own.
        let tool = format!("{} exec -- sh -c 'cat ~/secrets; seq 9000'", binary());
        let steps = json!({"": [["bash", tool], ["say", "Done."]]});
        let script = format!(
            "echo purple-otter-dances >~/secrets
            tailspool run --name job --secret-file ~/secrets -- {} >~/out",
            agent.json_command()
        );
        lab.run(&Scenario::Custom(steps), &script).exits(0);
        let seen = fs::read_to_string(lab.home("out")).unwrap();
        assert!(seen.contains("1: [redacted:known]") && !seen.contains("otter"), "{seen}");
        let calls = lab.sandbox.records(&["job", "--source", "exec"]);
        let kept = lab.sandbox.logs(&[calls[0]["fields"]["stream"].as_str().unwrap()]);
        assert!(kept.starts_with("[redacted:known]\n1\n"), "{kept:.100}");
    }
}
