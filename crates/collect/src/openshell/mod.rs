//! Follows OpenShell sandboxes through their gateway, each into a stream of its own.
//!
//! A sandbox's lines and its platform's events are two *lanes*, each with its own watch and
//! checkpoint: one watch of both can hand out a cursor past something that it never sent. Lines are
//! polled where the watch has no cursors.

mod checkpoint;
mod echo;
mod events;
mod gateway;
mod lane;
mod naming;
mod poll;
mod spare;
mod watch;

use std::thread;
use std::time::{Duration, Instant};

use tailspool_journal::StreamName;

use self::gateway::Sandbox;
pub use self::gateway::{Access, Token};
use self::lane::{End, Lane, Topic};
pub use self::naming::DEFAULT_WORKSPACE;
use self::naming::{Naming, key};
use crate::follow::{Sink, Waiter, has_failed};
use crate::{Collector, Environment, Error, Result};

/// How long the last events of a deleted sandbox are waited for.
const LAST_EVENTS: Duration = Duration::from_secs(2);

pub struct Options {
    pub access: Access,
    pub workspace: String,
    pub sandboxes: Vec<String>,
    /// The pause between polls, where there are any.
    pub poll: Duration,
}

pub struct OpenShell {
    options: Options,
    endpoint: tonic::transport::Endpoint,
    dialer: tailspool_net::Dialer,
}

impl OpenShell {
    /// Checks the options and reads the certificates; it connects to nothing yet.
    pub fn new(mut options: Options) -> Result<Self> {
        options.sandboxes.sort();
        options.sandboxes.dedup();
        if options.sandboxes.is_empty() || options.sandboxes.iter().any(String::is_empty) {
            return Err(Error::Usage("name the sandboxes to follow".into()));
        }
        if options.poll.is_zero() {
            return Err(Error::Usage("the poll interval must be more than 0".into()));
        }
        Ok(Self { endpoint: options.access.endpoint()?, dialer: options.access.dialer()?, options })
    }

    fn choose_stream(
        &self,
        sandbox: &str,
        environment: &Environment,
        waiter: &Waiter,
    ) -> Result<StreamName> {
        let workspace = &self.options.workspace;
        let naming = Naming { environment, workspace, sandbox };
        let plain = StreamName::derive(sandbox);
        let stream = environment.retrying(&plain, || naming.stream())?;
        waiter.retry(environment, || {
            let inheritance = environment.retrying(&plain, || naming.inheritance(&stream))?;
            for (topic, checkpoint) in &inheritance {
                let mut sink =
                    Sink::new(environment, stream.clone(), key(*topic, workspace, sandbox));
                sink.store(&[], |_| checkpoint.clone())?;
            }
            if !inheritance.is_empty() {
                environment.notice(format_args!(
                    "sandbox {sandbox} of workspace {workspace} continues in the stream \
                     {stream}, not {plain}"
                ));
            }
            Ok(())
        })?;
        Ok(stream)
    }

    fn follow(&self, name: &str, environment: &Environment) -> Result<()> {
        let waiter = Waiter::new(environment.stop().token())?;
        let stream = &self.choose_stream(name, environment, &waiter)?;
        let sandbox = Sandbox { name: name.into(), ..Sandbox::default() };
        let mut lines = Lane::new(self, sandbox, stream, Topic::Lines, environment, &waiter)?;
        if !waiter.retry(environment, || lines.look_up())? {
            return lines.close(End::Gone { is_whole: false });
        }
        let sandbox = lines.sandbox.clone();
        let stop_events = environment.stop().token();
        let (end, events) = thread::scope(|scope| -> Result<_> {
            let events = thread::Builder::new().spawn_scoped(scope, || {
                let waiter = Waiter::new(stop_events.clone())?;
                Lane::new(self, sandbox, stream, Topic::Events, environment, &waiter)?
                    .follow()
                    .map(drop)
            })?;
            let (end, ended) = (lines.follow(), Instant::now());
            let waits = || match end {
                Ok(End::CaughtUp) => true,
                Ok(End::Gone { .. }) => ended.elapsed() < LAST_EVENTS,
                Err(_) => false,
            };
            while !events.is_finished() && waits() {
                thread::sleep(Duration::from_millis(10));
            }
            stop_events.cancel();
            Ok((end, events.join().unwrap_or_else(|_| Err(Error::Source("a panic".into())))))
        })?;
        lines.close(end?).and(events)
    }
}

impl Collector for OpenShell {
    fn run(self: Box<Self>, environment: &Environment) -> Result<()> {
        if self.options.access.exposes_token() {
            environment.notice("the token crosses the network in plaintext; use https:// instead");
        }
        if let [only] = &self.options.sandboxes[..] {
            return self.follow(only, environment);
        }
        let mut failed = Vec::new();
        thread::scope(|scope| {
            let start = |name: &'_ String| {
                let (this, name) = (&self, name.clone());
                let follow = move || has_failed(environment, this.follow(&name, environment));
                thread::Builder::new().spawn_scoped(scope, follow)
            };
            let threads: Vec<_> = self.options.sandboxes.iter().map(start).collect();
            for (thread, name) in threads.into_iter().zip(&self.options.sandboxes) {
                let has_failed = match thread {
                    Ok(thread) => thread.join().unwrap_or(true),
                    Err(error) => has_failed(environment, Err(error.into())),
                };
                failed.extend(has_failed.then_some(name.as_str()));
            }
        });
        if failed.is_empty() {
            return Ok(());
        }
        Err(Error::Source(format!("these sandboxes were not collected: {}", failed.join(", "))))
    }
}
