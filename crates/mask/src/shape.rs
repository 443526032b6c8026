//! Tells text that a person wrote from text that a random generator did.

/// The words of an identifier or phrase: split at punctuation, at digits and at `camelCase` humps.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.iter().position(u8::is_ascii_alphanumeric)?..];
        let run = |from: usize, test: fn(&u8) -> bool| {
            from + rest[from..].iter().take_while(|byte| test(byte)).count()
        };
        let len = match run(0, u8::is_ascii_uppercase) {
            0 if rest[0].is_ascii_digit() => run(0, u8::is_ascii_digit),
            0 | 1 => run(1, u8::is_ascii_lowercase),
            capitals if rest.get(capitals).is_some_and(u8::is_ascii_lowercase) => capitals - 1,
            capitals => capitals,
        };
        let word;
        (word, rest) = rest.split_at(len);
        Some(word)
    })
}

/// Whether `word` is in `list`, a lowercase text with spaces between its entries.
pub fn is_one_of(word: &[u8], list: &str) -> bool {
    let (list, [first, .., last] | [first @ last]) = (list.as_bytes(), word) else { return false };
    let (first, last) = (first.to_ascii_lowercase(), last.to_ascii_lowercase());
    // Most words are in no list, which a loop without branches tells soonest.
    let ends = list.iter().zip(list.get(word.len() - 1..).unwrap_or_default());
    let has_ends =
        ends.fold(false, |found, (&start, &end)| found | (start == first) & (end == last));
    has_ends
        && !word.contains(&b' ')
        && memchr::memchr_iter(first, list).any(|start| {
            let is_edge = |at: usize| list.get(at).is_none_or(|&byte| byte == b' ');
            let end = start + word.len();
            is_edge(start.wrapping_sub(1))
                && is_edge(end)
                && list.get(start..end).is_some_and(|entry| entry.eq_ignore_ascii_case(word))
        })
}

pub fn contains(text: &[u8], part: &str) -> bool {
    let Some(&first) = part.as_bytes().first() else { return true };
    memchr::memchr_iter(first, text).any(|at| text[at..].starts_with(part.as_bytes()))
}

/// As `cryptographically` is.
fn is_long_word(word: &[u8]) -> bool {
    const ENDINGS: [&[u8]; 5] = [b"ly", b"tion", b"ing", b"ity", b"ized"];
    (17..=24).contains(&word.len()) && ENDINGS.iter().any(|ending| word.ends_with(ending))
}

#[inline]
pub fn is_pronounceable(word: &[u8]) -> bool {
    let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase());
    ((3..=16).contains(&word.len()) || is_long_word(word))
        && word.iter().any(is_vowel)
        && word.split(is_vowel).all(|consonants| consonants.len() <= 4)
}

/// As much of a long text as it takes to judge it.
pub fn sample(text: &[u8]) -> &[u8] {
    &text[..text.len().min(128)]
}

/// The share, in percent, of letters and digits that are no part of a word. Random base62 has
/// about 65, hexadecimal about 85, and identifiers and prose under 20.
fn noise(text: &[u8]) -> usize {
    let (mut noisy, mut all) = (0, 0);
    for part in sample(text).split(|byte| !byte.is_ascii_alphanumeric()) {
        all += part.len();
        // Short parts are abbreviations, such as the `db` and `v2` of `db_host_v2`.
        if part.len() > 3 {
            noisy +=
                words(part).filter(|word| !is_pronounceable(word)).map(<[u8]>::len).sum::<usize>();
        }
    }
    noisy * 100 / all.max(1)
}

pub fn looks_random(text: &[u8]) -> bool {
    noise(text) >= 35
}

pub fn looks_written(text: &[u8]) -> bool {
    noise(text) < 20
}

pub fn has_both_cases(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_uppercase) && text.iter().any(u8::is_ascii_lowercase)
}

/// Whether a capital follows a small letter or a digit, as in `camelCase` and in base64.
pub fn has_humps(text: &[u8]) -> bool {
    let is_hump = |pair: &[u8]| {
        (pair[0].is_ascii_lowercase() || pair[0].is_ascii_digit()) && pair[1].is_ascii_uppercase()
    };
    has_both_cases(text) && text.windows(2).any(is_hump)
}

/// Whether the text is a hash, a UUID or the like.
pub fn is_hex(text: &[u8]) -> bool {
    text.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// Whether the text is mostly filler, as in `sk-xxxxxxxx` or `ghp_****1234`.
pub fn is_filler(text: &[u8]) -> bool {
    let fillers = text.iter().filter(|byte| matches!(byte, b'x' | b'X' | b'*')).count();
    let marks = || text.iter().filter(|byte| matches!(byte, b'-' | b'_' | b'.')).count();
    (fillers >= 3 && (fillers + marks()) * 2 > text.len())
        || (text.len() >= 16 && text.iter().all(|byte| matches!(byte, b'0' | b'-')))
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    static WORD_BYTES: [bool; 256] = alphanumerics_and(b"_");
    WORD_BYTES[usize::from(byte)]
}

/// A class of bytes as a table, which spares a loop over mixed text its unpredictable branches.
pub const fn alphanumerics_and(mut marks: &[u8]) -> [bool; 256] {
    let (mut class, mut byte) = ([false; 256], 0u8);
    while byte.is_ascii() {
        class[byte as usize] = byte.is_ascii_alphanumeric();
        byte += 1;
    }
    while let [mark, rest @ ..] = marks {
        class[*mark as usize] = true;
        marks = rest;
    }
    class
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_split_at_punctuation_digits_and_humps() {
        let found: Vec<_> = words(b"x-APIKey_v2.dbPASS").map(String::from_utf8_lossy).collect();
        assert_eq!(found, ["x", "API", "Key", "v", "2", "db", "PASS"]);
    }
}
