//! Takes out of a reading what has been said before, so that no count and no view has it twice.
//!
//! Agents repeat themselves in three ways: they print what they also write to their session, they
//! write a line again with more in it, and they say a call again with its result. Usage is left in,
//! since its figures may have grown.

use std::mem::discriminant;

use tailspool_common::{Recent, key_of};

use super::{Channel, Part, Reading};
use crate::json::Text;

const REMEMBERED: usize = 50_000;
/// A shorter id, such as `Edit:0` or `call_1`, is a gateway's count, which starts again in each turn.
pub(super) const MIN_UNIQUE_ID_BYTES: usize = 20;
/// With its length, this much of a text tells it from the others of its line.
const COMPARED_BYTES: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Repeats {
    /// The parts of lines that have an id.
    parts: Recent<(), REMEMBERED>,
    calls: Recent<Call, REMEMBERED>,
    /// For each session, the channel that spoke first.
    leaders: Recent<Option<Channel>, 4096>,
    /// Prompts and errors that one source has said, and how often, which another may say too.
    unechoed: Recent<(u64, u64), 4096>,
    /// Sessions that have started on stdout. Some agents number their calls anew in each.
    starts: u64,
    /// A patch is heard from either channel, though the other may have named its file.
    pub keeps_patches: bool,
}

#[derive(Clone, Default)]
struct Call {
    input: u64,
    failed: Option<bool>,
    /// The value of `starts` when it was made.
    start: u64,
    /// Tells apart the calls that have had this id.
    generation: u64,
}

impl Repeats {
    pub fn remove(&mut self, source: u64, reading: &mut Reading<'_>) {
        let mut parts = std::mem::take(&mut reading.parts);
        parts.retain(|part| {
            matches!(part, Part::Usage { .. })
                || self.is_from_leader(reading, part)
                    && self.is_new_in_line(reading, part)
                    && self.is_new(source, reading, part)
        });
        reading.parts = parts;
    }

    /// Where the two channels share no ids, only the one that spoke first is heard.
    fn is_from_leader(&mut self, reading: &Reading<'_>, part: &Part<'_>) -> bool {
        let shares_ids = match part {
            Part::FileEdit { change, .. } if self.keeps_patches && change.patch.is_some() => true,
            Part::ToolCall { .. } | Part::ToolResult { .. } | Part::FileEdit { .. } => {
                reading.agent.prints_call_ids
            }
            Part::Message { .. }
            | Part::Thinking { .. }
            | Part::End { .. }
            | Part::Session { .. } => reading.agent.prints_message_ids,
            _ => true,
        };
        if shares_ids || reading.subagent {
            return true;
        }
        let leader =
            self.leaders.get_or_default(key_of(reading.session.as_ref().map(Text::as_written)));
        // A session's file is found before its agent prints, and its header claims nothing.
        if reading.channel == Channel::Stdout || !matches!(part, Part::Session { .. }) {
            leader.get_or_insert(reading.channel);
        }
        leader.is_none_or(|leader| leader == reading.channel)
    }

    fn is_new_in_line(&mut self, reading: &Reading<'_>, part: &Part<'_>) -> bool {
        let Some(line) = &reading.id else { return true };
        let contents = match part {
            Part::Prompt { text } | Part::Message { text, .. } | Part::Thinking { text } => {
                sample(text)
            }
            Part::Warning { text } | Part::Error { text } => sample(text),
            Part::ToolCall { id, .. } => sample(id),
            Part::ToolResult { id, failed, .. } => key_of((id.as_written(), failed)),
            Part::FileEdit { id, path, change } => {
                key_of((id, path, change.new.as_ref().map(sample)))
            }
            _ => 0,
        };
        self.parts.is_new(key_of((line.as_written(), discriminant(part), contents)))
    }

    fn is_new(&mut self, source: u64, reading: &Reading<'_>, part: &Part<'_>) -> bool {
        match part {
            Part::Session { .. } => {
                self.starts += u64::from(reading.channel == Channel::Stdout);
                true
            }
            Part::ToolCall { id, input, .. } => self.is_new_call(id, sample(input)),
            Part::ToolResult { id, failed, .. } => {
                let call = self.calls.get_or_default(key_of(id.as_written()));
                let is_new = call.failed < Some(*failed);
                call.failed = call.failed.max(Some(*failed));
                is_new
            }
            Part::FileEdit { id, path, change } => {
                let generation =
                    self.calls.get_mut(key_of(id.as_written())).map(|it| it.generation);
                let texts =
                    [&change.old, &change.new, &change.patch].map(|it| it.as_ref().map(sample));
                self.parts.is_new(key_of((id.as_written(), generation, path.as_written(), texts)))
            }
            Part::Prompt { text } | Part::Error { text } | Part::End { failed: true, text }
                if reading.id.is_none() || !reading.agent.prints_message_ids =>
            {
                let (first_source, count) =
                    self.unechoed.get_or_default(key_of((discriminant(part), sample(text))));
                let is_echo = *count > 0 && *first_source != source;
                if is_echo {
                    *count -= 1;
                } else {
                    *first_source = source;
                    *count += 1;
                }
                !is_echo
            }
            _ => true,
        }
    }

    fn is_new_call(&mut self, id: &Text<'_>, input: u64) -> bool {
        let is_unique = id.as_written().len() >= MIN_UNIQUE_ID_BYTES;
        let call = self.calls.get_or_default(key_of(id.as_written()));
        let is_new = match call.failed {
            _ if call.generation == 0 => true,
            Some(_) => !is_unique || call.input != input,
            None => !is_unique && call.start != self.starts,
        };
        if is_new {
            *call =
                Call { input, failed: None, start: self.starts, generation: call.generation + 1 };
        }
        is_new
    }
}

fn sample(text: &Text<'_>) -> u64 {
    let bytes = text.as_written();
    key_of((bytes.len(), &bytes[..bytes.len().min(COMPARED_BYTES)]))
}
