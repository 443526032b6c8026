//! The supervisor's one input about what an agent does: whether to end an attempt, and why.
//!
//! The supervisor sees only processes and pipes. An [`Observer`] reads the run's records.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tailspool_parse::agents::TurnResult;
use tailspool_parse::events::{Diagnosis, RunLimits};

pub trait Observer {
    /// Those that it holds the run to.
    fn limits(&self) -> RunLimits;

    /// Becomes readable when there is a [`Breach`].
    fn alarm(&self) -> BorrowedFd<'_>;

    /// What is known of an attempt so far. It does not wait, and silences the alarm.
    fn observe(&self, attempt: u32) -> Observation;

    /// Waits, for a bounded time, until all records so far are read.
    fn catch_up(&self);

    /// The same, once an attempt has ended.
    fn end_attempt(&self);

    /// `limit` is the one that ended the attempt.
    fn restarting(
        &self,
        attempt: u32,
        text: &str,
        diagnosis: &Diagnosis,
        limit: Option<Limit>,
        delay: Duration,
    );
}

#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub breach: Option<Breach>,
    /// Of the latest record or, in the future, the end of a wait that the agent has announced.
    pub active_until: Option<Instant>,
    /// The agent's final result and its record, unless the command has gone on since.
    pub result: Option<(TurnResult, u64)>,
    /// The record that says that the quota is used up, and until when.
    pub exhausted: Option<(u64, Option<Timestamp>)>,
}

/// A limit that the run has passed.
#[derive(Clone, Debug)]
pub struct Breach {
    pub limit: Limit,
    /// Such as `$5.12 is past --max-cost $5.00`.
    pub text: String,
    pub figures: Diagnosis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Cost,
    Tokens,
    Loop,
}

impl Limit {
    pub fn name(self) -> &'static str {
        match self {
            Limit::Cost => "cost",
            Limit::Tokens => "tokens",
            Limit::Loop => "loop",
        }
    }
}
