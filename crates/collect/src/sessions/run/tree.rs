//! Notices the agents among our descendants, and when they end.

use std::collections::HashMap;
use std::ops::Range;

use tailspool_journal::{Micros, StreamName};
use tailspool_supervise::process::table::{self, Process};

use super::family::Family;
use crate::sessions::SECOND;
use crate::sessions::inventory::Keeper;
use crate::sessions::process::{AgentProcess, Surroundings, at_work};

/// Agents cut their times to this.
const MILLISECOND: Micros = SECOND / 1000;
/// Of the processes that are not agents, the exit of so many wakes us: a script goes on then.
const MAX_AWAITED: usize = 16;
/// The command is busy if it uses one part in so many of a core.
const BUSY_SHARE: Micros = 20;

pub(super) struct Tree {
    stream: StreamName,
    pub families: Vec<Family>,
    /// The descendants at the last look that were not agents.
    others: HashMap<i32, Process>,
    looked: Micros,
    /// Those were computing, or had changed, since the look before.
    pub is_busy: bool,
}

impl Tree {
    pub fn new(stream: StreamName) -> Self {
        let looked = tailspool_journal::now();
        Self { stream, families: Vec::new(), others: HashMap::new(), looked, is_busy: false }
    }

    /// A command that is itself an agent is known however brief it is. Says whether it is one.
    pub fn command_started(
        &mut self,
        command: &[String],
        pid: i32,
        between: Range<Micros>,
    ) -> bool {
        let Some((keeper, args)) = at_work(command) else { return false };
        let process = Process::of(pid).filter(|process| process.started() <= between.end);
        let started = process.as_ref().map_or(between.start - MILLISECOND, Process::started);
        if process.as_ref().is_none_or(|process| self.member(process).is_none()) {
            let (surroundings, ties) = (Surroundings::ours(), Vec::new());
            let agent = AgentProcess {
                keeper,
                pid,
                process,
                args,
                surroundings,
                started,
                ended: None,
                ties,
            };
            self.families.push(Family::new(agent, started));
        }
        true
    }

    /// `is_launch` says that we were woken because a program is starting.
    pub fn look(&mut self, now: Micros, is_launch: bool) {
        let mut others = HashMap::new();
        for process in table::glance_at_descendants().into_iter().filter(|it| !it.has_exited) {
            let command = process.command();
            match at_work(&command) {
                Some((keeper, args)) => self.note(&process, keeper, args, (now, is_launch)),
                // It is in the middle of executing a program, or of exiting.
                None if command.is_empty() && self.member(&process).is_some() => {}
                None => {
                    self.end_if_forked(&process, now);
                    others.insert(process.pid, process);
                }
            }
        }
        let cpu_time =
            |it: &HashMap<i32, Process>| it.values().map(|it| it.cpu_time).sum::<Micros>();
        self.is_busy = others.keys().any(|pid| !self.others.contains_key(pid))
            || (cpu_time(&others) - cpu_time(&self.others)) * BUSY_SHARE > now - self.looked;
        self.others = others;
        self.looked = now;
    }

    /// Those whose exit is worth a look.
    pub fn awaited(&self) -> Vec<Process> {
        let mut others = Vec::from_iter(self.others.values());
        others.sort_unstable_by_key(|process| std::cmp::Reverse(process.start_ticks));
        let agents = self.families.iter().flat_map(Family::living).flat_map(|it| &it.process);
        agents.chain(others.into_iter().take(MAX_AWAITED)).cloned().collect()
    }

    fn member(&mut self, process: &Process) -> Option<&mut AgentProcess> {
        let mut members = self.families.iter_mut().flat_map(|family| &mut family.members);
        members.find(|member| member.is(process) && member.ended.is_none())
    }

    /// An agent's child looks like the agent until it has executed its own program.
    fn end_if_forked(&mut self, process: &Process, now: Micros) {
        for family in &mut self.families {
            let mut children = family.members.iter_mut().skip(1);
            if let Some(child) = children.find(|child| child.is(process)) {
                child.ended.get_or_insert(now);
            }
        }
    }

    fn note(
        &mut self,
        process: &Process,
        keeper: Keeper,
        args: Option<Vec<String>>,
        (now, is_launch): (Micros, bool),
    ) {
        if let Some(member) = self.member(process) {
            // A wrapper may have executed the real program, with other variables.
            let variables = process.environment();
            if !variables.is_empty() {
                member.surroundings.variables = variables;
            }
            member.args = args.filter(|args| !args.is_empty()).or(member.args.take());
            return;
        }
        // An agent may hide itself from `/proc`. It then has what it inherited, as far as we can tell.
        let inherited = || Surroundings::of(&Process::of(process.parent)?);
        let surroundings =
            Surroundings::of(process).or_else(inherited).unwrap_or_else(Surroundings::ours);
        let mut agent = AgentProcess::new(process, (keeper, args), surroundings);
        // A run within this one records its own agents.
        if agent.run().is_some_and(|stream| stream != self.stream.as_str()) {
            return;
        }
        let mut launched = agent.started;
        // A shell executes its last command in its own process, which may be much older.
        if self.others.get(&process.pid).is_some_and(|earlier| agent.is(earlier)) {
            agent.started = agent.started.max(self.looked);
            launched = if is_launch { agent.started.max(now - SECOND) } else { agent.started };
        }
        let is_parent =
            |it: &AgentProcess| it.pid == process.parent && it.keeper.name == keeper.name;
        match self.families.iter_mut().find(|family| family.living().any(is_parent)) {
            Some(family) => family.members.push(agent),
            None => self.families.push(Family::new(agent, launched)),
        }
    }
}
