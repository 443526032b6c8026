//! Keeping hold of a process tree: the part of the keeper that only Linux has.
//!
//! Elsewhere, and where `/proc` is missing, no descendants are found and the keeper reaches the
//! command's process group alone.

use std::fs;

/// Makes orphans among our descendants our own children, so that none can leave the tree.
pub(super) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Async-signal-safe, for use between fork and exec.
pub(super) fn die_with_parent() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
}

/// Sets the name that `ps` shows, which would otherwise be `exe`.
pub(super) fn set_own_name(name: &str) {
    let _ = fs::write("/proc/self/comm", name);
}
