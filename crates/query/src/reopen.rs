//! Block readers for a suspended scan, which hold no file until they are next used.
//!
//! Such a reader answers for the stream that the scan last saw. If that has been deleted or recovered
//! meanwhile it finds nothing, so the scan takes a snapshot and learns why, as after any miss.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tailspool_journal::{
    Block, BlockReader, Error, Header, Micros, Removal, Result, Seek, Snapshot, Store, StreamName,
};

pub(crate) struct Reopener {
    store: Arc<dyn Store>,
    name: StreamName,
    /// One of the scan's readers may hold files.
    is_open: Arc<AtomicBool>,
}

impl Reopener {
    pub fn new(store: Arc<dyn Store>, name: StreamName) -> Self {
        Self { store, name, is_open: Arc::new(true.into()) }
    }

    pub fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    /// To replace each of the scan's readers with.
    pub fn closed_reader(&self, seen: &Snapshot) -> Box<dyn BlockReader> {
        self.is_open.store(false, Relaxed);
        Box::new(LazyReader {
            reader: self.store.open_reader(&self.name),
            unchecked: Some(seen.clone()),
            is_current: false,
            is_open: self.is_open.clone(),
        })
    }
}

struct LazyReader {
    reader: Box<dyn BlockReader>,
    /// What the scan last saw, until that has been compared with the stream as it is.
    unchecked: Option<Snapshot>,
    is_current: bool,
    is_open: Arc<AtomicBool>,
}

impl LazyReader {
    /// False if sequence numbers may have come to mean other records.
    fn reopen(&mut self) -> Result<bool> {
        if let Some(seen) = self.unchecked.take() {
            self.is_current = match self.snapshot() {
                Ok(now) => {
                    now.identity == seen.identity
                        && now.epochs == seen.epochs
                        && now.next_seq >= seen.next_seq
                }
                Err(Error::NotFound(_)) => false,
                Err(error) => return Err(error),
            };
        }
        Ok(self.is_current)
    }
}

impl BlockReader for LazyReader {
    fn snapshot(&mut self) -> Result<Snapshot> {
        self.is_open.store(true, Relaxed);
        self.unchecked = None;
        self.is_current = true;
        self.reader.snapshot()
    }

    fn block(&mut self, seek: Seek) -> Result<Option<Block>> {
        if self.reopen()? { self.reader.block(seek) } else { Ok(None) }
    }

    fn header(&mut self, seek: Seek) -> Result<Option<Header>> {
        if self.reopen()? { self.reader.header(seek) } else { Ok(None) }
    }

    fn seek_time(&mut self, time: Micros) -> Result<u64> {
        if self.reopen()? { self.reader.seek_time(time) } else { Ok(1) }
    }

    fn removals(&mut self) -> Vec<Removal> {
        self.reader.removals()
    }
}
