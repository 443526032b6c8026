//! The words of a summary's part on the repository.

use tailspool_analysis::{ChangedFile, GitSummary};
use tailspool_common::{counted, grouped};

/// `/work/shop, on main, 1a2b3c4..5d6e7f8`.
pub(crate) fn place(git: &GitSummary) -> Option<String> {
    let mut words = vec![git.repo.clone()?];
    let branch = git.branch.as_deref().unwrap_or("a detached HEAD");
    words.push(match &git.branch_before {
        Some(before) => format!("from {before} to {branch}"),
        None => format!("on {branch}"),
    });
    words.extend(match (&git.head_before, &git.head_after) {
        (Some(before), Some(after)) if before != after => Some(format!("{before:.7}..{after:.7}")),
        (before, after) => after.as_ref().or(before.as_ref()).map(|head| format!("at {head:.7}")),
    });
    Some(words.join(", "))
}

pub(crate) fn commits(git: &GitSummary) -> impl Iterator<Item = (u64, String)> {
    git.commits.iter().map(|commit| (commit.seq, format!("{:.7} {}", commit.id, commit.subject)))
}

pub(crate) fn changes_title(git: &GitSummary, omitted: u64) -> String {
    let files = counted(omitted.saturating_add(git.changes.len() as u64), "file");
    format!("Changes ({files}, +{} -{})", grouped(git.added), grouped(git.removed))
}

pub(crate) fn changes(git: &GitSummary) -> impl Iterator<Item = (u64, String)> {
    git.changes.iter().map(|file| (file.seq, describe(file)))
}

fn describe(file: &ChangedFile) -> String {
    let mut notes = Vec::from_iter(match (&*file.status, &file.from) {
        (_, Some(from)) => Some(format!("was {from}")),
        ("added", _) => Some("new".into()),
        ("deleted", _) => Some("deleted".into()),
        _ => None,
    });
    notes.extend(file.binary.then(|| "binary".into()));
    let mut text = file.path.clone();
    if file.added > 0 || file.removed > 0 {
        text += &format!(" +{} -{}", grouped(file.added), grouped(file.removed));
    }
    if !notes.is_empty() {
        text += &format!(" ({})", notes.join(", "));
    }
    text
}
