//! A summary for people and for models. Recorded text never starts a line, and never acts on a terminal.

use tailspool_analysis::{Group, MAX_ITEMS, Summary, UNKNOWN_MODEL};
use tailspool_common::{clip, counted, grouped, relative_to, units};
use tailspool_parse::terminal::{inert, one_line, plain};

use crate::git;

/// A list gets an item for each so many bytes of budget, so that the default is about a screen.
const BYTES_AN_ITEM: usize = 1024;
const MAX_PROMPT_BYTES: usize = 300;

/// Takes a summary's lists. A title is ours, and a row is recorded text with its record.
pub(crate) trait Lists {
    fn list(&mut self, title: &str, omitted: u64, rows: impl Iterator<Item = (u64, String)>);

    /// One that says what went wrong.
    fn trouble(&mut self, title: &str, omitted: u64, rows: impl Iterator<Item = (u64, String)>) {
        self.list(title, omitted, rows);
    }
}

#[derive(Default)]
struct Layout(String);

impl Layout {
    fn line(&mut self, text: &str) {
        self.0.push_str(inert(text).trim_end());
        self.0.push('\n');
    }

    fn row(&mut self, seq: u64, text: &str) {
        self.line(&format!("{:>9}  {text}", format!("#{seq}")));
    }
}

impl Lists for Layout {
    fn list(&mut self, title: &str, omitted: u64, rows: impl Iterator<Item = (u64, String)>) {
        let mut rows = rows.peekable();
        if rows.peek().is_none() {
            if omitted > 0 {
                self.line(&format!("{title}: {} not shown", grouped(omitted)));
            }
            return;
        }
        self.line(title);
        rows.for_each(|(seq, text)| self.row(seq, &text));
        if omitted > 0 {
            self.line(&format!("{:11}and {} more", "", grouped(omitted)));
        }
    }
}

/// At most `budget` bytes.
pub fn to_text(summary: &Summary, budget: usize) -> String {
    let read_on = format!("To read from #N: tailspool logs {} --from N", summary.stream);
    let read_on =
        if summary.first_seq <= summary.last_seq { inert(&read_on) + "\n" } else { String::new() };
    to_text_within(summary, budget, |text| text.len() + read_on.len()) + &read_on
}

/// Without the command that reads on. `size` measures it as it will land.
pub fn to_text_within(summary: &Summary, budget: usize, size: impl Fn(&str) -> usize) -> String {
    let items = (budget / BYTES_AN_ITEM).clamp(5, MAX_ITEMS);
    render(&summary.fitted(items, |summary| size(&render(summary)) <= budget))
}

fn render(summary: &Summary) -> String {
    let mut layout = Layout::default();
    put_head(summary, &mut layout);
    put_lists(summary, &mut layout);
    if let Some(message) = &summary.last_message {
        layout.line("Last message");
        let mut lines = message.text.trim().lines().map(|line| plain(line.as_bytes()));
        layout.row(message.seq, &lines.next().unwrap_or_default().replace('\t', "    "));
        lines.for_each(|line| layout.line(&format!("{:11}{}", "", line.replace('\t', "    "))));
    }
    let last_lines = summary.last_lines.iter().rev();
    layout.list("Last lines", 0, last_lines.map(|line| (line.seq, line.text.clone())));
    if summary.omitted.contains_key("details") {
        layout.line("The details need a larger budget.");
    }
    layout.0
}

