//! A server's stream as a [`Reader`]: the same items in the same order as on the server's own disk.
//!
//! A server signs only the end of a page. A place before that is its cursor and how far to rewind.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tailspool_journal::{Detail, GapReason, Micros, StreamName};
use tailspool_query::cursor::Rewound;
use tailspool_query::{Error, Item, JsonRecord, Merge, Reader, Result};
use tailspool_streams::{ReadOptions, RecordPage, Selection, Streams};

use crate::Client;
use crate::parameters::{self, Parameters};
use crate::watch::{Subscription, Update};

/// How long a follower waits for a page that has been announced, before it lets its caller go on.
const MORE_TIMEOUT: Duration = Duration::from_secs(1);
/// After a server's restart, a shipped run reads as interrupted until its shipper is heard again.
const SHIPPER_TIMEOUT: Duration = Duration::from_secs(10);
/// A watch takes a thread and a connection, so more streams than this are polled.
const MAX_WATCHES: usize = 64;
/// What a server allows.
const MIN_PAGE_BYTES: usize = 16 * 1024;
const MAX_PAGE_BYTES: usize = 512 * 1024;
const DEADLINE_PAGE_BYTES: usize = 128 * 1024;

enum PageSource {
    /// Pages on demand, up to where the stream ended when that first mattered.
    Requests {
        filter: Parameters,
        last_seq: Option<u64>,
        deadline: Option<Instant>,
    },
    Watch(Receiver<Update>),
    Poll(Box<Subscription>),
}

pub(crate) struct RemoteReader {
    client: Client,
    name: StreamName,
    source: PageSource,
    page: RecordPage<'static>,
    index: usize,
    /// Of the text of the record at `index`.
    taken: usize,
    /// Where the page began.
    earlier: Option<String>,
    stop_at: Option<Micros>,
    is_missing: bool,
    reconnected: Option<Instant>,
}

impl RemoteReader {
    pub fn open(
        client: &Client,
        selection: Selection<'_>,
        options: ReadOptions<'_>,
    ) -> Result<Self> {
        let ReadOptions { deadline, following, merged_with } = options;
        let name = selection.name;
        let start = start_parameters(selection)?;
        let mut filter = parameters::filter(selection);
        let max_bytes = match deadline {
            Some(_) => DEADLINE_PAGE_BYTES,
            None => Merge::buffer_share(merged_with + 1).clamp(MIN_PAGE_BYTES, MAX_PAGE_BYTES),
        };
        filter.push(("max_bytes", max_bytes.to_string()));
        filter.extend(deadline.is_none().then(|| ("limit", "10000".into())));

        let mut page = RecordPage::default();
        let source = match following {
            None => {
                page = fetch(client, name, &[start, filter.clone()].concat())?;
                PageSource::Requests { filter, last_seq: None, deadline }
            }
            Some(following) => {
                let subscription = Subscription::new(client, name, start, filter, following.notice);
                if merged_with < MAX_WATCHES {
                    PageSource::Watch(subscription.watch(following.follower.waker())?)
                } else {
                    PageSource::Poll(subscription.into())
                }
            }
        };
        let mut reader = Self {
            client: client.clone(),
            name: name.clone(),
            source,
            page,
            index: 0,
            taken: 0,
            earlier: selection.cursor.map(Into::into),
            stop_at: selection.range.stop_at,
            is_missing: false,
            reconnected: None,
        };
        while following.is_some() && reader.page.cursor.is_empty() {
            reader.turn_page(MORE_TIMEOUT)?;
        }
        Ok(reader)
    }

