//! The clients of a server. Each is put through clients/scenarios.json against the real binary.

#![cfg(feature = "server")]

mod drivers;
mod examples;
mod proxy;
mod rust_driver;
mod rust_questions;
mod scenario;

use std::process::Command;

use testkit::tools::{go, node, node_with_chromium, python_with_client};
use testkit::{Sandbox, TestServer, output_of, project_path};

use self::drivers::Driver;

#[test]
fn scenarios_in_rust() {
    scenario::run_all(&Driver::rust());
}

#[test]
fn scenarios_in_python() {
    scenarios_in(python_with_client, &["python/tests/driver.py", "sync"]);
}

#[test]
fn scenarios_in_async_python() {
    scenarios_in(python_with_client, &["python/tests/driver.py", "async"]);
}

#[test]
fn scenarios_in_typescript() {
    scenarios_in(node, &["typescript/tests/driver.js"]);
}

#[test]
fn scenarios_in_a_browser() {
    scenarios_in(node_with_chromium, &["typescript/tests/driver.js", "browser"]);
}

#[test]
fn scenarios_in_go() {
    let sandbox = Sandbox::new();
    let Some(mut go) = go(&sandbox) else { return };
    go.current_dir(project_path("clients/go")).args(["build", "-o"]).arg(sandbox.path("driver"));
    output_of(go.arg("./internal/driver"), b"").exits(0);
    scenario::run_all(&Driver::process(&mut sandbox.program(sandbox.path("driver"))));
}

fn scenarios_in(runtime: fn(&Sandbox) -> Option<Command>, args: &[&str]) {
    let sandbox = Sandbox::new();
    let Some(mut command) = runtime(&sandbox) else { return };
    scenario::run_all(&Driver::process(command.current_dir(project_path("clients")).args(args)));
}

#[test]
fn what_only_python_has() {
    let server = TestServer::new();
    let Some(mut python) = python_with_client(&server.sandbox) else { return };
    python.args(["-m", "pytest", "-q", "-p", "no:cacheprovider"]);
    output_with(&server, python.arg(project_path("clients/python/tests")));
}

#[test]
fn what_only_typescript_has() {
    let server = TestServer::new();
    let Some(mut node) = node(&server.sandbox) else { return };
    output_with(&server, node.arg(project_path("clients/typescript/tests/client.test.js")));
}

#[test]
fn what_only_go_has() {
    let server = TestServer::new();
    let Some(mut go) = go(&server.sandbox) else { return };
    go.current_dir(project_path("clients/go")).args(["test", "-count=1", "-vet=off", "-v", "."]);
    let output = output_with(&server, &mut go);
    assert!(output.contains("--- PASS") && !output.contains("--- SKIP"), "{output}");
}

/// Of a program that is told where the server is, and succeeds.
#[track_caller]
fn output_with(server: &TestServer, command: &mut Command) -> String {
    command.env("TAILSPOOL_SERVER", &server.url).env("TAILSPOOL_TOKEN", &server.admin.token);
    let ran = output_of(command, b"");
    assert!(ran.status.success(), "{}{}", ran.text(), ran.stderr);
    ran.text().into()
}
