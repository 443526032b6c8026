//! `--webhook`: a POST of the notification. Whoever has the URL can post, so no message shows it.

use std::time::Duration;

use tailspool_common::HttpUrl;
use tailspool_net::{HttpConnector, TlsFiles, why_unreachable};
use ureq::Agent;

use super::{Refusal, Target};

pub struct Webhook {
    url: HttpUrl,
    agent: Agent,
}

impl Webhook {
    pub fn new(url: &str) -> Result<Self, String> {
        let url = HttpUrl::parse(url).map_err(|error| format!("the URL is not valid: {error}"))?;
        let connector = HttpConnector::new(&url, &TlsFiles::default(), |config| config)?;
        Ok(Self { agent: connector.agent(), url })
    }

    /// What must be masked, since a program may print any of them alone.
    pub fn secrets_in(url: &str) -> Vec<String> {
        const SHORTEST_TOKEN: usize = 16;
        let Ok(url) = HttpUrl::parse(url) else { return Vec::new() };
        let uri = url.uri();
        let whole = uri.to_string();
        let after_host = uri.path_and_query().map_or("", |rest| rest.as_str());
        let user =
            uri.authority().and_then(|it| it.as_str().rsplit_once('@')).map_or("", |it| it.0);
        let words = after_host.split(['/', '?', '&', '=']).chain(user.split(':'));
        let may_be_random = |c: char| c.is_numeric() || c.is_uppercase();
        let tokens =
            words.filter(|word| word.len() >= SHORTEST_TOKEN && word.contains(may_be_random));
        // A bare address is no secret, and may well be the agent's own service's.
        let whole = (after_host.len() > 1 || !user.is_empty()).then_some(whole);
        whole.into_iter().chain(tokens.map(Into::into)).collect()
    }
}

impl Target for Webhook {
    fn deliver(&self, body: &[u8], timeout: Duration) -> Result<(), Refusal> {
        let request = self.agent.post(self.url.uri()).content_type("application/json");
        let sent = request.config().timeout_global(Some(timeout)).build().send(body);
        let status = sent.map(|response| response.status()).map_err(|error| {
            let why = match error {
                ureq::Error::BadUri(_) | ureq::Error::RequireHttpsOnly(_) => {
                    "its URL cannot be used".into()
                }
                error => why_unreachable(error),
            };
            Refusal { why, may_pass: true }
        })?;
        if status.is_success() {
            return Ok(());
        }
        let may_pass = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
        Err(Refusal { why: format!("it returned {status}"), may_pass })
    }
}
