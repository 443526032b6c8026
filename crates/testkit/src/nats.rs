//! Real `nats-server` processes, alone or as a cluster, each on a loopback address of its own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::tools::installed;
use crate::{Process, Sandbox, unique_loopback, wait_for};

/// `NATS_SERVER` names another than Debian's.
pub fn program() -> Option<String> {
    let program = std::env::var("NATS_SERVER").unwrap_or_else(|_| "/usr/sbin/nats-server".into());
    installed(&program)
}

pub struct Nats {
    nodes: Vec<Option<Process>>,
    pub hosts: Vec<String>,
    pub sandbox: Sandbox,
    program: String,
    /// Of each node, for its next start. `STORE` stands for its directory, and `HOST` for its address.
    pub config: String,
}

impl Nats {
    pub const JETSTREAM: &str = "jetstream { store_dir: STORE }";

    pub fn start(nodes: usize) -> Option<Self> {
        Self::with(Sandbox::new(), nodes, Self::JETSTREAM)
    }

    /// On the later release that `tests/support/jetstream/setup` unpacks.
    pub fn start_new(nodes: usize) -> Option<Self> {
        let program = installed("target/test-nats-new/nats-server")?;
        let hosts = Vec::from_iter((0..nodes).map(|_| unique_loopback()));
        Some(Self::launch(program, Sandbox::new(), hosts, Self::JETSTREAM))
    }

    pub fn with(sandbox: Sandbox, nodes: usize, config: &str) -> Option<Self> {
        Self::at(sandbox, Vec::from_iter((0..nodes).map(|_| unique_loopback())), config)
    }

    pub fn at(sandbox: Sandbox, hosts: Vec<String>, config: &str) -> Option<Self> {
        Some(Self::launch(program()?, sandbox, hosts, config))
    }

    fn launch(program: String, sandbox: Sandbox, hosts: Vec<String>, config: &str) -> Self {
        let nodes = Vec::from_iter(hosts.iter().map(|_| None));
        let mut nats = Self { nodes, hosts, sandbox, program, config: config.into() };
        (0..nats.hosts.len()).for_each(|node| nats.revive(node));
        nats
    }

    pub fn url(&self) -> String {
        Vec::from_iter(self.hosts.iter().map(|host| format!("nats://{host}:4222"))).join(",")
    }

    pub fn dir(&self, node: usize) -> PathBuf {
        self.sandbox.path(&format!("n{node}"))
    }

    pub fn revive(&mut self, node: usize) {
        let host = &self.hosts[node];
        let mut config =
            format!("server_name: n{node}\nlisten: {host}:4222\nlog_file: n{node}.log\n");
        config +=
            &self.config.replace("STORE", &format!("{:?}", self.dir(node))).replace("HOST", host);
        if self.hosts.len() > 1 {
            let routes =
                Vec::from_iter(self.hosts.iter().map(|host| format!("nats://{host}:6222")));
            config +=
                &format!("\ncluster {{ name: test, listen: {host}:6222, routes: {routes:?} }}");
        }
        let file = format!("n{node}.conf");
        std::fs::write(self.sandbox.path(&file), config).unwrap();
        let mut process = Process::start(self.sandbox.program(&self.program).args(["-c", &file]));
        wait_for("nats-server", || {
            let has_ended = process.child.try_wait().unwrap().is_some();
            assert!(!has_ended, "{:?}{}", Vec::from_iter(process.stderr_lines()), self.log(node));
            TcpStream::connect((&**host, 4222)).ok()
        });
        self.nodes[node] = Some(process);
    }

    /// With SIGKILL.
    pub fn kill(&mut self, node: usize) {
        self.nodes[node] = None;
    }

    pub fn signal(&self, node: usize, signal: Signal) {
        self.nodes[node].as_ref().unwrap().signal(signal);
    }

    pub fn log(&self, node: usize) -> String {
        std::fs::read_to_string(self.sandbox.path(&format!("n{node}.log"))).unwrap_or_default()
    }

    /// A call of JetStream's API, through any node that answers.
    #[track_caller]
    pub fn api(&self, subject: &str, request: Value) -> Value {
        wait_for(subject, || {
            let host = &self.hosts[fastrand::usize(..self.hosts.len())];
            let answer = ask(host, &format!("$JS.API.{subject}"), &request.to_string())?;
            Some(answer).filter(|answer| answer["error"]["code"] != 503)
        })
    }

    /// The node that leads a JetStream stream, once `current` others have caught up with it.
    pub fn leader(&self, stream: &str, current: usize) -> usize {
        wait_for("a leader and its followers", || {
            let cluster = &self.api(&format!("STREAM.INFO.{stream}"), json!({}))["cluster"];
            let followers = cluster["replicas"].as_array()?.iter();
            let has_them =
                followers.filter(|follower| follower["current"] == true).count() >= current;
            cluster["leader"].as_str().filter(|_| has_them)?[1..].parse().ok()
        })
    }
}

fn ask(host: &str, subject: &str, body: &str) -> Option<Value> {
    let mut socket = TcpStream::connect((host, 4222)).ok()?;
    socket.set_read_timeout(Some(Duration::from_secs(2))).ok()?;
    let (inbox, len) = (format!("_INBOX.{}", fastrand::u64(..)), body.len());
    let request = format!(
        "CONNECT {{\"verbose\":false}}\r\nSUB {inbox} 1\r\nPUB {subject} {inbox} {len}\r\n{body}\r\n"
    );
    socket.write_all(request.as_bytes()).ok()?;
    let mut reader = BufReader::new(socket);
    let head =
        reader.by_ref().lines().map_while(Result::ok).find(|line| line.starts_with("MSG "))?;
    let mut answer = vec![0; head.rsplit(' ').next()?.parse().ok()?];
    reader.read_exact(&mut answer).ok()?;
    serde_json::from_slice(&answer).ok()
}
