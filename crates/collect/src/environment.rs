//! What a collector is given: where to write, what to mask, whom to tell and when to stop.
//!
//! Collectors in one process share one writer for each stream. It closes when the last lets go.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tailspool_common::Backoff;
use tailspool_intake::{Destination, Importer};
use tailspool_journal::removals::sources;
use tailspool_journal::{
    CheckpointKey, Labels, Role, Store, StreamName, StreamState, WriterOptions,
};
use tailspool_mask::Rules;

use crate::claim::Claims;
use crate::{Claim, Error, Result, Stop};

const STORE_BACKOFF: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));

pub type Notice = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Settings {
    pub store: Arc<dyn Store>,
    pub rules: Arc<Rules>,
    /// The role, limits and labels of every stream. A collector's role is `Resumable`.
    pub writer: WriterOptions,
    /// Read what is there, then end.
    pub once: bool,
    /// The file whose locks are [`Claim`]s. Without one, they hold only within the process.
    pub claims: Option<PathBuf>,
    pub notice: Notice,
}

#[derive(Clone)]
pub struct Environment {
    shared: Arc<Shared>,
    writer: Arc<WriterOptions>,
}

struct Shared {
    settings: Settings,
    stop: Stop,
    claims: Arc<Claims>,
    streams: Mutex<HashMap<StreamName, Weak<Open>>>,
    failed_to_close: AtomicBool,
}

/// A stream that is open for writing. Keep it for as long as any of its importers. Dropping the
/// last clone syncs and closes the stream, which blocks.
#[derive(Clone)]
pub struct Stream(Arc<Open>);

struct Open {
    labels: Labels,
    destination: Arc<Destination>,
    shared: Arc<Shared>,
}

impl Environment {
    pub fn new(settings: Settings) -> Self {
        let writer = Arc::new(settings.writer.clone());
        let claims = Claims::new(settings.claims.clone());
        let (stop, streams, failed_to_close) = Default::default();
        let shared = Shared { settings, stop, claims, streams, failed_to_close };
        Self { shared: Arc::new(shared), writer }
    }

    /// The same, with other limits and labels for the streams that it opens.
    pub fn with_writer(&self, writer: WriterOptions) -> Self {
        Self { shared: self.shared.clone(), writer: Arc::new(writer) }
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.shared.settings.store
    }

    /// Where the claims are. No collector reads files there, or the store would feed on itself.
    pub(crate) fn store_dir(&self) -> Option<&std::path::Path> {
        self.shared.settings.claims.as_ref()?.parent()
    }

    pub fn rules(&self) -> &Arc<Rules> {
        &self.shared.settings.rules
    }

    pub fn once(&self) -> bool {
        self.shared.settings.once
    }

    pub fn stop(&self) -> &Stop {
        &self.shared.stop
    }

    /// Tells the user. The message is masked, since it may quote a source.
    pub fn notice(&self, message: impl Display) {
        (self.shared.settings.notice)(&self.rules().mask_str(&message.to_string()));
    }

    /// Opens a stream, or shares the writer that is open. `labels` are the source's own, and the
    /// user's beat them. For a name made of outside text, use [`StreamName::derive`].
    pub fn stream(&self, name: &StreamName, labels: &Labels) -> tailspool_journal::Result<Stream> {
        let mut options = WriterOptions::clone(&self.writer);
        for (key, value) in labels {
            options.labels.entry(key.clone()).or_insert_with(|| value.clone());
        }
        let open = self.shared.streams.lock().get(name).and_then(Weak::upgrade);
        // Only opening a writer stores labels.
        let has_labels = |open: &Arc<Open>| {
            options.labels.iter().all(|(key, value)| open.labels.get(key) == Some(value))
        };
        if let Some(open) = open.filter(has_labels) {
            return Ok(Stream(open));
        }
        let labels = options.labels.clone();
        let destination = Destination::open(&**self.store(), name, options, self.rules().clone())?;
        let open = Arc::new(Open { labels, destination, shared: self.shared.clone() });
        self.shared.streams.lock().insert(name.clone(), Arc::downgrade(&open));
        Ok(Stream(open))
    }

    /// A source's checkpoint in a stream that no writer has open, without changing its labels or
    /// limits.
    pub fn peek(&self, name: &StreamName, key: &str) -> Option<Vec<u8>> {
        let store = self.store();
        store.open_reader(name).snapshot().ok().filter(|it| it.state != StreamState::Running)?;
        let destination = self.visit(name).ok()?;
        let importer = Importer::new(destination, Some(CheckpointKey::Source(key.into()))).ok()?;
        importer.position().map(Vec::from)
    }

