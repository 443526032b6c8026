//! OpenTelemetry's protocol over HTTP, answered in the encoding that it came in, and what its gRPC shares.

pub(super) mod grpc;
mod store;

use std::sync::Arc;

use axum::body::Body;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{IntoResponse, Response};
use tailspool_otlp::{Encoding, Refusal, Request, Signal};
use utoipa::ToSchema;
use utoipa::openapi::{ContentBuilder, OpenApi, Ref, RefOr};

use super::body::{self, MEMORY_TIMEOUT, Received};
use super::extract::Admitted;
use crate::access::{Caller, Scope};
use crate::problem::{Code, Result};
use crate::writing::storing_cost;

/// What the specification advises.
const MAX_REQUEST_BYTES: usize = 20 << 20;
const PATHS: [&str; 3] = ["/v1/logs", "/v1/traces", "/v1/metrics"];
const METRICS_NOTICE: &str = "Tailspool stores logs and traces, but not metrics";

/// OTLP's `ExportLogsServiceRequest`.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
#[allow(dead_code, reason = "it is read by the document alone")]
struct OtlpLogs {
    resource_logs: Option<Vec<serde_json::Value>>,
}

/// OTLP's `ExportTraceServiceRequest`.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
#[allow(dead_code, reason = "it is read by the document alone")]
struct OtlpTraces {
    resource_spans: Option<Vec<serde_json::Value>>,
}

/// OTLP's `ExportMetricsServiceRequest`.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
#[allow(dead_code, reason = "it is read by the document alone")]
struct OtlpMetrics {
    resource_metrics: Option<Vec<serde_json::Value>>,
}

/// `google.rpc.Status`.
#[derive(ToSchema)]
#[allow(dead_code, reason = "it is read by the document alone")]
pub(super) struct OtlpStatus {
    code: i32,
    message: String,
}

/// Receive OpenTelemetry logs
///
/// Needs `write`. Accepts OTLP/HTTP as protobuf or JSON. Records go to one stream per session, or
/// else per service and instance. The body may be gzip or zstd, and at most 20 MiB when
/// decompressed. Records for streams that the token cannot access are counted in `partialSuccess`,
/// if others were stored.
#[utoipa::path(
    post, path = "/v1/logs", operation_id = "exportLogs",
    request_body(content((OtlpLogs = "application/json"), ("application/x-protobuf"))),
    responses((status = 200, description = "The records are stored on disk", content((Object = "application/json"), ("application/x-protobuf")))),
)]
pub(super) async fn logs(admitted: Result<Admitted>, headers: HeaderMap, body: Body) -> Response {
    export(Signal::Logs, admitted, headers, body).await
}

/// Receive OpenTelemetry traces
///
/// Needs `write`. Works like `/v1/logs`, with one record per span.
#[utoipa::path(
    post, path = "/v1/traces", operation_id = "exportTraces",
    request_body(content((OtlpTraces = "application/json"), ("application/x-protobuf"))),
    responses((status = 200, description = "The records are stored on disk", content((Object = "application/json"), ("application/x-protobuf")))),
)]
pub(super) async fn traces(admitted: Result<Admitted>, headers: HeaderMap, body: Body) -> Response {
    export(Signal::Traces, admitted, headers, body).await
}

/// Discard OpenTelemetry metrics
///
/// Needs `write`. Nothing is stored: `partialSuccess` counts all data points as rejected.
#[utoipa::path(
    post, path = "/v1/metrics", operation_id = "exportMetrics",
    request_body(content((OtlpMetrics = "application/json"), ("application/x-protobuf"))),
    responses((status = 200, description = "The request was read, and its metrics were discarded", content((Object = "application/json"), ("application/x-protobuf")))),
)]
pub(super) async fn metrics(
    admitted: Result<Admitted>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    export(Signal::Metrics, admitted, headers, body).await
}

/// These routes' refusals are OTLP's, once the request's encoding is known.
pub(super) fn describe_refusals(api: &mut OpenApi) {
    let items = api.paths.paths.iter_mut().filter(|(path, _)| PATHS.contains(&path.as_str()));
    let operations = items.filter_map(|(_, item)| item.post.as_mut());
    for (status, response) in operations.flat_map(|it| &mut it.responses.responses) {
        if let (false, RefOr::T(response)) = (status == "200", response) {
            let json = ContentBuilder::new().schema(Some(Ref::from_schema_name("OtlpStatus")));
            let protobuf = ContentBuilder::new().build();
            response.content.insert(Encoding::Json.media_type().into(), json.build().into());
            response.content.insert(Encoding::Protobuf.media_type().into(), protobuf.into());
        }
    }
}

async fn export(
    signal: Signal,
    admitted: Result<Admitted>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let Some(encoding) = Encoding::of_media_type(&body::media_type(&headers)) else {
        let wrong = "send `Content-Type: application/x-protobuf` or `application/json`";
        return admitted.err().unwrap_or(Code::MediaTypeUnsupported.because(wrong)).into_response();
    };
    let answer = async {
        let caller = writer(admitted).await?;
        let received = Received::read(&headers, body, MAX_REQUEST_BYTES, Some(&caller)).await?;
        process(&caller, received, signal, encoding).await
    };
    let (mut response, answer) = match answer.await {
        Ok(answer) => (Response::default(), answer),
        Err(problem) => {
            let status = encoding.status(problem.code.rpc_code().into(), &problem.detail);
            (problem.into_response(), status)
        }
    };
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(encoding.media_type()));
    response.headers_mut().remove(CONTENT_LENGTH);
    response.map(|_: Body| answer.into())
}

async fn writer(admitted: Result<Admitted>) -> Result<Arc<Caller>> {
    let Admitted(caller) = admitted?;
    if !caller.grant.has(Scope::Write) {
        caller.work(|caller| caller.require(Scope::Write, None)).await?;
    }
    Ok(caller)
}

/// Stores a request, and gives the body of its answer.
async fn process(
    caller: &Arc<Caller>,
    received: Received,
    signal: Signal,
    encoding: Encoding,
) -> Result<Vec<u8>> {
    let work = move |caller: &Caller, body: &[u8]| {
        let request = encoding.request(signal, body).map_err(|refusal| {
            let code = match refusal {
                Refusal::TooManyParts => Code::TooLarge,
                Refusal::Malformed(..) => Code::BodyInvalid,
            };
            code.because(refusal.to_string())
        })?;
        let (rejected, why) = match request {
            Request::Resources(resources) => store::store(caller, resources)?,
            Request::DataPoints(count) => (count, METRICS_NOTICE.into()),
        };
        Ok(encoding.answer(signal, rejected, why))
    };
    // All of the body may be one record, which is copied as it is joined and masked.
    let cost = move |body: &[u8]| match signal {
        Signal::Metrics => 0,
        _ => encoding.decoded_bytes(signal, body) + storing_cost(body.len()) + 3 * body.len(),
    };
    received.process(caller, MEMORY_TIMEOUT, cost, work).await
}
