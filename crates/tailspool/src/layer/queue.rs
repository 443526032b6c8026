//! Events on their way from the program's threads to the one that masks them.
//!
//! Every event that is offered before closing is either queued or counted, and a count keeps its
//! place among the events. The bytes that wait, and those being masked, stay within the limit; only
//! an event that is larger than the limit passes it, and alone.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tailspool_intake::{Draft, Entries, StructuredSource};
use tailspool_journal::{Level, Micros};

use super::WhenFull;

/// Events are masked about this much at a time.
const CHUNK_BYTES: usize = 64 * 1024;
/// How long a chunk may wait to fill. Without it, a steady flow would pay for a wake-up an event.
const LINGER: Duration = Duration::from_millis(2);
/// The recorder gives up on a disk after 2 s, so this is for whatever else may hold our thread.
const TIMEOUT: Duration = Duration::from_secs(5);
const SPARE_CHUNKS: usize = 4;

thread_local! {
    /// The queue may be waiting for this thread, which therefore must not wait for the queue.
    pub(super) static NEVER_WAITS: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
struct Chunk {
    entries: Entries,
    dropped_after: u64,
}

impl Chunk {
    fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.dropped_after == 0
    }

    fn worth(&self) -> u64 {
        self.entries.count() + self.dropped_after
    }
}

#[derive(Default)]
struct QueueState {
    open: Chunk,
    sealed: VecDeque<Chunk>,
    spare: Vec<Chunk>,
    bytes: usize,
    /// The events of the chunk that is being handed to the recorder.
    in_hand: u64,
    /// Chunks, since the start.
    sealed_count: u64,
    done_count: u64,
    /// Somebody has waited in vain, and no chunk has been done since.
    stalled: bool,
    closed: bool,
}

impl QueueState {
    fn seal(&mut self) {
        if !self.open.is_empty() {
            let next = self.spare.pop().unwrap_or_default();
            self.sealed.push_back(std::mem::replace(&mut self.open, next));
            self.sealed_count += 1;
        }
    }
}

pub(super) struct Queue {
    state: Mutex<QueueState>,
    work: Condvar,
    progress: Condvar,
    max_bytes: usize,
    chunk_bytes: usize,
    when_full: WhenFull,
}

impl Queue {
    pub fn new(max_bytes: usize, when_full: WhenFull) -> Self {
        let (state, work, progress) = Default::default();
        let chunk_bytes = CHUNK_BYTES.min(max_bytes / 4);
        Self { state, work, progress, max_bytes, chunk_bytes, when_full }
    }

    pub fn offer(&self, time: Micros, level: Level, draft: &Draft) {
        let size = draft.size();
        let mut state = self.state.lock();
        while !state.closed && state.bytes > 0 && state.bytes + size > self.max_bytes {
            if self.when_full == WhenFull::Drop || !self.await_progress(&mut state) {
                state.open.dropped_after += 1;
                return;
            }
        }
        if state.closed {
            return;
        }
        if state.open.dropped_after > 0 {
            state.seal();
        }
        let is_first = state.open.is_empty();
        state.open.entries.push(time, level, draft);
        state.bytes += size;
        let is_full = state.open.entries.size() >= self.chunk_bytes;
        if is_full {
            state.seal();
        }
        drop(state);
        if is_first || is_full {
            self.work.notify_one();
        }
    }

    /// Waits until the recorder has all that was offered so far. False if that is not to be.
    pub fn flush(&self) -> bool {
        let mut state = self.state.lock();
        state.seal();
        self.work.notify_one();
        let target = state.sealed_count;
        while state.done_count < target {
            if !self.await_progress(&mut state) {
                return false;
            }
        }
        true
    }

    /// Takes no more events, and flushes. Returns how many the recorder may never get.
    pub fn close(&self) -> u64 {
        self.state.lock().closed = true;
        self.progress.notify_all();
        self.flush();
        let mut state = self.state.lock();
        state.in_hand + state.sealed.drain(..).map(|chunk| chunk.worth()).sum::<u64>()
    }

    /// Hands events to the recorder until the queue is closed.
    pub fn serve(&self, mut source: StructuredSource) {
        let mut state = self.state.lock();
        while let Some((mut chunk, is_last)) = self.next_chunk(&mut state, &source) {
            state.in_hand = chunk.worth();
            MutexGuard::unlocked(&mut state, || {
                source.write(&chunk.entries);
                source.count_dropped(chunk.dropped_after);
                if is_last {
                    source.ran_dry();
                }
            });
            let size = chunk.entries.size();
            state.bytes -= size;
            state.done_count += 1;
            (state.in_hand, state.stalled) = (0, false);
            self.progress.notify_all();
            if state.spare.len() < SPARE_CHUNKS && size <= 2 * CHUNK_BYTES {
                chunk.entries.clear();
                state.spare.push(Chunk { dropped_after: 0, ..chunk });
            }
        }
    }

    /// Also says whether the chunk had waited to fill, so that no more is likely to follow it.
    fn next_chunk(
        &self,
        state: &mut MutexGuard<'_, QueueState>,
        source: &StructuredSource,
    ) -> Option<(Chunk, bool)> {
        loop {
            let until = Instant::now() + LINGER;
            let is_short = |state: &mut QueueState| state.sealed.is_empty() && !state.closed;
            self.work.wait_while_until(state, is_short, until);
            let is_last = state.sealed.is_empty();
            if is_last {
                state.seal();
            }
            match state.sealed.pop_front() {
                Some(chunk) => return Some((chunk, is_last)),
                None if state.closed => return None,
                None => MutexGuard::unlocked(state, || source.ran_dry()),
            }
            self.work.wait_while(state, |state| is_short(state) && state.open.is_empty());
        }
    }

    fn await_progress(&self, state: &mut MutexGuard<'_, QueueState>) -> bool {
        if state.stalled || NEVER_WAITS.try_with(Cell::get).unwrap_or(true) {
            return false;
        }
        let done_count = state.done_count;
        let timed_out = self.progress.wait_for(state, TIMEOUT).timed_out();
        state.stalled |= timed_out && state.done_count == done_count;
        true
    }
}
