//! Attempts and their ends, from the supervisor's events or else a container's.

use std::collections::{BTreeSet, VecDeque};

use tailspool_journal::{Micros, Record, StreamState};
use tailspool_parse::events::{self, Event, Exited, SUPERVISOR, Started, Subject};
use tailspool_parse::terminal::one_line;

use crate::StreamEnd;
use crate::quote::{brief, readable};
use crate::summary::{Diagnosis, Ending, MAX_ITEMS, Summary};

const MAX_CONTAINERS: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Attempts {
    /// How many starts have been seen, and the times of the last two.
    starts: u64,
    start_times: [Micros; 2],
    is_supervised: bool,
    attempts: u64,
    command: Option<String>,
    /// Those that have started, or are about to again, and have not ended.
    unended: BTreeSet<String>,
    outcome: Option<&'static str>,
    exit_code: Option<i32>,
    endings: VecDeque<Ending>,
    forgotten_endings: u64,
    diagnosis: Option<Diagnosis>,
    /// Of the runs that were added before this one.
    earlier_attempts: u64,
}

impl Attempts {
    /// Tells the attempts apart. A transcript's line can be recorded after the next attempt has
    /// started, so its own time decides.
    pub fn attempt_at(&self, written: Option<Micros>) -> u64 {
        let [before, latest] = self.start_times;
        let is_late = self.starts > 1 && written.is_some_and(|it| (before..latest).contains(&it));
        self.starts - u64::from(is_late)
    }

    /// False if the event is none of its business.
    pub fn take(&mut self, seq: u64, event: Option<Event>, record: &Record<'_>) -> bool {
        if record.source == SUPERVISOR {
            if !std::mem::replace(&mut self.is_supervised, true) {
                self.unended.clear();
            }
            let attempt = Subject::of(record).attempt.unwrap_or(1);
            self.attempts = self.attempts.max(attempt);
            return event.is_some_and(|event| self.take_supervisors(seq, event, attempt, record));
        }
        let attempt_after = |restarts: Option<u64>| restarts.map(|count| count.saturating_add(1));
        let attempt = match event.filter(|_| !self.is_supervised) {
            Some(Event::Started(start)) if start.restarts.is_some() || start.image.is_some() => {
                self.start(record);
                attempt_after(start.restarts)
            }
            Some(Event::Exited(exit)) if exit.restarts.is_some() || exit.code.is_some() => {
                let attempt = attempt_after(exit.restarts);
                self.end(seq, attempt.unwrap_or(self.attempts.max(1)), exit, record);
                attempt
            }
            Some(Event::PodSucceeded(_)) => {
                self.conclude("succeeded");
                None
            }
            Some(Event::PodFailed(why)) => {
                self.conclude("failed");
                self.diagnose(seq, why, record);
                None
            }
            Some(Event::PodDeleted) if !self.unended.is_empty() => {
                self.conclude("stopped");
                None
            }
            _ => return false,
        };
        self.attempts = self.attempts.max(attempt.unwrap_or(1));
        true
    }

    pub fn latest(&self) -> u64 {
        self.attempts
    }

    pub fn has_started(&self) -> bool {
        self.starts > 0
    }

    /// When the latest attempt started.
    pub fn started(&self) -> Option<Micros> {
        self.has_started().then_some(self.start_times[1])
    }

    pub fn add_earlier(&mut self, earlier: &Self) {
        self.earlier_attempts += earlier.earlier_attempts + earlier.attempts;
        self.forgotten_endings += earlier.forgotten_endings;
        self.endings.extend(earlier.endings.iter().cloned());
        self.forget_oldest_endings();
    }

    fn take_supervisors(
        &mut self,
        seq: u64,
        event: Event,
        attempt: u64,
        record: &Record<'_>,
    ) -> bool {
        match event {
            Event::Started(start) => {
                self.start(record);
                self.command.get_or_insert_with(|| command(start));
            }
            Event::Exited(exit) => self.end(seq, attempt, exit, record),
            Event::Checked(Exited { done: Some(true), .. }) => {
                self.conclude("succeeded");
                self.exit_code = Some(0);
            }
            Event::Checked(_) => self.conclude("failed"),
            Event::Restarting(why) => {
                self.unended.insert(SUPERVISOR.into());
                self.diagnose(seq, why, record);
                if let Some(ending) = self.endings.front_mut().filter(|it| it.attempt == attempt) {
                    ending.text = readable(record.text);
                }
            }
            Event::GaveUp(why) => {
                self.conclude("gave_up");
                self.exit_code = why.exit_code.or(self.unstated_exit_code(1));
                self.diagnose(seq, why, record);
            }
            Event::Stopped(stop) => {
                self.conclude("stopped");
                let after_success = if stop.signal.is_none() { 143 } else { 0 };
                self.exit_code = stop.exit_code.or(self.unstated_exit_code(after_success));
            }
            _ => return false,
        }
        true
    }

