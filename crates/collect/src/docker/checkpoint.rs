//! A stream's checkpoint: which container has its name, and how much of that one is stored.

use tailspool_journal::bytes::{Input, Put};

use super::lines::LinePosition;
use crate::overlap::{self, Nanos};

const VERSION: u8 = 1;

/// It names the source in messages too.
pub(super) fn key(name: &str) -> String {
    format!("the container {name}")
}

#[derive(Clone, Debug, Default)]
pub(super) struct ContainerCheckpoint {
    pub id: String,
    pub lines: LinePosition,
    /// The time of the last event stored, of whichever container.
    pub last_event: Nanos,
    /// How many `started` events this container has.
    pub starts: u64,
    /// Nothing that it printed before this time is left to store; None if it has run since.
    pub drained: Option<Nanos>,
}

impl ContainerCheckpoint {
    /// For the next container of the name, which has not run yet.
    pub fn next(&self, id: &str) -> Self {
        Self { id: id.into(), last_event: self.last_event, drained: Some(0), ..Self::default() }
    }

    pub fn encode(&self, lines: LinePosition) -> Vec<u8> {
        let mut out = vec![VERSION];
        out.put_counted(&self.id);
        out.put_counted(lines.after.to_bytes());
        out.put_varint(lines.frames_done);
        out.put_signed(self.last_event);
        out.put_varint(self.starts);
        out.put_signed(self.drained.unwrap_or(-1));
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Input(bytes.strip_prefix(&[VERSION])?);
        Some(Self {
            id: input.string()?,
            lines: LinePosition {
                after: overlap::Occurrence::from_bytes(input.counted()?)?,
                frames_done: input.varint()?,
            },
            last_event: input.signed()?,
            starts: input.varint()?,
            drained: Some(input.signed()?).filter(|&time| time >= 0),
        })
    }
}
