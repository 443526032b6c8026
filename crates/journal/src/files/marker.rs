//! Empty files that say who is writing a stream, and who stopped without saying goodbye.
//!
//! A writer holds the lock on its marker for as long as it lives and removes it when it closes, so
//! an unlocked marker is a dead writer. All is in the names, so a full disk is no obstacle.

use std::io;

use super::root::StreamDir;
use crate::disk::{Access, File};
use crate::error::if_present;
use crate::{GapReason, Loss, Micros, Role};

const ROLES: [(Role, &str); 4] = [
    (Role::Run, "run"),
    (Role::Append, "append"),
    (Role::Resumable, "resumable"),
    (Role::Guest, "guest"),
];
const UNNAMED: &str = "writer.new";

/// A live writer's own marker. Dropping it leaves a dead one.
pub(super) struct Marker {
    name: String,
    _lock: Box<dyn File>,
}

impl Marker {
    /// Call under the append lock. The file is locked before it gets a name that readers probe.
    pub fn create(stream: &StreamDir, role: Role) -> io::Result<Self> {
        if_present(stream.dir.remove(UNNAMED))?;
        let file = stream.dir.open(UNNAMED, Access::Create)?;
        if !file.try_lock()? {
            return Err(io::Error::other("another process locked this writer's marker"));
        }
        let name = marker_name(stream, role)?;
        stream.dir.rename(UNNAMED, &name)?;
        Ok(Self { name, _lock: file })
    }

    pub fn retire(self, stream: &StreamDir) -> io::Result<()> {
        if_present(stream.dir.remove(&self.name)).map(drop)
    }
}

fn marker_name(stream: &StreamDir, role: Role) -> io::Result<String> {
    let suffix = ROLES.iter().find(|(known, _)| *known == role).map_or("", |(_, suffix)| suffix);
    Ok(format!("writer.{}.{suffix}", stream.unique_id()?))
}

/// Stands in for a dead writer whose marker did not survive.
pub(super) fn leave_dead_marker(stream: &StreamDir) -> io::Result<()> {
    stream.dir.open(&marker_name(stream, Role::Append)?, Access::Create).map(drop)
}

pub(super) fn leave_overflow_note(stream: &StreamDir, lost: u64) -> io::Result<()> {
    stream.dir.open(&format!("overflow.{}.{lost}", stream.unique_id()?), Access::Create).map(drop)
}

#[derive(Debug, Default)]
pub(super) struct Markers {
    pub live: Vec<Role>,
    pub dead: Vec<(String, Role)>,
    /// Oldest first.
    pub notes: Vec<(String, u64)>,
    /// When the latest of them all was made.
    pub latest: Option<Micros>,
}

impl Markers {
    pub fn probe(stream: &StreamDir, names: &[String]) -> io::Result<Self> {
        let mut markers = Self::default();
        for name in names {
            let mut parts = name.splitn(3, '.');
            let (Some(kind), Some(id), Some(suffix)) = (parts.next(), parts.next(), parts.next())
            else {
                continue;
            };
            if let ("overflow", Ok(lost)) = (kind, suffix.parse()) {
                markers.notes.push((name.clone(), lost));
            } else if kind == "writer"
                && let Some(&(role, _)) = ROLES.iter().find(|(_, known)| *known == suffix)
                && let Some(file) = if_present(stream.dir.open(name, Access::Read))?
            {
                if !file.try_lock_shared()? {
                    markers.live.push(role);
                } else if if_present(stream.dir.stat(name))?.is_some() {
                    // A writer that closed just now removed the name before it let go of the lock.
                    markers.dead.push((name.clone(), role));
                }
            } else {
                continue;
            }
            let made = id.get(..16).and_then(|time| Micros::from_str_radix(time, 16).ok());
            markers.latest = markers.latest.max(made);
        }
        markers.notes.sort();
        Ok(markers)
    }

    /// The gaps that they stand for. `torn` says that the last block is incomplete.
    pub fn losses(&self, torn: bool) -> Vec<Loss> {
        let interrupted =
            self.dead.iter().any(|&(_, role)| matches!(role, Role::Run | Role::Append))
                || torn && self.dead.is_empty();
        let interrupted =
            interrupted.then_some(Loss { reason: GapReason::Interrupted, lost: None });
        let overflows = self
            .notes
            .iter()
            .map(|&(_, lost)| Loss { reason: GapReason::Overflow, lost: Some(lost) });
        interrupted.into_iter().chain(overflows).collect()
    }
}
