//! Reads a value to its end: quoted at any depth of escaping, or URL-encoded.

use super::bare::{bare, is_enclosed};
use super::judge::{self, Form};
use super::names::{self, NameClass, SecretKind, Strictness};
use super::{Outcome, Probe, Span, harmless};
use crate::shape::{self, is_word_byte};
use crate::text::{Quote, Scan, Text, is_line_end};

/// What may wrap a string in source code and debug output.
const WRAPPERS: &str = "some secret secretstr secretstring string ok";

/// What is known of a value before it is read.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub form: Form,
    pub class: NameClass,
    pub name: &'a [u8],
    pub starts_line: bool,
    pub in_query: bool,
    /// The name is a key of JSON that is escaped this deep.
    pub json_depth: Option<u8>,
}

impl Setting<'_> {
    /// Of a password on a command line.
    pub const PASSWORD: Self = Self::new(Form::Argument, NameClass::PASSWORD);

    pub const fn new(form: Form, class: NameClass) -> Self {
        Setting { form, class, name: b"", starts_line: false, in_query: false, json_depth: None }
    }

    /// In a line of `env`, the value is all the rest.
    pub fn is_environment(&self) -> bool {
        self.form == Form::Tight && self.starts_line && names::is_shouted(self.name)
    }
}

/// What ends a value that is longer than a window.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Quote(Quote),
    Space,
    Byte(u8),
}

/// Skips what opens a string, such as `"`, `b'`, `Some("` or `["`, and tells the quote.
pub fn skip_opening(text: &Text, at: usize) -> Scan<(usize, Option<Quote>)> {
    text.hold_from(at);
    let word_end = text.skip(at, |byte| byte.is_ascii_alphabetic() || byte == b'$')?;
    let word = text.slice(at, word_end);
    let quote_at = match text.at(word_end)? {
        b'(' if shape::is_one_of(word, WRAPPERS) => word_end + 1,
        b':' if word == b"String" && text.has(word_end, b"::from(")? => word_end + 7,
        b'[' if word.is_empty() && text.has(at, b"[]byte(")? => at + 7,
        b'[' if word.is_empty() => at + 1,
        _ if matches!(word, b"b" | b"u" | b"r" | b"f" | b"$") => word_end,
        _ => at,
    };
    let Some(quote) = text.quote(quote_at)? else { return Ok((at, None)) };
    let mut start = quote_at + quote.width();
    text.hold_from(start);
    // `'\''` is how a shell writes a quote inside quotes, and `"""` opens a long string.
    if text.has(start, b"\\''")? {
        start += 3;
    } else if quote.depth == 0 && text.has(start, &[quote.mark; 2])? {
        start += 2;
    }
    Ok((start, Some(quote)))
}

pub fn value(text: &Text, at: usize, setting: &Setting) -> Scan<Outcome> {
    match skip_opening(text, at)? {
        (start, Some(quote)) => {
            let in_list = text.at(at)? == b'[' && text.at(at + 1)? != b']';
            // A list of plain words beside `apiKey` is one of rights or of fields.
            let class = match setting.class.kind {
                SecretKind::Secret if in_list => setting.class.with_strictness(Strictness::Mixed),
                _ => setting.class,
            };
            let found = quoted(text, start, quote, &Setting { class, ..*setting })?;
            Ok(and_next_item(found, class, in_list))
        }
        (_, None) => bare(text, at, setting),
    }
}

/// After a secret's closing quote: the next of a list, or the new value of `"old" -> "new"`.
pub fn next_item(text: &Text, at: usize, class: NameClass, in_list: bool) -> Scan<Outcome> {
    let Some(quote) = text.quote(at)? else { return Ok(Outcome::NOTHING) };
    let (after, joint) = (at + quote.width(), if in_list { &b","[..] } else { b" ->" });
    if !text.has(after, joint)? {
        return Ok(Outcome::NOTHING);
    }
    let opening = text.skip_blanks(after + joint.len())?;
    if text.quote(opening)? != Some(quote) {
        return Ok(Outcome::NOTHING);
    }
    text.hold_from(opening + quote.width());
    let found = quoted(text, opening + quote.width(), quote, &Setting::new(Form::Spaced, class))?;
    Ok(and_next_item(found, class, in_list))
}

fn and_next_item(found: Outcome, class: NameClass, in_list: bool) -> Outcome {
    match (found.span, found.next[0]) {
        (Some(span), None) => found.then(span.end, Probe::NextItem { class, in_list }),
        _ => found,
    }
}

pub fn quoted(text: &Text, start: usize, quote: Quote, setting: &Setting) -> Scan<Outcome> {
    // In `print("password: ", x)` the quote closes a string.
    if matches!(
        text.at(start)?,
        b' ' | b',' | b')' | b';' | b'.' | b'+' | b'}' | b']' | b':' | b'>'
    ) {
        let marks = text.skip(start, |byte| b",);.+}]:>".contains(&byte))?;
        let word_end = text.skip(marks, is_word_byte)?;
        let word = text.slice(marks, word_end);
        let is_word = word_end == marks
            || ((shape::looks_written(word) || names::mentions_secret(word))
                && is_enclosed(text, start - quote.width()));
        if is_word && (text.at(word_end)? <= b' ' || b"\"'\\()+,.{".contains(&text.at(word_end)?)) {
            return Ok(Outcome::NOTHING);
        }
    }
    let (end, closed) = read_quoted(text, start, quote, Text::is_far)?;
    if !closed && !text.is_far(end) {
        return bare(text, start, setting);
    }
    let value = text.slice(start, end);
    if !judge::is_quoted_secret(value, setting.name, setting.class)
        || (setting.class.kind == SecretKind::Secret && harmless::is_stand_in(value))
    {
        return Ok(Outcome::NOTHING);
    }
    let found = Outcome::mask(Span::new(start, end, setting.class.kind()));
    Ok(if closed { found } else { found.then(end, Probe::ValueRest(Ending::Quote(quote))) })
}

