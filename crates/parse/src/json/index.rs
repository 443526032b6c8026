//! Checks a line in one pass and notes where its values lie, so that no lookup scans it again.

use std::ops::Range;

use super::Json;
use super::scan::{short_string_end, skip_space, string_end, value_end};

/// Bounds our recursion. What lies deeper is one value, of which only the brackets are checked.
const MAX_DEPTH: usize = 128;

/// A key or a value. The nodes of what it holds follow it.
#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    /// From the start of the value that holds it.
    pub offset: u32,
    pub len: u32,
    pub descendants: u32,
    /// Of a key, its [`key_bit`]. Of an object, those of all its keys. Every bit where that is not known.
    pub key_bits: u32,
}

/// Most look-ups are for a key that is not there, which this tells with no search.
#[inline]
pub(super) fn key_bit(key: &[u8]) -> u32 {
    let byte = |byte: Option<&u8>| byte.map_or(0, |&byte| usize::from(byte));
    1 << ((byte(key.first()) * 3 + byte(key.last()) + key.len() * 7) % 32)
}

/// Its memory serves line after line.
#[derive(Clone, Default)]
pub struct Index(Vec<Node>);

impl Index {
    /// None unless the line is one whole value.
    pub fn parse<'a>(&'a mut self, line: &'a [u8]) -> Option<Json<'a>> {
        self.clear();
        let place = self.add(line)?;
        Some(self.get(line, place))
    }

    /// Like [`Self::parse`], but keeps the lines before. Returns the line's place among them.
    pub fn add(&mut self, line: &[u8]) -> Option<Range<u32>> {
        let line = line.trim_ascii();
        u32::try_from(line.len()).ok()?;
        let first = u32::try_from(self.0.len()).ok()?;
        let end = self.value(line, 0, 0, 0)?;
        (end == line.len()).then_some(first..u32::try_from(self.0.len()).ok()?)
    }

    /// `place` is what [`Self::add`] has returned for this line.
    #[inline]
    pub fn get<'a>(&'a self, line: &'a [u8], place: Range<u32>) -> Json<'a> {
        Json::indexed(line.trim_ascii(), &self.0[place.start as usize..place.end as usize])
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        size_of_val(&*self.0)
    }

    /// Returns where the next token starts.
    fn value(&mut self, line: &[u8], parent: usize, start: usize, depth: usize) -> Option<usize> {
        let node = self.0.len();
        self.0.push(Node::default());
        let (end, key_bits) = match *line.get(start)? {
            b'{' if depth < MAX_DEPTH => self.children(line, start, b'}', depth)?,
            b'[' if depth < MAX_DEPTH => self.children(line, start, b']', depth)?,
            b'{' => (value_end(line, start)?, u32::MAX),
            b'"' => (string_end(line, start)?, 0),
            _ => (value_end(line, start)?, 0),
        };
        self.0[node] = Node::new(start - parent, end - start, self.0.len() - node - 1, key_bits);
        Some(skip_space(line, end))
    }

    /// Returns their end, and the bits of their keys.
    fn children(
        &mut self,
        line: &[u8],
        start: usize,
        close: u8,
        depth: usize,
    ) -> Option<(usize, u32)> {
        let mut all_bits = 0;
        let mut at = skip_space(line, start + 1);
        if *line.get(at)? == close {
            return Some((at + 1, all_bits));
        }
        loop {
            if close == b'}' {
                line.get(at).filter(|&&byte| byte == b'"')?;
                let short_end = short_string_end(line, at);
                let end = short_end.or_else(|| string_end(line, at))?;
                let key = &line[at + 1..end - 1];
                let is_escaped = short_end.is_none() && key.contains(&b'\\');
                let bits = if is_escaped { u32::MAX } else { key_bit(key) };
                all_bits |= bits;
                self.0.push(Node::new(at - start, end - at, 0, bits));
                at = skip_space(line, end);
                line.get(at).filter(|&&byte| byte == b':')?;
                at = skip_space(line, at + 1);
            }
            at = self.value(line, start, at, depth + 1)?;
            match *line.get(at)? {
                b',' => at = skip_space(line, at + 1),
                byte => return (byte == close).then_some((at + 1, all_bits)),
            }
        }
    }
}

impl Node {
    #[inline]
    fn new(offset: usize, len: usize, descendants: usize, key_bits: u32) -> Self {
        Self { offset: offset as u32, len: len as u32, descendants: descendants as u32, key_bits }
    }
}
