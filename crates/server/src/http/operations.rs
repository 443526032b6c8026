//! Routes for whoever runs the server. They need no token, and tell nothing of streams.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::respond::ProblemJson;
use crate::problem::Result;
use crate::service::Service;

/// Check that the server is up
#[utoipa::path(
    get, path = "/healthz", operation_id = "health", security(()),
    responses((status = 200, description = "The server is up", body = String, content_type = "text/plain")),
)]
pub(super) async fn health() -> &'static str {
    "ok\n"
}

/// Check that the store is ready
///
/// On JetStream, ready means that a quorum accepted a write to each JetStream stream within the
/// last second.
#[utoipa::path(
    get, path = "/readyz", operation_id = "readiness", security(()),
    responses(
        (status = 200, description = "The store is ready", body = String, content_type = "text/plain"),
        (status = 503, description = "The store is not ready", body = ProblemJson, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn readiness(State(service): State<Arc<Service>>) -> Result<&'static str> {
    service.check_ready().await.map(|()| "ready\n")
}

/// Get Prometheus metrics
#[utoipa::path(
    get, path = "/metrics", operation_id = "metrics", security(()),
    responses((status = 200, description = "In OpenMetrics' text format", content_type = "application/openmetrics-text")),
)]
pub(super) async fn metrics(State(service): State<Arc<Service>>) -> impl IntoResponse {
    let media_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(CONTENT_TYPE, media_type)], service.metrics.text())
}
