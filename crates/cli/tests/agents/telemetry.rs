//! Agents that nobody wraps, with only the settings of docs/reference/opentelemetry.md, against the model's ledger.

use serde_json::{Value, json};
use testkit::agent_lab::{Agent, AgentLab, Scenario};
use testkit::counterparts::valid_trajectory;
use testkit::{pick, support_file};

const PAGE: &str = include_str!("../../../../docs/reference/opentelemetry.md");
const SERVE: &str = r#"
tailspool serve --listen 127.0.0.1:7420 2>~/served &
until (: </dev/tcp/127.0.0.1/7420) 2>/dev/null; do sleep 0.05; done
token=$(tailspool token create agents --scope write)
"#;
/// Prints all that a token without `content` can read.
const READ: &str = r#"
reader=$(tailspool token create reader --scope read) python3 - <<'E' >~/visible
import json, os, urllib.request as web
def get(path):
    request = web.Request("http://127.0.0.1:7420/v1/streams" + path, headers={"authorization": "Bearer " + os.environ["reader"]})
    return web.urlopen(request).read().decode()
for stream in json.loads(get(""))["streams"]:
    print(get(f"/{stream['name']}/export"), get(f"/{stream['name']}/summary"))
E"#;
const PROMPT: &str = "Make the private tests pass.";
const ANSWER: &str = "A private answer.";
const CLAUDE_SPANS: &str = "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1 OTEL_TRACES_EXPORTER=otlp";

/// What is run, and what its telemetry is known to tell.
struct Sender {
    agent: &'static str,
    service: &'static str,
    script: String,
    tells_prompt: bool,
    tells_answer: bool,
    tells_edits: bool,
    /// Of one answer: 1,000 tokens in, 5,000 from the cache and 200 out, at its maker's prices.
    cost_usd: f64,
}

/// The first example under a heading.
fn settings(heading: &str) -> &'static str {
    let (_, section) = PAGE.split_once(&format!("### {heading}")).unwrap();
    section.split("```").nth(1).unwrap().split_once('\n').unwrap().1
}

impl Sender {
    fn new(agent: &'static str, service: &'static str, script: String, cost_usd: f64) -> Self {
        let script = format!("{script} '{PROMPT}'");
        let tells_answer = agent != "codex";
        let tells_edits = agent != "gen_ai";
        Self { agent, service, script, tells_prompt: true, tells_answer, tells_edits, cost_usd }
    }

    fn claude(more: &str) -> Self {
        let script = format!("{}{more} {}", settings("Claude"), Agent::Claude.print_program());
        Self::new("claude", "claude-code", script, 0.009)
    }

    fn codex(config: &str) -> Self {
        let config = config.replace("TOKEN", "$token");
        let script = format!("cat >>~/.codex/config.toml <<E\n{config}\nE\ncodex exec");
        Self::new("codex", "codex_exec", script, 0.006_75)
    }

    fn gemini(more: &str) -> Self {
        let script = format!("{}{more} {}", settings("Gemini"), Agent::Gemini.print_program());
        Self::new("gemini", "gemini-cli", script, 0.003_875)
    }

    fn framework(more: &str) -> Self {
        let program = support_file("otlp/framework_agent.py");
        let script = format!("{}{more} framework-python {program}", settings("Pydantic"));
        Self::new("gen_ai", "shop", script, 0.007_5)
    }

    /// The lab, and its one session's stream and summary.
    fn run(&self, scenario: &Scenario) -> Option<(AgentLab, String, Value)> {
        let lab = AgentLab::new()?;
        let output = lab.run(scenario, &format!("{SERVE}{}{READ}", self.script)).exits(0);
        let streams = lab.sandbox.call(&["ls", "--json"]).exits(0).json();
        let names = streams.iter().map(|stream| stream["name"].as_str().unwrap());
        let sessions =
            Vec::from_iter(names.filter(|it| it.starts_with(&format!("{}.", self.service))));
        let [name] = sessions[..] else { panic!("not one: {streams:?}\n{}", output.stderr) };
        let summary = lab.sandbox.call(&["summary", name, "--json", "--budget", "64KiB"]);
        let summary = summary.exits(0).json().remove(0);
        assert_eq!(
            name,
            format!("{}.{}", self.service, summary["session_ids"][0].as_str().unwrap())
        );
        Some((lab, name.into(), summary))
    }

