//! The supervisor's events.
//!
//! None quotes the command's output, and only `started`'s `args` holds its arguments.

use std::ffi::OsString;
use std::time::Duration;

use serde_json::Value;
use tailspool_intake::Recorder;
use tailspool_journal::Level;
use tailspool_parse::events::{
    Diagnosis, Event, Exited, OutputCut, RunLimits, SUPERVISOR, Started, Stopped, Subject,
};
use tailspool_query::find_recent_line;

use crate::attempt::{Cut, Ended};
use crate::diagnosis::{Evidence, FailureClass, Finding};
use crate::policy::Ending;
use crate::process::Exit;
use crate::wording::describe_end;

/// A field that is too long for a record would move into the text, where arguments must not be.
const MAX_ARGS_BYTES: usize = 2048;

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
    pub fn started(&self, words: &[String], pid: Option<i32>, limits: &RunLimits) {
        let Some((program, args)) = words.split_first() else { return };
        let args = (!args.is_empty()).then(|| shortened_to_fit(args));
        let start = Started { program: Some(program.clone()), args, pid, ..Started::default() };
        let text = format!("{program}, attempt {}", self.attempt);
        let mut event = self.event(&Event::Started(start), Level::Info, &text);
        event.fields.extend(limits.fields());
        self.recorder.event(event);
    }

    pub fn output_cuts(&self, ended: &Ended) {
        let outputs = |wanted| ended.cuts.iter().filter(move |(_, cut)| *cut == wanted);
        for (cut, why) in [
            (Cut::HeldOpen, "a background process still holds the output open"),
            (Cut::ReaderStuck, "tailspool was asked to stop while nothing was reading its output"),
        ] {
            let sources = outputs(cut).map(|(source, _)| *source).collect::<Vec<_>>();
            if !sources.is_empty() {
                let text = format!("{why}; the rest of {} is not recorded", sources.join(" and "));
                let cut = OutputCut { sources: Some(sources.join(",")) };
                self.emit(Event::OutputCut(cut), Level::Warn, &text);
            }
        }
    }

    pub fn exited(&self, ended: &Ended) {
        let level = if ended.status() == 0 { Level::Info } else { Level::Error };
        self.emit(Event::Exited(ended.event()), level, &describe_end(ended));
    }

    pub fn not_started(&self, status: i32) {
        let text = Exit::Code(status).to_string();
        let exit = Exited { code: Some(status.into()), ..Exited::default() };
        self.emit(Event::Exited(exit), Level::Error, &text);
    }

    pub fn checked(&self, check: &Ended) {
        let done = check.status() == 0;
        let answer = if done { "done" } else { "not done" };
        let text = format!("--done-when says that the work is {answer} ({})", describe_end(check));
        self.emit(Event::Checked(Exited { done: Some(done), ..check.event() }), Level::Info, &text);
    }

    pub fn restarting(&self, text: &str, diagnosis: Diagnosis, delay: Duration) {
        let delay_ms = Some(delay.as_millis() as u64);
        self.emit(Event::Restarting(Diagnosis { delay_ms, ..diagnosis }), Level::Warn, text);
    }

    pub fn gave_up(&self, text: &str, diagnosis: &Diagnosis, exit_code: i32) {
        let diagnosis = Diagnosis { exit_code: Some(exit_code), ..diagnosis.clone() };
        self.emit(Event::GaveUp(diagnosis), Level::Error, text);
    }

    pub fn stopped(&self, text: &str, signal: Option<i32>, exit_code: i32) {
        let signal = signal.map(|signal| signal.to_string());
        let stop = Stopped { signal, exit_code: Some(exit_code) };
        self.emit(Event::Stopped(stop), Level::Info, text);
    }

    pub fn diagnosis(&self, cause: &str, ending: &Ending) -> Diagnosis {
        if let Ending::PastLimit(breach) = ending {
            return Diagnosis { cause: Some(cause.into()), ..breach.figures.clone() };
        }
        let finding = ending.finding();
        let locate = |finding: &Finding| match &finding.evidence {
            Evidence::Record(seq) => Some(*seq),
            Evidence::Line { source, recorded } => {
                find_recent_line(self.recorder.read_back()?, source, recorded)
            }
        };
        Diagnosis {
            cause: Some(cause.into()),
            signature: finding.map(|finding| self.mask(&finding.signature)),
            seq: finding.and_then(locate),
            resets_at: finding
                .and_then(|finding| finding.resets_at)
                .map(|time| format!("{time:.0}")),
            ..Diagnosis::default()
        }
    }

    fn emit(&self, event: Event, level: Level, text: &str) {
        self.recorder.event(self.event(&event, level, text));
    }

    fn event(&self, event: &Event, level: Level, text: &str) -> tailspool_intake::Event {
        let subject = Subject { attempt: Some(self.attempt.into()), ..Subject::default() };
        tailspool_intake::Event::new(SUPERVISOR, event, &subject, level, text)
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

/// `restarting`'s `cause`.
pub(crate) fn restart_cause(ending: &Ending, ended: &Ended) -> &'static str {
    match ending {
        Ending::Succeeded => "always",
        Ending::Unfinished => "unfinished",
        Ending::PastLimit(breach) => breach.limit.name(),
        Ending::Known(_) if ending.is(FailureClass::Quota) => "quota",
        Ending::Known(_) => "transient",
        Ending::Unknown(_) if ended.timeout.is_some() => "timeout",
        Ending::Unknown(_) => "failure",
    }
}
