//! `--include-partial-messages`: the events of Anthropic's streaming API, each inside a line.

use tailspool_common::key_of;

use crate::agents::pieces::{Format, Streamed};
use crate::json::Json;

pub(in crate::agents) static FORMAT: Format = Format {
    hints: &["\"delta\""],
    may_stream: |kind, _| matches!(kind, b"stream_event" | b"content_block_delta"),
    read,
};

fn read<'a>(kind: &[u8], line: Json<'a>) -> Option<Streamed<'a>> {
    let event = match kind {
        b"stream_event" => line.get("event"),
        b"content_block_delta" | b"content_block_start" | b"content_block_stop" => line,
        _ => return None,
    };
    // Subagents write at the same time.
    let writer = ["session_id", "parent_tool_use_id"].map(|key| line.get(key));
    let text_id = key_of((writer.map(Json::word), event.get("index").raw()));
    match event.get("type").word() {
        b"content_block_delta" => {
            let delta = event.get("delta");
            let piece = ["text", "thinking", "partial_json"]
                .into_iter()
                .map(|key| delta.get(key))
                .find(|piece| piece.is_string());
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
