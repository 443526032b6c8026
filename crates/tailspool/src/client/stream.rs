//! What is known of a stream without reading it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use tailspool_common::units::parse_time;
use tailspool_query::Status;

use super::time::system_time;
use crate::{Error, ErrorKind, Result};

/// One stream, as `tailspool ls` shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stream {
    /// Unique in its store.
    pub name: String,
    /// Whether it is being written, and how that last ended.
    pub state: StreamState,
    /// Of its run or, while that goes on, of the latest attempt that has ended.
    pub exit_code: Option<i32>,
    /// The verdict of a run that has ended: `succeeded`, `failed`, `timed_out`, `stopped` or `gave_up`.
    pub outcome: Option<String>,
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
    pub(super) fn of(status: tailspool_query::Result<Status>) -> Result<Self> {
        let status = status.map_err(Error::query)?;
        let updated = parse_time(&status.updated);
        Ok(Self {
            state: match &*status.state {
                "running" => StreamState::Running,
                "exited" => StreamState::Exited,
                "interrupted" => StreamState::Interrupted,
                _ => StreamState::Idle,
            },
            name: status.name,
            exit_code: status.exit_code,
            outcome: status.outcome,
            restarts: status.restarts,
            first_seq: status.first_seq,
            last_seq: status.last_seq,
            disk_bytes: status.disk_bytes,
            updated: system_time(updated.map_err(|why| Error::new(ErrorKind::Unsupported, why))?),
            labels: status.labels,
        })
    }
}
