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
    /// How many attempts may follow the first
    #[arg(long, value_name = "N", default_value_t = 0)]
    restarts: u32,

    /// Which attempts are followed by a restart
    #[arg(long, value_name = "WHEN", default_value = "on-failure")]
    restart: Restart,

    /// Run this after each attempt that is not fatal: 0 finishes, anything else restarts
    #[arg(long, value_name = "SHELL", value_parser = script())]
    pub done_when: Option<OsString>,

    /// Run this in place of the command on restarts
    #[arg(long, value_name = "SHELL", value_parser = script())]
    pub resume_with: Option<OsString>,

    /// The wait before the first restart; it doubles, up to 10m
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = parse_duration)]
    backoff: Duration,

    /// The longest wait for a usage limit to reset
    #[arg(long, value_name = "DURATION", default_value = "6h", value_parser = parse_duration)]
    max_wait: Duration,

    /// Give up when this many attempts in a row fail alike; 0 for never
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = parse_max_repeats)]
    max_repeats: u32,

    /// Never restart a failure whose last lines match this; may repeat
    #[arg(long, value_name = "REGEX")]
    fatal: Vec<Pattern>,

    /// Restart a failure whose last lines match this, while restarts are left; may repeat
    #[arg(long, value_name = "REGEX")]
    transient: Vec<Pattern>,

    /// Exit with this status after giving up, in place of the command's
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=255))]
    pub fatal_exit_code: Option<u8>,

    /// Write how the run ended to this file, as one small JSON object
    #[arg(long, value_name = "FILE")]
    pub result_file: Option<PathBuf>,

    /// End an attempt that lasts this long
    #[arg(long, value_name = "DURATION", value_parser = parse_limit)]
    timeout: Option<Duration>,

    /// End an attempt that records nothing for this long
    #[arg(long, value_name = "DURATION", value_parser = parse_limit)]
    idle_timeout: Option<Duration>,

    /// The time between SIGTERM and SIGKILL; if given, also after a SIGTERM that we pass on
    /// [default: 10s]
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
        Duration::ZERO => Err("that leaves the command no time; omit the flag for no limit".into()),
        limit => Ok(limit),
    }
}

fn parse_max_repeats(text: &str) -> Result<u32, &'static str> {
    text.parse()
        .ok()
        .filter(|&count| count != 1)
        .ok_or("give 2 or more, or 0 to turn the check off")
}
