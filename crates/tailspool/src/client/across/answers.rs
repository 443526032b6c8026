//! The answers across runs. What is not known, or is withheld from a token, is `None`.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tailspool_analysis::DEFAULT_SUMMARY_BYTES;
use tailspool_catalog as catalog;
use tailspool_common::units::parse_time;

use crate::client::time::system_time;
use crate::{Item, Record};

/// As much as a server gives.
const MAX_SUMMARY_BYTES: usize = 512 * 1024;

/// What happened in one run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The run's first record.
    pub first_seq: u64,
    /// Its last.
    pub last_seq: u64,
    /// As [`Run::outcome`].
    pub outcome: Option<String>,
    /// As `tailspool summary` prints it.
    pub text: String,
    /// All of its figures and lists, as `tailspool summary --json` prints them.
    pub json: String,
}

/// One `tailspool run`, one collected session or one container's life.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// The stream that holds it.
    pub stream: String,
    /// Its first record.
    pub first_seq: u64,
    /// Its last.
    pub last_seq: u64,
    /// When it began.
    pub started: Option<SystemTime>,
    /// How long it took.
    pub duration: Option<Duration>,
    /// `succeeded`, `failed`, `timed_out`, `stopped`, `gave_up`, `running` or `interrupted`.
    pub outcome: Option<String>,
    /// Why it did not succeed.
    pub cause: Option<String>,
    /// Of its verdict.
    pub exit_code: Option<i32>,
    /// How often its command was started.
    pub attempts: Option<u64>,
    /// The agent that did the work.
    pub agent: Option<String>,
    /// Its stream's.
    pub labels: BTreeMap<String, String>,
    /// What was run.
    pub command: Option<String>,
    /// The start of what the agent was asked first.
    pub prompt: Option<String>,
    /// The repository that it worked in.
    pub repo: Option<String>,
    /// The branch that it ended on.
    pub branch: Option<String>,
    /// How many tools it called.
    pub tool_calls: Option<u64>,
    /// How many of those calls failed.
    pub failed_tool_calls: Option<u64>,
    /// Its tokens and cost.
    pub spent: Spent,
    /// The figures may be too low.
    pub partial: bool,
    /// Why, as a summary says it.
    pub partial_reasons: Vec<String>,
}

/// Tokens and cost.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Spent {
    /// Without those that were cached.
    pub input_tokens: Option<u64>,
    /// What the models wrote.
    pub output_tokens: Option<u64>,
    /// Input that was read from a cache.
    pub cache_read_tokens: Option<u64>,
    /// Input that was written to one.
    pub cache_write_tokens: Option<u64>,
    /// In US dollars.
    pub cost_usd: Option<f64>,
    /// Some of the cost is from a list of prices, and not from the agent.
    pub cost_estimated: bool,
    /// The cost leaves them out.
    pub unpriced_models: Vec<String>,
}

/// What an answer could not look at.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Coverage {
    /// How many runs were looked at.
    pub runs: u64,
    /// Those of them that lack records.
    pub runs_with_gaps: u64,
    /// Streams that were deleted, or that retention took.
    pub removed_streams: u64,
    /// Records of content, which the token may not see.
    pub withheld_records: u64,
    /// Streams that are damaged past reading, or of a newer format.
    pub unreadable_streams: u64,
    /// Streams that a server had no time to read. Asking again goes on with them.
    pub unread_streams: u64,
}

/// A place where something was said.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Match {
    /// The stream that holds it.
    pub stream: String,
    /// The event, or the part of a line in which the match starts.
    pub record: Record,
    /// As people see it: what comes before the match, the match, and what comes after.
    pub excerpt: [String; 3],
    /// Of a match in a kept tool result, the stream and the first record of the run that made it.
    pub run: Option<(String, u64)>,
}

/// What was spent under one value of each key.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct UsageRow {
    /// Each key that was asked for; `None` where a run has none.
    pub keys: BTreeMap<String, Option<String>>,
    /// How many runs spent something here.
    pub runs: u64,
    /// What they spent.
    pub spent: Spent,
}

/// Failures that are alike, by the latest of them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FailureGroup {
    /// For [`RunQuery::failure`](crate::RunQuery::failure).
    pub id: String,
    /// What sort they are.
    pub kind: FailureKind,
    /// What went wrong.
    pub text: String,
    /// The tool whose calls failed.
    pub tool: Option<String>,
    /// In how many runs.
    pub runs: u64,
    /// How often in all.
    pub count: u64,
    /// When the first was.
    pub first_seen: SystemTime,
    /// When the latest was.
    pub last_seen: SystemTime,
    /// The stream of the latest.
    pub stream: String,
    /// Its record.
    pub seq: u64,
}

/// The sorts of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// Why runs ended badly.
    Cause,
    /// An error that was printed.
    Error,
    /// A tool's failed calls.
    Tool,
}

