//! What a stream remembers of a session: how far it was read, and what a run took of it.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use tailspool_intake::{Destination, Importer};
use tailspool_journal::bytes::{Input, Put};
use tailspool_journal::removals::sources;
use tailspool_journal::{CheckpointKey, Micros, StreamName};

use super::inventory::Session;
use crate::{Environment, Result};

const VERSION: u8 = 1;
const KEY_PREFIX: &[u8] = b"session:";
const MAX_SPANS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Cursor {
    /// Into a file's unpacked bytes, or the ordinal of the first row that may still change.
    pub offset: u64,
    /// The length and the checksum of the last few bytes before it.
    pub tail: (u8, u32),
    /// Of the lines that were kept.
    pub latest: Micros,
    /// The file was written anew, and its lines before this time had been read by then.
    pub floor: Micros,
    /// Whether the last line was kept, if there was one.
    pub is_keeping: Option<bool>,
    pub is_within_line: bool,
    /// A fork has had a prompt of its own.
    pub is_past_copy: bool,
    /// The rows from `offset` on that were read: each twice its ordinal, plus one if it was final.
    pub rows_ahead: Vec<u64>,
}

/// From one time to another, with both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span(pub Micros, pub Micros);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Checkpoint {
    pub cursor: Cursor,
    /// The latest process of a run took the lines from this time on.
    since: Micros,
    /// What those before it took.
    earlier: Vec<Span>,
    /// The run will read on.
    pub is_followed: bool,
}

impl Span {
    pub fn holds(self, time: Micros) -> bool {
        (self.0..=self.1).contains(&time)
    }
}

impl Checkpoint {
    pub fn key(session: &Session) -> Vec<u8> {
        let Session { keeper, id, source, .. } = session;
        [KEY_PREFIX, &Sha256::digest(format!("{}\0{id}\0{source}", keeper.name))[..16]].concat()
    }

    pub fn keys_in(destination: &Destination) -> Result<Vec<Vec<u8>>> {
        let keys = destination.source_keys()?.into_iter();
        Ok(keys.filter(|key| key.starts_with(KEY_PREFIX)).collect())
    }

    /// With the importer that goes on from it.
    pub fn load(destination: Arc<Destination>, key: Vec<u8>) -> Result<(Importer, Option<Self>)> {
        let name = destination.name().clone();
        let importer = Importer::new(destination, Some(CheckpointKey::Source(key)))?;
        let newer = || {
            crate::Error::Source(format!(
                "{name} has a checkpoint from a newer tailspool; upgrade this one"
            ))
        };
        let checkpoint = importer.position().map(|it| Self::decode(it).ok_or_else(newer));
        Ok((importer, checkpoint.transpose()?))
    }

    /// What a removed stream of that name remembered of the session.
    pub fn before_removal(
        environment: &Environment,
        name: &StreamName,
        session: &Session,
    ) -> Result<Option<Self>> {
        let position = environment.position_before_removal(name, &Self::key(session))?;
        Ok(position.and_then(|bytes| Self::decode(&bytes)))
    }

    /// What all removed streams remembered, by the sessions' keys.
    pub fn all_before_removal(environment: &Environment) -> Result<Vec<(Vec<u8>, Self)>> {
        let decode = |(_, stored): (StreamName, tailspool_journal::Checkpoint)| {
            Some((
                stored.key.as_source()?.to_vec(),
                Self::decode(&Importer::position_in(&stored)?)?,
            ))
        };
        Ok(sources::checkpoints(&**environment.store(), KEY_PREFIX)?
            .into_iter()
            .filter_map(decode)
            .collect())
    }

    /// What the stream's runs have recorded.
    pub fn spans(&self) -> Vec<Span> {
        let latest = Some(Span(self.since, self.cursor.latest));
        let latest = latest.filter(|span| self.since > 0 && span.0 <= span.1);
        self.earlier.iter().copied().chain(latest).collect()
    }

    /// Goes on with the latest span if that reaches so far.
    pub fn begin_span(&mut self, since: Micros) {
        if self.since == 0 || since > self.since.max(self.cursor.latest) {
            self.earlier = self.spans();
            self.since = since;
        }
        if self.earlier.len() > MAX_SPANS {
            self.earlier[0].1 = self.earlier.remove(1).1;
        }
    }

    pub fn encode_at(&self, cursor: &Cursor) -> Vec<u8> {
        let flags = [
            cursor.is_keeping.is_some(),
            cursor.is_keeping == Some(true),
            cursor.is_within_line,
            cursor.is_past_copy,
            self.is_followed,
        ];
        let flags = flags.into_iter().rev().fold(0, |bits, flag| bits << 1 | u8::from(flag));
        let mut out = vec![VERSION, flags, cursor.tail.0];
        out.put(cursor.tail.1.to_le_bytes());
        out.put_varint(cursor.offset);
        [cursor.latest, cursor.floor, self.since].into_iter().for_each(|time| out.put_signed(time));
        out.put_len(cursor.rows_ahead.len());
        cursor.rows_ahead.iter().for_each(|&row| out.put_varint(row));
        self.earlier.iter().flat_map(|span| [span.0, span.1]).for_each(|time| out.put_signed(time));
        out
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Input(bytes);
        input.u8().filter(|&version| version == VERSION)?;
        let flags = input.u8()?;
        let flag = |bit: u8| flags >> bit & 1 == 1;
        let mut cursor = Cursor {
            tail: (input.u8()?, input.u32()?),
            offset: input.varint()?,
            latest: input.signed()?,
            floor: input.signed()?,
            is_keeping: flag(0).then_some(flag(1)),
            is_within_line: flag(2),
            is_past_copy: flag(3),
            rows_ahead: Vec::new(),
        };
        let since = input.signed()?;
        for _ in 0..input.count()? {
            cursor.rows_ahead.push(input.varint()?);
        }
        let mut earlier = Vec::new();
        while !input.is_empty() {
            earlier.push(Span(input.signed()?, input.signed()?));
        }
        Some(Self { cursor, since, earlier, is_followed: flag(4) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_keeps_each_span_that_had_lines_and_is_read_back() {
        let mut checkpoint = Checkpoint { is_followed: true, ..Checkpoint::default() };
        for (since, latest) in [(10, 20), (10, 25), (30, 25), (40, 50)] {
            checkpoint.begin_span(since);
            checkpoint.cursor.latest = latest;
        }
        assert_eq!(checkpoint.spans(), [Span(10, 25), Span(40, 50)]);
        checkpoint.cursor.is_keeping = Some(false);
        checkpoint.cursor.rows_ahead = vec![7, 1 << 52];
        let bytes = checkpoint.encode_at(&checkpoint.cursor);
        assert_eq!(Checkpoint::decode(&bytes), Some(checkpoint));
    }

    #[test]
    fn the_oldest_spans_are_joined_when_there_are_too_many() {
        let mut checkpoint = Checkpoint::default();
        for nth in 1..=100 {
            checkpoint.begin_span(nth * 10);
            checkpoint.cursor.latest = nth * 10 + 1;
        }
        let spans = checkpoint.spans();
        assert_eq!((spans.len(), spans[0]), (MAX_SPANS + 1, Span(10, 361)));
    }
}
