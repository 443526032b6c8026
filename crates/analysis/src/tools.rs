//! Tool calls and the files that they edit, with each call counted once.
//!
//! An agent's lines and the shim's events name a call by its id, in any order. The events of `exec`
//! and of the MCP proxy have no id; `guards` matches them up.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::AddAssign;

use tailspool_common::{Recent, key_of};
use tailspool_journal::{Micros, Record};
use tailspool_parse::events::CallReport;
use tailspool_parse::failure::{fingerprint, telling_line};
use tailspool_parse::json::Text;

use crate::Failed;
use crate::guards::GuardCalls;
use crate::quote::brief;
use crate::summary::{Failure, MAX_LINE_BYTES, SlowCall, Tool};
use crate::tally::Tally;
use crate::totals::Totals;

const MAX_TOOLS: usize = 2048;
/// Stands for all the names beyond that.
const OTHERS: &str = "(others)";
const SLOWEST: usize = 5;
const REMEMBERED_CALLS: usize = 50_000;
const MAX_EDIT_BYTES: usize = 2 << 20;
const MAX_PATH_BYTES: usize = 512;
const MAX_INPUT_BYTES: usize = 120;
/// How much of a failed call's output is searched for the line that tells.
const MAX_OUTPUT_BYTES: usize = 64 * 1024;

/// When a line was recorded, and when it says that it was written.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub seq: u64,
    pub recorded: Micros,
    pub written: Option<Micros>,
}

/// Tools by name.
#[derive(Clone, Default)]
pub(crate) struct ToolTable {
    pub tools: Vec<Tool>,
    indices: HashMap<String, usize>,
    pub slowest: Vec<SlowCall>,
    /// Each failure since the log was last emptied, if that is wanted.
    pub log: Option<Vec<Failed>>,
}

#[derive(Clone, Default)]
struct Call {
    tool: usize,
    seq: u64,
    /// From the agent's own line.
    begun: Option<Moment>,
    input: Box<str>,
    failed: Option<bool>,
}

#[derive(Clone, Default)]
pub(crate) struct Tools {
    table: ToolTable,
    calls: Recent<Call, REMEMBERED_CALLS>,
    /// Of calls that have not ended: each one's record and paths.
    edits: Recent<(u64, Vec<String>), MAX_EDIT_BYTES>,
    files: Tally,
    guards: GuardCalls,
}

impl ToolTable {
    pub fn add_call(&mut self, name: &str, seq: u64) -> usize {
        let index = self.index_of(name, seq);
        self.tools[index].calls += 1;
        index
    }

    fn index_of(&mut self, name: &str, seq: u64) -> usize {
        let is_full = self.tools.len() >= MAX_TOOLS && !self.indices.contains_key(name);
        let name = if is_full { OTHERS } else { name };
        self.indices.get(name).copied().unwrap_or_else(|| {
            self.indices.insert(name.into(), self.tools.len());
            self.tools.push(Tool { name: brief(name, 128), seq, ..Tool::default() });
            self.tools.len() - 1
        })
    }

    pub fn add_failure(&mut self, tool: usize, seq: u64, input: &str, text: &str) {
        let (input, text) = (brief(input, MAX_LINE_BYTES), brief(text, MAX_LINE_BYTES));
        if let Some(log) = &mut self.log {
            let tool = Some(self.tools[tool].name.clone());
            log.push(Failed {
                tool,
                text: text.clone(),
                kind: fingerprint(&text),
                seq,
                time: None,
            });
        }
        self.tools[tool].failed += 1;
        self.tools[tool].last_failure = Some(Failure { input, text, seq });
    }

    pub fn add_duration(&mut self, tool: usize, seq: u64, duration_ms: u64, input: &str) {
        let index = self.slowest.partition_point(|call| call.duration_ms >= duration_ms);
        if duration_ms > 0 && index < SLOWEST {
            let (name, input) = (self.tools[tool].name.clone(), brief(input, MAX_LINE_BYTES));
            self.slowest.insert(index, SlowCall { name, input, duration_ms, seq });
            self.slowest.truncate(SLOWEST);
        }
    }
}

impl AddAssign for ToolTable {
    fn add_assign(&mut self, later: Self) {
        for more in later.tools {
            let index = self.index_of(&more.name, more.seq);
            let tool = &mut self.tools[index];
            tool.calls += more.calls;
            tool.failed += more.failed;
            tool.last_failure = more.last_failure.or(tool.last_failure.take());
        }
        self.slowest.extend(later.slowest);
        self.slowest.sort_by_key(|call| Reverse(call.duration_ms));
        self.slowest.truncate(SLOWEST);
    }
}

