//! An [`Appender`] on JetStream. It writes to a name: if the stream is deleted under it, its next
//! append makes a new one. What it has appended is on a quorum already, so there is nothing to sync.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tailspool_journal::parts::{Table, encode_labels, is_within};
use tailspool_journal::{
    Appender, Body, Checkpoint, CheckpointKey, Error, Fence, Identity, Labels, Limits, Result,
    Role, RunStatus, StandIn, WriterOptions, now,
};

use crate::checkpoints::{self, is_table_due};
use crate::entry::{ChainEntry, ChainState, Host};
use crate::log::{End, Log};
use crate::tail::{LogTail, Staged};

/// As many as fit one block with room to spare.
pub(crate) const MAX_LOSSES: usize = 1024;

pub(crate) struct Writer {
    options: WriterOptions,
    selector: Labels,
    /// None for a guest.
    host: Option<Host>,
    tail: Mutex<LogTail>,
    /// Of the stream that it has opened.
    identity: Mutex<Option<Identity>>,
    is_closed: AtomicBool,
}

impl Writer {
    pub fn open(log: Log, options: &WriterOptions, selector: &Labels) -> Result<Self> {
        let host = (options.role != Role::Guest).then(|| log.shared.new_host(options.role));
        let writer = Self {
            options: options.clone(),
            selector: selector.clone(),
            host: host.transpose()?,
            tail: Mutex::new(LogTail::new(log)),
            identity: Mutex::default(),
            is_closed: AtomicBool::new(false),
        };
        let opened = writer.tail.lock().retry(|tail| writer.join(tail));
        match opened.and_then(|()| writer.maintain()) {
            Ok(_) => Ok(writer),
            Err(error) => {
                // It may be among the hosts although no answer said so.
                writer.retire_later(false);
                Err(error)
            }
        }
    }

    /// Becomes a writer of whichever stream has the name, or of a new one.
    fn join(&self, tail: &mut LogTail) -> Result<Option<()>> {
        let (shared, name) = (tail.log.shared.clone(), tail.log.name.clone());
        let joined = match tail.log.end()? {
            End::Damaged { .. } => return Err(Error::Unreadable(name)),
            End::Vacant { seq, deleted } => {
                // Positions sort by identity, whatever this machine's clock says.
                let created = now().max(deleted.saturating_add(1));
                let identity = Identity { created, nonce: fastrand::u64(..) };
                let state =
                    ChainState::new(identity, self.options.default_limits, shared.boot()?, seq);
                tail.create(seq, self.with_us(&tail.log, state)?)?
            }
            End::ChainEntry(head) => {
                let mut state = head.successor();
                shared.write_tombstone(&mut state)?;
                let (old, new) = (&head.state, self.with_us(&tail.log, state)?);
                let is_as_it_was =
                    (&old.labels, old.limits, &old.hosts) == (&new.labels, new.limits, &new.hosts);
                if is_as_it_was { Some(tail.remember(head)) } else { tail.add(&head, new, None)? }
            }
        };
        Ok(joined.map(|head| *self.identity.lock() = Some(head.state.identity)))
    }

    fn with_us(&self, log: &Log, mut state: ChainState) -> Result<ChainState> {
        let (name, mut options) = (&log.name, self.options.clone());
        if !is_within(&self.selector, &state.labels, state.next_seq) {
            return Err(Error::NotFound(name.clone()));
        }
        state.labels.append(&mut options.labels);
        encode_labels(&state.labels)?;
        log.shared.tenants()?.limit(name, &state.labels, &mut options);
        let Limits { max_size, max_age } =
            if state.number == 1 { options.default_limits } else { state.limits };
        state.limits = Limits {
            max_size: options.max_size.unwrap_or(max_size).max(Limits::MIN_SIZE),
            max_age: options.max_age.unwrap_or(max_age).min(Limits::NO_MAX_AGE),
        };
        state.hosts.retain(|&host| {
            Some(host) != self.host && (host.role, options.role) != (Role::StandIn, Role::StandIn)
        });
        if options.role == Role::Run {
            if state.hosts.iter().any(|host| host.role == Role::Run) {
                return Err(Error::AlreadyRunning(name.clone()));
            }
            state.run = Some(RunStatus::default());
        }
        state.hosts.extend(self.host);
        Ok(state)
    }

    /// None if the stream that it opened has been deleted.
    fn ours(&self, head: Result<Arc<ChainEntry>>) -> Result<Option<Arc<ChainEntry>>> {
        Ok(if_present(head)?.filter(|head| Some(head.state.identity) == *self.identity.lock()))
    }

    /// With this writer among the hosts again, if it was taken for dead.
    fn successor(&self, head: &ChainEntry) -> ChainState {
        let mut state = head.successor();
        let is_open = !self.is_closed.load(Ordering::Relaxed);
        let is_missing =
            |host: &Host| is_open && host.role != Role::StandIn && !state.hosts.contains(host);
        let missing = self.host.filter(is_missing);
        state.hosts.extend(missing);
        state
    }

    fn with_table<T: Default>(&self, read: impl Fn(&Table) -> T) -> Result<T> {
        self.tail.lock().retry(|tail| {
            let Some(head) = if_present(tail.fresh_head())? else { return Ok(Some(T::default())) };
            Ok(tail.checkpoints.as_of(&tail.log, &head)?.map(&read))
        })
    }

