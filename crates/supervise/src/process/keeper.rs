//! The keeper: the small process between the recorder and the command.
//!
//! It is the parent of the command and of every orphan beneath it, so it knows when they are all
//! gone, and then it exits. With a pty it leads the session, as a shell would: the kernel drops
//! Ctrl-Z for a command that leads its own. It writes to nothing but its socket.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{WaitOptions, getpid, getppid};
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr, tcsetpgrp};

use super::protocol::{Channel, Order, Placement, Report, Setup};
use super::{Exit, descendants, sys, table};
use crate::signals::{self, Delivery};

/// Without "tailspool" in it, so that killing the recorder by name spares the one who cleans up.
pub(super) const NAME: &str = "run-keeper";
pub(super) const FLAG: &str = "--keeper-socket=";

/// A process of another user, or one stuck in the kernel, may never die; we must not wait forever.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
const KILL_INTERVAL: Duration = Duration::from_millis(50);

/// Never returns if this process was started as a keeper. Call it first in `main`.
pub fn become_keeper_if_asked() {
    let mut args = std::env::args_os().skip(1);
    let socket = args.next().and_then(|arg| arg.to_str()?.strip_prefix(FLAG)?.parse().ok());
    let Some(Ok(socket)) = socket.map(sys::adopt) else { return };
    let mut channel = Channel::new(socket.into());
    // Before the order, so that the command does not wait for these.
    descendants::set_own_name(NAME);
    descendants::adopt_orphans();
    let signals = signals::catch_all();
    if let Some(Order::Start(setup)) = channel.receive().and_then(|mut orders| orders.pop()) {
        match signals.and_then(|signals| Keeper::start(&setup, &Vec::from_iter(args), signals)) {
            Ok(keeper) => keeper.serve(channel),
            Err(error) => {
                let errno = error.raw_os_error().unwrap_or(libc::EINVAL);
                channel.send(&Report::NotStarted { errno });
            }
        }
    }
    std::process::exit(0);
}

struct Keeper {
    command_pid: i32,
    command_running: bool,
    /// The command is stopped, and the recorder has not asked for it to go on.
    command_stopped: bool,
    recorder_pid: i32,
    signals: Delivery,
    /// The signals that we got too, and that the recorder has yet to forward.
    witnessed: Vec<i32>,
    pty: Option<OwnedFd>,
    keyboard: Option<(OwnedFd, Termios)>,
    keyboard_is_raw: bool,
    outputs: Vec<OwnedFd>,
    discarding: bool,
    released: bool,
    killing_since: Option<Instant>,
}

impl Keeper {
    fn start(setup: &Setup, command_line: &[OsString], signals: Delivery) -> io::Result<Keeper> {
        let (program, args) = command_line.split_first().ok_or(Errno::NOENT)?;
        let outputs = setup.outputs.iter().map(|&fd| sys::adopt(fd)).collect::<Result<_, _>>()?;
        let keyboard = setup.keyboard.map(sys::adopt).transpose()?;
        let keyboard = keyboard.and_then(|fd| tcgetattr(&fd).ok().map(|modes| (fd, modes)));
        let recorder_pid = getppid().map_or(0, |pid| pid.as_raw_pid());

        sys::set_blocked(&[libc::SIGTTIN, libc::SIGTTOU], true);
        let mut pty = None;
        if setup.placement == Placement::OwnTerminal {
            rustix::process::ioctl_tiocsctty(io::stdout())?;
            pty = Some(io::stdout().as_fd().try_clone_to_owned()?);
        }

        let mut command = Command::new(program);
        sys::prepare_command(command.args(args), setup.placement);
        let command_pid = command.spawn()?.id().cast_signed();

        let_go_of_stdio();

        Ok(Keeper {
            command_pid,
            command_running: true,
            command_stopped: false,
            recorder_pid,
            signals,
            witnessed: Vec::new(),
            pty,
            keyboard,
            keyboard_is_raw: false,
            outputs,
            discarding: false,
            released: false,
            killing_since: None,
        })
    }

    fn serve(mut self, mut channel: Channel<Report, Order>) {
        // What has arrived by now may have come before the command was there to get it.
        self.take_signals();
        self.witnessed.clear();
        channel.send(&Report::Started { pid: self.command_pid });
        let mut recorder_present = true;
        while self.reap(&mut channel) && !self.has_nothing_to_wait_for() {
            if self.killing_since.is_some() {
                self.signal_all(libc::SIGKILL);
            }
            let mut interests = vec![
                sys::readable(Some(self.signals.get_read().as_fd())),
                sys::readable((recorder_present && !self.released).then(|| channel.as_fd())),
            ];
            if self.discarding {
                interests.extend(self.outputs.iter().map(|fd| sys::readable(Some(fd.as_fd()))));
            }
            let again = self.killing_since.map(|_| Instant::now() + KILL_INTERVAL);
            let mut ready =
                sys::wait(&interests, again).into_iter().skip(1).map(|it| !it.is_empty());

            self.take_signals();
            if ready.next() == Some(true) {
                match channel.receive() {
                    Some(orders) => orders.into_iter().for_each(|order| self.obey(order)),
                    None => {
                        recorder_present = false;
                        self.restore_keyboard();
                        self.obey(Order::KillAll);
                    }
                }
            }
            self.outputs.retain(|output| ready.next() != Some(true) || discard_some(output));
        }
        if self.is_killing_in_vain() {
            let pids = table::descendants().iter().map(|process| process.pid).collect();
            channel.send(&Report::Unkillable { pids });
        }
    }

