//! Its OpenTelemetry events. It always sends them, so its spans and its `gen_ai` events only repeat them.

use super::{AGENT, named_call};
use crate::agents::shapes::{error_text, without_arguments};
use crate::agents::telemetry::{Memory, Telemetry, TurnClock};
use crate::agents::{ModelUsage, Part, Reading, Tokens};
use crate::json::Json;

const TOKEN_KEYS: [&str; 4] =
    ["input_token_count", "output_token_count", "cached_content_token_count", ""];

pub(super) fn read<'a>(record: &Telemetry<'a>, memory: &mut Memory) -> Option<Reading<'a>> {
    if record.scope != "gemini-cli" {
        return None;
    }
    let kind = record.event_name().strip_prefix("gemini_cli.").unwrap_or_default();
    let record = &record.with_long(match kind {
        "user_prompt" => &["prompt"],
        "api_response" => &["response_text"],
        _ => &["function_args", "metadata", "error", "error.message"],
    });
    // It also asks the model for routes, summaries and the like.
    let role = record.field("role").unwrap_or("main");
    let others = &mut TurnClock::default();
    let turn = if role == "main" { &mut memory.turn } else { others };
    let parts = match kind {
        "config" => vec![Part::Session { model: record.text(&["model"]) }],
        "user_prompt" => {
            turn.start(record.end);
            vec![Part::Prompt { text: record.text(&["prompt"]).unwrap_or_default() }]
        }
        "api_request" => {
            turn.work(record.end);
            Vec::new()
        }
        "api_response" => {
            let response = record.json(&["response_text"]);
            if !pieces(response).any(|piece| piece.get("functionCall").is_given()) {
                turn.answer(record.end, None);
            }
            let message = message(response).filter(|_| matches!(role, "main" | "subagent"));
            message.into_iter().chain(usage(record)).collect()
        }
        "api_error" => {
            let text = error_text(&record.text(&["error", "error.message"]).unwrap_or_default());
            turn.answer(record.end, Some(&text));
            vec![Part::Error { text }]
        }
        "tool_call" => {
            turn.work(record.end);
            call(record).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    Some(Reading { subagent: role == "subagent", ..record.reading(&AGENT, parts) })
}

/// A response is one of the API's, or a list of those that were streamed.
fn pieces(response: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    let chunks = response.elements().chain([response]);
    let candidates = chunks.filter_map(|chunk| chunk.get("candidates").elements().next());
    candidates.flat_map(|candidate| candidate.get("content").get("parts").elements())
}

fn message(response: Json<'_>) -> Option<Part<'static>> {
    let spoken = pieces(response).filter(|piece| !piece.get("thought").is_true());
    let text = String::from_iter(spoken.map(|piece| piece.get("text").string()));
    (!text.is_empty()).then(|| Part::Message { text: text.into(), delta: false })
}

fn usage<'a>(record: &Telemetry<'a>) -> Option<Part<'a>> {
    let mut tokens = Tokens::of_counts(TOKEN_KEYS.map(|key| record.count(key))).less_cached();
    tokens.input = tokens.input.saturating_add(record.count("tool_token_count"));
    tokens.output = tokens.output.saturating_add(record.count("thoughts_token_count"));
    let usage = ModelUsage::named(record.text(&["model"]), tokens, None)?;
    Some(Part::Usage { key: record.key, is_final: true, usage })
}

/// A call has no id, and its output is not told. A command that fails is a success of the tool.
fn call<'a>(record: &Telemetry<'a>) -> Option<Vec<Part<'a>>> {
    let id = record.id();
    let arguments = record.json(&["function_args"]);
    let mut parts = named_call(&id, record.tool_name("function_name")?, arguments);
    let status = record.json(&["metadata"]).get("exitCode").number::<i64>();
    let failure = match status.filter(|&status| status != 0) {
        Some(status) => Some(format!("Exit Code: {status}").into()),
        None if record.field("success") == Some("false") => {
            Some(record.text(&["error", "error_type"]).unwrap_or_default())
        }
        None => None,
    };
    if failure.is_none() || !arguments.is_object() {
        without_arguments(&mut parts);
    }
    parts.push(Part::result(id, failure.is_some(), failure.unwrap_or_default()));
    Some(parts)
}
