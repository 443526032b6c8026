//! A thought always comes in pieces, and an answer does with `--stream-partial-output`.

use tailspool_common::key_of;

use crate::agents::pieces::{Format, Streamed};
use crate::json::Json;

pub(super) static FORMAT: Format = Format {
    hints: &["delta", r#"message":{"role":"assistant""#],
    may_stream: |kind, line| kind == b"thinking" || line.raw().starts_with(ANSWER_START),
    read,
    printed: None,
};

/// Claude Code's messages start with another key.
const ANSWER_START: &[u8] = br#"{"type":"assistant","message":{"role":"assistant""#;

/// Whether a message is a piece of one.
pub(super) fn is_partial(line: Json<'_>) -> bool {
    line.get("timestamp_ms").is_given() && !line.get("model_call_id").is_given()
}

fn read<'a>(kind: &[u8], line: Json<'a>) -> Option<Streamed<'a>> {
    let piece = match kind {
        b"thinking" => Some(line.get("text")),
        b"assistant" if line.raw().starts_with(ANSWER_START) && is_partial(line) => {
            line.get("message").get("content").elements().next().map(|block| block.get("text"))
        }
        b"assistant" => None,
        _ => return None,
    };
    let piece = piece.filter(|piece| piece.is_string());
    Some(Streamed { text_id: key_of(kind), piece, ends: piece.is_none(), ..Streamed::default() })
}
