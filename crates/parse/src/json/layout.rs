//! JSON laid out anew, a byte at a time, so that a huge text is never held twice.

use std::io;

use serde::de::IgnoredAny;

use super::string::PIECE_BYTES;

/// Deeper levels are indented no further, or depth would multiply the size.
const MAX_INDENT_LEVELS: usize = 32;

pub fn array(elements: &[impl AsRef<str>]) -> String {
    format!("[{}]", elements.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(","))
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
