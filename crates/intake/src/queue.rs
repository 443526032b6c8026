//! Records on their way from the sources to the appending thread.
//!
//! Every record that is offered is either queued or counted, and the count is queued as a gap before
//! any later record.

use std::collections::{HashMap, VecDeque};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tailspool_journal::{
    Batch, Detail, GapReason, Kind, Link, Micros, Record, RunStatus, WholeLine, now,
};

use crate::OnTrouble;

/// A disk that takes longer than this over one block is stuck.
pub(crate) const STALL: Duration = Duration::from_secs(2);
/// Full blocks that may wait.
const DEPTH: usize = 4;
/// Events are few and say the most, so they get in when lines no longer do.
const DEPTH_FOR_EVENTS: usize = DEPTH + 2;

/// Tells whose parts of lines are whose.
pub(crate) type Slot = u64;

/// A block in the making. Links that cross blocks wait for the earlier block's sequence numbers.
#[derive(Default)]
pub(crate) struct Pending {
    pub batch: Batch,
    /// Records that continue one in an earlier block.
    pub continuing: Vec<(Slot, usize)>,
    /// Each slot's last record here, if it is partial.
    pub unfinished: HashMap<Slot, usize>,
}

impl Pending {
    fn push(&mut self, slot: Slot, mut record: Record<'_>, continues: bool) -> bool {
        let index = self.batch.len();
        let earlier = if continues { self.unfinished.get(&slot).copied() } else { None };
        record.link = match earlier {
            Some(earlier) => Some(Link::Back((index - earlier) as u32)),
            None => continues.then_some(Link::Seq(0)),
        };
        if !self.batch.push(&record) {
            return false;
        }
        if continues && earlier.is_none() {
            self.continuing.push((slot, index));
        }
        if record.partial {
            self.unfinished.insert(slot, index);
        } else if earlier.is_some() {
            self.unfinished.remove(&slot);
        }
        true
    }

    /// What is lost if this block is. A gap in it stands for all that it counts.
    pub fn worth(&self) -> u64 {
        let worth = |record: Record<'_>| match record.kind() {
            Kind::Gap { lost: Some(lost), .. } => *lost,
            _ => 1,
        };
        self.batch.records().map(worth).sum()
    }
}

#[derive(Default)]
pub(crate) struct QueueState {
    open: Pending,
    pub full: VecDeque<Pending>,
    spare: Vec<Pending>,
    /// A source has run dry, so the open block should not wait to fill.
    pub ready: bool,
    /// Counted since the last record that was queued.
    dropped: u64,
    /// Counted in all.
    pub lost: u64,
    pub queued: u64,
    pub stored: u64,
    pub run: Option<RunStatus>,
    /// When the appending thread began what it is doing, unless it is waiting for work.
    pub busy_since: Option<Instant>,
    /// Its last attempt failed.
    pub failing: bool,
    pub closing: bool,
}

impl QueueState {
    /// The next block to write. The open one is taken only if `even_unfilled`.
    pub fn take(&mut self, even_unfilled: bool) -> Option<Pending> {
        if self.full.is_empty() && even_unfilled {
            self.queue_gap(DEPTH);
            self.ready = false;
            if !self.open.batch.is_empty() {
                self.seal();
            }
        }
        self.full.pop_front()
    }

    pub fn has_unfilled(&self) -> bool {
        !self.open.batch.is_empty() || self.dropped > 0
    }

    pub fn count_dropped(&mut self, count: u64) {
        self.dropped += count;
        self.lost += count;
    }

    pub fn recycle(&mut self, mut pending: Pending) {
        pending.batch.clear();
        pending.continuing.clear();
        pending.unfinished.clear();
        self.spare.push(pending);
    }

    /// Empties the queue and returns how many records no stored gap counts.
    pub fn abandon(&mut self) -> u64 {
        self.seal();
        let worth: u64 = self.full.drain(..).map(|pending| pending.worth()).sum();
        worth + std::mem::take(&mut self.dropped)
    }

    fn seal(&mut self) {
        let next = self.spare.pop().unwrap_or_default();
        self.full.push_back(std::mem::replace(&mut self.open, next));
    }

    fn push(&mut self, slot: Slot, record: Record<'_>, continues: bool, depth: usize) -> bool {
        let pushed = self.open.push(slot, record, continues)
            || self.full.len() < depth && {
                self.seal();
                self.open.push(slot, record, continues)
            };
        self.queued += u64::from(pushed);
        pushed
    }

