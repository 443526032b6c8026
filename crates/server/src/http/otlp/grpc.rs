//! OTLP over gRPC. Each call has one message, which is read and stored as an HTTP body is, within
//! the same time and memory.

use std::future::ready;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use tailspool_otlp::{Encoding, Signal};
use tonic::Status;

use super::{MAX_REQUEST_BYTES, process, writer};
use crate::http::body::{Encoding as Compression, Received};
use crate::http::extract::Admitted;
use crate::http::grpc::{PREFIX_BYTES, is_grpc, not_grpc};
use crate::problem::{Code, Problem, Result};
use crate::service::Service;

const METHODS: [(&str, Signal); 3] = [
    ("/opentelemetry.proto.collector.logs.v1.LogsService/Export", Signal::Logs),
    ("/opentelemetry.proto.collector.trace.v1.TraceService/Export", Signal::Traces),
    ("/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", Signal::Metrics),
];

pub fn routes() -> Router<Arc<Service>> {
    METHODS.into_iter().fold(Router::new(), |router, (path, signal)| {
        let handler =
            move |State(service): State<Arc<Service>>,
                  admitted: Result<Admitted>,
                  request: Request| { export(service, signal, admitted, request) };
        router.route(path, post(handler))
    })
}

pub fn serves(path: &str) -> bool {
    METHODS.iter().any(|&(method, _)| method == path)
}

async fn export(
    service: Arc<Service>,
    signal: Signal,
    admitted: Result<Admitted>,
    request: Request,
) -> Response {
    if !is_grpc(&request) {
        return not_grpc();
    }
    let mut response = match receive(signal, admitted, request).await {
        Ok(answer) => success(&answer),
        Err(problem) => {
            service.count_and_report(&problem);
            status(problem).into_http()
        }
    };
    response.headers_mut().insert("grpc-accept-encoding", HeaderValue::from_static("gzip,zstd"));
    response
}

async fn receive(signal: Signal, admitted: Result<Admitted>, request: Request) -> Result<Vec<u8>> {
    let caller = writer(admitted).await?;
    let compression =
        Compression::named(request.headers().get("grpc-encoding")).ok_or_else(|| {
            Code::MediaTypeUnsupported.because("`grpc-encoding` must be gzip or zstd")
        })?;
    let limit = PREFIX_BYTES + MAX_REQUEST_BYTES;
    let call = Received::read(&HeaderMap::new(), request.into_body(), limit, Some(&caller)).await?;
    let compression = match call.bytes().split_first_chunk::<PREFIX_BYTES>() {
        Some((&[flag, len @ ..], rest)) if u32::from_be_bytes(len) as usize == rest.len() => {
            if flag == 0 { Compression::Identity } else { compression }
        }
        _ => return Err(Code::BodyInvalid.because("a call must hold one whole message")),
    };
    let message = call.after_prefix(PREFIX_BYTES, compression);
    process(&caller, message, signal, Encoding::Protobuf).await
}

fn success(answer: &[u8]) -> Response {
    let message = [&[0][..], &(answer.len() as u32).to_be_bytes(), answer].concat();
    let trailers = HeaderMap::from_iter([(Status::GRPC_STATUS, HeaderValue::from(0))]);
    let body = Full::new(Bytes::from(message)).with_trailers(ready(Some(Ok(trailers))));
    ([(CONTENT_TYPE, "application/grpc")], Body::new(body)).into_response()
}

fn status(problem: Problem) -> Status {
    let code = match problem.code {
        // An exporter drops its batch after a bare `RESOURCE_EXHAUSTED`.
        code if code.status() == 429 => tonic::Code::Unavailable,
        Code::MediaTypeUnsupported => tonic::Code::Unimplemented,
        code => code.rpc_code(),
    };
    Status::new(code, problem.detail)
}
