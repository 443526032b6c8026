//! A process that is a known agent: where its store is, and which sessions are tied to it.
//!
//! Its environment is only asked for the store's place, and is never stored or shown.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use tailspool_journal::Micros;
use tailspool_parse::agents::sessions::{
    Launch, Location, Scope, Tie, flag_value, is_plain_id, recognize,
};
use tailspool_parse::json::Json;
use tailspool_supervise::process::table::Process;

use super::SECOND;
use super::inventory::{Keeper, Session, read_word};

/// What a store's place depends on.
#[derive(Clone, Default)]
pub(super) struct Surroundings {
    pub variables: HashMap<OsString, OsString>,
    pub directory: PathBuf,
}

pub(super) struct AgentProcess {
    pub keeper: Keeper,
    pub pid: i32,
    /// None if it was gone before we could look.
    pub process: Option<Process>,
    /// None if it has overwritten them.
    pub args: Option<Vec<String>>,
    pub surroundings: Surroundings,
    pub started: Micros,
    /// When it was found to be gone.
    pub ended: Option<Micros>,
    /// All that have been seen, the latest last.
    pub ties: Vec<Tied>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Tied {
    Id(String),
    File(PathBuf),
}

impl Surroundings {
    pub fn ours() -> Self {
        let directory = std::env::current_dir().unwrap_or_default();
        Self { variables: std::env::vars_os().collect(), directory }
    }

    /// None if the process is not ours to look at.
    pub fn of(process: &Process) -> Option<Self> {
        let variables = Some(process.environment()).filter(|variables| !variables.is_empty())?;
        Some(Self { variables, directory: process.directory()? })
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(|value| &**value).filter(|it| !it.is_empty())
    }

    pub fn locate(&self, keeper: Keeper, args: &[String], scope: Scope<'_>) -> Option<Location> {
        let home = self.variable("HOME").map(PathBuf::from).or_else(std::env::home_dir);
        let variable = |name: &str| match name {
            "HOME" => home.clone(),
            _ => self.variable(name).map(PathBuf::from),
        };
        let location = (keeper.sessions.locate)(&Launch { variable: &variable, args }, scope)?;
        let root = match (location.root.strip_prefix("~"), &home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.directory.join(&location.root),
        };
        Some(Location { root: real(root), ..location })
    }
}

impl Tied {
    pub fn names(&self, session: &Session) -> bool {
        match self {
            Self::Id(id) => *id == session.id,
            Self::File(path) => *path == session.path,
        }
    }
}

/// The agent that a command line sets to work, and its arguments unless they are hidden.
pub(super) fn at_work(command: &[String]) -> Option<(Keeper, Option<Vec<String>>)> {
    let (agent, sessions, args) = recognize(command)?;
    let are_hidden = !args.is_empty() && args.iter().all(String::is_empty);
    let keeper = Keeper::new(agent, sessions);
    sessions.is_at_work(args).then(|| (keeper, (!are_hidden).then(|| args.to_vec())))
}

impl AgentProcess {
    pub fn new(
        process: &Process,
        (keeper, args): (Keeper, Option<Vec<String>>),
        surroundings: Surroundings,
    ) -> Self {
        Self {
            keeper,
            pid: process.pid,
            process: Some(process.clone()),
            args,
            surroundings,
            started: process.started(),
            ended: None,
            ties: Vec::new(),
        }
    }

    /// None if it is not ours to look at.
    pub fn of(process: &Process, keeper: Keeper, args: Option<Vec<String>>) -> Option<Self> {
        Some(Self::new(process, (keeper, args), Surroundings::of(process)?))
    }

    pub fn is(&self, process: &Process) -> bool {
        let identity = |process: &Process| (process.pid, process.start_ticks);
        self.process.as_ref().map(identity) == Some(identity(process))
    }

    pub fn args(&self) -> &[String] {
        self.args.as_deref().unwrap_or_default()
    }

    pub fn locate(&self, scope: Scope<'_>) -> Option<Location> {
        self.surroundings.locate(self.keeper, self.args(), scope)
    }

