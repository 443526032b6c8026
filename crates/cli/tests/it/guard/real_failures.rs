//! Real test runners and a real compiler, with their failure in the middle of 6 MB of other output.

use std::fs;
use std::path::Path;

use testkit::tools::{installed, python};
use testkit::{Sandbox, output_of};

use super::stream_in;

/// The log of a busy service, which complains all the time and means nothing by it.
fn busy_service_log() -> String {
    let line = |n: usize| match n % 50 {
        0 => format!("12:00:{n} ERROR pool: connection {n} refused, retrying\n"),
        1 => format!("warning: cache entry {n:x} not found\n"),
        2 => format!("test suite::error_case_{n} ... ok\n"),
        _ => {
            format!("\x1b[32mINFO\x1b[0m request {n} served in {} ms by worker {}\n", n % 97, n % 7)
        }
    };
    (0..60_000).map(line).collect()
}

#[track_caller]
fn assert_digest_names(files: &[(&str, &str)], command: &str, expected: &[&str]) {
    let sandbox = Sandbox::new();
    for (name, contents) in [("noise", &*busy_service_log())].iter().chain(files) {
        fs::write(sandbox.path(name), contents).unwrap();
    }
    let script = format!("cat noise; {command}; status=$?; cat noise; exit $status");
    let ran = output_of(&mut sandbox.command(&["exec", "--", "sh", "-c", &script]), b"");
    let digest = ran.text();
    assert!(!ran.status.success() && digest.len() <= 8192 && ran.stderr.is_empty());
    assert!(sandbox.logs(&[stream_in(digest), "--raw"]).len() > 5 << 20);
    for words in expected {
        assert!(digest.contains(words), "no {words:?} in {digest}");
    }
}

#[test]
fn cargo_test() {
    let manifest = "[package]\nname = 'ledger'\nedition = '2024'\n[lib]\npath = 'lib.rs'";
    let passing: String =
        (0..50).map(|n| format!("#[test] fn error_{n}_is_handled() {{}}")).collect();
    let failing =
        r#"#[test] fn balances_add_up() { assert_eq!(40 + 1, 42, "a cent is missing"); }"#;
    // The toolchain's own directory, since rustup's proxies need a home.
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    assert_digest_names(
        &[("Cargo.toml", manifest), ("lib.rs", &(passing + failing))],
        &format!("PATH='{toolchain}':$PATH cargo test --offline --color always"),
        &[
            "test balances_add_up ... FAILED",
            "panicked at lib.rs:1:",
            "a cent is missing",
            "left: 41",
        ],
    );
}

#[test]
fn pytest() {
    let Some(python) = python() else { return };
    let tests = "import pytest\n\
                 @pytest.mark.parametrize('n', range(300))\n\
                 def test_error_is_handled(n): pass\n\
                 def test_balances_add_up():\n    print(open('noise').read())\n    assert 40 + 1 == 42\n";
    assert_digest_names(
        &[("test_ledger.py", tests)],
        &format!("'{python}' -m pytest -v --color=yes"),
        &["FAILED test_ledger.py::test_balances_add_up", "E       assert (40 + 1) == 42"],
    );
}

#[test]
fn tsc() {
    let Some(tsc) = installed("tests/support/node_modules/.bin/tsc") else { return };
    for pretty in [true, false] {
        assert_digest_names(
            &[("ledger.ts", "export const balance: number = 'forty-two';\n")],
            &format!("'{tsc}' --noEmit --pretty {pretty} ledger.ts"),
            &["ledger.ts", "error TS2322: Type 'string' is not assignable to type 'number'"],
        );
    }
}
