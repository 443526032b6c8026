//! How far a stream's text files have got: one line, in a hidden file beside them.
//!
//! It is also the lock of those files. The line has a fixed width and is replaced by one write, so
//! a killed process leaves the old one or the new.

use std::fs::TryLockError;
use std::io::{self, Read};
use std::path::Path;

use fs_err::File;
use fs_err::os::unix::fs::FileExt;
use jiff::civil::Date;
use tailspool_journal::Position;

use super::names::open_regular;

const HEADING: &str = "tailspool-text-files 1";
const WIDTH: usize = 160;

#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub position: Option<Position>,
    /// A day's latest file is being written, and all before `position` is within this length of it.
    pub writing: Option<(Date, u64)>,
}

pub(super) struct Bookmark(File);

impl Bookmark {
    /// None while another holds it.
    pub fn lock(path: &Path) -> io::Result<Option<Self>> {
        let file = open_regular(path, false)?;
        match file.file().try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn read(&self) -> io::Result<Mark> {
        let mut bytes = Vec::new();
        (&self.0).take(WIDTH as u64 + 1).read_to_end(&mut bytes)?;
        // A power loss can leave a new file empty, or full of zeros.
        if bytes.iter().all(|&byte| byte == 0) {
            return Ok(Mark::default());
        }
        str::from_utf8(&bytes).ok().and_then(parse).ok_or_else(|| {
            io::Error::other(format!(
                "{} is damaged, or from a newer tailspool; upgrade, or delete it to write the \
                 stream again from its oldest record",
                self.0.path().display()
            ))
        })
    }

    pub fn write(&self, position: Position, writing: Option<(Date, u64)>) -> io::Result<()> {
        let writing = writing.map(|(date, len)| format!("{date} {len}")).unwrap_or_default();
        let line = format!("{HEADING} {position} {writing}");
        self.0.write_all_at(format!("{line:0$}\n", WIDTH - 1).as_bytes(), 0)
    }
}

impl Drop for Bookmark {
    /// Closing is not enough while a child that was forked meanwhile shares the file.
    fn drop(&mut self) {
        let _ = self.0.file().unlock();
    }
}

fn parse(line: &str) -> Option<Mark> {
    let words = Vec::from_iter(line.strip_prefix(HEADING)?.strip_prefix(' ')?.split_whitespace());
    let (position, writing) = match words[..] {
        [position] => (position, None),
        [position, date, len] => (position, Some((date.parse().ok()?, len.parse().ok()?))),
        _ => return None,
    };
    Some(Mark { position: Some(position.parse().ok()?), writing })
}
