//! gRPC and OTLP at the server's limits of time, memory and disk.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;
use testkit::counterparts::scenario;
use testkit::http::{HttpClient, JSON, TEXT, texts};
use testkit::{TestServer, scenarios, wait_until};

use crate::clock::Timed;

const MESSAGE_BYTES: usize = 4 << 20;

scenarios! { "openshell/client_scenarios.py":
    a_watcher_that_retention_overtakes_is_warned_with_the_count,
    nothing_is_read_while_the_trail_cannot_be_written,
    a_flood_of_messages_of_any_size_is_stored_in_order,
}

scenarios! { "otlp/scenarios.py":
    what_is_impossible_or_not_served_gets_a_clear_error,
    a_shipper_that_is_killed_again_and_again_sends_each_record_at_least_once,
}

#[test]
fn a_search_for_a_tail_that_runs_out_of_time_says_so() {
    let Some(server) = Timed::hurried_by("0.001") else { return };
    scenario(&server, "openshell/client_scenarios.py", "a_search_that_runs_out_of_time_says_so");
}

/// Has sent these bytes of a push, and waits. No gRPC library stops inside a message, and the
/// server takes HTTP/1.1 too.
fn pushing(client: &HttpClient, bytes: &[u8]) -> TcpStream {
    let mut socket = client.begin("POST /openshell.v1.OpenShell/PushSandboxLogs");
    let head = "content-type: application/grpc\r\ncontent-length: 99999999\r\n\r\n";
    // A refusal may come before all is sent.
    let _ = socket.write_all(&[head.as_bytes(), bytes].concat());
    socket
}

fn prefix(len: usize) -> Vec<u8> {
    [&[0][..], &(len as u32).to_be_bytes()].concat()
}

fn grpc_status(socket: TcpStream) -> String {
    let mut lines = BufReader::new(socket).lines().map(Result::unwrap);
    lines.find_map(|line| line.strip_prefix("grpc-status: ").map(Into::into)).unwrap()
}

#[test]
fn unfinished_pushes_take_only_their_subjects_room_until_their_time_is_up() {
    let Some(server) = Timed::stopped() else { return };
    let (slow, len) = (server.token(&["slow", "--scope", "write"]), MESSAGE_BYTES - 5);
    // They ask for more than the whole server has.
    let held = Vec::from_iter((0..17).map(|_| pushing(&slow, &prefix(len))));
    let large = "line\n".repeat(5000).replace('l', &"l".repeat(200));
    slow.post("s", &[TEXT], "a small body\n").ok();
    server.post("s", &[TEXT], &large).ok();

    let statuses = std::thread::spawn(|| Vec::from_iter(held.into_iter().map(grpc_status)));
    let mut seconds = 0;
    wait_until("each to have had its turn and its time", || {
        seconds += 1;
        server.set_clock(seconds);
        statuses.is_finished()
    });
    assert_eq!(statuses.join().unwrap(), ["4"; 17]);
    // Its last connection has been idle too long.
    HttpClient::new(&slow.url, &slow.token).post("s", &[TEXT], &large).ok();
}

#[test]
fn the_unfinished_pushes_of_all_subjects_fit_the_servers_room() {
    let Some(server) = Timed::stopped() else { return };
    let subjects = ["a", "b", "c", "d"].map(|name| server.token(&[name, "--scope", "write"]));
    let before = server.process.resident_mib();
    let unfinished = |client| {
        let mut socket = pushing(client, &prefix(MESSAGE_BYTES));
        // One that waits for its turn is not read.
        socket.set_write_timeout(Some(Duration::from_millis(50))).unwrap();
        let _ = socket.write_all(&vec![0; MESSAGE_BYTES - 1]);
        socket
    };
    let held = Vec::from_iter(subjects.iter().cycle().take(120).map(unfinished));
    wait_until("the room to fill", || server.process.resident_mib() > before + 24);
    // They would take 480 MiB.
    assert!(server.process.peak_mib() < 256, "{} MiB", server.process.peak_mib());
    drop(held);
}

#[test]
fn a_push_may_be_silent_between_messages_and_keeps_those_before_a_broken_one() {
    let Some(server) = Timed::stopped() else { return };
    // To the sandbox `s`, one line of one letter.
    let message = |letter| [&prefix(8)[..], b"\x0a\x01s\x12\x03\x2a\x01", &[letter]].concat();
    let mut push = pushing(&server, &message(b'a'));
    wait_until("the first line", || server.sandbox.status("s")["last_seq"] == 1);
    server.set_clock(3600);
    push.write_all(&[message(b'b'), prefix(1), vec![0xff]].concat()).unwrap();
    assert_eq!(grpc_status(push), "3");
    let client = HttpClient::new(&server.url, &server.token);
    assert_eq!(grpc_status(pushing(&client, &[message(b'c'), vec![1; 5]].concat())), "3");
    assert_eq!(grpc_status(pushing(&client, &[message(b'd'), prefix(5 << 20)].concat())), "8");
    assert_eq!(texts(&server.sandbox.records(&["s"])), ["a", "b", "c", "d"]);
}

#[test]
fn a_pushed_level_may_be_spelled_as_python_does() {
    let server = TestServer::new();
    let mut messages = Vec::new();
    for level in ["WARNING", "CRITICAL", "fatal", "DEBUG"] {
        let len = level.len() as u8;
        let message = [b"\x0a\x01s\x12", &[len + 2, 0x1a, len][..], level.as_bytes()].concat();
        messages.extend([prefix(message.len()), message].concat());
    }
    // A broken message ends the call.
    assert_eq!(grpc_status(pushing(&server, &[messages, vec![1; 5]].concat())), "3");
    let levels = server.sandbox.records(&["s"]).into_iter().map(|record| record["level"].clone());
    assert_eq!(Vec::from_iter(levels), ["warn", "error", "error", "debug"]);
}

#[test]
fn a_message_of_too_many_lines_is_refused_before_they_are_made() {
    let server = TestServer::new();
    let empty_lines = b"\x12\x00".repeat(MESSAGE_BYTES / 2);
    assert_eq!(grpc_status(pushing(&server, &[prefix(MESSAGE_BYTES), empty_lines].concat())), "8");
    assert!(server.process.peak_mib() < 100, "{} MiB", server.process.peak_mib());
}

#[test]
fn otlp_for_too_many_streams_is_refused_whole() {
    let server = TestServer::new();
    let resource = |number: u32| {
        let name = json!({"key": "service.name", "value": {"stringValue": format!("s{number}")}});
        json!({"resource": {"attributes": [name]}, "scopeLogs": [{"logRecords": [{}]}]})
    };
    let body = json!({"resourceLogs": Vec::from_iter((0..1025).map(resource))});
    let answer = server.call("POST", "/v1/logs", &[JSON], body.to_string());
    assert!(answer.status == 413 && answer.text().contains("1024 streams"), "{}", answer.text());
    assert!(server.sandbox.status("s0").is_null());
}
