//! The HTTP API and its tokens.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use testkit::http::{HttpClient, JSON, NDJSON, Response, TEXT, cursor, records_of, status_on};
use testkit::{TestServer, ndjson, noise, wait_for};

use super::{CapMib, KIB, MIB, Trial, number};

/// A request of a given size succeeds at the limit, and is refused past it.
#[track_caller]
fn refuses_past(
    trial: Trial,
    status: u16,
    code: &str,
    request: impl Fn(&TestServer, usize) -> Response,
) {
    let server = trial.serve();
    server.post("s", &[TEXT], "line\n").ok();
    request(&server, trial.limit).ok();
    request(&server, trial.limit + 1).refused(status, code);
}

#[test]
fn parameters() {
    let refuses = |trial, query: fn(usize) -> String| {
        let request =
            |server: &TestServer, size| server.get(&format!("/v1/streams/s/{}", query(size)));
        refuses_past(trial, 400, "parameter_invalid", request);
    };
    refuses(Trial::new(10_000, CapMib(64)), |size| format!("records?limit={size}"));
    refuses(Trial::new(1000, CapMib(64)), |size| format!("histogram?buckets={size}"));
    refuses(Trial::new(4 * KIB, CapMib(64)), |size| format!("records?grep={}", "x".repeat(size)));
    refuses(Trial::new(64, CapMib(64)), |size| {
        format!("records?{}", Vec::from_iter((0..size).map(|n| format!("source={n}"))).join("&"))
    });

    refuses(Trial::new(1024, CapMib(64)), |size| format!("records?grep=%5Bab%5D%7B{size}%7D"));

    let server = Trial::new(2 * MIB, CapMib(64)).serve();
    server.post("s", &[TEXT], "line\n").ok();
    server.page("s", "grep=%5Cw%7B999%7D").refused(400, "parameter_invalid");
}

#[test]
fn page_size() {
    let trial = Trial::new(512 * KIB, CapMib(64));
    let server = trial.serve();
    // Each byte takes six as JSON.
    server.sandbox.record(&["s"], vec![1; 16 * MIB]);
    let answer = server.page("s", "");
    assert!(
        (trial.limit / 2..=trial.limit).contains(&answer.body.len()) && answer.ok()["more"] == true
    );
    server.page("s", &format!("max_bytes={}", trial.limit + 1)).refused(400, "parameter_invalid");
    let pieces = server.page("s", "max_bytes=16384").ok();
    assert!(pieces["records"][0]["offset"] == 0 && pieces["more"] == true);
}

#[test]
fn head_size() {
    let trial = Trial::new(64 * KIB, CapMib(64));
    let server = trial.serve();
    let status = |size: usize| {
        let mut socket = server.begin("GET /v1/streams");
        socket.write_all(format!("filler: {}\r\n\r\n", "x".repeat(size)).as_bytes()).unwrap();
        status_on(&mut socket)
    };
    assert_eq!([status(trial.limit - KIB), status(2 * trial.limit)], ["200", "431"]);
}

/// A body of the greatest size, of which only `sent` comes.
fn upload(client: &HttpClient, sent: &[u8]) -> TcpStream {
    let mut socket = client.begin("POST /v1/streams/s/records");
    let head = format!("content-type: text/plain\r\ncontent-length: {}\r\n\r\n", 16 * MIB);
    let _ = socket.write_all(head.as_bytes()).and_then(|()| socket.write_all(sent));
    socket
}

#[test]
fn slow_clients() {
    let (heads, bodies) = (Trial::new(5, CapMib(64)), Trial::new(16 * KIB, CapMib(64)));
    let (server, began) = (heads.serve(), std::time::Instant::now());
    let mut slow_heads = Vec::from_iter((0..100).map(|_| server.begin("GET /v1/streams")));
    let other = bodies.serve();
    let mut slow_body = upload(&other, b"x");
    assert!(slow_heads.iter_mut().all(|socket| status_on(socket) == "408"));
    assert!(began.elapsed().as_secs() >= heads.limit as u64);
    assert_eq!(status_on(&mut slow_body), "408");
    let mut said = [0; KIB];
    let length = slow_body.read(&mut said).unwrap();
    let rate = format!("{} KiB a second", bodies.limit / KIB);
    assert!(String::from_utf8_lossy(&said[..length]).contains(&rate));
}

