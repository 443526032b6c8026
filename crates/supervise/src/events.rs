//! The supervisor's events: their names and fields.
//!
//! None quotes the command's output, and only `started`'s `args` holds its arguments.

use std::ffi::OsString;
use std::time::Duration;

use serde_json::Value;
use tailspool_intake::{Event, Recorder};
use tailspool_journal::Level;

use crate::attempt::{Cut, Ended};
use crate::diagnosis::{Class, Finding};
use crate::limits::Timeout;
use crate::policy::Ending;
use crate::process::Exit;
use crate::verdict::Grounds;
use crate::wording::describe_end;

/// A field that is too long for a record would move into the text, where arguments must not be.
const MAX_ARGS_BYTES: usize = 2048;

type Fields = Vec<(&'static str, String)>;

/// Writes the events of one attempt.
#[derive(Clone, Copy)]
pub(crate) struct Events<'a> {
    pub recorder: &'a Recorder,
    pub attempt: u32,
}

impl Events<'_> {
    pub fn masked(&self, command: &[OsString]) -> Vec<String> {
        let words: Vec<_> =
            command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        self.recorder.rules().mask_command(&words)
    }

    pub fn mask(&self, text: &str) -> String {
        self.recorder.rules().mask_str(text)
    }

    /// Takes the command as [`masked`](Self::masked) gave it.
    pub fn started(&self, words: &[String], pid: Option<i32>) {
        let Some((program, args)) = words.split_first() else { return };
        let mut fields = vec![("program", program.clone())];
        if !args.is_empty() {
            fields.push(("args", shortened_to_fit(args)));
        }
        fields.extend(pid.map(|pid| ("pid", pid.to_string())));
        self.emit("started", Level::Info, &format!("{program}, attempt {}", self.attempt), fields);
    }

    pub fn output_cuts(&self, ended: &Ended) {
        let outputs = |wanted| ended.cuts.iter().filter(move |(_, cut)| *cut == wanted);
        for (cut, why) in [
            (Cut::HeldOpen, "a background process still holds the output open"),
            (Cut::ReaderStuck, "our own output is not being read, and we were told to stop"),
        ] {
            let sources = outputs(cut).map(|(source, _)| *source).collect::<Vec<_>>();
            if !sources.is_empty() {
                let text = format!("{why}; the rest of {} is not recorded", sources.join(" and "));
                self.emit("output_cut", Level::Warn, &text, vec![("sources", sources.join(","))]);
            }
        }
    }

    pub fn exited(&self, ended: &Ended) {
        let level = if ended.status() == 0 { Level::Info } else { Level::Error };
        self.emit("exited", level, &describe_end(ended), exit_fields(ended));
    }

    pub fn not_started(&self, status: i32) {
        let text = Exit::Code(status).to_string();
        self.emit("exited", Level::Error, &text, vec![("code", status.to_string())]);
    }

    pub fn checked(&self, check: &Ended) {
        let done = check.status() == 0;
        let answer = if done { "done" } else { "not done" };
        let text = format!("--done-when says that the work is {answer} ({})", describe_end(check));
        let mut fields = exit_fields(check);
        fields.push(("done", done.to_string()));
        self.emit("checked", Level::Info, &text, fields);
    }

    pub fn restarting(&self, text: &str, grounds: &Grounds, delay: Duration) {
        let mut fields = grounds_fields(grounds);
        fields.push(("delay_ms", delay.as_millis().to_string()));
        self.emit("restarting", Level::Warn, text, fields);
    }

    pub fn gave_up(&self, text: &str, grounds: &Grounds) {
        self.emit("gave_up", Level::Error, text, grounds_fields(grounds));
    }

    pub fn stopped(&self, text: &str, signal: i32) {
        self.emit("stopped", Level::Info, text, vec![("signal", signal.to_string())]);
    }

    pub fn grounds(&self, cause: &'static str, finding: Option<&Finding>) -> Grounds {
        Grounds {
            cause,
            signature: finding.map(|finding| self.mask(&finding.signature)),
            seq: finding.and_then(|finding| self.recorder.locate(finding.source, &finding.line)),
            resets_at: finding
                .and_then(|finding| finding.resets_at)
                .map(|time| format!("{time:.0}")),
        }
    }

    fn emit(&self, reason: &str, level: Level, text: &str, mut fields: Fields) {
        fields.insert(0, ("attempt", self.attempt.to_string()));
        self.recorder.event(Event {
            source: "supervisor".into(),
            reason: reason.into(),
            level: Some(level),
            text: text.into(),
            fields: fields.into_iter().map(|(key, value)| (key.into(), value)).collect(),
        });
    }
}

/// A JSON array in which the longest arguments, and then the last ones, give way to `…`.
fn shortened_to_fit(args: &[String]) -> String {
    let shorten = |arg: &String, bytes: usize| match arg.split_at(arg.floor_char_boundary(bytes)) {
        (whole, "") => whole.to_owned(),
        (start, _) => format!("{start}…"),
    };
    let (mut bytes_each, mut count) = (MAX_ARGS_BYTES, args.len());
    loop {
        let kept = args[..count].iter().map(|arg| shorten(arg, bytes_each));
        let kept: Vec<_> = kept.chain((count < args.len()).then(|| "…".to_owned())).collect();
        let field = Value::from(kept).to_string();
        if Value::from(&*field).to_string().len() <= MAX_ARGS_BYTES {
            return field;
        }
        if bytes_each > 100 {
            bytes_each = bytes_each * 3 / 4;
        } else {
            count = count * 3 / 4;
        }
    }
}

fn exit_fields(ended: &Ended) -> Fields {
    let mut fields = vec![match ended.exit {
        Exit::Code(code) => ("code", code.to_string()),
        Exit::Signal(signal) => ("signal", signal.to_string()),
    }];
    fields.push(("duration_ms", ended.duration.as_millis().to_string()));
    fields.extend(ended.timeout.map(|timeout| match timeout {
        Timeout::Total(_) => ("timeout", "total".into()),
        Timeout::Idle(_) => ("timeout", "idle".into()),
    }));
    fields
}

fn grounds_fields(grounds: &Grounds) -> Fields {
    let mut fields = vec![("cause", grounds.cause.to_owned())];
    fields.extend(grounds.signature.clone().map(|signature| ("signature", signature)));
    fields.extend(grounds.seq.map(|seq| ("seq", seq.to_string())));
    fields.extend(grounds.resets_at.clone().map(|time| ("resets_at", time)));
    fields
}

/// `restarting`'s `cause`.
pub(crate) fn restart_cause(ending: &Ending, ended: &Ended) -> &'static str {
    match ending {
        Ending::Succeeded => "always",
        Ending::Unfinished => "unfinished",
        Ending::Known(_) if ending.is(Class::Quota) => "quota",
        Ending::Known(_) => "transient",
        Ending::Unknown(_) if ended.timeout.is_some() => "timeout",
        Ending::Unknown(_) => "failure",
    }
}
