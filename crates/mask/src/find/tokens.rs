//! Reads the tokens of the `vendors` table.

use std::ops::{Range, RangeInclusive};

use super::vendors::{VENDORS, Vendor};
use super::{Outcome, Probe, Span};
use crate::shape;
use crate::text::{Scan, Text};
use crate::triggers::{GRAM_LEN, TriggerList};

const AWS_SECRET_LEN: usize = 40;
/// How many words after an AWS key's id its secret half is looked for.
const AWS_SECRET_REACH: u8 = 8;
/// A prefix this long does not turn up by chance, even in gigabytes of base64.
const UNIQUE_PREFIX_LEN: usize = 7;
/// So much base64 beside a prefix makes it a part of some data, and so much is looked at.
const DATA_LEN: RangeInclusive<usize> = 20..=64;

/// One prefix of one row of the table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prefix {
    row: u16,
    index: u8,
}

impl Prefix {
    pub fn vendor(self) -> &'static Vendor {
        &VENDORS[usize::from(self.row)]
    }

    /// Whether the prefix is unlikely to occur by chance in a word or in base64.
    fn is_telling(self) -> bool {
        let bytes = self.bytes();
        bytes.len() >= GRAM_LEN && bytes.iter().any(|byte| matches!(byte, b'-' | b'_'))
    }

    fn is_aws_key_id(self) -> bool {
        self.vendor().kind == "aws" && self.vendor().exact
    }

    pub fn bytes(self) -> &'static [u8] {
        self.vendor().prefixes[usize::from(self.index)].as_bytes()
    }
}

pub fn add_triggers(list: &mut TriggerList) {
    for (row, vendor) in (0..).zip(VENDORS) {
        for (index, prefix) in (0..).zip(vendor.prefixes) {
            let probe = Probe::Token(Prefix { row, index });
            match vendor.followers {
                Some(followers) => list.add_before(prefix.as_bytes(), followers, probe),
                None => list.add(prefix.as_bytes(), probe),
            }
        }
    }
}

/// Whether the text at `at` plainly departs from the prefix, in a byte that starts no escape.
#[inline]
pub fn is_hopeless(plain: &[u8], at: usize, prefix: Prefix) -> bool {
    let is_plain = |byte: &u8| !b"%\\".contains(byte);
    let mut pairs = plain[at..].iter().zip(prefix.bytes());
    if let Some((byte, _)) = pairs.find(|(byte, expected)| byte != expected) {
        return is_plain(byte);
    }
    prefix.vendor().head.is_some_and(|(len, _)| {
        let mut head = plain[at..].iter().skip(prefix.bytes().len()).take(len);
        head.any(|byte| !byte.is_ascii_alphanumeric())
    })
}

pub fn token(text: &Text, at: usize, prefix: Prefix) -> Scan<Outcome> {
    let vendor = prefix.vendor();
    // Inside a word, the trigger's start has been let through, and only a telling prefix counts.
    let is_glued = !text.starts_word(at);
    let is_joined = is_glued || text.before(at).last().is_some_and(|byte| b"-_./+".contains(byte));
    let follows_margin = || matches!(text.line_before(at), b"+" | b"-");
    if (is_glued && !prefix.is_telling()) || (vendor.alone && is_joined && !follows_margin()) {
        return Ok(Outcome::NOTHING);
    }
    let first = if is_glued { at + GRAM_LEN - 1 } else { at };
    if !vendor.keeps_prefix {
        text.hold_from(first);
    }
    let mut body_start = at;
    for &expected in prefix.bytes() {
        let (byte, next) = text.decoded(body_start)?;
        if byte != expected {
            return Ok(Outcome::NOTHING);
        }
        body_start = next;
    }
    let start = if vendor.keeps_prefix { body_start } else { first };
    text.hold_from(start);
    if let Some((len, mark)) = vendor.head {
        let head_end = text.skip(body_start, |byte| byte.is_ascii_alphanumeric())?;
        if head_end != body_start + len || text.decoded(head_end)?.0 != mark {
            return Ok(Outcome::NOTHING);
        }
    }

    let end = read_body(text, body_start, vendor.punctuation, Text::is_far)?;
    let (body, goes_on) = (text.slice(body_start, end), text.is_far(end));
    let is_aws_key_id = prefix.is_aws_key_id();
    if body.len() < vendor.min_len
        || (vendor.dotted && !body.contains(&b'.'))
        || (vendor.exact && body.len() > vendor.min_len)
        || (is_aws_key_id && body.iter().any(u8::is_ascii_lowercase))
        || (vendor.exact && !is_aws_key_id && shape::looks_written(body))
        || shape::is_filler(shape::sample(body))
        || is_slug(body)
        || body.get(..4).is_some_and(|start| start.eq_ignore_ascii_case(b"your"))
            && !shape::has_humps(body)
        || (is_glued && shape::looks_written(body))
        || is_by_chance(text, prefix, at, body_start..end)?
    {
        return Ok(Outcome::NOTHING);
    }
    // The longer prefix is the better witness: `sk-ant-` over `sk-`.
    let rank = 64u8.saturating_sub(prefix.bytes().len() as u8);
    let found = Outcome::mask(Span::new(start, end, vendor.kind).ranked(rank));
    Ok(if goes_on {
        found.then(end, Probe::TokenRest(prefix))
    } else {
        found.then_if(is_aws_key_id, end, Probe::AwsSecret { words_left: AWS_SECRET_REACH })
    })
}

