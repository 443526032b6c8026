//! Stores the sessions that a run's agents have, and says which were not found.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use tailspool_journal::{Labels, Micros, now};
use tailspool_parse::events::{Event, SessionNotFound};
use tailspool_supervise::process::table::Process;

use super::RunPlan;
use super::family::{Attachment, Family, Search};
use super::rivals::Rivals;
use super::tree::Tree;
use crate::sessions::checkpoint::Checkpoint;
use crate::sessions::copy::{Copying, Storing, Target};
use crate::sessions::inventory::{Inventory, Listing, SessionKey};
use crate::sessions::lines::{Filter, Reading};
use crate::{Error, Result};

const MAX_WATCHED_DIRECTORIES: usize = 256;
/// A stream remembers this many sessions, which fits the checkpoints of the smallest.
const MAX_CHECKPOINTS: usize = 1000;
const CHECKPOINTS_CLEARED_AT_ONCE: usize = 100;

pub(super) struct Tracker {
    pub tree: Tree,
    inventory: Inventory,
    rivals: Rivals,
    output: Output,
}

struct Output {
    plan: RunPlan,
    target: Target,
    announced: HashSet<SessionKey>,
    /// The store failed at the last look, which has been said.
    is_failing: bool,
}

/// What to wait for until the next look.
pub(super) struct Outlook {
    pub directories: BTreeSet<PathBuf>,
    pub awaited: Vec<Process>,
    pub has_agent: bool,
    pub is_busy: bool,
    pub has_failed: bool,
}

impl Tracker {
    pub fn new(plan: RunPlan) -> Self {
        let target = Target::new(&plan.environment, plan.stream.clone(), Labels::new());
        Self {
            tree: Tree::new(plan.stream.clone()),
            inventory: Inventory::default(),
            rivals: Rivals::default(),
            output: Output { plan, target, announced: HashSet::new(), is_failing: false },
        }
    }

    pub fn look(&mut self, is_launch: bool) -> Outlook {
        self.tree.look(now(), is_launch);
        let listing = self.follow(false);
        Outlook {
            directories: listing.walk.liveliest_directories(MAX_WATCHED_DIRECTORIES),
            awaited: self.tree.awaited(),
            has_agent: !self.tree.families.is_empty(),
            is_busy: self.tree.is_busy,
            has_failed: self.output.is_failing,
        }
    }

    pub fn finish(mut self) {
        self.follow(true);
    }

    fn follow(&mut self, is_last: bool) -> Listing {
        let families = &mut self.tree.families;
        for member in families.iter_mut().flat_map(|family| &mut family.members) {
            member.refresh(now());
            member.ended = member.ended.or(is_last.then(now));
        }

        let since = families.iter().map(Family::started).min();
        self.rivals.refresh(now(), since.unwrap_or(Micros::MAX));

        let mut listing = Listing::default();
        let mut failure = None;
        let agents = Vec::from_iter(families.iter().map(|family| family.keeper().name));
        for family in families.iter_mut() {
            if family.is_genuine() {
                (self.output.plan.on_agent)(&family.members[0].directory());
            }
            family.find_sessions(&mut Search {
                inventory: &mut self.inventory,
                rivals: &mut self.rivals,
                stream: &self.output.plan.stream,
                siblings: agents.iter().filter(|name| **name == family.keeper().name).count() - 1,
                listing: &mut listing,
                now: now(),
            });

            failure = failure.or(self.output.store(family).err());
        }
        while let (None, Some(over)) = (&failure, families.iter().position(Family::has_ended)) {
            match self.output.conclude(&families[over]) {
                Ok(()) => drop(families.remove(over)),
                Err(error) => failure = Some(error),
            }
        }
        if families.is_empty() {
            self.inventory = Inventory::default();
            self.rivals = Rivals::default();
        }
        self.output.note(failure);
        listing
    }
}

