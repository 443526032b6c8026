//! Texts that grow side by side and are written out later: in memory while they are small, and then in
//! one temporary file that has no name.

use std::io::{self, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;

const MAX_MEMORY_BYTES: usize = 8 << 20;

/// Each piece starts with the place of its text's next piece, or 0, and with its own length.
pub(super) struct Spool(SpooledTempFile);

/// One text: the places of its first piece and of its last.
#[derive(Clone, Copy, Default)]
pub(super) struct Spooled(Option<(u64, u64)>);

impl Spool {
    pub fn new() -> Self {
        Self(SpooledTempFile::new(MAX_MEMORY_BYTES))
    }

    pub fn append(&mut self, text: &mut Spooled, piece: &[u8]) -> io::Result<()> {
        self.try_append(text, piece).map_err(|error| {
            let dir = std::env::temp_dir();
            let cause = format!(
                "cannot write a temporary file for the subagents' work in {}: {error}",
                dir.display()
            );
            io::Error::other(cause + "; set TMPDIR to a directory with free space")
        })
    }

    pub fn copy(&mut self, text: Spooled, out: &mut dyn Write) -> io::Result<()> {
        let mut next = text.0.map(|(first, _)| first);
        while let Some(place) = next {
            self.0.seek(SeekFrom::Start(place))?;
            next = Some(self.read_number()?).filter(|&place| place > 0);
            let len = self.read_number()?;
            io::copy(&mut Read::take(&mut self.0, len), out)?;
        }
        Ok(())
    }

    fn try_append(&mut self, text: &mut Spooled, piece: &[u8]) -> io::Result<()> {
        let place = self.0.seek(SeekFrom::End(0))?;
        self.0.write_all([0, piece.len() as u64].map(u64::to_le_bytes).as_flattened())?;
        self.0.write_all(piece)?;
        if let Some((_, last)) = text.0 {
            self.0.seek(SeekFrom::Start(last))?;
            self.0.write_all(&place.to_le_bytes())?;
        }
        text.0 = Some((text.0.map_or(place, |(first, _)| first), place));
        Ok(())
    }

    fn read_number(&mut self) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact(&mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_come_back_apart_from_memory_and_from_the_file() {
        for piece_bytes in [3, MAX_MEMORY_BYTES / 3] {
            let (mut spool, mut texts) = (Spool::new(), [Spooled::default(); 3]);
            for byte in 0..5 {
                spool.append(&mut texts[usize::from(byte % 2)], &vec![byte; piece_bytes]).unwrap();
            }
            assert_eq!(spool.0.is_rolled(), piece_bytes > 3);
            for (text, bytes) in texts.into_iter().zip([&[0, 2, 4][..], &[1, 3], &[]]) {
                let mut out = Vec::new();
                spool.copy(text, &mut out).unwrap();
                assert_eq!(out.len(), bytes.len() * piece_bytes);
                out.dedup();
                assert_eq!(out, bytes);
            }
        }
    }
}
