//! Stores a batch: masked like everything else, on disk before it is acknowledged, and once for each
//! producer and number, however often it is sent, to whichever servers, and wherever a crash cuts it.

use sha2::{Digest, Sha256};
use tailspool_intake::{Admission, BatchId, Imported, Importer, Ledger, Origin, Span};
use tailspool_journal::{CheckpointKey, Error as StoreError, Kind, Labels, StreamName, now};
use tailspool_query::JsonRecord;

use super::Open;
use crate::access::Caller;
use crate::problem::{Code, Problem, Result};

const KEPT_IMPORTERS: usize = 8;
/// Records are handed to intake this many at a time, or fewer with so many fields.
const CHUNK: usize = 1024;
const CHUNK_FIELDS: usize = 32 * 1024;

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
    /// The batch's records once more, for when another server has stored some of them meanwhile.
    pub again: &'a dyn Fn() -> Result<Records<'a>>,
}

/// With no record, `first_seq` is one more than `last_seq`.
#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
pub(crate) struct Appended {
    pub first_seq: u64,
    pub last_seq: u64,
}

impl Caller {
    pub fn append(&self, name: &StreamName, batch: Batch<'_>) -> Result<Appended> {
        let (span, destination, tenant, bytes) = self.write(name, &Labels::new(), |open| {
            self.service.hear_from_writer(open)?;
            let mut bytes = 0;
            let span = self.store_once(open, batch, &mut bytes)?;
            Ok((span, open.destination.clone(), open.tenant, bytes))
        })?;
        // Outside the turn, so that appends to one stream share syncs. A repeat and a conflict
        // wait too, since each tells of records that may not be on disk yet.
        destination.sync()?;
        self.service.metrics.appended_bytes.inc_by(bytes);
        self.service
            .make_room(tenant, Some(bytes))
            .unwrap_or_else(|problem| self.service.report(&problem));
        let (first_seq, last_seq) = match span? {
            Some(span) => span,
            None => {
                let next_seq = self.service.store().open_reader(name).snapshot()?.next_seq;
                (next_seq, next_seq - 1)
            }
        };
        Ok(Appended { first_seq, last_seq })
    }

    /// The inner error is a conflict.
    fn store_once(
        &self,
        open: &mut Open,
        Batch { records, source, producer }: Batch<'_>,
        bytes: &mut u64,
    ) -> Result<Result<Option<Span>>> {
        // No subject can pass for another's producer, and no id is stored as it came.
        let id = producer.as_ref().map_or(&[][..], |producer| &producer.id);
        let key =
            Sha256::new().chain_update(&self.grant.subject).chain_update([0]).chain_update(id);
        let key = CheckpointKey::Producer(key.finalize()[..16].to_vec());
        let (mut records, mut is_confirmed) = (records, false);
        loop {
            let mut importer = importer_for(open, &key, producer.is_some())?;
            let admission = match &producer {
                Some(producer) => Ledger::admit(&mut importer, producer.batch),
                None => {
                    importer.begin_span();
                    Ok(Admission::Wanted(Ledger::default()))
                }
            };
            let outcome = admission.and_then(|admission| match admission {
                Admission::Wanted(ledger) => {
                    self.store_rest(&mut importer, ledger, records, source, bytes)?;
                    Ok(Ok(importer.span()))
                }
                Admission::Repeat(span) => Ok(Ok(span)),
                Admission::Conflict(ledger) => Ok(Err(ledger)),
            });
            if outcome.is_ok() {
                open.importers.drain(..open.importers.len().saturating_sub(KEPT_IMPORTERS - 1));
                open.importers.push((key.clone(), importer));
            }
            let Some(producer) = &producer else { return Ok(Ok(outcome?.unwrap_or_default())) };
            match outcome {
                Ok(Ok(span)) => return Ok(Ok(span)),
                Ok(Err(ledger)) if is_confirmed => {
                    return Ok(Err(conflict(producer.batch, &ledger)));
                }
                Ok(Err(_)) => {
                    self.service.store().confirm(open.destination.name())?;
                    is_confirmed = true;
                }
                Err(StoreError::Overtaken(_)) => {}
                Err(error) => return Err(error.into()),
            }
            records = (producer.again)()?;
        }
    }

    /// Stores the records that the ledger lacks.
    fn store_rest(
        &self,
        importer: &mut Importer,
        mut ledger: Ledger,
        records: Records<'_>,
        source: &str,
        bytes: &mut u64,
    ) -> tailspool_journal::Result<()> {
        // A batch that is taken up again is cut into the same chunks, so its lines settle alike.
        let (mut records, mut to_skip) = (records.peekable(), ledger.stored);
        while records.peek().is_some() {
            let chunk = next_chunk(&mut records);
            let converted = imported(&chunk, records.peek(), source, &self.grant.name);
            let (stored, new) = converted.split_at(to_skip.min(chunk.len()));
            stored.iter().for_each(|record| remind(importer, record));
            to_skip -= stored.len();
            let chunk = &chunk[stored.len()..];
            let after = |count: usize| {
                ledger.advanced(count, chunk[..count].iter().rev().find_map(|record| record.seq))
            };
            importer.push(new, |index| after(index).encode())?;
            ledger = after(chunk.len());
            self.service.metrics.appended_records.inc_by(chunk.len() as u64);
            *bytes += chunk.iter().map(|record| record.text.len() as u64 + 1).sum::<u64>();
        }
        importer.commit(ledger.whole().encode())
    }
}

/// The one that was kept, unless another process has stored something under its key since.
fn importer_for(open: &mut Open, key: &CheckpointKey, is_producer: bool) -> Result<Importer> {
    let fresh = if is_producer {
        Importer::new(open.destination.clone(), Some(key.clone()))?
    } else {
        Importer::placeless(open.destination.clone(), key.clone())?
    };
    let kept = open.importers.iter().position(|(other, _)| other == key);
    let kept = kept.map(|index| open.importers.remove(index).1);
    Ok(kept.filter(|kept| kept.stands_with(&fresh)).unwrap_or(fresh))
}

fn next_chunk<'a>(records: &mut impl Iterator<Item = JsonRecord<'a>>) -> Vec<JsonRecord<'a>> {
    let (mut chunk, mut fields) = (Vec::new(), 0);
    while chunk.len() < CHUNK
        && fields < CHUNK_FIELDS
        && let Some(record) = records.next()
    {
        fields += record.fields().len();
        chunk.push(record);
    }
    chunk
}

/// Shows the masker a record that is stored already. None of a settled one must wait again.
fn remind(importer: &mut Importer, record: &Imported<'_>) {
    let Imported { source, text, .. } = *record;
    match record.kind {
        Kind::Line if record.settle => importer.remind_settled(source, text),
        Kind::Line if record.partial => importer.remind(source, text),
        Kind::Line => importer.remind(source, &[text, b"\n"].concat()),
        _ => {}
    }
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
            kind: record.detail.as_ref().map_or(&Kind::Line, |detail| &detail.kind),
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

fn conflict(batch: BatchId, ledger: &Ledger) -> Problem {
    let (number, latest) = (batch.number, ledger.latest.number);
    let detail = format!(
        "batch {number} is neither new nor a repeat: this producer's latest is {latest}. Nothing \
         was stored; go on with a higher number, and repeat a batch only with the same body"
    );
    Problem { progress: Some((latest, ledger.origin_seq)), ..Code::BatchConflict.because(detail) }
}
