//! The OpenAPI document, made from the handlers' annotations.
//!
//! Pages are written byte by byte within their budget, so the types here only describe them; the
//! tests hold every answer against these schemas.
#![allow(dead_code, reason = "the types are read by the document alone")]

use std::collections::HashMap;

use tailspool_catalog::{Coverage, Run};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, ResponseBuilder};
use utoipa::{IntoParams, OpenApi, ToSchema};

use super::respond::{Json, PROBLEM_JSON, ProblemJson};
use super::{
    across, export, histogram, operations, otlp, records, streams, summary, tokens, watch,
};
use crate::access::TokenRequest;

const PROBLEMS: [(&str, &str); 10] = [
    ("400", "A bad name, parameter, cursor or body"),
    ("401", "No token, or one that is unknown, expired or revoked"),
    ("403", "The token lacks a scope, or is not allowed to make this change"),
    ("404", "The resource does not exist, or the token cannot access it"),
    ("408", "The request arrived too slowly"),
    ("409", "The request conflicts with the current state"),
    ("413", "The body is too large"),
    ("415", "The route does not accept the body's type or encoding"),
    ("429", "Over the subject's limit or the tenant's quota; see Retry-After"),
    ("503", "The server is busy, or its store or audit trail fails; see Retry-After"),
];

#[derive(OpenApi)]
#[openapi(
    info(title = "Tailspool", description = "Reads, follows and appends to agents' logs."),
    security(("token" = [])),
    paths(
        streams::list, streams::status, streams::report, streams::delete, streams::delivery,
        records::page, records::append, export::export, watch::watch, summary::summary,
        histogram::histogram,
        across::runs, across::search, across::usage, across::failures,
        tokens::list, tokens::mint, tokens::revoke,
        otlp::logs, otlp::traces, otlp::metrics,
        operations::health, operations::readiness, operations::metrics,
    ),
    components(schemas(ProblemJson, otlp::OtlpStatus)),
)]
struct Api;

