//! The stream's recent bytes in two forms: raw, and plain, which is without colour codes,
//! the backslash that some JSON writers put before each `/`, and the zero bytes of UTF-16.
//!
//! Probes read the plain form, so colour around or inside a secret hides nothing. Every colour
//! code is released again where it stood, also from within a secret, so no colour bleeds.

use crate::controls::{Controls, ESCAPE, short_colour_len};
use crate::text::{LOOKBEHIND, WINDOW};
use crate::{MAX_HELD_BYTES, marker};

/// What may start a code. JSON's `\n` and `\"` are too many to stop at.
const CODE_STARTS: Controls =
    Controls { always: 0, unless_followed: (b'\\', *b"n\""), skips_short_colours: false };
/// How JSON, Python and shells spell the escape character after a backslash.
const SPELLED_ESCAPES: [&[u8]; 7] = [b"u001b", b"u001B", b"x1b", b"x1B", b"033", b"e", b"E"];
const MAX_BACKSLASHES: usize = 16;
const MAX_CODE_LEN: usize = 64;
/// Most text between two codes is shorter, and a copy of a fixed length needs no call.
const SHORT_RUN_LEN: usize = 64;

/// Colour codes are set aside only while there is credit, which plain bytes earn. So a window of
/// plain text and an unfinished marker never stand for more than [`MAX_HELD_BYTES`] of input.
const CREDIT_PER_BYTE: usize = 2;
const MAX_CREDIT: usize =
    MAX_HELD_BYTES - MAX_CODE_LEN - (WINDOW + marker::MAX_LEN) * (1 + CREDIT_PER_BYTE);

/// What stood before the plain byte `at`.
struct Code {
    at: usize,
    len: usize,
    /// It is the byte's escape or its zero in UTF-16, and shares its fate. Otherwise it is a colour code.
    is_escape: bool,
}

#[derive(Default)]
pub struct Buffer {
    raw: Vec<u8>,
    plain: Vec<u8>,
    codes: Vec<Code>,
    /// How much of `raw` is in `plain` and `codes`. The rest may be the start of a code.
    raw_parsed: usize,
    raw_released: usize,
    plain_released: usize,
    codes_released: usize,
    credit_spent: usize,
}

enum Escape {
    Code { text_len: usize, len: usize },
    Text { len: usize },
    Unfinished,
}

impl Buffer {
    pub fn plain(&self) -> &[u8] {
        &self.plain
    }

    /// The position in the plain form up to which all has been released or dropped.
    pub fn released(&self) -> usize {
        self.plain_released
    }

    /// Maps a position in the plain form to the raw one, while nothing has been forgotten.
    pub fn raw_positions(&self) -> impl Fn(usize) -> usize {
        let mut skipped = vec![0];
        for code in &self.codes {
            skipped.push(skipped[skipped.len() - 1] + code.len);
        }
        move |at| at + skipped[self.codes.partition_point(|code| code.at <= at)]
    }

    pub fn held(&self) -> usize {
        self.raw.len() - self.raw_released
    }

    /// The ending that is not in the plain form yet.
    pub fn unparsed(&self) -> &[u8] {
        &self.raw[self.raw_parsed..]
    }

    pub fn extend(&mut self, input: &[u8], ended: bool) {
        self.raw.extend_from_slice(input);
        let raw = std::mem::take(&mut self.raw);
        let end = self.set_codes_aside(&raw, ended);
        self.take_plain(&raw, end);
        self.raw = raw;
    }

    /// Returns how much of `raw` is decided.
    #[inline]
    fn set_codes_aside(&mut self, raw: &[u8], ended: bool) -> usize {
        let mut from = self.raw_parsed;
        for at in CODE_STARTS.find_in(raw, from) {
            if at < from {
                continue;
            }
            let rest = &raw[at..];
            let short_colour = short_colour_len(rest).map(|len| Escape::Code { text_len: 0, len });
            let escape = short_colour.unwrap_or_else(|| read_escape(rest, ended));
            match escape {
                Escape::Code { text_len, len } => {
                    self.take_plain(raw, at + text_len);
                    from = at + text_len + len;
                    if self.credit_spent + len <= MAX_CREDIT {
                        self.credit_spent += len;
                        let is_escape = matches!(raw[from - 1], b'\\' | 0);
                        self.codes.push(Code { at: self.plain.len(), len, is_escape });
                        self.raw_parsed = from;
                    }
                }
                Escape::Text { len } => from = at + len,
                Escape::Unfinished if ended => break,
                Escape::Unfinished => return at,
            }
        }
        raw.len()
    }

    #[inline]
    fn take_plain(&mut self, raw: &[u8], end: usize) {
        let text = &raw[self.raw_parsed..end];
        self.credit_spent = self.credit_spent.saturating_sub(text.len() * CREDIT_PER_BYTE);
        match raw[self.raw_parsed..].first_chunk::<SHORT_RUN_LEN>() {
            Some(more) if text.len() <= SHORT_RUN_LEN => {
                self.plain.extend_from_slice(more);
                self.plain.truncate(self.plain.len() - (SHORT_RUN_LEN - text.len()));
            }
            _ => self.plain.extend_from_slice(text),
        }
        self.raw_parsed = end;
    }

