//! Our own lines on stderr, kept apart from the child's output.

use std::io::Write;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::stdio::{raw_stderr, stderr, stdout};
use tailspool_parse::ci_commands::defuse;

use crate::process::sys;

/// A stderr that nobody reads must hold up neither a restart nor a stop request for long.
const TIMEOUT: Duration = Duration::from_secs(2);

static STDOUT_MID_LINE: AtomicBool = AtomicBool::new(false);
static STDERR_MID_LINE: AtomicBool = AtomicBool::new(false);

/// Says `text` on a line of its own, even if the child left one unfinished.
pub fn notice(text: std::fmt::Arguments<'_>) {
    let deadline = Instant::now() + TIMEOUT;
    while sys::wait(&[Some((stderr(), PollFlags::OUT))], Some(deadline))[0].is_empty() {
        if Instant::now() >= deadline {
            return;
        }
    }
    let mid_line = STDERR_MID_LINE.swap(false, Relaxed)
        | (STDOUT_MID_LINE.swap(false, Relaxed) && outputs_are_one_file());
    let lead = if mid_line { "\n" } else { "" };
    // It may quote a name that an agent chose, and stand in a CI job's log.
    let lines = Vec::from_iter(text.to_string().lines().map(|line| defuse(line).into_owned()));
    let text = lines.join("\n");
    let _ = std::io::stderr().write_all(format!("{lead}tailspool: {text}\n").as_bytes());
}

/// Notes that the child's `output` was passed on to our stdout or stderr.
pub(crate) fn note_passed_on(to: BorrowedFd<'_>, output: &[u8]) {
    if let Some(&last) = output.last() {
        let flag = if to.as_raw_fd() == raw_stderr() { &STDERR_MID_LINE } else { &STDOUT_MID_LINE };
        flag.store(last != b'\n', Relaxed);
    }
}

pub(crate) fn outputs_are_one_file() -> bool {
    let identity = |fd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
    identity(stdout()) == identity(stderr())
}
