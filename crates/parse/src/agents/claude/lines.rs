//! `--output-format stream-json` and `json`, and the lines of a transcript, which hold the same
//! messages under keys in camel case. Most of a transcript is bookkeeping.

use std::borrow::Cow;

use super::{AGENT, signals, usage};
use crate::agents::shapes::{
    all_text, call_parts, error_text, main_input, other_blocks, time, tool_name,
};
use crate::agents::{Change, Channel, Part, Reading, SourceContext};
use crate::failure::error_message;
use crate::json::{Json, Text};

/// The kinds of bookkeeping that may name no session.
const BOOKKEEPING: [&[u8]; 6] = [
    b"file-history-snapshot",
    b"progress",
    b"attachment",
    b"queue-operation",
    b"stream_event",
    b"rate_limit_event",
];
/// How the CLI's own notes start, which it stores as the user's.
const NOTES: [&str; 6] = [
    "<local-command-",
    "<bash-std",
    "<task-notification>",
    "<system-reminder>",
    "<user-prompt-submit-hook>",
    "<ide_",
];
/// The model of the messages that the CLI makes up.
const SYNTHETIC: &[u8] = b"<synthetic>";

pub fn read<'a>(kind: &[u8], line: Json<'a>, context: &mut SourceContext) -> Option<Reading<'a>> {
    // A program on the SDK may print the API's events bare, and then most of its lines are these.
    let is_piece = kind == b"content_block_delta" && line.get("delta").is_object();
    if is_piece && context.agent.is_some_and(|it| it.name == AGENT.name) {
        return Some(Reading::new(&AGENT, Channel::SessionFile, Vec::new()));
    }
    let printed_session = line.get("session_id");
    let session = printed_session.or(|| line.get("sessionId"));
    let channel = if printed_session.is_given() { Channel::Stdout } else { Channel::SessionFile };
    // Older transcripts hold a subagent's lines inside lines of progress.
    let inner =
        (kind == b"progress").then(|| line.get("data").get("message")).filter(|it| it.is_object());
    let (kind, own) = inner.map_or((kind, line), |inner| (inner.get("type").word(), inner));
    let mut model = None;
    let parts = match kind {
        b"assistant" => {
            model =
                own.get("message").get("model").text().filter(|it| it.as_written() != SYNTHETIC);
            answer(own, channel)?
        }
        b"user" => user(own)?,
        b"result" if line.get("subtype").is_string() || line.get("is_error").is_given() => {
            result(line)
        }
        b"cost-state" => vec![usage::totals(line, line.get("totalCostUSD"))],
        b"system" if line.get("subtype").word() == b"init" => {
            model = line.get("model").text();
            vec![Part::Session { model: model.clone() }]
        }
        b"system" if line.get("subtype").is_string() => Vec::from_iter(system(line)),
        // An answer of a kind that we do not know must not pass for bookkeeping.
        _ if own.get("message").get("usage").is_given() => return None,
        _ if BOOKKEEPING.contains(&kind) || line.get("leafUuid").is_given() => Vec::new(),
        [_, ..]
            if line.get("sessionId").is_given()
                || session.is_given() && line.get("uuid").is_given() =>
        {
            Vec::new()
        }
        _ => return None,
    };
    let parts = if line.get("forkedFrom").is_given() { Vec::new() } else { parts };
    let subagent = inner.is_some()
        || line.get("parent_tool_use_id").is_given()
        || line.get("isSidechain").is_true();
    let subagent_id = || {
        let own_id = line.get("agent_id").or(|| line.get("agentId"));
        let in_progress = line.get("data").get("agentId").or(|| line.get("parentToolUseID"));
        own_id.or(|| in_progress).or(|| line.get("parent_tool_use_id")).text()
    };
    let is_stored_answer = kind == b"assistant" && channel == Channel::SessionFile;
    Some(Reading {
        id: own.get("uuid").text(),
        subagent_id: subagent.then(subagent_id).flatten(),
        result: is_stored_answer.then(|| signals::result_in_transcript(own, &parts)).flatten(),
        wait: signals::wait(kind, line),
        quota: (kind == b"rate_limit_event").then(|| signals::quota(line)),
        session: session.text(),
        cwd: line.get("cwd").text(),
        model: model.filter(|_| !subagent),
        time: if parts.is_empty() { None } else { time(own.get("timestamp")) },
        subagent,
        ..Reading::new(&AGENT, channel, parts)
    })
}

