//! The guarding proxy, from its start to its end.
//!
//! One thread reads the client and the server's transport has its own; both hand their lines to the
//! [`Relay`]. The calling thread only waits: for a request to be overdue, or for either side to end.

mod content;
mod cut;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod listing;
mod relay;
mod waiting;

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use tailspool_journal::MemoryStore;
use tailspool_mcp::lines::{Outbox, read_lines};
use tailspool_mcp::message::Frame;
use tailspool_mcp::workers::Workers;
use tailspool_mcp::{Tools, short_hash};
use tailspool_streams::LocalStreams;

pub use self::cut::Budgets;
pub(super) use self::relay::{Relay, sent_too_long};
use super::child::ChildServer;
use super::http::{Endpoint, HttpServer};
use super::spawn;
use crate::Guard;

/// For the answers that are still owed when the client's input ends.
const LAST_ANSWERS_TIMEOUT: Duration = Duration::from_secs(30);
const CHECK_LAST_ANSWERS: Duration = Duration::from_millis(10);
/// A server that fails at once may be gone before the client has asked what it would be told.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer than any transport takes to end its server.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Server {
    Command(Vec<OsString>),
    Url(Box<Endpoint>),
}

pub struct Proxy {
    pub server: Server,
    /// Proxies of one name reach each other's results. By default it stands for the URL, or for the
    /// command and the directory that it runs in.
    pub name: Option<String>,
    pub guard: Guard,
    pub budgets: Budgets,
    pub input: Box<dyn Read + Send>,
    pub output: Box<dyn Write + Send>,
    /// Becomes readable when we are asked to stop.
    pub stop: OwnedFd,
}

#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error("cannot start the server {program:?}: {cause}; give its full path, or check PATH")]
    Start { program: OsString, cause: io::Error },
    /// While the client still wanted it.
    #[error("{0}")]
    ServerEnded(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The guarded server. It hands what it receives to the [`Relay`].
pub(super) trait Upstream: Send + Sync {
    /// `line` has its newline, and holds `frame`.
    fn send(&self, line: &[u8], frame: &Frame<'_>);

    /// The client has no more to say.
    fn close_input(&self) {}

    /// Leads to [`Relay::server_ended`] within seconds. With `hurry` the server gets no time to end
    /// by itself.
    fn end(&self, hurry: bool);
}

enum News {
    /// Something has changed in what is waited for.
    Look,
    InputEnded,
    /// By a signal, or by the client no longer reading.
    Stop,
    ServerEnded(String),
}

/// Returns once the client or the server has ended, and the server's processes are gone.
pub fn proxy(proxy: Proxy) -> Result<(), ProxyError> {
    let Proxy { server, name, guard, budgets, input, output, stop } = proxy;
    let store = guard.setup.store.clone().unwrap_or_else(|| Arc::new(MemoryStore::new(0)));
    let streams = Arc::new(LocalStreams::new(store));
    let identity = identity(&server, name.as_deref());
    let (sender, news) = mpsc::channel();
    let relay = Arc::new(Relay {
        guard,
        budgets,
        tools: Tools::new(streams, budgets.text, Some(identity.clone())),
        server: identity,
        client: Outbox::new(output),
        news: sender,
        waiting: Default::default(),
        answering: Default::default(),
        server_has_our_tools: Default::default(),
        junk_lines: Default::default(),
    });
    let upstream: Arc<dyn Upstream> = match server {
        Server::Command(command) => Arc::new(ChildServer::start(&command, relay.clone())?),
        Server::Url(endpoint) => Arc::new(HttpServer::new(*endpoint, relay.clone())),
    };

    let workers = Workers::start()?;
    spawn("client", {
        let (relay, upstream) = (relay.clone(), upstream.clone());
        move || {
            read_lines(input, |line| relay.take_from_client(line, &*upstream, &workers));
            workers.finish();
            relay.tell(News::InputEnded);
        }
    })?;
    spawn("stop", {
        let relay = relay.clone();
        move || {
            if std::fs::File::from(stop).read_exact(&mut [0]).is_ok() {
                relay.tell(News::Stop);
            }
        }
    })?;

    let outcome = watch(&relay, &*upstream, &news);
    relay.guard.finish();
    outcome
}

fn watch(relay: &Relay, upstream: &dyn Upstream, news: &Receiver<News>) -> Result<(), ProxyError> {
    let mut input_ended: Option<Instant> = None;
    let hurry = loop {
        let check = input_ended.map(|_| Instant::now() + CHECK_LAST_ANSWERS);
        let due = check.or(relay.waiting.lock().next_due());
        match next(news, due) {
            Some(News::ServerEnded(reason)) => {
                let owed_answers = relay.waiting.lock().expects_answers();
                if input_ended.is_none() && !relay.waiting.lock().has_seen_request {
                    next(news, Some(Instant::now() + FIRST_REQUEST_TIMEOUT));
                }
                relay.fail_all(&reason);
                finish_answering(relay);
                let was_wanted = input_ended.is_none() || owed_answers;
                return if was_wanted { Err(ProxyError::ServerEnded(reason)) } else { Ok(()) };
            }
            Some(News::Stop) => break true,
            Some(News::InputEnded) => {
                input_ended = Some(Instant::now());
                upstream.close_input();
            }
            Some(News::Look) | None => relay.fail_overdue(),
        }
        if input_ended.is_some_and(|ended| {
            !relay.waiting.lock().expects_answers() || ended.elapsed() > LAST_ANSWERS_TIMEOUT
        }) {
            relay.fail_all("the client closed its input before the server responded");
            finish_answering(relay);
            break false;
        }
    };
    upstream.end(hurry);
    let deadline = Instant::now() + EXIT_TIMEOUT;
    loop {
        match next(news, Some(deadline)) {
            Some(News::ServerEnded(_)) | None => return Ok(()),
            Some(News::Stop) => upstream.end(true),
            Some(_) => {}
        }
    }
}

/// A large result is still being stored when its request no longer waits.
fn finish_answering(relay: &Relay) {
    drop(relay.answering.try_write_for(LAST_ANSWERS_TIMEOUT));
}

fn next(news: &Receiver<News>, deadline: Option<Instant>) -> Option<News> {
    let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    news.recv_timeout(left.unwrap_or(Duration::MAX)).ok()
}

/// A hash, since a command or a URL may hold a secret.
fn identity(server: &Server, name: Option<&str>) -> String {
    match (name, server) {
        (Some(name), _) => short_hash(["name", name]),
        (None, Server::Url(endpoint)) => short_hash(["url", &endpoint.url.to_string()]),
        (None, Server::Command(command)) => {
            let directory = std::env::current_dir().unwrap_or_default().into_os_string();
            short_hash([&directory].into_iter().chain(command).map(|part| part.as_bytes()))
        }
    }
}
