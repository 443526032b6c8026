//! An edit as a few lines of a diff, in bounded time and size.

use similar::{Algorithm, DiffTag, capture_diff_slices, group_diff_ops};
use tailspool_common::{counted, shorten};
use tailspool_parse::agents::Change;
use tailspool_parse::json::Text;

use super::detail::Detail;
use super::{Remark, Utterance};

const CONTEXT_LINES: usize = 2;
/// Comparing takes time by the square, so longer texts count as replaced whole.
const MAX_COMPARED_LINES: usize = 2000;
const ELISION: &str = "…";

/// Also says whether any of it is left out.
pub(super) fn lines_of(change: &Change<'_>, detail: Detail) -> (Vec<String>, bool) {
    let decode = |text: &Option<Text<'_>>| {
        text.as_ref().map(|text| text.decode(usize::MAX).into_owned()).unwrap_or_default()
    };
    match &change.patch {
        Some(_) => bounded(of_patch(&decode(&change.patch), detail), detail),
        None => bounded(compare(&decode(&change.old), &decode(&change.new)).into_iter(), detail),
    }
}

/// One file's part of what a run changed in its repository.
pub(super) fn of_git_patch(patch: &str, detail: Detail) -> Remark {
    let hunks = patch.find("\n@@").map_or("", |start| &patch[start + 1..]);
    let file = path_of(&patch[..patch.len() - hunks.len()]).unwrap_or_default();
    let (lines, cut) = bounded(of_patch(hunks, detail), detail);
    Remark { file: file.clone(), cut, ..Utterance::Edit { path: file, lines }.into() }
}

/// The name that the file has afterwards or, if it is deleted, had.
fn path_of(heading: &str) -> Option<String> {
    let named = |(start, prefix): (&str, &str)| {
        let name = heading.lines().find_map(|line| line.strip_prefix(start))?;
        unquoted(name).strip_prefix(prefix).map(str::to_owned)
    };
    // A change of mode, or an empty file, has only the first line, whose two halves are as long.
    let in_first_line = || {
        let names = heading.lines().next()?.strip_prefix("diff --git ")?;
        unquoted(names.get(names.len() / 2 + 1..)?).strip_prefix("b/").map(str::to_owned)
    };
    let ways = [("rename to ", ""), ("+++ ", "b/"), ("--- ", "a/")];
    ways.into_iter().find_map(named).or_else(in_first_line)
}

/// A name that would break its line is in quotes, with octal escapes.
fn unquoted(name: &str) -> String {
    let Some(inner) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else {
        return name.into();
    };
    let mut pieces = inner.split('\\');
    let mut name = String::from(pieces.next().unwrap_or_default());
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        name.extend(u8::from_str_radix(digits, 8).map(char::from));
        name += rest;
    }
    name
}

fn of_patch(patch: &str, detail: Detail) -> impl Iterator<Item = (&'static str, &str)> {
    let is_numbered = move |line: &str| detail.numbers_hunks && line.starts_with("@@ -");
    let is_heading = move |line: &&str| {
        ["--- ", "+++ ", "@@", "diff ", "index "].iter().any(|start| line.starts_with(start))
            && !is_numbered(line)
    };
    patch.lines().skip_while(is_heading).map(move |line| {
        let marked = |mark: &'static str| Some((mark, line.strip_prefix(mark)?));
        let other = match line {
            _ if is_numbered(line) || line.starts_with("\\ ") => ("", line),
            _ if line.starts_with("@@") => (ELISION, ""),
            _ => (" ", line),
        };
        ["+", "-", " "].into_iter().find_map(marked).unwrap_or(other)
    })
}

