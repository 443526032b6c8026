//! The conversation's entries on the page. What is long starts folded, but for the end of a failure.

use std::io::{self, Write};

use tailspool_common::units::show_size;
use tailspool_common::{clip, counted, grouped, rfc3339};
use tailspool_journal::Level;
use tailspool_parse::json::{Json, indent};
use tailspool_parse::terminal::{one_line, plain};

use super::text::{diff, escaped, folded, lines_in, message, pre};
use crate::run_report::ends::Ends;
use crate::run_report::entry::{Body, Call, CallResult, Edit, Entry, Moment, OutputLine};
use crate::run_report::subagents::Subagents;
use crate::summary::duration;

/// Of one result. A browser is slow with more.
const MAX_RESULT_BYTES: usize = 512 * 1024;
/// A text within both is shown at once.
const SHORT_LINES: usize = 6;
const SHORT_BYTES: usize = 600;
const FAILURE_LINES: usize = 12;
const FAILURE_BYTES: usize = 2000;
const MAX_OPEN_DIFF_LINES: usize = 30;
const MAX_OPEN_OUTPUT_LINES: usize = 30;
const MAX_OPEN_PROMPT_BYTES: usize = 2000;
const PREVIEW_BYTES: usize = 200;

pub(super) fn of_subagent(entry: &Entry) -> Vec<u8> {
    let calls = entry.calls().iter().map(|it| row("call", it.moment, &call(it)));
    words(entry).into_iter().chain(calls).collect::<String>().into()
}

/// One of the agent's own, with the subagents that stand before it and within it.
pub(super) fn write_entry(
    entry: &Entry,
    subagents: &mut Subagents,
    out: &mut dyn Write,
) -> io::Result<()> {
    while let Some(index) = subagents.next_before(entry.moment.seq) {
        write_lone_subagent(index, subagents, out)?;
    }
    out.write_all(words(entry).unwrap_or_default().as_bytes())?;
    for it in entry.calls() {
        write!(out, "{}{}", row_start("call", it.moment), call_head(it))?;
        if let Some(index) = subagents.started_by(it) {
            write_subagent(index, subagents, out)?;
        }
        writeln!(out, "{}</div></div>", call_outcome(it))?;
    }
    Ok(())
}

pub(super) fn write_lone_subagent(
    index: usize,
    subagents: &mut Subagents,
    out: &mut dyn Write,
) -> io::Result<()> {
    out.write_all(row_start("call", subagents.all[index].start).as_bytes())?;
    write_subagent(index, subagents, out)?;
    out.write_all(b"</div></div>\n")
}

fn write_subagent(index: usize, subagents: &mut Subagents, out: &mut dyn Write) -> io::Result<()> {
    let subagent = &subagents.all[index];
    let mut calls = counted(subagent.calls, "call");
    if subagent.failed_calls > 0 {
        calls += &format!(", {} failed", grouped(subagent.failed_calls));
    }
    write!(
        out,
        "<details class=\"subagent\"><summary><b>Subagent</b><span>{}</span><small>{calls}</small>\
         </summary>",
        preview(&subagent.prompt)
    )?;
    subagents.copy(index, out)?;
    out.write_all(b"</details>")
}

fn row_start(class: &str, Moment { seq, time }: Moment) -> String {
    if time == 0 {
        return format!("<div class=\"row {class}\"><time></time><div>");
    }
    let time = rfc3339(time);
    let (day, clock) = (&time[..10], &time[11..19]);
    format!("<div class=\"row {class}\"><time title=\"{day}, record {seq}\">{clock}</time><div>")
}

fn row(class: &str, moment: Moment, body: &str) -> String {
    format!("{}{body}</div></div>\n", row_start(class, moment))
}

