//! The tools that answer across runs. A proxy has none of them.

use std::path::Path;
use std::time::Instant;

use jiff::tz::TimeZone;
use serde_json::Value;
use tailspool_catalog::{Paged, RunFilter, SearchText, UsageGrouping, fitted_page, parse_outcome};
use tailspool_common::counted;
use tailspool_common::units::{parse_pair, parse_time};
use tailspool_parse::json::escaped_len;
use tailspool_query::Error;
use tailspool_query::cursor::Windowed;
use tailspool_report::across::{
    Audience, SearchPrinter, Style, Topic, caveat, failures_text, runs_text, usage_text,
};
use tailspool_streams::{Asking, choose_file};

use super::catalog::Arguments;
use super::page::{Ending, Page};
use super::{Refusal, Tools, compile};
use crate::message::Era;

/// A model's context is dearer than a second call.
const DEFAULT_ITEMS: u64 = 20;
const DEFAULT_USAGE_ROWS: u64 = 100;
const MAX_ITEMS: u64 = 1000;
const BAD_CURSOR: &str = "That cursor does not belong to this query. Copy it whole from the last result and give the \
     same arguments, or omit it to start again.";

impl Tools {
    pub(super) fn runs(&self, arguments: &Arguments, era: Era) -> Result<Value, Refusal> {
        let ask = |asking: Asking<'_>| self.streams.runs(asking);
        self.across(Topic::Runs, arguments, era, ask, |page, style| runs_text(&page.runs, style))
    }

    pub(super) fn search_runs(&self, arguments: &Arguments, era: Era) -> Result<Value, Refusal> {
        let text = match (arguments.text("text")?, arguments.text("pattern")?) {
            (Some(words), None) => SearchText::Words(words.into()),
            (None, Some(regex)) => compile(regex).map(|_| SearchText::Regex(regex.into()))?,
            _ => return Err("Give either `text` or `pattern`.".into()),
        };
        let ask = |asking: Asking<'_>| self.streams.search(asking, &text);
        self.across(Topic::Search, arguments, era, ask, |page, style| {
            SearchPrinter::new(style).page(page)
        })
    }

    pub(super) fn usage(&self, arguments: &Arguments, era: Era) -> Result<Value, Refusal> {
        let grouping = UsageGrouping::parse(&arguments.list("by")?, TimeZone::system());
        let grouping = grouping.map_err(|why| format!("`by`: {why}."))?;
        let ask = |asking: Asking<'_>| self.streams.usage(asking, &grouping);
        self.across(Topic::Usage, arguments, era, ask, |page, style| {
            usage_text(&grouping.keys, &page.rows, &page.total, style)
        })
    }

    pub(super) fn failures(&self, arguments: &Arguments, era: Era) -> Result<Value, Refusal> {
        let ask = |asking: Asking<'_>| self.streams.failures(asking);
        self.across(Topic::Failures, arguments, era, ask, |page, style| {
            failures_text(&page.failures, style)
        })
    }

    fn across<P: Paged>(
        &self,
        topic: Topic,
        arguments: &Arguments,
        era: Era,
        ask: impl Fn(Asking<'_>) -> Result<P, Error>,
        show: impl Fn(&P, &Style) -> String,
    ) -> Result<Value, Refusal> {
        let window = arguments.text("cursor")?.map(|text| Windowed::decode(text).ok_or(BAD_CURSOR));
        let window = window.transpose()?;
        let filter = &self.run_filter(arguments, window)?;
        let default = if topic == Topic::Usage { DEFAULT_USAGE_ROWS } else { DEFAULT_ITEMS };
        let items = arguments.count("limit")?.filter(|&limit| limit > 0).unwrap_or(default);

        let style = Style { audience: Audience::Model, zone: TimeZone::system() };
        let size = |page: &P| {
            let room = Page::new(era, self.budget, &ending(topic, filter, page)).room;
            self.budget - room + escaped_len(&show(page, &style))
        };
        let answer = fitted_page(items.min(MAX_ITEMS) as usize, self.budget, size, |items| {
            let cursor = window.map(|window| window.cursor);
            let deadline = Some(Instant::now() + self.timeout);
            ask(Asking { cursor, deadline, ..Asking::new(filter, items) })
        });
        let answer = answer.map_err(|error| self.explain_question(&error))?;
        let ending = ending(topic, filter, &answer);
        let mut page = Page::new(era, self.budget, &ending);
        page.add_or_start_with(&show(&answer, &style));
        Ok(page.finish(&ending))
    }

    fn run_filter(
        &self,
        arguments: &Arguments,
        window: Option<Windowed<'_>>,
    ) -> Result<RunFilter, Refusal> {
        let owned = |name| Ok::<_, Refusal>(arguments.text(name)?.map(str::to_owned));
        let time = |name| Ok::<_, Refusal>(arguments.parsed(name, parse_time)?.pop());
        let filter = RunFilter {
            streams: arguments.parsed("stream", str::parse)?,
            labels: arguments.parsed("label", parse_pair)?,
            since: window.map_or(time("since")?, |window| window.since),
            until: window.map_or(time("until")?, |window| window.until),
            agents: arguments.list("agent")?,
            outcomes: arguments.parsed("outcome", parse_outcome)?,
            failed: arguments.flag("failed")?,
            model: owned("model")?,
            repo: owned("repo")?,
            failure: owned("failure")?,
            ..RunFilter::default()
        };
        let Some(path) = arguments.text("file")? else { return Ok(filter) };
        let deadline = Some(Instant::now() + self.timeout);
        choose_file(&*self.streams, Asking { deadline, ..Asking::new(&filter, 1) }, Path::new(path))
            .map_err(|error| self.explain_question(&error))
    }

    fn explain_question(&self, error: &Error) -> Refusal {
        match error {
            Error::BadCursor(_) => BAD_CURSOR.into(),
            _ => self.explain(error),
        }
    }
}

fn ending(topic: Topic, filter: &RunFilter, page: &impl Paged) -> Ending {
    let is_empty = page.item_count() == 0;
    let runs = counted(page.coverage().runs, "run");
    let mut note = match (topic, is_empty) {
        (_, true) if page.cursor().is_some() => "Nothing so far. ".into(),
        (Topic::Runs, true) => "No run matches. ".into(),
        (Topic::Search, true) => format!("No match in {runs}. "),
        (Topic::Usage, true) => format!("No tokens were used in {runs}. "),
        (Topic::Failures, true) => format!("No failure in {runs}. "),
        (Topic::Runs | Topic::Failures, _) => "tailspool_summary takes `stream` and `at`. ".into(),
        (Topic::Search, _) => {
            "tailspool_read takes #N as `from`, and tailspool_summary as `at`. ".into()
        }
        (Topic::Usage, _) => String::new(),
    };
    note.extend(caveat(topic, page.coverage(), is_empty).map(|it| format!("Warning: {it}. ")));
    let RunFilter { since, until, .. } = *filter;
    let cursor = page.cursor().map(|cursor| Windowed { since, until, cursor }.to_string());
    note += &match &cursor {
        Some(cursor) => format!("For more, call again with cursor=\"{cursor}\"."),
        None => "End of the results.".into(),
    };
    Ending { note: format!("[{note}]"), cursor }
}