    pub fn root(&self) -> Option<PathBuf> {
        Some(self.locate(Scope::All)?.root)
    }

    /// The stream of the innermost run that started it.
    pub fn run(&self) -> Option<&OsStr> {
        self.surroundings.variable("TAILSPOOL_STREAM")
    }

    pub fn is_server(&self) -> bool {
        (self.keeper.sessions.is_server)(self.args())
    }

    pub fn could_write(&self, session: &Session) -> bool {
        let is_ours = |directory: &String| real(directory.into()) == self.directory();
        self.keeper.name == session.keeper.name
            && (self.is_server() || session.description.directory.as_ref().is_some_and(is_ours))
    }

    /// Where it works.
    pub fn directory(&self) -> PathBuf {
        let chosen = flag_value(self.args(), self.keeper.sessions.directory_flags);
        let current = &self.surroundings.directory;
        // A relative path leads nowhere once the process has gone there.
        chosen
            .and_then(|chosen| current.join(chosen).canonicalize().ok())
            .unwrap_or(current.clone())
    }

    /// Whether neither it, nor a program that it launched, is known to write a session.
    pub fn is_untied(&self, all: &[Self]) -> bool {
        let is_child =
            |other: &&Self| other.process.as_ref().is_some_and(|it| it.parent == self.pid);
        all.iter().filter(is_child).chain([self]).all(|agent| agent.ties.is_empty())
    }

    pub fn is_tied_to(&self, session: &Session) -> bool {
        self.keeper.name == session.keeper.name && self.ties.iter().any(|tie| tie.names(session))
    }

    /// Notes its end, or else its directory and its ties.
    pub fn refresh(&mut self, now: Micros) {
        if self.ended.is_some() {
            return;
        }
        let alive = Process::of(self.pid).filter(|process| self.is(process) && !process.has_exited);
        if let Some(directory) = alive.as_ref().and_then(Process::directory) {
            self.surroundings.directory = directory;
        }
        // One that was killed leaves its marker behind.
        let ties = self.root().map(|root| self.current_ties(&root, alive.as_ref()));
        for tie in ties.unwrap_or_default() {
            self.ties.retain(|known| *known != tie);
            self.ties.push(tie);
        }
        self.ended = alive.is_none().then_some(now);
    }

    fn current_ties(&self, root: &Path, alive: Option<&Process>) -> Vec<Tied> {
        match self.keeper.sessions.tie {
            Tie::None => Vec::new(),
            Tie::OpenFile => {
                let files = alive.map(Process::files_open_for_writing).unwrap_or_default();
                // A directory of the store may be a link to elsewhere, so only the name can tell.
                let globs = self.locate(Scope::All).unwrap_or_default().transcripts;
                let names = globs.iter().filter_map(|glob| glob.rsplit('/').next());
                let names: Vec<_> =
                    names.filter_map(|name| glob::Pattern::new(name).ok()).collect();
                let is_transcript = |file: &PathBuf| {
                    let name = file.file_name().unwrap_or_default().to_string_lossy();
                    names.iter().any(|pattern| pattern.matches(&name))
                };
                files.into_iter().filter(is_transcript).map(Tied::File).collect()
            }
            Tie::Marker { directory, read } => {
                let pid = alive.map_or(self.pid, Process::own_pid);
                let text = read_word(&root.join(directory).join(format!("{pid}.json")));
                let marker = text.and_then(|text| read(Json::unchecked(text.as_bytes())));
                // An earlier process, or one in another container, may have had the same pid.
                let start = self.process.as_ref().map(|process| process.start_ticks);
                let marker = marker.filter(|marker| match marker.process_start.zip(start) {
                    Some((claimed, actual)) => claimed == actual,
                    None => marker.written >= self.started - SECOND,
                });
                let id = marker.map(|marker| marker.session_id).filter(|id| is_plain_id(id));
                Vec::from_iter(id.map(Tied::Id))
            }
        }
    }
}

/// Without links, if it exists.
fn real(path: PathBuf) -> PathBuf {
    path.canonicalize().unwrap_or(path)
}
