//! The examples of docs/reference/clients.md, and the remote one of docs/reference/rust.md, each run as it is written.

use std::fs;
use std::process::Command;

use testkit::tools::{go, node, python_with_client};
use testkit::{Sandbox, TestServer, output_of, project_path};

use super::output_with;
use crate::rig::{is_inside, this_test};

mod remote {
    include!("../../../../tailspool/examples/remote.rs");

    pub fn run() {
        main().unwrap();
    }
}

#[test]
fn in_rust() {
    if is_inside() {
        return remote::run();
    }
    let server = TestServer::new();
    let output = output_with(&server, &mut this_test(&server.sandbox));
    assert!(output.contains("1: compiling\n2: done\n"), "{output}");
}

#[test]
fn in_python() {
    run_each("python", "example.py", python_with_client);
}

#[test]
fn in_javascript() {
    run_each("js", "example.mjs", node);
}

#[test]
fn in_go() {
    run_each("go", "example.go", |sandbox| {
        let client = format!("-replace=tailspool={}", project_path("clients/go"));
        for args in
            [["mod", "init", "example"], ["mod", "edit", &client], ["get", "--", "tailspool"]]
        {
            output_of(go(sandbox)?.args(args), b"").exits(0);
        }
        let mut command = go(sandbox)?;
        command.arg("run");
        Some(command)
    });
}

/// Each prints the block of text that follows it.
fn run_each(language: &str, file: &str, runtime: fn(&Sandbox) -> Option<Command>) {
    let docs = fs::read_to_string(project_path("docs/reference/clients.md")).unwrap();
    let examples = Vec::from_iter(docs.split(&format!("```{language}\n")).skip(1));
    assert!(!examples.is_empty());
    for example in examples {
        let blocks = Vec::from_iter(example.split("```"));
        let server = TestServer::new();
        let sandbox = &server.sandbox;
        let Some(mut command) = runtime(sandbox) else { return };
        // As `npm install PATH` does.
        fs::create_dir(sandbox.path("node_modules")).unwrap();
        let installed = sandbox.path("node_modules/tailspool");
        std::os::unix::fs::symlink(project_path("clients/typescript"), installed).unwrap();
        fs::write(sandbox.path(file), blocks[0]).unwrap();
        let output = output_with(&server, command.arg(file));
        assert_eq!(Some(&*output), blocks[2].strip_prefix("text\n"));
    }
}
