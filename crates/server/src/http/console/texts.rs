//! Work on texts that the console shows, for which it has no engine of its own. They come with the
//! request, so no stream is read, and an answer tells nothing that the caller did not have.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::HeaderMap;
use serde::Deserialize;
use tailspool_report::markup;

use crate::access::Scope;
use crate::http::body::{self, Received};
use crate::http::extract::Admitted;
use crate::http::query::pattern;
use crate::http::respond::Json;
use crate::problem::Result;

/// Room for the longest line that the console shows, with every character escaped.
const MAX_TEXTS_BYTES: usize = 2 << 20;
/// The same for the longest message that it lays out.
const MAX_MESSAGES_BYTES: usize = 512 * 1024;
const HIGHLIGHT_TIMEOUT: Duration = Duration::from_millis(250);

#[derive(Deserialize)]
struct MatchRequest {
    grep: String,
    texts: Vec<String>,
}

#[derive(Deserialize)]
struct MarkdownRequest {
    texts: Vec<String>,
}

/// Where a pattern matches in them.
pub(super) async fn matches(
    Admitted(caller): Admitted,
    headers: HeaderMap,
    body: Body,
) -> Result<Json> {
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

/// Each as a tree of safe elements.
pub(super) async fn markdown(
    Admitted(caller): Admitted,
    headers: HeaderMap,
    body: Body,
) -> Result<Json> {
    let received = Received::read(&headers, body, MAX_MESSAGES_BYTES, Some(&caller)).await?;
    // Each byte may become a node.
    let cost = |json: &[u8]| 96 * json.len();
    let answer = received.process(&caller, body::MEMORY_TIMEOUT, cost, |caller, json| {
        caller.require(Scope::Read, None)?;
        let MarkdownRequest { texts } = body::parse_json(json)?;
        let trees = Vec::from_iter(texts.iter().map(|text| markup::parse(text)));
        Ok(Json::of(&BTreeMap::from([("trees", trees)])))
    });
    answer.await
}
