//! `collect agents`: keeps all the sessions of the agents' stores, each in a stream of its own.
//!
//! A pass lists the stores and copies what has changed. A stream is open only while it is written, so
//! the number of sessions is bounded by neither descriptors nor memory for writers.

mod group;
mod runs;
mod tally;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tailspool_journal::{Micros, now};
use tailspool_parse::agents::sessions::{Scope, keepers};

use self::group::{Copied, Group};
use self::runs::Runs;
use self::tally::Tally;
use super::DAY;
use super::inventory::{Inventory, Keeper, Listing, SessionKey};
use super::process::Surroundings;
use crate::wake::Wake;
use crate::{Collector, Environment, Error, Result};

/// More than the cores that it takes, since each waits for the disk when it closes a stream.
const WORKERS: usize = 3;
const MAX_WATCHED_DIRECTORIES: usize = 512;
/// Between passes. It is at least `REST_FACTOR` times what looking takes.
const SHORTEST_REST: Duration = Duration::from_secs(1);
const REST_FACTOR: u32 = 20;
/// For what raises no event.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// A row of a database has no size to weigh it by.
const BYTES_A_SESSION: u64 = 64 * 1024;

/// Is told how much of the total is done, and is dropped at the end.
pub type Progress = Box<dyn FnMut(u64) + Send>;

pub struct Agents {
    /// All, if it is empty.
    pub names: Vec<String>,
    /// For the first pass, from the total of its work.
    pub show_progress: fn(u64) -> Progress,
}

struct Collecting<'a> {
    environment: &'a Environment,
    surroundings: Surroundings,
    tallies: Vec<Tally>,
    inventory: Inventory,
    runs: Runs,
    /// The version of each session that has been dealt with.
    done: HashMap<SessionKey, u64>,
    /// A session in a database that has not been prompted since then is done.
    databases_since: Micros,
    /// What the last pass took to look at the stores and the runs.
    survey_time: Duration,
    /// What has been said, and is still so.
    problems: HashSet<String>,
}

impl Collector for Agents {
    fn run(self: Box<Self>, environment: &Environment) -> Result<()> {
        let is_picked =
            |name: &str| self.names.is_empty() || self.names.iter().any(|it| it == name);
        let picked = keepers().filter(|(agent, _)| is_picked(agent.name));
        let mut collecting = Collecting {
            environment,
            surroundings: Surroundings::ours(),
            tallies: picked.map(|(agent, it)| Tally::new(Keeper::new(agent, it))).collect(),
            inventory: Inventory::default(),
            runs: Runs::default(),
            done: HashMap::new(),
            databases_since: 0,
            survey_time: Duration::ZERO,
            problems: HashSet::new(),
        };
        let mut listing = collecting.list();
        collecting.copy(&mut listing, self.show_progress)?;
        collecting.report();
        if !environment.once() {
            return collecting.follow(listing);
        }
        if !collecting.problems.is_empty() {
            return Err(Error::Source("not everything was collected".into()));
        }
        Ok(())
    }
}

