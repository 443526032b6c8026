//! `WatchSandbox`: pages from one start, sent a record at a time.
//!
//! Lines and events share one sequence and replay and live are one loop, so cursors only rise and
//! nothing that is followed lies between two of them. The next page is read only once the last has
//! been taken.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::stream;
use tailspool_journal::{GapReason, Kind, Labels, Position, StreamState, open_pinned};
use tailspool_openshell::v1::sandbox_stream_event::Payload;
use tailspool_openshell::v1::{SandboxStatus, SandboxStreamEvent, WatchSandboxRequest};
use tailspool_query::{Item, JsonRecord, Page, Range, TailQuery, Topics, describe_gap};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::codegen::BoxStream;

use super::messages::{self, Outgoing};
use super::params::{self, TAIL_TIMEOUT};
use super::{status, stopping};
use crate::access::{Caller, Scope};
use crate::problem::Result;
use crate::reading::{AuthorizedRead, Direction, Follower, Start};

const DEFAULT_LINES: u32 = 200;
const MAX_UNASKED: u64 = 10_000;
/// HTTP/2's pings keep the connection, so this only bounds one wait.
const WAIT: Duration = Duration::from_secs(60);

struct Watch {
    caller: Arc<Caller>,
    reading: Arc<AuthorizedRead>,
    follower: Follower,
    session: Arc<CancellationToken>,
    labels: Labels,
    /// As it was last sent, if it is followed.
    status: Option<SandboxStatus>,
    follows_records: bool,
    stop_on_terminal: bool,
    /// The last page said that there is more, so even an empty one is news.
    is_behind: bool,
    is_over: bool,
    unsent: VecDeque<SandboxStreamEvent>,
}

pub(super) async fn watch(
    caller: Arc<Caller>,
    request: WatchSandboxRequest,
) -> Result<BoxStream<SandboxStreamEvent>, Status> {
    let is_resumed = !request.resume_after_cursor.is_empty();
    let opened = caller.work({
        let caller = caller.clone();
        move |_| open(caller, request)
    });
    let (mut watch, page) = opened.await.map_err(|problem| status(&caller.service, problem))?;
    if let Some(gap @ Item::Gap(loss)) = page.items.first().map(JsonRecord::item)
        && is_resumed
        && matches!(loss.reason, GapReason::Retention | GapReason::Replaced)
    {
        let gap = describe_gap(&gap);
        return Err(Status::out_of_range(format!("after the cursor, {gap}; watch without it")));
    }
    watch.take(&page);
    Ok(Box::pin(stream::unfold(Some(watch), |watch| async move {
        let mut watch = watch?;
        match watch.next().await {
            Ok(message) => Some((Ok(message?), Some(watch))),
            Err(problem) => Some((Err(status(&watch.caller.service, problem)), None)),
        }
    })))
}

/// Also gives the first page.
fn open(caller: Arc<Caller>, request: WatchSandboxRequest) -> Result<(Watch, Page)> {
    let topics = Topics {
        lines: request.follow_logs,
        events: request.follow_events,
        lines_since: params::time("since_time", request.since_time, request.log_since_ms)?,
    };
    let filter = params::filter(topics, request.log_sources, &request.log_min_level)?;
    let selection = params::selection(request.sandbox.parse()?, filter);
    let is_resumed = !request.resume_after_cursor.is_empty();
    let start = match request.resume_after_cursor {
        cursor if is_resumed => Start::Cursor(cursor, None),
        _ => Start::At(Range::default()),
    };
    let (reading, mut direction) = caller.authorize_read(selection, start)?;
    let (name, mut warnings) = (&reading.selection.name, Vec::new());
    if !is_resumed {
        let lines = Some(request.log_tail_lines).filter(|&lines| lines > 0);
        let asked = [
            if topics.lines { lines.unwrap_or(DEFAULT_LINES).into() } else { 0 },
            if topics.events { request.event_tail.into() } else { 0 },
        ];
        let view = caller.view(name)?;
        let open = &|| open_pinned(caller.service.store(), name, view.identity);
        let tails = TailQuery { asked, max_unasked: MAX_UNASKED, timeout: TAIL_TIMEOUT };
        let start = tails.find(open, &reading.filter(view.withhold))?;
        warnings = messages::shortfalls(&start);
        direction = Direction::Forward(Range { cursor: Some(start.position), ..Range::default() });
    }
    let labels = caller.stream(Scope::Read, name)?.labels;
    let page = caller.page(&reading, &direction)?;
    let first = request.follow_status.then(|| messages::snapshot(name, &labels, &page.stream));
    let reading = Arc::new(reading);
    let watch = Watch {
        follower: Follower::after(&page, caller.clone(), reading.clone()),
        session: caller.session(),
        status: request.follow_status.then(|| messages::status(&page.stream)),
        follows_records: topics.lines || topics.events,
        stop_on_terminal: request.stop_on_terminal,
        unsent: first.into_iter().chain(warnings.into_iter().map(messages::warning)).collect(),
        is_behind: false,
        is_over: false,
        caller,
        reading,
        labels,
    };
    Ok((watch, page))
}

impl Watch {
    /// None at the end of a watch that stops with its run.
    async fn next(&mut self) -> Result<Option<SandboxStreamEvent>> {
        loop {
            if self.session.is_cancelled() {
                return Err(self.caller.cancellation().await);
            }
            if let Some(message) = self.unsent.pop_front() {
                return Ok(Some(message));
            }
            if self.is_over {
                return Ok(None);
            }
            if self.caller.service.stopping.is_cancelled() {
                return Err(stopping());
            }
            self.unsent.shrink_to(16);
            let wait = if self.is_behind { Duration::ZERO } else { WAIT };
            let page = self.follower.next(Instant::now() + wait).await?;
            self.take(&page);
        }
    }

    fn take(&mut self, page: &Page) {
        let name = &self.reading.selection.name;
        self.caller.service.metrics.page_bytes.inc_by(page.json_len as u64);
        for record in page.items.iter().filter(|_| self.follows_records) {
            self.unsent.push_back(match messages::outgoing(&record.item()) {
                Outgoing::Warning(text) => messages::warning(text),
                Outgoing::Record { seq, entry } => SandboxStreamEvent {
                    cursor: self.reading.cursor_at(Position::at(&page.stream, seq + 1)),
                    payload: Some(match entry.kind {
                        Kind::Line => Payload::Log(entry.into_line(name.as_str())),
                        _ => Payload::Event(entry.into_event()),
                    }),
                },
            });
        }
        self.is_behind = page.more;
        // An end is sent after the records that led to it.
        if !page.more {
            let now = messages::status(&page.stream);
            if self.status.is_some_and(|sent| sent != now) {
                self.status = Some(now);
                self.unsent.push_back(messages::snapshot(name, &self.labels, &page.stream));
            }
            self.is_over = self.stop_on_terminal
                && matches!(page.stream.state, StreamState::Exited | StreamState::Interrupted);
        }
    }
}
