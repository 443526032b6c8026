//! Pages from a directory: the same ones that a server makes, with cursors that need no key.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tailspool_journal::{FileStore, Store, StreamName, Watch};
use tailspool_query::{Bookmark, Carried, Filter, Paging, Pattern, Range, Wakeup};

use crate::client::backend::Pager;
use crate::client::query::Start;
use crate::{Error, ErrorKind, Item, Page, Query, Result};

/// How long a search goes on before it hands back an empty page.
const SEARCH_TIME: Duration = Duration::from_secs(1);
/// A writer's death changes no file, so nothing wakes us for it.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
const CURSOR_VERSION: &str = "l1";

pub(super) struct LocalPager {
    store: Arc<FileStore>,
    name: StreamName,
    filter: Filter,
    limit: usize,
    max_bytes: usize,
    /// The stream's name and the filters, which a cursor's checksum covers.
    scope: String,
    wakeup: Wakeup,
    watch: Option<Watch>,
}

impl LocalPager {
    pub fn new(store: Arc<FileStore>, name: &StreamName, query: &Query) -> Result<Self> {
        let pattern = query.grep.as_ref().map(|regex| Pattern::new(regex, false)).transpose();
        let mut filter = Filter {
            until: query.until,
            level: query.level.map(|level| level.stored()),
            sources: query.sources.clone(),
            pattern: pattern.map_err(Error::view)?,
            ..Filter::default()
        };
        filter.sources.sort();
        filter.sources.dedup();
        let level = filter.level.map(|level| level.as_str());
        let scope =
            serde_json::json!([name.as_str(), query.until, level, filter.sources, query.grep]);
        Ok(Self {
            store,
            name: name.clone(),
            filter,
            limit: query.limit,
            max_bytes: query.max_bytes,
            scope: scope.to_string(),
            wakeup: Wakeup::default(),
            watch: None,
        })
    }

    fn read(&self, range: &Range) -> Result<(Page, Bookmark)> {
        let paging = Paging {
            open: &|| self.store.open_reader(&self.name),
            name: &self.name,
            filter: &self.filter,
            max_items: self.limit,
            max_bytes: self.max_bytes,
            deadline: Instant::now() + SEARCH_TIME,
        };
        let page: tailspool_query::Page = paging.forward(range).map_err(Error::view)?;
        let items = page.items.iter().map(|record| Item::of(&record.item())).collect();
        Ok((Page { items, cursor: self.cursor(page.next), more: page.more }, page.next))
    }

    /// No query here has an end or context lines, so those are not carried.
    fn cursor(&self, Bookmark { position, carried }: Bookmark) -> String {
        let Carried { from, since, lines_back, .. } = carried;
        let since = since.map(|since| since.to_string()).unwrap_or_default();
        let body = format!("{CURSOR_VERSION}.{position}.{from}.{since}.{lines_back}");
        let checksum = crc32fast::hash(format!("{body}{}", self.scope).as_bytes());
        format!("{body}.{checksum:08x}")
    }

    fn bookmark(&self, cursor: &str) -> Option<Bookmark> {
        let [_, position, from, since, lines_back, _] = Vec::from_iter(cursor.split('.'))[..]
        else {
            return None;
        };
        let carried = Carried {
            from: from.parse().ok()?,
            since: since.parse().ok(),
            lines_back: lines_back.parse().ok()?,
            ..Carried::default()
        };
        let bookmark = Bookmark { position: position.parse().ok()?, carried };
        (self.cursor(bookmark) == cursor).then_some(bookmark)
    }

    fn range(&self, start: &Start) -> Result<Range> {
        let all = Range::default();
        Ok(match *start {
            Start::Oldest => all,
            Start::From(seq) => Range { from: Some(seq), ..all },
            Start::Since(time) => Range { since: Some(time), ..all },
            Start::Tail(lines) => Range { tail: Some(lines), ..all },
            Start::Cursor(ref cursor) => Range::from(self.bookmark(cursor).ok_or_else(|| {
                let message = format!(
                    "that is not a cursor of {} with these filters; give the filters that it was \
                     made with, or start afresh",
                    self.name
                );
                Error::new(ErrorKind::InvalidCursor, message)
            })?),
        })
    }
}

impl Pager for LocalPager {
    fn page(&mut self, start: &Start, wait: Duration) -> Result<Page> {
        let (mut range, began) = (self.range(start)?, Instant::now());
        if !wait.is_zero() {
            self.watch.get_or_insert_with(|| self.store.watch(&self.name, self.wakeup.waker()));
        }
        loop {
            let (page, next) = self.read(&range)?;
            let left = wait.saturating_sub(began.elapsed());
            if !page.items.is_empty() || page.more || left.is_zero() {
                return Ok(page);
            }
            range = next.into();
            self.wakeup.wait(left.min(LONGEST_SLEEP));
        }
    }
}
