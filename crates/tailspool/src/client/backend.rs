//! What a [`super::Client`] needs of a store. Arguments have been checked by the time they get here.

use std::time::Duration;

use tailspool_journal::StreamName;

use super::query::Start;
use super::{Appended, NewRecord, Page, Query, Stream};
use crate::Result;

pub(super) trait Backend: Send + Sync {
    /// In order of name.
    fn list(&self) -> Result<Vec<Stream>>;

    fn stream(&self, name: &StreamName) -> Result<Stream>;

    /// Reads nothing yet. The query's start is not its concern: each page is given its own.
    fn pager(&self, name: &StreamName, query: &Query) -> Result<Box<dyn Pager>>;

    fn append(
        &self,
        name: &StreamName,
        batch: Option<Batch<'_>>,
        records: &[NewRecord],
    ) -> Result<Appended>;
}

/// The pages of one stream under one query's filters.
pub(super) trait Pager: Send {
    /// A page that would be empty, with no more to read, is held back for up to `wait`.
    fn page(&mut self, start: &Start, wait: Duration) -> Result<Page>;
}

#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub producer: &'a str,
    pub number: u64,
}
