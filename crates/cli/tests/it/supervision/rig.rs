//! A sandbox in which a test runs the stream `job`, and ways to look at its processes.
//!
//! Output goes to files: a background process that a test leaves running would hold a pipe open.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal};
use serde_json::Value;
use tempfile::NamedTempFile;
use testkit::{Output, Process, Sandbox, binary, wait_until};

pub struct Rig {
    sandbox: Sandbox,
}

impl Rig {
    pub fn new() -> Rig {
        Rig { sandbox: Sandbox::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.sandbox.path(name)
    }

    pub fn write(&self, name: &str, contents: &str) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// A script that prints these lines of an agent's, each attempt under ids of its own.
    pub fn printing(&self, lines: &[Value]) -> String {
        self.write("lines.ndjson", &testkit::ndjson(lines));
        r#"sed "s/ATTEMPT/$TAILSPOOL_ATTEMPT/g" lines.ndjson"#.into()
    }

    pub fn summary(&self) -> Value {
        serde_json::from_slice(&self.read(&["summary", "job", "--json"])).unwrap()
    }

    /// What `--notify 'cat >> told'` has been given.
    pub fn told(&self) -> Vec<Value> {
        self.contents("told").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn contents(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Waits for a script to write a process id into the file.
    pub fn pid_in(&self, name: &str) -> i32 {
        wait_until(&format!("{name} to be written"), || self.contents(name).ends_with('\n'));
        self.contents(name).trim().parse().unwrap()
    }

    /// A program in a session of its own, so that it never meets the terminal of whoever runs tests.
    #[allow(unsafe_code)]
    pub fn program(&self, program: &str) -> Command {
        let mut command = self.sandbox.program(program);
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                // Tests that were started with `&` or `nohup` have some of these ignored.
                for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                Ok(())
            })
        };
        command
    }

    pub fn tailspool(&self) -> Command {
        self.program(binary())
    }

    /// `run` on the stream `job`, with a result file, and with no backoff unless `flags` sets one.
    pub fn command(&self, flags: &[&str], program: &[&str]) -> Command {
        let mut command = self.tailspool();
        command.args(["run", "--name=job", "--result-file=result.json"]).args(flags);
        if !flags.iter().any(|flag| flag.starts_with("--backoff")) {
            command.arg("--backoff=0s");
        }
        command.arg("--").args(program);
        command
    }

    pub fn shell(&self, flags: &[&str], script: &str) -> Command {
        self.command(flags, &["sh", "-c", script])
    }

    pub fn run(&self, flags: &[&str], script: &str) -> Output {
        self.finish(&mut self.shell(flags, script))
    }

    pub fn finish(&self, command: &mut Command) -> Output {
        self.start(command).finish()
    }

    pub fn start(&self, command: &mut Command) -> Running {
        let stdout = NamedTempFile::new_in(self.path(".")).unwrap();
        let mut running = self.start_with_stdout(command, stdout.reopen().unwrap());
        running.stdout = Some(stdout);
        running
    }

    pub fn start_with_stdout(&self, command: &mut Command, stdout: impl Into<Stdio>) -> Running {
        let stderr = NamedTempFile::new_in(self.path(".")).unwrap();
        let child = command.stdout(stdout).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        // The command would otherwise hold a pipe open.
        command.stdout(Stdio::null());
        Running { process: Process { child }, stdout: None, stderr }
    }

    /// The stdout of a `tailspool` command that must succeed.
    pub fn read(&self, args: &[&str]) -> Vec<u8> {
        self.sandbox.call(args).exits(0).stdout
    }

    pub fn recorded(&self, source: &str) -> Vec<u8> {
        self.read(&["logs", "job", "--raw", "--source", source])
    }

    fn records(&self) -> Vec<Value> {
        self.sandbox.records(&["job"])
    }

    pub fn reasons(&self) -> Vec<String> {
        let records = self.records();
        records.iter().filter_map(|record| Some(record["reason"].as_str()?.to_owned())).collect()
    }

    pub fn events(&self, reason: &str) -> Vec<Value> {
        self.records().into_iter().filter(|record| record["reason"] == reason).collect()
    }

    #[track_caller]
    pub fn event(&self, reason: &str) -> Value {
        let [event] = &self.events(reason)[..] else {
            panic!("not exactly one {reason} in {:?}", self.reasons())
        };
        event.clone()
    }

    /// The text of the record that `gave_up` points at.
    pub fn line_blamed(&self) -> String {
        let seq: u64 = self.event("gave_up")["fields"]["seq"].as_str().unwrap().parse().unwrap();
        let record = self.records().into_iter().find(|record| record["seq"] == seq).unwrap();
        record["text"].as_str().unwrap().to_owned()
    }

    pub fn listing(&self) -> Value {
        self.sandbox.status("job")
    }

    pub fn verdict(&self) -> Value {
        serde_json::from_reader(File::open(self.path("result.json")).unwrap()).unwrap()
    }
}

pub struct Running {
    pub process: Process,
    stdout: Option<NamedTempFile>,
    stderr: NamedTempFile,
}

impl Running {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process.child)
    }

    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    pub fn finish(mut self) -> Output {
        Output {
            status: self.process.finish(),
            stdout: self.stdout.map(|file| fs::read(file).unwrap()).unwrap_or_default(),
            stderr: fs::read_to_string(&self.stderr).unwrap(),
        }
    }
}

pub fn time_of(record: &Value) -> jiff::Timestamp {
    record["time"].as_str().unwrap().parse().unwrap()
}
