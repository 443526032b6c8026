//! A watch beside the polls, for a sandbox's last lines: those that come after the last poll, and go
//! with the sandbox before the next.
//!
//! Without cursors a watch cannot stand in for the polls, since it may send a line both in its replay
//! and live. So all that it brought before a poll counts as stored by that poll.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use tailspool_openshell::v1::sandbox_stream_event::Payload;
use tailspool_openshell::v1::{SandboxLogLine, SandboxStreamEvent};
use tonic::{Code, Status};

use super::gateway::{TAIL, is_closing};
use super::lane::{Lane, Topic, mark};
use crate::Result;
use crate::follow::{Waiter, after};
use crate::overlap::Fingerprint;

/// For a watch to begin, and for one to end whose sandbox has gone.
const TIMEOUT: Duration = Duration::from_secs(3);
/// A replay is over when nothing comes for this long, or else after the longer time.
const QUIET: Duration = Duration::from_millis(50);
const LONGEST_REPLAY: Duration = Duration::from_millis(500);
/// So many lines are polled for at once, before they push unstored ones out of the tail.
const POLL_AFTER_LINES: usize = TAIL as usize / 2;
const MOST_LAST_LINES: usize = 8 * TAIL as usize;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// By the gateway, after all that it had.
    Closed,
    Broken,
    Unimplemented,
}

pub(super) struct Spare {
    stream: LocalBoxStream<'static, std::result::Result<SandboxStreamEvent, Status>>,
    state: State,
    opened: Instant,
    /// Of the last lines that came before the last poll.
    earlier: VecDeque<Fingerprint>,
    /// What came since.
    lines: Vec<SandboxLogLine>,
}

impl Spare {
    /// Opens a watch, and reads its replay.
    pub fn open(lane: &Lane<'_>) -> Result<Self> {
        let stream = lane.gateway.watch(&lane.sandbox, Topic::Lines, "").boxed_local();
        let mut spare = Self {
            stream,
            state: State::Open,
            opened: Instant::now(),
            earlier: VecDeque::new(),
            lines: Vec::new(),
        };
        spare.read(lane.waiter, TIMEOUT)?;
        let began = Instant::now();
        while began.elapsed() < LONGEST_REPLAY
            && spare.lines.len() < MOST_LAST_LINES
            && spare.read(lane.waiter, QUIET)?
        {}
        Ok(spare)
    }

    pub fn needs_reopening(&self) -> bool {
        matches!(self.state, State::Closed | State::Broken)
    }

    /// Whether the gateway has ended the watch after its last line.
    pub fn is_closed(&self) -> bool {
        self.state == State::Closed
    }

    /// Notes that a poll is stored, and waits until the next is due.
    pub fn await_poll(&mut self, waiter: &Waiter, pause: Duration) -> Result<()> {
        self.earlier.extend(self.lines.drain(..).map(|line| mark(&line)));
        self.earlier.drain(..self.earlier.len().saturating_sub(TAIL as usize));
        match self.state {
            State::Open => self.read_for(waiter, pause, POLL_AFTER_LINES),
            State::Unimplemented => waiter.sleep(pause),
            // Another is opened at once, unless they all end so soon.
            State::Closed | State::Broken => {
                waiter.sleep(pause.saturating_sub(self.opened.elapsed()))
            }
        }
    }

    /// For a sandbox that has gone.
    pub fn read_to_end(&mut self, waiter: &Waiter) -> Result<()> {
        self.read_for(waiter, TIMEOUT, MOST_LAST_LINES)
    }

    /// All that it has brought, if there has been no poll since it was opened.
    pub fn take_lines(&mut self) -> Vec<SandboxLogLine> {
        std::mem::take(&mut self.lines)
    }

    /// The lines that follow the tail of the last poll. None if the watch never had that tail's end,
    /// as when it was with another replica.
    pub fn take_lines_after(&mut self, tail: &[Fingerprint]) -> Option<Vec<SandboxLogLine>> {
        let lines = self.take_lines();
        lines_after(tail, self.earlier.make_contiguous(), lines, mark)
    }

