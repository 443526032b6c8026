//! The calls that `exec` and the MCP proxy report, less those that the agent reports too.
//!
//! Their events have no id, and a transcript may be recorded before or after them. So they are
//! matched by name and number at the end, and the agent's name for a call is the one that stays.

use std::collections::{HashMap, VecDeque};

use tailspool_journal::{Micros, Record};
use tailspool_parse::agents::is_alias;
use tailspool_parse::events::{CallReport, EXEC};
use tailspool_parse::json::Text;

use crate::quote::brief;
use crate::summary::Tool;
use crate::tools::ToolTable;

const MAX_PROGRAMS: usize = 2048;
const MAX_COMMAND_BYTES: usize = 4096;

#[derive(Clone, Default)]
pub(crate) struct GuardCalls {
    pub exec: ToolTable,
    pub mcp: ToolTable,
    /// How often the agent's own commands run each program through `exec`.
    commanded: HashMap<String, u64>,
    /// How often each ended within a call that the shim timed.
    enclosed: HashMap<String, u64>,
    /// When the latest events of `exec` came, and for which program.
    latest: VecDeque<(Micros, usize)>,
}

impl GuardCalls {
    pub fn take_event(&mut self, seq: u64, record: &Record<'_>, name: &str, call: &CallReport) {
        let is_exec = record.source == EXEC;
        let table = if is_exec { &mut self.exec } else { &mut self.mcp };
        let tool = table.add_call(name, seq);
        table.add_duration(tool, seq, call.duration_ms.unwrap_or(0), "");
        if call.error == Some(true) {
            table.add_failure(tool, seq, "", &String::from_utf8_lossy(record.text));
        }
        if is_exec {
            self.latest.push_front((record.time, tool));
            self.latest.truncate(MAX_PROGRAMS);
        }
    }

    /// Takes the input of an agent's call, which may be a shell command.
    pub fn take_command(&mut self, input: &Text<'_>) {
        if memchr::memmem::find(input.as_written(), b"tailspool exec").is_none() {
            return;
        }
        for rest in input.decode(MAX_COMMAND_BYTES).split("tailspool exec").skip(1) {
            let rest = rest.split_once(" -- ").map_or(rest, |(_, command)| command);
            let word = rest.split([' ', ';', '\n', '\'', '"']).find(|word| !word.is_empty());
            let program = word.and_then(|word| word.rsplit('/').next());
            if let Some(program) = program.filter(|_| self.commanded.len() < MAX_PROGRAMS) {
                *self.commanded.entry(brief(program, 128)).or_default() += 1;
            }
        }
    }

    /// Takes a call that the shim saw end at `time`.
    pub fn take_span(&mut self, time: Micros, duration_ms: u64) {
        let micros = Micros::try_from(duration_ms).unwrap_or(Micros::MAX).saturating_mul(1000);
        while let Some((_, tool)) =
            self.latest.pop_front_if(|(ended, _)| *ended >= time.saturating_sub(micros))
        {
            *self.enclosed.entry(self.exec.tools[tool].name.clone()).or_default() += 1;
        }
    }

    /// The calls that are not among the agent's own.
    pub fn unmatched(&self, agents: &[Tool]) -> ToolTable {
        let mut exec = self.exec.clone();
        for tool in &mut exec.tools {
            let matched = self.commanded.get(&tool.name).max(self.enclosed.get(&tool.name));
            tool.calls = tool.calls.saturating_sub(matched.copied().unwrap_or(0));
        }
        let mut mcp = self.mcp.clone();
        for tool in &mut mcp.tools {
            for theirs in agents.iter().filter(|theirs| is_alias(&theirs.name, &tool.name)) {
                tool.calls = tool.calls.saturating_sub(theirs.calls);
                tool.failed = tool.failed.saturating_sub(theirs.failed);
            }
        }
        let mut unmatched = ToolTable::default();
        for mut table in [exec, mcp] {
            table.tools.retain_mut(|tool| {
                tool.failed = tool.failed.min(tool.calls);
                tool.last_failure.take_if(|_| tool.failed == 0);
                tool.calls > 0
            });
            table.slowest.retain(|call| table.tools.iter().any(|tool| tool.name == call.name));
            unmatched += table;
        }
        unmatched
    }
}
