//! An open file's bytes, by offset. A gzipped file reads as what it was made from.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use flate2::read::MultiGzDecoder;

use super::listing::is_absent;

const GZIP_MAGIC: [u8; 3] = [0x1f, 0x8b, 8];
const UNPACK_STEP: u64 = 32 * 1024;

/// Stays the same through a rename and a reboot, which a device's number does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct FileId {
    pub inode: u64,
    /// In microseconds, or 0 where it is not kept. It tells a reused inode's files apart.
    pub born: u64,
}

/// Changes when the file does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Signature {
    pub device: u64,
    pub id: FileId,
    pub size: u64,
    changed: (i64, i64),
}

impl Signature {
    pub fn of(metadata: &Metadata) -> Self {
        let born = metadata.created().ok().and_then(|born| born.duration_since(UNIX_EPOCH).ok());
        Self {
            device: metadata.dev(),
            id: FileId { inode: metadata.ino(), born: born.map_or(0, |at| at.as_micros() as u64) },
            size: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    pub fn file(&self) -> (u64, FileId) {
        (self.device, self.id)
    }
}

pub(super) fn changed_within(metadata: &Metadata, span: Duration) -> bool {
    let changed = metadata.ctime().saturating_mul(1_000_000) + metadata.ctime_nsec() / 1000;
    u128::from(tailspool_journal::now().abs_diff(changed)) < span.as_micros()
}

pub(super) struct Content {
    file: File,
    pub is_packed: bool,
    unpacking: Option<Box<Unpacking>>,
}

/// Reads overlap, and a gzip stream cannot step back, so the latest bytes are kept.
struct Unpacking {
    decoder: MultiGzDecoder<File>,
    start: u64,
    window: Vec<u8>,
    ended: bool,
    is_broken: bool,
}

impl Content {
    /// None if there is no regular file there.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        // A pipe that took the file's place must not hold us up.
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        let opened = std::fs::metadata(path).and_then(|found| {
            let open = || OpenOptions::new().read(true).custom_flags(flags).open(path);
            found.is_file().then(open).transpose()
        });
        let file = match opened {
            Ok(Some(file)) if file.metadata()?.is_file() => file,
            Err(error) if !is_absent(&error) => return Err(error),
            _ => return Ok(None),
        };
        let mut content = Self { file, is_packed: false, unpacking: None };
        content.detect_packing()?;
        Ok(Some(content))
    }

    pub fn detect_packing(&mut self) -> io::Result<()> {
        self.is_packed = self.is_packed || self.bytes(0, GZIP_MAGIC.len())? == GZIP_MAGIC;
        Ok(())
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.file.metadata()
    }

    /// Whether the gzip stream, as far as it has been read, was cut short or damaged.
    pub fn is_broken(&self) -> bool {
        self.unpacking.as_ref().is_some_and(|unpacking| unpacking.is_broken)
    }

    /// Frees the decoder. The next read starts it again, and sees what has been added.
    pub fn rest(&mut self) {
        self.unpacking = None;
    }

    pub fn bytes(&mut self, from: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        let len = self.read_at(from, &mut bytes)?;
        bytes.truncate(len);
        Ok(bytes)
    }

    /// Fills `out`, unless the end comes first.
    pub fn read_at(&mut self, from: u64, out: &mut [u8]) -> io::Result<usize> {
        if self.is_packed {
            let Unpacking { start, window, .. } = self.unpack(from, out.len())?;
            let len = if *start == from { window.len().min(out.len()) } else { 0 };
            out[..len].copy_from_slice(&window[..len]);
            return Ok(len);
        }
        let mut len = 0;
        while len < out.len() {
            match self.file.read_at(&mut out[len..], from + len as u64) {
                Ok(0) => break,
                Ok(more) => len += more,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(len)
    }

    /// For a gzipped file this unpacks all of it.
    pub fn len(&mut self) -> io::Result<u64> {
        if !self.is_packed {
            return Ok(self.metadata()?.len());
        }
        let unpacking = self.unpack(u64::MAX, 0)?;
        Ok(unpacking.start + unpacking.window.len() as u64)
    }

    fn unpack(&mut self, from: u64, len: usize) -> io::Result<&Unpacking> {
        let mut unpacking = match self.unpacking.take().filter(|begun| begun.start <= from) {
            Some(begun) => begun,
            None => {
                let mut file = self.file.try_clone()?;
                file.rewind()?;
                let (decoder, window) = (MultiGzDecoder::new(file), Vec::new());
                Box::new(Unpacking { decoder, start: 0, window, ended: false, is_broken: false })
            }
        };
        loop {
            let passed = (from - unpacking.start).min(unpacking.window.len() as u64);
            unpacking.window.drain(..passed as usize);
            unpacking.start += passed;
            if unpacking.ended || unpacking.start == from && unpacking.window.len() >= len {
                return Ok(self.unpacking.insert(unpacking));
            }
            let Unpacking { decoder, window, ended, is_broken, .. } = &mut *unpacking;
            match decoder.take(UNPACK_STEP).read_to_end(window) {
                Ok(more) => *ended = more == 0,
                Err(error) if error.raw_os_error().is_none() => (*ended, *is_broken) = (true, true),
                Err(error) => return Err(error),
            }
        }
    }
}
