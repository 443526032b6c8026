//! The client's questions across runs.

mod answers;
mod query;

use jiff::tz::TimeZone;
use tailspool_catalog::{Paged, SearchText, UsageGrouping};
use tailspool_common::units::parse_zone;
use tailspool_streams::{Asking, Streams};

pub use self::answers::{
    Coverage, FailureGroup, FailureKind, FailuresPage, Match, Run, RunsPage, SearchPage, Spent,
    Summary, UsagePage, UsageRow,
};
pub use self::query::RunQuery;
use super::Client;
use crate::location::stream_name;
use crate::{Error, ErrorKind, Result};

type NextPage<P> = Box<dyn FnMut() -> Option<Result<P>> + Send>;

/// The pages of an answer across runs. There is at least one, and an error is the last.
#[derive(derive_more::Debug)]
#[debug("Answer {{ .. }}")]
#[must_use = "nothing is asked until it is iterated"]
pub struct Answer<P>(NextPage<P>);

impl<P> Iterator for Answer<P> {
    type Item = Result<P>;

    fn next(&mut self) -> Option<Result<P>> {
        self.0()
    }
}

impl Client {
    /// What happened in a stream's last run, or in the run that holds the record `at`.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`] if there is no such stream.
    pub fn summary(&self, stream: &str, at: Option<u64>) -> Result<Summary> {
        let summary = self.streams.summary(&stream_name(stream)?, at, None);
        summary.map(Summary::of).map_err(Error::query)
    }

    /// The runs of all streams, newest first.
    ///
    /// # Errors
    /// If the query is wrong. All other errors come from the iterator.
    pub fn runs(&self, query: &RunQuery) -> Result<Answer<RunsPage>> {
        self.answer(query, |streams, asking| streams.runs(asking), RunsPage::of)
    }

    /// Where these words were said in this order, in any case, newest first.
    ///
    /// # Errors
    /// As [`Self::runs`].
    pub fn search(&self, words: &str, query: &RunQuery) -> Result<Answer<SearchPage>> {
        self.search_for(SearchText::Words(words.into()), query)
    }

    /// The same for a regular expression, which takes a scan of every record.
    ///
    /// # Errors
    /// As [`Self::runs`].
    pub fn search_regex(&self, regex: &str, query: &RunQuery) -> Result<Answer<SearchPage>> {
        self.search_for(SearchText::Regex(regex.into()), query)
    }

    /// Tokens and cost by `hour`, `day`, `week`, `model`, `agent`, `repo` or `label:NAME`, or several.
    ///
    /// # Errors
    /// If a key or the query is wrong. All other errors come from the iterator.
    pub fn usage(&self, by: &[&str], query: &RunQuery) -> Result<Answer<UsagePage>> {
        let zone = query.zone.as_deref().map_or_else(|| Ok(TimeZone::system()), parse_zone);
        let grouping = zone.and_then(|zone| UsageGrouping::parse(by, zone));
        let grouping = grouping.map_err(|why| Error::new(ErrorKind::InvalidInput, why))?;
        self.answer(query, move |streams, asking| streams.usage(asking, &grouping), UsagePage::of)
    }

    /// What goes wrong, in groups, those of the most runs first.
    ///
    /// # Errors
    /// As [`Self::runs`].
    pub fn failures(&self, query: &RunQuery) -> Result<Answer<FailuresPage>> {
        self.answer(query, |streams, asking| streams.failures(asking), FailuresPage::of)
    }

    fn search_for(&self, text: SearchText, query: &RunQuery) -> Result<Answer<SearchPage>> {
        self.answer(query, move |streams, asking| streams.search(asking, &text), SearchPage::of)
    }

    fn answer<P: Paged + 'static, T: 'static>(
        &self,
        query: &RunQuery,
        ask: impl Fn(&dyn Streams, Asking<'_>) -> tailspool_query::Result<P> + Send + 'static,
        convert: fn(P) -> T,
    ) -> Result<Answer<T>> {
        let (streams, filter, items) = (self.streams.clone(), query.checked()?, query.limit);
        let mut next = Some(query.cursor.clone());
        Ok(Answer(Box::new(move || {
            let cursor = next.take()?;
            let page =
                ask(&*streams, Asking { cursor: cursor.as_deref(), ..Asking::new(&filter, items) });
            next = page.as_ref().ok().and_then(P::cursor).map(|cursor| Some(cursor.into()));
            Some(page.map(convert).map_err(Error::query))
        })))
    }
}
