//! The store's directory and the streams' directories in it.
//!
//! Every way in passes the format check first, so a store of a newer format is never touched.
//! Only a writer that it has overtaken still leaves the count of what it could not store.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::head::HEAD;
use super::marker::is_marker;
use crate::bytes::{Input, Put, with_checksum};
use crate::catalog_files::{self, CATALOG};
use crate::disk::{Access, Dir, File, Machine};
use crate::error::if_present;
use crate::{Error, Result, StreamName};

pub(crate) const STREAMS: &str = "streams";
/// How long to wait for a lock whose holder should keep it for a millisecond.
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
/// The store's own directory may have been made by somebody else, open to all.
pub(super) const PRIVATE: u32 = 0o700;
const FORMAT_FILE: &str = "FORMAT";
const FORMAT_PREFIX: &str = "tailspool store ";
const FORMAT: u64 = 1;
const LAST_RUN: &str = "last-run";
const MAX_SMALL_FILE: u64 = 16 << 20;

#[derive(Clone)]
pub(super) struct Root {
    pub machine: Arc<dyn Machine>,
}

impl Root {
    /// None if nothing was ever written to the store.
    pub fn open(&self) -> Result<Option<Box<dyn Dir>>> {
        let Some(dir) = if_present(self.machine.open_root(false))? else { return Ok(None) };
        self.check_format(&*dir)?;
        Ok(Some(dir))
    }

    pub fn create(&self) -> Result<Box<dyn Dir>> {
        let dir = self.machine.open_root(true)?;
        if !self.check_format(&*dir)? {
            // The second look is for a store that another process is making right now.
            if has_foreign_streams(&*dir)? && !self.check_format(&*dir)? {
                return Err(Error::NotAStore(self.machine.root_path().display().to_string()));
            }
            dir.make_dir(STREAMS, PRIVATE)?;
            let contents = format!("{FORMAT_PREFIX}{FORMAT}\n");
            TempFile::durable(&*self.machine, &*dir, contents.as_bytes())?.publish(FORMAT_FILE)?;
            dir.sync()?;
        }
        Ok(dir)
    }

    /// Whether the store states its format.
    fn check_format(&self, dir: &dyn Dir) -> Result<bool> {
        let Some(bytes) = read_small(dir, FORMAT_FILE)? else { return Ok(false) };
        let text = String::from_utf8_lossy(&bytes);
        let number = text.lines().next().and_then(|line| line.strip_prefix(FORMAT_PREFIX));
        let store = || self.machine.root_path().display().to_string();
        match number.and_then(|number| number.parse().ok()) {
            Some(FORMAT) => Ok(true),
            Some(found) if found > FORMAT => {
                Err(Error::NewerFormat { store: store(), found, known: FORMAT })
            }
            _ => Err(Error::UnknownFormat(store())),
        }
    }

    pub fn streams(&self) -> Result<Option<Box<dyn Dir>>> {
        let Some(root) = self.open()? else { return Ok(None) };
        Ok(if_present(root.open_dir(STREAMS))?)
    }

    pub fn list(&self) -> Result<Vec<StreamName>> {
        let Some(streams) = self.streams()? else { return Ok(Vec::new()) };
        let mut names: Vec<_> =
            streams.list()?.iter().filter_map(|name| name.parse().ok()).collect();
        names.sort();
        Ok(names)
    }

    pub fn stream(&self, name: &StreamName) -> Result<StreamDir> {
        let parent = self.streams()?.ok_or_else(|| Error::NotFound(name.clone()))?;
        self.stream_in(parent, name)
    }

    pub fn stream_of_any_format(&self, name: &StreamName) -> Result<StreamDir> {
        let parent = self.machine.open_root(false).and_then(|root| root.open_dir(STREAMS));
        self.stream_in(if_present(parent)?.ok_or_else(|| Error::NotFound(name.clone()))?, name)
    }

    pub fn create_stream(&self, name: &StreamName) -> Result<StreamDir> {
        let root = self.create()?;
        let parent = match if_present(root.open_dir(STREAMS))? {
            Some(parent) => parent,
            None => {
                root.make_dir(STREAMS, PRIVATE)?;
                root.sync()?;
                root.open_dir(STREAMS)?
            }
        };
        parent.make_dir(name.as_str(), 0o777)?;
        self.stream_in(parent, name)
    }

    fn stream_in(&self, parent: Box<dyn Dir>, name: &StreamName) -> Result<StreamDir> {
        let dir = parent.open_dir(name.as_str()).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NotFound(name.clone()),
            _ => error.into(),
        })?;
        let inode = dir.stat(".")?.inode;
        Ok(StreamDir { machine: self.machine.clone(), name: name.clone(), parent, dir, inode })
    }

    pub fn last_run(&self) -> Result<Option<StreamName>> {
        let Some(root) = self.open()? else { return Ok(None) };
        let bytes = read_small(&*root, LAST_RUN)?.unwrap_or_default();
        let name = Input::checked(&bytes).and_then(|mut input| input.string());
        Ok(name.and_then(|name| name.parse().ok()))
    }

    /// One write in place, of a fixed size, so that it costs no sync and works on a full disk.
    pub fn set_last_run(&self, name: &StreamName) -> io::Result<()> {
        let mut bytes = Vec::new();
        bytes.put_counted(name.as_str());
        bytes.resize(252, 0);
        let file = self.machine.open_root(false)?.open(LAST_RUN, Access::Create)?;
        file.write_at(&with_checksum(bytes), 0)
    }
}

