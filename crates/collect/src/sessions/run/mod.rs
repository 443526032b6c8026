//! Records the sessions of the agents among a run's processes, on a thread of its own.
//!
//! The `tree` notices agents, a `family` of processes finds its sessions, and the `tracker` stores
//! them. Between two looks the thread sleeps until the `alarm` has news. It also looks by itself,
//! ever more rarely while nothing happens: lines are chosen by their times, so a late look loses none.

mod alarm;
mod family;
mod ownership;
mod rivals;
mod tracker;
mod tree;

use std::ffi::OsString;
use std::io::{self, PipeWriter, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::time::{Duration, Instant};

use tailspool_journal::{Micros, StreamName, now};

use self::alarm::{Alarm, Woken};
use self::tracker::Tracker;
use crate::Environment;
use crate::file::Pattern;

/// Half the usual, since a cap on memory counts all of a stack.
const STACK_BYTES: usize = 1 << 20;
const FIRST_INTERVAL: Duration = Duration::from_millis(5);
/// After news. It is also the least time between two looks for news.
const SHORT_INTERVAL: Duration = Duration::from_millis(25);
/// While the command computes, it may be about to start an agent.
const BUSY_INTERVAL: Duration = Duration::from_millis(200);
/// While an agent works and its files cannot be watched, or the store fails.
const BLIND_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);
const INTERVAL_GROWTH: u32 = 3;
/// After a look we rest this many times as long, which keeps looking to a small share of a core.
const REST_FACTOR: u32 = 25;
const LONGEST_REST: Duration = Duration::from_millis(500);
/// Ending a watch takes the kernel several milliseconds, which a brief command should not pay.
const WATCH_AFTER: Duration = Duration::from_millis(50);

pub struct RunPlan {
    /// For a guest in the run's stream.
    pub environment: Environment,
    pub stream: StreamName,
    /// The files whose lines `--attach` stores.
    pub attached: Vec<Pattern>,
    /// Waits for the run's own events, which are to stand before a session's lines.
    pub flush: Box<dyn Fn() -> bool + Send>,
    /// Is given the working directory of each agent, at each look.
    pub on_agent: Box<dyn Fn(&Path) + Send>,
}

pub struct RunSessions {
    requests: Sender<Request>,
    bell: PipeWriter,
}

/// A sender is dropped when its request has been met.
enum Request {
    Started { command: Vec<String>, pid: i32, between: Range<Micros> },
    CatchUp(Sender<()>),
    Finish(Sender<()>),
}

impl RunSessions {
    pub fn start(plan: RunPlan) -> io::Result<Self> {
        let (rung, bell) = io::pipe()?;
        let (requests, inbox) = mpsc::channel();

        let tracker = Tracker::new(plan);
        let thread = std::thread::Builder::new().name("sessions".into()).stack_size(STACK_BYTES);
        thread.spawn(move || follow(tracker, Alarm::new(rung), &inbox))?;
        Ok(Self { requests, bell })
    }

    pub fn command_started(&self, command: &[OsString], pid: i32, since: Micros) {
        let command = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        self.send(Request::Started { command, pid, between: since..now() });
    }

    /// The receiver hangs up when all that the sessions hold now is stored.
    pub fn catch_up(&self) -> Receiver<()> {
        self.ask(Request::CatchUp)
    }

    /// The receiver hangs up when the rest is stored. Agents that still run are no longer followed.
    pub fn finish(&self) -> Receiver<()> {
        self.ask(Request::Finish)
    }

    fn ask(&self, request: fn(Sender<()>) -> Request) -> Receiver<()> {
        let (sender, done) = mpsc::channel();
        self.send(request(sender));
        done
    }

    fn send(&self, request: Request) {
        if self.requests.send(request).is_ok() {
            let _ = (&self.bell).write(&[0]);
        }
    }
}

fn follow(mut tracker: Tracker, mut alarm: Alarm, inbox: &Receiver<Request>) {
    let since = Instant::now();
    let mut interval = LONGEST_INTERVAL;
    let mut rest = Duration::ZERO;
    loop {
        let woken = alarm.sleep(rest, interval);
        let mut waiters = Vec::new();
        let mut should_look = woken != Woken::Bell;
        loop {
            match inbox.try_recv() {
                Ok(Request::Started { command, pid, between }) => {
                    should_look |= tracker.tree.command_started(&command, pid, between);
                    interval = FIRST_INTERVAL;
                }
                Ok(Request::CatchUp(waiter)) => waiters.push(waiter),
                Ok(Request::Finish(_waiter)) => return tracker.finish(),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => return,
            }
        }
        if !should_look && waiters.is_empty() {
            continue;
        }
        let looking = Instant::now();
        let outlook = tracker.look(woken == Woken::Launch);
        drop(waiters);
        rest = (looking.elapsed() * REST_FACTOR).clamp(SHORT_INTERVAL, LONGEST_REST);

        let may_watch = outlook.has_agent || since.elapsed() >= WATCH_AFTER;
        let has_new_watch = may_watch && alarm.watch(&outlook.directories);
        alarm.await_exit_of(&outlook.awaited);
        let has_news = woken == Woken::Launch || woken == Woken::Write && outlook.has_agent;
        interval = (interval * INTERVAL_GROWTH).min(LONGEST_INTERVAL);
        if has_news || has_new_watch && outlook.has_agent {
            interval = rest;
        } else if outlook.is_busy {
            interval = interval.min(BUSY_INTERVAL.max(rest));
        } else if outlook.has_failed || outlook.has_agent && !alarm.is_watching() {
            interval = interval.min(BLIND_INTERVAL);
        }
    }
}
