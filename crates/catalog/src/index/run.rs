//! Folds one run into its entry, twice over: as it is, and as those see it who may not see content.

use std::borrow::Cow;

use tailspool_analysis::{Failed, Prices, RunState, StreamEnd, Summary};
use tailspool_common::{key_of, shorten};
use tailspool_journal::{Loss, Micros, Record};
use tailspool_parse::content::ContentRule;
use tailspool_query::{SequencedRecord, without_arguments};

use super::chunks::Chunker;
use super::failure_log::{Failure, FailureLog};
use crate::entry::{Blob, Details, Failures, RunEntry, is_failure, spanning};
use crate::paths::normalized;
use crate::{FailureKind, Run, Spent};

const MAX_PROMPT_BYTES: usize = 300;

pub(super) struct RunFold {
    pub first_seq: u64,
    rule: ContentRule,
    all: View,
    public: View,
    chunker: Chunker,
    content_records: u64,
    last_time: Micros,
}

struct View {
    state: RunState,
    failures: FailureLog,
}

/// Where a run ends, for now.
pub(super) struct RunEnd<'a> {
    pub next_seq: u64,
    pub stream: StreamEnd,
    pub unstored: &'a [Loss],
    /// For a run with no record left.
    pub time: Micros,
}

impl RunFold {
    pub fn new(first_seq: u64, rule: ContentRule, prices: &Prices, chunker: Chunker) -> Self {
        let view =
            || View { state: RunState::itemizing(prices.clone()), failures: FailureLog::default() };
        Self {
            first_seq,
            rule,
            all: view(),
            public: view(),
            chunker,
            content_records: 0,
            last_time: 0,
        }
    }

    /// `hear` gets each failure, and whether it is for those who see content or for the others.
    #[inline]
    pub fn push(&mut self, entry: &SequencedRecord<'_>, mut hear: impl FnMut(Failure<'_>, bool)) {
        let Self { all, public, .. } = self;
        let time = entry.record.time;
        all.state.push(entry);
        all.state.drain_failures(|failed, written| {
            let failure = failure_of(&failed, written.unwrap_or(time));
            if let Some(tool) = failure.tool {
                let text = &format!("{tool} failed");
                let unquoted = Failure { likeness: key_of(tool), text, ..failure };
                hear(unquoted, false);
                public.failures.add(unquoted);
            }
            hear(failure, true);
            all.failures.add(failure);
        });
        self.last_time = time;
        if self.rule.covers(&entry.record) {
            self.content_records += 1;
            return self.chunker.push(entry, None);
        }
        let detail = without_arguments(&entry.record);
        let record = Record { detail: detail.as_ref().or(entry.record.detail), ..entry.record };
        let shown = SequencedRecord { record, ..*entry };
        public.state.push(&shown);
        public.state.drain_failures(|failed, _| {
            if failed.tool.is_none() {
                let failure = failure_of(&failed, time);
                hear(failure, false);
                public.failures.add(failure);
            }
        });
        self.chunker.push(entry, Some(&shown));
    }

    /// As [`Self::push`], for the failures that are still open.
    pub fn hear_open(&self, mut hear: impl FnMut(Failure<'_>, bool)) {
        for (view, sees_content) in [(&self.all, true), (&self.public, false)] {
            for open in view.state.open_failures() {
                hear(failure_of(&open, self.last_time), sees_content);
            }
        }
    }

    pub fn push_gap(&mut self, seq: u64, loss: Loss) {
        self.all.state.push_gap(seq, loss);
    }

    /// About what it takes in memory.
    pub fn size(&self) -> usize {
        let remembered = (self.content_records as usize).min(100_000) * 100;
        32 * 1024 + remembered + self.all.failures.groups.len() * 1024 + self.chunker.size()
    }

    /// The entry, and the models that were priced. None if there is nothing to tell of.
    pub fn entry(&self, end: &RunEnd<'_>) -> Option<(RunEntry, Vec<String>)> {
        let mut state = Cow::Borrowed(&self.all.state);
        end.unstored.iter().for_each(|&loss| state.to_mut().push_gap(end.next_seq, loss));
        let summary = state.unabridged_summary(end.stream);
        let has_gaps = !summary.gaps.is_empty();
        let times = state.times().or(has_gaps.then_some((end.time, end.time)))?;
        let public = self.public.state.unabridged_summary(end.stream);
        let last_seq = end.next_seq - 1;
        let failures = |view: &View, told| self.failures(view, &summary, told, (last_seq, times.1));
        let repo = summary.git.as_ref().and_then(|git| git.repo.clone()).or(summary.cwd.clone());
        let run =
            Run { first_seq: self.first_seq, last_seq, repo: repo.clone(), ..run_of(&summary) };
        let details = Details {
            run: serde_json::to_string(&run).unwrap_or_default(),
            repo,
            models: summary.models.iter().map(|model| model.name.clone()).collect(),
            files: changed_files(&summary),
            failures: failures(&self.all, &summary),
            public_failures: failures(&self.public, &public),
            public_cause: run.cause.and(cause_of(&public)),
            program: public.command.as_deref().and_then(|it| it.rsplit('/').next()).map(Into::into),
        };

        let (chunks, expenses) = (self.chunker.chunks(), state.expenses());
        let sightings = details.failures.iter().flat_map(|group| &group.sightings);
        let spans = (chunks.iter().map(|chunk| chunk.times))
            .chain(expenses.turns.iter().map(|turn| (turn.start, turn.end)))
            .chain(sightings.map(|sighting| sighting.times));
        let entry = RunEntry {
            first_seq: self.first_seq,
            last_seq,
            times,
            span: spans.fold(times, spanning),
            is_run: summary.attempts.is_some()
                || summary.agent.is_some()
                || !expenses.turns.is_empty(),
            is_supervised: summary.command.is_some(),
            outcome: summary.outcome,
            agent: summary.agent,
            has_gaps,
            content_records: self.content_records,
            details: Blob::of(&details),
            expenses: Blob::of(&expenses),
            chunks,
        };
        Some((entry, expenses.models.into_iter().map(|model| model.name).collect()))
    }

    /// `told` is the view's own summary.
    fn failures(
        &self,
        view: &View,
        summary: &Summary,
        told: &Summary,
        (last_seq, time): (u64, Micros),
    ) -> Vec<Failures> {
        let mut log = view.failures.clone();
        for open in view.state.open_failures() {
            log.add(failure_of(&open, self.last_time));
        }
        if is_failure(summary.outcome.as_deref()) {
            let diagnosis = told.diagnosis.as_ref();
            let text = &cause_of(told).unwrap_or_else(|| describe_end(summary));
            let ending = summary.endings.first().filter(|_| summary.exit_code.is_some());
            let seq = diagnosis.map(|it| it.seq).or(ending.map(|it| it.seq)).unwrap_or(last_seq);
            let likeness = key_of(text);
            log.add(Failure { kind: FailureKind::Cause, tool: None, likeness, text, seq, time });
        }
        // A guard's report of a call that the agent reports too has been left out of the summary.
        let counts =
            |name: &String| summary.tools.iter().any(|it| it.name == *name && it.failed > 0);
        log.groups.into_values().filter(|group| group.tool.as_ref().is_none_or(counts)).collect()
    }
}

