//! Two servers on one store act as one, whether it is a directory or on NATS.

use std::time::Instant;

use rustix::process::Signal;
use serde_json::{Value, json};
use testkit::http::{HttpClient, JSON, NDJSON, TEXT, batch, cursor, records_of, texts};
use testkit::nats::Nats;
use testkit::{Sandbox, TestServer, ndjson, output_of, wait_until};

const CONFIG: &str = "[serve]\nshipper_timeout = '5s'\nrate_limit = 0";

macro_rules! on_both_stores {
    ($($check:ident),* $(,)?) => {
        mod files {
            $(#[test] fn $check() {
                let first = super::TestServer::with(super::CONFIG, &[]);
                super::$check(first.another(), first);
            })*
        }
        mod jetstream {
            $(#[test] fn $check() {
                let Some(nats) = super::Nats::start(1) else { return };
                let first = super::TestServer::on(&nats, super::CONFIG);
                super::$check(first.another(), first);
            })*
        }
    };
}

on_both_stores! {
    a_batch_sent_to_both_at_once_is_stored_once,
    a_line_goes_on_through_either,
    cursors_tokens_and_the_trail_are_shared,
    a_run_lives_while_either_hears_of_it,
    a_run_outlives_the_server_that_heard_of_it,
    a_store_moves_up_by_shipping,
}

/// Noise that the masker leaves alone. It would take the word after a `pwd` for a password.
pub fn noise(bytes: usize) -> String {
    testkit::noise(bytes).replace(['p', 'P'], "0")
}

/// Shows only the first difference.
#[track_caller]
pub fn assert_lines(found: &[&str], sent: &str) {
    (1..).zip(found.iter().zip(sent.lines())).for_each(|(number, (found, sent))| {
        assert!(*found == sent, "line {number} is {found:.300} and was {sent:.300}");
    });
    assert_eq!(found.len(), sent.lines().count());
}

#[test]
fn a_server_on_nats_wipes_a_deleted_stream_from_its_catalog_unasked() {
    let Some(nats) = Nats::start(1) else { return };
    let server = TestServer::on(&nats, CONFIG);
    let is_cached = |word: &str| {
        let cache = server.sandbox.path(".cache/tailspool");
        let mut grep = server.sandbox.program("grep");
        output_of(grep.args(["-raq", word]).arg(cache), b"").status.success()
    };
    for name in ["quixoticzebra", "placidyak"] {
        server.post(name, &[TEXT], "error: it failed\n").ok();
    }
    server.get("/v1/failures").ok();
    assert!(is_cached("quixoticzebra"));
    assert_eq!(server.call("DELETE", "/v1/streams/quixoticzebra?force=true", &[], "").status, 204);
    wait_until("the wipe", || !is_cached("quixoticzebra"));
    assert!(is_cached("placidyak"));
}

fn state(server: &TestServer) -> Value {
    server.get("/v1/streams/s").ok()["state"].take()
}

fn a_batch_sent_to_both_at_once_is_stored_once(a: TestServer, b: TestServer) {
    let mut sent = String::new();
    for number in 1..=12 {
        // Some span blocks, and have a line that does.
        let long = "word ".repeat(number as usize % 3 * 60_000);
        let body = format!("{number}\n{}{long}\n", noise(number as usize % 2 * 600_000));
        let answers = std::thread::scope(|scope| {
            let send = |client| batch(client, "p", number, &body).unwrap().ok();
            [&a.admin, &b.admin]
                .map(|client| scope.spawn(move || send(client)))
                .map(|it| it.join().unwrap())
        });
        assert_eq!(answers[0], answers[1]);
        assert_eq!(batch(&a, "p", number, &body).unwrap().ok(), answers[0]);
        batch(&b, "p", number, "another body").unwrap().refused(409, "batch_conflict");
        sent += &body;
    }
    let (mut joined, mut unfinished) = (String::new(), Value::Null);
    for record in b.records("s", "") {
        assert_eq!(record["continues"], unfinished);
        let is_partial = record["partial"] == true;
        joined.extend([record["text"].as_str().unwrap(), if is_partial { "" } else { "\n" }]);
        unfinished = if is_partial { record["seq"].clone() } else { Value::Null };
    }
    assert_lines(&Vec::from_iter(joined.lines()), &sent);
}

