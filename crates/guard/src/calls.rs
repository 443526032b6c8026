//! Tells the enclosing run's stream of each tool call, from a thread of its own.
//!
//! An event never quotes a call's input or output. We write as a guest, so whether we live or die
//! says nothing about the run. A call that finds the queue full, or is still in it when we must
//! end, is counted as a gap.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender, TrySendError};
use std::time::{Duration, Instant};

use tailspool_common::grouped;
use tailspool_intake::{Event, Recorder};
use tailspool_journal::{Labels, Level, Role, StreamName};
use tailspool_mcp::workers::spawn;
use tailspool_parse::events::{self, CallReport, Subject};

use crate::ToolCall;
use crate::guard::Setup;
use crate::keep::tool_name;

const QUEUED_CALLS: usize = 4096;
/// Calls that come faster than this are written together, and wake nobody.
const GATHER: Duration = Duration::from_millis(5);
/// After this long without a call, we let go of the stream.
const IDLE: Duration = Duration::from_secs(1);
const FINISH_TIMEOUT: Duration = Duration::from_secs(3);
/// After that, to count what is left.
const COUNT_TIMEOUT: Duration = Duration::from_secs(2);

enum Message {
    Call(ToolCall),
    /// Dropped once all before it is stored.
    Finish(Sender<()>),
}

pub(crate) struct CallLog {
    queue: SyncSender<Message>,
    writer: Arc<Writer>,
}

impl CallLog {
    pub fn start(setup: &Arc<Setup>) -> Option<Self> {
        let (queue, messages) = mpsc::sync_channel(QUEUED_CALLS);
        let writer = Arc::new(Writer {
            run: setup.run.clone()?,
            setup: setup.clone(),
            dropped: 0.into(),
            is_late: false.into(),
            complained: false.into(),
        });
        let log = Self { queue, writer: writer.clone() };
        spawn("calls", move || writer.run(&messages)).ok().map(|_| log)
    }

    pub fn report(&self, call: ToolCall) {
        if self.queue.try_send(Message::Call(call)).is_err() {
            self.writer.dropped.fetch_add(1, Relaxed);
        }
    }

    pub fn finish(&self) {
        let (done, waiting) = mpsc::channel();
        let (began, mut unsent) = (Instant::now(), Some(Message::Finish(done)));
        while began.elapsed() < FINISH_TIMEOUT + COUNT_TIMEOUT {
            self.writer.is_late.store(began.elapsed() >= FINISH_TIMEOUT, Relaxed);
            if let Some(Err(TrySendError::Full(message))) =
                unsent.take().map(|message| self.queue.try_send(message))
            {
                unsent = Some(message);
            }
            if waiting.recv_timeout(GATHER) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    }
}

struct Writer {
    setup: Arc<Setup>,
    run: StreamName,
    dropped: AtomicU64,
    is_late: AtomicBool,
    complained: AtomicBool,
}

impl Writer {
    fn run(self: &Arc<Self>, messages: &Receiver<Message>) {
        while let Ok(first) = messages.recv() {
            let Message::Call(call) = first else { continue };
            let recorder = self.open();
            let (mut next, mut finished) = (Some(Message::Call(call)), None);
            while let Some(message) = next {
                match (message, &recorder) {
                    (Message::Call(_), Some(_)) if self.is_late.load(Relaxed) => {
                        self.dropped.fetch_add(1, Relaxed);
                    }
                    (Message::Call(call), Some(recorder)) => recorder.event(self.event(call)),
                    (Message::Call(_), None) => {}
                    (Message::Finish(done), _) => {
                        finished = Some(done);
                        break;
                    }
                }
                next = messages.try_recv().ok().or_else(|| {
                    std::thread::sleep(GATHER);
                    messages.recv_timeout(IDLE).ok()
                });
            }
            if let (dropped @ 1.., Some(store), Some(_)) =
                (self.dropped.swap(0, Relaxed), &self.setup.store, &recorder)
            {
                let _ = store.note_overflow(&self.run, dropped);
            }
            recorder.map(Recorder::finish);
            drop(finished);
        }
    }

    /// None if the run's stream is not in this store: it is not for us to make.
    fn open(self: &Arc<Self>) -> Option<Recorder> {
        let writer = self.clone();
        let complain = move |cause: &str| {
            let Self { setup, run, complained, .. } = &*writer;
            if !complained.swap(true, Relaxed) {
                (setup.notice)(&format!(
                    "cannot record tool calls to {run}: {cause} (the calls are not affected)"
                ));
            }
        };
        let found = self.setup.store.as_ref()?.open_reader(&self.run).snapshot();
        let opened = found.map_err(|error| error.to_string()).and_then(|_| {
            self.setup.record(&self.run, Role::Guest, Labels::new(), complain.clone())
        });
        opened.inspect_err(|cause| complain(cause)).ok()
    }

    fn event(&self, call: ToolCall) -> Event {
        let ToolCall { tool, id, duration, bytes, failed, kept } = call;
        let tool = tool_name(&self.setup, &tool);
        let millis = duration.as_millis() as u64;
        let outcome = if failed { "failed" } else { "returned" };
        let mut text = format!("{tool} {outcome} after {millis} ms with {} bytes", grouped(bytes));
        text.extend(kept.as_ref().map(|kept| format!(", kept in {kept}")));
        let report = CallReport {
            tool: Some(tool),
            id: id.map(|id| tool_name(&self.setup, &id)),
            duration_ms: Some(millis),
            bytes: Some(bytes),
            error: Some(failed),
            stream: kept.map(|kept| kept.to_string()),
        };
        let level = if failed { Level::Warn } else { Level::Info };
        let event = events::Event::ToolCall(report);
        Event::new(self.setup.kind, &event, &Subject::default(), level, &text)
    }
}
