//! `run --attach`: the file collector, writing to the run's own stream for as long as the run lives.
//!
//! It is a guest there, so its fate says nothing about the run's, and its trouble is only a notice.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueHint;
use tailspool_collect::Environment;
use tailspool_collect::file::{CatchUp, Files, Follower, Format, Pattern};
use tailspool_intake::Recorder;
use tailspool_journal::StreamName;
use tailspool_supervise::{Guest, notice};

use super::guest::{self, TIMEOUT, end_of};
use super::shipping::Outbox;
use crate::context::Context;
use crate::output::Usage;

const START_POLL: Duration = Duration::from_millis(2);

#[derive(clap::Args)]
pub struct AttachArgs {
    /// Also record what is written to these files during the run. Quote the glob; can be repeated
    #[arg(long = "attach", value_name = "GLOB", value_hint = ValueHint::FilePath)]
    globs: Vec<PathBuf>,

    /// Do not detect known agents among the command's processes or record their sessions
    #[arg(long)]
    pub no_attach: bool,
}

pub struct Attached {
    name: StreamName,
    environment: Environment,
    catch_up: Option<CatchUp>,
    /// Hangs up when all is read.
    done: Receiver<()>,
}

impl AttachArgs {
    pub fn patterns(&self) -> Result<Vec<Pattern>> {
        let patterns = self.globs.iter().map(|glob| Pattern::new(glob));
        Ok(patterns.collect::<Result<_, _>>().map_err(|why| Usage(format!("--attach: {why}")))?)
    }
}

impl Attached {
    /// Notes where the files end now, so call it before the command starts.
    pub fn start(
        patterns: Vec<Pattern>,
        recorder: &Recorder,
        outbox: Option<&Outbox>,
        context: &Context,
    ) -> Result<Option<Self>> {
        if patterns.is_empty() {
            return Ok(None);
        }
        let name = recorder.name().clone();
        let environment = guest::environment(recorder, outbox, context);
        let files =
            Files { patterns, stream: Some(name.clone()), format: Format::Text, attached: true };
        let ((ready, started), (finished, done)) = (mpsc::channel(), mpsc::channel());
        let (its_environment, its_name) = (environment.clone(), name.clone());
        std::thread::Builder::new().name("attach".into()).spawn(move || {
            let environment = its_environment;
            let end = end_of(&environment, &its_name);
            let follower = Follower::start(files, &environment);
            let _ = ready.send(follower.as_ref().ok().and_then(Follower::catch_up));
            // The `started` event goes first.
            let since = Instant::now();
            while end_of(&environment, &its_name) == end
                && since.elapsed() < TIMEOUT
                && !environment.stop().sleep(START_POLL)
            {}
            if let Err(error) = follower.and_then(|follower| follower.run()) {
                environment.notice(format_args!("--attach: {error}"));
            }
            drop(finished);
        })?;
        let started = started.recv_timeout(TIMEOUT);
        if matches!(started, Err(RecvTimeoutError::Timeout)) {
            notice(format_args!(
                "--attach is taking a long time to find its files, and may miss their first lines"
            ));
        }
        Ok(Some(Self { name, environment, catch_up: started.ok().flatten(), done }))
    }

    /// Reads what is left, for as long as that makes progress.
    pub fn drain(self) {
        self.environment.stop().request();
        if !guest::await_end(&self.done, &self.environment, &self.name) {
            notice(format_args!("--attach timed out before it recorded the end of its files"));
        }
    }
}

impl Guest for Attached {
    /// Whatever takes too long is only recorded later.
    fn catch_up(&self) {
        let is_following = self.done.try_recv() == Err(TryRecvError::Empty);
        if let Some(catch_up) = self.catch_up.as_ref().filter(|_| is_following) {
            catch_up.wait_until(Instant::now() + TIMEOUT);
        }
    }
}
