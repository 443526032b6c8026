//! Lines that are JSON, or are part of pretty-printed JSON.

use serde::de;

use super::{CONTENT, Class, quoting};
use crate::content::{self, ContentRule};
use crate::json::{Index, Json};
use crate::log_record;

/// Whether a trimmed line starts a JSON value, or a member of one whose start we did not see.
pub(super) fn starts_value(line: &[u8], whole: bool) -> bool {
    match line {
        [b'{', ..] => true,
        [b'[', rest @ ..] => match rest.trim_ascii_start() {
            [] | [b'{' | b'"' | b'[' | b']', ..] => true,
            // Not `[INFO] …`, `[3/7] …` or `[12:00:01] …`.
            _ => match serde_json::from_slice::<de::IgnoredAny>(line) {
                Ok(_) => true,
                Err(error) => error.is_eof() && (!whole || line.ends_with(b",")),
            },
        },
        [b'"', rest @ ..] => {
            !whole
                || rest.ends_with(b"\"")
                || rest.ends_with(b"\",")
                || memchr::memchr_iter(b'"', rest)
                    .any(|quote| rest[quote + 1..].trim_ascii_start().starts_with(b":"))
        }
        _ => false,
    }
}

pub(super) fn opens_document(line: &[u8]) -> bool {
    matches!(line.last(), Some(b'{' | b'[' | b','))
}

/// Whether a trimmed line could be the next of a pretty-printed value. One that could not ends the
/// value, so a stray brace swallows nothing.
pub(super) fn could_continue(line: &[u8]) -> bool {
    let scalar = line.strip_suffix(b",").unwrap_or(line);
    matches!(line[0], b'"' | b'\'' | b'{' | b'}' | b']')
        || line[0] == b'[' && starts_value(scalar, true)
        || matches!(scalar, b"true" | b"false" | b"null" | b"")
        || scalar.iter().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte))
}

/// The class of a line that starts with a brace.
pub(super) fn classify(line: &[u8], index: &mut Index, rule: ContentRule) -> Class {
    if !log_record::may_state_level(line) {
        return CONTENT;
    }
    let Some(record) = index.parse(line) else {
        // A line that is cut short still gives its level.
        return Class {
            level: log_record::level(Json::unchecked(line.trim_ascii_start())),
            ..CONTENT
        };
    };
    let level = log_record::level(record);
    if level.is_none() {
        return Class { level: log_record::wrapped_level(record), ..CONTENT };
    }

    // An object where the message should be is a conversation's message.
    let is_plain = log_record::messages(record).any(Json::is_string)
        && !log_record::messages(record).any(Json::is_object)
        && !content::has_content_key(record)
        && (rule == ContentRule::PlainLogs || !quoting::strings_quote_content(record))
        // The index is lenient, and what is malformed may hold anything.
        && str::from_utf8(line).is_ok_and(|line| Json::parse(line).is_some());
    Class { level, content: !is_plain }
}
