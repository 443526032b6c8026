//! Python programs that use the official packages, and the docs' examples, beside a real server.

use std::path::Path;
use std::process::Command;

use crate::rig::Served;
use crate::support::{complete, skip};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Each name is a test, which runs the function of that name in the script.
macro_rules! scenarios {
    ($script:literal: $($name:ident $(with [$($flag:literal),*])?),* $(,)?) => {$(
        #[test]
        fn $name() {
            let served = crate::rig::Served::with("", &[$($($flag),*)?]);
            crate::counterparts::scenario(&served, $script, stringify!($name));
        }
    )*};
}
pub(crate) use scenarios;

/// With the packages' `python` on its path.
fn beside(served: &Served, program: &str) -> Option<Command> {
    let packages = format!("{ROOT}/target/test-venv/bin");
    if !Path::new(&packages).join("python").exists() {
        skip("the Python packages, which scripts/test installs");
        return None;
    }
    let mut command = served.sandbox.program("sh");
    command.args(["-ec", &format!("PATH=\"$0:$PATH\"\n{program}"), &packages]);
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    Some(command)
}

pub fn scenario(served: &Served, script: &str, name: &str) {
    let Some(mut python) = beside(served, "exec python \"$@\"") else { return };
    python.args([&format!("{ROOT}/tests/support/{script}"), name]);
    python.env("ADDRESS", served.address()).env("TOKEN", &served.token);
    let ran = complete(python.env("SERVER_PID", served.process.child.id().to_string()), b"");
    assert!(ran.status.success(), "{}{}", ran.text(), ran.stderr);
}

/// Runs all of a page's examples, and gives what they print. The Python one is `python_file`, for
/// the shell's to run.
pub fn run_examples(served: &Served, page: &str, python_file: &str) -> Option<String> {
    let page = page.replace("127.0.0.1:7420", served.address());
    let mut script = String::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("python", code) => std::fs::write(served.sandbox.path(python_file), code).unwrap(),
            ("sh", code) => script.push_str(code),
            (other, _) => panic!("no test runs an example in {other:?}"),
        }
    }
    Some(complete(&mut beside(served, &script)?, b"").exits(0).text().into())
}
