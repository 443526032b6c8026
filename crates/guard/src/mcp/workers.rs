//! A few threads for our own tools, so that a long search holds up no other message.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;

use parking_lot::Mutex;

const THREADS: usize = 4;
/// With this many waiting, the client's next message waits too.
const QUEUED_JOBS: usize = 64;

type Job = Box<dyn FnOnce() + Send>;

pub(super) struct Workers {
    jobs: SyncSender<Job>,
    threads: Vec<JoinHandle<()>>,
}

impl Workers {
    pub fn start() -> io::Result<Self> {
        let (jobs, queue) = mpsc::sync_channel::<Job>(QUEUED_JOBS);
        let queue = Arc::new(Mutex::new(queue));
        let start_one = |_| {
            let queue = queue.clone();
            let next = move || queue.lock().recv().ok();
            super::spawn("tools", move || std::iter::from_fn(next).for_each(|job| job()))
        };
        Ok(Self { jobs, threads: (0..THREADS).map(start_one).collect::<io::Result<_>>()? })
    }

    pub fn run(&self, job: impl FnOnce() + Send + 'static) {
        let _ = self.jobs.send(Box::new(job));
    }

    /// Waits for every job.
    pub fn finish(self) {
        drop(self.jobs);
        for thread in self.threads {
            let _ = thread.join();
        }
    }
}
