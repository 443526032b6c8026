//! The four questions.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

use tailspool_analysis::Prices;
use tailspool_journal::catalog_files::CatalogDir;
use tailspool_journal::{Micros, Store};
use tailspool_query::{Error, Result};

use crate::cursor::Place;
use crate::search::Matcher;
use crate::select::Scope;
use crate::survey::{Memory, Surveyor};
use crate::{
    Asker, Coverage, FailuresPage, PageLimit, RunFilter, RunsPage, SearchPage, SearchText,
    UsageGrouping, UsagePage, failures, search, usage,
};

/// So often an answer is made again because it met damage, the last time without the catalog's files.
const MAX_RETRIES: usize = 3;

pub struct Catalog {
    store: Arc<dyn Store>,
    dir: Option<CatalogDir>,
    prices: Prices,
    memory: Memory,
}

impl Catalog {
    /// It keeps its files in `cache`, or else none. This touches nothing.
    pub fn new(store: Arc<dyn Store>, cache: Option<PathBuf>, prices: Prices) -> Self {
        Self { store, dir: cache.map(CatalogDir::new), prices, memory: Memory::default() }
    }

    pub fn runs(
        &self,
        asker: &Asker<'_>,
        filter: &RunFilter,
        page: &PageLimit,
    ) -> Result<RunsPage> {
        let from = Place::of(page)?;
        let answer = |scope: &Scope<'_>| {
            let runs = scope.runs(|it| {
                let is_live = it.run.outcome.as_deref() == Some("running");
                let (started, ended) = it.run.times;
                // A failure may be that of a plain log, and has its own times.
                let is_listed = filter.failure.is_some()
                    || it.run.is_run
                        && filter.overlaps((started, if is_live { Micros::MAX } else { ended }));
                is_listed && !it.is_tool_result()
            });
            let mut rest =
                runs.iter().skip_while(|it| from.is_some_and(|from| it.key() < from.run));
            Ok(RunsPage {
                runs: rest.by_ref().take(page.items.max(1)).map(|it| scope.shown(it)).collect(),
                cursor: rest
                    .next()
                    .map(|it| Place { run: it.key(), result: "", seq: Reverse(0) }.cursor()),
                coverage: scope.coverage(runs.iter().map(|it| it.run)),
            })
        };
        self.ask(asker, filter, answer, |page| &mut page.coverage)
    }

    pub fn search(
        &self,
        asker: &Asker<'_>,
        filter: &RunFilter,
        text: &SearchText,
        page: &PageLimit,
    ) -> Result<SearchPage> {
        let (matcher, from) = (Matcher::new(text)?, Place::of(page)?);
        let answer = |scope: &Scope<'_>| search::answer(scope, &matcher, from, page);
        self.ask(asker, filter, answer, |page| &mut page.coverage)
    }

    pub fn usage(
        &self,
        asker: &Asker<'_>,
        filter: &RunFilter,
        grouping: &UsageGrouping,
        page: &PageLimit,
    ) -> Result<UsagePage> {
        self.ask(
            asker,
            filter,
            |scope| usage::answer(scope, grouping, page),
            |page| &mut page.coverage,
        )
    }

    pub fn failures(
        &self,
        asker: &Asker<'_>,
        filter: &RunFilter,
        page: &PageLimit,
    ) -> Result<FailuresPage> {
        self.ask(asker, filter, |scope| failures::answer(scope, page), |page| &mut page.coverage)
    }

    /// Wipes what it has of removed records. Every question does that too, and a directory does it as
    /// it removes them; other stores do not know of the catalog.
    pub fn forget_removed(&self) -> Result<()> {
        self.surveyor(&Asker::owner(), &RunFilter::default(), self.dir.as_ref()).tidy()
    }

    fn ask<T>(
        &self,
        asker: &Asker<'_>,
        filter: &RunFilter,
        answer: impl Fn(&Scope<'_>) -> Result<T>,
        coverage: fn(&mut T) -> &mut Coverage,
    ) -> Result<T> {
        let names_path =
            filter.file.is_some() || !filter.file_aliases.is_empty() || filter.repo.is_some();
        if names_path && !asker.sees_content {
            let message = "filtering runs by file or repo needs a token with the `content` scope";
            return Err(Error::Denied(message.into()));
        }
        let mut retries = 0;
        loop {
            let dir = self.dir.as_ref().filter(|_| retries < MAX_RETRIES);
            let survey = self.surveyor(asker, filter, dir).survey()?;
            let mut page = answer(&Scope { store: &*self.store, asker, filter, survey: &survey })?;
            let outdated = Vec::from_iter(survey.streams.iter().filter(|it| it.is_outdated()));
            for stream in &outdated {
                self.memory.forget(&stream.name);
                self.dir.iter().for_each(|dir| dir.forget(&stream.name));
            }
            if outdated.is_empty() || retries == MAX_RETRIES {
                coverage(&mut page).unreadable_streams += outdated.len() as u64;
                return Ok(page);
            }
            retries += 1;
        }
    }

    fn surveyor<'a>(
        &'a self,
        asker: &'a Asker<'a>,
        filter: &'a RunFilter,
        dir: Option<&'a CatalogDir>,
    ) -> Surveyor<'a> {
        let Self { store, prices, memory, .. } = self;
        let can_store = dir.is_some_and(CatalogDir::is_writable).into();
        Surveyor { store: &**store, dir, prices, memory, asker, filter, can_store }
    }
}
