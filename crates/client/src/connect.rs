//! How every HTTP client of ours connects.

use std::sync::Arc;
use std::time::Duration;

use tailspool_common::{HttpUrl, check_authority};
use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Proxy};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// It follows no redirect, which could take a credential elsewhere, and leaves a status to its caller.
pub fn agent_config(url: &HttpUrl) -> Result<ConfigBuilder<AgentScope>, String> {
    // The system's own authorities, which is where a company's are.
    let roots = url.is_tls().then(|| rustls_native_certs::load_native_certs().certs);
    let roots = roots.iter().flatten().map(|root| Certificate::from_der(root).to_owned());
    #[allow(deprecated, reason = "the other provider needs more build tools than a C compiler")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::from(roots));
    Ok(Agent::config_builder()
        .tls_config(tls.build())
        .proxy(proxy_for(url)?)
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .user_agent(concat!("tailspool/", env!("CARGO_PKG_VERSION"))))
}

fn proxy_for(url: &HttpUrl) -> Result<Option<Proxy>, String> {
    // A network's proxy would take a loopback name for its own machine.
    let is_used = |proxy: &Proxy| !url.is_loopback() && !proxy.is_no_proxy(url.uri());
    let proxy = Proxy::try_from_env().filter(is_used);
    if let Some(authority) = proxy.as_ref().and_then(|proxy| proxy.uri().authority()) {
        check_authority(authority.as_str()).map_err(|cause| {
            format!("the proxy's URL is not valid: {cause}; write ALL_PROXY, HTTPS_PROXY or HTTP_PROXY like http://HOST:PORT")
        })?;
    }
    Ok(proxy)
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
