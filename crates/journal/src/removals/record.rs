//! What is remembered of one removal. `docs/internals/format.md` specifies the bytes.

use std::cmp::Ordering;

use crate::bytes::{Input, Put};
use crate::eviction::Grounds;
use crate::{
    Checkpoint, Epochs, Identity, Labels, Limits, Micros, Position, RunStatus, Snapshot,
    StreamName, StreamState, checkpoint, is_tool_result,
};

const WITH_RUN: u8 = 1;
const IS_TOOL_RESULT: u8 = 2;
const WAS_READABLE: u8 = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Removal {
    pub name: StreamName,
    pub time: Micros,
    pub reason: RemovalReason,
    /// It was a tool result, and the reason is its run's.
    pub with_run: bool,
    pub labels: Labels,
    /// None if it could not be read.
    pub stream: Option<RemovedStream>,
    /// Those of its shippers, and of its latest few producers.
    pub checkpoints: Vec<Checkpoint>,
    /// The keys of the shippers whose targets have been told.
    pub reported_to: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemovalReason {
    /// Somebody asked for it, by `rm` or through a server. All others are retention's.
    Deleted = 0,
    Expired = 1,
    StoreLimit = 2,
    Quota = 3,
}

impl RemovalReason {
    pub const ALL: [Self; 4] = [Self::Deleted, Self::Expired, Self::StoreLimit, Self::Quota];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Deleted => "deleted",
            Self::Expired => "expired",
            Self::StoreLimit => "store_limit",
            Self::Quota => "quota",
        }
    }
}

/// A stream as it was at its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemovedStream {
    pub identity: Identity,
    pub epochs: Epochs,
    pub first_seq: u64,
    /// The gaps that no writer had stored yet count as records.
    pub next_seq: u64,
    pub updated: Micros,
    pub state: StreamState,
    pub run: Option<RunStatus>,
}

impl From<Snapshot> for RemovedStream {
    fn from(snapshot: Snapshot) -> Self {
        let Snapshot { identity, epochs, first_seq, updated, state, run, .. } = snapshot;
        let next_seq = snapshot.next_seq + snapshot.unstored.len() as u64;
        Self { identity, epochs, first_seq, next_seq, updated, state, run }
    }
}

impl RemovedStream {
    /// The epoch of a position whose reader has been told of the removal.
    pub const FINAL_EPOCH: u32 = u32::MAX;

    pub fn record_count(&self) -> u64 {
        self.next_seq.saturating_sub(self.first_seq)
    }

    /// How many records lay after a position of it. None if a recovery had left that behind.
    pub fn records_after(&self, position: &Position) -> Option<u64> {
        let is_intact = self.epochs.end_of(position.epoch).is_none_or(|end| position.seq <= end);
        let unread = self.next_seq.checked_sub(position.seq).filter(|_| is_intact)?;
        Some(unread.saturating_sub(position.gaps_told.into()))
    }

    /// Whether a reader at that position, in it or in an earlier stream of its name, has missed any of it.
    pub fn was_missed_at(&self, position: &Position) -> bool {
        match position.identity.cmp(&self.identity) {
            Ordering::Less => self.next_seq > 1,
            Ordering::Equal => self.records_after(position) != Some(0),
            Ordering::Greater => false,
        }
    }

    /// An empty stream that ends where this one did, in the final epoch.
    pub fn remains(&self) -> Snapshot {
        Snapshot {
            identity: self.identity,
            epochs: Epochs { base: Self::FINAL_EPOCH, ..Epochs::default() },
            first_seq: self.next_seq,
            next_seq: self.next_seq,
            unstored: Vec::new(),
            state: match self.state {
                StreamState::Running => StreamState::of(false, &[], self.run),
                state => state,
            },
            run: self.run,
            limits: Limits::default(),
            updated: self.updated,
        }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.put(self.identity.created.to_le_bytes());
        out.put(self.identity.nonce.to_le_bytes());
        out.put(self.updated.to_le_bytes());
        out.put_varint(self.first_seq);
        out.put_varint(self.next_seq);
        self.epochs.put_with_skips(out);
        out.put_len(StreamState::ALL.iter().position(|&it| it == self.state).unwrap_or(0));
        RunStatus::put(self.run, out);
    }

    fn decode(input: &mut Input<'_>) -> Option<Self> {
        Some(Self {
            identity: Identity { created: input.i64()?, nonce: input.u64()? },
            updated: input.i64()?,
            first_seq: input.varint()?,
            next_seq: input.varint().filter(|&seq| seq > 0)?,
            epochs: Epochs::take_with_skips(input)?,
            state: *StreamState::ALL.get(input.count()?)?,
            run: RunStatus::take(input)?,
        })
    }
}

impl Removal {
    /// Of a stream of which nothing is known.
    pub fn new(name: &StreamName, time: Micros, Grounds { reason, with_run }: Grounds) -> Self {
        let (labels, stream, checkpoints, reported_to) = Default::default();
        Self {
            name: name.clone(),
            time,
            reason,
            with_run,
            labels,
            stream,
            checkpoints,
            reported_to,
        }
    }

    #[must_use]
    pub fn of(self, labels: Labels, snapshot: Option<Snapshot>) -> Self {
        Self { labels, stream: snapshot.map(Into::into), ..self }
    }

    pub fn identity(&self) -> Option<Identity> {
        self.stream.as_ref().map(|stream| stream.identity)
    }

    /// Whether both tell of the same stream.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        let is_same_stream = match (self.identity(), other.identity()) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.time == other.time,
        };
        self.name == other.name && is_same_stream
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut flags = if self.with_run { WITH_RUN } else { 0 };
        flags |= if is_tool_result(&self.labels) { IS_TOOL_RESULT } else { 0 };
        flags |= if self.stream.is_some() { WAS_READABLE } else { 0 };
        let mut out = vec![flags];
        out.put_counted(self.name.as_str());
        out.put(self.time.to_le_bytes());
        out.push(self.reason as u8);
        out.put_pairs(self.labels.iter());
        self.stream.iter().for_each(|stream| stream.encode(&mut out));
        out.put_len(self.reported_to.len());
        self.reported_to.iter().for_each(|key| out.put_counted(key));
        checkpoint::encode(&self.checkpoints, &mut out);
        out
    }

    pub(super) fn decode(row: &[u8]) -> Option<Self> {
        let mut input = Input(row);
        let flags = input.u8()?;
        Some(Self {
            name: input.string()?.parse().ok()?,
            time: input.i64()?,
            reason: *RemovalReason::ALL.get(usize::from(input.u8()?))?,
            with_run: flags & WITH_RUN != 0,
            labels: input.pairs()?,
            stream: match flags & WAS_READABLE {
                0 => None,
                _ => Some(RemovedStream::decode(&mut input)?),
            },
            reported_to: (0..input.count()?)
                .map(|_| input.counted().map(Vec::from))
                .collect::<Option<_>>()?,
            checkpoints: checkpoint::decode(input.0, 1)?,
        })
    }

    /// Decodes no more than the name of another stream's.
    pub(super) fn decode_if_of(row: &[u8], name: &StreamName) -> Option<Self> {
        let is_of = Input(row.get(1..)?).counted()? == name.as_str().as_bytes();
        is_of.then(|| Self::decode(row))?
    }
}

pub(super) fn is_of_tool_result(row: &[u8]) -> bool {
    row.first().is_some_and(|flags| flags & IS_TOOL_RESULT != 0)
}
