//! Where an agent keeps its sessions, and how one is tied to a process.
//!
//! These are descriptions only. `collect` does the looking and the reading.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use tailspool_journal::Micros;

use super::{AGENTS, Agent};
use crate::json::Json;

const INTERPRETERS: [&str; 8] = ["node", "nodejs", "bun", "deno", "sh", "bash", "dash", "python3"];
const INQUIRIES: [&str; 5] = ["--version", "-v", "-V", "--help", "-h"];
const MAX_PROMPT_BYTES: usize = 128 * 1024;
const MAX_WORD_BYTES: usize = 4096;

pub struct Sessions {
    /// The file names that it is started by.
    pub programs: &'static [&'static str],
    /// Parts of a path that only its own program has.
    pub(super) packages: &'static [&'static str],
    /// Other programs have its name too, so a process counts only if its store exists.
    pub has_common_name: bool,
    /// First arguments with which it starts no session.
    pub(super) other_commands: &'static [&'static str],
    /// Arguments of a daemon that writes the sessions of all its clients, whoever started it.
    pub(super) daemon_flags: &'static [&'static str],
    /// Flags that name its working directory.
    pub directory_flags: &'static [&'static str],
    /// Whether, with these arguments, it works in any directory and not only in its own.
    pub is_server: fn(&[String]) -> bool,
    /// A new session is dated when the process starts, and not at the first prompt.
    pub dates_session_at_launch: bool,
    pub locate: fn(&Launch<'_>, Scope<'_>) -> Option<Location>,
    pub tie: Tie,
    /// Is given a file's lines from its first, until it says that it has seen enough.
    pub describe: fn(&Path, Json<'_>, &mut Description) -> bool,
    /// Globs for the files of a session's subagents, from the directory of its own.
    pub subagents: fn(&str) -> Vec<String>,
    /// A file above a session's that holds its working directory.
    pub directory_file: Option<&'static str>,
    /// When a line was written.
    pub time: fn(Json<'_>) -> Option<Micros>,
    /// What the user asks in a line.
    pub prompt: fn(Json<'_>) -> Option<String>,
    /// The key of a line's id, if a fork copies lines with their ids.
    pub copied_id: Option<&'static str>,
    pub queries: Option<Queries>,
}

/// How an agent was, or would be, started.
pub struct Launch<'a> {
    /// A variable of its environment, unless that is unset or empty.
    pub variable: &'a dyn Fn(&str) -> Option<PathBuf>,
    pub args: &'a [String],
}

/// Which sessions are wanted. A [`Location`] may hold more.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    All,
    /// Those that a process in this directory is likely to be writing now.
    Near {
        directory: &'a str,
        now: Micros,
    },
    /// By an id that [`is_plain_id`].
    Session(&'a str),
}

/// A store, with globs from its root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    pub root: PathBuf,
    pub transcripts: Vec<String>,
    pub databases: Vec<String>,
    /// Sessions in a format that is not read.
    pub unread: Vec<String>,
}

/// What shows for sure which session is a process's.
#[derive(Clone, Copy)]
pub enum Tie {
    /// Only its directory and its time.
    None,
    /// It holds the file open for writing.
    OpenFile,
    /// While it runs, `PID.json` in this directory of the store names the session.
    Marker { directory: &'static str, read: fn(Json<'_>) -> Option<Marker> },
}

pub struct Marker {
    pub session_id: String,
    pub written: Micros,
    /// When its process started, in the kernel's ticks.
    pub process_start: Option<u64>,
}

/// What the start of a session says of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    /// A line was the agent's. It may still have no conversation, and so no id.
    pub is_recognized: bool,
    /// As its lines give it. A subagent's may be its parent's.
    pub id: Option<String>,
    /// Of a subagent.
    pub parent: Option<String>,
    pub directory: Option<String>,
    pub branch: Option<String>,
    /// If that is not the time of its first line.
    pub created: Option<Micros>,
    /// It goes on from another session.
    pub is_fork: bool,
}

/// For sessions in SQLite.
#[derive(Clone, Copy)]
pub struct Queries {
    /// Those that may have changed since the millisecond `?1`: id, parent, directory, the
    /// milliseconds of creation and of the last change, and a number that differs after any change.
    pub sessions: &'static str,
    /// Up to `?3` rows of the session `?1`, in order, from the ordinal `?2` on: ordinal, millisecond,
    /// whether the row will stay as it is, and its line. That is text, a zstd frame, or null for
    /// nothing to show. There is one query for each schema, the newest first.
    pub rows: &'static [&'static str],
}

impl Sessions {
    pub(super) const DEFAULT: Self = Self {
        programs: &[],
        packages: &[],
        has_common_name: false,
        other_commands: &[],
        daemon_flags: &[],
        directory_flags: &[],
        is_server: |_| false,
        dates_session_at_launch: false,
        locate: |_, _| None,
        tie: Tie::None,
        describe: |_, _, _| true,
        subagents: |_| Vec::new(),
        directory_file: None,
        time: |line| moment(first_member(line, "timestamp")),
        prompt: |_| None,
        copied_id: None,
        queries: None,
    };

    /// Whether a process with these arguments may have a session.
    pub fn is_at_work(&self, args: &[String]) -> bool {
        let is_other = args.first().is_some_and(|first| self.other_commands.contains(&&**first));
        let is_inquiry = args.len() <= 2 && args.iter().any(|arg| INQUIRIES.contains(&&**arg));
        let is_daemon = args.iter().any(|arg| self.daemon_flags.contains(&&**arg));
        !is_other && !is_inquiry && !is_daemon
    }