/// All of an entry but its calls.
fn words(entry: &Entry) -> Option<String> {
    let (class, body) = match &entry.body {
        Body::Prompt(text) if text.len() > MAX_OPEN_PROMPT_BYTES => {
            let title = format!("<span>{}</span><small>{}</small>", preview(text), lines_in(text));
            ("prompt", folded("more", false, &title, &message(text)))
        }
        Body::Prompt(text) => ("prompt", message(text)),
        Body::Answer(answer) => {
            let mut html = String::new();
            if !answer.thinking.is_empty() {
                let title = format!("<b>Thinking</b><span>{}</span>", preview(&answer.thinking));
                html += &folded("more thinking", false, &title, &message(&answer.thinking));
            }
            html.extend((!answer.message.trim().is_empty()).then(|| message(&answer.message)));
            ("answer", Some(html).filter(|html| !html.is_empty())?)
        }
        Body::LoneResult { call, result: it } => {
            let head =
                format!("<div class=\"head\"><b>Result</b><code>{}</code></div>", escaped(call));
            ("call", head + &result(it, false))
        }
        Body::LoneEdit(it) => ("call", edit(it, true)),
        Body::Notice { level, text } => (
            "notice",
            format!("<p class=\"callout {}\">{}</p>", tone(Some(*level)), escaped(text.trim())),
        ),
        Body::Event { reason, level, text } => {
            let (tone, reason) = (tone(*level), escaped(&reason.replace('_', " ")));
            ("event", format!("<p><b class=\"{tone}\">{reason}</b> {}</p>", escaped(text)))
        }
        Body::Missing(text) => {
            ("gap", format!("<p class=\"callout warn\"><b>Missing</b> {}</p>", escaped(text)))
        }
        Body::Output(lines) => ("output", output(lines)),
        Body::Patch(_) => return None,
    };
    Some(row(class, entry.moment, &body))
}

fn tone(level: Option<Level>) -> &'static str {
    match level {
        Some(Level::Error) => "bad",
        Some(Level::Warn) => "warn",
        _ => "",
    }
}

fn preview(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(4 * PREVIEW_BYTES)];
    escaped(&clip(&one_line(start), PREVIEW_BYTES))
}

fn call(call: &Call) -> String {
    call_head(call) + &call_outcome(call)
}

/// It unfolds to the arguments, where they say more than it and its edits do.
fn call_head(call: &Call) -> String {
    let micros = call.result.as_ref().map(|it| it.moment.time.saturating_sub(call.moment.time));
    let took = micros.filter(|&micros| micros >= 1_000_000).map(|it| duration(it as u64 / 1000));
    let note = match &call.result {
        None => "<small>no result</small>".into(),
        Some(result) => {
            let failed = if result.failed { "<b class=\"bad\">failed</b> " } else { "" };
            format!("<small>{failed}{}</small>", took.unwrap_or_default())
        }
    };
    let head = format!("<b>{}</b><code>{}</code>{note}", escaped(&call.name), preview(&call.input));
    let arguments = call.arguments();
    let is_cut = call.input.len() > PREVIEW_BYTES || call.input.contains('\n');
    let has_more = arguments.members().any(|(_, it)| !it.string().ends_with(&call.input));
    let has_diff = call.edits.iter().any(|edit| !edit.lines.is_empty());
    if has_diff || !is_cut && !has_more {
        return format!("<div class=\"head\">{head}</div>");
    }
    let members = arguments.members().map(|(key, value)| {
        format!("<dt>{}</dt><dd>{}</dd>", escaped(&key.string()), pre(&argument(value)))
    });
    let body = match arguments.is_object() {
        true => format!("<dl class=\"arguments\">{}</dl>", String::from_iter(members)),
        false => pre(&call.input),
    };
    folded("head", false, &head, &body)
}

fn argument(value: Json<'_>) -> String {
    if value.is_string() {
        return value.string().into();
    }
    let mut json = Vec::new();
    indent(value.raw().iter().copied(), |piece| {
        if json.len() <= MAX_RESULT_BYTES {
            json.extend_from_slice(piece);
        }
    });
    clip(&String::from_utf8_lossy(&json), MAX_RESULT_BYTES).into()
}

