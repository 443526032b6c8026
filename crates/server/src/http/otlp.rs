//! `POST /v1/logs`: OpenTelemetry's logs, answered in the encoding that they came in.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{IntoResponse, Response};
use tailspool_journal::StreamName;
use tailspool_otlp::{Encoding, Refusal, Request, ResourceLogs};
use utoipa::ToSchema;
use utoipa::openapi::{ContentBuilder, OpenApi, Ref, RefOr};

use super::body::{self, MAX_BODY_BYTES, MEMORY_TIMEOUT, Received};
use super::extract::Admitted;
use crate::access::{Caller, Scope};
use crate::problem::{Code, Problem, Result};
use crate::writing::{Batch, storing_cost};

/// Each costs a sync.
const MAX_STREAMS: usize = 1024;

/// OTLP's `ExportLogsServiceRequest`.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
#[allow(dead_code, reason = "it is read by the document alone")]
struct OtlpLogs {
    resource_logs: Option<Vec<serde_json::Value>>,
}

/// `google.rpc.Status`.
#[derive(ToSchema)]
#[allow(dead_code, reason = "it is read by the document alone")]
pub(super) struct OtlpStatus {
    code: i32,
    message: String,
}

/// OpenTelemetry logs
///
/// Needs `write`. OTLP/HTTP, as protobuf or JSON, into one stream for each service and instance. The
/// body may be gzip or zstd, and 16 MiB once decompressed. Records for streams out of the token's
/// reach are counted in `partialSuccess`, if others were stored.
#[utoipa::path(
    post, path = "/v1/logs", operation_id = "exportLogs",
    request_body(content((OtlpLogs = "application/json"), ("application/x-protobuf"))),
    responses((status = 200, description = "It is on disk", content((Object = "application/json"), ("application/x-protobuf")))),
)]
pub(super) async fn export(admitted: Result<Admitted>, headers: HeaderMap, body: Body) -> Response {
    let Some(encoding) = Encoding::of_media_type(&body::media_type(&headers)) else {
        let wrong = "send `Content-Type: application/x-protobuf` or `application/json`";
        return admitted.err().unwrap_or(Code::MediaTypeUnsupported.because(wrong)).into_response();
    };
    let (mut response, answer) = match receive(admitted, &headers, body, encoding).await {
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

/// This route's refusals are OTLP's, once the request's encoding is known.
pub(super) fn describe_refusals(api: &mut OpenApi) {
    let operation = api.paths.paths.get_mut("/v1/logs").and_then(|item| item.post.as_mut());
    for (status, response) in operation.into_iter().flat_map(|it| &mut it.responses.responses) {
        if let (false, RefOr::T(response)) = (status == "200", response) {
            let json = ContentBuilder::new().schema(Some(Ref::from_schema_name("OtlpStatus")));
            let protobuf = ContentBuilder::new().build();
            response.content.insert(Encoding::Json.media_type().into(), json.build().into());
            response.content.insert(Encoding::Protobuf.media_type().into(), protobuf.into());
        }
    }
}

async fn receive(
    admitted: Result<Admitted>,
    headers: &HeaderMap,
    body: Body,
    encoding: Encoding,
) -> Result<Vec<u8>> {
    let Admitted(caller) = admitted?;
    if !caller.grant.has(Scope::Write) {
        caller.work(|caller| caller.require(Scope::Write, None)).await?;
    }
    let received = Received::read(headers, body, MAX_BODY_BYTES, Some(&caller)).await?;
    let work = move |caller: &Caller, body: &[u8]| {
        let request = encoding.request(body).map_err(|refusal| {
            let code = match refusal {
                Refusal::TooManyParts => Code::TooLarge,
                Refusal::Malformed(_) => Code::BodyInvalid,
            };
            code.because(refusal.to_string())
        })?;
        let (rejected, why) = store(caller, request)?;
        Ok(encoding.answer(rejected, why))
    };
    let cost: fn(&[u8]) -> usize = match encoding {
        Encoding::Protobuf => |body| cost(Encoding::Protobuf, body),
        Encoding::Json => |body| cost(Encoding::Json, body),
    };
    received.process(&caller, MEMORY_TIMEOUT, cost, work).await
}

/// All of the body may be one record, which is copied as it is joined and masked.
fn cost(encoding: Encoding, body: &[u8]) -> usize {
    encoding.decoded_bytes(body) + storing_cost(body.len()) + 3 * body.len()
}

/// How many records were refused for good, and why. Any other failure is the whole request's, since
/// a client sends nothing again after a partial success.
fn store(caller: &Caller, request: Request) -> Result<(usize, String)> {
    let mut streams = BTreeMap::<StreamName, Vec<ResourceLogs>>::new();
    for logs in request.resource_logs.into_iter().filter(|logs| logs.count() > 0) {
        let name = caller.service.settings.rules.mask_str(&logs.stream_name());
        streams.entry(StreamName::derive(&name)).or_default().push(logs);
    }
    if streams.len() > MAX_STREAMS {
        let many = format!("a request may be for {MAX_STREAMS} streams; send smaller batches");
        return Err(Code::TooLarge.because(many));
    }
    let (mut stored, mut rejected, mut refusal) = (0, 0, None::<Problem>);
    for (name, resources) in streams {
        let count: usize = resources.iter().map(ResourceLogs::count).sum();
        let labels = resources.iter().filter_map(ResourceLogs::plain_logs_label).collect();
        let records = Box::new(resources.into_iter().flat_map(ResourceLogs::lines));
        match caller.append_labelled(
            &name,
            &labels,
            Batch { records, source: "otlp", producer: None },
        ) {
            Ok(_) => stored += count,
            Err(problem) if matches!(problem.code, Code::NotFound | Code::Forbidden) => {
                rejected += count;
                refusal.get_or_insert(problem);
            }
            Err(problem) => return Err(problem),
        }
    }
    match refusal {
        Some(problem) if stored == 0 => Err(problem),
        refusal => Ok((rejected, refusal.map(|problem| problem.detail).unwrap_or_default())),
    }
}
