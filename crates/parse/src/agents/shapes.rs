//! Shapes of JSON that several agents share.

use std::borrow::Cow;
use std::time::Duration;

use tailspool_common::key_of;
use tailspool_journal::Micros;

use super::{AGENTS, Change, Part};
use crate::failure::without_json;
use crate::json::{Json, Text};

pub(super) const MAX_NAME_BYTES: usize = 256;
const MAX_VALUE_BYTES: usize = 200;
const MAX_ERROR_BYTES: usize = 8192;

pub(super) fn tool_name(name: Json<'_>) -> Option<Cow<'_, str>> {
    Some(name.text()?.decode(MAX_NAME_BYTES))
}

/// Agents put the server before a tool's name: `mcp__docs__search`, `mcp_docs_search`, `docs__search`.
pub fn is_alias(agents: &str, servers: &str) -> bool {
    agents.strip_suffix(servers).is_some_and(|prefix| {
        let is_joined_singly = prefix.starts_with("mcp_") && !prefix.starts_with("mcp__");
        prefix.is_empty() || prefix.ends_with(if is_joined_singly { "_" } else { "__" })
    })
}

/// What says most about a call: one of the usual members, or else the simple ones as `key=value`.
pub(super) fn main_input(input: Json<'_>) -> Text<'_> {
    const KEYS: [&str; 8] =
        ["command", "file_path", "pattern", "url", "query", "path", "description", "prompt"];
    // Every agent's, since others print the same formats with tools of their own.
    let own = AGENTS.iter().flat_map(|agent| agent.input_keys);
    let mut keys = KEYS.iter().flat_map(|usual| {
        let alike = own.clone().filter(move |(key, _)| key == usual);
        [usual].into_iter().chain(alike.map(|(_, key)| key))
    });
    let of_key =
        |key: &&str| Some(input.get(key)).and_then(|it| it.text().or_else(|| command_line(it)));
    input.text().or_else(|| keys.find_map(of_key)).unwrap_or_else(|| {
        let pair = |(key, value): (Json<'_>, Json<'_>)| {
            let value = match value.text() {
                Some(text) => text.decode(MAX_VALUE_BYTES).into_owned(),
                None if value.is_array() || value.is_object() => "…".into(),
                None => value.source().decode(MAX_VALUE_BYTES).into_owned(),
            };
            format!("{}={value}", key.string())
        };
        Vec::from_iter(input.members().take(8).map(pair)).join(" ").into()
    })
}

/// Equal for calls that do the same, whatever the model says of them.
pub(super) fn arguments_key(input: Json<'_>) -> Option<u64> {
    if !input.is_object() {
        return Some(key_of(input.raw()));
    }
    let is_remark = |key: Json<'_>| matches!(key.word(), b"description" | b"justification");
    let is_command = input.get("command").or(|| input.get("cmd")).is_given();
    let members = input.members().filter(|(key, _)| !(is_command && is_remark(*key)));
    Some(members.fold(0, |all, (key, value)| all ^ key_of((key.raw(), value.raw()))))
}

/// For a call whose result is not told, so that polling is not taken for a loop.
pub(super) fn without_arguments(parts: &mut [Part<'_>]) {
    if let [Part::ToolCall { arguments, .. }, ..] = parts {
        *arguments = None;
    }
}

/// A result whose content is a string or a list of blocks.
pub(super) fn result_of_blocks<'a>(id: Text<'a>, failed: bool, content: Json<'a>) -> Part<'a> {
    Part::ToolResult { id, failed, text: all_text(content), attachments: other_blocks(content) }
}

/// A key of all the blocks but the first that has text.
pub(super) fn other_blocks(content: Json<'_>) -> u64 {
    let first = content.elements().position(|block| block.get("text").text().is_some());
    let others = content.elements().enumerate().filter(|(nth, _)| Some(*nth) != first);
    others.fold(0, |all, (_, block)| key_of((all, block.raw())))
}

/// A command that is given as a list of words. Of `bash -c SCRIPT`, the script.
fn command_line(words: Json<'_>) -> Option<Text<'_>> {
    match Vec::from_iter(words.elements().take(64))[..] {
        [] => None,
        [_, flag, script] if matches!(flag.word(), b"-c" | b"-lc") => script.text(),
        ref words => Some(Vec::from_iter(words.iter().map(|word| word.string())).join(" ").into()),
    }
}

/// A string, or the first text in a list of blocks.
pub(super) fn first_text(content: Json<'_>) -> Text<'_> {
    let in_blocks = || content.elements().find_map(|block| block.get("text").text());
    content.text().or_else(in_blocks).unwrap_or_default()
}

/// A string, or all the texts in a list of blocks, each from a new line.
pub(super) fn all_text(content: Json<'_>) -> Text<'_> {
    let texts = || content.elements().filter_map(|block| block.get("text").text());
    if texts().nth(1).is_none() {
        return first_text(content);
    }
    Vec::from_iter(texts().map(|text| text.decode(usize::MAX))).join("\n").into()
}

/// An error's text, with the message of an API's JSON in place of that JSON.
pub(super) fn error_text(text: &Text<'_>) -> Text<'static> {
    without_json(&text.decode(MAX_ERROR_BYTES)).into()
}

/// RFC 3339, or milliseconds since 1970.
pub(super) fn time(value: Json<'_>) -> Option<Micros> {
    match value.word() {
        [] => value.number::<Micros>()?.checked_mul(1000),
        word => Some(str::from_utf8(word).ok()?.parse::<jiff::Timestamp>().ok()?.as_microsecond()),
    }
}

pub(super) fn milliseconds(value: Json<'_>) -> Option<Duration> {
    Duration::try_from_secs_f64(value.number::<f64>()? / 1000.0).ok()
}

pub(super) fn is_failing_status(code: Json<'_>) -> bool {
    code.number::<i64>().is_some_and(|code| code != 0)
}

/// Whether the last `label` in a tool's output is followed by a status other than 0.
pub(super) fn states_failure(output: &[u8], label: &str) -> bool {
    let after =
        memchr::memmem::rfind(output, label.as_bytes()).map(|at| &output[at + label.len()..]);
    matches!(after, Some([b'1'..=b'9' | b'-', ..]))
}

/// A call, and what it changes in the file at `path`.
pub(super) fn call_parts<'a>(
    id: &Text<'a>,
    name: Cow<'a, str>,
    input: Json<'a>,
    path: Json<'a>,
    changes: impl IntoIterator<Item = Change<'a>>,
) -> Vec<Part<'a>> {
    let edit = |change| Some(Part::FileEdit { id: id.clone(), path: path.text()?, change });
    let arguments = arguments_key(input);
    let (input, arguments_json) = (main_input(input), input.source());
    let call = Part::ToolCall { id: id.clone(), name, input, arguments, arguments_json };
    [call].into_iter().chain(changes.into_iter().filter_map(edit)).collect()
}

/// The edits of a text that holds a patch in the format of `apply_patch`.
pub(super) fn patch_edits<'a>(id: &Text<'a>, input: &Text<'_>) -> Vec<Part<'a>> {
    const HEADINGS: [&str; 3] = ["Add File: ", "Update File: ", "Delete File: "];
    if memchr::memmem::find(input.as_written(), b"*** Begin Patch").is_none() {
        return Vec::new();
    }
    let edit = |section: &str| {
        let section = HEADINGS.iter().find_map(|heading| section.strip_prefix(heading))?;
        let (path, patch) = section.split_once('\n').unwrap_or((section, ""));
        let change = Change { patch: Some(patch.to_owned().into()), ..Change::default() };
        Some(Part::FileEdit { id: id.clone(), path: path.trim().to_owned().into(), change })
    };
    input.decode(usize::MAX).split("\n*** ").filter_map(edit).collect()
}

/// Whether JSON that no agent's reader knows still tells of a model's answers, calls or tokens.
pub(super) fn is_agent_like(line: Json<'_>) -> bool {
    const CALL_KEYS: [&[u8]; 7] = [
        b"tool_calls",
        b"toolCalls",
        b"tool_call_id",
        b"toolCallId",
        b"tool_use_id",
        b"tool_name",
        b"toolName",
    ];
    let tells = |object: Json<'_>| {
        object.members().any(|(key, value)| match key.word() {
            b"role" => matches!(value.word(), b"assistant" | b"model" | b"tool"),
            b"type" => {
                [&b"tool_"[..], b"tool."].iter().any(|start| value.word().starts_with(start))
            }
            b"usage" => value.members().any(|(key, _)| key.word().ends_with(b"okens")),
            key => CALL_KEYS.contains(&key),
        })
    };
    tells(line) || line.entries().any(|(_, inner)| tells(inner))
}
