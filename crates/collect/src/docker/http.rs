//! The daemon's answers in JSON, without a schema. `bollard`, which reads the logs, refuses a whole
//! answer for one word or type that Docker's API lacks, and Podman has many.

use std::time::Duration;

use bollard::errors::Error as ApiError;
use futures_util::{Stream, TryFutureExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper::header::HOST;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::UnixStream;
use tokio::time::timeout;

pub(super) const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) async fn json(socket: &str, path: &str) -> Result<Value, ApiError> {
    let body = in_time(async { Ok(get(socket, path).await?.collect().await?.to_bytes()) }).await?;
    Ok(parse(&body)?)
}

/// A value for each line, which is null if the line is not JSON.
pub(super) fn json_lines(
    socket: &str,
    path: String,
) -> impl Stream<Item = Result<Value, ApiError>> {
    let chunks = async move {
        let body = in_time(get(socket, &path)).await?;
        Ok(body.into_data_stream().err_into::<ApiError>())
    };
    let mut unfinished = Vec::new();
    let values = chunks.try_flatten_stream().map_ok(move |chunk| {
        unfinished.extend_from_slice(&chunk);
        let end = memchr::memrchr(b'\n', &unfinished).map_or(0, |newline| newline + 1);
        let whole = Vec::from_iter(unfinished.drain(..end));
        let lines = whole.split(|&byte| byte == b'\n').filter(|it| !it.trim_ascii().is_empty());
        stream::iter(Vec::from_iter(
            lines.map(|line| Ok::<_, ApiError>(parse(line).unwrap_or_default())),
        ))
    });
    values.try_flatten()
}

async fn get(socket: &str, path: &str) -> Result<Incoming, ApiError> {
    let connection = TokioIo::new(UnixStream::connect(socket).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(connection).await?;
    tokio::spawn(connection);
    let request = Request::get(path).header(HOST, "localhost").body(String::new())?;
    let (head, body) = sender.send_request(request).await?.into_parts();
    if head.status.is_success() {
        return Ok(body);
    }
    let body = body.collect().await?.to_bytes();
    let message = match parse(&body).unwrap_or_default()["message"].as_str() {
        Some(message) => message.into(),
        None => String::from_utf8_lossy(&body).into_owned(),
    };
    Err(ApiError::DockerResponseServerError { status_code: head.status.as_u16(), message })
}

fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_str(&String::from_utf8_lossy(bytes))
}

async fn in_time<T>(call: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    timeout(TIMEOUT, call).await.map_err(|_| ApiError::RequestTimeoutError)?
}
