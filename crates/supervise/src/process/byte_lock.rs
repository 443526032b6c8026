//! Locks on single bytes of an empty file. A thousand take one descriptor and no disk, and all end with
//! their process.
#![allow(unsafe_code)]

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use sha2::{Digest, Sha256};
use tailspool_journal::StreamName;

#[cfg(target_os = "linux")]
const SET_FOR_FILE: libc::c_int = libc::F_OFD_SETLK;
#[cfg(not(target_os = "linux"))]
const SET_FOR_FILE: libc::c_int = libc::F_SETLK;

/// The byte that stands for something.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub struct Byte(libc::off_t);

pub fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

impl Byte {
    pub fn of(stream: &StreamName, key: &[u8]) -> Self {
        let hash = Sha256::new().chain_update(stream.as_str()).chain_update([0]).chain_update(key);
        Self(hash.finalize().iter().fold(0 as libc::off_t, |sum, &byte| {
            (sum << 8 | libc::off_t::from(byte)) & libc::off_t::MAX >> 1
        }))
    }

    pub fn lock(self, file: &File) -> io::Result<()> {
        self.control(file, SET_FOR_FILE, libc::F_WRLCK as _).map(drop)
    }

    pub fn unlock(self, file: &File) -> io::Result<()> {
        self.control(file, SET_FOR_FILE, libc::F_UNLCK as _).map(drop)
    }

    /// So that [`Self::holder`] can name us. It ends when we close any descriptor of that file.
    pub(crate) fn lock_by_name(self, file: &File) -> io::Result<()> {
        self.control(file, libc::F_SETLK, libc::F_WRLCK as _).map(drop)
    }

    /// Its pid is 0 if it lives in a namespace that we cannot see into.
    pub(crate) fn holder(self, file: &File) -> io::Result<Option<i32>> {
        let lock = self.control(file, libc::F_GETLK, libc::F_WRLCK as _)?;
        Ok((lock.l_type != libc::F_UNLCK as libc::c_short).then_some(lock.l_pid))
    }

    fn control(
        self,
        file: &File,
        command: libc::c_int,
        kind: libc::c_short,
    ) -> io::Result<libc::flock> {
        // SAFETY: `flock` holds only integers, for which zero is valid.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        lock.l_type = kind;
        lock.l_whence = libc::SEEK_SET as _;
        lock.l_start = self.0;
        lock.l_len = 1;
        // SAFETY: the descriptor is open, and these commands touch only the `flock` that they are given.
        match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(lock),
        }
    }
}
