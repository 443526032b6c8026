//! Which store is served, and at what address, so that `token link` makes a link that works.
//!
//! A server writes its address in the store's directory, and holds that file locked: an address
//! whose file is not locked is a dead server's. One that was given `--dir` also points to its store
//! from beside the default one. A server that can do neither serves all the same.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rustix::fs::{Mode, OFlags};
use tailspool_journal::{FileStore, Store};

use crate::context::Context;
use crate::output::notice;
use crate::shared_store::StoreArgs;
use crate::shell::quoted;

const ADDRESS_FILE: &str = "server.lock";
const MAX_ADDRESS_BYTES: u64 = 256;
/// A symbolic link, named as the default store with this extension.
const POINTER_EXTENSION: &str = "served";

/// Lasts while the server does.
pub struct Announcement {
    /// What a `token` command needs in order to open the server's store.
    pub store_flag: String,
    /// What `token link` needs besides.
    pub url_flag: String,
    _lock: Option<File>,
}

pub fn announce(args: &StoreArgs, context: &Context, url: &str) -> Result<Announcement> {
    let url_flag = flag("url", url.as_ref());
    if let Some(nats) = args.url(context) {
        // It may hold a password.
        let shown = if nats.contains('@') { "URL" } else { &nats };
        return Ok(Announcement {
            store_flag: flag("store", shown.as_ref()),
            url_flag,
            _lock: None,
        });
    }
    let dir = context.store()?.dir();
    let lock = write_address(dir, url).ok();
    if context.has_dir_flag {
        let _ = point_to(dir);
    }
    Ok(Announcement {
        store_flag: if context.has_default_dir { String::new() } else { flag("dir", dir.as_ref()) },
        url_flag: if lock.is_some() { String::new() } else { url_flag },
        _lock: lock,
    })
}

/// The store that a link is for, and its server's address if one is running.
pub fn find(args: &StoreArgs, context: &Context) -> Result<(Arc<dyn Store>, Option<String>)> {
    let store = args.open(context)?;
    if args.url(context).is_some() {
        return Ok((store, None));
    }
    let own_dir = context.store()?.dir();
    if let Some(url) = open_address(own_dir, OFlags::RDONLY).ok().and_then(live_address) {
        return Ok((store, Some(url)));
    }
    let Some((url, dir)) = follow_pointer() else {
        let advice = "start `tailspool serve`, or name the served store with --dir";
        notice(format!("no server is running on the store at {}; {advice}", own_dir.display()));
        return Ok((store, None));
    };
    if context.has_default_dir {
        notice(format!("the link is for the store at {}, which {url} serves", dir.display()));
        return Ok((Arc::new(FileStore::new(dir)), Some(url)));
    }
    let advice = format!("`tailspool token link{}`", flag("dir", dir.as_ref()));
    notice(format!("no server is running on this store; for the server at {url}, use {advice}"));
    Ok((store, None))
}

fn flag(name: &str, value: &OsStr) -> String {
    format!(" --{name} {}", String::from_utf8_lossy(&quoted(value)))
}

/// As in the rest of a store, a link or a pipe in its place must neither lead us elsewhere nor hang us.
fn open_address(dir: &Path, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    Ok(rustix::fs::open(dir.join(ADDRESS_FILE), flags, Mode::from_raw_mode(0o666))?.into())
}

/// Fails if another server of the store was first.
fn write_address(dir: &Path, url: &str) -> io::Result<File> {
    let mut file = open_address(dir, OFlags::WRONLY | OFlags::CREATE)?;
    file.try_lock()?;
    file.set_len(0)?;
    file.write_all(url.as_bytes())?;
    Ok(file)
}

fn live_address(file: File) -> Option<String> {
    let is_live = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    io::read_to_string(file.take(MAX_ADDRESS_BYTES)).ok().filter(|url| is_live && !url.is_empty())
}

/// The pointer outlasts its store, whose place, as in `/tmp`, another user's may have taken.
fn follow_pointer() -> Option<(String, PathBuf)> {
    let dir = fs::read_link(pointer()?).ok()?;
    let file = open_address(&dir, OFlags::RDONLY).ok()?;
    let is_own = file.metadata().ok()?.uid() == rustix::process::geteuid().as_raw();
    live_address(file).filter(|_| is_own).zip(Some(dir))
}

fn pointer() -> Option<PathBuf> {
    Some(Context::default_dir()?.with_extension(POINTER_EXTENSION))
}

fn point_to(dir: &Path) -> io::Result<()> {
    let pointer = pointer().ok_or(io::ErrorKind::NotFound)?;
    fs::create_dir_all(pointer.parent().ok_or(io::ErrorKind::NotFound)?)?;
    let _ = fs::remove_file(&pointer);
    std::os::unix::fs::symlink(dir, pointer)
}
