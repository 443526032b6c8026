//! Appends to a store in a directory: the producer's key, the batch's checksum, and the answer.

use sha2::{Digest, Sha256};
use tailspool_intake::{BatchAppender, BatchId, BatchWriter, Destination, Imported};
use tailspool_journal::{CheckpointKey, Kind, Role, Store, WriterOptions, now};
use tailspool_mask::Rules;
use tailspool_parse::content::PLAIN_LOGS_LABEL;
use tailspool_query::{Error, JsonRecord, Result};

use crate::AppendRequest;

/// Keeps these producers apart from a server's.
const KEY_PREFIX: &[u8] = b"local:";

pub(super) fn append(store: &dyn Store, request: AppendRequest<'_>) -> Result<(u64, u64)> {
    let AppendRequest { name, rules, batch, records } = request;
    // No name is stored as it came, since it might hold a secret.
    let key = batch.map(|batch| [KEY_PREFIX, &Sha256::digest(batch.producer)[..16]].concat());
    // The stream's own label says which of these lines are content.
    let mut labels = store.info(name).map(|info| info.labels).unwrap_or_default();
    labels.retain(|key, _| key == PLAIN_LOGS_LABEL);
    let options = WriterOptions { role: Role::Resumable, labels, ..WriterOptions::default() };
    let destination = Destination::open(store, name, options, rules)?;
    let id = batch.map(|batch| BatchId { number: batch.number, checksum: checksum(records) });
    let time = now();
    let records = Vec::from_iter(records.iter().map(|record| imported(record, time)));
    let write = |writer: &mut BatchWriter<'_>| writer.push(&records).map(drop);
    let mut appender = BatchAppender::new(destination);
    let outcome = appender.append(store, key.map(CheckpointKey::Producer), id, write)?;
    // This syncs, also for a repeat, whose first attempt may have died before it did.
    appender.destination().close()?;
    let newer = "the producer's checkpoint was stored by a newer tailspool; upgrade this one";
    let span = outcome.map_err(|conflict| Error::BatchConflict(conflict.explain("records")))?;
    span.ok_or_else(|| Error::Unsupported(newer.into()))
}

/// It is stored, so it leaves out the secrets that it could be used to guess, by rules that are the
/// same in every process. It leaves out times, which a repeat may take anew.
fn checksum(records: &[&JsonRecord<'_>]) -> u32 {
    let (rules, mut hasher) = (Rules::builtin(), crc32fast::Hasher::new());
    let mut add = |bytes: &[u8]| {
        hasher.update(&(bytes.len() as u64).to_le_bytes());
        hasher.update(bytes);
    };
    for record in records {
        if let Kind::Event { reason } = record.kind() {
            add(reason.as_bytes());
        }
        add(record.source.as_deref().unwrap_or_default().as_bytes());
        add(&rules.mask(&record.text));
        for (key, value) in record.fields() {
            add(key.as_bytes());
            add(rules.mask_field(key, value).as_bytes());
        }
    }
    hasher.finalize()
}

fn imported<'a>(record: &'a JsonRecord<'_>, now: i64) -> Imported<'a> {
    let source = record.source.as_deref().unwrap_or_default();
    Imported {
        kind: record.kind(),
        level: record.level,
        content: record.content,
        fields: record.fields(),
        ..Imported::line(record.time.unwrap_or(now), source, &record.text)
    }
}
