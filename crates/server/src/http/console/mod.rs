//! The web console: its files, and the routes that only it uses. Those are no part of the API, and
//! change with the page. They check, withhold and audit as the API's do.

mod assets;
mod stream;
mod texts;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::{get, post};

use super::body::Received;
use super::export;
use super::extract::{Admitted, NamedRequest, bearer};
use super::query::Query;
use super::respond::Json;
use crate::access::{Caller, Scope};
use crate::problem::{Code, Result};
use crate::service::Service;

/// As much as a request's head may take.
const MAX_FORM_BYTES: usize = 64 * 1024;

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/", get(assets::page))
        .route("/assets/{*path}", get(assets::asset))
        .route("/console/sign-in", post(sign_in))
        .route("/console/sign-out", post(sign_out))
        .route("/console/token", get(own_token))
        .route("/console/streams/{name}/conversation", get(stream::conversation))
        .route("/console/streams/{name}/summary", get(stream::summary))
        .route("/console/streams/{name}/edits", get(stream::edits))
        .route("/console/streams/{name}/tally", get(stream::tally))
        .route("/console/matches", post(texts::matches))
        .route("/console/markdown", post(texts::markdown))
        .route("/console/download", post(download))
}

/// Trades a link's code for its token, once.
async fn sign_in(State(service): State<Arc<Service>>, headers: HeaderMap) -> Result<Json> {
    let (shared, code) = (service.clone(), bearer(&headers).unwrap_or_default().to_owned());
    let redeem = move || {
        let Some((grant, token)) = shared.tokens.redeem(&code)? else {
            let detail = "the link has been used, or has expired; `tailspool token link` makes one";
            return Err(shared.deny(None, None, Code::TokenInvalid.because(detail)));
        };
        shared.audit("sign_in", &grant, None, &[]).inspect_err(|_| {
            let _ = shared.tokens.revoke(&grant.name, |_| true);
        })?;
        Ok(Json::of(&serde_json::json!({ "token": token })))
    };
    service.limiter.look_up(redeem).await
}

async fn sign_out(Admitted(caller): Admitted) -> Result<Json> {
    let is_revoked = caller.work(Caller::sign_out).await?;
    Ok(Json::of(&serde_json::json!({ "revoked": is_revoked })))
}

/// Whom the browser is signed in as. It waits behind none of the subject's work, since the page
/// also takes an answer to mean that the server is there.
async fn own_token(Admitted(caller): Admitted) -> Result<Json> {
    if !caller.grant.has(Scope::Read) {
        // A refusal is audited, which blocks.
        caller.work(|caller| caller.require(Scope::Read, None)).await?;
    }
    Ok(Json::of(&caller.grant))
}

/// An export, asked for by a form. Only so does a browser save it as it comes, with no token in a URL.
async fn download(
    State(service): State<Arc<Service>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let form = Received::read(&headers, body, MAX_FORM_BYTES, None).await?;
    let mut form = Query::parse(form.bytes());
    let caller = Caller::admit(&service, form.text("token")?.as_deref()).await?;
    let name = form.text("stream")?.unwrap_or_default().parse()?;
    export::export(NamedRequest { caller, name, query: form }).await
}
