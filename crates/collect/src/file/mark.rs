//! How far one file has been read, and how to know that file again. A log's checkpoint is the marks
//! of its files, oldest first; `docs/internals/format.md` specifies it.
//!
//! A mark holds offsets and short hashes, and never the file's text, which is not masked yet.

use std::io;

use sha2::{Digest, Sha256};
use tailspool_journal::{Micros, now};

use super::content::{Content, FileId};

/// How much of a file's start, and of what lies before its cursor, is hashed.
pub(super) const PRINT_LEN: usize = 1024;
/// Beyond this many, a log does without the marks that it can.
pub(super) const MANY_MARKS: usize = 200;
const OPENING_LEN: usize = 64;
const VERSION: u8 = 1;
const MARK_LEN: usize = 61;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Bookmark {
    pub id: FileId,
    pub head_len: u16,
    pub head: u32,
    /// Of the first line alone, to know a copy that is shorter than the head.
    pub opening: u32,
    pub tail: u32,
    /// When we last saw more of it.
    pub read_at: Micros,
    pub cursor: Cursor,
    /// Of a gzipped file that has been read to its end: the low bits of its size on disk.
    pub packed_size: u32,
    /// It had been replaced and was read to its end, so nothing is lost when it goes.
    pub settled: bool,
    /// Something that followed it is lost, and the gap has not been stored yet.
    pub loss_follows: bool,
    /// It was there before the log was first read, and was not asked for.
    pub skipped: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Cursor {
    /// All before it is stored, but for what is `held`.
    pub offset: u64,
    /// For stdout and stderr: how far back the fragments of a line begin that has not ended.
    pub held: [u32; 2],
    pub open: Open,
    /// A bit for each lane whose last stored record is partial.
    pub unended: u8,
    /// A bit for each of those whose ending the masker holds back, as it could become a secret.
    pub waiting: u8,
}

/// What the offset is in the middle of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Open {
    #[default]
    Nothing,
    Text,
    /// A Docker entry that lacked only its newline.
    Newline,
    Cri {
        lane: u8,
        is_last: bool,
    },
}

pub(super) fn print(bytes: &[u8]) -> u32 {
    let hash = Sha256::digest(bytes);
    u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]])
}

/// The bytes that a mark at `offset` hashes. None if the file is shorter.
pub(super) fn tail_at(content: &mut Content, offset: u64) -> io::Result<Option<Vec<u8>>> {
    let len = offset.min(PRINT_LEN as u64);
    let tail = content.bytes(offset - len, len as usize)?;
    Ok((tail.len() as u64 == len).then_some(tail))
}

fn opening(head: &[u8]) -> u32 {
    let start = &head[..head.len().min(OPENING_LEN)];
    print(start.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default())
}

impl Bookmark {
    /// At the start of a file that begins with `head`.
    pub fn new(id: FileId, head: &[u8]) -> Self {
        let mut mark = Self { id, tail: print(&[]), ..Self::default() };
        mark.set_head(head);
        mark
    }

    pub fn set_head(&mut self, head: &[u8]) {
        if head.len() != usize::from(self.head_len) {
            self.read_at = now();
        }
        (self.head_len, self.head, self.opening) = (head.len() as u16, print(head), opening(head));
    }

    pub fn starts(&self, head: &[u8]) -> bool {
        head.get(..self.head_len.into()).is_some_and(|head| print(head) == self.head)
    }

    /// Whether `head` can be that of an earlier, shorter state of the file.
    pub fn could_have_started(&self, head: &[u8]) -> bool {
        self.starts(head) || head.len() < self.head_len.into() && opening(head) == self.opening
    }

    /// Whether the content holds what has been read.
    pub fn fits(&self, head: &[u8], content: &mut Content) -> io::Result<bool> {
        Ok(self.starts(head)
            && tail_at(content, self.cursor.offset)?.is_some_and(|tail| print(&tail) == self.tail))
    }

    fn is_unread(&self) -> bool {
        self.cursor == Cursor::default() && self.packed_size == 0 && !self.loss_follows
    }

    pub fn move_to_end(&mut self, content: &mut Content) -> io::Result<()> {
        let offset = content.len()?;
        self.tail = print(&tail_at(content, offset)?.unwrap_or_default());
        self.cursor = Cursor { offset, ..Cursor::default() };
        Ok(())
    }
}

