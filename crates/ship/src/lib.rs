//! Sends streams on. The local journal is the outbox, so nothing here queues, and the recorder never
//! waits for it.
//!
//! One thread takes the streams in turn. A [`Target`] knows how to move one stream on; this module
//! knows which streams, when, and how long to wait after trouble.

mod batch;
mod files;
mod otlp;
mod progress;
mod removed;
mod server;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tailspool_journal::{RUN_LABEL, Removal, Store, StreamName, Watch};
use tailspool_query::Wakeup;

pub use self::files::ToFiles;
pub use self::otlp::{OtlpReceiver, ToOtlp};
pub use self::server::ToServer;

/// How often a live stream is taken in turn with nothing new, for its heartbeat.
const LIVE_INTERVAL: Duration = Duration::from_secs(1);
/// How long one stream is sent before the others have their turn.
const STEP_TIME: Duration = Duration::from_secs(2);
/// Lets a trickle gather into batches.
const LINGER: Duration = Duration::from_millis(25);
const REFUSAL_DELAY: Duration = Duration::from_secs(30);
/// Looking for new streams takes at most this share of the time.
const SCAN_SHARE: u32 = 20;

pub trait Target: Send {
    /// With `follow`, it is asked to go on for as long as the stream grows.
    fn shipment(&self, store: Arc<dyn Store>, name: &StreamName, follow: bool)
    -> Box<dyn Shipment>;

    /// Whether a stream that is named brings its stored tool results along.
    fn takes_tool_results(&self) -> bool {
        true
    }

    /// The streams that are gone, and that it has to be told of.
    fn unreported_removals(&self, _store: &dyn Store) -> Vec<Removal> {
        Vec::new()
    }
}

/// One stream on its way. After trouble, the next step starts from what was acknowledged.
pub trait Shipment {
    /// Sends for a few seconds at most. `unsent` hears how many records are left.
    fn step(&mut self, unsent: &dyn Fn(u64)) -> Result<Step, ShipError>;
}

#[derive(Default)]
pub struct Step {
    /// There is more to send at once.
    pub more: bool,
    /// The stream has a writer.
    pub live: bool,
    /// Streams that its events point at.
    pub mentioned: Vec<StreamName>,
}

pub enum ShipError {
    /// The stream does not exist here.
    Missing,
    /// Trying again soon will not help.
    Refused(String),
    /// The target's protocol forbids another try. So that the stream does not stand still unnoticed,
    /// a follower sends what the others have and ends.
    Final(String),
    /// `pause` is given how many tries have failed. With `everywhere`, no other stream would fare better.
    Transient { message: String, pause: Box<dyn Fn(u32) -> Duration>, everywhere: bool },
}

impl From<tailspool_query::Error> for ShipError {
    fn from(error: tailspool_query::Error) -> Self {
        if error.is_not_found() { Self::Missing } else { Self::Refused(error.to_string()) }
    }
}

pub struct Shipper {
    pub store: Arc<dyn Store>,
    pub target: Box<dyn Target>,
    /// With their stored tool results. None stands for all but our own.
    pub names: Option<Vec<StreamName>>,
    /// The streams are new, so no tool result of theirs is older than the shipper.
    pub is_fresh: bool,
    pub follow: bool,
    pub notice: Box<dyn Fn(&str) + Send>,
}

/// The streams that are not all acknowledged, with how many records if that is known.
pub type Backlog = BTreeMap<StreamName, Option<u64>>;

#[derive(Default)]
struct Shared {
    wakeup: Wakeup,
    finishing: AtomicBool,
    backlog: Mutex<Backlog>,
}

impl Shared {
    fn finish(&self) {
        self.finishing.store(true, Relaxed);
        self.wakeup.waker()();
    }
}

/// A shipper at work.
pub struct Shipping {
    shared: Arc<Shared>,
    ended: mpsc::Receiver<()>,
}

impl Shipping {
    /// Has a follower send what is there now, and end.
    pub fn finish(&self) {
        self.shared.finish();
    }

    /// False if it is still at work.
    pub fn wait(&self, at_most: Duration) -> bool {
        self.ended.recv_timeout(at_most) != Err(mpsc::RecvTimeoutError::Timeout)
    }

