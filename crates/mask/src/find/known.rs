//! Finds values that the user named as secrets, however a program spelled them.
//!
//! A value has a few forms: itself, and its base64 and hexadecimal. A form matches through URL,
//! JSON, shell and HTML escapes, and through changes of white space, line breaks included.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::{Outcome, Probe, Span};
use crate::buffer::Buffer;
use crate::shape;
use crate::text::{Scan, Text, is_line_end};
use crate::triggers::{GRAM_LEN, TriggerList};

/// Fewer characters of a secret than this, in a row, are no leak.
const LEAK_LEN: usize = 8;
/// A form this long may be wrapped, so white space may stand anywhere in it.
const WRAPPED_LEN: usize = 16;
/// So much of an encoded form is enough. Less could be a header that other values share.
const ENOUGH_ENCODED: usize = 64;
/// When there are more, as with a token that rotates for months, the oldest are forgotten.
const MAX_FORMS: usize = 1 << 16;
const MAX_BYTES: usize = 16 << 20;
const ENTITIES: [(&[u8], u8); 7] = [
    (b"&amp;", b'&'),
    (b"&lt;", b'<'),
    (b"&gt;", b'>'),
    (b"&quot;", b'"'),
    (b"&#39;", b'\''),
    (b"&#x27;", b'\''),
    (b"&#34;", b'"'),
];

/// How much of a match is masked. Text that is let through need not be held back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    All,
    /// All at the start of a word, and elsewhere all but the trigger's first three bytes.
    AllOfWord,
    AfterTrigger,
}

#[derive(Clone)]
struct Form {
    bytes: Arc<[u8]>,
    coverage: Coverage,
    /// A match of so many bytes is masked even if the rest is missing.
    enough: usize,
    is_base64: bool,
}

#[derive(Clone, Default)]
pub struct KnownValues {
    forms: VecDeque<Form>,
    /// The number of the first form. Numbers are not reused, as probes may still hold them.
    first: u32,
    bytes: usize,
    /// The forms that are values themselves.
    plain: HashSet<Arc<[u8]>>,
}

/// How far a form has matched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Progress {
    form: u32,
    offset: u32,
    is_counted: bool,
}

impl KnownValues {
    pub fn is_empty(&self) -> bool {
        self.forms.is_empty()
    }

    /// Changes whenever a form is forgotten.
    pub fn forgotten(&self) -> u32 {
        self.first
    }

    pub fn contains(&self, value: &[u8]) -> bool {
        self.plain.contains(&as_plain(value)[..])
    }

    pub fn add_plain(&mut self, value: &[u8]) {
        let value = &*as_plain(value);
        let is_random = |part: &[u8]| {
            part.iter().all(u8::is_ascii_alphanumeric)
                && shape::looks_random(part)
                && !part.iter().all(u8::is_ascii_digit)
        };
        let enough =
            value.windows(LEAK_LEN).position(is_random).map_or(value.len(), |at| at + LEAK_LEN);
        self.add(value, Coverage::All, enough, false);
    }

    pub fn add_encoded(&mut self, value: &[u8]) {
        // Inside longer data, the value starts at any of three places in a group of base64.
        for shift in 0..3 {
            let shifted = [&[0; 2][..shift], value].concat();
            let whole = (shift * 8).div_ceil(6)..shifted.len() * 8 / 6;
            let coverage = if shift == 0 { Coverage::AllOfWord } else { Coverage::AfterTrigger };
            let [standard, url_safe] =
                [STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|engine| engine.encode(&shifted));
            self.add(&standard.as_bytes()[whole.clone()], coverage, ENOUGH_ENCODED, true);
            if url_safe != standard {
                self.add(&url_safe.as_bytes()[whole], coverage, ENOUGH_ENCODED, true);
            }
        }
        let hex: String = value.iter().map(|byte| format!("{byte:02x}")).collect();
        self.add(hex.as_bytes(), Coverage::AfterTrigger, ENOUGH_ENCODED * 2, false);
        self.add(hex.to_uppercase().as_bytes(), Coverage::AfterTrigger, ENOUGH_ENCODED * 2, false);
    }

    fn add(&mut self, bytes: &[u8], coverage: Coverage, enough: usize, is_base64: bool) {
        let mut push = |bytes: &[u8], coverage, enough: usize| {
            let enough = enough.min(bytes.len());
            let bytes = Arc::<[u8]>::from(bytes);
            self.bytes += bytes.len();
            self.plain.extend((coverage == Coverage::All).then(|| Arc::clone(&bytes)));
            self.forms.push_back(Form { bytes, coverage, enough, is_base64 });
        };
        push(bytes, coverage, enough);
        // A second way in, for when a line break splits the first trigger.
        if bytes.len() >= WRAPPED_LEN + GRAM_LEN && enough < bytes.len()
            || is_base64 && bytes.len() >= WRAPPED_LEN
        {
            push(&bytes[GRAM_LEN - 1..], Coverage::AfterTrigger, enough.max(WRAPPED_LEN));
        }
        while (self.forms.len() > MAX_FORMS || self.bytes > MAX_BYTES)
            && let Some(oldest) = self.forms.pop_front()
        {
            self.bytes -= oldest.bytes.len();
            self.plain.remove(&oldest.bytes);
            self.first = self.first.wrapping_add(1);
        }
    }

