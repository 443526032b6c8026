//! The files that may be a log's, all opened as they were at one moment.

use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::content::{Content, Signature};
use super::listing::Listings;
use super::mark::{PRINT_LEN, tail_at};
use super::member::Member;
use super::names::{self, Age};

pub(super) struct Candidate {
    /// None for one that we only hold open.
    pub path: Option<PathBuf>,
    pub content: Content,
    pub metadata: Metadata,
    pub signature: Signature,
    pub head: Vec<u8>,
    pub is_live: bool,
}

pub(super) struct Candidates {
    /// Oldest first, as far as their names tell.
    pub files: Vec<Candidate>,
    pub family: Vec<(PathBuf, u64)>,
    /// Those dated before the horizon.
    pub done_with: Vec<PathBuf>,
    /// Rotated files that we may not read, and have read nothing of.
    pub forbidden: Vec<(PathBuf, io::Error)>,
}

impl Candidate {
    pub fn new(path: Option<PathBuf>, mut content: Content, is_live: bool) -> io::Result<Self> {
        let metadata = content.metadata()?;
        // It may have been empty when it was opened.
        content.detect_packing()?;
        let (signature, head) = (Signature::of(&metadata), content.bytes(0, PRINT_LEN)?);
        content.rest();
        Ok(Self { path, content, metadata, signature, head, is_live })
    }

    /// What a mark holds of it once it has been unpacked to its end.
    pub fn packed_size(&self) -> Option<u32> {
        self.content.is_packed.then(|| packed_size(&self.signature))
    }

    /// Whether all of `part` is the start of this file.
    pub fn begins_with(&mut self, part: &mut Content, part_head: &[u8]) -> io::Result<bool> {
        if !self.head.starts_with(part_head) {
            return Ok(false);
        }
        let len = part.len()?;
        Ok(tail_at(part, len)? == tail_at(&mut self.content, len)?)
    }
}

pub(super) fn packed_size(signature: &Signature) -> u32 {
    (signature.size as u32).max(1)
}

pub(super) fn age_of(path: &Path) -> Age {
    names::age(path.file_name().unwrap_or_default().as_bytes())
}

/// None if they were being rotated meanwhile.
pub(super) fn open(
    live: &Path,
    members: &[Member],
    horizon: u32,
    listings: &mut Listings,
) -> io::Result<Option<Candidates>> {
    let family = listings.family(live)?;
    let is_known = |inode| members.iter().any(|member| member.mark.id.inode == inode);
    let mut paths = family.clone();
    paths.sort_by_cached_key(|(path, _)| (path == live, age_of(path)));
    let (mut files, mut forbidden) = (Vec::<Candidate>::new(), Vec::new());
    let mut done_with = Vec::new();
    for (path, inode) in paths {
        if path != live
            && !is_known(inode)
            && age_of(&path).date().is_some_and(|date| date < horizon)
        {
            done_with.push(path);
            continue;
        }
        match Content::open(&path) {
            Ok(None) => {}
            Ok(Some(content)) => {
                let is_live = path == live;
                let file = Candidate::new(Some(path), content, is_live)?;
                files.retain(|other| other.signature.file() != file.signature.file());
                files.push(file);
            }
            Err(error) if is_denied(&error) && path != live && !is_known(inode) => {
                forbidden.push((path, error));
            }
            Err(error) => return Err(error),
        }
    }
    for member in members {
        if !files.iter().any(|file| file.signature.id == member.mark.id) {
            let near = family.iter().map(|(path, _)| &**path).chain(member.path.as_deref());
            files.splice(0..0, find_renamed(member, near.chain([live]), listings)?);
        }
    }
    let is_steady = listings.family(live)? == family;
    Ok(is_steady.then_some(Candidates { files, family, done_with, forbidden }))
}

/// Looks by its inode for a file that was given a name unlike its log's.
fn find_renamed<'a>(
    member: &Member,
    near: impl Iterator<Item = &'a Path>,
    listings: &mut Listings,
) -> io::Result<Option<Candidate>> {
    let mut dirs: Vec<_> = near.filter_map(Path::parent).collect();
    dirs.dedup();
    for dir in dirs {
        let listing = listings.of(dir).unwrap_or_default();
        for entry in listing.entries.iter().filter(|entry| entry.inode == member.mark.id.inode) {
            let path = dir.join(&entry.name);
            // The inode may be a stranger's by now.
            let unless_denied = |error| if is_denied(&error) { Ok(None) } else { Err(error) };
            if let Some(content) = Content::open(&path).or_else(unless_denied)?
                && let mut file = Candidate::new(Some(path), content, false)?
                && file.signature.id == member.mark.id
                && member.mark.fits(&file.head, &mut file.content)?
            {
                return Ok(Some(file));
            }
        }
    }
    Ok(None)
}

fn is_denied(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::PermissionDenied
}

/// Those that are empty, or a copy of the live file, of their own name without `.gz`, or of a file
/// that is on its way to an older name. The copying may be under way.
pub(super) fn find_copies(
    members: &[Member],
    files: &mut [Candidate],
    is_read: &dyn Fn(&Path) -> bool,
) -> io::Result<Vec<bool>> {
    let is_known = |file: &Candidate| members.iter().any(|it| it.mark.id == file.signature.id);
    let mut copies = vec![false; files.len()];
    for (index, is_copy) in copies.iter_mut().enumerate() {
        let (before, rest) = files.split_at_mut(index);
        let Some((file, after)) = rest.split_first_mut() else { break };
        if file.is_live || is_known(file) {
            continue;
        }
        let unpacked = file.path.as_ref().filter(|path| path.extension() == Some("gz".as_ref()));
        let is_named_packed = unpacked.is_some();
        let unpacked = unpacked.map(|path| path.with_extension(""));
        *is_copy = file.signature.size == 0 || is_named_packed && file.signature.size < 3;
        let others = before.iter_mut().chain(&mut *after);
        for original in others.filter(|other| other.path.as_deref().is_some_and(is_read)) {
            let could_be = original.is_live && original.signature.id.born <= file.signature.id.born
                || unpacked.is_some() && original.path == unpacked;
            *is_copy |= could_be && original.begins_with(&mut file.content, &file.head)?;
        }
        // Two files may well hold the same text. But an older one was there when the newer was
        // first seen, and is whole.
        for original in after.iter_mut().filter(|other| other.path.as_deref().is_some_and(is_read))
        {
            *is_copy = *is_copy
                || original.signature.id.born <= file.signature.id.born
                    && original.begins_with(&mut file.content, &file.head)?
                    && (is_known(original) || file.content.is_broken());
            original.content.rest();
        }
        file.content.rest();
    }
    Ok(copies)
}

/// Those of the `spare` files whose text is in none of `files`.
pub(super) fn only_held(
    files: &mut [Candidate],
    spare: &mut Vec<Content>,
) -> io::Result<Vec<Candidate>> {
    let mut only = Vec::new();
    while let Some(content) = spare.pop() {
        let mut held = Candidate::new(None, content, false)?;
        let mut is_there = false;
        for file in files.iter_mut() {
            is_there |= file.signature.file() == held.signature.file()
                || file.content.is_packed && file.begins_with(&mut held.content, &held.head)?;
        }
        only.splice(0..0, (!is_there).then_some(held));
    }
    Ok(only)
}
