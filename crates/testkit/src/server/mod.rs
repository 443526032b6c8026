//! `tailspool serve`, on a loopback address of its own.

mod host;

use std::ops::Deref;

use rustix::process::Signal;
use serde_json::Value;

pub use self::host::ServerHost;
use crate::http::HttpClient;
use crate::nats::Nats;
use crate::{Process, Sandbox, output_of};

/// It derefs to the client of a token with every scope.
pub struct TestServer {
    pub process: Process,
    pub sandbox: ServerHost,
    pub admin: HttpClient,
    flags: Vec<String>,
}

/// No other test listens there, and no client connects from there, so its port is free again
/// after a restart.
pub fn unique_loopback() -> String {
    format!("127.{}.{}.{}", fastrand::u8(1..255), fastrand::u8(..), fastrand::u8(2..255))
}

impl TestServer {
    pub fn new() -> Self {
        Self::with("", &[])
    }

    pub fn with(config: &str, flags: &[&str]) -> Self {
        Self::start_on(ServerHost::new(config), flags)
    }

    /// On that NATS, whatever the suite's store is. Of its sandbox's commands only `token` acts on it.
    pub fn on(nats: &Nats, config: &str) -> Self {
        Self::start_on(ServerHost::configured(config, Some(&nats.url())).with_token(), &[])
    }

    /// A second server on the same store, with the same configuration.
    pub fn another(&self) -> Self {
        Self::start_on((self.sandbox.sibling(), self.token.clone()), &[])
    }

    fn start_on((sandbox, token): (ServerHost, String), flags: &[&str]) -> Self {
        let flags = Vec::from_iter(flags.iter().map(ToString::to_string));
        let (process, url) = start(&sandbox, &format!("{}:0", unique_loopback()), &flags);
        Self { sandbox, process, admin: HttpClient::new(&url, &token), flags }
    }

    pub fn stop(&mut self, signal: Signal) {
        self.process.signal(signal);
        let status = self.process.child.wait().unwrap();
        assert!(signal == Signal::KILL || status.success(), "{status}");
    }

    pub fn start(&mut self) {
        self.process = start(&self.sandbox, self.admin.address(), &self.flags).0;
    }

    pub fn restart(&mut self, signal: Signal) {
        self.stop(signal);
        self.start();
    }

    /// The client of a new token, made with these arguments.
    pub fn token(&self, args: &[&str]) -> HttpClient {
        HttpClient::new(&self.admin.url, &create_token(&self.sandbox, args))
    }

    pub fn audit(&self, reason: &str) -> Vec<Value> {
        let events = self.sandbox.call(&["logs", "tailspool.audit", "--json"]).json();
        events
            .into_iter()
            .filter(|event| event["reason"] == reason)
            // On NATS, reading the trail is a view too.
            .filter(|event| {
                self.sandbox.has_files() || event["fields"]["stream"] != "tailspool.audit"
            })
            .map(|event| event["fields"].clone())
            .collect()
    }

    pub fn metric(&self, name: &str) -> u64 {
        let text = self.get("/metrics").text();
        let line = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        line.unwrap().parse().unwrap()
    }
}

impl Deref for TestServer {
    type Target = HttpClient;

    fn deref(&self) -> &HttpClient {
        &self.admin
    }
}

fn create_token(sandbox: &Sandbox, args: &[&str]) -> String {
    output_of(sandbox.command(&["token", "create"]).args(args), b"").exits(0).text().trim().into()
}

fn start(sandbox: &Sandbox, address: &str, flags: &[String]) -> (Process, String) {
    let mut process = Process::start(sandbox.command(&["serve", "--listen", address]).args(flags));
    let Some(line) = process.stdout_lines().next() else {
        panic!("{:?}", Vec::from_iter(process.stderr_lines()))
    };
    (process, line.strip_prefix("listening on ").unwrap().into())
}
