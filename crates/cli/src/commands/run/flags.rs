//! The flags of `run` that say how to supervise.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};
use tailspool_common::units::parse_duration;
use tailspool_supervise::{FailureClass, Limits, Pattern, Policy, Signature};

#[derive(Args)]
#[command(next_help_heading = "Supervision")]
pub struct SupervisionArgs {
    /// Restart the command at most this many times
    #[arg(long, value_name = "N", default_value_t = 0)]
    restarts: u32,

    /// Whether to restart only after a failure, or after a success too
    #[arg(long, value_name = "WHEN", default_value = "on-failure")]
    restart: Restart,

    /// Run this shell command after each attempt that has no fatal error. If it exits with 0, the
    /// run succeeds; otherwise the command is restarted
    #[arg(long, value_name = "SHELL", value_parser = script())]
    pub done_when: Option<OsString>,

    /// On a restart, run this shell command instead of the original command
    #[arg(long, value_name = "SHELL", value_parser = script())]
    pub resume_with: Option<OsString>,

    /// The delay before the first restart. It doubles with each restart, up to 10m
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = parse_duration)]
    backoff: Duration,

    /// The longest time to wait for an agent's usage limit to reset
    #[arg(long, value_name = "DURATION", default_value = "6h", value_parser = parse_duration)]
    max_wait: Duration,

    /// Give up when this many attempts in a row fail with the same error; 0 turns this off
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = parse_max_repeats)]
    max_repeats: u32,

    /// Do not restart if the last lines of a failed attempt match this; can be repeated
    #[arg(long, value_name = "REGEX")]
    fatal: Vec<Pattern>,

    /// Treat a failure as temporary, and restart it within --restarts, if its last lines match
    /// this; can be repeated
    #[arg(long, value_name = "REGEX")]
    transient: Vec<Pattern>,

    /// Exit with this status after giving up [default: the command's status]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=255))]
    pub fatal_exit_code: Option<u8>,

    /// Write the run's outcome to this file as a JSON object
    #[arg(long, value_name = "FILE")]
    pub result_file: Option<PathBuf>,

    /// Stop an attempt after this long [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = parse_limit)]
    timeout: Option<Duration>,

    /// Stop an attempt that records nothing for this long [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = parse_limit)]
    idle_timeout: Option<Duration>,

    /// The time between SIGTERM and SIGKILL when stopping the command. If you set it, it also
    /// applies to a SIGTERM that Tailspool receives and forwards [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    grace: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Restart {
    OnFailure,
    Always,
}

impl SupervisionArgs {
    pub fn policy(&self) -> Policy {
        Policy {
            restarts: self.restarts,
            restart_after_success: self.restart == Restart::Always,
            backoff: self.backoff,
            max_wait: self.max_wait,
            max_repeats: self.max_repeats,
        }
    }

    /// How long a wait that an agent announces may hold off the idle timeout, if there is one.
    pub fn longest_announced_wait(&self) -> Option<Duration> {
        self.idle_timeout.map(|_| self.max_wait)
    }

    pub fn limits(&self) -> Limits {
        Limits { timeout: self.timeout, idle_timeout: self.idle_timeout, grace: self.grace }
    }

    /// Each is named by its pattern.
    pub fn signatures(&self) -> impl Iterator<Item = Signature> {
        let fatal = self.fatal.iter().map(|pattern| (FailureClass::Fatal, pattern));
        let transient = self.transient.iter().map(|pattern| (FailureClass::Transient, pattern));
        fatal.chain(transient).map(|(class, pattern)| Signature {
            name: pattern.text.clone(),
            class,
            pattern: pattern.clone(),
            advice: None,
        })
    }

    /// A flag that was given and can have no effect, since no restart is allowed.
    pub fn flag_that_needs_restarts(&self) -> Option<&'static str> {
        let always = (self.restart == Restart::Always).then_some("--restart always");
        always.or(self.resume_with.as_ref().map(|_| "--resume-with")).filter(|_| self.restarts == 0)
    }
}

/// An empty script, as from an unset variable, would succeed at once and pass for finished work.
pub fn script() -> impl TypedValueParser<Value = OsString> {
    OsStringValueParser::new().try_map(|script| {
        let is_blank = script.as_encoded_bytes().trim_ascii().is_empty();
        if is_blank { Err("give a shell command, or omit the flag") } else { Ok(script) }
    })
}

pub fn parse_limit(text: &str) -> Result<Duration, String> {
    match parse_duration(text)? {
        Duration::ZERO => {
            Err("the duration must be more than 0; omit the flag for no limit".into())
        }
        limit => Ok(limit),
    }
}

fn parse_max_repeats(text: &str) -> Result<u32, &'static str> {
    text.parse()
        .ok()
        .filter(|&count| count != 1)
        .ok_or("give 2 or more, or 0 to turn the check off")
}
