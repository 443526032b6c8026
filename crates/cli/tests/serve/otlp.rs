//! OpenTelemetry in both directions, through its official Python SDK and protobuf classes.

use crate::counterparts::{run_examples, scenarios};
use crate::rig::Served;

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
    lists_of_text_are_content_by_their_names,
    content_stays_content_when_it_is_shipped_to_a_server,
}

#[test]
fn the_docs_examples_run() {
    let (served, page) = (Served::new(), include_str!("../../../../docs/opentelemetry.md"));
    let Some(printed) = run_examples(&served, page, "agent.py") else { return };
    assert!(printed.starts_with("planning the next step"), "{printed}");
    let shipped = served.sandbox.records(&["build"]);
    assert_eq!(crate::rig::texts(&shipped), ["compiled"]);
    assert_eq!(shipped[0]["fields"]["tailspool.seq"], "1");
}
