//! Ships to a Tailspool server, where each record arrives once.
//!
//! A stream is one producer. A batch whose answer was lost is simply built and sent again under its
//! number: if it is the same it gets its first answer, and if not, the server says how far it has
//! come. So the saved progress may lag, or be missing, and nothing is doubled.
//!
//! It may also be ahead, of a server that was restored or rebuilt. So each batch goes with the server's
//! receipt for the one before, and a stream with nothing to send asks after its receipt.

mod recovery;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use tailspool_client::{Client, Failure, ShippedBatch};
use tailspool_journal::{
    Labels, Outcome, Position, Removal, Seek, Snapshot, Store, StreamInfo, StreamName, StreamState,
    open_pinned,
};
use tailspool_query::{Error, Filter, Range, Scan};
use tailspool_streams::ProducerBatch;

pub(super) use self::recovery::ask;
use super::batch::{self, Batch};
use super::head_start::HeadStarts;
use super::progress::{Progress, ProgressStore};
use super::{CHECK_INTERVAL, STEP_TIME, ShipError, Shipment, Step, Target, removed};

/// Each batch waits for a sync on the server.
const BATCH_BYTES: usize = 8 << 20;
/// A small stream mostly waits for syncs, here and on the server, and those that overlap are shared.
const MAX_CONCURRENT: usize = 16;
const LEAST_BATCH_BYTES: usize = 16 << 10;
/// Several fit the shortest `shipper_timeout` that a server is likely to have.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);
/// A finished stream of so few records is sent too quickly to be worth calling `running` meanwhile.
const FEW_RECORDS: u64 = 1000;
/// Of a stream that may be sent beside others, as JSON.
const SMALL_STREAM_BYTES: usize = 256 << 10;
/// About what JSON adds to a record.
const RECORD_BYTES: usize = 100;
const SAVE_INTERVAL: Duration = Duration::from_secs(5);
const DELETED: &[u8] = br#"{"kind":"gap","reason":"replaced","text":"the stream was deleted where it was recorded, and records may have been lost with it"}"#;

pub struct ToServer(pub Client);

impl Target for ToServer {
    fn shipment(
        &self,
        store: Arc<dyn Store>,
        name: &StreamName,
        follow: bool,
    ) -> Box<dyn Shipment> {
        let (client, name) = (self.0.clone(), name.clone());
        Box::new(Sender {
            client,
            store,
            name,
            follow,
            batch_bytes: BATCH_BYTES,
            stream: None,
            has_checked_removed: false,
        })
    }

    fn max_concurrent(&self) -> usize {
        MAX_CONCURRENT
    }

    fn unreported_removals(&self, store: &dyn Store, may_have_lost: bool) -> Vec<Removal> {
        removed::unreported(&self.0, store, may_have_lost)
    }
}

struct Sender {
    client: Client,
    store: Arc<dyn Store>,
    name: StreamName,
    follow: bool,
    batch_bytes: usize,
    stream: Option<SenderState>,
    /// The server has been asked after the removed streams of the name.
    has_checked_removed: bool,
}

/// One stream of that name.
struct SenderState {
    progress: Progress,
    progress_store: ProgressStore,
    /// The last report before records, and when.
    announced: Option<(u32, Instant)>,
    /// Where it ended at the first look, which is as far as a shipper goes that does not follow.
    first_end: u64,
    /// It had a writer or unsent records at the last look.
    unfinished: bool,
    /// Kept until a step ends well.
    mentioned: Vec<StreamName>,
    check: Check,
    /// When the server last took a batch.
    acknowledged: Option<Instant>,
    /// The server was found to have lost records, and no step has said so yet.
    has_lost: bool,
    head_starts: HeadStarts,
}

/// Whether to ask the server what it has before going on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Check {
    Done,
    /// Nothing suggests a loss, so a failure to ask is no trouble.
    Routine,
    Needed,
}

impl SenderState {
    /// If it fails, the server is asked next time.
    fn save(&mut self) {
        self.progress_store.save(self.progress.clone());
    }
}

#[derive(Serialize)]
pub(super) struct Report<'a> {
    labels: &'a Labels,
    producer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    restarts: Option<u32>,
}

impl<'a> Report<'a> {
    pub fn new(info: &'a StreamInfo, state: Option<StreamState>) -> Self {
        let run = info.snapshot.run.filter(|_| state.is_some());
        let exit_code =
            run.and_then(|run| run.exit_code).filter(|_| state == Some(StreamState::Exited));
        Self {
            labels: &info.labels,
            producer: info.snapshot.identity.producer(),
            state: state.map(StreamState::as_str),
            exit_code,
            outcome: exit_code.and(run).and_then(|run| run.outcome).map(Outcome::as_str),
            restarts: run.map(|run| run.restarts),
        }
    }

    fn checksum(&self) -> u32 {
        crc32fast::hash(&serde_json::to_vec(self).unwrap_or_default()) | 1
    }
}

