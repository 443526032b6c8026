//! A stream's records: a page, and an append.

use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{IntoResponse, Response};
use tailspool_common::units::{parse_duration, parse_time};
use tailspool_intake::{BatchId, OriginMark};
use tailspool_journal::Micros;
use tailspool_mask::Rules;
use tailspool_query::{NDJSON_TYPE, SHORT_LINES_TYPE};

use super::body::{self, MAX_BODY_BYTES, MEMORY_TIMEOUT, Received};
use super::extract::NamedRequest;
use super::lines::BodyFormat;
use super::openapi::{Page, StreamPath};
use super::query::{FilterQuery, MAX_NUMBER, SizeQuery, StartQuery};
use super::respond::{Json, MARK, RECEIPT};
use crate::access::Scope;
use crate::problem::{Code, Result};
use crate::reading::{Follower, Start};
use crate::writing::{Appended, Batch, Producer};

const MAX_WAIT: Duration = Duration::from_secs(60);
const MAX_PRODUCER_BYTES: usize = 200;
const CHECKED_BYTES: usize = 64 * 1024;
/// Tells a shipper that it may send short lines. An earlier server would refuse them.
const ACCEPT_POST: [(&str, &str); 1] =
    [("accept-post", "text/plain, application/x-ndjson, application/x-tailspool-lines")];

/// Read a page of records
///
/// Needs `read`. The body fits in `max_bytes`, and every page makes progress: a search that finds
/// nothing for a few seconds returns a cursor and `more`.
#[utoipa::path(
    get, path = "/v1/streams/{name}/records", operation_id = "readPage",
    params(
        StreamPath, StartQuery,
        ("before" = Option<String>, Query, description = "Returns the page that ends at this cursor, usually another page's `older`."),
        FilterQuery, SizeQuery,
        ("wait" = Option<String>, Query, example = "0s", pattern = r"^([0-9]{1,3}ms|[0-5]?[0-9]s|60s|1m)$",
            description = "If the page would be empty, waits this long for a record, at most 60 s."),
    ),
    responses((status = 200, description = "The page", body = Page)),
)]
pub(super) async fn page(NamedRequest { caller, name, mut query }: NamedRequest) -> Result<Json> {
    let start = StartQuery::take(&mut query)?.start(query.text("before")?)?;
    let (filter, size) = (FilterQuery::take(&mut query)?, SizeQuery::take(&mut query)?);
    let wait = query.parsed("wait", parse_duration)?.unwrap_or_default().min(MAX_WAIT);
    query.finish()?;

    let deadline = Instant::now() + wait;
    let is_forward = !matches!(start, Start::Before(_));
    let first = caller.work(move |caller| caller.first_page(filter.selection(name, size)?, start));
    let (reading, mut page) = first.await?;
    if is_forward && !wait.is_zero() && page.is_empty() && !page.more {
        let mut follower = Follower::after(&page, caller.clone(), reading.clone());
        while page.is_empty()
            && !page.more
            && Instant::now() < deadline
            && !caller.service.stopping.is_cancelled()
        {
            page = follower.next(deadline).await?;
        }
    }
    let mut json = Vec::new();
    reading.write_json(&page, &reading.cursor(&page), &mut json);
    caller.service.metrics.page_bytes.inc_by(json.len() as u64);
    Ok(Json(json))
}

