//! The trail is written first, is bounded, and is nobody's to change.

use rustix::process::Signal;
use serde_json::json;
use testkit::http::{HttpClient, JSON, TEXT};
use testkit::{TestServer, noise};

#[test]
fn each_new_view_export_and_deletion_is_on_record() {
    let server = TestServer::new();
    let reader = server.token(&["r", "--scope", "read", "--subject", "someone@example.com"]);
    server.post("s", &[TEXT], "x\n").ok();
    for _ in 0..2 {
        reader.page("s", "").ok();
        reader.watch("s", "", "").unwrap().records();
        assert_eq!(reader.get("/v1/streams/s/export").status, 200);
    }
    server.call("DELETE", "/v1/streams/s", &[], "").ok();
    let seen =
        json!({"subject": "someone@example.com", "via": "r", "stream": "s", "withheld": "true"});
    assert_eq!((server.audit("view"), server.audit("export")), (vec![seen.clone()], vec![seen; 2]));
    assert_eq!(server.audit("delete"), [json!({"subject": "root", "via": "root", "stream": "s"})]);

    reader.page("tailspool.audit", "").refused(403, "scope_missing");
    assert_eq!(reader.get("/v1/streams").ok()["streams"], json!([]));
    assert!(server.token(&["a", "--scope", "admin"]).records("tailspool.audit", "").len() > 4);
    server.post("tailspool.audit", &[TEXT], "x\n").refused(403, "forbidden");
    server.patch("tailspool.audit", json!({})).refused(403, "forbidden");
    server.call("DELETE", "/v1/streams/tailspool.audit", &[], "").refused(403, "forbidden");
}

#[test]
fn no_glob_reaches_the_trail_by_chance() {
    let server = TestServer::new();
    server.post("s", &[TEXT], "x\n").ok();
    server.page("s", "").ok();
    let admin = |name, glob| server.token(&[name, "--scope", "admin,read", "--streams", glob]);
    for (name, glob) in [("all", "*"), ("auditor", "tailspool.*")] {
        admin(name, glob).page("tailspool.audit", "").ok();
    }
    for (name, glob) in [("tenant", "t*"), ("pods", "*.*")] {
        let client = admin(name, glob);
        client.page("tailspool.audit", "").refused(404, "not_found");
        assert_eq!(client.get("/v1/streams").ok()["streams"], json!([]));
        let wider = json!({"name": "u", "scopes": ["admin"], "streams": ["tailspool.audit"]});
        client.call("POST", "/v1/tokens", &[JSON], wider.to_string()).refused(403, "forbidden");
    }
}

#[test]
fn denials_after_the_first_are_folded_and_none_is_lost() {
    let mut server = TestServer::new();
    let writer = server.token(&["w", "--scope", "write"]);
    for number in 0..50 {
        writer.page(&format!("s{number}"), "").refused(403, "scope_missing");
        HttpClient::new(&server.url, &format!("tsp_{number:050}"))
            .page("s", "")
            .refused(401, "token_invalid");
    }
    let counts = |server: &TestServer, subject: &str| {
        let denials =
            server.audit("denied").into_iter().filter(|denial| denial["subject"] == subject);
        Vec::from_iter(
            denials.map(|denial| denial["count"].as_str().unwrap().parse::<u64>().unwrap()),
        )
    };
    assert_eq!((counts(&server, "w")[0], counts(&server, "(unknown)")[0]), (1, 1));
    server.stop(Signal::TERM);
    for subject in ["w", "(unknown)"] {
        let counts = counts(&server, subject);
        assert!(counts.len() <= 3 && counts.iter().sum::<u64>() == 50, "{counts:?}");
    }
}

#[test]
fn nothing_is_read_or_deleted_while_the_trail_cannot_be_written() {
    let server = TestServer::new();
    server.post("s", &[TEXT], "private\n").ok();
    let obstacle = server.sandbox.stream_dir("tailspool.audit");
    std::fs::write(&obstacle, "").unwrap();
    for (method, path) in
        [("GET", "/records"), ("GET", "/watch"), ("GET", "/export"), ("DELETE", "")]
    {
        let detail = server
            .call(method, &format!("/v1/streams/s{path}"), &[], "")
            .refused(503, "audit_failed");
        assert!(!detail.contains("private") && !detail.contains('/'));
    }
    std::fs::remove_file(obstacle).unwrap();
    assert_eq!(server.records("s", "").len(), 1);
    assert_eq!(server.audit("view").len(), 1);
}

#[test]
fn the_trail_stands_outside_the_stores_limit() {
    let mut server = TestServer::with("max_store_size = '1MiB'", &[]);
    server.post("old", &[TEXT], "x\n").ok();
    server.page("old", "").ok();
    server.stop(Signal::TERM);
    server.sandbox.record(&["big"], noise(3 << 20));
    server.sandbox.call(&["prune"]).exits(0);
    assert!(server.sandbox.status("old").is_null());
    assert_eq!(server.audit("view").len(), 1);
}