    fn is_program(&self, path: &str) -> bool {
        self.programs.contains(&file_name(path))
            || self.packages.iter().any(|package| path.contains(package))
    }
}

/// The agents that keep sessions.
pub fn keepers() -> impl Iterator<Item = (&'static Agent, &'static Sessions)> {
    AGENTS.iter().filter_map(|agent| Some((*agent, agent.sessions?)))
}

/// The agent that a command line starts, and the agent's own arguments.
pub fn recognize(command: &[String]) -> Option<(&'static Agent, &'static Sessions, &[String])> {
    let mut program = 0;
    if INTERPRETERS.contains(&file_name(command.first()?)) {
        let is_option = |arg: &String| arg.starts_with('-') || arg == "run";
        program = 1 + command[1..].iter().position(|arg| !is_option(arg))?;
        // What follows `-c` is a script's text.
        if command[1..program].iter().any(|arg| !arg.starts_with("--") && arg.ends_with('c')) {
            return None;
        }
    }
    let (agent, sessions) = keepers().find(|(_, it)| it.is_program(&command[program]))?;
    Some((agent, sessions, &command[program + 1..]))
}

/// What follows one of these flags, or its `=`.
pub fn flag_value<'a>(args: &'a [String], flags: &[&str]) -> Option<&'a str> {
    args.iter().enumerate().find_map(|(index, arg)| match arg.split_once('=') {
        Some((flag, value)) => flags.contains(&flag).then_some(value),
        None => args.get(index + 1).filter(|_| flags.contains(&&**arg)).map(String::as_str),
    })
}

/// Whether an id is safe in a path and in a glob.
pub fn is_plain_id(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// Unlike `get`, it does not scan the rest of the line.
pub fn first_member<'a>(line: Json<'a>, key: &str) -> Json<'a> {
    let found = line.members().find(|(name, _)| name.word() == key.as_bytes());
    found.map_or(Json::unchecked(&[][..]), |(_, value)| value)
}

impl Launch<'_> {
    /// The directory that `variable` names, or else this one in the home.
    pub(super) fn directory(&self, variable: &str, in_home: &str) -> Option<PathBuf> {
        (self.variable)(variable).or_else(|| Some((self.variable)("HOME")?.join(in_home)))
    }
}

impl Location {
    pub(super) fn of_transcripts(root: PathBuf, globs: &[impl AsRef<str>]) -> Self {
        let transcripts = globs.iter().map(|glob| glob.as_ref().to_owned()).collect();
        Self { root, transcripts, ..Self::default() }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// RFC 3339, or milliseconds.
pub(super) fn moment(value: Json<'_>) -> Option<Micros> {
    match value.number::<Micros>() {
        Some(milliseconds) => milliseconds.checked_mul(1000),
        None => {
            Some(str::from_utf8(value.word()).ok()?.parse::<Timestamp>().ok()?.as_microsecond())
        }
    }
}

/// An id, a path or a branch.
pub(super) fn word(value: Json<'_>) -> Option<String> {
    Some(value.text()?.decode(MAX_WORD_BYTES).into_owned())
}

/// A string, or the last text in a list of blocks. Those before it are what the agent adds.
pub(super) fn prompt_text(content: Json<'_>) -> Option<String> {
    let in_blocks = || content.elements().filter_map(|block| block.get("text").text()).last();
    Some(content.text().or_else(in_blocks)?.decode(MAX_PROMPT_BYTES).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn working(command: &str) -> Option<&'static str> {
        let command: Vec<String> = command.split(' ').map(Into::into).collect();
        let (agent, sessions, args) = recognize(&command)?;
        sessions.is_at_work(args).then_some(agent.name)
    }

    #[test]
    fn an_agent_is_known_by_its_program_or_by_the_script_that_an_interpreter_runs() {
        for (command, agent) in [
            ("claude -p hi", "claude"),
            ("/home/a/.local/share/claude/versions/2.1.0", "claude"),
            ("node /usr/lib/node_modules/@anthropic-ai/claude-code/cli.js", "claude"),
            ("/usr/bin/node --max-old-space-size=1 /bin/gemini -p help", "gemini"),
            ("/bin/sh /opt/codex exec hi", "codex"),
            ("pi", "pi"),
        ] {
            assert_eq!(working(command), Some(agent), "{command}");
        }
    }

    #[test]
    fn a_mention_or_an_errand_is_not_an_agent_at_work() {
        let others = ["vim claude", "sh -c claude", "bash -lc codex", "node", "node app.js pi", ""];
        let errands = ["claude -v", "codex exec --help", "codex app-server --managed-daemon"];
        for command in others.into_iter().chain(errands) {
            assert_eq!(working(command), None, "{command}");
        }
    }

    #[test]
    fn each_store_is_in_the_home_and_there_is_none_without_one() {
        for (agent, sessions) in keepers() {
            let home = |name: &str| (name == "HOME").then(|| PathBuf::from("/h"));
            let location = (sessions.locate)(&Launch { variable: &home, args: &[] }, Scope::All);
            assert!(location.unwrap().root.starts_with("/h"), "{}", agent.name);
            let homeless = Launch { variable: &|_| None, args: &[] };
            assert_eq!((sessions.locate)(&homeless, Scope::All), None, "{}", agent.name);
        }
    }
}
