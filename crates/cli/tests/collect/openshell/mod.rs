//! `collect openshell`, against a scripted gateway on the official package's stubs.

mod access;
mod deleting;
mod events;
mod polling;
mod watching;
mod workspaces;

use std::ops::Range;
use std::process::Command;

use serde_json::{Value, json};
use testkit::tools::{installed, python};
use testkit::{
    LineReader, Output, Process, Sandbox, fake_token, numbered, output_of, project_path,
    support_file, wait_for, wait_until,
};

/// 2026-04-01T00:00:00Z.
const EPOCH_MS: u64 = 1_775_001_600_000;

#[derive(Clone, Copy, PartialEq)]
enum Wire {
    Current,
    Old,
}

fn python_script(home: &Sandbox, wire: Wire, script: &str) -> Option<Command> {
    installed("target/test-openshell-old/openshell")?;
    let old = project_path("target/test-openshell-old");
    let mut command = home.program(python()?);
    command.arg(support_file(&format!("openshell/{script}")));
    command.envs((wire == Wire::Old).then_some(("PYTHONPATH", old)));
    Some(command)
}

/// A store, and a gateway that has a sandbox named `box`.
struct Rig {
    home: Sandbox,
    gateway: Process,
    answers: LineReader,
    url: String,
}

impl Rig {
    fn start(wire: Wire, flags: &[&str]) -> Option<Self> {
        let home = Sandbox::new();
        let mut gateway = Process::start(python_script(&home, wire, "gateway.py")?.args(flags));
        let mut answers = gateway.stdout_lines();
        let Some(port) = answers.next() else {
            panic!("{:?}", gateway.stderr_lines().collect::<Vec<_>>())
        };
        let scheme = if flags.contains(&"--mtls") { "https" } else { "http" };
        let mut rig = Self { home, gateway, answers, url: format!("{scheme}://127.0.0.1:{port}") };
        rig.tell(json!(["create", "box"]));
        Some(rig)
    }

    fn tell(&mut self, call: Value) -> Value {
        self.gateway.write(format!("{call}\n"));
        serde_json::from_str(&self.answers.next().unwrap()).unwrap()
    }

    /// Logs `line N` for each N, ten to a millisecond.
    fn log(&mut self, numbers: Range<u64>) {
        self.tell(json!(["log", "box", numbered_lines(numbers)]));
    }

    /// Its message is its reason.
    fn event(&mut self, ms: u64, reason: &str) {
        let event = json!({"ms": ms, "source": "kubernetes", "reason": reason, "message": reason});
        self.tell(json!(["event", "box", event]));
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.home.command(&["collect", "openshell", "--gateway", &self.url]);
        command.args(["--poll", "20ms"]).args(args);
        command
    }

    fn follow(&self) -> Process {
        Process::start(&mut self.command(&["box"]))
    }

    fn once(&self, args: &[&str]) -> Output {
        output_of(self.command(&["--once"]).args(args), b"")
    }

    fn story(&self) -> Vec<String> {
        self.story_of("box")
    }

    /// Lines' texts, with `<gap>` and `<REASON>` for the other records.
    fn story_of(&self, stream: &str) -> Vec<String> {
        let records = self.home.call(&["logs", stream, "--json"]).json();
        let told = |record: &Value| match record["kind"].as_str().unwrap() {
            "line" => record["text"].as_str().unwrap().to_owned(),
            "gap" if record["reason"] == "source_lost" => "<gap>".to_owned(),
            _ => format!("<{}>", record["reason"].as_str().unwrap()),
        };
        records.iter().map(told).collect()
    }

    #[track_caller]
    fn await_record(&self, told: &str) -> Vec<String> {
        wait_for(told, || Some(self.story()).filter(|story| story.iter().any(|it| it == told)))
    }

    fn await_watches(&mut self) {
        wait_until("both watches", || self.tell(json!(["count_watchers", "box"])) == 2);
    }

    /// Until all that the gateway has now is stored.
    fn await_polls(&mut self, count: u64) {
        let enough = self.tell(json!(["count_polls"])).as_u64().map(|polls| polls + count + 1);
        wait_until("polls", || self.tell(json!(["count_polls"])).as_u64() >= enough);
    }
}

fn line(ms: u64, message: &str) -> Value {
    json!({"ms": EPOCH_MS + ms, "message": message, "source": "sandbox"})
}

fn numbered_lines(numbers: Range<u64>) -> Vec<Value> {
    numbers.map(|n| line(n / 10, &format!("line {n}"))).collect()
}

fn numbered_texts(numbers: Range<u64>) -> Vec<String> {
    numbered(numbers).lines().map(String::from).collect()
}

fn around_gap(before: Range<u64>, after: Range<u64>) -> Vec<String> {
    [numbered_texts(before), vec!["<gap>".into()], numbered_texts(after)].concat()
}

/// Each kind of gateway: one with cursors, and the three that must be polled.
const GATEWAYS: [(Wire, &[&str]); 4] = [
    (Wire::Current, &[]),
    (Wire::Current, &["--no-watch", "--no-lookup"]),
    (Wire::Current, &["--no-cursors"]),
    (Wire::Old, &[]),
];

