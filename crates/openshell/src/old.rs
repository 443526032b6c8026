//! The two calls whose requests were different before OpenShell 0.1.

use tonic::body::Body;
use tonic::client::{Grpc, GrpcService};
use tonic::codegen::http::uri::PathAndQuery;
use tonic::codegen::{Body as HttpBody, Bytes, StdError};
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

use super::v1;

/// What a call can be made on, such as a channel.
pub trait Transport:
    GrpcService<Body, ResponseBody: HttpBody<Data = Bytes, Error: Into<StdError>> + Send + 'static>
{
}

impl<T> Transport for T where
    T: GrpcService<
            Body,
            ResponseBody: HttpBody<Data = Bytes, Error: Into<StdError>> + Send + 'static,
        >
{
}

pub async fn get_sandbox(
    client: Grpc<impl Transport>,
    request: Request<v1::OldGetSandboxRequest>,
) -> Result<Response<v1::SandboxResponse>, Status> {
    call(client, "/openshell.v1.OpenShell/GetSandbox", request).await
}

pub async fn get_sandbox_logs(
    client: Grpc<impl Transport>,
    request: Request<v1::OldGetSandboxLogsRequest>,
) -> Result<Response<v1::GetSandboxLogsResponse>, Status> {
    call(client, "/openshell.v1.OpenShell/GetSandboxLogs", request).await
}

async fn call<Answer: prost::Message + Default + 'static>(
    mut client: Grpc<impl Transport>,
    path: &'static str,
    request: Request<impl prost::Message + 'static>,
) -> Result<Response<Answer>, Status> {
    client.ready().await.map_err(|error| Status::from_error(error.into()))?;
    client.unary(request, PathAndQuery::from_static(path), ProstCodec::default()).await
}
