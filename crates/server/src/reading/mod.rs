//! Pages of a stream for one caller: checked, audited, withheld and bounded.

mod across;
mod console;
mod feeds;
mod follower;
mod listing;
mod reader;
mod report;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tailspool_analysis::{Summarizing, Summary};
use tailspool_journal::{Identity, Labels, Position, StreamName, open_pinned};
use tailspool_parse::content::ContentRule;
use tailspool_query::cursor::Signed;
use tailspool_query::{
    Filter, Histogram, HistogramQuery, JsonItems, OpenReader, Page, PageItems, Paging, Range, Scan,
};
use tokio_util::sync::CancellationToken;

pub(crate) use self::across::Question;
pub(crate) use self::feeds::Feeds;
pub(crate) use self::follower::Follower;
pub(crate) use self::listing::Listing;
use self::reader::ServedReader;
use crate::access::{Caller, Scope};
use crate::problem::{Code, Result};

pub(crate) const MIN_PAGE_BYTES: usize = 16_384;
pub(crate) const MAX_PAGE_BYTES: usize = 524_288;
/// With the wait for a turn, within ten seconds.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(4);

/// What a request asks of a stream, apart from where to start.
pub(crate) struct Selection {
    pub name: StreamName,
    pub filter: Filter,
    /// The filter as it was written, to which cursors are bound.
    pub filter_text: String,
    pub max_items: usize,
    pub max_bytes: usize,
}

pub(crate) enum Start {
    At(Range),
    /// With what a client did not take of the page that it ended.
    Cursor(String, Option<(u64, u32)>),
    Before(String),
}

/// A start that has been checked.
pub(crate) enum Direction {
    Forward(Range),
    Backward(Position),
}

/// A stream as a caller may read it now.
#[derive(Clone, Copy)]
pub(crate) struct View {
    pub identity: Identity,
    /// None if the caller sees content.
    pub withhold: Option<ContentRule>,
}

/// A selection that its caller has the scope for.
pub(crate) struct AuthorizedRead {
    pub selection: Selection,
    cursors: Signed,
    /// By the stream's labels at the last look, for the pages that are made from memory.
    withhold: Mutex<Option<ContentRule>>,
}

impl Caller {
    /// Refuses a bad cursor before anything is read.
    pub fn authorize_read(
        &self,
        mut selection: Selection,
        start: Start,
    ) -> Result<(AuthorizedRead, Direction)> {
        let name = &selection.name;
        self.may(Scope::Read, name)?;
        let scope = ["records", name.as_str(), &self.grant.subject, &selection.filter_text];
        let cursors = Signed::new(&self.service.cursor_key, &scope);
        let bookmark = |cursor: String| {
            let detail = "the cursor does not belong to this stream, subject and filter; send it whole, \
                 with the filters that it came with, or start again without it";
            let refusal = || self.deny(Some(name), Code::CursorInvalid.because(detail));
            cursors.decode(&cursor).ok_or_else(refusal)
        };
        let direction = match start {
            Start::At(range) => Direction::Forward(range),
            Start::Cursor(cursor, rewind) => {
                Direction::Forward(Range { rewind, ..bookmark(cursor)?.into() })
            }
            Start::Before(cursor) => Direction::Backward(bookmark(cursor)?.position),
        };
        selection.filter.withhold = self.withholding(&Labels::new());
        let withhold = Mutex::new(selection.filter.withhold);
        Ok((AuthorizedRead { selection, cursors, withhold }, direction))
    }

    pub fn first_page(
        &self,
        selection: Selection,
        start: Start,
    ) -> Result<(Arc<AuthorizedRead>, Page<JsonItems>)> {
        let (reading, direction) = self.authorize_read(selection, start)?;
        let page = self.page(&reading, &direction)?;
        Ok((Arc::new(reading), page))
    }

    /// The stream that may be read, once the view is on record.
    pub fn view(&self, name: &StreamName) -> Result<View> {
        let view = self.unaudited_view(name)?;
        self.service.audit_views(&self.grant, std::slice::from_ref(name))?;
        Ok(view)
    }

    fn unaudited_view(&self, name: &StreamName) -> Result<View> {
        let info = self.stream(Scope::Read, name)?;
        Ok(View { identity: info.snapshot.identity, withhold: self.withholding(&info.labels) })
    }

    fn withholding(&self, labels: &Labels) -> Option<ContentRule> {
        (!self.grant.sees_content()).then(|| ContentRule::of(labels))
    }

