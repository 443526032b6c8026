//! What only source code is spelled like: calls, indexes, types and the names of variables.

use super::{names, values};
use crate::shape::{self, is_one_of, is_word_byte};
use crate::text::{Scan, Text};

/// What a number follows in an identifier, as in `Uint8Array` and `user2Token`.
const NUMBERED_TERMS: &str = "int uint float utf base auth oauth ed curve secp sha md argon aes rsa \
    pkcs x p v s k http ipv web ec user client key token secret";

/// Whether a call, an index or a generic type starts at `at`: `os.getenv(`, `Option<`, `env[`.
pub fn opens_code(text: &Text, at: usize) -> Scan<bool> {
    let start = text.skip(at, |byte| matches!(byte, b'&' | b'*' | b'$' | b'@' | b'('))?;
    let end = text.skip(start, |byte| is_word_byte(byte) || byte == b'.')?;
    let opens = match text.at(end)? {
        b'(' | b'[' | b'<' => text.at(end + 1)? != b'/',
        b':' => text.at(end + 1)? == b':',
        b'-' => text.at(end + 1)? == b'>',
        b'!' => matches!(text.at(end + 1)?, b'(' | b'[' | b'.'),
        b'{' => is_plain_name(text.slice(start, end)) || is_exported(text.slice(start, end)),
        b'?' => text.at(end + 1)? == b'.',
        _ => false,
    };
    if end == start {
        return Ok(text.has(at, b"&[u")? || opens_array(text, start)?);
    }
    if !opens || text.at(start)?.is_ascii_digit() {
        return Ok(false);
    }
    // A random password has brackets too, but no words around them.
    let inner = text.skip(end + 1, |byte| is_word_byte(byte) || b"(:>.".contains(&byte))?;
    let (name, is_short) = (text.slice(start, end), end - start < 4);
    if name.len() >= 32 && name.iter().all(u8::is_ascii_alphanumeric) && shape::looks_random(name) {
        return Ok(false);
    }
    if has_arguments(text, name, end)? || text.at(end)? == b'{' && is_exported(name) {
        return Ok(true);
    }
    // Many a password has a `!`, and many a `.` after it.
    if text.has(end, b"!.")? {
        let member = text.slice(end + 2, inner);
        return Ok(is_plain_name(member) && !name.iter().any(u8::is_ascii_digit));
    }
    Ok((!is_short
        && (name.iter().all(|byte| !byte.is_ascii_uppercase())
            || shape::looks_written(name)
            || names::mentions_secret(name)))
        || text.has(end, b"()")?
        || is_one_of(
            name,
            "ok err vec box arc rc str env get os req map set int cfg ctx std ref t f",
        )
        || (!is_short
            && shape::looks_written(text.slice(start, inner))
            && !b"!#$%^~=+@".contains(&text.at(inner)?)))
}

pub fn is_plain_name(name: &[u8]) -> bool {
    name.len() >= 4 && !name.iter().any(u8::is_ascii_digit) && shape::looks_written(name)
}

/// Whether Go names a package's type so: `corev1.Secret`, `ed25519.PrivateKey`.
fn is_exported(name: &[u8]) -> bool {
    let Some(dot) = memchr::memchr(b'.', name) else { return false };
    let (package, member) = (&name[..dot], &name[dot + 1..]);
    package.iter().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        && member.first().is_some_and(u8::is_ascii_uppercase)
        && (is_plain_name(member) || is_compound_name(member))
}

/// Whether the word is a type with a number in it: `&Utf8Path`, `bytes32`.
pub fn is_numbered_type(word: &[u8]) -> bool {
    match word {
        [b'&', name @ ..] => {
            name.first().is_some_and(u8::is_ascii_uppercase) && is_compound_name(name)
        }
        _ => is_one_of(word, "bytes32 bytes64 uint32 uint64 uint256 int32 int64"),
    }
}

