//! Passwords that stand between a user and a host: in URLs, data source names and `.pgpass`.

use super::bare::bare;
use super::names::{Strictness, is_name_byte};
use super::values::{self, Ending, Setting};
use super::{Outcome, Probe, Span, harmless, judge};
use crate::shape::{self, is_one_of};
use crate::text::{Scan, Text};
use crate::triggers::{GRAM_LEN, TriggerList};

/// The longest word that can stand before `@tcp(`.
const MAX_LOGIN_LEN: usize = 96;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Style {
    /// `user:password@host`
    Plain,
    /// `user%3Apassword%40host`
    Encoded,
    /// `user/password@host`
    Oracle,
}

const OPENINGS: &[(&[u8], Style)] = &[
    (b"://", Style::Plain),
    (b"%3A%2F%2F", Style::Encoded),
    (b":thin:", Style::Oracle),
    (b"sqlplus ", Style::Oracle),
];

/// Of PostgreSQL, a second one, PgBouncer, and any.
const PGPASS_PORTS: [&[u8]; 4] = [b":5432:", b":5433:", b":6432:", b":*:"];

pub fn add_triggers(list: &mut TriggerList) {
    for (index, (opening, _)) in (0..).zip(OPENINGS) {
        list.add(opening, Probe::Url(index));
    }
    list.add_before(b"://", b":%${<", Probe::Url(0));
    for port in PGPASS_PORTS {
        list.add(port, Probe::Pgpass);
    }
    list.add_before(b":*:", b"*", Probe::Pgpass);
    list.add(b"@tcp(", Probe::GoDataSource);
}

/// Whether the URL at `at` plainly has no user.
#[inline]
pub fn is_hopeless(plain: &[u8], at: usize) -> bool {
    plain[at..].starts_with(b"://")
        && plain[at + 3..]
            .iter()
            .take(64)
            .find(|byte| matches!(byte, b'/' | b':' | b'@' | b' '))
            .is_some_and(|byte| matches!(byte, b'/' | b' '))
}

pub fn url(text: &Text, at: usize, index: u8) -> Scan<Outcome> {
    let (opening, style) = OPENINGS[usize::from(index)];
    if !text.has(at, opening)? {
        return Ok(Outcome::NOTHING);
    }
    user_info(text, at + opening.len(), style)
}

pub fn user_info(text: &Text, user: usize, style: Style) -> Scan<Outcome> {
    let read = |at| match style {
        Style::Encoded => text.decoded(at),
        Style::Plain | Style::Oracle => Ok((text.at(at)?, at + 1)),
    };
    let separator = if style == Style::Oracle { b'/' } else { b':' };
    text.hold_from(user);
    let (mut at, mut is_address) = (user, false);
    let start = loop {
        match read(at)? {
            (byte, next) if byte == separator => break next,
            (b'@', next) => {
                // A token in place of a user, as Git hosts and Sentry take it.
                let name = text.slice(user, at);
                if name.len() >= 20
                    && judge::meets(name, Strictness::Random)
                    && !harmless::is_placeholder(name)
                {
                    return Ok(Outcome::mask(Span::new(user, at, "secret")));
                }
                (at, is_address) = (next, true);
            }
            (..=b' ' | b'/' | b'?' | b'#' | b'[' | b'"' | b'\'' | b'\\', _) => {
                return Ok(Outcome::NOTHING);
            }
            (_, next) => at = next,
        }
    };
    let name = text.slice(user, at);
    // With an empty or dummy password, the user is the secret.
    let is_token =
        name.len() >= 20 && !name.contains(&b'.') && judge::meets(name, Strictness::Random);
    if is_token && (text.at(start)? == b'@' || text.has(start, b"x-oauth-basic@")?) {
        return Ok(Outcome::mask(Span::new(user, at, "secret")));
    }
    if !is_token {
        text.hold_from(start);
    }

    // People leave `@`, `/` and `#` unescaped, so the password runs to the host's own `@`.
    let (mut at, mut end) = (start, None);
    while !text.is_far(at) {
        let (byte, next) = read(at)?;
        let so_far = text.slice(start, at);
        let is_port =
            || so_far.iter().all(u8::is_ascii_digit) && !so_far.is_empty() && so_far.len() <= 5;
        let follows_host = |end: usize| is_host(text.slice(end + 1, at));
        match byte {
            b'@' => end = Some(at),
            b'/' | b'?' | b'#' | b',' | b')' | b'\'' | b';'
                if end.map_or_else(|| is_address || is_port(), follows_host) =>
            {
                break;
            }
            b'/' if end.is_none()
                && (so_far.is_empty() && text.at(next)? == b'/'
                    || so_far.starts_with(b"$")
                    || so_far.starts_with(b"{"))
                && (so_far.is_empty() || harmless::is_placeholder(so_far)) =>
            {
                break;
            }
            b'\\' if text.line_break(at)?.is_some() || text.quote(at)?.is_some() || is_port() => {
                break;
            }
            ..=b' ' | b'"' => break,
            _ => {}
        }
        at = next;
    }
    let is_endless = end.is_none() && text.is_far(at) && shape::looks_random(text.slice(start, at));
    let Some(end) = end.or(is_endless.then_some(at)) else { return Ok(Outcome::NOTHING) };
    let password = text.slice(start, end);
    let is_example =
        is_one_of(name, "user username") && is_one_of(password, "pass password passwd pwd pw");
    let is_name = shape::looks_written(password)
        && password.len() > 4
        && password.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_');
    if is_example
        || is_name
        || harmless::is_placeholder(password)
        || (!is_endless && text.has(end, b"@sha256:")?)
    {
        return Ok(Outcome::NOTHING);
    }
    let found = Outcome::mask(Span::new(start, end, "password"));
    Ok(found.then_if(is_endless, end, Probe::ValueRest(Ending::Byte(b'@'))))
}

