//! Whether the message of a logger's record quotes conversation or tool output.
//!
//! It does if it names it, as in `prompt=…`, or goes on with data that has text in it. Each search
//! takes time in proportion to the message.

use crate::content::{ContentKey, may_end_in_key};
use crate::json::Json;

/// `whole` says that no more of the message is to come.
pub(super) fn quotes_content(message: &[u8], whole: bool) -> bool {
    let braces = memchr::memchr(b'{', message);
    names_content(message)
        || braces.is_some_and(|start| {
            let (before, data) = message.split_at(start);
            !whole || has_text_value(data) && !precedes_own_fields(before)
        })
}

/// The same for every string of a record whose depth has been found to be bounded.
pub(super) fn strings_quote_content(record: Json<'_>) -> bool {
    record.entries().any(|(_, value)| match value.is_string() {
        true => quotes_content(value.string().as_bytes(), true),
        false => strings_quote_content(value),
    })
}

/// For a later part of a line. A key may have been cut in two, so any sign of one counts.
pub(super) fn may_quote_content(part: &[u8]) -> bool {
    part.iter().any(|byte| b"{[=:\"'".contains(byte))
}

/// `prompt=…`, `response: …`, `User: …`, or a list of strings.
fn names_content(message: &[u8]) -> bool {
    memchr::memchr3_iter(b'=', b':', b'[', message).any(|at| {
        let (before, value) = (&message[..at], &message[at + 1..]);
        match message[at] {
            b'[' => starts_string(value),
            b':' if value.starts_with(b" ") && ends_in_speaker(before) => true,
            _ if !may_end_in_key(before) => false,
            b':' if value.first().is_some_and(|byte| !b" \t\n\"'".contains(byte)) => false,
            _ => key_before(before).holds(|| !starts_scalar(value)),
        }
    })
}

/// As a transcript names who speaks. In small letters, `user` is more often an account.
fn ends_in_speaker(text: &[u8]) -> bool {
    let start = text.iter().rposition(|byte| !byte.is_ascii_alphanumeric()).map_or(0, |at| at + 1);
    matches!(&text[start..], b"User" | b"Human" | b"AI" | b"Claude" | b"Codex" | b"Gemini")
        && !text[..start].ends_with(b"::")
}

fn key_before(text: &[u8]) -> ContentKey {
    let is_in_key = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let start = text.iter().rposition(|byte| !is_in_key(byte)).map_or(0, |at| at + 1);
    let (before, key) = text.split_at(start);
    // `app::prompt:` is the module that logs.
    if before.ends_with(b"::") { ContentKey::Never } else { ContentKey::of(key) }
}

/// Whether a member in braces has a string for its value, in JSON, Python or JavaScript.
fn has_text_value(data: &[u8]) -> bool {
    let mut depth = 0_usize;
    memchr::memchr3_iter(b'{', b'}', b':', data).any(|at| {
        match data[at] {
            b'{' => depth += 1,
            b'}' => depth = depth.saturating_sub(1),
            _ => return depth > 0 && starts_string(&data[at + 1..]),
        }
        false
    })
}

/// Go's zap puts a record's fields in a column after its time, its level and its message.
fn precedes_own_fields(before: &[u8]) -> bool {
    before.ends_with(b"\t") && memchr::memchr_iter(b'\t', before).count() >= 3
}

fn starts_string(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start(), [b'"' | b'\'', ..] | [b'\\', b'"' | b'\\', ..])
}

/// A number, a truth value or none.
fn starts_scalar(value: &[u8]) -> bool {
    const LONGEST: usize = 32;
    let value = value.trim_ascii_start();
    let mut words = value[..value.len().min(LONGEST)].split(|byte| b" \t\r,;)]}".contains(byte));
    let word = words.next().unwrap_or_default();
    let is_number = !word.is_empty() && word.iter().all(|byte| b"0123456789.-".contains(byte));
    let is = |name: &&str| name.as_bytes().eq_ignore_ascii_case(word);
    is_number || ["true", "false", "null", "none", "nil"].iter().any(is)
}