/// Files dated before the `horizon` are done with, and have no marks. No marks give no bytes, which
/// clear the checkpoint.
pub(super) fn encode(horizon: u32, marks: impl Iterator<Item = Bookmark>) -> Vec<u8> {
    let mut out = Vec::new();
    for mark in marks {
        if out.is_empty() {
            out.push(VERSION);
            out.extend(horizon.to_le_bytes());
        }
        // Without its mark, an unread file is found again as a new one.
        if out.len() > MANY_MARKS * MARK_LEN && mark.is_unread() {
            continue;
        }
        let Cursor { offset, held, open, unended, waiting } = mark.cursor;
        for number in [mark.id.inode, mark.id.born, offset, mark.read_at.cast_unsigned()] {
            out.extend(number.to_le_bytes());
        }
        for number in [mark.head, mark.opening, mark.tail, held[0], held[1], mark.packed_size] {
            out.extend(number.to_le_bytes());
        }
        out.extend(mark.head_len.to_le_bytes());
        out.push(match open {
            Open::Nothing => 0,
            Open::Text => 1,
            Open::Newline => 2,
            Open::Cri { lane, is_last } => 4 | lane << 1 | u8::from(is_last),
        });
        out.push(unended | waiting << 4);
        let flags = [mark.settled, mark.loss_follows, mark.skipped].map(u8::from);
        out.push(flags[0] | flags[1] << 1 | flags[2] << 2);
    }
    out
}

/// None if it is of another version.
pub(super) fn decode(bytes: &[u8]) -> Option<(u32, Vec<Bookmark>)> {
    let Some((&version, rest)) = bytes.split_first() else { return Some((0, Vec::new())) };
    let (horizon, marks) = rest.split_first_chunk()?;
    let (marks, rest) = marks.as_chunks::<MARK_LEN>();
    if version != VERSION || !rest.is_empty() {
        return None;
    }
    Some((u32::from_le_bytes(*horizon), marks.iter().map(decode_one).collect::<Option<_>>()?))
}

fn decode_one(bytes: &[u8; MARK_LEN]) -> Option<Bookmark> {
    let long = |at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
    let short = |at: usize| u32::from_le_bytes(bytes[32..].as_chunks().0[at]);
    let [.., len_low, len_high, open, lanes, flags] = *bytes;
    let open = match open {
        0 => Open::Nothing,
        1 => Open::Text,
        2 => Open::Newline,
        4..8 => Open::Cri { lane: open >> 1 & 1, is_last: open & 1 != 0 },
        _ => return None,
    };
    let (unended, waiting) = (lanes & 7, lanes >> 4 & 7);
    let cursor = Cursor { offset: long(2), held: [short(3), short(4)], open, unended, waiting };
    let is_sane = cursor.offset <= i64::MAX as u64
        && cursor.held.iter().all(|&back| back < 1 << 24 && u64::from(back) <= cursor.offset);
    is_sane.then_some(Bookmark {
        id: FileId { inode: long(0), born: long(1) },
        head_len: u16::from_le_bytes([len_low, len_high]),
        head: short(0),
        opening: short(1),
        tail: short(2),
        read_at: long(3).cast_signed(),
        cursor,
        packed_size: short(5),
        settled: flags & 1 != 0,
        loss_follows: flags & 2 != 0,
        skipped: flags & 4 != 0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_come_back_and_other_versions_are_refused() {
        let plain = Bookmark::new(FileId { inode: 7, born: 9 }, b"first\nsecond\n");
        let open = Open::Cri { lane: 1, is_last: false };
        let cursor = Cursor { offset: 1 << 40, held: [3, 70_000], open, unended: 6, waiting: 4 };
        let marks = [plain, Bookmark { cursor, packed_size: 5, loss_follows: true, ..plain }];
        let mut bytes = encode(20260304, marks.into_iter());
        assert_eq!(decode(&bytes).unwrap(), (20260304, marks.into()));
        assert_eq!(decode(&bytes[..bytes.len() - 1]), None);
        bytes[0] += 1;
        assert_eq!(decode(&bytes), None);
    }
}
