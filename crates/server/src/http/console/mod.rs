//! The web console: its files, and the routes that only it uses. Those are no part of the API, and
//! change with the page. They check, withhold and audit as the API's do.

mod assets;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::{get, post};
use serde::Deserialize;

use super::body::{self, Received};
use super::extract::{Admitted, NamedRequest, bearer};
use super::query::{Query, pattern, wrong};
use super::records;
use super::respond::Json;
use crate::access::{Caller, Scope};
use crate::problem::{Code, Result};
use crate::service::Service;

const MAX_LINES: usize = 500;
/// As much as a request's head may take.
const MAX_FORM_BYTES: usize = 64 * 1024;
/// Room for the longest line that the console shows, with every character escaped.
const MAX_TEXTS_BYTES: usize = 2 << 20;
const HIGHLIGHT_TIMEOUT: Duration = Duration::from_millis(250);

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/", get(assets::page))
        .route("/assets/{*path}", get(assets::asset))
        .route("/console/sign-in", post(sign_in))
        .route("/console/sign-out", post(sign_out))
        .route("/console/token", get(own_token))
        .route("/console/streams/{name}/conversation", get(conversation))
        .route("/console/matches", post(matches))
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

/// What the lines that start at `seq` say, where they are an agent's.
async fn conversation(NamedRequest { caller, name, mut query }: NamedRequest) -> Result<Json> {
    let seqs = query.parsed("seq", |list| list.split(',').map(str::parse).collect())?;
    let mut seqs: Vec<u64> = seqs.unwrap_or_default();
    let sources = query.all("source");
    query.finish()?;
    if seqs.len() > MAX_LINES {
        return Err(wrong("seq", format_args!("give at most {MAX_LINES}")));
    }
    seqs.sort_unstable();
    seqs.dedup();
    let readings = caller.work(move |caller| caller.readings(&name, &seqs, sources)).await?;
    let next = readings.next.map(|seq| format!(r#","next":{seq}"#)).unwrap_or_default();
    Ok(Json([br#"{"readings":["#, &readings.items[..], b"]", next.as_bytes(), b"}"].concat()))
}

#[derive(Deserialize)]
struct MatchRequest {
    grep: String,
    texts: Vec<String>,
}

/// Where a pattern matches in texts as the console shows them. They come with the request, so no
/// stream is read, and the answer tells nothing that the caller did not have.
async fn matches(Admitted(caller): Admitted, headers: HeaderMap, body: Body) -> Result<Json> {
    let received = Received::read(&headers, body, MAX_TEXTS_BYTES, Some(&caller)).await?;
    // An empty text of three bytes becomes a string and a list of matches.
    let cost = |json: &[u8]| 24 * json.len();
    let answer = received.process(&caller, body::MEMORY_TIMEOUT, cost, |caller, json| {
        caller.require(Scope::Read, None)?;
        let MatchRequest { grep, texts } = body::parse_json(json)?;
        let spans = pattern(&grep)?.highlight(&texts, Instant::now() + HIGHLIGHT_TIMEOUT);
        Ok(Json::of(&BTreeMap::from([("matches", spans)])))
    });
    answer.await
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
    records::export(NamedRequest { caller, name, query: form }).await
}
