//! Compares a working tree with its snapshot. What was staged or committed on the way plays no part.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::limits::{MAX_CHANGES, MAX_COMPARED_BYTES, Shortfall, Shortfalls, check_deadline};
use crate::objects::Objects;
use crate::scan::{Scan, StoredFile};
use crate::snapshot::{Snapshot, is_own};
use crate::worktree::{Content, FileKind, FileStatus, Version};

pub(crate) struct Change {
    /// Within the outermost repository.
    pub path: PathBuf,
    /// The earlier path of a file that was renamed.
    pub from: Option<PathBuf>,
    pub old: Option<Version>,
    pub new: Option<Version>,
}

pub(crate) struct Comparison<'a> {
    own_dirs: &'a [PathBuf],
    deadline: Instant,
    bytes_left: usize,
    /// They stand even if the comparison fails later.
    pub changes: Vec<Change>,
    pub shortfalls: Shortfalls,
}

impl<'a> Comparison<'a> {
    pub fn new(own_dirs: &'a [PathBuf], shortfalls: Shortfalls, deadline: Instant) -> Self {
        Self { own_dirs, deadline, bytes_left: MAX_COMPARED_BYTES, changes: Vec::new(), shortfalls }
    }

    /// `prefix` is the snapshot's place in the outermost repository.
    pub fn compare(&mut self, before: &Snapshot, prefix: &Path) -> io::Result<()> {
        let repository = &before.repository;
        let status_of =
            |path: &Path| FileStatus::of(&repository.root, path, repository.has_file_modes);
        // Where the snapshot ran out of room, only its time tells what is old.
        let is_old = |path: &Path| status_of(path).is_some_and(|it| it.changed < before.taken);
        let scan = Scan {
            repository,
            commit: before.commit.as_deref(),
            touched_since: Some(before.taken),
            is_wanted: &|path| {
                !(is_own(self.own_dirs, &repository.root, path) || before.is_cut && is_old(path))
            },
            deadline: self.deadline,
        };
        let mut found = scan.run()?;
        self.shortfalls.add(Shortfall::Paths, found.is_cut.into());
        for (path, file) in &before.dirty {
            // An untracked file that is there and no longer listed has come to be ignored.
            if file.stored.is_some() || status_of(path).is_none() {
                found.paths.entry(path.clone()).or_insert_with(|| file.stored.clone());
            }
        }
        let mut candidates = Vec::from_iter(found.paths);
        // A flood of new files must not crowd out the edits.
        candidates.sort_by_key(|(_, stored)| stored.is_none());

        let mut objects = Objects::new(repository, self.deadline);
        for (path, stored) in candidates {
            check_deadline(self.deadline)?;
            let status = status_of(&path);
            if let Some(change) = self.examine(before, &mut objects, &path, stored, status)? {
                self.keep(Change { path: prefix.join(&path), ..change });
            }
        }
        for (path, nested) in &before.nested {
            if status_of(path).is_some_and(|status| status.kind == FileKind::Repository) {
                let failed = self.compare(nested, &prefix.join(path)).is_err();
                self.shortfalls.add(Shortfall::Nested, failed.into());
            }
        }
        Ok(())
    }

    fn examine(
        &self,
        before: &Snapshot,
        objects: &mut Objects<'_>,
        path: &Path,
        stored: Option<StoredFile>,
        status: Option<FileStatus>,
    ) -> io::Result<Option<Change>> {
        let new = status.map(|status| status.read(&before.repository.root.join(path)));
        let old = match (before.dirty.get(path), stored, status) {
            (Some(file), ..) => {
                let is_held = file.version.as_ref().is_some_and(|it| it.content.bytes().is_some());
                if !is_held && file.status.is_some() && file.status == status {
                    return Ok(None);
                }
                file.version.clone()
            }
            (None, Some(stored), _) => {
                let old = self.checked_out(before, objects, path, &stored, new.as_ref())?;
                if let Content::NotHeld { size: Some(size), .. } = old.content
                    && status.is_some_and(|status| (status.kind, status.size) == (old.kind, size))
                    && before.repository.hash(path, self.deadline)? == stored.id
                {
                    return Ok(None);
                }
                Some(old)
            }
            // An ignored file that has come to light, such as `.env`, is not the run's work.
            (None, None, Some(status)) if before.may_have_missed(path) => {
                if status.changed < before.taken {
                    return Ok(None);
                }
                let is_new = status.created.is_some_and(|time| time >= before.taken);
                (!is_new).then_some(Version { kind: status.kind, content: Content::UNKNOWN })
            }
            (None, None, _) => None,
        };
        // What changed inside a repository is told by its own snapshot.
        let is_comparable =
            |it: &Version| it.content.bytes().is_some() || it.kind == FileKind::Repository;
        let is_same = old == new && old.as_ref().is_none_or(is_comparable);
        Ok((!is_same).then(|| Change { path: path.into(), from: None, old, new }))
    }

    /// The stored file, with the line ends that the working file has if Git converts them.
    fn checked_out(
        &self,
        before: &Snapshot,
        objects: &mut Objects<'_>,
        path: &Path,
        stored: &StoredFile,
        new: Option<&Version>,
    ) -> io::Result<Version> {
        if stored.kind == FileKind::Repository {
            return Ok(Version { kind: stored.kind, content: Content::UNKNOWN });
        }
        let mut content = objects.read(&stored.id)?;
        let has_crlf = |bytes: &[u8]| memchr::memmem::find(bytes, b"\r\n").is_some();
        if let Some(bytes) = content.bytes().filter(|it| !has_crlf(it) && !content.is_binary())
            && new.and_then(|new| new.content.bytes()).is_some_and(has_crlf)
            && before.repository.converts_line_ends(path, self.deadline)?
        {
            content =
                Content::Bytes(Vec::from_iter(bytes.split(|&it| it == b'\n')).join(&b"\r\n"[..]));
        }
        Ok(Version { kind: stored.kind, content })
    }

    fn keep(&mut self, mut change: Change) {
        if self.changes.len() >= MAX_CHANGES {
            return self.shortfalls.add(Shortfall::Changes, 1);
        }
        for version in change.old.iter_mut().chain(&mut change.new) {
            version.content.fit(&mut self.bytes_left);
        }
        self.changes.push(change);
    }
}
