//! The client's requests that the server has yet to answer. Whoever takes one out answers it, so
//! each is answered once.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use tailspool_mcp::message::{Era, Id, Message};

use super::Channel;

/// Junk may be a stray log line or all the answer that there will be. Only waiting tells.
const TIMEOUT_AFTER_JUNK: Duration = Duration::from_secs(5);
/// A launcher such as `npm run` prints a banner, and then the server has yet to load.
const TIMEOUT_AT_START: Duration = Duration::from_secs(20);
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

    /// True if that sets a new time to give up.
    fn doubt(&mut self) -> bool {
        let is_new = self.expects_answer() && self.due.is_none();
        if is_new {
            let is_first = matches!(&*self.method, "initialize" | "server/discover");
            let timeout = if is_first { TIMEOUT_AT_START } else { TIMEOUT_AFTER_JUNK };
            self.due = Some(Instant::now() + timeout);
        }
        is_new
    }
}

#[derive(Default)]
pub(super) struct Waiting {
    pub requests: HashMap<Id, Request>,
    /// Those that we answered in the server's place.
    pub failed: VecDeque<Id>,
    /// The server's own requests that the client has yet to answer, as when it asks its user.
    questions: HashSet<Id>,
    said: Said,
    pub has_seen_request: bool,
}

/// What the server has sent so far.
#[derive(Default, PartialEq)]
enum Said {
    #[default]
    Nothing,
    /// It may be no MCP server at all.
    OnlyJunk,
    Message,
}

impl Waiting {
    /// True for the first of all, and for one that has a time to give up.
    pub fn add(&mut self, mut request: Request) -> bool {
        let is_doubted = self.said == Said::OnlyJunk && request.doubt();
        self.failed.retain(|id| *id != request.id);
        self.requests.insert(request.id.clone(), request);
        !std::mem::replace(&mut self.has_seen_request, true) || is_doubted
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

    /// The server has printed junk, which may have been all the answer to the channel's requests. On
    /// stdio those are all, also any yet to come. True if that sets a new time to give up.
    pub fn doubt(&mut self, on: Channel<'_>) -> bool {
        if matches!(on, Channel::Stdout) && self.said == Said::Nothing {
            self.said = Said::OnlyJunk;
        }
        let doubted = self.requests.values_mut().filter(|request| match on {
            Channel::Stdout => true,
            Channel::Response(ids) => ids.contains(&request.id),
        });
        self.questions.is_empty() && doubted.filter_map(|r| r.doubt().then_some(())).count() > 0
    }

    /// The client has answered one of the server's requests.
    pub fn settle(&mut self, question: &Id) {
        self.questions.remove(question);
    }

    /// Takes in any message of the server's, which may show that it is still at work.
    pub fn reassure(&mut self, message: &Message<'_>) {
        // It has got past its banner.
        let has_started = std::mem::replace(&mut self.said, Said::Message) == Said::OnlyJunk;
        let token = message.params.get("progressToken").and_then(Id::parse);
        let question = message.request().filter(|(_, method)| *method != "ping");
        self.questions.extend(question.map(|(id, _)| id.clone()));
        message.cancels().inspect(|id| self.settle(id));
        let is_for_all = has_started || question.is_some();
        if !is_for_all && token.is_none() {
            return;
        }
        for request in self.requests.values_mut() {
            if is_for_all || request.progress_token == token {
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
