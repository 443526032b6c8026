//! Where an HTTP server is, and how to connect to it. Credentials go to its origin and nowhere else,
//! and appear in no message of ours.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tailspool_common::HttpUrl;
use tailspool_net::{HttpConnector, TlsFiles, why_unreachable};
use ureq::config::Config;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode, Uri};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;
use ureq::{Agent, Body};

const ADDRESS_LIFETIME: Duration = Duration::from_secs(30);
const MAX_IDLE_CONNECTIONS: usize = 8;
const MAX_REDIRECTS: usize = 3;

pub(super) type Answer<E = String> = Result<Response<Body>, E>;

pub struct Endpoint {
    pub(in crate::mcp) url: Uri,
    /// The URL's scheme, host and port. The rest may hold a secret.
    pub(super) origin: String,
    headers: HeaderMap,
    connector: HttpConnector,
    /// An agent serves one exchange at a time, so that shutting it down ends no other.
    idle: Mutex<Vec<Agent>>,
}

/// One HTTP request, apart from what all of them have.
#[derive(Clone, Copy)]
pub(super) struct Exchange<'a> {
    pub method: &'static str,
    pub headers: &'a [(String, String)],
    pub body: Option<&'a [u8]>,
    /// For all of it, the response's body too.
    pub timeout: Option<Duration>,
}

impl Endpoint {
    /// The error says what is wrong with the call.
    pub fn new(url: &str, given: &[(String, String)]) -> Result<Self, String> {
        let url = HttpUrl::parse(url).map_err(|cause| {
            format!("--url is not valid: {cause}; write it like https://HOST:PORT/mcp")
        })?;
        let scheme = url.uri().scheme_str().unwrap_or_default();
        let origin = format!("{scheme}://{}", url.host_and_port());

        let mut headers = HeaderMap::new();
        for (name, value) in given {
            let header = HeaderName::try_from(name)
                .map_err(|_| format!("{name:?} is not a valid header name"))?;
            let value = HeaderValue::try_from(value.trim()).map_err(|_| {
                format!("the value for {name} has a line break or a control character")
            })?;
            headers.append(header, value);
        }

        let connector = HttpConnector::new(&url, &TlsFiles::default(), |config| config)?;
        Ok(Self { url: url.uri().clone(), origin, headers, connector, idle: Mutex::default() })
    }

    pub(super) fn borrow_agent(&self) -> Agent {
        self.idle.lock().pop().unwrap_or_else(|| self.connector.agent_with(Addresses::default()))
    }

    pub(super) fn return_agent(&self, agent: Agent) {
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(agent);
        }
    }

    /// Follows redirects within the origin, as from `/mcp` to `/mcp/`.
    pub(super) fn run(&self, agent: &Agent, exchange: Exchange<'_>) -> Answer {
        let mut response = self.run_at(&self.url, agent, exchange);
        for _ in 0..MAX_REDIRECTS {
            let Some(url) = response.as_ref().ok().and_then(|it| self.redirect(it)) else { break };
            response = self.run_at(&url, agent, exchange);
        }
        response.map_err(|error| {
            format!("cannot reach the server at {}: {}", self.origin, why_unreachable(error))
        })
    }

    fn run_at(&self, url: &Uri, agent: &Agent, exchange: Exchange<'_>) -> Answer<ureq::Error> {
        let mut request = Request::builder().method(exchange.method).uri(url);
        request = request.header("accept", "application/json, text/event-stream");
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        for (name, value) in exchange.headers {
            request = request.header(name, value);
        }
        match exchange.body {
            Some(body) => {
                let request = request.header("content-type", "application/json").body(body)?;
                agent.run(agent.configure_request(request).timeout_global(exchange.timeout).build())
            }
            None => {
                let request = request.body(())?;
                agent.run(agent.configure_request(request).timeout_global(exchange.timeout).build())
            }
        }
    }

    fn redirect(&self, response: &Response<Body>) -> Option<Uri> {
        let keeps_method = [StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT];
        let location = response.headers().get("location")?.to_str().ok()?;
        let path = location.strip_prefix(&self.origin).unwrap_or(location);
        let follows = keeps_method.contains(&response.status())
            && path.starts_with('/')
            && !path.starts_with("//");
        follows.then(|| format!("{}{path}", self.origin).parse().ok())?
    }
}

/// Remembers the last look-up, since ureq makes one for each request, even on an open connection.
#[derive(Debug, Default)]
struct Addresses(Mutex<Option<(Uri, Instant, ResolvedSocketAddrs)>>);

impl Resolver for Addresses {
    fn resolve(
        &self,
        url: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut last = self.0.lock();
        if let Some((known, when, addresses)) = &*last
            && known.authority() == url.authority()
            && when.elapsed() < ADDRESS_LIFETIME
        {
            return Ok(addresses.clone());
        }
        let addresses = DefaultResolver::default().resolve(url, config, timeout)?;
        *last = Some((url.clone(), Instant::now(), addresses.clone()));
        Ok(addresses)
    }
}
