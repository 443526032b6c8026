//! A run within a budget, in GitHub's Markdown, for a comment or a job's summary.
//!
//! Recorded text stands only in code spans and fenced blocks, where nothing is a link, a mention or a
//! reference, and no recorded text is in a table or beside a tag. Our own words have no `#` before a
//! number, since that would name an issue.

use std::fmt::Write as _;
use std::io::Write;

use tailspool_analysis::{MAX_ITEMS, Summary};
use tailspool_common::{clip, counted, grouped, to_the_second};
use tailspool_parse::events::GIT;
use tailspool_parse::terminal::inert;
use tailspool_query::{Item, Result};

use super::changes::{Changes, Diffs, FileChange};
use super::ends::Ends;
use super::overview::{self, Figure, outcome};
use super::{RunReport, legible};
use crate::{Readable, Screen, git, summary};

/// Four times what a job's summary takes. It bounds the memory.
const MAX_BYTES: usize = 4 << 20;
/// A list of the summary gets an item for each so many bytes.
const BYTES_AN_ITEM: usize = 3000;
/// Renderers do not match longer runs of backticks by their length.
const MAX_BACKTICKS: usize = 8;
/// A fenced block does not wrap by itself.
const WRAP_COLUMNS: usize = 100;
const MAX_ROW_BYTES: usize = 2000;
/// For the words that say what was left out.
const FOOTER_BYTES: usize = 200;
/// For the tags and the fence around the conversation, and the row that stands for its middle.
const FRAME_BYTES: usize = 160;

pub(super) fn write(report: &RunReport<'_>, max_bytes: usize, out: &mut dyn Write) -> Result<()> {
    let summary = &report.summary;
    let mut diffs = Diffs::default();
    report.each_entry(|entry| {
        diffs.take(&entry);
        Ok(())
    })?;
    let changes = diffs.into_changes(summary);
    let room = max_bytes.min(MAX_BYTES).saturating_sub(FOOTER_BYTES);
    let (rows, rows_bytes) = conversation_rows(report, room)?;

    let mut left_out = Vec::new();
    let overview_room = room.min(2048).max(room / 2);
    let items = (room / BYTES_AN_ITEM).clamp(5, MAX_ITEMS);
    let fitted = summary.fitted(items, |it| overview(it, &changes).len() <= overview_room);
    let mut text = overview(&fitted, &changes);
    if text.len() > room {
        text = heading(summary);
    }
    if text != overview(summary, &changes) {
        left_out.push("some of the summary".to_owned());
    }
    let room = room.saturating_sub(text.len());
    let changes_room = room - (rows_bytes + FRAME_BYTES).min(room / 3);
    let of_changes = changes_within(&changes, changes_room, &mut left_out);
    text += &of_changes;
    text += &conversation_within(&rows, room - of_changes.len(), &mut left_out);
    if !left_out.is_empty() {
        let left_out = left_out.join(", ");
        let _ = writeln!(text, "*Left out to fit: {left_out}. The HTML report has all of it.*");
    }
    Ok(out.write_all(text.as_bytes())?)
}

fn heading(summary: &Summary) -> String {
    let mark = match summary.outcome.as_deref() {
        Some("succeeded") => "✅ ",
        Some("failed" | "gave_up" | "timed_out") => "❌ ",
        Some("stopped" | "interrupted") => "⚠️ ",
        _ => "",
    };
    format!("### {mark}{}: {}\n\n", outcome(summary), code(&summary.stream))
}

fn overview(summary: &Summary, changes: &Changes) -> String {
    let mut text = heading(summary) + &figures(summary, changes);
    let ended = summary.exit_code.filter(|&code| code != 0).map(|code| code.to_string());
    let facts = [
        ("Diagnosis", summary.diagnosis.as_ref().map(|it| it.text.clone())),
        ("Partial", summary::partial(summary)),
        ("Exit status", ended),
        ("Agent", summary::agent(summary)),
        ("Command", summary.command.clone()),
        ("Repository", summary.git.as_ref().and_then(git::place)),
        ("Started", summary.started.as_deref().map(to_the_second)),
    ];
    let facts = facts.into_iter().filter_map(|(label, text)| Some((label, text?)));
    text.extend(facts.map(|(label, text)| format!("- **{label}:** {}\n", code(&text))));
    text.push('\n');
    for (label, quote) in [("Asked", &summary.prompt), ("Last message", &summary.last_message)] {
        if let Some(quote) = quote {
            let lines = legible(quote.text.trim());
            let wrapped = Vec::from_iter(lines.lines().map(wrapped)).join("\n");
            let _ = write!(text, "**{label}**\n\n{}\n", fenced("text", &wrapped));
        }
    }
    for list in overview::lists(summary).into_iter().chain(overview::commits(summary)) {
        let mut rows =
            String::from_iter(list.rows.iter().map(|(_, it)| format!("- {}\n", code(it))));
        rows.extend((list.omitted > 0).then(|| format!("- {} not shown\n", grouped(list.omitted))));
        match list.is_trouble {
            true => text += &format!("**{}**\n\n{rows}\n", list.title),
            false => text += &folded(&list.title, &rows),
        }
    }
    text
}

/// A table of our own words and numbers.
fn figures(summary: &Summary, changes: &Changes) -> String {
    let figures = overview::figures(summary, changes);
    if figures.is_empty() {
        return String::new();
    }
    let (mut labels, mut rule, mut values) = (String::new(), String::new(), String::new());
    for Figure { label, value, note } in figures {
        let note = if note.is_empty() { note } else { format!(" ({note})") };
        labels += &format!("| {label} ");
        rule += "|---";
        values += &format!("| {value}{note} ");
    }
    format!("{labels}|\n{rule}|\n{values}|\n\n")
}

