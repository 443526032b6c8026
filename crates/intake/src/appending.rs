//! The thread that opens the stream, and compresses and appends what is queued.
//!
//! Only this thread and its chores touch the disk, so a disk that hangs holds nobody else. A block
//! that cannot be written stays at the front of the queue and is tried again.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use tailspool_journal::{
    Appender, Encoder, Error, Link, Result, Role, RunStatus, Store, StreamName, WriterOptions,
};
use tailspool_mask::Rules;

use crate::chore::Chore;
use crate::queue::{Pending, Queue, QueueState, Slot};
use crate::{OnTrouble, check_masking};

/// Leaves the rest of the promised second for the sync itself.
pub(crate) const SYNC_DELAY: Duration = Duration::from_millis(400);
/// A flood is synced this often too, so that the last sync, which the exit waits for, is short.
const SYNC_BYTES: usize = 24 << 20;
const RETRY_DELAY: Duration = Duration::from_millis(200);
/// The longest that a block waits to fill when its source has more but is held up elsewhere.
const FILL_TIMEOUT: Duration = Duration::from_millis(20);

pub(crate) enum Report {
    /// The first attempt to open is over. An error is a refusal, and the thread has ended.
    Opened(Result<()>),
    /// All is written or given up; only the last sync remains.
    Closing,
    Closed {
        complete: bool,
    },
}

pub(crate) struct Appending {
    pub store: Arc<dyn Store>,
    pub name: StreamName,
    pub options: WriterOptions,
    pub queue: Arc<Queue>,
    pub rules: Arc<Rules>,
}

struct Open {
    appender: Arc<dyn Appender>,
    chores: [Chore; 2],
}

/// What the thread keeps between blocks.
struct Pen {
    open: Option<Open>,
    encoder: Encoder,
    /// The sequence number of each slot's unfinished line.
    unfinished: HashMap<Slot, u64>,
    text_since_hurry: usize,
}

impl Appending {
    pub fn run(self, reports: &Sender<Report>) {
        let mut pen = Pen {
            open: None,
            encoder: Encoder::fast(),
            unfinished: HashMap::new(),
            text_since_hurry: 0,
        };
        match self.open() {
            Ok(open) => pen.open = Some(open),
            Err(error) if error.is_refusal() || self.queue.on_trouble == OnTrouble::Refuse => {
                let _ = reports.send(Report::Opened(Err(error)));
                self.queue.state.lock().failing = true;
                self.queue.progress.notify_all();
                return;
            }
            Err(error) => self.queue.notice(&error.to_string()),
        }
        let _ = reports.send(Report::Opened(Ok(())));

        let unstored = self.drain(&mut pen);
        let _ = reports.send(Report::Closing);
        let closed = self.close(pen.open, unstored);
        let complete = closed && unstored == 0 && self.queue.state.lock().lost == 0;
        let _ = reports.send(Report::Closed { complete });
    }

    fn open(&self) -> Result<Open> {
        check_masking(&self.rules)?;
        let appender = self.store.open_writer(&self.name, &self.options)?;
        let chore = |name, job: fn(&dyn Appender) -> Result<Option<Duration>>| {
            let (appender, queue) = (appender.clone(), self.queue.clone());
            Chore::spawn(name, move || {
                job(&*appender).unwrap_or_else(|error| {
                    queue.notice(&error.to_string());
                    Some(Duration::from_secs(1))
                })
            })
        };
        let chores = chore("sync", |appender| appender.sync().map(|()| None))
            .and_then(|sync| Ok([sync, chore("maintain", |appender| appender.maintain())?]));
        match chores {
            Ok(chores) => {
                chores.iter().for_each(|chore| chore.run_within(SYNC_DELAY));
                Ok(Open { appender, chores })
            }
            Err(error) => appender.close().and(Err(Error::Io(error))),
        }
    }

