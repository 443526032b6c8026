//! `run --attach`: the file collector, writing to the run's own stream for as long as the run lives.
//!
//! It is a guest there, so its fate says nothing about the run's, and its trouble is only a notice.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueHint;
use tailspool_collect::file::{CatchUp, Files, Follower, Format, Pattern};
use tailspool_collect::{Environment, Settings};
use tailspool_intake::Recorder;
use tailspool_journal::{Role, Store, StreamName, WriterOptions};
use tailspool_supervise::notice;

use super::shipping::Outbox;
use crate::context::Context;
use crate::output::Usage;

/// How long the store may stand still before we go on without it.
const TIMEOUT: Duration = Duration::from_secs(5);
/// A file that something else keeps filling must not keep us from exiting.
const LONGEST_DRAIN: Duration = Duration::from_secs(60);
const START_POLL: Duration = Duration::from_millis(2);

#[derive(clap::Args)]
pub struct AttachArgs {
    /// Also record what is written to these files during the run, such as the agent's transcript.
    /// Quote it; may repeat
    #[arg(long = "attach", value_name = "GLOB", value_hint = ValueHint::FilePath)]
    globs: Vec<PathBuf>,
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
        let patterns = self.globs.iter().map(|glob| {
            // The quotes that keep a shell from the wildcards keep it from the tilde too.
            let at_home = glob.strip_prefix("~").ok().zip(std::env::home_dir());
            Pattern::new(&at_home.map_or(glob.clone(), |(rest, home)| home.join(rest)))
        });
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
        let (disk, name) = (context.store()?, recorder.name().clone());
        let default_limits = crate::recording::default_limits(&context.config);
        let environment = Environment::new(Settings {
            store: outbox.map_or(disk.clone() as Arc<dyn Store>, |outbox| outbox.store.clone()),
            rules: recorder.rules().clone(),
            writer: WriterOptions { role: Role::Guest, default_limits, ..WriterOptions::default() },
            once: false,
            claims: outbox
                .is_none_or(|it| !it.is_memory)
                .then(|| disk.dir().join("collectors.lock")),
            notice: Arc::new(|message| {
                notice(format_args!("{}", tailspool_parse::terminal::inert(message)))
            }),
        });
        let files =
            Files { patterns, stream: Some(name.clone()), format: Format::Text, attached: true };
        let ((ready, started), (finished, done)) = (mpsc::channel(), mpsc::channel());
        let (its_environment, its_name) = (environment.clone(), name.clone());
        std::thread::Builder::new().name("attach".into()).spawn(move || {
            let environment = its_environment;
            let end = end_of(&environment, &its_name);
            let follower = files.start(&environment);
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
                "--attach is slow to find its files, and may miss their first lines"
            ));
        }
        Ok(Some(Self { name, environment, catch_up: started.ok().flatten(), done }))
    }

    /// Waits for what has been written so far. Whatever takes too long is only recorded later.
    pub fn catch_up(&self) {
        let is_following = self.done.try_recv() == Err(TryRecvError::Empty);
        if let Some(catch_up) = self.catch_up.as_ref().filter(|_| is_following) {
            catch_up.wait_until(Instant::now() + TIMEOUT);
        }
    }

    /// Reads what is left, for as long as that makes progress.
    pub fn drain(self) {
        let Self { name, environment, done, .. } = self;
        environment.stop().request();
        let (since, mut end) = (Instant::now(), None);
        while done.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            let before = end.replace(end_of(&environment, &name));
            if before == end || since.elapsed() >= LONGEST_DRAIN {
                return notice(format_args!(
                    "--attach could not record the end of its files in time"
                ));
            }
        }
    }
}

fn end_of(environment: &Environment, name: &StreamName) -> u64 {
    environment.store().open_reader(name).snapshot().map_or(0, |stream| stream.next_seq)
}
