//! What a run and a writer say to each other: a greeting, and then one answer to each piece of text.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

/// The most text in a request.
pub(super) const MAX_PIECE_BYTES: usize = 128 * 1024;
/// Markers can be longer than what they stand for, and a config file's exceptions are many.
pub(super) const MAX_ANSWER_BYTES: usize = 16 << 20;
const HEADER_BYTES: usize = 13;

/// All that a writer learns of the run's rules.
#[derive(Deserialize, Serialize)]
pub(super) struct Greeting {
    pub stream: String,
    /// The user named secrets or patterns, so a writer's own rules are no substitute.
    pub has_named_secrets: bool,
    pub is_off: bool,
    pub exceptions: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Frame {
    /// In a request, which of the writer's texts goes on. In the last answer for a text, how many
    /// secrets it had.
    pub number: u64,
    pub ends_text: bool,
    pub bytes: Vec<u8>,
}

impl Frame {
    pub fn write(&self, mut to: impl Write) -> io::Result<()> {
        let len = u32::try_from(self.bytes.len()).map_err(io::Error::other)?;
        let (number, len) = (self.number.to_le_bytes(), len.to_le_bytes());
        to.write_all(&[&number[..], &len, &[self.ends_text.into()], &self.bytes].concat())
    }

    pub fn read(mut from: impl Read, max_bytes: usize) -> io::Result<Self> {
        let mut header = [0; HEADER_BYTES];
        from.read_exact(&mut header)?;
        let [number @ .., a, b, c, d, ends_text] = header;
        let len = u32::from_le_bytes([a, b, c, d]) as usize;
        if len > max_bytes {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut bytes = vec![0; len];
        from.read_exact(&mut bytes)?;
        Ok(Self { number: u64::from_le_bytes(number), ends_text: ends_text != 0, bytes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_read_back_unless_it_is_too_long_or_cut_short() {
        let (frame, mut sent) =
            (Frame { number: 7, ends_text: true, bytes: b"text".into() }, Vec::new());
        frame.write(&mut sent).unwrap();
        assert_eq!(Frame::read(&sent[..], 4).unwrap(), frame);
        assert!(Frame::read(&sent[..], 3).is_err());
        assert!(Frame::read(&sent[..sent.len() - 1], 4).is_err());
    }
}