/// Declares a page: its own lists, and what all pages have.
macro_rules! page {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ty = $convert:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $kind,)*
            /// Goes on after this page. The last has none.
            pub cursor: Option<String>,
            /// What the answer could not look at.
            pub coverage: Coverage,
        }

        impl $name {
            pub(super) fn of(page: catalog::$name) -> Self {
                Self {
                    $($field: $convert(page.$field),)*
                    cursor: page.cursor,
                    coverage: Coverage::of(&page.coverage),
                }
            }
        }
    };
}

page! {
    /// A page of runs.
    RunsPage {
        /// Newest first.
        runs: Vec<Run> = each(Run::of),
    }
}

page! {
    /// A page of matches. It may be empty and still have a cursor.
    SearchPage {
        /// Newest first, and run by run.
        matches: Vec<Match> = Match::all_of,
        /// Those that hold the matches.
        runs: Vec<Run> = each(Run::of),
    }
}

page! {
    /// A page of usage.
    UsagePage {
        /// In order of time, and within one time the dearest first.
        rows: Vec<UsageRow> = each(UsageRow::of),
        /// Of the rows of all pages.
        total: UsageRow = UsageRow::of,
    }
}

page! {
    /// A page of failures.
    FailuresPage {
        /// Those of the most runs first.
        failures: Vec<FailureGroup> = each(FailureGroup::of),
    }
}

fn each<T, U>(convert: fn(T) -> U) -> impl Fn(Vec<T>) -> Vec<U> {
    move |list| list.into_iter().map(convert).collect()
}

fn time(text: &str) -> Option<SystemTime> {
    parse_time(text).ok().map(system_time)
}

impl Summary {
    pub(super) fn of(summary: tailspool_analysis::Summary) -> Self {
        Self {
            first_seq: summary.first_seq,
            last_seq: summary.last_seq,
            text: tailspool_report::summary::to_text(&summary, DEFAULT_SUMMARY_BYTES),
            json: String::from_utf8_lossy(&summary.to_json(MAX_SUMMARY_BYTES)).into_owned(),
            outcome: summary.outcome,
        }
    }
}

impl Run {
    fn of(run: catalog::Run) -> Self {
        Self {
            stream: run.stream,
            first_seq: run.first_seq,
            last_seq: run.last_seq,
            started: run.started.as_deref().and_then(time),
            duration: run.duration_ms.map(Duration::from_millis),
            outcome: run.outcome,
            cause: run.cause,
            exit_code: run.exit_code,
            attempts: run.attempts,
            agent: run.agent,
            labels: run.labels,
            command: run.command,
            prompt: run.prompt.map(|prompt| prompt.text),
            repo: run.repo,
            branch: run.branch,
            tool_calls: run.tool_calls,
            failed_tool_calls: run.failed_tool_calls,
            spent: Spent::of(run.spent),
            partial: run.partial,
            partial_reasons: run.partial_reasons,
        }
    }
}

impl Spent {
    fn of(spent: catalog::Spent) -> Self {
        Self {
            input_tokens: spent.input_tokens,
            output_tokens: spent.output_tokens,
            cache_read_tokens: spent.cache_read_tokens,
            cache_write_tokens: spent.cache_write_tokens,
            cost_usd: spent.cost_usd,
            cost_estimated: spent.cost_estimated,
            unpriced_models: spent.unpriced_models,
        }
    }
}

impl Coverage {
    fn of(coverage: &catalog::Coverage) -> Self {
        Self {
            runs: coverage.runs,
            runs_with_gaps: coverage.runs_with_gaps,
            removed_streams: coverage.removed_streams,
            withheld_records: coverage.withheld_records,
            unreadable_streams: coverage.unreadable_streams,
            unread_streams: coverage.unread_streams,
        }
    }
}

impl Match {
    fn all_of(matches: Vec<catalog::Match>) -> Vec<Self> {
        let convert = |found: catalog::Match| match Item::of(&found.record.item()) {
            Item::Record(record) => {
                Some(Self { stream: found.stream, record, excerpt: found.excerpt, run: found.run })
            }
            Item::Gap(_) | Item::Withheld(_) => None,
        };
        matches.into_iter().filter_map(convert).collect()
    }
}

impl UsageRow {
    fn of(row: catalog::UsageRow) -> Self {
        Self { keys: row.keys, runs: row.runs, spent: Spent::of(row.spent) }
    }
}

impl FailureGroup {
    fn of(group: catalog::FailureGroup) -> Self {
        Self {
            id: group.id,
            kind: match group.kind {
                catalog::FailureKind::Cause => FailureKind::Cause,
                catalog::FailureKind::Error => FailureKind::Error,
                catalog::FailureKind::Tool => FailureKind::Tool,
            },
            text: group.text,
            tool: group.tool,
            runs: group.runs,
            count: group.count,
            first_seen: time(&group.first_seen).unwrap_or(UNIX_EPOCH),
            last_seen: time(&group.last_seen).unwrap_or(UNIX_EPOCH),
            stream: group.stream,
            seq: group.seq,
        }
    }
}
