//! What is appended is masked, kept once, and refused whole if it is bad.

use std::io::Write;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use serde_json::json;
use testkit::http::{NDJSON, TEXT, batch, status_on, texts};
use testkit::{TestServer, assert_hidden, fake_token, ndjson, wait_for, wait_until};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_record_keeps_its_own_keys_but_not_its_number_or_its_sender() {
    let server = TestServer::new();
    let time = "2026-03-04T10:15:02.120331Z";
    let answer = server.append("s", [
        json!({"text": "a", "seq": 90, "via": "forged", "time": time, "source": "app", "level": "warn", "job": 7, "stream": "err", "fields": {"k": "v"}}),
        json!({"kind": "event", "reason": "deployed", "text": "b", "time": time}),
        json!({"text": "\u{fffd}", "bytes": "/w==", "time": time}),
    ]);
    assert_eq!(answer, json!({"first_seq": 1, "last_seq": 3}));
    assert_eq!(
        server.records("s", ""),
        [
            json!({"kind": "line", "seq": 1, "time": time, "source": "app", "via": "root", "level": "warn", "text": "a", "fields": {"job": "7", "k": "v", "stream": "err"}}),
            json!({"kind": "event", "seq": 2, "time": time, "source": "http", "via": "root", "reason": "deployed", "text": "b"}),
            json!({"kind": "line", "seq": 3, "time": time, "source": "http", "via": "root", "text": "\u{fffd}", "bytes": "/w==", "content": true}),
        ]
    );
    assert_eq!(server.post("s", &[TEXT], "").ok(), json!({"first_seq": 4, "last_seq": 3}));
}

#[test]
fn secrets_are_masked_wherever_they_stand_and_however_they_are_cut() {
    let (server, secret) = (TestServer::new(), fake_token(1));
    let (start, end) = secret.split_at(14);
    server.post("s", &[TEXT], format!("{secret} {}\n", server.token)).ok();
    server.append("s", [
        json!({"text": "x", "source": secret, "fields": {"a": secret, &secret: "b"}, "password": secret[4..]}),
        json!({"kind": "event", "reason": secret, "text": secret}),
        json!({"kind": "gap", "reason": "source_lost", "text": secret}),
        json!({"text": start, "partial": true}),
        json!({"text": "between", "source": "other"}),
        json!({"text": end}),
        json!({"text": &secret[..6], "partial": true}),
    ]);
    server.append("s", [json!({"text": &secret[6..]})]);
    // Across the chunks in which a batch is stored.
    let pieces = [json!({"text": start, "partial": true}), json!({"text": end})];
    server.append("s", std::iter::repeat_n(json!({"text": ""}), 1023).chain(pieces));
    server.patch("s", json!({"labels": {"note": secret}})).ok();
    let stored = server.sandbox.logs(&["s", "--json"]) + &server.sandbox.status("s").to_string();
    assert!((4..secret.len() - 8).all(|at| !stored.contains(&secret[at..at + 8])), "{stored}");
    assert!(!stored.contains(&server.token[8..24]));
}

#[test]
fn a_secret_cut_between_two_batches_is_masked_also_by_a_server_that_saw_only_the_second() {
    for is_restarted in [false, true] {
        let (mut server, token) = (TestServer::new(), fake_token(1));
        let line = format!("use {token} now");
        let send = |server: &TestServer, cut: usize, number: &str, record| {
            let producer = ("Tailspool-Producer", "p");
            let headers = [NDJSON, producer, ("Tailspool-Batch", number)];
            server.post(&format!("s{cut}"), &headers, ndjson([record])).ok();
        };
        for cut in 1..line.len() {
            send(&server, cut, "1", json!({"text": line[..cut], "partial": true}));
        }
        if is_restarted {
            server.restart(Signal::KILL);
        }
        for cut in 1..line.len() {
            send(&server, cut, "2", json!({"text": line[cut..]}));
            let stored = server.sandbox.logs(&[&format!("s{cut}"), "--raw"]);
            assert_hidden(&token, &stored);
            assert!(stored.starts_with("use ") && stored.ends_with("] now\n"), "{stored}");
        }
    }
}

