//! What the recorder and its keeper say to each other: one line of JSON for each message.
//!
//! Both ends are the same build of the same program, so the format needs no version.

use std::io::{ErrorKind, Read, Write};
use std::marker::PhantomData;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Exit;

/// Where the command stands in job control.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placement {
    /// In our process group, so that it shares our terminal as any part of a pipeline does.
    OurGroup,
    /// In a process group of its own.
    OwnGroup,
    /// In the foreground of a new session, whose terminal is the command's stdout.
    OwnTerminal,
}

impl Placement {
    /// The place for a command that gets no terminal from us.
    pub fn without_pty() -> Placement {
        match std::fs::File::open("/dev/tty") {
            Ok(_) => Placement::OurGroup,
            Err(_) => Placement::OwnGroup,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Setup {
    pub placement: Placement,
    pub outputs: Vec<RawFd>,
    pub keyboard: Option<RawFd>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Start(Setup),
    Forward { signal: i32 },
    TerminateAll,
    KillAll,
    KeyboardIsRaw(bool),
    DiscardOutput,
    Release,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Started { pid: i32 },
    NotStarted { errno: i32 },
    Stopped { signal: i32 },
    Exited(Exit),
    Unkillable { pids: Vec<i32> },
}

pub(super) struct Channel<Sent, Received> {
    socket: UnixStream,
    messages: PhantomData<(Sent, Received)>,
}

impl<Sent: Serialize, Received: DeserializeOwned> Channel<Sent, Received> {
    pub fn new(socket: UnixStream) -> Self {
        Channel { socket, messages: PhantomData }
    }

    /// Sending to an end that has left is no error here: `receive` tells of that.
    pub fn send(&mut self, message: &Sent) {
        if let Ok(mut line) = serde_json::to_vec(message) {
            line.push(b'\n');
            let _ = self.socket.write_all(&line);
        }
    }

    /// Waits for at least one message. `None` means that the other end has left.
    pub fn receive(&mut self) -> Option<Vec<Received>> {
        let mut lines = Vec::new();
        while !lines.ends_with(b"\n") {
            let mut buffer = [0; 512];
            match self.socket.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => return None,
                Ok(count) => lines.extend_from_slice(&buffer[..count]),
            }
        }
        serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::ok).collect()
    }
}

impl<Sent, Received> AsFd for Channel<Sent, Received> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
