//! Reads working files. It follows no link and opens nothing but regular files, so what lies outside
//! the repository is never recorded and a pipe holds nothing up.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};

use crate::limits::MAX_FILE_BYTES;

/// Git calls a file binary if there is a NUL this near to its start.
const SNIFFED_BYTES: usize = 8000;
/// What Git LFS stores in a file's place.
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    Regular,
    Executable,
    Link,
    /// A submodule, or another repository inside this one.
    Repository,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Bytes(Vec<u8>),
    /// Too large to hold, or not to be had.
    NotHeld {
        is_binary: bool,
        size: Option<u64>,
    },
}

/// A file at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Version {
    pub kind: FileKind,
    pub content: Content,
}

/// What a file's metadata says of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileStatus {
    pub kind: FileKind,
    pub size: u64,
    pub modified: SystemTime,
    /// Unlike `modified`, no program can set it back.
    pub changed: SystemTime,
    pub created: Option<SystemTime>,
}

impl FileKind {
    pub fn of_mode(mode: &str) -> Option<Self> {
        let kinds = [Self::Regular, Self::Executable, Self::Link, Self::Repository];
        kinds.into_iter().find(|kind| kind.mode() == mode)
    }

    pub fn mode(self) -> &'static str {
        match self {
            Self::Regular => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
            Self::Repository => "160000",
        }
    }

    /// As it is compared where the executable bit means nothing.
    pub fn seen(self, has_file_modes: bool) -> Self {
        if self == Self::Executable && !has_file_modes { Self::Regular } else { self }
    }
}

impl Content {
    pub const UNKNOWN: Self = Self::NotHeld { is_binary: false, size: None };

    /// Reads only its start.
    pub fn of_large(reader: impl Read, size: u64) -> io::Result<Self> {
        let mut start = Vec::new();
        reader.take(SNIFFED_BYTES as u64).read_to_end(&mut start)?;
        Ok(Self::NotHeld { is_binary: start.contains(&0), size: Some(size) })
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            Self::NotHeld { .. } => None,
        }
    }

    pub fn is_binary(&self) -> bool {
        match self {
            Self::Bytes(bytes) => {
                bytes[..bytes.len().min(SNIFFED_BYTES)].contains(&0)
                    || bytes.starts_with(LFS_POINTER)
            }
            Self::NotHeld { is_binary, .. } => *is_binary,
        }
    }

    /// Takes its size from `room`, or lets its bytes go.
    pub fn fit(&mut self, room: &mut usize) {
        let len = self.bytes().map_or(0, <[u8]>::len);
        match room.checked_sub(len) {
            Some(left) => *room = left,
            None => *self = Self::NotHeld { is_binary: self.is_binary(), size: Some(len as u64) },
        }
    }
}

impl FileStatus {
    /// None for what Git would not track: nothing, a plain directory, a socket. A link on the way to it
    /// is followed.
    pub fn glance(path: &Path, has_file_modes: bool) -> Option<Self> {
        let metadata = path.symlink_metadata().ok()?;
        let kind = match metadata.file_type() {
            kind if kind.is_symlink() => FileKind::Link,
            kind if kind.is_dir() && path.join(".git").exists() => FileKind::Repository,
            kind if !kind.is_file() => return None,
            _ if metadata.mode() & 0o100 != 0 => FileKind::Executable.seen(has_file_modes),
            _ => FileKind::Regular,
        };
        Some(Self {
            kind,
            size: metadata.len(),
            modified: metadata.modified().ok()?,
            changed: change_time(&metadata),
            created: metadata.created().ok(),
        })
    }

    /// Also None unless it really lies under `root`: an index can name any path.
    pub fn of(root: &Path, path: &Path, has_file_modes: bool) -> Option<Self> {
        let path = root.join(path);
        let parent = path.parent().filter(|_| path.file_name().is_some())?;
        let is_inside = parent.starts_with(root) && parent.canonicalize().ok()? == parent;
        Self::glance(&path, has_file_modes).filter(|_| is_inside)
    }

    pub fn read(&self, path: &Path) -> Version {
        let content = match self.kind {
            FileKind::Repository => Ok(Content::UNKNOWN),
            FileKind::Link => {
                fs::read_link(path).map(|target| Content::Bytes(target.into_os_string().into_vec()))
            }
            FileKind::Regular | FileKind::Executable => read_regular(path),
        };
        Version { kind: self.kind, content: content.unwrap_or(Content::UNKNOWN) }
    }
}

pub(crate) fn change_time(metadata: &Metadata) -> SystemTime {
    let seconds = Duration::from_secs(metadata.ctime().try_into().unwrap_or(0));
    SystemTime::UNIX_EPOCH + seconds + Duration::from_nanos(metadata.ctime_nsec().unsigned_abs())
}

/// With its length.
pub(crate) fn open_regular(path: &Path) -> io::Result<(File, u64)> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, OFlags::RDONLY | flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if metadata.is_file() {
        Ok((file, metadata.len()))
    } else {
        Err(io::ErrorKind::InvalidInput.into())
    }
}

fn read_regular(path: &Path) -> io::Result<Content> {
    let (file, size) = open_regular(path)?;
    if size > MAX_FILE_BYTES {
        return Content::of_large(file, size);
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(Content::Bytes(bytes))
}
