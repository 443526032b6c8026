//! The questions across runs.

use jiff::tz::TimeZone;
use tailspool_catalog::{
    Catalog, FailuresPage, RunFilter, RunsPage, SearchText, UsageGrouping, UsagePage, parse_outcome,
};
use tailspool_common::units::{parse_pair, parse_time, parse_zone};
use utoipa::IntoParams;

use super::extract::Admitted;
use super::openapi::SearchPage;
use super::query::{Query, named_pattern, wrong};
use super::respond::Json;
use crate::problem::Result;
use crate::reading::{MAX_PAGE_BYTES, MIN_PAGE_BYTES, Question};

const DEFAULT_ITEMS: usize = 100;
/// A chart wants all of its rows at once.
const DEFAULT_USAGE_ROWS: usize = 1000;
const MAX_ITEMS: usize = 10_000;

/// A run must match every parameter. If a parameter is repeated, any one of its values may match.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[allow(dead_code, reason = "it is read by the OpenAPI document alone")]
struct RunsQuery {
    /// Globs of stream names, with `*` and `?`.
    #[param(required = false, max_items = 64, example = json!(["demo*"]))]
    stream: Vec<String>,
    /// `KEY=VALUE`: only streams with all of these labels.
    #[param(required = false, max_items = 64, example = json!(["k=v"]))]
    label: Vec<String>,
    /// Only runs from this time on: RFC 3339, or a duration ago. Later pages measure the duration
    /// from the first request.
    #[param(example = "7d")]
    since: Option<String>,
    /// Only runs before this time.
    #[param(example = "2036-03-04T10:15:00Z")]
    until: Option<String>,
    /// Only runs of these agents, as a summary names them.
    #[param(required = false, max_items = 64)]
    agent: Vec<String>,
    /// `succeeded`, `failed`, `timed_out`, `stopped`, `gave_up`, `running` or `interrupted`.
    #[param(required = false, max_items = 64, example = json!(["succeeded"]))]
    outcome: Vec<String>,
    /// Only runs that failed, timed out, gave up or were interrupted.
    failed: Option<bool>,
    /// Only runs that changed this file: an absolute path, or the last parts of one.
    #[param(required = false, max_items = 64)]
    file: Vec<String>,
    /// Only runs that used this model.
    model: Option<String>,
    /// Only runs in this repository.
    repo: Option<String>,
    /// Only runs with a failure of the group that has this `id`.
    failure: Option<String>,
    /// The `cursor` of the previous page. Send the same parameters with it.
    cursor: Option<String>,
    /// The maximum number of entries per page. Defaults to 100, or 1,000 for usage.
    #[param(minimum = 1, maximum = 10000)]
    limit: Option<usize>,
    /// The maximum size of the response body, in bytes.
    #[param(minimum = 16384, maximum = 524288, default = 524288)]
    max_bytes: Option<usize>,
}

/// Takes what all the routes share, and so must come before a route takes its own.
fn question(kind: &'static str, default_items: usize, query: &mut Query) -> Result<Question> {
    let cursor = query.text("cursor")?;
    let max_items = query.number("limit", 1..=MAX_ITEMS)?.unwrap_or(default_items);
    let max_bytes = query.number("max_bytes", MIN_PAGE_BYTES..=MAX_PAGE_BYTES)?;
    let text = query.written();
    let any_text = |text: &str| Ok::<_, String>(text.to_owned());
    let mut files = query.list("file", any_text)?.into_iter();
    let filter = RunFilter {
        streams: query.list("stream", str::parse)?,
        labels: query.list("label", parse_pair)?,
        since: query.parsed("since", parse_time)?,
        until: query.parsed("until", parse_time)?,
        agents: query.list("agent", any_text)?,
        outcomes: query.list("outcome", parse_outcome)?,
        failed: query.flag("failed")?,
        file: files.next(),
        file_aliases: files.collect(),
        model: query.text("model")?,
        repo: query.text("repo")?,
        failure: query.text("failure")?,
    };
    let max_bytes = max_bytes.unwrap_or(MAX_PAGE_BYTES);
    Ok(Question { kind, filter, text, cursor, max_items, max_bytes })
}

