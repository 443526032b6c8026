//! Pairs each tool call in the CLI's messages with its result.

use std::collections::VecDeque;
use std::time::Instant;

use tailspool_parse::raw::{Json, word};

use crate::ToolCall;

/// Calls that never get a result must not add up.
const MAX_PENDING: usize = 1024;

#[derive(Default)]
pub(super) struct ToolCalls {
    /// Each one's id, tool and start.
    pending: VecDeque<(String, String, Instant)>,
}

impl ToolCalls {
    /// Spares most lines from being parsed.
    pub fn may_concern(line: &[u8]) -> bool {
        [&b"\"tool_use\""[..], b"\"tool_result\""]
            .iter()
            .any(|kind| memchr::memmem::find(line, kind).is_some())
    }

    /// The calls that this message ends. The size of each is that of the message.
    pub fn observe(&mut self, message: Json<'_>) -> Vec<ToolCall> {
        let mut ended = Vec::new();
        let blocks = message.get("message").and_then(|inner| inner.get("content"));
        let Some(blocks) = blocks else { return ended };
        blocks.for_each(|_, block| {
            let [kind, id, name, answers, is_error] =
                block.members(["type", "id", "name", "tool_use_id", "is_error"]);
            match &*word(kind) {
                "tool_use" => {
                    if self.pending.len() == MAX_PENDING {
                        self.pending.pop_front();
                    }
                    self.pending.push_back((word(id).into(), word(name).into(), Instant::now()));
                }
                "tool_result" => {
                    let id = word(answers).into_owned();
                    let place = self.pending.iter().position(|(pending, ..)| *pending == id);
                    // A call that began before a resume has a result and no name.
                    let begun = place.and_then(|place| self.pending.remove(place));
                    ended.push(ToolCall {
                        id: Some(id),
                        duration: begun.as_ref().map(|begun| begun.2.elapsed()).unwrap_or_default(),
                        tool: begun.map_or_else(|| "unknown".into(), |(_, tool, _)| tool),
                        bytes: message.len() as u64,
                        failed: is_error.is_some_and(|flag| flag.text() == "true"),
                        kept: None,
                    });
                }
                _ => {}
            }
        });
        ended
    }
}