/// Whether what reads as a token lies inside longer base64, such as a signature or a picture.
fn is_by_chance(text: &Text, prefix: Prefix, at: usize, body: Range<usize>) -> Scan<bool> {
    if prefix.bytes().len() >= UNIQUE_PREFIX_LEN {
        return Ok(false);
    }
    let is_data_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(&byte);
    let is_data = |run: &[u8]| {
        run.len() >= *DATA_LEN.start()
            && (shape::contains(run, "AAAA") || shape::has_humps(run) && !shape::looks_written(run))
    };
    let before = text.before(at).iter().rev().take(*DATA_LEN.end());
    let start = at - before.take_while(|&&byte| is_data_byte(byte)).count();
    // What a marker replaced may have been data.
    let follows_data = is_data(text.slice(start, at)) || text.follows_marker(start);
    let is_usual = body.len() == prefix.vendor().usual_len();
    if !is_data_byte(text.at(body.end)?) || text.is_far(body.end) {
        return Ok(follows_data && !is_usual);
    }
    // Wrapped data may have its line start with the prefix.
    let mut end = body.end;
    while !is_usual && end < body.end + DATA_LEN.end() && is_data_byte(text.at(end)?) {
        end += 1;
    }
    let is_wrapped =
        prefix.bytes().iter().all(|&byte| shape::is_base64(byte)) && matches!(end - start, 64 | 76);
    Ok(follows_data || is_wrapped || is_data(text.slice(body.end, end)))
}

pub fn rest(text: &Text, at: usize, prefix: Prefix) -> Scan<Outcome> {
    text.hold_from(at);
    let end = read_body(text, at, prefix.vendor().punctuation, Text::is_stage_end)?;
    let found = Outcome::mask(Span::new(at, end, prefix.vendor().kind).continuing(true));
    Ok(found.then_if(text.is_stage_end(end), end, Probe::TokenRest(prefix)))
}

/// The secret half of an AWS key has no prefix, but follows its id in CSV files and tables.
pub fn aws_secret(text: &Text, at: usize, words_left: u8) -> Scan<Outcome> {
    let start =
        text.skip(at, |byte| matches!(byte, b' ' | b'"' | b'\'' | b',' | b':' | b'=' | b'|'))?;
    text.hold_from(start);
    let end = read_body(text, start, "+/", Text::is_far)?;
    let word = text.slice(start, end);
    if word.len() == AWS_SECRET_LEN && shape::has_humps(word) && !shape::looks_written(word) {
        return Ok(Outcome::mask(Span::new(start, end, "aws").ranked(0)));
    }
    let next = text.line_break(end)?.unwrap_or(end + 1);
    Ok(match words_left.checked_sub(1) {
        Some(words_left) => Outcome::go_on(next, Probe::AwsSecret { words_left }),
        None => Outcome::NOTHING,
    })
}

/// The end of a run of letters, digits and `punctuation`, or the first place that is `far`.
#[inline]
pub fn read_body<'a>(
    text: &Text<'a>,
    mut at: usize,
    punctuation: &str,
    far: fn(&Text<'a>, usize) -> bool,
) -> Scan<usize> {
    let belongs =
        |byte: u8| byte.is_ascii_alphanumeric() || punctuation.bytes().any(|mark| mark == byte);
    while !far(text, at) {
        if text.at(at)?.is_ascii_alphanumeric() {
            at += 1;
            continue;
        }
        let (byte, next) = text.decoded(at)?;
        // A dot that nothing follows ends the sentence, not the token.
        if !belongs(byte) || (byte == b'.' && (text.at(next)? == b'.' || !belongs(text.at(next)?)))
        {
            break;
        }
        at = next;
    }
    Ok(at)
}

/// Whether the body is short words joined by punctuation, as in `sk-ecdsa-sha2-nistp256`.
fn is_slug(body: &[u8]) -> bool {
    let parts = || shape::sample(body).split(|byte| b"-_./".contains(byte));
    !shape::is_hex(body)
        && parts().all(|part| part.len() < 16)
        && (!parts().any(shape::has_humps) || shape::looks_written(body))
}
