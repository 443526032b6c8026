//! The bounds on time and memory, and the account of what they left out.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use tailspool_common::units::show_size;
use tailspool_common::{counted, grouped};

/// Of the snapshot, and again of the comparison.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);
/// Of the comparison's time, this much is kept for counting the lines of what it has found.
pub(crate) const DIFF_TIME: Duration = Duration::from_secs(2);

pub(crate) const MAX_FILE_BYTES: u64 = 4 << 20;
/// Of the dirty files, which are held for as long as the run lasts.
pub(crate) const MAX_SNAPSHOT_BYTES: usize = 16 << 20;
/// Of the changed files, in both versions.
pub(crate) const MAX_COMPARED_BYTES: usize = 32 << 20;
/// Of a file. A diff takes tens of bytes for each.
pub(crate) const MAX_LINES: usize = 200_000;
/// That may differ from HEAD, in one repository.
pub(crate) const MAX_PATHS: usize = 50_000;
pub(crate) const MAX_NESTED: usize = 64;
pub(crate) const MAX_CHANGES: usize = 1000;
pub(crate) const MAX_COMMITS: usize = 200;
pub(crate) const MAX_PATCH_BYTES: usize = 256 << 10;
pub(crate) const MAX_FILE_PATCH_BYTES: usize = 64 << 10;

pub(crate) fn check_deadline(deadline: Instant) -> io::Result<()> {
    if Instant::now() < deadline { Ok(()) } else { Err(io::ErrorKind::TimedOut.into()) }
}

/// A way in which the record falls short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shortfall {
    Late,
    Paths,
    Nested,
    Changes,
    Commits,
    Uncounted,
    Patch,
}

/// How many items each has touched.
#[derive(Default)]
pub(crate) struct Shortfalls(BTreeMap<Shortfall, u64>);

impl Shortfalls {
    pub fn add(&mut self, shortfall: Shortfall, count: usize) {
        if count > 0 {
            *self.0.entry(shortfall).or_default() += count as u64;
        }
    }

    /// Each one's `cause`, and its text.
    pub fn described(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.0.iter().map(|(shortfall, &count)| {
            let files = counted(count, "file");
            match shortfall {
                Shortfall::Late => (
                    "late",
                    format!(
                        "{files} changed before the agent was detected, so earlier uncommitted \
                         work may count as this run's; use --git to check the repository before \
                         the command starts"
                    ),
                ),
                Shortfall::Paths => (
                    "too_many_files",
                    format!(
                        "more than {} files are dirty or untracked, and the rest were not compared",
                        grouped(MAX_PATHS as u64)
                    ),
                ),
                Shortfall::Nested => {
                    ("submodules", format!("{} could not be read", counted(count, "submodule")))
                }
                Shortfall::Changes => {
                    ("too_many_files", format!("{files} changed in addition to those listed"))
                }
                Shortfall::Commits => {
                    ("too_many_commits", format!("only the last {MAX_COMMITS} commits are listed"))
                }
                Shortfall::Uncounted => (
                    "uncounted",
                    format!("the lines of {files} are not counted: too large, or not readable"),
                ),
                Shortfall::Patch => (
                    "patch_cut",
                    format!(
                        "the patch omits {files}: it is limited to {} in total and {} per file",
                        show_size(MAX_PATCH_BYTES as u64),
                        show_size(MAX_FILE_PATCH_BYTES as u64),
                    ),
                ),
            }
        })
    }
}
