//! Where a logger's JSON has its level and its message. Keys count in any case.

use std::sync::LazyLock;

use regex_automata::util::prefilter::Prefilter;
use regex_automata::{MatchKind, Span};
use tailspool_journal::Level;

use crate::json::Json;
use crate::{named_level, numbered_level};

/// Each has `evel`, `everi` or `lvl` in it, which [`may_state_level`] relies on.
const LEVEL_KEYS: [&str; 9] = [
    "level",
    "lvl",
    "levelname",
    "loglevel",
    "log.level",
    "@level",
    "severity",
    "severitytext",
    "severity_text",
];
const MESSAGE_KEYS: [&str; 4] = ["message", "msg", "@message", "event"];
/// Under these, shippers and some loggers put the record, or its level.
const WRAPPER_KEYS: [&str; 6] = ["body", "log", "record", "fields", "payload", "jsonPayload"];

pub(crate) fn is_level_key(key: &[u8]) -> bool {
    is_among(key, &LEVEL_KEYS)
}

pub(crate) fn is_among(key: &[u8], keys: &[&str]) -> bool {
    keys.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(key))
}

fn is_named(key: Json<'_>, names: &[&str]) -> bool {
    is_among(key.word(), names)
        || key.word().contains(&b'\\') && is_among(key.string().as_bytes(), names)
}

/// The values under the names that a level goes by, known levels or not.
pub(crate) fn stated_levels(record: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    record.members().filter(|(key, _)| is_named(*key, &LEVEL_KEYS)).map(|(_, value)| value)
}

pub fn level(record: Json<'_>) -> Option<Level> {
    stated_levels(record).find_map(|value| {
        named_level(value.string().as_bytes()).or_else(|| numbered_level(value.number()?))
    })
}

/// The level of a record that another object wraps. Without a message beside it or above it, a `level`
/// is only some program's data.
pub(crate) fn wrapped_level(outer: Json<'_>) -> Option<Level> {
    let has_message = |record| messages(record).any(Json::is_string);
    let mut wrapped = outer.members().filter(|(key, _)| is_among(key.word(), &WRAPPER_KEYS));
    wrapped.find_map(|(_, inner)| level(inner).filter(|_| has_message(inner) || has_message(outer)))
}

/// The values under the names that a message goes by, the most usual name first. `tracing` keeps its
/// message in `fields`.
pub fn messages(record: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    MESSAGE_KEYS.iter().flat_map(move |name| {
        let fields = record.members().filter(|(key, _)| is_named(*key, &["fields"]));
        let members = record.members().chain(fields.flat_map(|(_, fields)| fields.members()));
        members.filter(|(key, _)| is_named(*key, &[name])).map(|(_, value)| value)
    })
}

/// Most of what agents print as JSON has no level, which is quicker to see than to parse.
pub(crate) fn may_state_level(line: &[u8]) -> bool {
    static HINTS: LazyLock<Option<Prefilter>> = LazyLock::new(|| {
        let spelled = |word: [u8; 3], capitals: u8| {
            [0, 1, 2].map(|at| word[at] ^ ((capitals >> at & 1) << 5))
        };
        let spellings =
            (0..8).flat_map(|capitals| [*b"eve", *b"lvl"].map(|it| spelled(it, capitals)));
        Prefilter::new(MatchKind::LeftmostFirst, &Vec::from_iter(spellings))
    });
    let Some(hints) = &*HINTS else { return true };
    let mut start = 0;
    while let Some(found) = hints.find(line, Span { start, end: line.len() }) {
        let has = |word: &[u8]| {
            line[found.start..].get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        if has(b"evel") || has(b"everity") || has(b"lvl") {
            return true;
        }
        start = found.end;
    }
    false
}