    fn read_for(&mut self, waiter: &Waiter, duration: Duration, most_lines: usize) -> Result<()> {
        let began = Instant::now();
        while let Some(left) = duration.checked_sub(began.elapsed())
            && self.lines.len() < most_lines
            && self.read(waiter, left)?
        {}
        Ok(())
    }

    /// False if nothing came in time, or the watch has ended.
    fn read(&mut self, waiter: &Waiter, timeout: Duration) -> Result<bool> {
        if self.state != State::Open {
            return Ok(false);
        }
        let gathered = waiter.gather(self.stream.as_mut(), after(Some(timeout)))?;
        let has_come = !gathered.messages.is_empty();
        for message in gathered.messages {
            match message.map(|message| message.payload) {
                Ok(Some(Payload::Log(line))) => self.lines.push(line),
                Ok(Some(Payload::Warning(_))) => self.state = State::Broken,
                Ok(_) => {}
                Err(status) if is_closing(&status) => self.state = State::Closed,
                Err(status) if status.code() == Code::Unimplemented => {
                    self.state = State::Unimplemented;
                }
                Err(_) => self.state = State::Broken,
            }
            if self.state != State::Open {
                return Ok(false);
            }
        }
        if gathered.ended {
            self.state = State::Closed;
        }
        Ok(has_come && !gathered.ended)
    }
}

/// Of a watch that brought `earlier` and then `lines`. Copies are counted, so identical lines on both
/// sides of the tail's end are told apart.
fn lines_after<L>(
    tail: &[Fingerprint],
    earlier: &[Fingerprint],
    mut lines: Vec<L>,
    mark: impl Fn(&L) -> Fingerprint,
) -> Option<Vec<L>> {
    let mut unmatched = HashMap::<_, usize>::new();
    tail.iter().for_each(|&mark| *unmatched.entry(mark).or_default() += 1);
    match tail.last() {
        None if earlier.is_empty() => {}
        None => return None,
        Some(last) if earlier.contains(last) => {}
        // The watch was behind the poll, perhaps by more than a whole tail.
        Some(&last) => {
            lines.iter().find(|line| mark(line) == last)?;
            let older = lines.iter().position(|line| unmatched.contains_key(&mark(line)))?;
            lines.drain(..older);
        }
    }
    let mut is_in_tail = |mark: Fingerprint| {
        unmatched.get_mut(&mark).filter(|copies| **copies > 0).map(|copies| *copies -= 1).is_some()
    };
    earlier.iter().for_each(|&mark| _ = is_in_tail(mark));
    lines.retain(|line| !is_in_tail(mark(line)));
    Some(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(tail: &str, earlier: &str, lines: &str) -> Option<String> {
        let mark = |letter: &char| Fingerprint::new((*letter as u32).into(), &[]);
        let marks = |text: &str| Vec::from_iter(text.chars().map(|letter| mark(&letter)));
        lines_after(&marks(tail), &marks(earlier), lines.chars().collect(), mark)
            .map(String::from_iter)
    }

    #[test]
    fn the_lines_after_a_tail_are_found_wherever_the_watch_was() {
        assert_eq!(after("abc", "abc", "de").unwrap(), "de");
        assert_eq!(after("abc", "a", "bcde").unwrap(), "de", "the watch was behind");
        assert_eq!(after("def", "a", "bcdefg").unwrap(), "g", "by more than the tail");
        assert_eq!(after("axx", "ax", "xxx").unwrap(), "xx", "identical lines");
        assert_eq!(after("abc", "abcbc", "d").unwrap(), "d", "replayed and live");
        assert_eq!(after("abc", "abc", "da").unwrap(), "da", "a late copy");
        assert_eq!(after("", "", "ab").unwrap(), "ab");
        assert_eq!(after("abc", "xy", "z"), None, "another replica's");
        assert_eq!(after("", "xy", "z"), None);
    }
}
