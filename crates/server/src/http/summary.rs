//! A stream's summary.

use tailspool_analysis::{DEFAULT_SUMMARY_BYTES, MIN_SUMMARY_BYTES, Summary};

use super::extract::NamedRequest;
use super::openapi::StreamPath;
use super::respond::Json;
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
    NamedRequest { caller, name, mut query }: NamedRequest,
) -> Result<Json> {
    let budget = query.number("budget", MIN_SUMMARY_BYTES..=MAX_PAGE_BYTES)?;
    let budget = budget.unwrap_or(DEFAULT_SUMMARY_BYTES);
    query.finish()?;
    caller.work(move |caller| Ok(Json(caller.summary(&name)?.to_json(budget)))).await
}
