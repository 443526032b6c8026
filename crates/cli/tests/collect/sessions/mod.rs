//! Agents' sessions, in `collect agents` and in `run`. The real agents are in `tests/agents`.

mod collecting;
mod databases;
mod running;

use std::fs::{self, OpenOptions};
use std::io::Write;

use serde_json::{Value, json};
use testkit::{Output, Sandbox, ndjson};

fn append(sandbox: &Sandbox, name: &str, lines: &[Value]) {
    let path = sandbox.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = OpenOptions::new().append(true).create(true).open(path).unwrap();
    file.write_all(ndjson(lines).as_bytes()).unwrap();
}

fn collect(sandbox: &Sandbox, agents: &[&str]) -> Output {
    sandbox.call(&[&["collect", "agents", "--once"], agents].concat())
}

/// None while there is no such stream.
fn records(sandbox: &Sandbox, stream: &str) -> Vec<Value> {
    sandbox.call(&["logs", "--json", stream]).json()
}

/// The stream's lines that are JSON.
fn lines(sandbox: &Sandbox, stream: &str) -> Vec<Value> {
    let parsed = |record: &Value| serde_json::from_str(record["text"].as_str()?).ok();
    records(sandbox, stream).iter().filter_map(parsed).collect()
}

fn events(sandbox: &Sandbox, stream: &str, reason: &str) -> Vec<Value> {
    let records = records(sandbox, stream).into_iter();
    records.filter(|it| it["reason"] == reason).map(|it| it["fields"].clone()).collect()
}

fn streams(sandbox: &Sandbox) -> Vec<String> {
    let streams = sandbox.call(&["ls", "--json"]).exits(0).json();
    let mut names =
        Vec::from_iter(streams.iter().map(|it| it["name"].as_str().unwrap().to_owned()));
    names.sort();
    names
}

/// Long before any limit on a record's age.
fn at(second: u32) -> String {
    format!("2025-03-04T10:{:02}:{:02}.000Z", second / 60, second % 60)
}

/// A line of Claude Code's.
fn said(session: &str, second: u32, text: &str) -> Value {
    json!({
        "type": "user", "message": {"role": "user", "content": text}, "uuid": format!("u{second}"),
        "timestamp": at(second), "cwd": "/work/shop", "sessionId": session, "gitBranch": "main",
    })
}
