//! An [`Appender`] on files. It writes to a name: if the stream is deleted under it, its next
//! append makes a new one.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::Mutex;

use super::root::Root;
use super::scan::StreamScan;
use super::session::{CachePolicy, Session};
use super::sweep::Sweeper;
use super::sync::SyncScope;
use super::tail::{Locked, Tail};
use crate::parts::encode_labels;
use crate::{
    Appender, Body, Checkpoint, CheckpointKey, Error, Fence, Labels, Result, Role, RunStatus,
    StandIn, StreamName, WriterOptions,
};

/// How often in a row a stream may be deleted just as we open it.
const MAX_OPENINGS: usize = 16;

pub(super) struct FileWriter {
    root: Root,
    options: WriterOptions,
    selector: Labels,
    sweeper: Option<Arc<Sweeper>>,
    session: Mutex<Arc<Session>>,
}

impl FileWriter {
    pub fn open(
        root: &Root,
        name: &StreamName,
        options: &WriterOptions,
        selector: &Labels,
        sweeper: Option<Arc<Sweeper>>,
    ) -> Result<Self> {
        encode_labels(&options.labels)?;
        let session = Mutex::new(Arc::new(begin(root, name, options, selector)?));
        if options.role == Role::Run {
            // A convenience for `logs`, and no reason not to record.
            let _ = root.set_last_run(name);
        }
        Ok(Self {
            root: root.clone(),
            options: options.clone(),
            selector: selector.clone(),
            sweeper,
            session,
        })
    }

    /// Does `work`, on a new stream if the old one has been deleted.
    fn on_stream<T>(&self, work: impl Fn(&Session) -> Result<T>) -> Result<T> {
        let session = self.session.lock().clone();
        match work(&session) {
            Err(Error::NotFound(_)) => work(&*self.replace(&session)?),
            result => result,
        }
    }

    /// Does `work`, unless the stream has been deleted.
    fn if_present<T: Default>(&self, work: impl Fn(&Session) -> Result<T>) -> Result<T> {
        let session = self.session.lock().clone();
        match work(&session) {
            Err(_) if !session.stream.is_current()? => Ok(T::default()),
            // Only its head has gone.
            Err(Error::NotFound(_)) => work(&*self.replace(&session)?),
            result => result,
        }
    }

    fn locked<T: Default>(
        &self,
        work: impl Fn(&mut Tail, &mut Locked<'_>) -> Result<T>,
    ) -> Result<T> {
        self.if_present(|session| session.locked(CachePolicy::Trust, &work))
    }

    fn replace(&self, old: &Arc<Session>) -> Result<Arc<Session>> {
        let mut current = self.session.lock();
        if Arc::ptr_eq(&current, old) {
            old.retire()?;
            *current =
                Arc::new(begin(&self.root, &old.stream.name, &self.options, &self.selector)?);
        }
        Ok(current.clone())
    }
}

fn begin(
    root: &Root,
    name: &StreamName,
    options: &WriterOptions,
    selector: &Labels,
) -> Result<Session> {
    let attempt = || {
        let session = Session::open(root.create_stream(name)?)?;
        let ready = session.begin(options).and_then(|()| {
            session.add_labels(&options.labels, selector)?;
            session.trim(0)?;
            match session.store_losses() {
                // The first append stores them. Without its marker, this writer could die unseen.
                Err(Error::Io(_)) => Ok(()),
                stored => stored,
            }
        });
        if ready.is_err() {
            // If this fails too, the marker stays and reads as a death.
            let _ = session.retire();
        }
        ready.map(|()| session)
    };
    for _ in 1..MAX_OPENINGS {
        match attempt() {
            Err(Error::NotFound(_)) => {}
            result => return result,
        }
    }
    attempt()
}

impl Appender for FileWriter {
    fn append_within(&self, body: &Body, fence: Option<Fence<'_>>) -> Result<u64> {
        self.on_stream(|session| session.append(body, fence))
    }

    fn checkpoint(&self, key: &CheckpointKey) -> Result<Option<Checkpoint>> {
        self.locked(|tail, locked| Ok(tail.checkpoints(locked)?.get(key).cloned()))
    }

    fn source_keys(&self) -> Result<Vec<Vec<u8>>> {
        self.locked(|tail, locked| Ok(tail.checkpoints(locked)?.source_keys()))
    }

    fn set_run(&self, status: RunStatus) -> Result<()> {
        self.if_present(|session| {
            session.locked(CachePolicy::Trust, |tail, locked| {
                tail.head.run = Some(status);
                Ok(tail.head.write(locked.head_file)?)
            })?;
            session.head_is_due.store(true, SeqCst);
            Ok(())
        })
    }

    fn stand_in(&self) -> Result<Option<StandIn>> {
        self.if_present(Session::stand_in)
    }

    fn sync(&self) -> Result<()> {
        self.if_present(|session| session.sync(SyncScope::Records))
    }

    fn maintain(&self) -> Result<Option<Duration>> {
        if let Some(sweeper) = &self.sweeper {
            sweeper.start_if_due();
        }
        let expiry = self.if_present(|session| {
            // Room for the next segment, so that appends seldom have to make it themselves.
            let ahead =
                session.locked(CachePolicy::Trust, |tail, _| Ok(tail.policy().segment_bytes))?;
            let expiry = session.trim(ahead)?;
            session.store_losses()?;
            session.repack_sealed()?;
            Ok(expiry)
        })?;
        let now = self.root.machine.now();
        Ok(expiry.map(|expiry| Duration::from_micros(expiry.saturating_sub(now).max(0) as u64)))
    }

    fn close(&self) -> Result<()> {
        self.if_present(|session| {
            // If they cannot be stored, they stay for readers and the next writer.
            let _ = session.store_losses();
            match session.sync(SyncScope::RecordsAndHead) {
                // The records are on disk; only the head could not be told.
                Ok(()) | Err(Error::Busy(_)) => {}
                Err(Error::NewerFormat { .. } | Error::NewerStream(_)) => {
                    session.sync_segments()?
                }
                Err(error) => return Err(error),
            }
            session.retire()?;
            session.stream.dir.sync()?;
            if let Some(queue) = self.sweeper.as_ref().and_then(|sweeper| sweeper.repacks.get())
                && let Ok(scan) = StreamScan::steady(&session.stream)
            {
                queue.offer(&session.stream, &scan);
                queue.wake();
            }
            Ok(())
        })
    }
}
