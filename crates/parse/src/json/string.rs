//! A string, which is decoded only as far as it is wanted. Half a surrogate pair, as JavaScript
//! leaves when it cuts a string, becomes U+FFFD.

use std::borrow::Cow;
use std::string::FromUtf8Error;

use serde::{Serialize, Serializer};
use tailspool_common::shorten;

/// Of one text in a serialized [`Reading`](crate::agents::Reading). The record has the rest.
const MAX_SERIALIZED_BYTES: usize = 4096;
pub(super) const PIECE_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Text<'a> {
    bytes: Cow<'a, [u8]>,
    is_escaped: bool,
}

impl<'a> Text<'a> {
    pub(super) fn escaped(bytes: &'a [u8]) -> Self {
        Self { bytes: bytes.into(), is_escaped: true }
    }

    pub(super) fn literal(bytes: &'a [u8]) -> Self {
        Self { bytes: bytes.into(), is_escaped: false }
    }

    /// Not decoded: for telling ids apart.
    pub fn as_written(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn into_owned(self) -> Text<'static> {
        Text { bytes: self.bytes.into_owned().into(), is_escaped: self.is_escaped }
    }

    /// At most `max_bytes` of it, and then `…` if there was more.
    pub fn decode(&self, max_bytes: usize) -> Cow<'a, str> {
        if let Cow::Borrowed(bytes) = self.bytes
            && bytes.len() <= max_bytes
            && !bytes.contains(&b'\\')
            && let Ok(text) = str::from_utf8(bytes)
        {
            return text.into();
        }
        // A little more, so that the last character that stays is whole.
        let decoded = self.decode_from(&mut 0, max_bytes.saturating_add(4));
        let lossy = |error: FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into_owned();
        let mut text = String::from_utf8(decoded).unwrap_or_else(lossy);
        shorten(&mut text, max_bytes);
        text.into()
    }

    /// All of it, in pieces of bounded size. A character may lie in two.
    pub fn pieces(self) -> impl Iterator<Item = Vec<u8>> {
        let mut at = 0;
        std::iter::from_fn(move || {
            (at < self.bytes.len()).then(|| self.decode_from(&mut at, PIECE_BYTES))
        })
    }

    /// Decodes about `wanted` bytes, and moves `at` past them.
    fn decode_from(&self, at: &mut usize, wanted: usize) -> Vec<u8> {
        let mut decoded = Vec::with_capacity(wanted.min(self.bytes.len() - *at));
        while *at < self.bytes.len() && decoded.len() < wanted {
            let rest = &self.bytes[*at..];
            let window = &rest[..rest.len().min(wanted - decoded.len())];
            let escape = memchr::memchr(b'\\', window).filter(|_| self.is_escaped);
            let (plain, rest) = rest.split_at(escape.unwrap_or(window.len()));
            decoded.extend_from_slice(plain);
            *at += plain.len();
            if escape.is_some() {
                let (character, len) = unescape(rest);
                push_character(&mut decoded, character);
                *at += len;
            }
        }
        decoded
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self { bytes: text.into_bytes().into(), is_escaped: false }
    }
}

/// Any text with JSON's escapes decoded, wherever they stand. Another backslash stays.
pub fn unescaped(text: &[u8]) -> Cow<'_, [u8]> {
    let mut decoded = Vec::new();
    let mut start = 0;
    for at in memchr::memchr_iter(b'\\', text) {
        if at < start {
            continue;
        }
        decoded.reserve(text.len() - start);
        decoded.extend_from_slice(&text[start..at]);
        let (character, len) = unescape(&text[at..]);
        push_character(&mut decoded, character);
        start = at + len;
    }
    if start == 0 {
        return text.into();
    }
    decoded.extend_from_slice(&text[start..]);
    decoded.into()
}

#[inline]
fn push_character(bytes: &mut Vec<u8>, character: char) {
    match u8::try_from(character) {
        Ok(byte @ ..0x80) => bytes.push(byte),
        _ => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
    }
}

pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// What `text` adds to a JSON string.
pub fn escaped_len(text: &str) -> usize {
    let len = |byte| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => 2,
        ..0x20 => 6,
        _ => 1,
    };
    text.bytes().map(len).sum()
}

/// The character of the escape that `bytes` starts with, and the escape's length.
#[inline]
fn unescape(bytes: &[u8]) -> (char, usize) {
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    if let Some(first) = unit(0) {
        let decoded = char::decode_utf16([first].into_iter().chain(unit(6))).next();
        let character = decoded.and_then(Result::ok).unwrap_or(char::REPLACEMENT_CHARACTER);
        return (character, 6 * character.len_utf16());
    }
    match bytes.get(1) {
        Some(b'n') => ('\n', 2),
        Some(b't') => ('\t', 2),
        Some(b'r') => ('\r', 2),
        Some(b'b') => ('\x08', 2),
        Some(b'f') => ('\x0c', 2),
        Some(&byte @ (b'"' | b'\\' | b'/')) => (byte.into(), 2),
        _ => ('\\', 1),
    }
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.decode(MAX_SERIALIZED_BYTES))
    }
}
