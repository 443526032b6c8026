//! Keeps text files up with a stream that this process records, on a thread that nobody waits for
//! without a limit.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use tailspool_journal::Store;
use tailspool_query::Follower;

use super::TextFiles;

/// Each pass syncs, so a trickle is written this often at most.
const PAUSE: Duration = Duration::from_millis(100);
const RETRY_DELAY: Duration = Duration::from_secs(1);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// For a pass that was told to stop to end its line and save its place.
const STOP_TIMEOUT: Duration = Duration::from_millis(500);

type Notice = Arc<dyn Fn(&str) + Send + Sync>;

pub struct TextFollower {
    /// Dropping it asks for the last pass.
    finishing: Sender<()>,
    ended: Receiver<()>,
    wake: Arc<dyn Fn() + Send + Sync>,
    abandoned: Arc<AtomicBool>,
    notice: Notice,
}

impl TextFollower {
    /// `notice` hears of the first trouble. A pass that fails is tried again.
    pub fn start(store: Arc<dyn Store>, files: TextFiles, notice: Notice) -> io::Result<Self> {
        let ((finishing, finish), (end, ended)) = (mpsc::channel(), mpsc::channel());
        let noticed = AtomicBool::new(false);
        let notice: Notice = Arc::new(move |cause| {
            if !noticed.swap(true, Ordering::Relaxed) {
                notice(cause);
            }
        });
        let follower = Follower::default();
        let abandoned = Arc::<AtomicBool>::default();
        let handle = Self {
            finishing,
            ended,
            wake: follower.waker(),
            abandoned: abandoned.clone(),
            notice: notice.clone(),
        };
        std::thread::Builder::new().name("text-files".into()).spawn(move || {
            follower.watch(&*store, &files.names.stream);
            let finishes_within =
                |time| finish.recv_timeout(time) != Err(RecvTimeoutError::Timeout);
            loop {
                let is_last = finishes_within(Duration::ZERO);
                let written = files.catch_up(&*store, &|| abandoned.load(Ordering::Relaxed));
                // The recorder has said why there is no stream.
                let error = written.err().filter(|error| !error.is_not_found());
                let failed = error.inspect(|error| notice(&error.to_string())).is_some();
                if is_last {
                    break;
                }
                let is_due = finishes_within(if failed { RETRY_DELAY } else { PAUSE }) || failed;
                follower.wait(if is_due { Duration::ZERO } else { Duration::MAX });
            }
            let _ = end.send(());
        })?;
        Ok(handle)
    }

    /// Writes the rest, for a few seconds at most. The next writer of these files does what is left.
    pub fn finish(self) {
        drop(self.finishing);
        (self.wake)();
        if self.ended.recv_timeout(DRAIN_TIMEOUT).is_err() {
            self.abandoned.store(true, Ordering::Relaxed);
            let _ = self.ended.recv_timeout(STOP_TIMEOUT);
            (self.notice)(&format!("writing them timed out after {} s", DRAIN_TIMEOUT.as_secs()));
        }
    }
}
