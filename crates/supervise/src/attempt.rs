//! One run of one command: how it is wired up, and what is known when it has ended.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;
use std::time::Duration;

use rustix::stdio::{stderr, stdin, stdout};
use tailspool_intake::Recorder;
use tailspool_journal::Micros;
use tailspool_parse::agents::TurnResult;
use tailspool_parse::events::Exited;

use crate::capture::{Capture, Echo, Route};
use crate::diagnosis::Tail;
use crate::events::Events;
use crate::limits::{Limits, Timeout};
use crate::observer::{Observation, Observer};
use crate::process::{Child, EnvChanges, Exit, Launch, Placement, Standby};
use crate::signals::Signals;
use crate::terminal::Terminal;
use crate::watch::Watch;

/// How the command's output reaches us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wiring {
    /// A pipe each for stdout and stderr.
    Separate,
    /// One pipe for both, recorded as stdout.
    Merged,
    /// One pty for both, recorded as stdout.
    Terminal,
}

pub(crate) struct Job {
    pub command: Vec<OsString>,
    pub env: EnvChanges,
    pub reads_stdin: bool,
    pub wiring: Wiring,
    /// For stdout, and for whatever is merged into it.
    pub route: Route,
    pub echo: Echo,
    pub limits: Limits,
}

impl Route {
    pub const STDOUT: Route = Route { source: "stdout", echo_to: stdout() };
    pub const STDERR: Route = Route { source: "stderr", echo_to: stderr() };
}

/// Our ends of the command's pipes or pty.
pub(crate) struct OurEnds {
    outputs: Vec<(OwnedFd, Route)>,
    terminal: Option<Terminal>,
}

/// A command that has just been executed, or could not be.
pub(crate) struct Attempt {
    pub job: Job,
    /// Its command, masked.
    pub shown: Vec<String>,
    pub child: io::Result<Child>,
    pub ends: OurEnds,
    /// No later than its start.
    pub since: Micros,
}

impl Attempt {
    /// Does `work` while the keeper starts the command.
    pub fn start(
        job: Job,
        (standby, ends): (Standby, OurEnds),
        events: Events<'_>,
        work: impl FnOnce(),
    ) -> Self {
        let since = tailspool_journal::now();
        let mut shown = Vec::new();
        let child = standby.start_while(|| {
            shown = events.masked(&job.command);
            work();
        });
        Self { job, shown, child, ends, since }
    }
}

/// A command that has exited, and whose output is all in.
pub(crate) struct Ended {
    /// What it left running, to be released or swept away.
    pub remains: Child,
    pub exit: Exit,
    pub timeout: Option<Timeout>,
    pub observation: Observation,
    pub duration: Duration,
    pub tails: Vec<Tail>,
    pub cuts: Vec<(&'static str, Cut)>,
}

impl Ended {
    /// The command's own status, unless a limit or the agent's own result says otherwise.
    pub fn status(&self) -> i32 {
        self.event().status().unwrap_or(self.exit.status())
    }

    pub fn event(&self) -> Exited {
        let (code, signal) = match self.exit {
            Exit::Code(code) => (Some(code.into()), None),
            Exit::Signal(signal) => (None, Some(signal)),
        };
        let timeout = self.timeout.map(|timeout| match timeout {
            Timeout::Total(_) => "total".into(),
            Timeout::Idle(_) => "idle".into(),
        });
        Exited {
            code,
            signal,
            duration_ms: Some(self.duration.as_millis() as u64),
            timeout,
            limit: self.observation.breach.as_ref().map(|breach| breach.limit.name().into()),
            result: self.overruling_result().map(|result| match result {
                TurnResult::Success => "success".into(),
                TurnResult::Failure(_) => "error".into(),
            }),
            ..Exited::default()
        }
    }

    /// An agent may hang after its success, and exit 0 after its failure.
    pub fn overruling_result(&self) -> Option<&TurnResult> {
        let (result, _) = self.observation.result.as_ref()?;
        let overrules = match result {
            TurnResult::Success => self.timeout.is_some(),
            TurnResult::Failure(_) => self.timeout.is_none() && self.exit == Exit::Code(0),
        };
        (overrules && self.observation.breach.is_none()).then_some(result)
    }
}

/// Why we stopped reading an output before its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cut {
    HeldOpen,
    ReaderStuck,
}

impl Job {
    pub fn prepare(&self) -> io::Result<(Standby, OurEnds)> {
        let mut child_stdin = if self.reads_stdin { Stdio::inherit() } else { Stdio::null() };
        let mut terminal = None;
        let (output, child_stdout) = if self.wiring == Wiring::Terminal {
            let (opened, slave) = Terminal::open().map_err(|error| {
                io::Error::new(error.kind(), format!("cannot open a pty for --tty: {error}"))
            })?;
            if stdin().is_terminal() {
                child_stdin = slave.try_clone()?.into();
            }
            (terminal.insert(opened).master().try_clone_to_owned()?, slave)
        } else {
            pipe()?
        };
        let mut outputs = vec![(output, self.route)];
        let child_stderr = if self.wiring == Wiring::Separate {
            let (output, child_stderr) = pipe()?;
            outputs.push((output, Route::STDERR));
            child_stderr
        } else {
            child_stdout.try_clone()?
        };
        let standby = Standby::spawn(Launch {
            command: &self.command,
            env: &self.env,
            stdin: child_stdin,
            stdout: child_stdout,
            stderr: child_stderr,
            placement: terminal
                .as_ref()
                .map_or_else(Placement::without_pty, |_| Placement::OwnTerminal),
            outputs: outputs.iter().map(|(output, _)| output.as_fd()).collect(),
            keyboard: terminal.as_ref().and_then(Terminal::keyboard),
        })?;
        Ok((standby, OurEnds { outputs, terminal }))
    }

    /// Records the command until it has exited and its output has ended.
    pub fn watch(
        &self,
        child: Child,
        OurEnds { outputs, terminal }: OurEnds,
        recorder: &Recorder,
        signals: &mut Signals,
        observed: Option<(&dyn Observer, u32)>,
    ) -> io::Result<Ended> {
        let mut watch = Watch::new(child, terminal, self.limits, Some(recorder), signals);
        if let Some((observer, attempt)) = observed {
            watch.heed(observer, attempt);
        }
        for (output, route) in outputs {
            watch.add(Capture::start(output, route, self.echo, recorder)?);
        }
        Ok(watch.until_the_end())
    }
}

pub(crate) fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(read, write)| (read.into(), write.into()))
}
