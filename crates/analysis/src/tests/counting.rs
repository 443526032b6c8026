//! Whatever is said more than once counts once.

use serde_json::{Value, json};
use tailspool_journal::Level;
use testkit::scripted::{answer, call, init, result, say, short_session, transcript};
use testkit::{ndjson, pick};

use super::{Run, summary_of};

const USAGE: [&str; 4] = ["input_tokens", "output_tokens", "cost_usd", "partial"];
const CALLS: [&str; 3] = ["name", "calls", "failed"];

fn of_attempts(attempts: &[Vec<Value>]) -> Value {
    Run::of_attempts(attempts).summary()
}

#[test]
fn output_and_transcript_count_once_in_either_order() {
    let (stream, entries) = (short_session(), transcript(&short_session()));
    for both in
        [stream.clone(), [&stream[..], &entries].concat(), [entries.clone(), stream].concat()]
    {
        let summary = summary_of(&both);
        assert_eq!(pick(&summary, &USAGE), json!([500, 50, 0.25, false]));
        assert_eq!(pick(&summary["tools"], &CALLS), json!([["Bash", 1, 1], ["Edit", 1, 0]]));
        assert_eq!(pick(&summary["files"], &["path", "edits"]), json!([["src/parse.rs", 1]]));
        assert_eq!(summary["last_message"]["text"], "Mended.\nAll tests pass.");
    }
}

#[test]
fn without_totals_each_message_counts_at_its_highest_and_a_transcripts_figures_are_final() {
    let stream = &short_session()[..8];
    let mut entries = transcript(stream);
    entries[2]["message"]["usage"]["output_tokens"] = json!(70);
    let summary = summary_of(&[stream, &entries].concat());
    assert_eq!(pick(&summary, &USAGE), json!([30, 74, null, true]));
    assert_eq!(
        pick(&summary, &["cache_read_tokens", "partial_reasons"]),
        json!([300, ["no_price"]])
    );
}

#[test]
fn running_totals_are_not_summed_and_a_turn_that_died_is_added() {
    let turns =
        [result(false, "a", 100, 100, 1.0), result(false, "b", 200, 300, 3.0), say("m", "c")];
    assert_eq!(pick(&summary_of(&turns), &USAGE), json!([310, 32, 3.2, true]));
}

#[test]
fn a_resumed_session_counts_once_whether_or_not_it_carries_its_totals_over() {
    let first = vec![init(), result(true, "a", 100, 100, 1.0)];
    let carried = of_attempts(&[first.clone(), vec![init(), result(false, "b", 200, 300, 3.0)]]);
    let fresh = of_attempts(&[first, vec![init(), result(false, "b", 200, 200, 2.0)]]);
    for summary in [carried, fresh] {
        assert_eq!(pick(&summary, &USAGE), json!([300, 30, 3.0, false]));
    }
}

#[test]
fn an_attempt_that_died_or_reported_zeros_is_summed_by_message() {
    let crashed = vec![say("m2", "two"), result(true, "crash", 0, 0, 0.0)];
    let summary =
        of_attempts(&[vec![say("m1", "one")], crashed, vec![result(false, "b", 200, 200, 2.0)]]);
    assert_eq!(pick(&summary, &USAGE), json!([220, 24, 2.0, true]));
}

#[test]
fn a_failed_edit_edits_nothing_and_a_subagent_has_not_the_last_word() {
    let mut aside = say("m3", "aside");
    aside["parent_tool_use_id"] = json!("toolu_m0");
    let write = call("m1", "Write", json!({"file_path": "a"}));
    let summary = summary_of(&[write, answer("m1", true, "read-only"), say("m2", "main"), aside]);
    assert_eq!(
        pick(&summary, &["files", "last_message"]),
        json!([null, {"text": "main", "seq": 3}])
    );
    assert_eq!(
        summary["tools"][0]["last_failure"],
        json!({"input": "a", "text": "read-only", "seq": 2})
    );
}

#[test]
fn the_slowest_calls_go_by_the_transcripts_own_times() {
    let at = |mut line: Value, time: &str| {
        line["timestamp"] = json!(format!("2026-03-04T10:{time}Z"));
        line
    };
    let summary = summary_of(&[
        at(call("a", "Read", json!({"file_path": "x"})), "00:00"),
        at(call("b", "Bash", json!({"command": "make"})), "00:01"),
        at(answer("a", false, ""), "00:01.5"),
        at(answer("b", false, ""), "02:01"),
    ]);
    let slowest = pick(&summary["slowest"], &["name", "input", "duration_ms", "seq"]);
    assert_eq!(slowest, json!([["Bash", "make", 120_000, 2], ["Read", "x", 1500, 1]]));
}

#[test]
fn the_proxys_events_are_matched_to_the_agents_calls_by_name() {
    let mut run = Run::default();
    for tool in ["tool=search", "tool=search", "tool=fetch"] {
        run.event("mcp", "tool_call", Level::Info, "", &[tool, "error=false"]);
    }
    run.print(ndjson(["a", "b"].map(|id| call(id, "mcp__docs__search", json!({})))));
    let tools = pick(&run.summary()["tools"], &CALLS);
    assert_eq!(tools, json!([["mcp__docs__search", 2, 0], ["fetch", 1, 0]]));
}
