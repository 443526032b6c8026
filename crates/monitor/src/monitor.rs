//! The thread that watches a run, and when it looks.
//!
//! It is woken by what this process stores. Other processes write to the run too, so it also looks by
//! itself: often under a limit, and otherwise ever more rarely while nothing happens.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tailspool_analysis::Prices;
use tailspool_intake::Recorder;
use tailspool_parse::events::{Diagnosis, RunLimits};
use tailspool_supervise::{Limit, LiveRuns, Observation, Observer, Verdict};

use crate::alerts::Alerts;
use crate::following::{Following, Progress};
use crate::limits::{AgentLimits, Look, Watchdog};
use crate::notify::{Channels, Notifier};

/// Half the usual, since a cap on memory counts all of a stack.
const STACK_BYTES: usize = 1 << 20;
/// The least time between two looks.
const REST: Duration = Duration::from_millis(50);
const INTERVAL_GROWTH: u32 = 3;
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);
const LONGEST_INTERVAL_UNDER_A_LIMIT: Duration = Duration::from_millis(200);
/// A store that is stuck must not keep the run from its next step.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);
/// Nor may a writer that goes on for ever.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(60);

pub struct Settings {
    /// Where `tailspool stop` is to find the run.
    pub live_runs: Option<LiveRuns>,
    pub prices: Prices,
    pub limits: AgentLimits,
    /// With an idle timeout, the longest wait that an agent may announce.
    pub max_wait: Option<Duration>,
    pub channels: Channels,
}

pub struct Monitor {
    shared: Arc<Shared>,
    alarm: UnixStream,
    limits: AgentLimits,
}

struct Shared {
    requests: Mutex<Requests>,
    requested: Condvar,
    /// With the attempt that it is of.
    observed: Mutex<(u32, Observation)>,
    alerts: Mutex<Alerts>,
}

#[derive(Default)]
struct Requests {
    first_seq: Option<u64>,
    has_news: bool,
    /// A writer has said that it is about to store something.
    is_more_coming: bool,
    /// Each is dropped when all that was stored before it has been read.
    waiters: Vec<Sender<()>>,
    has_attempt_ended: bool,
    is_over: bool,
}

struct Watcher {
    shared: Arc<Shared>,
    following: Following,
    watchdog: Watchdog,
    limits: AgentLimits,
    flush: Box<dyn Fn() -> bool + Send>,
    bell: UnixStream,
}

impl Monitor {
    /// Call it before the recorder has been given any record.
    pub fn start(recorder: &Recorder, settings: Settings) -> io::Result<Self> {
        let Settings { live_runs, prices, limits, max_wait, channels } = settings;
        let name = recorder.name().clone();
        let alerts = Alerts {
            events: recorder.event_source(),
            notifier: Notifier::start(channels, &name, recorder.event_source())?,
            ends_loops: limits.max_loops.is_some(),
            held_loop: None,
            loops_notified: 0,
            figures: Diagnosis::default(),
        };
        let shared = Arc::new(Shared {
            requests: Mutex::default(),
            requested: Condvar::new(),
            observed: Mutex::default(),
            alerts: Mutex::new(alerts),
        });
        // The recorder's queue must not keep itself alive.
        let weak = Arc::downgrade(&shared);
        recorder.on_stored(move |seq| {
            weak.upgrade().inspect(|shared| shared.note_news(Some(seq)));
        });
        let (alarm, bell) = UnixStream::pair()?;
        alarm.set_nonblocking(true)?;
        bell.set_nonblocking(true)?;
        let watcher = Watcher {
            shared: shared.clone(),
            following: Following::new(recorder.store().clone(), name.clone(), prices, max_wait),
            watchdog: Watchdog::new(limits),
            limits,
            flush: Box::new(recorder.flusher()),
            bell,
        };
        let longest =
            if limits.is_any() { LONGEST_INTERVAL_UNDER_A_LIMIT } else { LONGEST_INTERVAL };
        std::thread::Builder::new().name("monitor".into()).stack_size(STACK_BYTES).spawn(
            move || {
                watcher.run(longest, live_runs.map(|runs| move || runs.register(&name).is_ok()));
            },
        )?;
        Ok(Self { shared, alarm, limits })
    }

    /// For another writer of this process, which is about to store something.
    pub fn waker(&self) -> impl Fn() + Send + use<> {
        let shared = self.shared.clone();
        move || shared.note_news(None)
    }

    /// Tells of the run's end, and waits a bounded time for all notifications to be delivered.
    pub fn finish(self, verdict: &Verdict) {
        self.shared.requests.lock().is_over = true;
        self.shared.requested.notify_one();
        let mut alerts = self.shared.alerts.lock();
        alerts.finish(verdict);
        alerts.notifier.finish();
    }

    fn wait_for_a_look(&self, has_attempt_ended: bool) {
        let (waiter, done) = mpsc::channel();
        let mut requests = self.shared.requests.lock();
        requests.waiters.push(waiter);
        requests.has_attempt_ended = has_attempt_ended;
        drop(requests);
        self.shared.requested.notify_one();
        // Each word is of progress.
        let deadline =
            Instant::now() + if has_attempt_ended { LONGEST_CATCH_UP } else { CATCH_UP_TIMEOUT };
        while done.recv_timeout(CATCH_UP_TIMEOUT).is_ok() && Instant::now() < deadline {}
    }
}

