//! Which runs a question is about.

use std::time::SystemTime;

use tailspool_catalog::{RunFilter, parse_outcome};

use crate::client::time::micros;
use crate::{Error, ErrorKind, Result};

const MAX_LIMIT: usize = 10_000;

/// Which runs to ask about. The default is all. A run must pass every test, and any one value of those
/// that say "or".
#[derive(Clone, Debug)]
#[must_use]
pub struct RunQuery {
    /// Without its globs, which are parsed when it is used.
    filter: RunFilter,
    globs: Vec<String>,
    pub(super) zone: Option<String>,
    pub(super) cursor: Option<String>,
    pub(super) limit: usize,
}

impl Default for RunQuery {
    fn default() -> Self {
        Self {
            filter: RunFilter::default(),
            globs: Vec::new(),
            zone: None,
            cursor: None,
            limit: 500,
        }
    }
}

impl RunQuery {
    /// All runs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only streams that match this glob of `*` and `?`, or another that is given so.
    pub fn stream(mut self, glob: &str) -> Self {
        self.globs.push(glob.into());
        self
    }

    /// Only streams with this label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.filter.labels.push((key.into(), value.into()));
        self
    }

    /// Only from this time on.
    pub fn since(mut self, time: SystemTime) -> Self {
        self.filter.since = Some(micros(time));
        self
    }

    /// Only before this time.
    pub fn until(mut self, time: SystemTime) -> Self {
        self.filter.until = Some(micros(time));
        self
    }

    /// Only runs of this agent, or of another that is named so.
    pub fn agent(mut self, name: &str) -> Self {
        self.filter.agents.push(name.into());
        self
    }

    /// Only runs with this [outcome](crate::Run::outcome), or another that is given so.
    pub fn outcome(mut self, outcome: &str) -> Self {
        self.filter.outcomes.push(outcome.into());
        self
    }

    /// Only runs that failed, timed out, gave up or were interrupted.
    pub fn failed(mut self) -> Self {
        self.filter.failed = true;
        self
    }

    /// Only runs that changed this file: an absolute path, or the last parts of one.
    pub fn file(mut self, path: &str) -> Self {
        self.filter.file = Some(path.into());
        self
    }

    /// Only runs that used this model.
    pub fn model(mut self, name: &str) -> Self {
        self.filter.model = Some(name.into());
        self
    }

    /// Only runs in this repository.
    pub fn repo(mut self, repo: &str) -> Self {
        self.filter.repo = Some(repo.into());
        self
    }

    /// Only runs with a failure of the group that has this [`id`](crate::FailureGroup::id).
    pub fn failure(mut self, id: &str) -> Self {
        self.filter.failure = Some(id.into());
        self
    }

    /// The zone in which the days of usage begin, such as `Europe/Berlin`. By default, this machine's.
    pub fn time_zone(self, zone: &str) -> Self {
        Self { zone: Some(zone.into()), ..self }
    }

    /// Goes on after a page of the same question.
    pub fn cursor(self, cursor: &str) -> Self {
        Self { cursor: Some(cursor.into()), ..self }
    }

    /// The most items in a page: 500 by default, and up to 10,000.
    pub fn limit(self, items: usize) -> Self {
        Self { limit: items, ..self }
    }

    pub(super) fn checked(&self) -> Result<RunFilter> {
        let invalid = |why: String| Error::new(ErrorKind::InvalidInput, why);
        if !(1..=MAX_LIMIT).contains(&self.limit) {
            return Err(invalid(format!("limit is {}; give 1 to {MAX_LIMIT}", self.limit)));
        }
        let streams = self.globs.iter().map(|glob| glob.parse().map_err(invalid));
        let outcomes = self.filter.outcomes.iter().map(|it| parse_outcome(it).map_err(invalid));
        Ok(RunFilter {
            streams: streams.collect::<Result<_>>()?,
            outcomes: outcomes.collect::<Result<_>>()?,
            ..self.filter.clone()
        })
    }
}
