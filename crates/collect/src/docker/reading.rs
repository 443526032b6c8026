//! Reads a container's log through the overlap resolver.
//!
//! A follow can skip lines without a word: Docker's when the log rotates twice while it is behind,
//! and Podman's when the container exits. A read that does not follow skips nothing. So such logs
//! are followed only to learn that they have grown, and then read again from just before the
//! checkpoint.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bollard::container::LogOutput;
use futures_util::{StreamExt, stream};

use super::daemon::{Answers, Start, is_gone, is_unreadable, now};
use super::follower::Follower;
use super::frames::{Frame, split};
use super::lifecycle::Event;
use crate::follow::{Attempt, Failure, Gathered, after};
use crate::overlap::Verdict;

pub(super) const FEWEST_FRAMES: usize = 100;
/// A longer tail costs the daemon as much as a search by time.
const MOST_FRAMES: usize = 500_000;
/// Docker queues this many frames for a follower, so one that got fewer never held it up.
const DAEMONS_QUEUE: usize = 4096;
/// Lets lines add up before a log is read again, and for longer if that is slow.
const GROWING: Duration = Duration::from_millis(100);
const LONGEST_GROWING: Duration = Duration::from_secs(5);
/// A log that is quiet for this long has no line to go before a queued event.
const QUIET: Duration = Duration::from_millis(200);
/// A follow that outlives its container's exit by this many quiet spells is given up.
const OVERDUE: u32 = 25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Read {
    Ended,
    Gone,
    Unreadable,
    /// The container's state has changed.
    Interrupted,
    /// The tail starts after the checkpoint.
    TooShort,
}

type Log<'a> = Answers<'a, LogOutput>;
type Message = Result<LogOutput, bollard::errors::Error>;

impl<'a> Follower<'a> {
    /// Follows until the run ends. True if that gave all of its lines, or gaps for them.
    pub fn follow_run(&mut self) -> Attempt<bool> {
        let read = if self.container.rotates || self.task.daemon.is_podman {
            self.follow_by_rereading()?
        } else {
            let start = Start::Since(self.lines.begin());
            self.consume(self.log(start, true), start, true)?.0
        };
        while read == Read::Unreadable && !self.queue.iter().any(|event| event.is_exit()) {
            self.store_events(|_| true)?;
            self.waiter.wait(self.task.inbox.filled())?;
            self.receive();
            if self.queue.iter().any(|it| it.id != self.checkpoint.id || it.action.is_none()) {
                break;
            }
        }
        if read == Read::Unreadable {
            self.store_events(|_| true)?;
        }
        Ok(read == Read::Ended && !self.lines.is_seeking() && self.task.daemon.follows_to_the_end)
    }

    /// Reads to the end of what is there. If `is_followed`, another read comes after it.
    pub fn catch_up(&mut self, is_followed: bool) -> Attempt<Read> {
        let frames_before = self.lines.frames;
        loop {
            let since = self.lines.begin();
            let by_tail = self.reads_tails() && since.is_some() && self.tail <= MOST_FRAMES;
            let start = if by_tail { Start::Tail(self.tail) } else { Start::Since(since) };
            let mut log = self.log(start, false);
            if self.task.daemon.is_podman && self.container.is_running && is_followed {
                log = without_doubtful_end(log, self.last_message.clone());
            }
            let (read, _) = self.consume(log, start, false)?;
            if read != Read::TooShort {
                let new = usize::try_from(self.lines.frames - frames_before).unwrap_or(MOST_FRAMES);
                self.tail = FEWEST_FRAMES + new.min(MOST_FRAMES) * 2;
                return Ok(read);
            }
            self.tail *= 8;
        }
    }

    /// Podman can miss lines between a tail and what follows it.
    fn reads_tails(&self) -> bool {
        self.container.rotates && !self.task.daemon.is_podman
    }

    fn follow_by_rereading(&mut self) -> Attempt<Read> {
        // The last follow. If the container is removed as it exits, only that has its last lines.
        let mut spare: Option<Log<'a>> = None;
        loop {
            let began = Instant::now();
            let mut read = self.catch_up(true)?;
            if read == Read::Ended {
                // Podman goes through its whole file for each read.
                let rest = if self.reads_tails() { GROWING } else { began.elapsed() * 2 };
                let Some((Gathered { messages, ended }, log)) = self.await_growth()? else {
                    return Ok(Read::Interrupted);
                };
                if matches!(messages.first(), Some(Err(error)) if is_gone(error)) {
                    read = Read::Gone;
                } else {
                    let log = if ended { stream::empty().boxed_local() } else { log };
                    let log = stream::iter(messages).chain(log).boxed_local();
                    spare = Some(log).filter(|_| !self.task.daemon.is_podman);
                    if !ended {
                        self.waiter.sleep(rest.clamp(GROWING, LONGEST_GROWING))?;
                        continue;
                    }
                    read = self.catch_up(true)?;
                }
            }
            let Some(spare) = spare.filter(|_| read == Read::Gone) else { return Ok(read) };
            let start = Start::Since(self.lines.begin());
            let (read, frames) = self.consume(spare, start, true)?;
            return Ok(if frames < DAEMONS_QUEUE { read } else { Read::Gone });
        }
    }

