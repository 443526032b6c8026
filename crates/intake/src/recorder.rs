//! Records one stream. No call waits long for a disk that makes no progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;
use tailspool_journal::{BlockReader, Result, RunStatus, Store, StreamName, WriterOptions};
use tailspool_mask::Rules;
use tailspool_parse::content::ContentRule;

use crate::appending::{Appending, Report};
use crate::queue::{Queue, STALL, Slot};
use crate::{Event, EventSource, Source, StructuredSource, masked_labels};

/// A little over the stall, so that a stuck lock is reported as such.
const ANSWER_TIMEOUT: Duration = STALL.saturating_add(Duration::from_secs(1));
/// The last sync may have a second's flood to write to a slow disk.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

/// What to do when the store fails or sticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnTrouble {
    /// Go on, and count what is lost: for a source that must not be held up.
    Count,
    /// Wait for a slow store, and stop at a failing one: for a source that can be read again.
    Refuse,
}

pub struct Options {
    /// Its labels are masked like everything else, and say which lines are content.
    pub writer: WriterOptions,
    pub rules: Arc<Rules>,
    pub on_trouble: OnTrouble,
    /// Hears the cause of the first trouble, from any thread.
    pub notice: Box<dyn Fn(&str) + Send + Sync>,
}

pub struct Recorder {
    store: Arc<dyn Store>,
    name: StreamName,
    rules: Arc<Rules>,
    content_rule: ContentRule,
    queue: Arc<Queue>,
    slots: AtomicU64,
    reports: Mutex<Receiver<Report>>,
}

impl Recorder {
    /// With [`OnTrouble::Count`] it fails only if the store refuses the stream.
    pub fn start(store: Arc<dyn Store>, name: &StreamName, options: Options) -> Result<Self> {
        let Options { mut writer, rules, on_trouble, notice } = options;
        writer.labels = masked_labels(&rules, &writer.labels);
        let content_rule = ContentRule::of(&writer.labels);
        let queue = Arc::new(Queue::new(on_trouble, notice));
        let appending = Appending {
            store: store.clone(),
            name: name.clone(),
            options: writer,
            queue: queue.clone(),
            rules: rules.clone(),
        };
        let (sender, reports) = mpsc::channel();
        std::thread::Builder::new().name("append".into()).spawn(move || appending.run(&sender))?;

        let timeout = if on_trouble == OnTrouble::Count { ANSWER_TIMEOUT } else { Duration::MAX };
        match reports.recv_timeout(timeout) {
            Ok(Report::Opened(opened)) => opened?,
            _ => queue.notice_stall(),
        }
        let reports = Mutex::new(reports);
        Ok(Self {
            store,
            name: name.clone(),
            rules,
            content_rule,
            queue,
            slots: AtomicU64::new(0),
            reports,
        })
    }

    pub fn name(&self) -> &StreamName {
        &self.name
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    pub fn rules(&self) -> &Arc<Rules> {
        &self.rules
    }

    pub fn content_rule(&self) -> ContentRule {
        self.content_rule
    }

    pub fn source(&self, name: &str) -> Source {
        Source::new(self.queue.clone(), self.slot(), name, self.rules.clone(), self.content_rule)
    }

    pub fn structured_source(&self) -> StructuredSource {
        StructuredSource::new(
            self.queue.clone(),
            self.slot(),
            self.rules.clone(),
            self.content_rule,
        )
    }

    /// Stands after all that the sources have passed on so far.
    pub fn event(&self, event: Event) {
        self.event_source().record(event);
    }

    pub fn event_source(&self) -> EventSource {
        EventSource { queue: self.queue.clone(), slot: self.slot(), rules: self.rules.clone() }
    }

    pub fn set_run(&self, status: RunStatus) {
        self.queue.state.lock().run = Some(status);
        self.queue.work.notify_one();
    }

    /// `hear` is given the first sequence number of each block that is stored from now on, and must
    /// not wait. Only the first call counts.
    pub fn on_stored(&self, hear: impl Fn(u64) + Send + Sync + 'static) {
        let _ = self.queue.on_stored.set(Box::new(hear));
    }

    /// Waits until readers can see all that is queued. False if the store fails or is stuck.
    pub fn flush(&self) -> bool {
        flush(&self.queue)
    }

    /// [`Self::flush`], for another thread to keep.
    pub fn flusher(&self) -> impl Fn() -> bool + Send + use<> {
        let queue = self.queue.clone();
        move || flush(&queue)
    }

    /// A reader of all that has been recorded so far. None if that could not be stored in time.
    pub fn read_back(&self) -> Option<Box<dyn BlockReader>> {
        self.flush().then(|| self.store.open_reader(&self.name))
    }

    /// Writes what is queued, syncs and closes the stream. Finish the sources first. True if every
    /// record is on disk; if not, `notice` has heard why.
    pub fn finish(self) -> bool {
        self.stop();
        let reports = self.reports.lock();
        let mut stored = self.queue.state.lock().stored;
        let mut timeout = ANSWER_TIMEOUT;
        loop {
            match reports.recv_timeout(timeout) {
                Ok(Report::Closed { complete }) => return complete,
                Ok(Report::Closing) => timeout = CLOSE_TIMEOUT,
                Ok(Report::Opened(Ok(()))) => {}
                Ok(Report::Opened(Err(error))) => self.queue.notice(&error.to_string()),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    let before = std::mem::replace(&mut stored, self.queue.state.lock().stored);
                    if stored == before && self.queue.on_trouble == OnTrouble::Count {
                        self.queue.notice_stall();
                        break;
                    }
                }
            }
        }
        false
    }

    fn stop(&self) {
        self.queue.state.lock().closing = true;
        self.queue.work.notify_one();
    }

    fn slot(&self) -> Slot {
        self.slots.fetch_add(1, Ordering::Relaxed)
    }
}

fn flush(queue: &Queue) -> bool {
    queue.ran_dry();
    let mut state = queue.state.lock();
    let target = state.queued;
    while state.stored < target {
        if !queue.await_progress(&mut state) {
            return false;
        }
    }
    true
}

impl Drop for Recorder {
    /// Closes in the background, unless it has been finished.
    fn drop(&mut self) {
        self.stop();
    }
}
