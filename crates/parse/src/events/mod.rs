//! Our own events, as types.

use std::time::Duration;

use tailspool_journal::StreamName;

#[derive(Clone, Debug, Default)]
pub struct ToolCall {
    pub tool: String,
    /// The agent's own id for the call, where its transcript has one.
    pub id: Option<String>,
    pub duration: Duration,
    /// Of the result, before any cut.
    pub bytes: u64,
    pub failed: bool,
    /// Where a result that was cut is kept.
    pub kept: Option<StreamName>,
}
