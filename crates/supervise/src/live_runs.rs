//! How `tailspool stop` finds a live run, and asks it to end.
//!
//! Each run locks its stream's byte of one file in the store, so the kernel names its process, and
//! no stale pid can be signalled. Stopping writes nothing, so it works on a full disk.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal};
use tailspool_journal::StreamName;

use crate::process::byte_lock::{self, Byte};

/// Nothing else sends it, and a process that does not expect it ignores it.
pub(crate) const STOP: Signal = Signal::URG;

pub struct LiveRuns {
    path: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiveRun {
    Here(Pid),
    /// In a container or on a machine whose processes we cannot see.
    Elsewhere,
}

impl LiveRuns {
    pub fn of(store: &Path) -> Self {
        Self { path: store.join("runs.lock") }
    }

    /// Makes this process the stream's run for as long as it lives.
    pub fn register(&self, stream: &StreamName) -> io::Result<()> {
        let file = byte_lock::open(&self.path)?;
        Byte::of(stream, b"run").lock_by_name(&file)?;
        std::mem::forget(file);
        Ok(())
    }

    pub fn find(&self, stream: &StreamName) -> io::Result<Option<LiveRun>> {
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let holder = Byte::of(stream, b"run").holder(&file)?;
        Ok(holder.map(|pid| Pid::from_raw(pid.max(0)).map_or(LiveRun::Elsewhere, LiveRun::Here)))
    }
}

/// A run that is only starting may miss it, so ask until it has ended.
pub fn ask_to_stop(run: Pid) -> io::Result<()> {
    match rustix::process::kill_process(run, STOP) {
        Err(rustix::io::Errno::SRCH) => Ok(()),
        sent => Ok(sent?),
    }
}
