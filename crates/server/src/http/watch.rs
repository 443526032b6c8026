//! Pages as server-sent events. The next page is read only once the last has been taken, so a client
//! that stops reading holds one.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tailspool_query::{JsonItems, Page};

use super::extract::NamedRequest;
use super::openapi::StreamPath;
use super::query::{FilterQuery, SizeQuery, StartQuery};
use crate::problem::Result;
use crate::reading::{AuthorizedRead, Follower, Start};
use crate::service::Service;

/// Well within the minute after which proxies give up.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
const HEADERS: [(&str, &str); 3] = [
    ("content-type", "text/event-stream"),
    ("cache-control", "no-cache, no-store, no-transform"),
    ("x-accel-buffering", "no"),
];

/// Follow a stream
///
/// Needs `read`. Returns server-sent events named `page`, whose `data` is a page and whose `id` is
/// that page's cursor. The first is sent at once, and a comment is sent every 10 s while the stream
/// is idle. An event named `problem` ends the watch if its token or stream no longer exists.
#[utoipa::path(
    get, path = "/v1/streams/{name}/watch", operation_id = "watch",
    params(
        StreamPath, StartQuery, FilterQuery, SizeQuery,
        ("Last-Event-ID" = Option<String>, Header, nullable = false, description = "A cursor, which overrides any start in the URL."),
    ),
    responses((status = 200, description = "An endless stream of server-sent events", content_type = "text/event-stream")),
)]
pub(super) async fn watch(
    NamedRequest { caller, name, mut query }: NamedRequest,
    headers: HeaderMap,
) -> Result<Response> {
    let start = StartQuery::take(&mut query)?;
    let start = match headers.get("last-event-id").filter(|id| !id.is_empty()) {
        Some(id) => Start::Cursor(String::from_utf8_lossy(id.as_bytes()).into_owned(), None),
        None => start.start(None)?,
    };
    let (filter, size) = (FilterQuery::take(&mut query)?, SizeQuery::take(&mut query)?);
    query.finish()?;
    let first = caller.work(move |caller| caller.first_page(filter.selection(name, size)?, start));
    let (reading, page) = first.await?;

    let follower = Follower::after(&page, caller.clone(), reading.clone());
    let service = caller.service.clone();
    let mut events = Events { service, reading, follower, last_sent: Default::default() };
    let first = events.encode(&page);
    let rest = stream::unfold(Some(events), async |events: Option<Events>| events?.next().await);
    let body = stream::iter([first]).chain(rest).map(Ok::<_, Infallible>);
    Ok((HEADERS, Body::from_stream(body)).into_response())
}

struct Events {
    service: Arc<Service>,
    reading: Arc<AuthorizedRead>,
    follower: Follower,
    /// The last page's cursor, state and `more`.
    last_sent: (String, &'static str, bool),
}

impl Events {
    async fn next(mut self) -> Option<(Vec<u8>, Option<Self>)> {
        if self.service.stopping.is_cancelled() {
            return None;
        }
        Some(match self.follower.next(Instant::now() + HEARTBEAT_INTERVAL).await {
            Ok(page) => (self.encode(&page), Some(self)),
            Err(problem) => {
                self.service.report(&problem);
                ([b"event: problem\ndata: ", &problem.json()[..], b"\n\n"].concat(), None)
            }
        })
    }

    /// JSON holds no line break, so no text can end an event or forge one.
    fn encode(&mut self, page: &Page<JsonItems>) -> Vec<u8> {
        let sending = (self.reading.cursor(page), page.stream.state.as_str(), page.more);
        if page.is_empty() && sending == self.last_sent {
            return b": heartbeat\n\n".into();
        }
        let mut event = format!("event: page\nid: {}\ndata: ", sending.0).into_bytes();
        self.reading.write_json(page, &sending.0, &mut event);
        event.extend_from_slice(b"\n\n");
        self.service.metrics.page_bytes.inc_by(event.len() as u64);
        self.last_sent = sending;
        event
    }
}
