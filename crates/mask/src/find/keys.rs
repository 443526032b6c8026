//! Private keys: after a key's first line, masks each word that looks like key material.
//!
//! Going word by word leaves the armour and whatever prefixes the lines (a diff, `cat -n`,
//! timestamps) as they are. The search ends at `END`, or soon after the key material does.

use super::tokens::read_body;
use super::values::Ending;
use super::{Outcome, Probe, Span};
use crate::shape;
use crate::text::{Scan, Text};
use crate::triggers::TriggerList;

const KIND: &str = "private-key";
/// How much other text may stand before the next piece of key, a line break counting extra.
const MAX_NOISE: u16 = 1000;
const LINE_COST: u16 = 100;
const MAX_LABEL_LEN: usize = 48;

/// How the DER of a private key starts, in base64; `?` is any character. Public keys and
/// certificates have no version number in that place, so they start otherwise.
const BARE_STARTS: &[&[u8]] = &[
    b"MII???IBAAK",      // RSA, PKCS #1
    b"MII???IBADANBgkq", // RSA, PKCS #8
    b"MHcCAQEEI",        // P-256, SEC 1
    b"MIGHAgEAMBMG",     // P-256, PKCS #8
    b"MC4CAQAwBQYDK2V",  // Ed25519 and X25519
    b"b3BlbnNzaC1rZXkt", // OpenSSH
];

/// The private members of a JSON Web Key, and how long each is at least.
const WEB_KEY_MEMBERS: [(&str, usize); 6] =
    [("d", 42), ("p", 128), ("q", 128), ("dp", 128), ("dq", 128), ("qi", 128)];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Body {
    noise_left: u16,
    last: Last,
    /// OpenVPN writes its keys in hexadecimal.
    hex: bool,
}

/// Where the last piece of key was.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Last {
    /// It was cut off right here.
    Unfinished,
    /// It ended right here.
    Adjacent,
    ThisLine,
    LineBefore,
    LongAgo,
    Nowhere,
}

impl Body {
    const START: Body = Body { noise_left: MAX_NOISE, last: Last::Nowhere, hex: false };
}

pub fn add_triggers(list: &mut TriggerList) {
    list.add(b"BEGIN", Probe::KeyArmour);
    list.add(b"-Lines:", Probe::KeyArmour);
    for (member, _) in WEB_KEY_MEMBERS {
        for rest in ["\":", "\\\"", "\\\\"] {
            list.add(format!("\"{member}{rest}").as_bytes(), Probe::WebKey);
        }
    }
    for start in BARE_STARTS.iter().skip(1) {
        list.add(start.strip_suffix(b"???IBADANBgkq").unwrap_or(start), Probe::KeyWithoutArmour);
    }
}

/// `-----BEGIN … PRIVATE KEY-----` and its relatives, or PuTTY's `Private-Lines:`.
pub fn armour(text: &Text, at: usize) -> Scan<Outcome> {
    if text.before(at).ends_with(b"Private") && text.has(at, b"-Lines:")? {
        return Ok(Outcome::go_on(at + b"-Lines:".len(), Probe::KeyBody(Body::START)));
    }
    if !text.has(at, b"BEGIN")? {
        return Ok(Outcome::NOTHING);
    }
    let (mut label, mut end) = (Vec::new(), at);
    while label.len() < MAX_LABEL_LEN {
        let (byte, next) = text.decoded(end)?;
        match byte {
            b' ' | b'+' => {}
            _ if byte.is_ascii_alphanumeric() => label.push(byte.to_ascii_uppercase()),
            _ => break,
        }
        end = next;
    }
    let says = |words: &[u8]| memchr::memmem::find(&label, words).is_some();
    let hex = says(b"STATICKEY");
    if text.at(end)? == b'-' && (hex || says(b"PRIVATEKEY") || says(b"SECRETKEY")) {
        return Ok(Outcome::go_on(end, Probe::KeyBody(Body { hex, ..Body::START })));
    }
    Ok(Outcome::NOTHING)
}

pub fn without_armour(text: &Text, at: usize) -> Scan<Outcome> {
    if !text.starts_word(at) {
        return Ok(Outcome::NOTHING);
    }
    text.hold_from(at);
    'starts: for start in BARE_STARTS {
        for (offset, &expected) in start.iter().enumerate() {
            let byte = text.at(at + offset)?;
            if byte != expected && !(expected == b'?' && shape::is_base64(byte)) {
                continue 'starts;
            }
        }
        return body(text, at, Body::START);
    }
    Ok(Outcome::NOTHING)
}

pub fn web_key(text: &Text, at: usize) -> Scan<Outcome> {
    let name_end = text.skip(at + 1, |byte| byte.is_ascii_lowercase())?;
    let member =
        WEB_KEY_MEMBERS.iter().find(|(name, _)| name.as_bytes() == text.slice(at + 1, name_end));
    let (Some(&(_, min_len)), Some(quote)) = (member, text.quote(name_end)?) else {
        return Ok(Outcome::NOTHING);
    };
    if text.at(name_end + quote.width())? != b':' {
        return Ok(Outcome::NOTHING);
    }
    let opening = text.skip_blanks(name_end + quote.width() + 1)?;
    if text.quote(opening)? != Some(quote) {
        return Ok(Outcome::NOTHING);
    }
    let start = opening + quote.width();
    text.hold_from(start);
    let end = read_body(text, start, "-_", Text::is_far)?;
    let value = text.slice(start, end);
    // An SVG path, also called `d`, is mostly digits.
    let is_key = value.len() >= min_len
        && shape::has_humps(value)
        && shape::looks_random(value)
        && value.iter().filter(|byte| byte.is_ascii_digit()).count() * 5 < value.len() * 2;
    let found = Outcome::mask(Span::new(start, end, KIND));
    Ok(match text.is_far(end) {
        true if is_key => found.then(end, Probe::ValueRest(Ending::Quote(quote))),
        false if is_key && text.quote(end)? == Some(quote) => found,
        _ => Outcome::NOTHING,
    })
}

