//! Runs, one a row.

use tailspool_catalog::{Run, Spent};
use tailspool_common::counted;

use super::{Audience, Costs, Style, UNKNOWN, subject, verdict};
use crate::summary::duration;
use crate::table::{Cell, Paint, align, head, leading_columns};

/// With less room than this for what was asked, a run takes two lines.
const MIN_ASKED_COLUMNS: usize = 24;
/// Up to the outcome.
const FIRST_LINE_CELLS: usize = 4;

/// A pipe gets one run a line and nothing else.
pub fn runs_text(runs: &[Run], style: &Style) -> String {
    let Some(newest) = runs.first() else { return String::new() };
    let costs = Costs::of(runs.iter().map(|run| &run.spent));
    let mut rows = Vec::from_iter(runs.iter().map(|run| row(run, costs, style)));
    if !matches!(style.audience, Audience::Pipe) {
        let heading = |text| match text {
            "AT" | "TOOK" | "COST" => Cell::number(text).painted(Paint::Bold),
            _ => Cell::text(text).painted(Paint::Bold),
        };
        let headings = ["STARTED", "STREAM", "AT", "OUTCOME", "AGENT", "TOOK", "COST", "ASKED"];
        rows.insert(0, headings.map(heading).into());
    }
    let total = Spent {
        cost_usd: runs.iter().filter_map(|run| run.spent.cost_usd).reduce(|sum, usd| sum + usd),
        cost_estimated: runs.iter().any(|run| run.spent.cost_estimated),
        ..Spent::default()
    };
    let cost = total.cost_usd.map(|_| format!(", {}", Costs::of([&total]).show(&total)));
    let footer = format!(
        "{}{}. To open one: tailspool summary {} --at {}",
        counted(runs.len() as u64, "run"),
        cost.unwrap_or_default(),
        newest.stream,
        newest.first_seq
    );
    let canvas = style.canvas();
    if canvas.room(leading_columns(&rows)) >= MIN_ASKED_COLUMNS {
        return align(&rows, canvas) + &style.footer(&footer);
    }
    rows.iter_mut().for_each(|row| row.truncate(FIRST_LINE_CELLS));
    let first_lines = align(&rows, canvas);
    let details = runs.iter().map(|run| {
        let text = head(&details(run, costs), canvas.room(0));
        canvas.paint(Paint::Dim, &text) + "\n"
    });
    let under = [String::new()].into_iter().chain(details);
    let text: String =
        first_lines.lines().zip(under).map(|(line, under)| format!("{line}\n{under}")).collect();
    text + &style.footer(&footer)
}

/// A run's second line.
fn details(run: &Run, costs: Costs) -> String {
    let cost = run.spent.cost_usd.map(|_| costs.show(&run.spent));
    let known = [run.agent.clone(), run.duration_ms.map(duration), cost].into_iter().flatten();
    format!("  {}  {}", Vec::from_iter(known).join(", "), subject(run)).trim_end().into()
}

fn row(run: &Run, costs: Costs, style: &Style) -> Vec<Cell> {
    let (verdict, paint) = verdict(run);
    vec![
        Cell::text(&style.clock(run.started.as_deref().unwrap_or_default())),
        Cell::text(&run.stream).painted(Paint::Accent),
        Cell::number(&run.first_seq.to_string()),
        Cell::text(&verdict).painted(paint),
        Cell::text(run.agent.as_deref().unwrap_or(UNKNOWN)),
        Cell::number(&run.duration_ms.map_or(UNKNOWN.into(), duration)),
        Cell::number(&costs.show(&run.spent)),
        Cell::text(&subject(run)),
    ]
}
