//! What has been collected of one agent, and what is wrong with its store.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;

use tailspool_common::units::show_size;
use tailspool_common::{counted, grouped, key_of};
use tailspool_journal::StreamName;
use tailspool_parse::agents::sessions::Location;

use super::group::Copied;
use crate::sessions::inventory::{Keeper, Listing};
use crate::sessions::walk::Walk;

pub(super) struct Tally {
    pub keeper: Keeper,
    root: Option<PathBuf>,
    /// These three hold the keys of the sessions' streams.
    found: HashSet<u64>,
    stored: HashSet<u64>,
    in_runs: HashSet<u64>,
    bytes: u64,
    /// At the last pass, as are the next two.
    pub left_to_runs: u64,
    pub is_unreadable: bool,
    unread_files: u64,
}

impl Tally {
    pub fn new(keeper: Keeper) -> Self {
        Self {
            keeper,
            root: None,
            found: HashSet::new(),
            stored: HashSet::new(),
            in_runs: HashSet::new(),
            bytes: 0,
            left_to_runs: 0,
            is_unreadable: false,
            unread_files: 0,
        }
    }

    /// Turns the files that cannot be read into problems. The listing had `problems` before this store.
    pub fn note_store(&mut self, location: &Location, listing: &mut Listing, problems: usize) {
        self.root = Some(location.root.clone());
        self.is_unreadable = listing.walk.problems.len() > problems;
        let files = |globs| Walk::default().files(&location.root, globs).into_iter().map(|it| it.0);
        // An agent that has moved its sessions into a database leaves the files behind.
        let has_moved = files(&location.databases).next().is_some();
        let older = if has_moved { Vec::new() } else { files(&location.unread).collect() };
        let strange = std::mem::take(&mut listing.not_understood);
        self.unread_files = (older.len() + strange.len()) as u64;
        let name = self.keeper.name;
        for (paths, what) in
            [(strange, "cannot be understood"), (older, "is in an older format, which is not read")]
        {
            let Some(first) = paths.iter().min() else { continue };
            let more = match paths.len() as u64 - 1 {
                0 => String::new(),
                count => format!("; the same applies to {} of {name}", counted(count, "more file")),
            };
            listing.walk.problems.push(format!("{} {what}{more}", first.display()));
        }
    }

    pub fn add(&mut self, stream: &StreamName, copied: &Copied<'_>) {
        let key = key_of(stream);
        self.found.insert(key);
        self.stored.extend((copied.bytes > 0).then_some(key));
        self.in_runs.extend(copied.is_in_run.then_some(key));
        self.bytes += copied.bytes;
        self.left_to_runs += u64::from(copied.is_left_to_run);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.keeper.name)?;
        let Some(root) = &self.root else {
            return write!(f, "no home directory to search; set HOME");
        };
        match (self.found.len() as u64, self.stored.len() as u64) {
            (0, _) if self.is_unreadable || self.unread_files > 0 => {
                return write!(f, "the store in {} cannot be understood", root.display());
            }
            (0, _) => write!(f, "no sessions in {}", root.display())?,
            (found, 0) => write!(f, "{}, nothing new", counted(found, "session"))?,
            (found, stored) => {
                let (found, size) = (counted(found, "session"), show_size(self.bytes));
                write!(f, "{found}, {} with new lines ({size})", grouped(stored))?;
            }
        }
        if !self.in_runs.is_empty() {
            write!(f, "; {} recorded by `run`", grouped(self.in_runs.len() as u64))?;
        }
        if self.left_to_runs > 0 {
            write!(f, "; {} being recorded by a live `run`", grouped(self.left_to_runs))?;
        }
        if self.unread_files > 0 {
            write!(f, "; {} not understood", counted(self.unread_files, "file"))?;
        }
        if self.is_unreadable {
            write!(f, "; not all of its store could be read")?;
        }
        Ok(())
    }
}
