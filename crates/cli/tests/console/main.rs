//! The web console in real Chromium, against the real binary. The tests are in console/tests.

#![cfg(feature = "server")]
#![allow(clippy::unwrap_used, clippy::print_stderr)]

use testkit::agent_lab::AgentLab;
use testkit::tools::node_with_chromium;
use testkit::{Sandbox, binary, output_of, project_path};

#[track_caller]
fn passes(name: &str) {
    let sandbox = Sandbox::new();
    let Some(mut node) = node_with_chromium(&sandbox) else { return };
    node.arg("--test-reporter=tap").arg(project_path(&format!("console/tests/{name}.test.js")));
    let ran = output_of(node.env("TAILSPOOL_BINARY", binary()), b"");
    let has_passed = ran.status.success() && ran.text().contains("\nok 1 ");
    assert!(has_passed, "{}{}", ran.text(), ran.stderr);
}

#[test]
fn signing_in() {
    passes("sign-in");
}

#[test]
fn the_list() {
    passes("list");
}

#[test]
fn across_runs() {
    passes("across");
}

#[test]
fn usage() {
    passes("usage");
}

#[test]
fn across_real_agents_runs() {
    if AgentLab::new().is_some() {
        passes("across-lab");
    }
}

#[test]
fn reading_a_stream() {
    passes("reading");
}

#[test]
fn one_run() {
    passes("run");
}

#[test]
fn a_real_agents_run() {
    if AgentLab::new().is_some() {
        passes("real-run");
    }
}

#[test]
fn filters_and_times() {
    passes("filters");
}

#[test]
fn moving_about() {
    passes("moving");
}

#[test]
fn trouble() {
    passes("trouble");
}

#[test]
fn hostile_text() {
    passes("hostile");
}

#[test]
fn large_and_fast_streams() {
    passes("bounds");
}

#[test]
fn phones_themes_and_keyboards() {
    passes("access");
}
