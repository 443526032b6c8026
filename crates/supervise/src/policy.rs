//! Decides what follows an attempt. It does no I/O and reads no clock.

use std::time::Duration;

use jiff::Timestamp;
use tailspool_common::Backoff;

use crate::diagnosis::{FailureClass, Finding};
use crate::observer::{Breach, Limit};

const MAX_BACKOFF: Duration = Duration::from_secs(10 * 60);
/// A wait is longer than its nominal length by up to this share.
const JITTER: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub restarts: u32,
    pub restart_after_success: bool,
    /// The first wait; later ones double.
    pub backoff: Duration,
    /// The longest wait for a usage limit to reset.
    pub max_wait: Duration,
    /// Give up when this many attempts running fail alike; 0 for never.
    pub max_repeats: u32,
}

/// What an attempt came to.
pub(crate) enum Ending {
    Succeeded,
    /// It exited 0, but `--done-when` says that work is left.
    Unfinished,
    Known(Finding),
    Unknown(Failure),
    PastLimit(Breach),
}

/// What two failures without a signature must share to be the same.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Failure {
    pub status: i32,
    pub last_words: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    /// There is nothing to add to the attempt's own exit.
    End,
    Restart(Duration),
    GiveUp(Cause),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Fatal,
    Repeated,
    Quota,
    Budget,
    Limit(Limit),
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Cause::Fatal => "fatal",
            Cause::Repeated => "repeated",
            Cause::Quota => "quota",
            Cause::Budget => "budget",
            Cause::Limit(limit) => limit.name(),
        }
    }
}

impl Ending {
    pub fn finding(&self) -> Option<&Finding> {
        match self {
            Ending::Known(finding) => Some(finding),
            _ => None,
        }
    }

    pub fn limit(&self) -> Option<Limit> {
        match self {
            Ending::PastLimit(breach) => Some(breach.limit),
            _ => None,
        }
    }

    /// Whether no other attempt may follow, whatever the policy.
    pub fn is_final(&self) -> bool {
        let is_spent = self.limit().is_some_and(|limit| limit != Limit::Loop);
        is_spent || self.is(FailureClass::Fatal)
    }

    pub fn is(&self, class: FailureClass) -> bool {
        self.finding().is_some_and(|finding| finding.class == class)
    }
}

/// The policy, and what it remembers of the attempts so far.
pub(crate) struct Judge {
    policy: Policy,
    restarts_used: u32,
    backoff: Backoff,
    streak: Option<(Failure, u32)>,
}

impl Judge {
    pub fn new(policy: Policy) -> Judge {
        // The ceiling leaves room for jitter, which a fleet needs most when all of it is waiting.
        let ceiling = MAX_BACKOFF.div_f64(1.0 + JITTER).max(policy.backoff);
        let backoff = Backoff::new(policy.backoff, ceiling).with_jitter(1.0, 1.0 + JITTER);
        Judge { policy, restarts_used: 0, backoff, streak: None }
    }

    pub fn decide(&mut self, ending: &Ending, lasted: Duration, now: Timestamp) -> Decision {
        let repeats = self.count_repeats(ending);
        let spent = self.restarts_used >= self.policy.restarts;
        let resets_at = ending.finding().and_then(|finding| finding.resets_at);
        let until_reset = resets_at.and_then(|at| at.duration_since(now).try_into().ok());
        let until_reset: Duration = until_reset.unwrap_or_default();
        let is_repeated = (1..=repeats).contains(&self.policy.max_repeats);
        match ending {
            Ending::PastLimit(breach) if ending.is_final() || spent || is_repeated => {
                Decision::GiveUp(Cause::Limit(breach.limit))
            }
            Ending::Succeeded if spent || !self.policy.restart_after_success => Decision::End,
            _ if ending.is(FailureClass::Fatal) => Decision::GiveUp(Cause::Fatal),
            _ if ending.is(FailureClass::Quota)
                && (spent || until_reset > self.policy.max_wait) =>
            {
                Decision::GiveUp(Cause::Quota)
            }
            // A plain run of a command that fails has given up on nothing.
            Ending::Known(_) | Ending::Unknown(_) if self.policy.restarts == 0 => Decision::End,
            _ if spent => Decision::GiveUp(Cause::Budget),
            _ if is_repeated => Decision::GiveUp(Cause::Repeated),
            _ => {
                self.restarts_used += 1;
                Decision::Restart(self.next_backoff(lasted).max(until_reset))
            }
        }
    }

    fn count_repeats(&mut self, ending: &Ending) -> u32 {
        let earlier = self.streak.take();
        let failure = match ending {
            Ending::Unknown(failure) => failure.clone(),
            // No other failure has that status, so only loops are alike.
            Ending::PastLimit(_) => Failure { status: 0, last_words: Vec::new() },
            _ => return 0,
        };
        let before = earlier.filter(|(last, _)| *last == failure).map_or(0, |(_, count)| count);
        self.streak.insert((failure, before.saturating_add(1))).1
    }

    fn next_backoff(&mut self, attempt_lasted: Duration) -> Duration {
        if attempt_lasted >= MAX_BACKOFF {
            self.backoff.reset();
        }
        self.backoff.next_delay()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(backoff: Duration) -> Judge {
        let max_wait = Duration::ZERO;
        Judge::new(Policy {
            restarts: 99,
            restart_after_success: false,
            backoff,
            max_wait,
            max_repeats: 3,
        })
    }

    #[test]
    fn waits_double_with_jitter_up_to_ten_minutes_and_start_over_after_a_long_attempt() {
        let mut judge = judge(Duration::from_secs(5));
        let waits: Vec<_> =
            (0..50).map(|_| judge.next_backoff(Duration::ZERO).as_secs_f64()).collect();
        for (wait, nominal) in waits.iter().zip([5.0, 10.0, 20.0, 40.0, 80.0, 160.0, 320.0, 480.0])
        {
            assert!((nominal..=nominal * 1.25).contains(wait), "{wait} for {nominal}");
        }
        assert!(waits[8..].iter().all(|wait| (480.0..=600.0).contains(wait)));
        assert!(waits[8..].iter().any(|wait| *wait != waits[8]));
        assert!(judge.next_backoff(MAX_BACKOFF) < Duration::from_secs(7));
    }

    #[test]
    fn the_longest_backoff_does_not_overflow() {
        assert_eq!(judge(Duration::MAX).next_backoff(Duration::ZERO), Duration::MAX);
    }

    #[test]
    fn only_an_unbroken_run_of_one_failure_is_repeated() {
        let failure = |status| Ending::Unknown(Failure { status, last_words: vec!["no".into()] });
        let mut judge = judge(Duration::ZERO);
        let mut decide = |ending| judge.decide(&ending, Duration::ZERO, Timestamp::UNIX_EPOCH);
        for ending in [failure(1), failure(1), failure(2), failure(2), Ending::Unfinished] {
            assert_eq!(decide(ending), Decision::Restart(Duration::ZERO));
        }
        assert_eq!(decide(failure(2)), Decision::Restart(Duration::ZERO));
        assert_eq!(decide(failure(2)), Decision::Restart(Duration::ZERO));
        assert_eq!(decide(failure(2)), Decision::GiveUp(Cause::Repeated));
    }
}