impl From<Failure> for ShipError {
    fn from(failure: Failure) -> Self {
        if !failure.is_transient() {
            return Self::Refused(failure.message);
        }
        let (message, everywhere) = (failure.message.clone(), failure.code != "quota_exceeded");
        Self::Transient {
            message,
            everywhere,
            pause: Box::new(move |failures| failure.pause(failures)),
        }
    }
}

impl Shipment for Sender {
    fn step(&mut self, unsent: &dyn Fn(u64)) -> Result<Step, ShipError> {
        if !self.report_removals()? {
            return Ok(Step::default());
        }
        let (info, mut state) = self.inspect()?;
        let stepped = self.advance(&info, &mut state, unsent);
        let is_done = stepped.as_ref().is_ok_and(|step| !(step.more || step.live && self.follow));
        if is_done || state.progress_store.is_due(SAVE_INTERVAL) {
            state.save();
        }
        if is_done {
            state.progress_store.close();
        }
        self.stream = Some(state);
        match stepped {
            // It was deleted just now, which the next look deals with.
            Err(ShipError::Missing) => Ok(Step { more: true, ..Step::default() }),
            stepped => stepped,
        }
    }

    fn is_small(&self) -> bool {
        let mut reader = self.store.open_reader(&self.name);
        let Ok(stream) = reader.snapshot() else { return false };
        let (mut seq, mut bytes) = (stream.first_seq, 0);
        while seq < stream.next_seq && bytes <= SMALL_STREAM_BYTES {
            let Ok(Some(header)) = reader.header(Seek::From(seq)) else { return false };
            bytes += header.decoded_len()
                + (header.end_seq() - header.first_seq) as usize * RECORD_BYTES;
            seq = header.end_seq();
        }
        stream.state != StreamState::Running && bytes <= SMALL_STREAM_BYTES
    }

    fn recheck(&mut self) -> bool {
        let is_quiet = |state: &&mut SenderState| {
            state.check == Check::Done
                && state.acknowledged.is_none_or(|at| at.elapsed() >= CHECK_INTERVAL)
        };
        self.stream.as_mut().filter(is_quiet).map(|state| state.check = Check::Routine).is_some()
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        if let Some(mut state) = self.stream.take() {
            state.save();
        }
    }
}

impl Sender {
    /// Before anything of a new stream. False if the last one was removed, and there is no other.
    fn report_removals(&mut self) -> Result<bool, ShipError> {
        let current = match self.store.open_reader(&self.name).snapshot().map_err(Error::from) {
            Err(error) if error.is_not_found() => None,
            stream => Some(stream?.identity),
        };
        if !self.has_checked_removed {
            removed::report_lost(&self.client, &*self.store, &self.name, current)?;
            self.has_checked_removed = true;
        }
        let known = self.stream.as_ref().map(|state| &state.progress);
        let shipped = known.map(|known| known.position.identity);
        if current.is_some() && current == shipped {
            return Ok(true);
        }
        let removals = removed::report(&self.client, &*self.store, &self.name, current, known)?;
        self.stream.take_if(|_| removals.iter().any(|removal| removal.identity() == shipped));
        Ok(current.is_some() || removals.is_empty() || self.stream.is_some())
    }

    fn inspect(&mut self) -> Result<(StreamInfo, SenderState), ShipError> {
        let info = self.store.info(&self.name).map_err(Error::from);
        let identity = info.as_ref().ok().map(|info| info.snapshot.identity);
        if let Some(state) = &self.stream
            && Some(state.progress.position.identity) != identity
            && info.as_ref().err().is_none_or(Error::is_not_found)
        {
            if state.unfinished {
                let producer = format!("{}-end", state.progress.position.identity.producer());
                let batch = ProducerBatch { producer: &producer, number: 1 };
                self.client.post_batch(&self.name, batch, DELETED, false)?;
            }
            self.stream = None;
        }
        let info = info?;
        if let Some(state) = self.stream.take() {
            return Ok((info, state));
        }
        let mut progress_store =
            ProgressStore::new(self.store.clone(), self.name.clone(), self.client.url());
        let saved = progress_store.load();
        // Loading has stored the gaps of writers that died.
        let info = self.store.info(&self.name).map_err(Error::from)?;
        let saved = saved.filter(|saved| saved.position.identity == info.snapshot.identity);
        progress_store.saved.take_if(|_| saved.is_none());
        let state = SenderState {
            progress: saved.unwrap_or(Progress::at(Position::at(&info.snapshot, 1))),
            head_starts: HeadStarts::decode(progress_store.load_other(HeadStarts::key())),
            progress_store,
            announced: None,
            first_end: info.snapshot.next_seq,
            unfinished: false,
            mentioned: Vec::new(),
            check: Check::Needed,
            acknowledged: None,
            has_lost: false,
        };
        Ok((info, state))
    }

