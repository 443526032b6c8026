//! Copilot CLI: the `events.jsonl` of a session. An answer has only its output tokens; the rest comes
//! when the session shuts down, and runs on when it is resumed.

mod sessions;

use tailspool_common::key_of;

use super::shapes::{call_parts, error_text, patch_edits, states_failure, time, tool_name};
use super::{Agent, Change, Channel, ModelUsage, Part, Reading, SourceContext, Tokens, Totals};
use crate::json::Json;

pub(super) static AGENT: Agent = Agent {
    name: "copilot",
    sessions: Some(&sessions::SESSIONS),
    waiting_tools: &["read_bash", "read_agent"],
    read,
    ..Agent::DEFAULT
};

const FAMILIES: [&[u8]; 9] = [
    b"session.",
    b"user.",
    b"assistant.",
    b"tool.",
    b"system.",
    b"subagent.",
    b"permission.",
    b"hook.",
    b"abort",
];
const USAGE: [&str; 4] = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];

fn read<'a>(kind: &[u8], line: Json<'a>, _: &mut SourceContext) -> Option<Reading<'a>> {
    FAMILIES.iter().find(|family| kind.starts_with(family))?;
    let data = Some(line.get("data"))
        .filter(|data| data.is_object() && line.get("timestamp").is_string())?;
    let text = |key| data.get(key).text();
    let mut parts = Vec::new();
    match kind {
        b"session.start" | b"session.resume" => parts.push(Part::Session { model: None }),
        b"user.message" => parts.extend(text("content").map(|text| Part::Prompt { text })),
        b"assistant.message" => {
            parts.extend(text("reasoningText").map(|text| Part::Thinking { text }));
            parts.extend(text("content").map(|text| Part::Message { text, delta: false }));
            let key = key_of(data.get("messageId").or(|| line).raw());
            let usage = ModelUsage::new(data.get("model"), Tokens::of(data, USAGE), None);
            parts.extend(usage.map(|usage| Part::Usage { key, is_final: false, usage }));
        }
        b"tool.execution_start" => parts = tool_call(data)?,
        b"tool.execution_complete" => {
            let output = data.get("result").get("content");
            let failed =
                !data.get("success").is_true() || states_failure(output.word(), "with exit code ");
            let output = data.get("error").get("message").or(|| output).text().unwrap_or_default();
            parts.push(Part::result(text("toolCallId")?, failed, output));
        }
        b"session.error" => {
            parts.extend(text("message").map(|text| Part::Error { text: error_text(&text) }))
        }
        b"session.warning" => parts.extend(text("message").map(|text| Part::Warning { text })),
        b"session.shutdown" => {
            let of_model = |(model, it): (_, Json<'a>)| {
                ModelUsage::new(model, Tokens::of_inclusive(it.get("usage"), USAGE), None)
            };
            let running = data.get("modelMetrics").members().filter_map(of_model).collect();
            parts.push(Part::Totals(Totals { running, ..Totals::default() }));
        }
        _ => {}
    }
    let subagent_id = line.get("agentId").or(|| data.get("parentToolCallId"));
    Some(Reading {
        id: line.get("id").text(),
        session: text("sessionId"),
        cwd: data.get("context").get("cwd").text(),
        time: time(line.get("timestamp")),
        subagent: subagent_id.is_given(),
        subagent_id: subagent_id.text(),
        ..Reading::new(&AGENT, Channel::SessionFile, parts)
    })
}

fn tool_call(data: Json<'_>) -> Option<Vec<Part<'_>>> {
    let id = data.get("toolCallId").text()?;
    let name = tool_name(data.get("toolName"))?;
    let input = data.get("arguments");
    let change = match &*name {
        "edit" => Some(Change::replacing(input.get("old_str"), input.get("new_str"))),
        "create" => Some(Change::writing(input.get("file_text"))),
        _ => None,
    };
    let mut parts = call_parts(&id, name, input, input.get("path"), change);
    parts.extend(patch_edits(&id, &input.text().unwrap_or_default()));
    Some(parts)
}
