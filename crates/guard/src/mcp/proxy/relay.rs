//! Carries messages between the client and the server.
//!
//! What we have no reason to change passes as the bytes that came. The client is given nothing but
//! JSON-RPC, and one answer to each request: the server's, or an error that says why there is none.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::Sender;
use std::time::Instant;

use parking_lot::{Mutex, RwLock};
use serde_json::json;
use tailspool_common::clip;
use tailspool_journal::StreamName;
use tailspool_mcp::lines::{InputLine, Outbox, TOO_LONG};
use tailspool_mcp::message::{
    Frame, INTERNAL_ERROR, Id, METHOD_NOT_FOUND, Message, failure, intended_for, not_a_message,
    success, text_of, too_long,
};
use tailspool_mcp::workers::Workers;
use tailspool_mcp::{Tool, Tools};
use tailspool_parse::json::Object;
use tailspool_parse::terminal::inert;

use super::content::Shape;
use super::cut::{Budgets, Cut, Cutter};
use super::waiting::{Request, Waiting};
use super::{News, Upstream, listing};
use crate::{Guard, ToolCall};

/// Junk past this many lines is dropped without a word.
const NOTICED_JUNK_LINES: u64 = 10;

pub(in crate::mcp) struct Relay {
    pub guard: Guard,
    pub(super) budgets: Budgets,
    /// The value of the label that marks this server's streams.
    pub(super) server: String,
    pub(super) tools: Tools,
    pub(super) client: Outbox,
    pub(super) news: Sender<News>,
    pub(super) waiting: Mutex<Waiting>,
    /// Shared from taking a request out of `waiting` until the client has its answer.
    pub(super) answering: RwLock<()>,
    pub(super) server_has_our_tools: AtomicBool,
    pub(super) junk_lines: AtomicU64,
}

impl Relay {
    pub(super) fn take_from_client(
        self: &Arc<Self>,
        line: InputLine<'_>,
        upstream: &dyn Upstream,
        workers: &Workers,
    ) {
        let line = match line {
            InputLine::Whole(line) => line,
            InputLine::TooLong(start) => return self.deliver(too_long(start)),
        };
        let text = text_of(line);
        let Some(frame) = Frame::parse(&text) else {
            return self.deliver(not_a_message(&text) + "\n");
        };
        let mut theirs = Vec::new();
        for message in &frame.messages {
            if let Some(tool) = self.our_tool(message) {
                let (relay, json) = (self.clone(), frame.line_of(&[message.json]));
                workers.run(move || relay.answer(tool, &json.unwrap_or_default()));
                continue;
            }
            theirs.push(message.json);
            if Request::of(message).is_some_and(|request| self.waiting.lock().add(request)) {
                self.tell(News::Look);
            }
            let cancelled = message.cancels().and_then(|id| self.waiting.lock().take(&id));
            cancelled.inspect(|request| self.report(request, 0, true, None));
        }
        if theirs.len() == frame.messages.len() {
            upstream.send(line, &frame);
        } else if let Some(line) = frame.line_of(&theirs) {
            Frame::parse(&line).inspect(|frame| upstream.send(line.as_bytes(), frame));
        }
    }

    fn our_tool(&self, message: &Message<'_>) -> Option<Tool> {
        message.request().filter(|(_, method)| *method == "tools/call")?;
        let tool = self.tools.named(&message.params.string("name")?)?;
        (!self.server_has_our_tools.load(Relaxed) || self.tools.reaches(message)).then_some(tool)
    }

    fn answer(&self, tool: Tool, line: &str) {
        let Some(frame) = Frame::parse(line) else { return };
        for message in &frame.messages {
            let Some((id, _)) = message.request() else { continue };
            let result = self.tools.answer(tool, message, &|call| self.guard.report(call));
            frame.line_of(&[success(id, result)]).inspect(|line| self.deliver(line));
        }
    }

    /// Takes one line, with its newline. False if it is junk.
    pub fn take_from_server(&self, line: impl AsRef<[u8]>) -> bool {
        let _answering = self.answering.read_recursive();
        let text = text_of(line.as_ref());
        let Some(frame) = Frame::parse(&text) else {
            self.take_junk(&text);
            return false;
        };
        let relayed: Vec<_> = frame.messages.iter().filter_map(|one| self.relayed(one)).collect();
        let untouched = relayed.iter().filter(|json| matches!(json, Cow::Borrowed(_))).count();
        if untouched == frame.messages.len() {
            self.deliver(&line);
        } else if let Some(replacement) = frame.line_of(&relayed) {
            // The client's next call may bring another huge line, on another thread.
            drop(line);
            self.deliver(replacement);
        }
        true
    }