impl Output {
    /// An error is the store's, so it is worth trying again.
    fn store(&mut self, family: &mut Family) -> Result<()> {
        let is_last = family.has_ended();
        let mut attachments = Vec::from_iter(family.attached.values_mut());
        attachments.sort_by_key(|it| (it.session.is_subagent(), it.session.created));
        for attachment in attachments {
            if is_last || attachment.stored != Some(attachment.session.version) {
                match self.copy(attachment, is_last) {
                    Err(Error::Source(problem)) => family.problem = Some(problem),
                    copied => copied?,
                }
            }
        }
        Ok(())
    }

    fn copy(&mut self, attachment: &mut Attachment, is_last: bool) -> Result<()> {
        let Attachment { session, since, stored, has_given_lines } = attachment;
        if stored.is_none() {
            (self.plan.flush)();
            self.make_room()?;
        }
        let is_attached = self.plan.attached.iter().any(|pattern| pattern.matches(&session.path));
        let storing =
            if is_attached && !session.is_in_database { Storing::Nothing } else { Storing::Live };
        let mut copying = Copying::begin(&mut self.target, session, storing)?;
        copying.checkpoint.begin_span(*since);
        copying.checkpoint.is_followed = !is_last;
        if !self.announced.contains(&session.key()) {
            copying.announce(session.earliest < *since || session.description.is_fork);
        }
        // Another of the run's agents may have stored them.
        *has_given_lines |= copying.checkpoint.cursor.latest >= *since;
        let filter = Filter { since: *since, ..Filter::default() };
        if copying.finish(&Reading { session, filter: &filter, is_last })? > 0 {
            self.announced.insert(session.key());
            *has_given_lines = true;
        }
        *stored = Some(session.version);
        Ok(())
    }

    /// Forgets the oldest sessions of a stream that has had very many.
    fn make_room(&mut self) -> Result<()> {
        let destination = self.target.open()?.destination();
        let keys = Checkpoint::keys_in(&destination)?;
        if keys.len() < MAX_CHECKPOINTS {
            return Ok(());
        }
        let loaded = keys.into_iter().map(|key| Checkpoint::load(destination.clone(), key));
        let mut loaded: Vec<_> = loaded.collect::<Result<_>>()?;
        loaded.sort_by_key(|(_, checkpoint)| checkpoint.as_ref().map(|it| it.cursor.latest));
        for (mut importer, _) in loaded.into_iter().take(CHECKPOINTS_CLEARED_AT_ONCE) {
            importer.commit(Vec::new())?;
        }
        Ok(())
    }

    /// Says so if an agent has ended, and not all of its work is recorded.
    fn conclude(&mut self, family: &Family) -> Result<()> {
        let is_behind = family.attached.values().any(|it| it.stored != Some(it.session.version));
        let has_lines = family.attached.values().any(|it| it.has_given_lines);
        let is_in_doubt = family.is_in_doubt(&self.announced);
        if has_lines && !is_behind && !is_in_doubt || !family.is_genuine() {
            return Ok(());
        }
        let agent = family.keeper().name;
        let (cause, why) = match &family.problem {
            _ if is_in_doubt && !is_behind => {
                let why = format!(
                    "another {agent} worked in the same directory, and their sessions cannot be \
                     told apart; use `tailspool collect agents {agent}` to record them all"
                );
                ("ambiguous", why)
            }
            Some(problem) => ("unreadable", problem.clone()),
            None => {
                let root = family.root().unwrap_or_default();
                ("missing", format!("it did not write to any session in {}", root.display()))
            }
        };
        let fields = SessionNotFound { agent: Some(agent.into()), cause: Some(cause.into()) };
        (self.plan.flush)();
        let text = format!("a session of {agent} is not recorded: {why}");
        self.target.warn(&Event::SessionNotFound(fields), &text)
    }

    fn note(&mut self, failure: Option<Error>) {
        let was_failing = std::mem::replace(&mut self.is_failing, failure.is_some());
        if let Some(error) = failure.filter(|_| !was_failing) {
            self.plan.environment.notice(format_args!(
                "cannot record the agent's session to {}: {error} (retrying until the run ends)",
                self.plan.stream
            ));
        }
    }
}
