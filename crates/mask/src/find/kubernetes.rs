//! The values of a Kubernetes Secret in YAML or JSON, whatever their names.
//!
//! `kubectl` prints `kind` after `data`, when the values have gone out. So they are told from a
//! ConfigMap's by being base64. The probe goes word by word, past whatever prefixes the lines.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::judge::Form;
use super::names::{NameClass, SecretKind, Strictness, is_name_byte};
use super::tokens::read_body;
use super::values::{self, Setting};
use super::{Outcome, Probe, Span};
use crate::shape;
use crate::text::{Scan, Text};
use crate::triggers::TriggerList;

const KIND: &str = "secret";
/// How many words may stand between two keys: a line's prefix, and a value.
const NEAR: u8 = 24;
/// The same from `kind` to `data`, over the metadata.
const FAR: u8 = u8::MAX;

/// Where in a manifest the probe is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    AfterVersion,
    AfterKind,
    Data,
    /// Within a long value of `data`.
    LongValue,
    StringData,
}

/// A key, what its value starts with, and the section that they open.
const OPENINGS: [(&str, &str, Section); 3] = [
    ("apiVersion", "v1", Section::AfterVersion),
    ("kind", "Secret", Section::AfterKind),
    ("stringData", "", Section::StringData),
];
/// Where a key's trigger starts, if its first letters are too common.
const STRING_DATA_OFFSET: usize = "strin".len();

pub fn add_triggers(list: &mut TriggerList) {
    for (index, (key, _, section)) in (0..).zip(OPENINGS) {
        list.add(&key.as_bytes()[trigger_offset(section)..], Probe::Manifest(index));
    }
}

fn trigger_offset(section: Section) -> usize {
    if section == Section::StringData { STRING_DATA_OFFSET } else { 0 }
}

pub fn opening(text: &Text, at: usize, index: u8) -> Scan<Outcome> {
    let (key, value, section) = OPENINGS[usize::from(index)];
    let Some(at) = at.checked_sub(trigger_offset(section)) else { return Ok(Outcome::NOTHING) };
    if !text.has(at, key.as_bytes())? || !text.starts_word(at) {
        return Ok(Outcome::NOTHING);
    }
    let Some(start) = value_start(text, at + key.len())? else { return Ok(Outcome::NOTHING) };
    let start = text.skip_quote(start)?;
    let end = start + value.len();
    if !text.has(start, value.as_bytes())? || is_name_byte(text.at(end)?) {
        return Ok(Outcome::NOTHING);
    }
    Ok(go_on(end, section, if section == Section::AfterKind { FAR } else { NEAR }))
}

fn go_on(at: usize, section: Section, words_left: u8) -> Outcome {
    Outcome::go_on(at, Probe::ManifestWord { section, words_left })
}

/// Where the value starts, if the word that ends at `end` is a key.
fn value_start(text: &Text, end: usize) -> Scan<Option<usize>> {
    let colon = text.skip_quote(end)?;
    if text.at(colon)? != b':' {
        return Ok(None);
    }
    let start = text.skip_blanks(colon + 1)?;
    Ok((colon > end || start > colon + 1 || text.line_break(start)?.is_some()).then_some(start))
}

pub fn word(text: &Text, at: usize, section: Section, words_left: u8) -> Scan<Outcome> {
    if section == Section::LongValue {
        text.hold_from(at);
        let end = read_body(text, at, "+/=", Text::is_stage_end)?;
        let section = if text.is_stage_end(end) { section } else { Section::Data };
        let found = Outcome::mask(Span::new(at, end, KIND).continuing(true));
        return Ok(found.then(end, Probe::ManifestWord { section, words_left }));
    }
    let is_key_byte = |byte: u8| is_name_byte(byte) || byte == b'.';
    let start = text.skip(at, |byte| !is_key_byte(byte) && !b"\\}".contains(&byte))?;
    let end = text.skip(start, is_key_byte)?;
    let key = text.slice(start, end);
    let is_closed = text.at(start)? == b'}' && section != Section::AfterKind;
    if words_left == 0 || is_closed || key == b"---" {
        return Ok(Outcome::NOTHING);
    }
    // A bare number is a line's.
    let may_be_key =
        key.iter().any(u8::is_ascii_alphabetic) || !key.is_empty() && text.quote(end)?.is_some();
    let Some(value) = (if may_be_key { value_start(text, end)? } else { None }) else {
        let next = if key.is_empty() { end + text.escape(end)?.0 + 1 } else { end };
        return Ok(go_on(next, section, words_left - 1));
    };
    let is_nested = text.before(start).ends_with(b"  ") || text.quote(end)?.is_some();
    match section {
        Section::AfterVersion | Section::AfterKind if key == b"data" => {
            Ok(go_on(value, Section::Data, NEAR))
        }
        Section::AfterKind if key != b"kind" => Ok(go_on(value, section, words_left - 1)),
        Section::Data if is_nested => encoded_value(text, value),
        // It may be a value's name, or the Secret's own field in a list.
        Section::StringData if is_nested && key == b"type" => Ok(go_on(value, section, NEAR)),
        Section::StringData if is_nested && !shape::is_one_of(key, "kind metadata") => {
            let class = NameClass { kind: SecretKind::Secret, strictness: Strictness::Any };
            let found = values::value(text, value, &Setting::new(Form::Argument, class))?;
            let next = found.span.map_or(value, |span| span.end);
            Ok(found.then(next, Probe::ManifestWord { section, words_left: NEAR }))
        }
        _ => Ok(Outcome::NOTHING),
    }
}

/// Masks one value of `data` and goes on, unless it shows that this is no Secret's.
fn encoded_value(text: &Text, at: usize) -> Scan<Outcome> {
    text.hold_from(at);
    let start = text.skip_quote(at)?;
    let end = read_body(text, start, "+/=", Text::is_far)?;
    let value = text.slice(start, end);
    let is_long = text.is_far(end);
    let is_whole = is_long || text.at(end)? <= b' ' || b"\\\"'".contains(&text.at(end)?);
    let groups = if is_long { &value[..value.len() / 4 * 4] } else { value };
    let Some(decoded) = STANDARD.decode(groups).ok().filter(|_| is_whole) else {
        return Ok(Outcome::NOTHING);
    };
    let is_text = str::from_utf8(&decoded).is_ok_and(|decoded| {
        decoded.chars().all(|letter| !letter.is_control() || letter.is_ascii_whitespace())
    });
    let is_random = value.len() >= 12 && shape::has_humps(value) && !shape::looks_written(value);
    let is_secret = is_text || is_random || is_long || value.ends_with(b"=");
    let section = if is_long { Section::LongValue } else { Section::Data };
    let found = Outcome::mask_if(is_secret, Span::new(start, end, KIND));
    Ok(found.then(end, Probe::ManifestWord { section, words_left: NEAR }))
}
