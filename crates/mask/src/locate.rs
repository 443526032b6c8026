//! Says where secrets are, for callers that show a text in another shape than it is searched in: cut
//! into pieces, or laid out on a screen.

use std::ops::Range;

use memchr::memmem;

use crate::marker::{self, Marker};
use crate::masker::Stream;
use crate::{MAX_HELD_BYTES, Rules, shape};

/// A shorter start of a secret tells too little, and too many words begin like one.
const MIN_BEGUN_LEN: usize = 8;
/// A value this long that is no secret yet has been judged harmless, as a hash is.
const JUDGED_LEN: usize = 32;
const KEY_KIND: &str = "private-key";
const KEY_MARKER: &[u8] = b"[redacted:private-key]";
/// Reads as the start of a private key, and as any line of one.
const KEY_STAND_IN: &[u8] = b"MHcCAQEEIqZ1xW2vK3jQ4zX5wV6kJ7qZ8xW9vK0jQ1zX2wV3kJ4";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub range: Range<usize>,
    pub kind: &'static str,
}

impl Found {
    pub fn is_private_key(&self) -> bool {
        self.kind == KEY_KIND
    }

    fn write_marker(&self, out: &mut Vec<u8>) {
        Marker { kind: self.kind, quote_depth: None }.write(out);
    }

    /// Appends `text[part]` with a marker for each run of `found`, which is sorted by its starts.
    pub fn mask_all(found: &[Found], text: &[u8], part: Range<usize>, out: &mut Vec<u8>) {
        let (mut at, mut is_masking) = (part.start, false);
        for secret in found.iter().filter(|secret| secret.range.start < part.end) {
            if secret.range.end <= at {
                continue;
            }
            if secret.range.start > at || !is_masking {
                out.extend_from_slice(&text[at..secret.range.start.max(at)]);
                secret.write_marker(out);
            }
            (at, is_masking) = (secret.range.end.min(part.end), true);
        }
        out.extend_from_slice(&text[at..part.end]);
    }
}

impl Rules {
    /// The secrets of a whole text, sorted by their starts. They may overlap.
    pub fn locate(&self, text: &[u8]) -> Vec<Found> {
        let mut found = Stream::locate(self, text);
        // Another process's rules only give the masked text.
        if let Some(masked) = self.outer_chain().push(text, true) {
            let ranges = masked_ranges(text, &masked).into_iter().map(|(range, _)| range);
            let ranges = ranges.filter(|range| !range.is_empty());
            found.extend(ranges.map(|range| Found { range, kind: "known" }));
            found.sort_by_key(|secret| secret.range.start);
        }
        found
    }

    /// The ending of a text that breaks off, if it is probably the start of a secret: too short to
    /// be one yet, and too long to be shown if it is.
    pub fn begun_secret(&self, text: &[u8]) -> Option<Found> {
        let context = &text[text.len().saturating_sub(MAX_HELD_BYTES)..];
        let (before, ending) = context.split_at(context.len() - self.suspected_len(context));
        if ending.len() < MIN_BEGUN_LEN {
            return None;
        }
        let kind_with = |rest: &[u8]| {
            let found = self.locate(&[context, rest].concat());
            let covers =
                |it: &&Found| it.range.start <= before.len() + 1 && it.range.end >= context.len();
            found.iter().find(covers).map(|secret| (secret.kind, secret.range.end))
        };
        let is_key = !is_plain_word(ending)
            && kind_with(KEY_STAND_IN).is_some_and(|(kind, _)| kind == KEY_KIND);
        let is_url = ending.starts_with(b"http://") || ending.starts_with(b"https://");
        let is_begun = is_key
            || ending.len() < JUDGED_LEN && !shape::looks_written(ending) && !is_url
            // A vendor's prefix, a known value or a user's pattern needs no name before it.
            || self.suspected_len(ending) == ending.len()
            || open_quote(before, ending).is_some_and(|quote| kind_with(&[quote]).is_some())
            || kind_with(b"@host").is_some_and(|(_, end)| end == context.len());
        let kind = if is_key { KEY_KIND } else { "secret" };
        let found = Found { range: text.len() - ending.len()..text.len(), kind };
        is_begun.then_some(found)
    }

    /// The same as [`Self::locate`], for a text that breaks off.
    pub fn locate_in_cut(&self, text: &[u8]) -> Vec<Found> {
        let mut found = self.locate(text);
        let last_end = found.iter().map(|secret| secret.range.end).max().unwrap_or(0);
        // Of a string that is not closed, only the first word has been found.
        let adds = |begun: &Found| {
            let (before, ending) = text.split_at(begun.range.start);
            before.len() >= last_end
                || last_end < text.len() && open_quote(before, ending).is_some()
        };
        found.extend(self.begun_secret(text).filter(adds));
        found.sort_by_key(|secret| secret.range.start);
        found
    }

    fn suspected_len(&self, text: &[u8]) -> usize {
        let mut stream = Stream::default();
        stream.push(self, text, false, &mut Vec::new());
        stream.suspected().min(text.len())
    }
}

