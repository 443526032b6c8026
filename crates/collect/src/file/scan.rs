//! Works out what has become of a log's files. It is the same after a rotation as after a restart.
//!
//! | a mark's text is in | so it was | gap |
//! |---|---|---|
//! | the same file, under any name | left alone or renamed | no |
//! | another file, and its own is gone | gzipped or rewritten | no |
//! | another file, and its own has changed | copied and truncated | after the copy |
//! | only a file that we hold open | deleted or moved away | no |
//! | no file | truncated or removed | unless it had been replaced and read to its end |
//!
//! An inode alone proves nothing, since inodes are used again; nor does a file's start, which many
//! files share. Any other file is new, unless it is a copy of one that is still there.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, UNIX_EPOCH};

use super::candidates::{Candidate, find_copies, only_held};
use super::content::{Content, Signature};
use super::mark::{Bookmark, PRINT_LEN};
use super::member::{Loss, Member, Owners};

/// A file that is not read for now. A change to it, or the end of its owner, calls for a new scan.
pub(super) struct DeferredFile {
    pub path: PathBuf,
    pub signature: Option<Signature>,
    pub owner: Option<Weak<Path>>,
}

pub(super) struct Scan<'a> {
    pub live: &'a Path,
    pub is_asked_for: &'a dyn Fn(&Path) -> bool,
    /// The log has never been read, so its rotated files are from before our time.
    pub is_first: bool,
    pub from_end: bool,
    pub owners: &'a mut Owners,
}

#[derive(Clone, Copy, Default)]
struct Resolution {
    file: Option<usize>,
    is_truncated: bool,
}

