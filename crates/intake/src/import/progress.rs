//! What an importer stores as its checkpoint: the caller's position, and what it needs itself to go
//! on in the middle of a line or a batch. `docs/internals/format.md` specifies the bytes.

use tailspool_journal::bytes::{Input, Put};
use tailspool_journal::{Checkpoint, Level};
use tailspool_parse::classify::Class;

const VERSION: u8 = 1;

/// Names a record, whose sequence number is not known until its block is appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RecordRef {
    /// An index into the block that is being filled.
    Here(usize),
    /// An index into the block that is being written.
    Behind(usize),
    Stored(u64),
}

/// The last part so far of a line that goes on.
#[derive(Clone, Debug)]
pub(super) struct Unfinished {
    pub name: Vec<u8>,
    pub record_ref: RecordRef,
    pub class: Class,
}

/// How much is stored of a record that spans blocks, and a checksum to know it by.
#[derive(Clone, Copy, Debug)]
pub(super) struct PartialRecord {
    pub len: usize,
    pub checksum: u32,
}

impl PartialEq for Unfinished {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.record_ref) == (&other.name, other.record_ref)
    }
}

#[derive(Debug, Default)]
pub(super) struct Progress {
    pub position: Vec<u8>,
    pub begun: Option<PartialRecord>,
    pub first: Option<RecordRef>,
    pub last: Option<RecordRef>,
    /// Oldest first.
    pub unfinished: Vec<Unfinished>,
}

impl Progress {
    pub fn record_refs(&mut self) -> impl Iterator<Item = &mut RecordRef> {
        let lines = self.unfinished.iter_mut().map(|line| &mut line.record_ref);
        self.first.iter_mut().chain(&mut self.last).chain(lines)
    }

    /// For the block that is being filled, once none is behind. No position at all clears the key.
    pub fn encode(&self) -> Vec<u8> {
        if self.position.is_empty() && self.begun.is_none() {
            return Vec::new();
        }
        let number = |record_ref| match record_ref {
            None | Some(RecordRef::Behind(_)) => 0,
            Some(RecordRef::Stored(seq)) => seq << 1 | 1,
            Some(RecordRef::Here(index)) => (index as u64 + 1) << 1,
        };
        let mut out = vec![VERSION];
        out.put_counted(&self.position);
        out.put_len(self.begun.map_or(0, |begun| begun.len));
        if let Some(begun) = self.begun {
            out.put(begun.checksum.to_le_bytes());
        }
        out.put_varint(number(self.first));
        out.put_varint(number(self.last));
        for line in &self.unfinished {
            out.put_counted(&line.name);
            out.put_varint(number(Some(line.record_ref)));
            out.put([Level::code(line.class.level), line.class.content.into()]);
        }
        out
    }

    pub fn decode(checkpoint: &Checkpoint) -> Option<Self> {
        let (mut input, base) = (Input(&checkpoint.value), checkpoint.block_seq?);
        let record_ref = |number: u64| match number {
            0 => None,
            _ if number & 1 == 1 => Some(RecordRef::Stored(number >> 1)),
            _ => Some(RecordRef::Stored(base.saturating_add((number >> 1) - 1))),
        };
        input.u8().filter(|&version| version == VERSION)?;
        let position = input.counted()?.to_vec();
        let begun = match input.count()? {
            0 => None,
            len => Some(PartialRecord { len, checksum: input.u32()? }),
        };
        let (first, last) = (record_ref(input.varint()?), record_ref(input.varint()?));
        let mut unfinished = Vec::new();
        while !input.is_empty() {
            let (name, record_ref) = (input.counted()?.to_vec(), record_ref(input.varint()?)?);
            let class = Class { level: Level::from_code(input.u8()?), content: input.u8()? != 0 };
            unfinished.push(Unfinished { name, record_ref, class });
        }
        Some(Self { position, begun, first, last, unfinished })
    }
}
