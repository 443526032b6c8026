//! Answers, and what every answer has.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tailspool_query::RemovalNotice;
use tracing::field::display;
use utoipa::ToSchema;

use crate::problem::{Code, Problem};
use crate::service::Service;

pub(super) const PROBLEM_JSON: &str = "application/problem+json";
/// With a batch's conflict: the producer's latest batch, and the last `seq` that it sent.
const PROGRESS: &str = "tailspool-progress";
/// Where a shipper's batch ends in its own stream. A conflict tells that of the last `seq`.
pub(super) const MARK: &str = "tailspool-mark";
pub(super) const RECEIPT: &str = "tailspool-receipt";
const METHODS: [&str; 5] = ["GET", "POST", "PATCH", "DELETE", "HEAD"];

#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub(super) struct ProblemJson<'a> {
    title: &'a str,
    status: u16,
    code: Code,
    /// The cause and the next step, for people.
    detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<super::openapi::Removal>, nullable = false)]
    removed: Option<&'a RemovalNotice>,
}

pub(super) struct Json(pub Vec<u8>);

impl Json {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::to_vec(value).unwrap_or_default())
    }
}

impl IntoResponse for Json {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, "application/json")], self.0).into_response()
    }
}

impl Problem {
    pub(super) fn json(&self) -> Vec<u8> {
        let title = self.status().canonical_reason().unwrap_or_default();
        let (code, detail, removed) = (self.code, &self.detail, self.removed.as_deref());
        Json::of(&ProblemJson { title, status: code.status(), code, detail, removed }).0
    }

    fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    fn retry_after(&self) -> Option<u16> {
        match self.code {
            Code::QuotaExceeded => Some(10),
            code => matches!(code.status(), 429 | 503).then_some(1),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response =
            (self.status(), [(CONTENT_TYPE, PROBLEM_JSON)], self.json()).into_response();
        let headers = response.headers_mut();
        if let Some(seconds) = self.retry_after() {
            headers.insert(RETRY_AFTER, seconds.into());
        }
        if self.code == Code::TokenInvalid {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if let Some((conflict, receipt)) = self.progress.as_deref() {
            let told = [
                (PROGRESS, Some(format!("{} {}", conflict.latest_batch, conflict.origin_seq))),
                (MARK, conflict.origin_mark.map(|mark| format!("{} {}", mark.epoch, mark.end_seq))),
                (RECEIPT, receipt.clone()),
            ];
            for (name, value) in told {
                if let Some(Ok(value)) = value.map(HeaderValue::try_from) {
                    headers.insert(name, value);
                }
            }
        }
        response.extensions_mut().insert(self);
        response
    }
}

/// A whole HTTP/1.1 answer, for a connection that has no request to answer.
pub(super) fn raw(problem: &Problem) -> Vec<u8> {
    let (status, json) = (problem.status(), problem.json());
    let retry = problem.retry_after().map(|seconds| format!("retry-after: {seconds}\r\n"));
    let head = format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-type: {PROBLEM_JSON}\r\n{}content-length: {}\r\n\r\n",
        retry.unwrap_or_default(),
        json.len()
    );
    [head.into_bytes(), json].concat()
}

pub(super) async fn observe(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Response {
    // Labels must not be the client's to choose.
    let route = request.extensions().get().map_or("other", MatchedPath::as_str).to_owned();
    let method = METHODS.into_iter().find(|method| request.method() == method).unwrap_or("other");
    let started = Instant::now();
    let mut response = next.run(request).await;

    let metrics = &service.metrics;
    let seconds = started.elapsed().as_secs_f64();
    metrics.request_seconds.get_or_create(&[("route", route.clone())]).observe(seconds);
    let status = response.status().as_str().to_owned();
    let code = response.extensions().get::<Problem>().map(|problem| display(problem.code));
    tracing::info!(%method, %route, %status, code, ms = (seconds * 1e3) as u64, "served a request");
    let labels = [("route", route), ("method", method.into()), ("status", status)];
    metrics.requests.get_or_create(&labels).inc();
    if let Some(problem) = response.extensions().get::<Problem>() {
        service.count_and_report(problem);
    }
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