    /// For a stored `gave_up` or `stopped` from before these had `exit_code`. Such a run exited as
    /// its last attempt did, or with `after_success` if that exited 0.
    fn unstated_exit_code(&self, after_success: i32) -> Option<i32> {
        self.exit_code.map(|code| if code == 0 { after_success } else { code })
    }

    fn start(&mut self, record: &Record<'_>) {
        self.starts += 1;
        self.start_times = [self.start_times[1], record.time];
        if self.unended.len() < MAX_CONTAINERS {
            self.unended.insert(record.source.into());
        }
    }

    fn end(&mut self, seq: u64, attempt: u64, exit: Exited, record: &Record<'_>) {
        self.unended.remove(record.source);
        self.exit_code = exit.status();
        let timed_out = exit.timeout.is_some() && self.exit_code != Some(0);
        self.outcome =
            self.exit_code.map(|code| if timed_out { "timed_out" } else { of_code(code) });
        let mut text = readable(record.text);
        if record.source != SUPERVISOR {
            text = one_line(&format!("{}: {text}", record.source));
        }
        self.endings.push_front(Ending { attempt, text, duration_ms: exit.duration_ms, seq });
        self.forget_oldest_endings();
        self.diagnose(seq, events::Diagnosis { cause: exit.cause, ..Default::default() }, record);
    }

    fn forget_oldest_endings(&mut self) {
        self.forgotten_endings += self.endings.len().saturating_sub(MAX_ITEMS) as u64;
        self.endings.truncate(MAX_ITEMS);
    }

    fn conclude(&mut self, outcome: &'static str) {
        self.unended.clear();
        self.outcome = Some(outcome);
    }

    fn diagnose(&mut self, seq: u64, why: events::Diagnosis, record: &Record<'_>) {
        let Some(cause) = why.cause else { return };
        self.diagnosis = Some(Diagnosis {
            cause: brief(&cause, 100),
            signature: why.signature.map(|signature| brief(&signature, 100)),
            text: readable(record.text),
            seq: why.seq.unwrap_or(seq),
        });
    }

    /// `turn_failed` is the agent's own word, for a stream that has no other of its end.
    pub fn report(&self, stream: StreamEnd, turn_failed: Option<bool>, summary: &mut Summary) {
        let is_over = self.unended.is_empty();
        let run =
            stream.run.filter(|_| stream.state == StreamState::Exited && self.outcome.is_none());
        let exit_code = self.exit_code.filter(|_| is_over).or(run.and_then(|run| run.exit_code));
        let by_agent = turn_failed.map(|failed| of_code(failed.into()));
        let outcome = match (self.outcome.filter(|_| is_over), stream.state) {
            (Some(outcome), _) => Some(outcome),
            (None, StreamState::Running) => Some("running"),
            (None, StreamState::Interrupted) => Some("interrupted"),
            (None, _) if self.is_supervised && exit_code.is_none() => Some("interrupted"),
            (None, _) => exit_code.map(of_code).or(by_agent.filter(|_| is_over)),
        };
        // An earlier attempt's trouble does not explain a success.
        summary.diagnosis = self.diagnosis.clone().filter(|_| outcome != Some("succeeded"));
        summary.outcome = outcome.map(Into::into);
        summary.exit_code = exit_code;
        let by_status = stream.run.map_or(0, |run| u64::from(run.restarts) + 1);
        summary.attempts =
            Some(self.earlier_attempts + self.attempts.max(by_status)).filter(|&count| count > 0);
        summary.command = self.command.clone();
        summary.endings = self.endings.clone().into();
        if self.forgotten_endings > 0 {
            summary.omitted.insert("endings".into(), self.forgotten_endings);
        }
    }
}

fn of_code(code: i32) -> &'static str {
    if code == 0 { "succeeded" } else { "failed" }
}

fn command(start: Started) -> String {
    let args = start.args.and_then(|args| serde_json::from_str(&args).ok());
    let args: Vec<String> = args.unwrap_or_default();
    let words = start.program.into_iter().chain(args);
    let quoted = words.map(|word| if word.contains(' ') { format!("'{word}'") } else { word });
    readable(quoted.collect::<Vec<_>>().join(" ").as_bytes())
}