pub(super) struct StreamDir {
    pub machine: Arc<dyn Machine>,
    pub name: StreamName,
    pub parent: Box<dyn Dir>,
    pub dir: Box<dyn Dir>,
    inode: u64,
}

impl StreamDir {
    /// Whether this is still the directory that its name leads to.
    pub fn is_current(&self) -> io::Result<bool> {
        let named = if_present(self.parent.stat(self.name.as_str()))?;
        Ok(named.is_some_and(|stat| stat.inode == self.inode))
    }

    /// Fails if the store has been upgraded since it was opened.
    pub fn check_format(&self) -> Result<()> {
        match (Root { machine: self.machine.clone() }).open() {
            Err(error @ Error::NewerFormat { .. }) => Err(error),
            // No other trouble with that file is a reason to stop recording.
            _ => Ok(()),
        }
    }

    /// Call once records have gone. It waits for nobody, and a failure is left to the next query.
    pub fn forget_in_catalog(&self) {
        if let Ok(dir) = self.machine.open_root(false).and_then(|root| root.open_dir(CATALOG)) {
            let _ = catalog_files::forget_in(&*dir, &self.name);
        }
    }

    pub fn gone(&self) -> Error {
        Error::NotFound(self.name.clone())
    }

    /// Whether it has the lock file that every writer makes first, and nothing that none makes.
    pub fn holds_only_our_files(&self) -> io::Result<bool> {
        let names = if_present(self.dir.list())?.unwrap_or_default();
        let ours = |name: &String| name == HEAD || is_marker(name);
        Ok(names.iter().any(|name| name == HEAD) && names.iter().all(ours))
    }

    /// What an entry has been allocated, or will be once it is written out; none if it has gone.
    pub fn allocated(&self, name: &str) -> io::Result<u64> {
        Ok(if_present(self.dir.stat(name))?.map_or(0, |stat| stat.allocated))
    }

    pub fn disk_bytes(&self) -> io::Result<u64> {
        let names = if_present(self.dir.list())?.unwrap_or_default();
        names.iter().map(String::as_str).chain(["."]).map(|name| self.allocated(name)).sum()
    }

    /// A name that no other has, and that sorts by time.
    pub fn unique_id(&self) -> io::Result<String> {
        Ok(format!("{:016x}{:08x}", self.machine.now(), self.machine.random()? as u32))
    }
}

/// Whether a directory named `streams` is there with something else than streams in it.
fn has_foreign_streams(root: &dyn Dir) -> io::Result<bool> {
    let Some(streams) = if_present(root.open_dir(STREAMS))? else { return Ok(false) };
    let is_stream = |name: &String| streams.open_dir(name).and_then(|dir| dir.stat(HEAD)).is_ok();
    Ok(!streams.list()?.iter().all(is_stream))
}

pub(super) fn read_small(dir: &dyn Dir, name: &str) -> io::Result<Option<Vec<u8>>> {
    let Some(file) = if_present(dir.open(name, Access::Read))? else { return Ok(None) };
    let mut bytes = vec![0; file.stat()?.len.min(MAX_SMALL_FILE) as usize];
    let len = file.read_at(&mut bytes, 0)?;
    bytes.truncate(len);
    Ok(Some(bytes))
}

/// Takes the file's lock, or gives up. The holder may be a stopped process, so it never blocks.
pub(crate) fn lock_within(
    machine: &dyn Machine,
    file: &dyn File,
    timeout: Duration,
) -> io::Result<bool> {
    let (mut waited, mut pause) = (Duration::ZERO, Duration::from_micros(20));
    let start = Instant::now();
    while !file.try_lock()? {
        // A real sleep runs long, and a simulated one takes no time.
        if waited.max(start.elapsed()) >= timeout {
            return Ok(false);
        }
        machine.sleep(pause);
        waited += pause;
        pause = (pause * 2).min(Duration::from_millis(2));
    }
    Ok(true)
}

/// A small file that is whole and on disk before it gets its name. Removed if it never does.
pub(super) struct TempFile<'a> {
    dir: &'a dyn Dir,
    name: Option<String>,
}

impl<'a> TempFile<'a> {
    pub fn durable(machine: &dyn Machine, dir: &'a dyn Dir, contents: &[u8]) -> io::Result<Self> {
        let name = format!(".draft-{:016x}", machine.random()?);
        let file = dir.open(&name, Access::Create)?;
        let temp_file = Self { dir, name: Some(name) };
        file.write_at(contents, 0)?;
        file.sync()?;
        Ok(temp_file)
    }

    pub fn publish(mut self, name: &str) -> io::Result<()> {
        if let Some(temp_file) = &self.name {
            self.dir.rename(temp_file, name)?;
        }
        self.name = None;
        Ok(())
    }
}

impl Drop for TempFile<'_> {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let _ = self.dir.remove(name);
        }
    }
}
