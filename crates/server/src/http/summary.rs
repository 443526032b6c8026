//! A stream's summary. The types here only describe it for the OpenAPI document.
#![allow(dead_code, reason = "the types are read by the document alone")]

use std::collections::HashMap;

use tailspool_analysis::{DEFAULT_SUMMARY_BYTES, MIN_SUMMARY_BYTES};
use utoipa::ToSchema;

use super::extract::{Admitted, Name};
use super::openapi::StreamPath;
use super::query::Query;
use super::respond::Json;
use crate::access::Queueing;
use crate::problem::Result;
use crate::reading::MAX_PAGE_BYTES;

/// What happened
///
/// Needs `read`; without `content` it holds nothing drawn from content. It tells of the stream's last
/// run. A stream that takes more than some seconds to read is summarized from its start and its end,
/// and marked `partial`.
#[utoipa::path(
    get, path = "/v1/streams/{name}/summary", operation_id = "summary",
    params(
        StreamPath,
        ("budget" = Option<usize>, Query, minimum = 1024, maximum = 524288, description = "The most that the body takes, by default 8,192 bytes."),
    ),
    responses((status = 200, description = "The summary", body = Summary)),
)]
pub(super) async fn summary(
    Admitted(caller): Admitted,
    Name(name): Name,
    mut query: Query,
) -> Result<Json> {
    let budget = query.number("budget", MIN_SUMMARY_BYTES..=MAX_PAGE_BYTES)?;
    let budget = budget.unwrap_or(DEFAULT_SUMMARY_BYTES);
    query.finish()?;
    caller
        .work(Queueing::Bounded, move |caller| Ok(Json(caller.summary(&name)?.to_json(budget))))
        .await
}

/// What is not known is left out. Each `seq` is a record to read on from.
#[derive(ToSchema)]
struct Summary {
    stream: String,
    first_seq: u64,
    last_seq: u64,
    /// The figures may be too low.
    partial: bool,
    /// `gaps`, `withheld`, `no_totals`, `too_varied`, `out_of_time` or `git`.
    #[schema(required = false)]
    partial_reasons: Vec<String>,
    /// `succeeded`, `failed`, `timed_out`, `stopped`, `gave_up`, `running` or `interrupted`.
    #[schema(required = false)]
    outcome: String,
    #[schema(required = false)]
    exit_code: i32,
    #[schema(required = false)]
    command: String,
    #[schema(required = false)]
    started: String,
    #[schema(required = false)]
    duration_ms: u64,
    #[schema(required = false)]
    attempts: u64,
    /// The latest first.
    #[schema(required = false)]
    endings: Vec<Ending>,
    #[schema(required = false)]
    diagnosis: Diagnosis,
    #[schema(required = false)]
    errors: Vec<Group>,
    #[schema(required = false)]
    warnings: Vec<Group>,
    #[schema(required = false)]
    tool_calls: u64,
    #[schema(required = false)]
    failed_tool_calls: u64,
    #[schema(required = false)]
    tools: Vec<Tool>,
    #[schema(required = false)]
    slowest: Vec<SlowCall>,
    #[schema(required = false)]
    files: Vec<EditedFile>,
    #[schema(required = false)]
    git: GitSummary,
    #[schema(required = false)]
    denied_hosts: Vec<DeniedHost>,
    #[schema(required = false)]
    input_tokens: u64,
    #[schema(required = false)]
    output_tokens: u64,
    #[schema(required = false)]
    cache_read_tokens: u64,
    #[schema(required = false)]
    cache_write_tokens: u64,
    #[schema(required = false)]
    cost_usd: f64,
    #[schema(required = false)]
    usage_seq: u64,
    /// Secrets.
    #[schema(required = false)]
    masked: Count,
    /// Lines of broken JSON among an agent's.
    #[schema(required = false)]
    unreadable: Count,
    #[schema(required = false)]
    withheld: u64,
    #[schema(required = false)]
    gaps: Vec<Gaps>,
    #[schema(required = false)]
    last_message: Quote,
    /// The latest first.
    #[schema(required = false)]
    last_lines: Vec<Quote>,
    /// For each list, how many of its items did not fit.
    #[schema(required = false)]
    omitted: HashMap<String, u64>,
}

#[derive(ToSchema)]
struct Quote {
    text: String,
    seq: u64,
}

#[derive(ToSchema)]
struct Count {
    count: u64,
    seq: u64,
}

#[derive(ToSchema)]
struct Ending {
    attempt: u64,
    text: String,
    #[schema(required = false)]
    duration_ms: u64,
    seq: u64,
}

#[derive(ToSchema)]
struct Diagnosis {
    cause: String,
    #[schema(required = false)]
    signature: String,
    text: String,
    seq: u64,
}

#[derive(ToSchema)]
struct Group {
    text: String,
    count: u64,
    last_seq: u64,
    seq: u64,
}

#[derive(ToSchema)]
struct Tool {
    name: String,
    calls: u64,
    failed: u64,
    #[schema(required = false)]
    last_failure: Quote,
    seq: u64,
}

#[derive(ToSchema)]
struct SlowCall {
    name: String,
    #[schema(required = false)]
    input: String,
    duration_ms: u64,
    seq: u64,
}

#[derive(ToSchema)]
struct EditedFile {
    path: String,
    edits: u64,
    seq: u64,
}

/// What the run did to its repository.
#[derive(ToSchema)]
struct GitSummary {
    /// The root of the working tree.
    #[schema(required = false)]
    repo: String,
    #[schema(required = false)]
    remote: String,
    #[schema(required = false)]
    branch: String,
    /// Only if it is another.
    #[schema(required = false)]
    branch_before: String,
    #[schema(required = false)]
    head_before: String,
    #[schema(required = false)]
    head_after: String,
    /// The oldest first.
    #[schema(required = false)]
    commits: Vec<Commit>,
    #[schema(required = false)]
    changes: Vec<ChangedFile>,
    /// Lines, of all the changes, listed or not.
    added: u64,
    removed: u64,
    /// Why this is not all.
    #[schema(required = false)]
    incomplete: Vec<String>,
    seq: u64,
}

#[derive(ToSchema)]
struct Commit {
    id: String,
    subject: String,
    seq: u64,
}

#[derive(ToSchema)]
struct ChangedFile {
    /// Within the repository.
    path: String,
    /// `added`, `modified`, `deleted` or `renamed`.
    status: String,
    /// The path before it was renamed.
    #[schema(required = false)]
    from: String,
    /// Lines; 0 where they were not counted.
    added: u64,
    removed: u64,
    #[schema(required = false)]
    binary: bool,
    seq: u64,
}

#[derive(ToSchema)]
struct DeniedHost {
    host: String,
    count: u64,
    seq: u64,
}

#[derive(ToSchema)]
struct Gaps {
    reason: String,
    count: u64,
    #[schema(required = false)]
    lost: u64,
    seq: u64,
}
