//! A server's streams. Every request here is safe to repeat.

use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use tailspool_analysis::Summary;
use tailspool_catalog::{FailuresPage, RunsPage, SearchPage, SearchText, UsageGrouping, UsagePage};
use tailspool_common::units::show_zone;
use tailspool_intake::{Event, Options};
use tailspool_journal::{Detail, Glob, Kind, Labels, Reach, StreamName};
use tailspool_mask::Rules;
use tailspool_parse::terminal::inert;
use tailspool_query::{Error, JsonRecord, Reader, Result, Status};
use tailspool_report::{Format, ReportFormat, copy_export, copy_report};
use tailspool_streams::{
    AppendRequest, Asking, Export, PageRequest, ReadOptions, RecordPage, ReportRequest, RetryState,
    Selection, Streams,
};

use crate::api::{Listed, Unreadable, stream_path};
use crate::client::{Call, Client, Failure, MAX_ANSWER_BYTES};
use crate::parameters;
use crate::reader::RemoteReader;

impl Streams for Client {
    fn list(&self, labels: &[(String, String)]) -> Result<Vec<(StreamName, Option<Status>)>> {
        let statuses = self.list_streams(labels)?.entries;
        statuses.into_iter().map(|status| Ok((status.name.parse()?, Some(status)))).collect()
    }

    fn statuses(&self, globs: &[Glob], labels: &[(String, String)]) -> Result<Vec<Result<Status>>> {
        let reach = Reach { globs: globs.to_vec(), ..Reach::default() };
        let is_wanted = |name: &str| name.parse().is_ok_and(|name| reach.holds_name(&name));
        let Listed { mut entries, mut unreadable } = self.list_streams(labels)?;
        entries.retain(|status| is_wanted(&status.name));
        unreadable.retain(|stream| is_wanted(&stream.name));
        let failure = |it: Unreadable| Err(Error::Refused(inert(&it.detail)));
        Ok(entries.into_iter().map(Ok).chain(unreadable.into_iter().map(failure)).collect())
    }

    fn status(&self, name: &StreamName) -> Result<Status> {
        Ok(self.get(&stream_path(name, ""), &[])?)
    }

