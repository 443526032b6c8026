//! Removes one stream, and has the store remember it.
//!
//! A stream goes in one step under its append lock, by a rename; its files are deleted after that.
//! Where a directory cannot be renamed, as in the lower layer of an overlay, that step is a head by
//! which retention has passed every record.

use std::io::{self, ErrorKind};

use super::checkpoint_log::CheckpointLog;
use super::head::{HEAD, Head};
use super::labels;
use super::marker::Markers;
use super::retention::Policy;
use super::root::{LOCK_TIMEOUT, Root, StreamDir, lock_within};
use super::scan::StreamScan;
use super::segment::SegmentId;
use crate::disk::{Access, Dir, File};
use crate::error::if_present;
use crate::eviction::Grounds;
use crate::removals::RemovalRecorder;
use crate::{Error, Micros, Removal, Result, StreamState};

pub(super) const TRASH_PREFIX: &str = ".trash-";

/// What decides whether a stream may go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct EvictionInfo {
    pub idle: bool,
    pub updated: Micros,
    pub expiry: Micros,
    /// A block without records does not move `updated`, and a late copy need not.
    next_seq: u64,
}

fn eviction_info(stream: &StreamDir) -> Result<EvictionInfo> {
    eviction_info_of(stream, StreamScan::steady(stream))
}

pub(super) fn eviction_info_of(
    stream: &StreamDir,
    scan: Result<StreamScan>,
) -> Result<EvictionInfo> {
    let unknown = |idle, expiry| EvictionInfo { idle, updated: 0, expiry, next_seq: 0 };
    match scan.map(|scan| scan.snapshot()) {
        Ok(snapshot) => Ok(EvictionInfo {
            idle: snapshot.state != StreamState::Running,
            updated: snapshot.updated,
            expiry: Policy::new(snapshot.limits).expiry(snapshot.updated),
            next_seq: snapshot.next_seq,
        }),
        // A stream that never got a head. Any other directory is not ours to remove.
        Err(Error::NotFound(_)) if stream.holds_only_our_files()? => {
            Ok(unknown(Markers::probe(stream, &stream.dir.list()?)?.live.is_empty(), 0))
        }
        // Somebody may yet want to mend it, so only the lack of room removes it.
        Err(Error::Unreadable(_)) => Ok(unknown(true, Micros::MAX)),
        Err(error) => Err(error),
    }
}

pub(super) fn remove(root: &Root, stream: &StreamDir, grounds: Grounds, force: bool) -> Result<()> {
    match remove_if(root, stream, grounds, |found| force || found.idle) {
        Ok(true) => Ok(()),
        Ok(false) => Err(Error::InUse(stream.name.clone())),
        Err(Error::Busy(_) | Error::NewerStream(_)) if force => {
            remove_now(root, stream, grounds, None)
        }
        Err(error) => Err(error),
    }
}

pub(super) fn remove_if(
    root: &Root,
    stream: &StreamDir,
    grounds: Grounds,
    wanted: impl Fn(EvictionInfo) -> bool,
) -> Result<bool> {
    // Before a head is made in what may be no stream.
    eviction_info(stream)?;
    let head = if_present(stream.dir.open(HEAD, Access::Create))?.ok_or_else(|| stream.gone())?;
    if !lock_within(&*stream.machine, &*head, LOCK_TIMEOUT)? {
        return Err(Error::Busy(stream.name.clone()));
    }
    if !head.stat()?.linked {
        return Err(stream.gone());
    }
    if !wanted(eviction_info(stream)?) {
        return Ok(false);
    }
    remove_now(root, stream, grounds, Some(head)).map(|()| true)
}

fn remove_now(
    root: &Root,
    stream: &StreamDir,
    grounds: Grounds,
    lock: Option<Box<dyn File>>,
) -> Result<()> {
    if !stream.is_current()? {
        return Err(stream.gone());
    }
    let scan = StreamScan::steady(stream);
    let was_a_stream = !matches!(scan, Err(Error::NotFound(_)));
    let scan = scan.ok();
    let recorder = was_a_stream.then(|| describe(stream, scan.as_ref(), grounds));
    let unwritten = recorder.as_ref().filter(|recorder| recorder.write(root).is_err());

    let trash = format!("{TRASH_PREFIX}{}", stream.unique_id()?);
    let removed = match stream.parent.rename(stream.name.as_str(), &trash) {
        Ok(()) => {
            alert_writers(stream);
            drop(lock);
            // Or a power loss could bring the stream back with some of its files.
            stream.parent.sync().and_then(|()| delete_directory(&*stream.parent, &trash))
        }
        Err(error) if error.kind() == ErrorKind::CrossesDevices => delete_in_place(stream, scan),
        Err(error) => Err(error),
    };
    stream.forget_in_catalog();
    // Neither failure is a reason to say that the removal failed.
    if removed.is_err() && stream.is_current()? {
        let _ = recorder.as_ref().map(|recorder| recorder.retract(root));
    } else {
        // A full disk has room for it now.
        let _ = unwritten.map(|recorder| recorder.write(root));
    }
    Ok(removed?)
}

/// What cannot be read of the stream is left out.
fn describe(stream: &StreamDir, scan: Option<&StreamScan>, grounds: Grounds) -> RemovalRecorder {
    let checkpoints = scan.and_then(|scan| {
        let mut log = CheckpointLog::default();
        let table = log.current(stream, scan.head.metadata.salt, &scan.segments, None).ok()?;
        Some(table.iter().cloned().collect())
    });
    let labels = labels::read(stream).ok().flatten().unwrap_or_default();
    let removal = Removal::new(&stream.name, stream.machine.now(), grounds)
        .of(labels, scan.map(StreamScan::snapshot));
    RemovalRecorder::new(removal, checkpoints.unwrap_or_default())
}

/// Their quick check looks no further than the head.
fn alert_writers(stream: &StreamDir) {
    if let Ok(file) = stream.dir.open(HEAD, Access::Write)
        && let Ok(Some(mut head)) = Head::read(&*file, &stream.name)
    {
        let _ = head.write(&*file);
    }
}

/// Wherever this stops, what is left is the same stream with a `retention` gap for all of it.
fn delete_in_place(stream: &StreamDir, scan: Option<StreamScan>) -> io::Result<()> {
    if let Some(StreamScan { mut head, segments, next_seq, .. }) = scan {
        head.first_segment = segments.last().map_or(head.first_segment, |last| last.number + 1);
        head.first_seq = next_seq;
        let file = stream.dir.open(HEAD, Access::Write)?;
        head.write(&*file)?;
        file.sync()?;
    }
    let mut names = stream.dir.list()?;
    names.retain(|name| name != HEAD);
    names.sort_by_key(|name| SegmentId::parse(name).is_none());
    for name in &names {
        if_present(stream.dir.remove(name))?;
    }
    // With no head, a segment that came back would be taken for the stream.
    stream.dir.sync()?;
    if_present(stream.dir.remove(HEAD))?;
    remove_if_empty(&*stream.parent, stream.name.as_str())?;
    stream.parent.sync()
}

pub(super) fn delete_directory(parent: &dyn Dir, name: &str) -> io::Result<()> {
    let Some(dir) = if_present(parent.open_dir(name))? else { return Ok(()) };
    for entry in if_present(dir.list())?.unwrap_or_default() {
        if_present(dir.remove(&entry))?;
    }
    remove_if_empty(parent, name)
}

/// A writer may have made a file there just now. In the trash, the next sweep takes it.
fn remove_if_empty(parent: &dyn Dir, name: &str) -> io::Result<()> {
    match if_present(parent.remove_dir(name)) {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
        result => result.map(drop),
    }
}
