//! The agents that this run did not start, and that could write the same sessions as one of ours.

use tailspool_journal::{Micros, StreamName};
use tailspool_supervise::process::table;

use crate::sessions::inventory::Session;
use crate::sessions::process::{AgentProcess, at_work};

#[derive(Default)]
pub(super) struct Rivals(Vec<AgentProcess>);

impl Rivals {
    /// Looks through all processes for the rivals of `ours`.
    pub fn search(&mut self, ours: &AgentProcess, stream: &StreamName, now: Micros) {
        let processes = table::all();
        let descendants = table::descendants_among(processes.clone());
        for process in processes {
            if ours.is(&process) || self.0.iter().any(|rival| rival.is(&process)) {
                continue;
            }
            let Some((keeper, args)) = at_work(&process.command()) else { continue };
            let is_server = (keeper.sessions.is_server)(args.as_deref().unwrap_or_default());
            let may_be_near = || {
                !keeper.sessions.directory_flags.is_empty()
                    || process.directory() == Some(ours.directory())
            };
            if keeper.name != ours.keeper.name || !(is_server || ours.is_server() || may_be_near())
            {
                continue;
            }
            let rival = AgentProcess::of(&process, keeper, args);
            let is_rival = |rival: &AgentProcess| {
                // Of our descendants, only those of a run within this one are.
                let is_ours = descendants.contains(&process)
                    && rival.run().is_none_or(|run| run == stream.as_str());
                !is_ours && rival.root() == ours.root()
            };
            if let Some(mut rival) = rival.filter(is_rival) {
                rival.refresh(now);
                self.0.push(rival);
            }
        }
    }

    /// Forgets those that ended before `since`.
    pub fn refresh(&mut self, now: Micros, since: Micros) {
        self.0.retain(|rival| rival.ended.is_none_or(|ended| ended >= since));
        self.0.iter_mut().for_each(|rival| rival.refresh(now));
    }

    pub fn have(&self, session: &Session) -> bool {
        self.0.iter().any(|rival| rival.is_tied_to(session))
    }

    /// Those that could have written the session, and are not known to write another.
    pub fn for_session(&self, session: &Session) -> Vec<&AgentProcess> {
        let could = |rival: &&AgentProcess| rival.is_untied(&self.0) && rival.could_write(session);
        self.0.iter().filter(could).collect()
    }
}
