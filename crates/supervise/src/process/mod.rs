//! Starts a command under a keeper, and talks to that keeper.
//!
//! ```text
//! recorder ── socket ──► keeper ──► command ──► its descendants
//! ```
//!
//! The keeper is this same program, started again. It exists because a process that is killed can
//! clean up nothing: when the socket closes unannounced, the keeper kills the command and all its
//! descendants. So dropping a [`Child`] ends them too, unless it was [released](Child::release).

pub mod byte_lock;
mod descendants;
pub mod detached;
mod exit;
mod inherited;
mod keeper;
mod protocol;
pub(crate) mod sys;
pub mod table;

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

pub use exit::Exit;
pub(crate) use exit::signal_name;
pub use inherited::was_ignored;
pub use keeper::become_keeper_if_asked;
pub use protocol::Placement;
use protocol::{Channel, Order, Report, Setup};
pub use sys::{is_own_user, share_one_heap};

use crate::notice::notice;

/// Changes to our environment for a child; `None` removes the variable.
pub type EnvChanges = Vec<(OsString, Option<OsString>)>;

pub fn change_environment(command: &mut Command, changes: &EnvChanges) {
    for (name, value) in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}

/// What to start, and on which descriptors.
pub struct Launch<'a> {
    pub command: &'a [OsString],
    pub env: &'a EnvChanges,
    pub stdin: Stdio,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
    pub placement: Placement,
    /// Our ends of the child's output, which the keeper empties after [`Child::discard_output`].
    pub outputs: Vec<BorrowedFd<'a>>,
    /// A terminal that we will make raw, which the keeper restores if we are killed.
    pub keyboard: Option<BorrowedFd<'a>>,
}

/// A keeper that has yet to start its command, and that leaves quietly if dropped.
///
/// A program takes a while to load, so the caller can do its own start-up meanwhile.
pub struct Standby {
    child: Child,
    setup: Setup,
}

/// A running command and everything that descends from it.
pub struct Child {
    keeper: std::process::Child,
    channel: Channel<Order, Report>,
    pid: Option<i32>,
    exit: Option<Exit>,
    stopped_by: Option<i32>,
    keeper_left: bool,
    keyboard_is_raw: bool,
    discarding: bool,
}

impl Standby {
    pub fn spawn(launch: Launch<'_>) -> io::Result<Standby> {
        let (ours, theirs) = UnixStream::pair()?;
        let setup = Setup {
            placement: launch.placement,
            outputs: launch.outputs.iter().map(AsRawFd::as_raw_fd).collect(),
            keyboard: launch.keyboard.map(|fd| fd.as_raw_fd()),
        };
        let mut lent = vec![theirs.as_raw_fd()];
        lent.extend(setup.outputs.iter().chain(&setup.keyboard));

        let mut command = Command::new(sys::own_program()?);
        command.arg0(keeper::NAME).arg(format!("{}{}", keeper::FLAG, theirs.as_raw_fd()));
        command.args(launch.command);
        command.stdin(launch.stdin).stdout(launch.stdout).stderr(launch.stderr);
        change_environment(&mut command, launch.env);
        sys::prepare_keeper(&mut command, launch.placement, lent);

        let child = Child {
            keeper: following_ctrl_z(launch.placement, || command.spawn())?,
            channel: Channel::new(ours),
            pid: None,
            exit: None,
            stopped_by: None,
            keeper_left: false,
            keyboard_is_raw: false,
            discarding: false,
        };
        Ok(Standby { child, setup })
    }

    /// Has the keeper leave, and waits for that.
    pub fn cancel(self) {
        self.child.release();
    }

    /// Returns once the command has been executed. An error is why it could not be.
    pub fn start(self) -> io::Result<Child> {
        self.start_while(|| ())
    }

