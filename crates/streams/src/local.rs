//! The streams of a store that this process opens itself.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tailspool_analysis::{Prices, Summarizing, Summary};
use tailspool_catalog::{
    Asker, Catalog, FailuresPage, PageLimit, RunsPage, SearchPage, SearchText, UsageGrouping,
    UsagePage,
};
use tailspool_intake::{Event, Options, Recorder};
use tailspool_journal::{FileStore, Store, StreamName, remove_many};
use tailspool_mask::Rules;
use tailspool_query::cursor::Checksummed;
use tailspool_query::{
    Error, Page, Paging, Pattern, Range, Reader, Result, Scan, Status, explain_missing,
};
use tailspool_report::{Format, RunReport, export};

use crate::{
    AppendRequest, Asking, Export, PageRequest, ReadOptions, RecordPage, ReportRequest, RetryState,
    Selection, Streams,
};

/// How long a search goes on before it hands back an empty page.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(1);
/// Of the records of one page of matches.
const MATCH_BYTES: usize = 4 << 20;

pub struct LocalStreams {
    store: Arc<dyn Store>,
    prices: Prices,
    catalog: Catalog,
}

impl LocalStreams {
    /// Its questions across runs keep no catalog.
    pub fn new(store: Arc<dyn Store>) -> Self {
        let catalog = Catalog::new(store.clone(), None, Prices::default());
        Self { store, prices: Prices::default(), catalog }
    }

    /// With the catalog that the directory holds.
    pub fn of_directory(store: Arc<FileStore>, prices: Prices) -> Self {
        let catalog = Catalog::new(store.clone(), Some(store.catalog_dir()), prices.clone());
        Self { store, prices, catalog }
    }

    fn scan(&self, Selection { name, cursor, range, filter }: Selection<'_>) -> Result<Scan> {
        let foreign = |()| {
            let message = "the cursor came from a server; give --server, or start again without it";
            Error::BadCursor(message.into())
        };
        let cursor = cursor.map(str::parse).transpose().map_err(foreign)?;
        Scan::open(&*self.store, name, &Range { cursor, ..range.clone() }, filter.clone())
            .map_err(|error| self.explain(error))
    }

    fn explain(&self, error: impl Into<Error>) -> Error {
        explain_missing(&*self.store, error)
    }
}

impl Streams for LocalStreams {
    fn list(&self, _: &[(String, String)]) -> Result<Vec<(StreamName, Option<Status>)>> {
        Ok(self.store.list()?.into_iter().map(|name| (name, None)).collect())
    }

    fn status(&self, name: &StreamName) -> Result<Status> {
        Ok(Status::new(name, self.store.info(name).map_err(|error| self.explain(error))?))
    }

    fn open(&self, selection: Selection<'_>, options: ReadOptions<'_>) -> Result<Box<dyn Reader>> {
        if let Some(following) = options.following {
            following.follower.watch(&*self.store, selection.name);
        }
        let mut scan = self.scan(selection)?;
        scan.set_deadline(options.deadline);
        Ok(Box::new(match options {
            ReadOptions { merged_with: 1.., .. } => {
                scan.suspendable(self.store.clone(), selection.name)
            }
            ReadOptions { deadline: None, .. } => scan.reading_ahead(),
            _ => scan,
        }))
    }

