//! The trail is written first, is bounded, and is nobody's to change.

use rustix::process::Signal;
use serde_json::json;

use crate::rig::{Http, JSON, Served, TEXT};

#[test]
fn each_new_view_export_and_deletion_is_on_record() {
    let served = Served::new();
    let reader = served.token(&["r", "--scope", "read", "--subject", "someone@example.com"]);
    served.post("s", &[TEXT], "x\n").ok();
    for _ in 0..2 {
        reader.page("s", "").ok();
        reader.watch("s", "", "").unwrap().records();
        assert_eq!(reader.get("/v1/streams/s/export").status, 200);
    }
    served.call("DELETE", "/v1/streams/s", &[], "").ok();
    let seen =
        json!({"subject": "someone@example.com", "via": "r", "stream": "s", "withheld": "true"});
    assert_eq!((served.audit("view"), served.audit("export")), (vec![seen.clone()], vec![seen; 2]));
    assert_eq!(served.audit("delete"), [json!({"subject": "root", "via": "root", "stream": "s"})]);

    reader.page("tailspool.audit", "").refused(403, "scope_missing");
    assert_eq!(reader.get("/v1/streams").ok()["streams"], json!([]));
    assert!(served.token(&["a", "--scope", "admin"]).records("tailspool.audit", "").len() > 4);
    served.post("tailspool.audit", &[TEXT], "x\n").refused(403, "forbidden");
    served.patch("tailspool.audit", json!({})).refused(403, "forbidden");
    served.call("DELETE", "/v1/streams/tailspool.audit", &[], "").refused(403, "forbidden");
}

#[test]
fn no_glob_reaches_the_trail_by_chance() {
    let served = Served::new();
    served.post("s", &[TEXT], "x\n").ok();
    served.page("s", "").ok();
    let admin = |name, glob| served.token(&[name, "--scope", "admin,read", "--streams", glob]);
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
    let mut served = Served::new();
    let writer = served.token(&["w", "--scope", "write"]);
    for number in 0..50 {
        writer.page(&format!("s{number}"), "").refused(403, "scope_missing");
        Http::new(&served.url, &format!("tsp_{number:050}"))
            .page("s", "")
            .refused(401, "token_invalid");
    }
    let counts = |served: &Served, subject: &str| {
        let denials =
            served.audit("denied").into_iter().filter(|denial| denial["subject"] == subject);
        Vec::from_iter(
            denials.map(|denial| denial["count"].as_str().unwrap().parse::<u64>().unwrap()),
        )
    };
    assert_eq!((counts(&served, "w")[0], counts(&served, "(unknown)")[0]), (1, 1));
    served.stop(Signal::TERM);
    for subject in ["w", "(unknown)"] {
        let counts = counts(&served, subject);
        assert!(counts.len() <= 3 && counts.iter().sum::<u64>() == 50, "{counts:?}");
    }
}

#[test]
fn nothing_is_read_or_deleted_while_the_trail_cannot_be_written() {
    let served = Served::new();
    served.post("s", &[TEXT], "private\n").ok();
    let obstacle = served.sandbox.stream_dir("tailspool.audit");
    std::fs::write(&obstacle, "").unwrap();
    for (method, path) in
        [("GET", "/records"), ("GET", "/watch"), ("GET", "/export"), ("DELETE", "")]
    {
        let detail = served
            .call(method, &format!("/v1/streams/s{path}"), &[], "")
            .refused(503, "audit_failed");
        assert!(!detail.contains("private") && !detail.contains('/'));
    }
    std::fs::remove_file(obstacle).unwrap();
    assert_eq!(served.records("s", "").len(), 1);
    assert_eq!(served.audit("view").len(), 1);
}

#[test]
fn the_trail_stands_outside_the_stores_limit() {
    let mut served = Served::with("max_store_size = '1MiB'", &[]);
    served.post("old", &[TEXT], "x\n").ok();
    served.page("old", "").ok();
    served.stop(Signal::TERM);
    served.sandbox.record(&["big"], crate::rig::noise(3 << 20));
    served.sandbox.call(&["prune"]).exits(0);
    assert!(served.sandbox.status("old").is_null());
    assert_eq!(served.audit("view").len(), 1);
}
