//! The client's requests that the server has yet to answer. Whoever takes one out answers it, so
//! each is answered once.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use crate::mcp::message::{Era, Id, Message};

/// Junk may be a stray log line or all the answer that there will be. Only waiting tells.
const PATIENCE_AFTER_JUNK: Duration = Duration::from_secs(5);
/// A launcher such as `npm run` prints a banner, and then the server has yet to load.
const PATIENCE_AT_START: Duration = Duration::from_secs(20);
const REMEMBERED_FAILURES: usize = 1024;

pub(super) struct Request {
    pub id: Id,
    pub method: String,
    /// The name of the tool or prompt, or the URI of the resource.
    pub subject: String,
    pub era: Era,
    pub has_cursor: bool,
    pub started: Instant,
    progress_token: Option<Id>,
    /// When to give up, after junk.
    due: Option<Instant>,
}

impl Request {
    pub fn of(message: &Message<'_>) -> Option<Self> {
        let ((id, method), params) = (message.request()?, &message.params);
        let subject_key = if method == "resources/read" { "uri" } else { "name" };
        Some(Self {
            id: id.clone(),
            method: method.to_owned(),
            subject: params.string(subject_key).unwrap_or_default(),
            era: message.era(),
            has_cursor: params.string("cursor").is_some(),
            started: Instant::now(),
            progress_token: params.object("_meta").get("progressToken").and_then(Id::parse),
            due: None,
        })
    }

    pub fn is_tool_call(&self) -> bool {
        self.method == "tools/call"
    }

    /// A subscription is answered only when it ends.
    pub fn expects_answer(&self) -> bool {
        self.method != "subscriptions/listen"
    }
}

#[derive(Default)]
pub(super) struct Waiting {
    requests: HashMap<Id, Request>,
    /// Those that we answered in the server's place.
    failed: VecDeque<Id>,
    pub has_seen_request: bool,
}

impl Waiting {
    /// True for the first of all.
    pub fn add(&mut self, request: Request) -> bool {
        self.failed.retain(|id| *id != request.id);
        self.requests.insert(request.id.clone(), request);
        !std::mem::replace(&mut self.has_seen_request, true)
    }

    pub fn get(&self, id: &Id) -> Option<&Request> {
        self.requests.get(id)
    }

    pub fn expects_answers(&self) -> bool {
        self.requests.values().any(Request::expects_answer)
    }

    pub fn take(&mut self, id: &Id) -> Option<Request> {
        self.requests.remove(id).or_else(|| self.requests.remove(&id.unquoted()))
    }

    pub fn take_failed(&mut self, failed: impl Fn(&Request) -> bool) -> Vec<Request> {
        let taken = self.requests.extract_if(|_, request| failed(request));
        let mut taken: Vec<_> = taken.map(|(_, request)| request).collect();
        taken.sort_by_key(|request| request.started);
        self.failed.extend(taken.iter().map(|request| request.id.clone()));
        self.failed.drain(..self.failed.len().saturating_sub(REMEMBERED_FAILURES));
        taken
    }

    pub fn has_failed(&self, id: &Id) -> bool {
        self.failed.contains(id)
    }

    /// The server has printed junk. True if that sets a new time to give up.
    pub fn doubt(&mut self) -> bool {
        let doubted = self.requests.values_mut().filter(|r| r.expects_answer() && r.due.is_none());
        let set_due = |request: &mut Request| {
            let is_first = matches!(&*request.method, "initialize" | "server/discover");
            let patience = if is_first { PATIENCE_AT_START } else { PATIENCE_AFTER_JUNK };
            request.due = Some(Instant::now() + patience);
        };
        doubted.map(set_due).count() > 0
    }

    /// Takes in a notification or request of the server's, which may show that it is still at work.
    pub fn reassure(&mut self, message: &Message<'_>) {
        let token = message.params.get("progressToken").and_then(Id::parse);
        let asks_the_client = message.id.is_some() && !message.is("ping");
        for request in self.requests.values_mut() {
            if asks_the_client || token.is_some() && request.progress_token == token {
                request.due = None;
            }
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.requests.values().filter_map(|request| request.due).min()
    }

    pub fn take_overdue(&mut self) -> Vec<Request> {
        let now = Instant::now();
        self.take_failed(|request| request.due.is_some_and(|due| due <= now))
    }
}
