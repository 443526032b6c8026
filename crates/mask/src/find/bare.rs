//! Reads a value without quotes, whose end only the syntax around it can tell.

use super::code::{self, Bare};
use super::judge::{self, Form};
use super::names::{SecretKind, Strictness, is_name_byte};
use super::values::{Ending, Setting, first_of};
use super::{Outcome, Probe, Span, expressions};
use crate::text::{LOOKBEHIND, Scan, Text};
use crate::{marker, shape};

/// What follows a type or a variable, and no value in a log or a settings file.
const OPERATORS: [&[u8]; 8] = [b" & ", b" | ", b" || ", b" && ", b" ? ", b" ?? ", b" as ", b" }"];

pub fn bare(text: &Text, start: usize, setting: &Setting) -> Scan<Outcome> {
    text.hold_from(start);
    if expressions::opens_code(text, start)? {
        return Ok(Outcome::NOTHING);
    }
    let raw_end = read_bare(text, start, setting)?;
    let goes_on = text.is_far(raw_end);
    let mut end =
        if goes_on { raw_end } else { start + trim(text.slice(start, raw_end), setting).len() };
    let word = text.slice(start, end);
    if word.is_empty() || (setting.json_depth.is_some() && matches!(word[0], b'{' | b'[')) {
        return Ok(Outcome::NOTHING);
    }
    let may_be_phrase = setting.starts_line
        && setting.class.strictness == Strictness::Any
        && setting.json_depth.is_none()
        && setting.form != Form::Argument;
    if may_be_phrase
        && end == raw_end
        && let Some(phrase_end) =
            text.unless_hidden(|| read_phrase(text, start, end, setting), None)?
    {
        return Ok(Outcome::mask(Span::new(start, phrase_end, setting.class.kind())));
    }
    let ends_line = text.unless_hidden(|| ends_line(text, end), false)?;
    let operator = || Ok(first_of(text, end, &OPERATORS)?.is_some());
    let meets_operator = text.unless_hidden(operator, true)?;
    if !code::is_bare_secret(
        &Bare { word, next: text.at(end)?, ends_line, meets_operator },
        setting,
    ) {
        return Ok(Outcome::NOTHING);
    }
    let mut span = Span::new(start, end, setting.class.kind());
    if setting.json_depth.is_some() && (word[0].is_ascii_digit() || word[0] == b'-') {
        end = text.skip(start, |byte| byte > b' ' && !b",}]\\\"".contains(&byte))?.min(end);
        span = Span { end, quote_depth: setting.json_depth, ..span };
    }
    let ending = if setting.in_query { Ending::Byte(b'&') } else { Ending::Space };
    Ok(Outcome::mask(span).then_if(goes_on, end, Probe::ValueRest(ending)))
}

fn ends_line(text: &Text, end: usize) -> Scan<bool> {
    let after = text.skip_blanks(end)?;
    Ok(text.line_break(after)?.is_some() || text.at(after)? == b'#' || text.quote(end)?.is_some())
}

/// Whether `at` may lie inside some string, whose quotes and escapes are then no part of a value.
pub fn is_enclosed(text: &Text, at: usize) -> bool {
    let before = text.before(at);
    let line = &before[memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1)..];
    line.len() >= LOOKBEHIND
        || line.starts_with(marker::OPENING)
        || memchr::memchr3(b'"', b'\'', b'`', line).is_some()
}

fn read_bare(text: &Text, start: usize, setting: &Setting) -> Scan<usize> {
    let mut at = start;
    while !text.is_far(at) {
        let (slashes, byte) = text.escape(at)?;
        let ends = match byte {
            b' ' if slashes > 0 => false,
            ..=b' ' => true,
            b'n' | b'r' | b't' if slashes > 0 => {
                is_enclosed(text, start) || !setting.is_environment()
            }
            b'u' if slashes > 0 => {
                text.has(at + slashes, b"u0026")? && starts_field(text, at + slashes + 5)?
            }

            b'"' | b'\'' | b'`' => {
                let next = text.at(at + slashes + 1)?;
                // What follows a string's end; anything else makes the quote part of the value.
                next <= b' '
                    || b",;:.+&|/)]}<>\"'`\\".contains(&next)
                    || setting.json_depth.is_some()
            }
            b'&' | b'#' | b')' if setting.in_query => {
                byte == b'&' || setting.class.kind != SecretKind::Password
            }
            b'&' | b';' | b',' => {
                !setting.is_environment() && starts_field(text, at + slashes + 1)?
            }
            b'<' => text.at(at + slashes + 1)? == b'/',
            _ => false,
        };
        if ends {
            break;
        }
        at += slashes + 1;
    }
    Ok(at)
}

/// Whether the next field of a query or connection string starts at `at`.
fn starts_field(text: &Text, at: usize) -> Scan<bool> {
    let mut end = text.skip(at, |byte| is_name_byte(byte) || byte == b'.')?;
    if end > at && text.at(at)?.is_ascii_uppercase() && text.at(end)? == b' ' {
        end = text.skip(end + 1, is_name_byte)?;
    }
    Ok(end > at
        && matches!(text.at(end)?, b'=' | b':')
        && shape::looks_written(text.slice(at, end)))
}

/// Takes off the punctuation of the sentence or structure around a bare value.
fn trim<'a>(mut word: &'a [u8], setting: &Setting) -> &'a [u8] {
    while let [rest @ .., last] = word {
        let is_unopened = |opener| !rest.contains(&opener);
        let is_around = match last {
            b',' | b';' => true,
            b'.' | b':' => !setting.is_environment() && !rest.ends_with(b"."),
            b')' => is_unopened(b'('),
            b']' => is_unopened(b'['),
            b'}' => is_unopened(b'{'),
            b'>' => is_unopened(b'<'),
            _ => false,
        };
        if !is_around {
            break;
        }
        word = rest;
    }
    word
}

/// The end of an unquoted passphrase of several words that fills the rest of its line.
fn read_phrase(
    text: &Text,
    start: usize,
    first_end: usize,
    setting: &Setting,
) -> Scan<Option<usize>> {
    let is_letter =
        |byte: u8| byte.is_ascii_alphanumeric() || b" !'@".contains(&byte) || byte >= 0x80;
    let end = text.skip(first_end, is_letter)?;
    // After a space, a quote opens something in a sentence.
    let closes_string = text.quote(end)?.is_some() && text.at(end - 1)? != b' ';
    let ends_line = text.line_break(end)?.is_some() || text.at(end)? == b'#' || closes_string;
    let phrase = text.slice(start, end).trim_ascii_end();
    let is_phrase = ends_line
        && phrase.iter().all(|&byte| is_letter(byte))
        && judge::is_passphrase(phrase, setting);
    Ok(is_phrase.then_some(start + phrase.len()))
}