    fn advance(
        &mut self,
        info: &StreamInfo,
        state: &mut SenderState,
        unsent: &dyn Fn(u64),
    ) -> Result<Step, ShipError> {
        match state.check {
            Check::Done => {}
            Check::Routine => drop(self.check(info, state)),
            Check::Needed => self.check(info, state)?,
        }
        state.check = Check::Done;
        let (stream, position) = (&info.snapshot, state.progress.position);
        let live = stream.state == StreamState::Running;
        let is_behind = position.seq != stream.next_seq
            || usize::from(position.gaps_told) < stream.unstored.len();
        state.unfinished = live || is_behind;
        unsent(stream.next_seq.saturating_sub(position.seq));
        if state.unfinished {
            // Labels first, since they choose the tenant. Nobody would keep up a claim that is made
            // for a live stream without following it.
            let is_brief = state.progress.batch == 1 && stream.next_seq <= FEW_RECORDS;
            let is_claimed = if live { self.follow } else { !is_brief };
            let report = Report::new(info, is_claimed.then_some(StreamState::Running));
            let is_told = |(checksum, at): (u32, Instant)| {
                checksum == report.checksum() && at.elapsed() < HEARTBEAT_INTERVAL
            };
            if !state.announced.is_some_and(is_told) {
                state.progress.reported = 0;
                self.client.report(&self.name, &report)?;
                state.announced = Some((report.checksum(), Instant::now()));
            }
        }
        let acknowledged = state.acknowledged;
        state
            .head_starts
            .ask(&mut state.progress, |producer| ask(&self.client, &self.name, producer))?;
        let more = self.send_records(stream, state, unsent)?
            && (self.follow || !live || state.progress.position.seq < state.first_end)
            || state.check == Check::Needed;
        if !more && !live {
            let report = Report::new(info, Some(stream.state));
            if state.progress.reported != report.checksum() {
                self.client.report(&self.name, &report)?;
            }
            (state.progress.reported, state.announced, state.unfinished) =
                (report.checksum(), None, false);
        }
        Ok(Step {
            more,
            live,
            mentioned: std::mem::take(&mut state.mentioned),
            has_sent: state.acknowledged != acknowledged,
            target_has_lost: std::mem::take(&mut state.has_lost),
        })
    }

    /// Says whether more is left. Each batch is built while the one before is on its way.
    fn send_records(
        &mut self,
        stream: &Snapshot,
        state: &mut SenderState,
        unsent: &dyn Fn(u64),
    ) -> Result<bool, ShipError> {
        let range = Range { cursor: Some(state.progress.position), ..Range::default() };
        let open = || open_pinned(&*self.store, &self.name, stream.identity);
        let mut scan = Scan::open_with(&open, &self.name, &range, Filter::default())?;
        let (started, producer) = (Instant::now(), stream.identity.producer());
        let (max_bytes, passed_over) = (self.batch_bytes, state.head_starts.arrived());
        let mut next =
            batch::next(&mut scan, max_bytes, &self.client, &passed_over, &mut state.mentioned)?;
        while let Some(Batch { body, has_short_lines, is_zstd, end, is_break }) = next {
            // The server may tell a sequence number alone, so its epoch must be the one that is saved.
            if !is_break && end.epoch > state.progress.position.epoch {
                state.progress.position.epoch = end.epoch;
                state.save();
            }
            let numbered = ProducerBatch { producer: &producer, number: state.progress.batch };
            let written = Some(scan.stream().updated);
            let receipt = state.progress.receipt.as_deref();
            let batch = ShippedBatch {
                numbered,
                body: &body,
                has_short_lines,
                is_zstd,
                end: Some(end),
                written,
                receipt,
            };
            let send = || self.client.ship_batch(&self.name, batch);
            let is_last = scan.remaining().is_empty();
            let mut build = || {
                batch::next(&mut scan, max_bytes, &self.client, &passed_over, &mut state.mentioned)
            };
            let (built, sent) = std::thread::scope(|scope| {
                match (!is_last).then(|| std::thread::Builder::new().spawn_scoped(scope, send)) {
                    Some(Ok(sending)) => (build(), sending.join().unwrap_or_else(|_| send())),
                    _ => (build(), send()),
                }
            });
            match sent {
                Ok(receipt) => {
                    let progress = &mut state.progress;
                    (progress.position, progress.receipt) = (end, receipt);
                    progress.batch += 1;
                    progress.removed_before = progress.removed_before.min(end.seq);
                    state.acknowledged = Some(Instant::now());
                }
                Err(Failure { progress: Some(told), .. }) => {
                    state.follow_conflict(*told, scan.stream());
                    return Ok(true);
                }
                Err(failure) if failure.code == "receipt_stale" => {
                    state.check = Check::Needed;
                    return Ok(true);
                }
                // A proxy's limit may be lower than the server's.
                Err(Failure { status: Some(413), .. }) if self.batch_bytes > LEAST_BATCH_BYTES => {
                    self.batch_bytes /= 2;
                    return Ok(true);
                }
                // An earlier server, or a proxy, may take only JSON, which the next batch is.
                Err(failure) if has_short_lines && !failure.is_transient() => return Ok(true),
                Err(failure) => return Err(failure.into()),
            }
            unsent(stream.next_seq.saturating_sub(end.seq));
            next = built?;
            if started.elapsed() >= STEP_TIME {
                return Ok(next.is_some());
            }
        }
        if !passed_over.is_empty() {
            state.progress.position = scan.position();
        }
        Ok(false)
    }
}
