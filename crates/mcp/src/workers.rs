//! Threads for work that must hold up no other message.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender, SyncSender};
use std::thread::JoinHandle;

use parking_lot::Mutex;

const THREADS: usize = 4;
/// With this many waiting, the client's next message waits too.
const QUEUED_JOBS: usize = 64;
const MAX_IDLE_THREADS: usize = 8;

type Job = Box<dyn FnOnce() + Send>;

/// A few threads, for our own tools.
pub struct Workers {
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
            spawn("tools", move || std::iter::from_fn(next).for_each(|job| job()))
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

/// A thread for each job, however many there are. Starting one would double the cost of a small
/// call, so some are kept.
#[derive(Default)]
pub struct Threads {
    idle: Arc<Mutex<Vec<Sender<Job>>>>,
}

impl Threads {
    pub fn run(&self, job: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let idle = self.idle.lock().pop();
        let thread = idle.map_or_else(|| self.start(), Ok)?;
        thread.send(Box::new(job)).map_err(|_| io::Error::other("the thread has ended"))
    }

    fn start(&self) -> io::Result<Sender<Job>> {
        let (thread, jobs) = mpsc::channel::<Job>();
        let (idle, own) = (self.idle.clone(), thread.clone());
        spawn("request", move || {
            for job in jobs {
                job();
                let mut idle = idle.lock();
                if idle.len() == MAX_IDLE_THREADS {
                    return;
                }
                idle.push(own.clone());
            }
        })?;
        Ok(thread)
    }
}

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    std::thread::Builder::new().name(name.into()).spawn(work)
}
