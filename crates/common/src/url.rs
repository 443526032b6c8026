//! Checks a URL that a user gave, before anything is sent to it.
//!
//! HTTP libraries take a port that they cannot read for the scheme's own, and credentials would go
//! there. No error quotes any part of the URL, since a slip can put a password in any part.

use std::net::{IpAddr, Ipv6Addr};

use http::Uri;

/// Each reads as a clause about the URL. The caller says which URL, and gives an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    #[error("it does not start with {}://", .0.join(":// or "))]
    Scheme(&'static [&'static str]),
    #[error("it has no host")]
    NoHost,
    #[error("its host is neither a name nor an IP address")]
    BadHost,
    #[error("its IPv6 address must be in brackets, as in [::1]:PORT")]
    Brackets,
    #[error("no port follows its colon")]
    EmptyPort,
    #[error("its port is not a number from 1 to 65535")]
    BadPort,
    #[error("it has a user or a password")]
    UserInfo,
    #[error("it has a query or a fragment")]
    Query,
    #[error("it is too long, or has a character that must be percent-encoded")]
    Syntax,
}

/// Checks the scheme, the host and the port.
pub fn check_url(url: &str, schemes: &'static [&'static str]) -> Result<(), UrlError> {
    let is_known = |scheme: &str| schemes.iter().any(|known| known.eq_ignore_ascii_case(scheme));
    let parts = url.split_once("://").filter(|(scheme, _)| is_known(scheme));
    let (_, rest) = parts.ok_or(UrlError::Scheme(schemes))?;
    check_authority(rest.split(['/', '?', '#']).next().unwrap_or_default())
}

