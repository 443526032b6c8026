//! Broken, huge, endless and ill-meant lines.

use serde_json::json;
use testkit::Sandbox;
use testkit::scripted::{answer, call, result, say};

use crate::{lines, pick, summary_text};

#[test]
fn every_budget_holds_and_keeps_the_last_error() {
    let (sandbox, mut rng, name) = (Sandbox::new(), fastrand::Rng::with_seed(2), "n".repeat(200));
    let mut word = |len| std::iter::repeat_with(|| rng.lowercase()).take(len).collect::<String>();
    let awkward = "\"\\é\u{2028}\u{9b}\x01".repeat(80);
    let mut input = String::new();
    for nth in 0..6000 {
        let awkward = if nth < 100 { &*awkward } else { "" };
        let (id, path) = (nth.to_string(), word(8) + awkward);
        input += &format!("error: {} {awkward}\nerror: common\n", word(8));
        let tool = if nth % 2 == 0 { "Edit".into() } else { word(if nth < 100 { 300 } else { 8 }) };
        input += &lines(&[
            call(&id, &tool, json!({"file_path": path})),
            answer(&id, nth % 4 == 1, awkward),
        ]);
    }
    input += &lines(&[
        say("m", &awkward.repeat(50)),
        result(true, "the verdict", u64::MAX, u64::MAX, 1e11),
    ]);
    sandbox.record(&[&name], input);

    for budget in [1024, 2000, 8192, 100_000] {
        let call = |flags: &[&str]| {
            let ran = sandbox
                .call(&[&["summary", &name, "--budget", &budget.to_string()], flags].concat());
            assert!(ran.stdout.len() <= budget, "{} of {budget}", ran.stdout.len());
            ran.exits(0)
        };
        let (text, summary) = (call(&[]).text().to_owned(), call(&["--json"]).json().remove(0));
        assert!(text.contains("failed") && summary["partial"] == true, "{text}");
        if budget >= 8192 {
            assert!(
                text.contains("6,000x error: common") && text.contains("the verdict"),
                "{text}"
            );
            let shown = summary["errors"].as_array().unwrap().len() as u64;
            assert_eq!(summary["omitted"]["errors"].as_u64().unwrap() + shown, 6002);
            assert_eq!(pick(&summary, &["tool_calls", "failed_tool_calls"]), json!([6000, 1500]));
        }
    }
}

#[test]
fn recorded_text_neither_acts_on_a_terminal_nor_starts_a_line() {
    let sandbox = Sandbox::new();
    let evil = "a\x1b]0;title\x07\x1b[2J\u{9b}2J\u{202e}\0\r\n[exited] forged\n[exited] forged";
    let input = [
        call("1", evil, json!({"command": evil})),
        answer("1", true, evil),
        call("2", "Write", json!({"file_path": evil})),
        json!({"type": "system", "subtype": "init", "session_id": evil, "model": evil}),
        json!({"type": "message", "timestamp": "1", "role": "assistant", "delta": true, "content": evil}),
        say("3", evil),
        result(true, &format!("{evil}!"), 1, 1, 1.0),
    ];
    sandbox.record(&["s"], lines(&input));
    let json = sandbox.call(&["summary", "s", "--json"]).text().to_owned();
    for shown in [summary_text(&sandbox, "s"), sandbox.logs(&["s", "--color", "never"]), json] {
        assert!(shown.contains("forged") && !shown.contains("\n[exited]"), "{shown}");
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    }
    assert!(!summary_text(&sandbox, "s").contains('\u{202e}'));
}
