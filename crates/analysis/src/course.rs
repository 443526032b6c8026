//! How a run went over time: what it had spent by when, and the limits that it was held to.
//!
//! Its figures are those of the [`RunState`] beside it, so its last point is the summary's total.

use serde::Serialize;
use tailspool_common::rfc3339;
use tailspool_journal::{Micros, Record};
use tailspool_parse::events::{RunLimits, SUPERVISOR};

use crate::RunState;
use crate::totals::widen;

const MAX_POINTS: usize = 400;

#[derive(Default)]
pub struct Course {
    /// All but the last lie equally many additions apart.
    pub spending: Vec<SpendingPoint>,
    pub limits: RunLimits,
    /// Of the earliest record and of the latest.
    pub times: Option<(Micros, Micros)>,
    additions: u64,
    /// How often every other point has been let go.
    halvings: u32,
}

/// What had been spent by a record.
#[derive(Serialize)]
pub struct SpendingPoint {
    pub seq: u64,
    /// By the agent's own clock, if it tells that.
    pub time: String,
    /// Cached ones included.
    pub tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Course {
    /// Takes a record that `state` has just taken.
    #[inline]
    pub fn push(&mut self, record: &Record<'_>, state: &RunState) {
        widen(&mut self.times, record.time);
        if !record.is_line() && record.source == SUPERVISOR {
            self.add_limits(RunLimits::of(record));
        }
        if let Some((seq, time)) = state.last_spent()
            && self.spending.last().is_none_or(|last| last.seq != seq)
        {
            let spent = state.spending(false);
            let cost_usd = state.usage().cost_usd();
            self.add_point(SpendingPoint {
                seq,
                time: rfc3339(time),
                tokens: spent.tokens,
                cost_usd,
            });
        }
    }

    /// Runs of earlier releases tell theirs only when they near one.
    fn add_limits(&mut self, told: RunLimits) {
        let known = &mut self.limits;
        known.max_cost = told.max_cost.or(known.max_cost);
        known.max_tokens = told.max_tokens.or(known.max_tokens);
        known.max_loops = told.max_loops.or(known.max_loops);
        known.timeout_ms = told.timeout_ms.or(known.timeout_ms);
        known.idle_timeout_ms = told.idle_timeout_ms.or(known.idle_timeout_ms);
    }

    fn add_point(&mut self, point: SpendingPoint) {
        if !self.additions.is_multiple_of(1 << self.halvings) {
            self.spending.pop();
        }
        self.spending.push(point);
        self.additions += 1;
        if self.additions == (MAX_POINTS as u64) << self.halvings {
            self.spending = self.spending.drain(..).skip(1).step_by(2).collect();
            self.halvings += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_evenly_spaced_points_and_its_last() {
        let mut course = Course::default();
        for seq in 1..=100_003 {
            course.add_point(SpendingPoint {
                seq,
                time: String::new(),
                tokens: seq,
                cost_usd: None,
            });
            assert!(course.spending.len() <= MAX_POINTS);
        }
        let expected = Vec::from_iter((256..=100_003).step_by(256).chain([100_003]));
        assert_eq!(Vec::from_iter(course.spending.iter().map(|point| point.seq)), expected);
    }
}
