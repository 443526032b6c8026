//! Where it was said: the chunks of the chosen runs, newest first, until a page is full.

mod chunk;
mod matcher;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use parking_lot::Mutex;
use tailspool_query::{Error, Result};

use self::chunk::{ChunkRef, Hit};
pub(crate) use self::matcher::Matcher;
use crate::cursor::Place;
use crate::select::{RunRef, Scope};
use crate::{Match, PageLimit, SearchPage, parallel};

/// A chunk, and the run under which its matches are shown.
struct Step<'a> {
    run: RunRef<'a>,
    chunk: ChunkRef<'a>,
    /// Of its last record.
    place: Place<'a>,
}

impl<'a> Step<'a> {
    fn place_of(&self, seq: u64) -> Place<'a> {
        Place { seq: Reverse(seq), ..self.place }
    }
}

pub(crate) fn answer(
    scope: &Scope<'_>,
    matcher: &Matcher,
    from: Option<Place<'_>>,
    limit: &PageLimit,
) -> Result<SearchPage> {
    let (mut steps, mut page) = plan(scope);
    let is_ahead = |place: Place<'_>| from.is_none_or(|from| place >= from);
    steps.retain(|step| is_ahead(step.place_of(step.chunk.chunk.first_seq)));

    // One more match than fits shows that there is another page.
    let wanted = limit.items.max(1);
    let found = Mutex::new((0, 0));
    let search = |index: usize, step: &Step<'_>| {
        let mut hits = step.chunk.search(scope, matcher, index == 0)?;
        hits.retain(|hit| is_ahead(step.place_of(hit.seq)));
        hits.truncate(wanted.saturating_add(1));
        Some(hits)
    };
    let is_enough = |hits: &Option<Vec<Hit>>| {
        let Some(hits) = hits else { return true };
        let (count, bytes) = &mut *found.lock();
        *count += hits.len();
        *bytes += hits.iter().map(|hit| hit.bytes).sum::<usize>();
        *count > wanted || *bytes > limit.bytes
    };
    let results = parallel::map_until(&steps, search, is_enough);
    if matches!(results.first(), Some(None)) {
        let message = "the search timed out; try a simpler pattern";
        return Err(Error::BadParameter(message.into()));
    }

    let (mut bytes, mut last_run) = (0, None);
    let mut results = results.into_iter();
    for step in &steps {
        let Some(hits) = results.next().flatten() else {
            return Ok(SearchPage { cursor: Some(step.place.cursor()), ..page });
        };
        let mut records = None;
        for Hit { seq, excerpt, .. } in hits {
            if page.matches.len() == wanted || bytes > limit.bytes {
                return Ok(SearchPage { cursor: Some(step.place_of(seq).cursor()), ..page });
            }
            let record_at = records.get_or_insert_with(|| step.chunk.records(scope));
            let Some(record) = record_at(seq) else { continue };
            bytes += record.text.len();
            if last_run.replace(step.place.run) != Some(step.place.run) {
                page.runs.push(scope.shown(&step.run));
            }
            let maker = || (step.place.run.stream.into(), step.run.run.first_seq);
            let run = (!step.place.result.is_empty()).then(maker);
            page.matches.push(Match {
                stream: step.chunk.of.stream.name.to_string(),
                run,
                record,
                excerpt,
            });
        }
    }
    Ok(page)
}

/// The steps in order, and a page that has only its coverage.
fn plan<'a>(scope: &Scope<'a>) -> (Vec<Step<'a>>, SearchPage) {
    let mut results = BTreeMap::<_, Vec<RunRef<'a>>>::new();
    for stream in &scope.survey.streams {
        if let Some(maker) = scope.maker_of(stream) {
            let parts = stream.entry.runs.iter().rev().map(|run| RunRef { stream, run });
            results.entry(maker.key()).or_default().extend(parts);
        }
    }
    let is_in_time = |it: &RunRef<'_>| scope.filter.overlaps(it.run.span);
    let runs = scope.runs(|it| is_in_time(it) && scope.maker_of(it.stream).is_none());

    let mut steps = Vec::new();
    let mut withheld_records = 0;
    let mut runs_with_gaps = 0;
    for &run in &runs {
        let results = results.get(&run.key()).into_iter().flatten().filter(|it| is_in_time(it));
        let parts = [&run].into_iter().chain(results);
        withheld_records += scope.withheld(parts.clone().map(|it| it.run));
        runs_with_gaps += u64::from(parts.clone().any(|it| it.run.has_gaps));
        for (index, &of) in parts.enumerate() {
            let result = if index == 0 { "" } else { of.stream.name.as_str() };
            let mut next_seq = of.run.last_seq + 1;
            for chunk in of.run.chunks.iter().rev() {
                let end_seq = std::mem::replace(&mut next_seq, chunk.first_seq);
                let place = Place { run: run.key(), result, seq: Reverse(end_seq - 1) };
                let earliest = if of.is_backdated() { of.run.span.0 } else { chunk.times.0 };
                if scope.filter.overlaps((earliest, chunk.times.1)) {
                    steps.push(Step { run, chunk: ChunkRef { of, chunk, end_seq }, place });
                }
            }
        }
    }
    let mut coverage = scope.coverage(runs.iter().map(|it| it.run));
    coverage.withheld_records = withheld_records;
    coverage.runs_with_gaps = runs_with_gaps;
    (steps, SearchPage { coverage, ..SearchPage::default() })
}
