//! How every HTTP client of ours connects.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Proxy};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// It follows no redirect, which could take a credential elsewhere, and leaves a status to its caller.
pub fn agent_config(url: &Uri) -> ConfigBuilder<AgentScope> {
    // The system's own authorities, which is where a company's are.
    let roots =
        (url.scheme_str() == Some("https")).then(|| rustls_native_certs::load_native_certs().certs);
    let roots = roots.iter().flatten().map(|root| Certificate::from_der(root).to_owned());
    #[allow(deprecated, reason = "the other provider needs more build tools than a C compiler")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::from(roots));
    Agent::config_builder()
        .tls_config(tls.build())
        .proxy(Proxy::try_from_env().filter(|_| !is_this_machine(url)))
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .user_agent(concat!("tailspool/", env!("CARGO_PKG_VERSION")))
}

/// Why a request got no answer, with the next step where there is one.
pub fn why_unreachable(error: impl ToString) -> String {
    let cause = error.to_string();
    let hint = if cause.contains("certificate") {
        "; SSL_CERT_FILE names the authorities to trust"
    } else if cause.contains("InvalidContentType") {
        "; it does not speak TLS, so try http://"
    } else {
        ""
    };
    format!("{}{hint}", cause.strip_prefix("io: ").unwrap_or(&cause))
}

/// A network's proxy would take such a name for its own machine.
pub(crate) fn is_this_machine(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default();
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
