//! What `/proc` says of processes. Where there is no such `/proc`, there are none.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use tailspool_journal::Micros;

use super::{keeper, sys};

/// Linux counts in hundredths of a second here, whatever its own clock does.
const TICK: Micros = 10_000;
/// More than the fields that we use can take.
const MAX_STAT_BYTES: usize = 1024;

/// A process at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub(super) group: i32,
    /// Since the machine started. With the pid it is the process's identity.
    pub start_ticks: u64,
    /// Its own, and that of the children that it has waited for.
    pub cpu_time: Micros,
    /// It only waits to be reaped.
    pub has_exited: bool,
    is_keeper: bool,
}

impl Process {
    pub fn of(pid: i32) -> Option<Self> {
        // One read gives all of it. `fs::read` takes seven calls, since the file claims to be empty.
        let mut stat = [0; MAX_STAT_BYTES];
        let len = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut stat).ok()?;
        Self::parse(pid, &String::from_utf8_lossy(&stat[..len]))
    }

    pub fn own() -> Option<Self> {
        Self::of(own_pid()).filter(|_| numbers_as_we_do())
    }

    /// Reads `PID (NAME) STATE PARENT GROUP …`, in which NAME may hold anything.
    fn parse(pid: i32, stat: &str) -> Option<Self> {
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<_> = rest.split_ascii_whitespace().collect();
        let cpu_ticks = fields.get(11..15)?.iter().filter_map(|ticks| ticks.parse::<Micros>().ok());
        Some(Self {
            pid,
            parent: fields[1].parse().ok()?,
            group: fields[2].parse().ok()?,
            start_ticks: fields.get(19)?.parse().ok()?,
            cpu_time: cpu_ticks.sum::<Micros>() * TICK,
            has_exited: matches!(fields[0], "Z" | "X"),
            is_keeper: name == keeper::NAME,
        })
    }

    /// By the time of day, and up to a tick early.
    pub fn started(&self) -> Micros {
        let booted = tailspool_journal::now() - sys::time_since_boot();
        booted + self.start_ticks.cast_signed() * TICK
    }

    /// A program that sets its title leaves one word, and empty ones after it.
    pub fn command(&self) -> Vec<String> {
        let bytes = self.read("cmdline");
        let Some(words) = bytes.strip_suffix(&[0]) else { return Vec::new() };
        words.split(|&byte| byte == 0).map(|word| String::from_utf8_lossy(word).into()).collect()
    }

    /// As it was when the program was executed. Empty if it is not ours to read.
    pub fn environment(&self) -> HashMap<OsString, OsString> {
        let variable = |entry: &[u8]| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            Some((OsStr::from_bytes(name).to_owned(), OsStr::from_bytes(&value[1..]).to_owned()))
        };
        self.read("environ").split(|&byte| byte == 0).filter_map(variable).collect()
    }

    pub fn directory(&self) -> Option<PathBuf> {
        fs::read_link(self.path("cwd")).ok()
    }

    /// The pid that it knows itself by, which differs in a namespace of its own.
    pub fn own_pid(&self) -> i32 {
        self.last_of_status("NSpid:").unwrap_or(self.pid)
    }

    /// Whether its network has a Unix socket of this name in the abstract namespace.
    pub fn has_abstract_socket(&self, name: &str) -> bool {
        let sockets = self.read("net/unix");
        String::from_utf8_lossy(&sockets).contains(&format!(" @{name}\n"))
    }

    fn last_of_status<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        let status = self.read("status");
        let status = String::from_utf8_lossy(&status);
        let values = status.lines().find_map(|line| line.strip_prefix(key))?;
        values.split_whitespace().last()?.parse().ok()
    }

    pub fn files_open_for_writing(&self) -> Vec<PathBuf> {
        let links = fs::read_dir(self.path("fd")).into_iter().flatten().flatten();
        // A link's own mode is that of its descriptor.
        let written = links.filter(|link| link.metadata().is_ok_and(|it| it.mode() & 0o200 != 0));
        written.filter_map(|link| fs::read_link(link.path()).ok()).collect()
    }

    /// Becomes readable when the process has exited.
    pub fn exit_notice(&self) -> Option<OwnedFd> {
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{Pid, PidfdFlags, pidfd_open};
            pidfd_open(Pid::from_raw(self.pid)?, PidfdFlags::empty()).ok()
        }
        #[cfg(not(target_os = "linux"))]
        None
    }

    fn path(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.pid)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_default()
    }
}