/// Append records
///
/// Needs `write`, and creates the stream if it does not exist. The body is lines of text, or one
/// JSON record per line. It may be gzip or zstd, and at most 16 MiB when decompressed. Records are
/// masked and on disk before the response. With a producer and a batch number, a repeated batch is
/// stored once and gets the original response.
#[utoipa::path(
    post, path = "/v1/streams/{name}/records", operation_id = "append",
    params(
        StreamPath,
        ("source" = Option<String>, Query, description = "The source of records that do not name one. Defaults to `http`."),
        ("Tailspool-Producer" = Option<String>, Header, nullable = false, min_length = 1, max_length = 200, description = "Names a writer that numbers its batches."),
        ("Tailspool-Batch" = Option<u64>, Header, nullable = false, description = "The batch number, which must increase with each new batch of that producer."),
        ("Tailspool-Written" = Option<String>, Header, nullable = false, format = DateTime, description = "If these records are copies, when the producer first stored them. It sets `updated` \
             and is used for retention."),
        ("Tailspool-Receipt" = Option<String>, Header, nullable = false, description = "The receipt from the producer's last response. The batch is refused unless the \
             server still has the records that it covers."),
    ),
    request_body(content((String = "text/plain"), ("application/x-ndjson"), ("application/x-tailspool-lines"))),
    responses((status = 200, description = "The records are stored on disk", body = Appended)),
)]
pub(super) async fn append(
    NamedRequest { caller, name, mut query }: NamedRequest,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let stream = name.clone();
    if !caller.grant.has(Scope::Write)
        || name.is_reserved()
        || !caller.grant.reach.holds_name(&name)
    {
        caller.work(move |caller| caller.may(Scope::Write, &stream)).await?;
    }
    let source = query.text("source")?.unwrap_or_else(|| "http".into());
    query.finish()?;
    let format = match &*body::media_type(&headers) {
        "text/plain" => BodyFormat::Text,
        NDJSON_TYPE | "application/ndjson" | "application/jsonl" => BodyFormat::Json,
        SHORT_LINES_TYPE => BodyFormat::Mixed,
        _ => {
            return Err(Code::MediaTypeUnsupported
                .because(format!("send `Content-Type: text/plain` or `{NDJSON_TYPE}`")));
        }
    };
    let producer = producer(&headers)?;
    let written = written(&headers)?;
    let (mark, receipt) = (mark(&headers)?, headers.get(RECEIPT));
    let receipt =
        receipt.map(|receipt| receipt.to_str().unwrap_or_default().parse()).transpose()?;
    let received = Received::read(&headers, body, MAX_BODY_BYTES, Some(&caller)).await?;
    let cost = move |bytes: &[u8]| format.cost(bytes);
    let appended = received.process(&caller, MEMORY_TIMEOUT, cost, move |caller, bytes| {
        let again = || format.records(bytes);
        let records = again()?;
        let producer = producer.map(|(id, number)| Producer {
            id,
            batch: BatchId { number, checksum: checksum(&caller.service.settings.rules, bytes) },
            mark,
            again: &again,
            written,
        });
        receipt.map_or(Ok(()), |receipt| caller.require_kept(&name, receipt))?;
        caller.append(&name, Batch { records, source: &source, producer })
    });
    let appended = appended.await?;
    let receipt = appended.receipt.map(|receipt| [(RECEIPT, receipt.to_string())]);
    Ok((receipt, ACCEPT_POST, Json::of(&appended)).into_response())
}

fn mark(headers: &HeaderMap) -> Result<Option<OriginMark>> {
    let parse = |mark: &HeaderValue| {
        let (epoch, end_seq) = mark.to_str().ok()?.split_once(' ')?;
        Some(OriginMark { epoch: epoch.parse().ok()?, end_seq: end_seq.parse().ok()? })
    };
    let wrong = || Code::ParameterInvalid.because("`Tailspool-Mark` must be two whole numbers");
    headers.get(MARK).map(|mark| parse(mark).ok_or_else(wrong)).transpose()
}

/// It is stored, so it must not confirm a guess at a secret: it covers the length, and the start
/// once that is masked.
fn checksum(rules: &Rules, body: &[u8]) -> u32 {
    let start = rules.mask(&body[..body.len().min(CHECKED_BYTES)]);
    crc32fast::hash(&[&(body.len() as u64).to_le_bytes(), &start[..]].concat())
}

fn written(headers: &HeaderMap) -> Result<Option<Micros>> {
    let Some(time) = headers.get("tailspool-written") else { return Ok(None) };
    let wrong = |cause| Code::ParameterInvalid.because(format!("`Tailspool-Written`: {cause}"));
    parse_time(&String::from_utf8_lossy(time.as_bytes())).map(Some).map_err(wrong)
}

fn producer(headers: &HeaderMap) -> Result<Option<(Vec<u8>, u64)>> {
    let (id, batch) = (headers.get("tailspool-producer"), headers.get("tailspool-batch"));
    if id.is_none() && batch.is_none() {
        return Ok(None);
    }
    let id = id.map(|id| id.as_bytes().to_vec());
    let id = id.filter(|id| (1..=MAX_PRODUCER_BYTES).contains(&id.len()));
    let batch = batch.and_then(|batch| batch.to_str().ok()?.parse().ok());
    id.zip(batch.filter(|&batch| batch <= MAX_NUMBER)).map(Some).ok_or_else(|| {
        Code::ParameterInvalid.because(format!(
            "give both `Tailspool-Producer`, of 1 to {MAX_PRODUCER_BYTES} bytes, and `Tailspool-Batch`, a whole number"
        ))
    })
}
