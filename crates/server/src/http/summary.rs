//! A stream's summary.

use tailspool_analysis::{DEFAULT_SUMMARY_BYTES, MIN_SUMMARY_BYTES, Summary};

use super::extract::NamedRequest;
use super::openapi::StreamPath;
use super::query::MAX_NUMBER;
use super::respond::Json;
use crate::problem::Result;
use crate::reading::MAX_PAGE_BYTES;

/// Summarize a run
///
/// Needs `read`. Without `content`, the summary includes nothing derived from content. It covers
/// one run, by default the stream's last. If the stream takes more than a few seconds to read, only
/// its start and end are summarized, and the summary is marked `partial`.
#[utoipa::path(
    get, path = "/v1/streams/{name}/summary", operation_id = "summary",
    params(
        StreamPath,
        ("at" = Option<u64>, Query, minimum = 1, description = "The run that holds the record with this sequence number."),
        ("budget" = Option<usize>, Query, minimum = 1024, maximum = 524288, description = "The maximum size of the response body. Defaults to 8,192 bytes."),
    ),
    responses((status = 200, description = "The summary", body = Summary)),
)]
pub(super) async fn summary(
    NamedRequest { caller, name, mut query }: NamedRequest,
) -> Result<Json> {
    let budget = query.number("budget", MIN_SUMMARY_BYTES..=MAX_PAGE_BYTES)?;
    let budget = budget.unwrap_or(DEFAULT_SUMMARY_BYTES);
    let at = query.number("at", 1..=MAX_NUMBER)?;
    query.finish()?;
    caller.work(move |caller| Ok(Json(caller.summary(&name, at)?.to_json(budget)))).await
}
