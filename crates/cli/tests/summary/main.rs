//! Tests of `summary`, `run --attach` and the conversation that `logs` shows, through the real binary.

#![allow(clippy::unwrap_used, clippy::print_stderr)]

mod attach;
mod claude;
mod conversation;
mod counting;
mod errors;
mod git;
mod hostile;
mod reports;
mod runs;
#[cfg(feature = "server")]
mod served;
mod snapshots;

use serde_json::Value;
use testkit::{Sandbox, pick};

#[track_caller]
fn summary(sandbox: &Sandbox, name: &str) -> Value {
    let ran = sandbox.call(&["summary", name, "--json"]).exits(0);
    assert!(ran.stdout.len() <= 8192);
    ran.json().remove(0)
}

#[track_caller]
fn summary_text(sandbox: &Sandbox, name: &str) -> String {
    sandbox.call(&["summary", name]).exits(0).text().to_owned()
}

fn lines<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(|value| format!("{value}\n")).collect()
}

fn text_at(sandbox: &Sandbox, name: &str, seq: &Value) -> String {
    let records = sandbox.records(&[name, "--from", &seq.to_string(), "--max-bytes", "64KiB"]);
    records[0]["text"].as_str().unwrap().to_owned()
}
