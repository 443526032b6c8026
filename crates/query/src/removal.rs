//! What a reader is told of streams that have been removed.

use serde::{Deserialize, Serialize};
use tailspool_common::{counted, rfc3339, to_the_second};
use tailspool_journal::{
    Error as StoreError, GapReason, Identity, Loss, Position, Removal, RemovalReason,
    RemovedStream, Snapshot, Store, StreamState,
};

use crate::Error;

/// A removal as a server tells it to programs.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RemovalNotice {
    pub time: String,
    pub reason: String,
    /// None if the stream could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub records: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub with_run: bool,
}

impl From<&Removal> for RemovalNotice {
    fn from(removal: &Removal) -> Self {
        Self {
            time: rfc3339(removal.time),
            reason: removal.reason.as_str().into(),
            records: removal.stream.as_ref().map(RemovedStream::record_count),
            with_run: removal.with_run,
        }
    }
}

/// When, how many records, and why.
pub fn describe_removal(removal: &Removal) -> String {
    let Removal { name, time, reason, with_run, stream, .. } = removal;
    let time = to_the_second(&rfc3339(*time));
    let held = match stream {
        Some(stream) => format!("with its {}", counted(stream.record_count(), "record")),
        None => "already unreadable".into(),
    };
    let along = if *with_run { "along with its run, " } else { "" };
    let why = match reason {
        RemovalReason::Deleted => "by `tailspool rm` or a request to delete it",
        RemovalReason::Expired => "by retention: it had expired under its max_age",
        RemovalReason::StoreLimit => {
            "by retention: the store was over its size limit, max_store_size"
        }
        RemovalReason::Quota => "by retention: its tenant was over its quota",
    };
    format!("{name} was removed at {time}, {held}, {along}{why}")
}

/// Tells of the removal in place of a stream that is not found, if the store remembers one.
pub fn explain_missing(store: &dyn Store, error: impl Into<Error>) -> Error {
    let error = error.into();
    let Error::Journal(StoreError::NotFound(name)) = &error else { return error };
    match store.removals(name).unwrap_or_default().last() {
        Some(last) => Error::Removed { message: describe_removal(last), with_run: last.with_run },
        None => error,
    }
}

/// What lay after a position, in its own stream and in those that had the name since.
pub(crate) struct Unread {
    /// None unless all of them are remembered.
    count: Option<u64>,
    /// The reader has been told that its own stream has gone.
    was_told: bool,
    /// One of them was removed under its writer.
    was_cut_short: bool,
    /// What is left of the last of them.
    pub remains: Option<Snapshot>,
}

impl Unread {
    /// `current` is the stream that has the name now.
    pub fn after(
        position: &Position,
        mut removals: Vec<Removal>,
        current: Option<Identity>,
    ) -> Self {
        removals.retain(|removal| current.is_none() || removal.identity() != current);
        let remains = removals.last().and_then(|last| Some(last.stream.as_ref()?.remains()));
        let was_told = position.epoch == RemovedStream::FINAL_EPOCH;
        let own = removals.iter().rposition(|it| it.identity() == Some(position.identity));
        let unread = own.map(|own| &removals[own + usize::from(was_told)..]);
        let count_in = |removal: &Removal| match removal.stream.as_ref()? {
            stream if stream.identity == position.identity => stream.records_after(position),
            stream => Some(stream.next_seq - 1),
        };
        let had_writer = |removal: &Removal| {
            removal.stream.as_ref().is_some_and(|stream| stream.state == StreamState::Running)
        };
        Self {
            count: unread.and_then(|unread| unread.iter().map(count_in).sum()),
            was_told,
            was_cut_short: unread.is_some_and(|unread| unread.iter().any(had_writer)),
            remains,
        }
    }

    pub fn is_counted(&self) -> bool {
        self.count.is_some()
    }

    /// For a reader of a name that no stream has.
    pub fn gap_at_the_end(&self) -> Option<Loss> {
        (self.count != Some(0) || self.was_cut_short).then(|| self.loss())
    }

    /// For a reader that goes on in a new stream. Even if it has missed nothing, the numbers start over.
    pub fn gap_before_successor(&self) -> Option<Loss> {
        (self.count != Some(0) || !self.was_told).then(|| self.loss())
    }

    fn loss(&self) -> Loss {
        Loss { reason: GapReason::Replaced, lost: self.count }
    }
}
