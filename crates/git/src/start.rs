//! What is noted of every run before its command starts, in a few system calls and with no process.
//!
//! An agent is seen only once it runs. The time then tells which files the run has touched already,
//! and the end of HEAD's reflog where HEAD was.

use std::ffi::OsStr;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::repository::{Head, Repository, is_object_id};
use crate::worktree::open_regular;

/// Enough of a reflog's end to find the place again, and a whole `HEAD` or `.git` file.
const SMALL_FILE_BYTES: u64 = 4096;
const MAX_REFLOG_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub(crate) struct RunStart {
    pub time: SystemTime,
    git_dir: Option<PathBuf>,
    head_file: Vec<u8>,
    /// Its text and not its offset, because `git gc` rewrites the file.
    last_reflog_line: Vec<u8>,
}

/// A line of HEAD's reflog.
pub(crate) struct HeadMove {
    pub from: Option<String>,
    pub to: Option<String>,
    pub message: String,
}

impl RunStart {
    pub fn note(dir: &Path) -> Self {
        Self::note_in(find_worktree(dir).map(|tree| tree.git_dir))
    }

    fn note_in(git_dir: Option<PathBuf>) -> Self {
        let read = |name| read_end(&git_dir.as_ref()?.join(name), SMALL_FILE_BYTES);
        let reflog = read("logs/HEAD").unwrap_or_default();
        let last_line = reflog.split_inclusive(|&byte| byte == b'\n').next_back();
        Self {
            time: SystemTime::now(),
            head_file: read("HEAD").unwrap_or_default(),
            last_reflog_line: last_line.unwrap_or_default().into(),
            git_dir,
        }
    }

    /// A repository that the run made or went into is known only from now on.
    pub fn for_repository(self, repository: &Repository) -> Self {
        let noted = self.git_dir.as_ref().and_then(|dir| dir.canonicalize().ok());
        if noted.as_ref() == Some(&repository.git_dir) {
            return self;
        }
        Self { time: self.time, ..Self::note_in(Some(repository.git_dir.clone())) }
    }

    /// The oldest first. None if there is no reflog to tell.
    pub fn head_moves(&self) -> Option<Vec<HeadMove>> {
        let reflog = read_end(&self.git_dir.as_ref()?.join("logs/HEAD"), MAX_REFLOG_BYTES)?;
        let start = match &self.last_reflog_line[..] {
            [] => 0,
            line => memchr::memmem::rfind(&reflog, line)? + line.len(),
        };
        String::from_utf8_lossy(&reflog[start..]).lines().map(HeadMove::parse).collect()
    }

    /// HEAD as it was, given what it is.
    pub fn head(&self, now: Head) -> Head {
        let Some(first) = self.head_moves().and_then(|moves| moves.into_iter().next()) else {
            return now;
        };
        let file = String::from_utf8_lossy(&self.head_file);
        let branch = file.trim_end().strip_prefix("ref: refs/heads/").map(Into::into);
        Head { commit: first.from, branch }
    }
}

impl HeadMove {
    pub fn parse(line: &str) -> Option<Self> {
        let mut ids = line.split(' ').map(|id| {
            is_object_id(id).then(|| id.bytes().any(|digit| digit != b'0').then(|| id.to_owned()))
        });
        let message = line.split_once('\t').unwrap_or_default().1.into();
        Some(Self { from: ids.next()??, to: ids.next()??, message })
    }
}

/// A guess, which git has yet to confirm.
pub(crate) struct FoundWorktree {
    pub root: PathBuf,
    git_dir: PathBuf,
}

impl FoundWorktree {
    pub fn is_linked(&self) -> bool {
        self.git_dir.parent().is_some_and(|parent| parent.ends_with("worktrees"))
    }

    /// The same for all the working trees of one repository.
    pub fn common_dir(&self) -> Option<PathBuf> {
        self.git_dir.join(if self.is_linked() { "../.." } else { "." }).canonicalize().ok()
    }
}

pub(crate) fn find_worktree(dir: &Path) -> Option<FoundWorktree> {
    dir.ancestors().find_map(|root| {
        let mut git_dir = root.join(".git");
        if !git_dir.metadata().ok()?.is_dir() {
            let link = read_end(&git_dir, SMALL_FILE_BYTES)?;
            git_dir =
                root.join(OsStr::from_bytes(link.strip_prefix(b"gitdir: ")?.trim_ascii_end()));
        }
        Some(FoundWorktree { root: root.into(), git_dir })
    })
}

fn read_end(path: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    let (mut file, len) = open_regular(path).ok()?;
    file.seek(SeekFrom::Start(len.saturating_sub(max_bytes))).ok()?;
    let mut end = Vec::with_capacity(len.min(max_bytes) as usize);
    file.take(max_bytes).read_to_end(&mut end).ok()?;
    Some(end)
}
