//! Makes a run's failures exact for a question's time. An entry joins old sightings, so where `since`
//! or `until` falls within one, its records are read again.

use std::ops::{Range, RangeInclusive};

use tailspool_analysis::Prices;
use tailspool_journal::open_pinned;
use tailspool_parse::content::ContentRule;
use tailspool_query::{self as query, Filter, Item, Reader, Result, Scan, is_due};

use super::chunks::Chunker;
use super::failure_log::Failure;
use super::run::RunFold;
use crate::entry::{Failures, Sighting, spanning};
use crate::select::{RunRef, Scope};

/// A crash is known only once its message has come.
const RECORDS_AFTER: u64 = 1024;

/// The sightings of one group that are counted again.
struct Recount<'a> {
    group: &'a mut Failures,
    sightings: Range<usize>,
    seqs: RangeInclusive<u64>,
    seen: u64,
    /// Those that were seen in the question's time, as one.
    in_time: Option<Sighting>,
}

/// Leaves each group the sightings of the question's time. Past the deadline, it leaves joined ones whole.
pub(crate) fn keep_in_time(scope: &Scope<'_>, run: &RunRef<'_>, groups: &mut [Failures]) {
    if recount(scope, run, groups).is_err() {
        run.stream.mark_outdated();
    }
    for group in groups {
        group.sightings.retain(|sighting| scope.filter.overlaps(sighting.times));
    }
}

fn recount(scope: &Scope<'_>, run: &RunRef<'_>, groups: &mut [Failures]) -> Result<()> {
    let is_cut = |&Sighting { times: (first, last), .. }: &Sighting| {
        let holds = |time| scope.filter.overlaps((time, time));
        scope.filter.overlaps((first, last)) && !(holds(first) && holds(last))
    };
    let whole = run.run.first_seq..run.run.last_seq + 1;
    let mut recounts = Vec::from_iter(groups.iter_mut().filter_map(|group| {
        let all = &group.sightings;
        let (first, last) = (all.iter().position(is_cut)?, all.iter().rposition(is_cut)?);
        let seqs = all[..first].last().map_or(whole.start, |it| it.seq + 1)..=all[last].seq;
        Some(Recount { group, sightings: first..last + 1, seqs, seen: 0, in_time: None })
    }));
    let seqs = recounts.iter().map(|it| (*it.seqs.start(), *it.seqs.end()));
    let Some((first, last)) = seqs.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) else {
        return Ok(());
    };
    let chunk = run.run.chunks.iter().rfind(|chunk| chunk.first_seq <= first);
    let start = chunk.map_or(whole.start, |chunk| chunk.first_seq);
    if !read(scope, run, start..whole.end.min(last + RECORDS_AFTER), &mut recounts)? {
        return Ok(());
    }

    // A failure may need what came long before it, such as its call.
    if !recounts.iter().all(Recount::is_complete) {
        for recount in &mut recounts {
            recount.sightings = 0..recount.group.sightings.len();
            recount.seqs = 0..=u64::MAX;
            recount.seen = 0;
            recount.in_time = None;
        }
        if !read(scope, run, whole, &mut recounts)? {
            return Ok(());
        }
    }
    for Recount { group, sightings, in_time, .. } in recounts {
        group.sightings.splice(sightings, in_time);
    }
    Ok(())
}

/// False if there was no time.
fn read(
    scope: &Scope<'_>,
    run: &RunRef<'_>,
    seqs: Range<u64>,
    recounts: &mut [Recount<'_>],
) -> Result<bool> {
    if scope.asker.is_late() {
        return Ok(false);
    }
    let (name, entry) = (&run.stream.name, &run.stream.entry);
    let open = || open_pinned(scope.store, name, entry.source.identity());
    let range = query::Range { from: Some(seqs.start), end: Some(seqs.end), ..Default::default() };
    let mut scan = Scan::open_with(&open, name, &range, Filter::default())?;
    let (rule, chunker) = (ContentRule::of(&entry.labels), Chunker::new(Vec::new(), 0, false));
    let mut fold = RunFold::new(seqs.start, rule, &Prices::default(), chunker);
    let mut hear = |failure: Failure<'_>, sees_content: bool| {
        if sees_content == scope.asker.sees_content {
            let (id, is_in_time) =
                (failure.id(), scope.filter.overlaps((failure.time, failure.time)));
            let groups = recounts.iter_mut().filter(|it| it.group.id == id);
            groups.for_each(|recount| recount.take(failure, is_in_time));
        }
    };
    while let Some(item) = scan.peek()? {
        match item {
            Item::Record(it) if is_due(scope.asker.deadline, it.seq, &it.record) => {
                return Ok(false);
            }
            Item::Record(entry) => fold.push(&entry, &mut hear),
            Item::Gap(_) if !run.run.has_gaps => run.stream.mark_outdated(),
            Item::Gap(_) | Item::Withheld(_) => {}
        }
        scan.advance();
    }
    fold.hear_open(hear);
    Ok(true)
}

impl Recount<'_> {
    fn take(&mut self, Failure { tool, seq, time, .. }: Failure<'_>, is_in_time: bool) {
        if tool != self.group.tool.as_deref() || !self.seqs.contains(&seq) {
            return;
        }
        self.seen += 1;
        if is_in_time {
            let none = Sighting { times: (time, time), count: 0, seq };
            let Sighting { times, count, .. } = self.in_time.unwrap_or(none);
            self.in_time =
                Some(Sighting { times: spanning(times, none.times), count: count + 1, seq });
        }
    }

    fn is_complete(&self) -> bool {
        let sightings = &self.group.sightings[self.sightings.clone()];
        self.seen == sightings.iter().map(|it| it.count).sum::<u64>()
    }
}
