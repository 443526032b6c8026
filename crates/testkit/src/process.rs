//! Running programs, to their end or beside the test, and looking at them.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{TIMEOUT, wait_for};

/// What a program left when it ended.
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "stderr: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn code(&self) -> i32 {
        self.status.code().unwrap_or_else(|| panic!("{}: {}", self.status, self.stderr))
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.stdout).unwrap()
    }

    pub fn json(&self) -> Vec<Value> {
        self.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Runs a command to its end, with `input` on a pipe.
pub fn output_of(command: &mut Command, input: &[u8]) -> Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // A command need not read its input.
        scope.spawn(move || drop(stdin.write_all(input)));
        child.wait_with_output().unwrap()
    });
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    Output { status: output.status, stdout: output.stdout, stderr }
}

/// A running process with all three pipes. It is killed if the test ends first.
pub struct Process {
    pub child: Child,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { child: piped.spawn().unwrap() }
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// The most memory that it has held so far.
    pub fn peak_mib(&self) -> u64 {
        self.status_mib("VmHWM:")
    }

    /// The memory that it holds now, without mapped files.
    pub fn resident_mib(&self) -> u64 {
        self.status_mib("RssAnon:")
    }

    fn status_mib(&self, key: &str) -> u64 {
        let status = fs::read_to_string(self.proc_file("status")).unwrap();
        let kib = status.split_once(key).unwrap().1.split_whitespace().next().unwrap();
        kib.parse::<u64>().unwrap() / 1024
    }

    pub fn proc_file(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.child.id())
    }

    pub fn stdout_lines(&mut self) -> LineReader {
        LineReader::of(self.child.stdout.take().unwrap())
    }

    pub fn stderr_lines(&mut self) -> LineReader {
        LineReader::of(self.child.stderr.take().unwrap())
    }

    /// Closes its stdin and waits for it to end.
    #[track_caller]
    pub fn finish(&mut self) -> ExitStatus {
        drop(self.child.stdin.take());
        wait_for("the process to end", || self.child.try_wait().unwrap())
    }

    /// Stops it with SIGTERM, as a user would, and gives its unread stderr. It must exit with 0.
    #[track_caller]
    pub fn terminate(mut self) -> Vec<String> {
        self.signal(Signal::TERM);
        assert_eq!(self.finish().code(), Some(0));
        self.child.stderr.take().into_iter().flat_map(LineReader::of).collect()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A pipe's lines, as they come. Waiting too long for one fails the test.
pub struct LineReader(Receiver<String>);

impl LineReader {
    fn of(pipe: impl std::io::Read + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        let lines = BufReader::new(pipe).lines().map_while(Result::ok);
        // Read on when nobody listens, or the process would meet a closed pipe by chance.
        std::thread::spawn(move || lines.for_each(|line| drop(sender.send(line))));
        Self(receiver)
    }
}

impl Iterator for LineReader {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let line = self.0.recv_timeout(TIMEOUT);
        assert_ne!(line, Err(mpsc::RecvTimeoutError::Timeout), "no line came");
        line.ok()
    }
}

pub fn send_signal(pid: i32, signal: Signal) {
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

/// The letter that `ps` shows.
pub fn process_state(pid: i32) -> Option<char> {
    fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.chars().next()
}

pub fn is_alive(pid: i32) -> bool {
    process_state(pid).is_some_and(|state| state != 'Z')
}