    pub fn add_triggers(&self, list: &mut TriggerList) {
        for (index, form) in (0..).zip(&self.forms) {
            let mut grams = Vec::new();
            spell_starts(&form.bytes, &mut Vec::new(), &mut grams);
            grams.sort_unstable();
            grams.dedup();
            for gram in grams {
                list.add(&gram, Probe::Known(self.first.wrapping_add(index), form.coverage));
            }
        }
    }

    pub fn find(&self, text: &Text, at: usize, form: u32, coverage: Coverage) -> Scan<Outcome> {
        let is_whole =
            coverage == Coverage::All || (coverage == Coverage::AllOfWord && text.starts_word(at));
        let start = if is_whole { at } else { at + GRAM_LEN - 1 };
        self.walk(text, at, start, Progress { form, offset: 0, is_counted: false })
    }

    /// Goes on after a line break or the end of a window.
    pub fn rest(&self, text: &Text, at: usize, progress: Progress) -> Scan<Outcome> {
        let start = text.skip(at, |byte| matches!(byte, b' ' | b'\t'))?;
        let is_blank_line = text.at(start)? == b'\n' && text.before(at).ends_with(b"\n");
        if is_blank_line {
            return Ok(Outcome::NOTHING);
        }
        self.walk(text, start, start, progress)
    }

    fn walk(&self, text: &Text, mut at: usize, start: usize, progress: Progress) -> Scan<Outcome> {
        let Some(form) = self.forms.get(progress.form.wrapping_sub(self.first) as usize) else {
            return Ok(Outcome::NOTHING);
        };
        text.hold_from(start);
        let first = progress.offset as usize;
        let (mut offset, mut end) = (first, at);
        let goes_on = loop {
            let rest = &form.bytes[offset..];
            if rest.is_empty() {
                break false;
            }
            if text.is_far(at) || is_line_end(text.at(at)?) {
                break form.is_base64
                    || form.bytes.len() >= WRAPPED_LEN
                    || rest[0].is_ascii_whitespace();
            }
            if let Some((next, len)) = spelled(text, at, rest)? {
                (at, end, offset) = (next, next, offset + len);
            } else if rest[0].is_ascii_whitespace() && is_own_escape(text, at, rest)? {
                offset += 1;
            } else if let Some(next) = blank(text, at)?.filter(|_| {
                offset > 0 && (form.bytes.len() >= WRAPPED_LEN || rest[0].is_ascii_whitespace())
            }) {
                at = next;
            } else if rest[0].is_ascii_whitespace() {
                (at, offset) = (at + usize::from(text.at(at)? == b'+'), offset + 1);
            } else {
                break false;
            }
        };
        let is_complete = offset == form.bytes.len();
        if is_complete && form.is_base64 {
            // The last character is shared with what follows, often a newline or padding.
            let limit = end + 6;
            while let (byte, next) = text.unless_hidden(|| text.decoded(end), (b'\n', end))?
                && (shape::is_base64(byte) || b"-_".contains(&byte))
                && end < limit
            {
                end = next;
            }
        }
        // A line cannot wait for the next, so what could leak at its end is masked on suspicion.
        let is_suspect =
            goes_on && offset >= LEAK_LEN && !shape::looks_written(&form.bytes[..offset]);
        let is_piece = first == 0 || is_complete || goes_on || offset - first >= LEAK_LEN;
        let is_secret = is_piece && end > start && (offset >= form.enough || is_suspect);
        let span = Span::new(start, end, "known").ranked(100).continuing(progress.is_counted);
        let found = Outcome::mask_if(is_secret, span);
        if !goes_on || offset == 0 || (offset == first && text.is_far(at)) {
            return Ok(found);
        }
        let progress = Progress {
            offset: offset as u32,
            is_counted: progress.is_counted || is_secret,
            ..progress
        };
        Ok(found.then(at + usize::from(!text.is_far(at)), Probe::KnownRest(progress)))
    }
}

/// The value as probes would see it in a stream.
fn as_plain(value: &[u8]) -> Vec<u8> {
    let mut buffer = Buffer::default();
    buffer.extend(value, true);
    buffer.plain().to_vec()
}

/// The end of one unit of white space at `at`, plain or escaped.
fn blank(text: &Text, at: usize) -> Scan<Option<usize>> {
    Ok(match (text.escape(at)?, text.decoded(at)?) {
        ((slashes @ 1.., b'n' | b'r' | b't' | b' '), _) => Some(at + slashes + 1),
        (_, (b' ' | b'\t' | b'\n' | b'\r', next)) => Some(next),
        _ => None,
    })
}

