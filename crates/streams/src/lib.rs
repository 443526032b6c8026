//! Internal to Tailspool: what can be asked of streams, wherever they are kept.
//!
//! The command line, the MCP tools and the library all work through [`Streams`]. [`LocalStreams`]
//! answers from a store, and the `client` crate from a server, so nothing here knows of HTTP.

mod append;
mod files;
mod local;
mod request;

use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use tailspool_analysis::Summary;
use tailspool_catalog::{FailuresPage, RunsPage, SearchPage, SearchText, UsageGrouping, UsagePage};
use tailspool_intake::{Event, Options};
use tailspool_journal::{Glob, Reach, StreamName};
use tailspool_mask::Rules;
use tailspool_query::{Error, Reader, Result, Status};
use tailspool_report::Format;

pub use self::files::choose_file;
pub use self::local::LocalStreams;
pub use self::request::{
    AppendRequest, Asking, Export, Following, PageRequest, ProducerBatch, ReadOptions, RecordPage,
    ReportRequest, RetryState, Selection,
};

/// Calls block. But for [`page`](Self::page), they wait out a server's brief trouble.
pub trait Streams: Send + Sync {
    /// In order of name, each with its status if that came at no cost. Streams that lack one of
    /// `labels` may be left out.
    fn list(&self, labels: &[(String, String)]) -> Result<Vec<(StreamName, Option<Status>)>>;

    fn status(&self, name: &StreamName) -> Result<Status>;

    /// Of the streams that match one of the globs, if there are any, and have all of `labels`, in order
    /// of name. One that cannot be read is an error in its place, and one that was deleted just now is
    /// left out.
    fn statuses(&self, globs: &[Glob], labels: &[(String, String)]) -> Result<Vec<Result<Status>>> {
        let reach = Reach { globs: globs.to_vec(), ..Reach::default() };
        let is_wanted = |status: &Result<Status>| match status {
            Ok(status) => labels.iter().all(|(key, value)| status.labels.get(key) == Some(value)),
            Err(error) => !Error::is_not_found(error),
        };
        let listed = self.list(labels)?.into_iter().filter(|(name, _)| reach.holds_name(name));
        let statuses = listed.map(|(name, status)| status.map_or_else(|| self.status(&name), Ok));
        Ok(statuses.filter(is_wanted).collect())
    }

    /// The selection's cursor is from [`Reader::cursor`]. A reader's cursors all have one length.
    fn open(&self, selection: Selection<'_>, options: ReadOptions<'_>) -> Result<Box<dyn Reader>>;

    /// The selection's cursor is from an earlier page with the same filter. It is tried once and
    /// never sleeps after a failure, so that its caller can keep to a timeout: see `retry`.
    fn page(&self, request: PageRequest<'_>, retry: &mut RetryState)
    -> Result<RecordPage<'static>>;

    /// Of the run that holds the record `at`, or else of the last. Marked as partial if it could not be
    /// finished by `deadline`. A server has its own.
    fn summary(
        &self,
        name: &StreamName,
        at: Option<u64>,
        deadline: Option<Instant>,
    ) -> Result<Summary>;

    fn runs(&self, asking: Asking<'_>) -> Result<RunsPage>;

    fn search(&self, asking: Asking<'_>, text: &SearchText) -> Result<SearchPage>;

    fn usage(&self, asking: Asking<'_>, grouping: &UsageGrouping) -> Result<UsagePage>;

    fn failures(&self, asking: Asking<'_>) -> Result<FailuresPage>;

    /// Fails, if the stream or the selection is wrong, before anything is written.
    fn export(&self, selection: Selection<'_>, format: Format) -> Result<Export>;

    /// Writes a report of one run. If there is no such run, it fails before anything is written.
    fn report(&self, request: ReportRequest<'_>, out: &mut dyn Write) -> Result<()>;

    /// Adds lines and events to a stream, which is made if need be, and returns their first and last
    /// sequence number once they are on disk.
    fn append(&self, request: AppendRequest<'_>) -> Result<(u64, u64)>;

    /// Masks an event by `rules` and adds it to a stream, which is made if need be. `options` is
    /// asked only if this process writes the store. False if the event may be lost, in which case
    /// the options' notice has heard why.
    fn record_event(
        &self,
        name: &StreamName,
        event: Event,
        rules: Arc<Rules>,
        options: &dyn Fn(Arc<Rules>) -> Options,
    ) -> Result<bool>;

    /// One that is being written needs `force`.
    fn remove(&self, name: &StreamName, force: bool) -> Result<()>;

    /// Removes each as it is taken, and `tell` hears how that went.
    fn remove_many(
        &self,
        names: &mut dyn Iterator<Item = StreamName>,
        force: bool,
        tell: &mut dyn FnMut(Result<()>),
    ) -> Result<()> {
        for name in names {
            tell(self.remove(&name, force));
        }
        Ok(())
    }
}