    fn open(&self, selection: Selection<'_>, options: ReadOptions<'_>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(RemoteReader::open(self, selection, options)?))
    }

    fn page(
        &self,
        request: PageRequest<'_>,
        retry: &mut RetryState,
    ) -> Result<RecordPage<'static>> {
        let PageRequest { selection, max_items, max_bytes, wait, .. } = request;
        let size = vec![
            ("limit", max_items.to_string()),
            ("max_bytes", max_bytes.to_string()),
            ("wait", format!("{}ms", wait.as_millis())),
        ];
        let query = [parameters::start(selection), parameters::filter(selection), size].concat();
        let page = self
            .fetch_page(selection.name, &query)
            .inspect_err(|failure| self.note_failure(failure, retry));
        // A server that answers, even to refuse, is not out.
        retry.outage.take_if(|_| !page.as_ref().is_err_and(Failure::is_transient));
        Ok(page?)
    }

    /// As full as a server gives it, to be fitted to a budget here.
    fn summary(&self, name: &StreamName, at: Option<u64>, _: Option<Instant>) -> Result<Summary> {
        let mut query = vec![("budget", (MAX_ANSWER_BYTES / 2).to_string())];
        query.extend(at.map(|seq| ("at", seq.to_string())));
        Ok(self.get(&stream_path(name, "/summary"), &query)?)
    }

    fn runs(&self, asking: Asking<'_>) -> Result<RunsPage> {
        self.ask("/v1/runs", asking, Vec::new())
    }

    fn search(&self, asking: Asking<'_>, text: &SearchText) -> Result<SearchPage> {
        let own = match text {
            SearchText::Words(words) => vec![("q", words.clone())],
            SearchText::Regex(regex) => vec![("q", regex.clone()), ("regex", "true".into())],
        };
        self.ask("/v1/search", asking, own)
    }

    fn usage(&self, asking: Asking<'_>, grouping: &UsageGrouping) -> Result<UsagePage> {
        let keys = grouping.keys.iter().map(|key| ("by", key.to_string()));
        self.ask("/v1/usage", asking, keys.chain([("tz", show_zone(&grouping.zone))]).collect())
    }

    fn failures(&self, asking: Asking<'_>) -> Result<FailuresPage> {
        self.ask("/v1/failures", asking, Vec::new())
    }

    /// The server's own bytes, checked against their manifest. A terminal gets them made safe.
    fn export(&self, selection: Selection<'_>, format: Format) -> Result<Export> {
        let mut query = [parameters::start(selection), parameters::filter(selection)].concat();
        if let Format::Text { timestamps, .. } = format {
            query.extend([("format", "text".into()), ("timestamps", timestamps.to_string())]);
        }
        let path = stream_path(selection.name, "/export");
        // A search sends nothing until it finds something.
        let may_be_silent = selection.filter.pattern.is_some();
        let call = Call { may_be_silent, ..Call::get(&path, &query) };
        let download = self.persist(|| self.send(call))?.into_body().into_reader();
        let for_terminal = format.screen().is_some();
        Ok(Export {
            records: None,
            write: Box::new(move |out, progress| {
                copy_export(download, out, for_terminal, progress)
            }),
        })
    }

    fn report(&self, request: ReportRequest<'_>, out: &mut dyn Write) -> Result<()> {
        let mut query = vec![("format", request.format.name().to_owned())];
        query.extend(request.at.map(|seq| ("at", seq.to_string())));
        if let ReportFormat::Markdown { max_bytes } = request.format {
            query.push(("max_bytes", max_bytes.to_string()));
        }
        let path = stream_path(request.name, "/export");
        // The whole run is read before anything is sent.
        let call = Call { may_be_silent: true, ..Call::get(&path, &query) };
        let download = self.persist(|| self.send(call))?.into_body().into_reader();
        copy_report(download, out, request.is_for_terminal)
    }

    fn append(&self, request: AppendRequest<'_>) -> Result<(u64, u64)> {
        self.append_records(request)
    }

    fn record_event(
        &self,
        name: &StreamName,
        event: Event,
        rules: Arc<Rules>,
        _: &dyn Fn(Arc<Rules>) -> Options,
    ) -> Result<bool> {
        let Event { source, reason, level, text, fields } = event.masked_and_bounded(&rules);
        tailspool_intake::check_masking(&rules).map_err(tailspool_journal::Error::Io)?;
        let fields = Labels::from_iter(fields).into_iter().collect();
        let record = JsonRecord {
            source: Some(source.into()),
            level,
            text: text.into_bytes().into(),
            detail: Some(Detail { kind: Kind::Event { reason }, fields }),
            ..JsonRecord::default()
        };
        self.append_records(AppendRequest { name, rules, batch: None, records: &[&record] })?;
        Ok(true)
    }

    fn remove(&self, name: &StreamName, force: bool) -> Result<()> {
        let query = [("force", force.to_string())];
        Ok(self.persist(|| self.delete(&stream_path(name, ""), &query))?)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        if let Some(removed) = &failure.removed {
            return Self::Removed { with_run: removed.with_run, message: failure.message };
        }
        let variant = match (&*failure.code, failure.status) {
            _ if failure.is_transient() => Self::Remote,
            (_, Some(401 | 403)) => Self::Denied,
            ("not_found", _) => Self::OutOfReach,
            ("cursor_invalid", _) => Self::BadCursor,
            ("batch_conflict", _) => Self::BatchConflict,
            ("", _) => Self::Unsupported,
            (_, Some(400)) => Self::BadParameter,
            _ => Self::Refused,
        };
        variant(failure.message)
    }
}
