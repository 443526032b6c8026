//! Tells plain text that reports an error from text that only talks about it.

use tailspool_parse::failure::is_error_label;

use super::CLOSING_LINES;

/// How near the end a message must be that prose introduces: "The run has ended: …".
const REMARK_LINES: usize = 3;

/// Whether a signature that follows `before` on its line is being reported. The more the line reads
/// like talk, the nearer to the end it must be.
pub(super) fn reports(before: &str, lines_after: usize, is_last_line: bool) -> bool {
    let (unquoted, quote_is_open) = outside_quotes(before);
    let words: Vec<_> = unquoted.split_whitespace().collect();
    let label = words.iter().position(|word| is_error_label(word));
    if label.is_none() {
        if quote_is_open || before.trim_start().starts_with(['>', '#']) {
            return false;
        }
        if words.last().is_some_and(|word| word.ends_with(char::is_alphabetic)) {
            return is_last_line;
        }
    }
    let lead = &words[..label.unwrap_or(words.len())];
    match (lead.iter().filter(|word| is_prose(word)).count(), label) {
        (0 | 1, _) => true,
        (2, _) | (3, Some(_)) => lines_after < CLOSING_LINES,
        _ => lines_after < REMARK_LINES,
    }
}

/// The text without its quotations, and whether it ends inside one.
fn outside_quotes(text: &str) -> (String, bool) {
    let mut outside = String::new();
    let (mut closer, mut previous) = (None, ' ');
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let before_a_letter = chars.peek().is_some_and(|next| next.is_alphanumeric());
        match (closer, c) {
            (Some(_), '\\') => drop(chars.next()),
            (Some('\''), '\'') if before_a_letter => {}
            (Some(mark), _) => closer = Some(mark).filter(|&mark| mark != c),
            (None, '"' | '`') => closer = Some(c),
            (None, '\'') if !previous.is_alphanumeric() => closer = Some(c),
            (None, '“') => closer = Some('”'),
            (None, _) => outside.push(c),
        }
        previous = c;
    }
    (outside, closer.is_some())
}

/// A word of a sentence, and no time, tag or level.
fn is_prose(word: &str) -> bool {
    let word = word.trim_end_matches([':', ',', '.']);
    word == "I" || (word.chars().all(char::is_alphabetic) && word.contains(char::is_lowercase))
}
