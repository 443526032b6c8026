//! The real machine. Every error names the path and what was being done to it.

use std::fs::{self, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::{Access, Dir, File, Machine, Stat, UNKNOWN_BOOT};
use crate::Micros;

pub(crate) struct OsMachine {
    pub root: PathBuf,
}

impl Machine for OsMachine {
    fn open_root(&self, create: bool) -> io::Result<Box<dyn Dir>> {
        if create {
            let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.root);
            created.map_err(|error| explain(error, "create", &self.root))?;
        }
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
        let fd = rustix::fs::open(&self.root, flags, Mode::empty())
            .map_err(|error| explain(error, "open", &self.root))?;
        Ok(Box::new(Handle { file: fd.into(), path: self.root.clone() }))
    }

    fn root_path(&self) -> &Path {
        &self.root
    }

    fn now(&self) -> Micros {
        crate::now()
    }

    fn boot_id(&self) -> [u8; 16] {
        static ID: OnceLock<[u8; 16]> = OnceLock::new();
        *ID.get_or_init(|| linux_boot_id().map_or(UNKNOWN_BOOT, u128::to_be_bytes))
    }

    fn random(&self) -> io::Result<u64> {
        getrandom::u64()
            .map_err(|error| io::Error::other(format!("cannot get random numbers: {error}")))
    }

    fn user(&self) -> u32 {
        rustix::process::geteuid().as_raw()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

fn linux_boot_id() -> Option<u128> {
    let text = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    u128::from_str_radix(&text.trim().replace('-', ""), 16).ok()
}

fn explain(error: impl Into<io::Error>, verb: &str, path: &Path) -> io::Error {
    let error = error.into();
    io::Error::new(error.kind(), format!("cannot {verb} {}: {error}", path.display()))
}

/// An open file or directory.
struct Handle {
    file: fs::File,
    path: PathBuf,
}

impl Handle {
    fn on_self<T>(&self, verb: &str, result: Result<T, impl Into<io::Error>>) -> io::Result<T> {
        result.map_err(|error| explain(error, verb, &self.path))
    }

    fn on_entry<T>(&self, verb: &str, name: &str, result: Result<T, Errno>) -> io::Result<T> {
        result.map_err(|error| explain(error, verb, &self.path.join(name)))
    }

    fn open_entry(&self, name: &str, flags: OFlags) -> io::Result<Self> {
        // A link or a pipe in a file's place must neither lead us elsewhere nor hang us.
        let flags = flags | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let opened = rustix::fs::openat(&self.file, name, flags, Mode::from_raw_mode(0o666));
        Ok(Self { file: self.on_entry("open", name, opened)?.into(), path: self.path.join(name) })
    }

    fn locked(&self, result: Result<(), TryLockError>) -> io::Result<bool> {
        match result {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(explain(error, "lock", &self.path)),
        }
    }
}

fn convert(stat: rustix::fs::Stat) -> Stat {
    Stat {
        inode: stat.st_ino,
        owner: stat.st_uid,
        len: stat.st_size as u64,
        allocated: stat.st_blocks as u64 * 512,
        linked: stat.st_nlink > 0,
        changed: stat
            .st_ctime
            .saturating_mul(1_000_000_000)
            .saturating_add(stat.st_ctime_nsec as i64),
    }
}

impl Dir for Handle {
    fn open_dir(&self, name: &str) -> io::Result<Box<dyn Dir>> {
        Ok(Box::new(self.open_entry(name, OFlags::DIRECTORY)?))
    }

    fn make_dir(&self, name: &str, mode: u32) -> io::Result<()> {
        match rustix::fs::mkdirat(&self.file, name, Mode::from_raw_mode(mode)) {
            Err(Errno::EXIST) => Ok(()),
            result => self.on_entry("create", name, result),
        }
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn File>> {
        let flags = match access {
            Access::Read => OFlags::RDONLY,
            Access::Write => OFlags::RDWR,
            Access::Create => OFlags::RDWR | OFlags::CREATE,
        };
        Ok(Box::new(self.open_entry(name, flags)?))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in self.on_self("list", rustix::fs::Dir::read_from(&self.file))? {
            if let Ok(name) = self.on_self("list", entry)?.file_name().to_str()
                && !matches!(name, "." | "..")
            {
                names.push(name.to_owned());
            }
        }
        Ok(names)
    }

    fn stat(&self, name: &str) -> io::Result<Stat> {
        let stat = rustix::fs::statat(&self.file, name, AtFlags::SYMLINK_NOFOLLOW);
        self.on_entry("inspect", name, stat).map(convert)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.on_entry("rename", from, rustix::fs::renameat(&self.file, from, &self.file, to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.on_entry("remove", name, rustix::fs::unlinkat(&self.file, name, AtFlags::empty()))
    }

    fn remove_dir(&self, name: &str) -> io::Result<()> {
        self.on_entry("remove", name, rustix::fs::unlinkat(&self.file, name, AtFlags::REMOVEDIR))
    }

    fn sync(&self) -> io::Result<()> {
        match self.file.sync_all() {
            // Some shared file systems have no way to sync a directory.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
            result => self.on_self("sync", result),
        }
    }
}

impl File for Handle {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.file.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(len) => filled += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(explain(error, "read", &self.path)),
            }
        }
        Ok(filled)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.on_self("write", self.file.write_all_at(bytes, offset))
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.on_self("truncate", self.file.set_len(len))
    }

    fn stat(&self) -> io::Result<Stat> {
        self.on_self("inspect", rustix::fs::fstat(&self.file)).map(convert)
    }

    fn sync(&self) -> io::Result<()> {
        self.on_self("sync", self.file.sync_data())
    }

    fn try_lock(&self) -> io::Result<bool> {
        self.locked(self.file.try_lock())
    }

    fn try_lock_shared(&self) -> io::Result<bool> {
        self.locked(self.file.try_lock_shared())
    }

    fn unlock(&self) {
        // This fails only for a bad descriptor, which holds no lock.
        let _ = self.file.unlock();
    }
}
