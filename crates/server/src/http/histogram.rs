//! A stream's volume over time.

use std::time::{Duration, Instant};

use serde::Serialize;
use tailspool_common::rfc3339;
use tailspool_common::units::parse_time;
use tailspool_query::{Bucket, HistogramQuery};
use utoipa::ToSchema;

use super::extract::NamedRequest;
use super::openapi::StreamPath;
use super::query::{MAX_NUMBER, wrong};
use super::respond::Json;
use crate::problem::Result;

const DEFAULT_BUCKETS: usize = 120;
/// So many, with every number at its longest, fit the largest page.
const MAX_BUCKETS: usize = 1000;
/// A chart is drawn while the rest is counted.
const TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Serialize, ToSchema)]
struct Histogram<'a> {
    stream: &'a str,
    #[schema(format = DateTime)]
    since: String,
    #[schema(format = DateTime)]
    until: String,
    /// The requested number of intervals, all of equal length.
    buckets: Vec<Bucket>,
    /// The record to continue counting from, with the same `since` and `until`.
    next_seq: u64,
    /// The request timed out before reaching the end of the stream.
    more: bool,
}

/// Count records over time
///
/// Needs `read`. The counts come from block headers, so the response arrives within seconds.
#[utoipa::path(
    get, path = "/v1/streams/{name}/histogram", operation_id = "histogram",
    params(
        StreamPath,
        ("buckets" = Option<usize>, Query, minimum = 1, maximum = 1000, description = "The number of intervals. Defaults to 120."),
        ("since" = Option<String>, Query, example = "10m", description = "RFC 3339, or a duration ago. By default, the stream's start."),
        ("until" = Option<String>, Query, example = "2036-03-04T10:15:00Z", description = "The end of the range, exclusive. Defaults to the stream's end."),
        ("from" = Option<u64>, Query, description = "Counts only the records from this sequence number on."),
        ("agents" = Option<bool>, Query, description = "Also counts an agent's errors, failed calls and warnings at those levels. This is \
             slower, because it reads their lines."),
    ),
    responses((status = 200, description = "The counts", body = Histogram)),
)]
pub(super) async fn histogram(
    NamedRequest { caller, name, mut query }: NamedRequest,
) -> Result<Json> {
    let buckets = query.number("buckets", 1..=MAX_BUCKETS)?.unwrap_or(DEFAULT_BUCKETS);
    let (since, until) = (query.parsed("since", parse_time)?, query.parsed("until", parse_time)?);
    let from = query.number("from", 0..=MAX_NUMBER)?;
    let reads_agents = query.flag("agents")?;
    query.finish()?;
    if since.zip(until).is_some_and(|(since, until)| since >= until) {
        return Err(wrong("until", "give a time after `since`"));
    }
    let counted = caller.work(move |caller| {
        let (withhold, deadline) = (None, Instant::now() + TIMEOUT);
        let query =
            HistogramQuery { buckets, since, until, from, withhold, reads_agents, deadline };
        let counted = caller.histogram(&name, query)?;
        Ok(Json::of(&Histogram {
            stream: name.as_str(),
            since: rfc3339(counted.since),
            until: rfc3339(counted.until),
            buckets: counted.buckets,
            next_seq: counted.next_seq,
            more: counted.more,
        }))
    });
    counted.await
}
