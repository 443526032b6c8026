//! Limits on how often and how much at once. No one subject can take all of anything.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::MemoryShare;
use crate::problem::{Code, Problem, Result};
use crate::service::Settings;

const WORKERS: usize = 32;
const WORKERS_PER_SUBJECT: usize = 8;
/// A quarter of the server's.
const EXPORTS_PER_SUBJECT: usize = 8;
/// Tokens are looked up apart from the work, so that a busy server still tells who is calling.
const LOOKUPS: usize = 8;
/// With a search's own time, within ten seconds.
pub(super) const QUEUE_TIMEOUT: Duration = Duration::from_secs(4);
/// By then a subject's allowance is whole again.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
const PACE_INTERVAL: Duration = Duration::from_millis(20);

pub(crate) struct Limiter {
    rate: Option<NonZeroU32>,
    max_concurrent: usize,
    subjects: Mutex<HashMap<String, (Arc<Subject>, Instant)>>,
    pub(super) workers: Arc<Semaphore>,
    lookups: Arc<Semaphore>,
}

/// Each reference to it, beside the limiter's own, counts as one of its open requests.
pub(crate) struct Subject {
    rate: Option<DefaultDirectRateLimiter>,
    pub memory: MemoryShare,
    exports: Arc<Semaphore>,
    pub(super) workers: Arc<Semaphore>,
}

impl Subject {
    /// A turn to export, which a slow client can hold for long. Nobody waits for one.
    pub fn export(&self) -> Result<OwnedSemaphorePermit> {
        self.exports.clone().try_acquire_owned().map_err(|_| {
            Code::RateLimited
                .because("the subject has too many exports in progress; wait, and try again")
        })
    }

    /// Counts as one more request, and waits until it may make one.
    pub async fn pace(&self) {
        while self.rate.as_ref().is_some_and(|limiter| limiter.check().is_err()) {
            tokio::time::sleep(PACE_INTERVAL).await;
        }
    }
}

impl Limiter {
    pub fn new(settings: &Settings) -> Self {
        Self {
            rate: NonZeroU32::new(settings.rate_limit),
            max_concurrent: settings.max_concurrent,
            subjects: Mutex::default(),
            workers: Arc::new(Semaphore::new(WORKERS)),
            lookups: Arc::new(Semaphore::new(LOOKUPS)),
        }
    }

    pub fn forget_idle(&self) {
        let is_kept = |(subject, seen): &(Arc<Subject>, Instant)| {
            Arc::strong_count(subject) > 1 || seen.elapsed() < IDLE_TIMEOUT
        };
        self.subjects.lock().retain(|_, entry| is_kept(entry));
    }

    pub(super) fn admit(&self, name: &str) -> Result<Arc<Subject>> {
        let mut subjects = self.subjects.lock();
        let (subject, seen) = subjects.entry(name.into()).or_insert_with(|| {
            let rate = self.rate.map(|rate| RateLimiter::direct(Quota::per_second(rate)));
            let [workers, exports] = [WORKERS_PER_SUBJECT, EXPORTS_PER_SUBJECT]
                .map(|limit| Arc::new(Semaphore::new(limit)));
            (
                Arc::new(Subject { rate, memory: MemoryShare::new(), exports, workers }),
                Instant::now(),
            )
        });
        *seen = Instant::now();
        let limit = if Arc::strong_count(subject) > self.max_concurrent {
            format!("{} requests and watches at once", self.max_concurrent)
        } else if let (Some(limiter), Some(rate)) = (&subject.rate, self.rate)
            && limiter.check().is_err()
        {
            format!("{rate} requests a second")
        } else {
            return Ok(subject.clone());
        };
        Err(Code::RateLimited
            .because(format!("a subject is limited to {limit}; wait, and try again")))
    }

    pub async fn look_up<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        run([&self.lookups], QUEUE_TIMEOUT, work).await
    }
}

/// The turns are held until the work ends, even if its client has gone.
pub(super) async fn run<T: Send + 'static, const N: usize>(
    semaphores: [&Arc<Semaphore>; N],
    timeout: Duration,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let acquire = async {
        let mut held: Vec<OwnedSemaphorePermit> = Vec::with_capacity(N);
        for semaphore in semaphores {
            held.extend(semaphore.clone().acquire_owned().await);
        }
        held
    };
    let held = tokio::time::timeout(timeout, acquire).await.map_err(|_| busy())?;
    let done = tokio::task::spawn_blocking(move || (work(), drop(held)).0).await;
    done.unwrap_or_else(|failure| Err(Problem { cause: Some(failure.to_string()), ..busy() }))
}

fn busy() -> Problem {
    Code::Overloaded.because("the server is too busy; wait, and try again")
}
