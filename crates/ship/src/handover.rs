//! Ships a run from memory while its store cannot be written, and from the store once it can.
//!
//! The two shippers never overlap, and the second starts only when the store has all that the first may
//! have sent, with a note that says so. Only this module's thread touches the disk, so one that hangs
//! holds up neither the command nor its exit.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tailspool_journal::{Result, Store, StreamName};
use tailspool_query::Follower;

use super::{Backlog, LINGER, Mirror, Shipping};

const RETRY_DELAY: Duration = Duration::from_millis(200);
/// How long the exit waits for a disk that makes no progress, and for its last sync.
const DISK_TIMEOUT: Duration = Duration::from_secs(3);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

type StartShipping = Box<dyn Fn(Arc<dyn Store>) -> io::Result<Shipping> + Send>;

pub struct Handover {
    shared: Arc<Shared>,
    memory: Arc<dyn Store>,
    disk: Arc<dyn Store>,
    name: StreamName,
}

struct Shared {
    follower: Follower,
    status: Mutex<HandoverStatus>,
}

#[derive(Clone)]
struct HandoverStatus {
    shipping: Arc<Shipping>,
    ships_from_disk: bool,
    copy: CopyStage,
    /// The stream on disk has had a writer, whose death would be a gap.
    has_opened: bool,
    /// Nothing more is recorded.
    is_finishing: bool,
    progressed: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CopyStage {
    Going,
    /// An attempt that began after the recording ended has failed. More follow.
    Failing,
    Closing,
    Closed,
}

impl Handover {
    /// `prepare` runs first, on the thread, and may block.
    pub fn start(
        mirror: Mirror,
        start_shipping: StartShipping,
        prepare: impl FnOnce() + Send + 'static,
    ) -> io::Result<Self> {
        let (memory, disk, name) =
            (mirror.memory.clone(), mirror.disk.clone(), mirror.name.clone());
        let status = HandoverStatus {
            shipping: start_shipping(memory.clone())?.into(),
            ships_from_disk: false,
            copy: CopyStage::Going,
            has_opened: false,
            is_finishing: false,
            progressed: Instant::now(),
        };
        let shared = Arc::new(Shared { follower: Follower::default(), status: status.into() });
        let its_own = shared.clone();
        std::thread::Builder::new().name("mirror".into()).spawn(move || {
            prepare();
            its_own.run(mirror, &start_shipping);
        })?;
        Ok(Self { shared, memory, disk, name })
    }

    /// Once the recording has ended. Waits up to `timeout` for the server, and tries the disk meanwhile.
    /// Returns what was not shipped, and whether the disk has the whole run.
    pub fn finish(&self, timeout: Duration) -> (Backlog, bool) {
        let started = Instant::now();
        self.shared.update(|status| (status.is_finishing, status.progressed) = (true, started));
        self.shared.follower.waker()();
        let status = loop {
            let status = self.shared.status.lock().clone();
            // Or it would end before the disk has the run's last records and its state.
            if !status.ships_from_disk || status.copy == CopyStage::Closed {
                status.shipping.finish();
            }
            let has_ended = status.shipping.wait(Duration::ZERO);
            let is_late = started.elapsed() >= timeout;
            let is_safe = has_ended && status.shipping.unshipped(&self.name).is_empty();
            let is_over = match status.copy {
                CopyStage::Going => {
                    status.progressed.elapsed() >= DISK_TIMEOUT && (is_safe || is_late)
                }
                CopyStage::Failing => is_safe || is_late,
                CopyStage::Closing => status.progressed.elapsed() >= CLOSE_TIMEOUT,
                CopyStage::Closed => has_ended && status.ships_from_disk || is_late,
            };
            if is_over {
                break status;
            }
            std::thread::sleep(POLL_INTERVAL);
        };
        let backlog = status.shipping.unshipped(&self.name);
        if let Some(&records) = backlog.get(&self.name).filter(|_| !status.has_opened) {
            self.note_loss(records);
        }
        (backlog, matches!(status.copy, CopyStage::Closing | CopyStage::Closed))
    }

    /// So that readers of the store, and the server after them, get a gap.
    fn note_loss(&self, records: Option<u64>) {
        let all = || self.memory.info(&self.name).map_or(0, |info| info.snapshot.next_seq - 1);
        let (lost, (noting, done)) = (records.unwrap_or_else(all), mpsc::channel());
        let (disk, name) = (self.disk.clone(), self.name.clone());
        let note = move || noting.send(disk.note_overflow(&name, lost).is_ok());
        if lost > 0 && std::thread::Builder::new().spawn(note).is_ok() {
            let _ = done.recv_timeout(DISK_TIMEOUT);
        }
    }
}

impl Shared {
    fn update(&self, change: impl FnOnce(&mut HandoverStatus)) {
        change(&mut self.status.lock());
    }

    fn run(&self, mut mirror: Mirror, start_shipping: &StartShipping) {
        let _watch = mirror.memory.watch(&mirror.name, self.follower.waker());
        loop {
            let before = self.status.lock().clone();
            if before.copy == CopyStage::Closed && before.ships_from_disk {
                return;
            }
            let attempt = self.attempt(&mut mirror, &before, start_shipping);
            self.update(|status| status.has_opened = mirror.has_opened());
            if attempt.is_ok() {
                std::thread::sleep(LINGER);
                self.follower.wait_for_change(if before.is_finishing {
                    Duration::ZERO
                } else {
                    RETRY_DELAY
                });
                continue;
            }
            if before.is_finishing && before.copy != CopyStage::Closed {
                self.update(|status| status.copy = CopyStage::Failing);
            }
            std::thread::sleep(RETRY_DELAY);
        }
    }

    fn attempt(
        &self,
        mirror: &mut Mirror,
        before: &HandoverStatus,
        start_shipping: &StartShipping,
    ) -> Result<()> {
        // Known before the copy, which then has all that was sent.
        let has_stopped = !before.ships_from_disk && before.shipping.wait(Duration::ZERO);
        let reach =
            |copy| self.update(|status| (status.copy, status.progressed) = (copy, Instant::now()));
        if before.copy != CopyStage::Closed {
            mirror.catch_up(&|| reach(CopyStage::Going))?;
            if !before.ships_from_disk {
                mirror.note_head_start()?;
            }
            if before.is_finishing {
                reach(CopyStage::Closing);
                mirror.close()?;
                reach(CopyStage::Closed);
            }
        }
        if has_stopped {
            let shipping = start_shipping(mirror.disk.clone())?.into();
            self.update(|status| (status.shipping, status.ships_from_disk) = (shipping, true));
        } else if !before.ships_from_disk && (mirror.has_copied() || before.is_finishing) {
            before.shipping.abort();
        }
        Ok(())
    }
}
