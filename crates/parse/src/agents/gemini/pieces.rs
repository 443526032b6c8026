//! `--output-format stream-json`: an answer comes only in pieces, and ends with whatever follows it.

use crate::agents::pieces::{Format, Streamed};
use crate::json::Json;

pub(super) static FORMAT: Format = Format {
    hints: &["delta"],
    may_stream: |kind, line| kind == b"message" && line.get("role").word() == b"assistant",
    read,
    printed: None,
};

fn read<'a>(kind: &[u8], line: Json<'a>) -> Option<Streamed<'a>> {
    match kind {
        b"message" if line.get("delta").is_true() => {
            let piece = Some(line.get("content")).filter(|piece| piece.is_string());
            Some(Streamed { piece, ..Streamed::default() })
        }
        b"init" | b"message" | b"tool_use" | b"result" => {
            Some(Streamed { ends: true, ..Streamed::default() })
        }
        _ => None,
    }
}