    /// The same, and does `work` while the keeper starts the command.
    pub fn start_while(self, work: impl FnOnce()) -> io::Result<Child> {
        let Standby { mut child, setup } = self;
        following_ctrl_z(setup.placement, || {
            // A Ctrl-Z that we caught earlier has stopped it; the command will get that one later.
            sys::signal_process(child.keeper.id().cast_signed(), libc::SIGCONT);
            child.channel.send(&Order::Start(setup));
            work();
            while child.pid.is_none() && child.exit.is_none() {
                child.take_reports()?;
            }
            Ok(child)
        })
    }
}

/// A Ctrl-Z that stops the keeper while we wait for it must stop us too, or the shell hangs.
fn following_ctrl_z<T>(placement: Placement, wait: impl FnOnce() -> T) -> T {
    if placement == Placement::OurGroup { sys::suspendable(wait) } else { wait() }
}

impl Child {
    /// Readable when [`update`](Self::update) has news; `None` once no process is left.
    pub fn news(&self) -> Option<BorrowedFd<'_>> {
        (!self.keeper_left).then(|| self.channel.as_fd())
    }

    /// Takes in the keeper's news, and blocks if there is none.
    pub fn update(&mut self) {
        // Only the first report can be a failure to start, and `start` has taken that.
        let _ = self.take_reports();
    }

    fn take_reports(&mut self) -> io::Result<()> {
        let Some(reports) = self.channel.receive() else {
            self.bury_keeper();
            return Ok(());
        };
        for report in reports {
            match report {
                Report::Started { pid } => self.pid = Some(pid),
                Report::Stopped { signal } => self.stopped_by = Some(signal),
                Report::Exited(exit) => self.exit = Some(exit),
                Report::Unkillable { pids } => {
                    notice(format_args!(
                        "cannot kill the processes {pids:?}; they are still running"
                    ));
                }
                Report::NotStarted { errno } => {
                    self.bury_keeper();
                    return Err(io::Error::from_raw_os_error(errno));
                }
            }
        }
        Ok(())
    }

    fn bury_keeper(&mut self) {
        self.keeper_left = true;
        let keeper_signal = self.keeper.wait().ok().and_then(|status| status.signal());
        if self.exit.is_none() {
            // The keeper was killed, and the command with it. Its group is all that we can reach.
            if let Some(pid) = self.pid {
                sys::signal_group(pid, libc::SIGKILL);
            }
            self.exit = Some(Exit::Signal(keeper_signal.unwrap_or(libc::SIGKILL)));
        }
    }

    pub fn pid(&self) -> Option<i32> {
        self.pid
    }

    pub fn exit(&self) -> Option<Exit> {
        self.exit
    }

    /// The signal that suspended the command, if one has since the last call.
    pub fn take_stop(&mut self) -> Option<i32> {
        self.stopped_by.take()
    }

    /// Passes a signal that we received on to the command's process group, unless it got it too.
    pub fn forward(&mut self, signal: i32) {
        self.channel.send(&Order::Forward { signal });
    }

    /// Asks the command and all its descendants to end.
    pub fn terminate_all(&mut self) {
        self.channel.send(&Order::TerminateAll);
    }

    /// Kills the command and all its descendants; [`news`](Self::news) ends when they are gone.
    pub fn kill_all(&mut self) {
        self.channel.send(&Order::KillAll);
    }

    /// Says whether the keyboard would need restoring if we were killed now.
    pub fn set_keyboard_raw(&mut self, raw: bool) {
        if std::mem::replace(&mut self.keyboard_is_raw, raw) != raw {
            self.channel.send(&Order::KeyboardIsRaw(raw));
        }
    }

    /// We have stopped reading: what still writes must neither block nor die of SIGPIPE.
    pub fn discard_output(&mut self) {
        self.discarding = true;
        self.channel.send(&Order::DiscardOutput);
    }

    /// Leaves alone whatever the command left running.
    pub fn release(mut self) {
        self.channel.send(&Order::Release);
        if !self.discarding {
            let _ = self.keeper.wait();
        }
    }
}