/// Whether an array's type or literal starts at `at`: `[u8; 32]`, `[0; N]`, `[32]byte`.
fn opens_array(text: &Text, at: usize) -> Scan<bool> {
    if text.at(at)? != b'[' {
        return Ok(false);
    }
    let end = text.skip(at + 1, is_word_byte)?;
    Ok(text.has(end, b"; ")? || text.has(end, b"]byte")?)
}

/// Whether the bracket or `::` at `at` goes on as only code does, whatever `name` stands before it.
fn has_arguments(text: &Text, name: &[u8], at: usize) -> Scan<bool> {
    let opener = at + usize::from(text.at(at)? == b'!');
    let is_part = |byte: u8| is_word_byte(byte) || b".:&([".contains(&byte);
    let end = text.skip(opener + 1, is_part)?;
    let first = text.slice(opener + 1, end);
    let is_word = !name.iter().any(u8::is_ascii_digit) && !shape::has_humps(name);
    let starts_with_verb = shape::words(name).next().is_some_and(|verb| {
        verb.len() >= 5 && verb[0].is_ascii_lowercase() && shape::is_pronounceable(verb)
    });
    let is_name = is_word || starts_with_verb || is_compound_name(name);
    Ok(match text.at(opener)? {
        b':' => is_word && first.len() > 4 && !shape::looks_random(first),
        b'<' => text.has(opener + 1, b"'_")? || text.has(opener + 1, b"'a")?,
        b'(' | b'[' if is_name && name.len() >= 2 => {
            let is_closed = matches!(text.at(end)?, b')' | b']') && name.len() >= 3;
            let is_last =
                is_closed && (text.at(end + 1)? <= b' ' || b",;\\\"'".contains(&text.at(end + 1)?));
            (first.is_empty() && (text.line_break(end)?.is_some() || text.quote(end)?.is_some()))
                || values::first_of(text, end, &[b", ", b"; ", b" + ", b" - ", b"!."])?.is_some()
                || (is_last && (first.contains(&b':') || !shape::looks_random(first)))
        }
        _ => false,
    })
}

/// Whether words and at most two abbreviations are joined as programmers join them: `pgTable`,
/// `ed25519Pair`, `__u32`. Passwords join words too, but their numbers belong to no term.
pub fn is_compound_name(name: &[u8]) -> bool {
    let words = || shape::words(name);
    let is_number = |word: &[u8]| word[0].is_ascii_digit();
    let is_term =
        |(stem, word): (&[u8], &[u8])| !is_number(word) || is_one_of(stem, NUMBERED_TERMS);
    let abbreviations = words().filter(|word| !is_number(word) && !shape::is_pronounceable(word));
    name.starts_with(b"__")
        || ((shape::has_humps(name) || name.iter().any(|byte| b"._".contains(byte)))
            && words().last().is_some_and(shape::is_pronounceable)
            && words().zip(words().skip(1)).all(is_term)
            && abbreviations.count() <= 2
            && words().any(|word| word.len() >= 4 && shape::is_pronounceable(word)))
}

/// Whether TypeScript reaches into an object for a secret: `reply?.data!.token`.
pub fn is_path_to_secret(word: &[u8]) -> bool {
    let member = word.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    (shape::contains(word, "!.") || shape::contains(word, "?."))
        && word.iter().all(|&byte| is_word_byte(byte) || b".!?".contains(&byte))
        && names::mentions_secret(member)
}

/// `spKey`, `idPk` or `apiKey2`.
pub fn is_short_variable(word: &[u8]) -> bool {
    let stem = if let [stem @ .., b'0'..=b'9'] = word { stem } else { word };
    word[0].is_ascii_lowercase()
        && shape::has_humps(stem)
        && stem.iter().all(u8::is_ascii_alphabetic)
        && (word.len() <= 5 || stem.ends_with(b"Key") || stem.ends_with(b"Token"))
}
