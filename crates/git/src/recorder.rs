//! When a repository is read. Each working tree is read by one thread, which sleeps through the run and
//! is left behind if a file system hangs.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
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
use crate::start::{RunStart, find_worktree};

/// How long after its deadline the thread is given up.
const GRACE: Duration = Duration::from_secs(2);
const MAX_LINKED_WORKTREES: usize = 8;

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
    /// The first is the run's own working tree, and the others are linked to it. None once it is over.
    workers: Mutex<Option<Vec<WorkerHandle>>>,
}

struct WorkerHandle {
    root: PathBuf,
    /// Takes the roots of the working trees that are recorded after this one.
    run_is_over: Sender<Vec<PathBuf>>,
    /// Hears when the snapshot is taken, and hangs up when all is recorded.
    progress: Receiver<()>,
}

struct Worker {
    settings: Settings,
    reporter: Reporter,
    start: RunStart,
    /// The command waits for the snapshot.
    is_awaited: bool,
    /// The others say nothing until their turn at the end, so that events of two never mix.
    is_first: bool,
}

impl GitRecorder {
    /// Call it just before the command starts. It starts no thread and no process.
    pub fn new(settings: Settings) -> Self {
        let dir = std::env::current_dir().unwrap_or_else(|_| ".".into());
        Self { settings, start: RunStart::note(&dir), dir, workers: Mutex::new(Some(Vec::new())) }
    }

    /// Takes the snapshot before the command starts, and waits for it.
    pub fn begin_and_wait(&self) {
        let Some(workers) = &mut *self.workers() else { return };
        let root = find_worktree(&self.dir).map_or(self.dir.clone(), |tree| tree.root);
        workers.extend(self.spawn(root, true, true));
        workers.first().inspect(|worker| _ = worker.progress.recv_timeout(TIMEOUT + GRACE));
    }

    /// Takes a snapshot in the background, if `dir` is in the first working tree that an agent is seen
    /// in, or in a linked one.
    pub fn begin(&self, dir: &Path) {
        let Some(workers) = &mut *self.workers() else { return };
        let Some(tree) = find_worktree(dir) else { return };
        if workers.iter().any(|worker| worker.root == tree.root) {
            return;
        }
        let is_wanted = workers.first().is_none_or(|first| {
            let shared = find_worktree(&first.root).and_then(|first| first.common_dir());
            workers.len() <= MAX_LINKED_WORKTREES && tree.is_linked() && tree.common_dir() == shared
        });
        if is_wanted {
            workers.extend(self.spawn(tree.root, false, workers.is_empty()));
        }
    }

    /// Records what has changed, if a snapshot was begun.
    pub fn finish(&self) {
        let workers = self.workers().take().unwrap_or_default();
        for (nth, worker) in workers.iter().enumerate() {
            let later = workers[nth + 1..].iter().map(|it| it.root.clone());
            let _ = worker.run_is_over.send(later.collect());
            let mut heard =
                std::iter::repeat_with(|| worker.progress.recv_timeout(TIMEOUT + GRACE));
            if heard.find_map(Result::err) == Some(RecvTimeoutError::Timeout) {
                let reporter = Reporter(self.settings.events.clone());
                reporter.failed("the repository", &io::ErrorKind::TimedOut.into());
                return;
            }
        }
    }

    fn workers(&self) -> MutexGuard<'_, Option<Vec<WorkerHandle>>> {
        self.workers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn(&self, root: PathBuf, is_awaited: bool, is_first: bool) -> Option<WorkerHandle> {
        let reporter = Reporter(self.settings.events.clone());
        let worker = Worker {
            settings: self.settings.clone(),
            reporter: reporter.clone(),
            start: self.start.clone(),
            is_awaited,
            is_first,
        };
        let (run_is_over, end_of_run) = mpsc::channel();
        let (progressed, progress) = mpsc::channel();
        let dir = root.clone();
        let thread = std::thread::Builder::new().name("git".into());
        let spawned = thread.spawn(move || worker.run(&dir, &progressed, &end_of_run));
        spawned.inspect_err(|error| drop(reporter.failed("the repository", error))).ok()?;
        Some(WorkerHandle { root, run_is_over, progress })
    }
}

impl Worker {
    fn run(mut self, dir: &Path, progressed: &Sender<()>, end_of_run: &Receiver<Vec<PathBuf>>) {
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
        let later_trees = (!self.is_first).then(|| end_of_run.recv());
        self.reporter.started(&repository, &head);
        let snapshot =
            snapshot.inspect_err(|error| self.complain("the files before the run", error));
        let later_trees = later_trees.unwrap_or_else(|| end_of_run.recv());
        self.settings.own_dirs.extend(later_trees.unwrap_or_default());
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
