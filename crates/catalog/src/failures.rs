//! What goes wrong most: the runs' failures, grouped across them.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use tailspool_common::rfc3339;
use tailspool_journal::Micros;
use tailspool_query::Result;

use crate::cursor::page_by_rank;
use crate::entry::{Failures, spanning};
use crate::select::{Scope, failure_id};
use crate::{FailureGroup, FailuresPage, PageLimit};

struct Group<'a> {
    /// Those of the run that had it last.
    latest: Failures,
    stream: &'a str,
    seq: u64,
    times: (Micros, Micros),
    runs: u64,
    count: u64,
}

pub(crate) fn answer(scope: &Scope<'_>, page: &PageLimit) -> Result<FailuresPage> {
    let filter = scope.filter;
    let runs = scope.runs(|it| !it.is_tool_result() && filter.overlaps(it.run.span));
    let mut groups = HashMap::new();
    for run in &runs {
        // A run has a group once for each tool.
        let mut counted = HashSet::new();
        for mut latest in scope.failures(run, run.details(), |_| true) {
            let sightings = std::mem::take(&mut latest.sightings);
            let Some(&last) = sightings.last() else { continue };
            let mut group = Group {
                runs: counted.insert(latest.id).into(),
                latest,
                stream: run.stream.name.as_str(),
                seq: last.seq,
                times: sightings.iter().map(|it| it.times).fold(last.times, spanning),
                count: sightings.iter().map(|it| it.count).sum(),
            };
            if let Some(other) = groups.remove(&group.latest.id) {
                group = group.joined(other);
            }
            groups.insert(group.latest.id, group);
        }
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_unstable_by_key(|it| {
        (Reverse((it.runs, it.count, it.times.1)), it.latest.kind, it.latest.id)
    });
    let (groups, cursor) = page_by_rank(groups, page)?;
    let mut coverage = scope.coverage(runs.iter().map(|it| it.run));
    coverage.withheld_records = scope.withheld(runs.iter().map(|it| it.run));
    Ok(FailuresPage { failures: groups.into_iter().map(Group::shown).collect(), cursor, coverage })
}

impl Group<'_> {
    fn joined(self, other: Self) -> Self {
        let times = spanning(self.times, other.times);
        let (runs, count) = (self.runs + other.runs, self.count + other.count);
        Self { times, runs, count, ..if self.times.1 > other.times.1 { self } else { other } }
    }

    fn shown(self) -> FailureGroup {
        let Self { latest, stream, seq, times: (first, last), runs, count } = self;
        FailureGroup {
            id: failure_id(&latest),
            kind: latest.kind,
            text: latest.text,
            tool: latest.tool,
            runs,
            count,
            first_seen: rfc3339(first),
            last_seen: rfc3339(last),
            stream: stream.into(),
            seq,
        }
    }
}
