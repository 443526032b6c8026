//! Runs, one a row.

use tailspool_catalog::{Run, Spent};
use tailspool_common::counted;

use super::{Audience, Costs, Style, UNKNOWN, subject, verdict};
use crate::summary::duration;
use crate::table::{Cell, Paint, align};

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
    align(&rows, style.canvas()) + &style.footer(&footer)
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
