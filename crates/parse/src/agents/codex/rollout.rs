//! A session's file. It has the model's own items, and events that mostly say the same again. The
//! earliest files have bare items.

use std::borrow::Cow;

use tailspool_common::key_of;
use tailspool_journal::Micros;

use super::{AGENT, tokens};
use crate::agents::shapes::{
    all_text, arguments_key, error_text, first_text, is_failing_status, main_input, other_blocks,
    patch_edits, states_failure, time, tool_name,
};
use crate::agents::{Channel, ModelUsage, Part, Reading, SourceContext};
use crate::json::{Json, Text};

const SECOND: Micros = 1_000_000;
/// How a tool's output starts when the tool could not do its work.
const REFUSALS: [&str; 8] = [
    "apply_patch verification failed",
    "failed to parse function arguments",
    "exec command rejected",
    "exec_command failed",
    "write_stdin failed",
    "unsupported call",
    "aborted",
    "Script failed",
];

pub(super) fn read<'a>(
    kind: &[u8],
    line: Json<'a>,
    context: &mut SourceContext,
) -> Option<Reading<'a>> {
    let payload = line.get("payload");
    if !payload.is_object() {
        return bare_item(kind, line, context)
            .map(|parts| Reading::new(&AGENT, Channel::SessionFile, parts));
    }
    let written = Some(line.get("timestamp")).filter(|it| it.is_string() && !kind.is_empty())?;
    let mut reading =
        Reading { time: time(written), ..Reading::new(&AGENT, Channel::SessionFile, Vec::new()) };
    let is_answer =
        kind == b"response_item" && !matches!(payload.get("role").word(), b"user" | b"developer");
    context.is_unanswered &= !is_answer && kind != b"compacted";
    match kind {
        // A fork's own header is followed by its parent's, and by a copy of all its parent's lines.
        b"session_meta" if context.forked_at.is_some() => context.is_copying = true,
        b"session_meta" => {
            context.subagent |= payload.get("source").get("subagent").is_given();
            let has_parent = context.subagent || payload.get("forked_from_id").is_given();
            context.forked_at = time(payload.get("timestamp")).filter(|_| has_parent);
            reading.session = payload.get("id").text();
            reading.cwd = payload.get("cwd").text();
        }
        b"turn_context" => {
            reading.model = payload.get("model").text();
            reading.cwd = payload.get("cwd").text();
        }
        b"response_item" => reading.parts = item(payload, false).unwrap_or_default(),
        b"event_msg" => reading.parts.extend(event(payload, reading.time, context)),
        _ if is_known(context) || line.get("ordinal").is_given() || kind == b"compacted" => {}
        _ => return None,
    }
    Some(reading)
}

fn is_known(context: &SourceContext) -> bool {
    context.agent.is_some_and(|agent| agent.name == AGENT.name)
}

fn bare_item<'a>(kind: &[u8], line: Json<'a>, context: &SourceContext) -> Option<Vec<Part<'a>>> {
    match kind {
        b"" => (line.get("record_type").is_string()
            || line.get("instructions").is_string()
                && line.get("timestamp").is_string()
                && line.get("id").is_string())
        .then(Vec::new),
        b"function_call" | b"function_call_output" | b"local_shell_call" => item(line, true),
        b"message" | b"reasoning" if is_known(context) && !line.get("timestamp").is_given() => {
            item(line, true)
        }
        _ => None,
    }
}

fn event<'a>(
    event: Json<'a>,
    written: Option<Micros>,
    context: &mut SourceContext,
) -> Option<Part<'a>> {
    let item = event.get("item");
    match (event.get("type").word(), item.get("type").word()) {
        (b"task_started", _) => {
            context.is_unanswered = true;
            // A copied line is stamped anew, at once, but its turn keeps its start.
            let started = event
                .get("started_at")
                .number::<Micros>()
                .map(|start| start.saturating_add(1).saturating_mul(SECOND));
            let started = started.or(written.map(|time| time.saturating_sub(SECOND)));
            if !context.is_copying || started > context.forked_at {
                context.is_copying = false;
                context.forked_at = None;
            }
            None
        }
        (b"user_message", _) => Some(Part::Prompt { text: event.get("message").text()? }),
        (b"item_completed", b"UserMessage") => {
            Some(Part::Prompt { text: first_text(item.get("content")) })
        }
        (b"item_completed", b"McpToolCall") if item.get("status").word() == b"failed" => {
            let text = item.get("error").get("message").text().unwrap_or_default();
            Some(Part::result(item.get("id").text()?, true, text))
        }
        // A turn starts by repeating the last count, which may be a parent's or an earlier life's.
        (b"token_count", _) if context.is_unanswered => None,
        (b"token_count", _) => {
            let info = event.get("info");
            // A count is often said again, and its running total tells.
            let key = key_of((
                context.session.as_ref().map(Text::as_written),
                info.get("total_token_usage").raw(),
            ));
            let usage =
                ModelUsage::new(info.get("model"), tokens(info.get("last_token_usage")), None)?;
            Some(Part::Usage { key, is_final: true, usage })
        }
        (b"task_complete", _) => Some(match event.get("error").get("message").text() {
            Some(error) => Part::End { failed: true, text: error_text(&error) },
            None => Part::End { failed: false, text: Text::default() },
        }),
        (b"turn_aborted", _) => Some(Part::Warning {
            text: format!("The turn was {}", event.get("reason").string()).into(),
        }),
        (b"stream_error", _) => {
            Some(Part::Warning { text: error_text(&event.get("message").text()?) })
        }
        (b"error", _) => Some(Part::Error { text: error_text(&event.get("message").text()?) }),
        _ => None,
    }
}

