//! A line means the same by a pipe, an append and OTLP.

use serde_json::{Value, json};
use testkit::TestServer;
use testkit::http::JSON;

/// The record that is stored of a logger's line by each way in, as text and as fields.
fn stored(line: &Value) -> Vec<Value> {
    let server = TestServer::new();
    server.sandbox.record(&["piped"], format!("{line}\n"));
    let mut flat = line.clone();
    flat["text"] = line["msg"].clone();
    server.append("appended", [json!({"text": line.to_string()}), flat]);

    let value = |value: &Value| match value {
        Value::Bool(_) => json!({"boolValue": value}),
        Value::Number(_) => json!({"intValue": value}),
        _ => json!({"stringValue": value}),
    };
    let members = line.as_object().unwrap().iter();
    let attributes =
        Vec::from_iter(members.map(|(key, it)| json!({"key": key, "value": value(it)})));
    let records = json!([
        {"body": {"stringValue": line.to_string()}},
        {"body": value(&line["msg"]), "attributes": attributes, "severityText": line["level"].as_str().unwrap_or("error")},
    ]);
    let logs = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]});
    server.call("POST", "/v1/logs", &[JSON], logs.to_string()).ok();

    let stored =
        ["piped", "appended", "unknown_service"].map(|name| server.records(name, "")).concat();
    assert_eq!(stored.len(), 5);
    stored
}

#[test]
fn a_tools_output_is_content_and_a_count_is_not() {
    for record in stored(&json!({"level": "info", "msg": "tool done", "stdout": "private text"})) {
        assert_eq!(record["content"], true, "{record}");
    }
    for record in
        stored(&json!({"level": "info", "msg": "tool done", "stdout": 12, "result": true}))
    {
        assert_eq!(record["content"], Value::Null, "{record}");
    }
}

#[test]
fn fatal_is_an_error_by_name_and_by_number() {
    for level in [json!("fatal"), json!("CRITICAL"), json!(60)] {
        for record in stored(&json!({"level": level, "msg": "down"})) {
            assert_eq!(record["level"], "error", "{record}");
        }
    }
}

#[test]
fn an_events_output_is_content_and_its_arguments_are_withheld_alone() {
    let server = TestServer::new();
    for field in ["stdout=private text", "args=private text"] {
        server.sandbox.call(&["event", "s", "ran", "--field", field]).exits(0);
    }
    let seen = server.token(&["reader", "--scope", "read"]).records("s", "");
    assert_eq!(seen[0], json!({"kind": "withheld", "count": 1}));
    assert_eq!((&seen[1]["reason"], &seen[1]["fields"]), (&json!("ran"), &Value::Null));
}

#[test]
fn a_process_that_names_its_program_still_has_plain_logs() {
    let server = TestServer::new();
    let resource =
        json!({"attributes": [{"key": "process.command", "value": {"stringValue": "node"}}]});
    let logs = json!({"resource": resource, "scopeLogs": [{"logRecords": [{"body": {"stringValue": "up"}, "severityText": "INFO"}]}]});
    server.call("POST", "/v1/logs", &[JSON], json!({"resourceLogs": [logs]}).to_string()).ok();
    let record = &server.records("unknown_service", "")[0];
    assert_eq!(record["fields"]["resource.process.command"], "node");
    assert_eq!(record["content"], Value::Null);
}