    /// Writes until the recorder closes. Returns how many records no stored gap counts.
    fn drain(&self, pen: &mut Pen) -> u64 {
        let queue = &*self.queue;
        let mut state = queue.state.lock();
        while let Some((mut pending, run)) = self.next_work(&mut state) {
            let (last_chance, began) = (state.closing, Instant::now());
            state.busy_since = Some(began);
            let mut run_left = run;
            let written = MutexGuard::unlocked(&mut state, || {
                let written = self.write(pen, pending.as_mut(), &mut run_left);
                written.inspect_err(|error| queue.notice(&error.to_string())).is_ok()
            });
            (state.busy_since, state.failing) = (None, !written);
            state.run = state.run.or(run_left);
            match pending {
                Some(pending) if written => {
                    state.stored += pending.batch.len() as u64;
                    state.recycle(pending);
                }
                Some(pending) => state.full.push_front(pending),
                None => {}
            }
            queue.progress.notify_all();
            if !written {
                // One more attempt as slow as that would outlast the recorder's timeout, and the
                // count would be lost with it.
                if last_chance || state.closing && began.elapsed() > RETRY_DELAY {
                    break;
                }
                let until = Instant::now() + RETRY_DELAY;
                if queue.on_trouble == OnTrouble::Refuse {
                    queue.work.wait_while(&mut state, |state| !state.closing);
                    break;
                }
                queue.work.wait_while_until(&mut state, |state| !state.closing, until);
            }
        }
        state.failing = true;
        queue.progress.notify_all();
        state.abandon()
    }

    fn next_work(
        &self,
        state: &mut MutexGuard<'_, QueueState>,
    ) -> Option<(Option<Pending>, Option<RunStatus>)> {
        let mut fill_until = None;
        loop {
            let waited = fill_until.is_some_and(|until| Instant::now() >= until);
            let hurry = state.ready || state.closing || waited;
            let work = (state.take(hurry), state.run.take());
            if work.0.is_some() || work.1.is_some() {
                return Some(work);
            }
            state.busy_since = None;
            if state.closing {
                return None;
            } else if state.has_unfilled() {
                let until = *fill_until.get_or_insert_with(|| Instant::now() + FILL_TIMEOUT);
                self.queue.work.wait_until(state, until);
            } else {
                self.queue.work.wait(state);
            }
        }
    }

    /// Clears `run` once it is stored. On an error the block is not.
    fn write(
        &self,
        pen: &mut Pen,
        pending: Option<&mut Pending>,
        run: &mut Option<RunStatus>,
    ) -> Result<()> {
        let open = match &mut pen.open {
            Some(open) => open,
            none => none.insert(self.open()?),
        };
        // First, since it needs no room: a full disk still learns how the run ended.
        if let Some(status) = *run {
            open.appender.set_run(status)?;
            *run = None;
        }
        let Some(pending) = pending else { return Ok(()) };
        check_masking(&self.rules)?;
        for &(slot, index) in &pending.continuing {
            if let Some(&seq) = pen.unfinished.get(&slot) {
                pending.batch.relink(index, Link::Seq(seq));
            }
        }
        let first_seq = open.appender.append(&pen.encoder.encode(&pending.batch))?;
        if let Some(hear) = self.queue.on_stored.get() {
            hear(first_seq);
        }
        for (slot, _) in &pending.continuing {
            pen.unfinished.remove(slot);
        }
        let unfinished = pending.unfinished.iter().map(|(&slot, &i)| (slot, first_seq + i as u64));
        pen.unfinished.extend(unfinished);
        let [sync, maintain] = &open.chores;
        pen.text_since_hurry += pending.batch.text_len();
        let hurry = pen.text_since_hurry >= SYNC_BYTES;
        pen.text_since_hurry %= SYNC_BYTES;
        sync.run_within(if hurry { Duration::ZERO } else { SYNC_DELAY });
        maintain.run_within(SYNC_DELAY);
        Ok(())
    }

    /// False if something may not have reached the disk. A writer that is not closed reads as dead,
    /// which is the truth whenever its losses could not be counted.
    fn close(&self, open: Option<Open>, unstored: u64) -> bool {
        let counted = unstored == 0
            || self.queue.on_trouble == OnTrouble::Count
                && self.store.note_overflow(&self.name, unstored).is_ok();
        let Some(Open { appender, chores }) = open else { return false };
        drop(chores);
        if !counted {
            let _ = appender.sync();
            return false;
        }
        // Short-lived writers may be all that a stream ever has. A run's exit waits for none of it.
        if !matches!(self.options.role, Role::Run | Role::Guest) && unstored == 0 {
            let _ = appender.maintain();
        }
        appender.close().inspect_err(|error| self.queue.notice(&error.to_string())).is_ok()
    }
}
