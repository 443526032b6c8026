//! What a probe sees of the stream: a window that may not have arrived in full.
//!
//! Reading a byte that has not arrived gives [`Incomplete`], and the probe is run again from its
//! start when there is more. Past the window and past the end of input every byte reads as a
//! newline, so every loop that stops at the end of a line is bounded.

use std::cell::Cell;

use crate::marker;

/// How far a probe may read past its start.
pub const WINDOW: usize = 512;
/// How far a probe may read before its start.
pub const LOOKBEHIND: usize = 256;

/// The answer depends on input that has not arrived.
pub struct Incomplete;
pub type Scan<T> = Result<T, Incomplete>;

/// What follows the bytes that a probe is given.
#[derive(Clone, Copy, PartialEq)]
pub enum Beyond {
    More,
    End,
    /// It reads as input that has not arrived, and never will.
    Marker,
}

pub struct Text<'a> {
    bytes: &'a [u8],
    start: usize,
    /// The first byte that may be looked back at.
    first: usize,
    beyond: Beyond,
    hold: Cell<usize>,
}

/// A quotation mark, and how many times it was escaped: `"` is 0 deep, `\"` 1 and `\\\"` 2.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quote {
    pub mark: u8,
    pub depth: u8,
}

impl Quote {
    pub fn width(self) -> usize {
        1 << self.depth
    }
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a [u8], start: usize, beyond: Beyond) -> Self {
        let bytes = &bytes[..bytes.len().min(start + WINDOW)];
        let first = start.saturating_sub(LOOKBEHIND);
        Text { bytes, start, first, beyond, hold: Cell::new(usize::MAX) }
    }

    /// Hides the text before `first`.
    pub fn since(self, first: usize) -> Self {
        Text { first: self.first.max(first), ..self }
    }

    /// Answers `least` if a marker hides the answer. No other answer may lead to less being masked.
    pub fn unless_hidden<T>(&self, answer: impl FnOnce() -> Scan<T>, least: T) -> Scan<T> {
        answer().or(if self.beyond == Beyond::Marker { Ok(least) } else { Err(Incomplete) })
    }

    #[inline]
    pub fn at(&self, index: usize) -> Scan<u8> {
        match self.bytes.get(index) {
            Some(&byte) => Ok(byte),
            None if self.beyond == Beyond::End || self.is_past_window(index) => Ok(b'\n'),
            None => Err(Incomplete),
        }
    }

    /// Whether a line that seems to end at `index` was only cut off by the window.
    pub fn is_past_window(&self, index: usize) -> bool {
        index >= self.start + WINDOW
    }

    /// Whether a long secret should be judged by what came before `index`, and the rest left to
    /// another probe. This leaves room in the window to finish an escape.
    #[inline]
    pub fn is_far(&self, index: usize) -> bool {
        index >= self.start + WINDOW - 64
    }

    /// Whether a probe that only continues a secret should hand over at `index`. All such probes
    /// stop at the same places, where equal ones become one.
    #[inline]
    pub fn is_stage_end(&self, index: usize) -> bool {
        index / (WINDOW / 2) > (self.start + WINDOW / 8) / (WINDOW / 2)
    }

    /// Bytes that have been read already.
    pub fn slice(&self, start: usize, end: usize) -> &'a [u8] {
        self.bytes.get(start..end.min(self.bytes.len())).unwrap_or_default()
    }

    /// The text that leads up to `index`.
    pub fn before(&self, index: usize) -> &'a [u8] {
        self.slice(self.first, index)
    }

    /// The part of `index`'s line that leads up to it. An escaped newline starts a line too.
    pub fn line_before(&self, index: usize) -> &'a [u8] {
        let before = self.before(index);
        let line = &before[memchr::memrchr3(b'\n', b'\r', 0, before).map_or(0, |at| at + 1)..];
        let escape = memchr::memrchr_iter(b'\\', line).find(|at| line.get(at + 1) == Some(&b'n'));
        &line[escape.map_or(0, |at| at + 2)..]
    }

    /// Says that a secret may begin at `index`. A probe must say so before it reads a byte that
    /// it may mask, and must not read past the end of that line afterwards.
    pub fn hold_from(&self, index: usize) {
        self.hold.set(index);
    }

    pub fn hold_nothing(&self) {
        self.hold.set(usize::MAX);
    }

    pub fn held_from(&self) -> usize {
        self.hold.get()
    }

    /// The end of the run of bytes that pass `test`. A run never holds a newline.
    #[inline]
    pub fn skip(&self, mut index: usize, test: impl Fn(u8) -> bool) -> Scan<usize> {
        loop {
            let byte = self.at(index)?;
            if byte == b'\n' || !test(byte) {
                return Ok(index);
            }
            index += 1;
        }
    }

    pub fn skip_blanks(&self, index: usize) -> Scan<usize> {
        self.skip(index, |byte| matches!(byte, b' ' | b'\t'))
    }

    #[inline]
    pub fn has(&self, index: usize, literal: &[u8]) -> Scan<bool> {
        for (offset, &expected) in literal.iter().enumerate() {
            if self.at(index + offset)? != expected {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Like [`Self::has`] in any case.
    #[inline]
    pub fn has_folded(&self, index: usize, literal: &[u8]) -> Scan<bool> {
        for (offset, &expected) in literal.iter().enumerate() {
            if !self.at(index + offset)?.eq_ignore_ascii_case(&expected) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The number of backslashes at `index`, and the byte after them.
    #[inline]
    pub fn escape(&self, index: usize) -> Scan<(usize, u8)> {
        let first = self.at(index)?;
        if first != b'\\' {
            return Ok((0, first));
        }
        let end = self.skip(index, |byte| byte == b'\\')?;
        Ok((end - index, self.at(end)?))
    }

    /// The byte at `index` and the position after it, undoing `\u002B` and `%2B`.
    #[inline]
    pub fn decoded(&self, index: usize) -> Scan<(u8, usize)> {
        match self.at(index)? {
            byte @ (b'%' | b'\\') => self.decoded_escape(index, byte),
            byte => Ok((byte, index + 1)),
        }
    }

    fn decoded_escape(&self, index: usize, byte: u8) -> Scan<(u8, usize)> {
        let digits = match byte {
            b'%' => index + 1,
            _ => match self.escape(index)? {
                (slashes, b'u') if self.has(index + slashes + 1, b"00")? => index + slashes + 3,
                _ => return Ok((byte, index + 1)),
            },
        };
        Ok(self.hex(digits, 2)?.map_or((byte, index + 1), |value| (value as u8, digits + 2)))
    }

    /// The number that `len` hexadecimal digits at `index` spell.
    pub fn hex(&self, index: usize, len: usize) -> Scan<Option<u32>> {
        let mut value = 0;
        for at in index..index + len {
            let Some(digit) = char::from(self.at(at)?).to_digit(16) else { return Ok(None) };
            value = value * 16 + digit;
        }
        Ok(Some(value))
    }

    /// The quotation mark at `index`, escaped or not.
    pub fn quote(&self, index: usize) -> Scan<Option<Quote>> {
        let (slashes, mark) = self.escape(index)?;
        let is_quote = matches!(mark, b'"' | b'\'' | b'`') && matches!(slashes, 0 | 1 | 3 | 7 | 15);
        Ok(is_quote.then(|| Quote { mark, depth: slashes.trailing_ones() as u8 }))
    }

    /// `index`, or the position after a quotation mark there.
    #[inline]
    pub fn skip_quote(&self, index: usize) -> Scan<usize> {
        Ok(index + self.quote(index)?.map_or(0, Quote::width))
    }

    /// Where the next line starts, if this one ends at `index`, for real or by an escape.
    pub fn line_break(&self, index: usize) -> Scan<Option<usize>> {
        Ok(match self.escape(index)? {
            (0, byte) if is_line_end(byte) => Some(index + 1),
            (slashes @ 1.., b'n' | b'r') => Some(index + slashes + 1),
            _ => None,
        })
    }

    /// Whether a word can begin at `index`: after punctuation, or after an escape such as `\n`,
    /// `%20` or `\u003d`.
    #[inline]
    pub fn starts_word(&self, index: usize) -> bool {
        match self.before(index) {
            [.., b'\\', b'n' | b'r' | b't'] => true,
            [.., b'%', b'0'..=b'7', low] | [.., b'\\', b'x', _, low] if low.is_ascii_hexdigit() => {
                true
            }
            [.., b'\\', b'u', _, _, _, _] => true,
            [.., b']'] => !self.follows_marker(index),
            [.., last] => !last.is_ascii_alphanumeric(),
            [] => true,
        }
    }

    /// Whether a marker ends at `index`. What it replaced may have been part of a word.
    pub fn follows_marker(&self, index: usize) -> bool {
        marker::ends(self.before(index))
    }
}

/// NUL ends the lines of `/proc/*/environ` and `env -0`.
pub fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r' | 0)
}
