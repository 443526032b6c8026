//! `--level` finds an agent's errors and failed calls, which have no stored level.

use serde_json::{Value, json};
use testkit::Sandbox;
use testkit::scripted::{answer, call, codex, gemini, short_session};

use crate::lines;

fn seqs(records: &[Value]) -> Vec<u64> {
    records.iter().map(|record| record["seq"].as_u64().unwrap()).collect()
}

#[test]
fn a_failed_call_is_found_with_its_level_and_its_command() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], lines(&short_session()));
    let found = sandbox.records(&["s", "--level", "error"]);
    assert_eq!((seqs(&found), &found[0]["level"]), (vec![5], &json!("error")));
    assert!(sandbox.records(&["s"])[4]["level"].is_null());
    let shown = sandbox.logs(&["s", "--level", "error", "--conversation"]);
    assert_eq!(shown, "  ✗ Bash cargo test: test parses ... FAILED\n");
}

#[test]
fn other_agents_failures_are_found_and_a_tail_counts_them() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], lines(&[codex(100), gemini()].concat()));
    let found = sandbox.logs(&["s", "--level", "error"]);
    let [first, last] = Vec::from_iter(found.lines())[..] else { panic!("{found}") };
    assert!(first.contains("no rule") && last.contains("not allowed"), "{found}");
    assert_eq!(sandbox.logs(&["s", "--level", "error", "-n", "1"]).trim_end(), last);
}

#[test]
fn a_long_line_is_found_whole_from_any_of_its_parts() {
    let sandbox = Sandbox::new();
    let output = "y ".repeat(100_000);
    let failure = [answer("b", true, &output)];
    let before = [call("a", "Bash", json!({})), answer("a", false, &output)];
    sandbox.record(&["s"], lines(&before) + &lines(&failure) + "plain\n");
    assert!(sandbox.logs(&["s", "--level", "error"]) == lines(&failure));
    assert!(sandbox.logs(&["s", "--level", "error", "-n", "1"]) == lines(&failure));
    let parts = seqs(&sandbox.records(&["s", "--level", "error"]));
    let rest = sandbox.records(&["s", "--level", "error", "--from", &parts[2].to_string()]);
    assert_eq!(seqs(&rest), parts[2..]);
}

#[cfg(feature = "server")]
#[test]
fn a_server_finds_them_only_for_a_token_with_content() {
    let server = testkit::TestServer::new();
    let text = ("content-type", "text/plain");
    server.post("s", &[text], lines(&short_session())).ok();
    let route = "/v1/streams/s/records?level=error";
    assert_eq!(seqs(server.get(route).ok()["records"].as_array().unwrap()), [5]);
    let page = server.token(&["plain", "--scope", "read"]).get(route).ok();
    assert_eq!(page["records"], json!([{"kind": "withheld", "count": 9}]));
}
