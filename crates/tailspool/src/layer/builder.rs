//! The layer's settings, and the starting of its threads.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tailspool_intake::{OnTrouble, Options, Recorder};
use tailspool_journal::{FileStore, Limits, WriterOptions};
use tailspool_report::{Rotation, TextFollower};

use super::queue::{NEVER_WAITS, Queue};
use super::{Guard, Layer};
use crate::location::{default_dir, writable_name};
use crate::{Error, ErrorKind, Masking, Result};

const DEFAULT_QUEUE_BYTES: usize = 4 << 20;
const MIN_QUEUE_BYTES: usize = 4096;
const MIN_AGE: Duration = Duration::from_secs(1);

type OnError = Arc<dyn Fn(&Error) + Send + Sync>;

/// What a thread does with an event for which the layer's queue has no room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenFull {
    /// It waits, for as long as the disk makes progress. If the disk fails, or is stuck for 2 s,
    /// events are dropped and counted until it works again.
    #[default]
    Wait,
    /// It drops the event and goes on. An `overflow` gap holds the exact count.
    Drop,
}

/// A copy of the stream as masked text, in files named `STREAM.YYYY-MM-DD.log`.
#[derive(Clone, Debug)]
#[must_use]
pub struct TextFiles {
    dir: PathBuf,
    rotation: Rotation,
}

impl TextFiles {
    /// The directory is created if need be.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), rotation: Rotation::default() }
    }

    /// How many of the stream's files are kept, the one being written included. The default is 3.
    pub fn max_files(mut self, count: usize) -> Self {
        self.rotation.max_files = count;
        self
    }

    /// The most bytes in one file: 64 MiB by default, and at least 1 MiB.
    pub fn max_file_size(mut self, bytes: u64) -> Self {
        self.rotation.max_file_size = bytes;
        self
    }
}

/// The settings of a [`Layer`], from [`Layer::builder`].
#[must_use]
#[derive(derive_more::Debug)]
#[debug("LayerBuilder {{ stream: {stream:?}, .. }}")]
pub struct LayerBuilder {
    stream: String,
    dir: Option<PathBuf>,
    writer: WriterOptions,
    queue_bytes: usize,
    when_full: WhenFull,
    masking: Masking,
    text_files: Option<TextFiles>,
    on_error: OnError,
}

impl Layer {
    /// Starts on a layer that records to `stream`, which is created if need be.
    pub fn builder(stream: &str) -> LayerBuilder {
        LayerBuilder {
            stream: stream.into(),
            dir: None,
            writer: WriterOptions::default(),
            queue_bytes: DEFAULT_QUEUE_BYTES,
            when_full: WhenFull::default(),
            masking: Masking::default(),
            text_files: None,
            on_error: Arc::new(|error| drop(writeln!(std::io::stderr(), "tailspool: {error}"))),
        }
    }
}

impl LayerBuilder {
    /// The store. The default is `TAILSPOOL_DIR`, or else `$XDG_STATE_HOME/tailspool`.
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    /// The most disk that the stream takes; its oldest records go first. At least 1 MiB. A new
    /// stream's default is 256 MiB, and an existing one keeps its own.
    pub fn max_size(mut self, bytes: u64) -> Self {
        self.writer.max_size = Some(bytes);
        self
    }

    /// How long records are kept. By default a new stream has no age limit.
    pub fn max_age(mut self, age: Duration) -> Self {
        self.writer.max_age = Some(age);
        self
    }

    /// Labels the stream.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.writer.labels.insert(key.into(), value.into());
        self
    }

    /// The most bytes of events that wait to be written: 4 MiB by default, and at least 4 KiB. An
    /// event that is larger is taken when the queue is empty.
    pub fn queue_size(self, bytes: usize) -> Self {
        Self { queue_bytes: bytes, ..self }
    }

    /// Whether a full queue makes a thread wait, which is the default, or drop its event.
    pub fn when_full(self, choice: WhenFull) -> Self {
        Self { when_full: choice, ..self }
    }

    /// What is masked.
    pub fn masking(self, masking: Masking) -> Self {
        Self { masking, ..self }
    }

    /// Also writes the stream to plain text files.
    pub fn text_files(self, files: TextFiles) -> Self {
        Self { text_files: Some(files), ..self }
    }

    /// Hears of the first trouble with the store, and of the first with the text files, from any
    /// thread. It must not block. By default they are written to stderr.
    pub fn on_error(self, hear: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        Self { on_error: Arc::new(hear), ..self }
    }

    /// Opens the stream and starts the layer's threads.
    ///
    /// # Errors
    /// If a setting is wrong, or the directory is not a store that this version can write. A disk
    /// that fails is no error here: [`Self::on_error`] hears of it, and the layer keeps trying.
    pub fn build(self) -> Result<(Layer, Guard)> {
        let name = writable_name(&self.stream)?;
        self.check_limits()?;
        let dir = self.dir.map_or_else(default_dir, Ok)?;
        let store = Arc::new(FileStore::new(std::path::absolute(dir).map_err(Error::io)?));
        let consequence = "lost lines will be recorded as a gap";
        let options = Options {
            writer: self.writer,
            rules: self.masking.rules()?,
            on_trouble: OnTrouble::Count,
            notice: Box::new(notice(&self.on_error, format!("record to {name}"), consequence)),
        };
        let recorder = Recorder::start(store.clone(), &name, options).map_err(Error::journal)?;
        let source = recorder.structured_source();
        let queue = Arc::new(Queue::new(self.queue_bytes, self.when_full));
        let mut guard = Guard { queue: queue.clone(), recorder: Some(recorder), text_files: None };

        let (served, thread) = (queue.clone(), std::thread::Builder::new().name("mask".into()));
        thread.spawn(move || served.serve(source)).map_err(Error::io)?;
        if let Some(TextFiles { dir, rotation }) = self.text_files {
            let task = format!("write the text files of {name}");
            let notice = Arc::new(notice(&self.on_error, task, "the stream is not affected"));
            let files = tailspool_report::TextFiles::new(dir, name, rotation);
            guard.text_files = Some(TextFollower::start(store, files, notice).map_err(Error::io)?);
        }
        Ok((Layer { queue }, guard))
    }

    fn check_limits(&self) -> Result<()> {
        let rotation = self.text_files.as_ref().map(|files| files.rotation).unwrap_or_default();
        let WriterOptions { max_size, max_age, .. } = self.writer;
        let minimums = [
            (max_size.is_none_or(|size| size >= Limits::MIN_SIZE), "max_size", "1 MiB"),
            (max_age.is_none_or(|age| age >= MIN_AGE), "max_age", "a second"),
            (self.queue_bytes >= MIN_QUEUE_BYTES, "queue_size", "4 KiB"),
            (rotation.max_files >= 1, "max_files", "1"),
            (rotation.max_file_size >= Rotation::MIN_FILE_SIZE, "max_file_size", "1 MiB"),
        ];
        let Some((_, setting, minimum)) = minimums.into_iter().find(|(is_met, ..)| !is_met) else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::InvalidInput, format!("{setting} must be at least {minimum}")))
    }
}

fn notice(
    on_error: &OnError,
    task: String,
    consequence: &'static str,
) -> impl Fn(&str) + Send + Sync + use<> {
    let on_error = on_error.clone();
    move |cause| {
        let error = Error::new(ErrorKind::Io, format!("cannot {task}: {cause} ({consequence})"));
        // It may log the error, to this very layer. Nor may its panic end a thread of ours.
        let before = NEVER_WAITS.replace(true);
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| on_error(&error)));
        NEVER_WAITS.set(before);
    }
}
