//! How the agent's latest turn stands: its final result, a wait that it has announced, and its quota.
//!
//! A session's file may be behind what the agent prints, so it takes back nothing that was printed.

use std::time::Duration;

use tailspool_journal::Micros;
use tailspool_parse::agents::{Channel, Part, Quota, Reading, TurnResult};

use crate::usage::Origin;

/// Something that an agent has said, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Said<T> {
    pub what: T,
    pub seq: u64,
    pub recorded: Micros,
}

#[derive(Clone, Default)]
pub struct Turn {
    /// Unless more work has followed it.
    pub result: Option<Said<TurnResult>>,
    /// A subagent in the background has made a call since that result.
    pub has_busy_subagent: bool,
    /// When the usage limit that refused it resets, if that is known.
    pub exhausted: Option<Said<Option<Micros>>>,
    pub wait: Option<Said<Duration>>,
    /// The session that is printed.
    printed: Option<u64>,
    /// Of the result, by the agent's clock: a subagent's file may be behind too.
    result_time: Micros,
}

impl Turn {
    /// `sleep` is that of the commands in the line.
    pub(crate) fn take(
        &mut self,
        origin: Origin,
        recorded: Micros,
        reading: &Reading<'_>,
        sleep: Duration,
    ) {
        fn said<T>(what: T, origin: Origin, recorded: Micros) -> Said<T> {
            Said { what, seq: origin.seq, recorded }
        }
        let has = |is_so: fn(&Part<'_>) -> bool| reading.parts.iter().any(is_so);
        match reading.wait.or(Some(sleep).filter(|sleep| !sleep.is_zero())) {
            Some(wait) => self.wait = Some(said(wait, origin, recorded)),
            None if has(|part| part.is_work() || matches!(part, Part::ToolResult { .. })) => {
                self.wait = None
            }
            None => {}
        }
        match reading.quota {
            Some(Quota::Exhausted { resets_at }) => {
                self.exhausted = Some(said(resets_at, origin, recorded))
            }
            Some(Quota::Available) => self.exhausted = None,
            None => {}
        }
        if reading.channel == Channel::Stdout {
            self.printed = Some(origin.session);
        } else if self.printed == Some(origin.session) {
            return;
        }
        if reading.subagent {
            self.has_busy_subagent |= origin.time >= self.result_time
                && has(|part| matches!(part, Part::ToolCall { .. }));
            return;
        }
        if reading.is_at_work
            || has(|part| {
                part.is_work() || matches!(part, Part::Session { .. } | Part::Prompt { .. })
            })
        {
            self.result = None;
        }
        if let Some(result) = &reading.result {
            self.result = Some(said(result.clone(), origin, recorded));
            self.result_time = origin.time;
            self.has_busy_subagent = false;
            self.wait = None;
        }
        let has_succeeded = reading.result == Some(TurnResult::Success);
        if has_succeeded || has(|part| matches!(part, Part::ToolCall { .. })) {
            self.exhausted.take_if(|said| said.seq < origin.seq || has_succeeded);
        }
    }

    pub(crate) fn has_failed(&self) -> Option<bool> {
        self.result.as_ref().map(|result| result.what != TurnResult::Success)
    }
}
