//! Lines that are JSON, are part of pretty-printed JSON, or carry some after a prefix.

use std::fmt;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use tailspool_journal::Level;

use super::{CONTENT, Class, named_level};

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
/// A key that ends in one of these words holds conversation or tool output. `prompt_tokens` and
/// `content_type` do not.
const CONTENT_WORDS: &[&str] = &[
    "prompt",
    "prompts",
    "content",
    "contents",
    "messages",
    "completion",
    "completions",
    "conversation",
    "transcript",
    "thinking",
    "reasoning",
    "choices",
    "delta",
    "input",
    "output",
    "response",
    "arguments",
    "instructions",
    "text",
    "body",
    "preview",
    "toolresult",
    "tooluseresult",
    "toolcalls",
];

/// Words are told apart by case or punctuation: `tool_use_result` is `toolUseResult`.
pub fn is_content_key(key: &[u8]) -> bool {
    let ends_in = |word: &&str| {
        let mut letters = key.iter().enumerate().rev().filter(|(_, byte)| !b"_-.".contains(byte));
        let mut start = key.len();
        word.bytes().rev().all(|wanted| {
            letters.next().is_some_and(|(at, byte)| {
                start = at;
                byte.eq_ignore_ascii_case(&wanted)
            })
        }) && (start == 0
            || !key[start - 1].is_ascii_alphabetic()
            || key[start].is_ascii_uppercase() && key[start - 1].is_ascii_lowercase())
    };
    // OpenTelemetry's name for the level.
    let is_level = || LEVEL_KEYS.iter().any(|level| level.as_bytes().eq_ignore_ascii_case(key));
    key.last().is_some_and(u8::is_ascii_alphabetic)
        && CONTENT_WORDS.iter().any(ends_in)
        && !is_level()
}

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

/// Whether a line of text goes on with JSON, or Python's rendering of it, that has a content key.
pub fn embeds_content(line: &[u8]) -> bool {
    let opens =
        |&brace: &usize| matches!(line[brace + 1..].trim_ascii_start(), [b'"' | b'\'' | b'\\', ..]);
    let Some(start) = memchr::memchr_iter(b'{', line).find(opens) else { return false };
    let object = &line[start..];
    memchr::memchr_iter(b':', object).any(|colon| {
        let [key @ .., b'"' | b'\''] = object[..colon].trim_ascii_end() else { return false };
        is_content_key(key.strip_suffix(b"\\").unwrap_or(key))
    })
}

/// The class of a line that starts with a brace.
pub(super) fn classify(line: &[u8]) -> Class {
    if !may_state_level(line) {
        return CONTENT;
    }
    let mut seen = Seen::default();
    let mut parser = serde_json::Deserializer::from_slice(line);
    let parsed = Walk { seen: &mut seen, place: Place::Root }.deserialize(&mut parser);
    let valid = parsed.and_then(|()| parser.end()).is_ok();
    let plain = valid && seen.level.is_some() && seen.message && !seen.content_key;
    Class { level: seen.level, content: !plain }
}

/// Most of what agents print as JSON has no level, which is quicker to see than to parse.
fn may_state_level(line: &[u8]) -> bool {
    static HINTS: LazyLock<[Finder<'_>; 2]> = LazyLock::new(|| ["eve", "lvl"].map(Finder::new));
    let [level_or_severity, lvl] = &*HINTS;
    let goes_on = |at: usize| matches!(line[at + 3..], [b'l', ..] | [b'r', b'i', b't', b'y', ..]);
    level_or_severity.find_iter(line).any(goes_on) || lvl.find(line).is_some()
}

/// Kept apart from the parser's result, so that a line cut short still gives its level.
#[derive(Default)]
struct Seen {
    level: Option<Level>,
    message: bool,
    content_key: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Root,
    Level,
    Message,
    /// Where `tracing` keeps its message.
    Fields,
    Elsewhere,
}

struct Walk<'a> {
    seen: &'a mut Seen,
    place: Place,
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        // An object where the message should be is a conversation's message.
        self.seen.content_key |= self.place == Place::Message;
        while let Some(place) = map.next_key_seed(Key { seen: self.seen, within: self.place })? {
            map.next_value_seed(Walk { seen: self.seen, place })?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        while seq.next_element_seed(Walk { seen: self.seen, place: Place::Elsewhere })?.is_some() {}
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        match self.place {
            Place::Level => self.seen.level = self.seen.level.or(named_level(text.as_bytes())),
            Place::Message => self.seen.message = true,
            _ => {}
        }
        Ok(())
    }

    /// The numbers of pino and Bunyan.
    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        if self.place == Place::Level && (10..=60).contains(&number) && number.is_multiple_of(10) {
            let level = Level::ALL[(number as usize / 10 - 1).min(4)];
            self.seen.level.get_or_insert(level);
        }
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}

/// Reads a key, and says what its value is.
struct Key<'a> {
    seen: &'a mut Seen,
    within: Place,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = Place;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Place, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = Place;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Place, E> {
        self.seen.content_key |= is_content_key(key.as_bytes());
        let among = |keys: &[&str]| keys.iter().any(|known| known.eq_ignore_ascii_case(key));
        Ok(match self.within {
            Place::Root if among(&LEVEL_KEYS) => Place::Level,
            Place::Root if key == "fields" => Place::Fields,
            Place::Root | Place::Fields if among(&MESSAGE_KEYS) => Place::Message,
            _ => Place::Elsewhere,
        })
    }
}
