//! A thread that does one job some time after it is asked to, and sleeps for good otherwise.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

#[derive(Default)]
struct Schedule {
    due: Option<Instant>,
    stopping: bool,
}

impl Schedule {
    /// Whether that is sooner than it was.
    fn at_the_latest(&mut self, delay: Duration) -> bool {
        let Some(due) = Instant::now().checked_add(delay) else { return false };
        let sooner = self.due.is_none_or(|earlier| due < earlier);
        if sooner {
            self.due = Some(due);
        }
        sooner
    }
}

pub(crate) struct Chore {
    shared: Arc<(Mutex<Schedule>, Condvar)>,
    thread: Option<JoinHandle<()>>,
}

impl Chore {
    /// `job` returns when it wants to run again without being asked.
    pub fn spawn(
        name: &str,
        mut job: impl FnMut() -> Option<Duration> + Send + 'static,
    ) -> io::Result<Self> {
        let shared = Arc::new((Mutex::new(Schedule::default()), Condvar::new()));
        let theirs = shared.clone();
        // A cap on memory counts all of a stack, and a chore keeps its buffers on the heap.
        let builder = std::thread::Builder::new().name(name.into()).stack_size(512 * 1024);
        let thread = builder.spawn(move || {
            let (schedule, changed) = &*theirs;
            let mut schedule = schedule.lock();
            while !schedule.stopping {
                match schedule.due {
                    None => changed.wait(&mut schedule),
                    Some(due) if due > Instant::now() => {
                        changed.wait_until(&mut schedule, due);
                    }
                    Some(_) => {
                        schedule.due = None;
                        if let Some(delay) = MutexGuard::unlocked(&mut schedule, &mut job) {
                            schedule.at_the_latest(delay);
                        }
                    }
                }
            }
        })?;
        Ok(Self { shared, thread: Some(thread) })
    }

    pub fn run_within(&self, delay: Duration) {
        if self.shared.0.lock().at_the_latest(delay) {
            self.shared.1.notify_one();
        }
    }
}

impl Drop for Chore {
    /// Lets a job that has begun end.
    fn drop(&mut self) {
        self.shared.0.lock().stopping = true;
        self.shared.1.notify_one();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
