//! Keeps two collectors from reading one source into one stream.
//!
//! A claim is a lock on one byte of one empty file, so a thousand take one descriptor and no disk,
//! and all end with their process. It holds among the processes that share that file.

use std::collections::HashSet;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tailspool_journal::StreamName;

pub(crate) struct Claims {
    path: Option<PathBuf>,
    state: Mutex<ClaimState>,
}

#[derive(Default)]
struct ClaimState {
    file: Option<File>,
    /// The kernel grants a process its own lock again.
    ours: HashSet<libc::off_t>,
}

/// Holds until it is dropped.
pub struct Claim {
    claims: Arc<Claims>,
    byte: libc::off_t,
}

impl Claims {
    pub fn new(path: Option<PathBuf>) -> Arc<Self> {
        Arc::new(Self { path, state: Mutex::default() })
    }

    /// None if another holds it.
    pub fn take(self: &Arc<Self>, stream: &StreamName, key: &[u8]) -> io::Result<Option<Claim>> {
        let hash = Sha256::new().chain_update(stream.as_str()).chain_update([0]).chain_update(key);
        let byte = hash.finalize().iter().fold(0 as libc::off_t, |sum, &byte| {
            (sum << 8 | libc::off_t::from(byte)) & libc::off_t::MAX >> 1
        });
        let mut state = self.state.lock();
        if state.ours.contains(&byte) {
            return Ok(None);
        }
        if let (Some(path), None) = (&self.path, &state.file) {
            let opened = OpenOptions::new().append(true).create(true).mode(0o600).open(path);
            let named = |error: io::Error| {
                io::Error::new(error.kind(), format!("cannot open {}: {error}", path.display()))
            };
            state.file = Some(opened.map_err(named)?);
        }
        match state.file.as_ref().map_or(Ok(()), |file| set_lock(file, byte, true)) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
                return Ok(None);
            }
            other => other?,
        }
        state.ours.insert(byte);
        Ok(Some(Claim { claims: self.clone(), byte }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut state = self.claims.state.lock();
        state.ours.remove(&self.byte);
        if let Some(file) = &state.file {
            // If this fails, the claim ends with the process.
            let _ = set_lock(file, self.byte, false);
        }
    }
}

#[cfg(target_os = "linux")]
const SET_LOCK: libc::c_int = libc::F_OFD_SETLK;
#[cfg(not(target_os = "linux"))]
const SET_LOCK: libc::c_int = libc::F_SETLK;

#[allow(unsafe_code)]
fn set_lock(file: &File, byte: libc::off_t, locked: bool) -> io::Result<()> {
    // SAFETY: `flock` holds only integers, for which zero is valid.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = if locked { libc::F_WRLCK } else { libc::F_UNLCK } as _;
    (lock.l_whence, lock.l_start, lock.l_len) = (libc::SEEK_SET as _, byte, 1);
    // SAFETY: the descriptor is open, and this command only reads the `flock` that it is given.
    match unsafe { libc::fcntl(file.as_raw_fd(), SET_LOCK, &raw const lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_excludes_others_until_it_is_dropped() {
        let dir = tempfile::tempdir().unwrap();
        let [one, other] = [(); 2].map(|()| Claims::new(Some(dir.path().join("claims"))));
        let (a, b) = (StreamName::derive("a"), StreamName::derive("b"));
        let claim = one.take(&a, b"x").unwrap().unwrap();
        assert!(one.take(&a, b"x").unwrap().is_none());
        assert!(other.take(&a, b"x").unwrap().is_none());
        assert!(other.take(&a, b"y").unwrap().is_some());
        assert!(other.take(&b, b"x").unwrap().is_some());
        drop(claim);
        assert!(other.take(&a, b"x").unwrap().is_some());
    }
}
