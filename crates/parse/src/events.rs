//! Our own events: each one's `reason` and fields, for those who write it and those who read it.
//!
//! The names are stored, and users' programs read them. Every field is optional, because a reader
//! meets the events of other versions, of containers and of `tailspool event` too.

use std::time::Duration;

use serde::Serialize;
use tailspool_journal::{Kind, Record, StreamName};

/// The source of the events of `run`.
pub const SUPERVISOR: &str = "supervisor";
/// The source of the events about agents' sessions.
pub const SESSIONS: &str = "sessions";
/// The source of the events of `exec`.
pub const EXEC: &str = "exec";
/// The source of the events about a run's repository.
pub const GIT: &str = "git";
/// The field that holds a command's arguments. They often hold the prompt, so a reader who may not see
/// content gets the event without it.
pub const ARGS: &str = "args";

/// The `cause` or `signature` of a [`Diagnosis`], in words for people.
pub fn describe_cause(cause: &str) -> String {
    let words = match cause {
        "budget" => "out of restarts",
        "cost" => "cost limit",
        "tokens" => "token limit",
        "quota" => "usage limit",
        "repeated" => "same error again",
        "fatal" => "fatal error",
        "transient" => "transient error",
        other => other,
    };
    words.replace('_', " ")
}

/// Whether a reader without the right to content gets the event without this field.
pub fn is_content_field(reason: &str, key: &str) -> bool {
    matches!(
        (reason, key),
        (_, ARGS)
            | ("session_attached", "cwd")
            | ("git_started" | "git_finished", "repo" | "remote" | "branch")
    )
}

type Fields = Vec<(String, String)>;

macro_rules! fields {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize)]
        pub struct $name {$(
            $(#[$about])*
            #[serde(skip_serializing_if = "Option::is_none")]
            pub $field: Option<$type>,
        )*}

        impl $name {
            pub fn of(record: &Record<'_>) -> Self {
                Self {$($field: field(record, stringify!($field)).and_then(|it| it.parse().ok()),)*}
            }

            pub fn fields(&self) -> Fields {
                let fields = [$((stringify!($field), self.$field.as_ref().map(<$type>::to_string))),*];
                fields.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
            }
        }
    )*};
}

fields! {
    /// Whom an event is about. Any event may have these beside its own.
    Subject {
        /// Of a run, from 1.
        attempt: u64,
        /// Of a pod.
        uid: String,
        /// The start of a Docker container's id.
        container: String,
        /// The daemon had forgotten the event, and it was read from the container's state.
        inferred: bool,
    }
    Started {
        program: String,
        /// A JSON array.
        args: String,
        pid: i32,
        /// How many instances the container has had before.
        restarts: u64,
        image: String,
    }
    /// What a run is held to. Its `started` events have those that are set.
    RunLimits {
        max_cost: f64,
        max_tokens: u64,
        max_loops: u64,
        timeout_ms: u64,
        idle_timeout_ms: u64,
    }
    Exited {
        code: i64,
        signal: i32,
        duration_ms: u64,
        /// `total` or `idle`.
        timeout: String,
        /// The limit that ended it: `cost`, `tokens` or `loop`.
        limit: String,
        /// `success` or `error`: the agent's own final result, where that and not its status counts.
        result: String,
        restarts: u64,
        /// Kubernetes' reason, such as `OOMKilled`.
        cause: String,
        /// The answer of `--done-when`.
        done: bool,
    }
    /// Why a run restarts, gives up or warns, or a pod waits or fails.
    Diagnosis {
        cause: String,
        signature: String,
        /// The record of the line that the signature matched.
        seq: u64,
        /// When a usage limit resets, in RFC 3339.
        resets_at: String,
        /// Until the restart.
        delay_ms: u64,
        /// What the run has used, as its limits count it.
        cost_usd: f64,
        tokens: u64,
        /// How many times in a row a cycle of so many `calls` was made.
        loops: u64,
        calls: u64,
        max_cost: f64,
        max_tokens: u64,
        max_loops: u64,
        /// Of a run that gives up.
        exit_code: i32,
    }
    Stopped {
        /// None if `tailspool stop` did it.
        signal: String,
        /// The run's.
        exit_code: i32,
    }
    Signal { signal: String }
    NotifyFailed {
        /// `command` or `webhook`.
        target: String,
        /// The notification's.
        event: String,
    }
    OutputCut {
        /// With commas between.
        sources: String,
    }
    CallReport {
        tool: String,
        /// The agent's own id for the call.
        id: String,
        duration_ms: u64,
        bytes: u64,
        error: bool,
        /// Where a result that was cut is kept.
        stream: String,
    }
    /// An agent's session, or a subagent's, whose lines follow.
    SessionAttached {
        agent: String,
        session_id: String,
        /// Of the records that hold its lines.
        source: String,
        cwd: String,
        subagent: bool,
        /// It began before this run, and only what is added to it is recorded.
        resumed: bool,
    }
    SessionNotFound {
        agent: String,
        /// `missing`, `ambiguous` or `unreadable`.
        cause: String,
    }
    /// A run's repository, before it or after it.
    GitState {
        /// The root of the working tree.
        repo: String,
        /// The URL of `origin`, without credentials.
        remote: String,
        branch: String,
        head: String,
    }
    /// The text is its subject.
    GitCommit { id: String }
    GitChange {
        path: String,
        /// `added`, `modified`, `deleted` or `renamed`.
        status: String,
        /// The path before it was renamed.
        from: String,
        /// Lines, if they were counted.
        added: u64,
        removed: u64,
        binary: bool,
    }
    GitIncomplete { cause: String }
    Health { status: String }
    Renamed { from: String, to: String }
}

