//! JSON's strings and tokens, in pieces, so that a huge text is never held twice.

use std::io;

use serde::de::IgnoredAny;

/// Deeper levels are indented no further, or depth would multiply the size.
const MAX_INDENT_LEVELS: usize = 32;
const PIECE_BYTES: usize = 16 << 10;

pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// What `text` adds to a JSON string.
pub fn escaped_len(text: &str) -> usize {
    let len = |byte| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => 2,
        ..0x20 => 6,
        _ => 1,
    };
    text.bytes().map(len).sum()
}

/// The text of a JSON string, in pieces of bounded size. Half a surrogate pair, as JavaScript leaves
/// when it cuts a string, becomes U+FFFD.
pub fn unquoted(string: &str) -> impl Iterator<Item = String> {
    let mut rest = string.get(1..string.len().saturating_sub(1)).unwrap_or_default();
    std::iter::from_fn(move || {
        let mut piece = String::new();
        while !rest.is_empty() && piece.len() < PIECE_BYTES {
            let len = match rest.strip_prefix('\\') {
                Some(escape) => {
                    let (character, len) = unescape(escape);
                    piece.push(character);
                    1 + len
                }
                None => {
                    let plain = &rest[..rest.floor_char_boundary(PIECE_BYTES)];
                    let len = memchr::memchr(b'\\', plain.as_bytes()).unwrap_or(plain.len());
                    piece.push_str(&plain[..len]);
                    len
                }
            };
            rest = rest.get(len..).unwrap_or_default();
        }
        (!piece.is_empty()).then_some(piece)
    })
}

/// `escape` starts after the backslash. Returns the character and the length that it took.
fn unescape(escape: &str) -> (char, usize) {
    let unit = |at: usize| u16::from_str_radix(escape.get(at..at + 4)?, 16).ok();
    match escape.bytes().next().unwrap_or(b'\\') {
        b'n' => ('\n', 1),
        b'r' => ('\r', 1),
        b't' => ('\t', 1),
        b'b' => ('\x08', 1),
        b'f' => ('\x0c', 1),
        b'u' => {
            let second = unit(7).filter(|_| escape.get(5..7) == Some("\\u"));
            match char::decode_utf16(unit(1).into_iter().chain(second)).next() {
                Some(Ok(character)) => (character, if character.len_utf16() == 2 { 11 } else { 5 }),
                _ => (char::REPLACEMENT_CHARACTER, 5),
            }
        }
        other => (char::from(other), 1),
    }
}

pub fn is_valid(bytes: impl Iterator<Item = u8>) -> bool {
    struct Reader<I>(I);

    impl<I: Iterator<Item = u8>> io::Read for Reader<I> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            Ok(buffer.iter_mut().zip(&mut self.0).map(|(place, byte)| *place = byte).count())
        }
    }
    serde_json::from_reader::<_, IgnoredAny>(Reader(bytes)).is_ok()
}

/// The strings, numbers, words and punctuation of valid JSON.
pub fn tokens(json: &str) -> impl Iterator<Item = &str> {
    let mut rest = json;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let bytes = rest.as_bytes();
        let len = match bytes.first()? {
            b'{' | b'}' | b'[' | b']' | b',' | b':' => 1,
            b'"' => {
                let mut at = 1;
                loop {
                    at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
                    if bytes[at] == b'"' {
                        break at + 1;
                    }
                    at += 2;
                }
            }
            _ => rest.find([',', ']', '}', ' ', '\t', '\r', '\n']).unwrap_or(rest.len()),
        };
        let token;
        (token, rest) = rest.split_at(len);
        Some(token)
    })
}

/// The bytes of JSON without the white space between its tokens, each with whether it is inside a
/// string.
pub fn compact(json: impl Iterator<Item = u8>) -> impl Iterator<Item = (u8, bool)> {
    let (mut in_string, mut escaped) = (false, false);
    json.filter_map(move |byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        (in_string || !byte.is_ascii_whitespace()).then_some((byte, in_string))
    })
}

/// Hands over valid JSON in pieces, with a line for each member and element.
pub fn indent(json: impl Iterator<Item = u8>, mut put: impl FnMut(&[u8])) {
    let (mut piece, mut depth, mut previous) = (Vec::new(), 0_usize, b' ');
    for (byte, in_string) in compact(json) {
        let token = if in_string { b'"' } else { byte };
        let (opened, closes) = (matches!(previous, b'{' | b'['), matches!(token, b'}' | b']'));
        depth = (depth + usize::from(opened)).saturating_sub(usize::from(closes));
        if opened != closes || previous == b',' {
            piece.push(b'\n');
            piece.resize(piece.len() + 2 * depth.min(MAX_INDENT_LEVELS), b' ');
        }
        piece.push(byte);
        piece.extend((token == b':').then_some(b' '));
        previous = token;
        if piece.len() >= PIECE_BYTES {
            put(&piece);
            piece.clear();
        }
    }
    put(&piece);
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn random_text(rng: &mut fastrand::Rng) -> String {
        let alphabet: Vec<_> = "a u\"\\/\n\r\t\x08\x0c\0\x7f{}[],:é日😀".chars().collect();
        (0..rng.usize(..12)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
    }

    fn random_value(rng: &mut fastrand::Rng, depth: u32) -> Value {
        match rng.u32(..if depth == 0 { 3 } else { 5 }) {
            0 => json!(random_text(rng)),
            1 => json!(rng.i32(..)),
            2 => json!(rng.bool().then_some(true)),
            3 => (0..rng.u32(..4)).map(|_| random_value(rng, depth - 1)).collect(),
            _ => (0..rng.u32(..4))
                .map(|_| (random_text(rng), random_value(rng, depth - 1)))
                .collect(),
        }
    }

    fn unquoted(string: &str) -> String {
        super::unquoted(string).collect()
    }

    #[test]
    fn strings_and_indentation_agree_with_serde() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let text = random_text(&mut rng);
            assert_eq!(unquoted(&quote(&text)), text);
            assert_eq!(escaped_len(&text) + 2, quote(&text).len());

            let (value, mut indented) = (random_value(&mut rng, 4), Vec::new());
            let pretty = format!("{value:#}");
            indent(value.to_string().bytes(), |piece| indented.extend(piece));
            assert_eq!(String::from_utf8(indented).unwrap(), pretty);
            assert_eq!(tokens(&pretty).collect::<String>(), value.to_string());
            let listed = crate::raw::elements(&pretty).map(|list| {
                list.map(|element| serde_json::from_str(element).unwrap()).collect::<Vec<Value>>()
            });
            assert_eq!(listed.as_ref(), value.as_array());
            assert!(is_valid(pretty.bytes()) && !is_valid(pretty.bytes().chain(*b"]")));
        }
    }

    #[test]
    fn surrogates_are_paired_or_replaced() {
        assert_eq!(unquoted(r#""\ud83d\ude00\u00e9\u0041""#), "😀éA");
        assert_eq!(unquoted(r#""\ud83d\u0041\ude00日\ud83d""#), "\u{fffd}A\u{fffd}日\u{fffd}");
    }
}
