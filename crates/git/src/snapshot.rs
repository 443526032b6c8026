//! A working tree as the run found it: a commit, and the files that differed from that.
//!
//! A snapshot may be taken when the command is already running. A file that has been touched since the
//! start is then left out, so that it is later compared with the commit.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use crate::limits::{MAX_NESTED, MAX_SNAPSHOT_BYTES, Shortfall, Shortfalls, check_deadline};
use crate::objects::Objects;
use crate::repository::Repository;
use crate::scan::{Scan, StoredFile, ignored};
use crate::worktree::{Content, FileKind, FileStatus, Version, change_time};

/// Files are stamped by a clock that is up to a tick behind.
const CLOCK_TICK: Duration = Duration::from_millis(20);

pub(crate) struct Snapshot {
    pub repository: Repository,
    pub commit: Option<String>,
    /// What the run writes bears this time or a later one.
    pub taken: SystemTime,
    pub dirty: BTreeMap<PathBuf, DirtyFile>,
    /// There were more.
    pub is_cut: bool,
    ignored: Option<BTreeSet<PathBuf>>,
    pub nested: BTreeMap<PathBuf, Snapshot>,
}

pub(crate) struct DirtyFile {
    pub stored: Option<StoredFile>,
    /// None if it was deleted.
    pub version: Option<Version>,
    /// Tells whether a file whose bytes are not held has changed.
    pub status: Option<FileStatus>,
}

/// Takes the snapshots of a repository and of those inside it, within one budget.
pub(crate) struct SnapshotTaker<'a> {
    /// When the command started, if it has.
    running_since: Option<SystemTime>,
    own_dirs: &'a [PathBuf],
    deadline: Instant,
    bytes_left: usize,
    nested_left: usize,
    pub shortfalls: Shortfalls,
}

impl Snapshot {
    /// Whether a file that is not among the dirty ones may have been there all the same.
    pub fn may_have_missed(&self, path: &Path) -> bool {
        let is_among = |ignored: &BTreeSet<_>| path.ancestors().any(|it| ignored.contains(it));
        self.is_cut || self.ignored.as_ref().is_none_or(is_among)
    }
}

impl<'a> SnapshotTaker<'a> {
    pub fn new(
        running_since: Option<SystemTime>,
        own_dirs: &'a [PathBuf],
        deadline: Instant,
    ) -> Self {
        Self {
            running_since,
            own_dirs,
            deadline,
            bytes_left: MAX_SNAPSHOT_BYTES,
            nested_left: MAX_NESTED,
            shortfalls: Shortfalls::default(),
        }
    }

    pub fn take(&mut self, repository: Repository, commit: Option<String>) -> io::Result<Snapshot> {
        let scan = Scan {
            repository: &repository,
            commit: commit.as_deref(),
            touched_since: None,
            is_wanted: &|path| !is_own(self.own_dirs, &repository.root, path),
            deadline: self.deadline,
        };
        let found = scan.run()?;
        self.shortfalls.add(Shortfall::Paths, found.is_cut.into());
        let mut candidates = Vec::from_iter(found.paths);
        // Tracked files have the first claim on memory.
        candidates.sort_by_key(|(_, stored)| stored.is_none());

        let mut objects = Objects::new(&repository, self.deadline);
        let mut dirty = BTreeMap::new();
        let mut nested_paths = Vec::new();
        for (path, stored) in candidates {
            check_deadline(self.deadline)?;
            if let Some(file) = self.examine(&repository, &mut objects, &path, stored)? {
                if file.status.is_some_and(|status| status.kind == FileKind::Repository) {
                    nested_paths.push(path.clone());
                }
                dirty.insert(path, file);
            }
        }
        drop(objects);
        let ignored = ignored(&repository, self.deadline)?;
        let nested =
            nested_paths.into_iter().filter_map(|path| self.take_nested(&repository, path));
        let nested = nested.collect();
        let taken = self.running_since.unwrap_or_else(SystemTime::now) - CLOCK_TICK;
        Ok(Snapshot { repository, commit, taken, dirty, is_cut: found.is_cut, ignored, nested })
    }

    fn take_nested(&mut self, outer: &Repository, path: PathBuf) -> Option<(PathBuf, Snapshot)> {
        let mut take = || {
            self.nested_left = self.nested_left.checked_sub(1)?;
            let repository = outer.nested(&path, self.deadline).ok()?;
            let commit = repository.head(self.deadline).ok()?.commit;
            self.take(repository, commit).ok()
        };
        let snapshot = take();
        self.shortfalls.add(Shortfall::Nested, snapshot.is_none().into());
        Some((path, snapshot?))
    }

    /// None if the run found it as the commit has it, or that is the best guess.
    fn examine(
        &mut self,
        repository: &Repository,
        objects: &mut Objects<'_>,
        path: &Path,
        stored: Option<StoredFile>,
    ) -> io::Result<Option<DirtyFile>> {
        let whole_path = repository.root.join(path);
        let status_now = || FileStatus::of(&repository.root, path, repository.has_file_modes);
        let Some(status) = status_now() else {
            // A deletion leaves its time only on the directory, as does any other change there.
            let mut dirs = whole_path.ancestors().skip(1).filter_map(|dir| dir.metadata().ok());
            let may_be_runs = stored.as_ref().is_some_and(|it| it.kind != FileKind::Repository)
                && dirs.next().is_some_and(|dir| self.is_in_run(change_time(&dir)));
            self.shortfalls.add(Shortfall::Late, may_be_runs.into());
            return Ok((!may_be_runs).then_some(DirtyFile { stored, version: None, status: None }));
        };
        let mut version = status.read(&whole_path);
        if let Some(stored) = stored.as_ref().filter(|it| it.kind == version.kind)
            && version.content.bytes().is_some()
            && objects.read(&stored.id)? == version.content
        {
            return Ok(None);
        }
        // Asked after the reading, in which the file may have been written.
        let is_touched = status_now().is_none_or(|status| self.is_in_run(status.changed));
        if is_touched && self.running_since.is_some() && status.kind != FileKind::Repository {
            if stored.is_some() || status.created.is_some_and(|time| self.is_in_run(time)) {
                self.shortfalls.add(Shortfall::Late, stored.is_some().into());
                return Ok(None);
            }
            let version = Version { kind: status.kind, content: Content::UNKNOWN };
            return Ok(Some(DirtyFile { stored, version: Some(version), status: None }));
        }
        version.content.fit(&mut self.bytes_left);
        Ok(Some(DirtyFile { stored, version: Some(version), status: Some(status) }))
    }

    fn is_in_run(&self, time: SystemTime) -> bool {
        self.running_since.is_some_and(|since| time >= since)
    }
}

/// Whether Tailspool itself writes there. A directory that holds the whole repository does not count.
pub(crate) fn is_own(own_dirs: &[PathBuf], root: &Path, path: &Path) -> bool {
    let mut inside = own_dirs.iter().filter_map(|dir| dir.strip_prefix(root).ok());
    inside.any(|dir| !dir.as_os_str().is_empty() && path.starts_with(dir))
}