fn put_head(summary: &Summary, layout: &mut Layout) {
    let outcome = summary.outcome.as_deref().unwrap_or("recorded").replace('_', " ");
    let mut head = vec![format!("{}: {outcome}", summary.stream)];
    head.extend(
        summary.exit_code.filter(|&code| code != 0).map(|code| format!("exit status {code}")),
    );
    head.extend(summary.duration_ms.map(duration));
    head.extend(summary.attempts.filter(|&count| count > 1).map(|count| counted(count, "attempt")));
    layout.line(&head.join(", "));
    let mut put = |label: &str, text: Option<String>| {
        text.inspect(|text| layout.line(&format!("{label:11}{text}")));
    };
    put("Command", summary.command.clone());
    let directory = summary.cwd.as_ref().map(|cwd| format!(", in {cwd}")).unwrap_or_default();
    put("Agent", agent(summary).map(|agent| agent + &directory));
    let asked = summary.prompt.as_ref().map(|it| (one_line(&it.text), it.seq));
    put("Asked", asked.map(|(text, seq)| format!("{} (#{seq})", clip(&text, MAX_PROMPT_BYTES))));
    put("Repository", summary.git.as_ref().and_then(git::place));
    let from = summary.started.as_ref().map(|time| format!(", from {:.19}Z", time));
    let records =
        format!("#{} to #{}{}", summary.first_seq, summary.last_seq, from.unwrap_or_default());
    let has_records = summary.first_seq <= summary.last_seq;
    put("Records", Some(if has_records { records } else { "none".into() }));
    let earlier =
        format!("the stream also has earlier runs; `tailspool runs {}` lists them", summary.stream);
    put("Earlier", summary.earlier_runs.then_some(earlier));
    put("Partial", partial(summary));
    put("Diagnosis", summary.diagnosis.as_ref().map(|it| format!("{} (#{})", it.text, it.seq)));
    put("Usage", summary.usage_seq.map(|seq| format!("{} (#{seq})", usage(summary))));
    let masked = summary.masked.map(|it| format!("{} (#{})", counted(it.count, "secret"), it.seq));
    put("Masked", masked);
    let unreadable = summary.unreadable.map(|it| (counted(it.count, "line"), it.seq));
    put("Unreadable", unreadable.map(|(lines, seq)| format!("{lines} of broken JSON (#{seq})")));
}

/// With its models.
pub(crate) fn agent(summary: &Summary) -> Option<String> {
    let models = summary.models.iter().map(|model| &*model.name).filter(|&it| it != UNKNOWN_MODEL);
    let agent = summary.agent.as_deref().into_iter().chain(models).collect::<Vec<_>>().join(", ");
    summary.agent.as_ref().map(|_| agent)
}

/// Why the figures may be too low, if they may.
pub(crate) fn partial(summary: &Summary) -> Option<String> {
    let of_git = summary.git.as_ref().map_or_else(String::new, |git| git.incomplete.join("; "));
    let no_price = match &*summary.unpriced_models.join(", ") {
        UNKNOWN_MODEL => "the agent does not name its model, so its tokens have no price".into(),
        names => {
            format!("no price is known for {names} (set one under [prices] in the config file)")
        }
    };
    let not_understood = summary.not_understood.map_or(String::new(), |it| {
        format!(
            "{} (#{}) of an agent's JSON in an unknown format",
            counted(it.count, "line"),
            it.seq
        )
    });
    let reasons = summary.partial_reasons.iter().map(|reason| match &**reason {
        "gaps" => "records are missing",
        "withheld" => "this token may not see content",
        "no_totals" => "the agent gave no final totals, so some tokens are missing",
        "no_price" => &no_price,
        "not_understood" => &not_understood,
        "session_not_found" => "the agent's session was not found",
        "too_varied" => "too many different items to count them all",
        "out_of_time" => "reading the stream timed out",
        "git" => &of_git,
        other => other,
    });
    let reasons = reasons.collect::<Vec<_>>().join("; ");
    let totals = format!("the totals may be too low: {reasons}");
    summary.partial.then(|| totals.trim_end_matches(": ").into())
}

pub(crate) fn usage(summary: &Summary) -> String {
    let tokens = [
        (summary.input_tokens, "tokens in"),
        (summary.output_tokens, "out"),
        (summary.cache_read_tokens, "read from cache"),
        (summary.cache_write_tokens, "written to cache"),
    ];
    let tokens =
        tokens.iter().filter_map(|(count, what)| Some(format!("{} {what}", grouped((*count)?))));
    let about = if summary.cost_estimated { "about " } else { "" };
    tokens
        .chain(summary.cost_usd.map(|cost| format!("{about}{}", units::show_cost(cost))))
        .collect::<Vec<_>>()
        .join(", ")
}

