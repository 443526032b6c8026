//! What a supervised run is told, and the commands that follow from it.

use std::ffi::OsString;

use rustix::stdio::stderr;

use crate::attempt::{Job, Wiring};
use crate::capture::{Echo, Route};
use crate::diagnosis::Signature;
use crate::limits::Limits;
use crate::policy::Policy;
use crate::process::EnvChanges;

pub struct Plan {
    pub command: Vec<OsString>,
    pub env: EnvChanges,
    pub wiring: Wiring,
    pub echo: Echo,
    pub limits: Limits,
    pub policy: Policy,
    /// Tried in this order on each line, before the built-in ones.
    pub signatures: Vec<Signature>,
    /// A shell command that says whether the work is finished.
    pub done_when: Option<OsString>,
    /// A shell command that replaces `command` on restarts.
    pub resume_with: Option<OsString>,
}

impl Plan {
    pub(crate) fn job(&self, attempt: u32, last_status: Option<i32>) -> Job {
        let resume = self.resume_with.as_ref().filter(|_| attempt > 1);
        let command = resume.map_or_else(|| self.command.clone(), in_shell);
        let mut env = self.env.clone();
        let mut set =
            |name: &str, value: Option<String>| env.push((name.into(), value.map(Into::into)));
        set("TAILSPOOL_ATTEMPT", Some(attempt.to_string()));
        set("TAILSPOOL_LAST_EXIT", last_status.map(|status| status.to_string()));
        if std::env::var_os("PYTHONUNBUFFERED").is_none() {
            set("PYTHONUNBUFFERED", Some("1".into()));
        }
        let Plan { wiring, echo, limits, .. } = *self;
        Job { command, env, reads_stdin: true, wiring, route: Route::STDOUT, echo, limits }
    }

    /// The `--done-when` after an attempt.
    pub(crate) fn check(&self, script: &OsString, attempt: u32, status: Option<i32>) -> Job {
        Job {
            command: in_shell(script),
            reads_stdin: false,
            wiring: Wiring::Merged,
            // Our stdout belongs to the command alone.
            route: Route { source: "done-when", echo_to: stderr() },
            limits: Limits { idle_timeout: None, ..self.limits },
            ..self.job(attempt, status)
        }
    }
}

fn in_shell(script: &OsString) -> Vec<OsString> {
    vec!["/bin/sh".into(), "-c".into(), script.clone()]
}
