//! The tools, and those of them that are about one stream. Every answer fits the budget as serialized, comes within a
//! bounded time, and says how to go on.

mod across;
mod catalog;
mod excerpts;
mod fill;
mod page;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tailspool_analysis::DEFAULT_SUMMARY_BYTES;
use tailspool_common::{clip, to_the_second};
use tailspool_journal::StreamName;
use tailspool_mask::MARKER_OPENING;
use tailspool_parse::events::ToolCall;
use tailspool_parse::json::escaped_len;
use tailspool_parse::terminal::inert;
use tailspool_query::cursor::Tagged;
use tailspool_query::{Error, Filter, Item, Lookback, Pattern, Range, Reader, Status};
use tailspool_report::summary::to_text_within;
use tailspool_streams::{ReadOptions, Selection, Streams};

pub use self::catalog::Tool;
use self::catalog::{Arguments, MAX_CONTEXT_LINES};
use self::excerpts::Excerpts;
use self::fill::{Filled, Stop};
use self::page::{Ending, Page};
use super::message::{Era, Message};
use super::{KIND_LABEL, SERVER_LABEL};

/// Well within the minute after which clients give up on a call.
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_PATTERN_BYTES: usize = 4096;
const MAX_COMPILED_PATTERN_BYTES: usize = 10 << 20;
const BAD_CURSOR: &str = "That is not a cursor of this stream. Copy it whole from the last result, or omit it to \
     start again.";

/// What a model is told when its call cannot be answered.
type Refusal = String;

pub struct Tools {
    streams: Arc<dyn Streams>,
    budget: usize,
    /// In a proxy, the value of the label that a stream must have to be within reach.
    server: Option<String>,
    timeout: Duration,
}

impl Tools {
    pub fn new(streams: Arc<dyn Streams>, budget: usize, server: Option<String>) -> Self {
        Self { streams, budget, server, timeout: CALL_TIMEOUT }
    }

