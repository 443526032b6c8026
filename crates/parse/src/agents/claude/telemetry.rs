//! Its OpenTelemetry events and spans. Either alone tells the calls and the tokens. Texts and tools'
//! inputs are there only if the user has asked for them, and tools' outputs are not.

use std::borrow::Cow;

use tailspool_common::key_of;

use super::AGENT;
use super::lines::tool_call;
use crate::agents::shapes::{error_text, without_arguments};
use crate::agents::telemetry::fields::{STATUS_MESSAGE, TRACE_ID};
use crate::agents::telemetry::{Memory, Telemetry};
use crate::agents::{Change, ModelUsage, Part, Reading, Tokens};
use crate::json::Text;

const TOKEN_KEYS: [&str; 4] =
    ["input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens"];
const CALL_ID: &str = "tool_use_id";

pub(super) fn read<'a>(record: &Telemetry<'a>, memory: &mut Memory) -> Option<Reading<'a>> {
    if !record.scope.starts_with("com.anthropic.claude_code") {
        return None;
    }
    let kind = record.field("span.type").unwrap_or(record.event_name());
    let record = &record.with_long(match kind {
        "user_prompt" => &["prompt", "prompt_text"],
        "interaction" => &["user_prompt"],
        "assistant_response" => &["response"],
        _ => &["error", "tool_input", "tool_parameters", "full_command"],
    });
    // It also asks the model for titles and the like.
    let asker = record.field("query_source").or(record.field("query_source_safe"));
    let is_own = record.field("agent_id").is_none()
        && asker.is_none_or(|it| it.starts_with("sdk") || it.starts_with("repl_main_thread"));
    let is_refused = record.field("decision") == Some("reject");
    let parts = match kind {
        "user_prompt" | "interaction" => prompt(record, memory),
        "assistant_response" if is_own || record.field("agent_id").is_some() => {
            let text = unredacted(record.text(&["response"]));
            Vec::from_iter(text.map(|text| Part::Message { text, delta: false }))
        }
        "api_error" => error(record, memory),
        "llm_request" if record.field("success") == Some("false") => error(record, memory),
        "api_request" | "llm_request" => Vec::from_iter(usage(record, memory)),
        "tool_result" | "tool" => call(record, memory).unwrap_or_default(),
        // It gets no result.
        "tool_decision" if is_refused => call(record, memory).unwrap_or_default(),
        "tool.execution" | "tool.blocked_on_user" => {
            if let Some(failure) = failure(record) {
                let weight = failure.as_written().len() + 64;
                memory.failures.insert(key_of(record.field(CALL_ID)), failure.into_owned(), weight);
            }
            Vec::new()
        }
        _ => Vec::new(),
    };
    if is_own {
        follow_turn(kind, record, memory);
    }
    let subagent_id = record.text(&["agent_id"]);
    Some(Reading { subagent: subagent_id.is_some(), subagent_id, ..record.reading(&AGENT, parts) })
}

fn follow_turn(kind: &str, record: &Telemetry<'_>, Memory { turn, .. }: &mut Memory) {
    let failure = || record.text(&["error", "error.type"]).unwrap_or_default();
    match (kind, record.field("decision")) {
        ("user_prompt", _) => turn.start(record.start),
        ("tool_decision", Some("accept")) => turn.open_call(record.field(CALL_ID)),
        ("tool_decision" | "tool_result" | "tool", _) => {
            turn.close_call(record.field(CALL_ID), record.end);
        }
        // It has given up retrying by then.
        ("api_error", _) => turn.answer(record.end, Some(&failure())),
        ("assistant_response" | "interaction", _) => {
            turn.answer(record.end, record.has_failed().then(failure).as_ref());
        }
        _ => {}
    }
}

