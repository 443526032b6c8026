//! Takes the streams in turn: which ones, when, and how long to wait after trouble.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tailspool_journal::{Labels, RUN_LABEL, Removal, StreamName};
use tailspool_query::describe_removal;

use super::concurrent::{Steps, step_small};
use super::{CHECK_INTERVAL, LINGER, Shared, ShipError, Shipment, Shipper, Step};

/// How often a live stream is taken in turn with nothing new, for its heartbeat.
const LIVE_INTERVAL: Duration = Duration::from_secs(1);
const REFUSAL_DELAY: Duration = Duration::from_secs(30);
/// Looking for new streams takes at most this share of the time.
const SCAN_SHARE: u32 = 20;
/// Of so many streams at a time, the small ones are sent first and together.
const GROUP: usize = 256;

struct ScheduledShipment {
    shipment: Box<dyn Shipment>,
    /// When to take it although it has not changed. After trouble, not before.
    due: Option<Instant>,
    failures: u32,
    /// It has not had a turn yet.
    is_new: bool,
}

impl ScheduledShipment {
    fn recheck(&mut self) {
        if self.shipment.recheck() && self.failures == 0 {
            self.due = Some(Instant::now());
        }
    }
}

pub(super) struct Scheduler {
    shipper: Shipper,
    shared: Arc<Shared>,
    entries: BTreeMap<StreamName, ScheduledShipment>,
    given_up: BTreeSet<StreamName>,
    next_scan: Option<Instant>,
    paused_until: Instant,
    /// Turns running, of any streams, that made all of them pause.
    failures: u32,
    /// How many small streams are sent at once. A server may allow fewer requests than the target tries.
    concurrency: usize,
    last_notice: String,
    checks: Checks,
}

/// Which streams a follower asks after. A restore takes the latest records first, so each time that is
/// the stream that was sent last, and beside it the next of all in turn.
struct Checks {
    due: Instant,
    sent_last: Option<StreamName>,
    checked_last: Option<StreamName>,
    /// A loss has been found since the last routine check, and every stream has been asked after.
    has_checked_all: bool,
    /// The next scan is to find the removed streams too.
    wants_removed: bool,
}

impl Scheduler {
    pub fn new(shipper: Shipper, shared: Arc<Shared>) -> Self {
        let now = Instant::now();
        Self {
            concurrency: shipper.target.max_concurrent(),
            shipper,
            shared,
            entries: BTreeMap::new(),
            given_up: BTreeSet::new(),
            next_scan: Some(now),
            paused_until: now,
            failures: 0,
            last_notice: String::new(),
            checks: Checks {
                due: now + CHECK_INTERVAL,
                sent_last: None,
                checked_last: None,
                has_checked_all: false,
                wants_removed: true,
            },
        }
    }

