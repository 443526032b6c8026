//! An edit as a few lines of a diff, in bounded time and size.

use similar::{Algorithm, DiffTag, capture_diff_slices, group_diff_ops};
use tailspool_common::{counted, shorten};
use tailspool_parse::agents::Change;
use tailspool_parse::json::Text;

use super::Utterance;

const MAX_LINES: usize = 20;
const MAX_LINE_BYTES: usize = 160;
const CONTEXT_LINES: usize = 2;
/// Comparing takes time by the square, so longer texts count as replaced whole.
const MAX_COMPARED_LINES: usize = 2000;
const ELISION: &str = "…";

pub(super) fn lines_of(change: &Change<'_>) -> Vec<String> {
    let decode = |text: &Option<Text<'_>>| {
        text.as_ref().map(|text| text.decode(usize::MAX).into_owned()).unwrap_or_default()
    };
    match &change.patch {
        Some(_) => bounded(of_patch(&decode(&change.patch))),
        None => bounded(compare(&decode(&change.old), &decode(&change.new)).into_iter()),
    }
}

/// One file's part of what a run changed in its repository.
pub(super) fn of_git_patch(patch: &str) -> Utterance {
    let heading = patch.lines().next().unwrap_or_default();
    let path = heading.rsplit_once(" b/").or(heading.rsplit_once(" \"b/")).unwrap_or_default().1;
    let hunks = patch.find("\n@@").map_or("", |start| &patch[start + 1..]);
    Utterance::Edit { path: path.trim_end_matches('"').into(), lines: bounded(of_patch(hunks)) }
}

fn of_patch(patch: &str) -> impl Iterator<Item = (&'static str, &str)> {
    let is_heading = |line: &&str| {
        ["--- ", "+++ ", "@@", "diff ", "index "].iter().any(|start| line.starts_with(start))
    };
    patch.lines().skip_while(is_heading).map(|line| {
        let marked = |mark: &'static str| Some((mark, line.strip_prefix(mark)?));
        let other = if line.starts_with("@@") { (ELISION, "") } else { (" ", line) };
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

fn bounded<'a>(mut lines: impl Iterator<Item = (&'static str, &'a str)>) -> Vec<String> {
    let show = |(mark, text)| {
        let mut line = format!("{mark}{text}");
        shorten(&mut line, MAX_LINE_BYTES);
        line
    };
    let mut shown = Vec::from_iter(lines.by_ref().take(MAX_LINES).map(show));
    let left = lines.count() as u64;
    shown.extend((left > 0).then(|| format!("{ELISION} {}", counted(left, "more line"))));
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Option<Text<'static>> {
        Some(text.to_owned().into())
    }

    #[test]
    fn only_what_changes_is_shown_with_its_neighbours() {
        let old = text("a\nb\nc\nd\ne\nf\ng\nh\ni");
        let change = Change { old, new: text("A\nb\nc\nd\ne\nf\ng\nh\ni\nj"), patch: None };
        assert_eq!(lines_of(&change), ["-a", "+A", " b", " c", "…", " h", " i", "+j"]);
    }

    #[test]
    fn a_patch_loses_its_headings() {
        let patch = text("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n@@ -9 +9 @@\n--- c");
        assert_eq!(lines_of(&Change { patch, ..Change::default() }), ["-a", "+b", "…", "--- c"]);
    }

    #[test]
    fn a_repositorys_patch_is_an_edit_of_its_file() {
        let patch = "diff --git a/a b b/a b\nnew file mode 100644\n--- /dev/null\n+++ b/a b\n@@ -0,0 +1 @@\n+x";
        let Utterance::Edit { path, lines } = of_git_patch(patch) else { panic!("not an edit") };
        assert_eq!((&*path, lines), ("a b", vec!["+x".to_owned()]));
    }

    #[test]
    fn a_large_file_is_bounded_and_says_so() {
        let new = text(&format!("{}\n", "é".repeat(500)).repeat(3000));
        let lines = lines_of(&Change { new, ..Change::default() });
        assert_eq!(lines[MAX_LINES..], ["… 2,980 more lines"]);
        assert!(lines[0].len() <= MAX_LINE_BYTES + ELISION.len());
    }
}
