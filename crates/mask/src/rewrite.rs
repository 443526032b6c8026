//! Puts markers in place of spans, so that a line of JSON stays JSON whatever the spans are.
//!
//! While a line reads as the start of a JSON object, array or string, its structure is kept: a
//! span loses only the contents of strings, in whole escapes, and a number becomes a string.

use crate::buffer::Buffer;
use crate::find::Span;
use crate::marker::{Marker, Written};
use crate::text::LOOKBEHIND;
use crate::triggers::GRAM_LEN;

/// Where in a line of JSON the next byte falls.
#[derive(Clone, Copy, PartialEq, Default)]
enum JsonContext {
    #[default]
    LineStart,
    NotJson,
    Between,
    Number,
    Literal(&'static [u8]),
    String,
    Escape,
    HexDigits(u8),
}

#[derive(Default)]
pub struct Rewriter {
    place: JsonContext,
    depth: usize,
    /// The span being masked, stretched over all that touch it.
    span: Option<Span>,
    /// Whether the last byte was dropped, so that a marker stands for the next one too.
    dropping: bool,
    /// The last marker written in this line, and the end of what it replaced.
    last: Option<(Marker, usize)>,
    masked: u64,
}

impl Rewriter {
    pub fn masked(&self) -> u64 {
        self.masked
    }

    /// The last marker, if it can be seen from `at`.
    pub fn marker_before(&self, at: usize) -> Option<Written> {
        let (marker, end) = self.last?;
        Written { marker, distance: 0 }.further(at.checked_sub(end)?)
    }

    /// The last marker, if just one byte lies between it and `at`.
    pub fn marker_just_passed(&self, at: usize) -> Option<Written> {
        self.marker_before(at.checked_sub(1)?).filter(|written| written.distance == 0)
    }

    /// Whether a marker may be seen from the bytes around `at`, the next to be released.
    pub fn is_near_marker(&self, at: usize) -> bool {
        self.span.is_some() || self.last.is_some_and(|(_, end)| at < end + LOOKBEHIND + GRAM_LEN)
    }

    /// Takes a span that starts at the next byte to be released.
    pub fn mask(&mut self, span: Span, buffer: &Buffer) {
        debug_assert!(span.start == buffer.released(), "a probe masked what it did not hold");
        match &mut self.span {
            Some(current) if span.start <= current.end => current.end = current.end.max(span.end),
            _ => {
                let text = &buffer.plain()[span.start..span.end];
                let could_be_json = |byte: &u8| b"0123456789+-.Etruefalsn,:[]{} \t".contains(byte);
                if matches!(
                    self.place,
                    JsonContext::LineStart | JsonContext::Between | JsonContext::Number
                ) && !text.iter().take_while(|&&byte| byte != b'"').all(could_be_json)
                {
                    self.place = JsonContext::NotJson;
                }
                self.masked += u64::from(!span.continues);
                self.span = Some(span);
            }
        }
    }

    /// Writes out everything before the plain byte `end`, but stops one byte after a marker.
    pub fn release(&mut self, mut end: usize, buffer: &mut Buffer, out: &mut Vec<u8>) {
        buffer.release(buffer.released(), out);
        while let Some(span) = self.span.filter(|_| buffer.released() < end) {
            let at = buffer.released();
            let (byte, before) = (buffer.plain()[at], self.place);
            let finishes_dropped = self.dropping
                && byte != b'\n'
                && match before {
                    JsonContext::Escape | JsonContext::HexDigits(_) => true,
                    JsonContext::Number => is_number_byte(byte),
                    _ => false,
                };
            if at >= span.end && !finishes_dropped {
                (self.span, self.dropping, end) = (None, false, at + 1);
                break;
            }
            self.step(byte);
            let dropping = match (before, self.place) {
                _ if finishes_dropped => true,
                (_, JsonContext::NotJson)
                | (JsonContext::String, JsonContext::String | JsonContext::Escape) => true,
                (JsonContext::Between, JsonContext::Number) => true,
                _ => false,
            };
            if dropping && !self.dropping {
                let quote_depth = match self.place {
                    JsonContext::Number => Some(0),
                    JsonContext::NotJson => span.quote_depth,
                    _ => span.quote_depth.filter(|&depth| depth > 0),
                };
                let marker = Marker { kind: span.kind, quote_depth };
                if buffer.is_utf16(span.end.saturating_sub(at).min(2)) {
                    marker.write_utf16(buffer.is_utf16(1), out);
                } else {
                    marker.write(out);
                }
                self.last = Some((marker, at));
            }
            if self.dropping && !dropping {
                end = at + 1;
            }
            self.dropping = dropping;
            if dropping {
                self.last = self.last.map(|(marker, _)| (marker, at + 1));
                buffer.drop_byte(out);
            } else if before == JsonContext::Number && byte.is_ascii_digit() && at > span.start {
                // The number's start is out already, so it can only stay a number.
                out.push(b'0');
                buffer.drop_byte(out);
            } else {
                buffer.release(at + 1, out);
            }
        }
        if buffer.released() < end {
            self.pass(&buffer.plain()[buffer.released()..end]);
            buffer.release(end, out);
        }
    }