    fn offered(&self) -> &'static [Tool] {
        match self.server {
            Some(_) => &[Tool::Read, Tool::Search],
            None => &[
                Tool::List,
                Tool::Read,
                Tool::Search,
                Tool::Summary,
                Tool::Runs,
                Tool::Failures,
                Tool::Usage,
            ],
        }
    }

    pub fn definitions(&self) -> Vec<Value> {
        self.offered().iter().map(|tool| tool.definition(self.server.is_some())).collect()
    }

    pub fn named(&self, name: &str) -> Option<Tool> {
        self.offered().iter().copied().find(|tool| tool.name() == name)
    }

    /// Whether the stream that a call names is within reach.
    pub fn reaches(&self, request: &Message<'_>) -> bool {
        let name = request.params.object("arguments").string("stream");
        name.and_then(|name| name.parse().ok()).is_some_and(|name| self.status(&name).is_ok())
    }

    /// The `result` for a `tools/call`, of which `report` is told.
    pub fn answer(&self, tool: Tool, request: &Message<'_>, report: &dyn Fn(ToolCall)) -> String {
        let started = Instant::now();
        let result = self.call(tool, request);
        let (failed, result) = (result["isError"] == true, result.to_string());
        report(ToolCall {
            tool: tool.name().into(),
            duration: started.elapsed(),
            bytes: result.len() as u64,
            failed,
            ..ToolCall::default()
        });
        result
    }

    fn call(&self, tool: Tool, request: &Message<'_>) -> Value {
        let era = request.era();
        let arguments =
            Arguments::parse(tool, self.server.is_some(), request.params.get("arguments"));
        let answer = arguments.and_then(|arguments| match tool {
            Tool::List => self.list(&arguments, era),
            Tool::Read => self.read(&arguments, era),
            Tool::Search if self.server.is_none() && arguments.is_across_runs() => {
                self.search_runs(&arguments, era)
            }
            Tool::Search => self.search(&arguments, era),
            Tool::Summary => self.summary(&arguments, era),
            Tool::Runs => self.runs(&arguments, era),
            Tool::Failures => self.failures(&arguments, era),
            Tool::Usage => self.usage(&arguments, era),
        });
        answer.unwrap_or_else(|reason| page::refusal(era, self.budget, &reason))
    }

    fn list(&self, arguments: &Arguments, era: Era) -> Result<Value, Refusal> {
        let after = arguments.text("cursor")?.unwrap_or_default();
        let mut listed = self.streams.list(&[]).map_err(|error| self.explain(&error))?;
        listed.retain(|(name, _)| name.as_str() > after);
        let going_on = |last: &str, left: usize| Ending {
            note: format!(
                "[{left} more. To continue, call tailspool_list with cursor=\"{last}\".]"
            ),
            cursor: Some(last.to_owned()),
        };
        let longest = listed.iter().map(|(name, _)| name.as_str()).max_by_key(|name| name.len());
        let longest = going_on(longest.unwrap_or_default(), listed.len());
        let (mut page, mut last) = (Page::new(era, self.budget, &longest), after);
        for (index, (name, status)) in listed.iter().enumerate() {
            let row = match status.clone().map_or_else(|| self.streams.status(name), Ok) {
                Ok(status) => row(&status),
                Err(error) if error.is_not_found() => continue,
                Err(error) => format!("{name} unreadable: {error}\n"),
            };
            if !page.add_or_start_with(&row) {
                return Ok(page.finish(&going_on(last, listed.len() - index)));
            }
            last = name.as_str();
        }
        let note =
            if last.is_empty() { "[Nothing is recorded yet.]" } else { "[End of the list.]" };
        Ok(page.finish(&Ending { note: note.into(), cursor: None }))
    }

    fn read(&self, arguments: &Arguments, era: Era) -> Result<Value, Refusal> {
        let (from, tail) = (arguments.count("from")?, arguments.count("tail")?);
        // A model that must fill in every argument writes 0 for those that it has no use for.
        let tail = tail.filter(|&lines| lines > 0 || from.is_none());
        self.page(arguments, era, &Range { from, tail, ..Range::default() }, &Filter::default())
    }

    fn search(&self, arguments: &Arguments, era: Era) -> Result<Value, Refusal> {
        let pattern = compile(arguments.required("pattern")?)?;
        let context = arguments.count("context")?.unwrap_or(0).min(MAX_CONTEXT_LINES) as usize;
        let filter = Filter { pattern: Some(pattern), context, ..Filter::default() };
        self.page(arguments, era, &Range::default(), &filter)
    }

    fn summary(&self, arguments: &Arguments, era: Era) -> Result<Value, Refusal> {
        let name = self.stream_name(arguments)?;
        let at = arguments.count("at")?.filter(|&seq| seq > 0);
        let summary = self.streams.summary(&name, at, Some(Instant::now() + self.timeout));
        let summary = summary.map_err(|error| self.explain(&error))?;
        let note = "[To read from #N, call tailspool_read with from=N.]".into();
        let ending = Ending { note, cursor: None };
        let mut page = Page::new(era, self.budget, &ending);
        let budget = page.room.min(DEFAULT_SUMMARY_BYTES);
        page.add_or_start_with(&to_text_within(&summary, budget, escaped_len));
        Ok(page.finish(&ending))
    }

    fn page(
        &self,
        arguments: &Arguments,
        era: Era,
        range: &Range,
        filter: &Filter,
    ) -> Result<Value, Refusal> {
        let deadline = Instant::now() + self.timeout;
        let explain = |error| self.explain(&error);
        let name = self.stream_name(arguments)?;
        let (last_seq, labels) = match self.status(&name) {
            Ok(Status { last_seq, labels, .. }) => (last_seq, labels),
            // A cursor may be owed a gap.
            Err(Error::Removed { .. }) if self.server.is_none() => Default::default(),
            Err(error) => return Err(explain(error)),
        };
        let is_raw = arguments.flag("raw")?;
        // A tool's result is wanted exactly, even if it holds an agent's JSON.
        let is_kept = labels.contains_key(KIND_LABEL);
        let open = &|range: &Range, filter: &Filter| {
            self.open(Selection { name: &name, cursor: None, range, filter }, deadline)
        };
        let lookback = Some(Lookback { open, filter })
            .filter(|_| !is_raw && !is_kept && self.server.is_none() && filter.pattern.is_none());

        let cursors = Tagged::new(&name);
        let cursor = arguments.text("cursor")?.map(|text| cursors.decode(text).ok_or(BAD_CURSOR));
        let range = &match lookback.filter(|_| cursor.is_none()) {
            Some(lookback) => lookback.widen(range.clone()),
            None => range.clone(),
        };
        let selection = Selection { name: &name, cursor: cursor.transpose()?, range, filter };
        let mut reader = self.open(selection, deadline).map_err(explain)?;

        let pattern = filter.pattern.clone();
        let mut state = ReadProgress {
            tool: if pattern.is_some() { Tool::Search } else { Tool::Read },
            last_seq,
            is_raw,
            live: reader.is_live(),
            cursor: cursors.encode(&reader.cursor()),
        };
        let mut page = Page::new(era, self.budget, &state.longest_ending(lookback.is_some()));
        let filled = match pattern {
            Some(pattern) => {
                let text_of = &|seq| self.text_of(&name, seq);
                let excerpts = Excerpts::new(pattern, text_of);
                fill::with_matches(&mut page, &mut *reader, excerpts, deadline)
            }
            None => fill::with_text(&mut page, &mut *reader, lookback, deadline),
        };
        let filled = filled.map_err(explain)?;
        state.cursor = cursors.encode(&reader.cursor());
        let ending = state.ending(&filled, page.text.contains(MARKER_OPENING));
        Ok(page.finish(&ending))
    }

    fn text_of(&self, name: &StreamName, seq: u64) -> Option<Vec<u8>> {
        let range = &Range { from: Some(seq), ..Range::default() };
        let selection = Selection { name, cursor: None, range, filter: &Filter::default() };
        let mut reader = self.open(selection, Instant::now() + self.timeout).ok()?;
        match reader.peek().ok()?? {
            Item::Record(entry) if entry.seq == seq => Some(entry.record.text.to_vec()),
            _ => None,
        }
    }

    fn open(&self, selection: Selection<'_>, deadline: Instant) -> Result<Box<dyn Reader>, Error> {
        self.streams.open(selection, ReadOptions { deadline: Some(deadline), ..Default::default() })
    }

    fn stream_name(&self, arguments: &Arguments) -> Result<StreamName, Refusal> {
        arguments.required("stream")?.parse().map_err(|_| self.no_such_stream())
    }

    /// A stream out of reach looks like one that does not exist.
    fn status(&self, name: &StreamName) -> Result<Status, Error> {
        let status = self.streams.status(name)?;
        if self.server.is_some() && status.labels.get(SERVER_LABEL) != self.server.as_ref() {
            return Err(tailspool_journal::Error::NotFound(name.clone()).into());
        }
        Ok(status)
    }

    fn explain(&self, error: &Error) -> Refusal {
        match error {
            Error::Removed { message, .. } if self.server.is_none() => format!("{message}."),
            _ if error.is_not_found() => self.no_such_stream(),
            Error::BadCursor(_) => BAD_CURSOR.into(),
            Error::BadParameter(_) | Error::BadPattern { .. } => format!("{error}."),
            _ => format!("The store cannot be read: {error}"),
        }
    }

    fn no_such_stream(&self) -> Refusal {
        match self.server {
            None => "There is no stream of that name; tailspool_list lists the streams.".into(),
            Some(_) => {
                "No result of this server is stored under that name. Use the name given in the \
                 shortened result, with the tools of the server that returned it; if retention \
                 has removed it, repeat the original call."
                    .into()
            }
        }
    }
}

