//! Writing to stdout and stderr, neither of which may be there, and usage errors.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use tailspool_parse::terminal::inert;
use tailspool_query::Error::{BadCursor, BadParameter};

/// A usage error, as opposed to a failure: exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn is_usage_error(error: &anyhow::Error) -> bool {
    error.is::<Usage>() || matches!(error.downcast_ref(), Some(BadCursor(_) | BadParameter(_)))
}

pub fn notice(message: impl Display) {
    let lines: Vec<_> = message.to_string().lines().map(inert).collect();
    // One write, so that it does not mingle with a child's. There is nowhere to report a failure.
    let _ = io::stderr().write_all(format!("tailspool: {}\n", lines.join("\n")).as_bytes());
}

/// In one write.
#[cfg(feature = "server")]
pub fn print_line(line: &str) -> io::Result<()> {
    Stdout.write_all(format!("{line}\n").as_bytes())
}

/// Whether stdout's reader has seen enough, as with `| head`.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let io_error = match error.downcast_ref() {
        Some(tailspool_query::Error::Output(error)) => Some(error),
        _ => error.downcast_ref::<io::Error>(),
    };
    io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Standard output with no buffer of its own. It waits even if it was left non-blocking.
pub struct Stdout;

impl Stdout {
    pub fn is_terminal() -> bool {
        io::stdout().is_terminal()
    }

    /// Whether it is a terminal whose user has nothing against colours.
    pub fn takes_colour() -> bool {
        let variable = |name| std::env::var_os(name).unwrap_or_default();
        Self::is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
    }

    /// A terminal's width, by `COLUMNS` or else by its own word. None for a pipe.
    pub fn columns() -> Option<usize> {
        let size = rustix::termios::tcgetwinsize(rustix::stdio::stdout()).ok()?;
        let set = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        set.or(Some(size.ws_col.into())).filter(|&columns| columns > 0)
    }

    /// Whether a path, such as `/dev/stdout`, leads to the file that stdout is.
    pub fn is_at(path: &std::path::Path) -> bool {
        let files = [rustix::fs::stat(path), rustix::fs::fstat(rustix::stdio::stdout())];
        matches!(files.map(|stat| stat.map(|stat| (stat.st_dev, stat.st_ino))), [Ok(a), Ok(b)] if a == b)
    }

    /// Lets an idle follower end as soon as nobody is listening.
    pub fn has_closed() -> bool {
        let mut fds = [PollFd::from_borrowed_fd(rustix::stdio::stdout(), PollFlags::empty())];
        poll(&mut fds, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
    }

    /// Fewer, larger handovers to the reader of a long output.
    pub fn widen() {
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(rustix::stdio::stdout(), 1 << 20);
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let fd = rustix::stdio::stdout();
        loop {
            match rustix::io::write(fd, bytes) {
                Ok(len) => return Ok(len),
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None)),
                Err(errno) => {
                    let cause = format!("cannot write to stdout: {errno}");
                    return Err(io::Error::new(errno.kind(), cause));
                }
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
