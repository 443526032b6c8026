//! How a whole run ended.

use serde::Serialize;
use tailspool_parse::events::Diagnosis;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    Failed,
    TimedOut,
    /// A signal or a key asked for the end.
    Stopped,
    GaveUp,
}

/// Its JSON is the body of `--result-file`. It quotes nothing that the command printed.
#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    pub outcome: Outcome,
    /// The status to exit with.
    pub exit_code: i32,
    pub attempts: u32,
    pub message: String,
    #[serde(flatten)]
    pub diagnosis: Option<Diagnosis>,
    /// Ctrl-C ended the run. A shell ends its loop or script only if we die the same way.
    #[serde(skip)]
    pub interrupted_by_keyboard: bool,
}
