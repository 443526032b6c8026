//! Polls a sandbox's tail. It asks for all of it each time: lines arrive out of time order, so
//! asking by time would miss the late ones.
//!
//! Each replica of a gateway has a tail of its own, and nothing says which one has answered. A tail
//! that joins none of those that were seen is a gap, since a restart looks the same.

use tailspool_openshell::v1::SandboxLogLine;
use tonic::Code;

use super::checkpoint::SandboxCheckpoint;
use super::gateway::TAIL;
use super::lane::{End, Lane, Outcome, item, mark};
use super::spare::Spare;
use crate::follow::Attempt;
use crate::overlap::Fingerprint;

const UNJOINED: &str =
    "the gateway no longer has the last lines that were collected, so later lines may be missing";

impl Lane<'_> {
    pub fn poll(&mut self) -> Attempt<Outcome> {
        let mut spare = (!self.environment.once()).then(|| Spare::open(self)).transpose()?;
        let mut last_tail: Option<Vec<Fingerprint>> = None;
        let outcome = loop {
            let lines = match self.waiter.wait(self.gateway.tail(&self.sandbox))? {
                Ok(lines) => lines,
                Err(status) if status.code() == Code::NotFound => break self.not_found(&status)?,
                Err(status) => return Err(self.failure(&status)),
            };
            self.was_seen = true;
            let marks: Vec<_> = lines.iter().map(mark).collect();
            // It may be another sandbox by now. An old gateway gives an empty log for a deleted one.
            if (marks.is_empty() || self.checkpoint.windows.resolve(&marks).is_none())
                && let Some(outcome) = self.look_up_again()?
            {
                break outcome;
            }
            self.store_tail(lines, &marks)?;
            last_tail = Some(marks);
            let Some(spare) = &mut spare else { return Ok(Outcome::End(End::CaughtUp)) };
            let needs_reopening = spare.needs_reopening();
            spare.await_poll(self.waiter, self.gateway.options.poll)?;
            if needs_reopening {
                *spare = Spare::open(self)?;
            }
        };
        let Some(spare) = spare else { return Ok(outcome) };
        let is_whole = self.store_last_lines(spare, last_tail)?;
        Ok(match outcome {
            Outcome::End(_) => Outcome::End(End::Gone { is_whole }),
            outcome => outcome,
        })
    }

    fn store_tail(&mut self, mut lines: Vec<SandboxLogLine>, marks: &[Fingerprint]) -> Attempt<()> {
        let was_empty = std::mem::replace(&mut self.was_empty, marks.is_empty());
        if self.checkpoint.windows.is_start() {
            if was_empty && marks.len() >= TAIL as usize {
                self.lose(UNJOINED)?;
            }
            return self.store_lines(lines, marks, None);
        }
        let joined = self.checkpoint.windows.resolve(marks);
        self.has_replicas |= joined.is_some_and(|it| was_empty || it.window > 0);
        // A replica that the sandbox does not talk to has an empty tail all along.
        if joined.is_none() && !(marks.is_empty() && self.has_replicas) {
            self.lose(UNJOINED)?;
        }
        let from = joined.map_or(0, |it| it.from);
        if !lines.is_empty() && self.sink.lacks_context() {
            self.remind(&lines[..from]);
        }
        self.store_lines(lines.split_off(from), marks, joined.map(|it| it.window))
    }

    /// Stores what came after the last poll of a sandbox that has gone. True if that is all of it.
    fn store_last_lines(
        &mut self,
        mut spare: Spare,
        last_tail: Option<Vec<Fingerprint>>,
    ) -> Attempt<bool> {
        spare.read_to_end(self.waiter)?;
        let is_whole = spare.is_closed() && !self.has_replicas;
        let Some(mut marks) = last_tail else {
            let lines = spare.take_lines();
            let marks: Vec<_> = lines.iter().map(mark).collect();
            if !marks.is_empty() {
                self.store_tail(lines, &marks)?;
            }
            return Ok(is_whole && (!marks.is_empty() || self.checkpoint.windows.is_start()));
        };
        let Some(lines) = spare.take_lines_after(&marks) else { return Ok(false) };
        let window = self.checkpoint.windows.resolve(&marks).map(|it| it.window);
        marks.extend(lines.iter().map(mark));
        self.store_lines(lines, &marks, window)?;
        Ok(is_whole)
    }

    /// `lines` are the end of a tail that has `marks`, and that joins the checkpoint's `window`.
    fn store_lines(
        &mut self,
        lines: Vec<SandboxLogLine>,
        marks: &[Fingerprint],
        window: Option<usize>,
    ) -> Attempt<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let from = marks.len() - lines.len();
        let items: Vec<_> = lines.into_iter().map(|line| item(line.into())).collect();
        let checkpoint = |stored: usize| match stored {
            0 => self.checkpoint.clone(),
            _ => SandboxCheckpoint {
                windows: self.checkpoint.windows.after(window, &marks[..from + stored]),
                ..SandboxCheckpoint::start_of(&self.checkpoint.id, false)
            },
        };
        self.sink.store(&items, |stored| checkpoint(stored).encode())?;
        self.checkpoint = checkpoint(items.len());
        Ok(())
    }
}
