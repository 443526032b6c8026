//! A lane's checkpoint.

use tailspool_journal::bytes::{Input, Put};

use crate::overlap::{Latest, Occurrence, Windows};

const VERSION: u8 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct SandboxCheckpoint {
    /// Tells the sandbox from an earlier one of its name.
    pub id: String,
    /// The highest so far.
    pub cursor: String,
    /// The last record was a gap, which stands for any further loss too.
    pub after_gap: bool,
    /// Of the polled lines or, with a cursor, of the last line alone.
    pub windows: Windows,
    /// Of events that have no cursors.
    pub events: EventPosition,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum EventPosition {
    #[default]
    Start,
    Latest(Latest),
    /// As version 0.1.0 stored it.
    After(Occurrence),
}

impl SandboxCheckpoint {
    pub fn start_of(id: &str, after_gap: bool) -> Self {
        Self { id: id.into(), after_gap, ..Self::default() }
    }

    pub fn is_polled(&self) -> bool {
        self.cursor.is_empty() && !self.windows.is_start()
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![VERSION, self.after_gap.into()];
        out.put_counted(&self.id);
        out.put_counted(&self.cursor);
        out.put_counted(self.windows.to_bytes());
        match &self.events {
            EventPosition::Start => {}
            EventPosition::Latest(latest) => out.put(latest.to_bytes()),
            EventPosition::After(occurrence) => out.put(occurrence.to_bytes()),
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Input(bytes.strip_prefix(&[VERSION])?);
        Some(Self {
            after_gap: input.u8()? != 0,
            id: input.string()?,
            cursor: input.string()?,
            windows: Windows::from_bytes(input.counted()?)?,
            events: match input.0 {
                [] => EventPosition::Start,
                rest => (Latest::from_bytes(rest).map(EventPosition::Latest))
                    .or_else(|| Occurrence::from_bytes(rest).map(EventPosition::After))?,
            },
        })
    }
}
