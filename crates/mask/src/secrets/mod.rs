//! Turns what the user names as secret (a variable, a file) into values that are safe to mask.

mod lines;
mod parts;
mod tree;

use self::parts::Parts;
use crate::find::{self, KnownValues};
use crate::masker::Stream;
use crate::rules::Rules;
use crate::shape;

const MIN_LEN: usize = 6;
const MIN_NUMBER_LEN: usize = 8;
/// Longer values are known by their lines alone, and longer lines by their start.
const MAX_LEN: usize = 64 * 1024;
/// With all their forms, these fit in what `KnownValues` keeps.
const MAX_PARTS: usize = 2000;
const COMMON: &str = "localhost 127.0.0.1 0.0.0.0 production development staging testing example \
    database username administrator ubuntu docker master public private 12345678 123456789";

/// Why a value is not masked. To mask a short or common one everywhere would ruin the log, and
/// give it away.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unmaskable {
    #[error("it is too short to tell from other text (under 6 characters, or 8 digits)")]
    TooShort,
    #[error("it is too common to tell from other text")]
    TooCommon,
    #[error("there are over 2,000 values; give fewer, or describe them by a pattern")]
    TooMany,
    /// Of a file of settings.
    #[error("none of its settings has a secret's name or a random value")]
    NoSecret,
    /// This one was added, and older ones made way.
    #[error(
        "too many values are known to keep them all; give fewer, or describe them by a pattern"
    )]
    Crowded,
}

/// Adds `secret` and, if it has a structure, the secrets inside it. An error is about the first
/// part that was skipped; the others are added all the same.
pub fn learn(secret: &[u8], known: &mut KnownValues) -> Result<(), Unmaskable> {
    let decoded = from_utf16(secret);
    let secret = decoded.as_ref().map_or(secret, String::as_bytes);
    let secret = secret.strip_prefix("\u{feff}".as_bytes()).unwrap_or(secret).trim_ascii();
    check(secret)?;
    let parts = Parts::of(secret);
    let is_key = secret.starts_with(b"-----");
    // A document starts like any other, so it is known by its values.
    let is_document = parts.has_structure && secret.iter().any(|byte| b"\r\n".contains(byte));

    let forgotten = known.forgotten();
    if secret.len() <= MAX_LEN && !known.contains(secret) {
        known.add_encoded(secret);
        if !is_document {
            known.add_plain(secret);
        }
    }
    let mut outcome = match parts.stated.len() {
        0 if parts.implied.iter().all(|part| check(part).is_err()) => Err(Unmaskable::NoSecret),
        0..=MAX_PARTS => Ok(()),
        _ => Err(Unmaskable::TooMany),
    };
    let stated = parts.stated.iter().take(MAX_PARTS);
    outcome = outcome.and(stated.clone().try_for_each(|part| check(part)));
    for part in stated.chain(parts.implied.iter().take(MAX_PARTS)) {
        if check(part).is_ok() && !known.contains(part) {
            known.add_plain(part);
            // A key's lines are never encoded one by one.
            if !is_key {
                known.add_encoded(part);
            }
        }
    }
    if known.forgotten() == forgotten { outcome } else { Err(Unmaskable::Crowded) }
}

/// The secrets in an environment variable that the user did not name, where more doubt is due.
pub fn in_variable(name: &[u8], value: &[u8]) -> Vec<Vec<u8>> {
    let is_word = |value: &[u8]| {
        value.len() < 12 && value.iter().all(u8::is_ascii_alphabetic) && shape::looks_written(value)
    };
    let mut secrets = match find::is_secret_variable(name, value) {
        true => vec![value.to_vec()],
        // A URL's password, say. Other variables can be long lists that only look like settings.
        false if memchr::memmem::find(value, b"://").is_some() => secrets_within(value),
        false => Vec::new(),
    };
    secrets.retain(|secret| !is_word(secret));
    secrets
}

/// PowerShell's `>` writes UTF-16, with a byte order mark.
fn from_utf16(bytes: &[u8]) -> Option<String> {
    let unit = match bytes.first_chunk()? {
        [0xff, 0xfe] => u16::from_le_bytes,
        [0xfe, 0xff] => u16::from_be_bytes,
        _ => return None,
    };
    let (pairs, []) = bytes.as_chunks() else { return None };
    String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok()
}

fn check(value: &[u8]) -> Result<(), Unmaskable> {
    let is_number = value.iter().all(u8::is_ascii_digit);
    if value.len() < if is_number { MIN_NUMBER_LEN } else { MIN_LEN } {
        return Err(Unmaskable::TooShort);
    }
    let is_one_byte = value.iter().all(|&byte| byte == value[0]);
    let is_punctuation = value.len() < 12
        && value.iter().all(|byte| byte.is_ascii_punctuation() || byte.is_ascii_whitespace());
    if is_one_byte
        || is_punctuation
        || find::is_common_word(value)
        || shape::is_one_of(value, COMMON)
    {
        return Err(Unmaskable::TooCommon);
    }
    Ok(())
}

/// What the built-in rules find in `text`.
fn secrets_within(text: &[u8]) -> Vec<Vec<u8>> {
    Stream::secrets(&Rules::builtin(), text)
}
