//! Python programs that use the official packages, and the docs' examples, beside a real server.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::tools::{installed, python};
use crate::{Sandbox, TestServer, output_of, support_file};

/// Each name is a test, which runs the function of that name in the script.
#[macro_export]
macro_rules! scenarios {
    ($script:literal: $($name:ident $(with [$($flag:literal),*])?),* $(,)?) => {$(
        #[test]
        fn $name() {
            let server = $crate::TestServer::with("", &[$($($flag),*)?]);
            $crate::counterparts::scenario(&server, $script, stringify!($name));
        }
    )*};
}

/// With the packages' `python` on its path.
fn shell_with_python(server: &TestServer, program: &str) -> Option<Command> {
    let python = python()?;
    let packages = Path::new(&python).parent().unwrap();
    let mut command = server.sandbox.program("sh");
    command.args(["-ec", &format!("PATH=\"$0:$PATH\"\n{program}")]).arg(packages);
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    Some(command)
}

pub fn scenario(server: &TestServer, script: &str, name: &str) {
    let Some(mut python) = shell_with_python(server, "exec python \"$@\"") else { return };
    python.args([&support_file(script), name]);
    python.env("ADDRESS", server.address()).env("TOKEN", &server.token);
    let ran = output_of(python.env("SERVER_PID", server.process.child.id().to_string()), b"");
    assert!(ran.status.success(), "{}{}", ran.text(), ran.stderr);
}

/// Runs all of a page's examples, and gives what they print. The Python one is `python_file`, for
/// the shell's to run.
pub fn run_examples(server: &TestServer, page: &str, python_file: &str) -> Option<String> {
    let page = page.replace("127.0.0.1:7420", server.address());
    let mut script = String::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("python", code) => std::fs::write(server.sandbox.path(python_file), code).unwrap(),
            ("sh", code) => script.push_str(code),
            (other, _) => panic!("no test runs an example in {other:?}"),
        }
    }
    Some(output_of(&mut shell_with_python(server, &script)?, b"").exits(0).text().into())
}

/// The trajectory in that file of the sandbox, which the validator of the `harbor` package must accept.
#[track_caller]
pub fn valid_trajectory(sandbox: &Sandbox, file: &str) -> Option<Value> {
    let mut python = sandbox.program(python()?);
    python.env("PYTHONPATH", installed("target/test-harbor")?);
    let ran = output_of(python.args(["-Bm", "harbor.utils.trajectory_validator", file]), b"");
    assert!(ran.status.success(), "{}{}", ran.text(), ran.stderr);
    Some(serde_json::from_slice(&std::fs::read(sandbox.path(file)).unwrap()).unwrap())
}
