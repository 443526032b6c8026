//! Keeping hold of a process tree: the part of the keeper that only Linux has.
//!
//! Elsewhere, and where `/proc` is missing, no descendants are found and the keeper reaches the
//! command's process group alone.

use std::collections::HashMap;
use std::fs;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Process {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
}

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

/// Our descendants at this moment, parents first.
pub(super) fn list() -> Vec<Process> {
    let own_pid = rustix::process::getpid().as_raw_pid();
    // A /proc of another pid namespace numbers other processes than our signals would reach.
    if !fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*own_pid.to_string()) {
        return Vec::new();
    }
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else {
            continue;
        };
        let stat = fs::read(entry.path().join("stat")).unwrap_or_default();
        if let Some(process) = parse_stat(pid, &String::from_utf8_lossy(&stat)) {
            children.entry(process.parent).or_default().push(process);
        }
    }
    let mut found = children.remove(&own_pid).unwrap_or_default();
    let mut visited = 0;
    while let Some(process) = found.get(visited) {
        found.extend(children.remove(&process.pid).unwrap_or_default());
        visited += 1;
    }
    found
}

/// Reads `PID (NAME) STATE PARENT GROUP …`, in which NAME may hold anything.
fn parse_stat(pid: i32, stat: &str) -> Option<Process> {
    let mut fields = stat.rsplit_once(')')?.1.split_ascii_whitespace().skip(1);
    Some(Process { pid, parent: fields.next()?.parse().ok()?, group: fields.next()?.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_other_fields() {
        let parsed = parse_stat(7, "7 (a) S 1 1) R 40 41 42 0");
        assert_eq!(parsed, Some(Process { pid: 7, parent: 40, group: 41 }));
    }
}
