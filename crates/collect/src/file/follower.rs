//! Follows all the logs of some patterns on one thread.
//!
//! A quiet log costs a descriptor and its marks: its stream is closed and its masker dropped. One
//! log's trouble holds up no other.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tailspool_journal::Labels;

use super::discover::{known_logs, logs_before_removal};
use super::followed::Followed;
use super::log::Expect;
use super::pattern::Found;
use super::tracked::Workspace;
use super::{Files, live_path, names};
use crate::wake::{CatchUp, Wake};
use crate::{Environment, Error, Result, Stream};

/// The time between sweeps, for each log and directory. It keeps their cost to a fixed share.
const SWEEP_INTERVAL_EACH: Duration = Duration::from_millis(2);
const SWEEP_INTERVALS: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(10));
/// How much sooner a sweep may come when files have come or gone.
const HASTE: u32 = 16;
const IDLE_TIME: Duration = Duration::from_secs(10);
const MAX_OPEN_STREAMS: usize = 256;
/// Closing a stream syncs it, so few are closed between two looks at the files.
const CLOSINGS_AT_ONCE: usize = 16;
/// In a stream that they share, one file's backlog comes whole before the next's, up to this.
const TURNS_IN_A_ROW: usize = 256;

pub struct Follower {
    pub(super) files: Files,
    pub(super) environment: Environment,
    pub(super) workspace: Workspace,
    /// Those that were written first come first.
    logs: Vec<Followed>,
    /// For each path that a log has or may have, its index.
    by_path: HashMap<OsString, usize>,
    /// With one stream for all: the keys of its checkpoints at our start, without their prefix.
    pub(super) known: BTreeSet<Vec<u8>>,
    /// What has been said, and is still so.
    problems: HashSet<String>,
    wake: Option<Wake>,
    interval: Duration,
    has_failed: bool,
    /// Keeps the stream of all the logs open.
    _shared: Option<Stream>,
}

impl Follower {
    /// Takes hold of the files that are there. Reading begins with [`Self::run`].
    pub fn start(files: Files, environment: &Environment) -> Result<Self> {
        let mut follower = Self {
            files,
            environment: environment.clone(),
            workspace: Workspace::default(),
            logs: Vec::new(),
            by_path: HashMap::new(),
            known: BTreeSet::new(),
            problems: HashSet::new(),
            wake: (!environment.once()).then(|| Wake::new(environment.stop())),
            interval: SWEEP_INTERVALS.0,
            has_failed: false,
            _shared: None,
        };
        if let Some(name) = follower.files.stream.as_ref().filter(|_| !follower.files.attached) {
            follower.known = logs_before_removal(environment, name);
            // One look at files that have not changed does not bring a removed stream back.
            if !environment.once() || follower.known.is_empty() || environment.has_stream(name) {
                let open = || environment.stream(name, &Labels::new());
                let stream = environment.retrying(name, open)?;
                follower.known.extend(known_logs(&stream)?);
                follower._shared = Some(stream);
            }
        }
        follower.sweep(true)?;
        Ok(follower)
    }

    /// None if it reads only once.
    pub fn catch_up(&self) -> Option<CatchUp> {
        self.wake.as_ref().map(Wake::catch_up)
    }