fn is_host(text: &[u8]) -> bool {
    let is_host_byte = |byte: &u8| {
        byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-_:[]()%".contains(byte)
    };
    text.len() >= 2 && text.iter().all(is_host_byte)
}

/// `host:5432:database:user:password`
pub fn pgpass(text: &Text, at: usize) -> Scan<Outcome> {
    let Some(len) = values::first_of(text, at, &PGPASS_PORTS)? else { return Ok(Outcome::NOTHING) };
    // An ARN or a CPE name has wildcards too, but more fields before them.
    let mut word = text.line_before(at).rsplit(|byte| b" \t\"'".contains(byte));
    if text.at(at + 1)? == b'*' && word.next().is_some_and(|host| host.contains(&b':')) {
        return Ok(Outcome::NOTHING);
    }
    let mut start = at + len;
    for _ in 0..2 {
        let end = text.skip(start, |byte| shape::is_word_byte(byte) || b"*-.".contains(&byte))?;
        if text.at(end)? != b':'
            || shape::is_hex(text.slice(start, end)) && text.slice(start, end) != b"db"
        {
            return Ok(Outcome::NOTHING);
        }
        start = end + 1;
    }
    bare(text, start, &Setting::PASSWORD)
}

/// `user:password@tcp(host)`, which has no scheme to announce it.
pub fn go_data_source(text: &Text, at: usize) -> Scan<Outcome> {
    let Some(len) = password_len(text.before(at), MAX_LOGIN_LEN) else {
        return Ok(Outcome::NOTHING);
    };
    text.hold_from(at - len);
    let password = text.slice(at - len, at);
    let is_secret = text.has(at, b"@tcp(")?
        && !harmless::is_placeholder(password)
        && !is_one_of(password, "pass password passwd pwd pw");
    Ok(Outcome::mask_if(is_secret, Span::new(at - len, at, "password")))
}

/// From where a last word like `user:password` must be held back, in case `@tcp(` follows.
pub fn data_source_ending(plain: &[u8]) -> Option<usize> {
    password_len(plain, MAX_LOGIN_LEN + GRAM_LEN).map(|len| plain.len() - len)
}

/// The length of the password, if the last word of `text` is `user:password` or `NAME=user:password`.
fn password_len(text: &[u8], longest: usize) -> Option<usize> {
    let is_part = |byte: &&u8| **byte > b' ' && !b"\"'`\\".contains(byte);
    let len = text.iter().rev().take(longest + 1).take_while(is_part).count();
    let mut word = &text[text.len() - len..];
    // A diff's mark or grep's `a.env:3:` may come first.
    let mut parts = word.splitn(3, |&byte| byte == b':');
    if let (Some(path), Some(number), Some(rest)) = (parts.next(), parts.next(), parts.next())
        && path.contains(&b'.')
        && number.iter().all(u8::is_ascii_digit)
    {
        word = rest;
    }
    word = &word[word.iter().position(|byte| !b"+-([".contains(byte))?..];
    let (lead, password) = word.split_at(memchr::memchr(b':', word)? + 1);
    let user = lead[..lead.len() - 1].rsplit(|&byte| byte == b'=').next()?;
    let is_user = user.first()?.is_ascii_lowercase() && user.iter().all(|&byte| is_name_byte(byte));
    (len <= longest && is_user && *password.first()? != b'/').then_some(password.len())
}