impl Scan<'_> {
    /// Brings `members` up to date. `spare` are open files that no mark speaks of. None if
    /// `files` must be opened afresh first.
    pub fn run(
        mut self,
        members: &mut Vec<Member>,
        mut files: Vec<Candidate>,
        spare: &mut Vec<Content>,
    ) -> io::Result<Option<Vec<DeferredFile>>> {
        // First, so that a truncation during the scan cannot make a copy look new.
        let is_read = |path: &Path| (self.is_asked_for)(self.live) || (self.is_asked_for)(path);
        let copies = find_copies(members, &mut files, &is_read)?;
        let mut resolutions = find_own(members, &mut files)?;
        // The truncation may have come after `files` were opened. Only those opened later are sure
        // to include the whole copy.
        let mut is_news = false;
        for (member, resolution) in members.iter_mut().zip(&resolutions) {
            is_news |= resolution.is_truncated && !member.was_seen_truncated;
            member.was_seen_truncated = resolution.is_truncated;
        }
        if is_news {
            return Ok(None);
        }
        self.find_successors(members, &mut resolutions, &mut files, &copies)?;
        let held = only_held(&mut files, spare)?;
        let truncated: Vec<_> = (members.iter().zip(&resolutions))
            .filter(|(member, resolution)| resolution.is_truncated && !member.mark.settled)
            .map(|(member, _)| member.mark.id)
            .collect();
        let unread_live = members.iter().zip(&resolutions).find_map(|(member, resolution)| {
            let file = &files[resolution.file?];
            (file.is_live && member.mark.head_len == 0).then_some(file.signature.id.born)
        });

        let mut files: Vec<_> = files.into_iter().map(Some).collect();
        let mut kept = Vec::new();
        for (member, resolution) in members.drain(..).zip(resolutions) {
            let file = resolution.file.and_then(|index| files[index].take());
            let follows_another = kept.iter().any(|earlier: &Member| !earlier.is_gone());
            kept.extend(self.follow(member, file, resolution.is_truncated, follows_another)?);
        }
        let mut deferred = Vec::new();
        let held = held.into_iter().map(|file| (Some(file), false));
        for (file, is_copy) in held.chain(files.into_iter().zip(copies)) {
            let Some(file) = file else { continue };
            let owner = self.other_owner(&file);
            if owner.is_some() || is_copy && !self.from_end {
                let (signature, owner) = (Some(file.signature), owner.as_ref().map(Arc::downgrade));
                let signature = signature.filter(|_| owner.is_none());
                deferred.extend(file.path.map(|path| DeferredFile { path, signature, owner }));
                continue;
            }
            // Beside a truncated file, any other may be a copy from before a further truncation.
            // Younger than a live file that has stayed, it can only be a copy of it.
            let is_cut = !truncated.is_empty() && !truncated.contains(&file.signature.id)
                || unread_live.is_some_and(|born| file.signature.id.born > born && born > 0);
            kept.extend(self.adopt(file, is_cut)?);
        }
        kept.sort_by_key(|member| member.is_live);
        *members = kept;
        Ok(Some(deferred))
    }

    fn other_owner(&self, file: &Candidate) -> Option<Arc<Path>> {
        self.owners.of(&file.signature).filter(|owner| **owner != *self.live)
    }

    fn find_successors(
        &self,
        members: &mut [Member],
        resolutions: &mut [Resolution],
        files: &mut [Candidate],
        copies: &[bool],
    ) -> io::Result<()> {
        let is_taken = |index| resolutions.iter().any(|resolution| resolution.file == Some(index));
        let mut taken: Vec<_> = (0..files.len()).map(is_taken).collect();
        for (member, resolution) in members.iter_mut().zip(resolutions) {
            if resolution.file.is_some() || member.mark.head_len == 0 {
                continue;
            }
            for (index, file) in files.iter_mut().enumerate() {
                if taken[index] || file.head.is_empty() || self.other_owner(file).is_some() {
                    continue;
                }
                let is_found = goes_on_in(member, resolution.is_truncated, file)?
                    || resolution.is_truncated
                        && !copies[index]
                        && take_short_copy(&mut member.mark, file)?;
                if is_found {
                    (resolution.file, taken[index]) = (Some(index), true);
                    break;
                }
            }
        }
        Ok(())
    }

    fn follow(
        &mut self,
        mut member: Member,
        file: Option<Candidate>,
        is_truncated: bool,
        follows_another: bool,
    ) -> io::Result<Option<Member>> {
        if is_truncated && !member.mark.settled {
            (member.mark.loss_follows, member.loss) = (true, Loss::Truncated);
        }
        if let Some(mut file) = file {
            let mark = &mut member.mark;
            if let Some(size) = file.packed_size().filter(|&size| size != mark.packed_size)
                && mark.cursor.held == [0, 0]
                && file.content.bytes(mark.cursor.offset, 1)?.is_empty()
                && !file.content.is_broken()
            {
                mark.packed_size = size;
            }
            if member.mark.skipped && file.path.as_deref().is_some_and(self.is_asked_for) {
                member.mark = Bookmark::new(file.signature.id, &file.head);
            }
            return Ok(Some(self.bind(member, file)));
        }
        (member.path, member.is_live) = (None, false);
        if let Some(content) = member.content.as_ref().filter(|_| !is_truncated) {
            member.observe(&content.metadata()?);
            return Ok(Some(member));
        }
        (member.content, member.permit, member.owner) = (None, None, None);
        // The oldest go first. So while an older file is there, one that was empty was not removed:
        // it is among those that look new.
        let is_harmless = member.mark.settled || member.mark.head_len == 0 && follows_another;
        if !is_harmless && !member.mark.loss_follows {
            (member.mark.loss_follows, member.loss) = (true, Loss::Vanished);
        }
        Ok(member.mark.loss_follows.then_some(member))
    }

    fn adopt(&mut self, mut file: Candidate, is_cut: bool) -> io::Result<Option<Member>> {
        let is_asked_for = file.is_live && (self.is_asked_for)(self.live)
            || file.path.as_deref().is_none_or(self.is_asked_for);
        if !is_asked_for && !(self.is_asked_for)(self.live) {
            return Ok(None);
        }
        let mut mark = Bookmark::new(file.signature.id, &file.head);
        let is_passed_over = self.is_first && (self.from_end || !is_asked_for);
        if is_passed_over {
            match file.packed_size() {
                Some(size) => mark.packed_size = size,
                None => mark.move_to_end(&mut file.content)?,
            }
            (mark.skipped, mark.settled) = (!self.from_end, true);
        } else {
            mark.loss_follows = is_cut && !file.is_live;
        }
        let mut member = self.bind(Member::new(mark), file);
        member.start = is_passed_over.then_some(member.mark);
        Ok(Some(member))
    }

    fn bind(&mut self, mut member: Member, mut file: Candidate) -> Member {
        let mark = &mut member.mark;
        mark.id = file.signature.id;
        mark.set_head(&file.head);
        if file.packed_size() != Some(mark.packed_size) {
            mark.packed_size = 0;
        }
        let is_read = match file.packed_size() {
            Some(size) => size == mark.packed_size,
            None => mark.cursor.offset == file.signature.size && mark.cursor.held == [0, 0],
        };
        mark.settled &= !file.is_live && (is_read || file.content.is_packed);
        member.was_seen_truncated = false;
        member.observe(&file.metadata);
        (member.finished, member.goal) = (is_read.then_some(file.signature), None);
        member.owner = Some(self.owners.take(&file.signature, self.live));
        file.content.rest();
        (member.path, member.content, member.is_live) =
            (file.path, Some(file.content), file.is_live);
        member
    }
}

