//! Makes the ureq agents of the clients that run on plain threads.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{Request, Response, StatusCode};
use rustls::ClientConfig;
use tailspool_common::HttpUrl;
use ureq::config::{Config, ConfigBuilder};
use ureq::middleware::{Middleware, MiddlewareNext};
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::{DefaultResolver, Resolver};
use ureq::unversioned::transport::{
    ConnectProxyConnector, Connector, SocksConnector, TcpConnector,
};
use ureq::{Agent, Body, Error, ProxyProtocol, SendBody};

use crate::proxy::Protocol;
use crate::tls_transport::TlsConnector;
use crate::{Proxy, TlsFiles};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The route to one URL's origin. Its agents follow no redirect, which could take a credential
/// elsewhere, and leave a status to their caller.
pub struct HttpConnector {
    config: Config,
    tls: Option<Arc<ClientConfig>>,
}

impl HttpConnector {
    /// `adjust` sets such things as timeouts. The error says which variable or file is wrong.
    pub fn new(
        url: &HttpUrl,
        files: &TlsFiles,
        adjust: impl FnOnce(ConfigBuilder<AgentScope>) -> ConfigBuilder<AgentScope>,
    ) -> Result<Self, String> {
        let proxy = Proxy::for_url(url)?;
        let config = Agent::config_builder()
            .proxy(proxy.as_ref().map(for_ureq).transpose()?)
            .middleware(Observer { host: url.host_and_port().into(), proxy })
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .user_agent(concat!("tailspool/", env!("CARGO_PKG_VERSION")));
        let tls = url.is_tls().then(|| files.client_config()).transpose()?;
        Ok(Self { config: adjust(config).build(), tls: tls.map(Arc::new) })
    }

    pub fn agent(&self) -> Agent {
        self.agent_with(DefaultResolver::default())
    }

    pub fn agent_with(&self, resolver: impl Resolver) -> Agent {
        let is_proxied = self.config.proxy().is_some();
        let connector =
            ().chain(SocksConnector::default())
                .chain(ConnectProxyConnector::default())
                .chain(TcpConnector::default())
                .chain(TlsConnector { server: self.tls.clone(), is_proxied });
        Agent::with_parts(self.config.clone(), connector, resolver)
    }
}

fn for_ureq(proxy: &Proxy) -> Result<ureq::Proxy, String> {
    let protocol = match proxy.protocol {
        Protocol::Http => ProxyProtocol::Http,
        Protocol::Https => ProxyProtocol::Https,
        Protocol::Socks4 { resolves_locally: true } => ProxyProtocol::Socks4,
        Protocol::Socks4 { resolves_locally: false } => ProxyProtocol::Socks4A,
        Protocol::Socks5 { resolves_locally: true } => ProxyProtocol::Socks5,
        Protocol::Socks5 { resolves_locally: false } => ProxyProtocol::Socks5h,
    };
    let mut builder = ureq::Proxy::builder(protocol).host(&proxy.host).port(proxy.port);
    if let Some((user, password)) = &proxy.credentials {
        builder = builder.username(user).password(password);
    }
    builder.build().map_err(|error| format!("cannot use the proxy {proxy}: {error}"))
}

/// Logs each request, less its path, which may be a secret. Names the proxy in each failure.
struct Observer {
    host: String,
    proxy: Option<Proxy>,
}

impl Middleware for Observer {
    fn handle(
        &self,
        request: Request<SendBody>,
        next: MiddlewareNext,
    ) -> Result<Response<Body>, Error> {
        let (method, host, started) = (request.method().clone(), &self.host, Instant::now());
        let answer = next.handle(request);
        let status = answer.as_ref().ok().map(Response::status);
        let ms = started.elapsed().as_millis();
        tracing::debug!(%method, host, status = status.map(u16::from), ms, "sent a request");
        let Some(proxy) = &self.proxy else { return answer };
        let cause = match answer {
            Ok(_) if status == Some(StatusCode::PROXY_AUTHENTICATION_REQUIRED) => {
                "it returned 407; put a valid USER:PASSWORD@ in its URL".into()
            }
            Ok(response) => return Ok(response),
            Err(error) => error.into_io().to_string(),
        };
        Err(io::Error::other(format!("through the proxy {proxy}: {cause}")).into())
    }
}

/// Why a request got no answer, with the next step where there is one.
pub fn why_unreachable(error: impl ToString) -> String {
    let cause = error.to_string();
    let hint = if cause.contains("UnknownIssuer") || cause.contains("BadSignature") {
        "; set SSL_CERT_FILE to a file that contains this certificate or its CA's certificate"
    } else if cause.contains("InvalidContentType") {
        "; it does not use TLS, so try http://"
    } else {
        ""
    };
    format!("{}{hint}", cause.strip_prefix("io: ").unwrap_or(&cause))
}
