//! Follows one `WatchSandbox`, from the highest cursor stored. Events without cursors are replayed
//! by each watch, and go through `echo` and `events`.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::{Duration, Instant};

use tailspool_openshell::LogEntry;
use tailspool_openshell::v1::sandbox_stream_event::Payload;
use tailspool_openshell::v1::{PlatformEvent, SandboxLogLine, SandboxStreamEvent};
use tonic::{Code, Status};

use super::checkpoint::{EventPosition, SandboxCheckpoint};
use super::echo::Echoes;
use super::events::{self, Replay};
use super::gateway::{TAIL, is_closing};
use super::lane::{End, Lane, Outcome, SOURCE, Topic, item, mark};
use crate::follow::{Attempt, after};
use crate::item::Item;
use crate::overlap::{Fingerprint, Latest, Windows};

/// A watch that the gateway closes sooner than this is not opened again at once.
const SHORT_LIVED: Duration = Duration::from_secs(1);
const REOPENING: Duration = Duration::from_millis(200);

/// A watch does not say when its replay is over. With `once` it is left when it has begun, has
/// brought the tail's last line, and has then been given a moment for any copies of that line.
const BEGINNING: Duration = Duration::from_secs(3);
const LAST_LINE: Duration = Duration::from_secs(10);
const MOMENT: Duration = Duration::from_millis(500);
const UNJOINED: &str =
    "the gateway no longer has the last events that were collected, so later events may be missing";

#[derive(Default)]
struct Watch {
    resumed_after: String,
    /// The latest cursors, in case a gateway sends a line both in its replay and live.
    latest: BTreeSet<String>,
    /// Of events without cursors, until it is over.
    replay: Option<Replay>,
    echoes: Echoes,
    /// Each with the checkpoint before it.
    unstored: Vec<(Item, SandboxCheckpoint)>,
    /// With `once`, the line that the tail ended with.
    awaited: Option<Fingerprint>,
}

