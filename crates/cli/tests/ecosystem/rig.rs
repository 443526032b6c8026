//! The library runs inside the test's process, so such a test runs in a process of its own.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tailspool::{Guard, Layer, LayerBuilder};
use testkit::{Output, Sandbox, output_of};
use tracing::Dispatch;
use tracing_subscriber::prelude::*;

const INSIDE: &str = "ECOSYSTEM_TEST_INSIDE";

pub fn is_inside() -> bool {
    std::env::var_os(INSIDE).is_some()
}

/// The running test again, with the sandbox's home, store and cleared environment.
pub fn this_test(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.program(std::env::current_exe().unwrap());
    let test = std::thread::current().name().unwrap().to_owned();
    command.args([&test, "--exact", "--nocapture"]).env(INSIDE, "1");
    command
}

#[track_caller]
pub fn passes(command: &mut Command) -> Output {
    let ran = output_of(command, b"").exits(0);
    assert!(ran.text().contains(" 1 passed"), "{}", ran.text());
    ran
}

#[track_caller]
pub fn isolated(test: impl FnOnce(&Sandbox)) {
    let sandbox = Sandbox::new();
    if is_inside() { test(&sandbox) } else { drop(passes(&mut this_test(&sandbox))) }
}

/// For the stream `s`.
pub fn builder(sandbox: &Sandbox) -> LayerBuilder {
    Layer::builder("s").dir(sandbox.path("store"))
}

/// For all threads of the process.
pub fn install(builder: LayerBuilder) -> Guard {
    let (layer, guard) = builder.build().unwrap();
    Dispatch::new(tracing_subscriber::registry().with(layer)).init();
    guard
}

pub fn text(record: &Value) -> &str {
    record["text"].as_str().unwrap()
}

/// The visible files, in order of name.
pub fn files_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names.filter(|name| !name.starts_with('.')));
    names.sort();
    names
}

/// The lines of `cat DIR/*`, without their times.
pub fn lines_in(dir: &Path) -> Vec<String> {
    let read = |name| fs::read_to_string(dir.join(name)).unwrap_or_default();
    let text = String::from_iter(files_in(dir).into_iter().map(read));
    text.lines().map(|line| line.split_once(' ').unwrap_or_default().1.to_owned()).collect()
}
