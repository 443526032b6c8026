//! The page down to the conversation: how the run ended, its summary and its changes.

use tailspool_analysis::Summary;
use tailspool_common::{clip, counted, grouped, to_the_second};
use tailspool_parse::terminal::one_line;

use super::text::{diff, escaped, folded, message};
use crate::run_report::changes::{Changes, FileChange};
use crate::run_report::overview::{self, Figure, List, outcome};
use crate::{git, summary};

const MAX_TITLE_BYTES: usize = 140;
/// A longer list or diff starts folded, and so do the diffs after so many lines in all.
const MAX_OPEN_ROWS: usize = 10;
const MAX_OPEN_DIFF_LINES: usize = 150;
const MAX_OPEN_LINES: usize = 400;

pub(super) fn of(summary: &Summary, changes: &Changes) -> String {
    let sections = [summary_section(summary), changes_section(summary, changes)].concat();
    format!("{}<main>\n{sections}", header(summary, changes))
}

pub(super) fn footer(summary: &Summary) -> String {
    let masked = summary.masked.map(|it| format!(" {} masked.", counted(it.count, "secret")));
    let (first, last) = (grouped(summary.first_seq), grouped(summary.last_seq));
    let records = match summary.first_seq <= summary.last_seq {
        true => format!("Records {first} to {last}"),
        false => "No records".into(),
    };
    let (stream, masked) = (escaped(&summary.stream), masked.unwrap_or_default());
    format!("<footer>{records} of <code>{stream}</code>, recorded by Tailspool.{masked}</footer>")
}

fn header(summary: &Summary, changes: &Changes) -> String {
    let tone = match summary.outcome.as_deref() {
        Some("succeeded") => "good",
        Some("failed" | "gave_up" | "timed_out") => "bad",
        Some("stopped" | "interrupted") => "warn",
        _ => "",
    };
    let status = summary.exit_code.filter(|&code| code != 0).map(|it| format!("exit status {it}"));
    let started = summary.started.as_deref().map(to_the_second);
    let started = started.map(|time| time.replace('T', " ").replace('Z', " UTC"));
    let beside = [Some(summary.stream.clone()), started, status].into_iter().flatten();
    let beside = String::from_iter(beside.map(|text| format!("<span>{}</span>", escaped(&text))));

    let has_changes = !changes.files.is_empty();
    let figures =
        overview::figures(summary, changes).into_iter().map(|Figure { label, value, note }| {
            format!("<div><dt>{label}</dt><dd>{value}<small>{note}</small></dd></div>")
        });
    let to_changes = if has_changes { "<a href=\"#changes\">Changes</a>" } else { "" };
    format!(
        "<header>\n<p class=\"status\"><b class=\"{tone}\">{}</b>{beside}</p>\n<h1>{}</h1>\n\
         <dl class=\"figures\">{}</dl>\n</header>\n<nav><a href=\"#summary\">Summary</a>{to_changes}\
         <a href=\"#conversation\">Conversation</a></nav>\n",
        outcome(summary),
        escaped(&title(summary)),
        String::from_iter(figures),
    )
}

fn title(summary: &Summary) -> String {
    let asked = summary.prompt.as_ref().map(|prompt| &prompt.text);
    let text = asked.or(summary.command.as_ref()).unwrap_or(&summary.stream);
    let lines = text.lines().map(|line| one_line(line.trim_start_matches(['#', ' '])));
    let mut lines = lines.filter(|line| !line.is_empty());
    let mut title = lines.next().unwrap_or_default();
    // Such a line only announces the next.
    if title.ends_with(':') {
        title.extend(lines.next().map(|line| format!(" {line}")));
    }
    clip(&title, MAX_TITLE_BYTES).into()
}

fn summary_section(summary: &Summary) -> String {
    let mut html = String::from("<section id=\"summary\">\n<h2>Summary</h2>\n");
    let callouts = [
        ("bad", "Diagnosis", summary.diagnosis.as_ref().map(|it| it.text.clone())),
        ("warn", "Incomplete", summary::partial(summary)),
    ];
    for (tone, label, text) in callouts {
        html.extend(text.map(|text| {
            format!("<p class=\"callout {tone}\"><b>{label}</b> {}</p>\n", escaped(&text))
        }));
    }
    let asked = summary.prompt.as_ref().filter(|prompt| prompt.text.trim() != title(summary));
    for (label, quote) in [("Asked", asked), ("Last message", summary.last_message.as_ref())] {
        html.extend(quote.map(|quote| {
            format!("<div class=\"card\"><h3>{label}</h3>{}</div>\n", message(&quote.text))
        }));
    }
    let facts = [
        ("Agent", summary::agent(summary)),
        ("Command", summary.command.clone()),
        ("Directory", summary.cwd.clone().filter(|_| summary.git.is_none())),
        ("Repository", summary.git.as_ref().and_then(git::place)),
        ("Usage", summary.usage_seq.map(|_| summary::usage(summary))),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(label, text)| Some(format!("<dt>{label}</dt><dd>{}</dd>", escaped(&text?))));
    html += &format!("<dl class=\"facts\">{}</dl>\n", String::from_iter(facts));
    html.extend(overview::lists(summary).iter().map(|it| list(it, it.is_trouble)));
    html + "</section>\n"
}

fn list(list: &List, is_prominent: bool) -> String {
    let row = |(seq, text): &(u64, String)| {
        format!("<li><span>{}</span><small>#{seq}</small></li>", escaped(text))
    };
    let more = (list.omitted > 0).then(|| format!("<li>and {} more</li>", grouped(list.omitted)));
    let rows = String::from_iter(list.rows.iter().map(row).chain(more));
    let is_open = is_prominent && list.rows.len() <= MAX_OPEN_ROWS;
    folded("list", is_open, &list.title, &format!("<ul>{rows}</ul>"))
}

fn changes_section(summary: &Summary, changes: &Changes) -> String {
    let commits = overview::commits(summary).map(|it| list(&it, true)).unwrap_or_default();
    if changes.files.is_empty() && commits.is_empty() {
        return String::new();
    }
    let note = match changes.are_edits {
        true => "The agent's own edits, in order",
        false => "The working tree at the end of the run, compared with its start",
    };
    let mut html = format!("<section id=\"changes\">\n<h2>Changes <small>{note}</small></h2>\n");
    html += &commits;
    let mut open_lines = 0;
    for file in &changes.files {
        let lines = file.lines.len();
        let is_open = (1..=MAX_OPEN_DIFF_LINES.min(MAX_OPEN_LINES - open_lines)).contains(&lines);
        open_lines += if is_open { lines } else { 0 };
        let body = match lines {
            0 => "<p class=\"none\">No diff was recorded for this change.</p>".into(),
            _ => diff(&file.lines),
        };
        html += &folded("file", is_open, &file_heading(file), &body);
    }
    if changes.omitted > 0 {
        html += &format!("<p class=\"none\">and {} more</p>\n", grouped(changes.omitted));
    }
    html + "</section>\n"
}

fn file_heading(file: &FileChange) -> String {
    let from = file.from.as_ref().map(|from| format!("{} → ", escaped(from))).unwrap_or_default();
    let mut html = format!("<code>{from}{}</code>", escaped(&file.path));
    html.extend(file.status.map(|status| format!("<em>{status}</em>")));
    if file.added > 0 || file.removed > 0 {
        let (added, removed) = (grouped(file.added), grouped(file.removed));
        html += &format!("<small><ins>+{added}</ins> <del>−{removed}</del></small>");
    }
    html
}
