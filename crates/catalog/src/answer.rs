//! The answers, as their JSON has them. What is not known, or is withheld, is left out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tailspool_analysis::Quote;
use tailspool_journal::Labels;
use tailspool_query::JsonRecord;

/// One `tailspool run`, one collected session or one container's life.
#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
)]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Run {
    pub stream: String,
    pub first_seq: u64,
    pub last_seq: u64,
    pub started: Option<String>,
    pub duration_ms: Option<u64>,
    /// The run's outcome, with the same values as in a summary.
    pub outcome: Option<String>,
    /// Why the run did not succeed: the `signature` of the summary's `diagnosis`, or else its
    /// `cause`.
    pub cause: Option<String>,
    pub exit_code: Option<i32>,
    pub attempts: Option<u64>,
    pub agent: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = HashMap<String, String>))]
    pub labels: Labels,
    pub command: Option<String>,
    /// The start of the first prompt that the agent was given.
    pub prompt: Option<Quote>,
    pub repo: Option<String>,
    pub branch: Option<String>,
    pub tool_calls: Option<u64>,
    pub failed_tool_calls: Option<u64>,
    #[serde(flatten)]
    pub spent: Spent,
    /// The figures may be too low.
    pub partial: bool,
    pub partial_reasons: Vec<String>,
}

/// Tokens and cost. The fields have the same names as in a summary.
#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
)]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Spent {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// Some of the cost is estimated from list prices, not reported by the agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cost_estimated: bool,
    /// Models with no known price, which the cost does not include.
    pub unpriced_models: Vec<String>,
}

/// What the answer could not include, among the streams and times that were requested.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Coverage {
    /// How many runs were examined.
    pub runs: u64,
    /// How many of those runs have gaps.
    pub runs_with_gaps: u64,
    /// How many streams were deleted, or removed by retention.
    pub removed_streams: u64,
    /// How many records were withheld because the token lacks the `content` scope.
    pub withheld_records: u64,
    pub unreadable_streams: u64,
    /// How many streams were not read in time. Repeat the request to include them.
    pub unread_streams: u64,
}

/// Runs, newest first.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RunsPage {
    pub runs: Vec<Run>,
    /// The cursor for the next page. Omitted on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    pub coverage: Coverage,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct UsageRow {
    pub runs: u64,
    #[serde(flatten)]
    pub spent: Spent,
    /// The value of each requested key, or null if a run has none. An hour is its start in RFC
    /// 3339, a day is like `2026-03-04`, and a week is the date of its Monday.
    #[serde(flatten)]
    pub keys: BTreeMap<String, Option<String>>,
}

/// Rows in time order. Rows with the same time are sorted by cost, highest first.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct UsagePage {
    pub rows: Vec<UsageRow>,
    /// The total of the rows on all pages.
    pub total: UsageRow,
    /// The cursor for the next page. Omitted on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    pub coverage: Coverage,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum FailureKind {
    /// The cause of a run that did not succeed.
    Cause,
    Error,
    /// A tool's failed calls.
    Tool,
}

/// A group of similar failures, represented by the latest one.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FailureGroup {
    /// Pass this as `failure` to list the group's runs.
    pub id: String,
    pub kind: FailureKind,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub runs: u64,
    pub count: u64,
    pub first_seen: String,
    pub last_seen: String,
    /// The stream of the latest failure. `seq` is its record.
    pub stream: String,
    pub seq: u64,
}

/// Groups of failures, sorted by the number of runs, highest first.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FailuresPage {
    pub failures: Vec<FailureGroup>,
    /// The cursor for the next page. Omitted on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    pub coverage: Coverage,
}

/// In JSON it is the record with `stream`, and with `excerpt`: `{before, match, after}`.
#[derive(Clone, Debug)]
pub struct Match {
    pub stream: String,
    /// For a match in a kept tool result, the stream and the first record of the run that made it.
    pub run: Option<(String, u64)>,
    /// The part of its line in which the match starts.
    pub record: JsonRecord<'static>,
    /// As people see it: what comes before the match, the match, and what comes after.
    pub excerpt: [String; 3],
}

/// Matches, newest first and run by run. A page may be empty and still have a cursor.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct SearchPage {
    pub matches: Vec<Match>,
    /// Those that hold the matches.
    pub runs: Vec<Run>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    pub coverage: Coverage,
}