fn failure_of(failed: &Failed, time: Micros) -> Failure<'_> {
    let Failed { tool, text, kind: likeness, seq, .. } = failed;
    let time = failed.time.unwrap_or(time);
    let kind = if tool.is_some() { FailureKind::Tool } else { FailureKind::Error };
    Failure { kind, tool: tool.as_deref(), likeness: *likeness, text, seq: *seq, time }
}

/// A signature, such as `invalid_api_key`, says more than its class.
fn cause_of(summary: &Summary) -> Option<String> {
    let diagnosis = summary.diagnosis.clone()?;
    diagnosis.signature.or(Some(diagnosis.cause))
}

/// For a run that failed of no known cause.
fn describe_end(summary: &Summary) -> String {
    match (summary.outcome.as_deref(), summary.exit_code) {
        (Some("failed"), Some(code @ 1..)) => format!("exit status {code}"),
        (outcome, _) => outcome.unwrap_or_default().replace('_', " "),
    }
}

fn run_of(summary: &Summary) -> Run {
    let mut prompt = summary.prompt.clone();
    prompt.iter_mut().for_each(|prompt| shorten(&mut prompt.text, MAX_PROMPT_BYTES));
    Run {
        started: summary.started.clone(),
        duration_ms: summary.duration_ms,
        outcome: summary.outcome.clone(),
        cause: cause_of(summary),
        exit_code: summary.exit_code,
        attempts: summary.attempts,
        agent: summary.agent.clone(),
        command: summary.command.clone(),
        prompt,
        branch: summary.git.as_ref().and_then(|git| git.branch.clone()),
        tool_calls: summary.tool_calls,
        failed_tool_calls: summary.failed_tool_calls,
        spent: Spent {
            input_tokens: summary.input_tokens,
            output_tokens: summary.output_tokens,
            cache_read_tokens: summary.cache_read_tokens,
            cache_write_tokens: summary.cache_write_tokens,
            cost_usd: summary.cost_usd,
            cost_estimated: summary.cost_estimated,
            unpriced_models: summary.unpriced_models.clone(),
        },
        partial: summary.partial,
        partial_reasons: summary.partial_reasons.clone(),
        ..Run::default()
    }
}

fn changed_files(summary: &Summary) -> Vec<String> {
    let repo = summary.git.as_ref().and_then(|git| git.repo.as_deref());
    let edited = summary.files.iter().map(|file| normalized(summary.cwd.as_deref(), &file.path));
    let changes = summary.git.iter().flat_map(|git| &git.changes);
    let changed = changes.flat_map(|change| change.from.iter().chain([&change.path]));
    let mut files = Vec::from_iter(edited.chain(changed.map(|path| normalized(repo, path))));
    files.sort();
    files.dedup();
    files
}
