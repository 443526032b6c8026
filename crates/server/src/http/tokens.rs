//! Tokens over the network. An admin sees, mints and revokes only those no wider than its own.

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use serde::Serialize;

use super::body;
use super::extract::{Admitted, NamedRequest};
use super::openapi::{NewToken, TokenList};
use super::query::{Query, SizeQuery, listing};
use super::respond::Json;
use crate::access::{Grant, Scope, TokenRequest};
use crate::problem::{Code, Result};

#[derive(Serialize)]
struct Minted {
    token: String,
    #[serde(flatten)]
    granted: TokenRequest,
}

/// List tokens
///
/// Needs `admin`. Lists the tokens that have no more access than the caller's, sorted by name, a
/// page at a time.
#[utoipa::path(
    get, path = "/v1/tokens", operation_id = "listTokens",
    params(("cursor" = Option<String>, Query, description = "The `cursor` of the previous page."), SizeQuery),
    responses((status = 200, description = "A page of tokens", body = TokenList)),
)]
pub(super) async fn list(Admitted(caller): Admitted, query: Query) -> Result<Json> {
    let listing = listing(query, false)?;
    caller.work(move |caller| caller.list_tokens(&listing)).await.map(Json)
}

/// Create a token
///
/// Needs `admin`. The new token cannot have more scopes, more streams or a later expiry than the
/// caller's.
#[utoipa::path(
    post, path = "/v1/tokens", operation_id = "mintToken", request_body = TokenRequest,
    params(("link" = Option<bool>, Query, description = "Returns a code instead of the secret: `/#link=CODE` signs one browser in to the \
         console, within ten minutes.")),
    responses((status = 201, description = "The new token", body = NewToken)),
)]
pub(super) async fn mint(
    Admitted(caller): Admitted,
    mut query: Query,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json)> {
    let is_link = query.flag("link");
    let request = query.finish().and(body::json::<TokenRequest>(&caller, &headers, body).await);
    let minted = caller.work(move |caller| {
        caller.require(Scope::Admin, None)?;
        let (own, mut grant) = (&caller.grant, Grant::try_from(request?)?);
        grant.expires = grant.expires.or(own.expires);
        let outlasts = own.expires.is_some() && grant.expires > own.expires;
        if let Some(what) = own.exceeded_by(&grant).or(outlasts.then_some("expiry")) {
            let detail = format!(
                "a token cannot have more access than the token that creates it; narrow its \
                     {what}"
            );
            return Err(caller.deny(None, Code::Forbidden.because(detail)));
        }
        let tokens = &caller.service.tokens;
        let token = tokens.mint(&grant, is_link?)?;
        // A secret that is not handed out is no token, so only what was made is on record.
        let fields = [("name", &*grant.name), ("for_subject", &grant.subject)];
        caller.service.audit("mint", own, None, &fields).inspect_err(|_| {
            let _ = tokens.revoke(&grant.name, |_| true);
        })?;
        Ok(Minted { token, granted: grant.into() })
    });
    Ok((StatusCode::CREATED, Json::of(&minted.await?)))
}

/// Revoke a token
///
/// Needs `admin`. The token's watches end within a second.
#[utoipa::path(
    delete, path = "/v1/tokens/{name}", operation_id = "revokeToken",
    params(("name" = String, Path, pattern = "^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$")),
    responses((status = 204, description = "The token was revoked")),
)]
pub(super) async fn revoke(
    NamedRequest { caller, name, query }: NamedRequest,
) -> Result<StatusCode> {
    query.finish()?;
    let revoked = caller.work(move |caller| {
        caller.require(Scope::Admin, None)?;
        let is_within = |grant: &Grant| caller.grant.exceeded_by(grant).is_none();
        caller.service.tokens.revoke(name.as_str(), is_within)?;
        // A failing trail must not keep a leaked token alive.
        let audited =
            caller.service.audit("revoke", &caller.grant, None, &[("name", name.as_str())]);
        audited.unwrap_or_else(|problem| caller.service.report(&problem));
        Ok(())
    });
    revoked.await.map(|()| StatusCode::NO_CONTENT)
}
