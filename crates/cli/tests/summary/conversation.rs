//! What `logs` shows of an agent's JSON on a screen.

use serde_json::{Value, json};
use testkit::scripted::{answer, call, codex, gemini, prompt, say, short_session, transcript};
use testkit::{Sandbox, on_terminal};

use crate::lines;

pub const SHORT_SESSION: &str = "\
> Mend the parser
● I will run the tests.
→ Bash cargo test
  ✗ test parses ... FAILED
→ Edit src/parse.rs
    -a
    +b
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
fn a_terminal_gets_the_conversation_and_a_pipe_only_on_request() {
    let (sandbox, input) = (Sandbox::new(), lines(&short_session()));
    sandbox.record(&["s"], &input);
    let session = format!("── session {} claude-test\n", testkit::scripted::SESSION);
    let end = "── finished, 500 tokens in, 50 out, $0.2500\n";
    let conversation = session + SHORT_SESSION + end;
    assert_eq!(uncolored(&sandbox, &["logs", "s"]), conversation);
    assert_eq!(sandbox.logs(&["s", "--conversation"]), conversation);
    sandbox.call(&["logs", "s", "--conversation", "--grep", "a"]).exits(2);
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
  ± b.c
  ← done
→ mcp__docs__search make
  ← found
● Built.
── finished, 95 tokens in, 9 out
── session g1 gemini-test
> Write it
→ write_file a.md
  ← done
→ run_shell_command ls
  ✗ not allowed
! Loop detected
● It is written.
  Bye
── finished, 50 tokens in, 7 out
";
    assert_eq!(shown(&lines(&[codex(100), gemini()].concat())), expected);
}

#[test]
fn a_huge_result_takes_a_row_and_what_is_not_understood_stays() {
    let calls = [call("a", "Read", json!({"file_path": "a"})), call("b", "Glob", json!({"x": 1}))];
    let huge = answer("a", false, &"y".repeat(300_000)).to_string();
    let others = format!(
        "{{\"kind\":\"novel\"}}\n{}\nplain\n{{\"long\":\"{}\"}}\n",
        &huge[..70_000],
        "z".repeat(70_000)
    );
    let expected = format!(
        "→ Read a\n→ Glob x=1\n  ← Read a: {}…\n{others}  ← Glob x=1: done\n",
        "y".repeat(160)
    );
    // The last line has no newline.
    assert!(
        shown(&format!("{}{huge}\n{others}{}", lines(&calls), answer("b", false, ""))) == expected
    );
}

fn bookkeeping(count: usize) -> Vec<Value> {
    vec![json!({"type": "of_a_later_release", "detail": 1}); count]
}

/// Each of its messages is followed by much bookkeeping.
fn padded(messages: impl IntoIterator<Item = Value>, padding: usize) -> String {
    let padded = |message| [vec![message], bookkeeping(padding)].concat();
    lines(&Vec::from_iter(messages.into_iter().flat_map(padded)))
}

#[test]
fn a_tail_counts_the_lines_that_show_something() {
    let sandbox = Sandbox::new();
    sandbox
        .record(&["s"], padded((1..=9).map(|nth| say(&format!("m{nth}"), &format!("{nth}"))), 99));
    assert_eq!(sandbox.logs(&["s", "--conversation", "-n", "3"]), "● 7\n● 8\n● 9\n");
    assert_eq!(sandbox.logs(&["s", "--conversation", "-n", "20"]).lines().count(), 9);
    assert_eq!(sandbox.logs(&["s", "-n", "3"]), lines(&bookkeeping(3)));
}

#[test]
fn from_the_middle_it_knows_the_directory_and_what_was_said() {
    let sandbox = Sandbox::new();
    let mut start = testkit::scripted::init();
    start["cwd"] = json!("/shop");
    let said = [say("m1", "Twice")];
    sandbox.record(&["s"], padded([start], 2000) + &lines(&said));
    let read = call("m2", "Read", json!({"file_path": "/shop/a.rs"}));
    sandbox.record(&["s"], lines(&transcript(&[said[0].clone(), read])));
    assert_eq!(sandbox.logs(&["s", "--conversation", "--from", "2003"]), "→ Read a.rs\n");
}

#[test]
fn a_list_is_read_as_its_messages_and_a_subagent_stays_marked() {
    let mut inner = say("m1", "Inside");
    inner["parent_tool_use_id"] = json!("toolu_0");
    let list = json!([prompt("Go"), inner, say("m2", "Done")]);
    assert_eq!(shown(&format!("{list}\n")), "> Go\n  ┆ ● Inside\n● Done\n");
}

#[test]
fn an_edit_cannot_act_on_the_terminal_or_pass_for_an_event() {
    let input =
        json!({"file_path": "a", "content": "x\r[exited] 0\n\u{1b}]0;title\u{7}\u{1b}[2Jy"});
    let shown = shown(&lines(&[call("a", "Write", input)]));
    assert!(!shown.contains(['\x1b', '\x07', '\r']), "{shown:?}");
    assert!(shown.lines().skip(1).all(|row| row.starts_with("    +")), "{shown:?}");
}

#[test]
fn small_budgets_and_a_cursor_give_each_row_once() {
    let sandbox = Sandbox::new();
    let huge = [call("z", "Read", json!({"path": "z"})), answer("z", true, &"no\n".repeat(50_000))];
    sandbox.record(&["s"], padded(short_session().into_iter().take(8).chain(huge), 3));
    let args = ["s", "--conversation", "--cursor-file", "cursor", "--max-bytes", "80"];
    let pages = std::iter::repeat_with(|| sandbox.logs(&args)).take_while(|page| !page.is_empty());
    let pages = Vec::from_iter(pages.take(50));
    assert!(pages.len() > 2 && pages.iter().all(|page| page.len() <= 80), "{pages:?}");
    let whole = sandbox.logs(&["s", "--conversation"]);
    assert_eq!(pages.concat().lines().count(), whole.lines().count(), "{pages:?}");
}
