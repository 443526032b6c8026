//! A line of JSON, indexed in one pass and decoded only where it is asked.
//!
//! Most of an agent's line is one string that nobody needs whole, so a string is skipped at the speed
//! of a search for its end. That also lets through what a strict parser refuses and agents do write:
//! half a surrogate pair, and bytes that are not UTF-8.

use super::string::Text;

/// What lies deeper is skipped as one value.
const MAX_DEPTH: usize = 8;

#[derive(Clone, Copy)]
struct Node {
    start: u32,
    end: u32,
    /// The first node that is not within this one.
    after: u32,
}

/// Keys and values in the order of the text. Its memory serves line after line.
#[derive(Clone, Default)]
pub struct Index(Vec<Node>);

/// A value, or the absence of one, of which anything may be asked.
#[derive(Clone, Copy)]
pub struct Json<'i, 'a> {
    nodes: &'i [Node],
    line: &'a [u8],
    at: Option<usize>,
}

impl Index {
    /// None unless the line is one whole value.
    pub fn parse<'a>(&mut self, line: &'a [u8]) -> Option<Json<'_, 'a>> {
        self.0.clear();
        u32::try_from(line.len()).ok()?;
        let end = self.value(line, 0, 0)?;
        (end == line.len()).then_some(Json { nodes: &self.0, line, at: Some(0) })
    }

    /// Returns where the next token starts.
    fn value(&mut self, line: &[u8], start: usize, depth: usize) -> Option<usize> {
        let (start, place) = (skip_space(line, start), self.0.len());
        self.0.push(Node { start: start as u32, end: 0, after: 0 });
        let end = match *line.get(start)? {
            b'"' => string_end(line, start)?,
            b'{' | b'[' if depth == MAX_DEPTH => container_end(line, start)?,
            b'{' => self.members(line, start, b'}', depth)?,
            b'[' => self.members(line, start, b']', depth)?,
            _ => scalar_end(line, start)?,
        };
        (self.0[place].end, self.0[place].after) = (end as u32, self.0.len() as u32);
        Some(skip_space(line, end))
    }

    fn members(&mut self, line: &[u8], start: usize, close: u8, depth: usize) -> Option<usize> {
        let mut at = skip_space(line, start + 1);
        if *line.get(at)? == close {
            return Some(at + 1);
        }
        loop {
            if close == b'}' {
                line.get(at).filter(|&&byte| byte == b'"')?;
                let (end, after) = (string_end(line, at)?, self.0.len() as u32 + 1);
                self.0.push(Node { start: at as u32, end: end as u32, after });
                at = skip_space(line, end);
                line.get(at).filter(|&&byte| byte == b':')?;
                at += 1;
            }
            at = self.value(line, at, depth + 1)?;
            match *line.get(at)? {
                b',' => at = skip_space(line, at + 1),
                byte => return (byte == close).then_some(at + 1),
            }
        }
    }
}

#[inline]
fn skip_space(line: &[u8], mut at: usize) -> usize {
    while line.get(at).is_some_and(u8::is_ascii_whitespace) {
        at += 1;
    }
    at
}

#[inline]
fn string_end(line: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += memchr::memchr(b'"', &line[at..])?;
        let backslashes = line[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
        at += 1;
        if backslashes % 2 == 0 {
            return Some(at);
        }
    }
}

fn container_end(line: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0_usize;
    loop {
        match *line.get(at)? {
            b'"' => at = string_end(line, at)? - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

fn scalar_end(line: &[u8], start: usize) -> Option<usize> {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.');
    let end = start + line[start..].iter().take_while(is_part).count();
    matches!(&line[start..end], b"true" | b"false" | b"null" | [b'-' | b'0'..=b'9', ..])
        .then_some(end)
}

impl<'i, 'a> Json<'i, 'a> {
    #[inline]
    fn bytes(self) -> &'a [u8] {
        let node = self.at.map(|at| self.nodes[at]);
        node.map_or(&[], |node| &self.line[node.start as usize..node.end as usize])
    }

    fn children(self, opening: u8) -> impl Iterator<Item = Self> {
        let parent = self.at.filter(|_| self.bytes().first() == Some(&opening));
        let (mut next, end) = parent.map_or((0, 0), |at| (at + 1, self.nodes[at].after as usize));
        std::iter::from_fn(move || {
            let at = (next < end).then_some(next)?;
            next = self.nodes[at].after as usize;
            Some(Self { at: Some(at), ..self })
        })
    }

    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.children(b'[')
    }

    pub fn values(self) -> impl Iterator<Item = Self> {
        self.children(b'{').skip(1).step_by(2)
    }

    #[inline]
    pub fn get(self, key: &str) -> Self {
        let mut children = self.children(b'{');
        while let (Some(name), Some(value)) = (children.next(), children.next()) {
            if name.bytes().len() == key.len() + 2 && name.word() == key.as_bytes() {
                return value;
            }
        }
        Self { at: None, ..self }
    }

    /// This one, unless it is absent or null.
    pub fn or(self, other: impl FnOnce() -> Self) -> Self {
        if self.is_given() { self } else { other() }
    }

    pub fn is_given(self) -> bool {
        !matches!(self.bytes(), b"" | b"null")
    }

    pub fn is_true(self) -> bool {
        self.bytes() == b"true"
    }

    /// A string as it is written, for comparing with a name. Empty for anything else.
    #[inline]
    pub fn word(self) -> &'a [u8] {
        if let [b'"', inner @ .., b'"'] = self.bytes() { inner } else { &[] }
    }

    /// None unless it is a string with something in it.
    pub fn text(self) -> Option<Text<'a>> {
        Some(self.word()).filter(|word| !word.is_empty()).map(Text::escaped)
    }

    /// Any value, as JSON.
    pub fn source(self) -> Text<'a> {
        Text::literal(self.bytes())
    }

    pub fn number<T: std::str::FromStr>(self) -> Option<T> {
        str::from_utf8(self.bytes()).ok()?.parse().ok()
    }

    /// Zero unless it is a whole number.
    pub fn count(self) -> u64 {
        self.number().unwrap_or(0)
    }
}