/// The list of files comes first, and then each diff that there is room for.
fn changes_within(changes: &Changes, room: usize, left_out: &mut Vec<String>) -> String {
    if changes.files.is_empty() {
        return String::new();
    }
    let title = if changes.are_edits { "Edits" } else { "Changes" };
    let mut text = format!("**{title}**\n\n");
    let mut listed = 0;
    for row in changes.files.iter().map(|file| format!("- {}\n", file_heading(file))) {
        if text.len() + row.len() >= room / 2 {
            break;
        }
        text += &row;
        listed += 1;
    }
    text = if listed == 0 { String::new() } else { text + "\n" };
    let unlisted = (changes.files.len() - listed) as u64 + changes.omitted;
    left_out.extend((unlisted > 0).then(|| counted(unlisted, "changed file")));

    let (mut diffs, mut undiffed) = (String::new(), 0);
    for file in changes.files[..listed].iter().filter(|file| !file.lines.is_empty()) {
        let lines = legible(&file.lines.join("\n")).into_owned();
        let diff = format!("{}\n\n{}\n", code(&file.path), fenced("diff", &lines));
        match text.len() + diffs.len() + diff.len() + FRAME_BYTES <= room {
            true => diffs += &diff,
            false => undiffed += 1,
        }
    }
    left_out.extend((undiffed > 0).then(|| counted(undiffed, "diff")));
    if diffs.is_empty() { text } else { text + &folded("Diffs", &diffs) }
}

fn file_heading(file: &FileChange) -> String {
    let mut text = code(&file.path);
    if file.added > 0 || file.removed > 0 {
        text += &format!(" +{} -{}", grouped(file.added), grouped(file.removed));
    }
    text.extend(file.status.map(|status| format!(", {status}")));
    text.extend(file.from.as_ref().map(|from| format!(" from {}", code(from))));
    text
}

/// As many as could fit, and how many bytes they all take.
fn conversation_rows(report: &RunReport<'_>, room: usize) -> Result<(Ends<String>, usize)> {
    let (mut rows, mut bytes) = (Ends::new(room), 0);
    let mut readable = Readable::new(Screen { colour: false });
    let mut printed = Vec::new();
    let mut take_rows = |printed: &mut Vec<u8>| {
        let end = memchr::memrchr(b'\n', printed).map_or(0, |at| at + 1);
        for row in String::from_utf8_lossy(&printed[..end]).lines() {
            let row = short_backticks(&legible(&clip(row, MAX_ROW_BYTES))) + "\n";
            let size = row.len();
            bytes += size;
            rows.push(row, size);
        }
        printed.drain(..end);
        // Of a line that is still open, no more than this will be shown.
        printed.truncate(2 * MAX_ROW_BYTES);
    };
    report.each_item(|item| {
        if !matches!(item, Item::Record(entry) if entry.record.source == GIT && item.loss().is_none())
        {
            readable.take(item, &mut printed);
            take_rows(&mut printed);
        }
        Ok(())
    })?;
    readable.finish(&mut printed);
    take_rows(&mut printed);
    Ok((rows, bytes))
}

fn conversation_within(all: &Ends<String>, room: usize, left_out: &mut Vec<String>) -> String {
    let mut rows = Ends::new(room.saturating_sub(FRAME_BYTES));
    all.head.iter().for_each(|row| rows.push(row, row.len()));
    if all.omitted > 0 {
        rows.skip(all.omitted);
    }
    all.tail().for_each(|row| rows.push(row, row.len()));
    let omitted = (rows.omitted > 0).then(|| counted(rows.omitted, "line"));
    left_out.extend(omitted.as_ref().map(|lines| format!("{lines} of the conversation")));
    if rows.iter().next().is_none() {
        return String::new();
    }
    let mut text = String::from_iter(rows.head.iter().map(|row| row.as_str()));
    text.extend(omitted.map(|lines| format!("[{lines} left out]\n")));
    text.extend(rows.tail().map(|row| row.as_str()));
    folded("Conversation", &fenced("text", &text))
}

/// `title` is ours.
fn folded(title: &str, body: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{}\n\n</details>\n\n", body.trim_end())
}

/// Any text as a code span, on one line.
fn code(text: &str) -> String {
    let text = short_backticks(&inert(text.trim()));
    let ticks = "`".repeat(longest_backticks(&text) + 1);
    let space = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

/// For lines that are [`legible`].
fn fenced(language: &str, lines: &str) -> String {
    let lines = short_backticks(lines.trim_end_matches('\n'));
    let fence = "`".repeat(longest_backticks(&lines).max(2) + 1);
    format!("{fence}{language}\n{lines}\n{fence}\n")
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

fn short_backticks(text: &str) -> String {
    let (mut short, mut run) = (String::new(), 0);
    for c in text.chars() {
        run = if c == '`' { run + 1 } else { 0 };
        if run > MAX_BACKTICKS {
            short.push(' ');
            run = 1;
        }
        short.push(c);
    }
    short
}

fn wrapped(line: &str) -> String {
    let (mut text, mut column) = (String::new(), 0);
    for word in line.split_inclusive(' ') {
        let width = word.chars().count();
        if column > 0 && column + width > WRAP_COLUMNS {
            text.push('\n');
            column = 0;
        }
        text += word;
        column += width;
    }
    text
}