#[test]
fn body_sizes() {
    refuses_past(Trial::new(16 * MIB, CapMib(128)), 413, "too_large", |server, size| {
        let bomb = zstd::bulk::compress(&vec![b'x'; size], 1).unwrap().repeat(64);
        server.post("s", &[TEXT, ("content-encoding", "zstd")], bomb).refused(413, "too_large");
        server.post("s", &[TEXT], "x".repeat(size))
    });
    refuses_past(Trial::new(128 * KIB, CapMib(64)), 413, "too_large", |server, size| {
        let body = format!("{{}}{}", " ".repeat(size - 2));
        server.call("PATCH", "/v1/streams/s", &[JSON], body)
    });
}

#[test]
fn gap_text() {
    let trial = Trial::new(KIB, CapMib(64));
    let (server, long) = (trial.serve(), "x".repeat(trial.limit + 1));
    server.append("s", [json!({"kind": "gap", "reason": "source_lost", "text": long})]);
    assert_eq!(server.records("s", "")[0]["text"], long[1..]);
}

#[test]
fn unfinished_lines() {
    let trial = Trial::new(32, CapMib(64));
    let server = trial.serve();
    let is_joined = |lines: usize| {
        let part =
            |source: usize| json!({"source": source.to_string(), "text": "part ", "partial": true});
        server.append(&lines.to_string(), (0..lines).chain([0]).map(part));
        server.records(&lines.to_string(), "").pop().unwrap()["continues"] == 1
    };
    assert!(is_joined(trial.limit) && !is_joined(trial.limit + 1));
}

#[test]
fn appended_records() {
    let refuses = |trial, fields: fn(usize) -> Value| {
        refuses_past(trial, 400, "body_invalid", |server, size| {
            let records = [json!({"text": "first"}), json!({"text": "", "fields": fields(size)})];
            let answer = server.post(&size.to_string(), &[NDJSON], ndjson(records));
            assert_eq!(server.sandbox.status(&size.to_string()).is_null(), answer.status == 400);
            answer
        });
    };
    refuses(Trial::new(1024, CapMib(64)), |size| {
        Value::from_iter((0..size).map(|n| (n.to_string(), "")))
    });
    refuses(
        Trial::new(64, CapMib(64)),
        |size| json!({"deep": (0..size).fold(json!(0), |inner, _| json!([inner]))}),
    );
}

fn batch(client: &HttpClient, producer: &str, number: usize) -> Response {
    let number = number.to_string();
    client.post(
        "s",
        &[TEXT, ("tailspool-producer", producer), ("tailspool-batch", &number)],
        "line\n",
    )
}

#[test]
fn producers() {
    refuses_past(Trial::new(200, CapMib(64)), 400, "parameter_invalid", |server, size| {
        batch(server, &"x".repeat(size), 1)
    });

    let trial = Trial::new(5, CapMib(64));
    let server = trial.serve();
    (1..=trial.limit + 1).for_each(|number| drop(batch(&server, "p", number).ok()));
    assert_eq!(batch(&server, "p", 2).ok()["first_seq"], 2);
    batch(&server, "p", 1).refused(409, "batch_conflict");

    let trial = Trial::new(1024, CapMib(64));
    let server = trial.serve();
    assert_eq!(
        ["first", "second"].map(|id| batch(&server, id, 1).ok()["first_seq"].clone()),
        [1, 2]
    );
    // Side by side, so that they share syncs.
    std::thread::scope(|scope| {
        for lane in 0..8 {
            let (client, ids) = (&server.admin, (lane..trial.limit - 1).step_by(8));
            scope.spawn(move || ids.for_each(|id| drop(batch(client, &id.to_string(), 1).ok())));
        }
    });
    assert_eq!(batch(&server, "second", 1).ok()["first_seq"], 2);
    assert_eq!(batch(&server, "first", 1).ok()["first_seq"], trial.limit + 2);
}

#[test]
fn request_rate() {
    let trial = Trial::new(2000, CapMib(64));
    trial.is_the_default("serve", "--rate-limit");
    let server = trial.serve_with("[serve]\nrate_limit = 2");
    let refusal = (0..1000).map(|_| server.get("/v1/streams")).find(|answer| answer.status != 200);
    refusal.unwrap().refused(429, "rate_limited");
    server.token(&["other", "--scope", "read"]).get("/v1/streams").ok();
}

