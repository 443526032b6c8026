//! A log's files as last scanned, and the cheap check of whether they still are so.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use rustix::process::{Resource, getrlimit};

use super::candidates;
use super::content::{Content, Signature};
use super::listing::Listings;
use super::mark::{Bookmark, MANY_MARKS};
use super::member::{Member, Owners};
use super::pattern::Part;
use super::reader::Buffers;
use super::scan::{DeferredFile, Scan};

/// What the logs of one thread share.
pub struct Workspace {
    pub(super) buffers: Buffers,
    pub(super) listings: Listings,
    pub(super) owners: Owners,
    /// Has a clone for each file that is kept open.
    descriptors: Arc<()>,
    pub(super) descriptor_limit: usize,
}

impl Default for Workspace {
    fn default() -> Self {
        let limit = getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok());
        let (buffers, listings, owners, descriptors) = Default::default();
        let descriptor_limit = limit.unwrap_or(usize::MAX);
        Self { buffers, listings, owners, descriptors, descriptor_limit }
    }
}

/// Where a log is read from. The last two are for the length of a run.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Start {
    #[default]
    Checkpoint,
    Beginning,
    End,
}

#[derive(Default)]
pub(super) struct Tracked {
    live: PathBuf,
    /// With none, every file is asked for.
    patterns: Vec<Arc<Part>>,
    pub start: Start,
    /// Oldest first.
    pub members: Vec<Member>,
    /// Files dated before this day are done with, and need no marks.
    pub horizon: u32,
    /// Keeps other logs from taking those.
    done_with: Vec<Arc<Path>>,
    /// Files that were asked for and cannot be read.
    pub problems: Vec<String>,
    /// The names and inodes at the last scan. None calls for another.
    family: Option<Vec<(PathBuf, u64)>>,
    deferred: Vec<DeferredFile>,
    spare: Vec<Content>,
    has_scanned: bool,
    is_first: bool,
}

impl Tracked {
    pub fn new(live: PathBuf, patterns: Vec<Arc<Part>>, start: Start) -> Self {
        Self { live, patterns, start, is_first: true, ..Self::default() }
    }

    /// Goes back to stored marks. Files that are open stay so, since they may have no name by now.
    pub fn load(&mut self, horizon: u32, mut marks: Vec<Bookmark>) {
        if self.start != Start::Checkpoint && !self.has_scanned {
            marks.clear();
        } else if !marks.is_empty() {
            self.horizon = horizon;
        }
        if marks.is_empty() && self.has_scanned {
            // The first commit failed. What the first scan passed over must stay so.
            marks.extend(self.members.iter().filter_map(|member| member.start));
        }
        self.is_first = marks.is_empty() && !self.has_scanned;
        let mut old = std::mem::take(&mut self.members);
        for mark in marks {
            let same = old.iter().position(|member| member.mark.id == mark.id);
            let mut member = same.map_or_else(|| Member::new(mark), |index| old.remove(index));
            (member.mark, member.finished) = (mark, None);
            self.members.push(member);
        }
        self.spare.extend(old.into_iter().filter_map(|member| member.content));
        self.doubt();
    }

    pub fn doubt(&mut self) {
        self.family = None;
    }

    /// Notes how each has grown, too.
    pub fn are_as_scanned(&mut self, workspace: &mut Workspace) -> io::Result<bool> {
        if self.family.is_none() || !self.are_in_place()? {
            return Ok(false);
        }
        let has_changed = |deferred: &DeferredFile| match &deferred.owner {
            Some(owner) => owner.strong_count() == 0,
            None => signature_at(&deferred.path) != deferred.signature,
        };
        Ok(!self.deferred.iter().any(has_changed)
            && Some(workspace.listings.family(&self.live)?) == self.family)
    }

    /// Newest first: once a file is seen to have begun, all that was written before is seen too.
    fn are_in_place(&mut self) -> io::Result<bool> {
        for member in self.members.iter_mut().rev() {
            if !member.is_in_place()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Says whether the files kept still for it.
    pub fn scan(&mut self, workspace: &mut Workspace) -> io::Result<bool> {
        self.doubt();
        let found =
            candidates::open(&self.live, &self.members, self.horizon, &mut workspace.listings)?;
        let Some(found) = found else { return Ok(false) };
        let is_asked_for = |path: &Path| {
            let name = path.file_name().unwrap_or_default();
            self.patterns.is_empty() || self.patterns.iter().any(|part| part.matches(name))
        };
        let (live, is_first, from_end) =
            (&*self.live, self.is_first, self.start == Start::End && self.is_first);
        let owners = &mut workspace.owners;
        let scan = Scan { live, is_asked_for: &is_asked_for, is_first, from_end, owners };
        let Some(deferred) = scan.run(&mut self.members, found.files, &mut self.spare)? else {
            return Ok(false);
        };
        self.deferred = deferred;
        let done_with = found.done_with.iter().filter_map(|path| signature_at(path));
        self.done_with = done_with.map(|file| workspace.owners.take(&file, live)).collect();
        self.problems.clear();
        for (path, error) in found.forbidden {
            if is_asked_for(&path) {
                self.problems.push(format!("cannot read {}: {error}", path.display()));
            }
            self.deferred.push(DeferredFile { signature: signature_at(&path), path, owner: None });
        }
        (self.family, self.is_first, self.has_scanned) = (Some(found.family), false, true);
        self.are_in_place()
    }

    /// Keeps the checkpoint small: of many dated files, the oldest that have been read give way to
    /// the horizon. Says whether any did.
    pub fn fold(&mut self) -> bool {
        let is_done = |member: &&Member| member.mark.settled && !member.mark.loss_follows;
        if self.members.iter().filter(is_done).count() < MANY_MARKS {
            return false;
        }
        let mut dates =
            Vec::from_iter(self.members.iter().filter(is_done).filter_map(Member::date));
        dates.sort_unstable();
        let Some(&oldest_kept) = dates.iter().nth_back(MANY_MARKS / 2) else { return false };
        let undone = self.members.iter().filter(|member| !is_done(member)).filter_map(Member::date);
        let horizon = undone.fold(oldest_kept, u32::min);
        let (is_old, count) =
            (|it: &mut Member| it.date().is_some_and(|date| date < horizon), self.members.len());
        self.done_with.extend(self.members.extract_if(.., is_old).filter_map(|old| old.owner));
        self.horizon = self.horizon.max(horizon);
        self.members.len() < count
    }

    /// Where its files are, and would be.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let family = self.family.iter().flatten().map(|(path, _)| &**path);
        family.chain(self.members.iter().filter_map(|member| member.path.as_deref()))
    }

    /// Closes the files that nothing more is expected of, and those past half of the process's limit.
    pub fn spare_descriptors(&mut self, workspace: &Workspace) {
        for member in self.members.iter_mut().filter(|member| member.path.is_some()) {
            let has_room =
                Arc::strong_count(&workspace.descriptors) <= workspace.descriptor_limit / 2;
            let is_done = member.mark.settled && member.is_finished();
            if is_done || member.content.is_none() || member.permit.is_none() && !has_room {
                (member.content, member.permit) = (None, None);
            } else {
                member.permit.get_or_insert_with(|| workspace.descriptors.clone());
            }
        }
    }
}

fn signature_at(path: &Path) -> Option<Signature> {
    fs::metadata(path).ok().as_ref().map(Signature::of)
}
