//! Pages from a server. It never sleeps: a failure says how long to pause before the next try.

use std::time::{Duration, Instant};

use tailspool_client::{Client, Failure};
use tailspool_common::rfc3339;
use tailspool_journal::StreamName;

use crate::client::backend::Pager;
use crate::client::query::Start;
use crate::{Error, Item, Page, Query, Result};

const MISSING_PAUSE: Duration = Duration::from_millis(500);
/// The most that a server takes, and as good as any more.
const MAX_NUMBER: u64 = i64::MAX as u64;

pub(super) struct RemotePager {
    client: Client,
    name: StreamName,
    /// The filters and the size.
    parameters: Vec<(&'static str, String)>,
    longest_wait: Duration,
    /// Since when requests have failed, and how many.
    outage: Option<(Instant, u32)>,
}

impl RemotePager {
    pub fn new(client: Client, name: &StreamName, query: &Query, longest_wait: Duration) -> Self {
        let mut parameters =
            vec![("limit", query.limit.to_string()), ("max_bytes", query.max_bytes.to_string())];
        parameters.extend(query.until.map(|until| ("until", rfc3339(until))));
        parameters.extend(query.level.map(|level| ("level", level.to_string())));
        parameters.extend(query.grep.clone().map(|grep| ("grep", grep)));
        parameters.extend(query.sources.iter().map(|source| ("source", source.clone())));
        Self { client, name: name.clone(), parameters, longest_wait, outage: None }
    }

    fn failed(&mut self, failure: Failure) -> Error {
        if !failure.is_transient() {
            self.outage = None;
            return super::error(failure).with_pause(MISSING_PAUSE, false);
        }
        let (since, failures) = self.outage.unwrap_or((Instant::now(), 0));
        self.outage = Some((since, failures.saturating_add(1)));
        let is_brief = self.client.should_retry(&failure, failures, since);
        let pause = failure.pause(failures);
        super::error(failure).with_pause(pause, is_brief)
    }
}

impl Pager for RemotePager {
    fn page(&mut self, start: &Start, wait: Duration) -> Result<Page> {
        let mut parameters = self.parameters.clone();
        parameters.extend(match start {
            Start::Oldest => None,
            Start::Cursor(cursor) => Some(("cursor", cursor.clone())),
            Start::From(seq) => Some(("from", seq.min(&MAX_NUMBER).to_string())),
            Start::Since(time) => Some(("since", rfc3339(*time))),
            Start::Tail(lines) => Some(("tail", lines.min(&MAX_NUMBER).to_string())),
        });
        parameters.push(("wait", format!("{}ms", wait.min(self.longest_wait).as_millis())));
        let page = self.client.page(&self.name, &parameters);
        let page = page.map_err(|failure| self.failed(failure))?;
        self.outage = None;
        let items = page.records.iter().map(|record| Item::of(&record.item())).collect();
        Ok(Page { items, cursor: page.cursor, more: page.more })
    }
}
