//! What `run` has recorded of sessions, and what it is recording now.
//!
//! That is kept in the checkpoints of each run's stream, which the store remembers when it goes.

use std::collections::{HashMap, HashSet};

use tailspool_journal::{Identity, Snapshot, StreamName, StreamState, now};
use tailspool_supervise::process::table;

use crate::sessions::SECOND;
use crate::sessions::checkpoint::{Checkpoint, Span};
use crate::sessions::inventory::Session;
use crate::sessions::process::{AgentProcess, at_work};
use crate::{Environment, Result};

/// A run may take a session only when its agent has ended, and has done so by then.
const AFTERMATH: i64 = 3 * SECOND;

#[derive(Default)]
pub(super) struct Runs {
    streams: HashMap<StreamName, RunStream>,
    /// By the key of a session's checkpoint: what is recorded, and whether more will be.
    sessions: HashMap<Vec<u8>, (Vec<Span>, bool)>,
    /// The agents of the runs that are live.
    agents: Vec<AgentProcess>,
}

struct RunStream {
    /// Differs when its checkpoints may.
    version: (Identity, u64, StreamState),
    checkpoints: Vec<(Vec<u8>, Checkpoint)>,
}

impl Runs {
    /// Returns its problems. `ours` are streams that are known not to be runs'.
    pub fn refresh(
        &mut self,
        environment: &Environment,
        ours: &HashSet<StreamName>,
    ) -> Vec<String> {
        let mut problems = self.read_streams(environment, ours);
        let live = self.streams.iter().filter(|(_, it)| it.version.2 == StreamState::Running);
        let live = Vec::from_iter(live.map(|(name, _)| name.clone()));
        self.agents.iter_mut().for_each(|agent| agent.refresh(now()));
        let is_live =
            |agent: &AgentProcess| live.iter().any(|it| agent.run() == Some(it.as_str().as_ref()));
        self.agents
            .retain(|it| is_live(it) && it.ended.is_none_or(|ended| now() < ended + AFTERMATH));
        if live.is_empty() {
            return problems;
        }
        for process in table::supervised() {
            let is_known = self.agents.iter().any(|agent| agent.is(&process));
            let agent = at_work(&process.command()).filter(|_| !is_known);
            let agent = agent.and_then(|(keeper, args)| AgentProcess::of(&process, keeper, args));
            if let Some(mut agent) = agent.filter(is_live) {
                agent.refresh(now());
                self.agents.push(agent);
            }
        }
        // An agent may have ended, and its run have stored its session, between the two looks.
        problems = self.read_streams(environment, ours);
        problems
    }

    pub fn spans_of(&self, session: &Session) -> Vec<Span> {
        self.sessions
            .get(&Checkpoint::key(session))
            .map(|(spans, _)| spans.clone())
            .unwrap_or_default()
    }

    /// Whether a run follows the session, or may yet find that it is its agent's.
    pub fn are_recording(&self, session: &Session) -> bool {
        let may_take = |agent: &AgentProcess| {
            let may_be_its_own = || {
                let is_in_its_store =
                    agent.root().is_some_and(|root| session.path.starts_with(root));
                agent.is_untied(&self.agents) && agent.could_write(session) && is_in_its_store
            };
            session.modified >= agent.started - SECOND
                && (agent.is_tied_to(session) || may_be_its_own())
        };
        self.sessions.get(&Checkpoint::key(session)).is_some_and(|(_, is_followed)| *is_followed)
            || self.agents.iter().any(may_take)
    }

    fn read_streams(
        &mut self,
        environment: &Environment,
        ours: &HashSet<StreamName>,
    ) -> Vec<String> {
        let mut problems = Vec::new();
        let mut known = std::mem::take(&mut self.streams);
        let names = environment.store().list().unwrap_or_else(|error| {
            problems
                .push(format!("cannot list the runs, whose sessions may be stored again: {error}"));
            Vec::new()
        });
        for name in names.into_iter().filter(|name| !ours.contains(name)) {
            let snapshot = environment.store().open_reader(&name).snapshot();
            let Ok(snapshot @ Snapshot { run: Some(_), .. }) = snapshot else { continue };
            let version = (snapshot.identity, snapshot.next_seq, snapshot.state);
            let is_current =
                |it: &RunStream| it.version == version && version.2 != StreamState::Running;
            let checkpoints = match known.remove(&name).filter(is_current) {
                Some(stream) => Ok(stream.checkpoints),
                None => checkpoints_in(environment, &name),
            };
            match checkpoints {
                Ok(checkpoints) => {
                    drop(self.streams.insert(name, RunStream { version, checkpoints }))
                }
                Err(error) => {
                    problems.push(format!("cannot tell which sessions {name} has: {error}"))
                }
            }
        }
        self.sessions.clear();
        // After the streams, so that one which is removed meanwhile is found in either.
        match Checkpoint::all_before_removal(environment) {
            Ok(removed) => removed.into_iter().for_each(|(key, checkpoint)| {
                self.sessions.entry(key).or_default().0.extend(checkpoint.spans());
            }),
            Err(error) => {
                problems.push(format!("cannot tell which sessions removed runs had: {error}"))
            }
        }
        for stream in self.streams.values() {
            for (key, checkpoint) in &stream.checkpoints {
                let (spans, is_followed) = self.sessions.entry(key.clone()).or_default();
                spans.extend(checkpoint.spans());
                *is_followed |= checkpoint.is_followed && stream.version.2 == StreamState::Running;
            }
        }
        problems
    }
}

fn checkpoints_in(
    environment: &Environment,
    name: &StreamName,
) -> Result<Vec<(Vec<u8>, Checkpoint)>> {
    let destination = environment.visit(name)?;
    let load = |key: Vec<u8>| {
        let (_, checkpoint) = Checkpoint::load(destination.clone(), key.clone())?;
        Ok((key, checkpoint.unwrap_or_default()))
    };
    Checkpoint::keys_in(&destination)?.into_iter().map(load).collect()
}