#[test]
fn a_key_in_pieces_is_masked_when_each_is_a_batch_and_the_server_restarts() {
    let (mut server, token) = (TestServer::new(), fake_token(1));
    let text = format!("Use the {token} now");
    for (index, piece) in text.as_bytes().chunks(8).enumerate() {
        let content = str::from_utf8(piece).unwrap();
        let line =
            json!({"type": "message", "role": "assistant", "content": content, "delta": true});
        server.post("s", &[TEXT], format!("{line}\n")).ok();
        if index == 2 {
            server.restart(Signal::KILL);
        }
    }
    let lines = server.sandbox.call(&["logs", "s", "--raw"]).json();
    let joined = String::from_iter(lines.iter().map(|line| line["content"].as_str().unwrap()));
    assert_eq!(joined, "Use the [redacted:secret] now");
}

#[test]
fn a_repeat_is_stored_once_and_gets_its_first_answer() {
    let mut server = TestServer::new();
    let first = batch(&server, "p", 1, "a\nb\n").unwrap().ok();
    server.sandbox.record(&["s"], "local\n");
    let second = batch(&server, "p", 5, "c\n").unwrap().ok();
    assert_eq!(
        (&first, &second),
        (&json!({"first_seq": 1, "last_seq": 2}), &json!({"first_seq": 4, "last_seq": 4}))
    );
    server.restart(Signal::KILL);
    server.sandbox.call(&["prune"]).exits(0);
    assert_eq!(batch(&server, "p", 5, "c\n").unwrap().ok(), second);
    assert_eq!(batch(&server, "p", 1, "a\nb\n").unwrap().ok(), first);
    batch(&server, "p", 5, "other\n").unwrap().refused(409, "batch_conflict");
    batch(&server, "p", 3, "late\n").unwrap().refused(409, "batch_conflict");
    batch(&server, "q", 1, "d\n").unwrap().ok();
    batch(&server.token(&["w", "--scope", "write"]), "p", 1, "e\n").unwrap().ok();
    assert_eq!(texts(&server.records("s", "")), ["a", "b", "local", "c", "d", "e"]);
    server.post("s", &[TEXT, ("tailspool-batch", "1")], "x\n").refused(400, "parameter_invalid");
}

#[test]
fn a_server_killed_a_hundred_times_mid_batch_loses_and_doubles_nothing() {
    const LINES: u64 = 600;
    let mut server = TestServer::new();
    let (client, done, acknowledged) =
        (server.admin.clone(), AtomicBool::new(false), AtomicU64::new(0));
    // Each spans several blocks. Every other one is a long line's parts, as a shipper sends them,
    // whose endings the masker would hold back as the start of a secret.
    let parts = |number: u64| {
        let ending = if number.is_multiple_of(2) { "\n" } else { "ghp_" };
        (number * LINES..(number + 1) * LINES)
            .map(move |seq| (seq, format!(" {seq:<1500}{ending}")))
    };
    let text = |number| String::from_iter(parts(number).map(|(_, part)| part));
    let copy = |(seq, part)| format!("{{\"seq\":{seq},\"partial\":true,\"text\":\"{part}\"}}\n");
    let body = |number: u64| match number % 2 {
        0 => text(number),
        _ => parts(number).map(copy).collect(),
    };
    let size = |server: &TestServer| {
        let files =
            std::fs::read_dir(server.sandbox.stream_dir("s")).into_iter().flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum::<u64>()
    };
    let mut cut_in_the_middle = 0;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in (0..).take_while(|_| !done.load(SeqCst)) {
                let body = body(number);
                let answer = wait_for("the server", || batch(&client, "p", number, &body)).ok();
                assert_eq!(
                    answer,
                    json!({"first_seq": number * LINES + 1, "last_seq": (number + 1) * LINES})
                );
                acknowledged.store((number + 1) * LINES, SeqCst);
            }
        });
        for _ in 0..100 {
            let before = size(&server);
            wait_until("a block", || size(&server) > before + 1000);
            server.stop(Signal::KILL);
            let (acknowledged, stored) = (
                acknowledged.load(SeqCst),
                server.sandbox.status("s")["last_seq"].as_u64().unwrap(),
            );
            assert!(stored >= acknowledged);
            cut_in_the_middle += u32::from(stored % LINES != 0);
            server.start();
        }
        done.store(true, SeqCst);
    });
    assert!(cut_in_the_middle >= 10, "{cut_in_the_middle}");
    let expected: String = (0..acknowledged.load(SeqCst) / LINES).map(text).collect();
    assert!(server.sandbox.logs(&["s", "--raw", "--strict"]) == expected);
}

