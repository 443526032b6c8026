//! Paging and watching: each asks for the page after the last one's cursor, and for nothing else.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant};

use tailspool_common::Backoff;
use tailspool_journal::StreamName;
use tailspool_query::{Filter, Follower};
use tailspool_streams::{PageRequest, RetryState, Selection};

use super::query::Start;
use super::{Client, Item, Query};
use crate::location::stream_name;
use crate::{Error, ErrorKind, Result};

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));
const MISSING_DELAY: Duration = Duration::from_millis(100);

/// Asks for the pages of one stream under one query's filters.
struct PageFetcher {
    client: Client,
    name: StreamName,
    filter: Filter,
    max_items: usize,
    max_bytes: usize,
    follower: Follower,
    retry: RetryState,
}

impl PageFetcher {
    fn new(client: &Client, stream: &str, query: &Query) -> Result<Self> {
        query.check()?;
        Ok(Self {
            client: client.clone(),
            name: stream_name(stream)?,
            filter: query.filter()?,
            max_items: query.limit,
            max_bytes: query.max_bytes,
            follower: Follower::default(),
            retry: RetryState::default(),
        })
    }

    fn fetch(&mut self, start: &Start, wait: Duration) -> Result<Page> {
        let Self { client, name, filter, max_items, max_bytes, follower, retry } = self;
        let request = PageRequest {
            selection: Selection { name, cursor: start.cursor(), range: &start.range(), filter },
            max_items: *max_items,
            max_bytes: *max_bytes,
            wait: wait.min(client.longest_wait),
            follower,
        };
        let page = client.streams.page(request, retry).map_err(Error::query)?;
        let items = page.records.iter().map(|record| Item::of(&record.item())).collect();
        Ok(Page { items, cursor: page.cursor, more: page.more })
    }
}

/// A bounded stretch of a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Oldest first.
    pub items: Vec<Item>,
    /// For [`Query::cursor`]: it goes on exactly after this page, also in another process.
    pub cursor: String,
    /// More can be read at once.
    pub more: bool,
}

/// The pages of a stream up to its end, from [`crate::Client::pages`].
///
/// It ends after an error, or after a page without `more`. Only that last page may be empty.
#[must_use = "nothing is read until it is iterated"]
pub struct Pages {
    fetcher: PageFetcher,
    /// None at the end.
    next: Option<Start>,
}

impl Pages {
    pub(super) fn new(client: &Client, stream: &str, query: &Query) -> Result<Self> {
        let fetcher = PageFetcher::new(client, stream, query)?;
        Ok(Self { fetcher, next: Some(query.start.clone()) })
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        loop {
            let start = self.next.take()?;
            match self.fetcher.fetch(&start, Duration::ZERO) {
                Err(_) if self.fetcher.retry.is_brief => {
                    self.next = Some(start);
                    std::thread::sleep(self.fetcher.retry.delay);
                }
                Ok(page) if page.more => {
                    self.next = Some(Start::Cursor(page.cursor.clone()));
                    // A long search pauses now and then with nothing to show.
                    if !page.items.is_empty() {
                        return Some(Ok(page));
                    }
                }
                last => return Some(last),
            }
        }
    }
}

impl std::iter::FusedIterator for Pages {}

/// The items of a stream as they come, gaps among them, from [`crate::Client::watch`].
///
/// `next` blocks until there is one. After an [`ErrorKind::Io`] the watch goes on from where it
/// was, with a growing pause; any other error ends it. A stream that is deleted is waited for, and
/// its successor begins with a [`Replaced`](crate::GapReason::Replaced) gap.
#[must_use = "it yields nothing until it is iterated"]
pub struct Watch {
    fetcher: PageFetcher,
    next: Start,
    items: VecDeque<Item>,
    not_before: Instant,
    backoff: Backoff,
    /// What ended it.
    failure: Option<Error>,
}

impl Watch {
    pub(super) fn new(client: &Client, stream: &str, query: &Query) -> Result<Self> {
        let mut watch = Self {
            fetcher: PageFetcher::new(client, stream, query)?,
            next: query.start.clone(),
            items: VecDeque::new(),
            not_before: Instant::now(),
            backoff: BACKOFF,
            failure: None,
        };
        // The end that it counts from is the end now, not when the first item is asked for.
        while matches!(watch.next, Start::Tail(_)) {
            std::thread::sleep(watch.not_before.saturating_duration_since(Instant::now()));
            watch.fetch(Duration::ZERO)?;
        }
        Ok(watch)
    }

    /// The next item, or none if there is none within `timeout`. A request that a server is slow to
    /// answer is seen through, even past that.
    ///
    /// # Errors
    /// As the iterator. Once the watch has ended, the error that ended it.
    pub fn next_timeout(&mut self, timeout: Duration) -> Result<Option<Item>> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let began = Instant::now();
        let left = || timeout.saturating_sub(began.elapsed());
        while self.items.is_empty() {
            let pause = self.not_before.saturating_duration_since(Instant::now());
            if pause > left() {
                std::thread::sleep(left());
                break;
            }
            std::thread::sleep(pause);
            self.fetch(left())?;
            if left().is_zero() {
                break;
            }
        }
        Ok(self.items.pop_front())
    }

    /// For [`Query::cursor`]: it goes on exactly after the last item that was yielded. There is one
    /// whenever all that has been fetched has been yielded, so at least once a page.
    pub fn cursor(&self) -> Option<&str> {
        self.next.cursor().filter(|_| self.items.is_empty())
    }

    fn fetch(&mut self, wait: Duration) -> Result<()> {
        // A start other than a cursor may mean another place by the time of a second attempt.
        let wait = if self.next.cursor().is_some() { wait } else { Duration::ZERO };
        let fetched = self.fetcher.fetch(&self.next, wait);
        let RetryState { delay, is_brief, .. } = self.fetcher.retry;
        match fetched {
            Ok(Page { items, cursor, .. }) => {
                self.items = items.into();
                self.next = Start::Cursor(cursor);
                self.backoff.reset();
                Ok(())
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                // All that it will hold is new.
                if matches!(self.next, Start::Tail(_)) {
                    self.next = Start::Oldest;
                }
                self.not_before = Instant::now() + MISSING_DELAY.max(delay);
                Ok(())
            }
            Err(_) if is_brief => {
                self.not_before = Instant::now() + delay;
                Ok(())
            }
            Err(error) if error.kind() == ErrorKind::Io => {
                self.not_before = Instant::now() + self.backoff.next_delay().max(delay);
                Err(error)
            }
            Err(error) => Err(self.failure.insert(error).clone()),
        }
    }
}

impl Iterator for Watch {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Result<Item>> {
        if self.failure.is_some() { None } else { self.next_timeout(Duration::MAX).transpose() }
    }
}

impl fmt::Debug for Pages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pages").field("next", &self.next).finish_non_exhaustive()
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("next", &self.next).finish_non_exhaustive()
    }
}