#[test]
fn our_messages_are_the_official_ones() {
    let home = Sandbox::new();
    let differing = |wire| {
        let mut python = python_script(&home, wire, "descriptors.py")?;
        let ran = output_of(&mut python, tailspool_openshell::DESCRIPTORS).exits(0);
        assert!(ran.text().lines().count() > 70);
        Some(Vec::from_iter(ran.text().lines().filter_map(|it| Some(it.strip_prefix('!')?.into()))))
    };
    let Some(current): Option<Vec<String>> = differing(Wire::Current) else { return };
    let old = differing(Wire::Old).unwrap();
    for name in &current {
        assert!(name.starts_with("Old") || name.ends_with("_ms"), "{name} is not in 0.1");
        assert!(!old.contains(name), "{name} is in neither package");
    }
    assert_eq!(current.len(), 8, "{current:?}");
}

#[test]
fn decisions_get_fields_and_records_keep_their_times_and_are_masked() {
    for (wire, flags) in GATEWAYS {
        let Some(mut rig) = Rig::start(wire, flags) else { return };
        let denial = "NET:OPEN [MED] DENIED /usr/bin/wget(91) -> files.example.org:443 \
                      [policy:web engine:opa] [reason:no matching endpoint]";
        let secret = fake_token(1);
        let lines = json!([
            {"ms": EPOCH_MS + 120, "level": "OCSF", "message": denial, "source": "sandbox"},
            {"ms": EPOCH_MS, "level": "ERROR", "target": "proxy", "message": format!("a {secret}"),
             "fields": {"used": secret}},
        ]);
        rig.tell(json!(["log", "box", lines]));
        for _ in 0..2 {
            assert_eq!(rig.once(&["box"]).exits(0).stderr, "");
        }
        let records = rig.home.records(&["box"]);
        let fields = json!({
            "action": "DENIED", "binary": "/usr/bin/wget", "host": "files.example.org",
            "ocsf": "NET:OPEN", "policy": "web", "port": "443", "severity": "MED",
        });
        let expected = json!({
            "kind": "line", "seq": 1, "time": "2026-04-01T00:00:00.120000Z", "source": "sandbox",
            "level": "warn", "text": denial, "fields": fields,
        });
        assert_eq!((records.len(), &records[0]), (2, &expected));
        let told =
            ["/source", "/level", "/fields/target"].map(|at| records[1].pointer(at).unwrap());
        assert_eq!(told, ["gateway", "error", "proxy"]);
        assert_eq!(records[1].to_string().matches("[redacted:").count(), 2, "{}", records[1]);
    }
}

#[test]
fn a_collector_that_is_killed_again_and_again_stores_each_line_once() {
    for (wire, flags) in GATEWAYS {
        let Some(mut rig) = Rig::start(wire, flags) else { return };
        // Long enough that one window is many blocks, and a kill can fall between two.
        let text = |n: u64| format!("{:02000}", n / 7);
        let mut expected = Vec::new();
        for round in 0..6 {
            let numbers = round * 300..(round + 1) * 300;
            let lines = Vec::from_iter(numbers.clone().map(|n| line(n / 100, &text(n))));
            rig.tell(json!(["log", "box", lines]));
            expected.extend(numbers.map(text));
            let stored = |rig: &Rig| rig.home.status("box")["last_seq"].as_u64().unwrap_or(0);
            let (before, _collector) = (stored(&rig), rig.follow());
            wait_until("progress", || stored(&rig) > before);
        }
        rig.once(&["box"]).exits(0);
        assert!(rig.story() == expected, "{flags:?}");
    }
}

#[test]
fn a_key_that_spans_a_restart_is_masked() {
    for (wire, flags) in [GATEWAYS[0], GATEWAYS[3]] {
        let Some(mut rig) = Rig::start(wire, flags) else { return };
        let (begin, body) = (format!("-----BEGIN {} KEY-----", "PRIVATE"), "Qk9EWTEy".repeat(8));
        for (ms, text) in [(0, &begin), (1, &body)] {
            rig.tell(json!(["log", "box", [line(ms, text)]]));
            rig.once(&["box"]).exits(0);
        }
        let story = rig.story();
        assert!(story.len() == 2 && story[1].starts_with("[redacted:"), "{story:?}");
    }
}

#[test]
fn a_missing_sandbox_is_an_error_and_the_others_are_collected() {
    for (wire, flags) in GATEWAYS {
        let Some(mut rig) = Rig::start(wire, flags) else { return };
        rig.log(0..2);
        let ran = rig.once(&["box", "typo"]).exits(1);
        assert!(ran.stderr.contains("no sandbox \"typo\" in workspace"), "{}", ran.stderr);
        assert_eq!((rig.story(), rig.home.status("typo")), (numbered_texts(0..2), Value::Null));
        output_of(&mut rig.command(&["typo"]), b"").exits(1);
    }
}