/// Where there are events, they tell the user's own words from what Codex adds to them.
fn item(item: Json<'_>, with_prompts: bool) -> Option<Vec<Part<'_>>> {
    let kind = item.get("type").word();
    let id = || item.get("call_id").or(|| item.get("id")).text();
    let texts = |key| item.get(key).elements().filter_map(|block| block.get("text").text());
    Some(match (kind, item.get("role").word()) {
        (b"message", b"assistant") => {
            texts("content").map(|text| Part::Message { text, delta: false }).collect()
        }
        (b"message", b"user") if with_prompts => texts("content")
            .filter(|text| !text.as_written().starts_with(b"<"))
            .map(|text| Part::Prompt { text })
            .collect(),
        (b"reasoning", _) => texts("summary").map(|text| Part::Thinking { text }).collect(),
        (b"web_search_call", _) => {
            let id = id().unwrap_or_else(|| "search".to_owned().into());
            let call = Part::ToolCall {
                id: id.clone(),
                name: "web_search".into(),
                input: main_input(item.get("action")),
                arguments: None,
                arguments_json: item.get("action").source(),
            };
            vec![call, Part::result(id, item.get("status").word() == b"failed", Text::default())]
        }
        _ if kind.ends_with(b"_call") => call(id()?, item)?,
        _ if kind.ends_with(b"_output") => vec![output(id()?, item.get("output"))],
        _ => Vec::new(),
    })
}

fn call<'a>(id: Text<'a>, item: Json<'a>) -> Option<Vec<Part<'a>>> {
    let name = tool_name(item.get("name").or(|| item.get("type")))?;
    let arguments = item.get("arguments");
    // The arguments are JSON within a string.
    let decoded = arguments.string();
    let arguments =
        if arguments.is_string() { Json::unchecked(decoded.as_bytes()) } else { arguments };
    let arguments = arguments.or(|| item.get("input")).or(|| item.get("action"));
    Some(call_with(id, name, arguments, None))
}

/// `free_text` is the input of a tool that takes no JSON.
pub(super) fn call_with<'a>(
    id: Text<'a>,
    name: Cow<'a, str>,
    arguments: Json<'_>,
    free_text: Option<Text<'_>>,
) -> Vec<Part<'a>> {
    let input = arguments.get("input").text().or(free_text);
    let input = input.unwrap_or_else(|| main_input(arguments)).into_owned();
    let edits = patch_edits(&id, &input);
    let input = match edits.first() {
        Some(Part::FileEdit { path, .. }) => path.clone(),
        _ => input,
    };
    // A patch is often given to the shell.
    let name = if edits.is_empty() { name } else { "apply_patch".into() };
    let arguments_json = arguments.source().into_owned();
    let arguments = arguments_key(arguments);
    let call = Part::ToolCall { id, name, input, arguments, arguments_json };
    [call].into_iter().chain(edits).collect()
}

fn output<'a>(id: Text<'a>, output: Json<'a>) -> Part<'a> {
    let content = output.get("content").or(|| output);
    let (failed, text) = result_of(&all_text(content).decode(usize::MAX));
    Part::ToolResult { id, failed, text, attachments: other_blocks(content) }
}

/// Whether it failed, and its own words. A command's status is in a heading before its output, or
/// beside it in JSON.
pub(super) fn result_of(whole: &str) -> (bool, Text<'static>) {
    let json = Json::unchecked(whole.as_bytes());
    let (failed, text) = match (json.get("metadata").is_object(), whole.split_once("\nOutput:\n")) {
        (true, _) => {
            (is_failing_status(json.get("metadata").get("exit_code")), json.get("output").string())
        }
        (_, Some((heading, text))) => {
            // A patch that is given to the shell has a heading of its own.
            let inner =
                text.strip_prefix("Exit code: 0\n").and_then(|it| it.split_once("Output:\n"));
            let text = inner.map_or(text, |(_, text)| text);
            let labels = ["Process exited with code ", "Exit code: "];
            (labels.iter().any(|label| states_failure(heading.as_bytes(), label)), text.into())
        }
        _ => (false, whole.into()),
    };
    let failed = failed || REFUSALS.iter().any(|start| whole.starts_with(start));
    (failed, text.into_owned().into())
}
