//! A token without `content` sees events and loggers' records, and nothing else, by any way.

use std::fs;

use serde_json::{Value, json};
use testkit::http::{HttpClient, JSON, TEXT, texts};
use testkit::{Sandbox, TestServer, output_of, wait_until};

const LABEL: &str = "tailspool.plain-logs";
const RECORDS: [&str; 3] = [
    "2026-03-04T10:15:02Z ERROR app: the disk is full",
    "level=warn msg=retrying",
    r#"{"level":"info","msg":"listening"}"#,
];
/// Nine lines, each with the word `private`.
const CONVERSATION: &str = r#"
    echo 'The private answer.'
    echo 'error: a private diagnosis' >&2
    echo "AssistantMessage(content=[TextBlock(text='private')])"
    echo '2026-03-04T10:15:02Z {"said":"private"}'
    echo '2026-03-04T10:15:02Z INFO {"said":"private"}'
    echo '2026-03-04T10:15:02Z INFO asked prompt=private'
    echo '12: 2026-03-04T10:15:02Z ERROR a private line of a digest'
    echo 'FAILED tests/private.py'
    echo 'Error: 401 private key refused' >&2"#;

fn reader_of(server: &TestServer) -> HttpClient {
    server.token(&["reader", "--scope", "read"])
}

fn lines(client: &HttpClient, stream: &str) -> Vec<String> {
    let mut records = client.records(stream, "");
    records.retain(|record| record["kind"] == "line");
    texts(&records).into_iter().map(String::from).collect()
}

fn withheld(records: &[Value]) -> u64 {
    records.iter().filter_map(|record| record["count"].as_u64()).sum()
}

#[test]
fn no_surface_shows_conversation_or_tells_what_it_says() {
    let server = TestServer::new();
    let script = format!("printf '%s\\n' '{}'; {CONVERSATION}; exit 1", RECORDS.join("' '"));
    server.sandbox.call(&["run", "--name", "s", "--", "sh", "-c", &script]).exits(1);
    let reader = reader_of(&server);
    assert_eq!(lines(&reader, "s"), RECORDS);

    for filter in ["grep=private", "grep=absent", "grep=private&context=9", "level=error&grep=x"] {
        let found = reader.records("s", filter);
        assert!(withheld(&found) == 9 && !json!(found).to_string().contains("private"), "{filter}");
    }
    assert_eq!(withheld(&reader.watch("s", "", "").unwrap().records()), 9);
    let volume = reader.get("/v1/streams/s/histogram?buckets=1").ok();
    // The errors are the logger's and the exit.
    assert_eq!([&volume["buckets"][0]["withheld"], &volume["buckets"][0]["error"]], [9, 2]);
    for route in ["", "/summary", "/export?format=text", "/export?format=ndjson"] {
        let answer = reader.get(&format!("/v1/streams/s{route}"));
        assert!(answer.status == 200 && !answer.text().contains("private"), "{}", answer.text());
    }

    let viewer = Sandbox::new();
    let view = |args: &[&str], input: &str| {
        let mut command = viewer.command(args);
        command.env("TAILSPOOL_SERVER", &reader.url).env("TAILSPOOL_TOKEN", &reader.token);
        output_of(&mut command, input.as_bytes()).exits(0).text().to_owned()
    };
    let call = json!({"name": "tailspool_read", "arguments": {"stream": "s"}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call});
    for shown in [
        view(&["logs", "s", "--conversation"], ""),
        view(&["summary", "s"], ""),
        view(&["mcp"], &format!("{call}\n")),
    ] {
        assert!(shown.contains("the disk is full") && !shown.contains("private"), "{shown}");
    }
}

#[test]
fn a_digest_is_withheld_although_it_quotes_a_logger() {
    let server = TestServer::new();
    let script = "tailspool exec -- seq -f '2026-03-04T10:15:02Z ERROR private %.0f' 9000";
    server.sandbox.call(&["run", "--name", "s", "--", "sh", "-c", script]).exits(0);
    assert!(lines(&server, "s").concat().contains("ERROR private"));
    assert_eq!(lines(&reader_of(&server), "s"), [""; 0]);
}

