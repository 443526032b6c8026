//! The text file that a pass is writing.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use fs_err::File;
use fs_err::os::unix::fs::FileExt;

use super::line::TextLine;
use super::names::open_regular;

const BUFFER_BYTES: usize = 64 * 1024;

pub(super) struct OpenFile {
    file: BufWriter<File>,
    /// Counted from 1970.
    pub day: i64,
    pub len: u64,
    /// The length that the bookmark knows.
    pub committed: Option<u64>,
    synced: u64,
    mid_line: bool,
}

impl OpenFile {
    pub fn open(path: &Path, day: i64) -> io::Result<Self> {
        let file = open_regular(path, true)?;
        let (len, mut last) = (file.metadata()?.len(), [b'\n']);
        if len > 0 {
            file.read_at(&mut last, len - 1)?;
        }
        let file = BufWriter::with_capacity(BUFFER_BYTES, file);
        Ok(Self { file, day, len, committed: None, synced: len, mid_line: last != [b'\n'] })
    }

    /// There is always room left to end the line.
    pub fn fits(&self, line: &TextLine, limit: u64) -> bool {
        self.len == 0 || self.len + (line.prefix.len() + line.body.len() + 2) as u64 <= limit
    }

    pub fn write(&mut self, line: &TextLine) -> io::Result<()> {
        if !(self.mid_line && line.continues) {
            self.end_line()?;
            self.put(&line.prefix)?;
        }
        self.mid_line = !line.body.ends_with('\n');
        self.put(&line.body)
    }

    pub fn sync(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.synced, self.len) != self.len {
            self.file.flush()?;
            self.file.get_ref().sync_data()?;
        }
        Ok(())
    }

    /// For a file that gets no more.
    pub fn finish(mut self) -> io::Result<()> {
        self.end_line()?;
        self.sync()
    }

    fn end_line(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.mid_line) { self.put("\n") } else { Ok(()) }
    }

    fn put(&mut self, text: &str) -> io::Result<()> {
        self.len += text.len() as u64;
        self.file.write_all(text.as_bytes())
    }
}

/// Removes all after `len`, if the file is still there and has as much.
pub(super) fn cut_back(path: &Path, len: u64) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_file() && found.len() > len => {
            open_regular(path, false)?.set_len(len)
        }
        _ => Ok(()),
    }
}
