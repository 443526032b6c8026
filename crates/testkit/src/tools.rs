//! The tools that tests need beside the binary. Where one is missing, the test is skipped aloud.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Sandbox, output_of, project_path};

/// Says aloud that a test cannot run here. With `CI=true` that fails it.
#[track_caller]
pub fn skip(needs: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "this test needs {needs}");
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    // Past the test runner's capture.
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: it needs {needs}");
}

/// The absolute form of a path that `scripts/test` installs: from the project's root, or absolute.
pub fn installed(path: &str) -> Option<String> {
    let absolute = project_path(path);
    if !Path::new(&absolute).exists() {
        skip(&format!("{path}, which scripts/test installs"));
        return None;
    }
    Some(absolute)
}

/// The command under libfaketime, with the wall clock moved by an offset such as `-3d`.
pub fn with_clock<'a>(command: &'a mut Command, offset: &str) -> Option<&'a mut Command> {
    let library = libfaketime()?;
    command.env("LD_PRELOAD", library).env("FAKETIME", offset);
    Some(command.envs([("FAKETIME_DONT_FAKE_MONOTONIC", "1"), ("NO_FAKE_STAT", "1")]))
}

pub fn libfaketime() -> Option<String> {
    installed(&format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH))
}

/// Whether the command succeeds here.
pub fn command_works(needs: &str, command: &[&str]) -> bool {
    let output = Sandbox::new().program(command[0]).args(&command[1..]).current_dir("/").output();
    let works = output.is_ok_and(|output| output.status.success());
    if !works {
        skip(needs);
    }
    works
}

/// Whether that part of `tests/support/lab`, such as `docker` or `kube`, can run here.
pub fn has_container_lab(part: &str) -> bool {
    if !rustix::process::geteuid().is_root() {
        skip("root");
        return false;
    }
    installed(&format!("target/lab/{part}.installed")).is_some()
}

/// The interpreter that has all of `tests/support/requirements.txt`.
pub fn python() -> Option<String> {
    installed("target/test-venv/installed.txt")?;
    installed("target/test-venv/bin/python")
}

/// That interpreter, able to import the project's Python client.
pub fn python_with_client(sandbox: &Sandbox) -> Option<Command> {
    let mut command = sandbox.program(python()?);
    command.env("PYTHONPATH", project_path("clients/python/src"));
    Some(command)
}

/// Go, which fetches nothing, and keeps what it has compiled in `target`.
pub fn go(sandbox: &Sandbox) -> Option<Command> {
    let mut command = sandbox.program(installed("target/go/bin/go")?);
    command.env("GOCACHE", project_path("target/go-cache"));
    command.envs([("CGO_ENABLED", "0"), ("GOPROXY", "off"), ("GOTOOLCHAIN", "local")]);
    command.env("GOFLAGS", "-buildvcs=false");
    Some(command)
}

pub fn node(sandbox: &Sandbox) -> Option<Command> {
    let is_recent = |node: &PathBuf| {
        let check = "process.exit(parseInt(process.versions.node) >= 20 ? 0 : 1)";
        output_of(sandbox.program(node).args(["-e", check]), b"").status.success()
    };
    let node = on_path("node").find(is_recent);
    if node.is_none() {
        skip("Node 20 or later");
    }
    node.map(|node| sandbox.program(node))
}

/// Node, with `CHROMIUM` set to the browser that playwright-core is to drive.
pub fn node_with_chromium(sandbox: &Sandbox) -> Option<Command> {
    let has_playwright =
        Path::new(&project_path("tests/support/node_modules/playwright-core")).exists();
    let Some(chromium) = on_path("chromium").next().filter(|_| has_playwright) else {
        skip("Chromium and playwright-core, which scripts/test installs");
        return None;
    };
    let mut node = node(sandbox)?;
    node.env("CHROMIUM", chromium);
    Some(node)
}

fn on_path(program: &str) -> impl Iterator<Item = PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let candidates = Vec::from_iter(std::env::split_paths(&path).map(|dir| dir.join(program)));
    candidates.into_iter().filter(|candidate| candidate.exists())
}
