//! The store that version 0.2.0 wrote, in `tests/fixtures/second-store`.

use std::fs;

use serde_json::{Value, json};
use testkit::tools::python;
use testkit::{Sandbox, numbered, pick};

use crate::fixture::{Fixture, abridged, at_its_path, serve};

const STORE: Fixture = Fixture("second-store");
pub const NEW_LINES: [&str; 3] = ["line 4", "line 5", "line 6"];

/// Runs a step of `steps.py`, whose source now has lines 4 to 6 after those that were stored.
pub fn second_round(sandbox: &Sandbox, step: &str, flags: &[&str]) -> Option<()> {
    let (python, script) = (python()?, STORE.path("steps.py"));
    let command = [&[&python, &script, step, "2"], flags].concat();
    // A flag names a store outside.
    at_its_path(sandbox, flags.is_empty(), &command)?.exits(0);
    Some(())
}

/// What a stream has gained: `line N` for each line, and then the reasons of the other records.
#[track_caller]
pub fn gained(records: Vec<Value>, before: &[Value]) -> Vec<String> {
    let (kept, new) = records.split_at(before.len());
    assert_eq!(abridged(kept.into()), before);
    let (lines, others): (Vec<_>, Vec<_>) = new.iter().partition(|it| it["kind"] == "line");
    let numbered = |line: &Value| {
        let text = line["text"].as_str().unwrap();
        text.find("line ").map_or(text, |at| &text[at..][.."line N".len()]).to_owned()
    };
    let reasons = others.into_iter().map(|it| it["reason"].as_str().unwrap().into());
    lines.into_iter().map(numbered).chain(reasons).collect()
}

#[track_caller]
fn assert_resumes(step: &str, stream: &str, new_events: &[&str]) {
    let sandbox = STORE.copy();
    let Some(()) = second_round(&sandbox, step, &[]) else { return };
    let gained = gained(sandbox.records(&[stream]), &STORE.expected(stream));
    assert_eq!(gained, [&NEW_LINES, new_events].concat(), "{step}");
}

#[test]
fn it_is_read_whole_before_and_after_a_prune() {
    let sandbox = STORE.copy();
    let listed = |args: &[&str]| sandbox.call(args).exits(0).json();
    STORE.assert_lists(listed(&["ls", "--json"]), listed(&["token", "list", "--json"]));
    for command in ["verify", "prune", "verify"] {
        sandbox.call(&[command]).exits(0);
        STORE.assert_reads_whole(|name| sandbox.records(&[name]));
    }
}

#[test]
fn each_stream_takes_more_and_keeps_what_it_had() {
    let sandbox = STORE.copy();
    for name in STORE.names() {
        sandbox.record(&[&name], "line 4\n");
        assert_eq!(gained(sandbox.records(&[&name]), &STORE.expected(&name)), ["line 4"]);
    }
}

#[test]
fn a_cursor_from_before_repacking_goes_on_inside_the_large_block() {
    let (sandbox, resume) = (STORE.copy(), ["packed", "--cursor-file", "local.cursor"]);
    assert_eq!(abridged(sandbox.records(&resume)), STORE.expected("packed")[16..]);
    assert_eq!(abridged(sandbox.records(&["packed", "-n", "2"])), STORE.expected("packed")[22..]);
    sandbox.record(&["packed"], "new\n");
    assert_eq!(sandbox.logs(&resume), "new\n");
}

#[test]
fn its_tokens_and_its_servers_cursor_hold() {
    let sandbox = STORE.copy();
    let (_server, client) = serve(&sandbox, &[]);
    STORE.assert_servers_cursor_goes_on(&client("admin"), 2);
    client("team").page("run", "").ok();
    client("team").page("file", "").refused(404, "not_found");
}

#[test]
fn its_removal_counts_what_a_reader_missed_and_keeps_the_collectors_position() {
    let sandbox = STORE.copy();
    let missed = Value::from(sandbox.records(&["removed", "--cursor-file", "removed.cursor"]));
    assert_eq!(pick(&missed, &["reason", "lost"]), json!([["replaced", 2]]));
    assert_resumes("removed", "removed", &[]);
}

#[test]
fn the_file_collector_resumes() {
    assert_resumes("file", "file", &[]);
}

#[test]
fn the_agents_collector_resumes_in_a_file_and_in_a_database() {
    assert_resumes("session_file", "claude-mnt-kept", &[]);
    assert_resumes("session_database", "opencode-mnt-kept", &[]);
}

#[test]
fn the_agents_collector_leaves_out_what_the_run_took_of_its_session() {
    assert_resumes("attached_session", "claude-mnt-attached", &["session_attached"]);
}

#[cfg(feature = "docker")]
#[test]
fn the_docker_collector_resumes() {
    assert_resumes("docker", "docker", &[]);
}

#[cfg(feature = "kubernetes")]
#[test]
fn the_kubernetes_collector_resumes_through_the_api_and_on_a_node() {
    assert_resumes("kube_api", "api.pod", &["Round2"]);
    assert_resumes("kube_node", "node.pod", &["Round2"]);
}

#[cfg(feature = "openshell")]
#[test]
fn the_openshell_collector_resumes_with_cursors_and_without() {
    assert_resumes("openshell_watched", "watched", &["Round2"]);
    assert_resumes("openshell_polled", "polled", &["Round2"]);
}

#[test]
fn its_shippers_send_only_what_is_new() {
    let sandbox = STORE.copy();
    let Some(()) = second_round(&sandbox, "ship", &[]) else { return };
    assert_eq!(sandbox.logs(&["shipped", "--strict", "--dir", "server-store"]), numbered(1..=6));
    // A receiver keeps no position, so here the shipper's own checkpoint decides.
    let requests = fs::read(sandbox.path("otlp")).unwrap();
    let requests = String::from_utf8_lossy(&requests);
    let sent = requests.match_indices("line ").map(|(at, _)| &requests[at..][.."line N".len()]);
    assert_eq!(Vec::from_iter(sent), NEW_LINES);
}