/// List runs
///
/// Needs `read`. Runs come newest first. Without `content`, a run has no prompt, arguments or
/// paths.
#[utoipa::path(
    get, path = "/v1/runs", operation_id = "listRuns", params(RunsQuery),
    responses((status = 200, description = "A page of runs", body = RunsPage)),
)]
pub(super) async fn runs(Admitted(caller): Admitted, mut query: Query) -> Result<Json> {
    let question = question("runs", DEFAULT_ITEMS, &mut query)?;
    query.finish()?;
    caller.work(move |caller| Ok(Json::of(&caller.answer(question, Catalog::runs)?))).await
}

/// Search all runs
///
/// Needs `read`; content is searched only with `content`. Matches come newest first, run by run. A
/// page may be empty and still have a cursor.
#[utoipa::path(
    get, path = "/v1/search", operation_id = "search",
    params(
        ("q" = String, Query, min_length = 1, max_length = 4096, example = "20", description = "The text to find, at most 1,024 bytes. It matches whole words in this order, \
             ignoring case, in the text as it is displayed."),
        ("regex" = Option<bool>, Query, description = "`q` is a regular expression, in the syntax of Rust's regex crate."),
        RunsQuery,
    ),
    responses((status = 200, description = "A page of matches", body = SearchPage)),
)]
pub(super) async fn search(Admitted(caller): Admitted, mut query: Query) -> Result<Json> {
    let question = question("search", DEFAULT_ITEMS, &mut query)?;
    let (text, is_regex) = (query.text("q")?, query.flag("regex")?);
    query.finish()?;
    let text = text.filter(|text| !text.is_empty());
    let text = text.ok_or_else(|| wrong("q", "give the text to search for"))?;
    let found = caller.work(move |caller| {
        let text = if is_regex {
            named_pattern("q", &text)?;
            SearchText::Regex(text)
        } else {
            SearchText::Words(text)
        };
        let page = caller.answer(question, |catalog, asker, filter, limit| {
            catalog.search(asker, filter, &text, limit)
        })?;
        let names = page.matches.iter().filter_map(|found| found.stream.parse().ok());
        caller.service.audit_views(&caller.grant, &Vec::from_iter(names))?;
        Ok(Json::of(&page))
    });
    found.await
}

/// Add up tokens and cost
///
/// Needs `read`. Each row has a value for each key that was requested.
#[utoipa::path(
    get, path = "/v1/usage", operation_id = "usage",
    params(
        ("by" = Option<Vec<String>>, Query, example = json!(["day", "model"]), description = "Group by `hour`, `day` (the default), `week`, `model`, `agent`, `repo` or \
             `label:NAME`. Repeat it or use commas for several keys."),
        ("tz" = Option<String>, Query, example = "UTC", description = "The zone in which days begin, such as `Europe/Berlin` or `+05:30`. By default, the server's."),
        RunsQuery,
    ),
    responses((status = 200, description = "A page of rows, and the total of all pages", body = UsagePage)),
)]
pub(super) async fn usage(Admitted(caller): Admitted, mut query: Query) -> Result<Json> {
    let question = question("usage", DEFAULT_USAGE_ROWS, &mut query)?;
    let (keys, zone) = (query.all("by"), query.text("tz")?);
    query.finish()?;
    let rows = caller.work(move |caller| {
        let zone = zone.as_deref().map_or_else(|| Ok(TimeZone::system()), parse_zone);
        let zone = zone.map_err(|why| wrong("tz", why))?;
        let grouping = UsageGrouping::parse(&keys, zone).map_err(|why| wrong("by", why))?;
        let page = caller.answer(question, |catalog, asker, filter, limit| {
            catalog.usage(asker, filter, &grouping, limit)
        })?;
        Ok(Json::of(&page))
    });
    rows.await
}

/// List the most common failures
///
/// Needs `read`. Without `content`, no group quotes content.
#[utoipa::path(
    get, path = "/v1/failures", operation_id = "listFailures", params(RunsQuery),
    responses((status = 200, description = "A page of groups", body = FailuresPage)),
)]
pub(super) async fn failures(Admitted(caller): Admitted, mut query: Query) -> Result<Json> {
    let question = question("failures", DEFAULT_ITEMS, &mut query)?;
    query.finish()?;
    caller.work(move |caller| Ok(Json::of(&caller.answer(question, Catalog::failures)?))).await
}
