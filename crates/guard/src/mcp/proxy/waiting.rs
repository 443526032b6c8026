//! The client's requests that the server has yet to answer. Whoever takes one out answers it, so
//! each is answered once.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use tailspool_mcp::message::{Era, Id, Message};

/// For a server that has sent junk and nothing else. A launcher such as `npx` prints a banner, and
/// then the server has yet to be fetched.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
/// For a request whose answer has ended a line of junk. A log's copy is followed by the real one.
const GARBLED_TIMEOUT: Duration = Duration::from_secs(5);
const REMEMBERED_FAILURES: usize = 1024;

pub(super) struct Request {
    pub id: Id,
    pub method: String,
    /// The name of the tool or prompt, or the URI of the resource.
    pub subject: String,
    pub era: Era,
    pub has_cursor: bool,
    pub started: Instant,
    /// When to give up, after junk.
    due: Option<Instant>,
    /// Its answer has ended a line of junk.
    is_garbled: bool,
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
            due: None,
            is_garbled: false,
        })
    }

    pub fn is_tool_call(&self) -> bool {
        self.method == "tools/call"
    }

    /// A subscription is answered only when it ends.
    pub fn expects_answer(&self) -> bool {
        self.method != "subscriptions/listen"
    }

    /// True if that sets a new time to give up. A request that asks for work may take any time.
    fn doubt(&mut self) -> bool {
        let timeout = match &*self.method {
            "initialize" | "server/discover" => HANDSHAKE_TIMEOUT,
            "ping" => PING_TIMEOUT,
            _ => return false,
        };
        let is_new = self.due.is_none();
        self.due.get_or_insert(Instant::now() + timeout);
        is_new
    }
}

#[derive(Default)]
pub(super) struct Waiting {
    pub requests: HashMap<Id, Request>,
    /// Those that we answered in the server's place.
    pub failed: VecDeque<Id>,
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

    /// The server has printed junk. Once it has spoken JSON-RPC, that is only its log. True if this
    /// sets a new time to give up.
    pub fn doubt(&mut self) -> bool {
        if self.said == Said::Message {
            return false;
        }
        self.said = Said::OnlyJunk;
        self.requests.values_mut().filter_map(|request| request.doubt().then_some(())).count() > 0
    }

    /// A line of junk has ended in an answer with this id. True if a request waits for that.
    pub fn garble(&mut self, id: &Id) -> bool {
        let Some(request) = self.requests.get_mut(id) else { return false };
        (request.due, request.is_garbled) = (Some(Instant::now() + GARBLED_TIMEOUT), true);
        true
    }

    /// The server has sent a message.
    pub fn reassure(&mut self) {
        if std::mem::replace(&mut self.said, Said::Message) == Said::OnlyJunk {
            let doubted = self.requests.values_mut().filter(|request| !request.is_garbled);
            doubted.for_each(|request| request.due = None);
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.requests.values().filter_map(|request| request.due).min()
    }

    pub fn take_overdue(&mut self, is_garbled: bool) -> Vec<Request> {
        let now = Instant::now();
        self.take_failed(|it| it.is_garbled == is_garbled && it.due.is_some_and(|due| due <= now))
    }
}
