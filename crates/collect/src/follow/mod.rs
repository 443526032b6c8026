//! What the Docker and OpenShell collectors share. Each thing that they follow has a thread, which
//! waits for the network and writes to the store in turn: a slow store holds back only its source.
//!
//! Their work is done in attempts. One starts from the stored checkpoint, so whatever ended the one
//! before, be it a kill, a lost connection or a full disk, is recovered from in the same way.

mod sink;

use std::fmt::Display;
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt};
use tailspool_common::Backoff;
use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, timeout_at};
use tokio_util::sync::CancellationToken;

#[cfg(feature = "docker")]
pub use self::sink::{CONTEXT_BYTES, Sink};
use crate::{Environment, Error, Result};

/// What lives only briefly is missed by a follower that comes back late.
const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(2);
/// Trouble that comes back within this time is not reported again.
const REPEAT_NOTICE_AFTER: Duration = Duration::from_secs(60);
/// A flood is gathered for this long, or up to this many messages, so that its blocks compress.
const GATHERING: Duration = Duration::from_millis(20);
const MOST_GATHERED: usize = 1024;

/// What ends an attempt.
#[derive(Debug, derive_more::From)]
pub enum Failure {
    /// It may pass, so another attempt follows.
    Transient(String),
    #[from]
    Final(Error),
}

pub type Attempt<T> = std::result::Result<T, Failure>;

/// Waits on one thread's behalf. Every wait ends with [`Error::Stopped`] at a stop.
pub struct Waiter {
    runtime: Runtime,
    stop: CancellationToken,
}

pub struct Gathered<T> {
    pub messages: Vec<T>,
    pub ended: bool,
}

impl Waiter {
    pub fn new(stop: CancellationToken) -> Result<Self> {
        Ok(Self { runtime: Builder::new_current_thread().enable_all().build()?, stop })
    }

    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        self.runtime.block_on(self.stop.run_until_cancelled(future)).ok_or(Error::Stopped)
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        self.wait(async { sleep(duration).await })
    }

    /// The next message and those close behind it; none if `instead` comes first.
    pub fn gather<S: Stream + ?Sized>(
        &self,
        mut stream: Pin<&mut S>,
        instead: impl Future<Output = ()>,
    ) -> Result<Gathered<S::Item>> {
        self.wait(async {
            let mut gathered = Gathered { messages: Vec::new(), ended: false };
            let mut next = tokio::select! {
                biased;
                next = stream.next() => next,
                () = pin!(instead) => return gathered,
            };
            let end = (Instant::now() + GATHERING).into();
            while let Some(message) = next {
                gathered.messages.push(message);
                if gathered.messages.len() == MOST_GATHERED {
                    return gathered;
                }
                let Ok(message) = timeout_at(end, stream.next()).await else { return gathered };
                next = message;
            }
            Gathered { ended: true, ..gathered }
        })
    }

    /// Makes attempts until one succeeds or fails for good. With `once`, every failure is for good.
    pub fn retry<T>(
        &self,
        environment: &Environment,
        mut attempt: impl FnMut() -> Attempt<T>,
    ) -> Result<T> {
        let mut backoff = Backoff::new(FIRST_DELAY, LONGEST_DELAY);
        let mut told = None;
        loop {
            let began = Instant::now();
            let cause = match attempt() {
                Ok(value) => return Ok(value),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Transient(cause)) if !environment.once() => cause,
                Err(Failure::Transient(cause)) => return Err(Error::Source(cause)),
            };
            if told.as_ref() != Some(&cause) || began.elapsed() > REPEAT_NOTICE_AFTER {
                let outlook = "collecting is paused, and will resume where it stopped";
                environment.notice(format_args!("{cause} ({outlook})"));
            }
            if began.elapsed() > LONGEST_DELAY {
                backoff.reset();
            }
            let pause = backoff.next_delay();
            tracing::info!(cause = environment.rules().mask_str(&cause), ?pause, "will try again");
            self.sleep(pause)?;
            told = Some(cause);
        }
    }
}

/// Ends after `duration`, or never. Unlike `sleep`, it can be made outside a runtime.
pub async fn after(duration: Option<Duration>) {
    match duration {
        Some(duration) => sleep(duration).await,
        None => std::future::pending().await,
    }
}

/// The first cause of an error, which network libraries wrap in vague ones.
pub fn root_cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a dyn Display {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error)
}

/// Reports the failure of one of several followers at once, since the others go on.
pub fn has_failed(environment: &Environment, outcome: Result<()>) -> bool {
    match outcome {
        Ok(()) | Err(Error::Stopped) => false,
        Err(error) => {
            environment.notice(error);
            true
        }
    }
}