/// The quote that `ending` follows and does not close.
fn open_quote(before: &[u8], ending: &[u8]) -> Option<u8> {
    before.last().copied().filter(|quote| matches!(quote, b'"' | b'\'') && !ending.contains(quote))
}

/// Each range of `written` that is gone, with the end of what stands for it in `masked`. Where that is
/// ambiguous it is a guess, but what the ranges leave is always in `masked` too.
pub fn masked_ranges(written: &[u8], masked: &[u8]) -> Vec<(Range<usize>, usize)> {
    let (mut changes, mut old, mut new) = (Vec::new(), 0, 0);
    loop {
        let same = written[old..].iter().zip(&masked[new..]).take_while(|(a, b)| a == b).count();
        (old, new) = (old + same, new + same);
        if old == written.len() {
            changes.extend((new < masked.len()).then_some((old..old, masked.len())));
            return changes;
        }
        if masked[new..].starts_with(marker::OPENING) {
            new += memchr::memchr(b']', &masked[new..]).map_or(0, |end| end + 1);
        }
        let rest = &written[old + 1..];
        let gone = match memmem::find(&masked[new..], marker::OPENING) {
            Some(kept) => memmem::find(rest, &masked[new..new + kept]),
            None => rest.len().checked_sub(masked.len() - new),
        };
        let end = old + 1 + gone.unwrap_or(rest.len());
        changes.push((old..end, new));
        old = end;
    }
}

/// Puts made-up key material in the place of each marker of a private key. No rule looks past a
/// marker, so only this tells a masker that the lines which follow may be more of that key.
pub fn with_key_stand_ins(masked: &[u8]) -> Vec<u8> {
    let (mut out, mut at) = (Vec::with_capacity(masked.len()), 0);
    for start in memmem::find_iter(masked, KEY_MARKER) {
        let starts_word = !masked[..start].last().is_some_and(|&byte| shape::is_word_byte(byte));
        out.extend_from_slice(&masked[at..start]);
        out.extend_from_slice(if starts_word { KEY_STAND_IN } else { KEY_MARKER });
        at = start + KEY_MARKER.len();
    }
    out.extend_from_slice(&masked[at..]);
    out
}

/// Whether `text` is made of ordinary words or short numbers, as a part of a random secret hardly is.
pub fn is_plain_word(text: &[u8]) -> bool {
    text.split(|byte| !byte.is_ascii_alphanumeric()).all(|part| {
        let is_short = part.len() < MIN_BEGUN_LEN;
        let after_first = part.get(1..).unwrap_or_default();
        let is_word = part.iter().all(u8::is_ascii_alphabetic)
            && after_first.iter().all(u8::is_ascii_lowercase);
        is_word && (is_short || !shape::looks_random(part))
            || is_short && part.iter().all(u8::is_ascii_digit)
            || part.iter().all(u8::is_ascii_uppercase) && shape::looks_written(part)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked_cut(rules: &Rules, text: &str) -> String {
        let mut out = Vec::new();
        let text = text.as_bytes();
        Found::mask_all(&rules.locate_in_cut(text), text, 0..text.len(), &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_secret_is_located_among_colour_codes() {
        let text = b"\x1b[1mpassword\x1b[0m=\x1b[31mhunter2\x1b[0m next";
        let [found] = &Rules::builtin().locate(text)[..] else { panic!("not one secret") };
        assert_eq!(&text[found.range.clone()], b"hunter2");
    }

    #[test]
    fn a_begun_secret_is_masked_after_any_amount_of_text() {
        let rules = Rules::builtin();
        for (before, begun) in [
            ("use ", "ghp_a1B2c3D4"),
            ("pg://me:", "mylongpass"),
            ("password=\"", "q7Wm2 XkP9z"),
            ("-----BEGIN PRIVATE KEY-----\n", "q7Wm2XkP9zRt"),
        ] {
            for lines in [0, 50, 100, 300, 1000] {
                let before = "some text\n".repeat(lines) + before;
                let masked = masked_cut(&rules, &[&before, begun].concat());
                let ending = masked.strip_prefix(&before).unwrap();
                assert!(
                    ending.starts_with("[redacted:") && ending.ends_with(']'),
                    "{lines}: {ending}"
                );
            }
        }
    }

    #[test]
    fn an_ending_that_begins_a_secret_is_masked_and_words_are_not() {
        let mut rules = Rules::builtin();
        rules.add_secret(b"correct-horse-battery").unwrap();
        for start in ["ghp_a1B2c", "sk-ant-api", "correct-hors"] {
            assert!(masked_cut(&rules, &format!("use {start}")).starts_with("use [redacted:"));
        }
        assert_eq!(masked_cut(&rules, "pg://me:mylongpass"), "pg://me:[redacted:secret]");
        assert!(masked_cut(&rules, "-----BEGIN PRIVATE KEY-----\nMadeUpKey").ends_with("]"));
        let id = "call toolu_01XkP9zRt4VbN8cLs3HdJ6gF";
        for text in
            [id, "change the password", "http://localhost:8080", "commit 3fa9c2d1e0", "a gh"]
        {
            assert_eq!(masked_cut(&rules, text), text);
        }
    }
}