    fn page(&self, request: PageRequest<'_>, _: &mut RetryState) -> Result<RecordPage<'static>> {
        let PageRequest { selection, max_items, max_bytes, wait, follower } = request;
        let Selection { name, filter, .. } = selection;
        let cursors = page_cursors(selection);
        let foreign = || {
            Error::BadCursor(format!(
                "that is not a cursor of {name} with these filters; use the filters that it was \
                 created with, or start again without it"
            ))
        };
        let mut range = match selection.cursor {
            Some(cursor) => cursors.decode(cursor).ok_or_else(foreign)?.into(),
            None => selection.range.clone(),
        };
        if !wait.is_zero() {
            follower.watch(&*self.store, name);
        }
        let began = Instant::now();
        let open = &|| self.store.open_reader(name);
        loop {
            let deadline = Instant::now() + SEARCH_TIMEOUT;
            let paging = Paging { open, name, filter, max_items, max_bytes, deadline };
            let page: Page = paging.forward(&range).map_err(|error| self.explain(error))?;
            let left = wait.saturating_sub(began.elapsed());
            if page.is_empty() && !page.more && !left.is_zero() {
                range = page.next.into();
                follower.wait(left);
                continue;
            }
            return Ok(RecordPage {
                records: page.items,
                cursor: cursors.encode(page.next),
                more: page.more,
                state: page.stream.state.as_str().into(),
            });
        }
    }

    fn summary(
        &self,
        name: &StreamName,
        at: Option<u64>,
        deadline: Option<Instant>,
    ) -> Result<Summary> {
        let open = &|| self.store.open_reader(name);
        Summarizing {
            open,
            name,
            prices: &self.prices,
            withhold: None,
            at,
            deadline,
            reads_ahead: true,
        }
        .read()
        .map_err(|error| self.explain(error))
    }

    fn runs(&self, asking: Asking<'_>) -> Result<RunsPage> {
        self.catalog.runs(&owner(asking), asking.filter, &limit(asking))
    }

    fn search(&self, asking: Asking<'_>, text: &SearchText) -> Result<SearchPage> {
        self.catalog.search(&owner(asking), asking.filter, text, &limit(asking))
    }

    fn usage(&self, asking: Asking<'_>, grouping: &UsageGrouping) -> Result<UsagePage> {
        self.catalog.usage(&owner(asking), asking.filter, grouping, &limit(asking))
    }

    fn failures(&self, asking: Asking<'_>) -> Result<FailuresPage> {
        self.catalog.failures(&owner(asking), asking.filter, &limit(asking))
    }

    fn export(&self, selection: Selection<'_>, format: Format) -> Result<Export> {
        let mut scan = self.scan(selection)?.reading_ahead();
        let name = selection.name.clone();
        let seqs = scan.remaining();
        Ok(Export {
            records: Some(seqs.end.saturating_sub(seqs.start)),
            write: Box::new(move |out, progress| {
                let mut progress = |seq: u64| progress(seq.saturating_sub(seqs.start));
                let manifest = export(&name, &mut scan, format, out, &mut progress)?;
                Ok(manifest.gaps.iter().map(|total| total.count).sum())
            }),
        })
    }

    fn report(&self, request: ReportRequest<'_>, out: &mut dyn Write) -> Result<()> {
        let ReportRequest { name, at, format, .. } = request;
        let open = &|| self.store.open_reader(name);
        let run = Summarizing {
            open,
            name,
            prices: &self.prices,
            withhold: None,
            deadline: None,
            at,
            reads_ahead: true,
        };
        RunReport::open(run).map_err(|error| self.explain(error))?.write(format, out)
    }

    fn append(&self, request: AppendRequest<'_>) -> Result<(u64, u64)> {
        crate::append::append(&*self.store, request)
    }

    fn record_event(
        &self,
        name: &StreamName,
        event: Event,
        rules: Arc<Rules>,
        options: &dyn Fn(Arc<Rules>) -> Options,
    ) -> Result<bool> {
        let recorder = Recorder::start(self.store.clone(), name, options(rules))?;
        recorder.event(event);
        Ok(recorder.finish())
    }

    fn remove(&self, name: &StreamName, force: bool) -> Result<()> {
        self.store.remove(name, force).map_err(|error| self.explain(error))
    }

    fn remove_many(
        &self,
        names: &mut dyn Iterator<Item = StreamName>,
        force: bool,
        tell: &mut dyn FnMut(Result<()>),
    ) -> Result<()> {
        Ok(remove_many(&*self.store, names, force, |removed| {
            tell(removed.map_err(|error| self.explain(error)));
        })?)
    }
}

fn owner(Asking { deadline, progress, .. }: Asking<'_>) -> Asker<'_> {
    Asker { deadline, progress, ..Asker::owner() }
}

fn limit(asking: Asking<'_>) -> PageLimit {
    PageLimit { cursor: asking.cursor.map(Into::into), items: asking.items, bytes: MATCH_BYTES }
}

/// Saved cursors hold a checksum of this scope, so its text may not change.
fn page_cursors(Selection { name, filter, .. }: Selection<'_>) -> Checksummed {
    let mut sources = Vec::from_iter(&filter.sources);
    sources.sort();
    sources.dedup();
    let level = filter.level.map(|level| level.as_str());
    let pattern = filter.pattern.as_ref().map(Pattern::as_str);
    let scope = serde_json::json!([name.as_str(), filter.until, level, sources, pattern]);
    Checksummed { scope: scope.to_string() }
}

#[cfg(test)]
mod tests {
    use tailspool_journal::Level;
    use tailspool_query::Filter;

    use super::*;

    #[test]
    fn a_saved_cursor_is_good_for_its_filters_in_any_order_and_for_no_others() {
        let saved = "l1.00000000000000010000000000000002-00000000-0000000000000007-000000000000.0..0.05154cad";
        let seq_with = |sources: &[&str]| {
            let filter = &Filter {
                until: Some(5),
                level: Some(Level::Warn),
                sources: sources.iter().map(|&source| source.into()).collect(),
                pattern: Some(Pattern::new("x+", false).unwrap()),
                ..Filter::default()
            };
            let name = &"s".parse().unwrap();
            let selection = Selection { name, cursor: None, range: &Range::default(), filter };
            page_cursors(selection).decode(saved).map(|bookmark| bookmark.position.seq)
        };
        assert_eq!(seq_with(&["a", "b"]), Some(7));
        assert_eq!(seq_with(&["b", "a", "b"]), Some(7));
        assert_eq!(seq_with(&["a"]), None);
    }
}
