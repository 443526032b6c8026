//! All that the file store asks of the machine, so that tests can put a simulated one in its place.
//!
//! Files are reached through an open directory, so a stream that is deleted and made again is never
//! mistaken for the one that was opened.

mod os;
#[cfg(any(test, feature = "simulation"))]
pub mod simulated;

use std::io;
use std::path::Path;
use std::time::Duration;

pub(crate) use os::OsMachine;

use crate::Micros;

/// The boot id of a machine that does not tell it.
pub const UNKNOWN_BOOT: [u8; 16] = [0; 16];

pub trait Machine: Send + Sync {
    /// Opens the store's directory, private to the user if it has to be created.
    fn open_root(&self, create: bool) -> io::Result<Box<dyn Dir>>;
    fn root_path(&self) -> &Path;
    fn now(&self) -> Micros;
    /// Changes whenever the page cache may have been lost, unless it is [`UNKNOWN_BOOT`].
    fn boot_id(&self) -> [u8; 16];
    /// Who owns the files that this process creates.
    fn user(&self) -> u32;
    fn random(&self) -> io::Result<u64>;
    fn sleep(&self, duration: Duration);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Write, creating the file if there is none. Never truncates.
    Create,
}

pub trait Dir: Send + Sync {
    fn open_dir(&self, name: &str) -> io::Result<Box<dyn Dir>>;
    /// Succeeds if it exists already.
    fn make_dir(&self, name: &str, mode: u32) -> io::Result<()>;
    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn File>>;
    fn list(&self) -> io::Result<Vec<String>>;
    /// `"."` is the directory itself.
    fn stat(&self, name: &str) -> io::Result<Stat>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn remove_dir(&self, name: &str) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// Locks belong to the open file and end with it, also when its process is killed.
pub trait File: Send + Sync {
    /// Fills `buffer` unless the file ends first.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn set_len(&self, len: u64) -> io::Result<()>;
    fn stat(&self) -> io::Result<Stat>;
    fn sync(&self) -> io::Result<()>;
    fn try_lock(&self) -> io::Result<bool>;
    fn try_lock_shared(&self) -> io::Result<bool>;
    fn unlock(&self);
}

#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub inode: u64,
    pub owner: u32,
    pub len: u64,
    pub allocated: u64,
    /// Whether some directory still names it.
    pub linked: bool,
    /// When it, or an entry of a directory, last changed, in nanoseconds since 1970. 0 if not known.
    pub changed: i64,
}
