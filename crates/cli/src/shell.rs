//! Words for a shell to read back.

use std::ffi::OsStr;

/// In quotes, unless it needs none.
pub fn quoted(word: &OsStr) -> Vec<u8> {
    let bytes = word.as_encoded_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+:,@".contains(byte);
    if !bytes.is_empty() && bytes.iter().all(is_plain) {
        return bytes.to_vec();
    }
    let between_quotes: Vec<_> = bytes.split(|&byte| byte == b'\'').collect();
    [b"'", &between_quotes.join(&br"'\''"[..])[..], b"'"].concat()
}