#[test]
fn ndjson_as_people_save_it_is_accepted_and_a_bad_line_is_named() {
    let server = TestServer::new();
    let body = "\u{feff}{\"text\":\"a\"}\r\n\r\n  \n{\"text\":\"b\"}";
    server.post("s", &[("content-type", "Application/X-NDJSON; charset=utf-8")], body).ok();
    server.post("s", &[NDJSON, ("content-encoding", "gzip")], gzip(body.as_bytes())).ok();
    let deep =
        format!("{{\"text\":\"x\",\"deep\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    let wide = json!({"text": "x", "fields": serde_json::Map::from_iter((0..2000).map(|key| (key.to_string(), json!(1))))}).to_string();
    for bad in [
        "{",
        "[]",
        "{}",
        r#"{"text":1}"#,
        r#"{"text":"x","level":"loud"}"#,
        r#"{"text":"x","time":"noon"}"#,
        r#"{"kind":"event","text":"x"}"#,
        r#"{"kind":"withheld","count":1}"#,
        &deep,
        &wide,
    ] {
        let detail = server
            .post("s", &[NDJSON], format!("{{\"text\":\"ok\"}}\n\n{bad}\n"))
            .refused(400, "body_invalid");
        assert!(detail.starts_with("line 3 "), "{detail}");
    }
    let late = ndjson([json!({"text": ""})]).repeat(100_001) + "oops";
    assert!(
        server.post("s", &[NDJSON], late).refused(400, "body_invalid").starts_with("line 100002 ")
    );
    assert_eq!(texts(&server.records("s", "")), ["a", "b", "a", "b"]);
}

#[test]
fn one_subjects_slow_uploads_leave_room_for_the_others() {
    let server = TestServer::new();
    let (hog, most) = (server.token(&["hog", "--scope", "write"]), vec![b'x'; 15 << 20]);
    let uploads = Vec::from_iter((0..18).map(|_| {
        let mut socket = hog.begin("POST /v1/streams/hogged/records");
        socket.write_all(b"content-type: text/plain\r\ncontent-length: 16000000\r\n\r\n").unwrap();
        // Those that must wait for room are not read.
        socket.write_all(&most[..32 << 10]).unwrap();
        socket
    }));
    server.post("s", &[TEXT], &most[..2 << 20]).ok();
    let metrics = server.get("/metrics").text();
    assert!(!metrics.contains("overloaded") && !metrics.contains("body_invalid"), "{metrics}");
    drop(uploads);
}

#[test]
fn a_body_that_is_too_large_or_too_slow_stores_nothing() {
    let server = TestServer::new();
    let over = "a line\n".repeat((16 << 20) / 7 + 1);
    server.post("s", &[TEXT], &over).refused(413, "too_large");
    server
        .post("s", &[TEXT, ("content-encoding", "gzip")], gzip(over.as_bytes()))
        .refused(413, "too_large");
    server
        .post(
            "s",
            &[TEXT, ("content-encoding", "zstd")],
            zstd::encode_all(over.as_bytes(), 1).unwrap(),
        )
        .refused(413, "too_large");
    server.post("s", &[TEXT, ("content-encoding", "gzip")], "plain").refused(400, "body_invalid");
    server.post("s", &[("content-type", "text/csv")], "x").refused(415, "media_type_unsupported");

    let begin = |rest: &str| {
        let mut socket = server.begin("POST /v1/streams/s/records");
        socket.write_all(format!("content-type: text/plain\r\n{rest}").as_bytes()).unwrap();
        socket
    };
    let (mut head, mut body) = (begin("x-slow: "), begin("content-length: 100\r\n\r\nline\n"));
    let mut chunked = begin(&format!(
        "transfer-encoding: chunked\r\n\r\n{:x}\r\n{over}\r\n0\r\n\r\n",
        over.len()
    ));
    assert_eq!([&mut head, &mut body, &mut chunked].map(status_on), ["408", "408", "413"]);
    assert!(server.sandbox.status("s").is_null());
}

#[test]
fn a_burst_of_new_streams_fits_few_descriptors() {
    let server = TestServer::with("", &["--rate-limit", "0"]);
    let few = Rlimit { current: Some(256), maximum: Some(256) };
    prlimit(Some(Pid::from_child(&server.process.child)), Resource::Nofile, few).unwrap();
    for text in ["first", "again"] {
        for number in 0..150 {
            server.post(&format!("s{number}"), &[TEXT], format!("{text}\n")).ok();
        }
    }
    assert_eq!(texts(&server.records("s0", "")), ["first", "again"]);
}
