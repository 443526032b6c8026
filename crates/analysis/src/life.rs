//! Attempts and their ends, from the supervisor's events or else a container's.

use std::collections::{BTreeSet, VecDeque};

use tailspool_journal::{Micros, Record, Snapshot, StreamState};
use tailspool_parse::terminal::one_line;

use super::output::readable;
use super::report::{Diagnosis, Ending, MAX_ITEMS, Summary};
use super::{SUPERVISOR, field, number};

const MAX_CONTAINERS: usize = 64;

#[derive(Default)]
pub(super) struct Life {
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
    /// Whether the agent's last turn failed, for a stream that has no other word of its end.
    pub turn_failed: Option<bool>,
}

impl Life {
    /// Tells the attempts apart. A transcript's line can be recorded after the next attempt has
    /// started, so its own time decides.
    pub fn attempt_at(&self, written: Option<Micros>) -> u64 {
        let [before, latest] = self.start_times;
        let is_late = self.starts > 1 && written.is_some_and(|it| (before..latest).contains(&it));
        self.starts - u64::from(is_late)
    }

    /// False if the event is none of its business.
    pub fn take(&mut self, seq: u64, reason: &str, record: &Record<'_>) -> bool {
        if record.source == SUPERVISOR {
            if !std::mem::replace(&mut self.is_supervised, true) {
                self.unended.clear();
            }
            let attempt = number(record, "attempt").unwrap_or(1);
            self.attempts = self.attempts.max(attempt);
            return self.take_supervisors(seq, reason, attempt, record);
        }
        let restarts = number::<u64>(record, "restarts");
        let attempt = restarts.unwrap_or(0).saturating_add(1);
        match reason {
            _ if self.is_supervised => return false,
            "started" if restarts.is_some() || field(record, "image").is_some() => {
                self.start(record)
            }
            "exited" if restarts.is_some() || field(record, "code").is_some() => {
                self.end(seq, restarts.map_or(self.attempts.max(1), |_| attempt), record);
            }
            "pod_succeeded" => self.conclude("succeeded"),
            "pod_failed" => {
                self.conclude("failed");
                self.diagnose(seq, record);
            }
            "pod_deleted" if !self.unended.is_empty() => self.conclude("stopped"),
            _ => return false,
        }
        self.attempts = self.attempts.max(restarts.map_or(1, |_| attempt));
        true
    }

    fn take_supervisors(
        &mut self,
        seq: u64,
        reason: &str,
        attempt: u64,
        record: &Record<'_>,
    ) -> bool {
        match reason {
            "started" => {
                self.start(record);
                self.command.get_or_insert_with(|| command(record));
            }
            "exited" => self.end(seq, attempt, record),
            "checked" if field(record, "done") == Some("true") => {
                self.conclude("succeeded");
                self.exit_code = Some(0);
            }
            "checked" => self.conclude("failed"),
            "restarting" => {
                self.unended.insert(SUPERVISOR.into());
                self.diagnose(seq, record);
                if let Some(ending) = self.endings.front_mut().filter(|it| it.attempt == attempt) {
                    ending.text = readable(record.text);
                }
            }
            "gave_up" => {
                self.conclude("gave_up");
                self.diagnose(seq, record);
            }
            "stopped" => self.conclude("stopped"),
            _ => return false,
        }
        true
    }

    fn start(&mut self, record: &Record<'_>) {
        self.starts += 1;
        self.start_times = [self.start_times[1], record.time];
        if self.unended.len() < MAX_CONTAINERS {
            self.unended.insert(record.source.into());
        }
    }

    fn end(&mut self, seq: u64, attempt: u64, record: &Record<'_>) {
        self.unended.remove(record.source);
        let signal = number::<i32>(record, "signal").and_then(|signal| signal.checked_add(128));
        let timed_out = field(record, "timeout").is_some();
        self.exit_code = if timed_out { Some(124) } else { number(record, "code").or(signal) };
        self.outcome =
            self.exit_code.map(|code| if timed_out { "timed_out" } else { of_code(code) });
        let mut text = readable(record.text);
        if record.source != SUPERVISOR {
            text = one_line(&format!("{}: {text}", record.source));
        }
        let duration_ms = number(record, "duration_ms");
        self.endings.push_front(Ending { attempt, text, duration_ms, seq });
        if self.endings.len() > MAX_ITEMS {
            self.endings.pop_back();
            self.forgotten_endings += 1;
        }
        if field(record, "cause").is_some() {
            self.diagnose(seq, record);
        }
    }

    fn conclude(&mut self, outcome: &'static str) {
        self.unended.clear();
        self.outcome = Some(outcome);
    }

    fn diagnose(&mut self, seq: u64, record: &Record<'_>) {
        let short = |key| field(record, key).map(|value| super::brief(value, 100));
        let Some(cause) = short("cause") else { return };
        let (text, seq) = (readable(record.text), number(record, "seq").unwrap_or(seq));
        self.diagnosis = Some(Diagnosis { cause, signature: short("signature"), text, seq });
    }

    pub fn report(self, stream: &Snapshot, summary: &mut Summary) {
        let is_over = self.unended.is_empty();
        let run =
            stream.run.filter(|_| stream.state == StreamState::Exited && self.outcome.is_none());
        let exit_code = self.exit_code.filter(|_| is_over).or(run.and_then(|run| run.exit_code));
        let by_agent = self.turn_failed.map(|failed| of_code(failed.into()));
        let outcome = match (self.outcome.filter(|_| is_over), stream.state) {
            (Some(outcome), _) => Some(outcome),
            (None, StreamState::Running) => Some("running"),
            (None, StreamState::Interrupted) => Some("interrupted"),
            (None, _) if self.is_supervised && exit_code.is_none() => Some("interrupted"),
            (None, _) => exit_code.map(of_code).or(by_agent.filter(|_| is_over)),
        };
        // An earlier attempt's trouble does not explain a success.
        summary.diagnosis = self.diagnosis.filter(|_| outcome != Some("succeeded"));
        (summary.outcome, summary.exit_code) = (outcome.map(Into::into), exit_code);
        let by_status = stream.run.map(|run| u64::from(run.restarts) + 1);
        summary.attempts = Some(self.attempts).filter(|&count| count > 0).max(by_status);
        (summary.command, summary.endings) = (self.command, self.endings.into());
        if self.forgotten_endings > 0 {
            summary.omitted.insert("endings".into(), self.forgotten_endings);
        }
    }
}

fn of_code(code: i32) -> &'static str {
    if code == 0 { "succeeded" } else { "failed" }
}

fn command(started: &Record<'_>) -> String {
    let args = field(started, "args").and_then(|args| serde_json::from_str(args).ok());
    let args: Vec<String> = args.unwrap_or_default();
    let words = field(started, "program").into_iter().chain(args.iter().map(String::as_str));
    let quoted =
        words.map(|word| if word.contains(' ') { format!("'{word}'") } else { word.into() });
    readable(quoted.collect::<Vec<_>>().join(" ").as_bytes())
}
