//! The streams that globs and labels stand for. A follower looks for new ones from time to time.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use tailspool_journal::StreamName;
use tailspool_query::Error;
use tailspool_streams::Streams;

use crate::choosing::Choice;
use crate::output::notice;

const MIN_INTERVAL: Duration = Duration::from_secs(1);
/// A look at a large store is slow, so looks take at most this part of the time.
const DUTY_DIVISOR: u32 = 20;

pub struct Matching<'a> {
    choice: &'a Choice<'a>,
    streams: &'a dyn Streams,
    next_look: Instant,
    /// Each is said once.
    failures: BTreeSet<String>,
}

impl<'a> Matching<'a> {
    pub fn new(choice: &'a Choice<'a>, streams: &'a dyn Streams) -> Self {
        Self { choice, streams, next_look: Instant::now(), failures: BTreeSet::new() }
    }

    /// Without labels, a stream that is named counts even if it is not there, so that its absence is told.
    pub fn names(&mut self) -> Result<Vec<StreamName>> {
        let started = Instant::now();
        let statuses = self.choice.user_statuses(self.streams);
        self.next_look = Instant::now() + MIN_INTERVAL.max(started.elapsed() * DUTY_DIVISOR);
        let named = self.choice.names().filter(|_| self.choice.labels.is_empty());
        let mut names = Vec::from_iter(named.cloned());
        for status in statuses? {
            match status {
                Ok(status) => names.push(status.name.parse()?),
                Err(error) if self.failures.insert(error.to_string()) => notice(error),
                Err(_) => {}
            }
        }
        Ok(names)
    }

    /// None unless a look is due. A follower outlasts a server that is down.
    pub fn names_if_due(&mut self) -> Result<Vec<StreamName>> {
        if !self.time_left().is_zero() {
            return Ok(Vec::new());
        }
        match self.names() {
            Err(error) if matches!(error.downcast_ref(), Some(Error::Remote(_))) => Ok(Vec::new()),
            names => names,
        }
    }

    pub fn time_left(&self) -> Duration {
        self.next_look.saturating_duration_since(Instant::now())
    }

    pub fn has_failed(&self) -> bool {
        !self.failures.is_empty()
    }
}
