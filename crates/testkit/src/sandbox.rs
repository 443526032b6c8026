//! Gives each test a store, a home and an environment of its own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Output, Process, binary, output_of};

pub(crate) const CONFIG_FILE: &str = ".config/tailspool/config.toml";

pub struct Sandbox {
    dir: TempDir,
    /// Set for every program, over the sandbox's own.
    pub(crate) variables: Vec<(&'static str, String)>,
    /// What `command` runs: the binary, or a wrapper of it.
    pub(crate) launcher: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let dir = TempDir::new().unwrap();
        Self { dir, variables: Vec::new(), launcher: binary().into() }
    }

    pub fn write_config(&self, text: &str) {
        fs::create_dir_all(self.path(CONFIG_FILE).parent().unwrap()).unwrap();
        fs::write(self.path(CONFIG_FILE), text).unwrap();
    }

    /// Appends to the stream wait until the file is dropped.
    pub fn hold_append_lock(&self, stream: &str) -> File {
        let head = File::open(self.stream_dir(stream).join("head")).unwrap();
        head.lock().unwrap();
        head
    }

    /// A path in the sandbox, which is also the home and working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn stream_dir(&self, name: &str) -> PathBuf {
        self.path("store/streams").join(name)
    }

    /// Any program, in a cleared environment in which `tailspool` is the binary under test.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let binaries = Path::new(binary()).parent().unwrap().display();
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.dir.path()).stdin(Stdio::null());
        command.env("PATH", format!("{binaries}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"));
        command.env("HOME", self.dir.path()).env("TAILSPOOL_DIR", self.path("store"));
        // Or the files would change under a test that looks at them, whenever it is slow.
        command.env("TAILSPOOL_REPACK_AFTER", "never");
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.launcher);
        command.args(args);
        command
    }

    pub fn call(&self, args: &[&str]) -> Output {
        output_of(&mut self.command(args), b"")
    }

    #[track_caller]
    pub fn record(&self, args: &[&str], input: impl AsRef<[u8]>) {
        let ran = output_of(self.command(&["record"]).args(args), input.as_ref()).exits(0);
        assert_eq!((ran.text(), &*ran.stderr), ("", ""));
    }

    /// What `logs` prints.
    #[track_caller]
    pub fn logs(&self, args: &[&str]) -> String {
        output_of(self.command(&["logs"]).args(args), b"").exits(0).text().to_owned()
    }

    /// What `logs --json` prints.
    #[track_caller]
    pub fn records(&self, args: &[&str]) -> Vec<Value> {
        output_of(self.command(&["logs", "--json"]).args(args), b"").exits(0).json()
    }

    /// The stream's line of `ls --json`, or null.
    pub fn status(&self, name: &str) -> Value {
        let streams = self.call(&["ls", "--json"]).exits(0).json();
        streams.into_iter().find(|stream| stream["name"] == name).unwrap_or_default()
    }

    /// For a snapshot: each shell command with its exit status, stdout and stderr. The sandbox's
    /// directory is shown as `[HOME]`.
    pub fn transcript(&self, commands: &[impl AsRef<str>]) -> String {
        let mut transcript = String::new();
        for command in commands.iter().map(AsRef::as_ref) {
            let output = output_of(self.program("sh").args(["-c", command]), b"");
            transcript += &format!("$ {command}\nexit status: {}\n", output.code());
            for (name, text) in [("stdout", output.text()), ("stderr", &output.stderr)] {
                if !text.is_empty() {
                    transcript += &format!("--- {name}\n{text}");
                }
            }
            transcript.push('\n');
        }
        transcript.replace(self.dir.path().to_str().unwrap(), "[HOME]")
    }

    /// Starts a call with a pipe to its stdin.
    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::start(&mut self.command(args))
    }
}
