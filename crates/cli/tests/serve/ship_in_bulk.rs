//! What makes shipping fast changes nothing that arrives: short lines, and many streams at once.

use rustix::process::Signal;
use serde_json::json;
use testkit::http::NDJSON;
use testkit::{Process, TestServer, assert_hidden, fake_token, noise, output_of, wait_until};

use crate::sender::Sender;

const SHORT_LINES: (&str, &str) = ("content-type", "application/x-tailspool-lines");
const FIRST: &str = r#"{"seq":7,"time":"2026-03-04T10:15:02Z","source":"app","text":"first"}"#;

#[test]
fn short_lines_are_masked_and_classified_as_their_json_is() {
    let (server, secret) = (TestServer::new(), fake_token(1));
    let texts =
        [&format!("key {secret}"), r#"{"prompt":"x"}"#, r#"{"level":"error","msg":"x"}"#, ""];
    let short = String::from_iter(texts.map(|text| format!("0 {text}\n")));
    let json = (8..).zip(texts).map(|(seq, text)| {
        format!(
            "{}\n",
            json!({"seq": seq, "time": "2026-03-04T10:15:02Z", "source": "app", "text": text})
        )
    });
    server.post("short", &[SHORT_LINES], format!("{FIRST}\n{short}")).ok();
    server.post("json", &[NDJSON], format!("{FIRST}\n{}", String::from_iter(json))).ok();

    let stored = server.records("short", "");
    assert_eq!(stored, server.records("json", ""));
    assert_eq!((&stored[2]["content"], &stored[3]["level"]), (&json!(true), &json!("error")));
    assert_hidden(&secret, &server.sandbox.logs(&["short", "--json"]));
}

#[test]
fn a_body_with_a_bad_short_line_is_refused_whole() {
    let server = TestServer::new();
    for (body, line) in [("0 alone".into(), "line 1 "), (format!("{FIRST}\n0 a\n7 b"), "line 3 ")] {
        let detail = server.post("s", &[SHORT_LINES], body).refused(400, "body_invalid");
        assert!(detail.contains(line), "{detail}");
    }
    assert!(server.sandbox.status("s").is_null());
}

#[test]
fn a_stream_of_several_batches_arrives_as_it_was() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    let odd = [&b"\n0 a\n{\"prompt\":\"x\"}\nERROR \xff\r\n"[..], &[b'y'; 200_000], b"\n"].concat();
    sender.sandbox.record(&["s"], [noise(1 << 20).as_bytes(), &odd].concat().repeat(12));
    sender.sandbox.call(&["event", "s", "done"]).exits(0);
    sender.ship();
    sender.check_same(&server, "s");
}

/// Runs, which have labels and an exit status, as copies of three.
fn small_streams(sender: &Sender, count: usize) -> Vec<String> {
    let names = Vec::from_iter((0..count).map(|number| format!("s{number}")));
    for (code, name) in (0..3).zip(&names) {
        let script = format!("seq 2{code}; exit {code}");
        let args = ["run", "--name", name, "--label", "team=a", "--", "sh", "-c", &script];
        sender.sandbox.call(&args).exits(code);
    }
    for (number, name) in names.iter().enumerate().skip(3) {
        let mut copy = sender.sandbox.program("cp");
        copy.arg("-r").args([&names[number % 3], name].map(|name| sender.sandbox.stream_dir(name)));
        output_of(&mut copy, b"").exits(0);
    }
    names
}

#[test]
fn many_small_streams_arrive_once_though_either_side_is_killed() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    let names = small_streams(&sender, 90);
    let ship = || Process::start(&mut sender.command(&["ship", "--all", "--to", "URL"]));
    let mut shipper = ship();
    for (round, name) in ["s2", "s4", "s6", "s8"].into_iter().enumerate() {
        let path = format!("/v1/streams/{name}");
        wait_until("the stream to be begun", || server.get(&path).status == 200);
        if round % 2 == 0 {
            server.restart(Signal::KILL);
        } else {
            drop(shipper);
            shipper = ship();
        }
    }
    assert!(shipper.finish().success());
    names.iter().for_each(|name| sender.check_same(&server, name));
}

#[test]
fn a_server_that_allows_few_requests_at_once_gets_every_stream() {
    let server = TestServer::with("[serve]\nmax_concurrent = 3", &[]);
    let sender = Sender::to(&server);
    let names = small_streams(&sender, 24);
    output_of(&mut sender.command(&["ship", "--all", "--to", "URL"]), b"").exits(0);
    names.iter().for_each(|name| sender.check_same(&server, name));
}