    pub fn run(mut self) -> Result<()> {
        let (mut swept, mut is_urgent) = (Instant::now(), false);
        while self.wake.is_some() && !self.environment.stop().is_requested() {
            self.poll_due(Expect::More)?;
            let has_more_to_close = self.close_idle(CLOSINGS_AT_ONCE) == CLOSINGS_AT_ONCE;
            let sweep_at = swept + if is_urgent { self.interval / HASTE } else { self.interval };
            let dues = self.logs.iter().filter_map(|log| log.due);
            let due = dues.chain(has_more_to_close.then(Instant::now)).fold(sweep_at, Instant::min);
            let Some(changes) = self.wake.as_mut().map(|wake| wake.sleep_until(due)) else { break };
            changes.paths.iter().for_each(|path| self.hasten(path));
            is_urgent |= changes.needs_sweep;
            if let Some((_waiter, deadline)) = changes.catch_up {
                self.read_whole_lines(deadline)?;
            }
            if Instant::now() < due && self.logs.iter().all(|followed| followed.due.is_none()) {
                // A busy neighbour of our files must not keep us busy too.
                self.environment.stop().sleep(Duration::from_millis(10));
            }
            if Instant::now() >= sweep_at {
                self.sweep(false)?;
                (swept, is_urgent) = (Instant::now(), false);
            }
        }
        if self.files.attached {
            self.sweep(false)?;
        } else if !self.environment.once() {
            return Ok(());
        }
        self.drain()
    }

    /// Unlike a drain it leaves an unfinished line, which may yet go on.
    fn read_whole_lines(&mut self, deadline: Instant) -> Result<()> {
        self.sweep(false)?;
        self.logs.iter_mut().for_each(|log| log.due = Some(Instant::now()));
        let is_due = |log: &Followed| log.due.is_some_and(|due| due <= Instant::now());
        while self.logs.iter().any(is_due) && Instant::now() < deadline {
            self.poll_due(Expect::More)?;
        }
        Ok(())
    }

    /// Reads what is there.
    fn drain(mut self) -> Result<()> {
        self.logs.iter_mut().for_each(|log| log.due = Some(Instant::now()));
        while self.logs.iter().any(|log| log.due.is_some()) {
            self.poll_due(Expect::Pause)?;
        }
        let has_failed = self.has_failed || self.logs.iter().any(|log| log.has_failed);
        if self.files.attached {
            self.logs.drain(..).try_for_each(|followed| followed.log.forget())?;
        }
        if has_failed { Err(Error::Source("not everything was collected".into())) } else { Ok(()) }
    }

    /// Finds new logs, drops those that are over, and has all of them looked at.
    fn sweep(&mut self, is_start: bool) -> Result<()> {
        let mut found = self.find(is_start);
        let (now, dirs) = (Instant::now(), std::mem::take(&mut found.dirs));
        if is_start {
            self.add_orphans(&mut found);
        }
        for followed in &mut self.logs {
            followed.is_nominated = found.logs.contains_key(&followed.path);
            followed.due = followed.due.or(Some(now));
        }
        let breadth = found.logs.len() + dirs.len();
        let new_logs = self.new_logs(found, is_start);
        let count = self.logs.len();
        if !new_logs.is_empty() {
            // A file that looks new may have been renamed from one of these.
            for followed in self.logs.iter_mut().filter(|followed| !followed.has_failed) {
                let _ = followed.log.prepare(&mut self.workspace);
            }
        }
        for new in new_logs {
            let path = new.path.clone();
            let Some(mut log) = self.log_of(new, is_start) else { continue };
            // Any other error comes again when it is polled.
            if let Err(error @ Error::Claimed { .. }) = log.prepare(&mut self.workspace)
                && is_start
            {
                return Err(error);
            }
            self.logs.push(Followed::new(path, log));
            self.close_idle(0);
        }
        self.logs[count..].sort_by_cached_key(|followed| {
            let written =
                Path::new(&followed.path).metadata().map(|of| (of.mtime(), of.mtime_nsec()));
            (written.ok(), followed.path.clone())
        });
        self.known.clear();
        self.logs.retain(|followed| is_start || followed.is_nominated || !followed.log.is_over());

        self.index(dirs);
        let interval = SWEEP_INTERVAL_EACH * breadth as u32;
        self.interval = interval.clamp(SWEEP_INTERVALS.0, SWEEP_INTERVALS.1);
        Ok(())
    }

    pub(super) fn follows(&self, path: &OsStr) -> bool {
        self.by_path.get(path).is_some_and(|&at| self.logs[at].path == path)
    }

