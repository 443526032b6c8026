//! Checks a line in one pass and notes where its values lie, so that no lookup scans it again.

use super::Json;
use super::scan::{skip_space, string_end, value_end};

/// Bounds our recursion. What lies deeper is one value, of which only the brackets are checked.
const MAX_DEPTH: usize = 128;

/// A key or a value. The nodes of what it holds follow it.
#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    /// From the start of the value that holds it.
    pub offset: u32,
    pub len: u32,
    pub descendants: u32,
}

/// Its memory serves line after line.
#[derive(Clone, Default)]
pub struct Index(Vec<Node>);

impl Index {
    /// None unless the line is one whole value.
    pub fn parse<'a>(&'a mut self, line: &'a [u8]) -> Option<Json<'a>> {
        let line = line.trim_ascii();
        self.0.clear();
        u32::try_from(line.len()).ok()?;
        let end = self.value(line, 0, 0, 0)?;
        (end == line.len()).then(|| Json::indexed(line, &self.0[1..]))
    }

    /// Returns where the next token starts.
    fn value(&mut self, line: &[u8], parent: usize, start: usize, depth: usize) -> Option<usize> {
        let node = self.0.len();
        self.0.push(Node::default());
        let end = match *line.get(start)? {
            b'{' if depth < MAX_DEPTH => self.children(line, start, b'}', depth)?,
            b'[' if depth < MAX_DEPTH => self.children(line, start, b']', depth)?,
            _ => value_end(line, start)?,
        };
        self.0[node] = Node::new(start - parent, end - start, self.0.len() - node - 1);
        Some(skip_space(line, end))
    }

    fn children(&mut self, line: &[u8], start: usize, close: u8, depth: usize) -> Option<usize> {
        let mut at = skip_space(line, start + 1);
        if *line.get(at)? == close {
            return Some(at + 1);
        }
        loop {
            if close == b'}' {
                line.get(at).filter(|&&byte| byte == b'"')?;
                let end = string_end(line, at)?;
                self.0.push(Node::new(at - start, end - at, 0));
                at = skip_space(line, end);
                line.get(at).filter(|&&byte| byte == b':')?;
                at = skip_space(line, at + 1);
            }
            at = self.value(line, start, at, depth + 1)?;
            match *line.get(at)? {
                b',' => at = skip_space(line, at + 1),
                byte => return (byte == close).then_some(at + 1),
            }
        }
    }
}

impl Node {
    #[inline]
    fn new(offset: usize, len: usize, descendants: usize) -> Self {
        Self { offset: offset as u32, len: len as u32, descendants: descendants as u32 }
    }
}
