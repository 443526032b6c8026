//! The time limits on one attempt: TERM when one runs out, and KILL after the grace.

use std::time::{Duration, Instant};

use crate::process::Child;

const DEFAULT_GRACE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    /// When given, it also follows a SIGTERM that we pass on. Otherwise the sender of that signal
    /// decides how long the command may take, as it would without us.
    pub grace: Option<Duration>,
}

impl Limits {
    pub(crate) fn grace(&self) -> Duration {
        self.grace.unwrap_or(DEFAULT_GRACE)
    }
}

/// The limit that ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timeout {
    Total(Duration),
    Idle(Duration),
}

pub(crate) struct Clock {
    limits: Limits,
    started: Instant,
    resumed: Instant,
    stage: Stage,
    timeout: Option<Timeout>,
    is_ending: bool,
}

enum Stage {
    Running,
    Terminated(Instant),
    Killed,
}

impl Clock {
    pub fn start(limits: Limits) -> Clock {
        let now = Instant::now();
        Clock {
            limits,
            started: now,
            resumed: now,
            stage: Stage::Running,
            timeout: None,
            is_ending: false,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn timeout(&self) -> Option<Timeout> {
        self.timeout
    }

    pub fn grace(&self) -> Duration {
        self.limits.grace()
    }

    /// Time spent suspended counts against no limit.
    pub fn leave_out(&mut self, suspended: Duration) {
        self.started += suspended;
        self.resumed = Instant::now();
    }

    /// Whether we have set out to end the whole attempt.
    pub fn is_ending(&self) -> bool {
        self.is_ending
    }

    /// Ends the command and all its descendants, as a timeout does.
    pub fn end(&mut self, child: &mut Child) {
        if !std::mem::replace(&mut self.is_ending, true) {
            child.terminate_all();
        }
        if let Stage::Running = self.stage {
            self.stage = Stage::Terminated(Instant::now());
        }
    }

    pub fn on_sigterm(&mut self) {
        if self.limits.grace.is_some() && matches!(self.stage, Stage::Running) {
            self.stage = Stage::Terminated(Instant::now());
        }
    }

    pub fn is_due(&self, silent_since: Option<Instant>) -> bool {
        self.next_timeout(silent_since).is_some_and(|(due, _)| due <= Instant::now())
    }

    /// Signals the child if that is due, and says when to ask again.
    pub fn enforce(&mut self, child: &mut Child, silent_since: Option<Instant>) -> Option<Instant> {
        let now = Instant::now();
        if let Stage::Running = self.stage {
            let (due, timeout) = self.next_timeout(silent_since)?;
            if now < due {
                return Some(due);
            }
            self.timeout = Some(timeout);
            self.end(child);
        }
        if let Stage::Terminated(since) = self.stage {
            let due = since.checked_add(self.grace())?;
            if now < due {
                return Some(due);
            }
            child.kill_all();
            self.stage = Stage::Killed;
        }
        None
    }

    fn next_timeout(&self, silent_since: Option<Instant>) -> Option<(Instant, Timeout)> {
        let silent_since = silent_since.map_or(self.resumed, |since| since.max(self.resumed));
        let total = self.limits.timeout.map(|limit| (self.started, limit, Timeout::Total(limit)));
        let idle =
            self.limits.idle_timeout.map(|limit| (silent_since, limit, Timeout::Idle(limit)));
        (total.into_iter().chain(idle))
            .filter_map(|(since, limit, timeout)| Some((since.checked_add(limit)?, timeout)))
            .min_by_key(|&(due, _)| due)
    }
}
