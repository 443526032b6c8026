//! Where a pattern matches in texts that a browser shows, so that it needs no engine of its own.
//!
//! Every answer settles at least the first text, so asking again for the rest ends.

use std::time::Instant;

use regex_automata::Input;

use crate::Pattern;

const MAX_TEXTS: usize = 1000;
const MAX_SPANS_PER_TEXT: usize = 500;
const MAX_SPANS: usize = 20_000;
/// One search cannot be stopped, so a text's bytes times the pattern's width are bounded. What lies
/// beyond is not searched.
const MAX_WORK: usize = 32 << 20;

/// A start and an end in UTF-16 code units, as JavaScript counts. It holds whole characters.
type Span = [usize; 2];

impl Pattern {
    /// The spans of as many of the texts, from the first, as there is time and room for.
    pub fn highlight(&self, texts: &[String], deadline: Instant) -> Vec<Vec<Span>> {
        let max_bytes = MAX_WORK / self.width();
        let mut all = Vec::new();
        let mut count = 0;
        for text in texts.iter().take(MAX_TEXTS) {
            let (spans, is_late) = self.find_spans(text, max_bytes, deadline);
            count += spans.len();
            if !is_late || all.is_empty() {
                all.push(spans);
            }
            if count >= MAX_SPANS || Instant::now() >= deadline {
                break;
            }
        }
        all
    }

    /// Also says whether the deadline came first.
    fn find_spans(&self, text: &str, max_bytes: usize, deadline: Instant) -> (Vec<Span>, bool) {
        let mut spans = Vec::new();
        let mut characters = text.char_indices().peekable();
        let mut units = 0;
        // Of the characters that start before a byte.
        let mut units_before = |byte: usize| {
            while let Some((_, character)) = characters.next_if(|&(start, _)| start < byte) {
                units += character.len_utf16();
            }
            units
        };
        for found in self.regex.find_iter(Input::new(text).range(..text.len().min(max_bytes))) {
            if !found.is_empty() {
                // A pattern of bytes may match inside a character.
                let start = (0..=found.start()).rfind(|&byte| text.is_char_boundary(byte));
                let span = [start.unwrap_or(0), found.end()].map(&mut units_before);
                spans.extend((span[0] < span[1]).then_some(span));
            }
            if spans.len() == MAX_SPANS_PER_TEXT {
                break;
            }
            if Instant::now() >= deadline {
                return (spans, true);
            }
        }
        (spans, false)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn highlight(pattern: &str, texts: &[&str], time: Duration) -> Vec<Vec<Span>> {
        let texts = Vec::from_iter(texts.iter().map(|&text| text.into()));
        Pattern::new(pattern, false).unwrap().highlight(&texts, Instant::now() + time)
    }

    const AMPLE: Duration = Duration::from_secs(3600);

    #[test]
    fn spans_are_whole_characters_in_utf16() {
        for (pattern, text, spans) in [
            ("b+", "é😀\u{fffd}bb€b", &[[4, 6], [7, 8]][..]),
            ("(?i)É😀", "aé😀", &[[1, 4]]),
            ("x*", "axxb", &[[1, 3]]),
            (r"(?-u:\x9f)", "a😀b", &[[1, 3]]),
            (r"(?-u:[\x80-\xff])", "😀é", &[[0, 2], [2, 3]]),
            ("z", "", &[]),
        ] {
            assert_eq!(highlight(pattern, &[text], AMPLE), [spans], "{pattern}");
        }
    }

    #[test]
    fn an_answer_is_bounded_and_settles_the_first_text() {
        let many = "a".repeat(1000);
        let all = highlight("a", &[&*many; 100], AMPLE);
        assert_eq!((all.len(), all[0].len()), (40, MAX_SPANS_PER_TEXT));
        assert_eq!(highlight("a", &[""; 2000], AMPLE).len(), MAX_TEXTS);
        assert_eq!(highlight("a", &["aa", "a"], Duration::ZERO), [[[0, 1]]]);
    }

    #[test]
    fn a_wide_pattern_searches_only_the_start_of_a_long_text() {
        let text = format!("!{}!", " ".repeat(100_000));
        assert_eq!(highlight("!| $", &[&text], AMPLE), [[[0, 1], [100_001, 100_002]]]);
        for wide in ["[xy]{1000}", &"x".repeat(1000)] {
            assert_eq!(highlight(&format!("!| $|{wide}"), &[&text], AMPLE), [[[0, 1]]]);
        }
    }
}
