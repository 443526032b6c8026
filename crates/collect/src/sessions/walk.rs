//! Finds the files that a store's globs name, and the directories in which more could appear.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tailspool_journal::Micros;

use super::SECOND;
use crate::file::is_absent;

/// A file with this after its name matches too.
pub(super) const PACKED: &str = ".zst";

#[derive(Default)]
pub(super) struct Walk {
    /// Each with the time of its last change, or of its files'.
    directories: HashMap<PathBuf, Micros>,
    pub problems: Vec<String>,
}

impl Walk {
    pub fn files(&mut self, root: &Path, globs: &[String]) -> Vec<(PathBuf, Metadata)> {
        let mut files = Vec::new();
        if !root.is_dir() {
            self.watch(root);
            return files;
        }
        for glob in globs {
            self.enter(root, Micros::MAX, &Vec::from_iter(glob.split('/')), &mut files);
        }
        files
    }

    /// Counts in this directory or, until it is made, the nearest above it.
    pub fn watch(&mut self, directory: &Path) {
        let existing = directory.ancestors().find(|above| above.is_dir());
        self.directories.extend(existing.map(|path| (path.to_owned(), Micros::MAX)));
    }

    /// Those in which a change is likeliest. A user has only so many watches, and agents need some.
    pub fn liveliest_directories(&self, most: usize) -> BTreeSet<PathBuf> {
        let mut directories = Vec::from_iter(&self.directories);
        directories.sort_unstable_by_key(|&(path, changed)| (std::cmp::Reverse(*changed), path));
        directories.into_iter().take(most).map(|(path, _)| path.clone()).collect()
    }

    fn enter(
        &mut self,
        directory: &Path,
        mut changed: Micros,
        parts: &[&str],
        files: &mut Vec<(PathBuf, Metadata)>,
    ) {
        let Some((part, rest)) = parts.split_first() else { return };
        let is_wild = part.contains(['*', '?']);
        let mut needs_watch = true;
        let paths =
            if is_wild { self.matching(directory, part) } else { vec![directory.join(part)] };
        let packed =
            (!is_wild && rest.is_empty()).then(|| directory.join(format!("{part}{PACKED}")));
        for path in paths.into_iter().chain(packed) {
            match fs::metadata(&path) {
                Ok(found) if found.is_file() && rest.is_empty() => {
                    changed = changed.max(modified(&found));
                    files.push((path, found));
                }
                Ok(found) if found.is_dir() && !rest.is_empty() => {
                    needs_watch = is_wild;
                    let inherited = if is_wild { Micros::MIN } else { changed };
                    self.enter(&path, modified(&found).max(inherited), rest, files);
                }
                Err(error) if !is_absent(&error) => {
                    self.problems.push(format!("cannot read {}: {error}", path.display()));
                }
                _ => {}
            }
        }
        if needs_watch {
            let known = self.directories.entry(directory.to_owned()).or_default();
            *known = changed.max(*known);
        }
    }

    fn matching(&mut self, directory: &Path, part: &str) -> Vec<PathBuf> {
        let Ok(pattern) = glob::Pattern::new(part) else { return Vec::new() };
        let entries = fs::read_dir(directory).inspect_err(|error| {
            if !is_absent(error) {
                self.problems.push(format!("cannot list {}: {error}", directory.display()));
            }
        });
        let matches = |entry: &fs::DirEntry| {
            pattern.matches(entry.file_name().to_string_lossy().trim_end_matches(PACKED))
        };
        entries.into_iter().flatten().flatten().filter(matches).map(|entry| entry.path()).collect()
    }
}

pub(super) fn modified(metadata: &Metadata) -> Micros {
    metadata.mtime().saturating_mul(SECOND).saturating_add(metadata.mtime_nsec() / 1000)
}

/// Differs after any change to the file.
pub(super) fn version(metadata: &Metadata) -> u64 {
    let changed = (metadata.ctime(), metadata.ctime_nsec());
    tailspool_common::key_of((metadata.ino(), metadata.len(), changed))
}
