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
    /// As in a summary.
    pub outcome: Option<String>,
    /// Why it did not succeed, by the `signature` of the summary's `diagnosis`, or else its `cause`.
    pub cause: Option<String>,
    pub exit_code: Option<i32>,
    pub attempts: Option<u64>,
    pub agent: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = HashMap<String, String>))]
    pub labels: Labels,
    pub command: Option<String>,
    /// The start of what the agent was asked first.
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

/// Tokens and cost, under a summary's names.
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
    /// Some of the cost is from a list of prices, and not from the agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cost_estimated: bool,
    /// The cost leaves them out.
    pub unpriced_models: Vec<String>,
}

/// What an answer could not look at, among the streams and times that were asked about.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Coverage {
    /// How many runs were looked at.
    pub runs: u64,
    /// Those of them that lack records.
    pub runs_with_gaps: u64,
    /// Streams that were deleted, or that retention took.
    pub removed_streams: u64,
    /// Records of content, which the token may not see.
    pub withheld_records: u64,
    pub unreadable_streams: u64,
    /// Streams that there was no time to read. Asking again goes on with them.
    pub unread_streams: u64,
}

/// Runs, newest first.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RunsPage {
    pub runs: Vec<Run>,
    /// The last page has none.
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
    /// Each key that was asked for, under its name; null where a run has none. An hour is its start
    /// in RFC 3339, a day is `2026-03-04`, and a week is the day of its Monday.
    #[serde(flatten)]
    pub keys: BTreeMap<String, Option<String>>,
}

/// Rows in order of time, and within one time the dearest first.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct UsagePage {
    pub rows: Vec<UsageRow>,
    /// Of the rows of all pages.
    pub total: UsageRow,
    /// The last page has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    pub coverage: Coverage,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum FailureKind {
    /// Why runs ended badly.
    Cause,
    Error,
    /// A tool's failed calls.
    Tool,
}

/// Failures that are alike, by the latest of them.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FailureGroup {
    /// Give it as `failure` to list the group's runs.
    pub id: String,
    pub kind: FailureKind,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub runs: u64,
    pub count: u64,
    pub first_seen: String,
    pub last_seen: String,
    /// With `seq`, the record to open.
    pub stream: String,
    pub seq: u64,
}

/// Groups, those of the most runs first.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FailuresPage {
    pub failures: Vec<FailureGroup>,
    /// The last page has none.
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