impl Lane<'_> {
    pub fn watch(&mut self) -> Attempt<Outcome> {
        let mut stream =
            pin!(self.gateway.watch(&self.sandbox, self.topic, &self.checkpoint.cursor));
        let resumed_after = self.checkpoint.cursor.clone();
        let replay = Replay::after(&self.checkpoint.events).filter(|_| resumed_after.is_empty());
        let mut watch = Watch { resumed_after, replay, ..Watch::default() };
        let (once, opened) = (self.environment.once(), Instant::now());
        let (mut timeout, mut leave) = (once.then_some(BEGINNING), None);
        let resumes = self.sink.lacks_context() && !self.checkpoint.windows.is_start();
        let mut needs_tail = self.topic == Topic::Lines && (once || resumes);
        loop {
            let wait = watch.replay.as_ref().and_then(Replay::timeout).or(timeout);
            let mut gathered = self.waiter.gather(stream.as_mut(), after(wait))?;
            let has_come = !gathered.messages.is_empty();
            let is_quiet = !has_come && watch.awaited.is_some();
            if needs_tail && !matches!(gathered.messages.first(), Some(Err(_))) {
                needs_tail = false;
                watch.awaited = self.consult_tail()?.filter(|_| once);
            }
            watch.echoes.remove(&mut gathered.messages, self)?;
            let (mut failed, mut has_cursors) = (None, true);
            for message in gathered.messages {
                match message {
                    Ok(message) => has_cursors = self.take(message, &mut watch),
                    Err(status) => failed = Some(status),
                }
                if failed.is_some() || !has_cursors {
                    break;
                }
            }
            let has_paused = failed.as_ref().map_or(!has_come || gathered.ended, is_closing);
            let is_over =
                |replay: &Replay| replay.has_begun() && (has_paused || replay.is_complete());
            let has_moved =
                watch.replay.as_ref().is_some_and(is_over) && self.end_replay(&mut watch);
            if has_moved || !watch.unstored.is_empty() {
                let (items, checkpoints): (Vec<_>, Vec<_>) = watch.unstored.drain(..).unzip();
                self.sink
                    .store(&items, |at| checkpoints.get(at).unwrap_or(&self.checkpoint).encode())?;
            }
            if !has_cursors {
                return Ok(Outcome::MustPoll);
            }
            if failed.is_some() || gathered.ended {
                let outcome = self.outcome(failed)?;
                if matches!(outcome, Outcome::Closed) && opened.elapsed() < SHORT_LIVED {
                    self.waiter.sleep(REOPENING)?;
                }
                return Ok(outcome);
            }
            if once && watch.awaited.is_some() && !is_quiet {
                timeout = Some(LAST_LINE);
            } else if once && !watch.replay.as_ref().is_some_and(Replay::has_begun) {
                let leave = *leave.get_or_insert_with(|| Instant::now() + MOMENT);
                timeout = leave.checked_duration_since(Instant::now());
                if timeout.is_none() {
                    return Ok(Outcome::End(End::CaughtUp));
                }
            }
        }
    }

    /// Reminds the masker of what is stored, and gives the tail's last line if it is not.
    fn consult_tail(&mut self) -> Attempt<Option<Fingerprint>> {
        // If the gateway is in trouble, the watch will say so.
        let lines = self.waiter.wait(self.gateway.tail(&self.sandbox))?.unwrap_or_default();
        let marks: Vec<_> = lines.iter().map(mark).collect();
        let stored = self.checkpoint.windows.resolve(&marks).map_or(0, |joined| joined.from);
        self.remind(&lines[..stored]);
        Ok(marks.last().copied().filter(|&last| after_line(last) != self.checkpoint.windows))
    }

    /// False for a line without a cursor.
    fn take(&mut self, message: SandboxStreamEvent, watch: &mut Watch) -> bool {
        self.was_seen = true;
        watch.replay.iter_mut().for_each(Replay::begin);
        let SandboxStreamEvent { payload, cursor } = message;
        match (payload, self.topic) {
            (Some(Payload::Log(_)), Topic::Lines) if cursor.is_empty() => return false,
            (Some(Payload::Log(line)), Topic::Lines) => self.take_line(line, cursor, watch),
            (Some(Payload::Event(event)), Topic::Events) => self.take_event(event, cursor, watch),
            (Some(Payload::Warning(warning)), topic) => {
                let cause = format!("the gateway may have dropped {topic}: {}", warning.message);
                self.take_gap(cause, watch);
            }
            _ => {}
        }
        true
    }

    fn take_line(&mut self, line: SandboxLogLine, cursor: String, watch: &mut Watch) {
        let mark = mark(&line);
        watch.awaited.take_if(|awaited| *awaited == mark);
        if watch.is_new(&cursor) {
            self.take_entry(line.into(), cursor, watch);
            self.checkpoint.windows = after_line(mark);
        }
    }

    fn take_event(&mut self, event: PlatformEvent, cursor: String, watch: &mut Watch) {
        if !cursor.is_empty() {
            self.end_replay(watch);
            if watch.is_new(&cursor) {
                self.take_entry(event.into(), cursor, watch);
                self.checkpoint.events = EventPosition::Start;
            }
        } else if let Some(replay) = &mut watch.replay {
            replay.hold(event);
        } else {
            let mark = events::mark(&event);
            self.take_entry(event.into(), cursor, watch);
            match &mut self.checkpoint.events {
                EventPosition::Latest(latest) => latest.push(mark),
                position => *position = EventPosition::Latest(Latest::from_iter([mark])),
            }
        }
    }

    /// Takes what is new in a replay of events. True if the checkpoint has changed.
    fn end_replay(&mut self, watch: &mut Watch) -> bool {
        let Some(resolved) = watch.replay.take().map(Replay::resolve) else { return false };
        let before = self.checkpoint.clone();
        if resolved.gap {
            self.take_gap(UNJOINED.into(), watch);
        }
        self.checkpoint.events = EventPosition::Latest(resolved.stored);
        for event in resolved.new {
            self.take_event(event, String::new(), watch);
        }
        self.checkpoint != before
    }

    fn take_entry(&mut self, entry: LogEntry, cursor: String, watch: &mut Watch) {
        watch.unstored.push((item(entry), self.checkpoint.clone()));
        self.checkpoint.after_gap = false;
        if cursor > self.checkpoint.cursor {
            self.checkpoint.cursor = cursor;
        }
    }

    fn take_gap(&mut self, cause: String, watch: &mut Watch) {
        if !self.checkpoint.after_gap {
            watch.unstored.push((Item::gap(SOURCE, cause), self.checkpoint.clone()));
            self.checkpoint.after_gap = true;
        }
    }

    /// What the end of a watch means.
    fn outcome(&mut self, failed: Option<Status>) -> Attempt<Outcome> {
        let Some(status) = failed.filter(|status| !is_closing(status)) else {
            let once = self.environment.once();
            return Ok(if once { Outcome::End(End::CaughtUp) } else { Outcome::Closed });
        };
        match status.code() {
            Code::Unimplemented => Ok(Outcome::MustPoll),
            Code::NotFound => self.not_found(&status),
            Code::OutOfRange | Code::InvalidArgument if !self.checkpoint.cursor.is_empty() => {
                let (topic, message) = (self.topic, status.message());
                self.lose(&format!("the gateway cannot resume after the last {topic}: {message}"))?;
                // Its tail now holds only what came after.
                self.move_to(SandboxCheckpoint::start_of(&self.checkpoint.id, true))?;
                Ok(Outcome::Again)
            }
            _ => Err(self.failure(&status)),
        }
    }
}

fn after_line(mark: Fingerprint) -> Windows {
    Windows::default().after(None, &[mark])
}

impl Watch {
    fn is_new(&mut self, cursor: &str) -> bool {
        if self.latest.len() > TAIL as usize {
            self.latest.pop_first();
        }
        cursor > self.resumed_after.as_str() && self.latest.insert(cursor.into())
    }
}
