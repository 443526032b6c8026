//! Pages one after another, waiting at the stream's end: the loop of a watch and of a page that waits.
//!
//! Between pages it holds a bookmark and nothing else, so a client that stops reading costs no
//! descriptor and no block, and replay and live cannot race.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tailspool_journal::Snapshot;
use tailspool_query::{Bookmark, Page, PageItems};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::feeds::{CachedTail, LatestTail};
use super::{AuthorizedRead, Direction};
use crate::access::Caller;
use crate::metrics::GaugeGuard;
use crate::problem::Result;

/// How long pages may come from memory before labels, and the audit's hour, are looked at again.
const LABELS_TTL: Duration = Duration::from_secs(1);
const VIEW_TTL: Duration = Duration::from_secs(300);

pub(crate) struct Follower {
    caller: Arc<Caller>,
    reading: Arc<AuthorizedRead>,
    feed: watch::Receiver<LatestTail>,
    session: Arc<CancellationToken>,
    next: Bookmark,
    /// As the last page saw it.
    stream: Snapshot,
    /// The store must be read without waiting.
    behind: bool,
    checked: Instant,
    _gauge: GaugeGuard,
}

impl Follower {
    pub fn after<I>(page: &Page<I>, caller: Arc<Caller>, reading: Arc<AuthorizedRead>) -> Self {
        Self {
            feed: caller.service.feed(&reading.selection.name),
            session: caller.session(),
            next: page.next,
            stream: page.stream.clone(),
            behind: page.more,
            checked: Instant::now(),
            _gauge: GaugeGuard::new(&caller.service.metrics.watches),
            caller,
            reading,
        }
    }

    /// The next page that has an item, a new state or the news that there is more. Otherwise an
    /// empty one once `deadline` has passed or the server is stopping.
    pub async fn next<I: PageItems + Default>(&mut self, deadline: Instant) -> Result<Page<I>> {
        let (session, state) = (self.session.clone(), self.stream.state);
        let stopping = self.caller.service.stopping.clone();
        loop {
            let mut is_over = false;
            if !self.behind {
                tokio::select! {
                    _ = self.feed.changed() => {}
                    () = session.cancelled() => {}
                    () = stopping.cancelled() => is_over = true,
                    () = tokio::time::sleep_until(deadline.into()) => is_over = true,
                }
            }
            let page = self.step(is_over).await;
            if session.is_cancelled() {
                return Err(self.caller.cancellation().await);
            }
            let Some(page) = page? else { continue };
            self.next = page.next;
            self.behind = page.more;
            self.stream.clone_from(&page.stream);
            if is_over || page.more || !page.is_empty() || page.stream.state != state {
                return Ok(page);
            }
        }
    }

    /// None if there is nothing new to read.
    async fn step<I: PageItems + Default>(&mut self, must_answer: bool) -> Result<Option<Page<I>>> {
        let direction = Direction::Forward(self.next.into());
        let tail = self.feed.borrow_and_update().clone();
        let is_stale = |tail: &CachedTail| tail.stream().next_seq < self.stream.next_seq;
        match tail.filter(|tail| self.agrees_with(tail)) {
            // Our last page was newer than this tail, and another will follow.
            Some(tail) if is_stale(&tail) && !must_answer => return Ok(None),
            Some(tail) if !is_stale(&tail) && tail.holds(self.next.position.seq) => {
                return self.reading.page(&|| Box::new(tail.clone()), &direction).map(Some);
            }
            _ => {}
        }
        let reading = self.reading.clone();
        self.checked = Instant::now();
        let read = move |caller: &Caller| caller.page(&reading, &direction);
        self.caller.work_within(Duration::MAX, read).await.map(Some)
    }

    /// Whether the cached tail differs from the last page's by nothing but records, and is enough to go by.
    fn agrees_with(&self, tail: &CachedTail) -> bool {
        let (stream, position) = (tail.stream(), self.next.position);
        let grant = &self.caller.grant;
        let depends_on_labels = !grant.reach.selector.is_empty() || !grant.sees_content();
        !self.behind
            && self.reading.selection.filter.pattern.is_none()
            && !self.reading.selection.filter.reads_agents()
            && self.checked.elapsed() < if depends_on_labels { LABELS_TTL } else { VIEW_TTL }
            && (stream.identity, stream.epochs.current()) == (position.identity, position.epoch)
            && (stream.state, &stream.unstored) == (self.stream.state, &self.stream.unstored)
    }
}
