//! Follows one `WatchSandbox`, from the highest cursor stored. Events without cursors are replayed
//! by each watch, and go through the overlap resolver.

use std::collections::BTreeSet;
use std::error::Error as _;
use std::pin::pin;
use std::time::{Duration, Instant};

use tailspool_openshell::LogEntry;
use tailspool_openshell::v1::sandbox_stream_event::Payload;
use tailspool_openshell::v1::{PlatformEvent, SandboxLogLine, SandboxStreamEvent};
use tonic::{Code, Status};

use super::checkpoint::SandboxCheckpoint;
use super::gateway::TAIL;
use super::lane::{End, Lane, Outcome, SOURCE, Topic, item, mark};
use crate::follow::{Attempt, after};
use crate::item::Item;
use crate::overlap::{Fingerprint, Replays, Reread, Verdict, Window};

/// A watch that the gateway closes sooner than this is not opened again at once.
const SHORT_LIVED: Duration = Duration::from_secs(1);
const REOPENING: Duration = Duration::from_millis(200);

/// A watch does not say when its replay is over. With `once` it is left when it has begun, has
/// brought the tail's last line, and has then been given a moment for any copies of that line.
const BEGINNING: Duration = Duration::from_secs(3);
const LAST_LINE: Duration = Duration::from_secs(10);
const MOMENT: Duration = Duration::from_millis(500);
const UNJOINED: &str = "the gateway no longer has the last events stored, and may have lost more";

#[derive(Default)]
struct Watch {
    resumed_after: String,
    /// The latest cursors, in case a gateway sends a line both in its replay and live.
    latest: BTreeSet<String>,
    events: Reread,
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
        let events = Reread::new(self.checkpoint.events, Replays::Never);
        let mut watch = Watch { resumed_after, events, ..Watch::default() };
        let (once, opened) = (self.environment.once(), Instant::now());
        let (mut timeout, mut leave) = (once.then_some(BEGINNING), None);
        let resumes = self.sink.lacks_context() && !self.checkpoint.window.is_start();
        let mut needs_tail = self.topic == Topic::Lines && (once || resumes);
        loop {
            let gathered = self.waiter.gather(stream.as_mut(), after(timeout))?;
            let is_quiet = gathered.messages.is_empty() && watch.awaited.is_some();
            if needs_tail && !matches!(gathered.messages.first(), Some(Err(_))) {
                needs_tail = false;
                watch.awaited = self.consult_tail()?.filter(|_| once);
            }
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
            if !watch.unstored.is_empty() {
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
            } else if once {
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
        let stored = self.checkpoint.window.resolve(&marks).from;
        self.remind(&lines[..stored]);
        Ok(marks.last().copied().filter(|&last| Window::after(&[last]) != self.checkpoint.window))
    }

    /// False for a line without a cursor.
    fn take(&mut self, message: SandboxStreamEvent, watch: &mut Watch) -> bool {
        self.was_seen = true;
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
            self.checkpoint.window = Window::after(&[mark]);
        }
    }

    fn take_event(&mut self, event: PlatformEvent, cursor: String, watch: &mut Watch) {
        let parts = [&event.source, &event.reason, &event.message].map(String::clone);
        let entry = LogEntry::from(event);
        if !cursor.is_empty() {
            if watch.is_new(&cursor) {
                self.take_entry(entry, cursor, watch);
            }
            return;
        }
        let time = entry.time.unwrap_or_default().saturating_mul(1000);
        let mark = Fingerprint::new(time, &parts.each_ref().map(String::as_bytes));
        match watch.events.offer(time, mark) {
            Verdict::Old => return,
            Verdict::New => {}
            Verdict::NewAfterGap => self.take_gap(UNJOINED.into(), watch),
        }
        self.take_entry(entry, cursor, watch);
        self.checkpoint.events = watch.events.position();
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
        let is_closing =
            |status: &Status| status.code() == Code::Cancelled && status.source().is_none();
        let Some(status) = failed.filter(|status| !is_closing(status)) else {
            let once = self.environment.once();
            return Ok(if once { Outcome::End(End::CaughtUp) } else { Outcome::Closed });
        };
        match status.code() {
            Code::Unimplemented => Ok(Outcome::MustPoll),
            Code::NotFound if self.sandbox.id.is_empty() || !self.look_up()? => {
                Ok(Outcome::End(End::Gone { is_whole: false }))
            }
            Code::OutOfRange | Code::InvalidArgument if !self.checkpoint.cursor.is_empty() => {
                let (topic, message) = (self.topic, status.message());
                self.lose(&format!("the gateway cannot go on after the last {topic}: {message}"))?;
                // Its tail now holds only what came after.
                self.move_to(SandboxCheckpoint::start_of(&self.checkpoint.id, true))?;
                Ok(Outcome::Again)
            }
            _ => Err(self.failure(&status)),
        }
    }
}

impl Watch {
    fn is_new(&mut self, cursor: &str) -> bool {
        if self.latest.len() > TAIL as usize {
            self.latest.pop_first();
        }
        cursor > self.resumed_after.as_str() && self.latest.insert(cursor.into())
    }
}
