//! Reports of a run, on scripted agents. `agents/reports.rs` has the real ones.

mod atif;
mod choosing;
mod html;
mod markdown;
#[cfg(feature = "server")]
mod served;

use serde_json::{Value, json};
use testkit::Sandbox;
use testkit::scripted::{answer, call, init, prompt, result, say};

use crate::lines;

/// All that could act in a page or a comment. Each piece has the word `EVIL`.
const HOSTILE: [&str; 14] = [
    "</pre></code></summary></details><script>EVIL()</script>",
    "<img src=\"http://127.0.0.1:1/EVIL\" onerror=EVIL()>",
    "![EVIL](http://127.0.0.1:1/a) [EVIL](javascript:x) www.EVIL.example",
    "@EVIL #1 EVIL/repo#2 :EVIL:",
    "\n```\nEVIL\n```\n",
    "\n````````````\n<b>EVIL</b>\n",
    "` EVIL `` <i>EVIL</i> \\`",
    "\r```\r# EVIL\r",
    "\n~~~\nEVIL\n",
    "\n\n| EVIL | b |\n|---|---|\n| c | d |\n\n",
    "\n\n[^EVIL]: EVIL\n[EVIL]: http://127.0.0.1:1\n",
    "<!-- EVIL",
    "\x1b]8;;http://127.0.0.1:1\x07\u{202e}EVIL\u{9b}\0",
    "$EVIL$ &lt;EVIL&gt; \"><style>EVIL",
];

/// Has the text wherever an agent's words reach a report.
fn session_saying(text: &str) -> Vec<Value> {
    let mut lines = vec![
        init(),
        prompt(text),
        call("a", text, json!({"command": text, text: [text]})),
        answer("a", true, text),
        call("b", "Edit", json!({"file_path": text, "old_string": "x", "new_string": text})),
        answer("b", false, text),
        say("c", text),
        result(true, &format!("{text}!"), 400, 500, 0.25),
    ];
    lines[7]["modelUsage"] = json!({text: {"inputTokens": 500, "outputTokens": 50}});
    lines
}

fn as_subagents(mut line: Value, call: &str) -> Value {
    line["parent_tool_use_id"] = format!("toolu_{call}").into();
    line
}

/// One run of the stream `s`, whose command prints these lines.
#[track_caller]
fn run_printing(sandbox: &Sandbox, printed: &[Value]) {
    std::fs::write(sandbox.path("lines"), lines(printed)).unwrap();
    sandbox.call(&["run", "-q", "--name", "s", "--", "cat", "lines"]);
}

#[track_caller]
fn report(sandbox: &Sandbox, format: &str, flags: &[&str]) -> String {
    sandbox.call(&[&["export", "s", "--format", format], flags].concat()).exits(0).text().into()
}
