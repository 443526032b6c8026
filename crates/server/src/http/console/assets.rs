//! The console's files, which are part of the binary. They need no token, and hold nothing of a store.

use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY,
};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use rust_embed::{Embed, EmbeddedFile};

use crate::problem::{Code, Result};

/// Recorded text is hostile: even if some became markup, nothing could run or be fetched.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; frame-src 'self'; base-uri 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

#[derive(Embed)]
#[folder = "../../console/src"]
struct Console;

#[derive(Embed)]
#[folder = "../../clients/typescript/src"]
struct Client;

pub(super) async fn page() -> Response {
    let html = "text/html; charset=utf-8";
    let page = include_str!("../../../../../console/index.html");
    let headers =
        [(CONTENT_TYPE, html), (CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "no-referrer")];
    (headers, page).into_response()
}

/// The paths are those of the source tree, so that an import means the same to a browser and to `tsc`.
pub(super) async fn asset(uri: Uri, headers: HeaderMap) -> Result<Response> {
    let path = uri.path().trim_start_matches("/assets/");
    let unknown =
        || Code::RouteUnknown.because("the console has no such file; load the page again");
    let (media_type, file) = media_type(path).zip(find(path)).ok_or_else(unknown)?;
    let tag = format!("\"{}\"", STANDARD_NO_PAD.encode(&file.metadata.sha256_hash()[..12]));
    let is_cached = headers.get(IF_NONE_MATCH).is_some_and(|known| known == &tag);
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (CACHE_CONTROL, "no-cache"),
        (ETAG, &tag),
    ];
    Ok(if is_cached {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, file.data).into_response()
    })
}

fn find(path: &str) -> Option<EmbeddedFile> {
    match path.strip_prefix("console/src/") {
        Some(name) => Console::get(name),
        None => Client::get(path.strip_prefix("clients/typescript/src/")?),
    }
}

fn media_type(path: &str) -> Option<&'static str> {
    match path.rsplit_once('.')?.1 {
        "js" => Some("text/javascript; charset=utf-8"),
        "css" => Some("text/css; charset=utf-8"),
        "svg" => Some("image/svg+xml"),
        _ => None,
    }
}