    pub fn run(mut self) {
        let mut finishing = !self.shipper.follow;
        while !self.shared.aborted.load(Relaxed) {
            if !finishing && self.checks.due <= Instant::now() {
                self.check_some();
            }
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
                self.next_scan = self.next_scan.or(again.then(|| Instant::now() + pause));
            } else {
                self.round(finishing);
            }
            if finishing && self.entries.is_empty() && self.next_scan.is_none() {
                return;
            }
            let due = self.entries.values().filter_map(|entry| entry.due).chain(self.next_scan);
            let due = due.chain((!finishing).then_some(self.checks.due)).min();
            let pause = due.map_or(REFUSAL_DELAY, |due| {
                due.max(self.paused_until).saturating_duration_since(Instant::now())
            });
            if !pause.is_zero() {
                std::thread::sleep(LINGER.min(pause));
                self.shared.follower.wait_for_change(pause.saturating_sub(LINGER));
            }
        }
    }

    fn check_some(&mut self) {
        let checks = &mut self.checks;
        let after_the_last = (checks.checked_last.as_ref().map_or(Unbounded, Excluded), Unbounded);
        let next = self.entries.range::<StreamName, _>(after_the_last).next();
        checks.checked_last = next.or(self.entries.first_key_value()).map(|(name, _)| name.clone());
        (checks.due, checks.has_checked_all) = (Instant::now() + CHECK_INTERVAL, false);
        for name in checks.sent_last.iter().chain(&checks.checked_last) {
            self.entries.get_mut(name).into_iter().for_each(ScheduledShipment::recheck);
        }
    }

    fn check_all(&mut self) {
        if !std::mem::replace(&mut self.checks.has_checked_all, true) && self.shipper.follow {
            self.entries.values_mut().for_each(ScheduledShipment::recheck);
            self.checks.wants_removed = true;
            // Tool results that were done with are found again.
            (self.shipper.is_fresh, self.next_scan) = (false, Some(Instant::now()));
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
        if !only_named {
            let may_have_lost = std::mem::take(&mut self.checks.wants_removed);
            let mut removed = target.unreported_removals(&**store, may_have_lost);
            removed.retain(|it| names.is_none() || self.is_of_named_run(&it.labels));
            wanted.extend(removed.into_iter().map(|it| it.name).filter(|it| !it.is_reserved()));
        }
        self.concurrency = target.max_concurrent();
        wanted.iter().for_each(|name| self.add(name));
    }

    fn is_tool_result(&self, name: &StreamName) -> bool {
        let labels = self.shipper.store.info(name).ok().map(|info| info.labels);
        let labels = labels.or_else(|| Some(self.last_removal(name)?.labels));
        labels.is_some_and(|labels| self.is_of_named_run(&labels))
    }

    fn is_of_named_run(&self, labels: &Labels) -> bool {
        labels.get(RUN_LABEL).is_some_and(|run| self.is_named(run))
    }

    fn last_removal(&self, name: &StreamName) -> Option<Removal> {
        self.shipper.store.removals(name).ok()?.pop()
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
            ScheduledShipment { shipment, due: None, failures: 0, is_new: true }
        });
        entry.due.get_or_insert_with(Instant::now);
    }

    fn round(&mut self, finishing: bool) {
        let now = Instant::now();
        for (name, entry) in &mut self.entries {
            if self.shared.follower.take_change(name) && entry.failures == 0 {
                entry.due = Some(now);
            }
        }
        let due = self.entries.iter().filter(|(_, entry)| entry.due.is_some_and(|due| due <= now));
        let mut due = Vec::from_iter(due.map(|(name, entry)| (entry.failures, name.clone())));
        // Or one stream whose own trouble passes for everybody's would keep the rest from their turns.
        due.sort();
        let due = Vec::from_iter(due.into_iter().map(|(_, name)| name));
        for group in due.chunks(GROUP) {
            let steps = self.step_new(group);
            let rest = Vec::from_iter(group.iter().filter(|name| !steps.contains_key(name)));
            for (name, stepped) in steps {
                self.turn(&name, Some(stepped), finishing);
            }
            for name in rest {
                if self.paused_until <= Instant::now() {
                    self.turn(name, None, finishing);
                }
            }
        }
    }

    /// Takes the first step of those of the streams that can take it together.
    fn step_new(&mut self, names: &[StreamName]) -> Steps {
        let is_new = |name: &&StreamName| self.entries.get(name).is_some_and(|entry| entry.is_new);
        let names = Vec::from_iter(names.iter().filter(is_new));
        let is_troubled = self.failures > 0 || self.paused_until > Instant::now();
        if is_troubled || self.concurrency.min(names.len()) < 2 {
            return Steps::new();
        }
        let mut taken =
            Vec::from_iter(names.into_iter().filter_map(|name| self.entries.remove_entry(name)));
        let shipments = taken.iter_mut().map(|(name, entry)| (&*name, &mut entry.shipment));
        let steps = step_small(&self.shared, shipments.collect(), self.concurrency);
        self.entries.extend(taken);
        if steps.values().any(|stepped| stepped.as_ref().is_err_and(ShipError::is_everywhere)) {
            self.concurrency /= 2;
        }
        steps
    }

    /// `stepped` is how the stream's step went, if it has been taken already.
    fn turn(
        &mut self,
        name: &StreamName,
        stepped: Option<Result<Step, ShipError>>,
        finishing: bool,
    ) {
        let Some((name, mut entry)) = self.entries.remove_entry(name) else { return };
        let stepped = stepped.unwrap_or_else(|| self.shared.step(&name, &mut *entry.shipment));
        entry.is_new = false;
        if self.reschedule(&name, &mut entry, stepped, finishing) {
            self.entries.insert(name, entry);
        } else {
            self.shared.follower.unwatch(&name);
        }
    }

    /// False once there is nothing more to do for the stream.
    fn reschedule(
        &mut self,
        name: &StreamName,
        entry: &mut ScheduledShipment,
        stepped: Result<Step, ShipError>,
        finishing: bool,
    ) -> bool {
        let backlog = &self.shared.backlog;
        let (now, is_named) = (Instant::now(), self.is_named(name.as_str()));
        let step = match stepped {
            Ok(step) => step,
            Err(ShipError::Missing) if !(is_named && finishing) => Step::default(),
            Err(error) => {
                let failures = entry.failures.max(self.failures);
                let (message, pause) = match error {
                    ShipError::Missing => {
                        let unknown = "there is no such stream; `tailspool ls` lists the streams";
                        let removal = self.last_removal(name);
                        (removal.as_ref().map_or(unknown.into(), describe_removal), None)
                    }
                    ShipError::Refused(message) => (message, None),
                    ShipError::Final(message) => {
                        self.given_up.insert(name.clone());
                        self.shared.finish();
                        (message, None)
                    }
                    ShipError::Transient { message, pause, everywhere } => {
                        let pause = pause(failures);
                        // Steps that failed together count once.
                        if everywhere && self.paused_until <= now {
                            self.failures = self.failures.saturating_add(1);
                            self.paused_until = now + pause;
                        }
                        (format!("{message} (retrying)"), Some(pause))
                    }
                };
                if let Some(pause) = pause {
                    tracing::info!(stream = %name, cause = message, ?pause, "will ship again");
                }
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
        if step.has_sent {
            tracing::debug!(stream = %name, more = step.more, "shipped a batch");
            self.checks.sent_last = Some(name.clone());
        }
        if step.target_has_lost {
            self.check_all();
        }
        let mut mentioned = step.mentioned;
        mentioned.retain(|other| self.is_tool_result(other));
        mentioned.iter().for_each(|other| self.add(other));
        if !step.more {
            self.shared.backlog.lock().remove(name);
        }
        if finishing || !(step.live || is_named) {
            self.shared.follower.unwatch(name);
        } else {
            self.shared.follower.watch(&*self.shipper.store, name);
        }
        // One that a scan finds again is kept, so that it need not read its checkpoint each time.
        let is_found_again =
            self.shipper.names.is_none() && self.shipper.store.open_reader(name).snapshot().is_ok();
        step.more || !finishing && (step.live || is_named || is_found_again)
    }
}
