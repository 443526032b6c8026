//! What a store must do. The traits are narrow and blocking; intake and views build on nothing else.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::tool_results::remove_results;
use crate::{
    Block, Body, Checkpoint, CheckpointKey, Epochs, GapReason, Header, Identity, Micros, Removal,
    Result, StreamName, removals,
};

pub type Labels = BTreeMap<String, String>;

/// See [`Store::stamps`].
pub type Stamp = (u64, i64);

/// Calls back for as long as it is kept.
pub type Watch = Box<dyn Send>;
pub type Wake = Arc<dyn Fn() + Send + Sync>;

pub trait Store: Send + Sync {
    /// Opens a stream for appending. Creates it if need be, recovers it from a crash and applies
    /// its retention.
    fn open_writer(&self, name: &StreamName, options: &WriterOptions) -> Result<Arc<dyn Appender>> {
        self.open_writer_within(name, options, &Labels::new())
    }

    /// The same for a writer whose labels include `selector`, and to which a stream that has labels
    /// or records without it does not exist: neither now, nor if one replaces its own.
    fn open_writer_within(
        &self,
        name: &StreamName,
        options: &WriterOptions,
        selector: &Labels,
    ) -> Result<Arc<dyn Appender>>;

    /// A reader of whichever stream has this name when a snapshot is taken. It changes nothing.
    fn open_reader(&self, name: &StreamName) -> Box<dyn BlockReader>;

    /// Leaves word of records that could not be appended, without needing room or the append lock.
    /// Readers report it as an `overflow` gap, and the next writer stores it as one.
    fn note_overflow(&self, name: &StreamName, lost: u64) -> Result<()>;

    /// In order of name.
    fn list(&self) -> Result<Vec<StreamName>>;

    fn info(&self, name: &StreamName) -> Result<StreamInfo>;

    /// [`Self::info`] of each, in their order.
    fn infos(&self, names: &[StreamName]) -> Vec<Result<StreamInfo>> {
        names.iter().map(|name| self.info(name)).collect()
    }

    /// For each, a stamp that is much cheaper than [`Self::info`], if the store has one. If the stream
    /// [had no writer](Self::may_have_writer) after a stamp was taken, it is unchanged while the stamp is.
    fn stamps(&self, names: &[StreamName]) -> Vec<Option<Stamp>> {
        vec![None; names.len()]
    }

    /// A guest counts, and so does a writer that has died.
    fn may_have_writer(&self, _name: &StreamName) -> bool {
        true
    }

    /// Makes sure that reads of the stream from now on see all that was acknowledged before. A
    /// replicated store may lag for a moment, so call this before telling anyone of a loss or a
    /// conflict.
    fn confirm(&self, _name: &StreamName) -> Result<()> {
        Ok(())
    }

    /// Fails if the store is in no state to serve.
    fn check_ready(&self) -> Result<()> {
        self.key(&crate::Tenants::key()).map(drop)
    }

    /// Deletes a stream and its tool results. One that is being written needs `force`; its writers
    /// then start a new one.
    fn remove(&self, name: &StreamName, force: bool) -> Result<()> {
        self.remove_alone(name, false, force)?;
        remove_results(self, name, &self.list()?, force)
    }

    /// The same without its tool results. `with_run` says that it is one, and that its run has just gone.
    fn remove_alone(&self, name: &StreamName, with_run: bool, force: bool) -> Result<()>;

    /// What is remembered of the removed streams that had this name, oldest first. One with the
    /// identity of the stream that has the name now was never carried out.
    fn removals(&self, name: &StreamName) -> Result<Vec<Removal>> {
        removals::of(self, name)
    }

    /// [`Self::removals`] of every name. Those of one name are oldest first.
    fn all_removals(&self) -> Result<Vec<Removal>> {
        removals::all(self)
    }

    /// Removes expired streams, and idle ones beyond the store's limit or their tenant's quota,
    /// now. Returns what each of the store's [`crate::Tenants`] then takes.
    fn enforce_limits(&self) -> Result<Vec<u64>>;

    /// Reads a small value that belongs to the whole store. Keys have the form of stream names.
    fn key(&self, key: &StreamName) -> Result<Option<Vec<u8>>>;

    /// Sets a key, durably, if it still holds `expected`. `None` stands for no value.
    fn compare_and_set(
        &self,
        key: &StreamName,
        expected: Option<&[u8]>,
        value: Option<&[u8]>,
    ) -> Result<bool>;

    /// Calls `wake` soon after the stream changes, and sometimes when it has not. It must not block.
    fn watch(&self, name: &StreamName, wake: Wake) -> Watch;
}

/// One writer of a stream; any number may be open, in any number of processes. One that is dropped
/// without [`Appender::close`] counts as having died.
pub trait Appender: Send + Sync {
    /// Adds a block, whole or not at all, and returns its first sequence number.
    fn append(&self, body: &Body) -> Result<u64> {
        self.append_within(body, None)
    }

