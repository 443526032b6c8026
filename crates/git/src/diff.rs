//! From two versions of a file to counts of lines and a patch, and from two files to a rename. No I/O.

use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use similar::{Algorithm, DiffOp, TextDiff, capture_diff_slices_deadline};
use tailspool_common::key_of;
use tailspool_mask::Rules;

use crate::changes::Change;
use crate::limits::MAX_LINES;
use crate::worktree::{FileKind, Version};

const NO_NEWLINE: &str = "\n\\ No newline at end of file\n";

impl Change {
    pub fn status(&self) -> &'static str {
        match (&self.old, &self.new, &self.from) {
            (None, ..) => "added",
            (_, None, _) => "deleted",
            (.., Some(_)) => "renamed",
            _ => "modified",
        }
    }

    pub fn is_binary(&self) -> bool {
        self.old.iter().chain(&self.new).any(|version| version.content.is_binary())
    }

    pub fn is_repository(&self) -> bool {
        self.old.iter().chain(&self.new).any(|version| version.kind == FileKind::Repository)
    }

    /// How many lines were added, and how many removed. None unless both versions are text at hand.
    pub fn count(&self, deadline: Instant) -> Option<(u64, u64)> {
        let (old, new) = (lines(text(&self.old)?), lines(text(&self.new)?));
        // A line that only one side has needs no search, which makes a rewrite quick.
        let (old_shared, new_shared) = (shared(&old, &new), shared(&new, &old));
        let steps = capture_diff_slices_deadline(
            Algorithm::Myers,
            &old_shared,
            &new_shared,
            Some(deadline),
        );
        let kept = steps.iter().filter(|step| matches!(step, DiffOp::Equal { .. }));
        let kept: usize = kept.map(|step| step.old_range().len()).sum();
        (Instant::now() < deadline).then(|| ((new.len() - kept) as u64, (old.len() - kept) as u64))
    }

    /// In Git's format. Each version is masked whole before they are compared, since a hunk may hold
    /// the middle of a private key and not the line that gives it away.
    pub fn patch(&self, rules: &Rules, deadline: Instant) -> Option<String> {
        let masked = |version| Some(rules.mask_str(&String::from_utf8_lossy(text(version)?)));
        let (old, new) = (masked(&self.old)?, masked(&self.new)?);
        let [old, new] = [&old, &new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let old_path = self.from.as_ref().unwrap_or(&self.path);
        let (old_name, new_name) = (quoted("a/", old_path), quoted("b/", &self.path));

        let mut patch = format!("diff --git {old_name} {new_name}\n");
        patch += &match [&self.old, &self.new].map(|it| it.as_ref().map(|it| it.kind.mode())) {
            [None, Some(mode)] => format!("new file mode {mode}\n"),
            [Some(mode), None] => format!("deleted file mode {mode}\n"),
            [Some(old), Some(new)] if old != new => format!("old mode {old}\nnew mode {new}\n"),
            _ => String::new(),
        };
        if self.from.is_some() {
            let (from, to) = (quoted("", old_path), quoted("", &self.path));
            patch += &format!("rename from {from}\nrename to {to}\n");
        }
        let diff = TextDiff::configure().deadline(deadline).diff_slices(&old, &new);
        let old_name = if self.old.is_some() { &old_name } else { "/dev/null" };
        let new_name = if self.new.is_some() { &new_name } else { "/dev/null" };
        for (index, hunk) in diff.unified_diff().iter_hunks().enumerate() {
            if index == 0 {
                patch += &format!("--- {old_name}\n+++ {new_name}\n");
            }
            patch += &format!("{}\n", hunk.header());
            // The library's own printing takes a last carriage return for a newline.
            for line in hunk.iter_changes() {
                let end = if line.value().ends_with('\n') { "" } else { NO_NEWLINE };
                patch += &format!("{}{}{end}", line.tag(), line.value());
            }
        }
        Some(patch)
    }
}

