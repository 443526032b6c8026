//! Tokens whose mark stands inside them, not at their start: Azure's and Telegram's.
//!
//! To mask such a token whole, every unfinished word would have to be held back. So its first
//! seven characters, too few to matter, are let through, and the rest is held only if those
//! seven do not look like a word or a hash.

use super::tokens::read_body;
use super::{Outcome, Probe, Span};
use crate::text::{Scan, Text};
use crate::triggers::TriggerList;
use crate::{marker, shape};

const SHOWN_LEN: usize = 7;
const LONGEST_LEAD: usize = 76;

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
];

pub fn add_triggers(list: &mut TriggerList) {
    for (index, mark) in (0..).zip(MARKS) {
        list.add(mark.text, Probe::Mark(index));
        list.add_before(mark.text, b".~", Probe::Mark(index));
    }
}

pub fn marked(text: &Text, at: usize, index: u8) -> Scan<Outcome> {
    let mark = &MARKS[usize::from(index)];
    let (before, body) = (text.before(at), at + mark.text.len());
    let start = match mark.lead {
        Lead::Secret(len) if is_lead(before, len) => at - len + SHOWN_LEN,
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
    (SHOWN_LEN..LONGEST_LEAD + crate::triggers::GRAM_LEN)
        .take_while(|&len| len <= plain.len() && is_lead_byte(plain[plain.len() - len]))
        .filter(|&len| is_lead(plain, len))
        .last()
        .map(|len| plain.len() - len + SHOWN_LEN)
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
