//! A writer's side: sends its texts through the run.
//!
//! Once the run fails to answer, texts pass as they are, on to the writer's own rules. That is a
//! failure if those are no substitute, and it is noted before any such text is released.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use tailspool_mask::{MAX_HELD_BYTES, OuterMasker, OuterRules};
use tailspool_supervise::process::{is_own_user, table};

use super::address::Address;
use super::protocol::{Frame, Greeting, MAX_ANSWER_BYTES, MAX_PIECE_BYTES};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct RunConnection {
    /// None once it has failed.
    socket: Mutex<Option<UnixStream>>,
    greeting: Option<Greeting>,
    failure: OnceLock<String>,
    texts: AtomicU64,
}

impl RunConnection {
    /// To the nearest run of our user among our ancestors.
    pub fn to_ancestor() -> Option<Self> {
        table::own_supervisors().into_iter().find_map(|process| {
            let [named, default] = [true, false].map(|named| Address::of(&process, named));
            let error = match Self::connect(&named) {
                Ok(run) => return Some(run),
                Err(error) => error,
            };
            // From a sandbox its socket can be seen, and not reached.
            let failed =
                || process.has_abstract_socket(&named.0).then(|| Self::failed(&describe(&error)));
            Self::connect(&default).ok().or_else(failed)
        })
    }

    /// To a run that is known to have named secrets.
    pub fn to(address: &Address) -> Self {
        Self::connect(address).unwrap_or_else(|error| Self::failed(&describe(&error)))
    }

    pub fn failed(cause: &str) -> Self {
        let connection = Self::new(None, None);
        connection.fail(cause);
        connection
    }

    /// None if the run never answered.
    pub fn greeting(&self) -> Option<&Greeting> {
        self.greeting.as_ref()
    }

    fn new(socket: Option<UnixStream>, greeting: Option<Greeting>) -> Self {
        Self { socket: Mutex::new(socket), greeting, failure: OnceLock::new(), texts: 0.into() }
    }

    fn connect(address: &Address) -> io::Result<Self> {
        let socket = UnixStream::connect_addr(&address.socket()?)?;
        // Anybody can listen at a name that is free.
        if !is_own_user(&socket) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        socket.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        socket.set_write_timeout(Some(ANSWER_TIMEOUT))?;
        let greeting = serde_json::from_slice(&Frame::read(&socket, MAX_ANSWER_BYTES)?.bytes)?;
        Ok(Self::new(Some(socket), Some(greeting)))
    }

    fn ask(&self, request: &Frame) -> Option<Frame> {
        let mut connected = self.socket.lock().unwrap_or_else(PoisonError::into_inner);
        let socket = connected.as_ref()?;
        let answer = request.write(socket).and_then(|()| Frame::read(socket, MAX_ANSWER_BYTES));
        if let Err(error) = &answer {
            *connected = None;
            if self.greeting.as_ref().is_none_or(|run| run.has_named_secrets) {
                self.fail(&describe(error));
            }
        }
        answer.ok()
    }

    fn fail(&self, cause: &str) {
        let _ = self.failure.set(format!(
            "the enclosing run must mask its secrets in this text, but {cause}; write while the \
             run is live, and from outside any sandbox"
        ));
    }
}

fn describe(error: &io::Error) -> String {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, TimedOut, UnexpectedEof, WouldBlock};
    match error.kind() {
        BrokenPipe | ConnectionReset | UnexpectedEof => "it has ended".into(),
        TimedOut | WouldBlock => "it does not respond".into(),
        kind => format!("it cannot be reached ({kind})"),
    }
}

impl OuterRules for RunConnection {
    fn masker(self: Arc<Self>) -> Box<dyn OuterMasker> {
        let number = self.texts.fetch_add(1, Ordering::Relaxed);
        Box::new(RemoteText {
            run: self,
            number,
            unsent: Vec::new(),
            is_open: false,
            is_mid_line: false,
        })
    }

    fn failure(&self) -> Option<String> {
        self.failure.get().cloned()
    }
}

struct RemoteText {
    run: Arc<RunConnection>,
    number: u64,
    /// A short line waits here for its end, so that it is not lost with the run.
    unsent: Vec<u8>,
    /// The run has the text's start.
    is_open: bool,
    /// The run holds back some of a long line.
    is_mid_line: bool,
}

impl RemoteText {
    fn send(&mut self, bytes: Vec<u8>, ends_text: bool, out: &mut Vec<u8>) -> u64 {
        let request = Frame { number: self.number, ends_text, bytes };
        let Some(answer) = self.run.ask(&request) else {
            if std::mem::take(&mut self.is_mid_line) {
                self.run.fail("it has ended in the middle of a line");
            }
            out.extend(request.bytes);
            return 0;
        };
        self.is_open = !ends_text;
        self.is_mid_line = !ends_text && !request.bytes.ends_with(b"\n");
        out.extend(answer.bytes);
        answer.number
    }
}

impl OuterMasker for RemoteText {
    fn push(&mut self, input: &[u8], ended: bool, out: &mut Vec<u8>) -> u64 {
        for piece in input.chunks(MAX_PIECE_BYTES - MAX_HELD_BYTES) {
            let line_len = piece.iter().rev().position(|&byte| byte == b'\n');
            self.unsent.extend_from_slice(piece);
            let line_len = line_len.unwrap_or(self.unsent.len());
            let kept = if line_len < MAX_HELD_BYTES { line_len } else { 0 };
            let rest = self.unsent.split_off(self.unsent.len() - kept);
            let due = std::mem::replace(&mut self.unsent, rest);
            if !due.is_empty() {
                self.send(due, false, out);
            }
        }
        if !ended || !self.is_open && self.unsent.is_empty() {
            return 0;
        }
        let rest = std::mem::take(&mut self.unsent);
        self.send(rest, true, out)
    }

    fn held(&self) -> usize {
        if self.is_mid_line { MAX_HELD_BYTES } else { self.unsent.len() }
    }
}

impl Drop for RemoteText {
    /// The run keeps a bounded number of texts open.
    fn drop(&mut self) {
        if self.is_open {
            self.run.ask(&Frame { number: self.number, ends_text: true, bytes: Vec::new() });
        }
    }
}
