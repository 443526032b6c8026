//! What can be asked across runs.

use std::fmt;
use std::str::FromStr;
use std::time::Instant;

use jiff::tz::TimeZone;
use tailspool_journal::{Glob, Labels, Micros, Reach};

/// Who asks, and for how long.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    pub reach: &'a Reach,
    pub sees_content: bool,
    /// Past it, the answer tells of what was not read, or has a cursor to go on from.
    pub deadline: Option<Instant>,
    /// Hears how many bytes have been indexed, and of how many.
    pub progress: Option<&'a (dyn Fn(u64, u64) + Sync)>,
}

impl Asker<'_> {
    /// One who sees all of the store, and can wait.
    pub fn owner() -> Self {
        static ALL: Reach = Reach { globs: Vec::new(), selector: Labels::new() };
        Self { reach: &ALL, sees_content: true, deadline: None, progress: None }
    }

    pub(crate) fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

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
    /// Other spellings of `file`, such as without symbolic links.
    pub file_aliases: Vec<String>,
    pub model: Option<String>,
    pub repo: Option<String>,
    /// The id of a [`FailureGroup`](crate::FailureGroup).
    pub failure: Option<String>,
}

impl RunFilter {
    /// Whether any of the time from `first` to `last` is asked about.
    pub(crate) fn overlaps(&self, (first, last): (Micros, Micros)) -> bool {
        self.since.is_none_or(|since| last >= since) && self.until.is_none_or(|until| first < until)
    }

    pub(crate) fn holds_labels(&self, labels: &Labels) -> bool {
        self.labels.iter().all(|(key, value)| labels.get(key) == Some(value))
    }
}

/// Which part of an answer is wanted.
#[derive(Clone, Debug)]
pub struct PageLimit {
    /// From the page before, of the same question.
    pub cursor: Option<String>,
    pub items: usize,
    /// A page of matches ends once its records' texts have passed this.
    pub bytes: usize,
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

impl UsageGrouping {
    /// Each text is a key, or several with commas between. With none, it is by day.
    pub fn parse(texts: &[impl AsRef<str>], zone: TimeZone) -> Result<Self, String> {
        const MAX_KEYS: usize = 8;
        let mut keys = Vec::new();
        for text in texts.iter().flat_map(|text| text.as_ref().split(',')) {
            let key = text.trim().parse()?;
            if !keys.contains(&key) {
                keys.push(key);
            }
            if keys.len() > MAX_KEYS {
                return Err(format!("usage can be grouped by at most {MAX_KEYS} keys"));
            }
        }
        keys.extend(texts.is_empty().then_some(UsageKey::Day));
        Ok(Self { keys, zone })
    }
}

/// For [`RunFilter::outcomes`].
pub fn parse_outcome(text: &str) -> Result<String, String> {
    let known =
        ["succeeded", "failed", "timed_out", "stopped", "gave_up", "running", "interrupted"];
    let outcome = text.replace([' ', '-'], "_");
    if known.contains(&&*outcome) {
        return Ok(outcome);
    }
    Err(format!("{text:?} is not an outcome; use one of {}", known.join(", ")))
}
