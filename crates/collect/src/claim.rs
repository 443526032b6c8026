//! Keeps two collectors from reading one source into one stream.
//!
//! A claim is a lock on one byte of one empty file. It holds among the processes that share that file.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tailspool_journal::StreamName;
use tailspool_supervise::process::byte_lock::{self, Byte};

pub(crate) struct Claims {
    path: Option<PathBuf>,
    state: Mutex<ClaimState>,
}

#[derive(Default)]
struct ClaimState {
    file: Option<File>,
    /// The kernel grants a process its own lock again.
    ours: HashSet<Byte>,
}

/// Holds until it is dropped.
pub struct Claim {
    claims: Arc<Claims>,
    byte: Byte,
}

impl Claims {
    pub fn new(path: Option<PathBuf>) -> Arc<Self> {
        Arc::new(Self { path, state: Mutex::default() })
    }

    /// None if another holds it.
    pub fn take(self: &Arc<Self>, stream: &StreamName, key: &[u8]) -> io::Result<Option<Claim>> {
        let byte = Byte::of(stream, key);
        let mut state = self.state.lock();
        if state.ours.contains(&byte) {
            return Ok(None);
        }
        if let (Some(path), None) = (&self.path, &state.file) {
            let opened = byte_lock::open(path);
            let named = |error: io::Error| {
                io::Error::new(error.kind(), format!("cannot open {}: {error}", path.display()))
            };
            state.file = Some(opened.map_err(named)?);
        }
        match state.file.as_ref().map_or(Ok(()), |file| byte.lock(file)) {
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
            let _ = self.byte.unlock(file);
        }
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
