//! The figures of runs that are settled, and so can simply be added up.

use std::cmp::Reverse;
use std::ops::AddAssign;

use tailspool_common::rfc3339;
use tailspool_journal::{Loss, Micros};

use crate::git::GitActivity;
use crate::loops::LoopList;
use crate::summary::{Count, DeniedHost, EditedFile, Gaps, Summary};
use crate::tally::Tally;
use crate::tools::ToolTable;
use crate::usage::UsageTotals;

#[derive(Clone, Default)]
pub(crate) struct Totals {
    /// Of the earliest record and of the latest.
    pub times: Option<(Micros, Micros)>,
    pub errors: Tally,
    pub warnings: Tally,
    pub denied_hosts: Tally,
    pub files: Tally,
    pub tools: ToolTable,
    pub loops: LoopList,
    pub git: GitActivity,
    pub usage: UsageTotals,
    pub masked: Option<Count>,
    pub unreadable: Option<Count>,
    pub not_understood: Option<Count>,
    pub lacks_session: bool,
    pub withheld: u64,
    pub gaps: Vec<Gaps>,
    pub has_skipped: bool,
}

impl Totals {
    pub fn add_gap(&mut self, seq: u64, Loss { reason, lost }: Loss) {
        self.add_gaps(Gaps { reason: reason.as_str().into(), count: 1, lost, seq });
    }

    fn add_gaps(&mut self, more: Gaps) {
        match self.gaps.iter_mut().find(|gaps| gaps.reason == more.reason) {
            Some(gaps) => {
                gaps.count += more.count;
                gaps.lost =
                    gaps.lost.zip(more.lost).map(|(before, more)| before.saturating_add(more));
            }
            None => self.gaps.push(more),
        }
    }

    /// Whatever keeps a figure from being exact marks the summary `partial`.
    pub fn report(self, summary: &mut Summary) {
        if let Some((first, last)) = self.times {
            summary.started = Some(rfc3339(first));
            summary.duration_ms = Some(last.abs_diff(first) / 1000);
        }
        self.usage.models.report(summary);
        summary.usage_seq = self.usage.seq;

        let mut is_too_varied = false;
        let mut ranked = |name: &str, tally: Tally| {
            if tally.dropped > 0 {
                is_too_varied = true;
                summary.omitted.insert(name.into(), tally.dropped);
            }
            tally.ranked().into_iter()
        };
        summary.errors = ranked("errors", self.errors).collect();
        summary.warnings = ranked("warnings", self.warnings).collect();
        summary.denied_hosts = ranked("denied_hosts", self.denied_hosts)
            .map(|it| DeniedHost { host: it.text, count: it.count, seq: it.seq })
            .collect();
        summary.files = ranked("files", self.files)
            .map(|it| EditedFile { path: it.text, edits: it.count, seq: it.seq })
            .collect();

        summary.loops = self.loops.loops.into_iter().rev().collect();
        if self.loops.dropped > 0 {
            summary.omitted.insert("loops".into(), self.loops.dropped);
        }

        let ToolTable { mut tools, slowest, .. } = self.tools;
        tools.sort_by_key(|tool| (Reverse(tool.calls), tool.seq));
        if !tools.is_empty() {
            summary.tool_calls = Some(tools.iter().map(|tool| tool.calls).sum());
            summary.failed_tool_calls = Some(tools.iter().map(|tool| tool.failed).sum());
        }
        summary.tools = tools;
        summary.slowest = slowest;

        let reasons = [
            ("gaps", !self.gaps.is_empty()),
            ("withheld", self.withheld > 0),
            ("no_totals", self.usage.lacks_totals),
            ("no_price", !summary.unpriced_models.is_empty()),
            ("not_understood", self.not_understood.is_some()),
            ("session_not_found", self.lacks_session),
            ("too_varied", is_too_varied),
            ("out_of_time", self.has_skipped),
            ("git", self.git.is_partial()),
        ];
        let reasons = reasons.into_iter().filter(|(_, holds)| *holds);
        summary.partial_reasons = reasons.map(|(reason, _)| reason.into()).collect();
        summary.partial = !summary.partial_reasons.is_empty();
        summary.git = self.git.summary();
        summary.unreadable = self.unreadable;
        summary.not_understood = self.not_understood;
        summary.withheld = Some(self.withheld).filter(|&count| count > 0);
        summary.masked = self.masked;
        summary.gaps = self.gaps;
    }
}

/// Makes a span of time hold `time`.
#[inline]
pub(crate) fn widen(span: &mut Option<(Micros, Micros)>, time: Micros) {
    let (first, last) = span.unwrap_or((time, time));
    *span = Some((first.min(time), last.max(time)));
}

impl AddAssign for Totals {
    fn add_assign(&mut self, later: Self) {
        if let Some((first, last)) = later.times {
            widen(&mut self.times, first);
            widen(&mut self.times, last);
        }
        self.errors += later.errors;
        self.warnings += later.warnings;
        self.denied_hosts += later.denied_hosts;
        self.files += later.files;
        self.tools += later.tools;
        self.loops.dropped += later.loops.dropped;
        later.loops.loops.into_iter().for_each(|found| self.loops.push(found));
        self.git += later.git;
        self.usage += later.usage;
        self.lacks_session |= later.lacks_session;
        for (sum, more) in [
            (&mut self.masked, later.masked),
            (&mut self.unreadable, later.unreadable),
            (&mut self.not_understood, later.not_understood),
        ] {
            more.inspect(|more| Count::add(sum, more.count, more.seq));
        }
        self.withheld += later.withheld;
        later.gaps.into_iter().for_each(|gaps| self.add_gaps(gaps));
        self.has_skipped |= later.has_skipped;
    }
}