#[test]
fn json_after_a_pause_is_withheld() {
    let (server, sandbox) = (TestServer::new(), Sandbox::new());
    let parts = ["2026-03-04T10:15:02Z INFO got ", r#"{"said":"#, "private"];
    let mut record = sandbox.spawn(&["record", "s"]);
    for (index, part) in parts.into_iter().enumerate() {
        record.write(part);
        wait_until(part, || sandbox.call(&["logs", "s", "--json"]).json().len() > index);
        server.append("s", [json!({"text": part, "partial": true})]);
    }
    let marks = sandbox.records(&["s"]).into_iter().map(|part| part["content"] == true);
    assert_eq!(Vec::from_iter(marks), [false, true, true]);
    assert_eq!(lines(&reader_of(&server), "s"), parts[..1]);
}

#[test]
fn plain_logs_are_declared_by_a_flag_or_a_key_and_keep_their_json_withheld() {
    let (server, sandbox) = (TestServer::new(), Sandbox::new());
    fs::write(sandbox.path("app.log"), "compiling\nerror: no\n{\"said\":\"private\"}\n").unwrap();
    fs::write(sandbox.path("all.toml"), "plain_logs = true").unwrap();
    let table =
        |name, key| format!("[[collect]]\nkind='file'\nglobs=['app.log']\nname='{name}'\n{key}\n");
    let tables = table("table", "plain_logs = true") + &table("undeclared", "");
    fs::write(sandbox.path("tables.toml"), tables).unwrap();
    let script = "set -e
        tailspool run --name run --plain-logs -- cat app.log
        tailspool run --name attached --plain-logs --attach copy.log -- cp app.log copy.log
        tailspool record record --plain-logs <app.log
        tailspool collect file app.log --name collect --once --plain-logs
        tailspool record key --config all.toml <app.log
        tailspool collect --config tables.toml --once
        tailspool ship --all --to $0";
    let mut shell = sandbox.program("sh");
    shell.args(["-c", script, &server.url]).env("TAILSPOOL_TOKEN", &server.token);
    output_of(&mut shell, b"").exits(0);

    let reader = reader_of(&server);
    for stream in ["run", "attached", "record", "collect", "key", "table"] {
        assert_eq!(lines(&reader, stream), ["compiling", "error: no"], "{stream}");
        assert_eq!(reader.get(&format!("/v1/streams/{stream}")).ok()["labels"][LABEL], "true");
    }
    assert_eq!(lines(&reader, "undeclared"), [""; 0]);
}

#[test]
fn the_label_counts_for_appends_from_then_on_and_on_every_server() {
    let server = TestServer::new();
    let (other, reader) = (server.another(), reader_of(&server));
    server.post("s", &[TEXT], "private\n").ok();
    assert_eq!(other.patch("s", json!({"labels": {LABEL: "true"}})).status, 204);
    server.post("s", &[TEXT], "plain\n").ok();
    server.sandbox.call(&["run", "--name", "s", "--", "echo", "private"]).exits(0);
    assert_eq!(lines(&reader, "s"), ["plain"]);

    assert_eq!(other.patch("s", json!({"labels": {LABEL: "false"}})).status, 204);
    server.post("s", &[TEXT], "error: private\n").ok();
    assert_eq!(lines(&reader, "s"), [""; 0]);
}

#[test]
fn a_record_that_gives_its_level_is_a_loggers() {
    let server = TestServer::new();
    let record = |text| json!({"level": "info", "text": text});
    server
        .append("s", [record("listening"), record("prompt: private"), json!({"text": "private"})]);
    assert_eq!(lines(&reader_of(&server), "s"), ["listening"]);
}

#[test]
fn the_label_comes_and_travels_by_otlp() {
    let (server, sandbox) = (TestServer::new(), Sandbox::new());
    let resource = json!({"attributes": [{"key": LABEL, "value": {"stringValue": "true"}}]});
    let records = json!([{"logRecords": [{"body": {"stringValue": "up"}}]}]);
    let logs = json!({"resourceLogs": [{"resource": resource, "scopeLogs": records}]});
    server.call("POST", "/v1/logs", &[JSON], logs.to_string()).ok();
    sandbox.record(&["plain", "--plain-logs"], "up\n");
    sandbox.record(&["talk"], "error: private\n");
    let mut ship =
        sandbox.command(&["ship", "--all", "--otlp", &format!("{}/v1/logs", server.url)]);
    output_of(ship.env("TAILSPOOL_TOKEN", &server.token), b"").exits(0);

    let reader = reader_of(&server);
    let seen = ["unknown_service", "plain", "talk"].map(|stream| lines(&reader, stream).concat());
    assert_eq!(seen, ["up", "up", ""]);
}

/// A stream of plain logs that loses its label is stored as the first release stored any.
#[test]
fn an_unmarked_line_without_a_level_is_withheld_until_its_stream_is_labelled() {
    let server = TestServer::new();
    let (reader, label) = (reader_of(&server), |to| json!({"labels": {LABEL: to}}));
    server.patch("s", label("true"));
    server.post("s", &[TEXT], "private\nWARN seen\n").ok();
    server.post("s", &[TEXT], "private\n").ok();
    server.patch("s", label("false"));
    assert_eq!(server.records("s", "")[0]["content"], Value::Null);

    assert_eq!(lines(&reader, "s"), ["WARN seen"]);
    for filter in ["grep=private", "grep=absent", "level=error"] {
        assert_eq!(reader.records("s", filter), [json!({"kind": "withheld", "count": 2})]);
    }
    assert_eq!(reader.get("/v1/streams/s/histogram?buckets=1").ok()["buckets"][0]["withheld"], 2);
    for route in ["summary", "export"] {
        assert!(!reader.get(&format!("/v1/streams/s/{route}")).text().contains("private"));
    }
    server.patch("s", label("true"));
    assert_eq!(lines(&reader, "s"), ["private", "WARN seen", "private"]);
}
