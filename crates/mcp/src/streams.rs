//! All that the tools need of a store, so that one on another machine can stand in its place.

use std::sync::Arc;
use std::time::Instant;

use tailspool_analysis::{Summarizing, Summary};
use tailspool_journal::{Store, StreamName};
use tailspool_query::{Error, Filter, Range, Reader, Scan, Status};

#[derive(Debug, thiserror::Error)]
pub enum StreamsError {
    #[error("there is no such stream")]
    NotFound,
    #[error("the cursor is not one that was handed out")]
    BadCursor,
    #[error("{0}")]
    Failed(String),
}

type Result<T> = std::result::Result<T, StreamsError>;

/// What to read of a stream.
#[derive(Default)]
pub struct Query<'a> {
    /// From [`Reader::cursor`]. It beats the range's start.
    pub cursor: Option<&'a str>,
    pub range: Range,
    pub filter: Filter,
}

pub trait Streams: Send + Sync {
    /// In order.
    fn names(&self) -> Result<Vec<StreamName>>;

    fn status(&self, name: &StreamName) -> Result<Status>;

    /// The reader pauses at `deadline`, and its cursors all have one length.
    fn open(
        &self,
        name: &StreamName,
        query: Query<'_>,
        deadline: Instant,
    ) -> Result<Box<dyn Reader>>;

    /// Marked as partial if it could not be finished by `deadline`.
    fn summary(&self, name: &StreamName, deadline: Instant) -> Result<Summary>;
}

/// The streams of a store that we can open ourselves.
pub struct LocalStreams(pub Option<Arc<dyn Store>>);

impl LocalStreams {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self(Some(store))
    }

    /// A proxy works without one, and then has kept nothing.
    fn store(&self) -> Result<&dyn Store> {
        self.0.as_deref().ok_or(StreamsError::NotFound)
    }
}

impl Streams for LocalStreams {
    fn names(&self) -> Result<Vec<StreamName>> {
        self.store()?.list().map_err(translate)
    }

    fn status(&self, name: &StreamName) -> Result<Status> {
        Ok(Status::new(name, self.store()?.info(name).map_err(translate)?))
    }

    fn open(
        &self,
        name: &StreamName,
        query: Query<'_>,
        deadline: Instant,
    ) -> Result<Box<dyn Reader>> {
        let cursor = query.cursor.map(str::parse).transpose();
        let range = Range { cursor: cursor.map_err(|()| StreamsError::BadCursor)?, ..query.range };
        let mut scan = Scan::open(self.store()?, name, &range, query.filter).map_err(translate)?;
        scan.set_deadline(Some(deadline));
        Ok(Box::new(scan))
    }

    fn summary(&self, name: &StreamName, deadline: Instant) -> Result<Summary> {
        let store = self.store()?;
        let open = &|| store.open_reader(name);
        Summarizing { open, name, withhold: false, deadline: Some(deadline) }
            .read()
            .map_err(translate)
    }
}

impl From<Error> for StreamsError {
    fn from(error: Error) -> Self {
        match error {
            _ if error.is_not_found() => Self::NotFound,
            Error::BadCursor(_) => Self::BadCursor,
            _ => Self::Failed(error.to_string()),
        }
    }
}

pub(super) fn translate(error: impl Into<Error>) -> StreamsError {
    error.into().into()
}
