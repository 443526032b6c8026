//! One start of an agent, and the search for its sessions.
//!
//! A launcher and the program that it starts are one family. A session that is tied to a member is
//! the family's for sure. Only a family without ties goes by [`super::ownership`].

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use tailspool_journal::{Micros, StreamName};
use tailspool_parse::agents::sessions::{Location, Scope, Tie, is_plain_id};
use tailspool_parse::json::Json;

use super::ownership::{Candidate, Claimant, Contest, LAUNCH_TIME, Owner, letters};
use super::rivals::Rivals;
use crate::Result;
use crate::sessions::SECOND;
use crate::sessions::checkpoint::Cursor;
use crate::sessions::inventory::{Inventory, Keeper, Listing, Session, SessionKey};
use crate::sessions::lines::{Filter, Reading, SessionLine, Sink};
use crate::sessions::process::{AgentProcess, Tied};

/// An agent that has ties shows one by then, unless it is an older release or a daemon's client.
const TIE_TIME: Micros = 3 * SECOND;
/// A session's first lines may be written just before the tie to it.
const TIE_LAG: Micros = 2 * SECOND;
/// A rival may write its session just before it exits, so rivals are sought at other looks too.
const RIVALS_INTERVAL: Micros = SECOND / 4;

pub(super) struct Family {
    /// The first is the ancestor of the others.
    pub members: Vec<AgentProcess>,
    /// A prompt before this is not ours.
    launched: Micros,
    pub attached: BTreeMap<SessionKey, Attachment>,
    probes: HashMap<SessionKey, Probe>,
    /// The sessions that may be its own.
    unsure: Vec<SessionKey>,
    /// The most rivals that any of them has.
    rival_count: usize,
    /// What could not be read at the last look.
    pub problem: Option<String>,
    /// The last look at which it had a tie.
    tied: Option<Micros>,
    /// For each tie, when its lines begin.
    tie_starts: Vec<(Tied, Micros)>,
    rivals_sought: Micros,
}

pub(super) struct Attachment {
    pub session: Session,
    pub since: Micros,
    /// The version of the session that was stored last.
    pub stored: Option<u64>,
    pub has_given_lines: bool,
}

/// Looks for a session's first prompt since a launch.
struct Probe {
    keeper: Keeper,
    candidate: Candidate,
    cursor: Cursor,
    version: Option<u64>,
}

/// What the families of a run share.
pub(super) struct Search<'a> {
    pub inventory: &'a mut Inventory,
    pub rivals: &'a mut Rivals,
    pub stream: &'a StreamName,
    /// How many other families there are of the same agent.
    pub siblings: usize,
    pub listing: &'a mut Listing,
    pub now: Micros,
}

impl Family {
    pub fn new(agent: AgentProcess, launched: Micros) -> Self {
        Self {
            members: vec![agent],
            launched,
            attached: BTreeMap::new(),
            probes: HashMap::new(),
            unsure: Vec::new(),
            rival_count: 0,
            problem: None,
            tied: None,
            tie_starts: Vec::new(),
            rivals_sought: 0,
        }
    }

    pub fn keeper(&self) -> Keeper {
        self.members[0].keeper
    }

    pub fn started(&self) -> Micros {
        self.members[0].started
    }

    pub fn living(&self) -> impl Iterator<Item = &AgentProcess> {
        self.members.iter().filter(|member| member.ended.is_none())
    }

    pub fn has_ended(&self) -> bool {
        self.living().next().is_none()
    }

    /// Of its youngest member, since a launcher may choose the store.
    pub fn root(&self) -> Option<PathBuf> {
        self.members.last()?.root()
    }

    /// Whether it is the agent, and not another program of that name.
    pub fn is_genuine(&self) -> bool {
        !self.keeper().sessions.has_common_name || self.root().is_some_and(|root| root.is_dir())
    }

    /// Whether a session that the run has not `recorded` may be its own.
    pub fn is_in_doubt(&self, recorded: &HashSet<SessionKey>) -> bool {
        // Once we have a session, one more for each rival is just what is to be expected.
        let expected = if self.attached.is_empty() { 0 } else { self.rival_count };
        self.unsure.iter().filter(|key| !recorded.contains(*key)).count() > expected
    }

    pub fn find_sessions(&mut self, search: &mut Search<'_>) {
        self.note_ties(search.now);
        let problems = search.listing.walk.problems.len();
        self.survey(false, search);
        let lacks_tie =
            self.tie_starts.is_empty() && self.expects_tie() && !self.may_yet_be_tied(search.now);
        if self.attached.is_empty() && (self.has_ended() || lacks_tie) {
            // The agent may have resumed an old session, or keep it where we did not expect.
            self.survey(true, search);
        }
        self.add_subagents(search);

        let strange = search.listing.not_understood.first();
        let strange = strange.map(|path| format!("{} cannot be understood", path.display()));
        self.problem = search.listing.walk.problems.get(problems).cloned().or(strange);
        if !self.has_ended() {
            self.members.extract_if(1.., |member| member.ended.is_some()).for_each(drop);
        }
    }