    /// The same, or [`crate::Error::Overtaken`] if the fence no longer holds. Both are one step.
    fn append_within(&self, body: &Body, fence: Option<Fence<'_>>) -> Result<u64>;

    /// The latest value that any writer committed.
    fn checkpoint(&self, key: &CheckpointKey) -> Result<Option<Checkpoint>>;

    /// The keys of all the sources that have a checkpoint, so that those which are gone can be cleared.
    fn source_keys(&self) -> Result<Vec<Vec<u8>>>;

    fn set_run(&self, status: RunStatus) -> Result<()>;

    /// Which live writer has the role [`Role::StandIn`].
    fn stand_in(&self) -> Result<Option<StandIn>>;

    /// Makes durable all that was appended, and a status that was set, before the call. Appends go on
    /// meanwhile.
    fn sync(&self) -> Result<()>;

    /// Trims and repacks, while appends go on. Returns how long until the next records expire.
    fn maintain(&self) -> Result<Option<Duration>>;

    /// Syncs, and says that this writer has lost nothing.
    fn close(&self) -> Result<()>;
}

/// Holds while a checkpoint has this value, or none: one that was cleared, forgotten or deleted with
/// its stream bars nobody.
#[derive(Clone, Copy, Debug)]
pub struct Fence<'a> {
    pub key: &'a CheckpointKey,
    pub value: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StandIn {
    This,
    Another,
}

pub trait BlockReader: Send {
    /// Looks at the stream afresh. Reads answer for the range of the latest snapshot; whatever they
    /// cannot find in it was either trimmed since, which the next snapshot shows, or is damaged.
    fn snapshot(&mut self) -> Result<Snapshot>;

    /// The nearest intact block that holds records.
    fn block(&mut self, seek: Seek) -> Result<Option<Block>>;

    /// The same, without reading or checking the body.
    fn header(&mut self, seek: Seek) -> Result<Option<Header>>;

    /// A sequence number before which every record is stamped before `time`, at most a block before
    /// the first that is not. It is 1 if the records that were trimmed last reach that time.
    fn seek_time(&mut self, time: Micros) -> Result<u64>;

    /// [`Store::removals`] of its name, as far as they can be read.
    fn removals(&mut self) -> Vec<Removal> {
        Vec::new()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Seek {
    /// The first block with a record at or after this sequence number.
    From(u64),
    /// The last block with a record before it.
    Before(u64),
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub identity: Identity,
    pub epochs: Epochs,
    /// Retention has removed all before this.
    pub first_seq: u64,
    pub next_seq: u64,
    /// Losses after the last record, which the next writer will store as gaps in this order. Empty
    /// while a writer lives.
    pub unstored: Vec<Loss>,
    pub state: StreamState,
    pub run: Option<RunStatus>,
    pub limits: Limits,
    /// When the last record was appended, here or where it was copied from, or else when the stream was made.
    pub updated: Micros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    pub reason: GapReason,
    pub lost: Option<u64>,
}

impl Loss {
    /// What a writer's death may have cost.
    pub const DEATH: Self = Self { reason: GapReason::Interrupted, lost: None };

    pub fn overflow(lost: u64) -> Self {
        Self { reason: GapReason::Overflow, lost: Some(lost) }
    }
}

#[derive(Clone, Debug)]
pub struct StreamInfo {
    pub snapshot: Snapshot,
    pub labels: Labels,
    /// Allocated disk blocks, metadata included.
    pub disk_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamState {
    /// A writer has it open.
    Running,
    /// Its last run ended.
    Exited,
    /// Its last writer or run died.
    Interrupted,
    Idle,
}

impl StreamState {
    pub const ALL: [Self; 4] = [Self::Running, Self::Exited, Self::Interrupted, Self::Idle];

    pub fn of(has_writer: bool, unstored: &[Loss], run: Option<RunStatus>) -> Self {
        match run {
            _ if has_writer => Self::Running,
            _ if unstored.contains(&Loss::DEATH) => Self::Interrupted,
            Some(run) if run.exit_code.is_some() => Self::Exited,
            Some(_) => Self::Interrupted,
            None => Self::Idle,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Exited => "exited",
            Self::Interrupted => "interrupted",
            Self::Idle => "idle",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunStatus {
    /// Of the latest attempt that has ended, and at the end the run's own.
    pub exit_code: Option<i32>,
    pub restarts: u32,
    /// The verdict, once there is one. It counts only beside an exit code.
    pub outcome: Option<crate::Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub max_size: u64,
    pub max_age: Duration,
}

impl Limits {
    pub const MIN_SIZE: u64 = 1 << 20;
    /// The most that can be stored, which no clock reaches.
    pub const NO_MAX_AGE: Duration = Duration::from_micros(u64::MAX);

    pub fn max_age_micros(self) -> Micros {
        self.max_age.as_micros().try_into().unwrap_or(Micros::MAX)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_size: 256 << 20, max_age: Self::NO_MAX_AGE }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Records a supervised command. A stream has one at a time.
    Run,
    /// Records what cannot be read again, so its death is a gap.
    #[default]
    Append,
    /// Goes on from its checkpoint, so its death loses nothing.
    Resumable,
    /// Adds remarks to another's stream. Neither its life nor its death shows in the stream's state.
    Guest,
    /// Keeps the stream running for a writer elsewhere, and loses nothing by its death. A stream has
    /// one at a time: each displaces the one before.
    StandIn,
}

#[derive(Clone, Debug, Default)]
pub struct WriterOptions {
    pub role: Role,
    /// For a stream that does not exist yet.
    pub default_limits: Limits,
    /// These two change the limits of any stream.
    pub max_size: Option<u64>,
    pub max_age: Option<Duration>,
    /// Added to the stream's own.
    pub labels: Labels,
}