/// Checks `[USER@]HOST[:PORT]`.
fn check_authority(authority: &str) -> Result<(), UrlError> {
    let address = authority.rsplit('@').next().unwrap_or_default();
    let after_host = match address.strip_prefix('[') {
        Some(bracketed) => {
            let (host, after) = bracketed.split_once(']').ok_or(UrlError::Brackets)?;
            let without_zone = host.split('%').next().unwrap_or_default();
            without_zone.parse::<Ipv6Addr>().map_err(|_| UrlError::BadHost)?;
            after
        }
        None if address.contains(']') || address.parse::<Ipv6Addr>().is_ok() => {
            return Err(UrlError::Brackets);
        }
        None => {
            let (host, after) = address.split_at(address.find(':').unwrap_or(address.len()));
            // A number alone is more likely a port, and a resolver would take it for an address.
            if host.is_empty() || is_digits(address) {
                return Err(UrlError::NoHost);
            }
            if !host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) {
                return Err(UrlError::BadHost);
            }
            after
        }
    };
    match after_host.strip_prefix(':') {
        None if after_host.is_empty() => Ok(()),
        None => Err(UrlError::Brackets),
        Some("") => Err(UrlError::EmptyPort),
        Some(port) if is_digits(port) && port.parse().is_ok_and(|port: u16| port > 0) => Ok(()),
        Some(_) => Err(UrlError::BadPort),
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// An `http` or `https` URL that has passed [`check_url`]. It may hold secrets, so it has neither
/// `Debug` nor `Display`.
pub struct HttpUrl {
    uri: Uri,
    has_query: bool,
}

impl HttpUrl {
    pub fn parse(url: &str) -> Result<Self, UrlError> {
        check_url(url, &["http", "https"])?;
        let uri = url.parse().map_err(|_| UrlError::Syntax)?;
        Ok(Self { uri, has_query: url.contains(['?', '#']) })
    }

    /// For a URL that messages show, or whose credentials come another way.
    pub fn without_user(self) -> Result<Self, UrlError> {
        if self.authority().contains('@') { Err(UrlError::UserInfo) } else { Ok(self) }
    }

    /// For a URL to which paths are added.
    pub fn without_query(self) -> Result<Self, UrlError> {
        if self.has_query { Err(UrlError::Query) } else { Ok(self) }
    }

    pub fn uri(&self) -> &Uri {
        &self.uri
    }

    pub fn is_tls(&self) -> bool {
        self.uri.scheme_str() == Some("https")
    }

    /// Without brackets.
    pub fn host(&self) -> &str {
        self.uri.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    /// As they were written. This much is safe to show.
    pub fn host_and_port(&self) -> &str {
        self.authority().rsplit('@').next().unwrap_or_default()
    }

    pub fn is_loopback(&self) -> bool {
        self.host().eq_ignore_ascii_case("localhost")
            || self.host().parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }

    fn authority(&self) -> &str {
        self.uri.authority().map_or("", |authority| authority.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::UrlError::*;
    use super::*;

    fn parse(url: &str) -> HttpUrl {
        HttpUrl::parse(url).expect(url)
    }

    #[test]
    fn a_sound_url_keeps_its_host_and_port() {
        for (url, host, port) in [
            ("http://logs", "logs", None),
            (
                "HTTPS://my_logs-1.example.com.:65535/a@b:c?d#e",
                "my_logs-1.example.com.",
                Some(65535),
            ),
            ("http://127.0.0.1:1/", "127.0.0.1", Some(1)),
            ("http://2130706433:1", "2130706433", Some(1)),
            ("http://[::1]", "::1", None),
            ("http://[fe80::1%2]:4318?a", "fe80::1%2", Some(4318)),
            ("http://me:p%40ss@logs:4318", "logs", Some(4318)),
        ] {
            let url = parse(url);
            assert_eq!((url.host(), url.uri().port_u16()), (host, port));
        }
    }

    #[test]
    fn each_slip_is_refused_with_its_cause() {
        let cases: [(UrlError, &[&str]); 6] = [
            (
                BadPort,
                &[
                    "h:43l8",
                    "h:65536",
                    "h:99999999999999999999",
                    "h:+80",
                    "h:-1",
                    "h:0",
                    "h: 80",
                    "h:80 ",
                    "h:0x50",
                    "h:8０",
                    "h::80",
                    "h:1:2",
                    "[::1]:43l8",
                    "me:pw@h:43l8",
                    "me:pass/word@h",
                ],
            ),
            (EmptyPort, &["h:", "h:/v1/logs", "[::1]:"]),
            (NoHost, &["", "/h", ":4318", "4318", "me:pw@", "me@:4318", "?h"]),
            (BadHost, &["h;4318", "h 4318", "h\\x", "hé", "[]", "[h]:1", "[127.0.0.1]"]),
            (Brackets, &["::1", "::1:4318", "[::1", "::1]:4318", "[::1]4318", "[::1]]:1"]),
            (Syntax, &["h/a b", "h/\n", "m e@h"]),
        ];
        for (cause, urls) in cases {
            for url in urls {
                assert_eq!(HttpUrl::parse(&format!("http://{url}")).err(), Some(cause), "{url}");
            }
        }
    }

    #[test]
    fn a_wrong_scheme_is_told_the_right_ones() {
        for url in ["", "h:4222", "http://h", "nats:/h", " nats://h"] {
            let error = check_url(url, &["nats", "tls"]).unwrap_err();
            assert_eq!(error.to_string(), "it does not start with nats:// or tls://");
        }
    }

    #[test]
    fn a_user_or_a_query_is_refused_on_request() {
        assert_eq!(parse("http://me:pw@h").without_user().err(), Some(UserInfo));
        assert_eq!(parse("http://h?a").without_query().err(), Some(Query));
        assert_eq!(parse("http://h/#a").without_query().err(), Some(Query));
        assert!(parse("http://h/@me").without_user().and_then(HttpUrl::without_query).is_ok());
        assert_eq!(parse("http://me:pw@h:1/a?b").host_and_port(), "h:1");
    }

    #[test]
    fn loopback_is_known_by_name_and_by_address() {
        let hosts = ["LocalHost", "127.0.0.2", "[::1]", "localhost.example.com", "localhost@h"];
        let found = hosts.map(|host| parse(&format!("http://{host}")).is_loopback());
        assert_eq!(found, [true, true, true, false, false]);
    }

    /// The check and the HTTP libraries must never disagree on where a request goes.
    #[test]
    fn whatever_is_accepted_goes_to_the_port_that_was_written() {
        let pieces =
            ["h", ":", "@", "[", "]", "::1", "80", "0", "+", "/", "?", "%", ".", "é", "\\"];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut with_port = 0;
        for _ in 0..100_000 {
            let rest = (0..rng.usize(..8)).map(|_| pieces[rng.usize(..pieces.len())]);
            let text = format!("http://{}", String::from_iter(rest));
            let Ok(url) = HttpUrl::parse(&text) else { continue };
            let after_host = url.host_and_port().strip_prefix(url.uri().host().unwrap()).unwrap();
            let written = after_host.strip_prefix(':').map(|port| port.parse().unwrap());
            assert_eq!(url.uri().port_u16(), written, "{text}");
            with_port += usize::from(written.is_some());
        }
        assert!(with_port > 0);
    }
}
