//! What a word is, for the index and for a search alike: a run of letters, digits and `_`, in any
//! case. In scripts that put no spaces between words, each character is one.

use std::collections::VecDeque;
use std::ops::Range;

use tailspool_common::key_of;

/// Those beside ASCII that are ASCII in another case.
const LIKE_ASCII: &str = "ßİıſẞ\u{212a}ﬀﬁﬂﬃﬄﬅﬆ";
const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

/// Words in order, with anything but a word between them.
pub(crate) struct Phrase {
    /// Each folded, and its hash.
    pub words: Vec<(String, u64)>,
}

impl Phrase {
    pub fn new(text: &str) -> Self {
        let mut words = Vec::new();
        find_word(text.as_bytes(), |word, hash| {
            words.push((folded(&text[word]), hash));
            None::<()>
        });
        Self { words }
    }

    pub fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        let (_, last) = self.words.last()?;
        let mut latest = VecDeque::with_capacity(self.words.len() + 1);
        find_word(text, |word, hash| {
            let end = word.end;
            if latest.len() == self.words.len() {
                latest.pop_front();
            }
            latest.push_back(word);
            let is_same = |(word, (wanted, _)): (&Range<usize>, &(String, u64))| {
                folded(&String::from_utf8_lossy(&text[word.clone()])) == *wanted
            };
            let is_whole = hash == *last && latest.len() == self.words.len();
            (is_whole && latest.iter().zip(&self.words).all(is_same)).then(|| latest[0].start..end)
        })
    }
}

/// Gives `find` each word's place and hash, until it finds something.
#[inline]
pub(crate) fn find_word<T>(
    text: &[u8],
    mut find: impl FnMut(Range<usize>, u64) -> Option<T>,
) -> Option<T> {
    let (blocks, rest) = text.as_chunks::<64>();
    let mut last = [b' '; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut open = None;
    for (index, block) in blocks.iter().chain([&last]).enumerate() {
        let mask = candidates(block);
        let mut edges = mask ^ (mask << 1 | u64::from(open.is_some()));
        while edges != 0 {
            let at = index * 64 + edges.trailing_zeros() as usize;
            edges &= edges - 1;
            let Some(start) = open.take() else {
                open = Some(at);
                continue;
            };
            let found = match ascii_hash(text, start..at) {
                Some(hash) => find(start..at, hash),
                None => find_in_unicode(text, start..at, &mut find),
            };
            if found.is_some() {
                return found;
            }
        }
    }
    None
}

/// A bit for each byte that may belong to a word. It has no branch, so it takes many bytes at once.
#[inline]
fn candidates(block: &[u8; 64]) -> u64 {
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        let is_letter = (byte | 0x20).wrapping_sub(b'a') < 26;
        let is_digit = byte.wrapping_sub(b'0') < 10;
        *flag = u8::from(is_letter | is_digit | (byte == b'_') | (byte >= 0x80));
    }
    let bits =
        |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks::<8>().0.iter().rev().fold(0, |mask, eight| mask << 8 | bits(eight))
}

/// None unless the word is ASCII.
#[inline]
fn ascii_hash(text: &[u8], word: Range<usize>) -> Option<u64> {
    let (mut hash, mut all, mut at) = (0x243f_6a88_85a3_08d3_u64, 0, word.start);
    while at < word.end {
        let eight = match text[at..].first_chunk() {
            Some(eight) => u64::from_le_bytes(*eight),
            None => text[at..].iter().rev().fold(0, |eight, &byte| eight << 8 | u64::from(byte)),
        };
        let eight = eight & (u64::MAX >> (64 - 8 * (word.end - at).min(8)));
        all |= eight;
        let product = u128::from(hash ^ (eight | (0x20 * EACH_BYTE))) * 0x9e37_79b9_7f4a_7c15;
        hash = product as u64 ^ (product >> 64) as u64;
        at += 8;
    }
    (all & (0x80 * EACH_BYTE) == 0).then_some(hash)
}

#[cold]
fn find_in_unicode<T>(
    text: &[u8],
    within: Range<usize>,
    find: &mut dyn FnMut(Range<usize>, u64) -> Option<T>,
) -> Option<T> {
    let is_joining = |c: char| is_of_word(c) && !stands_alone(c);
    let mut at = within.start;
    for chunk in text[within].utf8_chunks() {
        let mut rest = chunk.valid();
        while let Some(first) = rest.chars().next() {
            let joined = rest.find(|c| !is_joining(c)).unwrap_or(rest.len());
            let word;
            (word, rest) = rest.split_at(joined.max(first.len_utf8()));
            if joined > 0 || is_of_word(first) {
                let hash = ascii_hash(text, at..at + word.len()).unwrap_or_else(|| {
                    let word = folded(word);
                    ascii_hash(word.as_bytes(), 0..word.len()).unwrap_or_else(|| key_of(word))
                });
                if let Some(found) = find(at..at + word.len(), hash) {
                    return Some(found);
                }
            }
            at += word.len();
        }
        at += chunk.invalid().len();
    }
    None
}

#[inline]
fn is_of_word(c: char) -> bool {
    // Dashes, arrows and boxes are common in agents' output, and slow to look up.
    let is_symbol =
        matches!(c, '\u{2000}'..='\u{206f}' | '\u{2190}'..='\u{245f}' | '\u{2500}'..='\u{2775}');
    !is_symbol && (c.is_alphanumeric() || c == '_')
}

/// Thai, Lao, Myanmar, Khmer, kana and ideographs.
fn stands_alone(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3005}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}'
        | '\u{ff66}'..='\u{ff9f}' | '\u{20000}'..='\u{3ffff}')
}

/// The characters beside ASCII with which a folded word of ASCII can be written too.
pub(crate) fn respellings_in(word: &str) -> String {
    LIKE_ASCII.chars().filter(|c| word.contains(&folded(&c.to_string()))).collect()
}

/// By way of upper case, so that `ß` is `ss` and a final sigma is a sigma. `İ` loses its dot.
fn folded(word: &str) -> String {
    let upper = word.chars().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    upper.flat_map(char::to_lowercase).filter(|&c| c != '\u{307}').collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'a>(phrase: &str, text: &'a str) -> Option<&'a str> {
        Phrase::new(phrase).find(text.as_bytes()).map(|at| &text[at])
    }

    #[test]
    fn whole_words_match_in_any_case() {
        assert_eq!(found("GRÖSSE", "die Größe: 3"), Some("Größe"));
        assert_eq!(found("strasse", "→Straße…"), Some("Straße"));
        assert_eq!(found("οδος", "ΟΔΟΣ"), Some("ΟΔΟΣ"));
        assert_eq!(found("a a b", "a a a,\n B"), Some("a a,\n B"));
        assert_eq!(found("接続", "データベース接続エラー"), Some("接続"));
        for text in ["errors", "no_error", "errorß", "err or"] {
            assert_eq!(found("error", text), None, "{text}");
        }
    }

    #[test]
    fn a_word_is_found_at_any_place_and_beside_stray_bytes() {
        for spaces in 0..140 {
            let text = format!("{}a_Rather_long_word", " ".repeat(spaces));
            assert_eq!(found("A_RATHER_LONG_WORD", &text), Some("a_Rather_long_word"));
        }
        assert_eq!(Phrase::new("b").find(b"a\xffb\xc3"), Some(2..3));
    }

    #[test]
    fn the_characters_that_are_like_ascii_are_all_listed() {
        let all = ('\u{80}'..=char::MAX)
            .filter(|c| c.is_alphanumeric() && folded(&c.to_string()).is_ascii());
        assert_eq!(String::from_iter(all), LIKE_ASCII);
    }
}
