//! The sessions in a store, each described once.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tailspool_journal::Micros;
use tailspool_parse::agents::Agent;
use tailspool_parse::agents::sessions::{Description, Location, Sessions};
use tailspool_parse::json::Json;

use super::lines::{line_id, line_time};
use super::walk::{self, PACKED, Walk};
use super::{database, transcript};
use crate::file::is_absent;

/// A session that has said nothing of itself by then is not one.
const MAX_HEAD_LINES: usize = 1000;

/// An agent that keeps sessions.
#[derive(Clone, Copy)]
pub(super) struct Keeper {
    pub name: &'static str,
    pub sessions: &'static Sessions,
}

/// One file of a session or of a subagent, or its rows in a database.
#[derive(Clone)]
pub(super) struct Session {
    pub keeper: Keeper,
    pub path: PathBuf,
    pub is_in_database: bool,
    pub id: String,
    /// Of its records.
    pub source: String,
    pub description: Description,
    /// Unless it says so itself, the time of its first line that has one.
    pub created: Micros,
    /// Of its first lines. In a fork that is before it was created.
    pub earliest: Micros,
    /// The id of its first message, which its forks share.
    pub origin: Option<u64>,
    pub born: Option<SystemTime>,
    pub modified: Micros,
    /// Differs after any change.
    pub version: u64,
    /// Of a file.
    pub bytes: u64,
}

/// The same wherever the file is moved, and whether it is packed or not.
pub(super) type SessionKey = (&'static str, String, String);

#[derive(Default)]
pub(super) struct Listing {
    pub sessions: Vec<Session>,
    /// Files in which no line is the agent's.
    pub not_understood: Vec<PathBuf>,
    pub walk: Walk,
}

#[derive(Clone)]
enum Head {
    /// If it is not `is_settled`, later lines may say more.
    Session {
        session: Box<Session>,
        is_settled: bool,
    },
    /// It has no conversation so far.
    Empty,
    NotUnderstood,
}

#[derive(Default)]
pub(super) struct Inventory {
    /// With the version of the file that each was read from.
    heads: HashMap<PathBuf, (u64, Head)>,
    earlier: HashMap<PathBuf, (u64, Head)>,
}

impl Keeper {
    pub fn new(agent: &'static Agent, sessions: &'static Sessions) -> Self {
        Self { name: agent.name, sessions }
    }
}

impl Session {
    pub fn key(&self) -> SessionKey {
        (self.keeper.name, self.id.clone(), self.source.clone())
    }

    pub fn is_subagent(&self) -> bool {
        self.description.parent.is_some()
    }
}

impl Listing {
    /// Of two copies of a session, as while it is being packed, keeps the one written last.
    pub fn drop_copies(&mut self) {
        self.sessions.sort_by_cached_key(|it| (it.key(), std::cmp::Reverse(it.modified)));
        self.sessions.dedup_by(|a, b| a.key() == b.key());
    }
}

impl Inventory {
    /// Adds the sessions that have changed since then.
    pub fn list(&mut self, keeper: Keeper, location: &Location, since: Micros, to: &mut Listing) {
        for (path, metadata) in to.walk.files(&location.root, &location.transcripts) {
            if walk::modified(&metadata) >= since {
                self.add_file(keeper, path, &metadata, to);
            }
        }
        for (path, _) in to.walk.files(&location.root, &location.databases) {
            match database::sessions(keeper, &path, since) {
                Ok(sessions) => to.sessions.extend(sessions),
                Err(error) => to.walk.problems.push(error.to_string()),
            }
        }
    }

    pub fn add_file(&mut self, keeper: Keeper, path: PathBuf, found: &Metadata, to: &mut Listing) {
        let version = walk::version(found);
        let holds = |(read_from, head): &(u64, Head)| match head {
            Head::Session { session, is_settled: true } => session.born == found.created().ok(),
            _ => *read_from == version,
        };
        let known = self.heads.remove(&path).or_else(|| self.earlier.remove(&path));
        let known = known.filter(holds).map(|(_, head)| Ok(head));
        let head = match known.unwrap_or_else(|| read_head(keeper, &path, found)) {
            Ok(head) => head,
            Err(error) if is_absent(&error) => return,
            Err(error) => {
                return to.walk.problems.push(format!("cannot read {}: {error}", path.display()));
            }
        };
        self.heads.insert(path.clone(), (version, head.clone()));
        match head {
            Head::Session { session, .. } => {
                let (modified, bytes) = (walk::modified(found), found.len());
                to.sessions.push(Session { modified, version, bytes, ..*session });
            }
            Head::Empty => {}
            Head::NotUnderstood => to.not_understood.push(path),
        }
    }

    /// Forgets the files that have not been listed since the last call.
    pub fn forget_unlisted(&mut self) {
        self.earlier = std::mem::take(&mut self.heads);
    }
}

fn read_head(keeper: Keeper, path: &Path, found: &Metadata) -> io::Result<Head> {
    let mut description = Description::default();
    let (mut times, mut origin) = (Vec::new(), None);
    let (mut count, mut is_described, mut is_settled) = (0, false, false);
    transcript::scan(path, |line| {
        let line = Json::unchecked(line);
        is_described = is_described || (keeper.sessions.describe)(path, line, &mut description);
        times.extend(line_time(keeper, line));
        origin = origin.or(line_id(keeper, line, description.id.as_deref()));
        count += 1;
        let has_origin = origin.is_some() || keeper.sessions.copied_id.is_none();
        is_settled = is_described && has_origin || count == MAX_HEAD_LINES;
        !is_settled
    })?;
    let Some(id) = description.id.clone() else {
        let is_empty = description.is_recognized || count == 0;
        return Ok(if is_empty { Head::Empty } else { Head::NotUnderstood });
    };
    if let Some(name) = keeper.sessions.directory_file {
        description.directory =
            path.ancestors().take(4).find_map(|above| read_word(&above.join(name)));
    }
    let created = description.created.or(times.first().copied()).unwrap_or(walk::modified(found));
    let session = Session {
        keeper,
        path: path.to_owned(),
        is_in_database: false,
        source: source_name(path, &id, &description),
        id,
        description,
        created,
        earliest: times.into_iter().min().unwrap_or(created),
        origin,
        born: found.created().ok(),
        modified: 0,
        version: 0,
        bytes: 0,
    };
    Ok(Head::Session { session: Box::new(session), is_settled })
}

/// The file's name, unless every session's file has that name.
fn source_name(path: &Path, id: &str, description: &Description) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_named_by_directory = path.parent().is_some_and(|directory| directory.ends_with(id));
    if is_named_by_directory && description.parent.is_none() {
        return format!("{id}.jsonl");
    }
    name.trim_end_matches(PACKED).to_owned()
}

/// All of a small file.
pub(super) fn read_word(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(Metadata::is_file)?;
    let mut text = String::new();
    transcript::open_file(path).ok()?.take(64 * 1024).read_to_string(&mut text).ok()?;
    Some(text.trim().to_owned())
}