/// The end of a string's contents, and whether its closing quote stands there.
fn read_quoted<'a>(
    text: &Text<'a>,
    mut at: usize,
    quote: Quote,
    far: fn(&Text<'a>, usize) -> bool,
) -> Scan<(usize, bool)> {
    while !far(text, at) {
        let (slashes, byte) = text.escape(at)?;
        let depth = slashes.trailing_ones();
        if is_line_end(byte) || (matches!(byte, b'n' | b'r') && slashes % (1 << quote.depth) != 0) {
            break;
        }
        if byte == quote.mark && depth <= u32::from(quote.depth) {
            // Shells and SQL leave a quote in a string by closing it and opening it again.
            let rejoins = [&b"'\\''"[..], b"'\"'\"'", b"''"];
            match first_of(text, at, &rejoins)? {
                Some(len) if is_word_byte(text.at(at + len)?) => at += len,
                // Python's `repr` doubles a backslash, but leaves the quote after it.
                None if slashes == 2 && is_word_byte(text.at(at + 3)?) => at += 3,
                _ => return Ok((at + slashes + 1 - (1 << depth), true)),
            }
        } else if byte == b'"'
            && slashes == 0
            && quote.mark != b'"'
            && b",}]".contains(&text.at(at + 1)?)
        {
            break;
        } else {
            at += slashes + 1;
        }
    }
    Ok((at, false))
}

pub fn first_of(text: &Text, at: usize, literals: &[&[u8]]) -> Scan<Option<usize>> {
    for literal in literals {
        if text.has(at, literal)? {
            return Ok(Some(literal.len()));
        }
    }
    Ok(None)
}

/// The password of `"user", "password"`.
pub fn second_string(text: &Text, at: usize, class: NameClass) -> Scan<Outcome> {
    text.hold_nothing();
    let Some(quote) = text.quote(at)? else { return Ok(Outcome::NOTHING) };
    let after = read_quoted(text, at + quote.width(), quote, Text::is_far)?.0;
    if text.quote(after)? != Some(quote) || text.at(after + quote.width())? != b',' {
        return Ok(Outcome::NOTHING);
    }
    string_argument(text, after + quote.width() + 1, class)
}

/// A call's argument after the comma before `at`, if it is a string.
pub fn string_argument(text: &Text, at: usize, class: NameClass) -> Scan<Outcome> {
    let (start, Some(quote)) = skip_opening(text, text.skip_blanks(at)?)? else {
        return Ok(Outcome::NOTHING);
    };
    quoted(text, start, quote, &Setting::new(Form::Spaced, class))
}

/// A value whose punctuation is encoded: `%3Dvalue%26`, `%22%3A%22value%22` or `&quot;:&quot;…`.
pub fn encoded(text: &Text, at: usize, class: NameClass) -> Scan<Outcome> {
    text.hold_nothing();
    let joints: [&[u8]; _] = [
        b"%3D",
        b"%3d",
        b"%3A%20",
        b"%22%3A%22",
        b"%22%3A+%22",
        b"%22%3A%20%22",
        b"%22:%22",
        b"&quot;:&quot;",
        b"&quot;: &quot;",
    ];
    let Some(len) = first_of(text, at, &joints)? else { return Ok(Outcome::NOTHING) };
    let (start, mut end) = (at + len, at + len);
    text.hold_from(start);
    while !text.is_far(end)
        && !is_ending(text.at(end)?, b'&')
        && first_of(text, end, &[b"%26", b"%22"])?.is_none()
    {
        end += 1;
    }
    if !judge::is_quoted_secret(text.slice(start, end), b"", class) {
        return Ok(Outcome::NOTHING);
    }
    let found = Outcome::mask(Span::new(start, end, class.kind()));
    Ok(found.then_if(text.is_far(end), end, Probe::ValueRest(Ending::Byte(b'&'))))
}

fn is_ending(byte: u8, own: u8) -> bool {
    byte <= b' ' || byte == own || matches!(byte, b'"' | b'\'' | b'\\')
}

/// Masks on to the end of a value that was too long for one probe.
pub fn rest(text: &Text, at: usize, ending: Ending) -> Scan<Outcome> {
    text.hold_from(at);
    let mut end = at;
    match ending {
        Ending::Quote(quote) => end = read_quoted(text, at, quote, Text::is_stage_end)?.0,
        Ending::Space | Ending::Byte(_) => {
            let own = if let Ending::Byte(byte) = ending { byte } else { b' ' };
            while !text.is_stage_end(end) {
                match text.decoded(end)? {
                    (byte, next) if next == end + 1 && is_ending(byte, own) => break,
                    (_, next) => end = next,
                }
            }
        }
    }
    let found = Outcome::mask(Span::new(at, end, "secret").continuing(true));
    Ok(found.then_if(text.is_stage_end(end), end, Probe::ValueRest(ending)))
}
