//! What the page of one stream asks about it.

use serde::Serialize;
use tailspool_analysis::{Course, MAX_ITEMS, MIN_SUMMARY_BYTES, SpendingPoint, Summary};
use tailspool_common::rfc3339;
use tailspool_parse::events::RunLimits;

use crate::access::Caller;
use crate::http::extract::NamedRequest;
use crate::http::query::{FilterQuery, MAX_NUMBER, SizeQuery, wrong};
use crate::http::respond::Json;
use crate::problem::Result;
use crate::reading::MAX_PAGE_BYTES;

const MAX_LINES: usize = 500;

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct RunAnswer {
    summary: Summary,
    spending: Vec<SpendingPoint>,
    limits: RunLimits,
    /// Of its earliest record and of its latest.
    since: Option<String>,
    until: Option<String>,
    is_first: bool,
    is_last: bool,
}

/// The summary of the run that holds the record `at`, and its course, from one pass.
pub(super) async fn summary(
    NamedRequest { caller, name, mut query }: NamedRequest,
) -> Result<Json> {
    let at = query.number("at", 1..=MAX_NUMBER)?;
    let budget = query.number("budget", MIN_SUMMARY_BYTES..=MAX_PAGE_BYTES / 2)?;
    let budget = budget.unwrap_or(MAX_PAGE_BYTES / 2);
    query.finish()?;
    let read = move |caller: &Caller| {
        let mut course = Course::default();
        let (summary, is_last) = caller.run(&name, at, &mut course)?;
        let (since, until) =
            course.times.map(|(first, last)| (rfc3339(first), rfc3339(last))).unzip();
        Ok(Json::of(&RunAnswer {
            is_first: !summary.earlier_runs,
            summary: summary.fitted(MAX_ITEMS, |summary| Json::of(summary).0.len() <= budget),
            spending: course.spending,
            limits: course.limits,
            since,
            until,
            is_last,
        }))
    };
    caller.work(read).await
}

/// What the lines that start at `seq` say, where they are an agent's.
pub(super) async fn conversation(
    NamedRequest { caller, name, mut query }: NamedRequest,
) -> Result<Json> {
    let seqs = query.parsed("seq", |list| list.split(',').map(str::parse).collect())?;
    let mut seqs: Vec<u64> = seqs.unwrap_or_default();
    let sources = query.all("source");
    let is_whole = query.flag("whole")?;
    query.finish()?;
    if seqs.len() > MAX_LINES {
        return Err(wrong("seq", format_args!("give at most {MAX_LINES}")));
    }
    seqs.sort_unstable();
    seqs.dedup();
    let read = move |caller: &Caller| caller.readings(&name, &seqs, sources, is_whole);
    let readings = caller.work(read).await?;
    let next = readings.next.map(|seq| format!(r#","next":{seq}"#)).unwrap_or_default();
    Ok(Json([br#"{"readings":["#, &readings.items[..], b"]", next.as_bytes(), b"}"].concat()))
}

/// The diffs of the file at `path`, from the record `from` to before `end`.
pub(super) async fn edits(NamedRequest { caller, name, mut query }: NamedRequest) -> Result<Json> {
    let path = query.text("path")?.unwrap_or_default();
    let from = query.number("from", 1..=MAX_NUMBER)?.unwrap_or(1);
    let end = query.number("end", from..=MAX_NUMBER)?.unwrap_or(MAX_NUMBER);
    let is_patch = query.flag("patch")?;
    query.finish()?;
    caller.work(move |caller| Ok(Json::of(&caller.edits(&name, &path, from..end, is_patch)?))).await
}

/// How many lines pass a page's filters, and their sources.
pub(super) async fn tally(NamedRequest { caller, name, mut query }: NamedRequest) -> Result<Json> {
    let from = query.number("from", 0..=MAX_NUMBER)?;
    let filter = FilterQuery::take(&mut query)?;
    query.finish()?;
    let count = move |caller: &Caller| {
        let selection = filter.selection(name, SizeQuery::default())?;
        Ok(Json::of(&caller.tally(&selection.name, selection.filter, from)?))
    };
    caller.work(count).await
}
