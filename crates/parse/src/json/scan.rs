//! Where a token or a value ends. Each function gives none if the text breaks off first.

#[inline]
pub(super) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while text.get(at).is_some_and(u8::is_ascii_whitespace) {
        at += 1;
    }
    at
}

/// Of an array or an object, only the brackets are checked.
pub(crate) fn value_end(text: &[u8], start: usize) -> Option<usize> {
    match *text.get(start)? {
        b'"' => string_end(text, start),
        b'{' | b'[' => container_end(text, start),
        _ => scalar_end(text, start),
    }
}

#[inline]
pub(crate) fn string_end(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += find_quote(&text[at..])?;
        let backslashes = text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
        at += 1;
        if backslashes % 2 == 0 {
            return Some(at);
        }
    }
}

/// None also if the string has an escape, or is long.
#[inline]
pub(super) fn short_string_end(text: &[u8], start: usize) -> Option<usize> {
    let inner = text[start + 1..].first_chunk()?;
    let len = find_near(inner, b'"');
    (len < find_near(inner, b'\\')).then_some(start + len + 2)
}

#[inline]
fn find_quote(text: &[u8]) -> Option<usize> {
    let near = text.first_chunk().map(|start| find_near(start, b'"'));
    near.filter(|&at| at < NEAR_BYTES).or_else(|| memchr::memchr(b'"', text))
}

/// Most strings end within so many bytes, which are searched in less time than a call of `memchr` takes.
const NEAR_BYTES: usize = size_of::<u128>();

/// The length of `text` if `byte` is not in it.
#[inline]
fn find_near(text: &[u8; NEAR_BYTES], byte: u8) -> usize {
    const ONES: u128 = u128::MAX / 0xff;
    let differences = u128::from_le_bytes(*text) ^ (ONES * u128::from(byte));
    let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
    zeros.trailing_zeros() as usize / 8
}

fn container_end(text: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0_usize;
    loop {
        match *text.get(at)? {
            b'"' => at = string_end(text, at)? - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

fn scalar_end(text: &[u8], start: usize) -> Option<usize> {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.');
    let end = start + text[start..].iter().take_while(is_part).count();
    matches!(&text[start..end], b"true" | b"false" | b"null" | [b'-' | b'0'..=b'9', ..])
        .then_some(end)
}

/// The strings, numbers, words and punctuation of valid JSON.
pub fn tokens(json: &str) -> impl Iterator<Item = &str> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = skip_space(json.as_bytes(), end);
        end = match json.as_bytes().get(start)? {
            b'{' | b'}' | b'[' | b']' | b',' | b':' => start + 1,
            _ => value_end(json.as_bytes(), start)?,
        };
        Some(&json[start..end])
    })
}
