//! What each kind of collector has in common.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tailspool_collect::Collector;

/// One kind's settings. To add a kind, list it in `source` here and in the command's `Kind`.
pub trait Source {
    /// Checks the settings, and starts nothing yet.
    fn collector(&self) -> Result<Box<dyn Collector>>;

    /// Makes the paths of a config file's table start beside that file.
    fn resolve_paths(&mut self, _resolve: &dyn Fn(&Path) -> PathBuf) {}
}
