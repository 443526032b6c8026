//! Reads one output of the child on a thread: into the journal, on to our own output, and into
//! the tail that diagnosis reads.
//!
//! A slow reader of our output holds the child back, as it would without us. A closed one only
//! ends the passing on.

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use rustix::event::PollFlags;
use rustix::io::Errno;
use tailspool_intake::{Recorder, pump};
use tailspool_mask::Masker;

use crate::diagnosis::Tail;
use crate::notice::{note_passed_on, notice};
use crate::piped::{Sink, drain};
use crate::process::sys;

/// What of the child's output we pass on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Echo {
    Unchanged,
    Masked,
    Nothing,
}

/// Where one output of the child goes.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub source: &'static str,
    pub echo_to: BorrowedFd<'static>,
}

struct Progress {
    tail: Tail,
    /// `None` while we are passing output on.
    waiting_since: Option<Instant>,
}

pub(crate) struct Capture {
    pub source: &'static str,
    input: Arc<OwnedFd>,
    progress: Arc<Mutex<Progress>>,
    /// We shut it to stop the thread, which closes its end when it is done; then it is `None`.
    line: Option<UnixStream>,
}

impl Capture {
    pub fn start(input: OwnedFd, route: Route, echo: Echo, to: &Recorder) -> io::Result<Capture> {
        let mut source = to.source(route.source);
        let is_seen = echo == Echo::Masked && rustix::termios::isatty(route.echo_to);
        let masker = is_seen.then(|| Masker::new(to.rules().clone()));
        let mut echo = Echoing { what: echo, route, masker };
        Capture::spawn(input, route.source, move |input, stop, progress| {
            let end = pump(input, &mut source, Some(stop), |raw, masked| {
                let mut known = progress.lock();
                known.tail.push(masked, Instant::now());
                let waiting_since = known.waiting_since.take();
                drop(known);
                echo.pass_on(raw, masked);
                progress.lock().waiting_since =
                    if raw.is_empty() { waiting_since } else { Some(Instant::now()) };
            });
            echo.finish();
            end
        })
    }

    /// Records nothing, and gives the bytes to `sink`.
    pub fn start_into(input: OwnedFd, source: &'static str, mut sink: Sink) -> io::Result<Capture> {
        Capture::spawn(input, source, move |input, stop, progress| {
            drain(input, stop, |bytes| {
                progress.lock().waiting_since = None;
                sink(bytes);
                progress.lock().waiting_since = Some(Instant::now());
            })
        })
    }

    /// `read` gets the input, and what becomes readable when it should stop.
    fn spawn(
        input: OwnedFd,
        source: &'static str,
        read: impl FnOnce(BorrowedFd<'_>, BorrowedFd<'_>, &Mutex<Progress>) -> io::Result<()>
        + Send
        + 'static,
    ) -> io::Result<Capture> {
        let (ours, theirs) = UnixStream::pair()?;
        let progress = Progress { tail: Tail::new(source), waiting_since: Some(Instant::now()) };
        let (input, progress) = (Arc::new(input), Arc::new(Mutex::new(progress)));
        let capture = Capture {
            source,
            input: Arc::clone(&input),
            progress: Arc::clone(&progress),
            line: Some(ours),
        };
        std::thread::Builder::new().name(source.into()).spawn(move || {
            if let Err(error) = read(input.as_fd(), theirs.as_fd(), &progress) {
                notice(format_args!("cannot read the command's {source}: {error}"));
            }
            drop(theirs);
        })?;
        Ok(capture)
    }

    /// Becomes readable when the thread is done; `None` once [`mark_done`](Self::mark_done).
    pub fn completion(&self) -> Option<BorrowedFd<'_>> {
        self.line.as_ref().map(AsFd::as_fd)
    }

    pub fn mark_done(&mut self) {
        self.line = None;
    }

    pub fn is_done(&self) -> bool {
        self.line.is_none()
    }

    /// Since when the child has printed nothing. Time that we keep it waiting does not count.
    pub fn silent_since(&self) -> Instant {
        self.progress.lock().waiting_since.unwrap_or_else(Instant::now)
    }

    pub fn has_unread_output(&self) -> bool {
        self.input_state().contains(PollFlags::IN)
    }

    /// If some process could still write, stops after what has been written, and says so.
    pub fn cut_if_held_open(&self) -> bool {
        let held = self.line.as_ref().filter(|_| !self.input_state().contains(PollFlags::HUP));
        held.is_some_and(|line| line.shutdown(Shutdown::Write).is_ok())
    }

    pub fn take_tail(&self) -> Tail {
        std::mem::replace(&mut self.progress.lock().tail, Tail::new(self.source))
    }

    fn input_state(&self) -> PollFlags {
        sys::wait(&[sys::readable(Some(self.input.as_fd()))], Some(Instant::now()))[0]
    }
}

struct Echoing {
    what: Echo,
    route: Route,
    /// For a terminal, which needs the moves that the recording leaves out.
    masker: Option<Masker>,
}

impl Echoing {
    fn pass_on(&mut self, raw: &[u8], recorded: &[u8]) {
        match (self.what, &mut self.masker) {
            (Echo::Unchanged, _) => self.write(raw),
            (Echo::Masked, None) => self.write(recorded),
            (Echo::Masked, Some(masker)) => {
                let mut masked = Vec::new();
                masker.push(raw, &mut masked);
                self.write(&masked);
            }
            (Echo::Nothing, _) => {}
        }
    }

    fn finish(&mut self) {
        if let (Echo::Masked, Some(masker)) = (self.what, &mut self.masker) {
            let mut held_back = Vec::new();
            masker.finish(&mut held_back);
            self.write(&held_back);
        }
    }

    fn write(&mut self, mut rest: &[u8]) {
        note_passed_on(self.route.echo_to, rest);
        while !rest.is_empty() {
            match rustix::io::write(self.route.echo_to, rest) {
                Ok(count) => rest = &rest[count..],
                Err(Errno::INTR) => {}
                // Whoever shares the descriptor has made it non-blocking.
                Err(Errno::AGAIN) => {
                    sys::wait(&[Some((self.route.echo_to, PollFlags::OUT))], None);
                }
                Err(error) => return self.give_up(error),
            }
        }
    }

    fn give_up(&mut self, error: Errno) {
        self.what = Echo::Nothing;
        if !matches!(error, Errno::PIPE | Errno::CONNRESET) {
            let source = self.route.source;
            notice(format_args!("cannot forward {source}: {error}; it is still being recorded"));
        }
    }
}