impl Collecting<'_> {
    fn follow(&mut self, mut listing: Listing) -> Result<()> {
        let stop = self.environment.stop();
        let mut wake = Wake::new(stop);
        let reported = Vec::from_iter(self.tallies.iter().map(Tally::to_string));

        loop {
            wake.watch(&listing.walk.liveliest_directories(MAX_WATCHED_DIRECTORIES));
            let rest = SHORTEST_REST.max(self.survey_time * REST_FACTOR);
            let is_waiting = self.tallies.iter().any(|tally| tally.left_to_runs > 0);
            let interval = if is_waiting { rest * 2 } else { SWEEP_INTERVAL.max(rest * 5) };
            wake.sleep_until(Instant::now() + interval);
            // Also gives a run the time to take a session that has just begun.
            if stop.sleep(rest) {
                break;
            }
            listing = self.list();
            match self.copy(&mut listing, |_| Box::new(drop)) {
                Err(Error::Stopped) => break,
                copied => copied?,
            }
        }
        if !self.tallies.iter().map(Tally::to_string).eq(reported) {
            self.report();
        }
        Ok(())
    }

    fn report(&self) {
        self.tallies.iter().for_each(|tally| self.environment.notice(tally));
    }

    fn list(&mut self) -> Listing {
        let since = Instant::now();
        let mut listing = Listing::default();
        for tally in &mut self.tallies {
            let Some(mut location) = self.surroundings.locate(tally.keeper, &[], Scope::All) else {
                continue;
            };
            let problems = listing.walk.problems.len();
            let databases = std::mem::take(&mut location.databases);
            self.inventory.list(tally.keeper, &location, Micros::MIN, &mut listing);
            location.transcripts.clear();
            location.databases = databases;
            self.inventory.list(tally.keeper, &location, self.databases_since, &mut listing);
            tally.note_store(&location, &mut listing, problems);
        }
        listing.drop_copies();
        self.inventory.forget_unlisted();
        self.survey_time = since.elapsed();
        listing
    }

    fn copy(&mut self, listing: &mut Listing, show_progress: fn(u64) -> Progress) -> Result<()> {
        let mut problems = std::mem::take(&mut listing.walk.problems);
        let sessions = std::mem::take(&mut listing.sessions);
        let mut groups = group::by_session(&sessions, self.environment.rules());
        let names = groups.iter().map(|group| group.stream.clone()).collect();
        for group in &mut groups {
            group.members.retain(|it| self.done.get(&it.key()) != Some(&it.version));
        }
        groups.retain(|group| !group.members.is_empty());
        if !groups.is_empty() {
            let since = Instant::now();
            problems.extend(self.runs.refresh(self.environment, &names));
            self.survey_time += since.elapsed();
        }

        self.tallies.iter_mut().for_each(|tally| tally.left_to_runs = 0);
        let mut is_complete = !self.tallies.iter().any(|tally| tally.is_unreadable);
        for (group, mut copied) in self.copy_groups(&groups, show_progress) {
            match copied.failure.take() {
                None | Some(Error::Stopped) => {}
                Some(Error::Store(error)) if is_fatal(&error) => return Err(error.into()),
                Some(Error::Store(error)) => {
                    problems.push(format!("cannot record sessions: {error}"));
                }
                Some(error) => problems.push(error.to_string()),
            }
            is_complete &= copied.done.len() == group.members.len();
            self.done.extend(copied.done.iter().map(|it| (it.key(), it.version)));
            let name = group.members[0].keeper.name;
            if let Some(tally) = self.tallies.iter_mut().find(|it| it.keeper.name == name) {
                tally.add(&group.stream, &copied);
            }
        }
        if self.environment.stop().is_requested() {
            return Err(Error::Stopped);
        }
        if is_complete {
            self.databases_since = now() - DAY;
        }
        problems.sort();
        problems.dedup();
        let news = problems.iter().filter(|problem| !self.problems.contains(*problem));
        news.for_each(|problem| self.environment.notice(problem));
        self.problems = problems.into_iter().collect();
        Ok(())
    }

    fn copy_groups<'g>(
        &self,
        groups: &'g [Group<'g>],
        show_progress: fn(u64) -> Progress,
    ) -> Vec<(&'g Group<'g>, Copied<'g>)> {
        let weight = |group: &Group<'_>| {
            group.members.iter().map(|session| session.bytes + BYTES_A_SESSION).sum::<u64>()
        };
        let progress = Mutex::new((show_progress(groups.iter().map(weight).sum()), 0));
        let (waiting, results) = (Mutex::new(groups.iter()), Mutex::new(Vec::new()));
        let (environment, runs) = (self.environment, &self.runs);
        let take_next = || waiting.lock().next().filter(|_| !environment.stop().is_requested());
        let work = || {
            while let Some(group) = take_next() {
                let copied = group.copy(environment, runs);
                results.lock().push((group, copied));
                let (show, done) = &mut *progress.lock();
                *done += weight(group);
                show(*done);
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..WORKERS.min(groups.len()) {
                // Without another thread it only takes longer.
                let _ =
                    std::thread::Builder::new().name("collect".into()).spawn_scoped(scope, work);
            }
            work();
        });
        results.into_inner()
    }
}

/// Whether the store refuses more than this one session.
fn is_fatal(error: &tailspool_journal::Error) -> bool {
    use tailspool_journal::Error::{Overtaken, TooLarge};
    error.is_refusal() && !matches!(error, TooLarge { .. } | Overtaken { .. })
}
