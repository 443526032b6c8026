//! A page's items and a stream's state as OpenShell's messages, and the warnings' words.
//!
//! Each warning starts with a word and a colon, which never change.

use tailspool_common::counted;
use tailspool_journal::{GapReason, Labels, Loss, Snapshot, StreamName, StreamState};
use tailspool_openshell::v1::sandbox_stream_event::Payload;
use tailspool_openshell::v1::{self, SandboxPhase};
use tailspool_openshell::{LogEntry, timestamp};
use tailspool_query::{Item, TailStart, describe_gap, describe_withheld};

/// On a part of a long line, and on a line that no newline has ended.
const PARTIAL: &str = "tailspool.partial";
pub(super) const SEARCH_STOPPED: &str = "search_stopped: the search for the tail timed out, and older records may match; read them \
     with `tailspool logs`";

/// A page's item, as it is sent.
pub(super) enum Outgoing {
    Record { seq: u64, entry: LogEntry },
    Warning(String),
}

pub(super) fn outgoing(item: &Item<'_>) -> Outgoing {
    match (item, item.loss()) {
        (Item::Record(found), None) => {
            let mut entry = LogEntry::from(&found.record);
            entry.fields.extend(found.record.partial.then(|| (PARTIAL.into(), "true".into())));
            Outgoing::Record { seq: found.seq, entry }
        }
        (&Item::Withheld(count), _) => {
            Outgoing::Warning(format!("withheld: {}", describe_withheld(count)))
        }
        (_, Some(loss)) | (&Item::Gap(loss), _) => {
            Outgoing::Warning(format!("{}: {}", loss.reason.as_str(), describe_gap(item)))
        }
    }
}

/// Why a tail holds fewer records than were asked for, though the stream had more.
pub(super) fn shortfalls(start: &TailStart) -> Vec<String> {
    let mut warnings = Vec::new();
    if start.trimmed > 0 {
        let (reason, lost) = (GapReason::Retention, Some(start.trimmed));
        let gap = describe_gap(&Item::Gap(Loss { reason, lost }));
        warnings.push(format!("retention: {gap}"));
    }
    if start.is_cut_short {
        warnings.push(SEARCH_STOPPED.into());
    }
    let [lines, events] = start.held_back;
    if lines + events > 0 {
        warnings.push(format!(
            "held_back: {} and {} are older than this replay, and were omitted because both \
             kinds together would exceed the tail; watch one kind at a time to get them",
            counted(lines, "log line"),
            counted(events, "event"),
        ));
    }
    warnings
}

pub(super) fn warning(message: String) -> v1::SandboxStreamEvent {
    let payload = Some(Payload::Warning(v1::SandboxStreamWarning { message }));
    v1::SandboxStreamEvent { payload, cursor: String::new() }
}

pub(super) fn status(stream: &Snapshot) -> v1::SandboxStatus {
    let exit_code = stream.run.and_then(|run| run.exit_code);
    let exit_code = exit_code.filter(|_| stream.state == StreamState::Exited);
    let phase = match stream.state {
        StreamState::Running | StreamState::Idle => SandboxPhase::Ready,
        StreamState::Exited if exit_code == Some(0) => SandboxPhase::Completed,
        StreamState::Exited | StreamState::Interrupted => SandboxPhase::Error,
    };
    v1::SandboxStatus { phase: phase.into(), exit_code }
}

pub(super) fn snapshot(
    name: &StreamName,
    labels: &Labels,
    stream: &Snapshot,
) -> v1::SandboxStreamEvent {
    let created = stream.identity.created;
    let metadata = v1::ObjectMeta {
        id: name.to_string(),
        name: name.to_string(),
        created_at_ms: created / 1000,
        labels: labels.clone().into_iter().collect(),
        workspace: "default".into(),
        created_time: Some(timestamp(created)),
    };
    let sandbox = v1::Sandbox { metadata: Some(metadata), status: Some(status(stream)) };
    v1::SandboxStreamEvent { payload: Some(Payload::Sandbox(sandbox)), cursor: String::new() }
}
