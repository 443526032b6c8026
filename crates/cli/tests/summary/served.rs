//! The route, `summary --server` and the MCP tool.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::claude::{SESSION, short_session};
use crate::support::{Process, Sandbox, complete};
use crate::{lines, pick, summary, summary_text};

struct Served {
    sandbox: Sandbox,
    url: String,
    /// It has every scope.
    root: String,
    _process: Process,
}

impl Served {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let root = token(&sandbox, &["root", "--scope", "read,content,write,admin"]);
        let mut process = sandbox.spawn(&["serve", "--listen", "127.0.0.1:0"]);
        let url = process.stdout_lines().next().unwrap().replace("listening on ", "");
        Self { sandbox, url, root, _process: process }
    }

    /// The body, which must come with this status.
    #[track_caller]
    fn get(&self, token: &str, path: &str, status: u16) -> String {
        let mut socket = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        let headers = format!("Host: test\r\nAuthorization: Bearer {token}\r\nConnection: close");
        socket.write_all(format!("GET {path} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
        let mut answer = String::new();
        socket.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with(&format!("HTTP/1.1 {status} ")), "{answer}");
        answer.split_once("\r\n\r\n").unwrap().1.into()
    }
}

fn token(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.call(&[&["token", "create"], args].concat()).exits(0).text().trim().into()
}

fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

const ROUTE: &str = "/v1/streams/s/summary";

/// Its agent ran behind the shim, with a prompt among its arguments.
fn served_run() -> Served {
    let served = Served::new();
    std::fs::write(served.sandbox.path("lines"), lines(&short_session())).unwrap();
    let script = "tailspool shim -- cat lines; echo 'error: in the open' # the prompt";
    served.sandbox.call(&["run", "-q", "--name", "s", "--", "sh", "-c", script]).exits(0);
    served
}

fn remotely(elsewhere: &Sandbox, served: &Served, args: &[&str]) -> Command {
    let mut command = elsewhere.command(args);
    command.env("TAILSPOOL_SERVER", &served.url).env("TAILSPOOL_TOKEN", &served.root);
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
    let (served, elsewhere) = (served_run(), Sandbox::new());
    assert_eq!(parsed(&served.get(&served.root, ROUTE, 200)), summary(&served.sandbox, "s"));
    let view = served.sandbox.records(&["tailspool.audit"]).pop().unwrap();
    assert_eq!(view["reason"], "view");
    assert_eq!(pick(&view["fields"], &["subject", "stream"]), json!(["root", "s"]));
    for args in [&["summary", "s"][..], &["summary", "s", "--json", "--budget", "1KiB"]] {
        let remote = complete(&mut remotely(&elsewhere, &served, args), b"").exits(0);
        assert_eq!(remote.text(), served.sandbox.call(args).text());
    }
    complete(&mut remotely(&elsewhere, &served, &["summary", "absent"]), b"").exits(1);
    assert!(served.get(&served.root, &format!("{ROUTE}?budget=1024"), 200).len() <= 1024);
    served.get(&served.root, &format!("{ROUTE}?budget=5"), 400);
    let stranger = token(&served.sandbox, &["stranger", "--scope", "read", "--streams", "other*"]);
    served.get(&stranger, ROUTE, 404);
    served.get(&token(&served.sandbox, &["writer", "--scope", "write"]), ROUTE, 403);

    let document = parsed(&served.get(&served.root, "/openapi.json", 200));
    let described = &document["components"]["schemas"]["Summary"]["properties"];
    for key in summary(&served.sandbox, "s").as_object().unwrap().keys() {
        assert!(described[key].is_object(), "{key}");
    }
}

#[test]
fn without_the_content_scope_nothing_is_drawn_from_content() {
    let served = served_run();
    let answer = served.get(&token(&served.sandbox, &["reader", "--scope", "read"]), ROUTE, 200);
    let whole = served.get(&served.root, ROUTE, 200);
    for private in ["the prompt", "Mended", "parse.rs", "tokens", "cost"] {
        assert!(whole.contains(private) && !answer.contains(private), "{private}");
    }
    assert!(["cargo", "Exit code", SESSION].iter().all(|private| !answer.contains(private)));
    let keys = ["outcome", "tool_calls", "withheld", "partial_reasons"];
    assert_eq!(pick(&parsed(&answer), &keys), json!(["succeeded", 2, 9, ["withheld"]]));
    assert_eq!(parsed(&answer)["errors"][0]["text"], "error: in the open");
}

#[test]
fn the_mcp_tool_gives_it_within_its_budget_from_a_store_or_a_server() {
    let (served, elsewhere) = (served_run(), Sandbox::new());
    let local = ask_mcp(&mut served.sandbox.command(&["mcp"]), "s");
    let text = local["content"][0]["text"].as_str().unwrap();
    assert!(text.contains("src/parse.rs") && summary_text(&served.sandbox, "s").starts_with(text));
    assert_eq!(ask_mcp(&mut remotely(&elsewhere, &served, &["mcp"]), "s"), local);
    let small = ask_mcp(&mut served.sandbox.command(&["mcp", "--budget", "1KiB"]), "s").to_string();
    assert!(small.len() <= 1024 && small.contains("s: succeeded"), "{small}");
    assert_eq!(ask_mcp(&mut remotely(&elsewhere, &served, &["mcp"]), "absent")["isError"], true);
}

#[test]
fn an_attached_file_is_shipped_with_its_run() {
    let (served, elsewhere) = (Served::new(), Sandbox::new());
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
            &served.url,
            "--ship-wait",
            "90s",
            "--attach",
            &file,
            "--",
            "cp",
            "lines",
            &file,
        ];
        let mut run = remotely(&elsewhere, &served, &args);
        complete(run.env("TAILSPOOL_DIR", elsewhere.path(store)), b"").exits(0);
        assert_eq!(
            pick(&summary(&served.sandbox, name), &["outcome", "tool_calls"]),
            json!(["succeeded", 2])
        );
    }
}
