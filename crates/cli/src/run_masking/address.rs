//! Where a run listens, and the file in its stream's directory that says so.
//!
//! The socket is in Linux's abstract namespace, so it leaves nothing behind. Its name follows from
//! the run's process, so a descendant needs neither a variable nor a directory to find it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::net::SocketAddr;
use std::path::PathBuf;

use tailspool_journal::{FileStore, StreamName};
use tailspool_supervise::process::table::Process;

const PREFIX: &str = "tailspool/masking-1";
const NOTICE_FILE: &str = "masking";
const MAX_ADDRESS_BYTES: u64 = 107;

pub(super) struct Address(pub String);

impl Address {
    pub fn own(has_named_secrets: bool) -> Self {
        match Process::own() {
            Some(process) => Self::of(&process, has_named_secrets),
            None => Self(format!("{PREFIX}/{:016x}", fastrand::u64(..))),
        }
    }

    /// The name says whether secrets were named, for a writer that can see it and not connect.
    pub fn of(run: &Process, has_named_secrets: bool) -> Self {
        // Containers that share a network have the same process ids.
        let namespace = fs::metadata("/proc/self/ns/pid").map_or(0, |it| it.ino());
        let kind = if has_named_secrets { "named" } else { "default" };
        Self(format!("{PREFIX}/{namespace}/{}/{}/{kind}", run.pid, run.start_ticks))
    }

    pub fn socket(&self) -> io::Result<SocketAddr> {
        #[cfg(target_os = "linux")]
        return <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(&self.0);
        #[cfg(not(target_os = "linux"))]
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Says that secrets were named to a stream's last run. It is locked while that run lives.
pub(super) struct Notice(PathBuf);

pub(super) struct Posted {
    pub address: Address,
    pub is_live: bool,
}

impl Notice {
    pub fn of(store: &FileStore, name: &StreamName) -> Self {
        Self(store.stream_dir(name).join(NOTICE_FILE))
    }

    /// On a full disk it stays empty, which still keeps writers from storing in clear.
    pub fn post(&self, address: &Address) {
        let opened =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&self.0);
        let Ok(mut file) = opened else { return };
        let _ = file.lock().and_then(|()| file.write_all(address.0.as_bytes()));
        // The lock goes with the process.
        std::mem::forget(file);
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.0);
    }

    pub fn read(&self) -> Option<Posted> {
        let file = File::open(&self.0).ok()?;
        let is_live = file.try_lock_shared().is_err();
        let mut address = String::new();
        // An address that cannot be read is one that nobody answers at.
        let _ = file.take(MAX_ADDRESS_BYTES).read_to_string(&mut address);
        Some(Posted { address: Address(address), is_live })
    }
}