#[test]
fn open_requests() {
    let refuses = |trial: Trial, key: &str, status, code| {
        let server = trial.serve_with(&format!("[serve]\n{key} = {}", trial.limit));
        server.sandbox.record(&["s"], "line\n");
        let _watches = Vec::from_iter((0..trial.limit).map(|_| server.unread_watch("s")));
        server.get("/v1/streams").refused(status, code);
    };
    refuses(Trial::new(100, CapMib(64)), "max_concurrent", 429, "rate_limited");
    refuses(Trial::new(100, CapMib(64)), "max_connections", 503, "overloaded");
}

#[test]
fn exports() {
    let trial = Trial::new(8, CapMib(96));
    let server = trial.serve();
    server.sandbox.record(&["s"], vec![1; 32 * MIB]);
    let mut unread = Vec::from_iter((0..=trial.limit).map(|_| {
        let mut socket = server.begin("GET /v1/streams/s/export");
        socket.write_all(b"\r\n").unwrap();
        (status_on(&mut socket), socket)
    }));
    assert_eq!(unread.pop().unwrap().0, "429");
    assert!(unread.iter().all(|(status, _)| status == "200"));
}

/// The status of the first of these uploads to be refused, so many of that size for each subject. They send
/// enough to count as fast for as long as it takes.
fn first_refusal(trial: &Trial, size: usize, uploads: &[usize]) -> String {
    let (server, mut sockets) = (trial.serve(), Vec::new());
    let subjects =
        (0..uploads.len()).map(|it| server.token(&[&it.to_string(), "--scope", "write"]));
    let head = format!("content-type: text/plain\r\ncontent-length: {size}\r\n\r\n");
    for (client, &count) in Vec::from_iter(subjects).iter().zip(uploads) {
        sockets.extend((0..count).map(|_| client.begin("POST /v1/streams/s/records")));
    }
    for mut socket in &sockets {
        socket.write_all(head.as_bytes()).unwrap();
        socket.set_nonblocking(true).unwrap();
    }
    let mut unsent = vec![size - KIB; sockets.len()];
    let refused = wait_for("a refusal", || {
        for (mut socket, unsent) in sockets.iter().zip(&mut unsent) {
            *unsent -= socket.write(&vec![b'x'; MIB.min(*unsent)]).unwrap_or(0);
        }
        sockets.iter().position(|socket| socket.peek(&mut [0; 12]).is_ok_and(|length| length == 12))
    });
    server.get("/v1/streams").ok();
    status_on(&mut sockets[refused])
}

#[test]
fn bodies_at_once() {
    let trial = Trial::new(32 * MIB, CapMib(96));
    assert_eq!(first_refusal(&trial, 16 * MIB, &[trial.limit / (16 * MIB) + 1]), "429");
    let trial = Trial::new(64 * MIB, CapMib(128));
    let half = trial.limit / (32 * MIB);
    assert_eq!(first_refusal(&trial, 16 * MIB, &[half, half, 1]), "503");
}

#[test]
fn small_bodies_at_once() {
    let trial = Trial::new(8 * MIB, CapMib(96));
    let count = trial.limit / (128 * KIB);
    assert_eq!(first_refusal(&trial, 128 * KIB, &[count + 1]), "429");
    assert_eq!(first_refusal(&trial, 128 * KIB, &[count, count, 1]), "503");
}

/// Each of many subjects sends the body at once, until it is taken.
fn all_are_stored(trial: &Trial, path: &str, headers: &[(&str, &str)], body: &[u8]) {
    let server = trial.serve();
    let clients =
        Vec::from_iter((0..24).map(|it| server.token(&[&it.to_string(), "--scope", "write"])));
    std::thread::scope(|scope| {
        for (number, client) in clients.iter().enumerate() {
            let path = path.replace("NAME", &format!("s{number}"));
            scope.spawn(move || {
                let answer = || {
                    Some(client.call("POST", &path, headers, body)).filter(|it| it.status != 503)
                };
                wait_for("its turn", answer).ok();
            });
        }
    });
}

#[test]
fn decompressed_bodies_at_once() {
    let trial = Trial::new(32 * MIB, CapMib(256));
    let blank_lines = format!("{}\n", " ".repeat(KIB - 1)).repeat(trial.limit / 2 / KIB);
    let body = zstd::encode_all(blank_lines.as_bytes(), 1).unwrap();
    all_are_stored(
        &trial,
        "/v1/streams/NAME/records",
        &[NDJSON, ("content-encoding", "zstd")],
        &body,
    );
}