    /// False if nothing came.
    fn turn_page(&mut self, timeout: Duration) -> Result<bool> {
        let update = match &mut self.source {
            PageSource::Requests { deadline, .. }
                if !self.page.more || deadline.is_some_and(|at| at <= Instant::now()) =>
            {
                None
            }
            PageSource::Requests { filter, last_seq, deadline } => {
                // Or the reader of a flood would never finish.
                if last_seq.is_none() && deadline.is_none() {
                    let status = self.client.status(&self.name);
                    *last_seq = Some(status.map_err(|error| as_local(error, &self.name))?.last_seq);
                }
                let reached = self.page.records.last().and_then(|record| record.seq);
                if last_seq.is_some() && reached > *last_seq {
                    self.page.more = false;
                    return Ok(false);
                }
                let query = [&[("cursor", self.page.cursor.clone())], &filter[..]].concat();
                let page = fetch(&self.client, &self.name, &query)?;
                Some(Update::Page { page, ends_outage: false })
            }
            PageSource::Watch(updates) => match updates.recv_timeout(timeout) {
                Ok(update) => Some(update),
                Err(RecvTimeoutError::Timeout) => None,
                Err(_) => return Err(Error::Remote("the watch has ended".into())),
            },
            PageSource::Poll(subscription) => subscription.poll(timeout),
        };
        let Some(update) = update else { return Ok(false) };
        match update {
            Update::Page { page, ends_outage } => {
                self.reconnected = ends_outage.then(Instant::now).or(self.reconnected);
                if !self.page.cursor.is_empty() {
                    self.earlier = Some(self.cursor());
                }
                self.page = page;
                self.index = 0;
                self.taken = 0;
                self.is_missing = false;
            }
            Update::Missing => {
                // What it still had, or its writer had, went with it.
                if self.page.more || self.page.state == "running" {
                    let detail = Some(Detail::gap(GapReason::Replaced, None));
                    self.page.records.push(JsonRecord { detail, ..JsonRecord::default() });
                }
                self.is_missing = true;
                self.page.more = false;
                self.page.state.clear();
            }
            Update::Failed(failure) => return Err(as_local(failure.into(), &self.name)),
            Update::Heartbeat => {}
        }
        Ok(true)
    }

    fn is_page_done(&self) -> bool {
        self.index == self.page.records.len()
    }
}

fn start_parameters(selection: Selection<'_>) -> Result<Parameters> {
    let Some(cursor) = selection.cursor else { return Ok(parameters::start(selection)) };
    let Rewound { cursor, rewind } = Rewound::decode(cursor).ok_or_else(|| {
        Error::BadCursor("the cursor did not come from a server; start again without it".into())
    })?;
    let mut start = parameters::start(Selection { cursor: Some(cursor), ..selection });
    start.extend(rewind.map(|(seq, offset)| ("rewind", format!("{seq}.{offset}"))));
    Ok(start)
}

fn fetch(client: &Client, name: &StreamName, query: &Parameters) -> Result<RecordPage<'static>> {
    client.persist(|| client.fetch_page(name, query)).map_err(|it| as_local(it.into(), name))
}

/// A reader tells of a missing stream in the same words everywhere.
fn as_local(error: Error, name: &StreamName) -> Error {
    if matches!(error, Error::OutOfReach(_)) { not_found(name) } else { error }
}

fn not_found(name: &StreamName) -> Error {
    tailspool_journal::Error::NotFound(name.clone()).into()
}

impl Reader for RemoteReader {
    fn peek(&mut self) -> Result<Option<Item<'_>>> {
        while self.is_page_done() {
            if !self.turn_page(if self.page.more { MORE_TIMEOUT } else { Duration::ZERO })? {
                return Ok(None);
            }
        }
        let mut item = self.page.records[self.index].item();
        if let Item::Record(entry) = &mut item {
            if self.stop_at.is_some_and(|stop| entry.record.time >= stop) {
                return Ok(None);
            }
            if self.taken > 0 {
                *entry = entry.tail(self.taken);
                entry.detached = false;
            }
        }
        Ok(Some(item))
    }

    fn advance(&mut self) {
        self.index = (self.index + 1).min(self.page.records.len());
        self.taken = 0;
    }

    fn advance_within(&mut self, len: usize) {
        self.taken += len;
    }

    fn refresh(&mut self) -> Result<()> {
        match &mut self.source {
            PageSource::Requests { last_seq, .. } => {
                *last_seq = None;
                self.page.more = true;
            }
            _ => while self.is_page_done() && self.turn_page(Duration::ZERO)? {},
        }
        if self.is_missing { Err(not_found(&self.name)) } else { Ok(()) }
    }

    fn is_paused(&self) -> bool {
        self.is_page_done() && self.page.more
    }

    fn is_live(&self) -> bool {
        let may_return = self.reconnected.is_some_and(|at| at.elapsed() < SHIPPER_TIMEOUT);
        self.page.state == "running" || self.page.state == "interrupted" && may_return
    }

    fn cursor(&self) -> String {
        let (passed, left) = self.page.records.split_at(self.index);
        let rewind = match left.first() {
            None => None,
            Some(JsonRecord { seq: Some(seq), offset, .. }) => {
                Some((*seq, offset.unwrap_or(0) + self.taken as u32))
            }
            Some(_) => match (passed.iter().rev().find_map(|record| record.seq), &self.earlier) {
                (Some(seq), _) => Some((seq + 1, 0)),
                // Only the page before can name this place.
                (None, Some(earlier)) => return earlier.clone(),
                (None, None) => Some((1, 0)),
            },
        };
        Rewound { cursor: &self.page.cursor, rewind }.to_string()
    }
}
