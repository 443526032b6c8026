//! The commits that a run made, as against those that it only checked out or pulled.

use std::collections::HashSet;
use std::io;
use std::time::{Instant, UNIX_EPOCH};

use crate::limits::MAX_COMMITS;
use crate::objects::Objects;
use crate::repository::{Head, Repository, is_object_id};
use crate::start::RunStart;

/// The oldest first, and one more than the limit if there are more. Those that no branch and no HEAD
/// leads to any longer, such as one that was amended, are left out.
pub(crate) fn made(
    repository: &Repository,
    start: &RunStart,
    [before, after]: [&Head; 2],
    deadline: Instant,
) -> io::Result<Vec<String>> {
    let list = |args: Vec<String>| {
        let limit = format!("--max-count={}", 4 * MAX_COMMITS);
        let args = [vec!["rev-list".into(), limit], args, vec!["--".into()]].concat();
        let ids = repository.ask(&args, deadline)?;
        io::Result::Ok(Vec::from_iter(ids.lines().filter(|id| is_object_id(id)).map(String::from)))
    };
    let mut latest_first = match (start.head_moves(), &after.commit) {
        (Some(moves), _) => {
            let mut seen = HashSet::new();
            let made = moves.into_iter().rev().filter(|it| makes_commit(&it.message));
            let ids = made.filter_map(|it| it.to).filter(|id| seen.insert(id.clone()));
            let mut ids = Vec::from_iter(ids.take(4 * MAX_COMMITS));
            if !ids.is_empty() {
                let others = ["--not", "--branches", "--remotes"].map(String::from);
                let lost = list(ids.iter().chain(&others).chain(&after.commit).cloned().collect())?;
                ids.retain(|id| !lost.contains(id));
            }
            ids
        }
        // Without a reflog, their dates must tell.
        (None, Some(head)) => {
            let since = start.time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
            let mut args = vec![format!("--max-age={since}"), head.clone()];
            args.extend(before.commit.iter().map(|id| format!("^{id}")));
            list(args)?
        }
        (None, None) => Vec::new(),
    };
    latest_first.truncate(MAX_COMMITS + 1);
    latest_first.reverse();
    Ok(latest_first)
}

/// The first line of its message. `git log` would check signatures, with a program of the config's.
pub(crate) fn subject(objects: &mut Objects<'_>, id: &str) -> io::Result<String> {
    let commit = objects.read(id)?;
    let commit = String::from_utf8_lossy(commit.bytes().unwrap_or_default());
    let (_, message) = commit.split_once("\n\n").unwrap_or_default();
    Ok(message.trim_start().lines().next().unwrap_or_default().into())
}

/// By a reflog's message, such as `commit (amend): …` or `pull: Fast-forward`.
pub(crate) fn makes_commit(message: &str) -> bool {
    let (action, detail) = message.split_once(": ").unwrap_or((message, ""));
    let is_step = |step| action.ends_with(&format!("({step})"));
    match action.split(' ').next() {
        Some("commit") => true,
        Some("merge" | "pull" | "rebase" | "cherry-pick" | "revert" | "am") => {
            let only_moves = ["start", "finish", "abort", "reset"].into_iter().any(is_step);
            let is_fast_forward = detail.to_ascii_lowercase().starts_with("fast-forward");
            !(only_moves || is_fast_forward || detail.is_empty())
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_head_is_not_making_a_commit() {
        for (message, makes) in [
            ("commit (initial): Start", true),
            ("commit: Fast-forward the tape", true),
            ("merge side: Merge made by the 'ort' strategy.", true),
            ("pull --rebase (pick): Mend it", true),
            ("pull --rebase (start): checkout 1a2b3c", false),
            ("rebase (finish): returning to refs/heads/main", false),
            ("pull origin main: Fast-forward", false),
            ("am --abort", false),
            ("checkout: moving from main to side", false),
            ("reset: moving to HEAD~", false),
            ("", false),
        ] {
            assert_eq!(makes_commit(message), makes, "{message}");
        }
    }
}
