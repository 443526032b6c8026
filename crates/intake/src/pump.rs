//! Reads a pipe, a terminal or a file into a [`Source`]. It sleeps while there is nothing to read.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::Source;

const READ_BYTES: usize = 128 * 1024;
/// A read this long has emptied a pipe of the usual size that was full.
const FLOOD_BYTES: usize = 64 * 1024;
/// More than a terminal holds. It counts only a part of what it has, and its writer may go on.
const TERMINAL_BYTES: u64 = 128 * 1024;

/// Records `input` until it ends or `stop` becomes readable, and finishes the source. What the
/// input holds at a stop is still read. `tee` gets the raw and the masked bytes once they are queued.
pub fn pump(
    input: BorrowedFd<'_>,
    source: &mut Source,
    stop: Option<BorrowedFd<'_>>,
    mut tee: impl FnMut(&[u8], &[u8]),
) -> io::Result<()> {
    let end = read_all(input, source, stop, &mut tee);
    let held_back = source.finish();
    if !held_back.is_empty() {
        tee(&[], held_back);
    }
    end
}

fn read_all(
    input: BorrowedFd<'_>,
    source: &mut Source,
    stop: Option<BorrowedFd<'_>>,
    tee: &mut impl FnMut(&[u8], &[u8]),
) -> io::Result<()> {
    let mut buffer = vec![0; READ_BYTES];
    let mut width = PipeWidth::default();
    let mut flooding = false;
    let is_terminal = rustix::termios::isatty(input);
    // How much more to read, once stopped.
    let mut left: Option<u64> = None;
    while !source.is_refused() {
        let wait = source.deadline().map(|due| due.saturating_duration_since(Instant::now()));
        if wait.is_some_and(|wait| wait.is_zero()) {
            let released = source.show_unfinished();
            if !released.is_empty() {
                tee(&[], released);
            }
            continue;
        }
        let wait = if flooding || left.is_some() { Some(Duration::ZERO) } else { wait };
        let (readable, stopped) = ready(input, stop.filter(|_| left.is_none()), wait)?;
        if stopped {
            let in_pipe = || rustix::io::ioctl_fionread(input).unwrap_or(0);
            left = Some(if is_terminal { TERMINAL_BYTES } else { in_pipe().max(1) });
            continue;
        }
        if left.is_some_and(|left| left == 0 || !readable) {
            return Ok(());
        }
        if !readable {
            if std::mem::take(&mut flooding) {
                source.ran_dry();
            }
            continue;
        }

        let len = match rustix::io::read(input, &mut buffer[..]) {
            Ok(0) => return Ok(()),
            Ok(len) => len,
            Err(Errno::INTR | Errno::AGAIN) => continue,
            // A terminal whose other side has closed.
            Err(Errno::IO) if is_terminal => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        left = left.map(|left| left.saturating_sub(len as u64));
        width.note_read(input, len);
        // After a long read, more has usually come by the time that it is dealt with.
        flooding = len >= FLOOD_BYTES / 4 || ready(input, None, Some(Duration::ZERO))?.0;
        if is_terminal && let Ok(size) = rustix::termios::tcgetwinsize(input) {
            source.set_terminal_size(size.ws_col, size.ws_row);
        }
        let raw = &buffer[..len];
        tee(raw, source.write_some(raw, flooding));
    }
    Ok(())
}

/// Waits until `input` can be read. False if the deadline comes first.
pub fn await_input(input: BorrowedFd<'_>, deadline: Option<Instant>) -> io::Result<bool> {
    let wait = deadline.map(|due| due.saturating_duration_since(Instant::now()));
    Ok(wait != Some(Duration::ZERO) && ready(input, None, wait)?.0)
}

/// Whether each of the two can be read without waiting.
fn ready(
    input: BorrowedFd<'_>,
    stop: Option<BorrowedFd<'_>>,
    wait: Option<Duration>,
) -> io::Result<(bool, bool)> {
    let mut fds =
        [input, stop.unwrap_or(input)].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
    let timeout = wait.and_then(|wait| Timespec::try_from(wait).ok());
    loop {
        match poll(&mut fds[..1 + usize::from(stop.is_some())], timeout.as_ref()) {
            Ok(_) => return Ok((!fds[0].revents().is_empty(), !fds[1].revents().is_empty())),
            Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Widens a pipe once it floods, so that reads are long and few. Only then, because pipes' sizes
/// count against a quota that the agent's own pipes share.
#[derive(Default)]
pub struct PipeWidth {
    is_widened: bool,
}

impl PipeWidth {
    pub fn note_read(&mut self, _pipe: BorrowedFd<'_>, len: usize) {
        if len >= FLOOD_BYTES && !std::mem::replace(&mut self.is_widened, true) {
            #[cfg(target_os = "linux")]
            let _ = rustix::pipe::fcntl_setpipe_size(_pipe, 1 << 20);
        }
    }
}
