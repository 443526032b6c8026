//! The official conformance suite scores the same through the proxy as without it.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use testkit::{Sandbox, binary, output_of};

use super::rig::{Listening, node, package, script};

/// Each check's name and status.
type Score = BTreeSet<(String, String)>;

struct Suite {
    node: String,
    program: String,
}

impl Suite {
    fn find() -> Option<Self> {
        Some(Self { node: node()?, program: package("conformance/dist/index.js")? })
    }

    fn score(&self, args: &[&str]) -> Score {
        let sandbox = Sandbox::new();
        let mut command = sandbox.program(&self.node);
        command.args(["--import", &script("loopback.js"), &self.program]).args(args);
        output_of(command.args(["--output-dir", "results"]), b"");
        let mut score = Score::new();
        for scenario in fs::read_dir(sandbox.path("results")).unwrap() {
            let checks = fs::read(scenario.unwrap().path().join("checks.json")).unwrap();
            let checks: Vec<Value> = serde_json::from_slice(&checks).unwrap();
            let word = |check: &Value, key| check[key].as_str().unwrap().to_owned();
            score.extend(checks.iter().map(|check| (word(check, "id"), word(check, "status"))));
        }
        score.retain(|(_, status)| status != "INFO");
        score
    }
}

#[track_caller]
fn assert_all_pass(score: &Score, at_least: usize) {
    assert!(
        score.len() >= at_least && score.iter().all(|(_, status)| status == "SUCCESS"),
        "{score:#?}"
    );
}

/// The suite speaks HTTP, so a bridge stands before each stdio server.
#[test]
fn as_a_server() {
    let Some(suite) = Suite::find() else { return };
    let sandbox = Sandbox::new();
    let bridge = |server: &[&str]| {
        Listening::start(sandbox.program(&suite.node).arg(script("http_bridge.js")).args(server))
    };
    let score = |server: &Listening| suite.score(&["server", "--url", &server.url()]);
    let fixtures = script("conformance_server.py");
    let direct = bridge(&["python3", &fixtures]);
    let expected = score(&direct);
    assert_all_pass(&expected, 39);
    assert_eq!(score(&bridge(&[binary(), "mcp", "--", "python3", &fixtures])), expected);
    assert_eq!(score(&bridge(&[binary(), "mcp", "--url", &direct.url()])), expected);
}

/// All of its client scenarios but those of OAuth, which the proxy does not speak.
#[test]
fn as_an_http_client() {
    let Some(suite) = Suite::find() else { return };
    let direct = format!("{} {}", suite.node, script("conformance_client.js"));
    for scenario in ["initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"]
    {
        let [expected, proxied] =
            [direct.clone(), format!("{direct} {}", binary())].map(|command| {
                let mut score =
                    suite.score(&["client", "--scenario", scenario, "--command", &command]);
                // It allows 200 ms, which a busy machine can take from either client.
                score.retain(|(check, _)| check != "client-sse-retry-timing");
                score
            });
        assert_all_pass(&expected, 1);
        assert_eq!(proxied, expected);
    }
}
