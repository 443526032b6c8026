//! `collect file`. What becomes of each file in a rotation is tested beside the collector itself.

mod finding;
mod formats;
mod removed;
mod surviving;

use std::fs::{self, OpenOptions};
use std::io::Write;

use testkit::{Output, Process, Sandbox, wait_until};

fn append(sandbox: &Sandbox, name: &str, text: impl AsRef<[u8]>) {
    let path = sandbox.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = OpenOptions::new().append(true).create(true).open(path).unwrap();
    file.write_all(text.as_ref()).unwrap();
}

fn rename(sandbox: &Sandbox, from: &str, to: &str) {
    fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
}

fn try_once(sandbox: &Sandbox, args: &[&str]) -> Output {
    sandbox.call(&[&["collect", "file", "--once"], args].concat())
}

#[track_caller]
fn once(sandbox: &Sandbox, args: &[&str]) {
    let ran = try_once(sandbox, args).exits(0);
    assert_eq!((ran.text(), &*ran.stderr), ("", ""));
}

fn follow(sandbox: &Sandbox, args: &[&str]) -> Process {
    sandbox.spawn(&[&["collect", "file"], args].concat())
}

/// The records' texts, and `gap` for each loss at the source. None while there is no such stream.
fn texts(sandbox: &Sandbox, stream: &str) -> Vec<String> {
    let records = sandbox.call(&["logs", "--json", stream]).json();
    let text = |record: &serde_json::Value| match record["reason"].as_str() {
        Some("source_lost") => "gap".into(),
        _ => record["text"].as_str().unwrap().into(),
    };
    records.iter().map(text).collect()
}

#[track_caller]
fn await_texts(sandbox: &Sandbox, stream: &str, expected: &[&str]) {
    wait_until(&format!("{expected:?} in {stream}"), || {
        texts(sandbox, stream).len() >= expected.len()
    });
    assert_eq!(texts(sandbox, stream), expected);
}

fn streams(sandbox: &Sandbox) -> Vec<String> {
    let streams = sandbox.call(&["ls", "--json"]).exits(0).json();
    streams.iter().map(|stream| stream["name"].as_str().unwrap().into()).collect()
}
