//! Appends through an importer, whose checkpoint is a producer's place: which batch, and how many
//! of its records are stored.

use std::sync::Arc;

use parking_lot::Mutex;
use tailspool_intake::{Destination, Imported, Importer};
use tailspool_journal::bytes::{Input, Put};
use tailspool_journal::{CheckpointKey, Role, Store, StreamName, WriterOptions, now};
use tailspool_mask::Rules;

use crate::client::backend::Batch;
use crate::{Appended, Error, ErrorKind, NewRecord, Result};

const VERSION: u8 = 1;
/// Keeps these producers apart from a server's, whose names are text.
const KEY_PREFIX: u8 = 0xff;
/// In place of a count: the batch is stored whole.
const ALL: u64 = u64::MAX;

/// Only one importer at a time may use a key. A key takes the lock that its hash picks.
static TURNS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];

pub(super) fn append(
    store: &dyn Store,
    name: &StreamName,
    rules: Arc<Rules>,
    batch: Option<Batch<'_>>,
    records: &[NewRecord],
) -> Result<Appended> {
    let key = batch.map(|batch| [&[KEY_PREFIX], batch.producer.as_bytes()].concat());
    let _turn = key.as_ref().map(|key| {
        let hash = crc32fast::hash(key) ^ crc32fast::hash(name.as_str().as_bytes());
        TURNS[hash as usize % TURNS.len()].lock()
    });
    let options = WriterOptions { role: Role::Resumable, ..WriterOptions::default() };
    let destination = Destination::open(store, name, options, rules).map_err(Error::journal)?;
    let mut importer = Importer::new(destination.clone(), key.map(CheckpointKey::Producer))
        .map_err(Error::journal)?;

    let number = batch.map_or(0, |batch| batch.number);
    let stored = match importer.place().map(decode).transpose()? {
        Some((latest, stored)) if latest == number => stored,
        Some((latest, _)) if latest > number => {
            let message = format!(
                "batch {number} comes after batch {latest} of its producer; number each batch \
                 higher than the last, or use a new producer's name"
            );
            return Err(Error::new(ErrorKind::StaleBatch, message));
        }
        _ => {
            importer.begin_span();
            0
        }
    };
    if stored != ALL {
        let (done, rest) = records.split_at(records.len().min(stored as usize));
        remind(&mut importer, done);
        let time = now();
        let rest = Vec::from_iter(rest.iter().map(|record| imported(record, time)));
        importer
            .push(&rest, |index| encode(number, stored + index as u64))
            .and_then(|()| importer.commit(encode(number, ALL)))
            .map_err(Error::journal)?;
    }
    // This syncs, also for a repeat, whose first attempt may have died before it did.
    destination.close().map_err(Error::journal)?;
    let (first_seq, last_seq) = importer.span().ok_or_else(unreadable_place)?;
    Ok(Appended { first_seq, last_seq })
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

fn encode(batch: u64, stored: u64) -> Vec<u8> {
    let mut place = vec![VERSION];
    place.put_varint(batch);
    place.put_varint(stored);
    place
}

fn decode(place: &[u8]) -> Result<(u64, u64)> {
    let mut input = Input(place);
    let known = input.u8().filter(|&version| version == VERSION);
    known.and_then(|_| Some((input.varint()?, input.varint()?))).ok_or_else(unreadable_place)
}

fn unreadable_place() -> Error {
    let message = "the producer's place was stored by a newer tailspool; upgrade this one";
    Error::new(ErrorKind::Unsupported, message)
}
