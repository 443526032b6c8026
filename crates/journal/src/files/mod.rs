//! The embedded store: a directory for each stream, shared by any number of processes.
//!
//! Who may do what to a stream's files:
//!
//! - Readers take no lock that anyone waits for, and change nothing.
//! - The head is written, and segments are made, extended or replaced, only under the append lock.
//!   Nothing is compressed, synced or repacked under it, but for the record of a removal.
//! - A block that a reader can see is never taken back, except by a power loss or damage, and its
//!   sequence numbers are then used again only in a new epoch that is already on disk.
//! - A segment is deleted only once the head, on disk, says that retention has passed it.
//! - A writer that meets a newer format, in the store, a head or a block, changes nothing more.

mod checkpoint_log;
mod head;
mod keys;
mod labels;
mod marker;
mod reader;
mod removal;
mod repack;
mod retention;
mod root;
mod scan;
mod segment;
mod session;
mod sweep;
mod sync;
mod tail;
mod verify;
mod watch;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
pub use sweep::Pruned;
pub use verify::{Finding, Verified};

use self::repack::RepackQueue;
use self::root::Root;
pub(crate) use self::root::{STREAMS, lock_within};
use self::scan::StreamScan;
use crate::disk::{Machine, OsMachine, Stat};
use crate::eviction::Grounds;
use crate::{
    Appender, BlockReader, Labels, RemovalReason, Result, Stamp, Store, StreamInfo, StreamName,
    Tenants, Wake, Watch, WriterOptions,
};

pub struct FileStore {
    root: Root,
    sweeper: Option<Arc<sweep::Sweeper>>,
    watches: watch::Watches,
    /// Until they have been made the store's.
    tenants: Mutex<Option<Tenants>>,
}

impl FileStore {
    /// Touches nothing: the directory is made by the first writer.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self::on(Arc::new(OsMachine { root: dir.into() }))
    }

    pub fn on(machine: Arc<dyn Machine>) -> Self {
        let (watches, tenants) = Default::default();
        Self { root: Root { machine }, sweeper: None, watches, tenants }
    }

    /// Has writers remove expired streams, and idle ones beyond the store's limit, in the background
    /// and at most once a minute. `default_limit` is for a store that has none.
    #[must_use]
    pub fn sweeping_to(mut self, default_limit: u64) -> Self {
        self.sweeper = Some(Arc::new(sweep::Sweeper::new(self.root.clone(), default_limit)));
        self
    }

    /// Makes this the limit of a store that is swept, before its first write or sweep.
    #[must_use]
    pub fn with_limit(self, max_store_size: Option<u64>) -> Self {
        self.sweeper.iter().for_each(|sweeper| *sweeper.new_limit.lock() = max_store_size);
        self
    }

    /// Has a store that is swept queue each stream for repacking once its last writer has gone.
    /// `start_worker` must have another process call [`Self::repack_queued`], and not wait for it.
    #[must_use]
    pub fn repacking_by(self, start_worker: Option<Wake>) -> Self {
        if let (Some(sweeper), Some(start_worker)) = (&self.sweeper, start_worker) {
            sweeper.repacks.get_or_init(|| RepackQueue { root: self.root.clone(), start_worker });
        }
        self
    }

    /// Repacks each queued stream once it has rested for `delay`, until none is left.
    pub fn repack_queued(&self, delay: Duration) -> Result<()> {
        repack::work_off(&self.root, delay)
    }

    /// What sweeps go by.
    pub fn limit(&self) -> Result<u64> {
        self.sweeper.as_ref().map_or(Ok(u64::MAX), |sweeper| sweeper.limit())
    }

    /// Makes these the store's tenants, before its first write or sweep.
    #[must_use]
    pub fn with_tenants(self, tenants: Option<Tenants>) -> Self {
        Self { tenants: Mutex::new(tenants), ..self }
    }

    /// The same as it was last read, with no look at a disk that may be stuck.
    pub fn known_limit(&self) -> Option<u64> {
        self.sweeper.as_ref()?.known_limit()
    }

    pub fn dir(&self) -> &Path {
        self.root.machine.root_path()
    }

    pub fn stream_dir(&self, name: &StreamName) -> PathBuf {
        self.dir().join(STREAMS).join(name.as_str())
    }

    /// Where a catalog counts toward the store's limit, and loses what the store loses.
    pub fn catalog_dir(&self) -> PathBuf {
        self.dir().join(crate::catalog_files::CATALOG)
    }

    /// Waits for a background sweep to end. False if it is still going.
    pub fn await_sweep(&self, at_most: Duration) -> bool {
        self.sweeper.as_ref().is_none_or(|sweeper| sweeper.wait(at_most))
    }

    /// Removes expired streams, and idle ones beyond `max_store_size`, now.
    pub fn sweep(&self, max_store_size: u64) -> Result<Pruned> {
        self.tenants()?;
        let repacks = self.sweeper.as_ref().and_then(|sweeper| sweeper.repacks.get());
        sweep::sweep(&self.root, max_store_size, repacks)
    }

    /// Applies each stream's retention, repacks, and then sweeps.
    pub fn prune(&self, max_store_size: u64) -> Result<Pruned> {
        self.tenants()?;
        sweep::prune(&self.root, max_store_size)
    }

    /// Checks every byte of a stream. `progress` hears of each stretch that is done.
    pub fn verify(&self, name: &StreamName, progress: &mut dyn FnMut(u64)) -> Result<Verified> {
        verify::verify(&self.root.stream(name)?, progress)
    }

    /// The stream that a writer last opened as [`crate::Role::Run`].
    pub fn last_run(&self) -> Result<Option<StreamName>> {
        self.root.last_run()
    }

    /// Publishes them and the limit first.
    fn tenants(&self) -> Result<Tenants> {
        // It is tried again by the next writer or sweep.
        let _ = self.sweeper.as_ref().map(|sweeper| sweeper.publish_limit());
        let mut unpublished = self.tenants.lock();
        if let Some(tenants) = &*unpublished {
            tenants.publish(self)?;
        }
        unpublished.take().map_or_else(|| Tenants::of(self), Ok)
    }

    /// Recording must go on without the rules, if they cannot be had.
    fn under_tenant(&self, name: &StreamName, mut options: WriterOptions) -> WriterOptions {
        if let Some(tenants) = self.tenants().ok().filter(|tenants| !tenants.0.is_empty()) {
            let stored =
                self.root.stream(name).ok().and_then(|stream| labels::read(&stream).ok()?);
            let mut labels = stored.unwrap_or_default();
            labels.extend(options.labels.clone());
            tenants.limit(name, &labels, &mut options);
        }
        options
    }
}

