//! How a whole run ended.

use serde::{Serialize, Serializer};
use tailspool_journal::Outcome;
use tailspool_parse::events::Diagnosis;

use crate::observer::Limit;

/// Its JSON is the body of `--result-file`. It quotes nothing that the command printed.
#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    #[serde(serialize_with = "by_name")]
    pub outcome: Outcome,
    /// The status to exit with.
    pub exit_code: i32,
    /// Zero if we failed ourselves.
    #[serde(skip_serializing_if = "is_zero")]
    pub attempts: u32,
    pub message: String,
    #[serde(flatten)]
    pub diagnosis: Option<Diagnosis>,
    /// The limit that ended the run.
    #[serde(skip)]
    pub limit: Option<Limit>,
    /// Ctrl-C ended the run. A shell ends its loop or script only if we die the same way.
    #[serde(skip)]
    pub interrupted_by_keyboard: bool,
}

impl Verdict {
    /// For a failure of ours, which leaves none on the command.
    pub fn of_our_failure(exit_code: i32, message: String) -> Self {
        let outcome = Outcome::Failed;
        Self {
            outcome,
            exit_code,
            attempts: 0,
            message,
            diagnosis: None,
            limit: None,
            interrupted_by_keyboard: false,
        }
    }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

fn by_name<S: Serializer>(outcome: &Outcome, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(outcome.as_str())
}
