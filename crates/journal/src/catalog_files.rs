//! The catalog's files: entries by stream, whose contents are the catalog's own business. They are
//! here because whoever removes records must wipe what was drawn from them.
//!
//! - A shard is only appended to, wiped in place, or replaced whole, each under its lock. Readers take
//!   none, and nothing is synced: an entry's checksums tell whether it can be used.
//! - An entry is added only if its stream is found unchanged under the lock. A remover comes after
//!   its removal, so either the entry is not added or the remover finds it.
//! - A remover waits for nobody. If it cannot wipe a shard, it deletes the shard.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::StreamName;
use crate::bytes::{Input, Put, with_checksum};
use crate::disk::{Access, Dir, File, Machine, OsMachine};
use crate::error::if_present;
use crate::files::{STREAMS, lock_within};

pub(crate) const CATALOG: &str = "catalog";
pub const SHARDS: usize = 32;
const MAGIC: [u8; 4] = *b"TSC\x01";
const HEADER_LEN: usize = 20;
/// Holds the header and the outline of most entries.
const FIRST_READ_BYTES: usize = 512;
const COPY_BYTES: usize = 256 * 1024;
const LOCK_TIMEOUT: Duration = Duration::from_millis(250);
/// The last of a disk is left to recording.
const MIN_FREE_BYTES: u64 = 32 << 20;

pub fn shard_of(name: &StreamName) -> usize {
    crc32fast::hash(name.as_str().as_bytes()) as usize % SHARDS
}

#[derive(Clone)]
pub struct CatalogDir(Arc<OsMachine>);

/// One file of entries, as far as it has been read.
pub struct Shard {
    dir: CatalogDir,
    index: usize,
    file: Option<Arc<dyn File>>,
    /// The latest of each stream.
    entries: HashMap<StreamName, StoredEntry>,
    end: u64,
    is_damaged: bool,
}

pub struct StoredEntry {
    pub outline: Vec<u8>,
    pub body: EntryBody,
    start: u64,
}

/// Read on demand. It may have been wiped, so its parts need checksums of their own.
#[derive(Clone)]
pub struct EntryBody {
    file: Arc<dyn File>,
    start: u64,
    end: u64,
}

impl EntryBody {
    /// False if it cannot be filled.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> bool {
        let start = self.start.saturating_add(offset);
        start.saturating_add(buffer.len() as u64) <= self.end
            && self.file.read_at(buffer, start).is_ok_and(|len| len == buffer.len())
    }
}

impl CatalogDir {
    /// Touches nothing.
    pub fn new(path: PathBuf) -> Self {
        Self(Arc::new(OsMachine { root: path }))
    }

    /// False too in another user's store, whose owner could not wipe what we write.
    pub fn is_writable(&self) -> bool {
        let path = self.0.root_path();
        let Some(nearest) = path.ancestors().find(|it| it.exists()) else { return false };
        let owner = std::fs::metadata(path.with_file_name(STREAMS)).map(|it| it.uid());
        let free = rustix::fs::statvfs(nearest).map(|it| it.f_bavail.saturating_mul(it.f_frsize));
        owner.ok().is_none_or(|owner| owner == rustix::process::geteuid().as_raw())
            && free.is_ok_and(|free| free >= MIN_FREE_BYTES)
            && rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).is_ok()
    }

    /// What cannot be read of it counts as absent.
    pub fn shard(&self, index: usize) -> Shard {
        let entries = HashMap::new();
        let mut shard =
            Shard { dir: self.clone(), index, file: None, entries, end: 0, is_damaged: false };
        shard.refresh();
        shard
    }

    /// Wipes every entry of the stream.
    pub fn forget(&self, name: &StreamName) {
        // Whoever can write there next finds the entry outdated too.
        let _ = self.0.open_root(false).and_then(|dir| forget_in(&*dir, name));
    }
}