fn compile(pattern: &str) -> Result<Pattern, Refusal> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!(
            "`pattern` may be at most {MAX_PATTERN_BYTES} bytes; search for a part of it."
        ));
    }
    Pattern::within(pattern, false, MAX_COMPILED_PATTERN_BYTES).map_err(|error| error.to_string())
}

/// Where reading stands, for the note that ends a page.
struct ReadProgress {
    tool: Tool,
    last_seq: u64,
    is_raw: bool,
    live: bool,
    cursor: String,
}

impl ReadProgress {
    fn ending(&self, filled: &Filled, masked: bool) -> Ending {
        let Self { tool, last_seq, is_raw, live, cursor } = self;
        let shown = match (tool, filled.records) {
            (Tool::Search, Some(_)) => String::new(),
            (Tool::Search, None) => "No match. ".into(),
            (_, Some((first, last))) => {
                format!("Records {first}-{last} of {}. ", last.max(*last_seq))
            }
            (_, None) => format!("No records; the last is {last_seq}. "),
        };
        let masks =
            if masked { "Secrets are masked: never write a [redacted:…] back. " } else { "" };
        let whole = if filled.has_conversation { "For all of #N: from=N, raw=true. " } else { "" };
        let raw = if *is_raw { "raw=true and " } else { "" };
        let again = format!("call {} again with {raw}cursor=\"{cursor}\".", tool.name());
        let next = match filled.stop {
            Stop::PageFull => format!("For more, {again}"),
            Stop::OutOfTime => format!("The search timed out; to continue, {again}"),
            Stop::End if *live => format!("The stream is still being written; later, {again}"),
            Stop::End => "End of the stream.".into(),
        };
        let cursor = (filled.stop != Stop::End || *live).then(|| cursor.clone());
        Ending { note: format!("[{shown}{whole}{masks}{next}]"), cursor }
    }

    fn longest_ending(&self, has_conversation: bool) -> Ending {
        let live = Self { live: true, cursor: self.cursor.clone(), ..*self };
        let records = (self.tool == Tool::Read).then_some((u64::MAX, u64::MAX));
        live.ending(&Filled { stop: Stop::End, records, has_conversation }, true)
    }
}

fn row(status: &Status) -> String {
    let Status { name, state, first_seq, last_seq, updated, .. } = status;
    let exit = status.exit_code.map(|code| format!(" exit={code}")).unwrap_or_default();
    let outcome = status.outcome.as_ref().map(|it| format!(" outcome={it}")).unwrap_or_default();
    let records =
        if first_seq > last_seq { "none".into() } else { format!("{first_seq}-{last_seq}") };
    let updated = to_the_second(updated);
    let labels: String =
        status.labels.iter().map(|(key, value)| format!(" {key}={value}")).collect();
    let labels = inert(&clip(&labels, 400));
    format!("{name} {state}{exit} records={records} updated={updated}{outcome}{labels}\n")
}

#[cfg(test)]
mod tests;