    pub fn backlog(&self) -> Backlog {
        self.shared.backlog.lock().clone()
    }
}

struct ScheduledShipment {
    shipment: Box<dyn Shipment>,
    changed: Arc<AtomicBool>,
    watch: Option<Watch>,
    /// When to take it although it has not changed. After trouble, not before.
    due: Option<Instant>,
    failures: u32,
}

struct Scheduler {
    shipper: Shipper,
    shared: Arc<Shared>,
    entries: BTreeMap<StreamName, ScheduledShipment>,
    given_up: BTreeSet<StreamName>,
    next_scan: Option<Instant>,
    paused_until: Instant,
    /// Turns running, of any streams, that made all of them pause.
    failures: u32,
    last_notice: String,
}

impl Shipper {
    pub fn start(self) -> std::io::Result<Shipping> {
        let (shared, (running, ended)) = (Arc::new(Shared::default()), mpsc::channel::<()>());
        shared.backlog.lock().extend(self.names.iter().flatten().map(|name| (name.clone(), None)));
        let shipping = Shipping { shared: shared.clone(), ended };
        std::thread::Builder::new().name("ship".into()).spawn(move || {
            let (now, entries, last_notice) = (Instant::now(), BTreeMap::new(), String::new());
            Scheduler {
                shipper: self,
                shared,
                entries,
                given_up: BTreeSet::new(),
                next_scan: Some(now),
                paused_until: now,
                failures: 0,
                last_notice,
            }
            .run();
            drop(running);
        })?;
        Ok(shipping)
    }
}

impl Scheduler {
    fn run(mut self) {
        let mut finishing = !self.shipper.follow;
        loop {
            if !finishing && self.shared.finishing.load(Relaxed) {
                let now = Instant::now();
                (finishing, self.paused_until, self.failures) = (true, now, 0);
                self.next_scan = self.next_scan.map(|_| now);
                self.entries
                    .values_mut()
                    .for_each(|entry| (entry.due, entry.failures) = (Some(now), 0));
            }
            if let Some(started) =
                self.next_scan.take_if(|at| *at <= Instant::now()).map(|_| Instant::now())
            {
                self.scan();
                let again = !finishing && self.shipper.names.is_none();
                self.round(finishing);
                let pause = (started.elapsed() * SCAN_SHARE).clamp(LIVE_INTERVAL, REFUSAL_DELAY);
                self.next_scan = again.then(|| Instant::now() + pause);
            } else {
                self.round(finishing);
            }
            if finishing && self.entries.is_empty() {
                return;
            }
            let due =
                self.entries.values().filter_map(|entry| entry.due).chain(self.next_scan).min();
            let pause = due.map_or(REFUSAL_DELAY, |due| {
                due.max(self.paused_until).saturating_duration_since(Instant::now())
            });
            if !pause.is_zero() {
                std::thread::sleep(LINGER.min(pause));
                self.shared.wakeup.wait(pause.saturating_sub(LINGER));
            }
        }
    }

    fn scan(&mut self) {
        let Shipper { store, target, names, is_fresh, .. } = &self.shipper;
        let only_named = *is_fresh || names.is_some() && !target.takes_tool_results();
        let listed = if only_named { Ok(Vec::new()) } else { store.list() };
        let mut wanted = listed.unwrap_or_else(|error| {
            (self.shipper.notice)(&format!("cannot list the streams: {error}"));
            self.shared.backlog.lock().insert(StreamName::derive("all"), None);
            Vec::new()
        });
        wanted.retain(|name| !name.is_reserved() && (names.is_none() || self.is_tool_result(name)));
        wanted.extend(names.iter().flatten().cloned());
        if names.is_none() {
            let removed = target.unreported_removals(&**store).into_iter().map(|it| it.name);
            wanted.extend(removed.filter(|name| !name.is_reserved()));
        }
        wanted.iter().for_each(|name| self.add(name));
    }

    fn is_tool_result(&self, name: &StreamName) -> bool {
        let run =
            self.shipper.store.info(name).ok().and_then(|mut info| info.labels.remove(RUN_LABEL));
        run.is_some_and(|run| self.is_named(&run))
    }

    fn is_named(&self, name: &str) -> bool {
        self.shipper.names.iter().flatten().any(|named| named.as_str() == name)
    }

