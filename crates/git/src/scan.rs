//! Finds the paths that may differ from a commit, without reading a working file.
//!
//! They are those that the index has otherwise than the commit, those whose metadata is not what the
//! index noted, and the untracked ones. `git status` would read such files, through the filters that
//! the config names. The listings are streamed, so a clean file costs no memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use crate::limits::MAX_PATHS;
use crate::process::{GitProcess, unexpected_output};
use crate::repository::{Repository, is_object_id};
use crate::worktree::{FileKind, FileStatus};

/// A file as the commit has it.
#[derive(Clone)]
pub(crate) struct StoredFile {
    pub kind: FileKind,
    pub id: String,
}

pub(crate) struct Scan<'a> {
    pub repository: &'a Repository,
    /// None before the first commit.
    pub commit: Option<&'a str>,
    /// A file that was touched since then is taken even if its size and time of writing are the same.
    pub touched_since: Option<SystemTime>,
    pub is_wanted: &'a dyn Fn(&Path) -> bool,
    pub deadline: Instant,
}

#[derive(Default)]
pub(crate) struct Candidates {
    pub paths: BTreeMap<PathBuf, Option<StoredFile>>,
    pub is_cut: bool,
}

/// What the index noted of a working file. Git keeps 32 bits of each number.
pub(crate) struct IndexEntry {
    path: PathBuf,
    pub stored: StoredFile,
    /// A sparse checkout leaves it out.
    is_skipped: bool,
    changed: (u32, u32),
    modified: (u32, u32),
    size: u32,
}

impl Scan<'_> {
    pub fn run(&self) -> io::Result<Candidates> {
        let mut found = Candidates::default();
        if let Some(commit) = self.commit {
            self.add_staged(commit, &mut found)?;
        }
        self.add_unstaged(&mut found)?;
        list_others(self.repository, &[], self.deadline, |path| self.add(&mut found, path, None))?;
        Ok(found)
    }

    /// The first word on a path stands. False when there is no room for more.
    fn add(&self, found: &mut Candidates, path: PathBuf, stored: Option<StoredFile>) -> bool {
        if !found.paths.contains_key(&path) && (self.is_wanted)(&path) {
            found.is_cut |= found.paths.len() >= MAX_PATHS;
            if !found.is_cut {
                found.paths.insert(path, stored);
            }
        }
        !found.is_cut
    }

    fn add_staged(&self, commit: &str, found: &mut Candidates) -> io::Result<()> {
        let options = ["--cached", "--raw", "-z", "--no-renames", "--ignore-submodules=dirty"];
        let args = ["diff-index"].into_iter().chain(options).chain([commit, "--"]);
        let mut git = self.repository.start(args, self.deadline)?;
        // `:MODE MODE ID ID STATUS`, with the commit's first.
        while let Some(header) = git.field(0)? {
            let header = String::from_utf8_lossy(&header);
            let mut words = header.trim_start_matches(':').split(' ');
            let stored =
                StoredFile::parse(words.next(), words.nth(1), self.repository.has_file_modes);
            let path = git.field(0)?.ok_or_else(unexpected_output)?;
            self.add(found, to_path(&path), stored);
        }
        git.finish()
    }

    fn add_unstaged(&self, found: &mut Candidates) -> io::Result<()> {
        let Repository { root, git_dir, has_file_modes, .. } = self.repository;
        let index_written = git_dir.join("index").metadata().and_then(|it| it.modified()).ok();
        let args = ["ls-files", "-z", "-t", "--stage", "--debug"];
        let mut git = self.repository.start(args, self.deadline)?;
        while let Some(entry) = self.next_entry(&mut git)? {
            let status = FileStatus::glance(&root.join(&entry.path), *has_file_modes);
            if status.is_none() && entry.is_skipped {
                found.paths.remove(&entry.path);
            } else if !status.is_some_and(|status| self.is_clean(&entry, &status, index_written)) {
                self.add(found, entry.path, Some(entry.stored).filter(|_| self.commit.is_some()));
            } else if self.commit.is_none() {
                self.add(found, entry.path, None);
            }
        }
        git.finish()
    }

    /// The time of the last change is not compared as a rule, or a copied repository would be read whole.
    fn is_clean(&self, entry: &IndexEntry, file: &FileStatus, index: Option<SystemTime>) -> bool {
        let is_touched = self.touched_since.is_some_and(|since| file.changed >= since);
        file.kind == entry.stored.kind
            && file.kind != FileKind::Repository
            && file.size as u32 == entry.size
            && is_same_time(file.modified, entry.modified)
            && (!is_touched || is_same_time(file.changed, entry.changed))
            // In the tick in which the index was written, the file may have been written again.
            && index.is_some_and(|written| file.modified < written)
    }

    fn next_entry(&self, git: &mut GitProcess) -> io::Result<Option<IndexEntry>> {
        let Some(header) = git.field(0)? else { return Ok(None) };
        let mut noted = Vec::new();
        for _ in 0..5 {
            noted.extend(git.field(b'\n')?.ok_or_else(unexpected_output)?);
        }
        let entry = IndexEntry::parse(&header, &noted, self.repository.has_file_modes);
        entry.map(Some).ok_or_else(unexpected_output)
    }
}

