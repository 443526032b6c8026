//! The official Python and TypeScript clients, against the official servers. The scenarios and
//! their assertions are in `tests/support/mcp/client.py` and `client.js`.

use std::fs;
use std::process::Command;

use serde_json::json;
use testkit::Sandbox;
use testkit::tools::python;

use super::rig::{Client, Listening, haystack, node, package, run_scenario, script};

const STATELESS: &str = "2026-07-28";
const HANDSHAKE: &str = "2025-11-25";

fn client(sandbox: &Sandbox, runtime: &str, name: &str) -> Command {
    let mut command = sandbox.program(runtime);
    command.arg(script(name));
    command
}

fn with_files(large_bytes: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("small.txt"), "a small file\n").unwrap();
    fs::write(sandbox.path("large.txt"), haystack(large_bytes)).unwrap();
    fs::write(sandbox.path("small.png"), vec![7; 300_000]).unwrap();
    fs::write(sandbox.path("large.png"), vec![7; 3_000_000]).unwrap();
    sandbox
}

/// Node, and the program of one of the official servers.
fn official(server: &str) -> Option<(String, String)> {
    node().zip(package(&format!("server-{server}/dist/index.js")))
}

#[test]
fn typescript_reads_20_mb_from_server_filesystem() {
    let Some((node, server)) = official("filesystem") else { return };
    let sandbox = with_files(20_000_000);
    run_scenario(
        &mut client(&sandbox, &node, "client.js"),
        "filesystem",
        &["--", &node, &server, "."],
    );
}

#[test]
fn python_reads_20_mb_from_server_filesystem() {
    let Some((python, (node, server))) = python().zip(official("filesystem")) else { return };
    let sandbox = with_files(20_000_000);
    run_scenario(
        &mut client(&sandbox, &python, "client.py"),
        "filesystem",
        &["--", &node, &server, "."],
    );
}

#[test]
fn typescript_uses_server_everything_on_stdio() {
    let Some((node, server)) = official("everything") else { return };
    let sandbox = Sandbox::new();
    for scenario in ["everything", "task"] {
        run_scenario(&mut client(&sandbox, &node, "client.js"), scenario, &["--", &node, &server]);
    }
}

#[test]
fn typescript_uses_server_everything_on_http() {
    let Some((node, server)) = official("everything") else { return };
    let sandbox = Sandbox::new();
    let args = ["--import", &script("loopback.js"), &server, "streamableHttp"];
    let server = Listening::start(sandbox.program(&node).args(args).env("PORT", "0"));
    run_scenario(
        &mut client(&sandbox, &node, "client.js"),
        "everything",
        &["--url", &server.url()],
    );
}

#[test]
fn python_uses_server_everything() {
    let Some((python, (node, server))) = python().zip(official("everything")) else { return };
    let sandbox = Sandbox::new();
    let args = ["--", "sh", "-c", r#"tee received | "$0" "$1""#, &node, &server];
    assert_eq!(
        run_scenario(&mut client(&sandbox, &python, "client.py"), "everything", &args),
        HANDSHAKE
    );
}

#[test]
fn python_uses_the_stateless_revision_on_stdio() {
    let Some(python) = python() else { return };
    let (sandbox, args) = (Sandbox::new(), ["--", &python, &script("sdk_server.py")]);
    assert_eq!(
        run_scenario(&mut client(&sandbox, &python, "client.py"), "sdk_server", &args),
        STATELESS
    );
}

#[test]
fn python_uses_both_eras_on_http() {
    let Some(python) = python() else { return };
    let sandbox = Sandbox::new();
    let server = Listening::start(client(&sandbox, &python, "sdk_server.py").arg("http"));
    for (mode, revision) in [("auto", STATELESS), ("legacy", HANDSHAKE)] {
        let mut client = client(&sandbox, &python, "client.py");
        assert_eq!(
            run_scenario(client.env("MCP_MODE", mode), "sdk_server", &["--url", &server.url()]),
            revision
        );
        fs::remove_file(sandbox.path("cancelled")).unwrap();
    }
}

#[test]
fn both_clients_use_the_server_over_the_store() {
    let Some((python, node)) = python().zip(node()) else { return };
    let sandbox = with_files(200_000);
    sandbox.record(&["large"], haystack(200_000));
    run_scenario(&mut client(&sandbox, &node, "client.js"), "store", &[]);
    for (mode, revision) in [("auto", STATELESS), ("legacy", HANDSHAKE)] {
        let mut client = client(&sandbox, &python, "client.py");
        assert_eq!(run_scenario(client.env("MCP_MODE", mode), "store", &[]), revision);
    }
}

#[test]
fn python_waits_for_a_slow_tool_that_logs_to_stdout() {
    let Some(python) = python() else { return };
    let (sandbox, server) = (Sandbox::new(), script("awkward_server.py"));
    let mut client = client(&sandbox, &python, "client.py");
    run_scenario(&mut client, "logging_tool", &["--", &python, &server]);
}

#[test]
fn python_uses_a_server_that_is_busy_ends_lines_in_cr_and_has_bad_header_marks() {
    let Some(python) = python() else { return };
    let sandbox = Sandbox::new();
    let server = Listening::start(client(&sandbox, &python, "awkward_server.py").arg("http"));
    let mut client = client(&sandbox, &python, "client.py");
    run_scenario(client.env("MCP_MODE", "legacy"), "busy_server", &["--url", &server.url()]);

    // The official client would leave such tools out by itself, so here it is only the referee.
    let mut raw = Client::of(&sandbox, &["--url", &server.url()]);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let answer = raw.ask("tools/list", json!({"_meta": meta}));
    let tools = answer["result"]["tools"].as_array().unwrap_or_else(|| panic!("{answer}"));
    let names = tools.iter().map(|tool| tool["name"].as_str().unwrap());
    let names = Vec::from_iter(names.filter(|name| name.starts_with("marked_")));
    assert_eq!(names, ["marked_nested", "marked_in_data", "marked_as_a_name"]);
    assert_eq!(names.join(" "), fs::read_to_string(sandbox.path("valid")).unwrap());
    assert!(raw.process.stderr_lines().next().unwrap().contains("marked_empty is not listed"));
}
