//! What tells a supervisor how Claude Code stands: that it has finished, waits, or has no quota left.

use std::time::Duration;

use tailspool_journal::Micros;

use crate::agents::shapes::milliseconds;
use crate::agents::{Part, Quota, TurnResult};
use crate::failure::describe_member;
use crate::json::Json;

/// A transcript has no line for a result: the last answer of a turn says that it is the last.
pub(super) fn result_in_transcript(line: Json<'_>, parts: &[Part<'_>]) -> Option<TurnResult> {
    parts.iter().find_map(|part| match part {
        Part::Error { .. } => Some(TurnResult::Failure(describe_failure(line))),
        Part::Message { .. } if line.get("message").get("stop_reason").word() == b"end_turn" => {
            Some(TurnResult::Success)
        }
        _ => None,
    })
}

pub(super) fn describe_failure(line: Json<'_>) -> String {
    // The input of a refused tool call is the agent's own writing.
    let members = line.members().filter(|(key, _)| key.word() != b"permission_denials");
    members.map(|(key, value)| describe_member(key, value)).collect()
}

/// Until it asks the API again.
pub(super) fn wait(kind: &[u8], line: Json<'_>) -> Option<Duration> {
    let delay = || line.get("retry_delay_ms").or(|| line.get("retryInMs"));
    (kind == b"system").then(|| milliseconds(delay())).flatten()
}

pub(super) fn quota(event: Json<'_>) -> Quota {
    let info = event.get("rate_limit_info").or(|| event);
    // Past its plan's limit an account may go on at extra cost.
    let goes_on = info.get("overageStatus").word().starts_with(b"allowed");
    if info.get("status").word() != b"rejected" || goes_on {
        return Quota::Available;
    }
    let seconds = info.get("resetsAt").number::<f64>();
    Quota::Exhausted { resets_at: seconds.map(|seconds| (seconds * 1e6) as Micros) }
}