fn unredacted(text: Option<Text<'_>>) -> Option<Text<'_>> {
    text.filter(|text| text.as_written() != b"<REDACTED>")
}

fn prompt<'a>(record: &Telemetry<'a>, memory: &mut Memory) -> Vec<Part<'a>> {
    let len = record.json(&["prompt_length", "user_prompt_length"]).count();
    let is_new = memory.occurrence(record, ("prompt", record.session(), len)).is_new;
    let text = unredacted(record.text(&["prompt", "user_prompt"])).unwrap_or_default();
    Vec::from_iter(is_new.then_some(Part::Prompt { text }))
}

fn error<'a>(record: &Telemetry<'a>, memory: &mut Memory) -> Vec<Part<'a>> {
    let status = record.count("status_code");
    let is_new = memory.occurrence(record, ("error", record.session(), status)).is_new;
    let cause = error_text(&record.text(&["error", STATUS_MESSAGE]).unwrap_or_default());
    let text = match status {
        0 => cause,
        _ => format!("API Error: {status} {}", cause.decode(usize::MAX)).into(),
    };
    Vec::from_iter(is_new.then_some(Part::Error { text }))
}

/// A request has an id only if the API has given it one, which gateways do not.
fn usage<'a>(record: &Telemetry<'a>, memory: &mut Memory) -> Option<Part<'a>> {
    let counts = TOKEN_KEYS.map(|key| record.count(key));
    let key = memory.occurrence(record, ("usage", record.session(), counts)).key;
    let [input, output, cache_read, cache_write] = counts;
    let cache_write_1h = record.count("cache_creation_1h_tokens");
    let tokens = Tokens { input, output, cache_read, cache_write, cache_write_1h };
    let cost = record.json(&["cost_usd"]).number();
    let usage = ModelUsage::named(record.text(&["model"]), tokens, cost)?;
    Some(Part::Usage { key, is_final: true, usage })
}

fn failure<'a>(record: &Telemetry<'a>) -> Option<Text<'a>> {
    if record.field("decision") == Some("reject") {
        return Some("The call was refused".to_owned().into());
    }
    let text = record.text(&["error", "error_type"]).unwrap_or_default();
    (record.field("success") == Some("false")).then_some(text)
}

fn call<'a>(record: &Telemetry<'a>, memory: &mut Memory) -> Option<Vec<Part<'a>>> {
    let name = record.tool_name("tool_name")?;
    let earlier_failure = memory.failures.remove(key_of(record.field(CALL_ID)));
    // A gateway may number its calls anew in each turn.
    let turn = record.field(TRACE_ID).or(record.field("prompt.id"));
    let is_new = match record.field(CALL_ID) {
        Some(id) => memory.is_new(("call", turn, id)),
        None if record.event_name() == "tool_decision" => false,
        None => memory.occurrence(record, ("call", record.session(), &name)).is_new,
    };
    if !is_new {
        return None;
    }
    let id = record.text(&[CALL_ID]).unwrap_or_else(|| record.id());
    let input = record.json(&["tool_input"]);
    let mut parts = match input.is_object() {
        true => tool_call(&id, name, input),
        false => outline(&id, name, record),
    };
    let failure = failure(record).or(earlier_failure);
    if failure.is_none() {
        without_arguments(&mut parts);
    }
    parts.push(Part::result(id, failure.is_some(), failure.unwrap_or_default()));
    Some(parts)
}

/// A call of which at most the command or the file is told.
fn outline<'a>(id: &Text<'a>, name: Cow<'a, str>, record: &Telemetry<'a>) -> Vec<Part<'a>> {
    let parameters = record.json(&["tool_parameters"]);
    let input = record.text(&["full_command", "file_path"]);
    let input = input.or(parameters.get("full_command").text()).unwrap_or_default();
    let is_edit = matches!(&*name, "Edit" | "MultiEdit" | "Write" | "NotebookEdit");
    let path = record.text(&["file_path"]).filter(|_| is_edit);
    let edit = path.map(|path| Part::FileEdit { id: id.clone(), path, change: Change::default() });
    let call = Part::ToolCall {
        id: id.clone(),
        name,
        input,
        arguments: None,
        arguments_json: Text::default(),
    };
    [call].into_iter().chain(edit).collect()
}
