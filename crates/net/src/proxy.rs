//! Which proxy a URL is reached through. The variables mean what they mean to curl, with the two
//! exceptions that are marked below.
//!
//! A proxy that cannot be used is an error, never a direct connection. Its password is in no message.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;
use tailspool_common::{HttpUrl, UrlError, check_url};

const SCHEMES: &[&str] = &["http", "https", "socks5", "socks5h", "socks4", "socks4a"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Protocol {
    Http,
    Https,
    Socks4 { resolves_locally: bool },
    Socks5 { resolves_locally: bool },
}

/// It is displayed without its credentials.
#[derive(Clone)]
pub struct Proxy {
    pub(crate) protocol: Protocol,
    /// An IPv6 address is in brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
    /// A user and a password.
    pub(crate) credentials: Option<(String, String)>,
    /// The variable or the setting that named it.
    source: &'static str,
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Proxy {
    /// The one that the environment chooses. The error says which variable is wrong.
    pub fn for_url(url: &HttpUrl) -> Result<Option<Self>, String> {
        let proxy = Self::choose(url, &environment)?;
        log_route(url, proxy.as_ref());
        Ok(proxy)
    }

    /// One that a setting names, unless `no_proxy` exempts the URL, as with `curl --proxy`.
    pub fn given(
        url: &HttpUrl,
        proxy: &str,
        setting: &'static str,
    ) -> Result<Option<Self>, String> {
        let is_used = !is_exempt(url, &environment);
        let proxy = is_used.then(|| Self::parse(proxy, setting)).transpose()?;
        log_route(url, proxy.as_ref());
        Ok(proxy)
    }

    /// What it takes as `Proxy-Authorization`.
    pub fn authorization(&self) -> Option<HeaderValue> {
        let (user, password) = self.credentials.as_ref()?;
        let value = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
        let mut value = HeaderValue::try_from(value).ok()?;
        value.set_sensitive(true);
        Some(value)
    }

    /// Whether it is handed the URL's requests themselves, and not asked for a tunnel.
    pub fn forwards(&self, url: &HttpUrl) -> bool {
        !url.is_tls() && matches!(self.protocol, Protocol::Http | Protocol::Https)
    }

    fn choose(url: &HttpUrl, variables: Variables<'_>) -> Result<Option<Self>, String> {
        // Unlike curl: a network's proxy would take a loopback name for its own machine.
        if url.is_loopback() || is_exempt(url, variables) {
            return Ok(None);
        }
        let names: &[_] = if url.is_tls() {
            &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]
        } else if variables("REQUEST_METHOD").is_some() {
            // Under CGI a request's header `Proxy` arrives as HTTP_PROXY.
            &["http_proxy", "all_proxy", "ALL_PROXY"]
        } else {
            // Unlike curl, which would ignore the last and go direct.
            &["http_proxy", "all_proxy", "ALL_PROXY", "HTTP_PROXY"]
        };
        first_set(names, variables).map(|(name, value)| Self::parse(&value, name)).transpose()
    }

    fn parse(text: &str, source: &'static str) -> Result<Self, String> {
        let invalid = |cause: UrlError| {
            format!("the proxy's URL is not valid: {cause}; write {source} like http://HOST:PORT")
        };
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        let protocol = match &*scheme.to_ascii_lowercase() {
            "http" => Protocol::Http,
            "https" => Protocol::Https,
            "socks" | "socks4" => Protocol::Socks4 { resolves_locally: true },
            "socks4a" => Protocol::Socks4 { resolves_locally: false },
            "socks5" => Protocol::Socks5 { resolves_locally: true },
            "socks5h" => Protocol::Socks5 { resolves_locally: false },
            _ => return Err(invalid(UrlError::Scheme(SCHEMES))),
        };
        check_url(&format!("http://{rest}"), SCHEMES).map_err(invalid)?;
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let (user_info, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let with_port =
            address.rsplit_once(':').and_then(|(h, port)| Some((h, port.parse().ok()?)));
        let default_port = if protocol == Protocol::Https { 443 } else { 1080 };
        let (host, port) = with_port.unwrap_or((address, default_port));
        let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = (!user_info.is_empty()).then(|| (decoded(user), decoded(password)));
        Ok(Self { protocol, host: host.into(), port, credentials, source })
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = match self.protocol {
            Protocol::Http => "http",
            Protocol::Https => "https",
            Protocol::Socks4 { resolves_locally: true } => "socks4",
            Protocol::Socks4 { resolves_locally: false } => "socks4a",
            Protocol::Socks5 { resolves_locally: true } => "socks5",
            Protocol::Socks5 { resolves_locally: false } => "socks5h",
        };
        write!(out, "{scheme}://{}:{} (from {})", self.host, self.port, self.source)
    }
}

fn log_route(url: &HttpUrl, proxy: Option<&Proxy>) {
    let (host, tls) = (url.host_and_port(), url.is_tls());
    match proxy {
        Some(proxy) => tracing::info!(host, tls, %proxy, "connecting through a proxy"),
        None => tracing::info!(host, tls, "connecting with no proxy"),
    }
}

fn environment(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// An empty variable counts as not set.
fn first_set(names: &[&'static str], variables: Variables<'_>) -> Option<(&'static str, String)> {
    names.iter().find_map(|&name| Some((name, variables(name).filter(|it| !it.is_empty())?)))
}

fn is_exempt(url: &HttpUrl, variables: Variables<'_>) -> bool {
    let Some((_, list)) = first_set(&["no_proxy", "NO_PROXY"], variables) else { return false };
    if list == "*" {
        return true;
    }
    // To curl a blank separates too, a final dot means nothing, and a star among others is a name.
    let entries = list.split([',', ' ', '\t']).filter(|entry| *entry != "*");
    let entries = Vec::from_iter(entries.map(|entry| entry.trim_end_matches('.')));
    let matcher = Matcher::builder().all("proxy").no(entries.join(",")).build();
    let host = url.uri().host().unwrap_or_default().trim_end_matches('.');
    format!("http://{host}").parse().is_ok_and(|uri| matcher.intercept(&uri).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choice(url: &str, variables: &[(&str, &str)]) -> Result<String, String> {
        let variables = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
        let proxy = Proxy::choose(&HttpUrl::parse(url).unwrap(), &variables)?;
        Ok(proxy.map_or("direct".into(), |proxy| proxy.to_string()))
    }

    #[test]
    fn a_proxys_url_has_curls_defaults_and_is_shown_without_credentials() {
        for (given, shown) in [
            ("p", "http://p:1080"),
            ("me:fake@p:3128/", "http://p:3128"),
            ("HTTPS://p", "https://p:443"),
            ("socks://[2001:db8::1]", "socks4://[2001:db8::1]:1080"),
            ("socks5h://me:fake@[2001:db8::1]:9", "socks5h://[2001:db8::1]:9"),
        ] {
            let chosen = choice("https://logs.test", &[("ALL_PROXY", given)]);
            assert_eq!(chosen, Ok(format!("{shown} (from ALL_PROXY)")));
        }
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_an_error_and_no_other_is_tried() {
        for given in ["ftp://me:fake@p", "http://me:fake/x@p", "http://", "p q", "p:0"] {
            let variables = [("https_proxy", given), ("all_proxy", "other")];
            let error = choice("https://logs.test", &variables).unwrap_err();
            assert!(error.contains("write https_proxy like") && !error.contains("fake"), "{error}");
        }
    }

    #[test]
    fn loopback_and_upper_case_http_proxy_differ_from_curl() {
        assert_eq!(choice("http://localhost", &[("http_proxy", "p")]).unwrap(), "direct");
        let upper = ("HTTP_PROXY", "p");
        assert_eq!(
            choice("http://logs.test", &[upper]).unwrap(),
            "http://p:1080 (from HTTP_PROXY)"
        );
        assert_eq!(
            choice("http://logs.test", &[upper, ("REQUEST_METHOD", "GET")]).unwrap(),
            "direct"
        );
    }
}
