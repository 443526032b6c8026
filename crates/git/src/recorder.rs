//! When a repository is read. All the reading is done by one thread, which sleeps through the run and
//! is left behind if a file system hangs.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tailspool_intake::EventSource;

use crate::changes::Comparison;
use crate::commits;
use crate::diff::find_renames;
use crate::limits::{DIFF_TIME, MAX_COMMITS, Shortfall, Shortfalls, TIMEOUT};
use crate::objects::Objects;
use crate::process::find_program;
use crate::report::Reporter;
use crate::repository::{Head, Repository};
use crate::snapshot::{Snapshot, SnapshotTaker};
use crate::start::{RunStart, find_git_dir};

/// How long after its deadline the thread is given up.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Settings {
    pub events: EventSource,
    /// Where Tailspool itself writes, which is no change of the run's.
    pub own_dirs: Vec<PathBuf>,
    /// Hears why a repository that was asked for cannot be read.
    pub notice: fn(&str),
}

pub struct GitRecorder {
    settings: Settings,
    dir: PathBuf,
    start: RunStart,
    worker: OnceLock<Option<WorkerHandle>>,
}

struct WorkerHandle {
    run_is_over: Sender<()>,
    /// Hears when the snapshot is taken, and hangs up when all is recorded.
    progress: Mutex<Receiver<()>>,
}

struct Worker {
    settings: Settings,
    reporter: Reporter,
    start: RunStart,
    /// The command waits for the snapshot.
    is_awaited: bool,
}

impl GitRecorder {
    /// Call it just before the command starts. It starts no thread and no process.
    pub fn new(settings: Settings) -> Self {
        let dir = std::env::current_dir().unwrap_or_else(|_| ".".into());
        Self { settings, start: RunStart::note(&dir), dir, worker: OnceLock::new() }
    }

    /// Takes the snapshot before the command starts, and waits for it.
    pub fn begin_and_wait(&self) {
        if let Some(worker) = self.worker.get_or_init(|| self.spawn(&self.dir, true)) {
            let progress = worker.progress.lock().unwrap_or_else(PoisonError::into_inner);
            let _ = progress.recv_timeout(TIMEOUT + GRACE);
        }
    }

    /// Takes the snapshot in the background, if `dir` is in a repository and none has been taken. `dir`
    /// is ours by default.
    pub fn begin(&self, dir: Option<&Path>) {
        let dir = dir.unwrap_or(&self.dir);
        if self.worker.get().is_none() && find_git_dir(dir).is_some() {
            self.worker.get_or_init(|| self.spawn(dir, false));
        }
    }

    /// Records what has changed, if a snapshot was begun.
    pub fn finish(&self) {
        let Some(worker) = self.worker.get_or_init(|| None) else { return };
        let _ = worker.run_is_over.send(());
        let progress = worker.progress.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            match progress.recv_timeout(TIMEOUT + GRACE) {
                Ok(()) => {}
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        Reporter(self.settings.events.clone())
            .failed("the repository", &io::ErrorKind::TimedOut.into());
    }

    fn spawn(&self, dir: &Path, is_awaited: bool) -> Option<WorkerHandle> {
        let reporter = Reporter(self.settings.events.clone());
        let worker = Worker {
            settings: self.settings.clone(),
            reporter: reporter.clone(),
            start: self.start.clone(),
            is_awaited,
        };
        let (run_is_over, end_of_run) = mpsc::channel();
        let (progressed, progress) = mpsc::channel();
        let dir = dir.to_owned();
        let thread = std::thread::Builder::new().name("git".into());
        let spawned = thread.spawn(move || worker.run(&dir, &progressed, &end_of_run));
        spawned.inspect_err(|error| drop(reporter.failed("the repository", error))).ok()?;
        Some(WorkerHandle { run_is_over, progress: progress.into() })
    }
}

impl Worker {
    fn run(mut self, dir: &Path, progressed: &Sender<()>, end_of_run: &Receiver<()>) {
        let deadline = Instant::now() + TIMEOUT;
        self.resolve_own_dirs();
        let found = self.find(dir, deadline).map(|(repository, head)| {
            let running_since = (!self.is_awaited).then_some(self.start.time);
            let mut taker = SnapshotTaker::new(running_since, &self.settings.own_dirs, deadline);
            let snapshot = taker.take(repository.clone(), head.commit.clone());
            (repository, head, snapshot, taker.shortfalls)
        });
        let _ = progressed.send(());
        // A run's records begin with `started`.
        self.settings.events.await_first_record(TIMEOUT);
        let (repository, head, snapshot, shortfalls) = match found {
            Ok(found) => found,
            Err(error) => return self.complain("the repository", &error),
        };
        self.reporter.started(&repository, &head);
        let snapshot =
            snapshot.inspect_err(|error| self.complain("the files before the run", error));
        let _ = end_of_run.recv();
        if let Err(error) = self.conclude(&repository, &head, snapshot.ok(), shortfalls) {
            self.complain("the repository after the run", &error);
        }
    }

    fn resolve_own_dirs(&mut self) {
        for dir in &mut self.settings.own_dirs {
            // One that is yet to be made has no link in it.
            let resolved = dir.canonicalize().or_else(|_| std::path::absolute(&*dir));
            *dir = resolved.unwrap_or_default();
        }
    }

    fn find(&mut self, dir: &Path, deadline: Instant) -> io::Result<(Repository, Head)> {
        let repository = Repository::find(&find_program()?, dir, deadline)?;
        self.start = self.start.clone().for_repository(&repository);
        let head = self.start.head(repository.head(deadline)?);
        Ok((repository, head))
    }

    fn conclude(
        &self,
        repository: &Repository,
        before: &Head,
        snapshot: Option<Snapshot>,
        mut shortfalls: Shortfalls,
    ) -> io::Result<()> {
        let deadline = Instant::now() + TIMEOUT;
        let after = repository.head(deadline)?;
        let commits = self.record_commits(repository, [before, &after], &mut shortfalls, deadline);
        let commits = commits.inspect_err(|error| self.complain("the commits", error));

        let mut comparison =
            Comparison::new(&self.settings.own_dirs, shortfalls, deadline - DIFF_TIME);
        if let Some(Err(error)) = snapshot.map(|it| comparison.compare(&it, Path::new(""))) {
            self.complain("all the changes", &error);
        }
        let Comparison { mut changes, mut shortfalls, .. } = comparison;
        find_renames(&mut changes, deadline - DIFF_TIME / 2);
        self.reporter.changes(&changes, &mut shortfalls, deadline);
        shortfalls.described().for_each(|(cause, text)| self.reporter.incomplete(cause, &text));
        self.reporter.finished(repository, &after, commits.unwrap_or(0), changes.len());
        Ok(())
    }

    /// Returns how many.
    fn record_commits(
        &self,
        repository: &Repository,
        heads: [&Head; 2],
        shortfalls: &mut Shortfalls,
        deadline: Instant,
    ) -> io::Result<usize> {
        let ids = commits::made(repository, &self.start, heads, deadline)?;
        let (unlisted, listed) = ids.split_at(ids.len().saturating_sub(MAX_COMMITS));
        shortfalls.add(Shortfall::Commits, unlisted.len());
        let mut objects = Objects::new(repository, deadline);
        for id in listed {
            self.reporter.commit(id, &commits::subject(&mut objects, id)?);
        }
        Ok(listed.len())
    }

    fn complain(&self, what: &str, error: &io::Error) {
        let text = self.reporter.failed(what, error);
        if self.is_awaited {
            (self.settings.notice)(&text);
        }
    }
}
