//! Cursor's CLI: `--output-format stream-json`. Its start, messages and result are shaped like Claude
//! Code's, and its calls are its own.

mod pieces;

use super::claude::lines as claude;
use super::shapes::{arguments_key, is_failing_status, main_input, time};
use super::{Agent, Change, Channel, ModelUsage, Part, Reading, SourceContext, Tokens, Totals};
use crate::json::{Json, Text};

pub(super) static AGENT: Agent = Agent {
    name: "cursor",
    pieces: Some(&pieces::FORMAT),
    input_keys: &[("pattern", "globPattern")],
    read,
    ..Agent::DEFAULT
};

const USAGE: [&str; 4] = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];

fn read<'a>(kind: &[u8], line: Json<'a>, context: &mut SourceContext) -> Option<Reading<'a>> {
    let has = |key| line.get(key).is_given();
    let is_known = context.agent.is_some_and(|agent| agent.name == AGENT.name);
    let is_ours = match kind {
        b"tool_call" => has("tool_call"),
        b"thinking" => has("subtype") && has("session_id"),
        b"system" => has("apiKeySource") && !has("tools") && !has("uuid"),
        b"assistant" | b"result" => {
            (is_known || has("timestamp_ms") || has("request_id")) && !has("uuid")
        }
        b"user" => is_known && !has("uuid"),
        _ => false,
    };
    if !is_ours {
        return None;
    }
    let mut reading = match kind {
        b"tool_call" => Reading::new(&AGENT, Channel::Stdout, tool_call(line)?),
        b"thinking" => Reading::new(&AGENT, Channel::Stdout, Vec::new()),
        _ => claude::read(kind, line, context)?,
    };
    reading.parts.retain_mut(|part| match part {
        // With `--stream-partial-output` a message comes in pieces, and then again whole.
        Part::Message { delta, .. } => {
            *delta = pieces::is_partial(line);
            let is_repeat = !*delta && context.spoke_in_pieces == Some(true);
            context.spoke_in_pieces = Some(*delta);
            !is_repeat
        }
        // A result's text is all of the turn's messages again.
        Part::End { failed, text } => {
            if context.spoke_in_pieces.take().is_some() && !*failed {
                *text = Text::default();
            }
            true
        }
        Part::Totals(totals) => {
            let usage =
                ModelUsage::new(line.get("model"), Tokens::of(line.get("usage"), USAGE), None);
            *totals = Totals { turn: Vec::from_iter(usage), ..Totals::default() };
            true
        }
        _ => true,
    });
    Some(Reading {
        session: line.get("session_id").text(),
        time: time(line.get("timestamp_ms")),
        ..reading
    })
}

/// A call is an object with one member, such as `shellToolCall`.
fn tool_call(line: Json<'_>) -> Option<Vec<Part<'_>>> {
    let id = line.get("call_id").text()?;
    let (key, call) = line.get("tool_call").members().find(|(_, call)| call.is_object())?;
    let args = call.get("args").or(|| call.get("arguments"));
    let name = match call.get("name").text() {
        Some(name) => name.decode(128),
        None => key.text()?.decode(128).trim_end_matches("ToolCall").to_owned().into(),
    };
    let path = args.get("path").text().filter(|_| matches!(&*name, "edit" | "write" | "delete"));
    // A command's arguments also hold the call's own id.
    let arguments = arguments_key(args.get("command").or(|| args));
    let (input, arguments_json) = (main_input(args), args.source());
    let mut parts = vec![Part::ToolCall { id: id.clone(), name, input, arguments, arguments_json }];
    if line.get("subtype").word() == b"completed" {
        let result = call.get("result");
        let outcome =
            result.members().map(|(_, it)| it).find(|it| it.is_object()).unwrap_or(result);
        let change = Change {
            new: args.get("fileText").text(),
            patch: outcome.get("diffString").text(),
            old: None,
        };
        parts.extend(path.map(|path| Part::FileEdit { id: id.clone(), path, change }));
        let failed =
            !result.get("success").is_given() || is_failing_status(outcome.get("exitCode"));
        let keys =
            ["interleavedOutput", "stderr", "stdout", "content", "errorMessage", "error", "reason"];
        let text = keys.iter().find_map(|key| outcome.get(key).text()).unwrap_or_default();
        parts.push(Part::result(id, failed, text));
    }
    Some(parts)
}
