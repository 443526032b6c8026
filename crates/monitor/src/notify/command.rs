//! `--notify`: a shell command that reads the notification on stdin. Nothing is put into its words.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use tailspool_supervise::brief;
use tailspool_supervise::process::{EnvChanges, change_environment};

use super::{Refusal, Target};

const EXIT_POLL: Duration = Duration::from_millis(5);

pub(super) struct ShellCommand {
    pub script: OsString,
    pub env: EnvChanges,
}

impl Target for ShellCommand {
    fn deliver(&self, body: &[u8], timeout: Duration) -> Result<(), Refusal> {
        let (why, may_pass) = match self.run(body, timeout) {
            Ok(Some(status)) if status.success() => return Ok(()),
            // As PID 1 we reap every child, and may have taken its status already.
            Err(error) if error.raw_os_error() == Some(rustix::io::Errno::CHILD.raw_os_error()) => {
                return Ok(());
            }
            // The shell's own statuses for a command that is missing or cannot be executed.
            Ok(Some(status)) => {
                (format!("it ended with {status}"), !matches!(status.code(), Some(126 | 127)))
            }
            // It may have done its work before it hung.
            Ok(None) => (format!("it did not end within {}", brief(timeout)), false),
            Err(error) => (format!("cannot run it with /bin/sh: {error}"), true),
        };
        Err(Refusal { why, may_pass })
    }
}

impl ShellCommand {
    /// None if it had to be killed.
    fn run(&self, body: &[u8], timeout: Duration) -> io::Result<Option<ExitStatus>> {
        let deadline = Instant::now() + timeout;
        let mut command = Command::new("/bin/sh");
        // Our stdout belongs to the agent, and a key on the terminal is not meant for this.
        command
            .arg("-c")
            .arg(&self.script)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .process_group(0);
        change_environment(&mut command, &self.env);
        let mut child = command.spawn()?;
        // The body fits a pipe, and the command need not read it.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(body));
        while Instant::now() < deadline {
            if let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            std::thread::sleep(EXIT_POLL);
        }
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        child.wait().map(|_| None)
    }
}
