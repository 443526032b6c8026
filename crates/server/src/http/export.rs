//! A stream's records, or a report of one of its runs, as a file.

use axum::response::Response;
use tailspool_query::Range;
use tailspool_report::{DEFAULT_MARKDOWN_BYTES, Format, MIN_MARKDOWN_BYTES, ReportFormat};

use super::download::Download;
use super::extract::NamedRequest;
use super::openapi::StreamPath;
use super::query::{FilterQuery, MAX_NUMBER, SizeQuery, StartQuery, wrong};
use crate::access::Caller;
use crate::problem::{Code, Result};
use crate::reading::Direction;

const OTHER_FORMAT: &str =
    "this route has no such parameter with this `format`; /openapi.json lists those that it has";

/// Export a stream
///
/// Needs `read`. In `ndjson` and `text`, the last line is a manifest with the range, count, hash
/// and gaps; a download without it is incomplete. `html`, `markdown` and `atif` are reports of one
/// run, and accept only `at` and `max_bytes`. Without `content`, a report includes nothing derived
/// from content.
#[utoipa::path(
    get, path = "/v1/streams/{name}/export", operation_id = "export",
    params(
        StreamPath, StartQuery, FilterQuery,
        ("format" = Option<String>, Query, pattern = "^(ndjson|text|html|markdown|atif)$", description = "The format of the export. Defaults to `ndjson`."),
        ("end" = Option<u64>, Query, description = "Ends before this sequence number."),
        ("timestamps" = Option<bool>, Query, description = "In text, puts each record's time before it."),
        ("at" = Option<u64>, Query, minimum = 1, description = "For a report, a record of the run to report on. Defaults to the last run."),
        ("max_bytes" = Option<u64>, Query, minimum = 512, description = "The maximum size of a `markdown` report. Defaults to 60,000 bytes."),
    ),
    responses((
        status = 200, description = "The records and then the manifest, or the report",
        content(("application/x-ndjson"), ("text/plain"), ("text/html"), ("text/markdown"), ("application/json")),
    )),
)]
pub(super) async fn export(mut request: NamedRequest) -> Result<Response> {
    let query = &mut request.query;
    match query.text("format")?.as_deref() {
        None | Some("ndjson") => records(request, false).await,
        Some("text") => records(request, true).await,
        Some("html") => report(request, ReportFormat::Html).await,
        Some("atif") => report(request, ReportFormat::Atif).await,
        Some("markdown") => {
            let max_bytes = query.number("max_bytes", MIN_MARKDOWN_BYTES..=usize::MAX)?;
            let max_bytes = max_bytes.unwrap_or(DEFAULT_MARKDOWN_BYTES);
            report(request, ReportFormat::Markdown { max_bytes }).await
        }
        Some(_) => Err(wrong("format", "write ndjson, text, html, markdown or atif")),
    }
}

async fn records(request: NamedRequest, is_text: bool) -> Result<Response> {
    let NamedRequest { caller, name, mut query } = request;
    let start = StartQuery::take(&mut query)?.start(None)?;
    let filter = FilterQuery::take(&mut query)?;
    let end = query.number("end", 0..=MAX_NUMBER)?;
    let timestamps = query.flag("timestamps")?;
    query.finish_because(OTHER_FORMAT)?;
    let (format, media_type, ending) = match is_text {
        true => (Format::Text { timestamps, screen: None }, "text/plain; charset=utf-8", "log"),
        false => (Format::Json { screen: None }, "application/x-ndjson", "ndjson"),
    };
    let download = Download { file_name: format!("{name}.{ending}"), media_type };
    let stream = name.clone();
    let open = move |caller: &Caller, cancellation| {
        let selection = filter.selection(stream, SizeQuery::default())?;
        match caller.authorize_read(selection, start)? {
            (reading, Direction::Forward(range)) => {
                caller.export(&reading, &Range { end, ..range }, &cancellation)
            }
            _ => Err(Code::ParameterInvalid.because("an export can only be read forwards")),
        }
    };
    let sent = download.send(caller, open, move |_, mut scan, out| {
        tailspool_report::export(&name, &mut scan, format, out, &mut |_| {}).map(drop)
    });
    sent.await
}

async fn report(request: NamedRequest, format: ReportFormat) -> Result<Response> {
    let NamedRequest { caller, name, mut query } = request;
    let at = query.number("at", 1..=MAX_NUMBER)?;
    query.finish_because(OTHER_FORMAT)?;
    let (media_type, ending) = match format {
        ReportFormat::Html => ("text/html; charset=utf-8", "html"),
        ReportFormat::Markdown { .. } => ("text/markdown; charset=utf-8", "md"),
        ReportFormat::Atif => ("application/json", "atif.json"),
    };
    let download = Download { file_name: format!("{name}.{ending}"), media_type };
    let sent = download.send(
        caller,
        move |caller, cancellation| caller.authorize_report(name, at, format, cancellation),
        Caller::write_report,
    );
    sent.await
}
