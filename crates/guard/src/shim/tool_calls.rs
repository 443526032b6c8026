//! Pairs each tool call in the CLI's messages with its result.

use std::collections::VecDeque;
use std::time::Instant;

use tailspool_parse::agents::{self, Part};
use tailspool_parse::json::{Index, Json};

use crate::ToolCall;

/// Calls that never get a result must not add up.
const MAX_PENDING: usize = 1024;
const MAX_INDEXED_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct ToolCalls {
    /// Each one's id, tool and start.
    pending: VecDeque<(String, String, Instant)>,
    index: Index,
}

impl ToolCalls {
    /// The calls that this line ends. The size of each is that of the line.
    pub fn observe(&mut self, line: &[u8]) -> Vec<ToolCall> {
        let line = line.trim_ascii();
        // An index of a huge line could take several times its size.
        let message = match line.len() {
            ..MAX_INDEXED_BYTES => self.index.parse(line),
            _ => Some(Json::unchecked(line)),
        };
        let mut ended = Vec::new();
        for part in message.and_then(agents::read).into_iter().flat_map(|reading| reading.parts) {
            match part {
                Part::ToolCall { id, name, .. } => {
                    if self.pending.len() == MAX_PENDING {
                        self.pending.pop_front();
                    }
                    let id = id.decode(usize::MAX).into_owned();
                    self.pending.push_back((id, name.into(), Instant::now()));
                }
                Part::ToolResult { id, failed, .. } => {
                    let id = id.decode(usize::MAX).into_owned();
                    let index = self.pending.iter().position(|(pending, ..)| *pending == id);
                    // A call that began before a resume has a result and no name.
                    let begun = index.and_then(|index| self.pending.remove(index));
                    let duration = begun.as_ref().map(|it| it.2.elapsed()).unwrap_or_default();
                    let tool = begun.map_or_else(|| "unknown".into(), |(_, tool, _)| tool);
                    let (id, bytes) = (Some(id), line.len() as u64);
                    ended.push(ToolCall { tool, id, duration, bytes, failed, kept: None });
                }
                _ => {}
            }
        }
        ended
    }
}
