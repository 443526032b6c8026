//! A summary's JSON, and how it is made to fit.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tailspool_common::shorten;
use tailspool_parse::terminal::escape_controls;

use crate::git::GitSummary;

pub const DEFAULT_SUMMARY_BYTES: usize = 8 * 1024;
pub const MIN_SUMMARY_BYTES: usize = 1024;
/// Of a list, whatever the budget.
pub const MAX_ITEMS: usize = 500;
pub(crate) const MAX_LINE_BYTES: usize = 300;
pub(crate) const MAX_MESSAGE_BYTES: usize = 4000;

/// What is not known is left out. Each `seq` is a record to read on from.
#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
)]
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Summary {
    pub stream: String,
    /// `succeeded`, `failed`, `timed_out`, `stopped`, `gave_up`, `running` or `interrupted`.
    pub outcome: Option<String>,
    pub exit_code: Option<i32>,
    pub command: Option<String>,
    pub agent: Option<String>,
    /// The first prompt that the agent was given.
    pub prompt: Option<Quote>,
    pub cwd: Option<String>,
    pub session_ids: Vec<String>,
    pub started: Option<String>,
    pub duration_ms: Option<u64>,
    /// The first record that the summary covers.
    pub first_seq: u64,
    pub last_seq: u64,
    /// The stream holds runs before this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub earlier_runs: bool,
    /// The figures may be too low.
    pub partial: bool,
    /// `gaps`, `withheld`, `no_totals`, `no_price`, `not_understood`, `session_not_found`,
    /// `too_varied`, `out_of_time` or `git`.
    pub partial_reasons: Vec<String>,
    pub attempts: Option<u64>,
    /// How each attempt ended, latest first.
    pub endings: Vec<Ending>,
    pub diagnosis: Option<Diagnosis>,
    pub errors: Vec<Group>,
    /// The loops that the agent got into, latest first.
    pub loops: Vec<Loop>,
    pub warnings: Vec<Group>,
    pub tool_calls: Option<u64>,
    pub failed_tool_calls: Option<u64>,
    pub tools: Vec<Tool>,
    pub slowest: Vec<SlowCall>,
    pub files: Vec<EditedFile>,
    pub git: Option<GitSummary>,
    pub denied_hosts: Vec<DeniedHost>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// Some of the cost is estimated from list prices, not reported by the agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cost_estimated: bool,
    /// Usage per model, most expensive first.
    pub models: Vec<Model>,
    /// Models with no known price, which the cost does not include.
    pub unpriced_models: Vec<String>,
    /// The last record that added to the tokens or the cost.
    pub usage_seq: Option<u64>,
    pub masked: Option<Count>,
    /// Lines of the agent's output that start as JSON but are truncated or malformed.
    pub unreadable: Option<Count>,
    /// Lines that look like an agent's JSON, in an unknown format.
    pub not_understood: Option<Count>,
    pub withheld: Option<u64>,
    pub gaps: Vec<Gaps>,
    pub last_message: Option<Quote>,
    /// The last lines of output, latest first.
    pub last_lines: Vec<Quote>,
    /// For each list, how many of its items did not fit.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub omitted: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Quote {
    pub text: String,
    pub seq: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Failure {
    /// The call's command or other input.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub input: String,
    /// The line of its output that says what failed.
    pub text: String,
    pub seq: u64,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Model {
    pub name: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cost_estimated: bool,
}

/// A number of records. `seq` is the first of them.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Count {
    pub count: u64,
    pub seq: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Ending {
    pub attempt: u64,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    pub seq: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Diagnosis {
    pub cause: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    pub text: String,
    pub seq: u64,
}

/// The same calls with the same results, `count` times in a row.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Loop {
    /// The calls in one round of the loop, each as the tool's name and its input.
    pub calls: Vec<String>,
    pub count: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub subagent: bool,
    pub seq: u64,
    pub last_seq: u64,
}

/// A group of similar lines, represented by the first one.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Group {
    pub text: String,
    pub count: u64,
    pub seq: u64,
    pub last_seq: u64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Tool {
    pub name: String,
    pub calls: u64,
    pub failed: u64,
    pub seq: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<Failure>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SlowCall {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub input: String,
    pub duration_ms: u64,
    pub seq: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct EditedFile {
    pub path: String,
    pub edits: u64,
    pub seq: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DeniedHost {
    pub host: String,
    pub count: u64,
    pub seq: u64,
}

/// All gaps with the same reason. `seq` is the position of the first.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Gaps {
    pub reason: String,
    pub count: u64,
    /// How many records were lost. Omitted if any gap has an unknown size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<u64>,
    pub seq: u64,
}

impl Count {
    pub(crate) fn add(count: &mut Option<Self>, more: u64, seq: u64) {
        if more > 0 {
            count.get_or_insert(Self { count: 0, seq }).count += more;
        }
    }
}

impl Summary {
    /// One line of at most `budget` bytes, its newline included. It is safe on a terminal too.
    pub fn to_json(&self, budget: usize) -> Vec<u8> {
        let render = |summary: &Self| {
            let mut json = serde_json::to_vec(summary).unwrap_or_default();
            escape_controls(&mut json, 0);
            json.push(b'\n');
            json
        };
        render(&self.fitted(MAX_ITEMS, |summary| render(summary).len() <= budget))
    }

    /// The fullest form that `fits`, with at most `items` in a list. The last resort takes less than
    /// half of [`MIN_SUMMARY_BYTES`], beside the stream's name.
    pub fn fitted(&self, items: usize, fits: impl Fn(&Self) -> bool) -> Self {
        let mut summary = self.clone();
        let fewer = std::iter::successors(Some(items), |&items| (items > 4).then(|| items * 3 / 4));
        let roomy = fewer.map(|items| (items, MAX_LINE_BYTES, 1000 + 300 * items));
        let cramped = [(3, 160, 800), (2, 120, 400), (1, 100, 200), (1, 50, 80), (0, 50, 80)];
        for (items, line_bytes, message_bytes) in roomy.chain(cramped) {
            summary.keep(items);
            summary.shorten(line_bytes, message_bytes);
            if fits(&summary) {
                return summary;
            }
        }
        summary.command = None;
        summary.prompt = None;
        summary.cwd = None;
        summary.last_message = None;
        if fits(&summary) {
            return summary;
        }
        let Self { stream, outcome, exit_code, attempts, first_seq, last_seq, partial, .. } =
            summary;
        let omitted = [("details".into(), 1)].into();
        let least = Self { stream, outcome, exit_code, attempts, omitted, ..Self::default() };
        Self { first_seq, last_seq, partial, ..least }
    }

    pub(crate) fn keep(&mut self, items: usize) {
        // The last error is often the verdict, however rare.
        for groups in [&mut self.errors, &mut self.warnings] {
            let latest = (0..groups.len()).max_by_key(|&at| groups[at].last_seq);
            if let Some(latest) = latest.filter(|&at| at >= items && items > 1) {
                groups[items - 1..=latest].rotate_right(1);
            }
        }
        fn cut<T>(list: &mut Vec<T>, items: usize) -> u64 {
            list.drain(items.min(list.len())..).count() as u64
        }
        let of_git = self.git.iter_mut().flat_map(|git| git.keep(items));
        for (name, count) in of_git.chain([
            ("endings", cut(&mut self.endings, items)),
            ("errors", cut(&mut self.errors, items)),
            ("loops", cut(&mut self.loops, items)),
            ("warnings", cut(&mut self.warnings, items)),
            ("tools", cut(&mut self.tools, items * 2)),
            ("files", cut(&mut self.files, items * 2)),
            ("denied_hosts", cut(&mut self.denied_hosts, items)),
            ("models", cut(&mut self.models, items)),
            ("unpriced_models", cut(&mut self.unpriced_models, items)),
            ("session_ids", cut(&mut self.session_ids, items)),
            ("gaps", cut(&mut self.gaps, items * 3)),
        ]) {
            if count > 0 {
                let omitted = self.omitted.entry(name.into()).or_default();
                *omitted = omitted.saturating_add(count);
            }
        }
        self.slowest.truncate(items);
        self.last_lines.truncate(items);
    }

    fn shorten(&mut self, line_bytes: usize, message_bytes: usize) {
        let failures = self.tools.iter_mut().filter_map(|tool| tool.last_failure.as_mut());
        let lines = (self.command.iter_mut())
            .chain(self.endings.iter_mut().map(|ending| &mut ending.text))
            .chain(self.errors.iter_mut().chain(&mut self.warnings).map(|group| &mut group.text))
            .chain(failures.flat_map(|failure| [&mut failure.input, &mut failure.text]))
            .chain(self.loops.iter_mut().flat_map(|found| &mut found.calls))
            .chain(self.last_lines.iter_mut().map(|quote| &mut quote.text))
            .chain(self.git.iter_mut().flat_map(GitSummary::texts))
            .chain(self.slowest.iter_mut().map(|call| &mut call.input));
        lines.for_each(|line| shorten(line, line_bytes));
        let messages =
            (self.last_message.iter_mut().chain(&mut self.prompt).map(|quote| &mut quote.text))
                .chain(self.diagnosis.iter_mut().map(|diagnosis| &mut diagnosis.text));
        messages.for_each(|message| shorten(message, message_bytes));
    }
}