/// Looks for each mark's text in the file that it was read from.
fn find_own(members: &mut [Member], files: &mut [Candidate]) -> io::Result<Vec<Resolution>> {
    let mut resolutions = vec![Resolution::default(); members.len()];
    let mut taken = vec![false; files.len()];
    for (member, resolution) in members.iter_mut().zip(&mut resolutions) {
        let is_own = |&index: &usize| !taken[index] && files[index].signature.id == member.mark.id;
        if let Some(index) = (0..files.len()).find(is_own) {
            if holds(&mut files[index], &member.mark)? {
                (resolution.file, taken[index]) = (Some(index), true);
            }
            resolution.is_truncated = resolution.file.is_none();
        } else if let Some(content) = &mut member.content {
            let head = content.bytes(0, PRINT_LEN)?;
            resolution.is_truncated = !member.mark.fits(&head, content)?;
            if !resolution.is_truncated {
                member.mark.set_head(&head);
            }
        }
    }
    Ok(resolutions)
}

fn holds(file: &mut Candidate, mark: &Bookmark) -> io::Result<bool> {
    let is_unpacked = file.packed_size() == Some(mark.packed_size) && mark.starts(&file.head);
    Ok(is_unpacked || mark.fits(&file.head, &mut file.content)?)
}

/// Whether another file has taken over the member's text.
fn goes_on_in(member: &mut Member, is_truncated: bool, file: &mut Candidate) -> io::Result<bool> {
    let mark = &member.mark;
    // Little text is weak evidence: the next run may well open with the same lines.
    let is_short = mark.cursor.offset < PRINT_LEN as u64 && mark.packed_size == 0;
    if file.is_live && (is_short || is_truncated || mark.settled) || !holds(file, mark)? {
        return Ok(false);
    }
    match member.content.as_mut().filter(|_| !is_truncated) {
        Some(content) => file.begins_with(content, &[]),
        None => Ok(!(is_short && mark.settled) || file.content.len()? == mark.cursor.offset),
    }
}

/// We may have read on between the copying and the truncation. Nothing of the copy is then new.
fn take_short_copy(mark: &mut Bookmark, file: &mut Candidate) -> io::Result<bool> {
    let is_short_copy = !file.is_live
        && !mark.settled
        && file.signature.id != mark.id
        && file.metadata.modified()?
            <= UNIX_EPOCH + Duration::from_micros(mark.read_at.unsigned_abs())
        && mark.could_have_started(&file.head)
        && file.content.len()? < mark.cursor.offset.max(mark.head_len.into());
    if is_short_copy && file.content.len()? < mark.cursor.offset {
        mark.move_to_end(&mut file.content)?;
    }
    Ok(is_short_copy)
}
