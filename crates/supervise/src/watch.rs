//! Attends a running command until all its output is in.
//!
//! A single loop waits for the keeper, our signals, the keyboard, the observer and the capturing
//! threads. It sleeps with no timeout unless a limit is set.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use libc::{SIGCONT, SIGINT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
use tailspool_intake::Recorder;

use crate::attempt::{Cut, Ended};
use crate::capture::Capture;
use crate::limits::{Clock, Limits};
use crate::observer::{Observation, Observer};
use crate::process::{Child, Exit, sys};
use crate::signals::{Signals, is_stop_request};
use crate::terminal::{Terminal, is_foreground_job};

/// How long a background process may keep the output open; with our own exit, under 2 s.
const LINGER: Duration = Duration::from_millis(1800);
/// Before we suspend, the child's last output must be on the screen: it has been once the child has
/// been quiet for the first, and we wait no longer than the second.
const SETTLED_AFTER: Duration = Duration::from_millis(20);
const SETTLE_LIMIT: Duration = Duration::from_millis(500);

pub(crate) struct Watch<'a> {
    child: Child,
    captures: Vec<Capture>,
    terminal: Option<Terminal>,
    recorder: Option<&'a Recorder>,
    signals: &'a mut Signals,
    clock: Clock,
    /// With the number of the attempt.
    observer: Option<(&'a dyn Observer, u32)>,
    /// As it was when the command exited or we set out to end it.
    observation: Observation,
    /// We got SIGTSTP, and will suspend as soon as the child has.
    suspension_asked: bool,
}

impl<'a> Watch<'a> {
    pub fn new(
        child: Child,
        terminal: Option<Terminal>,
        limits: Limits,
        recorder: Option<&'a Recorder>,
        signals: &'a mut Signals,
    ) -> Self {
        let (captures, clock) = (Vec::new(), Clock::start(limits));
        let mut watch = Watch {
            child,
            captures,
            terminal,
            recorder,
            signals,
            clock,
            observer: None,
            observation: Observation::default(),
            suspension_asked: false,
        };
        watch.take_keyboard();
        watch
    }

    pub fn heed(&mut self, observer: &'a dyn Observer, attempt: u32) {
        self.observer = Some((observer, attempt));
    }

    pub fn add(&mut self, capture: Capture) {
        self.captures.push(capture);
    }

    pub fn until_the_end(mut self) -> Ended {
        let exit = self.wait_for_exit();
        let (duration, timeout) = (self.clock.elapsed(), self.clock.timeout());
        self.finish_off();
        let cuts = self.drain();
        self.close_terminal(exit);
        let tails = self.captures.iter().map(Capture::take_tail).collect();
        let observation = self.observation;
        Ended { remains: self.child, exit, timeout, observation, duration, tails, cuts }
    }

    fn wait_for_exit(&mut self) -> Exit {
        loop {
            if let Some(exit) = self.child.exit() {
                self.suspension_asked = false;
                return exit;
            }
            self.observe();
            if self.observation.breach.is_some() || self.signals.is_stop_commanded() {
                self.clock.end(&mut self.child);
            }
            let silent_since = self.silent_since();
            let limit = self.clock.enforce(&mut self.child, silent_since);
            let retry = self.take_keyboard();
            self.step(limit.into_iter().chain(retry).min());
        }
    }

    fn observe(&mut self) {
        let Some((observer, attempt)) = self.observer.filter(|_| !self.clock.is_ending()) else {
            return;
        };
        self.observation = observer.observe(attempt);
        // Another process may have written to the run unnoticed.
        if self.clock.is_due(self.silent_since()) {
            observer.catch_up();
            self.observation = observer.observe(attempt);
        }
    }

    fn silent_since(&self) -> Option<Instant> {
        let printed = self.captures.iter().map(Capture::silent_since);
        printed.chain(self.observation.active_until).max()
    }

    /// A limit ends the whole attempt, and not only its first process.
    fn finish_off(&mut self) {
        while self.clock.is_ending() && self.child.news().is_some() {
            let limit = self.clock.enforce(&mut self.child, None);
            self.step(limit);
        }
    }