    fn survey(&mut self, is_wide: bool, search: &mut Search<'_>) {
        self.list_afresh(is_wide, search);
        if self.tie_starts.is_empty() {
            // No prompt is judged before rivals have been sought after it.
            while self.probe(search.listing) || search.now - self.rivals_sought > RIVALS_INTERVAL {
                search.rivals.search(
                    &self.members[self.members.len() - 1],
                    search.stream,
                    search.now,
                );
                self.rivals_sought = search.now;
                // A rival that has just gone is known only by all that it wrote.
                self.list_afresh(is_wide, search);
            }
        }
        self.choose(search);
    }

    fn list_afresh(&self, is_wide: bool, search: &mut Search<'_>) {
        search.listing.sessions.clear();
        search.listing.not_understood.clear();
        self.list_near(search);
        if is_wide {
            self.list(Scope::All, self.members.len() - 1, search);
        }
        search.listing.drop_copies();
    }

    fn expects_tie(&self) -> bool {
        !matches!(self.keeper().sessions.tie, Tie::None)
    }

    fn may_yet_be_tied(&self, now: Micros) -> bool {
        self.expects_tie() && !self.has_ended() && now < self.started() + TIE_TIME
    }

    fn note_ties(&mut self, now: Micros) {
        // What an agent turns to later was not its own before, although its process is older.
        let since = match (self.tied, self.keeper().sessions.tie) {
            (Some(looked), Tie::Marker { .. }) => self.started().max(looked - TIE_LAG),
            _ => self.started(),
        };
        for member in &self.members {
            for tie in &member.ties {
                if !self.tie_starts.iter().any(|(known, _)| known == tie) {
                    let since = if member.ties.len() == 1 { member.started } else { since };
                    self.tie_starts.push((tie.clone(), since));
                }
            }
        }
        self.tied = (!self.tie_starts.is_empty()).then_some(now);
    }

    fn list(&self, scope: Scope<'_>, member: usize, search: &mut Search<'_>) {
        if let Some(location) = self.members[member].locate(scope) {
            let since = self.started() - LAUNCH_TIME;
            search.inventory.list(self.keeper(), &location, since, search.listing);
        }
    }

    fn list_near(&self, search: &mut Search<'_>) {
        let mut listed = Vec::new();
        for (index, member) in self.members.iter().enumerate() {
            let directory = member.directory().to_string_lossy().into_owned();
            let scope = Scope::Near { directory: &directory, now: search.now };
            let location = member.locate(scope);
            if !listed.contains(&location) {
                self.list(scope, index, search);
                listed.push(location);
            }
            if let (Tie::Marker { directory, .. }, Some(root)) =
                (self.keeper().sessions.tie, member.root())
            {
                search.listing.walk.watch(&root.join(directory));
            }
            let is_known = |id: &String| {
                let attached = self.attached.values().map(|it| &it.session);
                attached.chain(&search.listing.sessions).any(|session| session.id == *id)
            };
            if let Some(Tied::Id(id)) = member.ties.last()
                && !is_known(id)
            {
                self.list(Scope::Session(id), index, search);
            }
        }
        let tied = self.tie_starts.iter().filter_map(|(tie, _)| match tie {
            Tied::File(path) => Some(path),
            Tied::Id(_) => None,
        });
        let in_files = self.attached.values().filter(|it| !it.session.is_in_database);
        for path in tied.chain(in_files.map(|it| &it.session.path)) {
            search.listing.walk.watch(path.parent().unwrap_or(path));
            if let Ok(found) = fs::metadata(path) {
                search.inventory.add_file(self.keeper(), path.clone(), &found, search.listing);
            }
        }
    }

    fn choose(&mut self, search: &mut Search<'_>) {
        for session in &search.listing.sessions {
            if let Some(since) =
                self.tie_starts.iter().find(|(tie, _)| tie.names(session)).map(|it| it.1)
            {
                self.attach(session, since);
            }
        }
        if self.tie_starts.is_empty() {
            self.choose_by_directory(search);
        } else {
            self.unsure.clear();
        }
    }

    fn could_write(&self, session: &Session) -> bool {
        !session.is_subagent() && self.members.iter().any(|member| member.could_write(session))
    }

    /// Says whether any session that could be ours has had its first prompt.
    fn probe(&mut self, listing: &Listing) -> bool {
        let mut has_news = false;
        for session in &listing.sessions {
            if self.could_write(session) {
                let probe = self.probes.entry(session.key()).or_insert_with(|| Probe::new(session));
                has_news |= probe.read_on(session, self.launched);
            }
        }
        has_news
    }