    /// False while a count is still waiting for room.
    fn queue_gap(&mut self, depth: usize) -> bool {
        if self.dropped > 0 && self.full.len() < depth {
            let detail = Detail::gap(GapReason::Overflow, Some(self.dropped));
            let gap = Record { time: now(), detail: Some(&detail), ..Record::default() };
            if self.push(Slot::MAX, gap, false, depth) {
                self.dropped = 0;
            }
        }
        self.dropped == 0
    }
}

pub(crate) struct Queue {
    pub state: Mutex<QueueState>,
    /// For the appending thread.
    pub work: Condvar,
    /// For whoever waits on it.
    pub progress: Condvar,
    pub on_trouble: OnTrouble,
    pub on_stored: OnceLock<Box<dyn Fn(u64) + Send + Sync>>,
    notice: Box<dyn Fn(&str) + Send + Sync>,
    noticed: AtomicBool,
}

impl Queue {
    pub fn new(on_trouble: OnTrouble, notice: Box<dyn Fn(&str) + Send + Sync>) -> Self {
        Self {
            state: Mutex::new(QueueState {
                busy_since: Some(Instant::now()),
                ..QueueState::default()
            }),
            work: Condvar::new(),
            progress: Condvar::new(),
            on_trouble,
            notice,
            on_stored: OnceLock::new(),
            noticed: AtomicBool::new(false),
        }
    }

    /// Tells the user of the first trouble only.
    pub fn notice(&self, cause: &str) {
        if !self.noticed.swap(true, Ordering::Relaxed) {
            (self.notice)(cause);
        }
    }

    pub fn notice_stall(&self) {
        self.notice(&format!("the store has made no progress for {} s", STALL.as_secs()));
    }

    /// Queues or counts one slot's records. `linked` says whether the slot's last record was queued
    /// as a partial one; the next then continues it. The caller wakes the appending thread.
    pub fn offer<'a>(
        &self,
        slot: Slot,
        linked: &mut bool,
        records: impl Iterator<Item = Record<'a>>,
    ) {
        let mut state = self.state.lock();
        for record in records {
            let depth = if record.is_line() { DEPTH } else { DEPTH_FOR_EVENTS };
            *linked = loop {
                // A block that is being tried again leaves room, but only until it has failed.
                let is_lost = record.is_line() && state.failing && state.dropped > 0;
                if !is_lost && state.queue_gap(depth) && state.push(slot, record, *linked, depth) {
                    break record.partial;
                }
                self.work.notify_one();
                if !self.await_progress(&mut state) {
                    state.count_dropped(1);
                    break false;
                }
            };
        }
    }

    /// Queues as many of a run of whole lines as the open block takes, and returns how many. The
    /// next must be [offered](Self::offer), which starts a block, waits or counts.
    pub fn offer_lines(
        &self,
        time: Micros,
        source: &str,
        text: &[u8],
        lines: impl Iterator<Item = WholeLine>,
    ) -> usize {
        let mut state = self.state.lock();
        if state.dropped > 0 {
            return 0;
        }
        let (was_empty, count) =
            (state.open.batch.is_empty(), state.open.batch.push_lines(time, source, text, lines));
        state.queued += count as u64;
        if was_empty {
            self.work.notify_one();
        }
        count
    }

    /// Has the open block written without waiting for it to fill.
    pub fn ran_dry(&self) {
        let mut state = self.state.lock();
        state.ready = state.has_unfilled();
        self.work.notify_one();
    }

    /// Waits for the appending thread to get something done. False if it fails or is stuck.
    pub fn await_progress(&self, state: &mut MutexGuard<'_, QueueState>) -> bool {
        let busy = state.busy_since.map_or(Duration::ZERO, |since| since.elapsed());
        let left = match self.on_trouble {
            OnTrouble::Count => STALL.saturating_sub(busy),
            OnTrouble::Refuse => STALL,
        };
        if state.failing {
            return false;
        }
        if left.is_zero() {
            if !self.noticed.load(Ordering::Relaxed) {
                MutexGuard::unlocked(state, || self.notice_stall());
                // There may be room by now.
                return true;
            }
            return false;
        }
        self.progress.wait_for(state, left);
        true
    }
}
