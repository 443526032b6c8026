//! Polls a sandbox's tail. It asks for all of it each time: lines arrive out of time order, so
//! asking by time would miss the late ones.

use tonic::Code;

use super::checkpoint::SandboxCheckpoint;
use super::gateway::TAIL;
use super::lane::{End, Lane, Outcome, item, mark};
use crate::follow::Attempt;
use crate::overlap::Window;

impl Lane<'_> {
    pub fn poll(&mut self) -> Attempt<Outcome> {
        let gone = Outcome::End(End::Gone { is_whole: false });
        let mut was_empty = false;
        loop {
            let mut lines = match self.waiter.wait(self.gateway.tail(&self.sandbox))? {
                Ok(lines) => lines,
                Err(status) if status.code() == Code::NotFound => return Ok(gone),
                Err(status) => return Err(self.failure(&status)),
            };
            self.was_seen = true;
            let marks: Vec<_> = lines.iter().map(mark).collect();
            let fresh = self.checkpoint.window.resolve(&marks);
            // It may be another sandbox by now. An old gateway gives an empty log for a deleted one.
            if fresh.gap || lines.is_empty() {
                let id = self.sandbox.id.clone();
                if !self.look_up()? {
                    return Ok(gone);
                } else if self.sandbox.id != id {
                    return Ok(Outcome::Again);
                }
            }
            let filled_at_once =
                was_empty && self.checkpoint.window.is_start() && lines.len() >= TAIL as usize;
            if fresh.gap || filled_at_once {
                self.lose(
                    "the gateway no longer has the last lines stored, and may have lost more",
                )?;
            }
            was_empty = lines.is_empty();
            if fresh.from < lines.len() {
                self.remind(&lines[..fresh.from]);
                let items: Vec<_> = lines.drain(fresh.from..).map(|it| item(it.into())).collect();
                let checkpoint = |stored: usize| match stored {
                    0 => self.checkpoint.clone(),
                    _ => SandboxCheckpoint {
                        window: Window::after(&marks[..fresh.from + stored]),
                        ..SandboxCheckpoint::start_of(&self.checkpoint.id, false)
                    },
                };
                self.sink.store(&items, |stored| checkpoint(stored).encode())?;
                self.checkpoint = checkpoint(items.len());
            }
            if self.environment.once() {
                return Ok(Outcome::End(End::CaughtUp));
            }
            self.waiter.sleep(self.gateway.options.poll)?;
        }
    }
}
