//! A string of an agent's line, which is decoded only as far as it is wanted.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use tailspool_common::shorten;

/// Of one text in a serialized [`Reading`](super::Reading). The record has the rest.
const MAX_SERIALIZED_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq)]
pub struct Text<'a> {
    bytes: &'a [u8],
    is_escaped: bool,
}

impl<'a> Text<'a> {
    pub fn escaped(bytes: &'a [u8]) -> Self {
        Self { bytes, is_escaped: true }
    }

    pub fn literal(bytes: &'a [u8]) -> Self {
        Self { bytes, is_escaped: false }
    }

    /// Not decoded: for telling ids apart.
    pub fn as_written(self) -> &'a [u8] {
        self.bytes
    }

    /// At most `max_bytes` of it, and then `…` if there was more.
    pub fn decode(self, max_bytes: usize) -> Cow<'a, str> {
        if self.bytes.len() <= max_bytes && memchr::memchr(b'\\', self.bytes).is_none() {
            return String::from_utf8_lossy(self.bytes);
        }
        let (mut rest, mut decoded) = (self.bytes, Vec::new());
        // A little more, so that the last character that stays is whole.
        let wanted = max_bytes.saturating_add(4);
        while !rest.is_empty() && decoded.len() < wanted {
            let window = &rest[..rest.len().min(wanted - decoded.len())];
            let escape = memchr::memchr(b'\\', window).filter(|_| self.is_escaped);
            let plain = escape.unwrap_or(window.len());
            decoded.extend_from_slice(&rest[..plain]);
            rest = &rest[plain..];
            if escape.is_some() {
                let (character, len) = unescape(rest);
                decoded.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                rest = rest.get(len..).unwrap_or_default();
            }
        }
        let mut text = String::from_utf8_lossy(&decoded).into_owned();
        shorten(&mut text, max_bytes);
        text.into()
    }
}

/// The character of the escape that `bytes` starts with, and the escape's length.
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
