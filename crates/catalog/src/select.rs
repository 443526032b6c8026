//! Which runs a question is about, what the asker may see of them, and what could not be looked at.

use std::cmp::Reverse;

use serde::de::DeserializeOwned;
use tailspool_analysis::Expenses;
use tailspool_journal::{
    Labels, Micros, Reach, Removal, Store, StreamName, is_tool_result, run_of,
};

use crate::cursor::RunKey;
use crate::entry::{Blob, Chunk, Details, Failures, RunEntry};
use crate::index::recount::keep_in_time;
use crate::paths::{may_be_same, normalized};
use crate::survey::{Stream, Survey};
use crate::{Asker, Coverage, Run, RunFilter};

/// All that an answer is drawn from.
pub(crate) struct Scope<'a> {
    pub store: &'a dyn Store,
    pub asker: &'a Asker<'a>,
    pub filter: &'a RunFilter,
    pub survey: &'a Survey,
}

#[derive(Clone, Copy)]
pub(crate) struct RunRef<'a> {
    pub stream: &'a Stream,
    pub run: &'a RunEntry,
}

impl<'a> Scope<'a> {
    /// Newest first, those that are `wanted` and pass every test but that of time.
    pub fn runs(&self, wanted: impl Fn(&RunRef<'a>) -> bool) -> Vec<RunRef<'a>> {
        let named = self.named();
        let streams = self.survey.streams.iter().filter(|it| named.holds_name(&it.name));
        let streams = streams.filter(|stream| self.filter.holds_labels(&stream.entry.labels));
        let all = streams
            .flat_map(|stream| stream.entry.runs.iter().map(move |run| RunRef { stream, run }));
        let files = self.filter.file.iter().chain(&self.filter.file_aliases);
        let files = Vec::from_iter(files.map(|path| normalized(None, path)));
        let passes = |run: &RunRef<'a>| {
            wanted(run) && self.passes(run.run) && self.passes_details(run, &files)
        };
        let mut runs = Vec::from_iter(all.filter(passes));
        runs.sort_unstable_by_key(RunRef::key);
        runs
    }

    /// For a tool result, the run that was going on when it was made, if the question reaches its stream.
    pub fn maker_of(&self, result: &Stream) -> Option<RunRef<'a>> {
        let stream = self.stream(&run_of(&result.name, &result.entry.labels)?)?;
        let made = result.entry.runs.first()?.times.0;
        let runs = &stream.entry.runs;
        let run = runs.iter().rfind(|run| run.times.0 <= made).or(runs.first())?;
        (!is_tool_result(&stream.entry.labels)).then_some(RunRef { stream, run })
    }