/// Joins each deleted file to the new one that is most like it, if they share half of their lines.
pub(crate) fn find_renames(changes: &mut Vec<Change>, deadline: Instant) {
    let keys = |version: &Option<Version>, other: &Option<Version>| {
        let content = &version.as_ref().filter(|_| other.is_none())?.content;
        let bytes = content.bytes().filter(|bytes| !bytes.is_empty())?;
        let mut keys = match text(version) {
            Some(text) => Vec::from_iter(lines(text).into_iter().map(key_of)),
            None => vec![key_of(bytes)],
        };
        keys.sort_unstable();
        keys.dedup();
        keys.shrink_to_fit();
        Some(keys)
    };
    let mut added = Vec::from_iter(changes.iter().map(|it| keys(&it.new, &it.old)));
    for at in 0..changes.len() {
        let old = keys(&changes[at].old, &changes[at].new);
        let Some(old) = old.filter(|_| Instant::now() < deadline) else { continue };
        let likeness = added.iter().enumerate().filter_map(|(to, new)| {
            let new = new.as_ref()?;
            let common = new.iter().filter(|key| old.binary_search(key).is_ok()).count();
            let has_same_name = changes[to].path.file_name() == changes[at].path.file_name();
            Some((common * 100 / old.len().max(new.len()), has_same_name, to))
        });
        if let Some((50.., _, to)) = likeness.max() {
            added[to] = None;
            changes[to].old = changes[at].old.take();
            changes[to].from = Some(changes[at].path.clone());
        }
    }
    changes.retain(|change| change.old.is_some() || change.new.is_some());
}

/// A file that is not there is empty.
fn text(version: &Option<Version>) -> Option<&[u8]> {
    let Some(Version { content, .. }) = version else { return Some(&[]) };
    let is_short = |bytes: &&[u8]| memchr::memchr_iter(b'\n', bytes).count() <= MAX_LINES;
    content.bytes().filter(|_| !content.is_binary()).filter(is_short)
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

fn shared<'a>(lines: &[&'a [u8]], others: &[&[u8]]) -> Vec<&'a [u8]> {
    let others: HashSet<_> = others.iter().copied().collect();
    lines.iter().copied().filter(|line| others.contains(line)).collect()
}

/// As Git writes a name that would break its line.
fn quoted(prefix: &str, path: &Path) -> String {
    let name = format!("{prefix}{}", path.display());
    let is_special = |c: char| c.is_ascii_control() || matches!(c, '"' | '\\');
    if !name.contains(is_special) {
        return name;
    }
    let escaped = |c| if is_special(c) { format!("\\{:03o}", c as u32) } else { c.into() };
    format!("\"{}\"", String::from_iter(name.chars().map(escaped)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::TIMEOUT;
    use crate::worktree::Content;

    fn change(path: &str, old: Option<&str>, new: Option<&str>) -> Change {
        let version =
            |text: &str| Version { kind: FileKind::Regular, content: Content::Bytes(text.into()) };
        Change { path: path.into(), from: None, old: old.map(version), new: new.map(version) }
    }

    #[test]
    fn lines_are_counted_as_git_counts_them() {
        for (old, new, counts) in [
            ("a\nb\nc\n", "a\nx\ny\nc\n", Some((2, 1))),
            ("a\nb\n", "b\na\n", Some((1, 1))),
            ("a", "a\n", Some((1, 1))),
            ("a\rb\n", "", Some((0, 1))),
            ("a\n", "\0", None),
        ] {
            let counted = change("f", Some(old), Some(new)).count(Instant::now() + TIMEOUT);
            assert_eq!(counted, counts, "{old:?} {new:?}");
        }
    }

    #[test]
    fn a_last_carriage_return_ends_no_line() {
        let patch =
            change("f", Some("a\r"), Some("b\n")).patch(&Rules::none(), Instant::now() + TIMEOUT);
        let hunk = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\r\n\\ No newline at end of file\n+b\n";
        assert_eq!(patch.unwrap(), format!("diff --git a/f b/f\n{hunk}"));
    }

    #[test]
    fn a_deleted_file_goes_to_the_likest_new_one() {
        let mut changes = vec![
            change("old", Some("a\nb\nc\nd\n"), None),
            change("gone", Some("x\ny\nz\n"), None),
            change("half", None, Some("a\nb\n")),
            change("most", None, Some("a\nb\nc\nx\n")),
        ];
        find_renames(&mut changes, Instant::now() + TIMEOUT);
        let found =
            Vec::from_iter(changes.iter().map(|it| (it.path.to_str().unwrap(), it.status())));
        assert_eq!(found, [("gone", "deleted"), ("half", "added"), ("most", "renamed")]);
    }
}