    /// Follows up to the first new frame, error or end. Gives what came, and the rest of the follow.
    fn await_growth(&mut self) -> Attempt<Option<(Gathered<Message>, Log<'a>)>> {
        let (mut probe, tail) = (self.lines.probe(), self.tail.min(DAEMONS_QUEUE / 2));
        let since = probe.begin();
        let start = if self.reads_tails() { Start::Tail(tail) } else { Start::Since(since) };
        let (mut log, mut messages, mut overdue) = (self.log(start, true), Vec::new(), 0);
        while let Some(gathered) = self.next(&mut log, &mut overdue)? {
            let has_grown = gathered.messages.iter().any(|message| {
                let frames = message.as_ref().ok().and_then(|it| split(it, self.lines.has_tty));
                let is_new = |it: &Frame<'_>| probe.offer(it.time, it.mark()) != Verdict::Old;
                frames.is_none_or(|frames| frames.iter().any(is_new))
            });
            messages.extend(gathered.messages);
            if has_grown || gathered.ended {
                return Ok(Some((Gathered { messages, ended: gathered.ended }, log)));
            }
        }
        Ok(None)
    }

    fn log(&self, start: Start, follow: bool) -> Log<'a> {
        self.task.daemon.log(&self.checkpoint.id, start, follow)
    }

    /// Stores a read to its end, and counts its messages.
    fn consume(&mut self, mut log: Log<'a>, start: Start, follows: bool) -> Attempt<(Read, usize)> {
        let (mut count, mut overdue) = (0, 0);
        loop {
            let gathered = if follows {
                self.next(&mut log, &mut overdue)?
            } else {
                Some(self.waiter.gather(log.as_mut(), after(None))?)
            };
            let Some(gathered) = gathered else { return Ok((Read::Interrupted, count)) };
            if count == 0 && gathered.messages.first().is_some_and(Result::is_ok) {
                self.await_later_start()?;
            }
            self.receive();
            for message in gathered.messages {
                let frames = message.as_ref().ok().and_then(|it| split(it, self.lines.has_tty));
                let Some(frames) = frames else { return Ok((self.end_with(&message)?, count)) };
                let is_late = frames.first().map(|frame| frame.time) >= self.lines.time();
                if count == 0 && matches!(start, Start::Tail(_)) && is_late {
                    return Ok((Read::TooShort, count));
                }
                count += 1;
                for frame in frames {
                    self.store_events(|event| event.precedes_line_at(frame.own_time))?;
                    self.lines.offer(&frame);
                }
            }
            self.store_lines()?;
            if gathered.ended {
                return Ok((Read::Ended, count));
            }
        }
    }

    /// A follow's next messages. While it is quiet, stores events. None if the follow should be left.
    fn next(&mut self, log: &mut Log<'a>, overdue: &mut u32) -> Attempt<Option<Gathered<Message>>> {
        loop {
            let (inbox, has_events) = (&self.task.inbox, !self.queue.is_empty());
            let instead =
                async { if has_events { after(Some(QUIET)).await } else { inbox.filled().await } };
            let gathered = self.waiter.gather(log.as_mut(), instead)?;
            self.receive();
            let name = &self.task.name;
            let id = &self.checkpoint.id;
            let leaves =
                |event: &Event| event.renaming().is_some_and(|it| it.from.as_ref() == Some(name));
            if self.queue.iter().any(|event| event.id == *id && leaves(event))
                && self.inspect(id)?.is_none_or(|it| it.name != *name)
            {
                return Ok(None);
            }
            if gathered.ended || !gathered.messages.is_empty() {
                *overdue = 0;
                return Ok(Some(gathered));
            }
            if has_events {
                // This run's exit waits for the end of its log.
                let started = self.container.started;
                self.store_events(|event| !event.is_exit() || Some(event.time) < started)?;
                *overdue += u32::from(!self.queue.is_empty());
                if *overdue > OVERDUE {
                    return Ok(None);
                }
            }
        }
    }

    /// For a message that is no frame.
    fn end_with(&mut self, message: &Message) -> Attempt<Read> {
        self.store_lines()?;
        let name = &self.task.name;
        match message {
            Err(error) if is_gone(error) => Ok(Read::Gone),
            Err(error) if is_unreadable(error) => {
                let driver = &self.container.log_driver;
                let cause = format!("{name} has the log driver {driver:?}, which cannot be read");
                self.store_events(|event| event.is_start())?;
                self.lines.lose(&cause, now());
                if !self.lines.ready.is_empty() {
                    self.task.environment.notice(format_args!("{cause}; only its events are kept"));
                }
                self.store_lines()?;
                Ok(Read::Unreadable)
            }
            Err(error) => Err(self.task.daemon.failure(error)),
            Ok(complaint) => {
                let complaint = complaint.to_string();
                let start = complaint.find("Error").unwrap_or(complaint.len());
                let cause = complaint[start..].lines().next().unwrap_or("a log frame is truncated");
                let message = format!("the daemon cannot read the log of {name}: {cause:.200}");
                Err(Failure::Transient(message))
            }
        }
    }
}

/// Podman can serve a line that is still half written. So a read's last message is left out, unless
/// the read before it ended with the same.
fn without_doubtful_end(log: Log<'_>, last: Rc<RefCell<Option<LogOutput>>>) -> Log<'_> {
    let messages = stream::unfold((Box::pin(log.peekable()), last), async |(mut log, last)| {
        let message = log.next().await?;
        if let (Ok(message), None) = (&message, log.as_mut().peek().await)
            && last.replace(Some(message.clone())).as_ref() != Some(message)
        {
            return None;
        }
        Some((message, (log, last)))
    });
    messages.boxed_local()
}
