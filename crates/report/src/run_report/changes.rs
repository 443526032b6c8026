//! What a run changed, file by file: the repository's patch, or without that the agent's own edits.

use std::collections::BTreeMap;

use tailspool_analysis::Summary;
use tailspool_common::{counted, grouped};

use super::entry::{Body, Edit, Entry};
use super::window::size_of_lines;

/// Of each kind. A run's patch is much smaller.
const MAX_BYTES: usize = 8 << 20;
const MAX_FILES: usize = 4096;

#[derive(Default)]
pub(super) struct Diffs {
    patches: ByFile,
    edits: ByFile,
}

#[derive(Default)]
struct ByFile {
    files: BTreeMap<String, FileChange>,
    bytes: usize,
    /// Edits of files for which there was no room.
    omitted: u64,
}

#[derive(Default)]
pub(super) struct FileChange {
    pub path: String,
    /// `new`, `deleted`, `renamed` or `binary`, if it is.
    pub status: Option<&'static str>,
    /// The path before it was renamed.
    pub from: Option<String>,
    pub added: u64,
    pub removed: u64,
    /// As in an [`Edit`].
    pub lines: Vec<String>,
}

pub(super) struct Changes {
    pub files: Vec<FileChange>,
    /// Files that are not among them.
    pub omitted: u64,
    pub added: u64,
    pub removed: u64,
    /// They are the agent's edits, one after another, and may not be all that changed.
    pub are_edits: bool,
}

impl Diffs {
    pub fn take(&mut self, entry: &Entry) {
        let calls = entry.calls().iter().filter(|call| !call.has_failed());
        calls.flat_map(|call| &call.edits).for_each(|edit| self.edits.add(edit));
        match &entry.body {
            Body::Patch(patch) => self.patches.add(patch),
            Body::LoneEdit(edit) => self.edits.add(edit),
            _ => {}
        }
    }

    pub fn into_changes(mut self, summary: &Summary) -> Changes {
        // A repository that was not read at the end says nothing of changes.
        let is_read = |git: &&tailspool_analysis::GitSummary| {
            !git.changes.is_empty() || git.head_after.is_some() && git.incomplete.is_empty()
        };
        let Some(git) = summary.git.as_ref().filter(is_read) else {
            let files = Vec::from_iter(self.edits.files.into_values());
            let added = files.iter().map(|file| file.added).sum();
            let removed = files.iter().map(|file| file.removed).sum();
            return Changes { files, omitted: self.edits.omitted, added, removed, are_edits: true };
        };
        let listed = git.changes.iter().map(|file| FileChange {
            path: file.path.clone(),
            status: match &*file.status {
                "added" => Some("new"),
                "deleted" => Some("deleted"),
                "renamed" => Some("renamed"),
                _ => file.binary.then_some("binary"),
            },
            from: file.from.clone(),
            added: file.added,
            removed: file.removed,
            lines: self.patches.remove(&file.path),
        });
        let mut files = Vec::from_iter(listed);
        let omitted = summary.omitted.get("changes").copied().unwrap_or(0);
        if omitted == 0 {
            files.extend(self.patches.files.into_values());
        }
        Changes { files, omitted, added: git.added, removed: git.removed, are_edits: false }
    }
}

impl ByFile {
    fn add(&mut self, edit: &Edit) {
        if self.files.len() == MAX_FILES && !self.files.contains_key(&edit.path) {
            self.omitted += 1;
            return;
        }
        let file = self.files.entry(edit.path.clone()).or_default();
        file.path.clone_from(&edit.path);
        let marked = |mark| edit.lines.iter().filter(|line| line.starts_with(mark)).count() as u64;
        file.added += marked('+');
        file.removed += marked('-');
        self.bytes += size_of_lines(&edit.lines);
        if self.bytes > MAX_BYTES {
            let note = "… later edits are only in the conversation";
            file.lines.extend((file.lines.last().is_none_or(|it| it != note)).then(|| note.into()));
        } else if !edit.lines.is_empty() {
            file.lines.extend((!file.lines.is_empty()).then(|| "…".into()));
            file.lines.extend_from_slice(&edit.lines);
        }
    }

    /// A change in another working tree has its whole path, and its patch the one within that tree.
    fn remove(&mut self, path: &str) -> Vec<String> {
        let within = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
        let mut paths = [path].into_iter().chain(within.filter(|_| path.starts_with('/')));
        paths.find_map(|path| self.files.remove(path)).unwrap_or_default().lines
    }
}

impl Changes {
    pub fn count(&self) -> String {
        counted(self.files.len() as u64 + self.omitted, "file")
    }

    /// `+4 -2`.
    pub fn lines(&self) -> String {
        format!("+{} -{}", grouped(self.added), grouped(self.removed))
    }
}
