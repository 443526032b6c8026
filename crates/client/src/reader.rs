//! A server's stream as a [`Reader`]: the same items in the same order as on the server's own disk.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use tailspool_journal::{Detail, GapReason, Micros, StreamName};
use tailspool_query::{Error, Item, JsonRecord, Reader, Result};

use crate::api::Query;
use crate::page::{Page, resume_query};
use crate::watch::{News, Watcher};
use crate::{Client, Following, Selecting};

/// How long a follower waits for a page that has been announced, before it lets its caller go on.
const MORE_TIMEOUT: Duration = Duration::from_secs(1);
/// After a server's restart, a shipped run reads as interrupted until its shipper is heard again.
const SHIPPER_TIMEOUT: Duration = Duration::from_secs(10);

enum Supply {
    /// Pages on demand, up to where the stream ended when that first mattered.
    Pages {
        filter: Query,
        last_seq: Option<u64>,
        deadline: Option<Instant>,
    },
    Watch(Receiver<News>),
}

pub struct RemoteReader {
    client: Client,
    name: StreamName,
    supply: Supply,
    page: Page<'static>,
    index: usize,
    /// Of the text of the record at `index`.
    taken: usize,
    /// Where the page began.
    earlier: Option<String>,
    stop_at: Option<Micros>,
    missing: bool,
    reconnected: Option<Instant>,
}

impl RemoteReader {
    /// Reads what is there. With a `deadline` it takes small pages, and pauses as a scan does.
    pub fn open(
        client: &Client,
        selecting: Selecting<'_>,
        deadline: Option<Instant>,
    ) -> Result<Self> {
        let mut filter = selecting.filter_query();
        filter.push(if deadline.is_some() {
            ("max_bytes", "131072".into())
        } else {
            ("limit", "10000".into())
        });
        let page =
            fetch(client, selecting.name, [start_query(selecting)?, filter.clone()].concat())?;
        let supply = Supply::Pages { filter, last_seq: None, deadline };
        Ok(Self { page, ..Self::new(client, selecting, supply) })
    }

    /// Reads on without end, through restarts of the server.
    pub fn follow(client: &Client, selecting: Selecting<'_>, following: Following) -> Result<Self> {
        let mut filter = selecting.filter_query();
        filter.push(("limit", "10000".into()));
        let (name, start) = (selecting.name.clone(), start_query(selecting)?);
        let news = Watcher { client: client.clone(), name, start, filter, following }.spawn()?;
        let mut reader = Self::new(client, selecting, Supply::Watch(news));
        while reader.page.cursor.is_empty() {
            reader.turn_page(MORE_TIMEOUT)?;
        }
        Ok(reader)
    }

    fn new(client: &Client, selecting: Selecting<'_>, supply: Supply) -> Self {
        Self {
            client: client.clone(),
            name: selecting.name.clone(),
            supply,
            page: Page::default(),
            index: 0,
            taken: 0,
            earlier: selecting.cursor.map(Into::into),
            stop_at: selecting.range.stop_at,
            missing: false,
            reconnected: None,
        }
    }

    /// False if nothing came.
    fn turn_page(&mut self, timeout: Duration) -> Result<bool> {
        let page = match &mut self.supply {
            Supply::Pages { deadline, .. }
                if !self.page.more || deadline.is_some_and(|at| at <= Instant::now()) =>
            {
                return Ok(false);
            }
            Supply::Pages { filter, last_seq, deadline } => {
                // Or the reader of a flood would never finish.
                if last_seq.is_none() && deadline.is_none() {
                    let status = self.client.persist(|| self.client.status(&self.name));
                    *last_seq =
                        Some(status.map_err(|failure| failure.reading(&self.name))?.last_seq);
                }
                let reached = self.page.records.last().and_then(|record| record.seq);
                if last_seq.is_some() && reached > *last_seq {
                    self.page.more = false;
                    return Ok(false);
                }
                fetch(
                    &self.client,
                    &self.name,
                    [&[("cursor", self.page.cursor.clone())], &filter[..]].concat(),
                )?
            }
            Supply::Watch(news) => match news.recv_timeout(timeout) {
                Err(std::sync::mpsc::RecvTimeoutError::Timeout) => return Ok(false),
                Err(_) => return Err(Error::Remote("the watch has ended".into())),
                Ok(News::Page(page)) => page,
                Ok(News::Failed(failure)) => return Err(failure.reading(&self.name)),
                Ok(News::Nothing) => return Ok(true),
                Ok(News::Reconnected) => {
                    self.reconnected = Some(Instant::now());
                    return Ok(true);
                }
                Ok(News::Missing) => {
                    // What it still had, or its writer had, went with it.
                    if self.page.more || self.page.state == "running" {
                        let detail = Some(Detail::gap(GapReason::Replaced, None));
                        self.page.records.push(JsonRecord { detail, ..JsonRecord::default() });
                    }
                    (self.missing, self.page.more, self.page.state) = (true, false, String::new());
                    return Ok(true);
                }
            },
        };
        if !self.page.cursor.is_empty() {
            self.earlier = Some(self.cursor());
        }
        (self.page, self.index, self.taken, self.missing) = (page, 0, 0, false);
        Ok(true)
    }

    fn check_presence(&self) -> Result<()> {
        if self.missing {
            Err(tailspool_journal::Error::NotFound(self.name.clone()).into())
        } else {
            Ok(())
        }
    }

    fn is_page_done(&self) -> bool {
        self.index == self.page.records.len()
    }
}

fn start_query(selecting: Selecting<'_>) -> Result<Query> {
    let foreign =
        || Error::BadCursor("the cursor is not one of a server's; start again without it".into());
    selecting.cursor.map_or_else(
        || Ok(selecting.start_query()),
        |cursor| resume_query(cursor).ok_or_else(foreign),
    )
}

fn fetch(client: &Client, name: &StreamName, query: Query) -> Result<Page<'static>> {
    client.persist(|| client.page(name, &query)).map_err(|failure| failure.reading(name))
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
        (self.index, self.taken) = ((self.index + 1).min(self.page.records.len()), 0);
    }

    fn advance_within(&mut self, len: usize) {
        self.taken += len;
    }

    fn refresh(&mut self) -> Result<()> {
        match &mut self.supply {
            Supply::Pages { last_seq, .. } => (*last_seq, self.page.more) = (None, true),
            Supply::Watch(_) => while self.is_page_done() && self.turn_page(Duration::ZERO)? {},
        }
        self.check_presence()
    }

    fn is_paused(&self) -> bool {
        self.is_page_done() && self.page.more
    }

    fn is_live(&self) -> bool {
        let may_return = self.reconnected.is_some_and(|at| at.elapsed() < SHIPPER_TIMEOUT);
        self.page.state == "running" || self.page.state == "interrupted" && may_return
    }

    fn cursor(&self) -> String {
        // A first page that has given no record yet is read again from the stream's start.
        let from_the_start = || self.page.rewound_to(1, 0);
        self.page
            .cursor_at(self.index, self.taken)
            .or_else(|| self.earlier.clone())
            .unwrap_or_else(from_the_start)
    }
}