    fn add(&mut self, name: &StreamName) {
        if self.given_up.contains(name) {
            return;
        }
        let Shipper { store, target, follow, .. } = &self.shipper;
        let entry = self.entries.entry(name.clone()).or_insert_with(|| {
            self.shared.backlog.lock().entry(name.clone()).or_default();
            let shipment = target.shipment(store.clone(), name, *follow);
            ScheduledShipment {
                shipment,
                changed: Arc::default(),
                watch: None,
                due: None,
                failures: 0,
            }
        });
        entry.due.get_or_insert_with(Instant::now);
    }

    fn round(&mut self, finishing: bool) {
        let now = Instant::now();
        let is_due = |entry: &ScheduledShipment| {
            entry.due.is_some_and(|due| due <= now)
                || entry.failures == 0 && entry.changed.load(Relaxed)
        };
        let due = self.entries.iter().filter(|(_, entry)| is_due(entry));
        let mut due = Vec::from_iter(due.map(|(name, entry)| (entry.failures, name.clone())));
        // Or one stream whose own trouble passes for everybody's would keep the rest from their turns.
        due.sort();
        for (_, name) in due {
            if self.paused_until <= Instant::now()
                && let Some(mut entry) = self.entries.remove(&name)
                && self.turn(&name, &mut entry, finishing)
            {
                self.entries.insert(name, entry);
            }
        }
    }

    /// False once there is nothing more to do for the stream.
    fn turn(&mut self, name: &StreamName, entry: &mut ScheduledShipment, finishing: bool) -> bool {
        entry.changed.store(false, Relaxed);
        let backlog = &self.shared.backlog;
        let stepped = entry.shipment.step(&|records| {
            backlog.lock().insert(name.clone(), Some(records));
        });
        let (now, is_named) = (Instant::now(), self.is_named(name.as_str()));
        let step = match stepped {
            Ok(step) => step,
            Err(ShipError::Missing) if !(is_named && finishing) => Step::default(),
            Err(error) => {
                let failures = entry.failures.max(self.failures);
                let (message, pause) = match error {
                    ShipError::Missing => {
                        ("there is no such stream; `tailspool ls` lists the streams".into(), None)
                    }
                    ShipError::Refused(message) => (message, None),
                    ShipError::Final(message) => {
                        self.given_up.insert(name.clone());
                        self.shared.finish();
                        (message, None)
                    }
                    ShipError::Transient { message, pause, everywhere } => {
                        let pause = pause(failures);
                        self.failures = self.failures.saturating_add(everywhere.into());
                        self.paused_until = if everywhere { now + pause } else { now };
                        (format!("{message} (trying on)"), Some(pause))
                    }
                };
                // A short break is not worth a word, nor one cause many.
                if (pause.is_none() || failures >= 3) && message != self.last_notice {
                    (self.shipper.notice)(&format!("cannot ship {name}: {message}"));
                    self.last_notice = message;
                }
                backlog.lock().entry(name.clone()).or_default();
                entry.due = Some(now + pause.unwrap_or(REFUSAL_DELAY));
                entry.failures = entry.failures.saturating_add(1);
                return pause.is_some() || !(finishing || self.given_up.contains(name));
            }
        };
        (entry.failures, self.failures) = (0, 0);
        entry.due = if step.more { Some(now) } else { step.live.then(|| now + LIVE_INTERVAL) };
        let mut mentioned = step.mentioned;
        mentioned.retain(|other| self.is_tool_result(other));
        mentioned.iter().for_each(|other| self.add(other));
        if !step.more {
            self.shared.backlog.lock().remove(name);
        }
        if finishing || !(step.live || is_named) {
            entry.watch = None;
        } else if entry.watch.is_none() {
            let (changed, wake) = (entry.changed.clone(), self.shared.wakeup.waker());
            let on_change = move || {
                changed.store(true, Relaxed);
                wake();
            };
            entry.watch = Some(self.shipper.store.watch(name, Arc::new(on_change)));
        }
        // One that a scan finds again is kept, so that it need not read its checkpoint each time.
        let is_found_again =
            self.shipper.names.is_none() && self.shipper.store.open_reader(name).snapshot().is_ok();
        step.more || !finishing && (step.live || is_named || is_found_again)
    }
}
