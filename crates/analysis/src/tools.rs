//! Tool calls and the files that they edit, with each call counted once.
//!
//! An agent's lines and the shim's events name a call by its id, in any order. The events of `exec`
//! and of the MCP proxy have no id; `guarded` matches them up.

use std::cmp::Reverse;
use std::collections::HashMap;

use tailspool_common::{Recent, key_of};
use tailspool_journal::{Micros, Record};
use tailspool_parse::json::Text;

use super::guarded::Guarded;
use super::report::{EditedFile, MAX_LINE_BYTES, Quote, SlowCall, Summary, Tool};
use super::tally::Tally;
use super::{brief, field, number};

const MAX_TOOLS: usize = 2048;
/// Stands for all the names beyond that.
const OTHERS: &str = "(others)";
const SLOWEST: usize = 5;
const REMEMBERED_CALLS: usize = 50_000;
const MAX_EDIT_BYTES: usize = 2 << 20;
const MAX_PATH_BYTES: usize = 512;
const MAX_INPUT_BYTES: usize = 80;

/// When a line was recorded, and when it says that it was written.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub seq: u64,
    pub recorded: Micros,
    pub written: Option<Micros>,
}

/// Tools by name.
#[derive(Default)]
pub(super) struct Table {
    pub tools: Vec<Tool>,
    places: HashMap<String, usize>,
    pub slowest: Vec<SlowCall>,
}

struct Call {
    tool: usize,
    seq: u64,
    /// From the agent's own line.
    begun: Option<Moment>,
    input: Box<str>,
    failed: Option<bool>,
}

pub(super) struct Tools {
    table: Table,
    calls: Recent<Call>,
    /// Of calls that have not ended: each one's record and paths.
    edits: Recent<(u64, Vec<String>)>,
    files: Tally,
    guarded: Guarded,
}

impl Table {
    pub fn add_call(&mut self, name: &str, seq: u64) -> usize {
        let is_full = self.tools.len() >= MAX_TOOLS && !self.places.contains_key(name);
        let name = if is_full { OTHERS } else { name };
        let place = self.places.get(name).copied().unwrap_or_else(|| {
            self.places.insert(name.into(), self.tools.len());
            self.tools.push(Tool { name: brief(name, 128), seq, ..Tool::default() });
            self.tools.len() - 1
        });
        self.tools[place].calls += 1;
        place
    }

    pub fn add_failure(&mut self, tool: usize, seq: u64, text: &str) {
        self.tools[tool].failed += 1;
        self.tools[tool].last_failure = Some(Quote { text: brief(text, MAX_LINE_BYTES), seq });
    }

    pub fn add_duration(&mut self, tool: usize, seq: u64, duration_ms: u64, input: &str) {
        let place = self.slowest.partition_point(|call| call.duration_ms >= duration_ms);
        if duration_ms > 0 && place < SLOWEST {
            let (name, input) = (self.tools[tool].name.clone(), brief(input, MAX_LINE_BYTES));
            self.slowest.insert(place, SlowCall { name, input, duration_ms, seq });
            self.slowest.truncate(SLOWEST);
        }
    }
}

impl Tools {
    pub fn new() -> Self {
        Self {
            table: Table::default(),
            calls: Recent::new(REMEMBERED_CALLS),
            edits: Recent::new(MAX_EDIT_BYTES),
            files: Tally::default(),
            guarded: Guarded::default(),
        }
    }

    pub fn take_call(&mut self, key: u64, at: Moment, name: &str, input: Text<'_>) {
        let call = self.calls.get_mut(key);
        if call.as_ref().is_some_and(|call| call.begun.is_some()) {
            return;
        }
        self.guarded.take_command(input);
        match call {
            Some(call) => call.begun = Some(at),
            None => {
                let (tool, input) =
                    (self.table.add_call(name, at.seq), input.decode(MAX_INPUT_BYTES));
                let call =
                    Call { tool, seq: at.seq, begun: Some(at), input: input.into(), failed: None };
                self.calls.insert(key, call, 1);
            }
        }
    }