fn call_outcome(call: &Call) -> String {
    let edits = call.edits.iter().map(|it| edit(it, it.path != call.input));
    let result = call.result.as_ref().map(|it| result(it, !call.edits.is_empty()));
    edits.chain(result).collect()
}

fn edit(edit: &Edit, is_named: bool) -> String {
    let name =
        if is_named { format!("<code>{}</code>", escaped(&edit.path)) } else { String::new() };
    match edit.lines.len() {
        0 => name,
        1..=MAX_OPEN_DIFF_LINES => name + &diff(&edit.lines),
        lines => {
            let title = format!("{name}<span>A diff of {}</span>", counted(lines as u64, "line"));
            folded("more", false, &title, &diff(&edit.lines))
        }
    }
}

/// `is_routine` for one that only confirms what is shown above it.
fn result(result: &CallResult, is_routine: bool) -> String {
    let text = on_screen(&result.text);
    let is_short = text.len() <= SHORT_BYTES && text.lines().count() <= SHORT_LINES;
    if text.is_empty() {
        String::new()
    } else if result.failed {
        let by_lines = text.rmatch_indices('\n').nth(FAILURE_LINES - 1).map_or(0, |(at, _)| at + 1);
        let by_bytes = text.ceil_char_boundary(text.len().saturating_sub(FAILURE_BYTES));
        let (earlier, end) = text.split_at(by_lines.max(by_bytes));
        let title = format!("<span>{} before</span>", lines_in(earlier));
        let earlier = (!earlier.is_empty()).then(|| folded("more", false, &title, &pre(earlier)));
        format!("<div class=\"failure\">{}{}</div>", earlier.unwrap_or_default(), pre(end))
    } else if is_short && !is_routine {
        pre(&text)
    } else {
        let title = format!("<span>{}</span><small>{}</small>", preview(&text), lines_in(&text));
        folded("more", false, &title, &pre(&text))
    }
}

/// As a terminal would leave it. One that is too long loses its middle.
fn on_screen(text: &str) -> String {
    let shown = |text: &str| Vec::from_iter(text.lines().map(|it| plain(it.as_bytes()))).join("\n");
    let text = text.trim_end().trim_start_matches(['\n', '\r']);
    if text.len() <= MAX_RESULT_BYTES {
        return shown(text);
    }
    let head = text.floor_char_boundary(MAX_RESULT_BYTES / 2);
    let tail = text.ceil_char_boundary(text.len() - MAX_RESULT_BYTES / 2);
    let size = show_size((tail - head) as u64);
    format!("{}\n[{size} left out]\n{}", shown(&text[..head]), shown(&text[tail..]))
}

fn output(lines: &Ends<OutputLine>) -> String {
    let shown = |line: &OutputLine| match tone(line.level) {
        "" => escaped(&line.text) + "\n",
        tone => format!("<span class=\"{tone}\">{}</span>\n", escaped(&line.text)),
    };
    let omitted = (lines.omitted > 0).then(|| {
        let count = counted(lines.omitted, "line");
        format!("<b class=\"warn\">[{count} left out; tailspool logs has them]</b>\n")
    });
    let rows = lines.head.iter().map(shown).chain(omitted).chain(lines.tail().map(shown));
    let rows = Vec::from_iter(rows);
    let block = |rows: &[String]| format!("<pre>\n{}</pre>", rows.concat());
    if rows.len() <= MAX_OPEN_OUTPUT_LINES {
        return block(&rows);
    }
    let (earlier, end) = rows.split_at(rows.len() - FAILURE_LINES);
    let count = earlier.len() as u64 + lines.omitted.saturating_sub(1);
    let title = format!("<span>{} before</span>", counted(count, "line"));
    folded("more", false, &title, &block(earlier)) + &block(end)
}