impl Observer for Monitor {
    fn limits(&self) -> RunLimits {
        let AgentLimits { max_cost, max_tokens, max_loops } = self.limits;
        RunLimits { max_cost, max_tokens, max_loops, ..RunLimits::default() }
    }

    fn alarm(&self) -> BorrowedFd<'_> {
        self.alarm.as_fd()
    }

    fn observe(&self, attempt: u32) -> Observation {
        let _ = (&self.alarm).read(&mut [0; 64]);
        let (observed_attempt, observation) = self.shared.observed.lock().clone();
        if observed_attempt == attempt {
            return observation;
        }
        let breach = observation.breach.filter(|breach| breach.limit != Limit::Loop);
        Observation { breach, active_until: observation.active_until, ..Observation::default() }
    }

    fn catch_up(&self) {
        self.wait_for_a_look(false);
    }

    fn end_attempt(&self) {
        self.wait_for_a_look(true);
    }

    fn restarting(
        &self,
        attempt: u32,
        text: &str,
        diagnosis: &Diagnosis,
        limit: Option<Limit>,
        delay: Duration,
    ) {
        self.shared.alerts.lock().restarting(attempt, text, diagnosis, limit, delay);
    }
}

impl Shared {
    fn note_news(&self, seq: Option<u64>) {
        let mut requests = self.requests.lock();
        requests.first_seq = requests.first_seq.or(seq);
        requests.is_more_coming |= seq.is_none();
        if !std::mem::replace(&mut requests.has_news, true) {
            self.requested.notify_one();
        }
    }

    /// Sleeps until a look is due, and takes what is asked of it. None once the run is over.
    fn next_look(&self, rest: Duration, interval: Duration) -> Option<Requests> {
        let mut requests = self.requests.lock();
        let is_urgent = |requests: &Requests| requests.is_over || !requests.waiters.is_empty();
        self.requested.wait_while_for(&mut requests, |it| !is_urgent(it), rest);
        let left = interval.saturating_sub(rest);
        self.requested.wait_while_for(&mut requests, |it| !is_urgent(it) && !it.has_news, left);
        let next = Requests { first_seq: requests.first_seq, ..Requests::default() };
        (!requests.is_over).then(|| std::mem::replace(&mut *requests, next))
    }
}

impl Watcher {
    /// `register` is tried until it works, since the store may not be there at first.
    fn run(mut self, longest: Duration, mut register: Option<impl Fn() -> bool>) {
        let mut interval = longest;
        register.take_if(|register| register());
        let mut rest = REST;
        while let Some(requests) = self.shared.next_look(rest, interval) {
            register.take_if(|register| register());
            let is_active = self.look(&requests);
            rest = if requests.has_news { REST } else { Duration::ZERO };
            interval = if is_active || requests.is_more_coming {
                REST
            } else {
                (interval * INTERVAL_GROWTH).min(longest)
            };
        }
    }

    /// Says whether more may soon come that nobody announces.
    fn look(&mut self, requests: &Requests) -> bool {
        let Requests { ref waiters, has_attempt_ended: is_last, .. } = *requests;
        let is_stored = waiters.is_empty() && !self.limits.is_any() || (self.flush)();
        let first_seq = self.shared.requests.lock().first_seq;
        let mut is_active = false;
        loop {
            let read = first_seq.map_or(Ok(Progress::Nothing), |seq| self.following.read(seq));
            let has_more = matches!(read, Ok(Progress::MoreToRead));
            is_active |= has_more || matches!(read, Ok(Progress::Work));
            self.judge(is_last && !has_more, !is_stored || read.is_err());
            if !has_more || !is_last && !self.shared.requests.lock().waiters.is_empty() {
                return is_active;
            }
            waiters.iter().for_each(|waiter| _ = waiter.send(()));
        }
    }

    fn judge(&mut self, is_last: bool, is_store_failing: bool) {
        let state = &self.following.state;
        let attempt = u32::try_from(state.attempt()).unwrap_or(u32::MAX).max(1);
        let look = Look { state, now: Instant::now(), is_last, is_store_failing };
        let spending = state.spending(self.limits.max_cost.is_some());
        let mut warnings = Vec::new();
        let breach = self.watchdog.check(look, &spending, &mut warnings);

        // The events go first, so that they stand before the end that a breach brings.
        let mut alerts = self.shared.alerts.lock();
        alerts.figures = self.limits.figures(&spending);
        warnings.into_iter().for_each(|warning| alerts.warn(attempt, warning, breach.as_ref()));
        alerts.tick();
        drop(alerts);

        let is_breached = breach.is_some();
        *self.shared.observed.lock() =
            (attempt, Observation { breach, ..self.following.observation() });
        if is_breached {
            let _ = (&self.bell).write(&[0]);
        }
    }
}
