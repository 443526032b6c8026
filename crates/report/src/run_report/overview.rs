//! What the HTML and the Markdown say of a run before its conversation.

use tailspool_analysis::Summary;
use tailspool_common::units::show_cost;
use tailspool_common::{counted, grouped};

use super::changes::Changes;
use crate::git;
use crate::summary::{Lists, duration, put_lists};

/// All its words are ours.
pub(super) struct Figure {
    pub label: &'static str,
    pub value: String,
    pub note: String,
}

pub(super) struct List {
    /// Ours.
    pub title: String,
    /// Recorded text, each with its record.
    pub rows: Vec<(u64, String)>,
    pub omitted: u64,
    pub is_trouble: bool,
}

/// `Gave up`.
pub(super) fn outcome(summary: &Summary) -> String {
    let words = summary.outcome.as_deref().unwrap_or("recorded").replace('_', " ");
    let (first, rest) = words.split_at_checked(1).unwrap_or_default();
    first.to_uppercase() + rest
}

pub(super) fn figures(summary: &Summary, changes: &Changes) -> Vec<Figure> {
    let figure = |label, value, note: Option<String>| Figure {
        label,
        value,
        note: note.unwrap_or_default(),
    };
    let attempts = summary.attempts.filter(|&count| count > 1).map(|it| counted(it, "attempt"));
    let time = summary.duration_ms.map(|millis| figure("Duration", duration(millis), attempts));
    let estimated = summary.cost_estimated.then(|| "estimated".into());
    let cost = summary.cost_usd.map(|cost| figure("Cost", show_cost(cost), estimated));
    let tokens = summary.output_tokens.map(|output| {
        let inputs = [summary.input_tokens, summary.cache_read_tokens, summary.cache_write_tokens];
        let all = inputs.into_iter().flatten().fold(output, u64::saturating_add);
        figure("Tokens", grouped(all), Some(format!("{} out", grouped(output))))
    });
    let failed = summary.failed_tool_calls.filter(|&count| count > 0);
    let failed = failed.map(|count| format!("{} failed", grouped(count)));
    let calls = summary.tool_calls.map(|count| figure("Tool calls", grouped(count), failed));
    let changed = (!changes.files.is_empty())
        .then(|| figure("Changes", changes.count(), Some(changes.lines())));
    [time, cost, tokens, calls, changed].into_iter().flatten().collect()
}

/// Those that have anything in them, but for the files and the repository, which stand with the changes.
pub(super) fn lists(summary: &Summary) -> Vec<List> {
    let mut summary = Summary { git: None, files: Vec::new(), ..summary.clone() };
    summary.omitted.remove("files");
    let mut lists = Vec::<List>::new();
    if summary.last_message.is_none() && summary.exit_code.is_some_and(|code| code != 0) {
        let lines = summary.last_lines.iter().rev().map(|line| (line.seq, line.text.clone()));
        lists.trouble("Last lines", 0, lines);
    }
    put_lists(&summary, &mut lists);
    lists
}

pub(super) fn commits(summary: &Summary) -> Option<List> {
    let mut lists = Vec::<List>::new();
    let omitted = summary.omitted.get("commits").copied().unwrap_or(0);
    lists.list("Commits", omitted, git::commits(summary.git.as_ref()?));
    lists.pop()
}

impl Lists for Vec<List> {
    fn list(&mut self, title: &str, omitted: u64, rows: impl Iterator<Item = (u64, String)>) {
        let list = List { title: title.into(), rows: rows.collect(), omitted, is_trouble: false };
        self.extend((omitted > 0 || !list.rows.is_empty()).then_some(list));
    }

    fn trouble(&mut self, title: &str, omitted: u64, rows: impl Iterator<Item = (u64, String)>) {
        let before = self.len();
        self.list(title, omitted, rows);
        self[before..].iter_mut().for_each(|list| list.is_trouble = true);
    }
}
