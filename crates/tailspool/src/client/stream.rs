//! What is known of a stream without reading it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use tailspool_journal::{self as journal, StreamInfo, StreamName};

use super::time::system_time;

/// One stream, as `tailspool ls` shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stream {
    /// Unique in its store.
    pub name: String,
    /// Whether it is being written, and how that last ended.
    pub state: StreamState,
    /// Of its run's latest attempt that has ended.
    pub exit_code: Option<i32>,
    /// How often its run has been restarted.
    pub restarts: u32,
    /// The oldest record that is kept. One more than `last_seq` when none is.
    pub first_seq: u64,
    /// The newest record.
    pub last_seq: u64,
    /// What it takes on disk.
    pub disk_bytes: u64,
    /// When it was last appended to.
    pub updated: SystemTime,
    /// As its writers set them.
    pub labels: BTreeMap<String, String>,
}

/// Whether a stream is being written, and how that last ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StreamState {
    /// A writer has it open.
    Running,
    /// Its last run ended.
    Exited,
    /// Its last writer or run died.
    Interrupted,
    /// It has no writer, and had no run.
    Idle,
}

impl Stream {
    pub(super) fn of(name: &StreamName, info: StreamInfo) -> Self {
        let StreamInfo { snapshot, labels, disk_bytes } = info;
        let run = snapshot.run.unwrap_or_default();
        Self {
            name: name.to_string(),
            state: match snapshot.state {
                journal::StreamState::Running => StreamState::Running,
                journal::StreamState::Exited => StreamState::Exited,
                journal::StreamState::Interrupted => StreamState::Interrupted,
                journal::StreamState::Idle => StreamState::Idle,
            },
            exit_code: run.exit_code,
            restarts: run.restarts,
            first_seq: snapshot.first_seq,
            last_seq: snapshot.next_seq - 1,
            disk_bytes,
            updated: system_time(snapshot.updated),
            labels,
        }
    }
}
