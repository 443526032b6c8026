//! `run --git`, with real git.

mod changes;
mod history;
mod limits;
mod safety;

use serde_json::{Value, json};
use testkit::{Output, Sandbox, output_of};

use crate::summary;

/// A sandbox with the repository `shop`, whose one commit holds `a`, `b` and `src/c`.
struct Shop {
    sandbox: Sandbox,
}

impl Shop {
    fn new() -> Self {
        let shop = Self::without_commits();
        shop.sh(
            "mkdir src; seq 10 >a; seq 11 20 >b; seq 21 30 >src/c; git add .; git commit -qm Start",
        );
        shop
    }

    fn without_commits() -> Self {
        let sandbox = Sandbox::new();
        let config = "[user]\nname = A\nemail = a@example.com\n[init]\ndefaultBranch = main\n";
        std::fs::write(sandbox.path(".gitconfig"), config).unwrap();
        output_of(sandbox.program("git").args(["init", "-q", "shop"]), b"").exits(0);
        Self { sandbox }
    }

    /// The script gets `argument` as `$1`.
    fn call(&self, script: &str, argument: &str) -> Output {
        let mut shell = self.sandbox.program("bash");
        shell.current_dir(self.sandbox.path("shop")).args(["-ec", script, "bash", argument]);
        output_of(&mut shell, b"")
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        self.call(script, "").exits(0).text().trim_end().into()
    }

    /// Runs the script under `run --git`, and returns the summary.
    #[track_caller]
    fn run(&self, script: &str) -> Value {
        self.run_after("", script)
    }

    /// The same, after `setup` in the shell that starts it.
    #[track_caller]
    fn run_after(&self, setup: &str, script: &str) -> Value {
        let run = format!("{setup}\ntailspool run --name job --git -- bash -ec \"$1\"");
        self.call(&run, script).exits(0);
        summary(&self.sandbox, "job")
    }

    fn events(&self, reason: &str) -> Vec<Value> {
        let records = self.sandbox.records(&["job", "--source", "git"]);
        records.into_iter().filter(|record| record["reason"] == reason).collect()
    }

    fn patch(&self) -> String {
        let patches = self.events("git_patch");
        patches.iter().map(|patch| format!("{}\n", patch["text"].as_str().unwrap())).collect()
    }

    fn causes(&self) -> Value {
        self.events("git_incomplete").iter().map(|event| event["fields"]["cause"].clone()).collect()
    }
}

/// Each as `status path +added -removed`.
fn changes(summary: &Value) -> Vec<String> {
    let describe = |it: &Value| {
        let [status, path] = ["status", "path"].map(|key| it[key].as_str().unwrap());
        format!("{status} {path} +{} -{}", it["added"], it["removed"])
    };
    summary["git"]["changes"].as_array().into_iter().flatten().map(describe).collect()
}

fn subjects(summary: &Value) -> Vec<&str> {
    let commits = summary["git"]["commits"].as_array().into_iter().flatten();
    commits.map(|commit| commit["subject"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_whole(summary: &Value) {
    assert_eq!(summary["partial"], json!(false), "{summary}");
}