    /// Releases the input up to the plain byte `end`, with the colour codes just before that byte.
    pub fn release(&mut self, end: usize, out: &mut Vec<u8>) {
        let mut len = end - self.plain_released;
        let is_due = |code: &&Code| code.at + usize::from(code.is_escape) <= end;
        while let Some(code) = self.codes.get(self.codes_released).filter(is_due) {
            len += code.len;
            self.codes_released += 1;
        }
        out.extend_from_slice(&self.raw[self.raw_released..][..len]);
        self.raw_released += len;
        self.plain_released = end;
    }

    /// Whether one of the next `len` plain bytes came as UTF-16.
    pub fn is_utf16(&self, len: usize) -> bool {
        let mut raw_at = self.raw_released;
        let mut plain_at = self.plain_released;
        let codes = self.codes[self.codes_released..].iter();
        codes.take_while(|code| code.at < self.plain_released + len).any(|code| {
            raw_at += code.at - plain_at + code.len;
            plain_at = code.at;
            self.raw[raw_at - 1] == 0
        })
    }

    /// Drops the next plain byte, and releases the codes after it.
    pub fn drop_byte(&mut self, out: &mut Vec<u8>) {
        if let Some(escape) =
            self.codes.get(self.codes_released).filter(|code| code.at == self.plain_released)
        {
            self.raw_released += escape.len;
            self.codes_released += 1;
        }
        self.raw_released += 1;
        self.plain_released += 1;
        self.release(self.plain_released, out);
    }

    /// Forgets what neither the output nor a probe at `needed` can use, and says by how much
    /// plain positions moved: a multiple of [`WINDOW`], so that they keep their alignment.
    pub fn forget(&mut self, needed: usize) -> usize {
        let shift = needed.min(self.plain_released).saturating_sub(LOOKBEHIND) / WINDOW * WINDOW;
        self.plain.drain(..shift);
        self.plain_released -= shift;
        self.raw.drain(..self.raw_released);
        self.raw_parsed -= std::mem::take(&mut self.raw_released);
        self.codes.drain(..std::mem::take(&mut self.codes_released));
        self.codes.iter_mut().for_each(|code| code.at -= shift);
        shift
    }
}

/// Reads what starts with a zero. In UTF-16 of either byte order, zeros and ASCII take turns; other
/// zeros end a line. A line's end cannot wait for the next zero, and a marker's end does not depend
/// on it.
fn read_zero(bytes: &[u8], ended: bool) -> Escape {
    const HALF: Escape = Escape::Code { text_len: 0, len: 1 };
    match bytes[1..] {
        [0, ..] => Escape::Text { len: bytes[1..].iter().take_while(|&&byte| byte == 0).count() },
        [b'\n' | b']', ..] | [_, 0, ..] => HALF,
        [_] if ended => HALF,
        [] | [_] => Escape::Unfinished,
        _ => Escape::Text { len: 1 },
    }
}

/// Reads what starts with one of [`CODE_STARTS`].
#[inline(never)]
fn read_escape(bytes: &[u8], ended: bool) -> Escape {
    match bytes[0] {
        ESCAPE => read_code(bytes, 0, 1),
        0 => read_zero(bytes, ended),
        _ => read_backslashes(bytes),
    }
}

fn read_backslashes(bytes: &[u8]) -> Escape {
    let slashes = bytes.iter().take(MAX_BACKSLASHES).take_while(|&&byte| byte == b'\\').count();
    let rest = &bytes[slashes..];
    if slashes == MAX_BACKSLASHES || matches!(rest.first(), Some(b'n' | b'"')) {
        return Escape::Text { len: slashes };
    }
    if rest.first() == Some(&b'/') {
        return Escape::Code { text_len: 0, len: slashes };
    }
    for spelling in SPELLED_ESCAPES {
        if rest.starts_with(spelling) {
            // Each level of quoting doubles the escape's own backslash; any others are text.
            let own = 1 << slashes.trailing_zeros();
            return read_code(bytes, slashes - own, slashes + spelling.len());
        }
        if spelling.starts_with(rest) {
            return Escape::Unfinished;
        }
    }
    Escape::Text { len: slashes }
}

/// Reads `[…m`, `[…K` (which `grep` adds to its colours) or `(B` (which `tput` does) at `body`.
#[inline(always)]
fn read_code(bytes: &[u8], text_len: usize, body: usize) -> Escape {
    let last = match bytes[body..] {
        [] | [b'('] => return Escape::Unfinished,
        [b'(', b'B', ..] => return Escape::Code { text_len, len: body + 2 - text_len },
        [b'[', ..] => {
            (body + 1..MAX_CODE_LEN).find(|&at| !matches!(bytes.get(at), Some(b'0'..=b'?')))
        }
        _ => None,
    };
    match last.map(|last| (last, bytes.get(last))) {
        Some((last, Some(b'm' | b'K'))) => Escape::Code { text_len, len: last + 1 - text_len },
        Some((_, None)) => Escape::Unfinished,
        _ => Escape::Text { len: body },
    }
}
