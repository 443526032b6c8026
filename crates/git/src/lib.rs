//! Internal to Tailspool: records what a run changed in its Git repository.
//!
//! A [`GitRecorder`] takes a snapshot early in the run, and compares the files with it at the end.
//!
//! - Git only lists and prints what it has stored (`process`). It never looks into a working file, so
//!   it has no reason to run a filter, and none to write. We read and compare the files ourselves.
//! - A snapshot is HEAD and the files that differ from it. It stays in memory, so no unmasked text
//!   reaches a disk, and its size goes with what is dirty and not with the repository's.
//! - Each reading has a deadline. Whatever a limit leaves out is said in an event.

mod changes;
mod commits;
mod diff;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod limits;
mod objects;
mod process;
mod recorder;
mod report;
mod repository;
mod scan;
mod snapshot;
mod start;
mod worktree;

pub use self::recorder::{GitRecorder, Settings};
