//! One tenant never evicts another.

use serde_json::json;
use testkit::http::TEXT;
use testkit::{TestServer, noise};

const CONFIG: &str = r#"
max_store_size = "2MiB"

[[tenants]]
streams = ["a-*"]
quota = "3MiB"

[[tenants]]
selector = { team = "b" }
quota = "2MiB"
max_size = "1MiB"
"#;

#[test]
fn a_tenant_over_its_quota_loses_its_own_oldest_streams_alone() {
    let server = TestServer::with(CONFIG, &[]);
    let b = server.token(&["b", "--scope", "write", "--selector", "team=b"]);
    b.post("b-old", &[TEXT], "x\n").ok();
    server.post("nobodys", &[TEXT], "x\n").ok();
    for number in 0..12 {
        server.post(&format!("a-{number:02}"), &[TEXT], noise(1 << 20)).ok();
    }
    let streams = server.sandbox.call(&["ls", "--json"]).json();
    let own = streams.iter().filter(|stream| stream["name"].as_str().unwrap().starts_with("a-"));
    assert!(own.map(|stream| stream["disk_bytes"].as_u64().unwrap()).sum::<u64>() <= 3 << 20);

    // A process that has no config file obeys the rules too.
    server.sandbox.record(&["big"], noise(4 << 20));
    server.sandbox.call(&["prune", "--config", "/dev/null", "--max-store-size", "2MiB"]).exits(0);
    let kept = ["b-old", "a-11", "a-00", "big"].map(|name| !server.sandbox.status(name).is_null());
    assert_eq!(kept, [true, true, false, false]);

    b.post("b-flood", &[TEXT], noise(5 << 20)).ok();
    let flood = server.sandbox.status("b-flood");
    assert!(flood["disk_bytes"].as_u64().unwrap() <= 1 << 20 && flood["first_seq"] != 1);
}

#[test]
fn a_writer_can_neither_leave_its_tenant_nor_outgrow_it_with_new_streams() {
    let server = TestServer::with(CONFIG, &[]);
    let writer = server.token(&["w", "--scope", "write"]);
    let running = json!({"labels": {"team": "b"}, "state": "running"});
    let refusal = (0..20).find_map(|number| {
        let name = format!("s{number}");
        let answer = writer.patch(&name, running.clone());
        if answer.status == 204 {
            writer.post(&name, &[TEXT], noise(1 << 20)).ok();
        }
        (answer.status != 204).then_some(answer)
    });
    refusal.unwrap().refused(429, "quota_exceeded");
    writer.patch("s0", json!({"labels": {"team": "c"}})).refused(403, "forbidden");
    writer.post("a-1", &[TEXT], "another tenant goes on\n").ok();
}
