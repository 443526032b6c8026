//! The client: it checks arguments, and turns what [`Streams`] answers into the public types.

mod across;
mod item;
mod new_record;
mod query;
mod reading;
#[cfg(feature = "remote")]
mod remote;
mod stream;
mod time;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tailspool_journal::FileStore;
use tailspool_mask::Rules;
use tailspool_streams::{AppendRequest, LocalStreams, ProducerBatch, Streams};

pub use self::across::*;
pub use self::item::{Gap, GapReason, Item, Level, Record};
pub use self::new_record::{Appended, NewRecord};
pub use self::query::Query;
pub use self::reading::{Page, Pages, Watch};
#[cfg(feature = "remote")]
pub use self::remote::Timeouts;
pub use self::stream::{Stream, StreamState};
use crate::location::{stream_name, writable_name};
use crate::{Error, ErrorKind, Masking, Result};

const MAX_PRODUCER_BYTES: usize = 200;
/// The longest that one request for a page is held open.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Reads and appends to the streams of one store. Its calls block. Clones share the store, and any
/// number of threads may use one.
#[derive(Clone, derive_more::Debug)]
#[debug("Client {{ .. }}")]
pub struct Client {
    streams: Arc<dyn Streams>,
    masking: Masking,
    /// Made by the first append, since readers need none.
    rules: Arc<OnceLock<Result<Arc<Rules>>>>,
    longest_wait: Duration,
}

impl Client {
    /// A client of the store in a directory, such as [`crate::default_dir`]. It needs no server,
    /// and touches nothing until it is used.
    pub fn local(dir: impl Into<PathBuf>) -> Self {
        Self::local_with(dir, Masking::default())
    }

    /// The same, with its own masking of what it appends.
    pub fn local_with(dir: impl Into<PathBuf>, masking: Masking) -> Self {
        let dir = dir.into();
        let store = Arc::new(FileStore::new(std::path::absolute(&dir).unwrap_or(dir)));
        let streams = LocalStreams::of_directory(store, Default::default());
        Self::new(Arc::new(streams), masking, LONGEST_WAIT)
    }

    /// All streams, in order of name.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn list(&self) -> Result<Vec<Stream>> {
        self.streams.statuses(&[], &[]).map_err(Error::query)?.into_iter().map(Stream::of).collect()
    }

    /// One stream.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`] if there is none of that name.
    pub fn stream(&self, name: &str) -> Result<Stream> {
        Stream::of(self.streams.status(&stream_name(name)?))
    }

    /// Reads what a stream holds, a page at a time.
    ///
    /// # Errors
    /// If the name or the query is wrong. All other errors come from the iterator.
    pub fn pages(&self, stream: &str, query: &Query) -> Result<Pages> {
        Pages::new(self, stream, query)
    }

    /// Reads what a stream holds, and then what is added to it. A stream that does not exist is
    /// waited for. A [`Query::tail`] counts from where the stream ends during this call.
    ///
    /// # Errors
    /// If the name or the query is wrong, or that end cannot be read. All other errors come from the
    /// iterator.
    pub fn watch(&self, stream: &str, query: &Query) -> Result<Watch> {
        Watch::new(self.pages(stream, query)?)
    }

    /// Masks records and adds them to a stream, which is created if need be. They are on disk when
    /// it returns, so give it many at a time.
    ///
    /// # Errors
    /// If there are no records, one is wrong, or the store fails. In the last case some may be
    /// stored; [`Self::append_once`] is safe to repeat.
    pub fn append(&self, stream: &str, records: &[NewRecord]) -> Result<Appended> {
        self.append_batch(stream, None, records)
    }

    /// Appends a batch that is stored once, however often the call is repeated, also after an
    /// error or a crash in the middle. A repeat gets the first answer.
    ///
    /// `producer` names the writer, in up to 200 visible ASCII characters, and `batch` rises from
    /// each of its batches to the next. A repeat must hold the same records, and only one process
    /// at a time may use a producer's name. A stream remembers its last 1,024 producers.
    ///
    /// # Errors
    /// As [`Self::append`], and [`ErrorKind::BatchConflict`] if the batch is neither new nor a
    /// repeat of one of the producer's last five.
    pub fn append_once(
        &self,
        stream: &str,
        producer: &str,
        batch: u64,
        records: &[NewRecord],
    ) -> Result<Appended> {
        if !(1..=MAX_PRODUCER_BYTES).contains(&producer.len())
            || !producer.bytes().all(|byte| byte.is_ascii_graphic())
        {
            let message =
                "a producer's name must be 1 to 200 visible ASCII characters, without spaces";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.append_batch(stream, Some(ProducerBatch { producer, number: batch }), records)
    }

    fn new(streams: Arc<dyn Streams>, masking: Masking, longest_wait: Duration) -> Self {
        Self { streams, masking, rules: Arc::default(), longest_wait }
    }

    fn append_batch(
        &self,
        stream: &str,
        batch: Option<ProducerBatch<'_>>,
        records: &[NewRecord],
    ) -> Result<Appended> {
        let name = writable_name(stream)?;
        if records.is_empty() {
            return Err(Error::new(ErrorKind::InvalidInput, "there are no records to append"));
        }
        for (index, record) in records.iter().enumerate() {
            let wrong = |why| format!("the record at index {index} {why}; nothing was appended");
            record.check().map_err(|why| Error::new(ErrorKind::InvalidInput, wrong(why)))?;
        }
        let rules = self.rules.get_or_init(|| self.masking.rules()).clone()?;
        let records = Vec::from_iter(records.iter().map(|record| &record.0));
        let request = AppendRequest { name: &name, rules, batch, records: &records };
        let span = self.streams.append(request).map_err(Error::query);
        span.map(|(first_seq, last_seq)| Appended { first_seq, last_seq })
    }
}
