//! A record's text as people see it: through JSON's escapes and a terminal's colours, with an event's
//! name and the fields.
//!
//! A backslash in what is seen may be an escape of JSON within it, or only a backslash, as in
//! `C:\new`. So a line that has one is read both ways.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use regex_automata::meta::Regex;
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Hir, HirKind, Repetition};
use tailspool_journal::{Detail, Kind};
use tailspool_parse::json::unescaped;
use tailspool_parse::terminal::without_sequences;

use crate::Pattern;

/// How often JSON may lie within JSON.
const MAX_NESTING: usize = 4;
/// What JSON writes as a backslash and one more character.
const ESCAPED: &[u8] = b"\x08\x0c\n\r\t\"/\\";

/// Whether a line that starts so is seen with its escapes decoded.
#[inline]
pub fn is_json(start: &[u8]) -> bool {
    let rest = match start.trim_ascii_start() {
        [b'[', b'{', rest @ ..] | [b'{' | b'[', rest @ ..] => rest,
        _ => return false,
    };
    rest.trim_ascii_start().starts_with(b"\"")
}

/// Gives `find` what is seen, and then each other reading of a line of that, until it finds something.
pub fn find_visible<T>(
    text: &[u8],
    is_json: bool,
    detail: Option<&Detail>,
    find: &mut impl FnMut(&[u8]) -> Option<T>,
) -> Option<T> {
    let seen = visible(text, is_json, detail);
    find(&seen).or_else(|| find_nested(&seen, MAX_NESTING, find))
}

/// An event's name, the text and each field stand on lines of their own.
fn visible<'a>(text: &'a [u8], is_json: bool, detail: Option<&Detail>) -> Cow<'a, [u8]> {
    let text = if is_json { unescaped(text) } else { text.into() };
    let Some(Detail { kind, fields }) = detail else { return without_sequences(text) };
    let mut all = match kind {
        Kind::Event { reason } => [reason.as_bytes(), b"\n", &text].concat(),
        _ => text.into_owned(),
    };
    for (key, value) in fields {
        for part in ["\n", key, "=", value] {
            all.extend_from_slice(part.as_bytes());
        }
    }
    without_sequences(all.into())
}

fn find_nested<T>(
    mut text: &[u8],
    depth: usize,
    find: &mut impl FnMut(&[u8]) -> Option<T>,
) -> Option<T> {
    while let Some(at) = memchr(b'\\', text).filter(|_| depth > 0) {
        let start = memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1);
        let end = memchr(b'\n', &text[at..]).map_or(text.len(), |len| at + len);
        let decoded = unescaped(&text[start..end]);
        if decoded.len() < end - start {
            let seen = without_sequences(decoded);
            if let Some(found) = find(&seen).or_else(|| find_nested(&seen, depth - 1, find)) {
                return Some(found);
            }
        }
        text = &text[end..];
    }
    None
}

/// Tells from a line's stored text that no reading of it has a match, which spares decoding most lines.
#[derive(Clone)]
pub struct EscapedSieve(Option<Regex>);

impl EscapedSieve {
    pub fn new(pattern: &Pattern) -> Self {
        Self(pattern.loosened(&or_escaped))
    }

    /// For a line without fields.
    #[inline]
    pub fn may_match(&self, text: &[u8]) -> bool {
        static CODE: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(b"\\u"));
        self.0.as_ref().is_none_or(|sieve| sieve.is_match(text))
            || memchr(0x1b, text).is_some()
            || CODE.find(text).is_some()
    }
}

/// Also matches a short escape, at any depth, wherever the atom matches a character that has one.
fn or_escaped(atom: &Hir) -> Hir {
    let or_escape = |atom: Hir| {
        let repeat = |sub, min, max| Hir::repetition(Repetition { min, max, greedy: true, sub });
        let letters = ClassBytes::new(b"bfnrt\"/".map(|byte| ClassBytesRange::new(byte, byte)));
        let backslashes = repeat(Box::new(Hir::literal(*b"\\")), 1, None);
        let letter = repeat(Box::new(Hir::class(Class::Bytes(letters))), 0, Some(1));
        Hir::alternation(vec![atom, Hir::concat(vec![backslashes, letter])])
    };
    let holds = |class: &Class, byte: u8| match class {
        Class::Bytes(class) => class.iter().any(|it| (it.start()..=it.end()).contains(&byte)),
        Class::Unicode(class) => {
            class.iter().any(|it| (it.start()..=it.end()).contains(&byte.into()))
        }
    };
    match atom.kind() {
        HirKind::Literal(text) => {
            let of_byte = |byte: &u8| match ESCAPED.contains(byte) {
                true => or_escape(Hir::literal([*byte])),
                false => Hir::literal([*byte]),
            };
            Hir::concat(text.0.iter().map(of_byte).collect())
        }
        HirKind::Class(class) if ESCAPED.iter().any(|&byte| holds(class, byte)) => {
            or_escape(atom.clone())
        }
        _ => atom.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn readings(line: &str) -> Vec<String> {
        let mut all = Vec::new();
        find_visible(line.as_bytes(), is_json(line.as_bytes()), None, &mut |text| {
            all.push(String::from_utf8_lossy(text).into_owned());
            None::<()>
        });
        all
    }

    #[test]
    fn escapes_and_colours_are_seen_through() {
        assert_eq!(
            readings(r#"{"a":"Gr\u00f6\u00dfe\n\u001b[31mr\u001b[0med"}"#),
            ["{\"a\":\"Größe\nred\"}"]
        );
        assert_eq!(readings("pass:\x1b[13Gx \x1b]8;;u\x07link \x1b]open"), ["pass: x link  ]open"]);
        assert_eq!(readings(r"C:\new"), [r"C:\new", "C:\new"]);
        assert_eq!(readings(r#"{"a":"x\n{\"b\":\"\\u00f6\"}"}"#)[1], r#"{"b":"ö"}"}"#);
    }

    #[test]
    fn an_events_name_and_the_fields_are_seen() {
        let kind = Kind::Event { reason: "deployed".into() };
        let detail = Detail { kind, fields: vec![("to".into(), "prod".into())] };
        assert_eq!(*visible(b"v2", false, Some(&detail)), *b"deployed\nv2\nto=prod");
    }

    #[test]
    fn the_sieve_passes_every_line_that_has_a_match() {
        let patterns =
            [r"a\sb", r#"a"b"#, "a/b", r"a\\b", "^b$", r"\bb", "a.b", r"a\\{2}n", "(?s)a..b"];
        let pieces =
            ["a", "b", "n", "\\", "\\\\", "\\n", "\"", "\\\"", "/", " ", "\\u0061", "\x1b[m"];
        let (mut rng, mut found, mut spared) = (fastrand::Rng::with_seed(1), 0, 0);
        for pattern in patterns.map(|pattern| Pattern::new(pattern, false).unwrap()) {
            let sieve = EscapedSieve::new(&pattern);
            for _ in 0..5000 {
                let line = String::from_iter((0..7).map(|_| rng.choice(pieces).unwrap()));
                let mut find = |text: &[u8]| pattern.matches(text).next();
                let matches = find_visible(line.as_bytes(), rng.bool(), None, &mut find).is_some();
                let passes = sieve.may_match(line.as_bytes());
                assert!(passes || !matches, "{} in {line:?}", pattern.as_str());
                found += usize::from(matches);
                spared += usize::from(!passes);
            }
        }
        assert!(found > 1000 && spared > 1000, "{found} {spared}");
    }
}
