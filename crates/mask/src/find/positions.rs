//! Secrets with no name, known by their position: a call's second argument, a cookie jar's column.

use super::names::{NameClass, SecretKind, Strictness};
use super::{Outcome, Probe, headers, values};
use crate::text::{Scan, Text};
use crate::triggers::TriggerList;

/// Calls whose second argument is a key.
const CALLS: [&[u8]; 5] = [b"jwt.sign(", b"jwt.verify(", b"jwt.encode(", b"jwt.decode(", b"Hmac("];

pub fn add_triggers(list: &mut TriggerList) {
    list.add(b"jwt.", Probe::KeyedCall);
    list.add(b"Hmac", Probe::KeyedCall);
    // The end of `TRUE` or `FALSE`, a tab, and a path.
    for start in [&b"UE\t/"[..], b"SE\t/", b"E\\t/", b"\\\\t/"] {
        list.add(start, Probe::CookieJar);
    }
}

pub fn keyed_call(text: &Text, at: usize) -> Scan<Outcome> {
    let Some(len) = values::first_of(text, at, &CALLS)? else { return Ok(Outcome::NOTHING) };
    let (mut at, mut depth) = (at + len, 0u8);
    while depth > 0 || text.at(at)? != b',' {
        match text.at(at)? {
            b'(' | b'{' | b'[' => depth = depth.saturating_add(1),
            b')' | b'}' | b']' if depth > 0 => depth -= 1,
            b')' | b'\n' => return Ok(Outcome::NOTHING),
            _ => {}
        }
        at += 1;
    }
    let class = NameClass { kind: SecretKind::Secret, strictness: Strictness::Mixed };
    values::string_argument(text, at + 1, class)
}

/// A line of the file that curl and wget keep: host, flag, path, flag, expiry, name and value.
pub fn cookie_jar(text: &Text, at: usize) -> Scan<Outcome> {
    let mut start = at + 3;
    let mut fields = [&b""[..]; 4];
    for field in &mut fields {
        let end = text.skip(start, |byte| byte > b' ' && byte != b'\\')?;
        *field = text.slice(start, end);
        start = match text.escape(end)? {
            (0, b'\t') => end + 1,
            (slashes @ 1.., b't') => end + slashes + 1,
            _ => return Ok(Outcome::NOTHING),
        };
    }
    match fields {
        [[b'/', ..], b"TRUE" | b"FALSE", expiry, name] if expiry.iter().all(u8::is_ascii_digit) => {
            headers::cookie_value(text, start, name)
        }
        _ => Ok(Outcome::NOTHING),
    }
}
