//! Tokens reach what they were given and learn nothing of the rest.

use std::io::Write;

use serde_json::{Value, json};
use testkit::http::{HttpClient, JSON, Response, TEXT, records_of, status_on, texts};
use testkit::{TestServer, output_of, wait_until};

fn mint(by: &HttpClient, request: Value) -> Response {
    by.call("POST", "/v1/tokens", &[JSON], request.to_string())
}

fn names(client: &HttpClient) -> Vec<String> {
    let list = client.get("/v1/streams").ok();
    list["streams"]
        .as_array()
        .unwrap()
        .iter()
        .map(|stream| stream["name"].as_str().unwrap().into())
        .collect()
}

const ROUTES: [(&str, &str, &str); 16] = [
    ("GET", "/v1/streams", "read"),
    ("GET", "/v1/streams/s", "read"),
    ("GET", "/v1/streams/s/records", "read"),
    ("GET", "/v1/streams/s/watch", "read"),
    ("GET", "/v1/streams/s/export", "read"),
    ("GET", "/v1/streams/s/summary", "read"),
    ("GET", "/v1/runs", "read"),
    ("GET", "/v1/search?q=word", "read"),
    ("GET", "/v1/usage", "read"),
    ("GET", "/v1/failures", "read"),
    ("POST", "/v1/streams/s/records", "write"),
    ("PATCH", "/v1/streams/s", "write"),
    ("DELETE", "/v1/streams/s", "admin"),
    ("GET", "/v1/tokens", "admin"),
    ("POST", "/v1/tokens", "admin"),
    ("DELETE", "/v1/tokens/root", "admin"),
];

#[test]
fn every_route_needs_a_token_and_its_own_scope() {
    let server = TestServer::new();
    server.post("s", &[TEXT], "x\n").ok();
    let near_miss = format!("{}x", &server.token[..server.token.len() - 1]);
    for (index, (method, path, scope)) in ROUTES.into_iter().enumerate() {
        for token in ["", "tsp_", "tsp_zz", &near_miss] {
            HttpClient::new(&server.url, token)
                .call(method, path, &[], "")
                .refused(401, "token_invalid");
        }
        let others = Vec::from_iter(
            ["read", "content", "write", "admin"].into_iter().filter(|other| *other != scope),
        );
        let client = server.token(&[&format!("t{index}"), "--scope", &others.join(",")]);
        assert!(client.call(method, path, &[], "").refused(403, "scope_missing").contains(scope));
    }
    let search = ["-rqF", &server.token[8..24], server.sandbox.store_dir().to_str().unwrap()]
        .map(String::from);
    output_of(server.sandbox.program("grep").args(search), b"").exits(1);
}

#[test]
fn a_stream_out_of_reach_is_answered_like_one_that_does_not_exist() {
    let server = TestServer::new();
    server.patch("a-1", json!({"labels": {"team": "a"}})).ok();
    let scopes = "read,write,admin";
    let by_name = server.token(&["by-name", "--scope", scopes, "--streams", "a-*"]);
    let by_label = server.token(&["by-label", "--scope", scopes, "--selector", "team=a"]);
    let answers = || {
        let routes = ROUTES.iter().filter(|(_, path, _)| path.starts_with("/v1/streams/s"));
        let calls = routes.flat_map(|route| [(&by_name, route), (&by_label, route)]);
        // A selector's writer would make the stream.
        let calls = calls
            .filter(|(client, (_, _, scope))| *scope != "write" || client.token == by_name.token);
        Vec::from_iter(calls.map(|(client, (method, path, _))| {
            client.call(method, path, &[TEXT], "").refused(404, "not_found")
        }))
    };
    let absent = answers();
    server.patch("s", json!({"labels": {"team": "b"}})).ok();
    assert_eq!(answers(), absent);
    by_label.post("s", &[TEXT], "x\n").refused(404, "not_found");
    assert_eq!((names(&by_name), names(&by_label)), (vec!["a-1".into()], vec!["a-1".into()]));
    by_name.page("tailspool.audit", "").refused(404, "not_found");
}

