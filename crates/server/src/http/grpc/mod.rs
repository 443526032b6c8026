//! OpenShell's log API, in which a stream stands for the sandbox of its name.
//!
//! A call is admitted before its message is read, and is then served by the same pages, follower and
//! appends as HTTP. Only `Health` needs no token.

mod framing;
mod get;
mod messages;
mod params;
mod push;
mod watch;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{FromRequestParts, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use tailspool_openshell::v1;
use tailspool_openshell::v1::open_shell_server::{OpenShell, OpenShellServer};
use tonic::codegen::{BoxStream, Service as _};
use tonic::{Status, Streaming};

pub(super) use self::framing::PREFIX_BYTES;
use super::body::{self, Received};
use super::extract::Admitted;
use crate::access::Caller;
use crate::problem::{Code, Problem, Result};
use crate::service::Service;

const HEALTH: &str = "/openshell.v1.OpenShell/Health";
const GET: &str = "/openshell.v1.OpenShell/GetSandboxLogs";
const PUSH: &str = "/openshell.v1.OpenShell/PushSandboxLogs";
const WATCH: &str = "/openshell.v1.OpenShell/WatchSandbox";
const METHODS: [&str; 4] = [HEALTH, GET, PUSH, WATCH];
const MAX_REQUEST_BYTES: usize = 64 * 1024;
/// Its message is empty, and callers without a token must not fill the room for bodies.
const MAX_HEALTH_BYTES: usize = 64;

pub(super) fn routes() -> Router<Arc<Service>> {
    METHODS.into_iter().fold(Router::new(), |router, path| router.route(path, post(answer)))
}

/// A gRPC client cannot read an HTTP problem.
pub(super) async fn refuse_other_methods(request: Request, next: Next) -> Response {
    let path = request.uri().path();
    if !is_grpc(&request) || METHODS.contains(&path) || super::otlp::grpc::serves(path) {
        return next.run(request).await;
    }
    let served = "this server has only Health, GetSandboxLogs, PushSandboxLogs and WatchSandbox, \
        of openshell.v1.OpenShell, and OTLP's Export of logs, traces and metrics";
    Status::unimplemented(served).into_http()
}

pub(super) fn is_grpc(request: &Request) -> bool {
    matches!(&*body::media_type(request.headers()), "application/grpc" | "application/grpc+proto")
}

pub(super) fn not_grpc() -> Response {
    let wrong = "this is a gRPC method; call it with a gRPC client";
    Code::MediaTypeUnsupported.because(wrong).into_response()
}

async fn answer(State(service): State<Arc<Service>>, request: Request) -> Response {
    if !is_grpc(&request) {
        return not_grpc();
    }
    let request = match admit(&service, request).await {
        Ok(request) => request,
        Err(problem) => return status(&service, problem).into_http(),
    };
    let mut server = OpenShellServer::new(Api).max_decoding_message_size(MAX_REQUEST_BYTES);
    let Ok(response) = server.call(request).await;
    response.map(Body::new)
}

/// Adds the caller to the request, and reads its messages within a body's time and room, which
/// tonic would not. A push is stored as it is read, and leaves tonic only its answer to give.
async fn admit(service: &Arc<Service>, request: Request) -> Result<Request> {
    let (mut parts, body) = request.into_parts();
    let (mut limit, mut sender) = (MAX_HEALTH_BYTES, None);
    if parts.uri.path() != HEALTH {
        let Admitted(caller) = Admitted::from_request_parts(&mut parts, service).await?;
        if parts.uri.path() == PUSH {
            push::push(&caller, body).await?;
            return Ok(Request::from_parts(parts, Body::empty()));
        }
        parts.extensions.insert(caller.clone());
        (limit, sender) = (MAX_REQUEST_BYTES, Some(caller));
    }
    // Without the headers, since gRPC has no `Content-Encoding`.
    let received = Received::read(&Default::default(), body, limit, sender.as_deref()).await?;
    Ok(Request::from_parts(parts, Bytes::copy_from_slice(received.bytes()).into()))
}

/// Also counts the problem, and reports it if it is ours.
fn status(service: &Service, problem: Problem) -> Status {
    service.count_and_report(&problem);
    Status::new(problem.code.rpc_code(), problem.detail)
}

impl Code {
    pub(super) fn rpc_code(self) -> tonic::Code {
        match self.status() {
            401 => tonic::Code::Unauthenticated,
            403 => tonic::Code::PermissionDenied,
            404 => tonic::Code::NotFound,
            408 => tonic::Code::DeadlineExceeded,
            409 => tonic::Code::FailedPrecondition,
            413 | 429 => tonic::Code::ResourceExhausted,
            500.. => tonic::Code::Unavailable,
            _ => tonic::Code::InvalidArgument,
        }
    }
}

/// Clients come back after this one, and not after a stream that ends well.
fn stopping() -> Problem {
    Code::Overloaded.because("the server is stopping; try again")
}

struct Api;

type RpcResult<T> = std::result::Result<tonic::Response<T>, Status>;

fn split<T>(request: tonic::Request<T>) -> Result<(Arc<Caller>, T), Status> {
    let caller = request.extensions().get::<Arc<Caller>>().cloned();
    Ok((caller.ok_or_else(|| Status::unauthenticated("a token is needed"))?, request.into_inner()))
}

#[tonic::async_trait]
impl OpenShell for Api {
    async fn health(&self, _: tonic::Request<v1::HealthRequest>) -> RpcResult<v1::HealthResponse> {
        let (status, version) = (v1::ServiceStatus::Healthy, env!("CARGO_PKG_VERSION"));
        Ok(v1::HealthResponse { status: status.into(), version: version.into() }.into())
    }

    async fn get_sandbox_logs(
        &self,
        request: tonic::Request<v1::GetSandboxLogsRequest>,
    ) -> RpcResult<v1::GetSandboxLogsResponse> {
        let (caller, request) = split(request)?;
        let logs = get::get(&caller, request).await;
        Ok(logs.map_err(|problem| status(&caller.service, problem))?.into())
    }

    async fn push_sandbox_logs(
        &self,
        _stored: tonic::Request<Streaming<v1::PushSandboxLogsRequest>>,
    ) -> RpcResult<v1::PushSandboxLogsResponse> {
        Ok(v1::PushSandboxLogsResponse {}.into())
    }

    async fn watch_sandbox(
        &self,
        request: tonic::Request<v1::WatchSandboxRequest>,
    ) -> RpcResult<BoxStream<v1::SandboxStreamEvent>> {
        let (caller, request) = split(request)?;
        Ok(tonic::Response::new(watch::watch(caller, request).await?))
    }
}
