//! Runs the git program so that it runs nothing else, writes nothing and ends by a deadline.
//!
//! The config is hostile, and may change between two calls. So nothing here depends on what it says:
//! only plumbing that reads no working file is run, and the few ways in which that can still start a
//! program are closed from the command line and the environment, which outrank every file.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::Access;

use crate::limits::check_deadline;

const OPTIONS: [&str; 9] = [
    "--no-pager",
    "--no-optional-locks",
    "--no-replace-objects",
    // Empty, because before 2.36 `false` would be a program's name.
    "-c",
    "core.fsmonitor=",
    "-c",
    "core.hooksPath=/dev/null",
    // Making an index sparse, even in memory, can write trees.
    "-c",
    "index.sparse=false",
];
const VARIABLES: [(&str, &str); 7] = [
    // A partial clone fetches what it lacks. Versions without the first have no transport left.
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_TRACE2", "0"),
    ("GIT_TRACE2_EVENT", "0"),
    ("GIT_TRACE2_PERF", "0"),
    ("LC_ALL", "C"),
];
/// Of Git's own variables, only these pass: they may hold `safe.directory`, or end the search.
const INHERITED: [&str; 3] = ["GIT_CONFIG_", "GIT_CEILING_", "GIT_DISCOVERY_"];
/// Of a path with what is said about it, and of a short answer.
const MAX_FIELD_BYTES: u64 = 64 << 10;
const MAX_STDERR_BYTES: usize = 4096;

/// Where git is. A relative entry of `PATH` would let the repository supply it.
pub(crate) fn find_program() -> io::Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let dirs = std::env::split_paths(&path).filter(|dir| dir.is_absolute());
    let is_program = |it: &PathBuf| it.is_file() && rustix::fs::access(it, Access::EXEC_OK).is_ok();
    let found = dirs.map(|dir| dir.join("git")).find(is_program);
    found.ok_or_else(|| io::Error::other("git is not on the PATH; install it"))
}

pub(crate) fn command(program: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let starts_with = |start: &str| name.as_encoded_bytes().starts_with(start.as_bytes());
        if starts_with("GIT_") && !INHERITED.into_iter().any(starts_with) {
            command.env_remove(name);
        }
    }
    command.envs(VARIABLES).args(OPTIONS).current_dir(dir);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // The terminal's Ctrl-C is for the run's command.
    command.process_group(0);
    command
}

/// A running git, which is killed when it is dropped.
pub(crate) struct GitProcess {
    child: Child,
    pub output: BufReader<Pipes>,
}

/// Reads stdout until a deadline, and meanwhile keeps the end of stderr.
pub(crate) struct Pipes {
    stdout: ChildStdout,
    stderr: Option<ChildStderr>,
    complaints: Vec<u8>,
    deadline: Instant,
}

impl GitProcess {
    pub fn start(
        mut command: Command,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        deadline: Instant,
    ) -> io::Result<Self> {
        check_deadline(deadline)?;
        let mut child = command.args(args).spawn()?;
        let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let pipes = Pipes { stdout, stderr: child.stderr.take(), complaints: Vec::new(), deadline };
        Ok(Self { child, output: BufReader::with_capacity(64 << 10, pipes) })
    }

    /// For a line at a time, each of which is answered before the next, so that it never blocks.
    pub fn ask(&mut self, line: &str) -> io::Result<()> {
        let stdin = self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        stdin.write_all(format!("{line}\n").as_bytes())
    }

    /// The output up to the next `end`, or None after the last.
    pub fn field(&mut self, end: u8) -> io::Result<Option<Vec<u8>>> {
        let mut field = Vec::new();
        (&mut self.output).take(MAX_FIELD_BYTES).read_until(end, &mut field)?;
        match field.pop() {
            Some(last) if last != end => Err(unexpected_output()),
            last => Ok(last.map(|_| field)),
        }
    }

    /// All of a short output, without its last newline.
    pub fn answer(mut self) -> io::Result<Vec<u8>> {
        let mut answer = Vec::new();
        (&mut self.output).take(MAX_FIELD_BYTES).read_to_end(&mut answer)?;
        self.finish()?;
        answer.pop_if(|last| *last == b'\n');
        Ok(answer)
    }

    /// Call it at the end of the output. Status 1, which means that nothing was found, is no error.
    pub fn finish(mut self) -> io::Result<()> {
        if !self.output.fill_buf()?.is_empty() {
            return Err(unexpected_output());
        }
        let complaints = String::from_utf8_lossy(&self.output.get_ref().complaints);
        if let Some(why) = complaints.lines().find_map(|line| line.strip_prefix("fatal: ")) {
            return Err(io::Error::other(format!("git says: {why}")));
        }
        // As PID 1 we reap every child elsewhere, and its status is lost.
        match self.child.wait() {
            Ok(status) if !matches!(status.code(), Some(0 | 1)) => {
                Err(io::Error::other(format!("git ended with {status}")))
            }
            _ => Ok(()),
        }
    }
}

impl Drop for GitProcess {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

impl Pipes {
    /// Waits for stderr, and for stdout if it is wanted. Returns whether stdout is ready.
    fn wait(&mut self, wants_stdout: bool) -> io::Result<bool> {
        check_deadline(self.deadline)?;
        let left = Timespec::try_from(self.deadline.saturating_duration_since(Instant::now()));
        let mut polled =
            Vec::from_iter(self.stderr.iter().map(|it| PollFd::new(it, PollFlags::IN)));
        polled.extend(wants_stdout.then(|| PollFd::new(&self.stdout, PollFlags::IN)));
        // After a signal nothing is ready, and the caller comes round again.
        let _ = poll(&mut polled, left.ok().as_ref());
        let is_ready = |fd: Option<&PollFd<'_>>| fd.is_some_and(|fd| !fd.revents().is_empty());
        let has_complaint = is_ready(polled.first());
        let has_output = wants_stdout && is_ready(polled.last());
        if let Some(stderr) = self.stderr.as_mut().filter(|_| has_complaint) {
            let mut more = [0; MAX_STDERR_BYTES];
            let len = stderr.read(&mut more)?;
            self.complaints.drain(..self.complaints.len().saturating_sub(MAX_STDERR_BYTES));
            self.complaints.extend(&more[..len]);
            self.stderr.take_if(|_| len == 0);
        }
        Ok(has_output)
    }
}

impl Read for Pipes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.wait(true)? {}
        let len = self.stdout.read(buffer)?;
        while len == 0 && self.stderr.is_some() {
            self.wait(false)?;
        }
        Ok(len)
    }
}

pub(crate) fn unexpected_output() -> io::Error {
    io::Error::other("cannot parse git's output")
}
