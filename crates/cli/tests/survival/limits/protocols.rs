//! OTLP, and OpenShell's API through its official stubs.

use serde_json::{Value, json};
use testkit::http::{JSON, Response, TEXT};
use testkit::tools::python;
use testkit::{TestServer, numbered, output_of, support_file};

use super::{CapMib, KIB, MIB, Trial};

fn export(server: &TestServer, resources: impl IntoIterator<Item = Value>) -> Response {
    let request = json!({"resourceLogs": Vec::from_iter(resources)});
    server.call("POST", "/v1/logs", &[JSON], request.to_string())
}

fn resource(attributes: &[(&str, String)]) -> Value {
    let attribute = |(key, value): &(_, _)| json!({"key": key, "value": {"stringValue": value}});
    let attributes = Vec::from_iter(attributes.iter().map(attribute));
    json!({"resource": {"attributes": attributes}, "scopeLogs": [{"logRecords": [{}]}]})
}

#[test]
fn otlp_size() {
    let trial = Trial::new(20 * MIB, CapMib(192));
    let server = trial.serve();
    let status = |size: usize| {
        let (start, end) =
            (r#"{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":""#, r#""}]}]}]}"#);
        let name = "a ".repeat(size / 2);
        let request = format!("{start}{}{end}", &name[..size - start.len() - end.len()]);
        let body = zstd::encode_all(request.as_bytes(), 1).unwrap();
        server.call("POST", "/v1/traces", &[JSON, ("content-encoding", "zstd")], body).status
    };
    assert_eq!([trial.limit + 1, trial.limit].map(status), [413, 200]);
}

#[test]
fn otlp_sessions() {
    let trial = Trial::new(1024, CapMib(96));
    let server = trial.serve();
    export(&server, (0..=trial.limit).map(|n| resource(&[("session.id", n.to_string())]))).ok();
    assert_eq!(server.records("unknown_service.1023", "").len(), 1);
    assert_eq!(server.records("unknown_service", "")[0]["fields"]["resource.session.id"], "1024");
}

#[test]
fn otlp_parts() {
    let trial = Trial::new(500_000, CapMib(64));
    let server = trial.serve();
    // Decoded, each of these takes a hundred times its three bytes.
    let records = "{},".repeat(trial.limit);
    let request =
        format!(r#"{{"resourceLogs":[{{"scopeLogs":[{{"logRecords":[{records}{{}}]}}]}}]}}"#);
    assert_eq!(server.call("POST", "/v1/logs", &[JSON], request).status, 413);
    // Nor is a list read where a number belongs.
    let time = format!(r#"{{"timeUnixNano":[{}0]}}"#, "0,".repeat(2 * MIB));
    let request = format!(r#"{{"resourceLogs":[{{"scopeLogs":[{{"logRecords":[{time}]}}]}}]}}"#);
    assert_eq!(server.call("POST", "/v1/logs", &[JSON], request).status, 400);
    export(&server, [resource(&[])]).ok();
}

#[test]
fn otlp_streams() {
    let trial = Trial::new(1024, CapMib(64));
    let server = trial.serve();
    let resources = (0..=trial.limit).map(|n| resource(&[("service.name", n.to_string())]));
    let answer = export(&server, resources);
    assert!(answer.status == 413 && answer.text().contains(&format!("{} streams", trial.limit)));
}

#[test]
fn otlp_resource() {
    let trial = Trial::new(1536, CapMib(64));
    let server = trial.serve();
    let [small, large] = [trial.limit - 100, trial.limit].map(|size| "x".repeat(size));
    export(&server, [resource(&[("large", large), ("small", small.clone())])]).ok();
    let kept = json!({"resource.small": small, "resource.dropped_attributes_count": "1"});
    assert_eq!(server.records("unknown_service", "")[0]["fields"], kept);
}

#[test]
fn otlp_nesting() {
    let trial = Trial::new(39, CapMib(64));
    let server = trial.serve();
    let status = |depth: usize| {
        let (open, close) = (r#"{"arrayValue":{"values":["#.repeat(depth), "]}}".repeat(depth));
        let request = format!(
            r#"{{"resourceLogs":[{{"scopeLogs":[{{"logRecords":[{{"body":{open}{{}}{close}}}]}}]}}]}}"#
        );
        server.call("POST", "/v1/logs", &[JSON], request).status
    };
    assert_eq!([trial.limit, trial.limit + 1, 100_000].map(status), [200, 400, 400]);
}

/// What a script prints that has the stubs, `LIMIT`, and `push`, which prints a push's status.
fn over_grpc(trial: &Trial, server: &TestServer, script: &str) -> Option<String> {
    let python = python()?;
    let script = format!(
        "from client_rig import calling, grpc, pb, stub
LIMIT = {}
def push(*lines):
    try:
        stub.PushSandboxLogs(iter([pb.PushSandboxLogsRequest(sandbox_id='s', logs=lines)]), **calling())
        print('OK')
    except grpc.RpcError as error:
        print(error.code().name)
{script}",
        trial.limit
    );
    let mut python = trial.sandbox.program(python);
    python.args(["-Bc", &script]).env("PYTHONPATH", support_file("openshell"));
    python.env("ADDRESS", server.address()).env("TOKEN", &server.token);
    Some(output_of(&mut python, b"").exits(0).text().into())
}

#[test]
fn grpc_push() {
    let refuses_past = |trial: Trial, script| {
        let Some(said) = over_grpc(&trial, &trial.serve(), script) else { return };
        assert_eq!(said, "RESOURCE_EXHAUSTED\nOK\n");
    };
    let script = "for size in LIMIT, LIMIT - 20: push(pb.SandboxLogLine(message='x' * size))";
    refuses_past(Trial::new(4 * MIB, CapMib(64)), script);
    let script = "for count in LIMIT + 1, LIMIT: push(*[pb.SandboxLogLine()] * count)";
    refuses_past(Trial::new(100_000, CapMib(96)), script);
}

#[test]
fn grpc_requests() {
    let refuses_past = |trial: Trial, sources: &str, refusal: &str| {
        let script = format!(
            "push(pb.SandboxLogLine())
for sources in {sources}:
    try:
        stub.GetSandboxLogs(pb.GetSandboxLogsRequest(sandbox='s', sources=sources), **calling())
        print('OK')
    except grpc.RpcError as error:
        print(error.code().name)"
        );
        let Some(said) = over_grpc(&trial, &trial.serve(), &script) else { return };
        assert_eq!(said, format!("OK\nOK\n{refusal}\n"));
    };
    let sources = "['x' * (LIMIT - 20)], ['x' * LIMIT]";
    refuses_past(Trial::new(64 * KIB, CapMib(64)), sources, "RESOURCE_EXHAUSTED");
    let sources = "['x'] * LIMIT, ['x'] * (LIMIT + 1)";
    refuses_past(Trial::new(64, CapMib(64)), sources, "INVALID_ARGUMENT");
}

#[test]
fn grpc_watch() {
    let trial = Trial::new(10_000, CapMib(64));
    let server = trial.serve();
    for (stream, lines) in [("within", trial.limit + 1), ("past", trial.limit + 2)] {
        server.sandbox.call(&["event", stream, "first"]).exits(0);
        server.sandbox.record(&[stream], numbered(1..=lines as u64));
    }
    let script = "for name in 'within', 'past':
    request = pb.WatchSandboxRequest(sandbox=name, follow_logs=True, follow_events=True, log_tail_lines=1, event_tail=1)
    first = next(stub.WatchSandbox(request, **calling()))
    print(first.event.reason or first.warning.message.split(':')[0])";
    let Some(said) = over_grpc(&trial, &server, script) else { return };
    assert_eq!(said, "first\nheld_back\n");
}

#[test]
#[cfg(feature = "openshell")]
fn sandbox_tail() {
    let trial = Trial::new(2000, CapMib(64));
    // Our own server stands in for the gateway.
    let server = TestServer::new();
    server.post("box", &[TEXT], numbered(0..=trial.limit as u64)).ok();
    let records = trial.json(&format!(
        "echo {} > token; tailspool collect openshell box --gateway {} --token-file token --once
         tailspool logs box --json",
        server.token, server.url
    ));
    assert_eq!(records[0]["text"], numbered([1]).trim_end());
    assert_eq!(records.iter().filter(|record| record["kind"] == "line").count(), trial.limit);
}