    /// What the client gets for a message of the server's.
    fn relayed<'a>(&self, message: &Message<'a>) -> Option<Cow<'a, str>> {
        let replacing = |key, json: Option<String>| match json {
            Some(json) => Cow::Owned(message.members.clone().with(key, json).to_string()),
            None => Cow::Borrowed(message.json),
        };
        self.waiting.lock().reassure();
        if let Some(method) = &message.method {
            let task =
                message.members.get("params").filter(|_| method.starts_with("notifications/tasks"));
            let cut = task.and_then(|task| self.cutter("task", "").task(task));
            return Some(replacing("params", cut.map(|cut| cut.json)));
        }

        let request = message.id.as_ref().and_then(|id| self.waiting.lock().take(id));
        let Some(request) = request else {
            // Nobody waits for it, as after a cancellation, so it is not worth keeping.
            let is_second =
                message.id.as_ref().is_some_and(|id| self.waiting.lock().failed.contains(id));
            let passes = !is_second && message.json.len() <= self.budgets.text;
            return passes.then_some(Cow::Borrowed(message.json));
        };
        let error = message.members.get("error").filter(|error| *error != "null");
        let result = message.members.get("result").unwrap_or("null");
        let replacement = match (request.method.as_str(), error) {
            ("initialize" | "server/discover", None) => listing::offering_tools(result),
            ("tools/list", None) => {
                let listing = listing::with_our_tools(result, &self.tools, !request.has_cursor);
                let (json, had_ours) = listing.unzip();
                self.server_has_our_tools.fetch_or(had_ours == Some(true), Relaxed);
                json
            }
            ("tools/list", Some(_)) if lacks_method(message) => {
                let ours = request.era.cacheable(json!({"tools": self.tools.definitions()}));
                return Some(success(&request.id, ours).into());
            }
            _ => self.bounded(&request, result, error),
        };
        Some(replacing(if error.is_some() { "error" } else { "result" }, replacement))
    }

    /// What replaces the result or the error, if it is too large.
    fn bounded(&self, request: &Request, result: &str, error: Option<&str>) -> Option<String> {
        let (method, subject) = (request.method.as_str(), request.subject.as_str());
        let cutter = self.cutter(if request.is_tool_call() { subject } else { method }, subject);
        let cut = match (method, error) {
            (_, Some(error)) => cutter.error(error),
            ("tools/call" | "tasks/result", _) => cutter.result(Shape::Tool, result),
            ("tasks/get", _) => cutter.task(result),
            ("prompts/get", _) => cutter.result(Shape::Prompt, result),
            // An app's page goes to the user's screen, not to the model.
            ("resources/read", _) if !subject.starts_with("ui://") => {
                cutter.result(Shape::Resource, result)
            }
            _ => None,
        };
        let (json, kept) = cut.map(|Cut { json, stream }| (json, stream)).unzip();
        if self.guard.is_inside_run() {
            let shown = Object::parse(json.as_deref().unwrap_or(result)).unwrap_or_default();
            let failed = error.is_some() || shown.get("isError") == Some("true");
            // The call is made again with the answers, and counts then.
            if shown.string("resultType").as_deref() != Some("input_required") {
                self.report(request, error.unwrap_or(result).len(), failed, kept.flatten());
            }
        }
        json
    }

    fn cutter<'a>(&'a self, name: &'a str, uri: &'a str) -> Cutter<'a> {
        Cutter { guard: &self.guard, budgets: self.budgets, server: &self.server, name, uri }
    }

    /// Tells the enclosing run of a tool call, and of anything else that was cut.
    fn report(&self, request: &Request, bytes: usize, failed: bool, kept: Option<StreamName>) {
        if request.is_tool_call() || kept.is_some() {
            let tool = if request.is_tool_call() { &request.subject } else { &request.method };
            let (tool, duration, bytes) = (tool.clone(), request.started.elapsed(), bytes as u64);
            self.guard.report(ToolCall { tool, id: None, duration, bytes, failed, kept });
        }
    }

    fn take_junk(&self, line: &str) {
        if self.junk_lines.fetch_add(1, Relaxed) < NOTICED_JUNK_LINES {
            self.guard.notice(&format!(
                "the server sent something that is not JSON-RPC: {}",
                self.quoted(line)
            ));
        }
        // A logger's record may have an `id` and an `error` too.
        if let Some(id) = intended_for(line.as_bytes()).filter(|_| line.contains("\"jsonrpc\"")) {
            self.fail(&id, Instant::now(), "the server's response is not valid JSON-RPC");
        } else if answer_at_end(line).is_some_and(|id| self.waiting.lock().garble(&id)) {
            self.tell(News::Look);
        } else {
            self.doubt();
        }
    }

    /// Junk has come, or has begun to.
    pub fn doubt(&self) {
        if self.waiting.lock().doubt() {
            self.tell(News::Look);
        }
    }

    /// Takes the start of a message that is over the limit. Most servers put the id last, and then
    /// it may be meant for any request.
    pub fn take_too_long(&self, start: &[u8]) {
        let reason = sent_too_long();
        self.guard.notice(&reason);
        match intended_for(start) {
            Some(id) => self.fail(&id, Instant::now(), &reason),
            None => self.refuse(|waiting| waiting.take_failed(Request::expects_answer), &reason),
        }
    }

    /// Answers a request with an error, unless it has been answered. One that came after `sent` is
    /// another with the same id.
    pub fn fail(&self, id: &Id, sent: Instant, reason: &str) {
        let is_meant = |request: &Request| request.id == *id && request.started <= sent;
        self.refuse(|waiting| waiting.take_failed(is_meant), reason);
    }

    pub(super) fn fail_all(&self, reason: &str) {
        self.refuse(|waiting| waiting.take_failed(|_| true), reason);
    }

    pub(super) fn fail_overdue(&self) {
        let reason = "the server's output is not JSON-RPC; check that it is an MCP server, and \
             whether it needs a flag to use stdio";
        self.refuse(|waiting| waiting.take_overdue(false), reason);
        let reason = "the server printed its response on the same line as other text, which is not \
             JSON-RPC; it must log to stderr. The call may have taken effect";
        self.refuse(|waiting| waiting.take_overdue(true), reason);
    }

    fn refuse(&self, take: impl FnOnce(&mut Waiting) -> Vec<Request>, reason: &str) {
        let _answering = self.answering.read_recursive();
        let requests = take(&mut self.waiting.lock());
        for request in requests {
            self.report(&request, 0, true, None);
            let message = format!("tailspool: {reason}");
            self.deliver(failure(Some(&request.id), INTERNAL_ERROR, &message) + "\n");
        }
    }

    pub fn is_waiting_for(&self, id: &Id, sent: Instant) -> bool {
        self.waiting.lock().requests.get(id).is_some_and(|request| request.started <= sent)
    }

    /// The server will send nothing more, and all that it sent has been taken.
    pub fn server_ended(&self, reason: String) {
        self.tell(News::ServerEnded(reason));
    }

    /// The start of the server's own words, fit for a message of ours.
    pub fn quoted(&self, text: &str) -> String {
        // Masked with room to spare, so that the cut leaves no part of a secret.
        inert(&clip(&self.guard.rules().mask_str(&clip(text.trim(), 8192)), 200))
    }

    fn deliver(&self, line: impl AsRef<[u8]>) {
        if self.client.send(line).is_err() {
            self.tell(News::Stop);
        }
    }

    pub(super) fn tell(&self, news: News) {
        let _ = self.news.send(news);
    }
}

pub(in crate::mcp) fn sent_too_long() -> String {
    format!("the server sent {TOO_LONG}; ask for less at a time")
}

/// The id of an answer that follows other text, as when the server's log has not ended its line.
/// It is not passed on, since a log may also quote the answer of another server.
fn answer_at_end(line: &str) -> Option<Id> {
    const MAX_TRIES: usize = 8;
    let mut starts = line.match_indices('{').take(MAX_TRIES);
    let message = starts.find_map(|(start, _)| Frame::parse(&line[start..]))?.messages.pop()?;
    message.id.filter(|_| message.method.is_none())
}

fn lacks_method(response: &Message<'_>) -> bool {
    let code = response.members.object("error").get("code");
    code.is_some_and(|code| code.parse() == Ok(METHOD_NOT_FOUND))
}
