//! Stores a batch: masked like everything else, on disk before it is acknowledged, and once for each
//! producer and number, however often it is sent, to whichever servers, and wherever a crash cuts it.

use std::borrow::Cow;
use std::io;

use sha2::{Digest, Sha256};
use tailspool_intake::{
    BatchId, BatchOutcome, BatchWriter, Conflict, Imported, Origin, OriginMark,
};
use tailspool_journal::{CheckpointKey, Labels, Micros, StreamName, now};
use tailspool_query::JsonRecord;

use super::{OpenStream, Receipt};
use crate::access::Caller;
use crate::problem::{Code, Problem, Result};

/// Records are handed to intake this many at a time, or fewer with so many fields or bytes of their own.
const CHUNK: usize = 1024;
const CHUNK_FIELDS: usize = 8 * 1024;
const CHUNK_BYTES: usize = 512 * 1024;

pub(crate) type Records<'a> = Box<dyn Iterator<Item = JsonRecord<'a>> + 'a>;

pub(crate) struct Batch<'a> {
    /// All of them are valid.
    pub records: Records<'a>,
    /// For records that name none.
    pub source: &'a str,
    pub producer: Option<Producer<'a>>,
}

pub(crate) struct Producer<'a> {
    pub id: Vec<u8>,
    pub batch: BatchId,
    pub mark: Option<OriginMark>,
    /// The batch's records once more, for when another server has stored some of them meanwhile.
    pub again: &'a dyn Fn() -> Result<Records<'a>>,
    /// When the records were first stored, if they are copies.
    pub written: Option<Micros>,
}

/// With no record, `first_seq` is one more than `last_seq`.
#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
pub(crate) struct Appended {
    pub first_seq: u64,
    pub last_seq: u64,
    /// For a producer.
    #[serde(skip)]
    pub receipt: Option<Receipt>,
}

/// About the memory that storing a body of this size takes beside its records: a chunk, the block that is
/// being filled, the one being written, and an encoder.
pub(crate) fn storing_cost(body_bytes: usize) -> usize {
    (body_bytes * 32).min(3 << 20)
}

impl Caller {
    pub fn append(&self, name: &StreamName, batch: Batch<'_>) -> Result<Appended> {
        self.append_labelled(name, &Labels::new(), batch)
    }

    /// The stream gains `labels` first.
    pub fn append_labelled(
        &self,
        name: &StreamName,
        labels: &Labels,
        batch: Batch<'_>,
    ) -> Result<Appended> {
        let has_producer = batch.producer.is_some();
        let (outcome, destination, tenant, bytes) = self.write(name, labels, |open| {
            self.service.hear_from_writer(open)?;
            let mut bytes = 0;
            let destination = open.appender.destination().clone();
            let written = batch.producer.as_ref().and_then(|producer| producer.written);
            let outcome =
                destination.copying(written, || self.store_once(open, batch, &mut bytes))?;
            Ok((outcome, destination, open.tenant, bytes))
        })?;
        // Outside the turn, so that appends to one stream share syncs. A repeat and a conflict
        // wait too, since each tells of records that may not be on disk yet.
        destination.sync()?;
        self.service.metrics.appended_bytes.inc_by(bytes);
        self.service
            .make_room(tenant, Some(bytes))
            .unwrap_or_else(|problem| self.service.report(&problem));
        let receipt = has_producer.then(|| self.service.receipt(name)).flatten();
        let (first_seq, last_seq) = match outcome.map_err(|it| conflict(it, receipt))? {
            Some(span) => span,
            None => {
                let next_seq = self.service.store().open_reader(name).snapshot()?.next_seq;
                (next_seq, next_seq - 1)
            }
        };
        Ok(Appended { first_seq, last_seq, receipt })
    }

    /// No subject can pass for another's producer, and no id is stored as it came.
    pub(super) fn producer_key(&self, id: &[u8]) -> CheckpointKey {
        let key =
            Sha256::new().chain_update(&self.grant.subject).chain_update([0]).chain_update(id);
        CheckpointKey::Producer(key.finalize()[..16].to_vec())
    }

    fn store_once(
        &self,
        open: &mut OpenStream,
        Batch { records, source, producer }: Batch<'_>,
        bytes: &mut u64,
    ) -> Result<BatchOutcome> {
        let key = self.producer_key(producer.as_ref().map_or(&[][..], |producer| &producer.id));
        let mut first_pass = Some(records);
        let write = |writer: &mut BatchWriter<'_>| {
            let records = first_pass.take().or_else(|| (producer.as_ref()?.again)().ok());
            let records =
                records.ok_or_else(|| io::Error::other("a batch cannot be read again"))?;
            writer.set_mark(producer.as_ref().and_then(|producer| producer.mark));
            // A batch that is taken up again is cut into the same chunks, so its lines settle alike.
            let mut records = records.peekable();
            while records.peek().is_some() {
                let chunk = next_chunk(&mut records);
                let chunk = imported(&chunk, records.peek(), source, &self.grant.name);
                let new = writer.push(&chunk)?;
                self.service.metrics.appended_records.inc_by(new.len() as u64);
                *bytes += new.iter().map(|record| record.text.len() as u64 + 1).sum::<u64>();
            }
            Ok(())
        };
        let id = producer.as_ref().map(|producer| producer.batch);
        Ok(open.appender.append(self.service.store(), Some(key), id, write)?)
    }
}

fn next_chunk<'a>(records: &mut impl Iterator<Item = JsonRecord<'a>>) -> Vec<JsonRecord<'a>> {
    let (mut chunk, mut fields, mut bytes) = (Vec::new(), 0, 0);
    while chunk.len() < CHUNK
        && fields < CHUNK_FIELDS
        && bytes < CHUNK_BYTES
        && let Some(record) = records.next()
    {
        fields += record.fields().len();
        bytes += if let Cow::Owned(text) = &record.text { text.len() } else { 0 };
        chunk.push(record);
    }
    chunk
}

/// `following` is the batch's next record after these.
fn imported<'a>(
    records: &'a [JsonRecord<'_>],
    following: Option<&JsonRecord<'_>>,
    source: &'a str,
    via: &'a str,
) -> Vec<Imported<'a>> {
    let time = now();
    let convert = |(index, record): (usize, &'a JsonRecord<'_>)| {
        let goes_on = |next: &JsonRecord<'_>| next.source == record.source && next.item().is_line();
        // Pieces that a page cut share a number.
        let continues = if record.offset > Some(0) { record.seq } else { record.continues };
        Imported {
            time: record.time.unwrap_or(time),
            source: record.source.as_deref().unwrap_or(source),
            kind: record.kind(),
            level: record.level,
            content: record.content,
            partial: record.partial,
            // A copy stays the record that it was.
            settle: record.partial
                && (record.seq.is_some()
                    || !(records[index + 1..].iter().any(goes_on)
                        || following.is_some_and(goes_on))),
            text: &record.text,
            fields: record.fields(),
            origin: record.seq.map(|seq| Origin { seq, continues }),
            via: Some(via),
        }
    };
    records.iter().enumerate().map(convert).collect()
}

fn conflict(conflict: Conflict, receipt: Option<Receipt>) -> Problem {
    let problem = Code::BatchConflict.because(conflict.explain("body"));
    let receipt = receipt.map(|receipt| receipt.to_string());
    Problem { progress: Some(Box::new((conflict, receipt))), ..problem }
}
