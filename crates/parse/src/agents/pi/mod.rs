//! pi: `--mode json` and its session's file, which hold the same messages. On stdout each is also said
//! as it starts, as it grows, and at the end of its turn.

mod pieces;
pub(super) mod sessions;

use tailspool_common::key_of;

use super::shapes::{
    call_parts, error_text, first_text, is_failing_status, milliseconds, patch_edits,
    result_of_blocks, time, tool_name,
};
use super::{Agent, Change, Channel, ModelUsage, Part, Reading, SourceContext, Tokens};
use crate::json::{Json, Text};

pub(super) static AGENT: Agent = Agent {
    name: "pi",
    pieces: Some(&pieces::FORMAT),
    sessions: Some(&sessions::SESSIONS),
    read,
    ..Agent::DEFAULT
};

const BOOKKEEPING: [&[u8]; 12] = [
    b"agent_start",
    b"agent_end",
    b"turn_start",
    b"turn_end",
    b"message_update",
    b"tool_execution_start",
    b"tool_execution_update",
    b"tool_execution_end",
    b"model_change",
    b"thinking_level_change",
    b"compaction",
    b"auto_retry_end",
];

pub(super) fn read<'a>(
    kind: &[u8],
    line: Json<'a>,
    context: &mut SourceContext,
) -> Option<Reading<'a>> {
    let message = line.get("message");
    let is_message = message.get("role").is_string() && !message.get("id").is_given();
    let is_printed = kind == b"message_end" || kind.starts_with(b"tool_execution_");
    let channel = if is_printed { Channel::Stdout } else { Channel::SessionFile };
    let mut reading = Reading::new(&AGENT, channel, Vec::new());
    match kind {
        b"session" if line.get("cwd").is_string() => {
            reading.session = Some(line.get("id").text()?);
            reading.id = reading.session.clone();
            reading.cwd = line.get("cwd").text();
            reading.parts.push(Part::Session { model: None });
        }
        b"message" | b"message_end" if is_message => {
            // Only the file gives a message an id, but both have its time to the millisecond.
            let made = Some(message.get("timestamp")).filter(|time| time.is_given());
            reading.id = made.map(Json::source).or(line.get("id").text());
            reading.parts = of_message(message).unwrap_or_default();
            let calls = Vec::from_iter(reading.parts.iter().filter_map(|part| match part {
                Part::ToolCall { id, .. } => Some(key_of(id.as_written())),
                _ => None,
            }));
            if !calls.is_empty() {
                context.calls_in_message = calls;
            }
        }
        b"tool_execution_start" if is_untold(line, context) => {
            let parts = tool_call(line.get("toolCallId"), line.get("toolName"), line.get("args"));
            reading.parts = parts.unwrap_or_default();
        }
        b"tool_execution_end" => {
            reading.parts.extend(tool_result(line, line.get("result")));
        }
        b"auto_retry_start" => reading.wait = milliseconds(line.get("delayMs")),
        b"message_start" if is_message => {}
        _ if BOOKKEEPING.contains(&kind) => {}
        [_, ..] if !line.get("parentId").raw().is_empty() && line.get("id").word().len() == 8 => {}
        _ => return None,
    }
    Some(Reading { time: time(line.get("timestamp").or(|| message.get("timestamp"))), ..reading })
}

fn is_untold(progress: Json<'_>, context: &SourceContext) -> bool {
    !context.calls_in_message.contains(&key_of(progress.get("toolCallId").word()))
}

fn of_message(message: Json<'_>) -> Option<Vec<Part<'_>>> {
    let content = message.get("content");
    Some(match message.get("role").word() {
        b"user" => vec![Part::Prompt { text: first_text(content) }],
        b"bashExecution" => {
            vec![Part::Prompt { text: format!("! {}", message.get("command").string()).into() }]
        }
        b"toolResult" => vec![tool_result(message, message)?],
        b"assistant" => {
            let mut parts = Vec::from_iter(content.elements().filter_map(of_block).flatten());
            let usage = message.get("usage");
            let tokens = Tokens::of(usage, ["input", "output", "cacheRead", "cacheWrite"]);
            let key =
                key_of((message.get("timestamp").raw(), message.get("responseId").raw(), tokens));
            let usage = ModelUsage::new(
                message.get("model"),
                tokens,
                usage.get("cost").get("total").number(),
            );
            parts.extend(usage.map(|usage| Part::Usage { key, is_final: true, usage }));
            let error = error_text(&message.get("errorMessage").text().unwrap_or_default());
            parts.extend(match message.get("stopReason").word() {
                b"stop" => Some(Part::End { failed: false, text: Text::default() }),
                b"error" => Some(Part::End { failed: true, text: error }),
                b"aborted" if !error.is_empty() => Some(Part::Warning { text: error }),
                _ => None,
            });
            parts
        }
        _ => return None,
    })
}

fn of_block(block: Json<'_>) -> Option<Vec<Part<'_>>> {
    match block.get("type").word() {
        b"text" => Some(vec![Part::Message { text: block.get("text").text()?, delta: false }]),
        b"thinking" => Some(vec![Part::Thinking { text: block.get("thinking").text()? }]),
        b"toolCall" => tool_call(block.get("id"), block.get("name"), block.get("arguments")),
        _ => None,
    }
}

fn tool_result<'a>(call: Json<'a>, result: Json<'a>) -> Option<Part<'a>> {
    let failed =
        call.get("isError").is_true() || is_failing_status(result.get("details").get("exitCode"));
    Some(result_of_blocks(call.get("toolCallId").text()?, failed, result.get("content")))
}

fn tool_call<'a>(id: Json<'a>, name: Json<'a>, input: Json<'a>) -> Option<Vec<Part<'a>>> {
    let id = id.text()?;
    let name = tool_name(name)?;
    let replacing = |edit: Json<'a>| Change::replacing(edit.get("oldText"), edit.get("newText"));
    let changes = match &*name {
        "edit" if input.get("edits").is_array() => {
            input.get("edits").elements().map(replacing).collect()
        }
        "edit" => vec![replacing(input)],
        "write" => vec![Change::writing(input.get("content"))],
        _ => Vec::new(),
    };
    let mut parts =
        call_parts(&id, name, input, input.get("path").or(|| input.get("file_path")), changes);
    parts.extend(patch_edits(&id, &input.get("input").text().unwrap_or_default()));
    Some(parts)
}