impl Shard {
    pub fn get(&self, name: &StreamName) -> Option<&StoredEntry> {
        self.entries.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &StreamName> {
        self.entries.keys()
    }

    pub fn forget(&mut self, name: &StreamName) {
        self.dir.forget(name);
        self.entries.remove(name);
    }

    /// Takes in what others have added.
    pub fn refresh(&mut self) {
        if !self.file.as_ref().is_some_and(|file| file.stat().is_ok_and(|stat| stat.linked)) {
            self.start_over();
        }
        let Some(file) = self.file.clone() else { return };
        let walked = walk(&file, &mut self.end, |name, entry| {
            self.entries.insert(name, entry);
        });
        self.is_damaged |= !walked.unwrap_or(false);
    }

    /// Adds nothing unless the stream `is_current`.
    pub fn append(
        &mut self,
        name: &StreamName,
        outline: &[u8],
        body: &[u8],
        is_current: impl FnOnce() -> bool,
    ) -> io::Result<()> {
        let mut named = Vec::new();
        named.put_counted(name.as_str());
        named.put(outline);
        let named = with_checksum(named);
        let mut header = MAGIC.to_vec();
        header.put(u32::try_from(named.len()).map_err(io::Error::other)?.to_le_bytes());
        header.put((body.len() as u64).to_le_bytes());
        let front = [with_checksum(header), named].concat();

        let dir = self.dir.0.open_root(true)?;
        let mut file = self.lock(&*dir)?;
        if self.is_damaged || file.stat()?.len != self.end {
            self.rewrite(&*dir, &*file)?;
            file = self.lock(&*dir)?;
        }
        let end = file.stat()?.len;
        if is_current() {
            let written = file.write_at(&front, end);
            let written = written.and_then(|()| file.write_at(body, end + front.len() as u64));
            written.inspect_err(|_| drop(file.set_len(end)))?;
        }
        self.refresh();
        Ok(())
    }

    /// Gives back the room of wiped and outdated entries, once that is a fifth of the file.
    pub fn compact(&mut self) -> io::Result<()> {
        let live: u64 = self.entries.values().map(|entry| entry.body.end - entry.start).sum();
        if self.is_damaged || self.end - live > live / 4 {
            let dir = self.dir.0.open_root(false)?;
            let file = self.lock(&*dir)?;
            self.rewrite(&*dir, &*file)?;
        }
        Ok(())
    }

    fn start_over(&mut self) {
        let dir = self.dir.0.open_root(false);
        let file = dir.and_then(|dir| dir.open(&file_name(self.index), Access::Read));
        self.file = file.ok().map(Arc::from);
        self.entries.clear();
        self.end = 0;
        self.is_damaged = false;
    }

    /// The lock ends with the file.
    fn lock(&mut self, dir: &dyn Dir) -> io::Result<Box<dyn File>> {
        for _ in 0..8 {
            let file = dir.open(&file_name(self.index), Access::Create)?;
            if !lock_within(&*self.dir.0, &*file, LOCK_TIMEOUT)? {
                break;
            }
            self.refresh();
            if file.stat()?.linked {
                return Ok(file);
            }
        }
        Err(io::ErrorKind::WouldBlock.into())
    }

    /// Keeps the latest intact entry of each stream.
    fn rewrite(&mut self, dir: &dyn Dir, locked: &dyn File) -> io::Result<()> {
        // Some of what was read before the lock may have been wiped.
        self.start_over();
        self.refresh();
        let (name, draft_name) = (file_name(self.index), draft_name(self.index));
        if_present(dir.remove(&draft_name))?;
        let draft = dir.open(&draft_name, Access::Create)?;
        let copy = || {
            let mut buffer = vec![0; COPY_BYTES];
            let mut written = 0;
            for StoredEntry { start, body, .. } in self.entries.values() {
                for at in (*start..body.end).step_by(COPY_BYTES) {
                    let piece = &mut buffer[..COPY_BYTES.min((body.end - at) as usize)];
                    body.file.read_at(piece, at)?;
                    draft.write_at(piece, written)?;
                    written += piece.len() as u64;
                }
            }
            // A remover that has deleted the shard since the draft was made deletes the draft too.
            match locked.stat()?.linked {
                true => dir.rename(&draft_name, &name),
                false => Err(io::ErrorKind::NotFound.into()),
            }
        };
        copy().inspect_err(|_| drop(dir.remove(&draft_name)))?;
        self.refresh();
        Ok(())
    }
}

/// Visits the entries from `end` on, and moves it past them. False if one is damaged; the last may
/// be unfinished.
fn walk(
    file: &Arc<dyn File>,
    end: &mut u64,
    mut visit: impl FnMut(StreamName, StoredEntry),
) -> io::Result<bool> {
    let len = file.stat()?.len;
    let mut is_intact = len >= *end;
    let mut bytes = vec![0; FIRST_READ_BYTES];
    while *end + HEADER_LEN as u64 <= len {
        file.read_at(&mut bytes[..FIRST_READ_BYTES], *end)?;
        let Some((outline_len, body_len)) = lengths(&bytes[..HEADER_LEN]) else { return Ok(false) };
        let front_len = HEADER_LEN + outline_len;
        let start = *end + front_len as u64;
        let body = EntryBody { file: file.clone(), start, end: start.saturating_add(body_len) };
        if body.end > len {
            break;
        }
        if front_len > FIRST_READ_BYTES {
            bytes.resize(front_len, 0);
            file.read_at(&mut bytes, *end)?;
        }
        let named = &bytes[HEADER_LEN..front_len];
        let start = std::mem::replace(end, body.end);
        let split = |mut input: Input<'_>| Some((input.string()?.parse().ok()?, input.0.to_vec()));
        match Input::checked(named).and_then(split) {
            Some((name, outline)) => visit(name, StoredEntry { outline, body, start }),
            None => is_intact &= named.iter().all(|&byte| byte == 0),
        }
    }
    Ok(is_intact)
}

fn lengths(header: &[u8]) -> Option<(usize, u64)> {
    let mut input = Input::checked(header)?;
    (input.array()? == MAGIC).then_some(())?;
    Some((input.u32()? as usize, input.u64()?))
}

pub(crate) fn forget_in(dir: &dyn Dir, name: &StreamName) -> io::Result<()> {
    let (shard, draft) = (file_name(shard_of(name)), draft_name(shard_of(name)));
    let wipe = || -> io::Result<bool> {
        let Some(file) = if_present(dir.open(&shard, Access::Write))? else { return Ok(true) };
        let file = Arc::<dyn File>::from(file);
        if !file.try_lock()? || !file.stat()?.linked {
            return Ok(false);
        }
        let (mut end, mut own, mut has_others) = (0, Vec::new(), false);
        let is_intact = walk(&file, &mut end, |found, entry| match found == *name {
            true => own.push(entry),
            false => has_others = true,
        })?;
        if !is_intact || end != file.stat()?.len || !has_others {
            return Ok(false);
        }
        let zeros = vec![0; COPY_BYTES];
        // The name goes last, so that a wipe that is cut short can be done again.
        for StoredEntry { start, body, .. } in own {
            for part in [body.start..body.end, start + HEADER_LEN as u64..body.start] {
                for at in part.clone().step_by(COPY_BYTES) {
                    file.write_at(&zeros[..COPY_BYTES.min((part.end - at) as usize)], at)?;
                }
            }
        }
        if_present(dir.remove(&draft))?;
        Ok(true)
    };
    if !wipe().unwrap_or(false) {
        // The draft may become the shard at any moment.
        for name in [&shard, &draft, &shard] {
            if_present(dir.remove(name))?;
        }
    }
    Ok(())
}

/// On disk. The directory may hold other things.
pub(crate) fn allocated(dir: &dyn Dir) -> u64 {
    let names = (0..SHARDS).map(file_name).chain([".".into()]);
    names.filter_map(|name| dir.stat(&name).ok()).map(|stat| stat.allocated).sum()
}

fn file_name(index: usize) -> String {
    format!("{index:02x}.shard")
}

fn draft_name(index: usize) -> String {
    format!("{index:02x}.draft")
}
