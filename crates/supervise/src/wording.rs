//! What the supervisor says to people, in events, on stderr and in the verdict.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::time::Duration;

use jiff::SignedDuration;
use tailspool_parse::agents::TurnResult;
use tailspool_parse::events::Diagnosis;

use crate::attempt::Ended;
use crate::limits::Timeout;
use crate::observer::Limit;
use crate::policy::{Cause, Ending, Policy};
use crate::process::signal_name;

pub(crate) fn describe_end(ended: &Ended) -> String {
    let end = match (&ended.observation.breach, ended.timeout) {
        (Some(breach), _) => format!("{}, {}", breach.text, ended.exit),
        (_, None) => ended.exit.to_string(),
        (_, Some(Timeout::Total(limit))) => {
            format!("timed out after {}, {}", brief(limit), ended.exit)
        }
        (_, Some(Timeout::Idle(limit))) => {
            format!("no output for {}, {}", brief(limit), ended.exit)
        }
    };
    match ended.overruling_result() {
        None => end,
        Some(TurnResult::Success) => format!("the agent succeeded but did not exit ({end})"),
        Some(TurnResult::Failure(_)) => format!("the agent reported an error ({end})"),
    }
}

/// With no signal, it was the command.
pub(crate) fn describe_stop(signal: Option<i32>) -> String {
    let by = signal.map_or("`tailspool stop`".into(), |signal| signal_name(signal).to_string());
    format!("stopped by {by}; not restarting")
}

/// What became of an attempt, in a few words.
pub(crate) fn describe_ending(ending: &Ending, ended: &Ended, diagnosis: &Diagnosis) -> String {
    let mut text = describe_end(ended);
    if let Ending::Unfinished = ending {
        text.push_str(", but the work is not done");
    }
    if let Some(signature) = &diagnosis.signature {
        text.push_str(&format!(", {signature}"));
    }
    if let Some(seq) = diagnosis.seq.filter(|_| diagnosis.signature.is_some()) {
        text.push_str(&format!(" at record {seq}"));
    }
    if let Some(time) = &diagnosis.resets_at {
        text.push_str(&format!(", which resets at {time}"));
    }
    text
}

/// Why we give up, and what the user can do.
pub(crate) fn advise(cause: Cause, ending: &Ending, policy: &Policy, attempts: u32) -> String {
    let own_advice = ending.finding().and_then(|finding| finding.advice.clone());
    match cause {
        Cause::Fatal => {
            own_advice.unwrap_or_else(|| "a restart would not help; fix the cause first".into())
        }
        Cause::Repeated => format!(
            "the last {} attempts failed with the same status and error; fix the cause, or use \
             --max-repeats 0 to keep restarting",
            policy.max_repeats
        ),
        Cause::Quota if attempts > policy.restarts => own_advice.unwrap_or_else(|| {
            "run it again after the reset, or allow more --restarts to wait for it".into()
        }),
        Cause::Quota => format!(
            "the reset is later than --max-wait ({}) allows; run it again after the reset, or \
             raise --max-wait",
            brief(policy.max_wait)
        ),
        Cause::Limit(Limit::Loop) => {
            "see the loop with `tailspool summary`, and fix what the agent is stuck on".into()
        }
        Cause::Limit(_) => "raise the limit, or give the agent a smaller task".into(),
        Cause::Budget => {
            format!("raise --restarts (currently {}) to allow more attempts", policy.restarts)
        }
    }
}

/// The status that a shell gives a command that cannot start, and why it cannot.
pub(crate) fn explain_failed_start(program: &OsStr, error: &io::Error) -> (i32, String) {
    let path = Path::new(program);
    let names_a_file = program.as_encoded_bytes().contains(&b'/');
    let missing = error.kind() == io::ErrorKind::NotFound;
    let why = match error.kind() {
        _ if missing && !names_a_file => "command not found; check its spelling and PATH".into(),
        _ if missing && path.exists() => {
            "its interpreter is missing; check its #! line, and that the line has no CRLF".into()
        }
        _ if missing => "no such file; check the path".into(),
        _ if names_a_file && path.is_dir() => "it is a directory; name a program".into(),
        io::ErrorKind::PermissionDenied => {
            "permission denied; make it executable (chmod +x)".into()
        }
        _ => error.to_string(),
    };
    (if missing { 127 } else { 126 }, why)
}

/// As `1m 30s`, and no more exact than a person cares about.
pub fn brief(duration: Duration) -> String {
    let millis = i64::try_from(duration.as_millis()).unwrap_or(i64::MAX);
    let step = if millis < 10_000 { 1 } else { 1000 };
    format!("{:#}", SignedDuration::from_millis(millis - millis % step))
}
