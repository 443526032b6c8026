//! Whether the words around a level state a time as a logger does, and not as a sentence does.

const MONTHS_AND_DAYS: &[u8] = b"JanFebMarAprMayJunJulAugSepOctNovDecMonTueWedThuFriSatSun";
const UNIX_TIME_DIGITS: usize = 10;
/// How many words may stand between a level and the time after it.
const MAX_WORDS_BETWEEN: usize = 3;

/// To the second. Or to the minute, if it has a date or is written `3:04PM`: an agenda has neither.
pub(super) fn has_clock(word: &[u8], follows_date: bool) -> bool {
    let is_clock = |&colon: &usize| match word[colon - 1..] {
        [b'0'..=b'9', _, b'0'..=b'5', b'0'..=b'9', ref rest @ ..] => {
            let has_date = follows_date || colon >= "2026-03-04T10".len();
            has_date || matches!(rest, [b':', b'0'..=b'6', b'0'..=b'9', ..] | b"AM" | b"PM")
        }
        _ => false,
    };
    (1..word.len()).filter(|&at| word[at] == b':').any(|colon| is_clock(&colon))
}

/// `[1775014132.690]`.
pub(super) fn is_unix_time(tag: &[u8]) -> bool {
    let [b'[', seconds @ .., b']'] = tag else { return false };
    seconds.iter().take_while(|byte| byte.is_ascii_digit()).count() == UNIX_TIME_DIGITS
}

/// For a level that comes first: `INFO [main] 2026-03-04 10:15:02`. `rest` starts with the level.
pub(super) fn follows_level(rest: &[u8]) -> bool {
    let words = rest.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    for (index, word) in words.take(MAX_WORDS_BETWEEN + 2).enumerate() {
        if index > 0 && word[0].is_ascii_alphabetic() {
            break;
        }
        if has_clock(word, false) || is_unix_time(word) {
            return true;
        }
    }
    false
}

/// Whether a line's first word shows that a record after it is only quoted: a line's number, a
/// speaker, a bullet or the start of a sentence.
pub(super) fn opens_quotation(word: &[u8], after: &[u8]) -> bool {
    match word {
        [.., b':'] => !has_clock(word, false),
        // Before Unix time it is an empty column.
        b"-" => after.iter().take_while(|byte| byte.is_ascii_digit()).count() != UNIX_TIME_DIGITS,
        [b'A'..=b'Z' | b'a'..=b'z', ..] if word.iter().all(u8::is_ascii_alphabetic) => {
            let is_column = after.starts_with(b"| ") || after.starts_with(b"- ");
            !is_column && !MONTHS_AND_DAYS.chunks(3).any(|name| name == word)
        }
        _ => false,
    }
}
