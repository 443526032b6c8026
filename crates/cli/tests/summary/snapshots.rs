//! Summaries and conversations, whole, as users see them. `INSTA_UPDATE=always` rewrites them.

use std::fs;

use testkit::{Sandbox, on_terminal};

use crate::{lines, summary, summary_text};
use testkit::scripted::short_session;
use testkit::scripted::{codex, gemini};

/// What differs from one run to the next.
const FILTERS: [(&str, &str); 3] = [
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?Z?", "[TIME]"),
    (r"\b\d+(\.\d+)? ?(ms|s)\b", "[DURATION]"),
    (r#"("duration_ms": )\d+"#, "${1}[NUMBER]"),
];

/// Takes snapshots of a run that prints this and exits so.
fn assert_views(name: &str, printed: &str, status: i32) {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("printed"), printed).unwrap();
    let script = format!("cat printed; exit {status}");
    sandbox.call(&["run", "--name", "s", "--", "sh", "-c", &script]).exits(status);
    let conversation = on_terminal(&sandbox, &["logs", "s", "--source", "stdout"], &[]);
    let views = [
        ("text", summary_text(&sandbox, "s")),
        ("json", format!("{:#}", summary(&sandbox, "s"))),
        ("terminal", conversation.replace('\x1b', "␛")),
    ];
    insta::with_settings!({filters => FILTERS.to_vec(), omit_expression => true}, {
        for (view, shown) in views {
            insta::assert_snapshot!(format!("{name}-{view}"), shown);
        }
    });
}

#[test]
fn of_claude() {
    assert_views("claude", &lines(&short_session()), 0);
}

#[test]
fn of_codex() {
    assert_views("codex", &lines(&codex(100)), 0);
}

#[test]
fn of_gemini() {
    assert_views("gemini", &lines(&gemini()), 0);
}

#[test]
fn of_a_failed_build() {
    let printed = "\
compiling shop
warning: unused variable `rate`
error: connection 1 refused
error: connection 2 refused
{\"level\":\"error\",\"msg\":\"the disk is full\"}
test result: FAILED. 1 passed; 1 failed
";
    assert_views("build", printed, 101);
}
