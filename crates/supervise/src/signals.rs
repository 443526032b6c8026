//! The signals that the recorder receives, as a descriptor that its loops can wait on.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use libc::{
    SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
    SIGWINCH,
};
use rustix::process::{Signal, WaitOptions};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::live_runs::STOP;
use crate::process::{sys, was_ignored};

/// All but the first two are passed on.
const CAUGHT: [i32; 12] = [
    STOP.as_raw(),
    SIGCHLD,
    SIGHUP,
    SIGINT,
    SIGQUIT,
    SIGTERM,
    SIGUSR1,
    SIGUSR2,
    SIGALRM,
    SIGWINCH,
    SIGTSTP,
    SIGCONT,
];
const STOP_REQUESTS: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// Linux's `si_code` for a signal that a terminal made, and no process sent.
const SI_KERNEL: i32 = 0x80;

/// Someone wants the whole run to end.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StopRequest {
    pub signal: i32,
    pub from_keyboard: bool,
}

pub(crate) type Delivery = SignalDelivery<UnixStream, WithRawSiginfo>;

/// Catches our signals from now on, even if we were started with them blocked or ignored.
pub(crate) fn catch_all() -> io::Result<Delivery> {
    let (read, write) = UnixStream::pair()?;
    let delivery = SignalDelivery::with_pipe(read, write, WithRawSiginfo, CAUGHT)?;
    sys::set_blocked(&CAUGHT, false);
    Ok(delivery)
}

pub(crate) struct Signals {
    delivery: Delivery,
    stop_request: Option<StopRequest>,
    is_stop_commanded: bool,
}

impl Signals {
    pub fn install() -> io::Result<Signals> {
        Ok(Signals { delivery: catch_all()?, stop_request: None, is_stop_commanded: false })
    }

    /// The signals to pass on that have arrived since the last call.
    pub fn take(&mut self) -> Vec<i32> {
        let mut arrived = Vec::new();
        for info in self.delivery.pending() {
            let signal = info.si_signo;
            if signal == SIGCHLD {
                reap_as_init();
                continue;
            }
            if signal == STOP.as_raw() {
                // The kernel sends it too, about a socket.
                self.is_stop_commanded |= info.si_code != SI_KERNEL;
                continue;
            }
            if is_stop_request(signal) {
                let from_keyboard = signal == SIGINT && info.si_code == SI_KERNEL;
                self.stop_request.get_or_insert(StopRequest { signal, from_keyboard });
            }
            arrived.push(signal);
        }
        arrived
    }

    /// The first stop request that [`take`](Self::take) has seen.
    pub fn stop_request(&self) -> Option<StopRequest> {
        let commanded = StopRequest { signal: SIGTERM, from_keyboard: false };
        self.stop_request.or(self.is_stop_commanded.then_some(commanded))
    }

    /// Whether `tailspool stop` has asked, which leaves the command no choice.
    pub fn is_stop_commanded(&self) -> bool {
        self.is_stop_commanded
    }

    /// Counts a Ctrl-C that went to the child's pty as a key, and so never signalled us.
    pub fn note_typed_interrupt(&mut self, killed_the_child: bool) {
        self.stop_request.get_or_insert(StopRequest { signal: SIGINT, from_keyboard: true });
        if killed_the_child {
            // Without us, the script or pipeline around the command would have got it too.
            let _ = rustix::process::kill_current_process_group(Signal::INT);
        }
    }

    /// Sleeps, with no child to look after, until the deadline, a signal or `also` is readable.
    /// Returns whether `also` is.
    pub fn sleep(&mut self, deadline: Option<Instant>, also: Option<BorrowedFd<'_>>) -> bool {
        let ready = sys::wait(&[sys::readable(also), sys::readable(Some(self.as_fd()))], deadline);
        if self.take().contains(&SIGTSTP) && !was_ignored(SIGTSTP) {
            sys::suspend(false);
        }
        !ready[0].is_empty()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.delivery.get_read().as_fd()
    }
}

/// Under `nohup`, a hang-up asks nothing of us.
pub(crate) fn is_stop_request(signal: i32) -> bool {
    STOP_REQUESTS.contains(&signal) && !was_ignored(signal)
}

/// The command's orphans go to its keeper, but PID 1 also inherits those of `docker exec`.
fn reap_as_init() {
    if rustix::process::getpid().is_init() {
        while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
    }
}
