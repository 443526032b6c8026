//! What runs did to their repositories, from the events that `run` records of it.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use tailspool_common::shorten;
use tailspool_journal::Record;
use tailspool_parse::events::{Event, GIT, GitChange, GitState};

use crate::quote::{brief, readable};

/// Of each list. One run records fewer.
const MAX_HELD: usize = 4096;
const MAX_INCOMPLETE: usize = 8;
const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 200;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct GitSummary {
    /// The root of the working tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<String>,
    /// The latest known branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The branch at the start of the run, if it was different.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch_before: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_before: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_after: Option<String>,
    /// The commits, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<Commit>,
    /// The changed files, sorted by path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<ChangedFile>,
    /// The lines added by all changes, including those that are not listed.
    pub added: u64,
    pub removed: u64,
    /// Why the list of changes is incomplete, if it is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub incomplete: Vec<String>,
    pub seq: u64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Commit {
    pub id: String,
    pub subject: String,
    pub seq: u64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ChangedFile {
    /// The path, relative to the repository's root.
    pub path: String,
    /// `added`, `modified`, `deleted` or `renamed`.
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// 0 where lines were not counted.
    pub added: u64,
    pub removed: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub binary: bool,
    pub seq: u64,
}

#[derive(Clone, Default)]
pub(crate) struct GitActivity {
    first_seq: Option<u64>,
    before: GitState,
    /// The latest that is known.
    after: GitState,
    /// The repository was read at the start, and not yet at the end.
    is_open: bool,
    commits: Vec<Commit>,
    /// By repository and path.
    changes: BTreeMap<(String, String), ChangedFile>,
    added: u64,
    removed: u64,
    incomplete: Vec<String>,
}

impl GitActivity {
    /// False if the event is none of its business.
    pub fn take(&mut self, seq: u64, event: Option<&Event>, record: &Record<'_>) -> bool {
        match event.filter(|_| record.source == GIT) {
            Some(Event::GitStarted(state)) => {
                self.before = state.clone();
                self.after = GitState { head: None, ..state.clone() };
                self.is_open = true;
            }
            Some(Event::GitFinished(state)) => {
                self.after = state.clone();
                self.is_open = false;
            }
            Some(Event::GitCommit(commit)) => {
                let id = brief(commit.id.as_deref().unwrap_or_default(), MAX_NAME_BYTES);
                self.add_commit(Commit { id, subject: readable(record.text), seq });
            }
            Some(Event::GitChange(change)) => self.take_change(seq, change.clone()),
            Some(Event::GitIncomplete(_)) => self.add_incomplete(readable(record.text)),
            _ => return false,
        }
        self.first_seq.get_or_insert(seq);
        true
    }

    /// No more of its run is to come.
    pub fn close(&mut self) {
        if std::mem::take(&mut self.is_open) && self.incomplete.is_empty() {
            self.add_incomplete("the recording ended before the changes were read".into());
        }
    }

    pub fn is_partial(&self) -> bool {
        !self.incomplete.is_empty()
    }

    pub fn summary(self) -> Option<GitSummary> {
        let Self { before, after, .. } = self;
        let repo = after.repo.as_deref().unwrap_or_default();
        // Of runs that were added up, those in other repositories give whole paths.
        let changes = self.changes.into_iter().map(|((its_repo, path), change)| {
            let is_here = its_repo == repo || its_repo.is_empty();
            ChangedFile {
                path: if is_here { path } else { format!("{its_repo}/{path}") },
                ..change
            }
        });
        let changes = changes.collect();
        Some(GitSummary {
            seq: self.first_seq?,
            branch_before: before.branch.filter(|branch| Some(branch) != after.branch.as_ref()),
            head_before: before.head,
            repo: after.repo,
            remote: after.remote,
            branch: after.branch,
            head_after: after.head,
            commits: self.commits,
            changes,
            added: self.added,
            removed: self.removed,
            incomplete: self.incomplete,
        })
    }

    fn take_change(&mut self, seq: u64, change: GitChange) {
        let mut path = change.path.unwrap_or_default();
        shorten(&mut path, MAX_PATH_BYTES);
        let file = ChangedFile {
            path: String::new(),
            status: brief(change.status.as_deref().unwrap_or_default(), MAX_NAME_BYTES),
            from: change.from,
            added: change.added.unwrap_or(0),
            removed: change.removed.unwrap_or(0),
            binary: change.binary == Some(true),
            seq,
        };
        self.add_lines(file.added, file.removed);
        self.add_change((self.after.repo.clone().unwrap_or_default(), path), file);
    }

    fn add_lines(&mut self, added: u64, removed: u64) {
        self.added = self.added.saturating_add(added);
        self.removed = self.removed.saturating_add(removed);
    }

    fn add_change(&mut self, key: (String, String), later: ChangedFile) {
        if let Some(file) = self.changes.get_mut(&key) {
            file.added = file.added.saturating_add(later.added);
            file.removed = file.removed.saturating_add(later.removed);
            file.binary |= later.binary;
            if later.status != "modified" {
                file.status = later.status;
                file.from = later.from;
            }
        } else if self.changes.len() < MAX_HELD {
            self.changes.insert(key, later);
        } else {
            self.add_incomplete("too many files changed to list them all".into());
        }
    }

    fn add_commit(&mut self, commit: Commit) {
        if self.commits.len() < MAX_HELD {
            self.commits.push(commit);
        } else {
            self.add_incomplete("too many commits to list them all".into());
        }
    }

    fn add_incomplete(&mut self, why: String) {
        if self.incomplete.len() < MAX_INCOMPLETE && !self.incomplete.contains(&why) {
            self.incomplete.push(why);
        }
    }
}

/// The lists are those of both. The repository and the branch are the later one's, if it has any.
impl AddAssign for GitActivity {
    fn add_assign(&mut self, later: Self) {
        if later.after.repo.is_some() {
            if later.after.repo != self.after.repo {
                self.before = later.before;
            }
            self.after = later.after;
        }
        self.first_seq = self.first_seq.or(later.first_seq);
        self.is_open = later.is_open;
        self.add_lines(later.added, later.removed);
        later.commits.into_iter().for_each(|commit| self.add_commit(commit));
        later.changes.into_iter().for_each(|(key, change)| self.add_change(key, change));
        later.incomplete.into_iter().for_each(|why| self.add_incomplete(why));
    }
}

impl GitSummary {
    /// Keeps the last commits and the largest changes. Returns how many of each it left out, by their
    /// names in `omitted`.
    pub(crate) fn keep(&mut self, items: usize) -> [(&'static str, u64); 2] {
        let commits = self.commits.drain(..self.commits.len().saturating_sub(items)).count();
        let changes = self.changes.len().saturating_sub(2 * items);
        if changes > 0 {
            self.changes.sort_by_key(|it| std::cmp::Reverse(it.added.saturating_add(it.removed)));
            self.changes.truncate(2 * items);
            self.changes.sort_by(|a, b| a.path.cmp(&b.path));
        }
        self.incomplete.truncate(items.max(1));
        [("commits", commits as u64), ("changes", changes as u64)]
    }

    /// The texts that may be shortened to fit a budget.
    pub(crate) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let names = [&mut self.repo, &mut self.remote, &mut self.branch, &mut self.branch_before];
        let paths = self.changes.iter_mut().flat_map(|it| it.from.iter_mut().chain([&mut it.path]));
        let subjects = self.commits.iter_mut().map(|commit| &mut commit.subject);
        names.into_iter().flatten().chain(paths).chain(subjects).chain(&mut self.incomplete)
    }
}
