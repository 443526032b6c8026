//! Tells what was found, as events. They are no lines, so they never pass for the command's output.
//!
//! Paths within the repository, subjects and patches are content.

use std::io;
use std::path::Path;
use std::time::Instant;

use tailspool_common::{counted, shorten};
use tailspool_intake::{Event, EventSource};
use tailspool_journal::Level;
use tailspool_parse::events::{self, GIT, GitChange, GitCommit, GitIncomplete, GitState, Subject};

use crate::changes::Change;
use crate::limits::{MAX_FILE_PATCH_BYTES, MAX_PATCH_BYTES, Shortfall, Shortfalls, TIMEOUT};
use crate::repository::{Head, Repository};

const MAX_SUBJECT_BYTES: usize = 300;

#[derive(Clone)]
pub(crate) struct Reporter(pub EventSource);

impl Reporter {
    pub fn started(&self, repository: &Repository, head: &Head) {
        let event = events::Event::GitStarted(state(repository, head));
        self.0.record(event_of(&event, Level::Info, ""));
    }

    pub fn finished(&self, repository: &Repository, head: &Head, commits: usize, files: usize) {
        let event = events::Event::GitFinished(state(repository, head));
        let (commits, files) = (counted(commits as u64, "commit"), counted(files as u64, "file"));
        self.0.record(event_of(&event, Level::Info, &format!("{commits}, {files} changed")));
    }

    pub fn commit(&self, id: &str, subject: &str) {
        // A secret that was cut would no longer be known.
        let mut subject = self.0.rules().mask_str(subject);
        shorten(&mut subject, MAX_SUBJECT_BYTES);
        let event = events::Event::GitCommit(GitCommit { id: Some(id.into()) });
        self.0.record_content(event_of(&event, Level::Info, &subject));
    }

    /// The patches go first, so that the end of a log shows the list.
    pub fn changes(&self, changes: &[Change], shortfalls: &mut Shortfalls, deadline: Instant) {
        let counts = Vec::from_iter(changes.iter().map(|change| change.count(deadline)));
        let mut room = MAX_PATCH_BYTES;
        for (change, counts) in changes.iter().zip(&counts) {
            let Some((added, removed)) = counts else {
                let has_lines = !change.is_binary() && !change.is_repository();
                shortfalls.add(Shortfall::Uncounted, has_lines.into());
                continue;
            };
            // Never a part of one, so that what there is applies. A line takes two bytes at least.
            let limit = room.min(MAX_FILE_PATCH_BYTES);
            let may_fit = 2 * (added + removed) < limit as u64 && Instant::now() < deadline;
            let patch = may_fit.then(|| change.patch(self.0.rules(), deadline)).flatten();
            let Some(patch) = patch.filter(|patch| patch.len() <= limit) else {
                shortfalls.add(Shortfall::Patch, 1);
                continue;
            };
            room -= patch.len();
            let text = patch.strip_suffix('\n').unwrap_or(&patch);
            // A change to a secret alone leaves only a heading, which would spoil the next file's patch.
            if text.contains('\n') {
                self.0.record_content(event_of(&events::Event::GitPatch, Level::Info, text));
            }
        }
        for (change, counts) in changes.iter().zip(counts) {
            let event = events::Event::GitChange(GitChange {
                path: Some(text_of(&change.path)),
                status: Some(change.status().into()),
                from: change.from.as_deref().map(text_of),
                added: counts.map(|(added, _)| added),
                removed: counts.map(|(_, removed)| removed),
                binary: change.is_binary().then_some(true),
            });
            self.0.record_content(event_of(&event, Level::Info, ""));
        }
    }

    pub fn incomplete(&self, cause: &str, text: &str) {
        let event = events::Event::GitIncomplete(GitIncomplete { cause: Some(cause.into()) });
        self.0.record(event_of(&event, Level::Warn, text));
    }

    /// `what` is what could not be read. Returns the event's text, masked.
    pub fn failed(&self, what: &str, error: &io::Error) -> String {
        let (cause, why) = match error.kind() {
            io::ErrorKind::TimedOut => ("timeout", format!("it took over {}s", TIMEOUT.as_secs())),
            _ => ("unreadable", error.to_string()),
        };
        let text = format!("cannot read {what}: {why}");
        self.incomplete(cause, &text);
        self.0.rules().mask_str(&text)
    }
}

fn event_of(event: &events::Event, level: Level, text: &str) -> Event {
    Event::new(GIT, event, &Subject::default(), level, text)
}

fn state(repository: &Repository, head: &Head) -> GitState {
    GitState {
        repo: Some(text_of(&repository.root)),
        remote: repository.remote.clone(),
        branch: head.branch.clone(),
        head: head.commit.clone(),
    }
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into()
}
