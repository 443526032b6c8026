//! The parts of a request that most handlers take. The caller comes first, so that nothing else is
//! judged for a stranger.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use tailspool_journal::StreamName;

use super::query::Query;
use crate::access::Caller;
use crate::problem::{Code, Problem, Result};
use crate::service::Service;

pub(super) struct Admitted(pub Arc<Caller>);

impl FromRequestParts<Arc<Service>> for Admitted {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self> {
        Caller::admit(service, bearer(&parts.headers)).await.map(Self)
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

/// A request about the stream or the token that its path names.
pub(super) struct NamedRequest {
    pub caller: Arc<Caller>,
    pub name: StreamName,
    pub query: Query,
}

impl FromRequestParts<Arc<Service>> for NamedRequest {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self> {
        let Admitted(caller) = Admitted::from_request_parts(parts, service).await?;
        let name = Path::<String>::from_request_parts(parts, service).await;
        let Path(name) =
            name.map_err(|_| Code::NameInvalid.because("the name in the path is not UTF-8"))?;
        let query = Query::from_request_parts(parts, service).await?;
        Ok(Self { caller, name: name.parse()?, query })
    }
}
