//! One segment file, and finding blocks in it.
//!
//! There is no index: a header can be recognised from any offset, so a search halves the file, a
//! reader walks it either way, and damage costs only the blocks that it touches.

use std::io;

use memchr::memmem;

use super::head::{StreamMetadata, has_newer_magic};
use super::root::StreamDir;
use crate::block::{HEADER_LEN, MAGIC, MAX_SEQ, Seal};
use crate::bytes::{Input, Put, with_checksum};
use crate::disk::{Access, File};
use crate::error::if_present;
use crate::{Block, Header};

pub(super) const PREAMBLE_LEN: u64 = 52;
const PREAMBLE_MAGIC: [u8; 8] = *b"TSSEGM\x00\x01";
/// How much is read at a time in search of a header.
pub(super) const WINDOW: usize = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SegmentId {
    /// Rises by one. Two segments share a first sequence number when the earlier has no records.
    pub number: u64,
    pub first_seq: u64,
}

impl SegmentId {
    pub fn file_name(self) -> String {
        format!("{:010}-{:020}.seg", self.number, self.first_seq)
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (number, first_seq) = name.strip_suffix(".seg")?.split_once('-')?;
        let id = Self { number: number.parse().ok()?, first_seq: first_seq.parse().ok()? };
        let in_range = id.number < MAX_SEQ && (1..MAX_SEQ).contains(&id.first_seq);
        (in_range && id.file_name() == name).then_some(id)
    }
}

pub(super) fn preamble(metadata: &StreamMetadata) -> Vec<u8> {
    let mut out = PREAMBLE_MAGIC.to_vec();
    metadata.encode(&mut out);
    with_checksum(out)
}

/// Adds a block to `out`, for the place in a segment that `seal` names.
pub(super) fn frame(header: &Header, body: &[u8], seal: Seal, out: &mut Vec<u8>) {
    header.encode(seal, out);
    out.put(body);
}

/// A header whose checksum held. Its body may be damaged or incomplete.
#[derive(Clone, Copy, Debug)]
pub(super) struct Located {
    pub at: u64,
    pub header: Header,
}

impl Located {
    /// Where to search on if the body is bad. Its length is then no guide: a power loss can bring
    /// back the header of a block that was taken back.
    pub fn past_header(&self) -> u64 {
        self.at + HEADER_LEN as u64
    }

    pub fn end(&self) -> u64 {
        self.at + (HEADER_LEN + self.header.body_len()) as u64
    }
}

pub(super) struct Segment {
    pub id: SegmentId,
    pub file: Box<dyn File>,
    /// As of opening or the last refresh. Nothing past it is looked at.
    pub len: u64,
    salt: u64,
    window: Vec<u8>,
    window_at: u64,
}

impl StreamDir {
    /// None if the file has gone.
    pub fn segment(&self, id: SegmentId, salt: u64, access: Access) -> io::Result<Option<Segment>> {
        let Some(file) = if_present(self.dir.open(&id.file_name(), access))? else {
            return Ok(None);
        };
        let len = file.stat()?.len;
        Ok(Some(Segment { id, file, len, salt, window: Vec::new(), window_at: 0 }))
    }
}

impl Segment {
    /// Catches up with appends. False if the file has been removed or replaced.
    pub fn refresh(&mut self) -> io::Result<bool> {
        let stat = self.file.stat()?;
        self.len = stat.len;
        self.window.clear();
        Ok(stat.linked)
    }

    pub fn metadata(&mut self) -> io::Result<Option<StreamMetadata>> {
        let bytes = self.bytes_from(0, PREAMBLE_LEN as usize)?.get(..PREAMBLE_LEN as usize);
        Ok(bytes.and_then(Input::checked).and_then(|mut input| {
            (input.array()? == PREAMBLE_MAGIC).then(|| StreamMetadata::decode(&mut input))?
        }))
    }

    pub fn header_at(&mut self, at: u64) -> io::Result<Option<Located>> {
        let seal = Seal { salt: self.salt, segment: self.id.number, offset: at };
        let header = Header::decode(self.bytes_from(at, HEADER_LEN)?, seal);
        Ok(header.map(|header| Located { at, header }))
    }