#[test]
fn a_writer_cannot_relabel_its_way_out_of_its_selector_or_into_anothers_stream() {
    let server = TestServer::new();
    let writer = server.token(&["w", "--scope", "write,read", "--selector", "team=a"]);
    writer.post("mine", &[TEXT], "x\n").ok();
    writer.patch("mine", json!({"labels": {"job": "1"}})).ok();
    for stream in ["mine", "new"] {
        writer.patch(stream, json!({"labels": {"team": "b"}})).refused(403, "forbidden");
    }
    server.post("theirs", &[TEXT], "x\n").ok();
    writer.patch("theirs", json!({"labels": {"team": "a"}})).refused(404, "not_found");
    let recorder = server.sandbox.has_files().then(|| server.sandbox.spawn(&["record", "silent"]));
    if recorder.is_none() {
        server.patch("silent", json!({"state": "running"})).ok();
    }
    wait_until("the recorder", || server.sandbox.status("silent")["state"] == "running");
    writer.post("silent", &[TEXT], "x\n").refused(404, "not_found");
    assert_eq!(server.sandbox.status("mine")["labels"], json!({"team": "a", "job": "1"}));
    assert_eq!(names(&writer), ["mine"]);

    // The name passes to another, while a watch of the old stream is open.
    let events = writer.watch("mine", "tail=0", "").unwrap();
    server.sandbox.call(&["rm", "mine"]).exits(0);
    server.sandbox.record(&["mine"], "private\n");
    assert!(Vec::from_iter(events).iter().all(|(_, data)| !data.to_string().contains("private")));
    writer.post("mine", &[TEXT], "x\n").refused(404, "not_found");
}

#[test]
fn an_admin_mints_sees_and_revokes_only_what_is_no_wider_than_itself() {
    let server = TestServer::new();
    server.post("a-1", &[TEXT], "x\n").ok();
    let plane =
        server.token(&["plane", "--scope", "admin,read", "--streams", "a-*", "--expires", "1h"]);
    for wider in [
        json!({"name": "u", "scopes": ["read", "content"], "streams": ["a-1"]}),
        json!({"name": "u", "scopes": ["read"]}),
        json!({"name": "u", "scopes": ["read"], "streams": ["a-1", "a*"]}),
        json!({"name": "u", "scopes": ["read"], "streams": ["a-1"], "expires": "2h"}),
    ] {
        mint(&plane, wider).refused(403, "forbidden");
    }
    let request = json!({"name": "u", "scopes": ["read"], "streams": ["a-?"], "subject": "user-7"});
    let minted = mint(&plane, request.clone()).ok();
    assert!(minted["expires"].is_string());
    mint(&plane, request).refused(409, "token_exists");
    let user = HttpClient::new(&server.url, minted["token"].as_str().unwrap());
    user.page("a-1", "").ok();
    assert_eq!(server.audit("view")[0]["subject"], "user-7");

    let listed = plane.get("/v1/tokens").ok();
    assert_eq!(
        Vec::from_iter(listed["tokens"].as_array().unwrap().iter().map(|token| &token["name"])),
        ["plane", "u"]
    );
    plane.call("DELETE", "/v1/tokens/root", &[], "").refused(404, "not_found");
    plane.call("DELETE", "/v1/tokens/u", &[], "").ok();
    user.page("a-1", "").refused(401, "token_invalid");
    assert_eq!(
        (&server.audit("mint")[0]["name"], &server.audit("revoke")[0]["name"]),
        (&json!("u"), &json!("u"))
    );
}

#[test]
fn the_largest_token_can_be_read_back() {
    let server = TestServer::new();
    let sized = |bytes: usize| {
        let selector = json!({"k": "x".repeat(bytes)});
        mint(
            &server,
            json!({"name": "u", "scopes": ["read"], "selector": selector, "expires": "1h"}),
        )
    };
    let minted = (3900..4200).rev().map(sized).find(|answer| answer.status != 400).unwrap().ok();
    HttpClient::new(&server.url, minted["token"].as_str().unwrap()).get("/v1/streams").ok();
    assert_eq!(server.sandbox.call(&["token", "list", "--json"]).exits(0).json().len(), 2);
}

#[test]
fn a_watch_whose_token_cannot_be_checked_ends_as_one_to_try_again() {
    let server = TestServer::new();
    server.post("s", &[TEXT], "x\n").ok();
    let events = server.watch("s", "", "").unwrap();
    for entry in std::fs::read_dir(server.sandbox.path("store/keys")).unwrap() {
        std::fs::write(entry.unwrap().path(), "damaged").unwrap();
    }
    assert_eq!(events.last().unwrap().1["code"], "store_failed");
}

#[test]
fn one_subjects_exports_leave_room_for_the_others_and_end_with_their_clients() {
    let server = TestServer::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let block = String::from_iter((0..4000).map(|_| rng.char('a'..='b'))) + "\n";
    server.sandbox.record(&["s", "--plain-logs"], block.repeat(8000));
    server.post("small", &[TEXT], "x\n").ok();
    let hog = server.token(&["hog", "--scope", "read"]);
    let begin = |query: &str| {
        let mut socket = hog.begin(&format!("GET /v1/streams/s/export?{query}"));
        socket.write_all(b"\r\n").unwrap();
        assert_eq!(status_on(&mut socket), "200");
        socket
    };
    let _unread = Vec::from_iter((0..7).map(|_| begin("")));
    // It would take minutes to find nothing.
    let searching = begin("grep=a[ab]%7B1000%7D[^ab]");
    hog.get("/v1/streams/small/export").refused(429, "rate_limited");
    assert_eq!(server.get("/v1/streams/small/export").status, 200);
    drop(searching);
    wait_until("the search to end", || hog.get("/v1/streams/small/export").status == 200);
}