    /// Where a source had got to in a stream of that name that has been removed. It counts unless the
    /// stream that has the name now has a checkpoint of the source.
    pub(crate) fn position_before_removal(
        &self,
        name: &StreamName,
        key: &[u8],
    ) -> tailspool_journal::Result<Option<Vec<u8>>> {
        self.shared.position_before_removal(name, key)
    }

    /// For a source whose checkpoint is cleared, or the earlier position would count again.
    pub(crate) fn forget_position(
        &self,
        name: &StreamName,
        key: &[u8],
    ) -> tailspool_journal::Result<()> {
        sources::forget(&**self.store(), name, key)
    }

    /// True also where the store cannot say.
    pub(crate) fn has_stream(&self, name: &StreamName) -> bool {
        let stream = self.store().open_reader(name).snapshot();
        !matches!(stream, Err(tailspool_journal::Error::NotFound(_)))
    }

    /// Opens a stream for its checkpoints, and changes neither its state, labels nor limits.
    pub(crate) fn visit(&self, name: &StreamName) -> tailspool_journal::Result<Arc<Destination>> {
        let guest = WriterOptions { role: Role::Guest, ..WriterOptions::default() };
        Destination::open(&**self.store(), name, guest, self.rules().clone())
    }

    /// Makes this collector the only one that reads `what` into the stream, or fails with
    /// [`Error::Claimed`]. Take it before reading the checkpoint.
    pub fn claim(&self, stream: &Stream, what: &str) -> Result<Claim> {
        self.claim_by_name(stream.name(), what)
    }

    /// The same in a store that exists.
    pub(crate) fn claim_by_name(&self, name: &StreamName, what: &str) -> Result<Claim> {
        let claim = self.shared.claims.take(name, what.as_bytes())?;
        tracing::info!(source = what, stream = %name, is_ours = claim.is_some(), "claimed a source");
        claim.ok_or_else(|| Error::Claimed { what: what.into(), stream: name.clone() })
    }

    /// Repeats `write` for as long as the store fails, as on a full disk, and says so once. It gives
    /// up if the store refuses, at a stop and, with `once`, at the first failure.
    pub fn retrying<T>(
        &self,
        name: &StreamName,
        mut write: impl FnMut() -> tailspool_journal::Result<T>,
    ) -> Result<T> {
        let mut backoff = STORE_BACKOFF;
        loop {
            match write() {
                Ok(value) => return Ok(value),
                Err(error) if error.is_refusal() || self.once() => return Err(error.into()),
                Err(error) if backoff.failures() == 0 => self.notice_waiting(name, &error),
                Err(_) => {}
            }
            if self.stop().sleep(backoff.next_delay()) {
                return Err(Error::Stopped);
            }
        }
    }

    pub fn notice_waiting(&self, name: &StreamName, cause: &dyn Display) {
        self.notice(format_args!(
            "cannot record to {name}: {cause} (collecting is paused, and will resume where it \
             stopped)"
        ));
    }

    pub(crate) fn closed_cleanly(&self) -> Result<()> {
        if self.shared.failed_to_close.load(Ordering::Relaxed) {
            return Err(std::io::Error::other("a stream could not be synced").into());
        }
        Ok(())
    }
}

impl Shared {
    fn position_before_removal(
        &self,
        name: &StreamName,
        key: &[u8],
    ) -> tailspool_journal::Result<Option<Vec<u8>>> {
        let checkpoint = sources::checkpoint(&*self.settings.store, name, key)?;
        Ok(checkpoint.as_ref().and_then(Importer::position_in).filter(|it| !it.is_empty()))
    }
}

impl Stream {
    /// See [`Environment::position_before_removal`].
    pub fn position_before_removal(
        &self,
        key: &[u8],
    ) -> tailspool_journal::Result<Option<Vec<u8>>> {
        self.0.shared.position_before_removal(self.name(), key)
    }

    pub fn name(&self) -> &StreamName {
        self.0.destination.name()
    }

    /// For `Importer::new`.
    pub fn destination(&self) -> Arc<Destination> {
        self.0.destination.clone()
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let (name, shared) = (self.destination.name(), &self.shared);
        if let Err(error) = self.destination.close() {
            shared.failed_to_close.store(true, Ordering::Relaxed);
            (shared.settings.notice)(&format!("cannot sync {name}: {error}"));
        }
        let mut streams = shared.streams.lock();
        if streams.get(name).is_some_and(|open| open.strong_count() == 0) {
            streams.remove(name);
        }
    }
}
