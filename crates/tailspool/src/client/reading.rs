//! Paging and watching: each asks for the page after the last one's cursor, and for nothing else.

use std::collections::VecDeque;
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
#[derive(derive_more::Debug)]
#[debug("Pages {{ cursor: {:?}, .. }}", query.cursor)]
pub struct Pages {
    client: Client,
    name: StreamName,
    /// Its start moves on with each page.
    query: Query,
    follower: Follower,
    retry: RetryState,
    has_ended: bool,
}

impl Pages {
    pub(super) fn new(client: &Client, stream: &str, query: &Query) -> Result<Self> {
        query.check()?;
        let (name, query) = (stream_name(stream)?, query.compiled()?);
        let (follower, retry) = Default::default();
        Ok(Self { client: client.clone(), name, query, follower, retry, has_ended: false })
    }

    /// The page after the last, once a request is due.
    fn fetch(&mut self, wait: Duration) -> Result<Page> {
        let Self { client, name, query, follower, retry, .. } = self;
        retry.wait(Duration::MAX);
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

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        while !self.has_ended {
            match self.fetch(Duration::ZERO) {
                Err(_) if self.retry.is_brief => {}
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
#[derive(derive_more::Debug)]
#[debug("Watch {{ cursor: {:?}, .. }}", pages.query.cursor)]
pub struct Watch {
    pages: Pages,
    items: VecDeque<Item>,
    backoff: Backoff,
    /// What ended it.
    failure: Option<Error>,
}

impl Watch {
    pub(super) fn new(pages: Pages) -> Result<Self> {
        let mut watch = Self { pages, items: VecDeque::new(), backoff: BACKOFF, failure: None };
        // The end that it counts from is the end now, not when the first item is asked for.
        while watch.pages.query.range.tail.is_some() {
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
            if !self.pages.retry.wait(left()) {
                std::thread::sleep(left());
                break;
            }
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
        self.pages.query.cursor.as_deref().filter(|_| self.items.is_empty())
    }

    fn fetch(&mut self, wait: Duration) -> Result<()> {
        // A start other than a cursor may mean another place by the time of a second attempt.
        let wait = if self.pages.query.cursor.is_some() { wait } else { Duration::ZERO };
        match self.pages.fetch(wait) {
            Ok(page) => {
                self.items = page.items.into();
                self.backoff.reset();
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                // All that it will hold is new.
                self.pages.query.range.tail = None;
                self.pages.retry.pause(MISSING_DELAY);
            }
            Err(_) if self.pages.retry.is_brief => {}
            Err(error) if error.kind() == ErrorKind::Io => {
                self.pages.retry.pause(self.backoff.next_delay());
                return Err(error);
            }
            Err(error) => return Err(self.failure.insert(error).clone()),
        }
        Ok(())
    }
}

impl Iterator for Watch {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Result<Item>> {
        if self.failure.is_some() { None } else { self.next_timeout(Duration::MAX).transpose() }
    }
}
