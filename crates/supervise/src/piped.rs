//! Runs a command once and hands its output to the caller, who decides what to record.
//!
//! Signals, job control, time limits and descendants are treated as in a supervised run.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Stdio;
use std::time::Duration;

use rustix::io::Errno;

use crate::attempt::pipe;
use crate::capture::Capture;
use crate::limits::Limits;
use crate::notice::outputs_are_one_file;
use crate::process::{Launch, Placement, Standby, sys};
use crate::signals::Signals;
use crate::watch::Watch;
use crate::wording;

const READ_BYTES: usize = 64 * 1024;

/// Takes one output as it comes, on a thread of its own, and is dropped at that output's end.
pub type Sink = Box<dyn FnMut(&[u8]) + Send>;

pub struct Piped<'a> {
    pub command: &'a [OsString],
    pub stdin: Stdio,
    pub stdout: Sink,
    /// None leaves the command our own stderr. If our two outputs are one file, the command's share
    /// a pipe, which keeps their order, and `stdout` gets both.
    pub stderr: Option<Sink>,
    pub limits: Limits,
}

pub struct Finished {
    /// The command's own or, as from `timeout`, 124.
    pub status: i32,
    /// Such as `exit status 1`.
    pub description: String,
    pub duration: Duration,
    pub timed_out: bool,
    /// We stopped reading while something could still write.
    pub output_cut: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PipedError {
    /// With the status that a shell would give.
    #[error("{message}")]
    NotStarted { status: i32, message: String },
    #[error("cannot run the command: {0}")]
    Ours(#[from] io::Error),
}

impl Piped<'_> {
    /// Call it on the main thread: it takes over this process's signals.
    pub fn run(self) -> Result<Finished, PipedError> {
        let mut signals = Signals::install()?;
        let (output, stdout) = pipe()?;
        let mut outputs = vec![(output, "stdout", self.stdout)];
        let stderr = match self.stderr {
            None => io::stderr().as_fd().try_clone_to_owned()?,
            Some(_) if outputs_are_one_file() => stdout.try_clone()?,
            Some(sink) => {
                let (output, stderr) = pipe()?;
                outputs.push((output, "stderr", sink));
                stderr
            }
        };
        let standby = Standby::spawn(Launch {
            command: self.command,
            env: &Vec::new(),
            stdin: self.stdin,
            stdout,
            stderr,
            placement: Placement::without_pty(),
            outputs: outputs.iter().map(|(output, ..)| output.as_fd()).collect(),
            keyboard: None,
        })?;
        let child = standby.start().map_err(|error| {
            let program = self.command.first().cloned().unwrap_or_default();
            let (status, message) = wording::explain_failed_start(&program, &error);
            PipedError::NotStarted { status, message }
        })?;

        let mut watch = Watch::new(child, None, self.limits, None, &mut signals);
        for (output, source, sink) in outputs {
            watch.add(Capture::start_into(output, source, sink)?);
        }
        let ended = watch.until_the_end();
        let finished = Finished {
            status: ended.status(),
            description: wording::describe_end(&ended),
            duration: ended.duration,
            timed_out: ended.timeout.is_some(),
            output_cut: !ended.cuts.is_empty(),
        };
        ended.remains.release();
        Ok(finished)
    }
}

/// Reads a pipe until it ends or `stop` becomes readable. What it holds at a stop is still read.
pub(crate) fn drain(
    input: BorrowedFd<'_>,
    stop: BorrowedFd<'_>,
    mut sink: impl FnMut(&[u8]),
) -> io::Result<()> {
    let (mut buffer, mut left) = (vec![0; READ_BYTES], None);
    while left != Some(0) {
        if left.is_none() {
            let ready = sys::wait(&[input, stop].map(|fd| sys::readable(Some(fd))), None);
            if !ready[1].is_empty() {
                left = Some(rustix::io::ioctl_fionread(input)?);
            }
            if left.is_some() || ready[0].is_empty() {
                continue;
            }
        }
        match rustix::io::read(input, &mut buffer[..]) {
            Ok(0) => break,
            Ok(len) => {
                left = left.map(|left| left.saturating_sub(len as u64));
                sink(&buffer[..len]);
            }
            Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
