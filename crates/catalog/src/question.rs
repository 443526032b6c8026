//! What can be asked across runs.

use std::fmt;
use std::str::FromStr;

use jiff::tz::TimeZone;
use tailspool_journal::{Glob, Micros};

/// Which runs a question is about. A run must pass every test, and any one value of a list.
#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    pub streams: Vec<Glob>,
    /// All of them.
    pub labels: Vec<(String, String)>,
    /// A run passes if any of it lies from `since` to `until`. Usage, matches and failures go by
    /// their own times.
    pub since: Option<Micros>,
    pub until: Option<Micros>,
    pub agents: Vec<String>,
    pub outcomes: Vec<String>,
    /// Those that failed, timed out, gave up or were interrupted.
    pub failed: bool,
    /// Those that changed this file: an absolute path, or the last parts of one.
    pub file: Option<String>,
    pub model: Option<String>,
    pub repo: Option<String>,
    /// The id of a [`FailureGroup`](crate::FailureGroup).
    pub failure: Option<String>,
}

/// Which part of an answer is wanted.
#[derive(Clone, Debug)]
pub struct PageLimit {
    /// From the page before, of the same question.
    pub cursor: Option<String>,
    pub items: usize,
}

#[derive(Clone, Debug)]
pub enum SearchText {
    /// Whole words in this order, in any case.
    Words(String),
    Regex(String),
}

#[derive(Clone, Debug)]
pub struct UsageGrouping {
    pub keys: Vec<UsageKey>,
    /// In which hours, days and weeks begin.
    pub zone: TimeZone,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UsageKey {
    Hour,
    Day,
    Week,
    Model,
    Agent,
    Repo,
    Label(String),
}

impl UsageKey {
    const PLAIN: [Self; 6] =
        [Self::Hour, Self::Day, Self::Week, Self::Model, Self::Agent, Self::Repo];
}

impl fmt::Display for UsageKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hour => f.write_str("hour"),
            Self::Day => f.write_str("day"),
            Self::Week => f.write_str("week"),
            Self::Model => f.write_str("model"),
            Self::Agent => f.write_str("agent"),
            Self::Repo => f.write_str("repo"),
            Self::Label(name) => write!(f, "label:{name}"),
        }
    }
}

impl FromStr for UsageKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(name) = text.strip_prefix("label:").filter(|name| !name.is_empty()) {
            return Ok(Self::Label(name.into()));
        }
        Self::PLAIN.into_iter().find(|key| key.to_string() == text).ok_or_else(|| {
            format!(
                "usage cannot be grouped by {text:?}; use hour, day, week, model, agent, repo or label:NAME"
            )
        })
    }
}