pub(super) async fn document() -> Json {
    let mut api = Api::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("token", bearer);
    let guarded = api.paths.paths.iter_mut().filter(|(path, _)| path.starts_with("/v1/"));
    let operations = guarded
        .flat_map(|(_, item)| [&mut item.get, &mut item.post, &mut item.patch, &mut item.delete]);
    for operation in operations.flatten() {
        operation.tags = None;
        for (status, description) in PROBLEMS {
            let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem")));
            let response = ResponseBuilder::new().description(description);
            let response = response.content(PROBLEM_JSON, content.build());
            operation.responses.responses.insert(status.into(), response.build().into());
        }
    }
    otlp::describe_refusals(&mut api);
    Json::of(&api)
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct StreamPath {
    #[param(pattern = "^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$", example = "demo")]
    name: String,
}

#[derive(ToSchema)]
#[schema(as = State, rename_all = "lowercase")]
enum StreamState {
    Running,
    Exited,
    Interrupted,
    Idle,
}

#[derive(ToSchema)]
pub(super) struct Stream {
    name: String,
    state: StreamState,
    #[schema(nullable = false)]
    exit_code: Option<i32>,
    /// The outcome of a finished run: `succeeded`, `failed`, `timed_out`, `stopped` or `gave_up`.
    #[schema(nullable = false)]
    outcome: Option<String>,
    restarts: u32,
    /// One more than `last_seq` when no record is left.
    first_seq: u64,
    last_seq: u64,
    disk_bytes: u64,
    #[schema(format = DateTime)]
    updated: String,
    labels: HashMap<String, String>,
}

#[derive(ToSchema)]
pub(super) struct Streams {
    streams: Vec<Stream>,
    /// The streams that cannot be read. Omitted if there are none.
    #[schema(required = false)]
    unreadable: Vec<UnreadableStream>,
    /// The cursor for the next page. Omitted on the last page.
    #[schema(nullable = false)]
    cursor: Option<String>,
}

#[derive(ToSchema)]
struct UnreadableStream {
    name: String,
    /// The cause and the next step, for people.
    detail: String,
}

/// Why a stream no longer exists. Present for as long as the store remembers the removal.
#[derive(ToSchema)]
pub(super) struct Removal {
    #[schema(format = DateTime)]
    time: String,
    #[schema(pattern = "^(deleted|expired|store_limit|quota)$")]
    reason: String,
    /// How many records the stream held. Omitted if it was unreadable.
    #[schema(required = false)]
    records: u64,
    /// The stream was a stored tool result, and was removed along with its run.
    #[schema(required = false)]
    with_run: bool,
}

#[derive(ToSchema)]
pub(super) struct NewToken {
    /// The token's secret, which cannot be retrieved again. The other keys are those of a `Token`.
    token: String,
    name: String,
}

#[derive(ToSchema)]
pub(super) struct TokenList {
    tokens: Vec<TokenRequest>,
    /// The cursor for the next page. Omitted on the last page.
    #[schema(nullable = false)]
    cursor: Option<String>,
}

#[derive(ToSchema)]
pub(super) struct Page {
    stream: String,
    /// Oldest first.
    records: Vec<Record>,
    /// The cursor that continues exactly after this page.
    cursor: String,
    /// More records can be read without waiting.
    more: bool,
    /// Present if there are older records. Pass it as `before` to read them.
    #[schema(nullable = false)]
    older: Option<String>,
    state: StreamState,
}

#[derive(ToSchema)]
pub(super) struct SearchPage {
    matches: Vec<Match>,
    /// The runs that contain the matches.
    runs: Vec<Run>,
    /// The cursor for the next page. Omitted on the last page.
    #[schema(nullable = false)]
    cursor: Option<String>,
    coverage: Coverage,
}

/// The event, or the part of a line, in which a match starts. If it is too large for a page, it is
/// truncated and marked `partial`.
#[derive(ToSchema, serde::Serialize)]
struct Match {
    #[serde(flatten)]
    #[schema(value_type = Record)]
    record: (),
    stream: String,
    excerpt: Excerpt,
    /// For a match in a stored tool result, the run that produced the result.
    #[schema(nullable = false)]
    run: Option<RunOfResult>,
}

#[derive(ToSchema, serde::Serialize)]
struct RunOfResult {
    stream: String,
    first_seq: u64,
}

/// The text around a match, as it is displayed.
#[derive(ToSchema, serde::Serialize)]
struct Excerpt {
    before: String,
    r#match: String,
    after: String,
}

#[derive(ToSchema)]
#[schema(rename_all = "lowercase")]
enum Kind {
    Line,
    Event,
    Gap,
    Withheld,
}

/// A line, an event, a gap or a count of withheld records. Absent values are omitted.
#[serde_with::apply(_ => #[schema(required = false)])]
#[derive(ToSchema)]
struct Record {
    #[serde_with(skip_apply)]
    kind: Kind,
    /// The record's sequence number. Omitted for a gap found while reading, and for a count of
    /// withheld records.
    seq: u64,
    #[schema(format = DateTime)]
    time: String,
    source: String,
    /// The token that appended it over the network.
    via: String,
    #[schema(pattern = "^(trace|debug|info|warn|error)$")]
    level: String,
    /// The reason for an event or a gap.
    reason: String,
    /// The text, without its final newline.
    text: String,
    /// The exact text in base64, if it is not UTF-8.
    bytes: String,
    /// No newline follows the text.
    partial: bool,
    /// If the record continues a line, the `seq` of the previous part.
    continues: u64,
    /// If a page split the record, the offset in its text at which this piece starts.
    offset: u32,
    /// The record is conversation or tool output.
    content: bool,
    /// With `context`, records were skipped just before this one.
    detached: bool,
    fields: HashMap<String, String>,
    /// How many records a gap stands for, if that is known.
    lost: u64,
    /// How many records were withheld.
    count: u64,
}
