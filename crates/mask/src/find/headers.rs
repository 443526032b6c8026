//! HTTP's `Authorization` and cookie headers, and `Bearer` wherever it stands.

use super::bare::bare;
use super::judge::{self, Form};
use super::names::{self, NameClass, SecretKind, Strictness, is_name_byte};
use super::values::{self, Ending, Setting};
use super::{Outcome, Probe, Span, expressions, harmless};
use crate::shape::{self, is_one_of};
use crate::text::{Scan, Text};

const SCHEMES: &str =
    "bearer basic token apikey api-key key bot negotiate ntlm oauth jwt ssws splunk sharedkey dpop";
const COOKIE_ATTRIBUTES: &str = "path domain expires max-age samesite priority";
const CREDENTIAL: NameClass = NameClass { kind: SecretKind::Secret, strictness: Strictness::Any };

pub fn authorization(text: &Text, at: usize, setting: &Setting) -> Scan<Outcome> {
    let start = skip_to_header_value(text, at)?;
    let scheme_end = text.skip(start, is_name_byte)?;
    let scheme = text.slice(start, scheme_end);
    if text.at(scheme_end)? != b' ' || (scheme.len() > 10 && !shape::looks_written(scheme)) {
        let strictness = setting.class.strictness.max(Strictness::Mixed);
        let setting = Setting { class: CREDENTIAL.with_strictness(strictness), ..*setting };
        return values::value(text, at, &setting);
    }
    text.hold_nothing();
    let strictness = if is_one_of(scheme, SCHEMES) { Strictness::Any } else { Strictness::Random };
    let found = credential(text, text.skip_blanks(scheme_end)?, strictness)?;
    if found.span.is_none() && scheme.eq_ignore_ascii_case(b"digest") {
        text.hold_nothing();
        return digest_response(text, scheme_end);
    }
    Ok(found)
}

fn digest_response(text: &Text, mut at: usize) -> Scan<Outcome> {
    while text.line_break(at)?.is_none() {
        if text.has(at, b"response=")? {
            return values::value(
                text,
                at + b"response=".len(),
                &Setting::new(Form::Tight, CREDENTIAL),
            );
        }
        at += 1;
    }
    Ok(Outcome::NOTHING)
}

pub fn bearer(text: &Text, at: usize) -> Scan<Outcome> {
    if !text.starts_word(at) || !text.has_folded(at, b"bearer")? {
        return Ok(Outcome::NOTHING);
    }
    match text.decoded(at + b"bearer".len())? {
        (b' ' | b'+', start) => credential(text, start, Strictness::Mixed),
        _ => Ok(Outcome::NOTHING),
    }
}

fn credential(text: &Text, start: usize, strictness: Strictness) -> Scan<Outcome> {
    text.hold_from(start);
    // Parameters, such as `Credential=…` and `realm="…"`, are judged by their own names.
    let word_end = text.skip(start, |byte| byte.is_ascii_alphabetic() || byte == b'_')?;
    let word = text.slice(start, word_end);
    let is_parameter = text.at(word_end)? == b'='
        && text.at(word_end + 1)? > b' '
        && text.at(word_end + 1)? != b'='
        && shape::looks_written(word);
    if is_parameter
        || (is_one_of(word, "token tokens auth header scheme credentials")
            && !is_name_byte(text.at(word_end)?))
    {
        return Ok(Outcome::NOTHING);
    }
    bare(text, start, &Setting::new(Form::Argument, CREDENTIAL.with_strictness(strictness)))
}

/// Skips a quote, or the bracket in which Go prints a header's values.
fn skip_to_header_value(text: &Text, at: usize) -> Scan<usize> {
    Ok(match values::skip_opening(text, at)? {
        (start, None) if text.at(start)? == b'[' => start + 1,
        (start, _) => start,
    })
}

pub fn cookies(text: &Text, at: usize, setting: &Setting) -> Scan<Outcome> {
    let start = skip_to_header_value(text, at)?;
    let name_end = text.skip(start, is_cookie_name_byte)?;
    if text.at(name_end)? == b'=' && !matches!(text.at(name_end + 1)?, b'=' | ..=b' ') {
        return cookie(text, start);
    }
    values::value(text, at, setting)
}

/// One `name=value` of a cookie header. Short values, such as `lang=en`, are settings.
pub fn cookie(text: &Text, at: usize) -> Scan<Outcome> {
    let name_start = text.skip_blanks(at)?;
    let name_end = text.skip(name_start, is_cookie_name_byte)?;
    let name = text.slice(name_start, name_end);
    if name.is_empty() || text.at(name_end)? != b'=' {
        return Ok(Outcome::NOTHING);
    }
    cookie_value(text, name_end + 1, name)
}

pub fn cookie_value(text: &Text, at: usize, name: &[u8]) -> Scan<Outcome> {
    text.hold_from(at);
    let start = text.skip_quote(at)?;
    let mut end = start;
    while !text.is_far(end) {
        match text.decoded(end)? {
            (..=b' ' | b';' | b'"' | b'\'' | b'\\' | b',' | b']', next) if next == end + 1 => break,
            (_, next) => end = next,
        }
    }
    let value = text.slice(start, end);
    let is_session = names::mentions_secret(name)
        || shape::words(name).any(|word| is_one_of(word, "session sessionid sid"));
    let is_secret = (judge::meets(value, Strictness::Mixed)
        || (is_session && value.len() >= 6)
        || value.len() >= 20)
        && !is_one_of(name, COOKIE_ATTRIBUTES)
        && !harmless::is_placeholder(value)
        && !expressions::opens_code(text, start)?;
    let found = Outcome::mask_if(is_secret, Span::new(start, end, "cookie"));
    let found = found.then_if(text.is_far(end), end, Probe::ValueRest(Ending::Byte(b';')));
    Ok(found.then(end, Probe::NextCookie))
}

/// Goes from within or after one cookie's value to the next cookie.
pub fn next_cookie(text: &Text, mut at: usize) -> Scan<Outcome> {
    while !text.is_stage_end(at) {
        match text.at(at)? {
            b';' => return Ok(Outcome::go_on(at + 1, Probe::Cookie)),
            ..=b' ' | b',' => return Ok(Outcome::NOTHING),
            b'\\' if text.line_break(at)?.is_some() => return Ok(Outcome::NOTHING),
            _ => at += 1,
        }
    }
    Ok(Outcome::go_on(at, Probe::NextCookie))
}

fn is_cookie_name_byte(byte: u8) -> bool {
    is_name_byte(byte) || byte == b'.'
}