impl IndexEntry {
    /// From `TAG MODE ID STAGE\tPATH`, and the five lines of `name: value` that follow it.
    pub fn parse(header: &[u8], noted: &[u8], has_file_modes: bool) -> Option<Self> {
        let noted = String::from_utf8_lossy(noted);
        let numbers = noted.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
        let numbers: Vec<u32> = numbers.collect();
        let tab = memchr::memchr(b'\t', header)?;
        let words = String::from_utf8_lossy(&header[..tab]);
        let mut words = words.split(' ');
        let is_skipped = words.next() == Some("S");
        let stored = StoredFile::parse(words.next(), words.next(), has_file_modes)?;
        // Between the times and the size stand the device, the inode, the user and the group.
        let [changed, changed_nanos, modified, modified_nanos, _, _, _, _, size, ..] = numbers[..]
        else {
            return None;
        };
        Some(Self {
            path: to_path(&header[tab + 1..]),
            stored,
            is_skipped,
            changed: (changed, changed_nanos),
            modified: (modified, modified_nanos),
            size,
        })
    }
}

impl StoredFile {
    fn parse(mode: Option<&str>, id: Option<&str>, has_file_modes: bool) -> Option<Self> {
        let kind = FileKind::of_mode(mode?)?.seen(has_file_modes);
        Some(Self { kind, id: id.filter(|id| is_object_id(id))?.into() })
    }
}

/// What is ignored, with a directory for all that it holds. None if it is too much to list.
pub(crate) fn ignored(
    repository: &Repository,
    deadline: Instant,
) -> io::Result<Option<BTreeSet<PathBuf>>> {
    let mut paths = BTreeSet::new();
    list_others(repository, &["--ignored", "--directory"], deadline, |path| {
        paths.insert(path);
        paths.len() <= MAX_PATHS
    })?;
    Ok((paths.len() <= MAX_PATHS).then_some(paths))
}

/// Goes on for as long as `take` returns true.
fn list_others(
    repository: &Repository,
    options: &[&str],
    deadline: Instant,
    mut take: impl FnMut(PathBuf) -> bool,
) -> io::Result<()> {
    let args = ["ls-files", "-z", "--others", "--exclude-standard"].iter().chain(options);
    let mut git = repository.start(args, deadline)?;
    while let Some(path) = git.field(0)? {
        if !take(to_path(&path)) {
            return Ok(());
        }
    }
    git.finish()
}

fn to_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes.strip_suffix(b"/").unwrap_or(bytes)).into()
}

/// Some builds and some other programs note whole seconds.
fn is_same_time(time: SystemTime, (seconds, nanos): (u32, u32)) -> bool {
    let time = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    time.as_secs() as u32 == seconds && (nanos == 0 || time.subsec_nanos() == nanos)
}
