//! Paging and watching: each asks for the page after the last one's cursor, and for nothing else.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant};

use super::backend::Pager;
use super::query::Start;
use super::{Item, Query};
use crate::{Error, ErrorKind, Result};

/// The longest that one request for a page is held open.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
const MISSING_PAUSE: Duration = Duration::from_millis(100);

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
    pager: Box<dyn Pager>,
    /// None at the end.
    next: Option<Start>,
}

impl Pages {
    pub(super) fn new(pager: Box<dyn Pager>, query: &Query) -> Self {
        Self { pager, next: Some(query.start.clone()) }
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        loop {
            let start = self.next.take()?;
            match self.pager.page(&start, Duration::ZERO) {
                Err(error) if error.is_brief => {
                    self.next = Some(start);
                    std::thread::sleep(error.pause);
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
    pager: Box<dyn Pager>,
    next: Start,
    items: VecDeque<Item>,
    not_before: Instant,
    backoff: Duration,
    /// What ended it.
    failure: Option<Error>,
}

impl Watch {
    pub(super) fn new(pager: Box<dyn Pager>, query: &Query) -> Result<Self> {
        let mut watch = Self {
            pager,
            next: query.start.clone(),
            items: VecDeque::new(),
            not_before: Instant::now(),
            backoff: FIRST_BACKOFF,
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
            self.fetch(left().min(LONGEST_WAIT))?;
            if left().is_zero() {
                break;
            }
        }
        Ok(self.items.pop_front())
    }

    /// For [`Query::cursor`]: it goes on exactly after the last item that was yielded. There is one
    /// whenever all that has been fetched has been yielded, so at least once a page.
    pub fn cursor(&self) -> Option<&str> {
        match &self.next {
            Start::Cursor(cursor) if self.items.is_empty() => Some(cursor),
            _ => None,
        }
    }

    fn fetch(&mut self, wait: Duration) -> Result<()> {
        // A start other than a cursor may mean another place by the time of a second attempt.
        let wait = if matches!(self.next, Start::Cursor(_)) { wait } else { Duration::ZERO };
        match self.pager.page(&self.next, wait) {
            Ok(Page { items, cursor, .. }) => {
                (self.items, self.next) = (items.into(), Start::Cursor(cursor));
                self.backoff = FIRST_BACKOFF;
                Ok(())
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                // All that it will hold is new.
                if matches!(self.next, Start::Tail(_)) {
                    self.next = Start::Oldest;
                }
                self.not_before = Instant::now() + MISSING_PAUSE.max(error.pause);
                Ok(())
            }
            Err(error) if error.is_brief => {
                self.not_before = Instant::now() + error.pause;
                Ok(())
            }
            Err(error) if error.kind() == ErrorKind::Io => {
                self.not_before = Instant::now() + self.backoff.max(error.pause);
                self.backoff = LONGEST_BACKOFF.min(2 * self.backoff);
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
