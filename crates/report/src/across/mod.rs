//! The answers across runs as text. Recorded text never acts on a terminal.

mod coverage;
mod failures;
mod runs;
mod search;
mod usage;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tailspool_catalog::{Run, Spent};
use tailspool_parse::events::describe_cause;
use tailspool_parse::terminal::one_line;

pub use self::coverage::{Topic, caveat};
pub use self::failures::failures_text;
pub use self::runs::runs_text;
pub use self::search::SearchPrinter;
pub use self::usage::usage_text;
use crate::table::{Canvas, Paint};

/// Stands for what is not known.
const UNKNOWN: &str = "-";

#[derive(Clone, Copy, Debug)]
pub enum Audience {
    /// Gets lines that fit, round figures, bars, and what to type next.
    Terminal(Canvas),
    /// Gets whole lines and exact figures.
    Pipe,
    /// Gets the same, with the arguments of the MCP tools in place of commands.
    Model,
}

#[derive(Clone, Debug)]
pub struct Style {
    pub audience: Audience,
    /// In which times are shown.
    pub zone: TimeZone,
}

impl Style {
    fn canvas(&self) -> Canvas {
        match self.audience {
            Audience::Terminal(canvas) => canvas,
            Audience::Pipe | Audience::Model => Canvas::default(),
        }
    }

    fn is_terminal(&self) -> bool {
        matches!(self.audience, Audience::Terminal(_))
    }

    /// A line of ours that only a terminal gets.
    fn footer(&self, text: &str) -> String {
        if self.is_terminal() {
            self.canvas().paint(Paint::Dim, text) + "\n"
        } else {
            String::new()
        }
    }

    /// `2026-03-04 10:15`, of a time in RFC 3339.
    fn clock(&self, time: &str) -> String {
        time.parse::<Timestamp>().map_or(UNKNOWN.into(), |time| {
            time.to_zoned(self.zone.clone()).strftime("%Y-%m-%d %H:%M").to_string()
        })
    }
}

/// `failed: rate_limit`, and its colour.
fn verdict(run: &Run) -> (String, Paint) {
    let outcome = run.outcome.as_deref().unwrap_or("recorded");
    let paint = match outcome {
        "succeeded" => Paint::Good,
        "running" => Paint::Accent,
        "stopped" => Paint::Uneasy,
        "recorded" => Paint::Plain,
        _ => Paint::Bad,
    };
    let exit = run.exit_code.filter(|&code| code != 0 && outcome == "failed");
    let cause = run.cause.clone().filter(|cause| cause != "unknown" && cause != outcome);
    match cause.as_deref().map(describe_cause).or(exit.map(|code| format!("exit {code}"))) {
        Some(cause) => (format!("{outcome}: {cause}").replace('_', " "), paint),
        None => (outcome.replace('_', " "), paint),
    }
}

/// What the agent was asked, or else what was run.
fn subject(run: &Run) -> String {
    let prompt = run.prompt.as_ref().map(|prompt| &prompt.text);
    prompt.or(run.command.as_ref()).map(|text| one_line(text)).unwrap_or_default()
}

/// Shows the costs of one column with the same number of decimals.
#[derive(Clone, Copy)]
struct Costs {
    decimals: usize,
}

impl Costs {
    fn of<'a>(column: impl IntoIterator<Item = &'a Spent>) -> Self {
        let has_dollars = column.into_iter().any(|spent| spent.cost_usd >= Some(1.0));
        Self { decimals: if has_dollars { 2 } else { 4 } }
    }

    /// `~` marks an estimate.
    fn show(self, spent: &Spent) -> String {
        let Some(usd) = spent.cost_usd else { return UNKNOWN.into() };
        let Self { decimals } = self;
        let least = 0.1_f64.powi(decimals as i32);
        match usd {
            _ if usd > 0.0 && usd < least / 2.0 => format!("<${least:.decimals$}"),
            _ if spent.cost_estimated => format!("~${usd:.decimals$}"),
            _ => format!("${usd:.decimals$}"),
        }
    }
}
