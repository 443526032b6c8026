//! Ordinary lines that are long, drawn over, or stored in parts.

use serde_json::{Value, json};
use testkit::{Sandbox, wait_until};

use crate::claude::say;
use crate::{lines, pick, summary};

fn last_lines(input: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], input);
    summary(&sandbox, "s")["last_lines"].take()
}

#[test]
fn a_verdict_that_comes_after_a_pause_counts_once() {
    let sandbox = Sandbox::new();
    let mut recording = sandbox.spawn(&["record", "s"]);
    recording.write("test slow ... ");
    wait_until("the first part", || sandbox.status("s")["last_seq"] == 1);
    recording.write("FAILED\ntest other ... FAILED ");
    wait_until("the next line's", || sandbox.status("s")["last_seq"].as_u64() >= Some(3));
    recording.write("again\n");
    assert!(recording.finish().success());
    let summary = summary(&sandbox, "s");
    let errors = summary["errors"].as_array().unwrap();
    assert_eq!(pick(&errors[0], &["text", "seq"]), json!(["test slow ... FAILED", 1]));
    assert_eq!(pick(&summary["errors"], &["count"]), json!([[1], [1]]));
    assert_eq!(summary["last_lines"][0]["text"], "test other ... FAILED again");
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
    let long = last_lines(&lines(&[json!({"detail": bulk})]));
    assert!(long[0]["text"].as_str().unwrap().starts_with(r#"{"detail":"xx"#));
    assert_eq!(last_lines(&lines(&[say("m", &bulk)])), json!(null));
}