impl Store for FileStore {
    fn open_writer_within(
        &self,
        name: &StreamName,
        options: &WriterOptions,
        selector: &Labels,
    ) -> Result<Arc<dyn Appender>> {
        let options = self.under_tenant(name, options.clone());
        let writer =
            writer::FileWriter::open(&self.root, name, &options, selector, self.sweeper.clone());
        // Also after a failure, since a sweep may be what makes room.
        if let Some(sweeper) = &self.sweeper {
            sweeper.start_if_due();
        }
        Ok(Arc::new(writer?))
    }

    fn open_reader(&self, name: &StreamName) -> Box<dyn BlockReader> {
        Box::new(reader::FileReader::new(self.root.clone(), name.clone()))
    }

    fn note_overflow(&self, name: &StreamName, lost: u64) -> Result<()> {
        Ok(marker::leave_overflow_note(&self.root.stream_of_any_format(name)?, lost)?)
    }

    fn list(&self) -> Result<Vec<StreamName>> {
        self.root.list()
    }

    fn info(&self, name: &StreamName) -> Result<StreamInfo> {
        let stream = self.root.stream(name)?;
        Ok(StreamInfo {
            snapshot: StreamScan::steady(&stream)?.snapshot(),
            labels: labels::read(&stream)?.unwrap_or_default(),
            disk_bytes: stream.disk_bytes()?,
        })
    }

    fn stamps(&self, names: &[StreamName]) -> Vec<Option<Stamp>> {
        let streams = self.root.streams().ok().flatten();
        let now = self.root.machine.now().saturating_mul(1000);
        let stamp = |name: &StreamName| {
            // Every writer makes a marker, and all else that changes a stream adds or removes a file.
            let Stat { inode, changed, .. } = streams.as_ref()?.stat(name.as_str()).ok()?;
            // A later change must get a later time, and file systems' clocks are coarse.
            let tick = if changed % 1_000_000_000 == 0 { 3_000_000_000 } else { 50_000_000 };
            (1..now.saturating_sub(tick)).contains(&changed).then_some((inode, changed))
        };
        names.iter().map(stamp).collect()
    }

    fn may_have_writer(&self, name: &StreamName) -> bool {
        let names = self.root.stream(name).ok().and_then(|stream| stream.dir.list().ok());
        names.is_none_or(|names| names.iter().any(|name| marker::is_marker(name)))
    }

    fn remove_alone(&self, name: &StreamName, with_run: bool, force: bool) -> Result<()> {
        let grounds = Grounds { reason: RemovalReason::Deleted, with_run };
        removal::remove(&self.root, &self.root.stream(name)?, grounds, force)
    }

    fn enforce_limits(&self) -> Result<Vec<u64>> {
        Ok(self.sweep(self.limit()?)?.bytes_of_tenants)
    }

    fn key(&self, key: &StreamName) -> Result<Option<Vec<u8>>> {
        keys::read(&self.root, key)
    }

    fn compare_and_set(
        &self,
        key: &StreamName,
        expected: Option<&[u8]>,
        value: Option<&[u8]>,
    ) -> Result<bool> {
        keys::compare_and_set(&self.root, key, expected, value)
    }

    fn watch(&self, name: &StreamName, wake: Arc<dyn Fn() + Send + Sync>) -> Watch {
        self.watches.add(self.dir().join(STREAMS).join(name.as_str()), wake)
    }
}