/// Whether an escape such as `\t` at `at` is what follows the white space of `rest`, and not more of it.
fn is_own_escape(text: &Text, at: usize, rest: &[u8]) -> Scan<bool> {
    let [b'\\', after @ ..] = rest.trim_ascii_start() else { return Ok(false) };
    let (slashes, letter) = text.escape(at)?;
    Ok(slashes > 0 && after.iter().find(|&&byte| byte != b'\\') == Some(&letter))
}

/// If the text at `at` spells the start of `rest`: where it ends, and how many bytes it spells.
fn spelled(text: &Text, at: usize, rest: &[u8]) -> Scan<Option<(usize, usize)>> {
    let (expected, byte) = (rest[0], text.at(at)?);
    match byte {
        b'\\' => return escaped(text, at, rest),
        b'%' if text.hex(at + 1, 2)? == Some(u32::from(expected)) => return Ok(Some((at + 3, 1))),
        b'%' if text.has(at, b"%25")? && text.hex(at + 3, 2)? == Some(u32::from(expected)) => {
            return Ok(Some((at + 5, 1)));
        }
        b'&' | b'\'' => {
            let shell_quotes = [(&b"'\\''"[..], b'\''), (b"'\"'\"'", b'\'')];
            for (spelling, meaning) in ENTITIES.into_iter().chain(shell_quotes) {
                if meaning == expected && !rest.starts_with(spelling) && text.has(at, spelling)? {
                    return Ok(Some((at + spelling.len(), 1)));
                }
            }
        }
        _ => {}
    }
    // CSV and SQL double a quote.
    let is_inner_quote =
        matches!(byte, b'"' | b'\'') && rest.get(1).is_some_and(|&next| next != byte);
    if byte == expected && is_inner_quote && text.at(at + 1)? == byte {
        return Ok(Some((at + 2, 1)));
    }
    Ok((byte == expected && !byte.is_ascii_whitespace()).then_some((at + 1, 1)))
}

fn escaped(text: &Text, at: usize, rest: &[u8]) -> Scan<Option<(usize, usize)>> {
    let (slashes, letter) = text.escape(at)?;
    let after = at + slashes + 1;
    let own = rest.iter().take_while(|&&byte| byte == b'\\').count();
    if own > 0 {
        // The last few may belong to the quote that closes the string.
        let of_quote = if letter == b'"' && slashes > own {
            (1 << slashes.trailing_ones().min(4)) - 1
        } else {
            0
        };
        return Ok(Some((at + (slashes - of_quote).max(1), own)));
    }
    match letter {
        b'u' => {
            let Some(unit) = text.hex(after, 4)? else { return Ok(None) };
            let (mut units, mut end) = (vec![unit as u16], after + 4);
            if (0xd800..0xdc00).contains(&unit)
                && let Some(low) = text.hex(end + slashes + 1, 4)?
            {
                units.push(low as u16);
                end += slashes + 5;
            }
            let character = String::from_utf16_lossy(&units);
            Ok(rest.starts_with(character.as_bytes()).then_some((end, character.len())))
        }
        b'x' => Ok((text.hex(after, 2)? == Some(u32::from(rest[0]))).then_some((after + 2, 1))),
        _ => Ok((letter == rest[0] && letter.is_ascii_punctuation()).then_some((after, 1))),
    }
}

/// Collects the first four bytes of each way to spell `rest` after `spelled`.
fn spell_starts(rest: &[u8], spelled: &mut Vec<u8>, grams: &mut Vec<[u8; GRAM_LEN]>) {
    if let Some(gram) = spelled.first_chunk() {
        return grams.push(*gram);
    }
    let Some((&byte, after)) = rest.split_first() else { return };
    let mut spellings = vec![vec![byte]];
    if !byte.is_ascii_alphanumeric() {
        let character = rest.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
        let unit = character.map_or(0, |character| character.encode_utf16(&mut [0; 2])[0]);
        let letter = if byte == b'\n' { b'n' } else { byte };
        let codes = [
            format!("%{byte:02X}"),
            format!("%{byte:02x}"),
            format!("%25{byte:02X}"),
            format!("\\x{byte:02x}"),
            format!("\\u{unit:04x}"),
            format!("\\\\u{unit:04x}"),
        ];
        spellings.extend(codes.map(String::into_bytes));
        spellings.extend((1..=3).map(|slashes| [&b"\\\\\\"[..slashes], &[letter]].concat()));
        spellings.extend(
            ENTITIES.iter().filter(|entity| entity.1 == byte).map(|entity| entity.0.to_vec()),
        );
        match byte {
            b'\'' => spellings.extend([b"'\\''".to_vec(), b"'\"'\"".to_vec(), b"''".to_vec()]),
            b'"' => spellings.push(b"\"\"".to_vec()),
            _ if byte.is_ascii_whitespace() => spellings.extend([b"+".to_vec(), b" ".to_vec()]),
            _ => {}
        }
    }
    for spelling in spellings {
        spelled.extend(&spelling);
        spell_starts(after, spelled, grams);
        spelled.truncate(spelled.len() - spelling.len());
    }
}