pub fn body(text: &Text, at: usize, state: Body) -> Scan<Outcome> {
    text.hold_from(at);
    let start = if state.last == Last::Adjacent { skip_soft_break(text, at)? } else { at };
    // Stages move when earlier text is masked, so they must not cut a word that is to be judged.
    let far = if state.last == Last::Unfinished { Text::is_stage_end } else { Text::is_far };
    let mut end = read_body(text, start, "+/", far)?;
    let cut_off = far(text, end);
    let word = text.slice(start, end);
    if !cut_off && (!word.is_empty() || state.last == Last::Unfinished) {
        for _ in 0..2 {
            if let (b'=', next) = text.decoded(end)? {
                end = next;
            }
        }
    }
    if state.last == Last::Unfinished || is_key_material(text, start, end, state)? {
        // A diff's `+` is base64 too, but worth keeping.
        let is_added_line = word.starts_with(b"+") && text.line_before(at).is_empty();
        let span = Span::new(at + usize::from(is_added_line), end, KIND).ranked(0);
        let last = if cut_off { Last::Unfinished } else { Last::Adjacent };
        let next = Probe::KeyBody(Body { noise_left: MAX_NOISE, last, ..state });
        return Ok(Outcome::mask(span.continuing(state.last != Last::Nowhere)).then(end, next));
    }
    if matches!(word, b"END" | b"BEGIN" | b"MAC") || word.starts_with(b"END+") {
        return Ok(Outcome::NOTHING);
    }

    let line_break = text.line_break(at)?;
    let next = match line_break {
        Some(next) => next,
        None if start == at && end > at => end,
        None => match text.escape(at)? {
            (slashes @ 1.., b't') => at + slashes + 1,
            _ => text.decoded(at)?.1,
        },
    };
    let ends_line = line_break.is_some() && !matches!(text.at(next - 1)?, b'\r' | b'r');
    let last = match state.last {
        Last::Adjacent | Last::ThisLine if ends_line => Last::LineBefore,
        Last::Adjacent => Last::ThisLine,
        Last::LineBefore if ends_line => Last::LongAgo,
        last => last,
    };
    let cost = (next - at) as u16 + if ends_line { LINE_COST } else { 0 };
    Ok(match state.noise_left.checked_sub(cost) {
        Some(noise_left) => {
            Outcome::go_on(next, Probe::KeyBody(Body { noise_left, last, ..state }))
        }
        None => Outcome::NOTHING,
    })
}

/// Skips what stands for a line break in a key on one line, which then gets one marker.
fn skip_soft_break(text: &Text, mut at: usize) -> Scan<usize> {
    for _ in 0..2 {
        match (text.escape(at)?, text.decoded(at)?) {
            ((slashes @ 1..=16, b'n' | b'r'), _) => at += slashes + 1,
            (_, (b' ', next)) => at = next,
            (_, (b'\n' | b'\r', next)) if next > at + 1 => at = next,
            _ => break,
        }
    }
    Ok(at)
}

fn is_key_material(text: &Text, start: usize, end: usize, state: Body) -> Scan<bool> {
    let word = text.slice(start, end);
    let before = text.before(start);
    // After these comes a digest, or the random half of an id, such as a tool call's.
    let is_labelled = state != Body::START
        && ["_", "sha512-", "sha384-", "sha256-", "sha1-", "SHA256:", " h1:"]
            .iter()
            .any(|label| before.ends_with(label.as_bytes()));
    // A long word is judged once, by its start, though a window cuts it.
    let is_tail = state != Body::START
        && before.last().is_some_and(|&byte| {
            matches!(byte, b'+' | b'/')
                || (byte.is_ascii_alphanumeric() && !text.starts_word(start))
        });
    if word.len() < 4 || is_labelled || is_tail {
        return Ok(false);
    }
    if shape::is_hex(word) {
        let is_zeros = word.len() >= 16 && word.iter().all(|&byte| byte == b'A');
        return Ok(is_zeros || (state.hex && word.len() == 32));
    }
    let is_random = shape::has_humps(word) && !shape::looks_written(word);
    if word.len() >= 40 {
        return Ok(is_random
            || (word.len() >= 60 && word.iter().filter(|&&byte| byte == b'/').count() < 4));
    }
    // A short piece is a key's last line, or where it was cut short.
    let after = text.skip_blanks(end)?;
    let ends_line = text.line_break(after)?.is_some()
        || text.quote(after)?.is_some()
        || b"-.%<[\xe2".contains(&text.at(after)?);
    let follows_key = state.last <= Last::LineBefore;
    let could_be_last = word.ends_with(b"=")
        || (word.len() >= 8 && (shape::has_humps(word) || shape::looks_random(word)));
    Ok((word.len() >= 16 && is_random && (ends_line || follows_key))
        || (ends_line && follows_key && could_be_last))
}