fn a_line_goes_on_through_either(a: TestServer, b: TestServer) {
    let parts = [
        ("a ", true),
        ("b ", true),
        ("c", false),
        ("d", false),
        ("e ", true),
        ("f", false),
        ("g", false),
    ];
    for is_producer in [true, false] {
        for (number, (text, partial)) in (1..).zip(parts) {
            let (server, body) = (
                [&a, &b][number as usize % 2],
                ndjson([json!({"text": text, "partial": partial})]),
            );
            match is_producer {
                true => batch(server, "p", number, &body).unwrap().ok(),
                false => server.post("s", &[NDJSON], body).ok(),
            };
        }
    }
    let links =
        Vec::from_iter(a.records("s", "").iter().map(|it| it["continues"].as_u64().unwrap_or(0)));
    assert_eq!(links, [0, 1, 2, 0, 0, 5, 0, 0, 8, 9, 0, 0, 12, 0]);
}

fn cursors_tokens_and_the_trail_are_shared(a: TestServer, b: TestServer) {
    a.post("s", &[TEXT], "one\ntwo\n").ok();
    let request = json!({"name": "viewer", "scopes": ["read", "content"]}).to_string();
    let minted = a.call("POST", "/v1/tokens", &[JSON], request).ok();
    let [at_a, at_b] =
        [&a, &b].map(|server| HttpClient::new(&server.url, minted["token"].as_str().unwrap()));
    let page = at_a.page("s", "limit=1").ok();
    let mut events = at_b.watch("s", "", cursor(&page)).unwrap();
    assert_eq!(texts(&events.records()), ["two"]);

    a.call("DELETE", "/v1/tokens/viewer", &[], "").ok();
    at_b.page("s", "").refused(401, "token_invalid");
    assert_eq!(events.last().unwrap().1["code"], "token_invalid");
    let trail = a.records("tailspool.audit", "");
    let reasons = Vec::from_iter(trail.iter().map(|event| event["reason"].as_str().unwrap()));
    assert_eq!(reasons, ["mint", "view", "view", "revoke", "denied", "view"]);
    assert_eq!(b.get("/readyz").text(), "ready\n");
}

fn a_run_lives_while_either_hears_of_it(a: TestServer, b: TestServer) {
    let running = json!({"state": "running", "restarts": 0});
    let lost = |server: &TestServer| {
        server.records("s", "").iter().filter(|it| it["reason"] == "shipper_lost").count()
    };
    a.patch("s", running.clone()).ok();
    let began = Instant::now();
    wait_until("the first server's patience to end", || {
        b.post("s", &[TEXT], "").ok();
        assert_eq!(state(&a), "running");
        began.elapsed().as_secs() > 6
    });
    assert_eq!(lost(&a), 0);
    wait_until("the silence", || state(&a) == "interrupted");
    assert_eq!(lost(&b), 1);

    a.patch("s", running).ok();
    assert_eq!(state(&b), "running");
    b.patch("s", json!({"state": "exited", "exit_code": 3})).ok();
    assert_eq!(state(&a), "exited");
    a.post("s", &[TEXT], "late\n").ok();
    assert_eq!(state(&b), "exited");
}

fn a_run_outlives_the_server_that_heard_of_it(mut a: TestServer, b: TestServer) {
    let running = json!({"state": "running", "restarts": 0});
    a.patch("s", running.clone()).ok();
    a.stop(Signal::KILL);
    let mut events = b.watch("s", "", "").unwrap();
    assert!(events.any(|(_, page)| page["state"] == "interrupted"));
    b.patch("s", running).ok();
    assert!(events.any(|(_, page)| page["state"] == "running"));
    assert!(records_of(&[b.page("s", "").ok()]).is_empty());
}

fn a_store_moves_up_by_shipping(a: TestServer, b: TestServer) {
    let old = Sandbox::new();
    old.record(&["big", "--label", "team=a"], noise(3 << 20));
    let script =
        "echo out; head -c 300000 /dev/zero | tr '\\0' y; tailspool exec -- seq 50000; exit 3";
    old.call(&["run", "--name", "a.run", "--", "sh", "-c", script]).exits(3);
    for server in [&a, &b] {
        let mut ship = old.command(&["ship", "--all", "--to", &server.url]);
        output_of(ship.env("TAILSPOOL_TOKEN", &server.token), b"").exits(0);
    }
    let streams = old.call(&["ls", "--json"]).json();
    assert_eq!(streams.len(), 3);
    for here in streams {
        let name = here["name"].as_str().unwrap();
        let there = b.get(&format!("/v1/streams/{name}")).ok();
        for key in ["state", "exit_code", "labels", "last_seq"] {
            assert_eq!(there[key], here[key], "{name}");
        }
        let mut logs = old.command(&["logs", name, "--raw", "--strict", "--server", &b.url]);
        let moved = output_of(logs.env("TAILSPOOL_TOKEN", &b.token), b"").exits(0);
        assert!(moved.text() == old.logs(&[name, "--raw"]), "{name}");
    }
}
