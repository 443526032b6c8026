//! Directories' contents, kept for as long as they cannot have changed. A thousand logs in one
//! directory then cost one listing.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, FileType};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::content::{Signature, changed_within};
use super::names;

/// Two changes within one tick of a file system's clock leave the same time.
const FINE_TICK: Duration = Duration::from_millis(25);
const COARSE_TICK: Duration = Duration::from_secs(2);
/// For network file systems, whose clock is another's.
const MAX_AGE: Duration = Duration::from_secs(10);
const MAX_LINKS: usize = 8;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct ListedFile {
    pub name: OsString,
    pub inode: u64,
    pub kind: FileType,
}

#[derive(Default)]
pub(super) struct Listing {
    pub entries: Vec<ListedFile>,
    /// For a live name, the entries that are it or may have been rotated from it.
    families: HashMap<Vec<u8>, Vec<usize>>,
}

#[derive(Default)]
pub(super) struct Listings {
    kept: HashMap<OsString, (Signature, Instant, Arc<Listing>)>,
}

impl Listing {
    fn of(mut entries: Vec<ListedFile>) -> Self {
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        let mut families = HashMap::<_, Vec<_>>::new();
        for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| !entry.kind.is_dir()) {
            let name = entry.name.as_bytes();
            let live = names::live_name(name);
            let own = (live != name).then(|| name.to_vec());
            for key in [Some(live.to_vec()), own, names::undated_name(name)].into_iter().flatten() {
                families.entry(key).or_default().push(index);
            }
        }
        Self { entries, families }
    }

    pub fn family(&self, live: &[u8]) -> impl Iterator<Item = &ListedFile> {
        self.families.get(live).into_iter().flatten().map(|&index| &self.entries[index])
    }
}

impl Listings {
    /// A directory that does not exist is empty.
    pub fn of(&mut self, dir: &Path) -> io::Result<Arc<Listing>> {
        match self.list(dir) {
            Err(error) if is_absent(&error) => Ok(Arc::default()),
            result => result,
        }
    }

    /// The same, for a directory that may let us use a name but not list it.
    pub fn around(&mut self, path: &Path) -> io::Result<Arc<Listing>> {
        match self.of(path.parent().unwrap_or(path)) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                let name = path.file_name().unwrap_or_default().to_owned();
                let entries = match fs::symlink_metadata(path) {
                    Ok(found) => {
                        vec![ListedFile { name, inode: found.ino(), kind: found.file_type() }]
                    }
                    Err(error) if is_absent(&error) => Vec::new(),
                    Err(error) => return Err(error),
                };
                Ok(Arc::new(Listing::of(entries)))
            }
            result => result,
        }
    }

    /// The live file and those that may have been rotated from it, with their inodes. If it is a
    /// symbolic link, its target's family too.
    pub fn family(&mut self, live: &Path) -> io::Result<Vec<(PathBuf, u64)>> {
        let (mut family, mut next) = (Vec::new(), Some(live.to_owned()));
        for _ in 0..MAX_LINKS {
            let Some(path) = next.take() else { break };
            let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else { break };
            for entry in self.around(&path)?.family(name.as_bytes()) {
                family.push((dir.join(&entry.name), entry.inode));
                if entry.name == name && entry.kind.is_symlink() {
                    next = target_of(&path);
                }
            }
        }
        Ok(family)
    }

    pub fn forget_old(&mut self) {
        self.kept.retain(|_, (_, taken, _)| taken.elapsed() < MAX_AGE);
    }

    fn list(&mut self, dir: &Path) -> io::Result<Arc<Listing>> {
        let metadata = fs::metadata(dir)?;
        let signature = Signature::of(&metadata);
        if let Some((known, taken, listing)) = self.kept.get(dir.as_os_str())
            && *known == signature
            && taken.elapsed() < MAX_AGE
        {
            return Ok(listing.clone());
        }
        let tick = if metadata.ctime_nsec() == 0 { COARSE_TICK } else { FINE_TICK };
        let can_be_kept = !changed_within(&metadata, tick);
        let mut entries = Vec::new();
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            // It fails for what has been deleted since.
            if let Ok(kind) = entry.file_type() {
                entries.push(ListedFile { name: entry.file_name(), inode: entry.ino(), kind });
            }
        }
        let listing = Arc::new(Listing::of(entries));
        if can_be_kept {
            self.kept.insert(dir.into(), (signature, Instant::now(), listing.clone()));
        }
        Ok(listing)
    }
}

/// One step, since the target may be missing for a moment while it is rotated.
fn target_of(link: &Path) -> Option<PathBuf> {
    let target = link.parent()?.join(fs::read_link(link).ok()?);
    Some(fs::canonicalize(target.parent()?).ok()?.join(target.file_name()?))
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