    pub fn coverage<'b>(&self, runs: impl Iterator<Item = &'b RunEntry>) -> Coverage {
        let removals = self.store.all_removals().unwrap_or_default();
        let named = self.named();
        let is_missed = |removal: &&Removal| {
            let Removal { name, labels, time, stream, .. } = removal;
            let current = self.stream(name).map(|stream| stream.entry.source.identity());
            // Its records may be of any earlier time, if they were collected.
            let last = stream.as_ref().map_or(*time, |stream| stream.updated);
            self.asker.reach.holds(name, labels)
                && named.holds_name(name)
                && self.filter.holds_labels(labels)
                && self.filter.overlaps((Micros::MIN, last))
                && !(name.is_reserved() || removal.with_run)
                && (current.is_none() || current != removal.identity())
        };
        let mut coverage = Coverage {
            removed_streams: removals.iter().filter(is_missed).count() as u64,
            unreadable_streams: self.survey.unreadable,
            unread_streams: self.survey.unread,
            ..Coverage::default()
        };
        for run in runs {
            coverage.runs += 1;
            coverage.runs_with_gaps += u64::from(run.has_gaps);
        }
        coverage
    }

    pub fn withheld<'b>(&self, runs: impl Iterator<Item = &'b RunEntry>) -> u64 {
        runs.filter(|_| !self.asker.sees_content).map(|run| run.content_records).sum()
    }

    pub fn shown(&self, run: &RunRef<'_>) -> Run {
        let details = run.details();
        let labels = run.stream.entry.labels.clone();
        let mut shown: Run = serde_json::from_str(&details.run).unwrap_or_default();
        shown.branch = shown.branch.or_else(|| labels.get("branch").cloned());
        shown.stream = run.stream.name.to_string();
        shown.labels = labels;
        if self.asker.sees_content {
            return shown;
        }
        Run {
            prompt: None,
            repo: None,
            branch: None,
            command: details.program,
            cause: details.public_cause,
            ..shown
        }
    }

    /// Of the groups that are `wanted`, those that were seen in the question's time, as they were then.
    pub fn failures(
        &self,
        run: &RunRef<'_>,
        details: Details,
        wanted: impl Fn(&Failures) -> bool,
    ) -> Vec<Failures> {
        let mut groups =
            if self.asker.sees_content { details.failures } else { details.public_failures };
        groups.retain(wanted);
        keep_in_time(self, run, &mut groups);
        groups.retain(|group| !group.sightings.is_empty());
        groups
    }

    fn stream(&self, name: &StreamName) -> Option<&'a Stream> {
        let streams = &self.survey.streams;
        streams.binary_search_by(|stream| stream.name.cmp(name)).ok().map(|at| &streams[at])
    }

    fn named(&self) -> Reach {
        Reach { globs: self.filter.streams.clone(), selector: Labels::new() }
    }

    fn passes(&self, run: &RunEntry) -> bool {
        let is_among = |wanted: &[String], value: &Option<String>| {
            wanted.is_empty() || value.as_ref().is_some_and(|value| wanted.contains(value))
        };
        is_among(&self.filter.agents, &run.agent)
            && is_among(&self.filter.outcomes, &run.outcome)
            && (!self.filter.failed || run.has_failed())
    }

    fn passes_details(&self, run: &RunRef<'_>, files: &[String]) -> bool {
        let RunFilter { model, repo, failure, .. } = self.filter;
        if files.is_empty() && model.is_none() && repo.is_none() && failure.is_none() {
            return true;
        }
        let details = run.details();
        let is_changed = |file: &String| details.files.iter().any(|it| may_be_same(it, file));
        let is_its_repo = |wanted: &String| {
            let is_same =
                |own: &String| may_be_same(&normalized(None, own), &normalized(None, wanted));
            details.repo.as_ref().is_some_and(is_same)
        };
        let is_asked = |group: &Failures| Some(failure_id(group)) == *failure;
        (files.is_empty() || files.iter().any(is_changed))
            && model.as_ref().is_none_or(|model| details.models.contains(model))
            && repo.as_ref().is_none_or(is_its_repo)
            && (failure.is_none() || !self.failures(run, details, is_asked).is_empty())
    }
}

pub(crate) fn failure_id(group: &Failures) -> String {
    format!("{:016x}", group.id)
}

impl<'a> RunRef<'a> {
    pub fn key(&self) -> RunKey<'a> {
        let (started, first_seq) = (Reverse(self.run.times.0), Reverse(self.run.first_seq));
        RunKey { started, stream: self.stream.name.as_str(), first_seq }
    }

    pub fn is_tool_result(&self) -> bool {
        is_tool_result(&self.stream.entry.labels)
    }

    /// Whether it is a session that began before it was recorded, so that the agent's times count.
    pub fn is_backdated(&self) -> bool {
        let is_later = |chunk: &Chunk| chunk.times.0 > self.run.times.0;
        !self.is_tool_result() && self.run.chunks.first().is_some_and(is_later)
    }

    pub fn details(&self) -> Details {
        self.value(&self.run.details)
    }

    pub fn expenses(&self) -> Expenses {
        self.value(&self.run.expenses)
    }

    fn value<T: DeserializeOwned + Default>(&self, blob: &Blob) -> T {
        blob.value().unwrap_or_else(|| {
            self.stream.mark_outdated();
            T::default()
        })
    }
}