macro_rules! events {
    ($($reason:literal => $variant:ident $(($name:ident: $fields:ty))?,)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Event {
            $($variant $(($fields))?,)*
        }

        impl Event {
            /// None for a line, a gap, a later part and an event that is not one of ours.
            pub fn of(record: &Record<'_>) -> Option<Self> {
                let (Kind::Event { reason }, None) = (record.kind(), record.link) else { return None };
                match reason.as_str() {
                    $($reason => Some(Self::$variant $((<$fields>::of(record)))?),)*
                    _ => None,
                }
            }

            pub fn reason(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $reason,)*
                }
            }

            pub fn fields(&self, subject: &Subject) -> Fields {
                let mut all = subject.fields();
                match self {
                    $(Self::$variant $(($name))? => {$(all.extend($name.fields());)?})*
                }
                all
            }
        }
    };
}

events! {
    "started" => Started(start: Started),
    "exited" => Exited(exit: Exited),
    "checked" => Checked(exit: Exited),
    "restarting" => Restarting(diagnosis: Diagnosis),
    "gave_up" => GaveUp(diagnosis: Diagnosis),
    "stopped" => Stopped(stop: Stopped),
    "looping" => Looping(diagnosis: Diagnosis),
    "near_limit" => NearLimit(diagnosis: Diagnosis),
    "limit_unenforced" => LimitUnenforced(diagnosis: Diagnosis),
    "notify_failed" => NotifyFailed(failure: NotifyFailed),
    "output_cut" => OutputCut(cut: OutputCut),
    "tool_call" => ToolCall(call: CallReport),
    "session_attached" => SessionAttached(session: SessionAttached),
    "session_not_found" => SessionNotFound(session: SessionNotFound),
    "git_started" => GitStarted(state: GitState),
    "git_commit" => GitCommit(commit: GitCommit),
    "git_patch" => GitPatch,
    "git_change" => GitChange(change: GitChange),
    "git_incomplete" => GitIncomplete(why: GitIncomplete),
    "git_finished" => GitFinished(state: GitState),
    "shipper_lost" => ShipperLost,
    "pod_created" => PodCreated,
    "pod_succeeded" => PodSucceeded(diagnosis: Diagnosis),
    "pod_failed" => PodFailed(diagnosis: Diagnosis),
    "pod_deleted" => PodDeleted,
    "waiting" => Waiting(diagnosis: Diagnosis),
    "oom_killed" => OomKilled,
    "signalled" => Signalled(signal: Signal),
    "paused" => Paused,
    "resumed" => Resumed,
    "health" => Health(health: Health),
    "renamed" => Renamed(names: Renamed),
    "deleted" => Deleted,
}

impl Event {
    pub fn kind(&self) -> Kind {
        Kind::Event { reason: self.reason().into() }
    }
}

impl Exited {
    /// What an attempt counts as having returned.
    pub fn status(&self) -> Option<i32> {
        match self.result.as_deref() {
            Some("success") => Some(0),
            Some("error") => Some(1),
            _ if self.timeout.is_some() || self.limit.is_some() => Some(124),
            _ => {
                let code = self.code.and_then(|code| code.try_into().ok());
                code.or(self.signal.and_then(|signal| signal.checked_add(128)))
            }
        }
    }
}

/// If the record starts an attempt or a container's instance, whether one came before it.
pub fn starts_again(record: &Record<'_>) -> Option<bool> {
    let Event::Started(start) = Event::of(record)? else { return None };
    let is_later = start.restarts > Some(0) || Subject::of(record).attempt > Some(1);
    (record.source == SUPERVISOR || start.restarts.is_some()).then_some(is_later)
}

#[inline]
pub(crate) fn field<'a>(record: &Record<'a>, key: &str) -> Option<&'a str> {
    record.fields().iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
}

/// A call that a guard has seen end, before it is masked and stored as a [`CallReport`].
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

#[cfg(test)]
mod tests {
    use tailspool_journal::Detail;

    use super::*;

    fn read(reason: &str, fields: &[(&str, &str)]) -> Option<Event> {
        let fields = fields.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        let detail = Detail { kind: Kind::Event { reason: reason.into() }, fields };
        Event::of(&Record { detail: Some(&detail), ..Record::default() })
    }

    #[test]
    fn an_event_is_written_under_its_stored_names_and_read_back() {
        let exit = Exited { code: Some(3), duration_ms: Some(20), ..Exited::default() };
        let event = Event::Exited(exit);
        let fields = event.fields(&Subject { attempt: Some(2), ..Subject::default() });
        let fields = Vec::from_iter(fields.iter().map(|(key, value)| (&**key, &**value)));
        assert_eq!(fields, [("attempt", "2"), ("code", "3"), ("duration_ms", "20")]);
        assert_eq!(read("exited", &fields), Some(event));
    }

    #[test]
    fn a_strange_value_is_absent_and_a_strange_reason_is_not_ours() {
        assert_eq!(read("exited", &[("code", "many")]), Some(Event::Exited(Exited::default())));
        assert_eq!(read("deployed", &[]), None);
    }
}
