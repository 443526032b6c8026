//! What an importer stores as its checkpoint: the caller's place, and what it needs itself to go on
//! in the middle of a line or a batch. `docs/format.md` specifies the bytes.

use tailspool_journal::bytes::{Input, Put};
use tailspool_journal::{Checkpoint, Level};
use tailspool_parse::classify::Class;

const VERSION: u8 = 1;

/// Names a record, whose sequence number is not known until its block is appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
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
    pub mark: Mark,
    pub class: Class,
}

/// How much is stored of a record that spans blocks, and a checksum to know it by.
#[derive(Clone, Copy, Debug)]
pub(super) struct Begun {
    pub len: usize,
    pub checksum: u32,
}

impl PartialEq for Unfinished {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.mark) == (&other.name, other.mark)
    }
}

#[derive(Debug, Default)]
pub(super) struct Progress {
    pub place: Vec<u8>,
    pub begun: Option<Begun>,
    pub first: Option<Mark>,
    pub last: Option<Mark>,
    /// Oldest first.
    pub unfinished: Vec<Unfinished>,
}

impl Progress {
    pub fn marks(&mut self) -> impl Iterator<Item = &mut Mark> {
        let lines = self.unfinished.iter_mut().map(|line| &mut line.mark);
        self.first.iter_mut().chain(&mut self.last).chain(lines)
    }

    /// For the block that is being filled, once none is behind. No place at all clears the key.
    pub fn encode(&self) -> Vec<u8> {
        if self.place.is_empty() && self.begun.is_none() {
            return Vec::new();
        }
        let number = |mark| match mark {
            None | Some(Mark::Behind(_)) => 0,
            Some(Mark::Stored(seq)) => seq << 1 | 1,
            Some(Mark::Here(index)) => (index as u64 + 1) << 1,
        };
        let mut out = vec![VERSION];
        out.put_counted(&self.place);
        out.put_len(self.begun.map_or(0, |begun| begun.len));
        if let Some(begun) = self.begun {
            out.put(begun.checksum.to_le_bytes());
        }
        out.put_varint(number(self.first));
        out.put_varint(number(self.last));
        for line in &self.unfinished {
            out.put_counted(&line.name);
            out.put_varint(number(Some(line.mark)));
            out.put([Level::code(line.class.level), line.class.content.into()]);
        }
        out
    }

    pub fn decode(checkpoint: &Checkpoint) -> Option<Self> {
        let (mut input, base) = (Input(&checkpoint.value), checkpoint.block_seq?);
        let mark = |number: u64| match number {
            0 => None,
            _ if number & 1 == 1 => Some(Mark::Stored(number >> 1)),
            _ => Some(Mark::Stored(base.saturating_add((number >> 1) - 1))),
        };
        input.u8().filter(|&version| version == VERSION)?;
        let place = input.counted()?.to_vec();
        let begun = match input.count()? {
            0 => None,
            len => Some(Begun { len, checksum: input.u32()? }),
        };
        let (first, last) = (mark(input.varint()?), mark(input.varint()?));
        let mut unfinished = Vec::new();
        while !input.is_empty() {
            let (name, mark) = (input.counted()?.to_vec(), mark(input.varint()?)?);
            let class = Class { level: Level::from_code(input.u8()?), content: input.u8()? != 0 };
            unfinished.push(Unfinished { name, mark, class });
        }
        Some(Self { place, begun, first, last, unfinished })
    }
}
