//! Groups of failures, each with when it was seen and how to open it.

use tailspool_catalog::{FailureGroup, FailureKind};
use tailspool_common::counted;
use tailspool_parse::events::describe_cause;
use tailspool_parse::terminal::one_line;

use super::{Audience, Style};
use crate::table::{Paint, head};

pub fn failures_text(groups: &[FailureGroup], style: &Style) -> String {
    let canvas = style.canvas();
    let width = groups.iter().map(|group| counted(group.runs, "run").len()).max().unwrap_or(0);
    let mut out = String::new();
    for group in groups {
        let runs = format!("{:>width$}", counted(group.runs, "run"));
        let what = head(&what(group), canvas.room(width + 2));
        out += &format!("{}  {what}\n", canvas.paint(Paint::Bold, &runs));
        let mut steps = next_steps(group, style);
        if steps.join("; ").len() <= canvas.room(width + 2) {
            steps = vec![steps.join("; ")];
        }
        for line in [when(group, style)].into_iter().chain(steps) {
            out += &format!("{:width$}  {}\n", "", canvas.paint(Paint::Dim, &line));
        }
    }
    out
}

fn what(group: &FailureGroup) -> String {
    let kind = match (group.kind, &group.tool) {
        (FailureKind::Cause, _) => "ended by".into(),
        (FailureKind::Error, _) => "error".into(),
        (FailureKind::Tool, Some(tool)) => format!("tool {tool}"),
        (FailureKind::Tool, None) => "tool".into(),
    };
    let text = match group.kind {
        FailureKind::Cause => describe_cause(&group.text),
        FailureKind::Error | FailureKind::Tool => group.text.clone(),
    };
    one_line(&format!("[{kind}] {text}"))
}

fn when(group: &FailureGroup, style: &Style) -> String {
    let times = counted(group.count, "time");
    match [&group.first_seen, &group.last_seen].map(|time| style.clock(time)) {
        [first, last] if first == last => format!("{times}, at {last}"),
        [first, last] => format!("{times}, first {first}, last {last}"),
    }
}

fn next_steps(
    FailureGroup { stream, seq, id, runs, .. }: &FailureGroup,
    style: &Style,
) -> Vec<String> {
    let open = format!("tailspool summary {stream} --at {seq}");
    match style.audience {
        Audience::Model => {
            vec![format!("latest: stream={stream} at={seq}; its runs: failure={id}")]
        }
        _ if *runs > 1 => vec![open, format!("tailspool runs --failure {id}")],
        _ => vec![open],
    }
}
