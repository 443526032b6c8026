//! Any framework or library that follows OpenTelemetry's conventions for generative AI.
//!
//! A framework's span often lies around a library's span of the same request, and an agent's around
//! both, with their sum and their error. Spans come as they end, so the innermost tells.

mod messages;

use super::repeats::MIN_UNIQUE_ID_BYTES;
use super::shapes::{arguments_key, error_text, main_input};
use super::telemetry::fields::{PARENT_SPAN_ID, SPAN_ID, STATUS_MESSAGE, TRACE_ID};
use super::telemetry::{Memory, Telemetry};
use super::{Agent, ModelUsage, Part, Reading, Tokens};
use crate::json::{Json, Text};

pub(super) static AGENT: Agent = Agent { name: "gen_ai", read_telemetry: read, ..Agent::DEFAULT };

const ARGUMENTS: &str = "gen_ai.tool.call.arguments";
const RESULT: &str = "gen_ai.tool.call.result";
const LONG_KEYS: [&str; 7] = [
    ARGUMENTS,
    RESULT,
    messages::INPUT,
    messages::OUTPUT,
    messages::ALL,
    "gen_ai.system_instructions",
    "gen_ai.tool.definitions",
];
/// Input, output, cache reads and cache writes, as the conventions have spelled them over time.
const TOKEN_KEYS: [&[&str]; 4] = [
    &["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"],
    &["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"],
    &[
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.details.cache_read_tokens",
    ],
    &[
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.details.cache_write_tokens",
    ],
];

fn read<'a>(record: &Telemetry<'a>, memory: &mut Memory) -> Option<Reading<'a>> {
    let record = &record.with_long(&LONG_KEYS);
    let usage = usage(record, memory);
    if !record.has_field_under("gen_ai.") && !record.event_name().starts_with("gen_ai.") {
        return None;
    }
    let operation = record.field("gen_ai.operation.name").unwrap_or_default();
    if operation == "execute_tool" {
        memory.turn.work(record.end);
        return Some(record.reading(&AGENT, call(record, memory).unwrap_or_default()));
    }
    let mut parts = messages::read(record, memory);
    parts.extend(usage);
    let reasons = record.field("gen_ai.response.finish_reasons");
    match failure(record) {
        Some(text) => {
            memory.turn.answer(record.end, Some(&text));
            parts.extend(error(record, text, memory));
        }
        None if reasons.is_some_and(|it| it.contains("tool")) => memory.turn.work(record.end),
        None if reasons.is_some() || operation == "invoke_agent" => {
            memory.turn.answer(record.end, None);
        }
        None => {}
    }
    Some(record.reading(&AGENT, parts))
}

/// Takes every span, since any may stand between two that tell the same tokens.
fn usage<'a>(record: &Telemetry<'a>, memory: &mut Memory) -> Option<Part<'a>> {
    let (trace, span) = (record.field(TRACE_ID), record.field(SPAN_ID));
    let counts = TOKEN_KEYS.map(|keys| record.json(keys).count());
    let is_told_within = record.is_span() && memory.has(("usage within", trace, span));
    let around = if record.is_span() { record.field(PARENT_SPAN_ID) } else { span };
    if around.is_some() && (is_told_within || counts != [0; 4]) {
        memory.note(("usage within", trace, around));
    }
    if is_told_within || counts == [0; 4] {
        return None;
    }
    let request = (trace, counts[0], counts[1]);
    let response = record.field("gen_ai.response.id");
    if response.is_some() && !memory.is_new(("response", record.is_span(), request, response)) {
        return None;
    }
    let key = memory.occurrence(record, ("usage", request)).key;
    // The input includes the cached tokens, unless a library shows that it does not.
    let tokens = Tokens::of_counts(counts);
    let is_inclusive = tokens.input >= tokens.cache_read.saturating_add(tokens.cache_write);
    let tokens = if is_inclusive { tokens.less_cached() } else { tokens };
    let model = record.text(&["gen_ai.response.model", "gen_ai.request.model"]);
    let cost = record.json(&["gen_ai.usage.cost", "operation.cost"]).number();
    Some(Part::Usage { key, is_final: true, usage: ModelUsage::named(model, tokens, cost)? })
}

fn failure<'a>(record: &Telemetry<'a>) -> Option<Text<'a>> {
    let has_failed = record.has_failed() || record.field("error.type").is_some();
    let text = record.text(&[STATUS_MESSAGE, "error.type"]);
    has_failed.then(|| text.unwrap_or_else(|| "The operation failed".to_owned().into()))
}

/// An exception fails each span on its way out.
fn error(record: &Telemetry<'_>, text: Text<'_>, memory: &mut Memory) -> Option<Part<'static>> {
    let (trace, parent) = (record.field(TRACE_ID), record.field(PARENT_SPAN_ID));
    memory.note(("error within", trace, parent, &text));
    if memory.has(("error within", trace, record.field(SPAN_ID), &text)) && record.is_span() {
        return None;
    }
    let text = error_text(&text);
    // A library names only the kind of error. Its caller has the words, if it does not recover.
    let is_passed_on = parent.is_some() && record.text(&[STATUS_MESSAGE]).is_none();
    Some(if is_passed_on { Part::Warning { text } } else { Part::Error { text } })
}

fn call<'a>(record: &Telemetry<'a>, memory: &mut Memory) -> Option<Vec<Part<'a>>> {
    let name = record.tool_name("gen_ai.tool.name")?;
    memory.note((messages::TRACED_TOOL, &*name));
    let id = record.text(&["gen_ai.tool.call.id"]);
    let id = id.filter(|id| id.as_written().len() >= MIN_UNIQUE_ID_BYTES);
    if id.is_some() && !memory.is_new(("call", record.field(TRACE_ID), &id)) {
        return None;
    }
    let id = id.unwrap_or_else(|| record.id());
    let (arguments, result) = (record.json(&[ARGUMENTS]), record.text(&[RESULT]));
    let failure = failure(record);
    let is_comparable = arguments.is_given() && (result.is_some() || failure.is_some());
    let call = Part::ToolCall {
        id: id.clone(),
        name,
        input: input_of(arguments),
        arguments: arguments_key(arguments).filter(|_| is_comparable),
        arguments_json: arguments.source(),
    };
    let failed = failure.is_some();
    Some(vec![call, Part::result(id, failed, result.or(failure).unwrap_or_default())])
}

fn input_of(arguments: Json<'_>) -> Text<'_> {
    if arguments.is_object() { main_input(arguments) } else { arguments.source() }
}
