//! Lines that are long, broken, drawn over, or stored in parts.

use serde_json::{Value, json};
use testkit::scripted::{answer, call, say, short_session};
use testkit::{ndjson, pick};

use super::Run;

fn last_lines(input: &str) -> Value {
    Run::default().print(input).summary()["last_lines"].take()
}

#[test]
fn a_verdict_that_comes_after_a_pause_counts_once() {
    let mut run = Run::default();
    run.print("test slow ... ").print("FAILED\ntest other ... FAILED ").print("again\n");
    let summary = run.summary();
    assert_eq!(pick(&summary["errors"][0], &["text", "seq"]), json!(["test slow ... FAILED", 1]));
    assert_eq!(pick(&summary["errors"], &["count"]), json!([[1], [1]]));
    assert_eq!(summary["last_lines"][0]["text"], "test other ... FAILED again");
}

#[test]
fn errors_in_json_are_told_apart_by_their_messages_and_not_by_their_file() {
    let shapes = [
        r#"{"level":"ERROR","fields":{"message":"@"},"filename":"src/main.rs"}"#,
        r#"{"LEVEL":"error","Msg":"@","filename":"src/main.rs"}"#,
    ];
    let words = ["timeout", "unauthorized", "timeout"];
    let errors = |shape: &str| {
        let lines = words.map(|word| shape.replace('@', word) + "\n").concat();
        Run::default().print(lines).summary()["errors"].take()
    };
    for shape in shapes {
        assert_eq!(
            pick(&errors(shape), &["text", "count"]),
            json!([["timeout", 2], ["unauthorized", 1]])
        );
    }
    let without_message = errors(r#"{"level":"error","cause":"@","filename":"src/main.rs"}"#);
    assert_eq!(pick(&without_message, &["count"]), json!([[2], [1]]));
}

#[test]
fn a_progress_bar_gives_its_last_state() {
    for steps in [100, 20_000] {
        let bar = (0..=steps).flat_map(|step| format!("\rfetched {step} of {steps}").into_bytes());
        let bar = String::from_utf8(bar.chain(*b"\r\n").collect()).unwrap();
        assert_eq!(last_lines(&bar)[0]["text"], format!("fetched {steps} of {steps}"));
    }
}

#[test]
fn json_is_a_last_line_unless_it_is_an_agents() {
    let (answer, bulk) = (r#"{"detail":"no such job"}"#, "x".repeat(200_000));
    assert_eq!(last_lines(answer)[0]["text"], answer);
    let long = last_lines(&ndjson(&[json!({"detail": bulk})]));
    assert!(long[0]["text"].as_str().unwrap().starts_with(r#"{"detail":"xx"#));
    assert_eq!(last_lines(&ndjson(&[say("m", &bulk)])), json!(null));
}

#[test]
fn cut_huge_and_malformed_lines_disturb_nothing() {
    let session = short_session();
    let mut huge = answer("big", true, &"\"quoted\"\n".repeat(300_000));
    huge["tool_use_result"] = json!({"structuredPatch": [{"lines": vec!["+ line"; 300_000]}]});
    let write = call("big", "Write", json!({"content": "x".repeat(2 << 20), "file_path": "big"}));
    let (lost, long) = (call("lost", "Read", json!({})).to_string(), huge.to_string());
    let mut input = ndjson(&[write, huge]).into_bytes();
    for (nth, line) in session.iter().enumerate() {
        input.extend(format!("{}\n{line}\n", &lost[..10 + nth * 20]).bytes());
    }
    input.extend(format!("{}\n{{\"a\":{}\n", &long[..200_000], "[".repeat(50_000)).bytes());
    input.extend(
        b"{\"type\":\"assistant\",\"message\":7}\n{\"type\":\"\xff\"}\n{\"type\":\"user\"}}\n",
    );

    let summary = Run::default().print(input).summary();
    let tools = pick(&summary["tools"], &["name", "calls", "failed"]);
    assert_eq!(tools, json!([["Write", 1, 1], ["Bash", 1, 1], ["Edit", 1, 0]]));
    assert_eq!(pick(&summary, &["input_tokens", "cost_usd", "partial"]), json!([500, 0.25, false]));
    assert_eq!(summary["unreadable"]["count"], 12);
}