    /// Makes sure that a change to any log's files is heard of, and leads to that log.
    fn index(&mut self, mut dirs: BTreeSet<PathBuf>) {
        self.by_path.clear();
        for (index, followed) in self.logs.iter().enumerate() {
            self.by_path.insert(followed.path.clone(), index);
            for path in followed.log.files.paths().filter(|path| path.as_os_str() != followed.path)
            {
                self.by_path.entry(path.into()).or_insert(index);
                dirs.extend(path.parent().filter(|dir| !dirs.contains(*dir)).map(Into::into));
            }
        }
        self.wake.iter_mut().for_each(|wake| wake.watch(&dirs));
    }

    fn find(&mut self, is_start: bool) -> Found {
        let (mut found, mut any_matched) = (Found::default(), false);
        let (listings, once) = (&mut self.workspace.listings, self.environment.once());
        listings.forget_old();
        let excluded = self.environment.store_dir().and_then(|dir| dir.canonicalize().ok());
        for pattern in &self.files.patterns {
            let matched = pattern.find(listings, excluded.as_deref(), &mut found);
            any_matched |= matched;
            if !matched && is_start && !self.files.attached {
                let next = if once { "check the path" } else { "waiting for one" };
                let text = pattern.text.display();
                self.environment.notice(format_args!("no file matches {text}; {next}"));
                self.has_failed |= pattern.is_literal();
            }
        }
        self.has_failed |= once && !(any_matched && found.problems.is_empty());
        let problems: HashSet<_> = found.problems.drain(..).collect();
        problems.difference(&self.problems).for_each(|problem| self.environment.notice(problem));
        self.problems = problems;
        found
    }

    fn hasten(&mut self, path: &Path) {
        let undated = path.file_name().and_then(|name| names::undated_name(name.as_bytes()));
        let undated = undated.map(|name| path.with_file_name(OsStr::from_bytes(&name)));
        for path in [path.to_owned(), live_path(path)].into_iter().chain(undated) {
            let followed = self.by_path.get(path.as_os_str()).map(|&index| &mut self.logs[index]);
            if let Some(followed) = followed.filter(|followed| !followed.has_failed) {
                followed.due = Some(Instant::now());
            }
        }
    }

    fn poll_due(&mut self, expect: Expect) -> Result<()> {
        let is_shared = self.files.stream.is_some() && !self.files.attached;
        let (now, turns) = (Instant::now(), if is_shared { TURNS_IN_A_ROW } else { 1 });
        for index in 0..self.logs.len() {
            if self.logs[index].due.is_none_or(|due| due > now) {
                continue;
            }
            let was_open = self.logs[index].log.idle_since().is_some();
            for _ in 0..turns {
                if self.environment.stop().is_requested() && !self.files.attached {
                    return Err(Error::Stopped);
                }
                if !self.logs[index].poll(&mut self.workspace, expect)? {
                    break;
                }
            }
            if !was_open && self.logs[index].log.idle_since().is_some() {
                self.close_idle(0);
            }
        }
        Ok(())
    }

    /// Closes the streams that are too many, and up to `idle` of those that have not been used.
    /// Returns how many it closed.
    fn close_idle(&mut self, idle: usize) -> usize {
        // An open stream takes about five descriptors.
        let limit = (self.workspace.descriptor_limit / 20).clamp(1, MAX_OPEN_STREAMS);
        let open = self.logs.iter_mut().filter_map(|it| Some((it.log.idle_since()?, &mut it.log)));
        let mut open: Vec<_> = open.collect();
        open.sort_unstable_by_key(|(since, _)| *since);
        let unused = open.iter().take(idle).filter(|(since, _)| since.elapsed() >= IDLE_TIME);
        let count = unused.count().max(open.len().saturating_sub(limit));
        open.into_iter().take(count).for_each(|(_, log)| log.rest());
        count
    }
}