    /// Follows the buffer's positions as they move back.
    pub fn shift(&mut self, shift: usize) {
        self.last = self.last.and_then(|(marker, end)| Some((marker, end.checked_sub(shift)?)));
        if let Some(span) = &mut self.span {
            span.start = span.start.saturating_sub(shift);
            span.end = span.end.saturating_sub(shift);
        }
    }

    pub fn reset(&mut self) {
        *self = Rewriter { masked: self.masked, ..Rewriter::default() };
    }

    /// Reads past unmasked text, of which only the last line matters.
    fn pass(&mut self, text: &[u8]) {
        let mut at = memchr::memrchr(b'\n', text).unwrap_or(0);
        while let Some(&byte) = text.get(at) {
            self.step(byte);
            at += 1;
            match self.place {
                JsonContext::NotJson => return,
                JsonContext::String => {
                    at += memchr::memchr2(b'"', b'\\', &text[at..]).unwrap_or(text.len() - at);
                }
                _ => {}
            }
        }
    }

    fn step(&mut self, byte: u8) {
        self.place = match (self.place, byte) {
            (_, b'\n') => {
                (self.depth, self.last) = (0, None);
                JsonContext::LineStart
            }
            (JsonContext::NotJson, _) => JsonContext::NotJson,
            (JsonContext::String, b'"') => JsonContext::Between,
            (JsonContext::String, b'\\') => JsonContext::Escape,
            (JsonContext::Escape, b'u') => JsonContext::HexDigits(4),
            (JsonContext::HexDigits(left @ 2..), _) => JsonContext::HexDigits(left - 1),
            (JsonContext::String | JsonContext::Escape | JsonContext::HexDigits(_), _) => {
                JsonContext::String
            }
            (JsonContext::Literal([last]), _) if byte == *last => JsonContext::Between,
            (JsonContext::Literal([next, rest @ ..]), _) if byte == *next => {
                JsonContext::Literal(rest)
            }
            (JsonContext::Literal(_), _) => JsonContext::NotJson,
            (JsonContext::Number, _) if is_number_byte(byte) => JsonContext::Number,
            (JsonContext::LineStart, b' ' | b'\t' | b'\r') => JsonContext::LineStart,
            (_, b' ' | b'\t' | b'\r') => JsonContext::Between,
            (JsonContext::Between, _) if self.depth == 0 => JsonContext::NotJson,
            (_, b'"') => JsonContext::String,
            (_, b'{' | b'[') => {
                self.depth += 1;
                JsonContext::Between
            }
            (JsonContext::LineStart, _) => JsonContext::NotJson,
            (_, b'}' | b']') => {
                self.depth -= 1;
                JsonContext::Between
            }
            (_, b',' | b':') => JsonContext::Between,
            (_, b'-' | b'0'..=b'9') => JsonContext::Number,
            (_, b't') => JsonContext::Literal(b"rue"),
            (_, b'f') => JsonContext::Literal(b"alse"),
            (_, b'n') => JsonContext::Literal(b"ull"),
            _ => JsonContext::NotJson,
        };
    }
}

fn is_number_byte(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')
}
