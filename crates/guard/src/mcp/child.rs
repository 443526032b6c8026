//! A guarded server that we start, and speak to on its stdin and stdout. Its stderr is ours.
//!
//! It runs under a keeper, so none of its processes outlives us, even if we are killed. When it
//! exits we kill what it left behind: a descendant that held its stdout open would hide its death.

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tailspool_mcp::lines::{InputLine, read_lines};
use tailspool_mcp::message::Frame;
use tailspool_supervise::process::{Child, Launch, Placement, Standby};

use super::proxy::{ProxyError, Relay, Upstream};
use super::spawn;

/// Between closing its input, SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// Orders for the thread that watches the processes, one byte each.
const END_SOON: u8 = 0;
const END_NOW: u8 = 1;

pub(super) struct ChildServer {
    input: Mutex<Option<PipeWriter>>,
    orders: Arc<PipeWriter>,
}

impl ChildServer {
    pub fn start(command: &[OsString], relay: Arc<Relay>) -> Result<Self, ProxyError> {
        let ((their_input, input), (output, their_output)) = (io::pipe()?, io::pipe()?);
        let launch = Launch {
            command,
            env: &Vec::new(),
            stdin: their_input.into(),
            stdout: their_output.into(),
            stderr: io::stderr().as_fd().try_clone_to_owned()?,
            placement: Placement::without_pty(),
            outputs: Vec::new(),
            keyboard: None,
        };
        let program = command.first().cloned().unwrap_or_default();
        let child = Standby::spawn(launch)?
            .start()
            .map_err(|cause| ProxyError::Start { program, cause })?;

        let (given_orders, orders) = io::pipe()?;
        let orders = Arc::new(orders);
        let reading = spawn("server", {
            let (relay, orders) = (relay.clone(), orders.clone());
            move || {
                let output = WatchedOutput { output, relay: &relay, in_line: false };
                read_lines(output, |line| match line {
                    InputLine::Whole(line) => _ = relay.take_from_server(line),
                    InputLine::TooLong(start) => relay.take_too_long(start),
                });
                let _ = (&*orders).write(&[END_SOON]);
            }
        })?;
        spawn("processes", move || {
            let ending = watch(child, given_orders);
            let _ = reading.join();
            relay.server_ended(ending);
        })?;
        Ok(Self { input: Mutex::new(Some(input)), orders })
    }
}

impl Upstream for ChildServer {
    fn send(&self, line: &[u8], _: &Frame<'_>) {
        // A server that takes no more input can answer nothing new.
        if self.input.lock().as_mut().is_some_and(|input| input.write_all(line).is_err()) {
            let _ = (&*self.orders).write(&[END_SOON]);
        }
    }

    fn close_input(&self) {
        // It is locked for as long as a write waits for a server that does not read.
        if let Some(mut input) = self.input.try_lock() {
            *input = None;
        }
    }

    fn end(&self, hurry: bool) {
        self.close_input();
        let _ = (&*self.orders).write(&[if hurry { END_NOW } else { END_SOON }]);
    }
}

/// Notices junk whose line has not ended, such as a prompt. It may never end.
struct WatchedOutput<'a> {
    output: PipeReader,
    relay: &'a Relay,
    /// Past the first byte of a line that is not white space.
    in_line: bool,
}

impl Read for WatchedOutput<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.output.read(buffer)?;
        let line_start = memchr::memrchr(b'\n', &buffer[..len]);
        self.in_line &= line_start.is_none();
        if let Some(first) = buffer[line_start.unwrap_or(0)..len].trim_ascii_start().first()
            && !std::mem::replace(&mut self.in_line, true)
            && !matches!(first, b'{' | b'[')
        {
            self.relay.doubt();
        }
        Ok(len)
    }
}

/// Returns when no process is left, with how the server ended.
fn watch(mut child: Child, mut orders: PipeReader) -> String {
    let (mut next_step, mut terminated): (Option<Instant>, _) = (None, false);
    while let Some(news) = child.news() {
        let mut fds = [PollFd::new(&news, PollFlags::IN), PollFd::new(&orders, PollFlags::IN)];
        let left = next_step.map(|due| due.saturating_duration_since(Instant::now()));
        let _ = poll(&mut fds, left.and_then(|left| Timespec::try_from(left).ok()).as_ref());
        let [has_news, has_order] = fds.map(|fd| !fd.revents().is_empty());

        let mut order = [END_NOW];
        if has_order && orders.read(&mut order).is_ok() && !terminated {
            let due = Instant::now() + if order == [END_NOW] { Duration::ZERO } else { GRACE };
            next_step = Some(next_step.map_or(due, |earlier| earlier.min(due)));
        }
        if has_news {
            child.update();
        }
        let is_due = next_step.is_some_and(|due| due <= Instant::now());
        if is_due && terminated || has_news && child.exit().is_some() {
            child.kill_all();
            next_step = None;
        } else if is_due {
            child.terminate_all();
            (next_step, terminated) = (Some(Instant::now() + GRACE), true);
        }
    }
    match child.exit().filter(|_| !terminated) {
        Some(exit) => format!("the server has exited ({exit}); check its stderr for the reason"),
        None => "the server has closed its stdin or stdout".to_owned(),
    }
}
