//! Follows files through rotation, truncation and deletion, on plain threads.
//!
//! A [`Log`] is one live file and all that is rotated from it. Its checkpoint holds a mark for each
//! of them, and `scan` works out from the marks what has become of each. [`Files`] finds logs by
//! their globs and polls them.

mod candidates;
mod content;
mod discover;
mod followed;
mod follower;
mod format;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod listing;
mod log;
mod lookback;
mod mark;
mod member;
mod names;
mod pattern;
mod reader;
mod scan;
mod split;
mod tracked;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tailspool_journal::StreamName;

pub use self::follower::Follower;
pub use self::format::Format;
pub(crate) use self::listing::is_absent;
pub use self::log::{Expect, Log, LogPlan, Progress};
pub use self::pattern::Pattern;
pub use self::tracked::Workspace;
pub use crate::wake::CatchUp;
use crate::{Collector, Environment, Result};

#[derive(Clone, Default)]
pub struct Files {
    pub patterns: Vec<Pattern>,
    /// One for all. Otherwise each log has its own.
    pub stream: Option<StreamName>,
    pub format: Format,
    /// For the length of a run: only what is written after [`Follower::start`] is read, all of that is
    /// read at the stop, and no checkpoint stays.
    pub attached: bool,
}

impl Collector for Files {
    fn run(self: Box<Self>, environment: &Environment) -> Result<()> {
        Follower::start(*self, environment)?.run()
    }
}

fn live_path(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default();
    path.with_file_name(OsStr::from_bytes(names::live_name(name.as_bytes())))
}

#[cfg(test)]
mod tests;
