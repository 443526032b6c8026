//! Empty files that say who is writing a stream, and who stopped without saying goodbye.
//!
//! A writer holds the lock on its marker for as long as it lives and removes it when it closes, so
//! an unlocked marker is a dead writer. All is in the names, so a full disk is no obstacle.

use std::io;

use super::root::StreamDir;
use crate::disk::{Access, File};
use crate::error::if_present;
use crate::{Identity, Loss, Micros, Role};

const ROLES: [(Role, &str); 5] = [
    (Role::Run, "run"),
    (Role::Append, "append"),
    (Role::Resumable, "resumable"),
    (Role::Guest, "guest"),
    (Role::StandIn, STAND_IN),
];
const STAND_IN: &str = "stand-in";
const UNNAMED: &str = "writer.new";
/// As many as fit one block with room to spare. Any others wait their turn.
const MAX_NOTES: usize = 1024;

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

    /// If it is a stand-in's, removes any other such. Call under the append lock.
    pub fn displace(&self, stream: &StreamDir) -> io::Result<()> {
        if is_stand_in(&self.name) {
            for name in stream.dir.list()?.iter().filter(|name| is_stand_in(name)) {
                if *name != self.name {
                    if_present(stream.dir.remove(name))?;
                }
            }
        }
        Ok(())
    }

    pub fn stands_in(&self, stream: &StreamDir) -> io::Result<bool> {
        Ok(is_stand_in(&self.name) && if_present(stream.dir.stat(&self.name))?.is_some())
    }

    pub fn retire(self, stream: &StreamDir) -> io::Result<()> {
        if_present(stream.dir.remove(&self.name)).map(drop)
    }
}

pub(super) fn is_marker(name: &str) -> bool {
    name.starts_with("writer.")
}

fn is_stand_in(name: &str) -> bool {
    matches!(parts(name), Some(("writer", _, STAND_IN)))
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
    /// Both oldest first.
    pub dead: Vec<(String, Role)>,
    pub notes: Vec<(String, u64)>,
}

impl Markers {
    pub fn probe(stream: &StreamDir, names: &[String]) -> io::Result<Self> {
        let mut markers = Self::default();
        for name in names {
            let Some((kind, _, suffix)) = parts(name) else { continue };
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
            }
        }
        markers.dead.sort_by(|a, b| a.0.cmp(&b.0));
        markers.notes.sort();
        markers.notes.truncate(MAX_NOTES);
        Ok(markers)
    }

    /// Whether a writer lives whose end the stream's readers should wait for.
    pub fn has_host(&self) -> bool {
        self.live.iter().any(|&role| role != Role::Guest)
    }

    /// The gaps that they stand for, oldest first, so that a later one never moves one that a reader
    /// has been told of. `torn` says that the last block is incomplete.
    pub fn losses(&self, torn: bool) -> Vec<Loss> {
        let mut losses = Vec::from_iter(self.notes.iter().map(|note| Loss::overflow(note.1)));
        let died = self.dead.iter().find(|(_, role)| matches!(role, Role::Run | Role::Append));
        let place = match died {
            Some((name, _)) => {
                Some(self.notes.partition_point(|(note, _)| id_of(note) < id_of(name)))
            }
            None => (torn && self.dead.is_empty() && self.live.is_empty()).then_some(losses.len()),
        };
        if let Some(place) = place {
            losses.insert(place, Loss::DEATH);
        }
        losses
    }

    /// For a stream of which a full disk let nothing be made but a note.
    pub fn identity(&self) -> Option<Identity> {
        let (created, nonce) = id_of(&self.notes.first()?.0)?.split_at_checked(16)?;
        let created = Micros::from_str_radix(created, 16).ok().filter(|&time| time >= 0)?;
        Some(Identity { created, nonce: u64::from_str_radix(nonce, 16).ok()? })
    }
}

/// A name's kind, id, and role or count.
fn parts(name: &str) -> Option<(&str, &str, &str)> {
    let (kind, rest) = name.split_once('.')?;
    rest.split_once('.').map(|(id, suffix)| (kind, id, suffix))
}

fn id_of(name: &str) -> Option<&str> {
    parts(name).map(|(_, id, _)| id)
}
