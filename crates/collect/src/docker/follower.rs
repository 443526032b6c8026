//! Stores one name's containers in turn: their events, and their lines in between.
//!
//! An event waits in a queue until a later line shows that its turn has come, or the log has been
//! read to its end. It leaves the queue only once it is stored.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bollard::container::LogOutput;
use tailspool_journal::{Labels, StreamName};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::checkpoint::{ContainerCheckpoint, key};
use super::daemon::{Container, Daemon, has_answered, now, uses_local_files};
use super::inbox::Inbox;
use super::lifecycle::Event;
use super::lines::Lines;
use super::reading::{FEWEST_FRAMES, Read};
use crate::follow::{Attempt, Failure, Sink, Waiter};
use crate::overlap::Nanos;
use crate::{Environment, Result};

/// A follow can end at once, again and again, while a container is stopping.
const SHORTEST_FOLLOW: Duration = Duration::from_millis(20);
/// Long enough for the watcher to connect again after a daemon's restart.
const START_EVENT: Duration = Duration::from_secs(10);

pub(super) struct Task {
    pub name: String,
    pub labels: Labels,
    pub daemon: Daemon,
    pub inbox: Arc<Inbox>,
    pub environment: Environment,
    pub stop: CancellationToken,
}

pub(super) struct Follower<'a> {
    pub task: &'a Task,
    pub waiter: &'a Waiter,
    sink: Sink,
    pub checkpoint: ContainerCheckpoint,
    pub lines: Lines,
    pub queue: VecDeque<Event>,
    pub container: Container,
    /// How many frames from the end a read of a rotating log starts.
    pub tail: usize,
    /// What the last read of a running container ended with, on Podman.
    pub last_message: Rc<RefCell<Option<LogOutput>>>,
    /// When the last read began, if it followed its container to the end of a run.
    followed_from: Option<Nanos>,
}

impl Task {
    /// Returns once the name has no running container, and all is stored.
    pub fn follow(&self) -> Result<()> {
        let waiter = &Waiter::new(self.stop.clone())?;
        let what = key(&self.name);
        let mut sink = Sink::new(&self.environment, StreamName::derive(&self.name), what);
        sink.labels = self.labels.clone();
        let mut follower = Follower {
            task: self,
            waiter,
            sink,
            checkpoint: ContainerCheckpoint::default(),
            lines: Lines::new(Default::default()),
            queue: VecDeque::new(),
            container: Container::default(),
            tail: FEWEST_FRAMES,
            last_message: Rc::default(),
            followed_from: None,
        };
        waiter.retry(&self.environment, || follower.attempt())
    }
}