    pub fn take_edit(&mut self, key: u64, seq: u64, path: Text<'_>) {
        let Some(call) = self.calls.get_mut(key) else { return };
        let path = path.decode(MAX_PATH_BYTES).into_owned();
        match call.failed {
            None => {
                let (seq, mut paths) = self.edits.remove(key).unwrap_or((seq, Vec::new()));
                let weight = path.len() + 128;
                if paths.len() < 1024 && !paths.contains(&path) {
                    paths.push(path);
                }
                self.edits.insert(key, (seq, paths), weight);
            }
            // The shim's event came before the transcript's line.
            Some(false) if call.begun.is_some_and(|begun| begun.seq == seq) => {
                add_edits(&mut self.files, (seq, vec![path]));
            }
            Some(_) => {}
        }
    }

    /// A result whose call was never seen has no name, and is left out.
    pub fn take_result(&mut self, key: u64, at: Moment, failed: bool, text: Text<'_>) {
        let begun = self.calls.get_mut(key).and_then(|call| call.begun);
        let micros = begun.map_or(0, |begun| match (begun.written, at.written) {
            (Some(start), Some(end)) => end.saturating_sub(start),
            _ => at.recorded.saturating_sub(begun.recorded),
        });
        let failure = failed.then(|| text.decode(MAX_LINE_BYTES));
        self.end(key, at.seq, u64::try_from(micros / 1000).unwrap_or(0), failure.as_deref());
    }

    pub fn take_event(&mut self, seq: u64, record: &Record<'_>) -> bool {
        let Some(name) = field(record, "tool") else { return false };
        let name = brief(name, 128);
        let duration_ms = number(record, "duration_ms").unwrap_or(0);
        let failed = field(record, "error") == Some("true");
        let failure = failed.then(|| String::from_utf8_lossy(record.text));
        let Some(id) = field(record, "id").filter(|id| !id.is_empty()) else {
            self.guarded.take_event(seq, record, &name, duration_ms, failure.as_deref());
            return true;
        };
        self.guarded.take_span(record.time, duration_ms);
        let key = call_key(0, id.as_bytes());
        if self.calls.get_mut(key).is_none() {
            let tool = self.table.add_call(&name, seq);
            self.calls.insert(
                key,
                Call { tool, seq, begun: None, input: "".into(), failed: None },
                1,
            );
        }
        self.end(key, seq, duration_ms, failure.as_deref());
        true
    }

    fn end(&mut self, key: u64, seq: u64, duration_ms: u64, failure: Option<&str>) {
        let Some(call) = self.calls.get_mut(key).filter(|call| call.failed.is_none()) else {
            return;
        };
        call.failed = Some(failure.is_some());
        self.table.add_duration(call.tool, call.seq, duration_ms, &std::mem::take(&mut call.input));
        match (failure, self.edits.remove(key)) {
            (Some(text), _) => self.table.add_failure(call.tool, seq, text),
            (None, Some(edits)) => add_edits(&mut self.files, edits),
            (None, None) => {}
        }
    }

    /// Returns whether there were too many files to count exactly.
    pub fn report(mut self, summary: &mut Summary) -> bool {
        // An edit that got no answer may well have been made.
        self.edits.into_values().for_each(|edits| add_edits(&mut self.files, edits));
        let dropped = self.files.dropped;
        let files = self.files.ranked().into_iter();
        summary.files =
            files.map(|it| EditedFile { path: it.text, edits: it.count, seq: it.seq }).collect();
        if dropped > 0 {
            summary.omitted.insert("files".into(), dropped);
        }

        let Table { mut tools, mut slowest, .. } = self.table;
        self.guarded.add_unmatched(&mut tools, &mut slowest);
        tools.sort_by_key(|tool| (Reverse(tool.calls), tool.seq));
        slowest.sort_by_key(|call| Reverse(call.duration_ms));
        slowest.truncate(SLOWEST);
        if !tools.is_empty() {
            summary.tool_calls = Some(tools.iter().map(|tool| tool.calls).sum());
            summary.failed_tool_calls = Some(tools.iter().map(|tool| tool.failed).sum());
        }
        (summary.tools, summary.slowest) = (tools, slowest);
        dropped > 0
    }
}

/// `scope` tells apart the sessions of an agent whose ids start anew in each.
pub(super) fn call_key(scope: u64, id: &[u8]) -> u64 {
    key_of((scope, id))
}

fn add_edits(files: &mut Tally, (seq, paths): (u64, Vec<String>)) {
    for path in paths {
        files.add(key_of(&path), seq, || path);
    }
}
