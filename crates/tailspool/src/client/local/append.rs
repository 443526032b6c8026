//! Appends to a store in a directory: the producer's key, the batch's checksum, and the answer.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use tailspool_intake::{BatchAppender, BatchId, BatchWriter, Destination, Imported};
use tailspool_journal::{CheckpointKey, Kind, Role, Store, StreamName, WriterOptions, now};
use tailspool_mask::Rules;

use crate::client::Batch;
use crate::{Appended, Error, ErrorKind, NewRecord, Result};

/// Keeps these producers apart from a server's.
const KEY_PREFIX: &[u8] = b"local:";

pub(super) fn append(
    store: &dyn Store,
    name: &StreamName,
    rules: Arc<Rules>,
    batch: Option<Batch<'_>>,
    records: &[NewRecord],
) -> Result<Appended> {
    // No name is stored as it came, since it might hold a secret.
    let key = batch.map(|batch| [KEY_PREFIX, &Sha256::digest(batch.producer)[..16]].concat());
    let options = WriterOptions { role: Role::Resumable, ..WriterOptions::default() };
    let destination = Destination::open(store, name, options, rules).map_err(Error::journal)?;
    let id = batch.map(|batch| BatchId { number: batch.number, checksum: checksum(records) });
    let time = now();
    let records = Vec::from_iter(records.iter().map(|record| imported(record, time)));
    let write = |writer: &mut BatchWriter<'_>| writer.push(&records).map(drop);
    let mut appender = BatchAppender::new(destination);
    let outcome = appender
        .append(store, key.map(CheckpointKey::Producer), id, write)
        .map_err(Error::journal)?;
    // This syncs, also for a repeat, whose first attempt may have died before it did.
    appender.destination().close().map_err(Error::journal)?;
    match outcome {
        Ok(Some((first_seq, last_seq))) => Ok(Appended { first_seq, last_seq }),
        Ok(None) => {
            let message = "the producer's place was stored by a newer tailspool; upgrade this one";
            Err(Error::new(ErrorKind::Unsupported, message))
        }
        Err(conflict) => Err(Error::new(ErrorKind::BatchConflict, conflict.explain("records"))),
    }
}

/// It is stored, so it leaves out the secrets that it could be used to guess, by rules that are the
/// same in every process. It leaves out times, which a repeat may take anew.
fn checksum(records: &[NewRecord]) -> u32 {
    let (rules, mut hasher) = (Rules::builtin(), crc32fast::Hasher::new());
    let mut add = |bytes: &[u8]| {
        hasher.update(&(bytes.len() as u64).to_le_bytes());
        hasher.update(bytes);
    };
    for record in records {
        if let Kind::Event { reason } = &record.kind {
            add(reason.as_bytes());
        }
        add(record.source.as_bytes());
        add(&rules.mask(&record.text));
        for (key, value) in &record.fields {
            add(key.as_bytes());
            add(rules.mask_field(key, value).as_bytes());
        }
    }
    hasher.finalize()
}

fn imported(record: &NewRecord, now: i64) -> Imported<'_> {
    Imported {
        kind: &record.kind,
        level: record.level.map(|level| level.stored()),
        content: record.content,
        fields: &record.fields,
        ..Imported::line(record.time.unwrap_or(now), &record.source, &record.text)
    }
}
