//! A guarded server on streamable HTTP. We do for the client all that the transport asks of one:
//! the session, the `Mcp-*` headers, the standing event stream and taking up a broken one.
//!
//! Each request has a thread and a connection of its own, so that none waits for another.

mod endpoint;
mod events;
mod listening;
mod mirrored;
mod response;
mod routing;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tailspool_mcp::message::{Frame, Id, Message};
use tailspool_mcp::workers::Threads;
use ureq::http::Response;
use ureq::{Agent, Body};

pub use self::endpoint::Endpoint;
use self::endpoint::Exchange;
use self::routing::{Routing, VERSION_HEADER};
use super::proxy::{Relay, Upstream};
use super::spawn;

const SESSION_HEADER: &str = "mcp-session-id";
/// For the messages that later ones must not overtake: `initialize`, notifications and responses.
const IN_ORDER_TIMEOUT: Duration = Duration::from_secs(60);
/// For the standing event stream to open. Some servers send its headers only with its first event.
const LISTEN_TIMEOUT: Duration = Duration::from_secs(1);
const CLOSE_SESSION_TIMEOUT: Duration = Duration::from_secs(2);
/// For a server to close an event stream that has served its purpose.
const LINGER: Duration = Duration::from_secs(2);

type Headers = Vec<(String, String)>;

pub(super) struct HttpServer(Arc<Shared>);

struct Shared {
    endpoint: Endpoint,
    relay: Arc<Relay>,
    session: Mutex<Session>,
    routing: Mutex<Routing>,
    /// Those whose responses are still being read.
    open: Mutex<Vec<Arc<Post>>>,
    threads: Threads,
    ended: AtomicBool,
}

/// What `initialize` settled.
#[derive(Default)]
struct Session {
    id: Option<String>,
    version: Option<String>,
}

/// One POST.
struct Post {
    body: Vec<u8>,
    headers: Headers,
    /// The requests in it.
    ids: Vec<Id>,
    method: String,
    is_stateless: bool,
    sent: Instant,
    agent: Agent,
}

impl HttpServer {
    pub fn new(endpoint: Endpoint, relay: Arc<Relay>) -> Self {
        let (session, routing, open, threads, ended) = Default::default();
        Self(Arc::new(Shared { endpoint, relay, session, routing, open, threads, ended }))
    }
}

impl Upstream for HttpServer {
    fn send(&self, line: &[u8], frame: &Frame<'_>) {
        let (shared, Some(first)) = (&self.0, frame.messages.first()) else { return };
        // The stateless revision cancels by hanging up; the others say so and may hang up too.
        let cancelled = first.cancels();
        let was_stateless = shared.hang_up(|post| match &cancelled {
            Some(id) => post.is_stateless && post.ids.contains(id),
            None => post.sent.elapsed() > LINGER && !shared.is_awaited(post),
        });
        if cancelled.is_some() && (was_stateless || shared.session.lock().version.is_none()) {
            return;
        }

        if first.is("initialize") {
            *shared.session.lock() = Session::default();
        }
        let routed = shared.routing.lock().headers(first);
        let requests = frame.messages.iter().filter_map(Message::request);
        let post = Arc::new(Post {
            body: line.trim_ascii_end().to_vec(),
            is_stateless: routed.is_some(),
            headers: routed.unwrap_or_else(|| shared.session_headers()),
            ids: requests.map(|(id, _)| id.clone()).collect(),
            method: first.method.clone().unwrap_or_default(),
            sent: Instant::now(),
            agent: shared.endpoint.borrow_agent(),
        });
        shared.open.lock().push(post.clone());
        let (answered, awaiting) = mpsc::channel();
        let spawned = shared.threads.run({
            let (shared, post) = (shared.clone(), post.clone());
            move || shared.carry_out(&post, answered)
        });
        if let Err(error) = spawned {
            shared.fail(&post, &format!("cannot start a thread for the request: {error}"));
        } else if post.ids.is_empty() || post.method == "initialize" {
            let _ = awaiting.recv_timeout(IN_ORDER_TIMEOUT);
            shared.fail(&post, &format!("no response from {}", shared.endpoint.origin));
        }
        if first.is("notifications/initialized") {
            let (shared, (opening, opened)) = (shared.clone(), mpsc::channel());
            let _ = spawn("listen", move || shared.listen(opening));
            // A server drops its own messages while nobody listens, so no request should come first.
            let _ = opened.recv_timeout(LISTEN_TIMEOUT);
        }
    }

    fn end(&self, _: bool) {
        let shared = &self.0;
        if !shared.ended.swap(true, Relaxed) && shared.session.lock().id.is_some() {
            let (headers, timeout) = (&shared.session_headers(), Some(CLOSE_SESSION_TIMEOUT));
            let goodbye = Exchange { method: "DELETE", headers, body: None, timeout };
            let _ = shared.endpoint.run(&shared.endpoint.borrow_agent(), goodbye);
        }
        shared.relay.server_ended("the connection is closed".into());
    }
}

impl Shared {
    /// Takes a message of the server's. False if it is junk.
    fn pass_on(&self, mut message: Vec<u8>) -> bool {
        // In valid JSON a line break is only ever white space.
        message.truncate(message.trim_ascii_end().len());
        let mut from = 0;
        while let Some(found) = memchr::memchr2(b'\n', b'\r', &message[from..]) {
            from += found;
            message[from] = b' ';
        }
        message.push(b'\n');
        self.relay.take_from_server(message)
    }

    fn session_headers(&self) -> Headers {
        let Session { id, version } = &*self.session.lock();
        let headers = [(SESSION_HEADER, id), (VERSION_HEADER, version)].into_iter();
        headers.filter_map(|(name, value)| Some((name.to_owned(), value.clone()?))).collect()
    }

    /// True if any was chosen.
    fn hang_up(&self, chosen: impl Fn(&Post) -> bool) -> bool {
        let mut open = self.open.lock();
        open.extract_if(.., |post| chosen(post)).map(|post| post.agent.clone().shutdown()).count()
            > 0
    }

    fn is_awaited(&self, post: &Post) -> bool {
        post.ids.iter().any(|id| self.relay.is_waiting_for(id, post.sent))
    }

    fn fail(&self, post: &Post, reason: &str) {
        post.ids.iter().for_each(|id| self.relay.fail(id, post.sent, reason));
    }
}

fn is_event_stream(response: &Response<Body>) -> bool {
    let kind = response.body().mime_type().unwrap_or_default();
    response.status().is_success() && kind.trim().eq_ignore_ascii_case("text/event-stream")
}
