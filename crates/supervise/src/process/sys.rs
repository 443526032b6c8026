//! The system calls for which no safe wrapper fits, and the waiting that all our loops share.
//!
//! Process ids are plain integers here: in a pid namespace a group's id can be 0, which rustix's
//! `Pid` cannot hold.
#![allow(unsafe_code)]

use std::io;
use std::mem::zeroed;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::{Errno, FdFlags, fcntl_setfd};

use super::{Placement, inherited};

/// A path that starts this program again; on Linux even after an upgrade has replaced its file.
pub(super) fn own_program() -> io::Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if running.exists() {
        return Ok(running.into());
    }
    std::env::current_exe().or_else(|error| std::env::args_os().next().map(Into::into).ok_or(error))
}

/// Whether the process at a socket's other end has our user id.
pub fn is_own_user(socket: &UnixStream) -> bool {
    #[cfg(target_os = "linux")]
    {
        let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
        let mut len = size_of_val(&peer) as libc::socklen_t;
        let (socket, into) = (socket.as_raw_fd(), (&raw mut peer).cast());
        // SAFETY: the call writes at most `len` bytes to `peer`, which holds only integers.
        let status = unsafe {
            libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, into, &raw mut len)
        };
        status == 0 && peer.uid == rustix::process::geteuid().as_raw()
    }
    #[cfg(not(target_os = "linux"))]
    false
}

/// Keeps glibc from setting up a heap for each thread. A run has ten, most of which only wait.
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes two integers, and locks the allocator while it sets a number.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// In microseconds, with the time that the machine has slept.
pub(super) fn time_since_boot() -> i64 {
    #[cfg(target_os = "linux")]
    let clock = libc::CLOCK_BOOTTIME;
    #[cfg(not(target_os = "linux"))]
    let clock = libc::CLOCK_MONOTONIC;
    // SAFETY: `timespec` holds only integers, and the call writes to nothing else.
    let time = unsafe {
        let mut time: libc::timespec = zeroed();
        libc::clock_gettime(clock, &raw mut time);
        time
    };
    time.tv_sec * 1_000_000 + time.tv_nsec / 1000
}

/// Has the keeper start in its place, with the descriptors `lent` and our original signal state.
pub(super) fn prepare_keeper(keeper: &mut Command, placement: Placement, lent: Vec<RawFd>) {
    // SAFETY: the closure allocates nothing and makes only async-signal-safe calls, on descriptors
    // that the caller holds open until the spawn returns.
    unsafe {
        keeper.pre_exec(move || {
            match placement {
                Placement::OurGroup => {}
                Placement::OwnGroup => rustix::process::setpgid(None, None)?,
                Placement::OwnTerminal => _ = rustix::process::setsid()?,
            }
            for &fd in &lent {
                fcntl_setfd(BorrowedFd::borrow_raw(fd), FdFlags::empty())?;
            }
            inherited::restore();
            Ok(())
        });
    }
}

/// Has the command start in its place, with the signal state that we started with.
pub(super) fn prepare_command(command: &mut Command, placement: Placement) {
    if placement != Placement::OurGroup {
        command.process_group(0);
    }
    // SAFETY: the closure allocates nothing and makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            if placement == Placement::OwnTerminal {
                rustix::termios::tcsetpgrp(rustix::stdio::stdout(), rustix::process::getpid())?;
            }
            super::descendants::die_with_parent();
            inherited::restore();
            Ok(())
        });
    }
}

/// Takes over a descriptor that `prepare_keeper` lent, and keeps it from the command.
pub(super) fn adopt(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: `fcntl` shows that the descriptor is open. It was inherited, and the recorder names
    // each one once, so nothing else in this process owns it.
    unsafe {
        if fd <= libc::STDERR_FILENO || libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) != 0 {
            return Err(Errno::BADF.into());
        }
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

/// Closes what this process inherited beyond its stdio and never adopted.
pub(super) fn close_inherited() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    for fd in entries.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok()) {
        // SAFETY: all that we opened or adopted is close-on-exec, so these have no owner here.
        unsafe {
            if fd > libc::STDERR_FILENO && libc::fcntl(fd, libc::F_GETFD) == 0 {
                libc::close(fd);
            }
        }
    }
}