#[test]
fn decoded_bodies_at_once() {
    let trial = Trial::new(48 * MIB, CapMib(256));
    let records = "{\"text\":\"\"}\n".repeat(60_000);
    all_are_stored(&trial, "/v1/streams/NAME/records", &[NDJSON], records.as_bytes());
    let records = vec![json!({}); 60_000];
    let logs = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]});
    all_are_stored(&trial, "/v1/logs", &[JSON], logs.to_string().as_bytes());
}

#[test]
fn a_watcher_that_does_not_read() {
    let server = Trial::new(1, CapMib(64)).serve();
    server.sandbox.record(&["s", "--max-size", "1M"], "line\n");
    let mut pages = server.watch("s", "", "").unwrap().map(|(_, page)| page);
    assert_ne!(cursor(&pages.next().unwrap()), "");
    let piece = noise(8 * MIB);
    (0..12).for_each(|_| server.sandbox.record(&["s"], &piece));
    let (mut passed, mut lost, end) = (1, 0, number(&server.sandbox.status("s")["last_seq"]));
    while passed < end {
        for record in records_of(&[pages.next().unwrap()]) {
            assert!(record["reason"] == "retention" || record["seq"] == passed + 1, "{record}");
            let gap = record["lost"].as_u64().unwrap_or(0) as usize;
            (passed, lost) = (passed + gap.max(1), lost + gap);
        }
    }
    assert!(lost > 0 && passed == end);
}

#[test]
fn tokens() {
    let create = "tailspool token create --scope read";
    Trial::new(64, CapMib(32)).refuses_past(&format!("{create} $(letters $N)"), 2, "64");
    let script = format!("{create} t$N --subject $(letters $N)");
    Trial::new(200, CapMib(32)).refuses_past(&script, 2, "200");
    let script = format!("{create} t$N --streams $(letters $N)");
    Trial::new(200, CapMib(32)).refuses_past(&script, 2, "not a glob");
    let trial = Trial::new(4 * KIB, CapMib(32));
    trial.prints(&format!("{create} within --selector k=$(letters $((LIMIT - 20)))"));
    trial.refuses(&format!("{create} past --selector k=$(letters $LIMIT)"), 2, "as JSON");
}

#[test]
fn all_tokens() {
    let trial = Trial::new(512 * KIB, CapMib(64));
    let server = trial.serve();
    let names = (0..).map(|n| format!("t{n}")).filter(|name| Sha256::digest(name)[0] == 0);
    let mint = |name: String| {
        let token = json!({"name": name, "scopes": ["read"], "selector": {"k": "x".repeat(4000)}});
        server.call("POST", "/v1/tokens", &[JSON], token.to_string())
    };
    let mut answers = names.map(mint).take(trial.limit / 4000 + 1).enumerate();
    let (made, refusal) = answers.find(|(_, answer)| answer.status >= 400).unwrap();
    assert!(made >= trial.limit / 4300, "{made}");
    refusal.refused(413, "too_large");
    server.get("/v1/streams").ok();
}

#[test]
fn quota() {
    let server = Trial::new(0, CapMib(64)).serve_with(
        "[serve]\nshipper_timeout = '1h'\n[[tenants]]\nstreams = ['*']\nquota = '2MiB'",
    );
    server.post("idle", &[TEXT], noise(MIB)).ok();
    // One stream alone is held within the quota.
    let live = ["live-1", "live-2"];
    live.iter().for_each(|name| drop(server.patch(name, json!({"state": "running"})).ok()));
    live.iter().for_each(|name| drop(server.post(name, &[TEXT], noise(4 * MIB)).ok()));
    assert!(server.sandbox.status("idle").is_null());
    server.post("new", &[TEXT], "line\n").refused(429, "quota_exceeded");
}

#[test]
fn audit_trail() {
    let trial = Trial::new(MIB, CapMib(64));
    let server = trial.serve_with(&format!("[serve]\naudit_max_size = '{}MiB'", trial.limit / MIB));
    // It would take many thousands of synced events to fill, so lines stand in for its past.
    server.sandbox.record(&["past", "--max-size", "4M"], noise(3 * MIB));
    let [past, trail] = ["past", "tailspool.audit"].map(|name| server.sandbox.stream_dir(name));
    std::fs::rename(past, trail).unwrap();
    server.sandbox.record(&["s"], "line\n");
    assert_eq!(server.sandbox.status("tailspool.audit")["first_seq"], 1);
    server.page("s", "").ok();
    let status = server.sandbox.status("tailspool.audit");
    assert!(status["first_seq"] != 1 && number(&status["disk_bytes"]) <= MIB, "{status}");
    assert_eq!(server.audit("view")[0]["stream"], "s");
}