pub fn all() -> Vec<Process> {
    if !numbers_as_we_do() {
        return Vec::new();
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Process::of(entry.file_name().to_str()?.parse().ok()?)).collect()
}

/// Our descendants at this moment, parents first.
pub(super) fn descendants() -> Vec<Process> {
    descendants_among(all())
}

pub fn descendants_among(processes: Vec<Process>) -> Vec<Process> {
    below(processes, vec![own_pid()])
}

/// Those of our main thread, which starts the keepers, at a cost that does not grow with the machine.
/// It can miss one while others exit.
pub fn glance_at_descendants() -> Vec<Process> {
    let own_pid = own_pid();
    let own = fs::read_to_string(format!("/proc/{own_pid}/task/{own_pid}/children"));
    let Some(pids) = own.ok().filter(|_| numbers_as_we_do()) else { return descendants() };
    let mut found = listed(&pids);
    let mut visited = 0;
    while let Some(process) = found.get(visited) {
        found.extend(children_of(process.pid));
        visited += 1;
    }
    found
}

/// Our ancestors that have our user id and run a command through a keeper, the nearest first.
pub fn own_supervisors() -> Vec<Process> {
    // A process id that is used again could close a circle.
    const MAX_DEPTH: usize = 1024;
    let ancestors = std::iter::successors(Process::own(), |child| Process::of(child.parent));
    let keepers = ancestors.take(MAX_DEPTH).filter(|process| process.is_keeper);
    let user = rustix::process::geteuid().as_raw();
    let supervisors = keepers.filter_map(|keeper| Process::of(keeper.parent));
    supervisors.filter(|process| process.last_of_status("Uid:") == Some(user)).collect()
}

/// All that runs under any keeper.
pub fn supervised() -> Vec<Process> {
    let (keepers, others): (Vec<_>, _) = all().into_iter().partition(|process| process.is_keeper);
    below(others, keepers.iter().map(|keeper| keeper.pid).collect())
}

fn below(processes: Vec<Process>, ancestors: Vec<i32>) -> Vec<Process> {
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for process in processes {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found: Vec<_> =
        ancestors.iter().filter_map(|pid| children.remove(pid)).flatten().collect();
    let mut visited = 0;
    while let Some(process) = found.get(visited) {
        found.extend(children.remove(&process.pid).unwrap_or_default());
        visited += 1;
    }
    found
}

fn children_of(pid: i32) -> Vec<Process> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    listed(&lists.collect::<String>())
}

fn listed(pids: &str) -> Vec<Process> {
    pids.split_whitespace().filter_map(|pid| Process::of(pid.parse().ok()?)).collect()
}

fn own_pid() -> i32 {
    rustix::process::getpid().as_raw_pid()
}

/// A `/proc` of another pid namespace numbers other processes than our signals would reach.
fn numbers_as_we_do() -> bool {
    fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*own_pid().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_other_fields() {
        let stat = "7 (a) S 1 1) R 40 41 42 0 -1 0 0 0 0 0 1 2 3 4 20 0 1 0 555 0";
        let parsed = Process::parse(7, stat).unwrap();
        assert_eq!((parsed.parent, parsed.group, parsed.start_ticks), (40, 41, 555));
        assert_eq!((parsed.cpu_time, parsed.has_exited), (10 * TICK, false));
    }
}
