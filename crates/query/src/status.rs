//! One stream, as `ls --json` gives it.

use serde::{Deserialize, Serialize};
use tailspool_common::rfc3339;
use tailspool_journal::{Labels, StreamInfo, StreamName, StreamState};
use tailspool_parse::terminal::escape_controls;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Status {
    pub name: String,
    pub state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The verdict of a run that has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
    pub restarts: u32,
    /// One more than `last_seq` when no record is left.
    pub first_seq: u64,
    pub last_seq: u64,
    pub disk_bytes: u64,
    pub updated: String,
    pub labels: Labels,
}

impl Status {
    pub fn new(name: &StreamName, info: StreamInfo) -> Self {
        let StreamInfo { snapshot, labels, disk_bytes } = info;
        let run = snapshot.run.unwrap_or_default();
        let outcome = run.outcome.filter(|_| snapshot.state == StreamState::Exited);
        Self {
            name: name.to_string(),
            state: snapshot.state.as_str().into(),
            exit_code: run.exit_code,
            outcome: outcome.map(|outcome| outcome.as_str().into()),
            restarts: run.restarts,
            first_seq: snapshot.first_seq,
            last_seq: snapshot.next_seq - 1,
            disk_bytes,
            updated: rfc3339(snapshot.updated),
            labels,
        }
    }

    /// One line, which is safe on a terminal too.
    pub fn to_json(&self) -> Vec<u8> {
        let mut json = serde_json::to_vec(self).unwrap_or_default();
        escape_controls(&mut json, 0);
        json.push(b'\n');
        json
    }
}