    /// Whether a later format made the file, or wrote a block from `start` on, where one must begin.
    pub fn has_newer_format(&mut self, start: u64) -> io::Result<bool> {
        let preamble = self.bytes_from(0, PREAMBLE_LEN as usize)?.get(..PREAMBLE_LEN as usize);
        if preamble
            .and_then(Input::checked)
            .is_some_and(|it| has_newer_magic(it.0, &PREAMBLE_MAGIC))
        {
            return Ok(true);
        }
        let mut at = start;
        loop {
            let seal = Seal { salt: self.salt, segment: self.id.number, offset: at };
            let bytes = self.bytes_from(at, HEADER_LEN)?;
            if Header::is_newer(bytes, seal, at == start) {
                return Ok(true);
            }
            if bytes.len() < HEADER_LEN {
                return Ok(false);
            }
            at += 1 + memmem::find(&bytes[1..], &MAGIC).unwrap_or(bytes.len() - MAGIC.len()) as u64;
        }
    }

    /// The first header that starts at or after `at`.
    pub fn header_from(&mut self, at: u64) -> io::Result<Option<Located>> {
        self.header_between(at, self.len)
    }

    fn header_between(&mut self, mut at: u64, limit: u64) -> io::Result<Option<Located>> {
        while at < limit {
            if let Some(found) = self.header_at(at)? {
                return Ok(Some(found));
            }
            let rest = self.bytes_from(at + 1, HEADER_LEN)?;
            if rest.len() < HEADER_LEN {
                break;
            }
            at += 1 + memmem::find(rest, &MAGIC).unwrap_or(rest.len() - MAGIC.len()) as u64;
        }
        Ok(None)
    }

    /// The last header that starts before `limit`.
    pub fn header_before(&mut self, limit: u64) -> io::Result<Option<Located>> {
        let mut limit = limit.min(self.len);
        while limit > 0 {
            // A magic that starts before the limit may end after it.
            let end = (limit + MAGIC.len() as u64 - 1).min(self.len);
            if self.window_at >= limit || self.window_at + (self.window.len() as u64) < end {
                self.load(limit.saturating_sub(WINDOW as u64), WINDOW + HEADER_LEN)?;
            }
            let searched = self.window.len().min((end - self.window_at) as usize);
            let window = &self.window[..searched];
            // `memmem` has no vector instructions for searching backwards.
            let mut starts = memchr::memrchr_iter(MAGIC[0], window);
            let Some(found) = starts.find(|&at| window[at..].starts_with(&MAGIC)) else {
                limit = self.window_at;
                continue;
            };
            limit = self.window_at + found as u64;
            if let Some(found) = self.header_at(limit)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The last block that starts before `limit` and is whole.
    pub fn intact_before(&mut self, mut limit: u64) -> io::Result<Option<Located>> {
        while let Some(found) = self.header_before(limit)? {
            if self.body(&found)?.is_some() {
                return Ok(Some(found));
            }
            limit = found.at;
        }
        Ok(None)
    }

    /// The last header for which `reached` is false, given that it stays true once it is.
    pub fn last_short_of(
        &mut self,
        reached: impl Fn(&Header) -> bool,
    ) -> io::Result<Option<Located>> {
        let (mut low, mut high, mut last) = (0, self.len, None);
        while low < high {
            let middle = low + (high - low) / 2;
            match self.header_between(middle, high)? {
                Some(found) if !reached(&found.header) => (low, last) = (found.end(), Some(found)),
                _ => high = middle,
            }
        }
        Ok(last)
    }

    /// None if the body is incomplete or damaged.
    pub fn body(&mut self, block: &Located) -> io::Result<Option<&[u8]>> {
        if block.end() > self.len {
            return Ok(None);
        }
        let len = block.header.body_len();
        let body = self.bytes_from(block.past_header(), len)?.get(..len);
        Ok(body.filter(|body| crc32fast::hash(body) == block.header.layout.checksum))
    }

    pub fn block(&mut self, block: &Located) -> io::Result<Option<Block>> {
        Ok(self.body(block)?.map(|bytes| Block { header: block.header, bytes: bytes.to_vec() }))
    }

    /// At least `len` bytes from `at`, unless the file ends first.
    pub fn bytes_from(&mut self, at: u64, len: usize) -> io::Result<&[u8]> {
        let end = (at + len as u64).min(self.len).max(at);
        if at < self.window_at || end > self.window_at + self.window.len() as u64 {
            // Whoever reads a body wants the next header too.
            self.load(at, WINDOW.max(len + HEADER_LEN))?;
        }
        Ok(&self.window[(at - self.window_at) as usize..])
    }

    fn load(&mut self, at: u64, len: usize) -> io::Result<()> {
        self.window_at = at;
        self.window.resize(self.len.saturating_sub(at).min(len as u64) as usize, 0);
        let read = self.file.read_at(&mut self.window, at);
        self.window.truncate(*read.as_ref().unwrap_or(&0));
        read.map(drop)
    }
}
