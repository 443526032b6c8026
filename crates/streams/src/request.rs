//! The arguments and answers of [`Streams`](crate::Streams).

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use tailspool_catalog::RunFilter;
use tailspool_journal::StreamName;
use tailspool_mask::Rules;
use tailspool_query::{Filter, Follower, JsonRecord, Range, Result};
use tailspool_report::ReportFormat;

/// What to read of a stream.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub name: &'a StreamName,
    /// It beats the range's start.
    pub cursor: Option<&'a str>,
    pub range: &'a Range,
    pub filter: &'a Filter,
}

#[derive(Clone, Copy, Default)]
pub struct ReadOptions<'a> {
    /// When the reader pauses. It then reads little at a time.
    pub deadline: Option<Instant>,
    pub following: Option<Following<'a>>,
    /// How many other streams are merged with this one, and share threads, files and memory.
    pub merged_with: usize,
}

/// For a reader that reads on without end, through restarts of a server.
#[derive(Clone, Copy)]
pub struct Following<'a> {
    /// Is woken when there is something new.
    pub follower: &'a Follower,
    /// Hears that the server has gone, and is being waited for.
    pub notice: fn(&str),
}

#[derive(Clone, Copy)]
pub struct PageRequest<'a> {
    pub selection: Selection<'a>,
    pub max_items: usize,
    /// Measured as JSON.
    pub max_bytes: usize,
    /// How long a page is held back that would be empty, with no more to read.
    pub wait: Duration,
    /// Does the waiting, and keeps the stream watched from one request to the next.
    pub follower: &'a Follower,
}

/// A page with its cursor as text, as a server sends it.
#[derive(Default, Deserialize)]
pub struct RecordPage<'a> {
    #[serde(borrow)]
    pub records: Vec<JsonRecord<'a>>,
    pub cursor: String,
    /// More can be read at once.
    pub more: bool,
    /// The stream's.
    #[serde(default)]
    pub state: String,
}

/// One page of a question across runs.
#[derive(Clone, Copy)]
pub struct Asking<'a> {
    pub filter: &'a RunFilter,
    /// From the page before, of the same question.
    pub cursor: Option<&'a str>,
    /// At most. A server gives fewer where they would not fit.
    pub items: usize,
    /// When to answer with what has been read, and say what has not.
    pub deadline: Option<Instant>,
    /// Hears how much of how much has been read, while the catalog catches up.
    pub progress: Option<&'a (dyn Fn(u64, u64) + Sync)>,
}

impl<'a> Asking<'a> {
    /// The first page, however long it takes.
    pub fn new(filter: &'a RunFilter, items: usize) -> Self {
        Self { filter, cursor: None, items, deadline: None, progress: None }
    }
}

/// When a follower, or a caller that persists, may ask again. A store leaves it alone.
#[derive(Default)]
pub struct RetryState {
    /// Since when requests have failed, and how many.
    pub outage: Option<(Instant, u32)>,
    /// The last failure is to be tried again without a word.
    pub is_brief: bool,
    not_before: Option<Instant>,
}

impl RetryState {
    /// The next request waits at least this long.
    pub fn pause(&mut self, delay: Duration) {
        self.not_before = self.not_before.max(Some(Instant::now() + delay));
    }

    /// Sleeps until the next request is due. False, at once, if that is not within `timeout`.
    pub fn wait(&self, timeout: Duration) -> bool {
        let now = Instant::now();
        let left = self.not_before.unwrap_or(now).saturating_duration_since(now);
        if left <= timeout {
            std::thread::sleep(left);
        }
        left <= timeout
    }
}

/// Names a batch, so that it is stored once however often it is appended.
#[derive(Clone, Copy)]
pub struct ProducerBatch<'a> {
    pub producer: &'a str,
    pub number: u64,
}

/// Lines and events to add to a stream.
pub struct AppendRequest<'a> {
    pub name: &'a StreamName,
    /// A store masks by these, and a server by its own.
    pub rules: Arc<Rules>,
    pub batch: Option<ProducerBatch<'a>>,
    pub records: &'a [&'a JsonRecord<'a>],
}

#[derive(Clone, Copy)]
pub struct ReportRequest<'a> {
    pub name: &'a StreamName,
    /// A record of the run. Without one it is the last run.
    pub at: Option<u64>,
    pub format: ReportFormat,
    /// A server's bytes are then made safe. Our own always are.
    pub is_for_terminal: bool,
}

/// Writes to its first argument, tells its second how far it is, and returns the number of gaps.
type WriteExport = Box<dyn FnOnce(&mut dyn Write, &mut dyn FnMut(u64)) -> Result<u64>>;

/// An export that is ready to be written.
pub struct Export {
    /// How many records it passes, if that is known. Progress then counts those, or else bytes.
    pub records: Option<u64>,
    pub write: WriteExport,
}
