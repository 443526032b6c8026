//! `--mode json`: each piece comes with two drafts of the whole message, which may be ahead of it. A
//! tool's output grows in drafts too.

use tailspool_common::key_of;

use crate::agents::pieces::{Format, Streamed};
use crate::json::Json;

pub(super) static FORMAT: Format = Format {
    hints: &["delta", "\"partial", r#"message":{"role":"assistant""#],
    may_stream: |kind, _| {
        matches!(kind, b"message_start" | b"message_update" | b"tool_execution_update")
    },
    read,
    printed: None,
};

const MAX_DEPTH: usize = 16;

fn read<'a>(kind: &[u8], line: Json<'a>) -> Option<Streamed<'a>> {
    let mut streamed = Streamed::default();
    match kind {
        b"message_update" => {
            let event = line.get("assistantMessageEvent");
            let step = event.get("type").word();
            streamed.text_id = key_of(("pi", event.get("contentIndex").raw()));
            streamed.piece = Some(event.get("delta")).filter(|piece| piece.is_string());
            streamed.ends = step.ends_with(b"_start") || step.ends_with(b"_end");
            add_drafts(event.get("partial"), &mut streamed.drafts);
            add_drafts(line.get("message"), &mut streamed.drafts);
        }
        b"message_start" if line.get("message").get("role").word() == b"assistant" => {
            add_drafts(line.get("message"), &mut streamed.drafts);
        }
        b"tool_execution_update" => add_drafts(line.get("partialResult"), &mut streamed.drafts),
        _ => return None,
    }
    Some(streamed)
}

fn add_drafts<'a>(message: Json<'a>, drafts: &mut Vec<Json<'a>>) {
    for (key, value) in message.get("content").elements().flat_map(Json::members) {
        if matches!(
            key.word(),
            b"text" | b"thinking" | b"arguments" | b"partialJson" | b"partialArgs"
        ) {
            drafts.extend(last_string(value));
        }
    }
}

/// Of a value that is being written, only this can be unfinished.
fn last_string(value: Json<'_>) -> Option<Json<'_>> {
    let last_entries = std::iter::successors(Some(value), |value| Some(value.entries().last()?.1));
    last_entries.take(MAX_DEPTH).find(|value| value.is_string())
}
