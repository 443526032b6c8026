//! The other side of a server, for the tests of shipping.

use std::process::Command;

use serde_json::{Value, json};
use testkit::http::HttpClient;
use testkit::{Sandbox, TestServer, output_of};

/// A machine that has a token which can only write.
pub struct Sender {
    pub sandbox: Sandbox,
    pub client: HttpClient,
}

impl Sender {
    pub fn to(server: &TestServer) -> Self {
        Self {
            sandbox: Sandbox::new(),
            client: server.token(&["sandbox", "--scope", "write", "--streams", "s*"]),
        }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let args = Vec::from_iter(
            args.iter().map(|&arg| if arg == "URL" { &self.client.url } else { arg }),
        );
        let mut command = self.sandbox.command(&args);
        command.env("TAILSPOOL_TOKEN", &self.client.token);
        command
    }

    pub fn ship(&self) {
        assert_eq!(
            output_of(&mut self.command(&["ship", "s", "--to", "URL"]), b"").exits(0).stderr,
            ""
        );
    }

    #[track_caller]
    pub fn check_same(&self, server: &TestServer, stream: &str) {
        let mut arrived = server.sandbox.records(&[stream]);
        for record in &mut arrived {
            assert_eq!(record.as_object_mut().unwrap().remove("via"), Some(json!("sandbox")));
        }
        assert!(arrived == self.sandbox.records(&[stream]), "{stream} differs");
        let outline = |status: Value| {
            ["state", "exit_code", "outcome", "restarts", "labels"].map(|key| status[key].clone())
        };
        assert_eq!(outline(server.sandbox.status(stream)), outline(self.sandbox.status(stream)));
    }
}

pub fn last_seq(server: &TestServer) -> u64 {
    let answer =
        server.try_call("GET", "/v1/streams/s", &[], b"").filter(|answer| answer.status == 200);
    answer.map_or(0, |answer| answer.ok()["last_seq"].as_u64().unwrap())
}
