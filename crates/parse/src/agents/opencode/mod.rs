//! OpenCode: `run --format json`, and the lines that stand for the rows of its database. Both hold the
//! parts of its messages, under the same ids.

mod sessions;

use tailspool_common::key_of;

use super::shapes::{call_parts, is_failing_status, patch_edits, time, tool_name};
use super::{Agent, Change, Channel, ModelUsage, Part, Reading, SourceContext, Tokens};
use crate::failure::{cause, error_message};
use crate::json::{Json, Text};

pub(super) static AGENT: Agent = Agent {
    name: "opencode",
    input_keys: &[("file_path", "filePath")],
    narrates: true,
    sessions: Some(&sessions::SESSIONS),
    error_texts: &[(&cause::INVALID_API_KEY, r"statusCode: 401")],
    read,
    ..Agent::DEFAULT
};

fn read<'a>(kind: &[u8], line: Json<'a>, _: &mut SourceContext) -> Option<Reading<'a>> {
    let session = line.get("sessionID");
    // Recordings by other tools have the bare part, with its message's members beside its own.
    let is_bare = line.get("_role").is_string();
    let is_wrapped = session.is_string() && line.get("timestamp").is_given();
    if !is_bare && !is_wrapped {
        return None;
    }
    let part = if is_bare { line } else { line.get("part") };
    let message = line.get("message");
    let parts = match kind {
        b"session" => vec![Part::Session { model: None }],
        b"error" => {
            let error = line.get("error");
            let text = error_message(error).unwrap_or_else(|| error.get("name").string().into());
            vec![Part::End { failed: true, text: text.into() }]
        }
        _ => of_part(part, message.get("role").or(|| line.get("_role")).word() == b"user"),
    };
    let call = part.get("state").get("time");
    let is_stored = is_bare || matches!(kind, b"session" | b"part");
    Some(Reading {
        id: part.get("id").text(),
        session: session.text(),
        cwd: line.get("session").get("directory").or(|| line.get("_cwd")).text(),
        model: message.get("modelID").or(|| line.get("_model")).text(),
        time: time(call.get("end").or(|| line.get("timestamp")).or(|| line.get("_ts"))),
        call_time: time(call.get("start")),
        subagent: line.get("parentSessionID").is_given(),
        ..Reading::new(
            &AGENT,
            if is_stored { Channel::SessionFile } else { Channel::Stdout },
            parts,
        )
    })
}

fn of_part(part: Json<'_>, is_users: bool) -> Vec<Part<'_>> {
    let text = part.get("text").text().filter(|_| !part.get("synthetic").is_true());
    match part.get("type").word() {
        b"text" if is_users => {
            Vec::from_iter(text.map(|text| Part::Prompt { text: unquoted(text) }))
        }
        b"text" => Vec::from_iter(text.map(|text| Part::Message { text, delta: false })),
        b"reasoning" => Vec::from_iter(text.map(|text| Part::Thinking { text })),
        b"tool" => tool(part).unwrap_or_default(),
        b"step-finish" => {
            let counts = part.get("tokens");
            let tokens = Tokens::of(counts, ["input", "output", "", ""])
                .plus(Tokens::of(counts, ["", "reasoning", "", ""]))
                .plus(Tokens::of(counts.get("cache"), ["", "", "read", "write"]));
            let key = key_of(part.get("id").or(|| part).raw());
            let usage = ModelUsage::new(part.get("modelID"), tokens, part.get("cost").number());
            let end = (part.get("reason").word() == b"stop")
                .then(|| Part::End { failed: false, text: Text::default() });
            usage
                .map(|usage| Part::Usage { key, is_final: true, usage })
                .into_iter()
                .chain(end)
                .collect()
        }
        _ => Vec::new(),
    }
}

/// `opencode run` puts an argument that has spaces in quotes.
fn unquoted(text: Text<'_>) -> Text<'_> {
    let whole = text.decode(usize::MAX);
    let inner = whole.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner
        .filter(|it| !it.replace("\\\"", "").contains('"'))
        .map_or(text, |it| it.replace("\\\"", "\"").into())
}

fn tool(part: Json<'_>) -> Option<Vec<Part<'_>>> {
    // A provider's id for a call need not be unique.
    let id = part.get("id").or(|| part.get("callID")).text()?;
    let state = part.get("state");
    let input = state.get("input");
    let status = state.get("status").word();
    if status == b"pending" {
        return None;
    }
    let name = tool_name(part.get("tool"))?;
    let change = match &*name {
        "edit" => Some(Change::replacing(input.get("oldString"), input.get("newString"))),
        "write" => Some(Change::writing(input.get("content"))),
        _ => None,
    };
    let mut parts = call_parts(&id, name, input, input.get("filePath"), change);
    parts.extend(patch_edits(&id, &input.get("patchText").text().unwrap_or_default()));
    if matches!(status, b"completed" | b"error") {
        let failed = status == b"error" || is_failing_status(state.get("metadata").get("exit"));
        let text = state.get("error").or(|| state.get("output")).text().unwrap_or_default();
        let attachments = key_of(state.get("attachments").raw());
        parts.push(Part::ToolResult { id, failed, text, attachments });
    }
    Some(parts)
}
