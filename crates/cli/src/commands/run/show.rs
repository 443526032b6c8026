//! `run --show conversation`: a reader of the run's own stream, which the command never waits for.
//!
//! It prints what is stored, so it is masked, and a slow stdout only makes it fall behind.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use clap::ValueEnum;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tailspool_journal::{Store, StreamName};
use tailspool_query::{Error, Filter, Follower, Range, Reader, Result, Scan};
use tailspool_report::{Readable, Screen, write_ci_lines};
use tailspool_supervise::notice;

use crate::output::Stdout;

const CHUNK_BYTES: usize = 64 * 1024;
/// What an agent has printed waits so long for the agent's session to say it too.
const LONGEST_HOLD: Duration = Duration::from_secs(1);
/// After the run, how long stdout may take nothing before the rest is given up.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// Once we are told to stop, how long all the rest may take.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Show {
    Output,
    Conversation,
}

pub struct LiveConversation {
    name: StreamName,
    shared: Arc<Shared>,
    ended: Receiver<Result<()>>,
}

#[derive(Default)]
struct Shared {
    follower: Follower,
    /// All of the run is stored.
    is_over: AtomicBool,
    /// Rises with each record that is read, and with each write.
    progress: AtomicU64,
    /// All before this record has been printed.
    next_seq: AtomicU64,
}

struct Printing {
    store: Arc<dyn Store>,
    name: StreamName,
    shared: Arc<Shared>,
    readable: Readable,
    text: Vec<u8>,
    newline: &'static str,
}

impl LiveConversation {
    /// Call it before the run has a record. With `has_pty`, a terminal of ours may be raw.
    pub fn start(store: &Arc<dyn Store>, name: &StreamName, has_pty: bool) -> io::Result<Self> {
        let first_seq = store.open_reader(name).snapshot().map_or(1, |stream| stream.next_seq);
        let shared = Arc::new(Shared { next_seq: first_seq.into(), ..Shared::default() });
        let colour = Stdout::takes_colour();
        let printing = Printing {
            store: store.clone(),
            name: name.clone(),
            shared: shared.clone(),
            readable: Readable::new(Screen { colour }),
            text: Vec::new(),
            newline: if has_pty && Stdout::is_terminal() { "\r\n" } else { "\n" },
        };
        let (end, ended) = mpsc::channel();
        let thread = std::thread::Builder::new().name("show".into());
        thread.spawn(move || end.send(printing.follow(first_seq)))?;
        Ok(Self { name: name.clone(), shared, ended })
    }

    /// Prints the rest, for as long as stdout takes it and nobody tells us to stop.
    pub fn finish(self, was_stopped: bool) {
        self.shared.is_over.store(true, SeqCst);
        self.shared.follower.waker()();
        let is_stopped = Arc::new(AtomicBool::new(was_stopped));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            let _ = signal_hook::flag::register(signal, is_stopped.clone());
        }
        let (mut progress, mut since) = (0, Instant::now());
        let cause = loop {
            match self.ended.recv_timeout(POLL_INTERVAL) {
                Ok(Ok(())) => return,
                Ok(Err(Error::Output(error))) if error.kind() == io::ErrorKind::BrokenPipe => {
                    return;
                }
                Ok(Err(error @ Error::Output(_))) => break error.to_string(),
                // `logs` would fail in the same way.
                Ok(Err(error)) => {
                    return notice(format_args!(
                        "could not show the whole conversation: {error} (--show conversation \
                         needs a working store; choose one with --dir)"
                    ));
                }
                Err(RecvTimeoutError::Disconnected) => break "printing it failed".into(),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let before = std::mem::replace(&mut progress, self.shared.progress.load(Relaxed));
            let is_stopped = is_stopped.load(Relaxed);
            if progress != before && !is_stopped {
                since = Instant::now();
            }
            if since.elapsed() >= if is_stopped { STOP_TIMEOUT } else { STALL_TIMEOUT } {
                break "writing to stdout timed out".into();
            }
        };
        let (name, seq) = (self.name, self.shared.next_seq.load(Relaxed));
        notice(format_args!(
            "could not show the whole conversation: {cause} (`tailspool logs {name} \
             --conversation --from {seq}` shows the rest)"
        ));
    }
}

impl Printing {
    fn follow(mut self, first_seq: u64) -> Result<()> {
        self.shared.follower.watch(&*self.store, &self.name);
        let mut scan = None;
        let mut held_since = None;
        loop {
            let is_last = self.shared.is_over.load(SeqCst);
            // The recorder has said why there is no stream, and a store's trouble may pass.
            let read = self.catch_up(&mut scan, first_seq);
            let read = read.or_else(|error| if error.is_not_found() { Ok(()) } else { Err(error) });
            if let Err(Error::Output(_)) = read {
                return read;
            } else if is_last {
                self.readable.finish(&mut self.text);
                return self.deliver().and(read);
            }
            held_since =
                self.readable.is_holding().then(|| held_since.unwrap_or_else(Instant::now));
            if held_since.take_if(|since| since.elapsed() >= LONGEST_HOLD).is_some() {
                self.readable.release(&mut self.text);
                self.deliver()?;
            }
            let left = held_since.map(|since| LONGEST_HOLD.saturating_sub(since.elapsed()));
            self.shared.follower.wait(left.unwrap_or(Duration::MAX));
        }
    }

    fn catch_up(&mut self, scan: &mut Option<Scan>, first_seq: u64) -> Result<()> {
        let scan = match scan {
            Some(scan) => scan,
            none => {
                let range = Range { from: Some(first_seq), ..Range::default() };
                none.insert(Scan::open(&*self.store, &self.name, &range, Filter::default())?)
            }
        };
        scan.refresh()?;
        loop {
            let item = scan.peek()?;
            let is_caught_up = item.is_none();
            if let Some(item) = item {
                self.readable.take(&item, &mut self.text);
                scan.advance();
                self.shared.progress.fetch_add(1, Relaxed);
            }
            if is_caught_up || self.text.len() >= CHUNK_BYTES {
                self.deliver()?;
                self.shared.next_seq.store(scan.remaining().start, Relaxed);
            }
            if is_caught_up {
                return Ok(());
            }
        }
    }

    fn deliver(&mut self) -> Result<()> {
        Ok(write_ci_lines(&mut self.text, self.newline, |lines| {
            self.shared.progress.fetch_add(1, Relaxed);
            Stdout.write_all(lines)
        })?)
    }
}