    fn choose_by_directory(&mut self, search: &mut Search<'_>) {
        let sessions =
            Vec::from_iter(search.listing.sessions.iter().filter(|it| self.could_write(it)));
        if self.may_yet_be_tied(search.now) {
            return;
        }
        self.unsure.clear();
        for session in sessions {
            let key = session.key();
            if self.attached.contains_key(&key) || search.rivals.have(session) {
                continue;
            }
            let rivals = search.rivals.for_session(session);
            self.rival_count = self.rival_count.max(rivals.len());
            match self.owner(session, &rivals, search.siblings) {
                Owner::Ours => self.attach(session, self.started()),
                Owner::Unsure => self.unsure.push(key),
                Owner::Another => {}
            }
        }
    }

    fn owner(&self, session: &Session, rivals: &[&AgentProcess], siblings: usize) -> Owner {
        let key = session.key();
        let Some(probe) = self.probes.get(&key) else { return Owner::Another };
        let others = self.probes.iter().filter(|(other, _)| **other != key);
        let others = Vec::from_iter(others.map(|(_, probe)| &probe.candidate));
        let rivals = Vec::from_iter(rivals.iter().map(|rival| claimant(rival)));
        let dates_session_at_launch = self.keeper().sessions.dates_session_at_launch;
        let judged = self.members.iter().filter(|it| it.could_write(session)).map(|member| {
            let ended = member.ended.filter(|_| self.has_ended());
            // A member may be a brief child, whose own start says nothing of the session's.
            let ours = Claimant { started: self.launched, ended, ..claimant(member) };
            Contest { ours, rivals: &rivals, others: &others, siblings, dates_session_at_launch }
                .owner(&probe.candidate)
        });
        let judged = Vec::from_iter(judged);
        [Owner::Ours, Owner::Unsure]
            .into_iter()
            .find(|it| judged.contains(it))
            .unwrap_or(Owner::Another)
    }

    fn add_subagents(&mut self, search: &mut Search<'_>) {
        let keeper = self.keeper();
        let sessions = self.attached.values().map(|attachment| &attachment.session);
        for session in sessions.filter(|it| !it.is_subagent() && is_plain_id(&it.id)) {
            let root = session.path.parent().unwrap_or(&session.path).to_owned();
            let transcripts = (keeper.sessions.subagents)(&session.id);
            let location = Location { root, transcripts, ..Location::default() };
            search.inventory.list(keeper, &location, self.started() - SECOND, search.listing);
        }
        search.listing.drop_copies();
        // A subagent may have its own, in any order.
        loop {
            let count = self.attached.len();
            for session in &search.listing.sessions {
                let is_kin = |it: &&Attachment| {
                    it.session.key() == session.key()
                        || session.description.parent.as_ref() == Some(&it.session.id)
                };
                if let Some(since) = self.attached.values().find(is_kin).map(|it| it.since) {
                    self.attach(session, since);
                }
            }
            if self.attached.len() == count {
                return;
            }
        }
    }

    fn attach(&mut self, session: &Session, since: Micros) {
        self.attached
            .entry(session.key())
            .and_modify(|attachment| attachment.session = session.clone())
            .or_insert_with(|| Attachment {
                session: session.clone(),
                since,
                stored: None,
                has_given_lines: false,
            });
    }
}

fn claimant(agent: &AgentProcess) -> Claimant<'_> {
    Claimant { started: agent.started, ended: agent.ended, args: agent.args.as_deref() }
}

impl Probe {
    fn new(session: &Session) -> Self {
        let candidate = Candidate { created: session.created, ..Candidate::default() };
        Self { keeper: session.keeper, candidate, cursor: Cursor::default(), version: None }
    }

    /// Says whether it has just found the prompt.
    fn read_on(&mut self, session: &Session, since: Micros) -> bool {
        self.candidate.modified = session.modified;
        let has_changed = self.version.replace(session.version) != Some(session.version);
        if !has_changed || self.candidate.prompt.is_some() || session.modified < since - SECOND {
            return false;
        }
        let filter = Filter { since, ..Filter::default() };
        let mut cursor = std::mem::take(&mut self.cursor);
        let reading = Reading { session, filter: &filter, is_last: false };
        if reading.read(&mut cursor, self).is_err() {
            self.version = None;
        }
        self.cursor = cursor;
        self.candidate.prompt.is_some()
    }
}

impl Sink for Probe {
    fn take(&mut self, lines: &[SessionLine<'_>]) -> Result<()> {
        let prompt = |line: &SessionLine<'_>| {
            Some((line.time, letters(&(self.keeper.sessions.prompt)(Json::unchecked(line.text))?)))
        };
        if self.candidate.prompt.is_none() {
            self.candidate.prompt = lines.iter().find_map(prompt);
        }
        Ok(())
    }
}
