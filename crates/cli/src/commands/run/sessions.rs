//! Records the sessions of the agents that a run starts, as a guest in its stream.

use std::ffi::OsString;
use std::sync::Arc;

use tailspool_collect::Environment;
use tailspool_collect::file::Pattern;
use tailspool_collect::sessions::{RunPlan, RunSessions};
use tailspool_git::GitRecorder;
use tailspool_intake::Recorder;
use tailspool_journal::{Micros, StreamName};
use tailspool_supervise::{Guest, notice};

use super::guest::{self, TIMEOUT};
use super::shipping::Outbox;
use crate::context::Context;

pub struct Sessions {
    name: StreamName,
    environment: Environment,
    following: RunSessions,
}

impl Sessions {
    /// `attached` are the globs of `--attach`, whose files are not recorded a second time.
    pub fn start(
        attached: Vec<Pattern>,
        git: Option<&Arc<GitRecorder>>,
        wake_monitor: impl Fn() + Send + 'static,
        recorder: &Recorder,
        outbox: Option<&Outbox>,
        context: &Context,
    ) -> Option<Self> {
        let name = recorder.name().clone();
        let environment = guest::environment(recorder, outbox, context);
        let git = git.map(Arc::downgrade).unwrap_or_default();
        let following = RunSessions::start(RunPlan {
            environment: environment.clone(),
            stream: name.clone(),
            attached,
            flush: Box::new(recorder.flusher()),
            on_agent: Box::new(move |directory| {
                wake_monitor();
                if let Some(git) = git.upgrade() {
                    git.begin(directory);
                }
            }),
        });
        let following = following.inspect_err(|error| {
            notice(format_args!("cannot record agents' sessions: {error}"));
        });
        Some(Self { name, environment, following: following.ok()? })
    }

    /// Reads what is left, for as long as that makes progress.
    pub fn drain(&self) {
        if !guest::await_end(&self.following.finish(), &self.environment, &self.name) {
            notice(format_args!("timed out while recording the end of the agent's session"));
        }
    }
}

impl Guest for Sessions {
    fn started(&self, command: &[OsString], pid: i32, since: Micros) {
        self.following.command_started(command, pid, since);
    }

    /// Whatever takes too long is only recorded later.
    fn catch_up(&self) {
        let _ = self.following.catch_up().recv_timeout(TIMEOUT);
    }
}
