//! The machine that a server runs on: a sandbox whose commands act on that server's store.
//!
//! For a directory they do so by themselves. For a store on NATS they go through
//! `tests/support/jetstream/tailspool`, which sends most of them to a second gateway.

use std::ops::Deref;
use std::path::PathBuf;

use super::{create_token, start, unique_loopback};
use crate::nats::Nats;
use crate::sandbox::CONFIG_FILE;
use crate::{Process, Sandbox, binary, support_file};

pub struct ServerHost {
    second_gateway: Option<Process>,
    own_nats: Option<Nats>,
    sandbox: Sandbox,
}

impl ServerHost {
    /// With the store that `TEST_STORE` names, and the token of all scopes that it has been given.
    pub(super) fn new(config: &str) -> (Self, String) {
        if std::env::var("TEST_STORE").as_deref() != Ok("jetstream") {
            return Self::configured(config, None).with_token();
        }
        let nats = Nats::start(1).unwrap();
        let (mut host, token) = Self::configured(config, Some(&nats.url())).with_token();
        let flags = ["--config", "/dev/null", "--rate-limit", "0"].map(String::from);
        let (process, url) = start(&host, &format!("{}:0", unique_loopback()), &flags);
        host.sandbox.launcher = support_file("jetstream/tailspool");
        host.sandbox.variables.extend([
            ("PATH", format!("{}:/usr/bin:/bin:/usr/sbin", support_file("jetstream"))),
            ("BINARY", binary().into()),
            ("SECOND_GATEWAY", url),
            ("SECOND_TOKEN", token.clone()),
        ]);
        host.second_gateway = Some(process);
        host.own_nats = Some(nats);
        (host, token)
    }

    pub(super) fn configured(config: &str, nats_url: Option<&str>) -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.write_config(config);
        sandbox.variables.extend(nats_url.map(|url| ("TAILSPOOL_STORE", url.into())));
        Self { second_gateway: None, own_nats: None, sandbox }
    }

    /// Another host, with the same configuration and the same store.
    pub(super) fn sibling(&self) -> Self {
        let config = std::fs::read_to_string(self.path(CONFIG_FILE)).unwrap();
        let mut host = Self::configured(&config, None);
        host.sandbox.variables.clone_from(&self.sandbox.variables);
        if self.has_files() {
            let dir = self.path("store").display().to_string();
            host.sandbox.variables.push(("TAILSPOOL_DIR", dir));
        }
        host
    }

    pub(super) fn with_token(self) -> (Self, String) {
        let token = create_token(&self, &["root", "--scope", "read,content,write,admin"]);
        (self, token)
    }

    pub fn has_files(&self) -> bool {
        self.sandbox.variables.iter().all(|(name, _)| *name != "TAILSPOOL_STORE")
    }

    pub fn store_dir(&self) -> PathBuf {
        self.own_nats.as_ref().map_or_else(|| self.path("store"), |nats| nats.dir(0))
    }
}

impl Deref for ServerHost {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}