    fn is_killing_in_vain(&self) -> bool {
        self.killing_since.is_some_and(|since| since.elapsed() > KILL_TIMEOUT)
    }

    fn has_nothing_to_wait_for(&self) -> bool {
        self.is_killing_in_vain()
            || (self.released && (!self.discarding || self.outputs.is_empty()))
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Start(_) => {}
            Order::Forward { signal } => self.forward(signal),
            Order::TerminateAll => {
                self.signal_all(libc::SIGTERM);
                self.signal_all(libc::SIGCONT);
            }
            Order::KillAll => self.killing_since = self.killing_since.or(Some(Instant::now())),
            Order::KeyboardIsRaw(raw) => self.keyboard_is_raw = raw,
            Order::DiscardOutput => self.discarding = true,
            Order::Release => {
                self.released = true;
                if self.discarding {
                    // We will outlive the recorder, whose caller may wait for any of these to close.
                    self.keyboard = None;
                    sys::close_inherited();
                }
            }
        }
    }

    /// Collects every child that has changed state, and says whether any child is left.
    fn reap(&mut self, channel: &mut Channel<Report, Order>) -> bool {
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
        loop {
            let status = match rustix::process::wait(options) {
                Ok(Some((pid, status))) if self.is_command(pid.as_raw_pid()) => status,
                Ok(Some(_)) | Err(Errno::INTR) => continue,
                Ok(None) => return true,
                Err(_) => return false,
            };
            self.take_signals();
            let code = status.exit_status().map(Exit::Code);
            if let Some(exit) = code.or(status.terminating_signal().map(Exit::Signal)) {
                self.command_running = false;
                // When we exit, the kernel hangs up on the foreground: let that be us alone.
                if let Some(pty) = self.pty.take() {
                    let _ = tcsetpgrp(pty, getpid());
                }
                channel.send(&Report::Exited(exit));
            } else if let Some(signal) = status.stopping_signal() {
                self.command_stopped = true;
                channel.send(&Report::Stopped { signal });
            } else if std::mem::take(&mut self.command_stopped)
                && !self.witnessed.contains(&libc::SIGCONT)
            {
                // The recorder suspends itself with the command, so it must go on with it too. Only
                // if it has not already: a late SIGCONT would undo the next Ctrl-Z.
                sys::signal_process(self.recorder_pid, libc::SIGCONT);
            }
        }
    }

    fn is_command(&self, pid: i32) -> bool {
        self.command_running && pid == self.command_pid
    }

    fn take_signals(&mut self) {
        for info in self.signals.pending().filter(|info| info.si_signo != libc::SIGCHLD) {
            let signal = info.si_signo;
            if signals::is_stop_request(signal) && sys::sender_of(&info) == self.command_pid {
                // `kill $PPID` means the recorder.
                sys::signal_process(self.recorder_pid, signal);
            } else if !self.witnessed.contains(&signal) {
                self.witnessed.push(signal);
            }
        }
    }

    fn forward(&mut self, signal: i32) {
        let reached_our_group = self.witnessed.contains(&signal);
        self.witnessed.retain(|&witnessed| witnessed != signal);
        self.command_stopped &= signal != libc::SIGCONT;
        if !self.command_running {
            return;
        }
        let group = sys::group_of(self.command_pid);
        if group != sys::group_of(0) {
            sys::signal_group(group, signal);
        } else if !reached_our_group {
            // The group also holds the recorder and the rest of its pipeline.
            self.signal_descendants(signal, |process| process.group == group);
        }
    }

    fn signal_all(&self, signal: i32) {
        self.signal_descendants(signal, |_| true);
    }

    fn signal_descendants(&self, signal: i32, chosen: impl Fn(&table::Process) -> bool) {
        let processes = table::descendants();
        if processes.is_empty() {
            sys::signal_group(self.command_pid, signal);
            if self.command_running && sys::group_of(self.command_pid) != self.command_pid {
                sys::signal_process(self.command_pid, signal);
            }
        }
        for process in processes.into_iter().filter(chosen) {
            sys::signal_process(process.pid, signal);
        }
    }

    fn restore_keyboard(&mut self) {
        let Some((keyboard, modes)) = self.keyboard.take().filter(|_| self.keyboard_is_raw) else {
            return;
        };
        // If it is no longer raw, the shell has been quicker and has set its own modes.
        if tcgetattr(&keyboard).is_ok_and(|now| !now.local_modes.contains(LocalModes::ISIG)) {
            let _ = tcsetattr(&keyboard, OptionalActions::Now, &modes);
        }
    }
}

/// Our stdio is the command's: holding it would hide the end of its output, and of its input.
fn let_go_of_stdio() {
    // A bare sandbox may have no /dev/null, and any descriptor will do.
    if let Ok(nothing) = File::open("/dev/null").or_else(|_| File::open("/")) {
        let _ = rustix::stdio::dup2_stdin(&nothing);
        let _ = rustix::stdio::dup2_stdout(&nothing);
        let _ = rustix::stdio::dup2_stderr(&nothing);
    }
}

/// Reads once, and says whether more may come.
fn discard_some(input: &OwnedFd) -> bool {
    let read = rustix::io::read(input, &mut [0; 16 * 1024]);
    matches!(read, Ok(1..) | Err(Errno::AGAIN | Errno::INTR))
}
