//! Tokens whose mark stands inside them or at their end, and not at their start.
//!
//! To mask such a token whole, every unfinished word would have to be held back. So its first
//! seven characters, too few to matter, are let through, and the rest is held only if those
//! seven do not look like a word or a hash. Few words are hexadecimal, so those are held whole.

use super::tokens::read_body;
use super::{Outcome, Probe, Span};
use crate::text::{Beyond, Scan, Text};
use crate::triggers::{GRAM_LEN, TriggerList};
use crate::{marker, shape};

const SHOWN_LEN: usize = 7;
const LONGEST_LEAD: usize = 76;
const LONGEST_HEX_LEAD: usize = 36;

struct Mark {
    kind: &'static str,
    text: &'static [u8],
    lead: Lead,
    punctuation: &'static str,
    /// The fewest characters after the mark.
    min_len: usize,
}

/// What stands before a mark.
enum Lead {
    /// So much of the secret, in base64.
    Secret(usize),
    /// At least so many digits, which are no secret.
    Digits(usize),
    /// So much of the secret, in hexadecimal.
    Hex(usize),
}

#[rustfmt::skip]
const MARKS: &[Mark] = &[
    // Azure: AI services and DevOps; Storage, Cosmos DB and Batch; Entra client secrets
    Mark { kind: "azure", text: b"JQQJ99", lead: Lead::Secret(52), punctuation: "=", min_len: 18 },
    Mark { kind: "azure", text: b"+ASt", lead: Lead::Secret(76), punctuation: "+/=", min_len: 6 },
    Mark { kind: "azure", text: b"ACDb", lead: Lead::Secret(76), punctuation: "+/=", min_len: 6 },
    Mark { kind: "azure", text: b"+ABa", lead: Lead::Secret(76), punctuation: "+/=", min_len: 6 },
    Mark { kind: "azure", text: b"7Q~", lead: Lead::Digits(0), punctuation: "-_.~", min_len: 30 },
    Mark { kind: "azure", text: b"8Q~", lead: Lead::Digits(0), punctuation: "-_.~", min_len: 30 },
    Mark { kind: "telegram", text: b":AA", lead: Lead::Digits(8), punctuation: "-_", min_len: 32 },
    Mark { kind: "newrelic", text: b"NRAL", lead: Lead::Hex(36), punctuation: "", min_len: 0 },
    Mark { kind: "mailchimp", text: b"-us", lead: Lead::Hex(32), punctuation: "", min_len: 1 },
];

pub fn add_triggers(list: &mut TriggerList) {
    for (index, mark) in (0..).zip(MARKS) {
        if let (Lead::Hex(_), [_, _, _]) = (&mark.lead, mark.text) {
            list.add_before(mark.text, b"123456789", Probe::Mark(index));
            continue;
        }
        list.add(mark.text, Probe::Mark(index));
        list.add_before(mark.text, b".~", Probe::Mark(index));
    }
}

pub fn marked(text: &Text, at: usize, index: u8) -> Scan<Outcome> {
    let mark = &MARKS[usize::from(index)];
    let (before, body) = (text.before(at), at + mark.text.len());
    let start = match mark.lead {
        Lead::Secret(len) if is_lead(before, len) => at - len + SHOWN_LEN,
        Lead::Hex(len) if is_hex_lead(before, len, len) => at - len,
        Lead::Digits(len)
            if before.iter().rev().take_while(|byte| byte.is_ascii_digit()).count() >= len =>
        {
            body
        }
        _ => return Ok(Outcome::NOTHING),
    };
    text.hold_from(start);
    if !text.has(at, mark.text)? {
        return Ok(Outcome::NOTHING);
    }
    let end = read_body(text, body, mark.punctuation, Text::is_far)?;
    // A longer run is some other data, which holds the mark by chance.
    let fits = (mark.min_len..mark.min_len + 16).contains(&(end - body));
    Ok(Outcome::mask_if(fits, Span::new(start, end, mark.kind).ranked(0)))
}

/// From where the last word must be held back, in case a mark follows or has just begun.
pub fn unmarked_ending(plain: &[u8]) -> Option<usize> {
    let word = plain.iter().rev().take(LONGEST_HEX_LEAD + GRAM_LEN - 1);
    let word_len = word.take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'-').count();
    let opens_hex_token = |&len: &usize| {
        MARKS.iter().any(|mark| match mark.lead {
            Lead::Hex(lead) => {
                is_hex_lead(plain, len, len.min(lead))
                    && mark.text.starts_with(&plain[plain.len() - len.saturating_sub(lead)..])
            }
            _ => false,
        })
    };
    let hex = (1..=word_len).rev().find(opens_hex_token).map(|len| plain.len() - len);
    let base64 = (SHOWN_LEN..LONGEST_LEAD + GRAM_LEN)
        .take_while(|&len| len <= plain.len() && is_lead_byte(plain[plain.len() - len]))
        .filter(|&len| is_lead(plain, len))
        .last()
        .map(|len| plain.len() - len + SHOWN_LEN);
    hex.into_iter().chain(base64).min()
}

/// Whether a word starts `back` bytes before the end of `text` with `len` hexadecimal digits. New
/// Relic may put a region first, and capitals last.
fn is_hex_lead(text: &[u8], back: usize, len: usize) -> bool {
    let Some(start) = text.len().checked_sub(back) else { return false };
    let is_digit = |(at, byte): (usize, &u8)| {
        matches!(byte, b'0'..=b'9' | b'a'..=b'f')
            || b"eu01xx".starts_with(&text[start..=start + at])
            || (at >= 32 && *byte == b'F')
    };
    text[start..][..len].iter().enumerate().all(is_digit)
        && Text::new(text, start, Beyond::More).starts_word(start)
}

/// Whether the last `len` bytes of `text` are a word of base64 that starts like a key.
fn is_lead(text: &[u8], len: usize) -> bool {
    let Some(start) = text.len().checked_sub(len) else { return false };
    let (before, lead) = text.split_at(start);
    let shown = &lead[..SHOWN_LEN];
    let starts_word =
        before.ends_with(b"\\n") || !before.last().is_some_and(|&byte| is_lead_byte(byte));
    starts_word
        && !marker::ends(before)
        && lead.iter().all(|&byte| is_lead_byte(byte))
        && !shape::is_hex(shown)
        && !shown.iter().all(u8::is_ascii_uppercase)
        && !shown[1..].iter().all(|&byte| byte.is_ascii_lowercase() || byte == b'/')
}

fn is_lead_byte(byte: u8) -> bool {
    shape::is_base64(byte) && byte != b'='
}
