//! The route, `summary --server` and the MCP tool.

use std::process::Command;

use serde_json::{Value, json};
use testkit::http::HttpClient;
use testkit::scripted::{SESSION, short_session};
use testkit::{Process, Sandbox, TestServer, output_of};

use crate::{lines, pick, summary, summary_text};

/// The body, which must come with this status.
#[track_caller]
fn get(client: &HttpClient, path: &str, status: u16) -> String {
    let response = client.get(path);
    assert_eq!(response.status, status, "{}", response.text());
    response.text()
}

fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

const ROUTE: &str = "/v1/streams/s/summary";

/// Its agent ran behind the shim, with a prompt among its arguments.
fn served_run() -> TestServer {
    let server = TestServer::new();
    std::fs::write(server.sandbox.path("lines"), lines(&short_session())).unwrap();
    let script = "tailspool shim -- cat lines; echo 'error: in the open' # the prompt";
    server
        .sandbox
        .call(&["run", "-q", "--name", "s", "--plain-logs", "--", "sh", "-c", script])
        .exits(0);
    server
}

fn remotely(elsewhere: &Sandbox, server: &TestServer, args: &[&str]) -> Command {
    let mut command = elsewhere.command(args);
    command.env("TAILSPOOL_SERVER", &server.url).env("TAILSPOOL_TOKEN", &server.token);
    command
}

/// The serialized result of `tailspool_summary`.
fn ask_mcp(command: &mut Command, stream: &str) -> Value {
    let mut server = Process::start(command);
    let mut answers = server.stdout_lines();
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let call = json!({"name": "tailspool_summary", "arguments": {"stream": stream}});
    let results = [("initialize", hello), ("tools/call", call)].map(|(method, params)| {
        server.write(lines(&[
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
        ]));
        serde_json::from_str::<Value>(&answers.next().unwrap()).unwrap()["result"].take()
    });
    results[1].clone()
}

#[test]
fn it_is_the_same_on_either_side_and_on_record() {
    let (server, elsewhere) = (served_run(), Sandbox::new());
    assert_eq!(parsed(&get(&server, ROUTE, 200)), summary(&server.sandbox, "s"));
    let view = server.sandbox.records(&["tailspool.audit"]).pop().unwrap();
    assert_eq!(view["reason"], "view");
    assert_eq!(pick(&view["fields"], &["subject", "stream"]), json!(["root", "s"]));
    for args in [&["summary", "s"][..], &["summary", "s", "--json", "--budget", "1KiB"]] {
        let remote = output_of(&mut remotely(&elsewhere, &server, args), b"").exits(0);
        assert_eq!(remote.text(), server.sandbox.call(args).text());
    }
    output_of(&mut remotely(&elsewhere, &server, &["summary", "absent"]), b"").exits(1);
    assert!(get(&server, &format!("{ROUTE}?budget=1024"), 200).len() <= 1024);
    get(&server, &format!("{ROUTE}?budget=5"), 400);
    let stranger = server.token(&["stranger", "--scope", "read", "--streams", "other*"]);
    get(&stranger, ROUTE, 404);
    get(&server.token(&["writer", "--scope", "write"]), ROUTE, 403);

    let document = parsed(&get(&server, "/openapi.json", 200));
    let described = &document["components"]["schemas"]["Summary"]["properties"];
    for key in summary(&server.sandbox, "s").as_object().unwrap().keys() {
        assert!(described[key].is_object(), "{key}");
    }
}

#[test]
fn without_the_content_scope_only_figures_are_drawn_from_content() {
    let server = served_run();
    let answer = get(&server.token(&["reader", "--scope", "read"]), ROUTE, 200);
    let whole = get(&server, ROUTE, 200);
    for private in ["the prompt", "Mended", "parse.rs"] {
        assert!(whole.contains(private) && !answer.contains(private), "{private}");
    }
    assert!(["cargo", "Exit code", SESSION].iter().all(|private| !answer.contains(private)));
    let keys = ["outcome", "tool_calls", "withheld", "partial_reasons"];
    assert_eq!(
        pick(&parsed(&answer), &keys),
        json!(["succeeded", parsed(&whole)["tool_calls"], 9, ["withheld"]])
    );
    let figures = ["agent", "input_tokens", "cost_usd", "models", "failed_tool_calls"];
    assert_eq!(pick(&parsed(&answer), &figures), pick(&parsed(&whole), &figures));
    assert_eq!(parsed(&answer)["errors"][0]["text"], "error: in the open");
}

#[test]
fn the_mcp_tool_gives_it_within_its_budget_from_a_store_or_a_server() {
    let (server, elsewhere) = (served_run(), Sandbox::new());
    let local = ask_mcp(&mut server.sandbox.command(&["mcp"]), "s");
    let text = local["content"][0]["text"].as_str().unwrap();
    assert!(text.contains("src/parse.rs") && summary_text(&server.sandbox, "s").starts_with(text));
    assert_eq!(ask_mcp(&mut remotely(&elsewhere, &server, &["mcp"]), "s"), local);
    let small = ask_mcp(&mut server.sandbox.command(&["mcp", "--budget", "1KiB"]), "s").to_string();
    assert!(small.len() <= 1024 && small.contains("s: succeeded"), "{small}");
    assert_eq!(ask_mcp(&mut remotely(&elsewhere, &server, &["mcp"]), "absent")["isError"], true);
}

#[test]
fn an_attached_file_is_shipped_with_its_run() {
    let (server, elsewhere) = (TestServer::new(), Sandbox::new());
    std::fs::write(elsewhere.path("lines"), lines(&short_session())).unwrap();
    std::fs::write(elsewhere.path("blocked"), "").unwrap();
    // The second has no store, and its records wait in memory.
    for (name, store) in [("disk", "store"), ("memory", "blocked/store")] {
        let file = format!("{name}.jsonl");
        let args = [
            "run",
            "--name",
            name,
            "--ship",
            &server.url,
            "--ship-wait",
            "90s",
            "--attach",
            &file,
            "--",
            "cp",
            "lines",
            &file,
        ];
        let mut run = remotely(&elsewhere, &server, &args);
        output_of(run.env("TAILSPOOL_DIR", elsewhere.path(store)), b"").exits(0);
        assert_eq!(
            pick(&summary(&server.sandbox, name), &["outcome", "tool_calls"]),
            json!(["succeeded", 2])
        );
    }
}
