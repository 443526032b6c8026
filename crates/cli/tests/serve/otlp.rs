//! OpenTelemetry in both directions, through its official Python SDK and protobuf classes.

use serde_json::{Value, json};
use testkit::counterparts::run_examples;
use testkit::http::{JSON, texts};
use testkit::{TestServer, scenarios};

scenarios! { "otlp/scenarios.py":
    the_sdk_exports_into_a_stream_for_each_instance,
    prompts_and_tool_output_are_content,
    json_and_protobuf_store_the_same,
    refusals_and_partial_successes_are_otlps_own,
    records_and_gaps_decode_with_the_official_classes,
    a_shipper_remembers_how_far_and_tells_what_retention_took,
    a_follower_outlasts_a_receiver_that_is_down,
    only_what_the_specification_allows_is_retried,
    a_refusal_ends_a_follower_after_the_other_streams,
    the_exporters_certificates_are_used,
    the_exporters_timeout_ends_a_request,
    lists_of_text_are_content_by_their_names,
    content_stays_content_when_it_is_shipped_to_a_server,
}

scenarios! { "otlp/receiving.py":
    grpc_stores_what_http_does,
    a_span_is_a_record,
    metrics_are_counted_as_rejected,
    each_session_has_a_stream,
    a_shipped_session_keeps_its_stream,
    a_span_goes_to_the_session_around_it,
    a_token_that_reaches_only_the_service_keeps_its_stream,
    an_event_keeps_its_name,
    a_cut_character_costs_no_record,
    spans_are_masked_and_withheld,
    what_is_told_twice_and_sent_twice_counts_once,
    a_library_alone_tells_calls_through_its_messages,
    services_that_share_a_conversation_each_count,
}

#[test]
fn the_docs_examples_run() {
    let (server, page) =
        (TestServer::new(), include_str!("../../../../docs/reference/opentelemetry.md"));
    // The agents' settings before this are run in the lab.
    let (_, page) = page.split_once("\n## Receiving").unwrap();
    let Some(printed) = run_examples(&server, page, "agent.py") else { return };
    assert!(printed.starts_with("planning the next step"), "{printed}");
    let shipped = server.sandbox.records(&["build"]);
    assert_eq!(texts(&shipped), ["compiled"]);
    assert_eq!(shipped[0]["fields"]["tailspool.seq"], "1");
}

/// What is stored of these log records, sent as JSON.
fn stored(records: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let server = TestServer::new();
    let logs = json!({"scopeLogs": [{"logRecords": Value::from_iter(records)}]});
    server.call("POST", "/v1/logs", &[JSON], json!({"resourceLogs": [logs]}).to_string()).ok();
    server.records("unknown_service", "")
}

#[test]
fn a_severity_without_a_number_goes_by_its_text() {
    let names = ["FATAL", "Critical", "ERROR3", "warning", "Information", "debug", "LOUD"];
    let records = stored(names.map(|name| json!({"severityText": name})));
    assert_eq!(
        Value::from_iter(records.iter().map(|record| record["level"].clone())),
        json!(["error", "error", "error", "warn", "info", "debug", null])
    );
}

#[test]
fn a_name_tells_content_in_any_spelling_and_at_any_size() {
    let content = ["commandLine", "toolArgs", "STDOUT", "Shell-Command", "input.value", "prompt"];
    let names = [&content[..], &["subcommand", "resultCode"]].concat();
    for len in [1, 9000] {
        let records = stored(names.iter().map(|name| {
            let value = json!({"stringValue": "a ".repeat(len)});
            json!({"severityText": "INFO", "attributes": [{"key": name, "value": value}]})
        }));
        let marked = names.iter().zip(&records).filter(|(_, record)| record["content"] == true);
        assert_eq!(Vec::from_iter(marked.map(|(name, _)| *name)), content);
    }
}