impl Tools {
    /// The reader has left out repeats, so a known id with a line of its own is one that is used again.
    pub fn take_call(&mut self, id: &Text<'_>, at: Moment, name: &str, input: &Text<'_>) {
        let key = key_of(id.as_written());
        self.guards.take_command(input);
        let input = input.decode(MAX_INPUT_BYTES).into();
        if let Some(call) = self.calls.get_mut(key).filter(|call| call.begun.is_none()) {
            call.begun = Some(at);
            call.input = input;
            return;
        }
        self.calls.remove(key);
        self.edits.remove(key).into_iter().for_each(|edits| add_edits(&mut self.files, edits));
        let tool = self.table.add_call(name, at.seq);
        self.calls.insert(key, Call { tool, seq: at.seq, begun: Some(at), input, failed: None }, 1);
    }

    pub fn take_edit(&mut self, id: &Text<'_>, seq: u64, path: &Text<'_>) {
        let key = key_of(id.as_written());
        let Some(call) = self.calls.get_mut(key) else { return };
        let path = path.decode(MAX_PATH_BYTES).into_owned();
        // The shim's event may have come before the transcript's line, and then the edit stays open.
        if call.failed != Some(true) {
            let (seq, mut paths) = self.edits.remove(key).unwrap_or((seq, Vec::new()));
            let weight = path.len() + 128;
            if paths.len() < 1024 && !paths.contains(&path) {
                paths.push(path);
            }
            self.edits.insert(key, (seq, paths), weight);
        }
    }

    /// A result whose call was never seen has no name, and is left out.
    pub fn take_result(&mut self, id: &Text<'_>, at: Moment, failed: bool, text: &Text<'_>) {
        let key = key_of(id.as_written());
        let begun = self.calls.get_mut(key).and_then(|call| call.begun);
        let micros = begun.map_or(0, |begun| match (begun.written, at.written) {
            (Some(start), Some(end)) => end.saturating_sub(start),
            _ => at.recorded.saturating_sub(begun.recorded),
        });
        let failure = failed.then(|| telling_line(&text.decode(MAX_OUTPUT_BYTES)));
        self.end(key, at.seq, u64::try_from(micros / 1000).unwrap_or(0), failure.as_deref());
    }

    /// False if the event names no tool.
    pub fn take_report(&mut self, seq: u64, record: &Record<'_>, call: CallReport) -> bool {
        let Some(name) = call.tool.as_ref().map(|name| brief(name, 128)) else { return false };
        let Some(id) = call.id.as_ref().filter(|id| !id.is_empty()) else {
            self.guards.take_event(seq, record, &name, &call);
            return true;
        };
        let duration_ms = call.duration_ms.unwrap_or(0);
        let failure = (call.error == Some(true)).then(|| String::from_utf8_lossy(record.text));
        self.guards.take_span(record.time, duration_ms);
        let key = key_of(id.as_bytes());
        if self.calls.get_mut(key).is_none() {
            let tool = self.table.add_call(&name, seq);
            self.calls.insert(key, Call { tool, seq, ..Call::default() }, 1);
        }
        self.end(key, seq, duration_ms, failure.as_deref());
        true
    }

    /// A call may end twice, by the shim's event and by its result. A failure counts whenever it comes.
    fn end(&mut self, key: u64, seq: u64, duration_ms: u64, failure: Option<&str>) {
        let Some(call) = self.calls.get_mut(key) else { return };
        if call.failed.is_none() {
            self.table.add_duration(call.tool, call.seq, duration_ms, &call.input);
        }
        match (failure, self.edits.remove(key)) {
            (Some(text), _) if call.failed != Some(true) => {
                self.table.add_failure(call.tool, seq, &call.input, text)
            }
            (None, Some(edits)) => add_edits(&mut self.files, edits),
            _ => {}
        }
        call.failed = call.failed.max(Some(failure.is_some()));
    }

    #[inline]
    pub fn logs(&mut self) -> [&mut Option<Vec<Failed>>; 3] {
        [&mut self.table.log, &mut self.guards.exec.log, &mut self.guards.mcp.log]
    }

    pub fn add_to(&self, totals: &mut Totals) {
        let mut files = self.files.clone();
        // An edit that got no answer may well have been made.
        self.edits.values().for_each(|edits| add_edits(&mut files, edits.clone()));
        totals.files += files;
        totals.tools += self.table.clone();
        totals.tools += self.guards.unmatched(&self.table.tools);
    }
}

fn add_edits(files: &mut Tally, (seq, paths): (u64, Vec<String>)) {
    for path in paths {
        files.add(key_of(&path), seq, || path);
    }
}