fn compare<'a>(old: &'a str, new: &'a str) -> Vec<(&'static str, &'a str)> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines()));
    let marked = |mark: &'static str, lines: &[&'a str]| {
        Vec::from_iter(lines.iter().map(|line| (mark, *line)))
    };
    if old.len() + new.len() > MAX_COMPARED_LINES {
        return [marked("-", &old), marked("+", &new)].concat();
    }
    let mut lines = Vec::new();
    for hunk in group_diff_ops(capture_diff_slices(Algorithm::Myers, &old, &new), CONTEXT_LINES) {
        lines.extend((!lines.is_empty()).then_some((ELISION, "")));
        for (tag, before, after) in hunk.iter().map(similar::DiffOp::as_tag_tuple) {
            let is_equal = tag == DiffTag::Equal;
            let before = old.get(before).unwrap_or_default();
            lines.extend(marked(if is_equal { " " } else { "-" }, before));
            lines.extend(marked("+", new.get(after).filter(|_| !is_equal).unwrap_or_default()));
        }
    }
    lines
}

fn bounded<'a>(
    mut lines: impl Iterator<Item = (&'static str, &'a str)>,
    detail: Detail,
) -> (Vec<String>, bool) {
    let (mut shown, mut bytes, mut is_cut) = (Vec::new(), 0, false);
    while shown.len() < detail.diff_lines
        && bytes < detail.text_bytes
        && let Some((mark, text)) = lines.next()
    {
        let mut line = format!("{mark}{text}");
        is_cut |= line.len() > detail.diff_line_bytes;
        shorten(&mut line, detail.diff_line_bytes);
        bytes += line.len();
        shown.push(line);
    }
    let left = lines.count() as u64;
    shown.extend((left > 0).then(|| format!("{ELISION} {}", counted(left, "more line"))));
    (shown, is_cut || left > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Option<Text<'static>> {
        Some(text.to_owned().into())
    }

    fn brief(change: &Change<'_>) -> Vec<String> {
        lines_of(change, Detail::BRIEF).0
    }

    #[test]
    fn only_what_changes_is_shown_with_its_neighbours() {
        let old = text("a\nb\nc\nd\ne\nf\ng\nh\ni");
        let change = Change { old, new: text("A\nb\nc\nd\ne\nf\ng\nh\ni\nj"), patch: None };
        assert_eq!(brief(&change), ["-a", "+A", " b", " c", "…", " h", " i", "+j"]);
    }

    #[test]
    fn a_patch_loses_its_headings() {
        let patch = text("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n@@ -9 +9 @@\n--- c");
        let change = Change { patch, ..Change::default() };
        assert_eq!(brief(&change), ["-a", "+b", "…", "--- c"]);
        let whole = ["@@ -1 +1 @@", "-a", "+b", "@@ -9 +9 @@", "--- c"];
        assert_eq!(lines_of(&change, Detail::WHOLE).0, whole);
    }

    #[test]
    fn a_repositorys_patch_is_an_edit_of_its_file() {
        let patch = "diff --git a/a b b/a b\nnew file mode 100644\n--- /dev/null\n+++ b/a b\n@@ -0,0 +1 @@\n+x";
        let Utterance::Edit { path, lines } = of_git_patch(patch, Detail::BRIEF).utterance else {
            panic!("not an edit")
        };
        assert_eq!((&*path, lines), ("a b", vec!["+x".to_owned()]));
    }

    #[test]
    fn a_patch_names_its_file_whatever_the_name_holds() {
        for (heading, path) in [
            ("diff --git a/x b/y b/x b/y\nold mode 100644", "x b/y"),
            ("diff --git a/x b/x\n--- a/x\n+++ /dev/null", "x"),
            ("diff --git a/x b/longer\nrename from x\nrename to longer", "longer"),
            ("--- /dev/null\n+++ \"b/say \\042hi\\042\"", "say \"hi\""),
        ] {
            assert_eq!(path_of(heading).as_deref(), Some(path));
        }
    }

    #[test]
    fn a_large_file_is_bounded_and_says_so() {
        let new = text(&format!("{}\n", "é".repeat(500)).repeat(3000));
        let change = Change { new, ..Change::default() };
        let lines = brief(&change);
        assert_eq!(lines[20..], ["… 2,980 more lines"]);
        assert!(lines[0].len() <= 160 + ELISION.len());
        let (lines, is_cut) = lines_of(&change, Detail::WHOLE);
        assert!(is_cut && lines[0].len() == 1001 && lines.concat().len() < 530_000);
    }
}