    #[track_caller]
    fn assert_agrees_with_the_ledger(&self) {
        let secret = format!("ghp_{}", "aB3dE6gH9jK2".repeat(3));
        // Its command and its output are too long for fields.
        let long = format!("echo private {secret}; seq 1500; sh test.sh # {}", "so ".repeat(1200));
        let mut steps = vec![json!(["read", "src/cart.rs"]), json!(["bash", long])];
        steps.extend(self.tells_edits.then(|| json!(["edit", "src/cart.rs", "TODO", "private"])));
        steps.extend([json!(["read", "gone.rs"]), json!(["say", ANSWER])]);
        let Some((lab, name, summary)) = self.run(&Scenario::Custom(json!({"": steps}))) else {
            return;
        };
        let mut ledger = lab.ledger();
        // Codex tells nothing of the request that it makes as it starts.
        ledger.retain(|answer| answer["main"] == true || self.agent != "codex");
        let sum = |key| ledger.iter().map(|answer| answer[key].as_u64().unwrap()).sum::<u64>();
        let calls = ledger.iter().filter(|answer| answer["step"][0] != "say").count();
        let tokens = ["input_tokens", "cache_read_tokens", "output_tokens"];
        let used = json!([sum("input"), sum("cached"), sum("output")]);
        let work = ["agent", "outcome", "tool_calls", "failed_tool_calls"];
        let done = json!([self.agent, "succeeded", calls, 2]);
        assert_eq!(
            (&pick(&summary, &work), &pick(&summary, &tokens)),
            (&done, &used),
            "{summary:#}"
        );
        let cost = self.cost_usd * ledger.len() as f64;
        let is_the_cost = |told: &Value| (told["cost_usd"].as_f64().unwrap() - cost).abs() < 1e-4;
        assert!(is_the_cost(&summary), "{cost}: {summary:#}");
        assert_eq!(summary["prompt"]["text"].as_str(), self.tells_prompt.then_some(PROMPT));
        assert_eq!(summary["last_message"]["text"].as_str(), self.tells_answer.then_some(ANSWER));
        assert_eq!(
            summary["files"].to_string().contains("src/cart.rs"),
            self.tells_edits,
            "{summary:#}"
        );
        assert!(summary["errors"].as_array().is_none_or(Vec::is_empty), "{summary:#}");

        let ask = |args: &[&str]| lab.sandbox.call(&[args, &["--json"]].concat()).exits(0).json();
        let runs = ask(&["runs"]);
        assert_eq!(pick(&json!(runs), &["stream"]), json!([[name]]));
        assert_eq!((&pick(&runs[0], &work), &pick(&runs[0], &tokens)), (&done, &used));
        let assert_usage = || {
            let usage = ask(&["usage", "--by", "agent"]);
            assert_eq!(pick(&json!(usage), &tokens), json!([used]), "{usage:#?}");
            assert!(is_the_cost(&usage[0]), "{cost}: {usage:#?}");
        };
        assert_usage();

        let shown = lab.sandbox.logs(&[&name, "--conversation"]);
        assert_eq!(shown.matches(PROMPT).count(), usize::from(self.tells_prompt), "{shown}");
        assert_eq!(shown.matches(ANSWER).count(), usize::from(self.tells_answer), "{shown}");
        assert_eq!(shown.contains("echo private [redacted:"), self.tells_prompt, "{shown}");
        let page = lab.sandbox.call(&["export", &name, "--format", "html"]).exits(0);
        let (_, told) = page.text().rsplit_once(">Conversation").unwrap();
        assert_eq!(told.matches(PROMPT).count(), usize::from(self.tells_prompt), "{told}");
        assert_eq!(told.matches(ANSWER).count(), usize::from(self.tells_answer), "{told}");
        lab.sandbox.call(&["export", &name, "-o", "run.atif.json"]).exits(0);
        if let Some(run) = valid_trajectory(&lab.sandbox, "run.atif.json") {
            let steps = run["steps"].as_array().unwrap().iter();
            let made = steps.filter_map(|step| step["tool_calls"].as_array()).flatten();
            assert_eq!(made.count(), calls, "{run:#}");
        }
        // Codex gives all of its events a level of its own.
        let failures = lab.sandbox.records(&[&name, "--level", "error"]);
        assert!(failures.len() >= 2 || self.agent == "codex", "{failures:?}");
        assert!(!lab.sandbox.logs(&[&name, "--json"]).contains(&secret[4..]));
        let visible = std::fs::read_to_string(lab.home("visible")).unwrap();
        assert!(visible.contains("withheld") && !visible.contains("private"), "{visible}");

        // The session's own file tells the same again.
        lab.run(&Scenario::Named("fix"), "tailspool collect agents --once").exits(0);
        assert_eq!(ask(&["runs"]).len(), if self.agent == "gen_ai" { 1 } else { 2 });
        assert_usage();
    }

