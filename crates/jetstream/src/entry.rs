//! One message of a stream's log: all of the stream's state after a change, and that change's block.
//!
//! Entries are numbered from 1, and entry `n` links to `n - 1` and to each number that clearing that
//! one's lowest set bits gives. So any entry is a logarithmic number of reads from the last, and each
//! link stands for all entries since the link before it.

use std::time::Duration;

use tailspool_journal::bytes::{Input, Put, with_checksum};
use tailspool_journal::{Epochs, Header, Identity, Labels, Limits, Loss, Micros, Role, RunStatus};

use crate::log::End;

const VERSION: u8 = 1;
const ROLES: [Role; 4] = [Role::Run, Role::Append, Role::Resumable, Role::StandIn];
/// About what the state, the subject and JetStream's own framing take.
const OVERHEAD: u64 = 512;

#[derive(Clone)]
pub(crate) struct ChainEntry {
    /// JetStream's sequence, which is not known until it is stored.
    pub seq: u64,
    pub state: ChainState,
    pub block: Option<(Header, Storage)>,
}

#[derive(Clone)]
pub(crate) enum Storage {
    Inline(Vec<u8>),
    /// In the message at [`ChainState::last_body`].
    Apart,
}

#[derive(Clone)]
pub(crate) struct ChainState {
    pub identity: Identity,
    pub number: u64,
    pub next_seq: u64,
    /// As [`tailspool_journal::Snapshot::updated`]. From the first record on it never falls.
    pub updated: Micros,
    /// Of the last block that has records.
    pub latest: Micros,
    /// When the first record that is kept was appended.
    pub oldest: Option<Micros>,
    /// The weights of all entries so far.
    pub bytes: u64,
    /// No later entry may name a body at or before this sequence.
    pub last_body: u64,
    /// The latest earlier entry with checkpoints, and how many such there are since one had them all.
    pub checkpointed: u64,
    pub since_table: u64,
    pub boot: Micros,
    pub epochs: Epochs,
    pub floor: Floor,
    pub limits: Limits,
    pub run: Option<RunStatus>,
    pub labels: Labels,
    pub hosts: Vec<Host>,
    /// For the next writer to store as gaps.
    pub losses: Vec<Loss>,
    /// Oldest first.
    pub links: Vec<Link>,
}

/// The last entry that retention has passed, as far as it is remembered.
#[derive(Clone, Copy)]
pub(crate) struct Floor {
    pub seq: u64,
    pub number: u64,
    pub next_seq: u64,
    pub latest: Micros,
    pub bytes: u64,
    pub last_body: u64,
}

/// A writer whose life shows in the stream's state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Host {
    pub process: u64,
    pub writer: u64,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub seq: u64,
    pub next_seq: u64,
    /// Of all the entries that it stands for.
    pub latest: Micros,
}

impl ChainState {
    /// `after` is the sequence of the tombstone before it, or 0.
    pub fn new(identity: Identity, limits: Limits, boot: Micros, after: u64) -> Self {
        let latest = Micros::MIN;
        Self {
            identity,
            number: 1,
            next_seq: 1,
            updated: identity.created,
            latest,
            oldest: None,
            bytes: 0,
            last_body: after,
            checkpointed: 0,
            since_table: 0,
            boot,
            epochs: Epochs::default(),
            floor: Floor { seq: after, number: 0, next_seq: 1, latest, bytes: 0, last_body: after },
            limits,
            run: None,
            labels: Labels::new(),
            hosts: Vec::new(),
            losses: Vec::new(),
            links: Vec::new(),
        }
    }

    pub fn kept_bytes(&self) -> u64 {
        self.bytes.saturating_sub(self.floor.bytes)
    }

    /// What an entry with a body of that length counts for.
    pub fn weight(&self, body_len: usize) -> u64 {
        let labels: usize = self.labels.iter().map(|(key, value)| key.len() + value.len()).sum();
        OVERHEAD + (labels + body_len) as u64
    }

    /// How many of the last links stand for entries that a link to this one stands for too.
    pub fn own_links(&self) -> usize {
        self.links.len().min(self.number.trailing_zeros() as usize)
    }
}

impl ChainEntry {
    pub fn header(&self) -> Option<&Header> {
        self.block.as_ref().map(|(header, _)| header)
    }

    pub fn weight(&self) -> u64 {
        self.state.weight(self.header().map_or(0, Header::body_len))
    }

    pub fn last_checkpointed(&self) -> u64 {
        let has_any = |header: &Header| header.has_checkpoints() || header.has_all_checkpoints();
        if self.header().is_some_and(has_any) { self.seq } else { self.state.checkpointed }
    }

    pub fn as_floor(&self) -> Floor {
        let ChainState { number, next_seq, latest, bytes, last_body, .. } = self.state;
        Floor { seq: self.seq, number, next_seq, latest, bytes, last_body }
    }

    /// The state of the entry after this one, before that changes anything.
    pub fn successor(&self) -> ChainState {
        let mut state = self.state.clone();
        let covered = state.links.drain(state.links.len() - state.own_links()..);
        let latest = covered.map(|link| link.latest).fold(self.state.latest, Micros::max);
        state.links.push(Link { seq: self.seq, next_seq: state.next_seq, latest });
        state.links.retain(|link| link.seq > self.state.floor.seq);
        (state.number, state.checkpointed) = (state.number + 1, self.last_checkpointed());
        state
    }

