//! `tailspool exec` and `tailspool shim`, through the real binary.

mod exec;
mod inside_run;
mod launcher;
mod real_failures;
mod real_sdk;
mod run_masking;
mod shim;

use testkit::{Output, Sandbox, output_of};

fn shell(sandbox: &Sandbox, script: &str) -> Output {
    output_of(sandbox.program("sh").args(["-c", script]), b"")
}

/// The first `tailspool logs` command that a text holds in backticks.
fn command_in(text: &str) -> &str {
    text[text.find("`tailspool logs ").unwrap() + 1..].split_once('`').unwrap().0
}

fn stream_in(text: &str) -> &str {
    command_in(text).split(' ').nth(2).unwrap()
}