impl Follower<'_> {
    fn attempt(&mut self) -> Attempt<()> {
        self.checkpoint = self.sink.load(ContainerCheckpoint::decode)?.unwrap_or_default();
        (self.lines, self.followed_from) = (Lines::new(self.checkpoint.lines), None);
        loop {
            self.receive();
            let is_known = |it: &mut Event| it.action.is_none() && it.id == self.checkpoint.id;
            while self.queue.pop_front_if(is_known).is_some() {}
            let look_again = match self.queue.front() {
                Some(next) if next.id != self.checkpoint.id => {
                    self.change_containers()?;
                    continue;
                }
                _ => self.visit(!self.task.environment.once())?,
            };
            if !look_again && self.queue.is_empty() && self.task.inbox.close_if_empty() {
                return Ok(());
            }
        }
    }

    /// Queues what has come, but for what is stored or queued already.
    pub fn receive(&mut self) {
        for event in self.task.inbox.take() {
            if event.is_live || event.action.is_none() || event.time > self.latest_event() {
                self.queue.push_back(event);
            }
        }
    }

    /// The time of the latest event that is stored or queued.
    fn latest_event(&self) -> Nanos {
        self.queue.iter().map(|it| it.time).fold(self.checkpoint.last_event, Nanos::max)
    }

    /// Deals with an event of another container at the front of the queue.
    fn change_containers(&mut self) -> Attempt<()> {
        let next = self.queue.front().filter(|next| next.introduces(&self.task.name));
        let Some(id) = next.map(|next| next.id.clone()) else {
            self.queue.pop_front();
            return Ok(());
        };
        self.visit(false)?;
        // Tools often give a container its name before they start it.
        let has_run = |container: Container| container.started.is_some();
        let is_renaming = |event: &Event| event.renaming().is_some();
        if id.is_empty()
            || self.queue.front().is_some_and(is_renaming)
                && !self.inspect(&id)?.is_some_and(has_run)
        {
            self.queue.pop_front();
            return Ok(());
        }
        self.checkpoint = self.checkpoint.next(&id);
        (self.lines, self.followed_from) = (Lines::new(self.checkpoint.lines), None);
        Ok(())
    }

    /// Stores what the container has now or, if it runs and `may_follow`, until its run ends. True
    /// if it must be looked at again.
    fn visit(&mut self, may_follow: bool) -> Attempt<bool> {
        if self.checkpoint.id.is_empty() {
            return Ok(false);
        }
        let ours = self.queue.iter().take_while(|event| event.id == self.checkpoint.id);
        let known = ours.map(|event| event.time).fold(self.checkpoint.last_event, Nanos::max);
        let container = self.inspect(&self.checkpoint.id)?;
        let (seen, followed_from) = (now(), self.followed_from.take());
        let (mut read, mut is_live) = (Read::Gone, false);
        if let Some(container) = container {
            is_live = container.is_running && container.name == self.task.name;
            self.lines.has_tty = container.has_tty;
            self.lines.drops_last_newline = uses_local_files(&container.log_driver);
            self.checkpoint.drained.take_if(|_| is_live);
            self.container = container;
            if may_follow && self.await_start()? {
                self.followed_from = followed_from;
                return Ok(true);
            }
            if is_live && may_follow {
                let began = Instant::now();
                self.followed_from = self.follow_run()?.then_some(seen);
                self.waiter.sleep(SHORTEST_FOLLOW.saturating_sub(began.elapsed()))?;
                return Ok(true);
            }
            read = self.catch_up(false)?;
        }
        if read == Read::Gone {
            self.note_removal(followed_from)?;
        } else if read == Read::Ended && self.lines.is_seeking() {
            self.lines.lose("the daemon no longer has the last lines that were collected", seen);
        }
        // An event that came meanwhile may have started it again.
        let has_changed = self.checkpoint.last_event > known;
        if read == Read::Gone || !(is_live || has_changed) {
            self.lines.cut();
            self.store_lines()?;
            self.checkpoint.drained = Some(seen);
        }
        self.store_events(|event| event.time <= known)?;
        self.store_lines()?;
        Ok(has_changed)
    }

    /// None if the container is gone.
    pub fn inspect(&self, id: &str) -> Attempt<Option<Container>> {
        let Task { daemon, name, .. } = self.task;
        self.waiter.wait(daemon.inspect(id))?.map_err(|error| match daemon.failure(&error) {
            Failure::Transient(cause) if has_answered(&error) => {
                Failure::Transient(format!("cannot inspect {name}: {cause}"))
            }
            failure => failure,
        })
    }

    /// For a read that has begun. The container may have started again since it was inspected, and
    /// then the read has the lines of that run too.
    pub fn await_later_start(&mut self) -> Attempt<()> {
        if self.task.environment.once() {
            return Ok(());
        }
        let started = self.inspect(&self.checkpoint.id)?.and_then(|container| container.started);
        if started > self.container.started {
            self.container.started = started;
            self.receive();
            while self.await_start()? {
                self.receive();
            }
        }
        Ok(())
    }

    /// Waits for the event of the container's last start, since its lines go after that and after the
    /// exit before it. True if events came.
    fn await_start(&mut self) -> Attempt<bool> {
        if self.container.started <= Some(self.latest_event())
            || self.container.name != self.task.name
        {
            return Ok(false);
        }
        let filled = async { timeout(START_EVENT, self.task.inbox.filled()).await.is_ok() };
        Ok(self.waiter.wait(filled)?)
    }

    /// Adds a gap, unless the container's last run was read to its end.
    fn note_removal(&mut self, followed_from: Option<Nanos>) -> Attempt<()> {
        let drained = self.checkpoint.drained.max(followed_from);
        let ran_since =
            |it: &Event| it.id == self.checkpoint.id && it.is_start() && Some(it.time) > drained;
        if drained.is_none() || self.queue.iter().any(ran_since) {
            self.store_events(Event::is_start)?;
            let cause = "the container was removed, so its last lines may be missing";
            self.lines.lose(cause, now());
        }
        Ok(())
    }

    /// Stores this container's events from the front of the queue, for as long as they are `due`.
    pub fn store_events(&mut self, due: impl Fn(&Event) -> bool) -> Attempt<()> {
        while let Some(event) =
            self.queue.front().filter(|it| it.id == self.checkpoint.id && due(it))
        {
            let (time, is_start) = (event.time, event.is_start());
            if let Some(item) = event.item(self.checkpoint.starts) {
                if event.is_exit() {
                    self.lines.cut();
                }
                self.store_lines()?;
                let before = self.checkpoint.encode(self.lines.position());
                self.checkpoint.last_event = self.checkpoint.last_event.max(time);
                self.checkpoint.starts += u64::from(is_start);
                self.checkpoint.drained.take_if(|drained| is_start && *drained < time);
                let checkpoints = [before, self.checkpoint.encode(self.lines.position())];
                self.sink.store(&[item], |at| checkpoints[at].clone())?;
            }
            self.queue.pop_front();
        }
        Ok(())
    }

    pub fn store_lines(&mut self) -> Attempt<()> {
        let (items, mut positions): (Vec<_>, Vec<_>) = self.lines.ready.drain(..).unzip();
        if !items.is_empty() {
            self.sink.remind(self.lines.earlier());
        }
        positions.push(self.lines.position());
        self.sink.store(&items, |at| self.checkpoint.encode(positions[at]))
    }
}
