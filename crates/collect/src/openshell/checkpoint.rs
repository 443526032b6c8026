//! A lane's checkpoint.

use tailspool_journal::bytes::{Input, Put};

use crate::overlap::{self, Window};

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
    pub window: Window,
    /// Of events that have no cursors.
    pub events: overlap::Occurrence,
}

impl SandboxCheckpoint {
    pub fn start_of(id: &str, after_gap: bool) -> Self {
        Self { id: id.into(), after_gap, ..Self::default() }
    }

    pub fn is_polled(&self) -> bool {
        self.cursor.is_empty() && !self.window.is_start()
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![VERSION, self.after_gap.into()];
        out.put_counted(&self.id);
        out.put_counted(&self.cursor);
        out.put_counted(self.window.to_bytes());
        if self.events != overlap::Occurrence::default() {
            out.put(self.events.to_bytes());
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Input(bytes.strip_prefix(&[VERSION])?);
        Some(Self {
            after_gap: input.u8()? != 0,
            id: input.string()?,
            cursor: input.string()?,
            window: Window::from_bytes(input.counted()?)?,
            events: match input.0 {
                [] => overlap::Occurrence::default(),
                rest => overlap::Occurrence::from_bytes(rest)?,
            },
        })
    }
}
