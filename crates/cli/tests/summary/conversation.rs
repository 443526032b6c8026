//! What `logs` shows of an agent's JSON on a screen.

use serde_json::json;
use testkit::scripted::{answer, call, codex, gemini, short_session};
use testkit::{Sandbox, on_terminal};

use crate::lines;

pub const SHORT_SESSION: &str = "\
> Mend the parser
● I will run the tests.
→ Bash cargo test
  ✗ Exit code 101 test parses ... FAILED
→ Edit src/parse.rs
  ← The file has been updated.
● Mended.
  All tests pass.
";

fn uncolored(sandbox: &Sandbox, args: &[&str]) -> String {
    on_terminal(sandbox, args, &[("NO_COLOR", "1")])
}

fn shown(input: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], input);
    uncolored(&sandbox, &["logs", "s"])
}

#[test]
fn only_text_on_a_terminal_is_a_conversation() {
    let (sandbox, input) = (Sandbox::new(), lines(&short_session()));
    sandbox.record(&["s"], &input);
    let session = format!("── session {} claude-test\n", testkit::scripted::SESSION);
    let end = "── finished, 500 tokens in, 50 out, $0.2500\n";
    assert_eq!(uncolored(&sandbox, &["logs", "s"]), session + SHORT_SESSION + end);
    assert_eq!(sandbox.logs(&["s"]), input);
    assert_eq!(uncolored(&sandbox, &["logs", "s", "--raw"]), input);
    assert_eq!(uncolored(&sandbox, &["logs", "s", "--json"]), sandbox.logs(&["s", "--json"]));
    assert_eq!(
        uncolored(&sandbox, &["logs", "s", "--grep", "old_string"]),
        lines(&short_session()[5..6])
    );
    assert!(uncolored(&sandbox, &["logs", "s", "--max-bytes", "150"]).len() <= 150);
}

#[test]
fn codex_and_gemini_read_alike() {
    let expected = "\
── session thread-1
→ command_execution make
  ✗ no rule
→ file_change a.c
  ← done
→ mcp__docs__search make
  ← found
● Built.
── finished, 100 tokens in, 9 out
── session g1 gemini-test
> Write it
→ write_file a.md
  ← done
→ run_shell_command ls
  ✗ not allowed
! Loop detected
● It is written.
  Bye
── finished, 80 tokens in, 7 out
";
    assert_eq!(shown(&lines(&[codex(100), gemini()].concat())), expected);
}

#[test]
fn a_huge_result_takes_a_row_and_what_is_not_understood_stays() {
    let calls = [call("a", "Read", json!({"file_path": "a"})), call("b", "Glob", json!({"x": 1}))];
    let huge = answer("a", false, &"y".repeat(300_000)).to_string();
    let others = format!(
        "{{\"type\":\"novel\"}}\n{}\nplain\n{{\"long\":\"{}\"}}\n",
        &huge[..70_000],
        "z".repeat(70_000)
    );
    let expected =
        format!("→ Read a\n→ Glob {{\"x\":1}}\n  ← Read: {}…\n{others}  ← done\n", "y".repeat(160));
    // The last line has no newline.
    assert!(
        shown(&format!("{}{huge}\n{others}{}", lines(&calls), answer("b", false, ""))) == expected
    );
}
