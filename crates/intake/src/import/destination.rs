//! A stream that importers write to. It has no thread of its own: two threads sync and trim all the
//! destinations of a process, so that a thousand quiet streams cost little.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tailspool_journal::{
    Appender, Batch, Checkpoint, CheckpointKey, Encoder, Fence, Labels, Micros, Result, RunStatus,
    StandIn, Store, StreamName, WriterOptions,
};
use tailspool_mask::Rules;
use tailspool_parse::content::ContentRule;

use crate::appending::SYNC_DELAY;
use crate::chore::Chore;
use crate::{check_masking, masked_labels};

const RETRY_DELAY: Duration = Duration::from_secs(1);
/// An encoder holds about a megabyte, so they are shared.
const SPARE_ENCODERS: usize = 4;

static ENCODERS: Mutex<Vec<Encoder>> = Mutex::new(Vec::new());
static SYNCING: Scheduler = Scheduler::new("sync", |appender| appender.sync().map(|()| None));
static MAINTAINING: Scheduler = Scheduler::new("maintain", |appender| appender.maintain());

/// Dropping it closes it, which blocks.
pub struct Destination {
    name: StreamName,
    appender: Arc<dyn Appender>,
    rules: Arc<Rules>,
    content_rule: ContentRule,
    closed: Mutex<bool>,
    first_written: Mutex<Option<Micros>>,
}

impl Destination {
    pub fn open(
        store: &dyn Store,
        name: &StreamName,
        options: WriterOptions,
        rules: Arc<Rules>,
    ) -> Result<Arc<Self>> {
        Self::open_within(store, name, options, &Labels::new(), rules)
    }

    /// See [`Store::open_writer_within`].
    pub fn open_within(
        store: &dyn Store,
        name: &StreamName,
        mut options: WriterOptions,
        selector: &Labels,
        rules: Arc<Rules>,
    ) -> Result<Arc<Self>> {
        options.labels = masked_labels(&rules, &options.labels);
        let appender = store.open_writer_within(name, &options, selector)?;
        MAINTAINING.add(&appender, SYNC_DELAY);
        let content_rule = ContentRule::of(&options.labels);
        Ok(Arc::new(Self {
            name: name.clone(),
            appender,
            rules,
            content_rule,
            closed: Mutex::new(false),
            first_written: Mutex::default(),
        }))
    }

    pub fn name(&self) -> &StreamName {
        &self.name
    }

    pub fn rules(&self) -> &Arc<Rules> {
        &self.rules
    }

    /// By the labels that it was opened with.
    pub fn content_rule(&self) -> ContentRule {
        self.content_rule
    }

    /// All that is committed during `work` counts as first written at that time, if there is one.
    pub fn copying<T>(&self, first_written: Option<Micros>, work: impl FnOnce() -> T) -> T {
        *self.first_written.lock() = first_written;
        let done = work();
        *self.first_written.lock() = None;
        done
    }

    pub fn set_run(&self, status: RunStatus) -> Result<()> {
        self.appender.set_run(status)
    }

    pub fn stand_in(&self) -> Result<Option<StandIn>> {
        self.appender.stand_in()
    }

    /// Makes durable all that has been committed, and the run's status. Without it, records take up to
    /// a second.
    pub fn sync(&self) -> Result<()> {
        // First, so that what is committed meanwhile is scheduled again.
        SYNCING.cancel(&self.appender);
        self.appender.sync().inspect_err(|_| SYNCING.add(&self.appender, RETRY_DELAY))
    }

    /// Syncs and stops being a writer. Nothing may be committed afterwards.
    pub fn close(&self) -> Result<()> {
        if std::mem::replace(&mut *self.closed.lock(), true) {
            return Ok(());
        }
        // Short-lived writers may be all that a stream ever has.
        let _ = self.appender.maintain();
        self.appender.close()
    }

    /// The keys of all the sources that have a checkpoint here.
    pub fn source_keys(&self) -> Result<Vec<Vec<u8>>> {
        self.appender.source_keys()
    }

    pub(super) fn checkpoint(&self, key: &CheckpointKey) -> Result<Option<Checkpoint>> {
        self.appender.checkpoint(key)
    }

    pub(super) fn append(&self, batch: &Batch, fence: Option<Fence<'_>>) -> Result<u64> {
        check_masking(&self.rules)?;
        let mut encoder = ENCODERS.lock().pop().unwrap_or_else(Encoder::fast);
        let body = encoder.encode(batch).copied_from(*self.first_written.lock());
        if let mut spare = ENCODERS.lock()
            && spare.len() < SPARE_ENCODERS
        {
            spare.push(encoder);
        }
        let first_seq = self.appender.append_within(&body, fence)?;
        SYNCING.add(&self.appender, SYNC_DELAY);
        MAINTAINING.add(&self.appender, SYNC_DELAY);
        Ok(first_seq)
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

/// Returns when it wants to run again without being asked.
type Job = fn(&dyn Appender) -> Result<Option<Duration>>;
/// By the appender's address, which the weak reference keeps from being used again.
type Waiting = HashMap<usize, (Instant, Weak<dyn Appender>)>;

/// One job, done for each appender when it is due.
struct Scheduler {
    name: &'static str,
    job: Job,
    waiting: Mutex<Option<Waiting>>,
    chore: OnceLock<Option<Chore>>,
}

impl Scheduler {
    const fn new(name: &'static str, job: Job) -> Self {
        Self { name, job, waiting: Mutex::new(None), chore: OnceLock::new() }
    }

    fn add(&'static self, appender: &Arc<dyn Appender>, delay: Duration) {
        let Some(due) = Instant::now().checked_add(delay) else { return };
        let mut waiting = self.waiting.lock();
        let entry = waiting.get_or_insert_default().entry(Arc::as_ptr(appender).addr());
        let (earlier, _) = entry.or_insert_with(|| (due, Arc::downgrade(appender)));
        *earlier = due.min(*earlier);
        drop(waiting);
        // Without a thread, closing still does both jobs.
        if let Some(chore) = self.chore.get_or_init(|| Chore::spawn(self.name, || self.run()).ok())
        {
            chore.run_within(delay);
        }
    }

    fn cancel(&self, appender: &Arc<dyn Appender>) {
        self.waiting.lock().get_or_insert_default().remove(&Arc::as_ptr(appender).addr());
    }

    fn run(&'static self) -> Option<Duration> {
        // A little early for some, so that many busy streams are one round and not many.
        let soon = Instant::now() + SYNC_DELAY / 4;
        let is_due = |_: &usize, (due, appender): &mut (Instant, Weak<_>)| {
            *due <= soon || appender.strong_count() == 0
        };
        let due = Vec::from_iter(self.waiting.lock().get_or_insert_default().extract_if(is_due));
        for appender in due.into_iter().filter_map(|(_, (_, appender))| appender.upgrade()) {
            if let Some(delay) = (self.job)(&*appender).unwrap_or(Some(RETRY_DELAY)) {
                self.add(&appender, delay);
            }
        }
        let next = self.waiting.lock().as_ref()?.values().map(|(due, _)| *due).min()?;
        Some(next.saturating_duration_since(Instant::now()))
    }
}
