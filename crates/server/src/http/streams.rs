//! Streams as wholes.

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use tailspool_query::Status;

use super::body;
use super::extract::{Admitted, NamedRequest};
use super::openapi::{Stream, StreamPath, Streams};
use super::query::{Query, SizeQuery, listing};
use super::respond::Json;
use crate::access::Scope;
use crate::problem::Result;
use crate::writing::{Delivery, RemovedRecords, Report};

#[derive(serde::Serialize, utoipa::ToSchema)]
pub(super) struct DeliveryAnswer {
    delivery: Delivery,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    removed: Option<RemovedRecords>,
}

/// List streams
///
/// Needs `read`. Lists the streams that the token can access, sorted by name, a page at a time.
#[utoipa::path(
    get, path = "/v1/streams", operation_id = "listStreams",
    params(
        ("label" = Option<Vec<String>>, Query, description = "`KEY=VALUE`: only streams with all of these labels."),
        ("cursor" = Option<String>, Query, description = "The `cursor` of the previous page."),
        SizeQuery,
    ),
    responses((status = 200, description = "A page of streams", body = Streams)),
)]
pub(super) async fn list(Admitted(caller): Admitted, query: Query) -> Result<Json> {
    let listing = listing(query, true)?;
    caller.work(move |caller| caller.list_streams(&listing)).await.map(Json)
}

/// Get one stream
///
/// Needs `read`.
#[utoipa::path(
    get, path = "/v1/streams/{name}", operation_id = "getStream", params(StreamPath),
    responses((status = 200, description = "The stream, as `ls --json` prints it", body = Stream)),
)]
pub(super) async fn status(NamedRequest { caller, name, query }: NamedRequest) -> Result<Json> {
    query.finish()?;
    let status =
        caller.work(move |caller| Ok(Status::new(&name, caller.stream(Scope::Read, &name)?)));
    Ok(Json::of(&status.await?))
}

/// Update a stream's labels or run state
///
/// Needs `write`, and creates the stream if it does not exist.
#[utoipa::path(
    patch, path = "/v1/streams/{name}", operation_id = "reportStream", params(StreamPath),
    request_body = Report,
    responses((status = 204, description = "Done")),
)]
pub(super) async fn report(
    NamedRequest { caller, name, query }: NamedRequest,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode> {
    let report = query.finish().and(body::json::<Report>(&caller, &headers, body).await);
    let done = caller.work(move |caller| {
        caller.may(Scope::Write, &name)?;
        caller.report(&name, &report?)
    });
    done.await.map(|()| StatusCode::NO_CONTENT)
}

/// Check that acknowledged records are still stored
///
/// Needs `write`. The records that the receipt covers are `kept`, `removed` (by an admin or by
/// retention) or `lost` (for example after a restore). Send lost records again. Without a receipt,
/// a stream that has records is `unknown`.
#[utoipa::path(
    get, path = "/v1/streams/{name}/delivery", operation_id = "getDelivery",
    params(
        StreamPath,
        ("receipt" = Option<String>, Query, description = "The `Tailspool-Receipt` of the producer's last response."),
        ("producer" = Option<String>, Query, description = "Adds `removed` if a removed stream with this name had records from this producer."),
    ),
    responses((status = 200, description = "The status of the records", body = DeliveryAnswer)),
)]
pub(super) async fn delivery(
    NamedRequest { caller, name, mut query }: NamedRequest,
) -> Result<Json> {
    let receipt = query.text("receipt")?.map(|receipt| receipt.parse()).transpose()?;
    let producer = query.text("producer")?;
    query.finish()?;
    let answer = caller.work(move |caller| {
        let delivery = caller.delivery(&name, receipt)?;
        let removed = producer.map_or(Ok(None), |producer| caller.removed_of(&name, &producer))?;
        Ok(DeliveryAnswer { delivery, removed })
    });
    Ok(Json::of(&answer.await?))
}

/// Delete a stream
///
/// Needs `admin`.
#[utoipa::path(
    delete, path = "/v1/streams/{name}", operation_id = "deleteStream",
    params(StreamPath, ("force" = Option<bool>, Query, description = "Deletes the stream even if it is `running`.")),
    responses((status = 204, description = "The stream was deleted")),
)]
pub(super) async fn delete(
    NamedRequest { caller, name, mut query }: NamedRequest,
) -> Result<StatusCode> {
    let force = query.flag("force")?;
    query.finish()?;
    caller.work(move |caller| caller.delete(&name, force)).await?;
    Ok(StatusCode::NO_CONTENT)
}
