//! Appends through an importer, whose checkpoint is the producer's ledger.

use std::sync::Arc;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tailspool_intake::{Destination, Imported, Importer};
use tailspool_journal::{CheckpointKey, Role, Store, StreamName, WriterOptions, now};
use tailspool_mask::Rules;

use super::ledger::{BatchId, Ledger};
use crate::client::backend::Batch;
use crate::{Appended, Error, ErrorKind, NewRecord, Result};

/// Keeps these producers apart from a server's.
const KEY_PREFIX: &[u8] = b"local:";

/// Only one importer at a time may use a key. A key takes the lock that its hash picks.
static TURNS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];

pub(super) fn append(
    store: &dyn Store,
    name: &StreamName,
    rules: Arc<Rules>,
    batch: Option<Batch<'_>>,
    records: &[NewRecord],
) -> Result<Appended> {
    // No name is stored as it came, since it might hold a secret.
    let key = batch.map(|batch| [KEY_PREFIX, &Sha256::digest(batch.producer)[..16]].concat());
    let _turn = key.as_ref().map(|key| {
        let hash = crc32fast::hash(key) ^ crc32fast::hash(name.as_str().as_bytes());
        TURNS[hash as usize % TURNS.len()].lock()
    });
    let options = WriterOptions { role: Role::Resumable, ..WriterOptions::default() };
    let destination = Destination::open(store, name, options, rules).map_err(Error::journal)?;
    let mut importer = Importer::new(destination.clone(), key.map(CheckpointKey::Producer))
        .map_err(Error::journal)?;

    let id = batch.map(|batch| BatchId::new(batch.number, records)).unwrap_or_default();
    let answer = store_once(&mut importer, id, records)?;
    // This syncs, also for a repeat, whose first attempt may have died before it did.
    destination.close().map_err(Error::journal)?;
    Ok(answer)
}

fn store_once(importer: &mut Importer, id: BatchId, records: &[NewRecord]) -> Result<Appended> {
    let answer = |importer: &Importer| {
        importer.span().map(|(first_seq, last_seq)| Appended { first_seq, last_seq })
    };
    let known = importer.place().map(|place| Ledger::decode(place).ok_or_else(unreadable_place));
    let ledger = match known.transpose()? {
        Some(ledger) if ledger.latest == id => ledger,
        Some(ledger) if ledger.latest.number >= id.number => {
            let repeated = ledger.earlier.iter().find(|(batch, _)| *batch == id);
            return repeated.map(|&(_, answer)| answer).ok_or_else(|| conflict(id, &ledger));
        }
        known => {
            let ledger = Ledger::after(known, answer(importer), id);
            importer.begin_span();
            ledger
        }
    };
    if !ledger.is_whole {
        let (done, rest) = records.split_at(records.len().min(ledger.stored));
        remind(importer, done);
        let time = now();
        let rest = Vec::from_iter(rest.iter().map(|record| imported(record, time)));
        importer
            .push(&rest, |index| ledger.encode(done.len() + index, false))
            .and_then(|()| importer.commit(ledger.encode(records.len(), true)))
            .map_err(Error::journal)?;
    }
    answer(importer).ok_or_else(unreadable_place)
}

/// So that the rest of a private key is masked when a batch goes on in the middle of one.
fn remind(importer: &mut Importer, done: &[NewRecord]) {
    let mut room = 8192usize;
    let is_recent = |record: &&NewRecord| {
        let had_room = room > 0;
        room = room.saturating_sub(record.text.len() + 1);
        had_room
    };
    let recent = done.iter().rev().take_while(is_recent).count();
    for record in &done[done.len() - recent..] {
        importer.remind(&record.source, &[&record.text[..], b"\n"].concat());
    }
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

fn conflict(id: BatchId, ledger: &Ledger) -> Error {
    let message = format!(
        "batch {} is neither new nor a repeat: this producer's latest is {}. Nothing was stored; \
         go on with a higher number, and repeat a batch only with the same records",
        id.number, ledger.latest.number
    );
    Error::new(ErrorKind::BatchConflict, message)
}

fn unreadable_place() -> Error {
    let message = "the producer's place was stored by a newer tailspool; upgrade this one";
    Error::new(ErrorKind::Unsupported, message)
}
