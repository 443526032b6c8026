//! `GetSandboxLogs`: the tail, read backwards until the answer is full, so that the newest lines stay.

use std::sync::Arc;
use std::time::Instant;

use prost::Message;
use tailspool_journal::{Kind, Level, Micros, StreamName};
use tailspool_openshell::LogEntry;
use tailspool_openshell::v1::{GetSandboxLogsRequest, GetSandboxLogsResponse, SandboxLogLine};
use tailspool_query::{Item, Page, Range, Topics};

use super::messages::{self, Outgoing};
use super::params::{self, TAIL_TIMEOUT};
use crate::access::Caller;
use crate::problem::Result;
use crate::reading::{Direction, MAX_PAGE_BYTES, Start};

const DEFAULT_LINES: u32 = 2000;
/// For gRPC's frame and `buffer_total`.
const ENVELOPE_BYTES: usize = 5 + 6;
/// The source and target of a line that stands for a warning, since the answer has no other place.
const WARNING_SOURCE: &str = "tailspool";

pub(super) async fn get(
    caller: &Arc<Caller>,
    request: GetSandboxLogsRequest,
) -> Result<GetSandboxLogsResponse> {
    let name: StreamName = request.sandbox.parse()?;
    let since = params::time("since_time", request.since_time, request.since_ms)?;
    let lines = Topics { lines: true, events: false, lines_since: None };
    let wanted = Topics { lines_since: since, ..lines };
    let wanted = params::filter(wanted, request.sources, &request.min_level)?;
    let asked = if request.lines == 0 { DEFAULT_LINES } else { request.lines };
    let work = move |caller: &Caller| -> Result<GetSandboxLogsResponse> {
        // As on a gateway, the tail is taken first and filtered afterwards.
        let mut all = params::selection(name.clone(), params::filter(lines, Vec::new(), "")?);
        all.max_items = all.max_items.min(asked as usize);
        let (reading, _) = caller.authorize_read(all, Start::At(Range::default()))?;
        // Gaps that no writer has stored yet stand after the last record.
        let at_end = Direction::Forward(Range { tail: Some(0), ..Range::default() });
        let mut page: Page = caller.page(&reading, &at_end)?;
        let (room, time) = (MAX_PAGE_BYTES - ENVELOPE_BYTES, page.stream.updated);
        let mut response = LogsResponse { name: &name, logs: Vec::new(), room, passed: 0, time };
        let deadline = Instant::now() + 2 * TAIL_TIMEOUT;
        loop {
            for record in page.items.iter().rev() {
                let item = record.item();
                let is_wanted = matches!(item, Item::Record(found) if wanted.allows(&found.record));
                let fits = match messages::outgoing(&item) {
                    Outgoing::Record { entry, .. } => {
                        let fits = !is_wanted || response.add(entry);
                        response.passed += u32::from(fits);
                        fits
                    }
                    Outgoing::Warning(text) => response.warn(text),
                };
                if !fits || response.passed == asked {
                    return Ok(response.finish());
                }
            }
            let Some(end) = page.older else { return Ok(response.finish()) };
            if Instant::now() >= deadline {
                response.warn(messages::SEARCH_STOPPED.into());
                return Ok(response.finish());
            }
            page = caller.page(&reading, &Direction::Backward(end))?;
        }
    };
    caller.work(work).await
}

struct LogsResponse<'a> {
    name: &'a StreamName,
    /// Newest first.
    logs: Vec<SandboxLogLine>,
    room: usize,
    /// Lines of the tail, whether or not the filters let them in.
    passed: u32,
    /// Of the line added last, for a warning to stand beside it.
    time: Micros,
}

impl LogsResponse<'_> {
    /// False if it does not fit.
    fn add(&mut self, entry: LogEntry) -> bool {
        self.time = entry.time.unwrap_or(self.time);
        let line = entry.into_line(self.name.as_str());
        let len = line.encoded_len();
        let Some(room) = self.room.checked_sub(1 + prost::length_delimiter_len(len) + len) else {
            return false;
        };
        self.room = room;
        self.logs.push(line);
        true
    }

    fn warn(&mut self, text: String) -> bool {
        self.add(LogEntry {
            time: Some(self.time),
            source: WARNING_SOURCE.into(),
            kind: Kind::Line,
            level: Some(Level::Warn),
            text,
            fields: vec![("target".into(), WARNING_SOURCE.into())],
        })
    }

    fn finish(mut self) -> GetSandboxLogsResponse {
        self.logs.reverse();
        GetSandboxLogsResponse { logs: self.logs, buffer_total: self.passed }
    }
}
