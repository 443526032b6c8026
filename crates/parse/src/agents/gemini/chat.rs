//! A session's file. A message is written again under its id whenever one of its calls moves on.
//! Records such as `$set` and `$rewindTo` only rearrange what was done, and undo no call and no cost.

use tailspool_common::key_of;

use super::{AGENT, command_failed, tool_call};
use crate::agents::shapes::{error_text, first_text, time};
use crate::agents::{Channel, ModelUsage, Part, Reading, SourceContext, Tokens};
use crate::json::Json;

pub(super) fn read<'a>(
    kind: &[u8],
    line: Json<'a>,
    context: &mut SourceContext,
) -> Option<Reading<'a>> {
    let mut reading = Reading::new(&AGENT, Channel::SessionFile, Vec::new());
    if kind.is_empty() {
        if line.get("projectHash").is_string() {
            context.subagent |= line.get("kind").word() == b"subagent";
            return Some(Reading { session: Some(line.get("sessionId").text()?), ..reading });
        }
        let (operation, _) = line.members().next()?;
        return matches!(operation.word(), b"$set" | b"$rewindTo" | b"$patch").then_some(reading);
    }
    let id = line.get("id").text().filter(|_| line.get("timestamp").is_string())?;
    let content = Some(line.get("content")).filter(|content| content.is_given())?;
    let text = Some(first_text(content)).filter(|text| !text.is_empty());
    match kind {
        b"user" => {
            let typed = text.filter(|text| !text.as_written().starts_with(b"<session_context>"));
            // The CLI's own word to the model, such as that it has seen a loop.
            reading.parts.extend(typed.map(
                |text| match text.as_written().starts_with(b"System: ") {
                    true => Part::Warning { text },
                    false => Part::Prompt { text },
                },
            ));
        }
        b"gemini" => {
            let thoughts =
                line.get("thoughts").elements().filter_map(|it| it.get("subject").text());
            reading.parts.extend(thoughts.map(|text| Part::Thinking { text }));
            reading.parts.extend(text.map(|text| Part::Message { text, delta: false }));
            reading.parts.extend(line.get("toolCalls").elements().filter_map(call).flatten());
            let usage = ModelUsage::new(line.get("model"), tokens(line.get("tokens")), None);
            reading.parts.extend(usage.map(|usage| Part::Usage {
                key: key_of(id.as_written()),
                is_final: true,
                usage,
            }));
        }
        b"error" => reading.parts.extend(text.map(|text| Part::Error { text: error_text(&text) })),
        b"warning" => reading.parts.extend(text.map(|text| Part::Warning { text })),
        b"info" => {}
        _ => return None,
    }
    Some(Reading { id: Some(id), time: time(line.get("timestamp")), ..reading })
}

fn call(call: Json<'_>) -> Option<Vec<Part<'_>>> {
    let id = call.get("id").text()?;
    let mut parts = tool_call(id.clone(), call.get("name"), call.get("args"))?;
    let status = call.get("status").word();
    if matches!(status, b"success" | b"error" | b"cancelled") {
        let result = call.get("result");
        let response =
            result.elements().next().unwrap_or(result).get("functionResponse").get("response");
        let output = response.get("output");
        let is_shell = call.get("name").word() == b"run_shell_command";
        let failed = status != b"success" || is_shell && command_failed(output);
        // The model's copy of a command's output has wrapping, even if it is empty.
        let shown = Some(call.get("resultDisplay")).filter(|it| it.is_string() && is_shell);
        let text = [response.get("error"), call.get("resultDisplay"), shown.unwrap_or(output)]
            .into_iter()
            .find_map(Json::text);
        // What a person is shown of a file that was read may be the same for any content.
        let attachments = if is_shell { 0 } else { key_of(output.raw()) };
        parts.push(Part::ToolResult { id, failed, text: text.unwrap_or_default(), attachments });
    }
    Some(parts)
}

fn tokens(counts: Json<'_>) -> Tokens {
    let more = Tokens::of(counts, ["tool", "thoughts", "", ""]);
    Tokens::of_inclusive(counts, ["input", "output", "cached", ""]).plus(more)
}
