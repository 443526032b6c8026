//! The child's pty, and the user's terminal in front of it.
//!
//! The user's terminal is raw only while we are its foreground job and the child runs; dropping a
//! [`Terminal`] restores it. Keys are relayed without ever blocking on a child that reads none.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::pty::OpenptFlags;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{self, OptionalActions, OutputModes, Termios, Winsize};

use crate::process::sys::{self, Interest};

const DEFAULT_SIZE: Winsize = Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
const CTRL_C: u8 = 0x03;
const CTRL_BACKSLASH: u8 = 0x1c;
/// A shell's `fg` sends no signal to a job that is already running, so a background job must look.
const FOREGROUND_CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct Terminal {
    master: OwnedFd,
    keyboard: Option<OwnedFd>,
    /// The keyboard's own modes, while we have it raw.
    saved_modes: Option<Termios>,
    /// Whether the child's output goes straight to the terminal that we make raw.
    owns_screen: bool,
    unsent_keys: Vec<u8>,
    last_key_interrupts: bool,
}

impl Terminal {
    /// Opens a pty that is set up like the user's terminal, and returns the child's end too.
    pub fn open() -> io::Result<(Terminal, OwnedFd)> {
        let master = rustix::pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        rustix::pty::grantpt(&master)?;
        rustix::pty::unlockpt(&master)?;
        let path = rustix::pty::ptsname(&master, Vec::new())?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(path, flags, Mode::empty())?;

        let keyboard = find_keyboard();
        let owns_screen = keyboard.is_some() && stdout().is_terminal();
        // From the background we would copy the modes of the shell's line editor.
        let model = keyboard.as_ref().filter(|keyboard| is_foreground(keyboard.as_fd()));
        let mut modes = termios::tcgetattr(model.unwrap_or(&slave))?;
        if !owns_screen {
            // A file or a pipe gets the bytes that the child wrote, with no carriage returns added.
            modes.output_modes.remove(OutputModes::OPOST);
        }
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;

        let terminal = Terminal {
            master,
            keyboard,
            saved_modes: None,
            owns_screen,
            unsent_keys: Vec::new(),
            last_key_interrupts: false,
        };
        terminal.copy_size();
        Ok((terminal, slave))
    }

    pub fn master(&self) -> BorrowedFd<'_> {
        self.master.as_fd()
    }

    pub fn keyboard(&self) -> Option<BorrowedFd<'_>> {
        self.keyboard.as_ref().map(AsFd::as_fd)
    }

    /// Whether Ctrl-C and Ctrl-Z now reach the child as keys, bypassing our process group.
    pub fn is_raw(&self) -> bool {
        self.saved_modes.is_some()
    }

    /// Whether the last thing typed was Ctrl-C or Ctrl-\.
    pub fn last_key_interrupts(&self) -> bool {
        self.last_key_interrupts
    }

    /// Gives the pty the user's window size; the kernel tells the child if that is a change.
    pub fn copy_size(&self) {
        let size = [stdout(), stdin(), stderr()]
            .into_iter()
            .find_map(|fd| termios::tcgetwinsize(fd).ok().filter(|size| size.ws_col > 0));
        let _ = termios::tcsetwinsize(&self.master, size.unwrap_or(DEFAULT_SIZE));
    }

    /// Makes the keyboard raw if it is ours to take. Otherwise, says when to try again.
    pub fn take_keyboard(&mut self) -> Option<Instant> {
        let keyboard = self.keyboard.as_ref().filter(|_| !self.is_raw())?;
        if !is_foreground(keyboard.as_fd()) {
            return Some(Instant::now() + FOREGROUND_CHECK_INTERVAL);
        }
        let modes = termios::tcgetattr(keyboard).ok()?;
        let mut raw = modes.clone();
        raw.make_raw();
        if !self.owns_screen {
            raw.output_modes = modes.output_modes;
        }
        termios::tcsetattr(keyboard, OptionalActions::Now, &raw).ok()?;
        self.saved_modes = Some(modes);
        self.copy_size();
        None
    }

    pub fn restore_keyboard(&mut self) {
        if let (Some(keyboard), Some(modes)) = (&self.keyboard, self.saved_modes.take())
            && is_foreground(keyboard.as_fd())
        {
            let _ = termios::tcsetattr(keyboard, OptionalActions::Now, &modes);
        }
    }

    /// What [`relay_keys`](Self::relay_keys) is waiting for.
    pub fn interest(&self) -> Interest<'_> {
        if self.unsent_keys.is_empty() {
            sys::readable(self.keyboard().filter(|_| self.is_raw()))
        } else {
            Some((self.master(), PollFlags::OUT))
        }
    }

    pub fn relay_keys(&mut self) {
        if self.unsent_keys.is_empty() {
            self.read_keys();
        }
        match rustix::io::write(&self.master, &self.unsent_keys) {
            Ok(count) => drop(self.unsent_keys.drain(..count)),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(_) => self.unsent_keys.clear(),
        }
    }

    fn read_keys(&mut self) {
        let Some(keyboard) = self.keyboard.as_ref().filter(|_| self.is_raw()) else { return };
        let mut keys = [0; 4096];
        match rustix::io::read(keyboard, &mut keys) {
            Ok(count @ 1..) => {
                self.last_key_interrupts = matches!(keys[count - 1], CTRL_C | CTRL_BACKSLASH);
                self.unsent_keys.extend_from_slice(&keys[..count]);
            }
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => {
                self.restore_keyboard();
                self.keyboard = None;
            }
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.restore_keyboard();
    }
}

/// Our stdin; or, as for a pager that is fed by a pipe or a file, the terminal that we print to.
fn find_keyboard() -> Option<OwnedFd> {
    if stdin().is_terminal() {
        return stdin().try_clone_to_owned().ok();
    }
    let kind = FileType::from_raw_mode(rustix::fs::fstat(stdin()).ok()?.st_mode);
    let fed = kind != FileType::CharacterDevice && stdout().is_terminal();
    fed.then(|| File::open("/dev/tty").ok()).flatten().map(Into::into)
}

/// Job control does not apply to a terminal that is not our controlling one.
fn is_foreground(terminal: BorrowedFd<'_>) -> bool {
    termios::tcgetpgrp(terminal).map_or(true, |group| group.as_raw_pid() == sys::group_of(0))
}

/// Whether a user sits in front of this job, waiting for it.
pub(crate) fn is_foreground_job() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| is_foreground(terminal.as_fd()))
}