    fn retire_later(&self, died: bool) {
        if let Some(host) = self.host.filter(|_| !self.is_closed.swap(true, Ordering::Relaxed)) {
            let log = &self.tail.lock().log;
            log.shared.liveness.retire_later(&log.name, host, died);
        }
    }

    /// Stores the gaps that others left word of, and makes room. True if nothing more comes first.
    fn prepare(
        &self,
        tail: &mut LogTail,
        head: &Arc<ChainEntry>,
        incoming: u64,
        has_trimmed: &mut bool,
    ) -> Result<bool> {
        if !*has_trimmed && head.state.needs_trim(incoming) {
            *has_trimmed = tail.trim(head, incoming)?;
        } else if !head.state.losses.is_empty() {
            let mut state = self.successor(head);
            let gaps = Body::of_losses(&std::mem::take(&mut state.losses), state.updated);
            tail.add(head, state, Some(&mut Staged::block(&gaps)))?;
        } else {
            return Ok(true);
        }
        Ok(false)
    }
}

impl Appender for Writer {
    fn append_within(&self, body: &Body, fence: Option<Fence<'_>>) -> Result<u64> {
        let (mut staged, changes) = (Staged::block(body), body.checkpoints_at(0));
        let (mut has_trimmed, mut is_fresh) = (false, false);
        self.tail.lock().retry(|tail| {
            let Some(head) = self.ours(tail.head())? else {
                staged = Staged::block(body);
                return self.join(tail).map(|_| None);
            };
            if !self.prepare(
                tail,
                &head,
                head.state.weight(body.as_bytes().len()),
                &mut has_trimmed,
            )? {
                return Ok(None);
            }
            if fence.is_some() || !changes.is_empty() {
                let Some(table) = tail.checkpoints.as_of(&tail.log, &head)? else {
                    return tail.start_over();
                };
                let refusal = if fence.is_some_and(|fence| !table.passes(fence)) {
                    Some(Error::Overtaken(tail.log.name.clone()))
                } else {
                    let size = table.weight_with(&changes);
                    Error::check_size("the stream's checkpoints", size, checkpoints::MAX_BYTES)
                        .err()
                };
                if let Some(refusal) = refusal {
                    return if std::mem::replace(&mut is_fresh, true) {
                        Err(refusal)
                    } else {
                        tail.start_over()
                    };
                }
                if is_table_due(&head, table) {
                    let table = Body::of_table(table);
                    tail.add(&head, head.successor(), Some(&mut Staged::table(&table)))?;
                    return Ok(None);
                }
            }
            let added = tail.add(&head, self.successor(&head), Some(&mut staged))?;
            Ok(added.map(|_| head.state.next_seq))
        })
    }

    fn checkpoint(&self, key: &CheckpointKey) -> Result<Option<Checkpoint>> {
        self.with_table(|table| table.get(key).cloned())
    }

    fn source_keys(&self) -> Result<Vec<Vec<u8>>> {
        self.with_table(Table::source_keys)
    }

    fn set_run(&self, status: RunStatus) -> Result<()> {
        self.tail.lock().retry(|tail| {
            let Some(head) = self.ours(tail.head())? else { return Ok(Some(())) };
            let state = ChainState { run: Some(status), ..self.successor(&head) };
            Ok(tail.add(&head, state, None)?.map(drop))
        })
    }

    fn stand_in(&self) -> Result<Option<StandIn>> {
        let mut tail = self.tail.lock();
        let Some(head) = self.ours(tail.fresh_head())? else { return Ok(None) };
        let mut state = head.state.clone();
        tail.log.shared.write_tombstone(&mut state)?;
        let host = state.hosts.into_iter().find(|host| host.role == Role::StandIn);
        Ok(host.map(|host| if Some(host) == self.host { StandIn::This } else { StandIn::Another }))
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }

    /// Goes by the head that it remembers, so it asks NATS nothing unless something is due.
    fn maintain(&self) -> Result<Option<Duration>> {
        let mut has_trimmed = false;
        self.tail.lock().retry(|tail| {
            let Some(head) = self.ours(tail.head())? else { return Ok(Some(None)) };
            let is_done = self.prepare(tail, &head, 0, &mut has_trimmed)?;
            Ok(is_done.then(|| head.state.until_next_expiry()))
        })
    }

    fn close(&self) -> Result<()> {
        let Some(host) = self.host else { return Ok(()) };
        let retired = self.tail.lock().retire(host, false);
        retired.inspect_err(|_| self.retire_later(false))?;
        self.is_closed.store(true, Ordering::Relaxed);
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.retire_later(true);
    }
}

impl LogTail {
    pub fn retire(&mut self, host: Host, died: bool) -> Result<()> {
        self.retry(|tail| {
            let head = if_present(tail.fresh_head())?;
            let Some(head) = head.filter(|head| head.state.hosts.contains(&host)) else {
                return Ok(Some(()));
            };
            let mut state = head.successor();
            state.remove_host(host, died);
            Ok(tail.add(&head, state, None)?.map(drop))
        })
    }
}

pub(crate) fn if_present<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound(_)) => Ok(None),
        result => result.map(Some),
    }
}