    fn drain(&mut self) -> Vec<(&'static str, Cut)> {
        let linger_end = Instant::now() + LINGER;
        while !self.is_drained() && Instant::now() < linger_end {
            self.step(Some(linger_end));
        }
        let held_open = self.captures.iter().filter(|capture| capture.cut_if_held_open());
        let mut cuts: Vec<_> = held_open.map(|capture| (capture.source, Cut::HeldOpen)).collect();

        // What is left is finite, so only our reader can delay us. It may, until we are told to stop.
        let mut drain_deadline = None;
        while !self.is_drained() && drain_deadline.is_none_or(|end| Instant::now() < end) {
            self.restore_keyboard();
            if self.signals.stop_request().is_some() && drain_deadline.is_none() {
                drain_deadline = Instant::now().checked_add(self.clock.grace());
            }
            self.step(drain_deadline);
        }
        let stuck = self.captures.iter().filter(|capture| !capture.is_done());
        cuts.extend(stuck.map(|capture| (capture.source, Cut::ReaderStuck)));
        if !cuts.is_empty() {
            self.child.discard_output();
        }
        cuts
    }

    fn is_drained(&self) -> bool {
        self.captures.iter().all(Capture::is_done)
    }

    fn close_terminal(&mut self, exit: Exit) {
        self.restore_keyboard();
        if self.terminal.take().is_some_and(|terminal| terminal.last_key_interrupts()) {
            self.signals.note_typed_interrupt(exit == Exit::Signal(SIGINT));
        }
    }

    /// Waits once, and deals with whatever has happened.
    fn step(&mut self, deadline: Option<Instant>) {
        let running = self.child.exit().is_none();
        let mut interests = vec![
            sys::readable(Some(self.signals.as_fd())),
            sys::readable(self.child.news()),
            self.terminal.as_ref().filter(|_| running).and_then(Terminal::interest),
        ];
        interests.extend(self.captures.iter().map(|capture| sys::readable(capture.completion())));
        let observer = self.observer.filter(|_| running && !self.clock.is_ending());
        interests.push(sys::readable(observer.map(|(observer, _)| observer.alarm())));
        let ready: Vec<_> = sys::wait(&interests, deadline).iter().map(|f| !f.is_empty()).collect();

        if ready[1] {
            self.child.update();
        }
        for signal in self.signals.take() {
            self.on_signal(signal);
        }
        if let Some(terminal) = self.terminal.as_mut().filter(|_| ready[2]) {
            terminal.relay_keys();
        }
        for (capture, _) in self.captures.iter_mut().zip(&ready[3..]).filter(|(_, ready)| **ready) {
            capture.mark_done();
        }
        let stopped = self.child.take_stop().is_some_and(|signal| self.follows_stop(signal));
        if stopped || (self.suspension_asked && !running) {
            self.suspend();
        }
    }

    fn on_signal(&mut self, signal: i32) {
        match (signal, &self.terminal) {
            (SIGWINCH, Some(terminal)) => return terminal.copy_size(),
            (SIGTSTP, _) => self.suspension_asked = true,
            (SIGCONT, _) => {
                self.suspension_asked = false;
                self.child.take_stop();
            }
            (SIGTERM, _) if is_stop_request(signal) => self.clock.on_sigterm(),
            _ => {}
        }
        self.child.forward(signal);
    }

    /// A shell sees only us, so we must suspend when the child does. With nobody there to continue
    /// us we stay awake, and the timeouts go on.
    fn follows_stop(&self, signal: i32) -> bool {
        // These two stop a whole group: if it is ours, we have been stopped and continued by now.
        !matches!(signal, SIGTTIN | SIGTTOU) && (self.suspension_asked || is_foreground_job())
    }

    fn suspend(&mut self) {
        let since = Instant::now();
        while since.elapsed() < SETTLE_LIMIT {
            std::thread::sleep(SETTLED_AFTER);
            let busy = |capture: &Capture| {
                capture.has_unread_output() || capture.silent_since().elapsed() < SETTLED_AFTER
            };
            if !self.captures.iter().any(busy) {
                break;
            }
        }
        self.recorder.map(Recorder::flush);
        let arrived = self.signals.take();
        for &signal in &arrived {
            self.on_signal(signal);
        }
        if arrived.contains(&SIGCONT) {
            return;
        }
        // In raw mode Ctrl-Z has bypassed the rest of our job, which the shell also waits for.
        let whole_group = self.terminal.as_ref().is_some_and(Terminal::is_raw);
        self.restore_keyboard();
        sys::suspend(whole_group);

        self.suspension_asked = false;
        self.clock.leave_out(since.elapsed());
        self.take_keyboard();
        self.child.forward(SIGCONT);
    }

    /// Says when to try again, if we are in the background.
    fn take_keyboard(&mut self) -> Option<Instant> {
        let terminal = self.terminal.as_mut()?;
        let retry = terminal.take_keyboard();
        self.child.set_keyboard_raw(terminal.is_raw());
        retry
    }

    fn restore_keyboard(&mut self) {
        if let Some(terminal) = &mut self.terminal {
            terminal.restore_keyboard();
            self.child.set_keyboard_raw(false);
        }
    }
}