    #[track_caller]
    fn assert_fails_on_a_refused_key(&self, words: &str) {
        let Some((lab, _, summary)) = self.run(&Scenario::Named("bad-key")) else { return };
        assert_eq!(summary["outcome"], "failed", "{summary:#}");
        assert_eq!(summary["prompt"]["text"], PROMPT);
        // Only Codex tells of each try, and it may exit before it has sent the last.
        let tries = lab.ledger().iter().filter(|answer| answer["main"] == true).count();
        let counts = 1..=if self.agent == "codex" { tries } else { 1 };
        let told = pick(&summary["errors"], &["count"]);
        assert!(counts.into_iter().any(|count| told == json!([[count]])), "{summary:#}");
        assert!(summary["errors"][0]["text"].as_str().unwrap().contains(words), "{summary:#}");
    }
}

#[test]
fn claude_over_grpc_with_no_texts() {
    let sender =
        Sender::claude("OTEL_LOG_USER_PROMPTS= OTEL_LOG_TOOL_DETAILS= OTEL_METRICS_EXPORTER=otlp");
    Sender { tells_prompt: false, tells_answer: false, tells_edits: false, ..sender }
        .assert_agrees_with_the_ledger();
}

#[test]
fn claude_over_http_with_events_before_spans() {
    let more = "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf OTEL_LOGS_EXPORT_INTERVAL=50";
    Sender::claude(&format!("{CLAUDE_SPANS} {more}")).assert_agrees_with_the_ledger();
}

#[test]
fn claude_in_json_with_spans_before_events() {
    let more = "OTEL_EXPORTER_OTLP_PROTOCOL=http/json OTEL_TRACES_EXPORT_INTERVAL=50";
    Sender::claude(&format!("{CLAUDE_SPANS} {more}")).assert_agrees_with_the_ledger();
}

#[test]
fn claude_with_spans_alone() {
    let more = "OTEL_LOGS_EXPORTER=none OTEL_EXPORTER_OTLP_COMPRESSION=gzip";
    let sender = Sender::claude(&format!("{CLAUDE_SPANS} {more}"));
    Sender { tells_answer: false, ..sender }.assert_agrees_with_the_ledger();
}

#[test]
fn codex_over_grpc_with_spans() {
    let spans = format!("trace_{}", settings("Codex").lines().last().unwrap());
    Sender::codex(&format!("{}{spans}", settings("Codex"))).assert_agrees_with_the_ledger();
}

#[test]
fn codex_over_http() {
    let config = settings("Codex").replace("otlp-grpc", "otlp-http");
    let config = config.replace(r#"7420""#, r#"7420/v1/logs", protocol = "binary""#);
    Sender::codex(&config).assert_agrees_with_the_ledger();
}

#[test]
fn gemini_over_grpc() {
    Sender::gemini("").assert_agrees_with_the_ledger();
}

#[test]
fn gemini_over_http_with_full_spans() {
    Sender::gemini("GEMINI_TELEMETRY_OTLP_PROTOCOL=http GEMINI_TELEMETRY_TRACES_ENABLED=true")
        .assert_agrees_with_the_ledger();
}

#[test]
fn a_framework_over_grpc() {
    Sender::framework("").assert_agrees_with_the_ledger();
}

#[test]
fn a_framework_over_http() {
    Sender::framework("OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf").assert_agrees_with_the_ledger();
}

#[test]
fn a_refused_key_is_one_error_and_a_failure() {
    Sender::claude(CLAUDE_SPANS).assert_fails_on_a_refused_key("invalid x-api-key");
    let mut codex = Sender::codex(settings("Codex"));
    codex.script.insert_str(0, "export OTEL_BLRP_SCHEDULE_DELAY=20\n");
    codex.assert_fails_on_a_refused_key("401");
    Sender::gemini("").assert_fails_on_a_refused_key("invalid x-api-key");
    Sender::framework("").assert_fails_on_a_refused_key("invalid x-api-key");
}
