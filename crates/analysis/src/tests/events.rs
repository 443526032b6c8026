//! A pod's events, and a sandbox's decisions.

use serde_json::{Value, json};
use tailspool_journal::Level;
use testkit::pick;

use super::Run;

#[test]
fn a_pods_events_give_attempts_and_a_cause() {
    let mut run = Run::default();
    for restarts in ["restarts=0", "restarts=1"] {
        run.event("main", "started", Level::Info, "container main", &[restarts]);
        run.event(
            "main",
            "exited",
            Level::Error,
            "exit status 137 (OOMKilled)",
            &[restarts, "code=137", "cause=OOMKilled"],
        );
        run.event("main", "BackOff", Level::Warn, "Back-off restarting failed container", &[]);
    }
    let summary = run.summary();
    assert_eq!(pick(&summary, &["outcome", "exit_code", "attempts"]), json!(["failed", 137, 2]));
    assert_eq!(pick(&summary["diagnosis"], &["cause", "seq"]), json!(["OOMKilled", 5]));
    let warnings = pick(&summary["warnings"], &["text", "count"]);
    assert_eq!(warnings, json!([["BackOff: Back-off restarting failed container", 2]]));
}

#[test]
fn a_run_has_the_exit_code_of_its_last_event_or_the_one_that_such_runs_had() {
    for (reason, fields, exit_code) in [
        ("gave_up", &["exit_code=7"][..], 7),
        ("stopped", &["signal=2", "exit_code=130"], 130),
        ("gave_up", &[], 1),
        ("stopped", &[], 143),
        ("stopped", &["signal=15"], 0),
    ] {
        let mut run = Run::default();
        run.event("supervisor", "started", Level::Info, "", &[]);
        run.event("supervisor", "exited", Level::Info, "", &["code=0"]);
        run.event("supervisor", reason, Level::Info, "", fields);
        assert_eq!(run.summary()["exit_code"], exit_code, "{reason} {fields:?}");
    }
}

#[test]
fn denied_hosts_come_from_fields_and_from_a_sandboxs_own_log() {
    let mut run = Run::default();
    let decisions = [
        "NET:OPEN [MED] DENIED /usr/bin/wget(91) -> files.example.org:443 [policy:- engine:opa]",
        "HTTP:GET [INFO] ALLOWED GET http://allowed.example.com/v1 [policy:api]",
        "HTTP:PUT [MED] DENIED PUT https://api.example.com/v1/x [policy:api]",
        "NET:OPEN [MED] DENIED /tmp/a(1) -> decoy.example:1 (2) -> real.example:443",
    ];
    let log: String =
        decisions.map(|line| format!("2026-03-04T10:15:02.120Z OCSF {line}\n")).concat();
    run.print(log);
    run.event(
        "main",
        "policy",
        Level::Warn,
        "denied",
        &["action=DENIED", "host=files.example.org"],
    );
    let hosts = pick(&run.summary()["denied_hosts"], &["host", "count", "seq"]);
    assert_eq!(hosts, json!([["files.example.org", 2, 1], ["api.example.com", 1, 3]]));
    assert_eq!(run.summary()["outcome"], Value::Null);
}