#[test]
fn a_watch_ends_when_its_token_is_revoked_or_expires() {
    let server = TestServer::new();
    server.post("s", &[TEXT], "x\n").ok();
    let revoked = server.token(&["revoked", "--scope", "read"]);
    let mut events = revoked.watch("s", "", "").unwrap();
    events.records();
    server.sandbox.call(&["token", "revoke", "revoked"]).exits(0);
    assert_eq!(events.last().unwrap().1["code"], "token_invalid");

    let expiring = server.token(&["expiring", "--scope", "read", "--expires", "2s"]);
    // On a slow machine it has expired before it is used.
    let answer = expiring.get("/v1/streams/s/watch");
    assert!(answer.text().contains("token_invalid"), "{}", answer.text());
    expiring.page("s", "").refused(401, "token_invalid");
}

#[test]
fn content_is_only_counted_and_no_filter_reveals_what_it_says() {
    let server = TestServer::new();
    let script = r#"echo before; echo '{"prompt":"hidden one","level":"error"}'; echo '{"content":"two"}'; echo after # hidden"#;
    server.sandbox.call(&["run", "--name", "s", "--plain-logs", "--", "sh", "-c", script]).exits(0);
    server.append(
        "s",
        [
            json!({"text": "t", "prompt": "hidden"}),
            json!({"text": "hidden", "content": true}),
            json!({"text": "{\"messages\":\"hidden\"}", "content": false}),
        ],
    );
    let reader = server.token(&["r", "--scope", "read"]);
    let withheld = |count| json!({"kind": "withheld", "count": count});

    let records = reader.records("s", "");
    assert_eq!((&records[2], &records[5], records.len()), (&withheld(2), &withheld(3), 6));
    assert!(records[0]["fields"]["program"] == "sh" && records[0]["fields"]["args"].is_null());
    assert_eq!(reader.records("s", "limit=1"), records);
    for filter in ["grep=hidden", "grep=absent", "level=error", "grep=hidden&context=3"] {
        assert_eq!(reader.records("s", filter), [withheld(5)], "{filter}");
        assert_eq!(
            reader.page("s", &format!("tail=1&{filter}")).ok()["records"],
            json!([withheld(5)])
        );
    }
    let mut events = reader.watch("s", "", "").unwrap();
    assert_eq!(events.records(), records);
    server.sandbox.record(&["s"], "{\"prompt\":\"hidden\"}\n");
    assert_eq!(events.records(), [withheld(1)]);
    for format in ["ndjson", "text"] {
        let export = reader.get(&format!("/v1/streams/s/export?format={format}")).text();
        assert!(!export.contains("hidden") && export.contains("\"withheld\":6"), "{export}");
    }
    assert_eq!(texts(&records_of(&[server.page("s", "grep=hidden").ok()])).len(), 4);
}

#[test]
fn a_field_named_like_content_is_withheld_however_it_came() {
    let server = TestServer::new();
    server.sandbox.call(&["event", "s", "asked", "--field", "prompt=hidden"]).exits(0);
    server.append("s", [json!({"text": "t", "seq": 7, "prompt": "hidden"})]);
    let reader = server.token(&["r", "--scope", "read"]);
    assert_eq!(reader.records("s", ""), [json!({"kind": "withheld", "count": 2})]);
}

#[test]
fn limits_follow_the_subject_and_say_when_to_come_back() {
    let server = TestServer::with("[serve]\nmax_concurrent = 3\nmax_connections = 8", &[]);
    server.sandbox.record(&["s"], "x\n");
    let [one, two] =
        ["one", "two"].map(|name| server.token(&[name, "--scope", "read", "--subject", "same"]));
    let mut watches = Vec::from_iter((0..3).map(|_| one.unread_watch("s")));
    two.page("s", "").refused(429, "rate_limited");
    server.page("s", "").ok();
    watches.extend((0..3).map(|_| server.unread_watch("s")));
    HttpClient::new(&server.url, "").get("/healthz").refused(503, "overloaded");
    drop(watches);
    wait_until("room", || two.page("s", "").status == 200);

    let server = TestServer::with("", &["--rate-limit", "1"]);
    let [one, two] =
        ["one", "two"].map(|name| server.token(&[name, "--scope", "read", "--subject", "same"]));
    wait_until("the limit", || {
        one.get("/v1/streams").status == 200 && two.get("/v1/streams").status == 429
    });
    server.get("/v1/streams").ok();
}