fn answer(line: Json<'_>, channel: Channel) -> Option<Vec<Part<'_>>> {
    let message = line.get("message");
    let content = message.get("content");
    // The CLI words a failed request as a message of the model's.
    let is_error = line.get("error").is_given() || line.get("isApiErrorMessage").is_true();
    let is_placeholder = message.get("model").word() == SYNTHETIC;
    let said = |text| match is_error {
        true => Some(Part::Error { text: error_text(&text) }),
        false => (!is_placeholder).then_some(Part::Message { text, delta: false }),
    };
    let mut parts = Vec::from_iter(content.text().and_then(said));
    let mut is_known = content.is_string();
    for block in content.elements() {
        match block.get("type").word() {
            b"text" => parts.extend(block.get("text").text().and_then(said)),
            b"thinking" | b"redacted_thinking" => {
                parts.extend(block.get("thinking").text().map(|text| Part::Thinking { text }));
            }
            b"tool_use" | b"server_tool_use" | b"mcp_tool_use" => {
                let Some(()) = tool_use(block, &mut parts) else { continue };
            }
            kind if kind.ends_with(b"tool_result") => parts.extend(tool_result(block)),
            _ => continue,
        }
        is_known = true;
    }
    parts.extend(usage::of_answer(line, channel));
    (is_known || message.get("usage").is_given()).then_some(parts)
}

fn user(line: Json<'_>) -> Option<Vec<Part<'_>>> {
    let content = Some(line.get("message").get("content")).filter(|content| content.is_given())?;
    let is_made_up =
        ["isMeta", "isSynthetic", "isCompactSummary"].iter().any(|key| line.get(key).is_true());
    let typed = |text: Option<_>| prompt(text.filter(|_| !is_made_up)?);
    let of_block = |block| match Json::get(block, "type").word() {
        b"text" => typed(block.get("text").text()),
        kind if kind.ends_with(b"tool_result") => tool_result(block),
        _ => None,
    };
    Some(typed(content.text()).into_iter().chain(content.elements().filter_map(of_block)).collect())
}

fn prompt(text: Text<'_>) -> Option<Part<'_>> {
    let starts = |start: &&str| text.as_written().starts_with(start.as_bytes());
    if NOTES.iter().any(starts) {
        return None;
    } else if starts(&"[Request interrupted") {
        return Some(Part::Warning { text });
    } else if !["<command-", "<bash-input>"].iter().any(starts) {
        return Some(Part::Prompt { text });
    }
    let whole = text.decode(usize::MAX);
    let tag = |name: &str| {
        Some(whole.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0)
    };
    let typed = match tag("command-name") {
        Some(name) => format!("{name} {}", tag("command-args").unwrap_or_default()),
        None => format!("! {}", tag("bash-input")?),
    };
    Some(Part::Prompt { text: typed.trim_end().to_owned().into() })
}

fn tool_use<'a>(block: Json<'a>, parts: &mut Vec<Part<'a>>) -> Option<()> {
    let id = block.get("id").text()?;
    parts.extend(tool_call(&id, tool_name(block.get("name"))?, block.get("input")));
    Some(())
}

pub(super) fn tool_call<'a>(id: &Text<'a>, name: Cow<'a, str>, input: Json<'a>) -> Vec<Part<'a>> {
    let replacing =
        |edit: Json<'a>| Change::replacing(edit.get("old_string"), edit.get("new_string"));
    let writing = |key| Change::writing(input.get(key));
    let changes = match &*name {
        "Edit" => vec![replacing(input)],
        "MultiEdit" if input.get("edits").is_array() => {
            input.get("edits").elements().map(replacing).collect()
        }
        "MultiEdit" | "Write" => vec![writing("content")],
        "NotebookEdit" => vec![writing("new_source")],
        _ => Vec::new(),
    };
    call_parts(id, name, input, input.get("file_path").or(|| input.get("notebook_path")), changes)
}

fn tool_result(block: Json<'_>) -> Option<Part<'_>> {
    let mut text = all_text(block.get("content"));
    if text.as_written().starts_with(b"<tool_use_error>") {
        let tagged = text.decode(usize::MAX);
        text = tagged.replace("<tool_use_error>", "").replace("</tool_use_error>", "").into();
    }
    let failed = block.get("is_error").is_true();
    let attachments = other_blocks(block.get("content"));
    Some(Part::ToolResult { id: block.get("tool_use_id").text()?, failed, text, attachments })
}

fn system(line: Json<'_>) -> Option<Part<'_>> {
    let error = line.get("error");
    match line.get("subtype").word() {
        b"api_retry" => Some(Part::Warning { text: error.text()? }),
        b"api_error" => {
            let status = error.get("status").number::<u64>().map(|status| format!("{status} "));
            let message = error_message(error).unwrap_or_else(|| "The API did not answer".into());
            let status = status.filter(|status| !message.starts_with(status)).unwrap_or_default();
            Some(Part::Error { text: error_text(&(status + &message).into()) })
        }
        _ => None,
    }
}

fn result(line: Json<'_>) -> Vec<Part<'_>> {
    let failed = line.get("is_error").is_true() || line.get("subtype").word().starts_with(b"error");
    let text = match (failed, line.get("result").text()) {
        (false, text) => text,
        (true, text) => {
            let cause =
                || line.get("errors").elements().chain([line.get("subtype")]).find_map(Json::text);
            text.or_else(cause).map(|text| error_text(&text))
        }
    };
    let end = Part::End { failed, text: text.unwrap_or_default() };
    let totals = usage::totals(line, line.get("total_cost_usd"));
    denials(line.get("permission_denials")).into_iter().chain([end, totals]).collect()
}

fn denials(denied: Json<'_>) -> Option<Part<'static>> {
    let count = Some(denied.elements().count() as u64).filter(|&count| count > 0)?;
    let describe = |call: Json<'_>| {
        format!(
            "{} {}",
            call.get("tool_name").string(),
            main_input(call.get("tool_input")).decode(60)
        )
    };
    let calls = Vec::from_iter(denied.elements().take(8).map(describe)).join("; ");
    let text =
        format!("Permission was denied for {}: {calls}", tailspool_common::counted(count, "call"));
    Some(Part::Warning { text: text.into() })
}