    pub fn encode(&self) -> Vec<u8> {
        let (state, mut out) = (&self.state, start(false));
        let (floor, max_age) = (state.floor, state.limits.max_age.as_micros());
        out.put(state.identity.nonce.to_le_bytes());
        let oldest = state.oldest.unwrap_or(Micros::MIN);
        for time in
            [state.identity.created, state.updated, state.latest, oldest, state.boot, floor.latest]
        {
            out.put(time.to_le_bytes());
        }
        let numbers = [
            [state.number, state.next_seq, state.bytes, state.last_body],
            [
                state.checkpointed,
                state.since_table,
                state.limits.max_size,
                max_age.try_into().unwrap_or(u64::MAX),
            ],
            [floor.number, floor.next_seq, floor.bytes, floor.last_body],
        ];
        numbers.as_flattened().iter().for_each(|&number| out.put_varint(number));
        out.put_varint(floor.seq);
        state.epochs.put(&mut out);
        RunStatus::put(state.run, &mut out);
        out.put_pairs(state.labels.iter());
        out.put_len(state.hosts.len());
        for host in &state.hosts {
            out.put([host.process.to_le_bytes(), host.writer.to_le_bytes()].as_flattened());
            out.put_len(ROLES.iter().position(|&role| role == host.role).unwrap_or(0));
        }
        out.put_len(state.losses.len());
        for loss in &state.losses {
            out.put_varint(loss.lost.map_or(0, |lost| lost.saturating_add(1)));
        }
        out.put_len(state.links.len());
        for link in &state.links {
            out.put_varint(link.seq);
            out.put_varint(state.next_seq.wrapping_sub(link.next_seq));
            out.put_signed(state.updated.wrapping_sub(link.latest));
        }
        if let Some((header, storage)) = &self.block {
            header.put(&mut out);
            if let Storage::Inline(body) = storage {
                out.put(body);
            }
        }
        with_checksum(out)
    }
}

pub(crate) fn tombstone(time: Micros) -> Vec<u8> {
    let mut out = start(true);
    out.put(time.to_le_bytes());
    with_checksum(out)
}

/// The random bytes let a writer know its own message again.
fn start(is_tombstone: bool) -> Vec<u8> {
    let mut out = vec![VERSION, is_tombstone.into()];
    out.put(fastrand::u64(..).to_le_bytes());
    out
}

/// None if a newer version wrote it.
pub(crate) fn decode(seq: u64, bytes: &[u8]) -> Option<End> {
    let Some(mut input) = Input::checked(bytes) else { return Some(End::Damaged { seq }) };
    if input.u8().is_some_and(|version| version != VERSION) {
        return None;
    }
    Some(decode_current(seq, input).unwrap_or(End::Damaged { seq }))
}

fn decode_current(seq: u64, mut input: Input<'_>) -> Option<End> {
    if let (1, _) = (input.u8()?, input.u64()?) {
        return Some(End::Vacant { seq, deleted: input.i64()? });
    }
    let state = decode_state(&mut input)?;
    let mut block = None;
    if !input.is_empty() {
        let header = Header::take(&mut input)?;
        let is_inline = input.0.len() == header.body_len();
        let storage = if is_inline { Storage::Inline(input.0.into()) } else { Storage::Apart };
        block = Some((header, storage));
    }
    // Every walk then comes to an end.
    let leads_back = state.links.iter().all(|link| link.seq < seq) && state.checkpointed < seq;
    leads_back.then(|| End::ChainEntry(ChainEntry { seq, state, block }.into()))
}

fn decode_state(input: &mut Input<'_>) -> Option<ChainState> {
    let nonce = input.u64()?;
    let [created, updated, latest, oldest, boot, floor_latest] = several(input, Input::i64)?;
    let [number, next_seq, bytes, last_body] = several(input, Input::varint)?;
    let [checkpointed, since_table, max_size, max_age] = several(input, Input::varint)?;
    let floor = {
        let [number, next_seq, bytes, last_body, seq] = several(input, Input::varint)?;
        Floor { seq, number, next_seq, latest: floor_latest, bytes, last_body }
    };
    let epochs = Epochs::take(input)?;
    let run = RunStatus::take(input)?;
    let labels = input.pairs()?;
    let hosts = counted(input, |input| {
        Some(Host {
            process: input.u64()?,
            writer: input.u64()?,
            role: *ROLES.get(input.count()?)?,
        })
    })?;
    let losses = counted(input, |input| {
        Some(input.varint()?.checked_sub(1).map_or(Loss::DEATH, Loss::overflow))
    })?;
    let links = counted(input, |input| {
        let (seq, next_seq) = (input.varint()?, next_seq.checked_sub(input.varint()?)?);
        Some(Link { seq, next_seq, latest: updated.wrapping_sub(input.signed()?) })
    })?;
    (next_seq > 0).then_some(ChainState {
        identity: Identity { created, nonce },
        number,
        next_seq,
        updated,
        latest,
        oldest: (oldest > Micros::MIN).then_some(oldest),
        bytes,
        last_body,
        checkpointed,
        since_table,
        boot,
        epochs,
        floor,
        limits: Limits { max_size, max_age: Duration::from_micros(max_age) },
        run,
        labels,
        hosts,
        losses,
        links,
    })
}

fn several<'a, T, const N: usize>(
    input: &mut Input<'a>,
    take: fn(&mut Input<'a>) -> Option<T>,
) -> Option<[T; N]> {
    (0..N).map(|_| take(input)).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn counted<T>(input: &mut Input<'_>, take: impl Fn(&mut Input<'_>) -> Option<T>) -> Option<Vec<T>> {
    (0..input.count()?).map(|_| take(input)).collect()
}
