//! Sleeps until there is a reason to look: a request, a process's exit, an agent's program being
//! executed, or a write to a store. It only hastens things, and elsewhere than on Linux it is a timer.

use std::collections::{BTreeSet, HashMap};
use std::io::{PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tailspool_parse::agents::sessions::{Scope, Tie, keepers};
use tailspool_supervise::process::table::Process;

use self::watcher::Watcher;
use crate::sessions::inventory::Keeper;
use crate::sessions::process::Surroundings;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Woken {
    Bell,
    /// A program is starting, or one has ended and the next may.
    Launch,
    Write,
    Timer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Interest {
    /// A program's file is opened.
    Execution,
    NewFiles,
    Writes,
}

pub(super) struct Alarm {
    bell: PipeReader,
    exits: Vec<OwnedFd>,
    /// Where the start of an agent shows, if it has our environment.
    signs: Option<HashMap<PathBuf, Interest>>,
    watcher: Option<Watcher>,
    is_watching: bool,
}

impl Alarm {
    pub fn new(bell: PipeReader) -> Self {
        Self { bell, exits: Vec::new(), signs: None, watcher: None, is_watching: false }
    }

    /// Watches these, and for the start of an agent. Says whether any watch is new.
    pub fn watch(&mut self, directories: &BTreeSet<PathBuf>) -> bool {
        let mut wanted = self.signs.get_or_insert_with(signs_of_a_start).clone();
        wanted.extend(directories.iter().map(|directory| (directory.clone(), Interest::Writes)));
        if self.watcher.is_none() && !wanted.is_empty() {
            self.watcher = Watcher::new();
        }
        let Some(watcher) = &mut self.watcher else { return false };
        let has_new = watcher.set(&wanted);
        self.is_watching = directories.iter().all(|directory| watcher.has(directory));
        has_new
    }

    pub fn is_watching(&self) -> bool {
        self.is_watching
    }

    pub fn await_exit_of(&mut self, processes: &[Process]) {
        self.exits = processes.iter().filter_map(Process::exit_notice).collect();
    }

    /// For `longest` at most. During `rest`, only the bell ends it.
    pub fn sleep(&mut self, rest: Duration, longest: Duration) -> Woken {
        let rested = Instant::now() + rest.min(longest);
        let sources = [self.bell.as_fd()].into_iter().chain(self.exits.iter().map(AsFd::as_fd));
        let sources = sources.chain(self.watcher.as_ref().and_then(Watcher::descriptor));
        let ready = readable(&Vec::from_iter(sources), longest);
        let left = rested.checked_duration_since(Instant::now());
        if ready[0] || left.is_some_and(|left| readable(&[self.bell.as_fd()], left)[0]) {
            let _ = self.bell.read(&mut [0; 64]);
            return Woken::Bell;
        }
        let news = self.watcher.as_mut().map_or(Woken::Timer, Watcher::take_news);
        if ready[1..=self.exits.len()].contains(&true) { Woken::Launch } else { news }
    }
}

fn readable(descriptors: &[BorrowedFd<'_>], timeout: Duration) -> Vec<bool> {
    let mut polled = Vec::from_iter(descriptors.iter().map(|it| PollFd::new(it, PollFlags::IN)));
    // A signal only brings the next look forward.
    let _ = poll(&mut polled, Timespec::try_from(timeout).ok().as_ref());
    polled.iter().map(|it| !it.revents().is_empty()).collect()
}

/// The agents' programs on our path, and the tops of their stores.
fn signs_of_a_start() -> HashMap<PathBuf, Interest> {
    let ours = Surroundings::ours();
    let path = Vec::from_iter(std::env::split_paths(ours.variable("PATH").unwrap_or_default()));
    let mut signs = HashMap::new();
    for (agent, sessions) in keepers() {
        let programs = sessions.programs.first().into_iter();
        let programs = programs.flat_map(|name| path.iter().map(move |above| above.join(name)));
        signs.extend(programs.filter(|it| it.is_file()).map(|it| (it, Interest::Execution)));
        let location = ours.locate(Keeper::new(agent, sessions), &[], Scope::All);
        let top = location.map(|location| match sessions.tie {
            Tie::Marker { directory, .. } => location.root.join(directory),
            _ => location.root,
        });
        signs.extend(top.filter(|top| top.is_dir()).map(|top| (top, Interest::NewFiles)));
    }
    signs
}

/// The `notify` crate has no say in which events wake it, and starts a thread.
#[cfg(target_os = "linux")]
mod watcher {
    use std::mem::MaybeUninit;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    use super::{AsFd, BorrowedFd, HashMap, Interest, OwnedFd, PathBuf, Woken};

    pub struct Watcher {
        inotify: OwnedFd,
        watches: HashMap<PathBuf, (i32, Interest)>,
    }

    impl Watcher {
        pub fn new() -> Option<Self> {
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { inotify, watches: HashMap::new() })
        }

        pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
            Some(self.inotify.as_fd())
        }

        pub fn has(&self, path: &Path) -> bool {
            self.watches.contains_key(path)
        }

        pub(super) fn set(&mut self, wanted: &HashMap<PathBuf, Interest>) -> bool {
            let stale = self.watches.extract_if(|path, (_, it)| wanted.get(path) != Some(it));
            for (_, (watch, _)) in stale {
                let _ = inotify::remove_watch(&self.inotify, watch);
            }
            let count = self.watches.len();
            for (path, &interest) in wanted {
                let flags = match interest {
                    _ if self.has(path) => continue,
                    Interest::Execution => WatchFlags::OPEN,
                    Interest::NewFiles => WatchFlags::CREATE | WatchFlags::MOVED_TO,
                    Interest::Writes => {
                        WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::MODIFY
                    }
                };
                if let Ok(watch) = inotify::add_watch(&self.inotify, path, flags) {
                    self.watches.insert(path.clone(), (watch, interest));
                }
            }
            self.watches.len() > count
        }

        pub(super) fn take_news(&mut self) -> Woken {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
            let mut news = Woken::Timer;
            while let Ok(event) = events.next() {
                if event.events().contains(ReadFlags::IGNORED) {
                    self.watches.retain(|_, (watch, _)| *watch != event.wd());
                } else if event.events().contains(ReadFlags::OPEN) {
                    news = Woken::Launch;
                } else if news == Woken::Timer {
                    news = Woken::Write;
                }
            }
            news
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod watcher {
    use super::{BorrowedFd, HashMap, Interest, PathBuf, Woken};

    pub struct Watcher;

    impl Watcher {
        pub fn new() -> Option<Self> {
            None
        }

        pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
            None
        }

        pub fn has(&self, _: &std::path::Path) -> bool {
            false
        }

        pub(super) fn set(&mut self, _: &HashMap<PathBuf, Interest>) -> bool {
            false
        }

        pub(super) fn take_news(&mut self) -> Woken {
            Woken::Timer
        }
    }
}
