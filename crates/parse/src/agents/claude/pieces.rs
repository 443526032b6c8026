//! `--include-partial-messages`: the events of Anthropic's streaming API, each inside a line. A
//! program on the Python SDK prints them as JSON without a `type`, or as Python shows them.

use memchr::memmem;
use tailspool_common::key_of;

use crate::agents::pieces::{Format, PrintedFormat, Streamed};
use crate::json::Json;
use crate::python;

pub(super) static FORMAT: Format = Format {
    hints: &["delta"],
    may_stream: |kind, line| match kind {
        // The event is the value that the line breaks off in.
        b"" => {
            line.members().any(|(key, _)| key.word() == b"event") && line.get("uuid").is_string()
        }
        _ => matches!(kind, b"stream_event" | b"content_block_delta"),
    },
    read,
    printed: Some(PrintedFormat { start: PRINTED_START, read: read_printed }),
};

const PIECE_KEYS: [&str; 3] = ["text", "thinking", "partial_json"];
const PRINTED_START: &[u8] = b"{'type': 'content_block_";

fn read<'a>(kind: &[u8], line: Json<'a>) -> Option<Streamed<'a>> {
    let event = match kind {
        b"stream_event" | b"" => line.get("event"),
        b"content_block_delta" | b"content_block_start" | b"content_block_stop" => line,
        _ => return None,
    };
    // Subagents write at the same time.
    let writer = ["session_id", "parent_tool_use_id"].map(|key| line.get(key));
    let text_id = key_of((writer.map(Json::word), event.get("index").raw()));
    match event.get("type").word() {
        b"content_block_delta" => {
            let delta = event.get("delta");
            let piece =
                PIECE_KEYS.into_iter().map(|key| delta.get(key)).find(|piece| piece.is_string());
            let last =
                writer.into_iter().chain([event]).max_by_key(|it| it.raw().as_ptr_range().end);
            let last_telling = last.filter(|_| writer.iter().all(|it| !it.raw().is_empty()));
            Some(Streamed { text_id, piece, last_telling, ..Streamed::default() })
        }
        b"content_block_start" | b"content_block_stop" => {
            Some(Streamed { text_id, ends: true, ..Streamed::default() })
        }
        _ => None,
    }
}

/// `event` runs to the end of its line.
fn read_printed(event: &[u8]) -> Option<Streamed<'_>> {
    let after = |key: &str| Some(&event[memmem::find(event, key.as_bytes())? + key.len()..]);
    let index = after("'index': ")?.split(|byte| !byte.is_ascii_digit()).next();
    let writer = memmem::rfind(event, b"parent_tool_use_id=");
    let writer = writer.and_then(|at| event[at..].split(|byte| b",)".contains(byte)).next());
    let text_id = key_of((writer, index));
    if !event[PRINTED_START.len()..].starts_with(b"delta") {
        return Some(Streamed { text_id, ends: true, ..Streamed::default() });
    }
    let piece =
        PIECE_KEYS.iter().find_map(|key| python::string_at(after(&format!("_delta', '{key}': "))?));
    Some(Streamed { text_id, piece: piece.map(Json::unchecked), ..Streamed::default() })
}
