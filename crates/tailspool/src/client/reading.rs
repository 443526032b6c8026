//! Paging and watching: each asks for the page after the last one's cursor, and for nothing else.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant};

use tailspool_common::Backoff;
use tailspool_journal::StreamName;
use tailspool_query::{Follower, Range};
use tailspool_streams::{PageRequest, RetryState, Selection};

use super::{Client, Item, Query};
use crate::location::stream_name;
use crate::{Error, ErrorKind, Result};

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));
const MISSING_DELAY: Duration = Duration::from_millis(100);

/// Asks for the pages of one stream, each from where the last one ended.
struct PageFetcher {
    client: Client,
    name: StreamName,
    /// Its start moves on with each page.
    query: Query,
    follower: Follower,
    retry: RetryState,
}

impl PageFetcher {
    fn new(client: &Client, stream: &str, query: &Query) -> Result<Self> {
        query.check()?;
        Ok(Self {
            client: client.clone(),
            name: stream_name(stream)?,
            query: query.compiled()?,
            follower: Follower::default(),
            retry: RetryState::default(),
        })
    }

    fn fetch(&mut self, wait: Duration) -> Result<Page> {
        let Self { client, name, query, follower, retry } = self;
        let Query { cursor, range, filter, .. } = &*query;
        let request = PageRequest {
            selection: Selection { name, cursor: cursor.as_deref(), range, filter },
            max_items: query.limit,
            max_bytes: query.max_bytes,
            wait: wait.min(client.longest_wait),
            follower,
        };
        let page = client.streams.page(request, retry).map_err(Error::query)?;
        query.cursor = Some(page.cursor.clone());
        query.range = Range::default();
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
    has_ended: bool,
}

impl Pages {
    pub(super) fn new(client: &Client, stream: &str, query: &Query) -> Result<Self> {
        Ok(Self { fetcher: PageFetcher::new(client, stream, query)?, has_ended: false })
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        while !self.has_ended {
            match self.fetcher.fetch(Duration::ZERO) {
                Err(_) if self.fetcher.retry.is_brief => {
                    std::thread::sleep(self.fetcher.retry.delay)
                }
                // A long search pauses now and then with nothing to show.
                Ok(page) if page.more && page.items.is_empty() => {}
                page => {
                    self.has_ended = !page.as_ref().is_ok_and(|page| page.more);
                    return Some(page);
                }
            }
        }
        None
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
            items: VecDeque::new(),
            not_before: Instant::now(),
            backoff: BACKOFF,
            failure: None,
        };
        // The end that it counts from is the end now, not when the first item is asked for.
        while watch.fetcher.query.range.tail.is_some() {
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
        self.fetcher.query.cursor.as_deref().filter(|_| self.items.is_empty())
    }

    fn fetch(&mut self, wait: Duration) -> Result<()> {
        // A start other than a cursor may mean another place by the time of a second attempt.
        let wait = if self.fetcher.query.cursor.is_some() { wait } else { Duration::ZERO };
        let fetched = self.fetcher.fetch(wait);
        let RetryState { delay, is_brief, .. } = self.fetcher.retry;
        let delay = match fetched {
            Ok(page) => {
                self.items = page.items.into();
                self.backoff.reset();
                Duration::ZERO
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                // All that it will hold is new.
                self.fetcher.query.range.tail = None;
                MISSING_DELAY.max(delay)
            }
            Err(_) if is_brief => delay,
            Err(error) if error.kind() == ErrorKind::Io => {
                self.not_before = Instant::now() + self.backoff.next_delay().max(delay);
                return Err(error);
            }
            Err(error) => return Err(self.failure.insert(error).clone()),
        };
        self.not_before = Instant::now() + delay;
        Ok(())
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
        f.debug_struct("Pages").field("cursor", &self.fetcher.query.cursor).finish_non_exhaustive()
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("cursor", &self.fetcher.query.cursor).finish_non_exhaustive()
    }
}