    pub fn page<I: PageItems + Default>(
        &self,
        reading: &AuthorizedRead,
        direction: &Direction,
    ) -> Result<Page<I>> {
        let name = &reading.selection.name;
        let cursor = match direction {
            Direction::Forward(range) => range.cursor,
            Direction::Backward(end) => Some(*end),
        };
        // The cursor's holder has seen the stream, so its being gone or another is news to confirm.
        let view = match (self.view(name), cursor) {
            (Ok(view), Some(cursor)) if view.identity >= cursor.identity => view,
            (viewed, None) => viewed?,
            (Err(problem), _) if problem.code != Code::NotFound => return Err(problem),
            _ => {
                self.service.store().confirm(name)?;
                match (self.view(name), direction) {
                    (Err(problem), Direction::Forward(Range { cursor: Some(cursor), .. }))
                        if problem.removed.is_some() =>
                    {
                        // The cursor may be owed a gap.
                        let reader = || self.reader(name, cursor.identity);
                        return reading
                            .page(&|| Box::new(reader()), direction)
                            .map_err(|_| problem);
                    }
                    (viewed, _) => viewed?,
                }
            }
        };
        *reading.withhold.lock() = view.withhold;
        let reader = || ServedReader { cursor, ..self.reader(name, view.identity) };
        reading.page(&|| Box::new(reader()), direction)
    }

    pub fn summary(&self, name: &StreamName, at: Option<u64>) -> Result<Summary> {
        let View { identity, withhold } = self.view(name)?;
        let open = &|| open_pinned(self.service.store(), name, identity);
        let deadline = Some(Instant::now() + SEARCH_TIMEOUT);
        let prices = &self.service.settings.prices;
        Ok(Summarizing { open, name, prices, withhold, at, deadline, reads_ahead: false }.read()?)
    }

    /// What is withheld is decided here, whatever `query` says.
    pub fn histogram(&self, name: &StreamName, query: HistogramQuery) -> Result<Histogram> {
        let View { identity, withhold } = self.view(name)?;
        let open = &|| open_pinned(self.service.store(), name, identity);
        Ok(HistogramQuery { withhold, ..query }.read(open)?)
    }

    /// A reader for an export, which is on record every time.
    pub fn export(
        &self,
        reading: &AuthorizedRead,
        range: &Range,
        cancellation: &CancellationToken,
    ) -> Result<Scan> {
        let name = &reading.selection.name;
        let View { identity, withhold } = self.unaudited_view(name)?;
        let fields = [("withheld", &*withhold.is_some().to_string())];
        self.service.audit("export", &self.grant, Some(name), &fields)?;
        let open = || self.export_reader(name, identity, cancellation);
        Ok(Scan::open_with(&open, name, range, reading.filter(withhold))?)
    }
}

impl AuthorizedRead {
    pub fn filter(&self, withhold: Option<ContentRule>) -> Filter {
        Filter { withhold, ..self.selection.filter.clone() }
    }

    fn page<I: PageItems + Default>(
        &self,
        open: OpenReader<'_>,
        direction: &Direction,
    ) -> Result<Page<I>> {
        let Selection { name, filter, max_items, max_bytes, .. } = &self.selection;
        let withhold = *self.withhold.lock();
        let relaxed = (withhold != filter.withhold).then(|| self.filter(withhold));
        let longest = r#"{"stream":"","records":[],"cursor":"","more":false,"older":"","state":"interrupted"}"#;
        let paging = Paging {
            open,
            name,
            filter: relaxed.as_ref().unwrap_or(filter),
            max_items: *max_items,
            max_bytes: max_bytes - longest.len() - name.as_str().len() - 2 * Signed::LEN,
            deadline: Instant::now() + SEARCH_TIMEOUT,
        };
        Ok(match direction {
            Direction::Forward(range) => paging.forward(range)?,
            Direction::Backward(end) => paging.backward(*end)?,
        })
    }

    pub fn cursor<I>(&self, page: &Page<I>) -> String {
        self.cursors.encode(page.next)
    }

    /// For a place inside a page, of a reading with no range and no search to carry on.
    pub fn cursor_at(&self, position: Position) -> String {
        self.cursors.encode(position.into())
    }

    /// No name or cursor needs escaping.
    pub fn write_json(&self, page: &Page<JsonItems>, cursor: &str, out: &mut Vec<u8>) {
        let older =
            page.older.map(|position| format!(r#","older":"{}""#, self.cursor_at(position)));
        let (more, older, state) =
            (page.more, older.unwrap_or_default(), page.stream.state.as_str());
        let start = format!(r#"{{"stream":"{}","records":["#, self.selection.name);
        let end = format!(r#"],"cursor":"{cursor}","more":{more}{older},"state":"{state}"}}"#);
        out.reserve(start.len() + page.json_len + end.len() + 2);
        for part in [start.as_bytes(), &page.items.0, end.as_bytes()] {
            out.extend_from_slice(part);
        }
    }
}
