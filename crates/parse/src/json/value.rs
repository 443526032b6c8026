//! A value, or the absence of one, of which anything may be asked.

use std::borrow::Cow;
use std::ops::{self, Range};

use serde_json::value::RawValue;

use super::Text;
use super::index::{Node, key_bit};
use super::scan::value_end;

/// Over bytes or over a `str`. Without an [`Index`](super::Index) it takes no memory, and scans its
/// text for each question.
pub struct Json<'a, T: ?Sized = [u8]> {
    /// Empty if the value is absent.
    text: &'a T,
    /// Its own and those of what it holds, or none.
    nodes: &'a [Node],
}

impl<T: ?Sized> Clone for Json<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Json<'_, T> {}

impl<'a> Json<'a> {
    pub(super) fn indexed(text: &'a [u8], nodes: &'a [Node]) -> Self {
        Self { text, nodes }
    }

    /// Where it stands in the text that it was read from.
    pub fn range_in(self, whole: &[u8]) -> Range<usize> {
        let start = self.text.as_ptr().addr() - whole.as_ptr().addr();
        start..start + self.text.len()
    }
}

impl<'a> Json<'a, str> {
    /// None unless it is valid by the letter, as it must be for text that we alter and pass on.
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok().map(|raw: &RawValue| Self::unchecked(raw.get()))
    }
}

impl<'a, T: ?Sized + AsRef<[u8]> + ops::Index<Range<usize>, Output = T>> Json<'a, T> {
    /// The value that `text` starts with. Of one that breaks off, the members before that are found.
    pub fn unchecked(text: &'a T) -> Self {
        Self { text, nodes: &[] }
    }

    /// As it is written.
    pub fn raw(self) -> &'a T {
        self.text
    }

    #[inline]
    fn bytes(self) -> &'a [u8] {
        self.text.as_ref()
    }

    fn absent(self) -> Self {
        Self::unchecked(&self.text[0..0])
    }

    /// Of an object, its keys and values in turn.
    #[inline]
    fn children(self, opening: u8) -> impl Iterator<Item = Self> {
        let parent = if self.bytes().first() == Some(&opening) { self } else { self.absent() };
        let mut nodes = parent.nodes.get(1..).unwrap_or_default();
        let is_indexed = !nodes.is_empty();
        let mut end = 1;
        std::iter::from_fn(move || {
            if !is_indexed {
                let is_separator = |byte: &u8| byte.is_ascii_whitespace() || b",:".contains(byte);
                let rest = parent.bytes().get(end..)?;
                let start = end + rest.iter().position(|byte| !is_separator(byte))?;
                end = value_end(parent.bytes(), start)?;
                return Some(Self::unchecked(&parent.text[start..end]));
            }
            let descendants = nodes.first()?.descendants as usize;
            Some(parent.child(nodes.split_off(..=descendants)?))
        })
    }

    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.children(b'[')
    }

    /// Keys with their values. The value that the text breaks off in is absent.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children(b'{');
        std::iter::from_fn(move || {
            Some((children.next()?, children.next().unwrap_or(self.absent())))
        })
    }

    /// An object's members, or an array's elements with absent keys.
    pub fn entries(self) -> impl Iterator<Item = (Self, Self)> {
        self.members().chain(self.elements().map(move |element| (self.absent(), element)))
    }

    /// Of equal keys the last counts, however each is escaped, as for every other reader.
    #[inline(always)]
    pub fn get(self, key: &str) -> Self {
        let bit = key_bit(key.as_bytes());
        match self.nodes {
            [own, ..] if own.key_bits & bit == 0 => self.absent(),
            [_, _, ..] => self.look_up(key, bit),
            _ => self.scan_for(key),
        }
    }

    #[inline(never)]
    fn look_up(self, key: &str, bit: u32) -> Self {
        let (mut nodes, mut found) = (&self.nodes[1..], self.absent());
        while let [name, value, ..] = nodes {
            let (member, later) = nodes.split_at(2 + value.descendants as usize);
            if name.key_bits & bit != 0 && self.child(&member[..1]).spells(key) {
                found = self.child(&member[1..]);
            }
            nodes = later;
        }
        found
    }

    #[inline(never)]
    fn scan_for(self, key: &str) -> Self {
        if !self.is_object() {
            return self.absent();
        }
        let named = self.members().filter(|(name, _)| name.spells(key));
        named.last().map_or(self.absent(), |(_, value)| value)
    }

    /// The one whose own node is the first of `nodes`.
    #[inline]
    fn child(self, nodes: &'a [Node]) -> Self {
        let start = nodes[0].offset as usize;
        Self { text: &self.text[start..start + nodes[0].len as usize], nodes }
    }

    #[inline]
    fn spells(self, key: &str) -> bool {
        match self.word() {
            word if word.len() <= key.len() => word == key.as_bytes(),
            [first, ..] if *first != b'\\' && Some(first) != key.as_bytes().first() => false,
            word => word.contains(&b'\\') && self.string() == key,
        }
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

    pub fn is_string(self) -> bool {
        self.bytes().starts_with(b"\"")
    }

    pub fn is_array(self) -> bool {
        self.bytes().starts_with(b"[")
    }

    pub fn is_object(self) -> bool {
        self.bytes().starts_with(b"{")
    }

    /// A string as it is written, for comparing with a name. Empty for anything else.
    #[inline]
    pub fn word(self) -> &'a [u8] {
        if let [b'"', inner @ .., b'"'] = self.bytes() { inner } else { &[] }
    }

    /// A string, decoded whole. Empty for anything else.
    pub fn string(self) -> Cow<'a, str> {
        Text::escaped(self.word()).decode(usize::MAX)
    }

    /// None unless it is a string with something in it.
    pub fn text(self) -> Option<Text<'a>> {
        Some(self.word()).filter(|word| !word.is_empty()).map(Text::escaped)
    }

    /// Any value, as JSON.
    pub fn source(self) -> Text<'a> {
        Text::literal(self.bytes())
    }

    pub fn number<N: std::str::FromStr>(self) -> Option<N> {
        str::from_utf8(self.bytes()).ok()?.parse().ok()
    }

    /// Zero unless it is a whole number. Some writers give one as `100.0`.
    pub fn count(self) -> u64 {
        let whole = || self.number().filter(|float: &f64| float.fract() == 0.0 && *float < 1e15);
        self.number().or_else(|| whole().map(|float| float as u64)).unwrap_or(0)
    }
}