/// The process that sent a signal, or 0 for the kernel.
pub(super) fn sender_of(info: &libc::siginfo_t) -> i32 {
    // SAFETY: the kernel fills in the whole struct, and any bits are a valid integer.
    unsafe { info.si_pid() }
}

/// Blocks or unblocks `signals` for this thread.
pub(crate) fn set_blocked(signals: &[i32], blocked: bool) {
    // SAFETY: the set is initialised before it is used.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        let how = if blocked { libc::SIG_BLOCK } else { libc::SIG_UNBLOCK };
        libc::pthread_sigmask(how, &set, null_mut());
    }
}

/// Suspends this process, or its whole group, as Ctrl-Z does, and returns when it is continued.
///
/// Unlike SIGSTOP, SIGTSTP is dropped where no shell is there to continue us.
pub(crate) fn suspend(whole_group: bool) {
    let target = if whole_group { 0 } else { rustix::process::getpid().as_raw_pid() };
    // SAFETY: the call takes plain integers.
    suspendable(|| unsafe { libc::kill(target, libc::SIGTSTP) });
}

/// Runs `work` with SIGTSTP's default action in place of our handler.
pub(super) fn suspendable<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: all zeroes is the default action, and a valid place for the present one.
    let ours = unsafe {
        let mut ours = zeroed();
        libc::sigaction(libc::SIGTSTP, &zeroed(), &mut ours);
        ours
    };
    let result = work();
    // SAFETY: the handler goes back exactly as it was.
    unsafe { libc::sigaction(libc::SIGTSTP, &ours, null_mut()) };
    result
}

/// The process group of `pid`, or ours for 0.
pub(crate) fn group_of(pid: i32) -> i32 {
    // SAFETY: the call takes and returns plain integers.
    unsafe { libc::getpgid(pid) }
}

pub(super) fn signal_process(pid: i32, signal: i32) {
    if pid > 0 {
        // SAFETY: the call takes plain integers.
        unsafe { libc::kill(pid, signal) };
    }
}

pub(super) fn signal_group(leader: i32, signal: i32) {
    if leader > 1 {
        // SAFETY: the call takes plain integers.
        unsafe { libc::killpg(leader, signal) };
    }
}

/// One descriptor to wait for; `None` keeps its place in the answer.
pub(crate) type Interest<'a> = Option<(BorrowedFd<'a>, PollFlags)>;

pub(crate) fn readable(fd: Option<BorrowedFd<'_>>) -> Interest<'_> {
    fd.map(|fd| (fd, PollFlags::IN))
}

/// Sleeps until a descriptor is ready, a signal arrives or the deadline passes, and returns what
/// happened to each descriptor.
pub(crate) fn wait(interests: &[Interest<'_>], deadline: Option<Instant>) -> Vec<PollFlags> {
    const LONGEST_SLEEP: Duration = Duration::from_secs(24 * 60 * 60);
    let timeout = deadline
        .map(|deadline| deadline.saturating_duration_since(Instant::now()).min(LONGEST_SLEEP))
        .and_then(|left| Timespec::try_from(left).ok());
    let fds = interests.iter().flatten().map(|&(fd, flags)| PollFd::from_borrowed_fd(fd, flags));
    let mut polled = Vec::from_iter(fds);
    // After a failure nothing is ready, and every caller comes round again.
    let _ = rustix::event::poll(&mut polled, timeout.as_ref());
    let mut answers = polled.iter().map(PollFd::revents);
    let mut answer = |interest: &Interest<'_>| interest.and_then(|_| answers.next());
    interests.iter().map(|interest| answer(interest).unwrap_or(PollFlags::empty())).collect()
}