pub(crate) fn put_lists(summary: &Summary, layout: &mut impl Lists) {
    let relative =
        |text: &str| relative_to(summary.cwd.as_deref().unwrap_or_default(), text).to_owned();
    let omitted = |name: &str| summary.omitted.get(name).copied().unwrap_or(0);
    let gaps = summary.gaps.iter().map(|gaps| {
        let lost =
            gaps.lost.map_or("an unknown number of records".into(), |lost| counted(lost, "record"));
        (gaps.seq, format!("{}{}: {lost} lost", times(gaps.count), gaps.reason))
    });
    layout.trouble("Gaps", omitted("gaps"), gaps);
    // The first line tells all of a lone attempt that succeeded.
    if summary.attempts > Some(1) || summary.exit_code != Some(0) {
        let endings = summary.endings.iter().rev().map(|ending| {
            let after = ending.duration_ms.map(|ms| format!(", {}", duration(ms)));
            let after = after.unwrap_or_default();
            (ending.seq, format!("attempt {}{after}: {}", ending.attempt, ending.text))
        });
        layout.trouble("Attempts", omitted("endings"), endings);
    }
    let loops = summary.loops.iter().rev().map(|found| {
        let who = if found.subagent { ", by a subagent" } else { "" };
        let times = grouped(found.count);
        (found.seq, format!("{times} times in a row{who}: {}", found.calls.join(" → ")))
    });
    layout.trouble("Loops", omitted("loops"), loops);
    let row = |group: &Group| (group.seq, format!("{}{}", times(group.count), group.text));
    layout.trouble("Errors", omitted("errors"), summary.errors.iter().map(row));
    layout.list("Warnings", omitted("warnings"), summary.warnings.iter().map(row));

    let (calls, failed) = (summary.tool_calls.unwrap_or(0), summary.failed_tool_calls.unwrap_or(0));
    let title = format!("Tools ({}, {} failed)", counted(calls, "call"), grouped(failed));
    let tools = summary.tools.iter().map(|tool| {
        let mut text = format!("{}: {}", tool.name, counted(tool.calls, "call"));
        text.extend((tool.failed > 0).then(|| format!(", {} failed", grouped(tool.failed))));
        text.extend(tool.last_failure.as_ref().map(|it| {
            let arrow = if it.input.is_empty() || it.text.is_empty() { "" } else { " → " };
            format!(", last at #{}: {}{arrow}{}", it.seq, relative(&it.input), it.text)
        }));
        (tool.seq, text)
    });
    layout.list(&title, omitted("tools"), tools);
    let slowest = summary.slowest.iter().take(3);
    let slowest = slowest.map(|it| {
        (it.seq, format!("{} {} {}", duration(it.duration_ms), it.name, relative(&it.input)))
    });
    layout.list("Slowest calls", 0, slowest);
    let files = summary.files.iter();
    let files = files.map(|it| (it.seq, format!("{}{}", times(it.edits), relative(&it.path))));
    layout.list("Files edited", omitted("files"), files);
    if let Some(it) = &summary.git {
        layout.list("Commits", omitted("commits"), git::commits(it));
        layout.list(
            &git::changes_title(it, omitted("changes")),
            omitted("changes"),
            git::changes(it),
        );
    }
    let hosts =
        summary.denied_hosts.iter().map(|it| (it.seq, format!("{}{}", times(it.count), it.host)));
    layout.trouble("Hosts denied", omitted("denied_hosts"), hosts);
}

fn times(count: u64) -> String {
    if count == 1 { String::new() } else { format!("{}x ", grouped(count)) }
}

pub(crate) fn duration(millis: u64) -> String {
    match millis / 1000 {
        0 => format!("{millis}ms"),
        seconds @ ..60 => format!("{seconds}.{}s", millis % 1000 / 100),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}
