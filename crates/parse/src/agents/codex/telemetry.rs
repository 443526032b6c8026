//! Its OpenTelemetry events, which tell all but the model's words. Its spans trace its own functions,
//! and repeat a part of that.

use super::AGENT;
use super::rollout::{call_with, result_of};
use crate::agents::shapes::error_text;
use crate::agents::telemetry::{Memory, Telemetry};
use crate::agents::{ModelUsage, Part, Reading, Tokens};

const TOKEN_KEYS: [&str; 4] =
    ["input_token_count", "output_token_count", "cached_token_count", "cache_write_token_count"];

pub(super) fn read<'a>(record: &Telemetry<'a>, memory: &mut Memory) -> Option<Reading<'a>> {
    if record.is_span() {
        let is_own = record.field("code.module.name")?.starts_with("codex_");
        return is_own.then(|| record.reading(&AGENT, Vec::new()));
    }
    let kind = record.event_name().strip_prefix("codex.")?;
    let record = &record.with_long(match kind {
        "user_prompt" => &["prompt"],
        "tool_result" => &["arguments", "output"],
        _ => &["error.message"],
    });
    let turn = &mut memory.turn;
    let is_request = matches!(kind, "api_request" | "sse_event") || kind.starts_with("websocket_");
    let parts = match (kind, record.text(&["error.message"])) {
        // It does not say whether it will try again.
        (_, Some(error)) if is_request => {
            turn.answer(record.end, Some(&error));
            vec![Part::Error { text: error_text(&error) }]
        }
        ("conversation_starts", _) => vec![Part::Session { model: record.text(&["model"]) }],
        ("user_prompt", _) => {
            turn.start(record.end);
            let text = record.text(&["prompt"]).filter(|text| text.as_written() != b"[REDACTED]");
            vec![Part::Prompt { text: text.unwrap_or_default() }]
        }
        ("api_request" | "websocket_request", _) => {
            turn.work(record.end);
            Vec::new()
        }
        ("sse_event", _) => {
            let tokens = Tokens::of_counts(TOKEN_KEYS.map(|key| record.count(key))).less_cached();
            if tokens.output > 0 {
                turn.answer(record.end, None);
            }
            let usage = ModelUsage::named(record.text(&["model"]), tokens, None);
            Vec::from_iter(usage.map(|usage| Part::Usage {
                key: record.key,
                is_final: true,
                usage,
            }))
        }
        ("tool_decision", _) => {
            turn.open_call(record.field("call_id"));
            Vec::new()
        }
        ("tool_result", _) => {
            turn.close_call(record.field("call_id"), record.end);
            call(record).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    Some(record.reading(&AGENT, parts))
}

/// A command that fails is a success of the tool.
fn call<'a>(record: &Telemetry<'a>) -> Option<Vec<Part<'a>>> {
    let id = record.text(&["call_id"])?;
    let arguments = record.json(&["arguments"]);
    let free_text = record.text(&["arguments"]).filter(|_| !arguments.is_object());
    let mut parts = call_with(id.clone(), record.tool_name("tool_name")?, arguments, free_text);
    let output = record.text(&["output"]).unwrap_or_default();
    let (failed, text) = result_of(&output.decode(usize::MAX));
    parts.push(Part::result(id, failed || record.field("success") == Some("false"), text));
    Some(parts)
}
